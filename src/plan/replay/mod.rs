//! Replays real rows: opens the Parquet files that `[existing]` and loads name, hands their rows
//! out to the loads, and reads the columns that are asked for.
//!
//! A `files` field names one file or a folder of them, and both are called a folder here. Loads
//! that name the same folder take its rows in turn.

mod cache;
mod record;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

pub use cache::FileCache;
pub use record::Replayed;

use self::cache::LeadingRows;
use self::record::{ColumnSummary, FileSummary};
use crate::input::{Column, Files};
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::{Bytes, Count, Text};
use crate::spec::{Spec, sections};

/// The files of a scenario, while it is being compiled.
pub struct Replay {
    cache: FileCache,
    /// The folders, by their paths as the scenario writes them.
    folders: IndexMap<String, Folder>,
    /// What has been read so far, for the result to remember.
    pub record: Replayed,
}

/// A column that was read from the files.
pub struct FoundColumn {
    /// Its values in the rows that loads take: those of each folder in turn, end to end.
    pub values: Column,
    /// The `files` field of the first folder that has it, for errors to point at.
    pub place: Spanned<Text>,
}

/// The files that one `files` path leads to, and how many of their rows loads have taken.
struct Folder {
    /// A `files` field that names it.
    place: Spanned<Text>,
    /// This is `None` if the files are only remembered by a stored result.
    files: Option<Arc<Files>>,
    /// For each file, the number of rows in it and in all those before it.
    file_ends: Vec<u64>,
    rows_taken: u64,
}

impl Folder {
    fn new(place: &Spanned<Text>, files: Option<Arc<Files>>, summaries: &[FileSummary]) -> Self {
        let mut file_ends = Vec::new();
        let mut rows: u64 = 0;
        for file in summaries {
            rows = rows.saturating_add(file.rows);
            file_ends.push(rows);
        }
        Self {
            place: place.clone(),
            files,
            file_ends,
            rows_taken: 0,
        }
    }

    fn rows(&self) -> u64 {
        self.file_ends.last().copied().unwrap_or(0)
    }

    /// Counts the rows that no load has taken yet.
    fn rows_left(&self) -> u64 {
        self.rows() - self.rows_taken
    }

    /// Counts the rows that are left in the first file that has any left.
    fn rows_left_in_file(&self) -> u64 {
        let finished_files = self
            .file_ends
            .partition_point(|&end| end <= self.rows_taken);
        match self.file_ends.get(finished_files) {
            Some(end) => end - self.rows_taken,
            None => 0,
        }
    }

    /// Whether its files have this column. Files that are only remembered may have any.
    fn may_have(&self, column: &str) -> bool {
        self.files.as_ref().is_none_or(|files| files.has(column))
    }
}

impl Replay {
    /// Opens every folder that `spec` names, relative to the scenario file, and reads the footers.
    /// It then fills in the sizes that `spec` leaves to the files.
    pub fn open(spec: &mut Spec, scenario_path: &str, cache: &FileCache) -> Checked<Self> {
        let mut replay = Self {
            cache: cache.clone(),
            folders: IndexMap::new(),
            record: Replayed::default(),
        };

        let of_existing = spec.existing.iter().map(|entry| &entry.get_ref().files);
        let of_feeds = spec.load.iter().map(|entry| &entry.get_ref().files);
        for place in of_existing.chain(of_feeds).flatten() {
            replay.open_folder(place, scenario_path)?;
        }

        if let Some(existing) = &mut spec.existing {
            replay.fill_in_rows(existing)?;
        }
        replay.fill_in_row_bytes(spec);
        Ok(replay)
    }

    /// Opens the folder that the `files` field at `place` names.
    fn open_folder(&mut self, place: &Spanned<Text>, scenario_path: &str) -> Checked<()> {
        let name = &place.get_ref().0;
        let mut files = None;
        let summaries = match &self.cache {
            // A folder that the stored run never opened counts as empty.
            FileCache::Remembered(stored) => stored.folders.get(name).cloned().unwrap_or_default(),
            FileCache::OnDisk(disk) => {
                let path = Path::new(scenario_path).with_file_name("").join(name);
                let opened = disk.files(&path).map_err(blame(place))?;
                let summaries = FileSummary::of_each(&opened);
                files = Some(opened);
                summaries
            }
        };

        let folder = Folder::new(place, files, &summaries);
        self.folders.insert(name.clone(), folder);
        self.record.folders.insert(name.clone(), summaries);
        Ok(())
    }

