//! What a run leaves behind: its summary, its manifest and its Parquet tables.

pub(crate) mod folder;
mod manifest;
mod parquet;
mod summary;
pub(crate) mod tables;

pub use manifest::{InputFile, Manifest};
pub use summary::{Credits, LayoutSummary, Owed, QuerySummary, RunCost, StorageSummary, Summary};
