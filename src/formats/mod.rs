//! What differs from one table format to another.
//!
//! Three traits decide it. A `Format` says how files are written, a [`policy::Policy`] says which of
//! them are rewritten later, and a `Tariff` says what that costs. Each format has a folder that
//! implements them, and the `Rules` that a scenario is compiled under.

mod compile;
mod format;
mod policies;
pub mod policy;
pub(crate) mod snowflake;
pub(crate) mod tariff;
pub(crate) mod usage;
mod view;

pub(crate) use self::format::{Change, ChangeGroup, ChangePlan, Format, Touched};
pub(crate) use self::policies::SavedPolicy;

/// The format that tables are kept in, with no file written yet.
pub(crate) fn new_format() -> Box<dyn Format> {
    Box::new(snowflake::Snowflake::default())
}
