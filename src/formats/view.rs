//! What a policy can see of a table: its files' sizes and key ranges, but none of their rows.

use std::ops::AddAssign;

use super::policy::FileId;
use crate::plan::{Extent, KeyRange};
use crate::table::{Partition, Table};

/// A table as it stands, for a [`Policy`](super::policy::Policy) to look at.
///
/// In a sampled run, counts of rows are those of the sample, and bytes are those of the whole table.
#[derive(Clone, Copy)]
pub struct TableView<'a> {
    pub(crate) table: &'a Table<'a>,
    /// Where a file records its range of the key, if the table has one.
    pub(crate) key: Option<&'a Extent>,
    pub(crate) file_rows: u64,
}

impl<'a> TableView<'a> {
    /// Its files, in the order written.
    pub fn files(self) -> impl Iterator<Item = File<'a>> {
        let partitions = self.table.in_written_order();
        partitions.map(move |partition| self.show(partition))
    }

    /// One of its files.
    ///
    /// # Panics
    ///
    /// If the table does not [contain](Self::contains) it.
    #[inline]
    pub fn file(self, id: FileId) -> File<'a> {
        self.show(self.table.get(id))
    }

    /// Whether a file has been written, and not yet removed.
    #[inline]
    pub fn contains(self, id: FileId) -> bool {
        self.table.is_live(id)
    }

    /// Whether it has a key to sort by.
    pub fn has_key(self) -> bool {
        self.key.is_some()
    }

    /// The rows of a full file.
    pub fn file_rows(self) -> u64 {
        self.file_rows
    }

    /// The stored, compressed bytes of some of its rows.
    pub fn bytes(self, volume: Volume) -> f64 {
        let storage = self.table.storage;
        storage.mixed_bytes(volume.rows, volume.unsorted_rows)
    }

    /// The rows in some of its files.
    pub fn volume_of(self, files: &[FileId]) -> Volume {
        let mut volume = Volume::default();
        for &id in files {
            volume += self.file(id).volume();
        }
        volume
    }

    #[inline]
    fn show(self, partition: &'a Partition) -> File<'a> {
        File {
            partition,
            key: self.key,
        }
    }
}

/// One file of a table.
#[derive(Clone, Copy)]
pub struct File<'a> {
    partition: &'a Partition,
    key: Option<&'a Extent>,
}

impl<'a> File<'a> {
    /// The id that names it in jobs and events.
    pub fn id(self) -> FileId {
        self.partition.id
    }

    /// How many rows it holds.
    pub fn rows(self) -> u64 {
        self.partition.count
    }

    /// Its rows, in the form that [`TableView::bytes`] takes.
    pub fn volume(self) -> Volume {
        Volume {
            rows: self.partition.count,
            unsorted_rows: self.partition.unsorted_rows(),
        }
    }

    /// Its least and its greatest key, if the table has a key. They are codes that compare as the
    /// keys do, and not the columns' values.
    #[inline]
    pub fn key_range(self) -> Option<KeyRange<'a>> {
        self.key.map(|extent| extent.of(&self.partition.record))
    }
}

/// A number of rows, with what is needed to tell their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Volume {
    /// All the rows.
    pub rows: u64,
    /// Those of them that no sort wrote, which may compress less well.
    pub unsorted_rows: u64,
}

impl AddAssign for Volume {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.unsorted_rows += other.unsorted_rows;
    }
}
