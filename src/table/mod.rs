//! A table as the host sees it: the metadata of its partitions. An engine holds their rows.

mod bounds;
mod clustering;
mod coverage;
mod digest;
mod measured_key;

use serde::{Deserialize, Serialize};

pub use clustering::{Census, ClusteringInformation};
pub use coverage::{Coverage, Handle};

use self::bounds::Bounds;
use self::measured_key::MeasuredKey;
use crate::Result;
use crate::checkpoint::{Archive, persist};
use crate::engine::{Measure, Piece, Record, Rows};
use crate::expr::program::lanes::{Routine, with_lanes};
use crate::plan::{Extent, Key, Layout, Plan, Storage};

/// The place of a partition that has been removed.
const GONE: u32 = u32::MAX;
/// The gaps that removed partitions leave are closed once they are half as many as the live
/// partitions and this many more.
const GAP_SLACK: u64 = 1024;
/// A constant partition is settled if it has at least one part in this many of a full one's rows.
const SETTLED_PARTS: u64 = 10;

/// Names a partition. Ids count up in the order that partitions are written.
pub type PartitionId = usize;

/// One immutable file of a table.
#[derive(Serialize, Deserialize)]
pub struct Partition {
    pub id: PartitionId,
    /// Whether a sort of any kind wrote it, which sets its bytes a row.
    pub is_sorted: bool,
    /// How many rows it holds.
    pub count: u64,
    /// The rows themselves. This is empty once they have been [taken](Table::take_rows).
    #[serde(skip)]
    pub rows: Rows,
    /// Its statistics, as the table's measure lays them out.
    pub record: Record,
    /// Its range among those of the measured key, unless it is settled.
    measured: Option<Handle>,
}

impl Partition {
    /// How many of its rows no sort wrote: all or none.
    pub fn unsorted_rows(&self) -> u64 {
        if self.is_sorted { 0 } else { self.count }
    }
}

/// Whether a partition that holds one value of a key has rows enough to be *settled*, which is to
/// count for nothing in the depth of the others.
pub fn is_full_enough(rows: u64, capacity: u64) -> bool {
    rows.saturating_mul(SETTLED_PARTS) >= capacity
}

/// What a query reads.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Scan {
    pub partitions: u64,
    pub bytes: f64,
    /// All the partitions that the table had.
    pub partitions_total: u64,
}

/// A count of partitions, and of their rows.
#[derive(Clone, Copy, Default)]
struct Tally {
    partitions: u64,
    rows: u64,
}

/// The live partitions of a table, with their bounds laid out for pruning.
pub struct Table<'a> {
    plan: &'a Plan,
    pub storage: Storage,
    /// What each partition records of its rows.
    pub measure: Measure,
    /// In the order written. Removed ones leave gaps, until there are many.
    partitions: Vec<Option<Partition>>,
    /// The bounds of the same partitions, in the same places.
    bounds: Bounds<'a>,
    /// For each partition ever written, by id: its place in those, or [`GONE`].
    places: Vec<u32>,
    measured_key: Option<MeasuredKey<'a>>,
    /// Totals over the live partitions.
    partition_count: u64,
    rows: u64,
    unsorted_rows: u64,
}

impl<'a> Table<'a> {
    /// An empty table that records only the plan's schema, as a derived table does.
    pub fn keyless(plan: &'a Plan, storage: Storage) -> Self {
        Self {
            plan,
            storage,
            measure: plan.schema.measure.clone(),
            partitions: Vec::new(),
            bounds: Bounds::new(&plan.schema.measure),
            places: Vec::new(),
            measured_key: None,
            partition_count: 0,
            rows: 0,
            unsorted_rows: 0,
        }
    }

    /// A layout's empty table. `measure` must hold the ranges of all the layout's keys.
    pub fn new(plan: &'a Plan, layout: &'a Layout, measure: Measure) -> Self {
        let mut table = Self {
            measure,
            ..Self::keyless(plan, plan.storage)
        };
        if let Some(key) = &layout.measure {
            let capacity = plan.storage.capacity;
            table.measured_key = Some(MeasuredKey::new(key, table.extent_of(key), capacity));
        }
        table
    }

