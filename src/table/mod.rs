//! A table as the orchestrator sees it: the metadata of its partitions.

mod bounds;
mod clustering;
mod coverage;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use clustering::{Census, ClusteringInformation};
pub use coverage::{Coverage, Handle, KeyRange};

use self::bounds::Bounds;
use crate::Result;
use crate::base::text::hex;
use crate::checkpoint::{Tape, persist};
use crate::engine::{Measure, Piece, Record, Rows};
use crate::expr::program::lanes::{Routine, with_lanes};
use crate::plan::{Extent, Tracked};
use crate::plan::{Key, Layout, Plan, Storage};

/// The place of a partition that has been removed.
const GONE: u32 = u32::MAX;

/// Counts up in the order that partitions are written.
pub type PartitionId = usize;

#[derive(Serialize, Deserialize)]
pub struct Partition {
    pub id: PartitionId,
    /// About how often its rows have been sorted by the clustering key.
    pub level: u32,
    /// Whether a sort of any kind wrote it, which sets its bytes a row.
    pub sorted: bool,
    pub count: u64,
    /// Rows that Optima has not yet billed.
    pub unbilled: u64,
    /// Empty while a job that has run waits to commit.
    #[serde(skip)]
    pub rows: Rows,
    pub record: Record,
    /// Among the unsettled ranges of the key that is reported.
    reported: Option<Handle>,
}

impl Partition {
    pub fn unsorted_rows(&self) -> u64 {
        if self.sorted { 0 } else { self.count }
    }

    pub fn is_constant(&self, extent: &Extent) -> bool {
        let (least, greatest) = extent.of(&self.record);
        least == greatest
    }

    pub fn is_settled(&self, extent: &Extent, capacity: u64) -> bool {
        self.is_constant(extent) && is_full_enough(self.count, capacity)
    }
}

/// Whether a constant partition of so many rows is settled.
pub fn is_full_enough(rows: u64, capacity: u64) -> bool {
    rows.saturating_mul(10) >= capacity
}

/// The key that depth is reported on, with what has been gathered of it so far.
struct Reported<'a> {
    key: &'a Key,
    extent: Extent,
    unsettled: Coverage,
    constants: u64,
    /// Since the last census.
    changed: bool,
}

pub struct Table<'a> {
    scenario: &'a Plan,
    pub storage: Storage,
    /// What this layout's partitions record.
    pub measure: Measure,
    /// In the order written. Removed ones leave gaps, until there are many.
    partitions: Vec<Option<Partition>>,
    bounds: Bounds<'a>,
    /// Where each partition ever written is in those, while it lives.
    places: Vec<u32>,
    count: u64,
    reported: Option<Reported<'a>>,
    rows: u64,
    unsorted_rows: u64,
}

/// What a query reads.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Scan {
    pub partitions: u64,
    pub bytes: f64,
    pub partitions_total: u64,
}

impl<'a> Table<'a> {
    /// One that records only the schema, as a derived table does.
    pub fn keyless(scenario: &'a Plan, storage: Storage) -> Self {
        let (measure, bounds) = (
            scenario.schema.measure.clone(),
            Bounds::new(&scenario.schema.measure),
        );
        let (partitions, places) = (Vec::new(), Vec::new());
        Self {
            scenario,
            storage,
            measure,
            partitions,
            bounds,
            places,
            count: 0,
            reported: None,
            rows: 0,
            unsorted_rows: 0,
        }
    }

    pub fn new(scenario: &'a Plan, layout: &'a Layout) -> Self {
        let mut table = Self::keyless(scenario, scenario.storage);
        layout
            .keys()
            .for_each(|key| _ = Extent::add(&mut table.measure, key));
        table.reported = layout.measure.as_ref().map(|key| {
            let extent = Extent::add(&mut table.measure, key);
            Reported {
                key,
                extent,
                unsettled: Coverage::default(),
                constants: 0,
                changed: true,
            }
        });
        table
    }

