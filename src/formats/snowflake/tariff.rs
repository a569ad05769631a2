//! Snowflake's prices.
