//! The user's own files: Parquet and CSV, read as columns that a program can look up.

mod arrays;
mod cells;
mod column;
mod history;
mod listing;
mod parquet;
mod sheet;
mod spellings;
mod stretch;
mod table_name;

use std::fmt::Display;
use std::path::Path;

pub use self::column::{Column, Kind};
pub use self::history::Pruning;
pub use self::parquet::Files;
pub use self::sheet::{Sheet, heading, read_text};
pub use self::stretch::{Stretch, common_kind};
pub use self::table_name::TableName;
use crate::Error;

/// Makes the error for a file that cannot be used. Its message starts with the file's path.
pub fn fault(path: &Path, cause: impl Display) -> Error {
    Error::Refused(format!("{}: {cause}", path.display()))
}

#[cfg(test)]
pub mod tests;
