//! A policy's jobs, from the round that plans them to the files that they write.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::checkpoint::Archive;
use crate::engine::{self, Engine, Piece, Rewrite, Rows, write};
use crate::expr::program::Node;
use crate::formats::policy::{Cut, Job, Micros, Order, TableView};
use crate::table::Table;

/// A step sorts about this many rows at most, so that a checkpoint need not wait for a whole round.
const STEP_ROWS: u64 = 1 << 28;

/// Says what is wrong with the jobs of a round, if they cannot all be run on this table.
pub fn check(jobs: &[Job], table: TableView) -> Result<(), String> {
    for job in jobs {
        if job.inputs.is_empty() {
            return Err("a job with no inputs".to_owned());
        }
        if let Some(id) = job.inputs.iter().find(|&&id| !table.contains(id)) {
            return Err(format!("a job for file {id}, which is not in the table"));
        }
        if job.order == Order::Key && !table.has_key() {
            return Err("a job that sorts by the key, but the table has none".to_owned());
        }
        if job.cut == Cut::Files(0) {
            return Err("a job that writes no files".to_owned());
        }
    }

    let mut inputs: Vec<_> = jobs.iter().flat_map(|job| &job.inputs).copied().collect();
    inputs.sort_unstable();
    match inputs.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(format!("file {} twice in one round", pair[0])),
        None => Ok(()),
    }
}

/// Whether all of a job's inputs are still in the table.
fn is_intact(job: &Job, table: &Table) -> bool {
    job.inputs.iter().all(|&id| table.is_live(id))
}

/// Whether a job only puts its inputs into one file, which needs no engine.
fn only_joins(job: &Job) -> bool {
    job.order == Order::Unsorted && job.cut == Cut::Files(1)
}

/// Writes the outputs of jobs. It takes their inputs' rows, and leaves the inputs in the table.
pub struct JobWriter<'step, 'plan> {
    pub table: &'step mut Table<'plan>,
    pub engine: &'step mut dyn Engine,
    /// What rows are sorted by for [`Order::Key`], if the table has a key.
    pub by_key: Option<&'plan [Node]>,
    /// What rows are sorted by for [`Order::Unsorted`].
    pub by_id: &'plan [Node],
    /// The rows of a full file.
    pub file_rows: u64,
}

impl JobWriter<'_, '_> {
    /// The outputs of one job.
    pub fn write(&mut self, job: &Job) -> Result<Vec<Piece>> {
        if only_joins(job) {
            return Ok(vec![self.join(job)]);
        }
        Ok(self.sort(&[job])?.remove(0))
    }

    /// The one file that holds all of a job's inputs. Its record follows from theirs.
    fn join(&mut self, job: &Job) -> Piece {
        let mut joined = Piece {
            rows: Rows::default(),
            record: self.table.measure.empty(),
        };
        for &id in &job.inputs {
            joined.rows.append(self.table.take_rows(id));
            let record = &self.table.get(id).record;
            self.table.measure.merge(&mut joined.record, record);
        }
        joined
    }

    /// The outputs of each of some jobs of one order, which go to the engine as one batch.
    fn sort(&mut self, jobs: &[&Job]) -> Result<Vec<Vec<Piece>>> {
        let order = match jobs[0].order {
            Order::Key => self.by_key.expect("a job is dropped if the key changes"),
            Order::Unsorted => self.by_id,
        };

        let mut batch = Vec::with_capacity(jobs.len());
        for job in jobs {
            let rows: Rows = job
                .inputs
                .iter()
                .map(|&id| self.table.take_rows(id))
                .collect();
            let sizes = match job.cut {
                Cut::Fewest => write::sizes(rows.count(), 1, self.file_rows),
                Cut::Files(files) => write::sizes(rows.count(), files, u64::MAX),
            };
            batch.push(engine::Job { rows, sizes });
        }
        write::rewrite(
            self.engine,
            batch,
            Rewrite::sort(order, &self.table.measure),
        )
    }
}

/// A job that waits for its time to commit.
#[derive(Serialize, Deserialize)]
pub struct Queued {
    /// When it commits, counted from the start of the run.
    pub commit: Micros,
    pub job: Job,
    /// This is empty until the job has been run.
    pub outputs: Vec<Piece>,
}

/// The jobs of the current round that have yet to commit, in the order that they will.
#[derive(Default)]
pub struct JobQueue {
    jobs: VecDeque<Queued>,
}

impl JobQueue {
    /// Saves or restores the jobs, with the rows that they have written.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        archive.value(&mut self.jobs)?;
        let outputs = self.jobs.iter_mut().flat_map(|queued| &mut queued.outputs);
        archive.rows(outputs.map(|piece| &mut piece.rows))
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// When the first job commits.
    pub fn next_commit(&self) -> Option<Micros> {
        self.jobs.front().map(|queued| queued.commit)
    }

    /// Adds a job, which may not commit before the last one.
    pub fn push(&mut self, job: Job, commit: Micros) {
        debug_assert!(self.jobs.back().is_none_or(|last| last.commit <= commit));
        self.jobs.push_back(Queued {
            commit,
            job,
            outputs: Vec::new(),
        });
    }

    /// Takes out the first job.
    pub fn pop(&mut self) -> Option<Queued> {
        self.jobs.pop_front()
    }

    /// Whether the first job can commit, but has not been run.
    pub fn must_run(&self, table: &Table) -> bool {
        let first = self.jobs.front();
        first.is_some_and(|queued| queued.outputs.is_empty() && is_intact(&queued.job, table))
    }

    /// Runs the first job, and in the same batch as many as it can of those that commit before
    /// `horizon`. Nothing may read or replace their inputs' rows before then.
    pub fn run(&mut self, mut writer: JobWriter, horizon: Micros) -> Result<()> {
        let first = &mut self.jobs[0];
        assert!(
            first.commit < horizon,
            "a job is run no sooner than is safe"
        );
        if only_joins(&first.job) {
            first.outputs = writer.write(&first.job)?;
            return Ok(());
        }

        let places = self.next_batch(writer.table, horizon);
        let jobs: Vec<&Job> = places.iter().map(|&place| &self.jobs[place].job).collect();
        let outputs = writer.sort(&jobs)?;
        for (place, outputs) in places.into_iter().zip(outputs) {
            self.jobs[place].outputs = outputs;
        }
        Ok(())
    }

    /// The places in the queue of the first job, and of those that can be sorted along with it.
    fn next_batch(&self, table: &Table, horizon: Micros) -> Vec<usize> {
        let order = self.jobs[0].job.order;
        let mut places = Vec::new();
        let mut rows = 0;
        for (place, Queued { commit, job, .. }) in self.jobs.iter().enumerate() {
            if *commit >= horizon || job.order != order || only_joins(job) {
                break;
            }
            if !is_intact(job, table) {
                continue;
            }

            rows += job
                .inputs
                .iter()
                .map(|&id| table.get(id).count)
                .sum::<u64>();
            if rows > STEP_ROWS && !places.is_empty() {
                break;
            }
            places.push(place);
        }
        places
    }
}
