//! The user's own files: Parquet and CSV, read as columns that a program can look up.

mod arrays;
mod cells;
mod column;
mod history;
mod listing;
mod parquet;
mod sheet;

use std::fmt::Display;
use std::path::Path;

pub use self::column::{Column, Kind};
pub use self::history::{Pruning, TableName};
pub use self::parquet::{Files, Stretch, common_kind};
pub use self::sheet::{Sheet, heading, read_text};
use crate::Error;

/// Every complaint about a file starts with its path.
pub fn fault(path: &Path, cause: impl Display) -> Error {
    Error::Refused(format!("{}: {cause}", path.display()))
}

#[cfg(test)]
pub mod tests;