    /// Saves or restores its partitions, with their rows.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            plan: _,
            storage: _,
            measure: _,
            partitions,
            bounds,
            places,
            measured_key,
            partition_count,
            rows,
            unsorted_rows,
        } = self;
        persist!(
            archive,
            partitions,
            places,
            partition_count,
            rows,
            unsorted_rows
        )?;

        let live = partitions.iter_mut().flatten();
        archive.rows(live.map(|partition| &mut partition.rows))?;
        if let Some(measured_key) = measured_key {
            measured_key.persist(archive)?;
        }
        bounds.persist(archive)
    }

    /// Where a partition's record holds its range of one of the layout's keys.
    pub fn extent_of(&self, key: &Key) -> Extent {
        let mut measure = self.measure.clone();
        let extent = Extent::add(&mut measure, key);
        assert!(measure == self.measure, "the table records this key");
        extent
    }

    /// The bytes that it stores.
    pub fn bytes(&self) -> f64 {
        self.storage.mixed_bytes(self.rows, self.unsorted_rows)
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn partition_count(&self) -> u64 {
        self.partition_count
    }

    /// The live partitions, oldest first.
    pub fn in_written_order(&self) -> impl Iterator<Item = &Partition> {
        self.partitions.iter().flatten()
    }

    /// The ids of the live partitions, oldest first.
    pub fn ids(&self) -> Vec<PartitionId> {
        let partitions = self.in_written_order();
        partitions.map(|partition| partition.id).collect()
    }

    /// The id that the next partition will get.
    pub fn next_id(&self) -> PartitionId {
        self.places.len()
    }

    /// Whether a partition has been written, and not yet removed.
    #[inline]
    pub fn is_live(&self, id: PartitionId) -> bool {
        self.places.get(id).is_some_and(|&place| place != GONE)
    }

    /// A partition, which must be live.
    #[inline]
    pub fn get(&self, id: PartitionId) -> &Partition {
        let slot = self.partitions.get(self.places[id] as usize);
        slot.and_then(Option::as_ref)
            .expect("the partition is live")
    }

    /// Takes a live partition's rows and leaves its metadata, so that a rewrite can free them as
    /// it goes.
    pub fn take_rows(&mut self, id: PartitionId) -> Rows {
        let partition = self.partitions[self.places[id] as usize].as_mut();
        std::mem::take(&mut partition.expect("the partition is live").rows)
    }

    /// Adds a partition. `is_sorted` says whether a sort of any kind wrote it.
    pub fn add(&mut self, piece: Piece, is_sorted: bool) -> PartitionId {
        let gaps = self.partitions.len() as u64 - self.partition_count;
        if 2 * gaps > self.partition_count + GAP_SLACK {
            self.close_gaps();
        }

        let id = self.next_id();
        let mut partition = Partition {
            id,
            is_sorted,
            count: piece.rows.count(),
            rows: piece.rows,
            record: piece.record,
            measured: None,
        };
        debug_assert!(partition.count > 0, "no partition is empty");
        if let Some(measured_key) = &mut self.measured_key {
            partition.measured = measured_key.add(&partition);
        }

        self.partition_count += 1;
        self.rows += partition.count;
        self.unsorted_rows += partition.unsorted_rows();

        self.bounds.push(partition.count, &partition.record);
        self.places.push(self.partitions.len() as u32);
        self.partitions.push(Some(partition));
        id
    }

    /// Moves the live partitions together, in the same order.
    fn close_gaps(&mut self) {
        self.partitions.retain(Option::is_some);
        assert_eq!(self.partitions.len() as u64, self.partition_count);

        self.bounds.clear();
        for (place, partition) in (0..).zip(self.partitions.iter().flatten()) {
            self.places[partition.id] = place;
            self.bounds.push(partition.count, &partition.record);
        }
    }

    /// Removes a live partition, and gives it back.
    pub fn remove(&mut self, id: PartitionId) -> Partition {
        let place = std::mem::replace(&mut self.places[id], GONE) as usize;
        let partition = self.partitions[place]
            .take()
            .expect("the partition is live");
        self.bounds.remove(place);
        if let Some(measured_key) = &mut self.measured_key {
            measured_key.remove(&partition);
        }

        self.partition_count -= 1;
        self.rows -= partition.count;
        self.unsorted_rows -= partition.unsorted_rows();
        partition
    }

    /// What a query reads: the partitions whose bounds make `test` output 1.
    pub fn scan(&self, test: &Routine, uniforms: &[i64]) -> Scan {
        let zones = self.bounds.test(test, uniforms, |_, rows, passed| {
            with_lanes!(passed, |passed| {
                // A mask, and not a branch, lets this be vectorised. A removed partition has no rows.
                let rows_read = passed
                    .iter()
                    .zip(rows)
                    .map(|(&passed, &rows)| (passed as u64).wrapping_neg() & rows);
                rows_read.fold(Tally::default(), |read, rows| Tally {
                    partitions: read.partitions + u64::from(rows > 0),
                    rows: read.rows + rows,
                })
            })
        });
        let rows = zones.iter().map(|zone| zone.rows).sum();

        // Finding the unsorted rows takes a second pass, so it is done only if their size differs.
        let mut unsorted_rows = 0;
        if self.storage.has_two_widths() {
            for id in self.select(test, uniforms) {
                unsorted_rows += self.get(id).unsorted_rows();
            }
        }
        Scan {
            partitions: zones.iter().map(|zone| zone.partitions).sum(),
            bytes: self.storage.mixed_bytes(rows, unsorted_rows),
            partitions_total: self.partition_count,
        }
    }

    /// The partitions whose bounds make `test` output 1, in the order written.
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

    /// What is needed to work out the depth of the measured key. It is `None` if there is no such
    /// key, or if nothing has changed since the last census.
    pub fn census(&mut self) -> Option<Census> {
        self.measured_key.as_mut()?.census(self.partition_count)
    }

    /// Where up to `most` partitions, evenly spaced in the order written, lie along the measured
    /// key. Each end is from 0 to 1.
    pub fn outline(&self, most: usize) -> Vec<[f64; 2]> {
        let Some(measured_key) = &self.measured_key else {
            return Vec::new();
        };

        let stride = self.partitions.len().div_ceil(most).max(1);
        self.partitions
            .chunks(stride)
            .filter_map(|stretch| stretch.iter().flatten().next())
            .map(|partition| measured_key.position(partition, &self.plan.program))
            .collect()
    }
}
