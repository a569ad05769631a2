//! A table as the orchestrator sees it: the metadata of its partitions.

mod clustering;
mod coverage;
mod schema;

use sha2::{Digest, Sha256};

pub use clustering::ClusteringInformation;
pub use coverage::{Coverage, Tuple};
pub use schema::{Extent, Schema, Tracked};

use self::schema::ROWS_INPUT;
use crate::Result;
use crate::engine::{Engine, Measure, Piece, Record, Rows};
use crate::program::lanes::{BATCH, Input, Lanes, Plan, with_lanes};
use crate::scenario::{Key, Layout, Scenario, Storage};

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
    pub storage: Storage,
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
    pub bytes: f64,
    pub partitions_total: u64,
}

impl<'a> Table<'a> {
    /// One that records only the schema, as a derived table does.
    pub fn keyless(scenario: &'a Scenario, storage: Storage) -> Self {
        let measure = scenario.schema.measure.clone();
        let (partitions, slots, bounds) =
            (Vec::new(), Vec::new(), vec![Vec::new(); 1 + measure.width()]);
        Self { scenario, storage, measure, partitions, slots, bounds, reported: None, rows: 0 }
    }

    pub fn new(scenario: &'a Scenario, layout: &'a Layout) -> Self {
        let mut table = Self::keyless(scenario, scenario.storage);
        layout.keys().for_each(|key| _ = Extent::add(&mut table.measure, key));
        table.reported = layout.measure.as_ref().map(|key| {
            let extent = Extent::add(&mut table.measure, key);
            Reported {
                key,
                extent,
                unsettled: Coverage::default(),
                constants: 0,
                information: None,
            }
        });
        table
    }

    pub fn bytes(&self) -> f64 {
        self.storage.bytes(self.rows)
    }

    pub fn ids(&self) -> Vec<PartitionId> {
        self.in_written_order().map(|partition| partition.id).collect()
    }

    pub fn is_live(&self, id: PartitionId) -> bool {
        self.slots[id].is_some()
    }

    /// For a new key: every partition is back at level 0, and every row is unbilled.
    pub fn start_over(&mut self) {
        self.partitions
            .iter_mut()
            .for_each(|partition| (partition.level, partition.unbilled) = (0, partition.count));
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
            if !partition.is_settled(&reported.extent, self.storage.capacity) {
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

    /// Runs a test of partition bounds on each batch of partitions.
    fn test(
        &self,
        test: &Plan,
        uniforms: &[i64],
        mut take: impl FnMut(&[Partition], &[i64], Lanes),
    ) {
        let (mut evaluator, mut inputs) =
            (test.evaluator(uniforms), vec![Input::Uniform(0); ROWS_INPUT]);
        for (batch, (partitions, counts)) in
            self.partitions.chunks(BATCH).zip(self.bounds[0].chunks(BATCH)).enumerate()
        {
            inputs.truncate(ROWS_INPUT);
            inputs.extend(
                self.bounds
                    .iter()
                    .map(|column| Input::Wide(&column[batch * BATCH..][..counts.len()])),
            );
            evaluator.run(&inputs, counts.len());
            take(partitions, counts, evaluator.output(0));
        }
    }

    /// Of the partitions for which `test` outputs 1.
    pub fn scan(&self, test: &Plan, uniforms: &[i64]) -> Scan {
        let (mut partitions, mut rows) = (0, 0);
        self.test(test, uniforms, |_, counts, read| {
            with_lanes!(read, |read| {
                partitions += read.iter().map(|&read| read as u64).sum::<u64>();
                rows += read
                    .iter()
                    .zip(counts)
                    .map(|(&read, &rows)| (read as u64).wrapping_neg() & rows as u64)
                    .sum::<u64>();
            })
        });
        Scan {
            partitions,
            bytes: self.storage.bytes(rows),
            partitions_total: self.partition_count(),
        }
    }

    /// The partitions for which `test` outputs 1, in the order written.
    pub fn select(&self, test: &Plan, uniforms: &[i64]) -> Vec<PartitionId> {
        let mut ids = Vec::new();
        self.test(test, uniforms, |partitions, _, passes| {
            ids.extend(
                partitions
                    .iter()
                    .enumerate()
                    .filter(|&(at, _)| passes.get(at) == 1)
                    .map(|(_, partition)| partition.id),
            );
        });
        ids.sort_unstable();
        ids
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
    pub fn digest(&self, layout: &Layout) -> String {
        let Scenario { schema, filtered_columns, .. } = self.scenario;
        let mentioned = |name: &String| {
            filtered_columns.contains(name) || layout.columns().any(|own| own == name)
        };
        let columns: Vec<&Tracked> = schema
            .columns
            .iter()
            .filter(|(name, _)| mentioned(name))
            .map(|(_, tracked)| tracked)
            .collect();
        let extents: Vec<Extent> =
            layout.keys().map(|key| Extent::add(&mut self.measure.clone(), key)).collect();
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
