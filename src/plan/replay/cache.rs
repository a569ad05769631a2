//! Keeps what has been read from Parquet files, so that compiling a scenario again reads nothing.
//!
//! A scenario is compiled again for each sample, each seed and each layout that `advise` tries.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Replayed;
use crate::Result;
use crate::input::{Column, Files};

/// Where a scenario gets the contents of its files from. Clones share what has been read.
#[derive(Clone)]
pub enum FileCache {
    /// The files are on disk, and are read when they are first needed.
    OnDisk(Arc<DiskCache>),
    /// The scenario is that of a stored result, and its files may be gone. What the result
    /// remembers of them is enough to compile and price it, as its rows are never needed.
    Remembered(Replayed),
}

impl Default for FileCache {
    fn default() -> Self {
        Self::OnDisk(Arc::default())
    }
}

/// This leaves out the contents, which may be billions of values.
impl fmt::Debug for FileCache {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("FileCache")
    }
}

/// The footers and the columns that have been read from disk. Threads may share it.
#[derive(Default)]
pub struct DiskCache {
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    /// The footers of the files at each path.
    folders: HashMap<PathBuf, Arc<Files>>,
    columns: HashMap<ColumnKey, CachedColumn>,
}

/// Identifies a column that was read. Two scenarios share it only if they take the same rows.
#[derive(PartialEq, Eq, Hash)]
struct ColumnKey {
    name: String,
    /// How many rows were taken from the files at each path.
    rows_by_path: Vec<(PathBuf, u64)>,
}

/// The values of a column, and a hash of them.
#[derive(Clone)]
pub struct CachedColumn {
    pub values: Column,
    pub checksum: u64,
}

/// The first so many rows of some files.
pub struct LeadingRows<'a> {
    pub files: &'a Files,
    pub rows: u64,
}

impl DiskCache {
    /// Returns the Parquet file at `path`, or all those in the folder there, with their footers
    /// read.
    pub(super) fn files(&self, path: &Path) -> Result<Arc<Files>> {
        let mut contents = self.lock();
        if let Some(files) = contents.folders.get(path) {
            return Ok(files.clone());
        }

        let files = Arc::new(Files::open(path)?);
        contents.folders.insert(path.to_owned(), files.clone());
        Ok(files)
    }

    /// Returns the column `name` of all these `parts`, end to end.
    pub(super) fn column(&self, name: &str, parts: &[LeadingRows]) -> Result<CachedColumn> {
        let key = ColumnKey {
            name: name.to_owned(),
            rows_by_path: parts
                .iter()
                .map(|part| (part.files.path.clone(), part.rows))
                .collect(),
        };
        if let Some(column) = self.lock().columns.get(&key) {
            return Ok(column.clone());
        }

        // The lock is not held while threads read, as they may be compiling other scenarios.
        let stretches: Vec<_> = parts
            .iter()
            .flat_map(|part| part.files.stretches(part.rows))
            .collect();
        let values = Column::read(&stretches, name, 1)?;
        let checksum = values.checksum();
        let column = CachedColumn { values, checksum };

        // If another thread read the same column meanwhile, its copy is the one that is kept.
        Ok(self.lock().columns.entry(key).or_insert(column).clone())
    }

    /// Locks the contents. They are only ever added to, so a thread that panicked left them sound.
    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
