//! Snowflake's own rules.

mod format;
pub mod rules;
mod scripts;
pub mod service;
pub mod spelling;
pub mod tariff;
pub mod vetting;

pub use format::Snowflake;
pub use scripts::Scripts;
pub use vetting::Need;
