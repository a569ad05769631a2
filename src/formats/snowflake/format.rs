//! How Snowflake writes micro-partitions, and which of their rows Optima has yet to bill.

use std::ops::Range;

use crate::Result;
use crate::checkpoint::Archive;
use crate::engine::{Measure, write};
use crate::expr::program::hash64;
use crate::formats::{Change, ChangeGroup, ChangePlan, Format, Touched};
use crate::plan::{Effect, Extent, Key, Plan, Storage};
use crate::table::{PartitionId, Table};

/// Snowflake's table format.
///
/// Changes are copy-on-write, and mix the rows of a few partitions at a time. Optima bills a loaded
/// or updated row once, when the service first rewrites it, and every row again after a new key.
#[derive(Default)]
pub struct Snowflake {
    /// The unbilled rows of each partition, by id.
    unbilled: Vec<u64>,
}

impl Snowflake {
    /// Plans the rewrite of partitions whose rows are mixed with each other.
    fn mix(&self, table: &Table, group: &[Touched], is_update: bool) -> ChangeGroup {
        let mut rows = 0;
        let mut hits = 0;
        let mut unbilled = 0;
        for touched in group {
            let count = table.get(touched.file).count;
            rows += count;
            hits += touched.hits;
            // The rows that are not hit stay as they were.
            unbilled += pro_rata(self.unbilled[touched.file], count - touched.hits, count);
        }

        let mut deleted = 0;
        if is_update {
            unbilled += hits;
        } else {
            deleted = hits;
        }
        ChangeGroup {
            inputs: group.len(),
            sizes: write::sizes(rows - deleted, 1, self.file_rows(table.storage)),
            deleted,
            unbilled,
        }
    }
}

impl Format for Snowflake {
    /// A partition keeps the bounds of its columns, and its least and greatest value of each key.
    fn statistics(&self, plan: &Plan, keys: &[&Key]) -> Measure {
        let mut measure = plan.schema.measure.clone();
        for key in keys {
            Extent::add(&mut measure, key);
        }
        measure
    }

    fn file_rows(&self, storage: Storage) -> u64 {
        storage.capacity
    }

    /// The touched partitions are taken in a random order, `mixing` at a time.
    fn plan_change(&self, table: &Table, change: &Change) -> ChangePlan {
        let statement = change.statement;
        let is_update = matches!(statement.effect, Effect::Update(_));

        // A partition that a delete empties is only dropped.
        let mut rewritten = change.touched.to_vec();
        rewritten.retain(|touched| is_update || touched.hits < table.get(touched.file).count);

        // A partition is placed by a hash of its least row id, so the order depends only on its rows.
        let least_id = change.plan.schema.least_id.expect("statements track it");
        let salt = hash64(statement.params.stream, change.occurrence as i64) as u64;
        rewritten.sort_by_cached_key(|touched| {
            let record = &table.get(touched.file).record;
            (hash64(salt, record[least_id]), touched.file)
        });

        let groups = rewritten.chunks(statement.mixing as usize);
        ChangePlan {
            groups: groups
                .map(|group| self.mix(table, group, is_update))
                .collect(),
            rewritten: rewritten.iter().map(|touched| touched.file).collect(),
        }
    }

    /// A table that is already clustered by the key has been paid for.
    fn unbilled_at_start(&self, plan: &Plan, key: Option<&Key>) -> u64 {
        let is_paid_for = match (key, &plan.paid_key) {
            (Some(key), Some(paid_key)) => key.is(paid_key),
            _ => false,
        };
        match plan.loads.existing() {
            Some(existing) if !is_paid_for => existing.rows(),
            _ => 0,
        }
    }

    fn unbilled_in(&self, files: &[PartitionId]) -> u64 {
        files.iter().map(|&file| self.unbilled[file]).sum()
    }

    /// The unbilled rows are shared among the partitions by size.
    fn files_added(&mut self, table: &Table, files: Range<PartitionId>, unbilled: u64) {
        debug_assert_eq!(files.start, self.unbilled.len(), "no write goes unreported");
        if unbilled == 0 {
            self.unbilled.resize(files.end, 0);
            return;
        }

        let counts = files.map(|file| table.get(file).count);
        let total: u64 = counts.clone().sum();
        assert!(unbilled <= total, "only rows that exist are unbilled");
        if unbilled == total {
            self.unbilled.extend(counts);
            return;
        }

        // Rounding the running total, and not each share, loses no row.
        let mut rows_so_far = 0;
        let mut shared = 0;
        for count in counts {
            rows_so_far += count;
            let due = pro_rata(unbilled, rows_so_far, total);
            self.unbilled.push(due - shared);
            shared = due;
        }
    }

    fn key_set(&mut self, table: &Table) {
        for partition in table.in_written_order() {
            self.unbilled[partition.id] = partition.count;
        }
    }

    fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self { unbilled } = self;
        archive.value(unbilled)
    }
}

/// `amount * part / whole`, rounded down.
fn pro_rata(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole)) as u64
}
