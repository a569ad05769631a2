//! The memory that a run will take, worked out without running it.
//!
//! A freshly loaded partition is only a range of ids. Rows are *stored*, and so take memory, once
//! something has sorted or rewritten them.

use super::probe;
use super::shared_writes::has_shared_loads;
use crate::engine::share_set_aside;
use crate::plan::{Layout, Plan, Query, Write};

/// The memory of the program itself, with its libraries and its buffers.
const BASE_BYTES: u64 = 24 << 20;
/// What a partition takes from when it is loaded, besides one record of its bounds.
const LOADED_PARTITION_BYTES: u64 = 40;
/// What it takes on top of that while it is in the table, besides two more records.
const LIVE_PARTITION_BYTES: u64 = 220;
/// What it takes on top of that if it is ever rewritten.
const REWRITTEN_PARTITION_BYTES: u64 = 600;
/// What one draw of a query takes, and what it adds for each parameter's word and each layout.
const DRAW_BYTES: u64 = 280;
const DRAW_ITEM_BYTES: u64 = 24;
/// A table has at most this many times the partitions that would hold its rows if they were full.
/// Packing leaves them at least half full, but a running service gets to them first.
const MOST_FRAGMENTATION: u64 = 4;
/// Unless a statement has stored them already, a job takes at most one in this many of the rows
/// that are rewritten. Fresh rows take no room as they go in.
const LEAST_JOBS: u64 = 4;

/// The memory that a run needs, at the peak of its most demanding layout.
#[derive(Clone, Copy)]
pub struct Needs {
    /// The memory for everything but rows. It cannot be spilled.
    pub fixed_bytes: u64,
    /// The memory for the stored rows, when they are ready for use.
    pub row_bytes: u64,
    /// The most that the same rows take when they are packed.
    pub packed_bytes: u64,
    /// The memory for the most rows that are sorted together.
    pub largest_job_bytes: u64,
}

impl Needs {
    /// Gives the needs of a sample that keeps one row in `one_in`, and as many partitions.
    pub fn thinned(self, one_in: f64) -> Self {
        let thin = |bytes: u64| (bytes as f64 / one_in) as u64;
        Self {
            fixed_bytes: self.fixed_bytes,
            row_bytes: thin(self.row_bytes),
            packed_bytes: thin(self.packed_bytes),
            largest_job_bytes: thin(self.largest_job_bytes),
        }
    }
}

/// The most rows that a layout holds at once.
struct PeakRows {
    stored: u64,
    largest_job: u64,
}

/// Gives the extra rows that a sort sets aside, as it cuts `rows` into partitions of `capacity`.
fn rows_set_aside(rows: u64, capacity: u64) -> u64 {
    (rows as f64 * share_set_aside(rows / capacity)) as u64
}

/// Estimates the memory that a run needs. Only one layout holds rows at a time.
pub fn estimate_needs(plan: &Plan) -> Needs {
    let chances_changed = probe::chances_changed(plan);

    let mut stored_rows = 0;
    let mut job_rows = 0;
    for (index, layout) in plan.layouts.iter().enumerate() {
        let is_last = index + 1 == plan.layouts.len();
        let peak = peak_rows(plan, layout, &chances_changed, is_last);
        stored_rows = stored_rows.max(peak.stored);
        job_rows = job_rows.max(peak.largest_job);
    }

    let plan_bytes = plan.listed_bytes();
    let draw_bytes: u64 = plan
        .queries
        .iter()
        .map(|query| draw_bytes(plan, query))
        .sum();
    Needs {
        fixed_bytes: BASE_BYTES + plan_bytes + metadata_bytes(plan, stored_rows) + draw_bytes,
        row_bytes: stored_rows * plan.format.bytes(),
        packed_bytes: (stored_rows / 8) * plan.row_bits,
        largest_job_bytes: job_rows * plan.format.bytes(),
    }
}

