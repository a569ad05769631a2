//! What differs from one table format to another.

pub(crate) mod snowflake;
pub(crate) mod tariff;
pub(crate) mod usage;
