//! What Snowflake does to a table unasked: on each tick, a round of reclustering and then packing.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::time::SECOND;
use crate::checkpoint::{Tape, persist};
use crate::engine::{Engine, Job, Piece, Rewrite, Rows, batches, write};
use crate::formats::snowflake::service::Service;
use crate::plan::Extent;
use crate::plan::{Key, Layout, Plan};
use crate::spec::Policy;
use crate::table::{Partition, PartitionId, Table};

/// A step sorts about this many rows at most, so that a checkpoint need not wait for a whole round.
const STEP_ROWS: u64 = 1 << 28;

/// What the service did in one step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub rows_rewritten: u64,
    /// Those that no sort had written.
    pub rows_unsorted: u64,
    /// Those that Optima had not billed before.
    pub rows_billed: u64,
}

/// A job of the current round. Late in a run, these can lie past the last 64-bit instant.
#[derive(Serialize, Deserialize)]
struct Pending {
    commit: i128,
    inputs: Vec<PartitionId>,
    outputs: Vec<Piece>,
}

/// A table, and everything that keeps it in shape.
pub struct Upkeep<'a> {
    pub table: Table<'a>,
    policy: Policy,
    first_tick: i128,
    service: Option<(&'a Key, Service)>,
    suspended: bool,
    /// Partitions that the service has yet to see, each with the time from which it does.
    unseen: VecDeque<(i128, PartitionId)>,
    /// Level-0 partitions under half full that no job has claimed.
    small: BTreeSet<PartitionId>,
    pending: VecDeque<Pending>,
    /// The earliest that the next round may start.
    free_at: i128,
    /// Whether the last tick found nothing to do.
    idle: bool,
}

impl<'a> Upkeep<'a> {
    pub fn new(scenario: &'a Plan, layout: &'a Layout) -> Self {
        let (table, start) = (Table::new(scenario, layout), scenario.clock.start);
        let (small, pending, policy) = (BTreeSet::new(), VecDeque::new(), layout.policy);
        let (first_tick, free_at) = (start.into(), start.into());
        let mut upkeep = Self {
            table,
            policy,
            first_tick,
            service: None,
            suspended: false,
            unseen: VecDeque::new(),
            small,
            pending,
            free_at,
            idle: true,
        };
        upkeep.set_key(start, layout.cluster_by.as_ref());
        upkeep
    }

    pub fn persist(&mut self, tape: &mut Tape, layout: &'a Layout) -> Result<()> {
        let key = tape.choice(self.key(), layout.clustering_keys())?;
        if self.key().map(std::ptr::from_ref) != key.map(std::ptr::from_ref) {
            self.service = key.map(|key| self.service_on(key));
        }
        let Self {
            table,
            policy: _,
            first_tick: _,
            service,
            suspended,
            unseen,
            small,
            pending,
            free_at,
            idle,
        } = self;
        table.persist(tape)?;
        service
            .iter_mut()
            .try_for_each(|(_, service)| service.persist(tape))?;
        persist!(tape, suspended, unseen, small, pending, free_at, idle)?;
        tape.rows(
            pending
                .iter_mut()
                .flat_map(|job| &mut job.outputs)
                .map(|piece| &mut piece.rows),
        )
    }

    fn service_on(&mut self, key: &'a Key) -> (&'a Key, Service) {
        let extent = Extent::add(&mut self.table.measure, key);
        (
            key,
            Service::new(self.policy, self.table.storage.capacity, extent),
        )
    }

