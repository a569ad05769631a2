//! What Snowflake does to a table unasked: on each tick, a round of reclustering and then packing.
//! docs/model.md has the rules.

mod index;
mod jobs;
mod packing;

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::index::OverlapIndex;
use self::packing::Packing;
use crate::base::time::SECOND;
use crate::formats::policy::{
    FileId, Job, Micros, Order, Policy, TableView, Volume, Write, next_multiple,
};
use crate::plan::Layout;

/// Every job raises its rows' mean level, so this bounds the work and the service must come to rest.
/// Levels grow with the logarithm of the number of loads, and real runs stay under fifty.
const MAX_LEVEL: u32 = 1000;

/// The settings of the service. docs/validation.md says what each was fitted to.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Settings {
    /// How often it looks for work.
    tick: Micros,
    /// The time from a write until it sees it.
    delay: Micros,
    /// It leaves partitions alone up to this depth.
    depth_threshold: u64,
    /// How many times as dense a job must make a partition.
    min_gain: f64,
    /// The layers that it may leave behind.
    leftovers: u64,
    /// The most full partitions in a job.
    job_size: u64,
    bytes_per_second: f64,
}

/// A write that the service has yet to see.
#[derive(Serialize, Deserialize)]
struct Unseen {
    seen_from: Micros,
    files: Range<FileId>,
}

/// Snowflake's automatic clustering, and its packing of small partitions.
#[derive(Serialize, Deserialize)]
pub struct SnowflakePolicy {
    settings: Settings,
    /// For each partition, by id: about how often its rows have been sorted by the key.
    levels: Vec<u32>,
    /// In the order written.
    unseen: VecDeque<Unseen>,
    /// The partitions that are open to reclustering. There is none without a key.
    index: Option<OverlapIndex>,
    packing: Packing,
}

impl SnowflakePolicy {
    /// The policy with a layout's settings, before it has seen a table.
    pub fn new(layout: &Layout) -> Self {
        let given = &layout.policy;
        Self {
            settings: Settings {
                tick: given.tick.into(),
                delay: given.delay.into(),
                depth_threshold: given.depth_threshold,
                min_gain: given.min_gain,
                leftovers: given.leftovers,
                job_size: given.job_size,
                bytes_per_second: given.bytes_per_second,
            },
            levels: Vec::new(),
            unseen: VecDeque::new(),
            index: None,
            packing: Packing::default(),
        }
    }

    /// Opens a partition to packing and to reclustering, as far as it is fit for them.
    fn offer(&mut self, table: TableView, id: FileId) {
        let file = table.file(id);
        let level = self.levels[id];
        if level == 0 {
            self.packing.offer(file, table.file_rows());
        }
        if let Some(index) = &mut self.index
            && level < MAX_LEVEL
        {
            index.offer(file, level, table.file_rows());
        }
    }

    /// Closes a partition to packing and to reclustering.
    fn withdraw(&mut self, table: TableView, id: FileId) {
        self.packing.withdraw(id);
        if let Some(index) = &mut self.index {
            index.withdraw(table, id, self.levels[id]);
        }
    }

    /// Offers what is left of the writes whose delay has passed.
    fn see_writes(&mut self, table: TableView, now: Micros) {
        while let Some(write) = self.unseen.pop_front_if(|write| write.seen_from <= now) {
            for id in write.files.filter(|&id| table.contains(id)) {
                self.offer(table, id);
            }
        }
    }

    /// The reclustering jobs of one round. Their inputs take no part in packing or in later rounds.
    fn recluster(&mut self, table: TableView) -> Vec<Job> {
        let groups = match &mut self.index {
            Some(index) => index.choose_jobs(table, &self.settings),
            None => Vec::new(),
        };

        // Jobs commit one after another, as fast as the service's rate allows.
        let mut queued = Volume::default();
        let mut jobs = Vec::with_capacity(groups.len());
        for inputs in groups {
            let mut volume = Volume::default();
            let mut level_sum = 0;
            for &id in &inputs {
                let file = table.file(id);
                volume += file.volume();
                level_sum += file.rows() * u64::from(self.levels[id]);
                self.withdraw(table, id);
            }
            queued += volume;

            let micros = table.bytes(queued) / self.settings.bytes_per_second * SECOND as f64;
            jobs.push(Job {
                order: Order::Key,
                commits_after: (micros.ceil() as i64).max(1).into(),
                // The tag is the level of the outputs: one above the mean of the rows.
                tag: level_sum / volume.rows + 1,
                ..Job::new(inputs)
            });
        }
        jobs
    }
}

impl Policy for SnowflakePolicy {
    fn next_round(&self, earliest: Micros) -> Option<Micros> {
        Some(next_multiple(earliest, self.settings.tick))
    }

    fn plan_round(&mut self, table: TableView, now: Micros) -> Vec<Job> {
        self.see_writes(table, now);
        let mut jobs = self.recluster(table);
        jobs.extend(self.packing.plan(table.file_rows()));
        jobs
    }

    /// Suspending stops reclustering, but not packing.
    fn plan_suspended_round(&mut self, table: TableView, now: Micros) -> Vec<Job> {
        self.see_writes(table, now);
        self.packing.plan(table.file_rows())
    }

    /// The service sees its own outputs at once, and any other write after its delay.
    fn files_added(&mut self, table: TableView, write: &Write) {
        debug_assert_eq!(write.files.start, self.levels.len());
        if let Some(level) = write.job_tag {
            self.levels.resize(write.files.end, level as u32);
            for id in write.files.clone() {
                self.offer(table, id);
            }
            return;
        }

        // Sorting a single partition does nothing for its range.
        let level = u32::from(write.is_sorted_by_key && write.files.len() > 1);
        self.levels.resize(write.files.end, level);
        self.unseen.push_back(Unseen {
            seen_from: write.time + self.delay(),
            files: write.files.clone(),
        });
    }

    fn files_removed(&mut self, table: TableView, files: &[FileId]) {
        for &id in files {
            self.withdraw(table, id);
        }
    }

    /// What is left of a dropped job's input is open to later rounds.
    fn job_dropped(&mut self, table: TableView, survivors: &[FileId]) {
        for &id in survivors {
            self.offer(table, id);
        }
    }

    /// Under a new key, every partition is back at level 0, and is seen at once.
    fn key_set(&mut self, table: TableView) {
        if !table.has_key() {
            self.index = None;
            return;
        }

        self.index = Some(OverlapIndex::default());
        self.unseen.clear();
        for file in table.files() {
            self.levels[file.id()] = 0;
            self.offer(table, file.id());
        }
    }

    fn waits_until(&self) -> Option<Micros> {
        self.unseen.front().map(|write| write.seen_from)
    }

    /// Packing alone does not wait.
    fn delay(&self) -> Micros {
        if self.index.is_some() {
            self.settings.delay
        } else {
            0
        }
    }

    fn is_continuous(&self) -> bool {
        true
    }

    fn level(&self, file: FileId) -> u32 {
        self.levels[file]
    }

    fn warning(&self, table: TableView) -> Option<String> {
        let reached_cap = table.files().any(|file| self.level(file.id()) >= MAX_LEVEL);
        reached_cap.then(|| {
            format!(
                "some rows were rewritten {MAX_LEVEL} times and then left alone; raise job_size"
            )
        })
    }
}
