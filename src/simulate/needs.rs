//! The memory that a run will take, worked out without running it.

use crate::program::lanes::{Input, Plan};
use crate::scenario::{Key, Layout, Load, Scenario};

/// The program, its libraries and its buffers.
const BASE_BYTES: u64 = 24 << 20;
/// A partition's place in the table and in the service's indexes, besides its record.
const PARTITION_BYTES: u64 = 400;
const DRAW_BYTES: u64 = 200;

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
        Self { row_bytes, packed_bytes, largest_job_bytes, ..self }
    }
}

impl Scenario {
    pub(crate) fn needs(&self) -> Needs {
        let peaks =
            self.layouts.iter().enumerate().map(|(index, layout)| {
                self.peak_stored_rows(layout, index + 1 == self.layouts.len())
            });
        let (rows, job) = peaks.fold((0, 0), |most, own| (own.0.max(most.0), own.1.max(most.1)));
        let key_words: usize =
            self.layouts.iter().flat_map(Layout::keys).map(|key| key.tuple.len()).sum();
        let record_bytes = 8 * (3 * self.schema.measure.width() + 4 * key_words) as u64;
        let draws: u64 = self.queries.iter().map(|query| query.draws).sum();
        Needs {
            fixed_bytes: BASE_BYTES
                + self.partitions_loaded() * (PARTITION_BYTES + record_bytes)
                + draws * (DRAW_BYTES + 24 * self.layouts.len() as u64),
            row_bytes: rows * self.format.bytes(),
            packed_bytes: (rows / 8) * self.row_bits,
            largest_job_bytes: job * self.format.bytes(),
        }
    }

    /// Rows take memory once something has rewritten them, and twice while it does. Also gives
    /// the largest job.
    fn peak_stored_rows(&self, layout: &Layout, is_last: bool) -> (u64, u64) {
        let (all, existing) = (self.rows_loaded(), self.existing().map_or(0, Load::rows));
        let sorted = if self.sorted_by.is_some() { existing } else { 0 };
        let rewritten_by = |key: &Key| {
            let probe = Plan::new(&self.program, &key.tuple);
            let stays_sorted = |load: &Load| {
                load.feed.is_none() && self.sorted_by.as_ref().is_some_and(|order| order.is(key))
            };
            self.loads
                .iter()
                .filter(|load| !stays_sorted(load) && !self.arrives_in_order(load, layout, &probe))
                .map(Load::rows)
                .sum::<u64>()
        };
        let changes = !self.statements.is_empty();
        let rebuilt =
            layout.rebuild.as_ref().is_some_and(|rebuild| changes || rebuild.order_by.is_some());
        let on_load = if layout.sort_on_load.is_some() { all - existing } else { 0 };
        let rewritten = if rebuilt || changes {
            all
        } else {
            layout.clustering_keys().map(rewritten_by).fold(on_load, u64::max)
        };
        // The last layout frees the sorted table as it rewrites it.
        let stored = if is_last { (sorted + rewritten).min(all) } else { sorted + rewritten };
        let copied = (rebuilt && changes) || !layout.derived.is_empty();
        let job = (rewritten / 4).min(layout.policy.job_size.saturating_mul(self.storage.capacity));
        let whole = if rebuilt || copied { all } else { sorted };
        (stored + if copied { all } else { job.max(sorted / 8) }, job.max(whole))
    }

    /// Whether a large load's partitions overlap too little to be rewritten, judging by a few.
    fn arrives_in_order(&self, load: &Load, layout: &Layout, probe: &Plan) -> bool {
        const SAMPLE: u64 = 64;
        let count = load.partitions(self.storage.capacity);
        let pile = layout.policy.depth_threshold + 1;
        if count < SAMPLE.max(2 * pile) || (load.feed.is_none() && self.sorted_by.is_some()) {
            return false;
        }
        let (size, mut evaluator) = (load.rows() / count, probe.evaluator(&[]));
        let mut extent = |partition: u64| {
            let ids: Vec<i64> = (0..SAMPLE)
                .map(|at| (load.ids.start + partition * size + at * size / SAMPLE) as i64)
                .collect();
            evaluator.run(&[Input::Wide(&ids)], ids.len());
            let keys = (0..ids.len()).map(|lane| evaluator.row(lane));
            (keys.clone().min(), keys.max())
        };
        let (first, last) = (extent(count / 2), extent(count / 2 + pile - 1));
        first.1 <= last.0 || last.1 <= first.0
    }
}
