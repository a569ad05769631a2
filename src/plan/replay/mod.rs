//! Real rows: the Parquet files that `[existing]` and loads replay, and which load takes which rows.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Load;
use crate::input::{Column, Files, Kind};
use crate::spec::Spec;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::{Bytes, Count, Text};

/// What a run read of its files. It is enough to open the result once they are gone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replayed {
    /// For each `files`, its own in order.
    pub(crate) folders: IndexMap<String, Vec<Entry>>,
    pub(crate) columns: IndexMap<String, Seen>,
}

/// Of a column that was read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    kind: Kind,
    /// Its least string, which shows whether they can be cast to numbers or times.
    least: String,
    checksum: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    name: String,
    rows: u64,
    bytes: u64,
}

/// What has been read, so that compiling a scenario again reads nothing. Clones share it.
#[derive(Clone)]
pub enum Shelf {
    Files(Arc<Mutex<Read>>),
    /// Of a stored result, whose rows are never needed.
    Remembered(Replayed),
}

#[derive(Default)]
pub struct Read {
    folders: HashMap<PathBuf, Arc<Files>>,
    /// By name, each with its checksum.
    columns: HashMap<(String, Taken), (Column, u64)>,
}

/// How many rows were taken of each folder.
type Taken = Vec<(PathBuf, u64)>;

impl Default for Shelf {
    fn default() -> Self {
        Self::Files(Arc::default())
    }
}

impl std::fmt::Debug for Shelf {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Shelf")
    }
}

struct Folder {
    place: Spanned<Text>,
    files: Option<Arc<Files>>,
    /// The rows up to the end of each file.
    ends: Vec<u64>,
    taken: u64,
}

pub struct Replay {
    shelf: Shelf,
    folders: IndexMap<String, Folder>,
    pub record: Replayed,
}

impl Replay {
    /// Reads the footers, and fills in what `file` leaves to them.
    pub fn open(file: &mut Spec, scenario_path: &str, shelf: &Shelf) -> Checked<Self> {
        let mut replay = Self {
            shelf: shelf.clone(),
            folders: IndexMap::new(),
            record: Replayed::default(),
        };
        let existing = file
            .existing
            .iter()
            .map(|existing| &existing.get_ref().files);
        let loads = file.load.iter().map(|load| &load.get_ref().files);
        for place in existing.chain(loads).flatten() {
            let name = &place.get_ref().0;
            let (files, entries) = match shelf {
                Shelf::Remembered(stored) => (None, stored.folders.get(name).cloned()),
                Shelf::Files(read) => {
                    let path = Path::new(scenario_path).with_file_name("").join(name);
                    let mut read = read.lock().unwrap_or_else(PoisonError::into_inner);
                    if !read.folders.contains_key(&path) {
                        let files = Files::open(&path).map_err(blame(place))?;
                        read.folders.insert(path.clone(), files.into());
                    }
                    (
                        Some(read.folders[&path].clone()),
                        Some(entries(&read.folders[&path])),
                    )
                }
            };
            let entries = entries.unwrap_or_default();
            let ends = entries.iter().scan(0u64, |rows, entry| {
                *rows = rows.saturating_add(entry.rows);
                Some(*rows)
            });
            let folder = Folder {
                place: place.clone(),
                files,
                ends: ends.collect(),
                taken: 0,
            };
            replay.folders.insert(name.clone(), folder);
            replay.record.folders.insert(name.clone(), entries);
        }
        replay.fill_in(file)?;
        Ok(replay)
    }

    fn fill_in(&self, file: &mut Spec) -> Checked<()> {
        let mut is_sized = false;
        if let Some(entry) = &mut file.existing {
            let (place, existing) = (Spanned::new(entry.span(), ()), entry.get_mut());
            let held = existing.files.as_ref().map(|files| self.held(files));
            match (&existing.rows, held) {
                (None, None) => {
                    return Err(Problem::at(&place, "[existing] needs `rows` or `files`"));
                }
                (Some(rows), Some(held)) if rows.get_ref().0 > held => {
                    return Err(
                        Problem::at(rows, format!("the files hold only {held} rows"))
                            .help("leave `rows` out to take them all"),
                    );
                }
                (None, Some(held)) => existing.rows = Some(Spanned::new(place.span(), Count(held))),
                (Some(_), _) => {}
            }
            is_sized = existing.bytes.is_some();
        }
        let entries = self.record.folders.values().flatten();
        let (bytes, rows) = entries.fold((0.0, 0.0), |sums, own| {
            (sums.0 + own.bytes as f64, sums.1 + own.rows as f64)
        });
        if !is_sized && rows > 0.0 {
            file.table
                .get_mut()
                .row_bytes
                .get_or_insert(Spanned::new(0..0, Bytes(bytes / rows)));
        }
        Ok(())
    }

