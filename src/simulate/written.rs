//! The partitions that loads write. Most are the same for every layout, so they are made once.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::agenda::Commit;
use crate::Result;
use crate::checkpoint::{Tape, persist};
use crate::engine::{Engine, Measure, Piece, Record, Rows, write};
use crate::plan::Extent;
use crate::plan::{Layout, Plan};

/// Loads do not depend on the table, so this many rows of them are written in one batch.
const LOOK_AHEAD_ROWS: u64 = 1 << 24;

pub struct Written {
    /// The schema, and the keys of every layout.
    measure: Measure,
    is_made: bool,
    existing: Vec<Piece>,
    /// Of the loads as they arrive, neither held nor sorted.
    records: Vec<Record>,
}

fn takes_loads_as_they_come(layout: &Layout) -> bool {
    layout.batches.is_none() && layout.sort_on_load.is_none()
}

impl Written {
    /// Empty, until it is [made](Self::make).
    pub fn new(scenario: &Plan) -> Self {
        let mut measure = scenario.schema.measure.clone();
        scenario
            .layouts
            .iter()
            .flat_map(Layout::keys)
            .for_each(|key| _ = Extent::add(&mut measure, key));
        Self {
            measure,
            is_made: false,
            existing: Vec::new(),
            records: Vec::new(),
        }
    }

    pub fn is_made(&self) -> bool {
        self.is_made
    }

    pub fn persist(&mut self, tape: &mut Tape) -> Result<()> {
        let Self {
            measure: _,
            is_made,
            existing,
            records,
        } = self;
        persist!(tape, is_made, existing, records)?;
        tape.weigh(records.len() * size_of::<i64>() * self.measure.width());
        tape.rows(existing.iter_mut().map(|piece| &mut piece.rows))
    }

    pub fn make(&mut self, scenario: &Plan, engine: &mut dyn Engine) -> Result<()> {
        let (capacity, existing) = (scenario.storage.capacity, scenario.existing());
        let writes = existing
            .iter()
            .map(|existing| (Rows::fresh(existing.ids.clone()), existing.writers))
            .collect();
        let order = scenario.order(scenario.sorted_by.as_ref());
        self.existing = write::whole(engine, writes, capacity, order, &self.measure)?
            .pop()
            .unwrap_or_default();

        let shared = scenario.layouts.iter().any(takes_loads_as_they_come);
        let loads = scenario
            .loads
            .iter()
            .filter(|load| shared && load.feed.is_some());
        let partitions = loads
            .flat_map(|load| write::unsorted(load.ids.clone(), load.writers, capacity))
            .map(Rows::fresh);
        self.records = write::measure_all(engine, partitions, &self.measure)?;
        self.is_made = true;
        Ok(())
    }

    /// The existing table and the loads, with only what `own` measures. The last reader should `take`
    /// the existing rows, so that their memory is freed as they are rewritten.
    pub fn reader(&mut self, own: &Measure, take: bool) -> (Vec<Piece>, Reader) {
        let place = |(reducer, _)| {
            self.measure
                .place(reducer)
                .expect("every layout's keys were measured")
        };
        let reader = Reader {
            words: own.reducers().flat_map(place).collect(),
            ..Reader::default()
        };
        let existing = if take {
            std::mem::take(&mut self.existing)
        } else {
            self.existing.clone()
        };
        let narrowed = |piece: Piece| reader.piece(piece.rows, &piece.record);
        let is_same = reader.words.iter().copied().eq(0..self.measure.width());
        (
            if is_same {
                existing
            } else {
                existing.into_iter().map(narrowed).collect()
            },
            reader,
        )
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Reader {
    words: Vec<usize>,
    /// How many of the shared records it has read.
    taken: usize,
    ready: VecDeque<Vec<Piece>>,
}

impl Reader {
    pub fn persist(&mut self, tape: &mut Tape) -> Result<()> {
        tape.value(self)?;
        tape.rows(self.ready.iter_mut().flatten().map(|piece| &mut piece.rows))
    }

    fn piece(&self, rows: Rows, record: &Record) -> Piece {
        Piece {
            rows,
            record: self.words.iter().map(|&at| record[at]).collect(),
        }
    }

    /// The partitions of the first of `commits`, which are all that are left.
    pub fn next(
        &mut self,
        engine: &mut dyn Engine,
        (scenario, layout, written): (&Plan, &Layout, &Written),
        own: &Measure,
        commits: &[Commit],
    ) -> Result<Vec<Piece>> {
        let (capacity, first) = (scenario.storage.capacity, &commits[0]);
        if takes_loads_as_they_come(layout) {
            let partitions = write::unsorted(first.ids.clone(), first.writers, capacity);
            let pieces = partitions.zip(&written.records[self.taken..]);
            let pieces: Vec<Piece> = pieces
                .map(|(ids, record)| self.piece(Rows::fresh(ids), record))
                .collect();
            self.taken += pieces.len();
            return Ok(pieces);
        }
        if self.ready.is_empty() {
            let soon = commits
                .iter()
                .take_while(|commit| commit.ids.start - first.ids.start < LOOK_AHEAD_ROWS);
            let writes = soon
                .map(|commit| (Rows::fresh(commit.ids.clone()), commit.writers))
                .collect();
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
