//! A table as the orchestrator sees it: the metadata of its partitions.

mod clustering;
mod coverage;
mod schema;

use sha2::{Digest, Sha256};

pub use clustering::ClusteringInformation;
pub use coverage::{Coverage, Tuple};
pub use schema::{Extent, Schema, Tracked};

use crate::Result;
use crate::engine::{Engine, Measure, Piece, Record, Rows};
use crate::program::lanes::{BATCH, Evaluator, Input, with_lanes};
use crate::scenario::{Key, Layout, Scenario};

/// What the program's inputs stand for.
pub mod inputs {
    pub const ROW_ID: usize = 0;
    pub const NOW: usize = 1;
    /// Which draw of a query this is.
    pub const DRAW: usize = 2;
    /// A partition's row count, and from `RECORD` on, the words of its record.
    pub const ROWS: usize = 3;
    pub const RECORD: usize = 4;
}

/// Counts up in the order that partitions are written.
pub type PartitionId = usize;

pub struct Partition {
    pub id: PartitionId,
    pub level: u32,
    pub count: u64,
    /// Rows that Optima has not yet billed.
    pub unbilled: u64,
    /// Empty while a job that has run waits to commit.
    pub rows: Rows,
    pub record: Record,
}

impl Partition {
    pub fn is_constant(&self, extent: &Extent) -> bool {
        let (least, greatest) = extent.of(&self.record);
        least == greatest
    }

    pub fn is_settled(&self, extent: &Extent, capacity: u64) -> bool {
        self.is_constant(extent) && self.count * 10 >= capacity
    }
}

/// The key that depth is reported on, with what has been gathered of it so far.
struct Reported<'a> {
    key: &'a Key,
    extent: Extent,
    unsettled: Coverage,
    constants: u64,
    /// The last answer, until the table changes.
    information: Option<ClusteringInformation>,
}

pub struct Table<'a> {
    scenario: &'a Scenario,
    layout: &'a Layout,
    /// What this layout's partitions record.
    pub measure: Measure,
    partitions: Vec<Partition>,
    /// Where each partition ever written is in `partitions`, while it lives.
    slots: Vec<Option<u32>>,
    /// Row counts and the schema's words, a vector each, for pruning.
    bounds: Vec<Vec<i64>>,
    reported: Option<Reported<'a>>,
    rows: u64,
}

/// What a query reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scan {
    pub partitions: u64,
    pub rows: u64,
}

