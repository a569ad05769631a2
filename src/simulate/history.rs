//! Steps one layout through the run: its loads, its upkeep and its queries, in time order.

use serde::Serialize;

use super::draws::Draw;
use super::upkeep::{Upkeep, Work};
use super::written::Written;
use super::{Observer, service};
use crate::engine::Engine;
use crate::program::lanes::{Evaluator, Plan};
use crate::scenario::{Layout, Load, Scenario};
use crate::table::{ClusteringInformation, Scan};
use crate::{Progress, Result};

/// The timeline follows at most this many loads.
const MAX_SAMPLED_LOADS: usize = 250;

/// Where a snapshot falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// The existing table.
    Start,
    /// A load has just committed, and is not yet reclustered.
    Before,
    /// The service has come to rest, or the next load is about to commit.
    After,
    /// The end of the run.
    End,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub time: i64,
    pub phase: Phase,
    pub rows: u64,
    pub partitions: u64,
    /// The averages of depth and overlaps, if there is a key to measure.
    pub clustering: Option<(f64, f64)>,
    pub work: Work,
}

/// The physical quantities of one layout's run. Nothing here has a price.
#[derive(Debug, Default)]
pub struct History {
    pub timeline: Vec<Snapshot>,
    /// For each draw: what it scanned, and how many partitions there were.
    pub scans: Vec<(Scan, u64)>,
    pub digest: String,
    pub clustering_information: Option<ClusteringInformation>,
    pub rows: u64,
    pub partitions: u64,
    /// Up to the end.
    pub work: Work,
    /// After the end, until the service rests.
    pub owed: Work,
    /// The rows that Optima could bill.
    pub billable_rows: u64,
    pub reached_level_cap: bool,
}

pub struct Stepper<'a> {
    pub scenario: &'a Scenario,
    pub layout: &'a Layout,
    pub draws: &'a [Draw],
    pub engine: &'a mut dyn Engine,
    pub progress: &'a Progress,
}

struct State<'a> {
    upkeep: Upkeep<'a>,
    tests: Vec<Evaluator<'a>>,
    history: History,
    /// Whether the last sampled load still needs its second snapshot.
    awaiting_rest: bool,
}

impl Stepper<'_> {
    pub fn run(
        &mut self,
        written: &mut Written,
        is_last: bool,
        observer: &mut dyn Observer,
    ) -> Result<History> {
        let Scenario { clock, storage, loads, program, queries, .. } = self.scenario;
        let plans: Vec<Plan> =
            queries.iter().map(|query| Plan::new(program, &[query.scans])).collect();
        let (upkeep, tests) =
            (Upkeep::new(self.scenario, self.layout), plans.iter().map(Plan::evaluator).collect());
        let mut state = State { upkeep, tests, history: History::default(), awaiting_rest: false };
        let mut reader = written.reader(&state.upkeep.table.measure, is_last);
        let mut commit = |state: &mut State, load: &Load| {
            let pieces = reader.next(load, storage.capacity);
            let (level, paid_for) = self.scenario.standing(self.layout, load, pieces.len());
            state.history.billable_rows += if paid_for { 0 } else { load.rows() };
            state.upkeep.load(load.commit, pieces, level, paid_for);
        };

        let (existing, loads) = loads.split_at(loads.partition_point(|load| load.feed.is_none()));
        existing.iter().for_each(|existing| commit(&mut state, existing));
        self.snapshot(&mut state, clock.start, Phase::Start)?;
        let instants: Vec<&[Load]> = loads.chunk_by(|a, b| a.commit == b.commit).collect();
        let share = |index: usize| index * MAX_SAMPLED_LOADS / instants.len();
        for (index, together) in instants.iter().enumerate() {
            let time = together[0].commit;
            self.advance(&mut state, time - 1)?;
            together.iter().for_each(|load| commit(&mut state, load));
            if share(index) != share(index + 1) {
                self.snapshot(&mut state, time, Phase::Before)?;
            }
        }
        self.advance(&mut state, clock.end)?;
        self.snapshot(&mut state, clock.end, Phase::End)?;

        let State { mut upkeep, mut history, .. } = state;
        observer.table_at_end(self.layout, &upkeep.table, self.engine)?;
        history.clustering_information = upkeep.table.clustering_information(self.engine)?.cloned();
        history.digest = upkeep.table.digest();
        (history.rows, history.partitions) = (upkeep.table.rows(), upkeep.table.partition_count());
        history.work = std::mem::take(&mut upkeep.work);
        while upkeep.next_event().is_some() {
            self.progress.check()?;
            upkeep.step(self.engine, i128::MAX)?;
        }
        history.owed = upkeep.work;
        history.reached_level_cap =
            upkeep.table.in_written_order().any(|partition| partition.level >= service::MAX_LEVEL);
        Ok(history)
    }

    /// Takes every tick, commit and draw up to and including `until`.
    fn advance(&mut self, state: &mut State, until: i64) -> Result<()> {
        loop {
            self.progress.check()?;
            let draw =
                self.draws.get(state.history.scans.len()).filter(|draw| draw.time() <= until);
            let event = state
                .upkeep
                .next_event()
                .filter(|&time| time <= draw.map_or(until, Draw::time).into());
            match (event, draw) {
                (Some(time), _) => {
                    state.upkeep.step(self.engine, i128::from(self.scenario.clock.end) + 1)?;
                    if state.awaiting_rest && state.upkeep.is_at_rest() {
                        self.snapshot(state, time as i64, Phase::After)?;
                    }
                }
                (None, Some(draw)) => {
                    let table = &state.upkeep.table;
                    state.history.scans.push((
                        table.scan(&mut state.tests[draw.query], draw.inputs),
                        table.partition_count(),
                    ));
                }
                (None, None) if state.awaiting_rest => {
                    return self.snapshot(state, until, Phase::After);
                }
                (None, None) => return Ok(()),
            }
        }
    }

    fn snapshot(&mut self, state: &mut State, time: i64, phase: Phase) -> Result<()> {
        let Upkeep { table, work, .. } = &mut state.upkeep;
        let clustering = table
            .clustering_information(self.engine)?
            .map(|found| (found.average_depth, found.average_overlaps));
        let (rows, partitions) = (table.rows(), table.partition_count());
        state.history.timeline.push(Snapshot {
            time,
            phase,
            rows,
            partitions,
            clustering,
            work: *work,
        });
        state.awaiting_rest = phase == Phase::Before;
        Ok(())
    }
}

impl Scenario {
    /// The level that a load's partitions land at, and whether Optima has been paid for them.
    fn standing(&self, layout: &Layout, load: &Load, partitions: usize) -> (u32, bool) {
        let own_key = |key: &Option<_>| {
            load.feed.is_none()
                && layout
                    .cluster_by
                    .as_ref()
                    .zip(key.as_ref())
                    .is_some_and(|(own, key)| own.is(key))
        };
        let log8 = partitions.next_power_of_two().ilog2().div_ceil(3);
        (if own_key(&self.sorted_by) { log8 } else { 0 }, own_key(&self.paid_key))
    }
}
