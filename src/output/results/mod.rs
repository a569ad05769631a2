//! What a run leaves behind: its summary, its manifest and its Parquet tables.

pub(crate) mod csv;
pub(crate) mod folder;
mod manifest;
mod outcome;
pub(crate) mod parquet;
pub(crate) mod sampling;
mod stored;
mod summary;
pub(crate) mod tables;

pub use manifest::{InputFile, Manifest};
pub use outcome::Outcome;
pub(crate) use stored::only_prices;
pub(crate) use summary::Findings;
pub use summary::{Dollars, LayoutSummary, Owed, QuerySummary, StorageSummary, Summary};