    /// Checks the existing table's `rows` against its files. If it gives none, it gets all of
    /// theirs.
    fn fill_in_rows(&self, entry: &mut Spanned<sections::Existing>) -> Checked<()> {
        let existing = entry.get_ref();
        let Some(files) = &existing.files else {
            if existing.rows.is_none() {
                return Err(Problem::at(entry, "[existing] needs `rows` or `files`"));
            }
            return Ok(());
        };

        let held = self.folders[&files.get_ref().0].rows();
        if let Some(rows) = &existing.rows
            && rows.get_ref().0 > held
        {
            let cause = format!("the files hold only {held} rows");
            return Err(Problem::at(rows, cause).help("leave `rows` out to take them all"));
        }

        let all_rows = Spanned::new(entry.span(), Count(held));
        entry.get_mut().rows.get_or_insert(all_rows);
        Ok(())
    }

    /// If the scenario gives no size for its rows, takes the average over all the files.
    fn fill_in_row_bytes(&self, spec: &mut Spec) {
        let existing = spec.existing.as_ref();
        if existing.is_some_and(|existing| existing.get_ref().bytes.is_some()) {
            return;
        }

        let mut bytes = 0.0;
        let mut rows = 0.0;
        for file in self.record.folders.values().flatten() {
            bytes += file.bytes as f64;
            rows += file.rows as f64;
        }
        if rows > 0.0 {
            let average = Spanned::new(0..0, Bytes(bytes / rows));
            spec.table.get_mut().row_bytes.get_or_insert(average);
        }
    }

    /// Gives the index of the folder that a `files` field names. A [`FoundColumn`] has the folders
    /// in this order.
    pub fn folder_index(&self, path: &Spanned<Text>) -> usize {
        let index = self.folders.get_index_of(&path.get_ref().0);
        index.expect("every folder was opened")
    }

    /// Takes the next `rows` of a folder for a load, or all that are left, and counts them.
    pub fn take_rows(&mut self, folder_index: usize, rows: u64) -> u64 {
        let folder = &mut self.folders[folder_index];
        let taken = rows.min(folder.rows_left());
        folder.rows_taken += taken;
        taken
    }

    /// Takes the rest of a folder's next file for a load, and counts its rows.
    pub fn take_rest_of_file(&mut self, folder_index: usize) -> u64 {
        let rows = self.folders[folder_index].rows_left_in_file();
        self.take_rows(folder_index, rows)
    }

    /// Whether a folder has rows that no load has taken yet.
    pub fn has_rows_left(&self, folder_index: usize) -> bool {
        self.folders[folder_index].rows_left() > 0
    }

    /// Lists the folders that some load takes rows from.
    fn used_folders(&self) -> impl Iterator<Item = &Folder> {
        self.folders.values().filter(|folder| folder.rows_taken > 0)
    }

    /// Lists the columns that the files offer, as they spell them.
    pub fn column_names(&self) -> Vec<String> {
        self.used_folders()
            .flat_map(|folder| &folder.files)
            .flat_map(|files| files.names())
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    /// Reads the column with this folded name, and notes it in the record. Returns `None` if no
    /// file has it. The loads must have taken their rows by now.
    pub fn column(&mut self, name: &str) -> Checked<Option<FoundColumn>> {
        let Some(folder) = self.used_folders().find(|folder| folder.may_have(name)) else {
            return Ok(None);
        };
        let place = folder.place.clone();

        let (values, checksum) = match &self.cache {
            FileCache::Remembered(stored) => {
                let Some(summary) = stored.columns.get(name) else {
                    return Ok(None);
                };
                (summary.stand_in(), summary.checksum.clone())
            }
            FileCache::OnDisk(disk) => {
                let parts = self.rows_to_read();
                let cached = disk.column(name, &parts).map_err(blame(&place))?;
                (cached.values, format!("{:016x}", cached.checksum))
            }
        };

        let summary = ColumnSummary::new(&values, checksum);
        self.record.columns.insert(name.to_owned(), summary);
        Ok(Some(FoundColumn { values, place }))
    }

    /// Lists the rows that loads take from each folder on disk.
    fn rows_to_read(&self) -> Vec<LeadingRows<'_>> {
        let parts = self.used_folders().map(|folder| LeadingRows {
            files: folder.files.as_deref().expect("the files are on disk"),
            rows: folder.rows_taken,
        });
        parts.collect()
    }
}

/// Returns a function that turns an error in reading files into one that points at their `files`
/// field.
fn blame(place: &Spanned<Text>) -> impl Fn(crate::Error) -> Problem {
    |error| Problem::at(place, error.to_string())
}

#[cfg(test)]
mod tests;
