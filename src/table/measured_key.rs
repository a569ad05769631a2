//! The key that a table's depth is reported on, followed as partitions come and go.

use super::{Census, Coverage, Handle, Partition, is_full_enough};
use crate::Result;
use crate::checkpoint::{Archive, persist};
use crate::expr::program::Program;
use crate::plan::{Extent, Key, KeyRange};

/// The ranges that a table's partitions have of one key.
///
/// A partition is *constant* if it holds one value of the key, and *settled* if it is also full enough.
pub struct MeasuredKey<'a> {
    key: &'a Key,
    extent: Extent,
    /// The rows of a full partition.
    capacity: u64,
    /// The ranges of the partitions that are not settled.
    unsettled: Coverage,
    /// How many partitions are constant.
    constants: u64,
    /// Whether a partition has come or gone since the last census.
    has_changed: bool,
}

impl<'a> MeasuredKey<'a> {
    /// Follows `key` in an empty table, whose records hold its range at `extent`.
    pub fn new(key: &'a Key, extent: Extent, capacity: u64) -> Self {
        Self {
            key,
            extent,
            capacity,
            unsettled: Coverage::default(),
            constants: 0,
            has_changed: true,
        }
    }

    /// Saves or restores what it has gathered.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            key: _,
            extent: _,
            capacity: _,
            unsettled,
            constants,
            has_changed,
        } = self;
        persist!(archive, unsettled, constants, has_changed)
    }

    /// Counts a new partition. Unless it is settled, it gets a handle, which it must keep.
    #[inline]
    pub fn add(&mut self, partition: &Partition) -> Option<Handle> {
        let range = self.extent.of(&partition.record);
        let is_constant = range.is_constant();
        self.has_changed = true;
        self.constants += u64::from(is_constant);

        if is_constant && is_full_enough(partition.count, self.capacity) {
            return None;
        }
        Some(self.unsettled.add(partition.id, partition.count, range))
    }

    /// Stops counting a partition.
    #[inline]
    pub fn remove(&mut self, partition: &Partition) {
        let range = self.extent.of(&partition.record);
        self.has_changed = true;
        self.constants -= u64::from(range.is_constant());
        if let Some(handle) = partition.measured {
            self.unsettled.remove(handle);
        }
    }

    /// The census of a table of so many `partitions`, unless it would be the same as the last.
    pub fn census(&mut self, partitions: u64) -> Option<Census> {
        if !self.has_changed {
            return None;
        }

        self.has_changed = false;
        Some(Census {
            key: self.key.sql.clone(),
            partitions,
            constants: self.constants,
            unsettled: self.unsettled.ranked(),
        })
    }

    /// Where a partition starts and ends among all the values that the key could have, from 0 to 1.
    pub fn position(&self, partition: &Partition, program: &Program) -> [f64; 2] {
        // The words of a key are the digits of a fraction, each in the base of its own range.
        let fraction = |words: &[i64]| {
            let mut fraction = 0.0;
            for (&word, &node) in words.iter().zip(&self.key.tuple).rev() {
                let range = program.range(node);
                fraction = (word.abs_diff(range.low) as f64 + fraction) / range.count() as f64;
            }
            fraction
        };
        let KeyRange { least, greatest } = self.extent.of(&partition.record);
        [fraction(least), fraction(greatest)]
    }
}