    pub fn persist(&mut self, tape: &mut Tape) -> Result<()> {
        let Self {
            scenario: _,
            storage: _,
            measure: _,
            partitions,
            bounds,
            places,
            count,
            reported,
            rows,
            unsorted_rows,
        } = self;
        persist!(tape, partitions, places, count, rows, unsorted_rows)?;
        tape.rows(
            partitions
                .iter_mut()
                .flatten()
                .map(|partition| &mut partition.rows),
        )?;
        if let Some(Reported {
            key: _,
            extent: _,
            unsettled,
            constants,
            changed,
        }) = reported
        {
            persist!(tape, unsettled, constants, changed)?;
        }
        bounds.persist(tape)
    }

    pub fn bytes(&self) -> f64 {
        self.storage.mixed_bytes(self.rows, self.unsorted_rows)
    }

    pub fn ids(&self) -> Vec<PartitionId> {
        self.in_written_order()
            .map(|partition| partition.id)
            .collect()
    }

    pub fn is_live(&self, id: PartitionId) -> bool {
        self.places[id] != GONE
    }

    /// For a new key: every partition is back at level 0, and every row is unbilled.
    pub fn start_over(&mut self) {
        self.partitions
            .iter_mut()
            .flatten()
            .for_each(|partition| (partition.level, partition.unbilled) = (0, partition.count));
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn partition_count(&self) -> u64 {
        self.count
    }

    pub fn get(&self, id: PartitionId) -> &Partition {
        self.partitions[self.places[id] as usize]
            .as_ref()
            .expect("the partition is live")
    }

    pub fn take_rows(&mut self, id: PartitionId) -> Rows {
        let partition = self.partitions[self.places[id] as usize].as_mut();
        std::mem::take(&mut partition.expect("the partition is live").rows)
    }

    pub fn in_written_order(&self) -> impl Iterator<Item = &Partition> {
        self.partitions.iter().flatten()
    }

    pub fn add(
        &mut self,
        Piece { rows, record }: Piece,
        (level, sorted): (u32, bool),
        unbilled: u64,
    ) -> PartitionId {
        if 2 * (self.partitions.len() as u64 - self.count) > self.count + 1024 {
            self.close_gaps();
        }
        let (id, count) = (self.places.len(), rows.count());
        let mut partition = Partition {
            id,
            level,
            sorted,
            count,
            unbilled,
            rows,
            record,
            reported: None,
        };
        if let Some(reported) = &mut self.reported {
            reported.changed = true;
            reported.constants += u64::from(partition.is_constant(&reported.extent));
            if !partition.is_settled(&reported.extent, self.storage.capacity) {
                partition.reported = Some(
                    reported
                        .unsettled
                        .add((id, count), reported.extent.of(&partition.record)),
                );
            }
        }
        (self.rows, self.count) = (self.rows + count, self.count + 1);
        self.unsorted_rows += partition.unsorted_rows();
        self.bounds.push(count, &partition.record);
        self.places.push(self.partitions.len() as u32);
        self.partitions.push(Some(partition));
        id
    }

    fn close_gaps(&mut self) {
        self.partitions.retain(Option::is_some);
        self.bounds.clear();
        for (place, partition) in (0..).zip(self.partitions.iter().flatten()) {
            self.places[partition.id] = place;
            self.bounds.push(partition.count, &partition.record);
        }
    }

    pub fn remove(&mut self, id: PartitionId) -> Partition {
        let place = std::mem::replace(&mut self.places[id], GONE) as usize;
        let partition = self.partitions[place]
            .take()
            .expect("the partition is live");
        self.bounds.remove(place);
        if let Some(reported) = &mut self.reported {
            reported.changed = true;
            reported.constants -= u64::from(partition.is_constant(&reported.extent));
            partition
                .reported
                .into_iter()
                .for_each(|handle| reported.unsettled.remove(handle));
        }
        (self.rows, self.count) = (self.rows - partition.count, self.count - 1);
        self.unsorted_rows -= partition.unsorted_rows();
        partition
    }

    /// Of the partitions for which `test` outputs 1.
    pub fn scan(&self, test: &Routine, uniforms: &[i64]) -> Scan {
        let zones = self.bounds.test(test, uniforms, |_, rows, passed| {
            with_lanes!(passed, |passed| {
                let read = passed
                    .iter()
                    .zip(rows)
                    .map(|(&passed, &rows)| (passed as u64).wrapping_neg() & rows);
                read.fold((0, 0), |sums, rows| {
                    (sums.0 + u64::from(rows > 0), sums.1 + rows)
                })
            })
        });
        let (partitions, rows) = zones
            .into_iter()
            .fold((0, 0), |sums, zone| (sums.0 + zone.0, sums.1 + zone.1));
        let read = self
            .storage
            .has_two_widths()
            .then(|| self.select(test, uniforms));
        let unsorted = read
            .into_iter()
            .flatten()
            .map(|id| self.get(id).unsorted_rows())
            .sum();
        Scan {
            partitions,
            bytes: self.storage.mixed_bytes(rows, unsorted),
            partitions_total: self.count,
        }
    }

    /// The partitions for which `test` outputs 1, in the order written.
    pub fn select(&self, test: &Routine, uniforms: &[i64]) -> Vec<PartitionId> {
        let zones = self.bounds.test(test, uniforms, |first, rows, passed| {
            let places = (0..rows.len()).filter(|&at| passed.get(at) == 1);
            places
                .flat_map(|at| &self.partitions[first + at])
                .map(|partition| partition.id)
                .collect::<Vec<_>>()
        });
        zones.concat()
    }

    /// `None` with no key to measure, or if nothing has changed since the last one.
    pub fn census(&mut self) -> Option<Census> {
        let reported = self.reported.as_mut().filter(|reported| reported.changed)?;
        reported.changed = false;
        Some(Census {
            key: reported.key.sql.clone(),
            partitions: self.count,
            constants: reported.constants,
            unsettled: reported.unsettled.ranked(),
        })
    }

    /// Where up to `most` partitions lie along the reported key, each from 0 to 1.
    pub fn outline(&self, most: usize) -> Vec<[f64; 2]> {
        let Some(Reported { key, extent, .. }) = &self.reported else {
            return Vec::new();
        };
        let place = |tuple: &[i64]| {
            tuple
                .iter()
                .zip(&key.tuple)
                .rev()
                .fold(0.0, |within, (&word, &node)| {
                    let range = self.scenario.program.range(node);
                    (word.abs_diff(range.low) as f64 + within) / range.count() as f64
                })
        };
        let stretches = self
            .partitions
            .chunks(self.partitions.len().div_ceil(most).max(1));
        let shown = stretches.filter_map(|stretch| stretch.iter().flatten().next());
        let ranges = shown.map(|partition| extent.of(&partition.record));
        ranges
            .map(|(least, greatest)| [place(least), place(greatest)])
            .collect()
    }

    /// A hash of all partition metadata but the columns that only other layouts mention.
    pub fn digest(&self, layout: &Layout) -> String {
        let Plan {
            schema,
            filtered_columns,
            ..
        } = self.scenario;
        let mentioned = |name: &String| {
            filtered_columns.contains(name) || layout.columns().any(|own| own == name)
        };
        let columns: Vec<&Tracked> = schema
            .columns
            .iter()
            .filter(|(name, _)| mentioned(name))
            .map(|(_, tracked)| tracked)
            .collect();
        let extents: Vec<Extent> = layout
            .keys()
            .map(|key| Extent::add(&mut self.measure.clone(), key))
            .collect();
        let (mut hash, mut words) = (Sha256::new(), Vec::new());
        for Partition {
            level,
            count,
            record,
            ..
        } in self.in_written_order()
        {
            words.extend([i64::from(*level), *count as i64, record[schema.checksum]]);
            for tracked in &columns {
                words.extend(
                    tracked
                        .least
                        .clone()
                        .chain(tracked.greatest.clone())
                        .map(|at| record[at]),
                );
                words.push(tracked.null_count(record) as i64);
            }
            for (least, greatest) in extents.iter().map(|extent| extent.of(record)) {
                words.extend(least.iter().chain(greatest));
            }
            words
                .drain(..)
                .for_each(|word| hash.update(word.to_le_bytes()));
        }
        hex(&hash.finalize())
    }
}
