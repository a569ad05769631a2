//! A layout's table under its format and its policy.
//!
//! Every change to the table passes through here, so that both hear of it. So does the policy's
//! work: a round plans jobs, they commit one by one, and then the next round may start.

use std::ops::Range;

use super::jobs::{self, JobQueue, JobWriter, Queued};
use super::keys::{ClusteringKey, are_same};
use crate::checkpoint::{Archive, persist};
use crate::engine::{Engine, Piece, Rows};
use crate::formats::policy::{Job, Micros, Order, TableView, Volume, Write};
use crate::formats::{Format, SavedPolicy, new_format};
use crate::plan::{Extent, Key, Layout, Plan};
use crate::table::{PartitionId, Table};
use crate::{Error, Result};

/// No job takes longer than this, about 300,000 years, so that sums of them cannot overflow.
const LONGEST_JOB: Micros = i64::MAX as Micros;

/// What maintenance did in one step, less the jobs that are free.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub rewritten: Volume,
    /// How many of those rows had been unbilled.
    pub rows_billed: u64,
}

/// A table, with what is needed to show it to a policy.
struct KeyedTable<'a> {
    table: Table<'a>,
    /// Where a partition records its range of the clustering key, if there is one.
    extent: Option<Extent>,
    /// The rows of a full file.
    file_rows: u64,
}

impl KeyedTable<'_> {
    fn view(&self) -> TableView<'_> {
        TableView {
            table: &self.table,
            key: self.extent.as_ref(),
            file_rows: self.file_rows,
        }
    }
}

/// A table, and everything that keeps it in shape.
///
/// Its methods take and give instants of the plan's clock. Inside, as for a policy, time is counted
/// from the start of the run, and is wide enough for work that is owed long after the end.
pub struct MaintainedTable<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    files: KeyedTable<'a>,
    format: Box<dyn Format>,
    policy: Box<dyn SavedPolicy>,
    key: ClusteringKey,
    is_suspended: bool,
    queue: JobQueue,
    /// The earliest that the next round may start.
    free_at: Micros,
    /// Whether the last round gave no jobs, and nothing has happened since.
    is_idle: bool,
}

impl<'a> MaintainedTable<'a> {
    /// An empty table, under the layout's first key.
    pub fn new(plan: &'a Plan, layout: &'a Layout, policy: Box<dyn SavedPolicy>) -> Self {
        let format = new_format();
        let keys: Vec<&Key> = layout.keys().collect();
        let files = KeyedTable {
            table: Table::new(plan, layout, format.statistics(plan, &keys)),
            extent: None,
            file_rows: format.file_rows(plan.storage),
        };

        let mut maintained = Self {
            plan,
            layout,
            files,
            format,
            policy,
            key: ClusteringKey::Initial,
            is_suspended: false,
            queue: JobQueue::default(),
            free_at: 0,
            is_idle: false,
        };
        maintained.set_key(plan.clock.start, ClusteringKey::Initial);
        maintained
    }

