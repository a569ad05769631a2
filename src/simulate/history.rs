//! Steps one layout through the run: its agenda, its upkeep and its queries, in time order.

use super::agenda::{Action, Agenda, Commit};
use super::changes::Sightings;
use super::ledger::Ledger;
use super::quantities::{Quantities, Scans, StatementSummary};
use super::timeline::{Phase, Snapshot, Timeline};
use super::upkeep::{Upkeep, Work};
use super::usage::{Meter, Usage};
use super::written::{Reader, Written};
use super::{Observer, search, service};
use crate::engine::{Engine, Piece};
use crate::program::lanes::Plan;
use crate::scenario::{Cadence, Key, Layout, Scenario, Schedule};
use crate::table::{Scan, Table};
use crate::time::DAY;
use crate::{Progress, Result};

/// What happened under one layout. Nothing here has a price.
#[derive(Debug, Default)]
pub struct History {
    /// One for each of the ledger's draws.
    pub scans: Vec<Scan>,
    pub quantities: Quantities,
    pub reached_level_cap: bool,
    /// Whether the service caught up once, but never rested in the second half of the run.
    pub is_starved: bool,
}

/// A layout's run in progress. `changes.rs` and `rebuilds.rs` hold more of its steps.
pub struct Life<'a, 'l> {
    pub scenario: &'a Scenario,
    pub layout: &'a Layout,
    pub engine: &'l mut dyn Engine,
    pub ledger: &'l mut Ledger<'a>,
    progress: &'l Progress,
    pub upkeep: Upkeep<'a>,
    /// By their index among the views.
    pub derived: Vec<Option<Table<'a>>>,
    /// The key of the table's latest sorted write.
    pub last_sort: Option<&'a Key>,
    pub meter: Meter,
    pub history: History,
    timeline: Timeline,
    pub firings: usize,
    /// For each statement.
    pub sightings: Vec<Sightings>,
    /// The pruning test of each query.
    tests: Vec<Plan>,
    /// Whether the last sampled instant still needs its second snapshot.
    awaiting_rest: bool,
    /// Whether the service is suspended, with work to come back to.
    paused: bool,
    last_rest: i64,
}

impl<'a, 'l> Life<'a, 'l> {
    pub fn new(
        scenario: &'a Scenario,
        layout: &'a Layout,
        engine: &'l mut dyn Engine,
        ledger: &'l mut Ledger<'a>,
        progress: &'l Progress,
    ) -> Self {
        let is_derived =
            |view: Option<usize>| layout.derived.iter().any(|&(own, _)| Some(own) == view);
        let tests = scenario.queries.iter().map(|query| {
            Plan::new(&scenario.program, &[query.scans[usize::from(!is_derived(query.view))]])
        });
        let statements = scenario.statements.iter().map(|statement| StatementSummary {
            name: statement.name.clone(),
            ..Default::default()
        });
        let quantities = Quantities {
            name: layout.name.clone(),
            statements: statements.collect(),
            ..Quantities::default()
        };
        Self {
            upkeep: Upkeep::new(scenario, layout),
            derived: scenario.views.iter().map(|_| None).collect(),
            last_sort: scenario.sorted_by.as_ref(),
            meter: Meter::new(scenario.clock, scenario.storage.retention),
            history: History { quantities, ..History::default() },
            timeline: Timeline::default(),
            firings: 0,
            sightings: vec![Sightings::default(); scenario.statements.len()],
            tests: tests.collect(),
            awaiting_rest: false,
            paused: false,
            last_rest: scenario.clock.start,
            scenario,
            layout,
            engine,
            ledger,
            progress,
        }
    }

