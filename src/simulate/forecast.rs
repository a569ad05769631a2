//! What a run will take, worked out without running it.

use serde::Serialize;

use crate::engine::write;
use crate::program::lanes::{Input, Plan};
use crate::scenario::{Key, Layout, Load, Scenario};
use crate::{Error, Result};

/// The program, its libraries and its buffers.
const BASE_BYTES: u64 = 64 << 20;
/// A partition's place in the table and in the service's indexes, besides its record.
const PARTITION_BYTES: u64 = 400;
const DRAW_BYTES: u64 = 200;

/// The size of a run.
#[derive(Clone, Debug, Serialize)]
pub struct Forecast {
    /// The scenario's name.
    pub scenario: String,
    /// Rows loaded, with the existing ones.
    pub rows: u64,
    /// Their stored bytes.
    pub bytes: u64,
    /// Loads, not counting the existing table.
    pub loads: u64,
    /// Partitions written by loading, before any are packed or reclustered.
    pub partitions: u64,
    /// The rows of a full partition.
    pub rows_per_partition: u64,
    /// The layouts' names.
    pub layouts: Vec<String>,
    /// An estimate of the peak memory on the CPU engine.
    pub memory_bytes: u64,
    /// The part of that which holds rewritten rows, and lies on the card when there is one.
    pub stored_row_bytes: u64,
    /// As [`Scenario::warnings`].
    pub warnings: Vec<String>,
}

impl Scenario {
    /// Sizes the run, at once and with no GPU.
    pub fn forecast(&self) -> Forecast {
        let peaks =
            self.layouts.iter().enumerate().map(|(index, layout)| {
                self.peak_stored_rows(layout, index + 1 == self.layouts.len())
            });
        let (partitions, stored_row_bytes) =
            (self.partitions_loaded(), peaks.max().unwrap_or(0) * self.format.bytes());
        let key_words: usize =
            self.layouts.iter().flat_map(Layout::keys).map(|key| key.tuple.len()).sum();
        let record_bytes = 8 * (3 * self.schema.measure.width() + 4 * key_words) as u64;
        let draws: u64 = self.queries.iter().map(|query| query.draws).sum();
        Forecast {
            scenario: self.name().to_owned(),
            rows: self.rows_loaded(),
            bytes: self.storage.bytes(self.rows_loaded()).round() as u64,
            loads: self.loads.iter().filter(|load| load.feed.is_some()).count() as u64,
            partitions,
            rows_per_partition: self.storage.capacity,
            layouts: self.layouts.iter().map(|layout| layout.name.clone()).collect(),
            memory_bytes: BASE_BYTES
                + stored_row_bytes
                + partitions * (PARTITION_BYTES + record_bytes)
                + draws * (DRAW_BYTES + 24 * self.layouts.len() as u64),
            stored_row_bytes,
            warnings: self.warnings(),
        }
    }

    /// Rows take memory once something has rewritten them, and twice while it does.
    fn peak_stored_rows(&self, layout: &Layout, is_last: bool) -> u64 {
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
        stored + if copied { all } else { job.max(sorted / 8) }
    }

    /// Whether a large load's partitions overlap too little to be rewritten, judging by a few.
    fn arrives_in_order(&self, load: &Load, layout: &Layout, probe: &Plan) -> bool {
        const SAMPLE: u64 = 64;
        let count = write::unsorted_count(load.rows(), load.writers, self.storage.capacity);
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

impl Forecast {
    /// Refuses a run that cannot fit in this machine's memory.
    pub fn check_fits(&self) -> Result<()> {
        refuse_over(self.memory_bytes, available_memory())
    }
}

pub fn refuse_over(needed: u64, available: u64) -> Result<()> {
    if needed <= available {
        return Ok(());
    }
    let size = |bytes| bytesize::ByteSize(bytes).display().iec().to_string();
    Err(Error::Refused(format!(
        "this run needs about {} of memory, and {} is available. Dividing the rows by {} and multiplying \
         row_bytes by the same keeps the table's size and its partitions",
        size(needed),
        size(available),
        needed.div_ceil(available.max(1)) * 2,
    )))
}

pub fn available_memory() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    system
        .available_memory()
        .min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory))
}
