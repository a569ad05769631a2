//! Turns what happens to a layout into the physical quantities that are later priced.
//!
//! Counts of rows are those of the sample while the run goes on, and are scaled back when it closes.

use super::changes::Changed;
use super::derived::WholeWrite;
use super::maintenance::Work;
use super::quantities::{Quantities, StatementSummary};
use super::usage::{Meter, Usage};
use crate::Result;
use crate::base::time::DAY;
use crate::checkpoint::{Archive, persist};
use crate::plan::{Cadence, Layout, Plan, Schedule};
use crate::spec::Loader;

/// A service may be starved if it owes more than one row for each this many that it has rewritten.
const REWRITTEN_PER_OWED: u64 = 10;

/// The rows of one load.
pub struct LoadedRows {
    /// The index of its feed, or `None` for rows that a statement deleted and wrote back.
    pub feed: Option<usize>,
    pub cadence: Cadence,
    pub rows: u64,
}

/// What is known of a layout only when its accounts are closed.
pub struct Closed {
    pub quantities: Quantities,
    /// The time from which queries show the layout as it will go on.
    pub settled_from: i64,
    /// Whether the service caught up once, but never rested in the second half of the run.
    pub is_starved: bool,
}

/// One layout's usage so far.
pub struct Accounts<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    meter: Meter,
    pub quantities: Quantities,
    /// Whether the service is suspended, with work to come back to.
    is_paused: bool,
    /// The last time that the service was found to have caught up.
    last_rest: i64,
}

impl<'a> Accounts<'a> {
    pub fn new(plan: &'a Plan, layout: &'a Layout) -> Self {
        let statements = plan.statements.iter().map(|statement| StatementSummary {
            name: statement.name.clone(),
            ..StatementSummary::default()
        });
        Self {
            plan,
            layout,
            meter: Meter::new(plan.clock, plan.storage.retention),
            quantities: Quantities {
                name: layout.name.clone(),
                statements: statements.collect(),
                ..Quantities::default()
            },
            is_paused: false,
            last_rest: plan.clock.start,
        }
    }

