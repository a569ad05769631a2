//! Expressions: Snowflake SQL, and the integer program that it compiles to.

pub mod program;
pub mod sql;
