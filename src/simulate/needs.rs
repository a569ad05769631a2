//! The memory that a run will take, worked out without running it.

use crate::engine::share_set_aside;
use crate::program::lanes::{BATCH, Input, Plan};
use crate::scenario::{Key, Layout, Load, Scenario, View, Write, uniforms};

/// The program, its libraries and its buffers.
const BASE_BYTES: u64 = 22 << 20;
/// A partition's place in the table, besides its record; and its lease and its place in the service's
/// indexes, if it is ever rewritten.
const PARTITION_BYTES: u64 = 250;
const REWRITTEN_BYTES: u64 = 600;
const LOAD_BYTES: u64 = 250;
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
                + rows.min(self.rows_loaded()) / self.storage.capacity * REWRITTEN_BYTES
                + self.loads.len() as u64 * LOAD_BYTES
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
            let unsorted = self.loads.iter().filter(|load| !stays_sorted(load));
            unsorted
                .map(|load| (load.rows() as f64 * self.share_piled(load, layout, &probe)) as u64)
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
        let set_aside =
            |rows: u64, capacity: u64| (rows as f64 * share_set_aside(rows / capacity)) as u64;
        let capacity = self.storage.capacity;

        let job = (rewritten / 4).min(layout.policy.job_size.saturating_mul(capacity));
        let rebuilding =
            if rebuilt { set_aside(all, capacity) + if changes { all } else { 0 } } else { 0 };
        let deriving = |(view, write): &(usize, Write)| {
            let rows = (all as f64 * self.share_in(&self.views[*view])) as u64;
            rows + rows.min(all - rows) + set_aside(rows, write.storage.capacity)
        };
        let in_flight = layout.derived.iter().map(deriving).fold(job.max(rebuilding), u64::max);
        let whole = if rebuilt || !layout.derived.is_empty() { all } else { sorted };
        ((stored + in_flight).max(sorted + set_aside(sorted, capacity)), job.max(whole))
    }

    /// Of the rows, at the end and as they were born, judging by a few.
    fn share_in(&self, view: &View) -> f64 {
        let (plan, mut given) = (Plan::new(&self.program, &[view.matches]), [0; uniforms::PARAMS]);
        given[uniforms::NOW] = self.clock.end;
        let ids: Vec<i64> =
            (0..BATCH as u64).map(|at| (at * self.rows_loaded() / BATCH as u64) as i64).collect();
        let mut evaluator = plan.evaluator(&given);
        evaluator.run(&[Input::Wide(&ids)], BATCH);
        (0..BATCH).map(|at| evaluator.output(0).get(at) as f64).sum::<f64>() / BATCH as f64
    }

    /// The share of a large load's partitions that overlap enough to be rewritten, judging by a few.
    fn share_piled(&self, load: &Load, layout: &Layout, probe: &Plan) -> f64 {
        const PLACES: u64 = 13;
        const SAMPLE: u64 = 64;
        let count = load.partitions(self.storage.capacity);
        let pile = layout.policy.depth_threshold + 1;
        if count < SAMPLE.max(2 * pile) || (load.feed.is_none() && self.sorted_by.is_some()) {
            return 1.0;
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
        let piled = (1..=PLACES).map(|place| place * (count - pile) / (PLACES + 1)).filter(|&at| {
            let (first, last) = (extent(at), extent(at + pile - 1));
            first.1 > last.0 && last.1 > first.0
        });
        piled.count() as f64 / PLACES as f64
    }
}