    pub fn run(
        mut self,
        written: &mut Written,
        is_last: bool,
        observer: &mut dyn Observer,
    ) -> Result<History> {
        let (clock, agenda) = (self.scenario.clock, Agenda::new(self.scenario, self.layout));
        let (existing, mut reader) = written.reader(&self.upkeep.table.measure, is_last);
        self.start(existing)?;

        let instants: Vec<&[(i64, Action)]> = agenda.events.chunk_by(|a, b| a.0 == b.0).collect();
        let sampled = Timeline::instants(self.scenario.partitions_loaded());
        let share = |index: usize| index * sampled / instants.len();
        let mut commits = &agenda.commits[..];
        // A load reads no rows, so jobs can run ahead of it. Nothing else lets them.
        let mut horizons = agenda
            .events
            .iter()
            .filter(|(_, action)| !matches!(action, Action::Load))
            .map(|&(time, _)| time)
            .peekable();
        for (index, together) in instants.iter().enumerate() {
            let time = together[0].0;
            while horizons.next_if(|&horizon| horizon < time).is_some() {}
            self.advance(time - 1, horizons.peek().copied().unwrap_or(clock.end + 1))?;
            for &(_, action) in *together {
                self.act(time, action, &mut reader, &mut commits)?;
            }
            self.upkeep.wake(time);
            if share(index) != share(index + 1) {
                self.snapshot(time, Phase::Before)?;
            }
        }
        self.check_sightings(0)?;
        self.advance(clock.end, clock.end + 1)?;
        self.snapshot(clock.end, Phase::End)?;
        let (table, layout, digest) =
            (&self.upkeep.table, self.layout, &mut self.history.quantities.digest);
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| *digest = table.digest(layout));
            observer.table_at_end(layout, table, self.engine)
        })?;
        self.finish()
    }

    fn start(&mut self, existing: Vec<Piece>) -> Result<()> {
        let (Scenario { clock, paid_key, .. }, rows) =
            (self.scenario, self.scenario.existing().map_or(0, |existing| existing.rows()));
        let paid_for =
            self.upkeep.key().zip(paid_key.as_ref()).is_some_and(|(own, paid)| own.is(paid));
        self.upkeep.write(clock.start, existing, self.last_sort, if paid_for { 0 } else { rows });
        self.note_unbilled(if paid_for { 0 } else { rows });
        self.meter.charge(clock.start, Cadence::Once, self.indexing(rows));
        self.meter.disturb(clock.start, Cadence::Once, rows);
        (0..self.layout.derived.len())
            .try_for_each(|index| self.derive(clock.start, index).map(drop))?;
        self.snapshot(clock.start, Phase::Start)
    }

    fn act(
        &mut self,
        time: i64,
        action: Action,
        reader: &mut Reader,
        commits: &mut &[Commit],
    ) -> Result<()> {
        match action {
            Action::Rekey(index) => {
                let (key, rows) = (self.layout.rekeys[index].1.as_ref(), self.upkeep.table.rows());
                if !self.upkeep.key().zip(key).is_some_and(|(old, new)| old.is(new)) {
                    self.upkeep.set_key(time, key);
                    self.note_unbilled(rows);
                    self.meter.disturb(time, Cadence::Once, rows);
                }
            }
            Action::Suspend(_) | Action::Resume => {
                self.upkeep.set_suspended(time, matches!(action, Action::Suspend(_)));
                self.meter.disturb(time, Cadence::Once, 0);
                self.paused = matches!(action, Action::Suspend(true));
            }
            Action::Load => {
                let pieces = reader.next(
                    self.engine,
                    (self.scenario, self.layout),
                    &self.upkeep.table.measure,
                    commits,
                )?;
                let commit = commits.split_off_first().expect("each load has a commit");
                let shares = self.scenario.loads[commit.loads.clone()]
                    .iter()
                    .map(|load| (load.cadence, load.rows()));
                self.load(time, pieces, shares);
            }
            Action::Statement(index, k) => self.run_statement(time, index, k)?,
            Action::Rebuild(cadence) => self.rebuild(time, cadence)?,
            Action::Derive(index, cadence) => {
                let usage = self.derive(time, index)?;
                self.meter.charge(time, cadence, usage);
            }
        }
        Ok(())
    }

    /// `shares` are the loads in these pieces, each with its cadence and its rows.
    pub fn load(
        &mut self,
        time: i64,
        pieces: Vec<Piece>,
        shares: impl IntoIterator<Item = (Cadence, u64)>,
    ) {
        let (key, mut total) = (self.layout.sort_on_load.as_ref(), 0);
        for (cadence, rows) in shares {
            let mut usage = self.indexing(rows);
            *(if key.is_some() { &mut usage.loaded_sorted } else { &mut usage.loaded_plain }) =
                self.scenario.storage.written_bytes(rows, key.is_some());
            self.meter.charge(time, cadence, usage);
            self.meter.disturb(time, cadence, rows);
            total += rows;
        }
        self.upkeep.write(time, pieces, key, total);
        self.note_unbilled(total);
        self.last_sort = key.or(self.last_sort);
    }

    /// What search optimization makes of rows that are written.
    pub fn indexing(&self, rows: u64) -> Usage {
        let values = self.scenario.sample.real(rows) as f64 * self.layout.searched.len() as f64;
        Usage { indexed: values, ..Usage::default() }
    }

    pub fn note_unbilled(&mut self, rows: u64) {
        self.history.quantities.rows_billable += if self.upkeep.key().is_some() { rows } else { 0 };
    }

    fn usage_of(&self, work: Work) -> Usage {
        let storage = self.scenario.storage;
        let (rewritten, billed) = (
            storage.mixed_bytes(work.rows_rewritten, work.rows_unsorted),
            storage.bytes(work.rows_billed),
        );
        Usage { rewritten, billed, replaced: rewritten, ..self.indexing(work.rows_rewritten) }
    }

    /// Takes every tick, commit and draw up to and including `until`.
    fn advance(&mut self, until: i64, horizon: i64) -> Result<()> {
        loop {
            self.progress.check()?;
            let next_draw = self.history.scans.len();
            let draw_time = self
                .ledger
                .draws
                .get(next_draw)
                .map(|draw| draw.time)
                .filter(|&time| time <= until);
            match self.upkeep.next_event().filter(|&time| time <= draw_time.unwrap_or(until).into())
            {
                Some(time) => {
                    let (time, work) =
                        (time as i64, self.upkeep.step(self.engine, horizon.into())?);
                    self.history.quantities.rows_rewritten += work.rows_rewritten;
                    let (rows, usage) =
                        (self.scenario.sample.real(work.rows_rewritten), self.usage_of(work));
                    self.history.quantities.note_work(time, rows, usage);
                    self.meter.charge_service(time, usage);
                    if self.upkeep.is_idle() && !self.paused {
                        let unseen = if self.upkeep.is_at_rest() { 0 } else { self.upkeep.delay() };
                        self.meter.rest(time, unseen);
                        self.last_rest = time;
                    }
                    if self.upkeep.is_at_rest() && self.awaiting_rest {
                        self.snapshot(time, Phase::After)?;
                    }
                }
                None if draw_time.is_some() => {
                    let draw = self.ledger.draw(next_draw);
                    let derived = self.scenario.queries[draw.query]
                        .view
                        .and_then(|view| self.derived[view].as_ref());
                    self.history.scans.push(
                        derived
                            .unwrap_or(&self.upkeep.table)
                            .scan(&self.tests[draw.query], &draw.uniforms),
                    );
                }
                None if self.awaiting_rest => return self.snapshot(until, Phase::After),
                None => return Ok(()),
            }
        }
    }

    fn snapshot(&mut self, time: i64, phase: Phase) -> Result<()> {
        let table = &mut self.upkeep.table;
        let partitions = table.partition_count();
        let [rows, rows_rewritten] = [table.rows(), self.history.quantities.rows_rewritten]
            .map(|rows| self.scenario.sample.real(rows));
        let usage = self.meter.total;
        let snapshot =
            Snapshot { time, phase, rows, partitions, clustering: None, rows_rewritten, usage };
        self.awaiting_rest = phase == Phase::Before;
        self.timeline.push(snapshot, table, self.engine)
    }

    /// Records the table at the end, lets a running service finish, and splits the costs.
    fn finish(mut self) -> Result<History> {
        let (scenario, layout, table) = (self.scenario, self.layout, &mut self.upkeep.table);
        let mut found = std::mem::take(&mut self.history.quantities);
        std::mem::take(&mut self.timeline).finish(&mut found, self.engine)?;
        (found.rows, found.partitions) = (table.rows(), table.partition_count());
        found.live_bytes = self
            .derived
            .iter()
            .flatten()
            .map(Table::bytes)
            .fold(table.bytes(), |sum, bytes| sum + bytes);

        while self.upkeep.next_event().is_some() {
            self.progress.check()?;
            let work = self.upkeep.step(self.engine, i128::MAX)?;
            found.rows_owed += work.rows_rewritten;
            found.owed += self.usage_of(work);
        }
        for rows in [
            &mut found.rows,
            &mut found.rows_rewritten,
            &mut found.rows_owed,
            &mut found.rows_billable,
        ] {
            *rows = scenario.sample.real(*rows);
        }
        found.values_indexed = found.rows * layout.searched.len() as u64;
        self.history.reached_level_cap = self
            .upkeep
            .table
            .in_written_order()
            .any(|partition| partition.level >= service::MAX_LEVEL);

        let (clock, writes) = (
            scenario.clock,
            layout.writes().map(|write| &write.schedule).filter(|schedule| schedule.recurs),
        );
        let shared = scenario
            .feeds
            .iter()
            .chain(scenario.statements.iter().map(|statement| &statement.schedule));
        let writes: Vec<&Schedule> = writes.collect();
        let cycle = shared
            .chain(&layout.batches)
            .filter(|schedule| schedule.recurs)
            .chain(writes.iter().copied())
            .map(Schedule::period);
        let settled = self.meter.settle(clock.end, found.owed, cycle.fold(0.0, f64::max));
        found.days_to_settle = settled.map(|time| (time - clock.start) as f64 / DAY as f64);
        let owes_much = found.rows_owed > found.rows_rewritten / 10;
        self.history.is_starved =
            settled.is_some() && owes_much && self.last_rest < clock.start.midpoint(clock.end);
        let Meter { total, one_off, monthly, retained, .. } = self.meter;
        (found.usage, found.one_off, found.monthly, found.retained_bytes) =
            (total, one_off, monthly, retained);

        let on_own_table = |query: usize| {
            scenario.queries[query].view.is_none_or(|view| self.derived[view].is_none())
        };
        search::narrow(
            (scenario, self.ledger, self.progress),
            &layout.searched,
            &mut self.history.scans,
            on_own_table,
        )?;
        let first_writes =
            writes.iter().filter_map(|schedule| schedule.firings().next()).map(|(time, _)| time);
        let settled_from = first_writes
            .fold(settled.unwrap_or(clock.end).max(clock.start.midpoint(clock.end)), i64::max);
        let mut scans = vec![Vec::new(); scenario.queries.len()];
        self.ledger
            .draws
            .iter()
            .zip(&self.history.scans)
            .for_each(|(draw, &scan)| scans[draw.query].push((draw.time, scan)));
        found.queries = scans.into_iter().map(|scans| Scans::new(scans, settled_from)).collect();
        Ok(History { quantities: found, ..self.history })
    }
}
