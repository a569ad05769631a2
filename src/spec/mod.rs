//! A scenario as it was written.

pub(crate) mod advice;
pub(crate) mod mentions;
#[cfg(test)]
pub(crate) mod schema;
pub(crate) mod sections;
pub(crate) mod settings;
pub(crate) mod source;
pub(crate) mod spanned;
pub(crate) mod units;

pub(crate) use advice::{Edition, Loader, Materialization, TableKind};
pub use sections::Spec;
pub(crate) use settings::Policy;
pub use settings::Service;
pub use units::Estimate;
pub(crate) use units::{parse_count, parse_size};
