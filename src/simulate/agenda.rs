//! Everything that is scheduled to happen to one layout, in order.

use std::ops::Range;

use crate::plan::{Cadence, Layout, Plan};

/// Loads that are written together.
#[derive(Clone, Debug)]
pub struct Commit {
    /// Indices into the scenario's loads.
    pub loads: Range<usize>,
    pub ids: Range<u64>,
    pub writers: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// An index into the layout's `rekeys`.
    Rekey(usize),
    /// Whether it will be resumed.
    Suspend(bool),
    Resume,
    /// The next of the commits.
    Load,
    /// Its index, and which of its firings this is.
    Statement(usize, u64),
    Rebuild(Cadence),
    /// An index into the layout's `derived`.
    Derive(usize, Cadence),
}

/// The order of events at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Control,
    HeldLoads,
    Statements,
    Loads,
    Rebuilds,
}

pub struct Agenda {
    pub events: Vec<(i64, Action)>,
    pub commits: Vec<Commit>,
    /// How many distinct times the events have.
    pub instants: usize,
    /// The times of all events but loads. A load reads no rows, so jobs can run ahead of it.
    horizons: Vec<i64>,
}

impl Agenda {
    pub fn new(scenario: &Plan, layout: &Layout) -> Self {
        let mut events: Vec<(i64, Turn, Action)> = Vec::new();
        events.extend(
            layout
                .rekeys
                .iter()
                .enumerate()
                .map(|(index, &(at, _))| (at, Turn::Control, Action::Rekey(index))),
        );
        for &(from, until) in &layout.suspensions {
            let resumed = until.filter(|&until| until <= scenario.clock.end);
            events.push((from, Turn::Control, Action::Suspend(until.is_some())));
            events.extend(resumed.map(|until| (until, Turn::Control, Action::Resume)));
        }
        for (index, statement) in scenario.statements.iter().enumerate() {
            let firings = (1..).zip(statement.schedule.firings());
            events.extend(
                firings.map(|(k, (time, _))| (time, Turn::Statements, Action::Statement(index, k))),
            );
        }
        let rebuilds = layout
            .rebuild
            .iter()
            .flat_map(|rebuild| rebuild.schedule.firings());
        events.extend(
            rebuilds.map(|(time, cadence)| (time, Turn::Rebuilds, Action::Rebuild(cadence))),
        );

        // Held loads commit at the first of these.
        let statements = events
            .iter()
            .filter(|event| event.1 == Turn::Statements)
            .map(|event| (event.0, Turn::HeldLoads));
        let rebuilds = events
            .iter()
            .filter(|event| event.1 == Turn::Rebuilds)
            .map(|event| event.0);
        let batches = layout
            .batches
            .iter()
            .flat_map(|batches| batches.firings().map(|(time, _)| time));
        let mut releases: Vec<(i64, Turn)> = rebuilds
            .chain(batches)
            .chain([scenario.clock.end])
            .map(|time| (time, Turn::Loads))
            .chain(statements)
            .collect();
        releases.sort_unstable();

        let (mut commits, mut last) = (Vec::<Commit>::new(), None);
        for (index, load) in scenario
            .loads
            .iter()
            .enumerate()
            .filter(|(_, load)| load.feed.is_some())
        {
            let arrives = (load.commit, Turn::Loads);
            let release = layout
                .batches
                .map(|_| releases[releases.partition_point(|&release| release < arrives)]);
            match commits
                .last_mut()
                .filter(|_| release.is_some() && release == last)
            {
                Some(held) => {
                    (held.loads.end, held.ids.end, held.writers) =
                        (index + 1, load.ids.end, held.writers.max(load.writers))
                }
                None => {
                    let (time, turn) = release.unwrap_or(arrives);
                    events.push((time, turn, Action::Load));
                    commits.push(Commit {
                        loads: index..index + 1,
                        ids: load.ids.clone(),
                        writers: load.writers,
                    });
                }
            }
            last = release;
        }
        for (index, (_, write)) in layout.derived.iter().enumerate() {
            events.extend(
                write
                    .schedule
                    .firings()
                    .map(|(time, cadence)| (time, Turn::Rebuilds, Action::Derive(index, cadence))),
            );
        }
        events.retain(|&(time, ..)| time <= scenario.clock.end);
        events.sort_by_key(|&(time, turn, _)| (time, turn));
        let readers = events
            .iter()
            .filter(|(.., action)| !matches!(action, Action::Load));
        Self {
            instants: events.chunk_by(|a, b| a.0 == b.0).count(),
            horizons: readers
                .map(|&(time, ..)| time)
                .chain([scenario.clock.end + 1])
                .collect(),
            events: events
                .into_iter()
                .map(|(time, _, action)| (time, action))
                .collect(),
            commits,
        }
    }

    /// The first time from `time` on at which the table's rows may be read.
    pub fn horizon(&self, time: i64) -> i64 {
        self.horizons[self.horizons.partition_point(|&horizon| horizon < time)]
    }
}
