//! The partitions that loads write. They are the same for every layout, so they are made once.

use std::ops::Range;

use crate::Result;
use crate::engine::{Engine, Measure, Piece, Record, Rows, write};
use crate::scenario::{Layout, Load, Scenario};
use crate::table::Extent;

pub struct Written {
    /// The schema, and the keys of every layout.
    measure: Measure,
    /// The existing table, if it is sorted.
    pub sorted: Vec<Piece>,
    /// Of every other load, in order.
    records: Vec<Record>,
}

impl Written {
    pub fn new(scenario: &Scenario, engine: &mut dyn Engine) -> Result<Self> {
        let mut measure = scenario.schema.measure.clone();
        scenario
            .layouts
            .iter()
            .flat_map(Layout::keys)
            .for_each(|key| _ = Extent::add(&mut measure, key));
        let capacity = scenario.storage.capacity;
        let (sorted, unsorted) = match scenario.sorted_existing() {
            Some((existing, key)) => {
                let rows = Rows::fresh(existing.ids.clone());
                (
                    write::sorted(
                        engine,
                        rows,
                        (existing.writers, capacity),
                        &key.order,
                        &measure,
                    )?,
                    &scenario.loads[1..],
                )
            }
            None => (Vec::new(), &scenario.loads[..]),
        };
        let ranges: Vec<Range<u64>> =
            unsorted.iter().flat_map(|load| partitions(load, capacity)).collect();
        Ok(Self { records: engine.generate(&ranges, &measure)?, sorted, measure })
    }

    /// Reads the writes with only what `own` measures. The last reader should `take` the sorted
    /// rows, so that their memory is freed as they are rewritten.
    pub fn reader(&mut self, own: &Measure, take: bool) -> Reader<'_> {
        let place =
            |(reducer, _)| self.measure.place(reducer).expect("every layout's keys were measured");
        let words = own.reducers().flat_map(place).collect();
        let sorted = if take { std::mem::take(&mut self.sorted) } else { self.sorted.clone() };
        Reader { words, sorted, records: self.records.iter() }
    }
}

fn partitions(load: &Load, capacity: u64) -> impl Iterator<Item = Range<u64>> + use<> {
    write::unsorted(load.ids.clone(), load.writers, capacity)
}

pub struct Reader<'a> {
    words: Vec<usize>,
    sorted: Vec<Piece>,
    records: std::slice::Iter<'a, Record>,
}

impl Reader<'_> {
    /// The partitions of `load`, which must be the next one.
    pub fn next(&mut self, load: &Load, capacity: u64) -> Vec<Piece> {
        let piece = |rows, record: &Record| Piece {
            rows,
            record: self.words.iter().map(|&at| record[at]).collect(),
        };
        match self.sorted.is_empty() {
            true => partitions(load, capacity)
                .zip(&mut self.records)
                .map(|(ids, record)| piece(Rows::fresh(ids), record))
                .collect(),
            false => {
                self.sorted.drain(..).map(|sorted| piece(sorted.rows, &sorted.record)).collect()
            }
        }
    }
}
