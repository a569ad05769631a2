//! Steps one layout through the run: its agenda, its upkeep and its queries, in time order.

use serde::{Deserialize, Serialize};

use super::Observer;
use super::agenda::{Action, Agenda};
use super::changes::Sightings;
use super::ledger::Ledger;
use super::quantities::{Quantities, StatementSummary};
use super::timeline::{Phase, Snapshot, Timeline};
use super::upkeep::{Upkeep, Work};
use super::usage::{Meter, Usage};
use super::written::{Reader, Written};
use crate::checkpoint::{Tape, persist};
use crate::engine::{Engine, Piece};
use crate::expr::program::lanes::Routine;
use crate::plan::{Cadence, Key, Layout, Plan};
use crate::spec::Loader;
use crate::table::{Scan, Table};
use crate::{Progress, Result};

/// What happened under one layout. Nothing here has a price.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// One for each of the ledger's draws.
    pub scans: Vec<Scan>,
    pub quantities: Quantities,
    pub reached_level_cap: bool,
    /// Whether the service caught up once, but never rested in the second half of the run.
    pub is_starved: bool,
}

/// What a layout's next step is for.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Stage {
    Starting,
    Living,
    /// After the end, the service does the work that it owes.
    Draining,
}

/// How much of each list in the agenda is behind it.
#[derive(Default, Serialize, Deserialize)]
struct Passed {
    events: usize,
    instants: usize,
    commits: usize,
}

/// One load among those that are committed together.
pub struct LoadedRows {
    /// `None` for rows that a statement deleted and wrote back.
    pub feed: Option<usize>,
    pub cadence: Cadence,
    pub rows: u64,
}

/// A layout's run in progress. `changes.rs`, `rebuilds.rs` and `ending.rs` hold more of its steps.
pub struct Life<'a, 'l> {
    pub scenario: &'a Plan,
    pub layout: &'a Layout,
    pub engine: &'l mut dyn Engine,
    pub ledger: &'l mut Ledger<'a>,
    pub progress: &'l Progress,
    agenda: Agenda,
    /// How many of its instants get snapshots.
    sampled: usize,
    stage: Stage,
    passed: Passed,
    reader: Reader,
    pub upkeep: Upkeep<'a>,
    /// By their index among the views.
    pub derived: Vec<Option<Table<'a>>>,
    /// The key of the table's latest sorted write.
    pub last_sort: Option<&'a Key>,
    pub meter: Meter,
    pub history: History,
    pub timeline: Timeline,
    pub firings: usize,
    /// For each statement.
    pub sightings: Vec<Sightings>,
    /// The pruning test of each query.
    tests: Vec<Routine>,
    /// Whether the last sampled instant still needs its second snapshot.
    awaiting_rest: bool,
    /// Whether the service is suspended, with work to come back to.
    paused: bool,
    pub last_rest: i64,
}