impl<'a> Table<'a> {
    pub fn new(scenario: &'a Scenario, layout: &'a Layout) -> Self {
        let mut measure = scenario.schema.measure.clone();
        let pruned_words = if scenario.queries.is_empty() { 0 } else { 1 + measure.width() };
        layout.keys().for_each(|key| _ = Extent::add(&mut measure, key));
        let reported = layout.measure.as_ref().map(|key| {
            let extent = Extent::add(&mut measure, key);
            Reported {
                key,
                extent,
                unsettled: Coverage::default(),
                constants: 0,
                information: None,
            }
        });
        let (partitions, slots, bounds) = (Vec::new(), Vec::new(), vec![Vec::new(); pruned_words]);
        Self { scenario, layout, measure, partitions, slots, bounds, reported, rows: 0 }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn partition_count(&self) -> u64 {
        self.partitions.len() as u64
    }

    pub fn get(&self, id: PartitionId) -> &Partition {
        &self.partitions[self.slots[id].expect("the partition is live") as usize]
    }

    pub fn take_rows(&mut self, id: PartitionId) -> Rows {
        std::mem::take(
            &mut self.partitions[self.slots[id].expect("the partition is live") as usize].rows,
        )
    }

    pub fn in_written_order(&self) -> impl Iterator<Item = &Partition> {
        self.slots.iter().flatten().map(|&slot| &self.partitions[slot as usize])
    }

    pub fn add(&mut self, Piece { rows, record }: Piece, level: u32, unbilled: u64) -> &Partition {
        let partition =
            Partition { id: self.slots.len(), level, count: rows.count(), unbilled, rows, record };
        let words = std::iter::once(partition.count as i64).chain(partition.record.iter().copied());
        self.bounds.iter_mut().zip(words).for_each(|(column, word)| column.push(word));
        if let Some(reported) = &mut self.reported {
            reported.information = None;
            reported.constants += u64::from(partition.is_constant(&reported.extent));
            if !partition.is_settled(&reported.extent, self.scenario.storage.capacity) {
                reported.unsettled.add(partition.id, reported.extent.of(&partition.record));
            }
        }
        self.rows += partition.count;
        self.slots.push(Some(self.partitions.len() as u32));
        self.partitions.push_mut(partition)
    }

    pub fn remove(&mut self, id: PartitionId) -> Partition {
        let slot = self.slots[id].take().expect("the partition is live");
        let partition = self.partitions.swap_remove(slot as usize);
        if let Some(moved) = self.partitions.get(slot as usize) {
            self.slots[moved.id] = Some(slot);
        }
        self.bounds.iter_mut().for_each(|column| _ = column.swap_remove(slot as usize));
        if let Some(reported) = &mut self.reported {
            reported.information = None;
            reported.constants -= u64::from(partition.is_constant(&reported.extent));
        }
        self.rows -= partition.count;
        partition
    }

    /// `test` outputs 1 for a partition that is read; `draw` holds the inputs before `ROWS`.
    pub fn scan(&self, test: &mut Evaluator, draw: [i64; inputs::ROWS]) -> Scan {
        let (mut scan, mut inputs) = (Scan::default(), draw.map(Input::Uniform).to_vec());
        for (batch, counts) in self.bounds[0].chunks(BATCH).enumerate() {
            inputs.truncate(inputs::ROWS);
            inputs.extend(
                self.bounds
                    .iter()
                    .map(|column| Input::Wide(&column[batch * BATCH..][..counts.len()])),
            );
            test.run(&inputs, counts.len());
            with_lanes!(test.output(0), |read| {
                scan.partitions += read.iter().map(|&read| read as u64).sum::<u64>();
                scan.rows += read
                    .iter()
                    .zip(counts)
                    .map(|(&read, &rows)| (read as u64).wrapping_neg() & rows as u64)
                    .sum::<u64>();
            });
        }
        scan
    }

    pub fn clustering_information(
        &mut self,
        engine: &mut dyn Engine,
    ) -> Result<Option<&ClusteringInformation>> {
        let Some(reported) = &mut self.reported else { return Ok(None) };
        if reported.information.is_none() {
            let count = self.partitions.len();
            let (intervals, _) =
                reported.unsettled.rank(count, |id| self.slots[id].map(|slot| slot as usize));
            let found = engine.sweep(&intervals)?;
            reported.information = Some(ClusteringInformation::new(
                &reported.key.sql,
                count as u64,
                reported.constants,
                &found,
            ));
        }
        Ok(reported.information.as_ref())
    }

    /// A hash of all partition metadata but the columns that only other layouts mention.
    pub fn digest(&self) -> String {
        let Scenario { schema, filtered_columns, .. } = self.scenario;
        let mentioned = |name: &String| {
            filtered_columns.contains(name)
                || self.layout.keys().any(|key| key.columns.contains(name))
        };
        let columns: Vec<&Tracked> = schema
            .columns
            .iter()
            .filter(|(name, _)| mentioned(name))
            .map(|(_, tracked)| tracked)
            .collect();
        let extents: Vec<Extent> =
            self.layout.keys().map(|key| Extent::add(&mut self.measure.clone(), key)).collect();
        let (mut hash, mut words) = (Sha256::new(), Vec::new());
        for Partition { level, count, record, .. } in self.in_written_order() {
            words.extend([i64::from(*level), *count as i64, record[schema.checksum]]);
            for tracked in &columns {
                words.extend(
                    tracked.least.clone().chain(tracked.greatest.clone()).map(|at| record[at]),
                );
                words.push(tracked.null_count(record) as i64);
            }
            for (least, greatest) in extents.iter().map(|extent| extent.of(record)) {
                words.extend(least.iter().chain(greatest));
            }
            words.drain(..).for_each(|word| hash.update(word.to_le_bytes()));
        }
        hex(&hash.finalize())
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
