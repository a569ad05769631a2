//! What a run leaves behind: its summary, its manifest and its Parquet tables.

pub(crate) mod csv;
mod findings;
pub(crate) mod folder;
mod layout_summary;
mod manifest;
mod outcome;
pub(crate) mod parquet;
pub(crate) mod sampling;
mod stored;
mod summary;
pub(crate) mod tables;

pub(crate) use findings::Findings;
pub use layout_summary::{LayoutSummary, Owed, QuerySummary, StorageSummary};
pub use manifest::{InputFile, Manifest};
pub use outcome::Outcome;
pub(crate) use stored::only_prices;
pub use summary::Summary;

pub use crate::pricing::Dollars;

/// The version of the result folder's layout.
const FORMAT: u32 = 1;
