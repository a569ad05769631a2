//! What Snowflake does to a table unasked: on each tick, a round of reclustering and then packing.

use std::collections::{BTreeSet, VecDeque};

use super::service::Service;
use crate::Result;
use crate::engine::{Engine, Job, Piece, Rows, write};
use crate::scenario::{Layout, Scenario};
use crate::table::{Extent, Partition, PartitionId, Table};
use crate::time::SECOND;

/// What the service has done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub rows_rewritten: u64,
    /// Those rewritten for the first time since they were loaded or the key was new.
    pub rows_billed: u64,
}

/// A job of the current round. Late in a run, these can lie past the last 64-bit instant.
struct Pending {
    commit: i128,
    inputs: Vec<PartitionId>,
    outputs: Vec<Piece>,
}

/// A table, and everything that keeps it in shape.
pub struct Upkeep<'a> {
    scenario: &'a Scenario,
    layout: &'a Layout,
    pub table: Table<'a>,
    service: Option<Service>,
    /// Level-0 partitions under half full that no job has claimed.
    small: BTreeSet<PartitionId>,
    pending: VecDeque<Pending>,
    /// The earliest that the next round may start.
    free_at: i128,
    at_rest: bool,
    pub work: Work,
}

impl<'a> Upkeep<'a> {
    pub fn new(scenario: &'a Scenario, layout: &'a Layout) -> Self {
        let mut table = Table::new(scenario, layout);
        let service = (layout.cluster_by.as_ref()).map(|key| {
            Service::new(
                layout.policy,
                scenario.storage.capacity,
                Extent::add(&mut table.measure, key),
            )
        });
        let (small, pending, free_at) =
            (BTreeSet::new(), VecDeque::new(), scenario.clock.start.into());
        Self {
            scenario,
            layout,
            table,
            service,
            small,
            pending,
            free_at,
            at_rest: true,
            work: Work::default(),
        }
    }

    pub fn is_at_rest(&self) -> bool {
        self.at_rest
    }

    pub fn load(&mut self, time: i64, pieces: Vec<Piece>, level: u32, paid_for: bool) {
        for piece in pieces {
            let unbilled = if paid_for { 0 } else { piece.rows.count() };
            self.add(piece, level, unbilled);
        }
        self.free_at = self.free_at.max(time.into());
        self.at_rest = false;
    }

    /// When the next job commits or the next round starts. Ticks that would find nothing are skipped.
    pub fn next_event(&self) -> Option<i128> {
        let (start, tick) =
            (i128::from(self.scenario.clock.start), i128::from(self.layout.policy.tick));
        let next_tick = || start + (self.free_at - start + tick - 1) / tick * tick;
        self.pending.front().map(|job| job.commit).or_else(|| (!self.at_rest).then(next_tick))
    }

    /// Takes the next event. The rows of the table may be read at `horizon`, but not before it.
    pub fn step(&mut self, engine: &mut dyn Engine, horizon: i128) -> Result<()> {
        match (self.pending.front(), self.next_event()) {
            (Some(job), _) => {
                if job.outputs.is_empty() {
                    self.run_jobs(engine, horizon)?;
                }
                self.commit();
            }
            (None, Some(tick)) => self.tick(tick),
            (None, None) => {}
        }
        Ok(())
    }

    fn tick(&mut self, time: i128) {
        let jobs = self.service.as_mut().map_or(Vec::new(), |service| service.round(&self.table));
        let mut rows = 0;
        self.free_at = time + 1;
        for inputs in jobs {
            rows += inputs.iter().map(|&id| self.table.get(id).count).sum::<u64>();
            inputs.iter().for_each(|id| _ = self.small.remove(id));
            let micros = self.scenario.storage.bytes(rows) / self.layout.policy.bytes_per_second
                * SECOND as f64;
            self.free_at = time + i128::from((micros.ceil() as i64).max(1));
            self.pending.push_back(Pending { commit: self.free_at, inputs, outputs: Vec::new() });
        }
        let packed = self.pack();
        self.at_rest = self.pending.is_empty() && !packed;
    }

    /// Sorts, as one batch, the jobs that commit before `horizon`.
    fn run_jobs(&mut self, engine: &mut dyn Engine, horizon: i128) -> Result<()> {
        let order = &self.layout.cluster_by.as_ref().expect("only a key makes jobs").order;
        let due = self.pending.partition_point(|job| job.commit < horizon);
        let job = |pending: &Pending| {
            let mut rows = Rows::default();
            pending.inputs.iter().for_each(|&id| rows.append(self.table.take_rows(id)));
            Job::stream(rows, self.scenario.storage.capacity)
        };
        let jobs: Vec<Job> = self.pending.range(..due).map(job).collect();
        let counts: Vec<usize> = jobs.iter().map(|job| job.sizes.len()).collect();
        let mut pieces = write::sort(engine, jobs, order, &self.table.measure)?.into_iter();
        self.pending
            .iter_mut()
            .zip(counts)
            .for_each(|(job, count)| job.outputs.extend(pieces.by_ref().take(count)));
        Ok(())
    }

    fn commit(&mut self) {
        let Some(Pending { inputs, outputs, .. }) = self.pending.pop_front() else { return };
        let level = self.table.get(inputs[0]).level + 1;
        for input in inputs.into_iter().map(|id| self.table.remove(id)) {
            self.work.rows_rewritten += input.count;
            self.work.rows_billed += input.unbilled;
        }
        outputs.into_iter().for_each(|piece| self.add(piece, level, 0));
    }

    fn add(&mut self, piece: Piece, level: u32, unbilled: u64) {
        let partition = self.table.add(piece, level, unbilled);
        if level == 0 && partition.count * 2 < self.scenario.storage.capacity {
            self.small.insert(partition.id);
        }
        if let Some(service) = &mut self.service {
            service.add(partition);
        }
    }

    fn remove(&mut self, id: PartitionId) -> Partition {
        let partition = self.table.remove(id);
        self.small.remove(&id);
        if let Some(service) = &mut self.service {
            service.remove(&partition);
        }
        partition
    }

    /// Joins small partitions greedily, in the order written. Says whether any were.
    fn pack(&mut self) -> bool {
        let small: Vec<(PartitionId, u64)> =
            self.small.iter().map(|&id| (id, self.table.get(id).count)).collect();
        let (capacity, mut filled) = (self.scenario.storage.capacity, 0);
        let fits = |last: &(_, u64), next: &(_, u64)| {
            filled += last.1;
            let fits = filled + next.1 <= capacity;
            filled = if fits { filled } else { 0 };
            fits
        };
        let mut packed = false;
        for bin in small.chunk_by(fits).filter(|bin| bin.len() > 1) {
            let (mut piece, mut unbilled) =
                (Piece { rows: Rows::default(), record: self.table.measure.empty() }, 0);
            for &(id, _) in bin {
                let Partition { rows, record, unbilled: own, .. } = self.remove(id);
                piece.absorb(Piece { rows, record }, &self.table.measure);
                unbilled += own;
            }
            self.add(piece, 0, unbilled);
            packed = true;
        }
        packed
    }
}
