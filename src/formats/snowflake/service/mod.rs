//! The reclustering service: which partitions it looks at in a round. docs/model.md has the rules.

mod jobs;

use std::collections::BTreeMap;

use self::jobs::{Candidate, Look, density};
use crate::Result;
use crate::checkpoint::{Tape, persist};
use crate::plan::Extent;
use crate::spec::Policy;
use crate::table::{Coverage, Handle, KeyRange, Partition, PartitionId, Table};

/// Every job raises its rows' mean level, so this bounds the work and the service must come to rest.
/// Levels grow with the logarithm of the number of loads, and real runs stay under fifty.
pub const MAX_LEVEL: u32 = 1000;
/// A new partition brings up those that it overlaps, up to this many doublings of its density.
const REACH: i32 = 3;

/// Whether a partition is past level 0, and the logarithm of its density.
type Shelf = (bool, i32);

pub struct Service {
    policy: Policy,
    capacity: u64,
    extent: Extent,
    /// Shelved by density, so that a small load costs nothing for the large table beneath it.
    shelves: BTreeMap<Shelf, Coverage>,
    /// By partition, while it is on its shelf.
    handles: Vec<Option<Handle>>,
    /// Added since the last look at level 0, and since the last look at all levels.
    new: [Vec<PartitionId>; 2],
}

impl Service {
    pub fn new(policy: Policy, capacity: u64, extent: Extent) -> Self {
        let (shelves, handles, new) = Default::default();
        Self {
            policy,
            capacity,
            extent,
            shelves,
            handles,
            new,
        }
    }

    pub fn persist(&mut self, tape: &mut Tape) -> Result<()> {
        let Self {
            policy: _,
            capacity: _,
            extent: _,
            shelves,
            handles,
            new,
        } = self;
        persist!(tape, shelves, handles, new)
    }

    fn shelf(&self, partition: &Partition) -> Shelf {
        let density = density(partition.count, self.extent.of(&partition.record));
        (partition.level > 0, libm::ilogb(density))
    }

    pub fn add(&mut self, partition: &Partition) {
        if partition.level < MAX_LEVEL && !partition.is_settled(&self.extent, self.capacity) {
            let (id, shelf) = (partition.id, self.shelf(partition));
            let shelf = self.shelves.entry(shelf).or_default();
            self.handles.resize(self.handles.len().max(id + 1), None);
            self.handles[id] =
                Some(shelf.add((id, partition.count), self.extent.of(&partition.record)));
            self.new[usize::from(partition.level > 0)..]
                .iter_mut()
                .for_each(|new| new.push(id));
        }
    }

    pub fn remove(&mut self, partition: &Partition) {
        if let Some(handle) = self.handles.get_mut(partition.id).and_then(Option::take) {
            self.shelves
                .entry(self.shelf(partition))
                .and_modify(|shelf| shelf.remove(handle));
        }
    }

    /// The jobs within level 0, or else those across levels. Their inputs take no part in later rounds.
    pub fn round(&mut self, table: &Table) -> Vec<Vec<PartitionId>> {
        let mut jobs = self.look(table, Look::LevelZero);
        if jobs.is_empty() {
            jobs = self.look(table, Look::AllLevels);
        }
        jobs.iter()
            .flatten()
            .for_each(|&id| self.remove(table.get(id)));
        jobs
    }

    fn look(&mut self, table: &Table, look: Look) -> Vec<Vec<PartitionId>> {
        let mut new = std::mem::take(&mut self.new[look as usize]);
        new.retain(|&id| self.handles[id].is_some());
        if new.is_empty() {
            return Vec::new();
        }
        let in_scope = ..=(look == Look::AllLevels, i32::MAX);
        let deepest: u64 = self
            .shelves
            .range_mut(in_scope)
            .map(|(_, shelf)| shelf.settle())
            .sum();
        if deepest <= self.policy.depth_threshold {
            return Vec::new();
        }
        self.shelves.retain(|_, shelf| shelf.settle() > 0);
        let with_reach = |partition: &Partition| self.shelf(partition).1 + REACH;
        let mut new: Vec<(KeyRange, i32)> = (new.into_iter().map(|id| table.get(id)))
            .map(|partition| (self.extent.of(&partition.record), with_reach(partition)))
            .collect();
        new.sort_by_key(|&((least, _), _)| least);

        let mut candidates = Vec::new();
        for (&(_, class), shelf) in self.shelves.range(in_scope) {
            let near = new
                .iter()
                .filter(|&&(_, reach)| class <= reach)
                .map(|&(range, _)| range);
            shelf.meeting(near, |(id, rows), range| {
                candidates.push(Candidate::new(id, rows, range))
            });
        }
        let layers_at = |key: &[i64]| {
            self.shelves
                .values()
                .map(|shelf| shelf.layers_at(key))
                .sum()
        };
        jobs::plan(candidates, look, (self.policy, self.capacity), layers_at)
    }
}