    /// Saves or restores all that it has counted.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            plan: _,
            layout: _,
            meter,
            quantities,
            is_paused,
            last_rest,
        } = self;
        persist!(archive, meter, quantities, is_paused, last_rest)
    }

    /// All usage from the start until now.
    pub fn total(&self) -> Usage {
        self.meter.total
    }

    /// Counts the existing table. It has been written already, but not indexed.
    pub fn note_existing(&mut self, rows: u64) {
        let start = self.plan.clock.start;
        self.meter.charge(start, Cadence::Once, self.indexing(rows));
        self.meter.disturb(start, Cadence::Once, rows);
    }

    /// Counts a change of key on a table of so many rows.
    pub fn note_new_key(&mut self, time: i64, rows: u64) {
        self.meter.disturb(time, Cadence::Once, rows);
    }

    /// Counts the start or the end of a suspension. `is_paused` is for a start that will have an end.
    pub fn note_suspension(&mut self, time: i64, is_paused: bool) {
        self.meter.disturb(time, Cadence::Once, 0);
        self.is_paused = is_paused;
    }

    /// Counts one load.
    pub fn note_load(&mut self, time: i64, load: &LoadedRows) {
        self.meter.charge(time, load.cadence, self.loading(load));
        self.meter.disturb(time, load.cadence, load.rows);
    }

    /// Counts one firing of the statement of this index.
    pub fn note_change(&mut self, time: i64, cadence: Cadence, index: usize, changed: &Changed) {
        let storage = self.plan.storage;
        let replaced = changed.replaced;
        let rows_written = replaced.rows - changed.deleted.count();
        let usage = Usage {
            change_scanned: changed.scan.bytes,
            change_written: storage.written_bytes(rows_written, false),
            replaced: storage.mixed_bytes(replaced.rows, replaced.unsorted_rows),
            ..self.indexing(rows_written)
        };
        self.meter.charge(time, cadence, usage);
        self.meter.disturb(time, cadence, rows_written);

        let totals = &mut self.quantities.statements[index];
        totals.rows_hit += self.plan.sample.real(changed.rows_hit);
        totals.partitions_scanned += changed.scan.partitions;
        totals.partitions_written += changed.partitions_written;
    }

    /// Counts a rebuild of a table of so many rows.
    pub fn note_rebuild(&mut self, time: i64, cadence: Cadence, written: WholeWrite, rows: u64) {
        self.meter
            .charge(time, cadence, rebuilding(written) + self.indexing(rows));
        self.meter.disturb(time, cadence, rows);
    }

    /// Counts the writing of a derived table.
    pub fn note_derived(&mut self, time: i64, cadence: Cadence, written: WholeWrite) {
        self.meter.charge(time, cadence, rebuilding(written));
    }

    /// Counts a step of maintenance within the run.
    pub fn note_work(&mut self, time: i64, work: Work) {
        let usage = self.maintaining(work);
        let rows = work.rewritten.rows;
        self.quantities.rows_rewritten += rows;
        self.quantities
            .note_work(time, self.plan.sample.real(rows), usage);
        self.meter.charge_service(time, usage);
    }

    /// Counts a step of maintenance after the end.
    pub fn note_owed_work(&mut self, work: Work) {
        let usage = self.maintaining(work);
        self.quantities.rows_owed += work.rewritten.rows;
        self.quantities.owed += usage;
    }

    /// Notes that the service has caught up, though it may not have seen the writes of the last
    /// `unseen_span`. One that is only paused has not.
    pub fn note_caught_up(&mut self, time: i64, unseen_span: i64) {
        if !self.is_paused {
            self.meter.rest(time, unseen_span);
            self.last_rest = time;
        }
    }

    /// Scales the counts back to the whole table, and splits the usage into one-off and monthly.
    pub fn close(&mut self) -> Closed {
        let clock = self.plan.clock;
        let sample = self.plan.sample;
        let mut quantities = std::mem::take(&mut self.quantities);
        quantities.rows = sample.real(quantities.rows);
        quantities.rows_rewritten = sample.real(quantities.rows_rewritten);
        quantities.rows_owed = sample.real(quantities.rows_owed);
        quantities.rows_billable = sample.real(quantities.rows_billable);
        quantities.values_indexed = quantities.rows * self.layout.searched.len() as u64;

        let cycle = self.slowest_cycle();
        let settled_at = self.meter.settle(clock.end, quantities.owed, cycle);
        quantities.days_to_settle = settled_at.map(|time| (time - clock.start) as f64 / DAY as f64);
        quantities.usage = self.meter.total;
        quantities.one_off = self.meter.one_off;
        quantities.monthly = self.meter.monthly;
        quantities.retained_bytes = self.meter.retained;

        // A layout is not as it will go on until each of its recurring writes has happened once.
        let halfway = clock.start.midpoint(clock.end);
        let mut settled_from = settled_at.unwrap_or(clock.end).max(halfway);
        for schedule in self.whole_writes().filter(|schedule| schedule.recurs) {
            if let Some((first, _)) = schedule.firings().next() {
                settled_from = settled_from.max(first);
            }
        }

        let owes_much = quantities.rows_owed > quantities.rows_rewritten / REWRITTEN_PER_OWED;
        Closed {
            quantities,
            settled_from,
            is_starved: settled_at.is_some() && owes_much && self.last_rest < halfway,
        }
    }

    /// The schedules of the layout's rebuild and derived tables.
    fn whole_writes(&self) -> impl Iterator<Item = &Schedule> {
        self.layout.writes().map(|write| &write.schedule)
    }

    /// The longest period of any schedule that is still going at the end.
    fn slowest_cycle(&self) -> f64 {
        let statements = self
            .plan
            .statements
            .iter()
            .map(|statement| &statement.schedule);
        let schedules = statements
            .chain(&self.plan.feeds)
            .chain(&self.layout.batches)
            .chain(self.whole_writes());
        let recurring = schedules.filter(|schedule| schedule.recurs);
        recurring.map(Schedule::period).fold(0.0, f64::max)
    }

    /// What one load writes: straight into the table, or first into a staging table.
    fn loading(&self, load: &LoadedRows) -> Usage {
        let is_sorted = self.layout.sort_on_load.is_some();
        let loader = load
            .feed
            .map_or(Loader::Insert, |feed| self.plan.loader(feed));
        let bytes = |is_sorted: bool| self.plan.storage.written_bytes(load.rows, is_sorted);

        let mut usage = self.indexing(load.rows);
        match loader {
            Loader::Insert if is_sorted => usage.loaded_sorted = bytes(true),
            Loader::Insert | Loader::Copy => usage.loaded_plain = bytes(false),
            Loader::Snowpipe => usage.piped = bytes(false),
        }
        if let Some(feed) = load.feed
            && is_sorted
            && self.plan.rules.needs_staging(loader)
        {
            usage.staged = bytes(true);
            usage.staging_seconds = self.layout.staging_seconds[feed];
        }
        usage
    }

    /// What a step of maintenance uses.
    fn maintaining(&self, work: Work) -> Usage {
        let storage = self.plan.storage;
        let rewritten = storage.mixed_bytes(work.rewritten.rows, work.rewritten.unsorted_rows);
        Usage {
            rewritten,
            billed: storage.bytes(work.rows_billed),
            replaced: rewritten,
            ..self.indexing(work.rewritten.rows)
        }
    }

    /// What search optimization makes of rows that are written.
    fn indexing(&self, rows: u64) -> Usage {
        Usage {
            indexed: self.plan.sample.real(rows) as f64 * self.layout.searched.len() as f64,
            ..Usage::default()
        }
    }
}

/// What writing a table whole uses.
fn rebuilding(written: WholeWrite) -> Usage {
    let mut usage = Usage {
        replaced: written.replaced_bytes,
        ..Usage::default()
    };
    if written.is_sorted {
        usage.rebuilt_sorted = written.bytes;
    } else {
        usage.rebuilt_plain = written.bytes;
    }
    usage
}