/// Estimates the memory for what is known of every partition, apart from its rows.
fn metadata_bytes(plan: &Plan, stored_rows: u64) -> u64 {
    // A record has the bounds of the columns, and the least and greatest value of each key.
    let keys = plan.layouts.iter().flat_map(Layout::keys);
    let key_words: usize = keys.map(|key| key.tuple.len()).sum();
    let record_words = plan.schema.measure.width() + 2 * key_words;
    let record_bytes = (record_words * size_of::<i64>()) as u64;

    let shared_record_bytes = if has_shared_loads(plan) {
        record_bytes
    } else {
        0
    };

    let capacity = plan.storage.capacity;
    let loaded = plan.partitions_loaded;
    let live = loaded.min(MOST_FRAGMENTATION * plan.rows_loaded() / capacity);
    let rewritten = stored_rows.min(plan.rows_loaded()) / capacity;

    loaded * (LOADED_PARTITION_BYTES + shared_record_bytes)
        + live * (LIVE_PARTITION_BYTES + 2 * record_bytes)
        + rewritten * REWRITTEN_PARTITION_BYTES
}

/// Estimates the memory for all the draws of a query: their parameters, and each layout's scan.
fn draw_bytes(plan: &Plan, query: &Query) -> u64 {
    let params = query.params.each.iter();
    let param_words: usize = params
        .map(|param| param.source.nodes().count() * param.count.unwrap_or(1))
        .sum();

    let items = (param_words + plan.layouts.len()) as u64;
    query.draws * (DRAW_BYTES + DRAW_ITEM_BYTES * items)
}

/// Estimates the most rows that a layout stores at once. Rows that are being rewritten are
/// stored twice, until the write commits.
fn peak_rows(plan: &Plan, layout: &Layout, chances_changed: &[f64], is_last: bool) -> PeakRows {
    let all = plan.rows_loaded();
    let capacity = plan.storage.capacity;
    let has_statements = !plan.statements.is_empty();

    // An existing table in some order is sorted once, and then kept for every layout.
    let presorted = match plan.sorted_by {
        Some(_) => plan.loads.existing().map_or(0, |load| load.rows()),
        None => 0,
    };
    let while_presorting = presorted + rows_set_aside(presorted, capacity);

    // A rebuild with no order, of rows that nothing has changed, leaves them as ranges of ids.
    let rebuild = layout.rebuild.as_ref();
    let rebuild_stores = rebuild.is_some_and(|write| has_statements || write.order_by.is_some());
    let rewritten = if rebuild_stores {
        all
    } else {
        probe::rows_rewritten(plan, layout, chances_changed)
    };

    let mut at_rest = presorted + rewritten;
    if is_last {
        // The last layout frees the sorted table as it rewrites it.
        at_rest = at_rest.min(all);
    }

    let service_job = largest_service_job(plan, layout, rewritten);
    let mut in_flight = service_job;
    if rebuild_stores {
        let old_copy = if has_statements { all } else { 0 };
        in_flight = in_flight.max(old_copy + rows_set_aside(all, capacity));
    }
    for derived in &layout.derived {
        in_flight = in_flight.max(rows_while_deriving(plan, derived.view, &derived.write));
    }

    let sorts_whole_table = rebuild_stores || !layout.derived.is_empty();
    let largest_write = if sorts_whole_table { all } else { presorted };
    PeakRows {
        stored: (at_rest + in_flight).max(while_presorting),
        largest_job: service_job.max(largest_write),
    }
}

/// Estimates the rows of the largest job that the service runs, given all that are `rewritten`.
fn largest_service_job(plan: &Plan, layout: &Layout, rewritten: u64) -> u64 {
    let is_clustered = layout.clustering_keys().next().is_some();
    let may_take_all = is_clustered && !plan.statements.is_empty();
    let rows = if may_take_all {
        rewritten
    } else {
        rewritten / LEAST_JOBS
    };

    let limit = layout.policy.job_size.saturating_mul(plan.storage.capacity);
    rows.min(limit)
}

/// Estimates the rows that are stored while a derived table is written from those in a view.
fn rows_while_deriving(plan: &Plan, view: usize, write: &Write) -> u64 {
    let all = plan.rows_loaded();
    let derived = (all as f64 * probe::share_in(plan, &plan.views[view])) as u64;

    // Rows that do not match are stored too, until their batch has been filtered.
    let while_filtering = derived.min(all - derived);
    derived + while_filtering + rows_set_aside(derived, write.storage.capacity)
}
