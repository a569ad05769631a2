//! What a stored result remembers of the Parquet files that its scenario replayed.
//!
//! The names of these fields are part of the format of a result folder.

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::input::{Column, Files, Kind};

/// What a run read of its files. It is enough to open the result once they are gone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replayed {
    /// For each `files` path in the scenario, the files that were found there, in order.
    pub(crate) folders: IndexMap<String, Vec<FileSummary>>,
    /// The columns that were read, by folded name.
    pub(crate) columns: IndexMap<String, ColumnSummary>,
}

/// The name and the size of one Parquet file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSummary {
    /// Its path within the folder that the scenario names.
    name: String,
    pub(super) rows: u64,
    pub(super) bytes: u64,
}

impl FileSummary {
    /// Summarises each of `files`, in order.
    pub(super) fn of_each(files: &Files) -> Vec<Self> {
        let summaries = files.each.iter().map(|file| Self {
            name: name_within(&files.path, &file.path),
            rows: file.rows,
            bytes: file.bytes,
        });
        summaries.collect()
    }
}

/// Returns the path of `file` within `folder`. If the scenario names the file itself, and so the
/// two are the same, it returns the file's name.
fn name_within(folder: &Path, file: &Path) -> String {
    let name = match file.strip_prefix(folder) {
        Ok(relative) if relative != Path::new("") => relative,
        _ => Path::new(file.file_name().unwrap_or_default()),
    };
    name.display().to_string()
}

/// What it takes to compile SQL that uses a column, without the column's values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnSummary {
    kind: Kind,
    /// The least value of a text column, which shows whether its strings can be cast to numbers or
    /// times. It is empty for any other column.
    least: String,
    /// A hash of the values, in hexadecimal. It changes if the files do.
    pub(super) checksum: String,
}

impl ColumnSummary {
    pub(super) fn new(column: &Column, checksum: String) -> Self {
        let least = if column.kind == Kind::Text {
            column.decode(0).to_string()
        } else {
            String::new()
        };
        Self {
            kind: column.kind,
            least,
            checksum,
        }
    }

    /// Makes up a column of the same type, which compiles as the real one did.
    pub(super) fn stand_in(&self) -> Column {
        Column::stand_in(self.kind, &self.least)
    }
}