    fn held(&self, files: &Spanned<Text>) -> u64 {
        self.folders[&files.get_ref().0]
            .ends
            .last()
            .copied()
            .unwrap_or(0)
    }

    /// Gives each load, in commit order, the next rows of its files: as many as it asks for, or else
    /// the rest of one file. Its `ids` then only count them.
    pub fn deal(&mut self, file: &Spec, loads: &mut [Load]) {
        let mut dealt = Vec::new();
        for load in loads {
            let (files, by_file) = match load.feed.map(|feed| file.load[feed].get_ref()) {
                Some(feed) => (
                    &feed.files,
                    feed.rows.is_none() && feed.total_rows.is_none(),
                ),
                None => (
                    &file
                        .existing
                        .as_ref()
                        .expect("it is loaded")
                        .get_ref()
                        .files,
                    false,
                ),
            };
            let Some(files) = files else { continue };
            let (index, _, folder) = self
                .folders
                .get_full_mut(&files.get_ref().0)
                .expect("it is open");
            let later = &folder.ends[folder.ends.partition_point(|&end| end <= folder.taken)..];
            let end = if by_file { later.first() } else { later.last() };
            load.ids = 0..end.map_or(0, |end| end - folder.taken).min(load.rows());
            folder.taken += load.rows();
            dealt.push((index, folder.taken - load.rows(), load));
        }
        // A column holds the rows that were taken of each folder, end to end.
        for (index, first, load) in dealt {
            let before: u64 = self.folders[..index]
                .values()
                .map(|folder| folder.taken)
                .sum();
            load.replays = Some((before + first) as i64);
        }
    }

    fn used(&self) -> impl Iterator<Item = &Folder> {
        self.folders.values().filter(|folder| folder.taken > 0)
    }

    /// The columns that the files offer, as they spell them.
    pub fn names(&self) -> Vec<String> {
        let files = self.used().flat_map(|folder| &folder.files);
        files
            .flat_map(|files| files.names().map(|(name, _)| name.to_owned()))
            .collect()
    }

    /// `None` if no file has it. Otherwise it is given with the first `files` that does.
    pub fn column(&mut self, name: &str) -> Checked<Option<(Column, Spanned<Text>)>> {
        let has = |folder: &&Folder| folder.files.as_ref().is_none_or(|files| files.has(name));
        let Some(place) = self.used().find(has).map(|folder| folder.place.clone()) else {
            return Ok(None);
        };
        let (column, checksum) = match &self.shelf {
            Shelf::Remembered(stored) => match stored.columns.get(name) {
                Some(seen) => (
                    Column::stand_in(seen.kind, &seen.least),
                    seen.checksum.clone(),
                ),
                None => return Ok(None),
            },
            Shelf::Files(read) => {
                let used = || {
                    self.used()
                        .flat_map(|own| Some((own.files.as_ref()?, own.taken)))
                };
                let key = (
                    name.to_owned(),
                    used().map(|(own, rows)| (own.path.clone(), rows)).collect(),
                );
                let lock = || read.lock().unwrap_or_else(PoisonError::into_inner);
                // The lock is not held while threads read, as they may be compiling other scenarios.
                let known = lock().columns.get(&key).cloned();
                let (column, checksum) = match known {
                    Some(known) => known,
                    None => {
                        let stretches: Vec<_> =
                            used().flat_map(|(own, rows)| own.stretches(rows)).collect();
                        let column = Column::read(&stretches, name, 1).map_err(blame(&place))?;
                        let checksum = column.checksum();
                        lock()
                            .columns
                            .entry(key)
                            .or_insert((column, checksum))
                            .clone()
                    }
                };
                (column, format!("{checksum:016x}"))
            }
        };
        let least = if column.kind == Kind::Text {
            column.decode(0).to_string()
        } else {
            String::new()
        };
        self.record.columns.insert(
            name.to_owned(),
            Seen {
                kind: column.kind,
                least,
                checksum,
            },
        );
        Ok(Some((column, place)))
    }
}

fn entries(files: &Files) -> Vec<Entry> {
    let name = |path: &Path| {
        let within = path
            .strip_prefix(&files.path)
            .ok()
            .filter(|name| *name != Path::new(""));
        within
            .unwrap_or(path.file_name().unwrap_or_default().as_ref())
            .display()
            .to_string()
    };
    let each = files.each.iter();
    each.map(|file| Entry {
        name: name(&file.path),
        rows: file.rows,
        bytes: file.bytes,
    })
    .collect()
}

fn blame(place: &Spanned<Text>) -> impl Fn(crate::Error) -> Problem {
    |error| Problem::at(place, error.to_string())
}

#[cfg(test)]
mod tests;
