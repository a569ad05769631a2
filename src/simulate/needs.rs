//! The memory that a run will take, worked out without running it.

use crate::engine::share_set_aside;
use crate::plan::{Layout, Load, Plan, Write};

/// The program, its libraries and its buffers.
const BASE_BYTES: u64 = 18 << 20;
/// Besides its records, what a partition takes: once loaded, while it lives, and if it is ever rewritten.
const LOADED_BYTES: u64 = 40;
const LIVE_BYTES: u64 = 220;
const REWRITTEN_BYTES: u64 = 600;
const LOAD_BYTES: u64 = 250;
const DRAW_BYTES: u64 = 280;

#[derive(Clone, Copy)]
pub struct Needs {
    /// For all but rows. It cannot be spilled.
    pub fixed_bytes: u64,
    /// For the rows at their peak: as they are, and at most when packed.
    pub row_bytes: u64,
    pub packed_bytes: u64,
    pub largest_job_bytes: u64,
}

impl Needs {
    pub fn thinned(self, one_in: f64) -> Self {
        let [row_bytes, packed_bytes, largest_job_bytes] =
            [self.row_bytes, self.packed_bytes, self.largest_job_bytes]
                .map(|bytes| (bytes as f64 / one_in) as u64);
        Self {
            row_bytes,
            packed_bytes,
            largest_job_bytes,
            ..self
        }
    }
}

impl Plan {
    pub(crate) fn needs(&self) -> Needs {
        let changed = self.chances_changed();
        let peaks = self.layouts.iter().enumerate().map(|(index, layout)| {
            self.peak_stored_rows(layout, &changed, index + 1 == self.layouts.len())
        });
        let (rows, job) = peaks.fold((0, 0), |most, own| (own.0.max(most.0), own.1.max(most.1)));
        let key_words: usize = self
            .layouts
            .iter()
            .flat_map(Layout::keys)
            .map(|key| key.tuple.len())
            .sum();
        let record_bytes = 8 * (self.schema.measure.width() + 2 * key_words) as u64;
        // Packing leaves partitions at least half full, but a running service gets to them first.
        let live = self
            .partitions_loaded()
            .min(4 * self.rows_loaded() / self.storage.capacity);
        let draws = self.queries.iter().map(|query| {
            let words = query
                .params
                .each
                .iter()
                .map(|param| param.source.nodes().count() * param.count.unwrap_or(1));
            query.draws * (DRAW_BYTES + 24 * (words.sum::<usize>() + self.layouts.len()) as u64)
        });
        Needs {
            fixed_bytes: BASE_BYTES
                + self.partitions_loaded() * (LOADED_BYTES + record_bytes)
                + live * (LIVE_BYTES + 2 * record_bytes)
                + rows.min(self.rows_loaded()) / self.storage.capacity * REWRITTEN_BYTES
                + self.loads.len() as u64 * LOAD_BYTES
                + draws.sum::<u64>(),
            row_bytes: rows * self.format.bytes(),
            packed_bytes: (rows / 8) * self.row_bits,
            largest_job_bytes: job * self.format.bytes(),
        }
    }

    /// Rows take memory once something has rewritten them, and twice while it does. Also gives
    /// the largest job.
    fn peak_stored_rows(&self, layout: &Layout, changed: &[f64], is_last: bool) -> (u64, u64) {
        let (all, existing) = (self.rows_loaded(), self.existing().map_or(0, Load::rows));
        let sorted = if self.sorted_by.is_some() {
            existing
        } else {
            0
        };
        let changes = !self.statements.is_empty();
        let rebuilt = layout
            .rebuild
            .as_ref()
            .is_some_and(|rebuild| changes || rebuild.order_by.is_some());
        let rewritten = if rebuilt {
            all
        } else {
            self.rows_rewritten(layout, changed)
        };
        // The last layout frees the sorted table as it rewrites it.
        let stored = if is_last {
            (sorted + rewritten).min(all)
        } else {
            sorted + rewritten
        };
        let set_aside =
            |rows: u64, capacity: u64| (rows as f64 * share_set_aside(rows / capacity)) as u64;
        let capacity = self.storage.capacity;

        // Fresh rows take no room as they go in, so only a statement makes a job of the whole table.
        let job = (if changes && layout.clustering_keys().next().is_some() {
            rewritten
        } else {
            rewritten / 4
        })
        .min(layout.policy.job_size.saturating_mul(capacity));
        let rebuilding = if rebuilt {
            set_aside(all, capacity) + if changes { all } else { 0 }
        } else {
            0
        };
        let deriving = |(view, write): &(usize, Write)| {
            let rows = (all as f64 * self.share_in(&self.views[*view])) as u64;
            rows + rows.min(all - rows) + set_aside(rows, write.storage.capacity)
        };
        let in_flight = layout
            .derived
            .iter()
            .map(deriving)
            .fold(job.max(rebuilding), u64::max);
        let whole = if rebuilt || !layout.derived.is_empty() {
            all
        } else {
            sorted
        };
        (
            (stored + in_flight).max(sorted + set_aside(sorted, capacity)),
            job.max(whole),
        )
    }
}
