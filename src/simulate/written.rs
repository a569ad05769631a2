//! The partitions that loads write. Most are the same for every layout, so they are made once.

use std::collections::VecDeque;
use std::ops::Range;

use super::agenda::Commit;
use crate::Result;
use crate::engine::{Engine, Measure, Piece, Record, Rows, write};
use crate::scenario::{Layout, Scenario};
use crate::table::Extent;

/// Loads do not depend on the table, so this many rows of them are written in one batch.
const LOOK_AHEAD_ROWS: u64 = 1 << 24;

pub struct Written {
    /// The schema, and the keys of every layout.
    measure: Measure,
    existing: Vec<Piece>,
    /// Of the loads as they arrive, neither held nor sorted.
    records: Vec<Record>,
}

fn takes_loads_as_they_come(layout: &Layout) -> bool {
    layout.batches.is_none() && layout.sort_on_load.is_none()
}

impl Written {
    pub fn new(scenario: &Scenario, engine: &mut dyn Engine) -> Result<Self> {
        let mut measure = scenario.schema.measure.clone();
        scenario
            .layouts
            .iter()
            .flat_map(Layout::keys)
            .for_each(|key| _ = Extent::add(&mut measure, key));
        let (capacity, existing) = (scenario.storage.capacity, scenario.existing());
        let writes = existing
            .iter()
            .map(|existing| (Rows::fresh(existing.ids.clone()), existing.writers))
            .collect();
        let order = scenario.order(scenario.sorted_by.as_ref());
        let existing =
            write::whole(engine, writes, capacity, order, &measure)?.pop().unwrap_or_default();

        let shared = scenario.layouts.iter().any(takes_loads_as_they_come);
        let loads = scenario.loads.iter().filter(|load| shared && load.feed.is_some());
        let partitions = loads
            .flat_map(|load| write::unsorted(load.ids.clone(), load.writers, capacity))
            .map(Rows::fresh);
        Ok(Self { records: write::measure_all(engine, partitions, &measure)?, existing, measure })
    }

    /// The existing table and the loads, with only what `own` measures. The last reader should `take`
    /// the existing rows, so that their memory is freed as they are rewritten.
    pub fn reader(&mut self, own: &Measure, take: bool) -> (Vec<Piece>, Reader<'_>) {
        let place =
            |(reducer, _)| self.measure.place(reducer).expect("every layout's keys were measured");
        let reader = Reader {
            words: own.reducers().flat_map(place).collect(),
            records: self.records.iter(),
            ready: VecDeque::new(),
        };
        let existing =
            if take { std::mem::take(&mut self.existing) } else { self.existing.clone() };
        let narrowed = |piece: Piece| reader.piece(piece.rows, &piece.record);
        let is_same = reader.words.iter().copied().eq(0..self.measure.width());
        (if is_same { existing } else { existing.into_iter().map(narrowed).collect() }, reader)
    }
}

pub struct Reader<'a> {
    words: Vec<usize>,
    records: std::slice::Iter<'a, Record>,
    ready: VecDeque<Vec<Piece>>,
}

impl Reader<'_> {
    fn piece(&self, rows: Rows, record: &Record) -> Piece {
        Piece { rows, record: self.words.iter().map(|&at| record[at]).collect() }
    }

    /// The partitions of the first of `commits`, which are all that are left.
    pub fn next(
        &mut self,
        engine: &mut dyn Engine,
        (scenario, layout): (&Scenario, &Layout),
        own: &Measure,
        commits: &[Commit],
    ) -> Result<Vec<Piece>> {
        let (capacity, first) = (scenario.storage.capacity, &commits[0]);
        if takes_loads_as_they_come(layout) {
            let piece = |ids: Range<u64>| {
                self.records.next().map(|record| self.piece(Rows::fresh(ids), record))
            };
            return Ok(write::unsorted(first.ids.clone(), first.writers, capacity)
                .filter_map(piece)
                .collect());
        }
        if self.ready.is_empty() {
            let soon = commits
                .iter()
                .take_while(|commit| commit.ids.start - first.ids.start < LOOK_AHEAD_ROWS);
            let writes =
                soon.map(|commit| (Rows::fresh(commit.ids.clone()), commit.writers)).collect();
            self.ready = write::whole(
                engine,
                writes,
                capacity,
                scenario.order(layout.sort_on_load.as_ref()),
                own,
            )?
            .into();
        }
        Ok(self.ready.pop_front().unwrap_or_default())
    }
}