    pub fn key(&self) -> Option<&'a Key> {
        self.service.as_ref().map(|&(key, _)| key)
    }

    pub fn is_idle(&self) -> bool {
        self.idle
    }

    pub fn is_at_rest(&self) -> bool {
        self.idle && self.unseen.is_empty()
    }

    /// A new key resets every level, and makes every row unbilled.
    pub fn set_key(&mut self, time: i64, key: Option<&'a Key>) {
        self.cancel_round(time);
        self.service = key.map(|key| self.service_on(key));
        if key.is_some() {
            self.table.start_over();
            self.unseen.clear();
            self.table.ids().into_iter().for_each(|id| self.offer(id));
        }
    }

    pub fn set_suspended(&mut self, time: i64, suspended: bool) {
        self.cancel_round(time);
        self.suspended = suspended;
    }

    fn cancel_round(&mut self, time: i64) {
        if !self.pending.is_empty() {
            self.free_at = time.into();
        }
        std::mem::take(&mut self.pending)
            .into_iter()
            .for_each(|job| self.give_up(job));
        self.wake(time);
    }

    pub fn wake(&mut self, time: i64) {
        self.free_at = self.free_at.max(time.into());
        self.idle = false;
    }

    /// Adds a write's partitions, and shares its `unbilled` rows among them.
    pub fn write(&mut self, time: i64, pieces: Vec<Piece>, sorted_by: Option<&Key>, unbilled: u64) {
        let on_own_key = self
            .key()
            .zip(sorted_by)
            .is_some_and(|(own, key)| own.is(key));
        let order = (
            u32::from(on_own_key && pieces.len() > 1),
            sorted_by.is_some(),
        );
        let seen = i128::from(time) + i128::from(self.delay());
        let (total, mut before) = (pieces.iter().map(|piece| piece.rows.count()).sum(), 0);
        for piece in pieces {
            let after = before + piece.rows.count();
            let unbilled = pro_rata(unbilled, after, total) - pro_rata(unbilled, before, total);
            self.unseen
                .push_back((seen, self.table.add(piece, order, unbilled)));
            before = after;
        }
    }

    /// From a write until upkeep sees it. Packing alone does not wait.
    pub fn delay(&self) -> i64 {
        if self.service.is_some() {
            self.policy.delay
        } else {
            0
        }
    }

    /// When the next job commits or the next round starts. Ticks that would find nothing are skipped.
    pub fn next_event(&self) -> Option<i128> {
        let (start, tick) = (self.first_tick, i128::from(self.policy.tick));
        let next_tick = || {
            let from = if self.idle {
                self.unseen.front()?.0.max(self.free_at)
            } else {
                self.free_at
            };
            Some(start + (from - start + tick - 1) / tick * tick)
        };
        self.pending
            .front()
            .map(|job| job.commit)
            .or_else(next_tick)
    }

    /// Takes the next event. The rows of the table may be read at `horizon`, but not before it.
    pub fn step(&mut self, engine: &mut dyn Engine, horizon: i128) -> Result<Work> {
        match (self.pending.front(), self.next_event()) {
            (Some(job), _) if job.outputs.is_empty() && self.is_intact(job) => {
                self.run_jobs(engine, horizon)?
            }
            (None, Some(tick)) => {
                self.tick(tick);
                return Ok(Work::default());
            }
            _ => {}
        }
        Ok(self
            .pending
            .pop_front()
            .map(|job| self.commit(job))
            .unwrap_or_default())
    }

    fn tick(&mut self, time: i128) {
        while let Some((_, id)) = self.unseen.pop_front_if(|(seen, _)| *seen <= time) {
            if self.table.is_live(id) {
                self.offer(id);
            }
        }
        let running = self.service.as_mut().filter(|_| !self.suspended);
        let (jobs, mut rows, mut unsorted) = (
            running.map_or(Vec::new(), |(_, service)| service.round(&self.table)),
            0,
            0,
        );
        self.free_at = time + 1;
        for inputs in jobs {
            for input in inputs.iter().map(|&id| self.table.get(id)) {
                (rows, unsorted) = (rows + input.count, unsorted + input.unsorted_rows());
                self.small.remove(&input.id);
            }
            let micros = self.table.storage.mixed_bytes(rows, unsorted)
                / self.policy.bytes_per_second
                * SECOND as f64;
            self.free_at = time + i128::from((micros.ceil() as i64).max(1));
            self.pending.push_back(Pending {
                commit: self.free_at,
                inputs,
                outputs: Vec::new(),
            });
        }
        let packed = self.pack();
        self.idle = self.pending.is_empty() && !packed;
    }

    fn is_intact(&self, job: &Pending) -> bool {
        job.inputs.iter().all(|&id| self.table.is_live(id))
    }

    /// Sorts, as one batch, the first jobs that commit before `horizon`.
    fn run_jobs(&mut self, engine: &mut dyn Engine, horizon: i128) -> Result<()> {
        let order = &self.key().expect("only a key makes jobs").order;
        let due = 0..self.pending.partition_point(|job| job.commit < horizon);
        let rows = |&at: &usize| {
            self.pending[at]
                .inputs
                .iter()
                .map(|&id| self.table.get(id).count)
                .sum()
        };
        let intact = due.filter(|&at| self.is_intact(&self.pending[at]));
        let due = batches(intact, STEP_ROWS, rows).next().unwrap_or_default();
        let job = |&at: &usize| {
            let rows = self.pending[at]
                .inputs
                .iter()
                .map(|&id| self.table.take_rows(id))
                .collect();
            Job::stream(rows, self.table.storage.capacity)
        };
        let jobs = due.iter().map(job).collect();
        let outputs = write::rewrite(engine, jobs, Rewrite::sort(order, &self.table.measure))?;
        due.into_iter()
            .zip(outputs)
            .for_each(|(at, outputs)| self.pending[at].outputs = outputs);
        Ok(())
    }

    fn commit(&mut self, job: Pending) -> Work {
        let mut work = Work::default();
        if job.outputs.is_empty() {
            self.give_up(job);
            return work;
        }
        let mut levels = 0;
        for input in job.inputs.into_iter().map(|id| self.table.remove(id)) {
            work.rows_rewritten += input.count;
            work.rows_unsorted += input.unsorted_rows();
            work.rows_billed += input.unbilled;
            levels += input.count * u64::from(input.level);
        }
        let level = (levels / work.rows_rewritten) as u32 + 1;
        job.outputs
            .into_iter()
            .for_each(|piece| self.add(piece, (level, true), 0));
        work
    }

    /// What is left of a dropped job's input is open to later rounds.
    fn give_up(&mut self, job: Pending) {
        for id in job.inputs {
            if self.table.is_live(id) {
                self.offer(id);
            }
        }
    }

    fn add(&mut self, piece: Piece, order: (u32, bool), unbilled: u64) {
        let id = self.table.add(piece, order, unbilled);
        self.offer(id);
    }

    fn offer(&mut self, id: PartitionId) {
        let partition = self.table.get(id);
        if partition.level == 0 && partition.count * 2 < self.table.storage.capacity {
            self.small.insert(id);
        }
        if let Some((_, service)) = &mut self.service {
            service.add(partition);
        }
    }

    pub fn remove(&mut self, id: PartitionId) -> Partition {
        let partition = self.table.remove(id);
        self.small.remove(&id);
        if let Some((_, service)) = &mut self.service {
            service.remove(&partition);
        }
        partition
    }

    /// Joins small partitions greedily, in the order written. Says whether any were.
    fn pack(&mut self) -> bool {
        let small: Vec<(PartitionId, u64)> = self
            .small
            .iter()
            .map(|&id| (id, self.table.get(id).count))
            .collect();
        let (capacity, mut filled) = (self.table.storage.capacity, 0);
        let fits = |last: &(_, u64), next: &(_, u64)| {
            filled += last.1;
            let fits = filled + next.1 <= capacity;
            filled = if fits { filled } else { 0 };
            fits
        };
        let mut packed = false;
        for bin in small.chunk_by(fits).filter(|bin| bin.len() > 1) {
            let (mut piece, mut unbilled) = (
                Piece {
                    rows: Rows::default(),
                    record: self.table.measure.empty(),
                },
                0,
            );
            for &(id, _) in bin {
                let Partition {
                    rows,
                    record,
                    unbilled: own,
                    ..
                } = self.remove(id);
                piece.absorb(Piece { rows, record }, &self.table.measure);
                unbilled += own;
            }
            self.add(piece, (0, false), unbilled);
            packed = true;
        }
        packed
    }
}

/// `amount * part / whole`, rounded down.
pub fn pro_rata(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole.max(1))) as u64
}
