//! The least and greatest value of each column in each partition of a table, laid out for pruning.
//!
//! A partition's *place* is its position in the order written. Neighbours in that order are often
//! alike, so they are grouped in *zones*. A filter is tested on the bounds of a whole zone first, and
//! on those of its partitions only if it passes.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::checkpoint::{Archive, persist};
use crate::engine::{Measure, Record};
use crate::expr::program::lanes::{BATCH, Evaluator, Input, Lanes, Routine};
use crate::plan::ROWS_INPUT;

const ZONE_PARTITIONS: usize = 256;
/// Waking another thread costs more than testing this many zones.
const ZONES_PER_TASK: usize = 64;

/// The bounds of many partitions, or of many zones, by column. The first column holds their row
/// counts, and each of the others holds one word of their records.
struct Columns(Vec<Vec<i64>>);

impl Columns {
    fn new(measure: &Measure) -> Self {
        Self(vec![Vec::new(); 1 + measure.width()])
    }

    /// Adds an entry. Words of `record` past the last column are left out.
    fn push(&mut self, rows: i64, record: &[i64]) {
        let words = [&rows].into_iter().chain(record);
        for (column, &word) in self.0.iter_mut().zip(words) {
            column.push(word);
        }
    }

    fn clear(&mut self) {
        for column in &mut self.0 {
            column.clear();
        }
    }

    /// Evaluates a test on at most `most` entries from `start`, and gives 1 for each that passes.
    fn test<'a>(&self, evaluator: &'a mut Evaluator, start: usize, most: usize) -> Lanes<'a> {
        let end = self.0[0].len().min(start + most);

        // The program's first inputs are the lanes of a row, which a test of bounds never reads.
        let unread = [Input::Uniform(0); ROWS_INPUT];
        let columns = self.0.iter().map(|column| Input::Wide(&column[start..end]));
        let inputs: Vec<Input> = unread.into_iter().chain(columns).collect();

        evaluator.run(&inputs, end - start);
        evaluator.output(0)
    }
}

/// The rows and the merged bounds of the last zone, which is not yet full.
#[derive(Serialize, Deserialize)]
struct OpenZone {
    rows: i64,
    record: Record,
}

impl OpenZone {
    fn empty(measure: &Measure) -> Self {
        Self {
            rows: 0,
            record: measure.empty(),
        }
    }
}

/// The bounds of a table's partitions, by place. One that is removed keeps its place and its bounds,
/// and has no live rows.
pub struct Bounds<'a> {
    /// Says what the words of a record are, and how two records merge.
    measure: &'a Measure,
    partitions: Columns,
    live_rows: Vec<u64>,
    full_zones: Columns,
    open_zone: OpenZone,
}

impl<'a> Bounds<'a> {
    pub fn new(measure: &'a Measure) -> Self {
        Self {
            measure,
            partitions: Columns::new(measure),
            live_rows: Vec::new(),
            full_zones: Columns::new(measure),
            open_zone: OpenZone::empty(measure),
        }
    }

    /// Saves the bounds to a checkpoint, or restores them from one.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            measure: _,
            partitions,
            live_rows,
            full_zones,
            open_zone,
        } = self;
        for column in partitions.0.iter_mut().chain(&mut full_zones.0) {
            archive.value(column)?;
        }
        persist!(archive, live_rows, open_zone)
    }

    /// Forgets every partition, so that places start again from zero.
    pub fn clear(&mut self) {
        self.partitions.clear();
        self.live_rows.clear();
        self.full_zones.clear();
        self.open_zone = OpenZone::empty(self.measure);
    }

    /// Adds a partition at the next place. Its `record` starts with the words of the measure.
    pub fn push(&mut self, rows: u64, record: &[i64]) {
        debug_assert!(record.len() >= self.measure.width());
        self.partitions.push(rows as i64, record);
        self.live_rows.push(rows);

        self.open_zone.rows += rows as i64;
        self.measure.merge(&mut self.open_zone.record, record);
        if self.live_rows.len().is_multiple_of(ZONE_PARTITIONS) {
            let full = std::mem::replace(&mut self.open_zone, OpenZone::empty(self.measure));
            self.full_zones.push(full.rows, &full.record);
        }
    }

    /// Marks the partition at this place as removed.
    pub fn remove(&mut self, place: usize) {
        self.live_rows[place] = 0;
    }

    /// Runs a test on the partitions of each zone that may pass it, and gives what `summarize` makes
    /// of each such zone, in order. That gets the zone's first place, the live rows of each of its
    /// partitions, and whether each passed.
    pub fn test<T: Send>(
        &self,
        test: &Routine,
        uniforms: &[i64],
        summarize: impl Fn(usize, &[u64], Lanes) -> T + Sync,
    ) -> Vec<T> {
        let mut evaluator = test.evaluator(uniforms);
        let zones = self.candidate_zones(&mut evaluator);

        let test_zone = |evaluator: &mut Evaluator, zone: usize| {
            let first = zone * ZONE_PARTITIONS;
            let end = self.live_rows.len().min(first + ZONE_PARTITIONS);
            let passed = self.partitions.test(evaluator, first, ZONE_PARTITIONS);
            summarize(first, &self.live_rows[first..end], passed)
        };
        if zones.len() < 2 * ZONES_PER_TASK {
            return zones
                .into_iter()
                .map(|zone| test_zone(&mut evaluator, zone))
                .collect();
        }
        zones
            .into_par_iter()
            .with_min_len(ZONES_PER_TASK)
            .map_init(|| test.evaluator(uniforms), test_zone)
            .collect()
    }

    /// Lists the full zones whose bounds pass a test, and then the open zone, which is not tested.
    fn candidate_zones(&self, evaluator: &mut Evaluator) -> Vec<usize> {
        let full_count = self.live_rows.len() / ZONE_PARTITIONS;
        let zone_count = self.live_rows.len().div_ceil(ZONE_PARTITIONS);

        let mut zones = Vec::new();
        for first in (0..full_count).step_by(BATCH) {
            let passed = self.full_zones.test(evaluator, first, BATCH);
            let batch = first..full_count.min(first + BATCH);
            zones.extend(batch.filter(|zone| passed.get(zone - first) == 1));
        }
        zones.extend(full_count..zone_count);
        zones
    }
}
