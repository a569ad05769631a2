//! Snowflake's own rules.

mod scripts;
pub mod service;
mod spelling;
pub mod tariff;
pub mod vetting;

pub use scripts::Scripts;
pub use vetting::Need;
