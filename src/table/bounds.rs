//! The column bounds of a table's partitions, laid out for pruning.
//!
//! Neighbours in the order written are often alike, so the bounds of each zone of them are tested first.

use rayon::prelude::*;

use crate::Result;
use crate::checkpoint::{Tape, persist};
use crate::engine::{Measure, Record};
use crate::expr::program::lanes::{BATCH, Evaluator, Input, Lanes, Routine};
use crate::plan::ROWS_INPUT;

const ZONE: usize = 256;
/// Waking another thread costs more than testing this many zones.
const ZONES_PER_TASK: usize = 64;

/// Row counts, and then each word of a record.
struct Columns(Vec<Vec<i64>>);

impl Columns {
    fn push(&mut self, rows: i64, record: &[i64]) {
        self.0
            .iter_mut()
            .zip([&rows].into_iter().chain(record))
            .for_each(|(column, &word)| column.push(word));
    }

    fn test<'a>(&self, evaluator: &'a mut Evaluator, start: usize, most: usize) -> Lanes<'a> {
        let end = self.0[0].len().min(start + most);
        let columns = self.0.iter().map(|column| Input::Wide(&column[start..end]));
        let inputs: Vec<Input> = [Input::Uniform(0); ROWS_INPUT]
            .into_iter()
            .chain(columns)
            .collect();
        evaluator.run(&inputs, end - start);
        evaluator.output(0)
    }
}

/// A partition keeps its place when it is removed, with no rows.
pub struct Bounds<'a> {
    measure: &'a Measure,
    partitions: Columns,
    live_rows: Vec<u64>,
    /// Of the full zones; and of the one that is being filled.
    zones: Columns,
    open: (i64, Record),
}

impl<'a> Bounds<'a> {
    pub fn new(measure: &'a Measure) -> Self {
        let columns = || Columns(vec![Vec::new(); 1 + measure.width()]);
        let (partitions, zones, open) = (columns(), columns(), (0, measure.empty()));
        Self {
            measure,
            partitions,
            live_rows: Vec::new(),
            zones,
            open,
        }
    }

    pub fn persist(&mut self, tape: &mut Tape) -> Result<()> {
        let Self {
            measure: _,
            partitions,
            live_rows,
            zones,
            open,
        } = self;
        partitions
            .0
            .iter_mut()
            .chain(&mut zones.0)
            .try_for_each(|column| tape.value(column))?;
        persist!(tape, live_rows, open)
    }

    pub fn clear(&mut self) {
        self.partitions
            .0
            .iter_mut()
            .chain(&mut self.zones.0)
            .for_each(Vec::clear);
        self.live_rows.clear();
        self.open = (0, self.measure.empty());
    }

    /// `record` starts with the measure's.
    pub fn push(&mut self, rows: u64, record: &[i64]) {
        self.partitions.push(rows as i64, record);
        self.live_rows.push(rows);
        self.open.0 += rows as i64;
        self.measure.merge(&mut self.open.1, record);
        if self.live_rows.len().is_multiple_of(ZONE) {
            let (rows, record) = std::mem::replace(&mut self.open, (0, self.measure.empty()));
            self.zones.push(rows, &record);
        }
    }

    pub fn remove(&mut self, place: usize) {
        self.live_rows[place] = 0;
    }

    /// Runs a test on each zone that may pass it. `take` gets the zone's first place, the live rows of
    /// each of its partitions, and whether each passed.
    pub fn test<T: Send>(
        &self,
        test: &Routine,
        uniforms: &[i64],
        take: impl Fn(usize, &[u64], Lanes) -> T + Sync,
    ) -> Vec<T> {
        let (mut evaluator, full) = (test.evaluator(uniforms), self.live_rows.len() / ZONE);
        let mut zones = Vec::new();
        for first in (0..full).step_by(BATCH) {
            let passed = self.zones.test(&mut evaluator, first, BATCH);
            zones.extend(
                (first..full.min(first + BATCH)).filter(|zone| passed.get(zone - first) == 1),
            );
        }
        zones.extend(full..self.live_rows.len().div_ceil(ZONE));
        let look = |evaluator: &mut Evaluator, zone: usize| {
            let rows = &self.live_rows[zone * ZONE..self.live_rows.len().min((zone + 1) * ZONE)];
            take(
                zone * ZONE,
                rows,
                self.partitions.test(evaluator, zone * ZONE, ZONE),
            )
        };
        if zones.len() < 2 * ZONES_PER_TASK {
            return zones
                .into_iter()
                .map(|zone| look(&mut evaluator, zone))
                .collect();
        }
        zones
            .into_par_iter()
            .with_min_len(ZONES_PER_TASK)
            .map_init(|| test.evaluator(uniforms), look)
            .collect()
    }
}
