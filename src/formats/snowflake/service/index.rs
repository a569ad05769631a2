//! Which partitions the service looks at in a round: the new ones, and those that they overlap.
//!
//! A partition's *level* is about how often the service has sorted its rows. Its *density* is its
//! rows for each key value in its range.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::jobs::{Candidate, Planner, Scope, density};
use crate::formats::policy::{File, FileId, KeyRange, TableView};
use crate::table::{Coverage, Handle, is_full_enough};

/// A new partition brings up those that it overlaps, up to this many doublings of its density.
const REACH_DOUBLINGS: i32 = 3;

/// Partitions of about one density. The classes of level 0 sort before all others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct DensityClass {
    is_past_level_zero: bool,
    /// The base-2 logarithm of the density, rounded down.
    log_density: i32,
}

impl DensityClass {
    fn of(file: File, level: u32) -> Self {
        Self {
            is_past_level_zero: level > 0,
            log_density: log_density(file),
        }
    }

    /// The last of the classes that a scope takes in.
    fn last_in(scope: Scope) -> Self {
        Self {
            is_past_level_zero: scope == Scope::AllLevels,
            log_density: i32::MAX,
        }
    }
}

/// A partition that the service has not looked at before.
struct Newcomer<'a> {
    range: KeyRange<'a>,
    /// The logarithm of the density of the densest class that it brings up.
    reach: i32,
}

/// The key ranges of the partitions that are open to reclustering.
///
/// They are kept apart by density, so that a small load costs nothing for the large table beneath it.
#[derive(Default, Serialize, Deserialize)]
pub struct OverlapIndex {
    classes: BTreeMap<DensityClass, Coverage>,
    /// For each partition, by id: its handle, while it is in its class.
    handles: Vec<Option<Handle>>,
    /// The level-0 partitions that have come since the last look at level 0.
    new_at_level_zero: Vec<FileId>,
    /// The partitions that have come since the last look at all levels.
    new_at_any_level: Vec<FileId>,
}

impl OverlapIndex {
    /// Takes in a partition, unless it is settled: it holds one key, and is full enough.
    pub fn offer(&mut self, file: File, level: u32, capacity: u64) {
        let range = key_range(file);
        if range.is_constant() && is_full_enough(file.rows(), capacity) {
            return;
        }

        let id = file.id();
        if id >= self.handles.len() {
            self.handles.resize(id + 1, None);
        }
        debug_assert!(self.handles[id].is_none(), "it is not offered twice");
        let class = self.classes.entry(DensityClass::of(file, level));
        self.handles[id] = Some(class.or_default().add(id, file.rows(), range));

        self.new_at_any_level.push(id);
        if level == 0 {
            self.new_at_level_zero.push(id);
        }
    }

    /// Takes a partition out, if it is in.
    pub fn withdraw(&mut self, table: TableView, id: FileId, level: u32) {
        if let Some(handle) = self.handles.get_mut(id).and_then(Option::take) {
            let class = self
                .classes
                .get_mut(&DensityClass::of(table.file(id), level));
            class.expect("a class outlives its members").remove(handle);
        }
    }

    /// The inputs of each job within level 0; or if there is none, of each job across levels.
    pub fn choose_jobs(&mut self, table: TableView, settings: &Settings) -> Vec<Vec<FileId>> {
        let jobs = self.look(table, settings, Scope::LevelZero);
        if jobs.is_empty() {
            self.look(table, settings, Scope::AllLevels)
        } else {
            jobs
        }
    }

    /// Plans jobs around the partitions that are new since the last look at this scope.
    fn look(&mut self, table: TableView, settings: &Settings, scope: Scope) -> Vec<Vec<FileId>> {
        let mut new = std::mem::take(match scope {
            Scope::LevelZero => &mut self.new_at_level_zero,
            Scope::AllLevels => &mut self.new_at_any_level,
        });
        new.retain(|&id| self.handles[id].is_some());
        if new.is_empty() || self.depth_bound(scope) <= settings.depth_threshold {
            return Vec::new();
        }

        // A class must take in its changes before it is searched. One of no depth is empty.
        self.classes.retain(|_, ranges| ranges.settle() > 0);
        let planner = Planner {
            settings,
            scope,
            capacity: table.file_rows(),
            layers_at: &|key| self.layers_at(key),
        };
        planner.plan(self.near(table, new, scope))
    }

    /// A depth that no key exceeds within a scope: the sum of its classes' greatest depths.
    fn depth_bound(&mut self, scope: Scope) -> u64 {
        let classes = self.classes.range_mut(..=DensityClass::last_in(scope));
        // Settling takes in a class's changes, and gives the most of its ranges that cover one key.
        classes.map(|(_, ranges)| ranges.settle()).sum()
    }

    /// How many partitions, of any level, hold a key and go on past it.
    fn layers_at(&self, key: &[i64]) -> u64 {
        let classes = self.classes.values();
        classes.map(|ranges| ranges.layers_at(key)).sum()
    }

    /// The `new` partitions, and those in scope that they overlap and that are not much denser.
    fn near(&self, table: TableView, new: Vec<FileId>, scope: Scope) -> Vec<Candidate<'_>> {
        let newcomer = |id| {
            let file = table.file(id);
            Newcomer {
                range: key_range(file),
                reach: log_density(file) + REACH_DOUBLINGS,
            }
        };
        let mut newcomers: Vec<Newcomer> = new.into_iter().map(newcomer).collect();
        newcomers.sort_by_key(|newcomer| newcomer.range.least);

        let mut candidates = Vec::new();
        for (class, ranges) in self.classes.range(..=DensityClass::last_in(scope)) {
            let spans = newcomers
                .iter()
                .filter(|newcomer| class.log_density <= newcomer.reach)
                .map(|newcomer| newcomer.range);
            ranges.meeting(spans, |id, rows, range| {
                candidates.push(Candidate::new(id, rows, range));
            });
        }
        candidates
    }
}

fn key_range(file: File<'_>) -> KeyRange<'_> {
    file.key_range()
        .expect("only a table with a key is indexed")
}

/// The base-2 logarithm of a partition's density, rounded down.
fn log_density(file: File) -> i32 {
    libm::ilogb(density(file.rows(), key_range(file)))
}