impl<'a, 'l> Life<'a, 'l> {
    pub fn new(
        scenario: &'a Plan,
        layout: &'a Layout,
        engine: &'l mut dyn Engine,
        ledger: &'l mut Ledger<'a>,
        progress: &'l Progress,
    ) -> Self {
        let is_derived =
            |view: Option<usize>| layout.derived.iter().any(|&(own, _)| Some(own) == view);
        let tests = scenario.queries.iter().map(|query| {
            Routine::new(
                &scenario.program,
                &[query.scans[usize::from(!is_derived(query.view))]],
            )
        });
        let statements = scenario
            .statements
            .iter()
            .map(|statement| StatementSummary {
                name: statement.name.clone(),
                ..Default::default()
            });
        let quantities = Quantities {
            name: layout.name.clone(),
            statements: statements.collect(),
            ..Quantities::default()
        };
        Self {
            agenda: Agenda::new(scenario, layout),
            sampled: Timeline::instants(scenario.partitions_loaded()),
            stage: Stage::Starting,
            passed: Passed::default(),
            reader: Reader::default(),
            upkeep: Upkeep::new(scenario, layout),
            derived: scenario.views.iter().map(|_| None).collect(),
            last_sort: scenario.sorted_by.as_ref(),
            meter: Meter::new(scenario.clock, scenario.storage.retention),
            history: History {
                quantities,
                ..History::default()
            },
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

    pub fn persist(&mut self, tape: &mut Tape) -> Result<()> {
        let Self {
            scenario,
            layout,
            engine: _,
            ledger,
            progress: _,
            agenda: _,
            sampled: _,
            stage,
            passed,
            reader,
            upkeep,
            derived,
            last_sort,
            meter,
            history,
            timeline,
            firings,
            sightings,
            tests: _,
            awaiting_rest,
            paused,
            last_rest,
        } = self;
        persist!(
            tape,
            &mut ledger.firings,
            &mut ledger.draws,
            stage,
            passed,
            meter,
            history
        )?;
        persist!(
            tape,
            timeline,
            firings,
            sightings,
            awaiting_rest,
            paused,
            last_rest
        )?;
        let rebuilds = layout.rebuild.iter().flat_map(|rebuild| &rebuild.order_by);
        let sort_keys = rebuilds
            .chain(&layout.sort_on_load)
            .chain(&scenario.sorted_by);
        *last_sort = tape.choice(*last_sort, sort_keys)?;
        for (view, own) in &layout.derived {
            if tape.pass(derived[*view].is_some())? {
                let empty = || Table::keyless(scenario, own.storage);
                derived[*view].get_or_insert_with(empty).persist(tape)?;
            }
        }
        reader.persist(tape)?;
        upkeep.persist(tape, layout)
    }

    /// Does the next thing, if there is one. A checkpoint can fall between any two steps.
    pub fn step(&mut self, written: &mut Written, observer: &mut dyn Observer) -> Result<bool> {
        self.progress.check()?;
        match self.stage {
            Stage::Starting if !written.is_made() => written.make(self.scenario, self.engine)?,
            Stage::Starting => {
                let is_last = self
                    .scenario
                    .layouts
                    .last()
                    .is_some_and(|last| std::ptr::eq(last, self.layout));
                let existing;
                (existing, self.reader) = written.reader(&self.upkeep.table.measure, is_last);
                self.start(existing)?;
                self.stage = Stage::Living;
            }
            Stage::Living => {
                let next = self
                    .agenda
                    .events
                    .get(self.passed.events)
                    .map(|&(time, _)| time);
                match next {
                    _ if self.advance(next.unwrap_or(self.scenario.clock.end + 1))? => {}
                    Some(time) => self.act_all(time, written)?,
                    None => {
                        self.end(observer)?;
                        self.stage = Stage::Draining;
                    }
                }
            }
            Stage::Draining => return self.drain(),
        }
        Ok(true)
    }

    fn start(&mut self, existing: Vec<Piece>) -> Result<()> {
        let (
            Plan {
                clock, paid_key, ..
            },
            rows,
        ) = (
            self.scenario,
            self.scenario
                .existing()
                .map_or(0, |existing| existing.rows()),
        );
        let paid_for = self
            .upkeep
            .key()
            .zip(paid_key.as_ref())
            .is_some_and(|(own, paid)| own.is(paid));
        self.upkeep.write(
            clock.start,
            existing,
            self.last_sort,
            if paid_for { 0 } else { rows },
        );
        self.note_unbilled(if paid_for { 0 } else { rows });
        self.meter
            .charge(clock.start, Cadence::Once, self.indexing(rows));
        self.meter.disturb(clock.start, Cadence::Once, rows);
        (0..self.layout.derived.len())
            .try_for_each(|index| self.derive(clock.start, index).map(drop))?;
        self.snapshot(clock.start, Phase::Start)
    }

    /// Takes every event of one instant.
    fn act_all(&mut self, time: i64, written: &Written) -> Result<()> {
        while let Some(&(_, action)) = self
            .agenda
            .events
            .get(self.passed.events)
            .filter(|event| event.0 == time)
        {
            self.act(time, action, written)?;
            self.passed.events += 1;
        }
        self.upkeep.wake(time);
        let share = |index: usize| index * self.sampled / self.agenda.instants;
        let is_sampled = share(self.passed.instants) != share(self.passed.instants + 1);
        self.passed.instants += 1;
        if is_sampled {
            self.snapshot(time, Phase::Before)
        } else {
            Ok(())
        }
    }

    fn act(&mut self, time: i64, action: Action, written: &Written) -> Result<()> {
        match action {
            Action::Rekey(index) => {
                let (key, rows) = (
                    self.layout.rekeys[index].1.as_ref(),
                    self.upkeep.table.rows(),
                );
                if !self
                    .upkeep
                    .key()
                    .zip(key)
                    .is_some_and(|(old, new)| old.is(new))
                {
                    self.upkeep.set_key(time, key);
                    self.note_unbilled(rows);
                    self.meter.disturb(time, Cadence::Once, rows);
                }
            }
            Action::Suspend(_) | Action::Resume => {
                self.upkeep
                    .set_suspended(time, matches!(action, Action::Suspend(_)));
                self.meter.disturb(time, Cadence::Once, 0);
                self.paused = matches!(action, Action::Suspend(true));
            }
            Action::Load => {
                let commits = &self.agenda.commits[self.passed.commits..];
                self.passed.commits += 1;
                let pieces = self.reader.next(
                    self.engine,
                    (self.scenario, self.layout, written),
                    &self.upkeep.table.measure,
                    commits,
                )?;
                let shares = self.scenario.loads[commits[0].loads.clone()]
                    .iter()
                    .map(|load| LoadedRows {
                        feed: load.feed,
                        cadence: load.cadence,
                        rows: load.rows(),
                    });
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

    /// Commits `pieces`, which hold the rows of `loads`.
    pub fn load(
        &mut self,
        time: i64,
        pieces: Vec<Piece>,
        loads: impl IntoIterator<Item = LoadedRows>,
    ) {
        let mut total = 0;
        for load in loads {
            self.meter.charge(time, load.cadence, self.loading(&load));
            self.meter.disturb(time, load.cadence, load.rows);
            total += load.rows;
        }

        let key = self.layout.sort_on_load.as_ref();
        self.upkeep.write(time, pieces, key, total);
        self.note_unbilled(total);
        self.last_sort = key.or(self.last_sort);
    }

    /// What one load writes: straight into the table, or first into a staging table.
    fn loading(&self, load: &LoadedRows) -> Usage {
        let is_sorted = self.layout.sort_on_load.is_some();
        let loader = load
            .feed
            .map_or(Loader::Insert, |feed| self.scenario.loader(feed));
        let bytes = |sorted: bool| self.scenario.storage.written_bytes(load.rows, sorted);

        let mut usage = self.indexing(load.rows);
        match loader {
            Loader::Insert if is_sorted => usage.loaded_sorted = bytes(true),
            Loader::Insert | Loader::Copy => usage.loaded_plain = bytes(false),
            Loader::Snowpipe => usage.piped = bytes(false),
        }
        if let Some(feed) = load.feed.filter(|_| is_sorted && loader.needs_staging()) {
            usage.staged = bytes(true);
            usage.staging_seconds = self.layout.staging_seconds[feed];
        }
        usage
    }

    /// What search optimization makes of rows that are written.
    pub fn indexing(&self, rows: u64) -> Usage {
        let values = self.scenario.sample.real(rows) as f64 * self.layout.searched.len() as f64;
        Usage {
            indexed: values,
            ..Usage::default()
        }
    }

    pub fn note_unbilled(&mut self, rows: u64) {
        self.history.quantities.rows_billable += if self.upkeep.key().is_some() { rows } else { 0 };
    }

    pub fn usage_of(&self, work: Work) -> Usage {
        let storage = self.scenario.storage;
        let (rewritten, billed) = (
            storage.mixed_bytes(work.rows_rewritten, work.rows_unsorted),
            storage.bytes(work.rows_billed),
        );
        Usage {
            rewritten,
            billed,
            replaced: rewritten,
            ..self.indexing(work.rows_rewritten)
        }
    }

    /// Takes the next tick, commit or draw, and says whether there was one before `limit`.
    fn advance(&mut self, limit: i64) -> Result<bool> {
        let (until, horizon) = (limit - 1, self.agenda.horizon(limit));
        let next_draw = self.history.scans.len();
        let draw_time = self
            .ledger
            .draws
            .get(next_draw)
            .map(|draw| draw.time)
            .filter(|&time| time <= until);
        match self
            .upkeep
            .next_event()
            .filter(|&time| time <= draw_time.unwrap_or(until).into())
        {
            Some(time) => {
                let (time, work) = (time as i64, self.upkeep.step(self.engine, horizon.into())?);
                self.history.quantities.rows_rewritten += work.rows_rewritten;
                let (rows, usage) = (
                    self.scenario.sample.real(work.rows_rewritten),
                    self.usage_of(work),
                );
                self.history.quantities.note_work(time, rows, usage);
                self.meter.charge_service(time, usage);
                if self.upkeep.is_idle() && !self.paused {
                    let unseen = if self.upkeep.is_at_rest() {
                        0
                    } else {
                        self.upkeep.delay()
                    };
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
            None if self.awaiting_rest => self.snapshot(until, Phase::After)?,
            None => return Ok(false),
        }
        Ok(true)
    }

    pub fn snapshot(&mut self, time: i64, phase: Phase) -> Result<()> {
        let table = &mut self.upkeep.table;
        let partitions = table.partition_count();
        let [rows, rows_rewritten] = [table.rows(), self.history.quantities.rows_rewritten]
            .map(|rows| self.scenario.sample.real(rows));
        let usage = self.meter.total;
        let snapshot = Snapshot {
            time,
            phase,
            rows,
            partitions,
            clustering: None,
            rows_rewritten,
            usage,
        };
        self.awaiting_rest = phase == Phase::Before;
        self.timeline.push(snapshot, table, self.engine)
    }
}
