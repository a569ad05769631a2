//! A hash of a table, by which two runs are shown to have had the same result.

use sha2::{Digest, Sha256};

use super::Table;
use crate::base::text::hex;
use crate::plan::{Extent, KeyRange, Layout, Tracked};

impl Table<'_> {
    /// A hash of every partition's metadata, and of the `levels` that a policy gives them, in the
    /// order written.
    pub fn digest(&self, layout: &Layout, levels: &[u32]) -> String {
        assert_eq!(levels.len() as u64, self.partition_count);
        let columns = self.columns_mentioned(layout);
        let extents: Vec<Extent> = layout.keys().map(|key| self.extent_of(key)).collect();

        let mut hash = Sha256::new();
        let mut words = Vec::new();
        for (partition, &level) in self.in_written_order().zip(levels) {
            let record = &partition.record;
            let checksum = record[self.plan.schema.checksum];
            words.extend([i64::from(level), partition.count as i64, checksum]);
            for column in &columns {
                words.extend(&record[column.least.clone()]);
                words.extend(&record[column.greatest.clone()]);
                words.push(column.null_count(record) as i64);
            }
            for extent in &extents {
                let KeyRange { least, greatest } = extent.of(record);
                words.extend(least.iter().chain(greatest));
            }

            for word in words.drain(..) {
                hash.update(word.to_le_bytes());
            }
        }
        hex(&hash.finalize())
    }

    /// The columns that a filter or this layout mentions. Those of other layouts are left out, so
    /// that adding a layout changes no digest.
    fn columns_mentioned(&self, layout: &Layout) -> Vec<&Tracked> {
        let is_mentioned = |name: &String| {
            self.plan.filtered_columns.contains(name) || layout.columns().any(|used| used == name)
        };
        let columns = self.plan.schema.columns.iter();
        columns
            .filter(|(name, _)| is_mentioned(name))
            .map(|(_, column)| column)
            .collect()
    }
}