    /// Saves or restores the table, the state of its format and policy, and the jobs under way.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            plan: _,
            layout: _,
            files,
            format,
            policy,
            key,
            is_suspended,
            queue,
            free_at,
            is_idle,
        } = self;
        persist!(archive, key, is_suspended, free_at, is_idle)?;
        files.table.persist(archive)?;
        format.persist(archive)?;
        policy.persist(archive)?;
        queue.persist(archive)?;
        self.locate_key();
        Ok(())
    }

    pub fn table(&self) -> &Table<'a> {
        &self.files.table
    }

    /// The table, to take a census or rows from. Partitions must not be added or removed this way.
    pub fn table_mut(&mut self) -> &mut Table<'a> {
        &mut self.files.table
    }

    pub fn format(&self) -> &dyn Format {
        &*self.format
    }

    /// The rows of a full file.
    pub fn file_rows(&self) -> u64 {
        self.files.file_rows
    }

    /// The rows in some of the table's partitions.
    pub fn volume_of(&self, ids: &[PartitionId]) -> Volume {
        self.files.view().volume_of(ids)
    }

    /// The key that the table is clustered by now.
    pub fn key(&self) -> Option<&'a Key> {
        self.key.of(self.layout)
    }

    /// The level that the policy gives each partition, in the order written.
    pub fn levels(&self) -> Vec<u32> {
        self.policy.levels(self.table())
    }

    /// What the policy has to say of the table.
    pub fn policy_warning(&self) -> Option<String> {
        self.policy.warning(self.files.view())
    }

    /// Gives the table another key, or none. The jobs under way are dropped.
    pub fn set_key(&mut self, time: i64, key: ClusteringKey) {
        self.cancel_round(time);
        self.key = key;
        self.locate_key();

        if self.key().is_some() {
            self.format.key_set(&self.files.table);
        }
        self.policy.key_set(self.files.view());
    }

    /// Suspends or resumes clustering. The jobs under way are dropped.
    pub fn set_suspended(&mut self, time: i64, is_suspended: bool) {
        self.cancel_round(time);
        self.is_suspended = is_suspended;
    }

    /// Notes that something has happened at `time`, so that the policy gets another round.
    pub fn wake(&mut self, time: i64) {
        self.free_at = self.free_at.max(self.since_start(time.into()));
        self.is_idle = false;
    }

    /// Adds the partitions of a write that is not a job. `unbilled` of its rows are unbilled.
    pub fn write(&mut self, time: i64, pieces: Vec<Piece>, sorted_by: Option<&Key>, unbilled: u64) {
        if pieces.is_empty() {
            return;
        }

        let write = Write {
            time: self.since_start(time.into()),
            files: self.add(pieces, sorted_by.is_some(), unbilled),
            is_sorted_by_key: are_same(self.key(), sorted_by),
            job_tag: None,
        };
        self.policy.files_added(self.files.view(), &write);
    }

    /// Removes partitions, and gives those of their rows that have not been taken already.
    pub fn remove(&mut self, ids: &[PartitionId]) -> Rows {
        self.policy.files_removed(self.files.view(), ids);
        ids.iter()
            .map(|&id| self.files.table.remove(id).rows)
            .collect()
    }

    /// Whether the policy has done all the work that it knows of.
    pub fn has_caught_up(&self) -> bool {
        self.is_idle || (self.queue.is_empty() && !self.policy.is_continuous())
    }

    /// Whether it has caught up, and is not waiting to see anything more.
    pub fn is_at_rest(&self) -> bool {
        self.has_caught_up() && self.policy.waits_until().is_none()
    }

    /// How far back there may be writes that the policy has yet to see.
    pub fn unseen_span(&self) -> i64 {
        if self.is_at_rest() {
            return 0;
        }
        self.policy.delay().clamp(0, i64::MAX.into()) as i64
    }

    /// When the next [step](Self::step) is due, if there is one. Late in a run, this can lie past
    /// the last 64-bit instant.
    pub fn next_step(&self) -> Option<i128> {
        let due = self.queue.next_commit().or_else(|| self.next_round())?;
        Some(due.saturating_add(self.plan.clock.start.into()))
    }

    /// Whether there is a step to take once the run has ended.
    pub fn owes_work(&self) -> bool {
        !self.queue.is_empty() || (self.policy.is_continuous() && self.next_round().is_some())
    }

    /// Commits the next job; or if there is none, holds the next round. The table's rows may be
    /// read at `horizon`, but not before it.
    pub fn step(&mut self, engine: &mut dyn Engine, horizon: i128) -> Result<Work> {
        if self.queue.is_empty() {
            let now = self.next_round().expect("a step is due");
            return self.hold_round(engine, now);
        }

        if self.queue.must_run(&self.files.table) {
            let horizon = self.since_start(horizon);
            let key = self.key();
            let writer = job_writer(self.plan, &mut self.files, key, engine);
            self.queue.run(writer, horizon)?;
        }

        let mut work = Work::default();
        let first = self.queue.pop().expect("the queue is not empty");
        if first.outputs.is_empty() {
            self.drop_job(first.job);
        } else {
            self.commit(first, &mut work);
        }
        Ok(work)
    }

    fn since_start(&self, time: i128) -> Micros {
        time.saturating_sub(self.plan.clock.start.into())
    }

    /// Finds where partitions record the current key.
    fn locate_key(&mut self) {
        self.files.extent = self.key().map(|key| self.files.table.extent_of(key));
    }

    /// When the next round starts. Rounds that would find nothing new are skipped.
    fn next_round(&self) -> Option<Micros> {
        let mut earliest = self.free_at;
        if self.is_idle {
            earliest = earliest.max(self.policy.waits_until()?);
        }
        Some(self.policy.next_round(earliest)?.max(earliest))
    }

    /// Asks the policy for jobs. Those that take no time commit now, and the others are queued.
    fn hold_round(&mut self, engine: &mut dyn Engine, now: Micros) -> Result<Work> {
        let planned = if self.is_suspended {
            self.policy.plan_suspended_round(self.files.view(), now)
        } else {
            self.policy.plan_round(self.files.view(), now)
        };
        jobs::check(&planned, self.files.view()).map_err(|fault| {
            let layout = &self.layout.name;
            Error::Refused(format!("in layout `{layout}`, the policy gave {fault}"))
        })?;
        self.is_idle = planned.is_empty();
        self.free_at = now + 1;

        let mut work = Work::default();
        for job in planned {
            if job.commits_after > 0 {
                let commit = now + job.commits_after.min(LONGEST_JOB);
                self.free_at = self.free_at.max(commit);
                self.queue.push(job, self.free_at);
                continue;
            }

            let key = self.key();
            let outputs = job_writer(self.plan, &mut self.files, key, engine).write(&job)?;
            let done = Queued {
                commit: now,
                job,
                outputs,
            };
            self.commit(done, &mut work);
        }
        Ok(work)
    }

    /// Replaces a job's inputs with its outputs, and adds what that took to `work`.
    fn commit(&mut self, done: Queued, work: &mut Work) {
        let Queued {
            commit,
            job,
            outputs,
        } = done;

        // A free job passes its unbilled rows on. Any other is billed for them.
        let mut unbilled = self.format.unbilled_in(&job.inputs);
        if !job.is_free {
            work.rewritten += self.volume_of(&job.inputs);
            work.rows_billed += unbilled;
            unbilled = 0;
        }

        let rows_before = self.table().rows();
        self.remove(&job.inputs);
        let is_sorted = job.order == Order::Key;
        let write = Write {
            time: commit,
            files: self.add(outputs, is_sorted, unbilled),
            is_sorted_by_key: is_sorted,
            job_tag: Some(job.tag),
        };
        assert_eq!(self.table().rows(), rows_before, "a commit conserves rows");
        self.policy.files_added(self.files.view(), &write);
    }

    /// Drops the jobs that have not committed, so that a round may start at `time`.
    fn cancel_round(&mut self, time: i64) {
        if !self.queue.is_empty() {
            self.free_at = self.since_start(time.into());
        }
        while let Some(queued) = self.queue.pop() {
            assert!(queued.outputs.is_empty(), "no job is run past its horizon");
            self.drop_job(queued.job);
        }
        self.wake(time);
    }

    /// Tells the policy that a job will not commit.
    fn drop_job(&mut self, job: Job) {
        let mut survivors = job.inputs;
        survivors.retain(|&id| self.table().is_live(id));
        self.policy.job_dropped(self.files.view(), &survivors);
    }

    /// Adds partitions to the table, and tells the format. The caller must tell the policy.
    fn add(&mut self, pieces: Vec<Piece>, is_sorted: bool, unbilled: u64) -> Range<PartitionId> {
        let table = &mut self.files.table;
        let first = table.next_id();
        for piece in pieces {
            table.add(piece, is_sorted);
        }

        let ids = first..table.next_id();
        self.format.files_added(table, ids.clone(), unbilled);
        ids
    }
}

/// What writes the jobs of a table that is clustered by `key`.
fn job_writer<'step, 'plan>(
    plan: &'plan Plan,
    files: &'step mut KeyedTable<'plan>,
    key: Option<&'plan Key>,
    engine: &'step mut dyn Engine,
) -> JobWriter<'step, 'plan> {
    let order = plan.order(key);
    JobWriter {
        table: &mut files.table,
        engine,
        by_key: order.by_key,
        by_id: order.by_id,
        file_rows: files.file_rows,
    }
}
