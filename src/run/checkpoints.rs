//! Keeps what a run has done so far, and saves it to a checkpoint now and then.
//!
//! A *sitting* is one process's share of a run: from the start or a resume, to the end or a stop.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Options;
use super::pace::{Attempt, Pace};
use super::preamble::{Effort, Label};
use crate::checkpoint::{Archive, FrameWriter};
use crate::engine::{Engine, EngineReport};
use crate::formats::policy::Policies;
use crate::output::results::Manifest;
use crate::output::results::folder::Folder;
use crate::output::results::tables::EndTables;
use crate::plan::{Layout, Plan};
use crate::simulate::{Observer, Quantities, RunState};
use crate::table::Table;
use crate::{Error, Result};

/// A checkpoint is taken only if the disk has this many times its size free, as the spill file or
/// the result may need the same disk.
const DISK_MARGIN: u64 = 2;

/// How much of a run has finished. A later milestone is the greater.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
struct Milestone {
    trials: usize,
    /// The finished layouts of the simulation that is under way.
    layouts: usize,
}

/// Watches a run's simulations, and saves and restores them. With no folder, it only keeps count.
pub struct Checkpointer<'a> {
    plan: &'a Plan,
    options: &'a Options,
    folder: Option<&'a Folder>,
    label: Label,
    /// The effort of earlier sittings, and of this one's finished trials and checkpoints.
    effort: Effort,
    /// What each finished trial found.
    trials: Vec<Vec<Quantities>>,
    /// How many trials this sitting has asked for.
    trials_asked: usize,
    is_in_trial: bool,
    /// The partitions and rows that the finished layouts ended with.
    tables: Option<EndTables<'a>>,
    /// A checkpoint that has been read up to its simulation.
    resumed: Option<Archive>,
    pace: Pace,
    /// When this sitting began, and what the progress counter then said.
    started: Instant,
    rows_before: u64,
    at_last_step: Milestone,
    at_last_checkpoint: Option<Milestone>,
}

impl Drop for Checkpointer<'_> {
    fn drop(&mut self) {
        self.options.progress.set_resumable(false);
    }
}

impl<'a> Checkpointer<'a> {
    /// Begins a sitting. A checkpoint beside the folder is resumed or discarded, as the options say.
    pub fn new(
        plan: &'a Plan,
        options: &'a Options,
        policies: &Policies,
        folder: Option<&'a Folder>,
    ) -> Result<Self> {
        let progress = &options.progress;
        let tables =
            folder.map(|folder| EndTables::create(folder, plan, options.dump_rows, progress));
        let mut checkpointer = Self {
            plan,
            options,
            folder,
            label: Label::new(plan, options, policies)?,
            effort: Effort::default(),
            trials: Vec::new(),
            trials_asked: 0,
            is_in_trial: false,
            tables: tables.transpose()?,
            resumed: None,
            pace: Pace::new(options.checkpoint_every.map(|every| every.as_secs_f64())),
            started: Instant::now(),
            rows_before: progress.rows_done(),
            at_last_step: Milestone::default(),
            at_last_checkpoint: None,
        };

        if let Some(path) = folder.map(Folder::checkpoint).filter(|path| path.exists()) {
            if options.resume {
                checkpointer.resume(&path)?;
            } else {
                checkpointer.label.discard(&path, progress)?;
            }
        }
        progress.set_resumable(folder.is_some());
        Ok(checkpointer)
    }

    /// Gives what the next trial finds. It calls `run` for that, unless an earlier sitting did.
    pub fn trial(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<(Vec<Quantities>, EngineReport)>,
    ) -> Result<Vec<Quantities>> {
        let index = self.trials_asked;
        if index == self.trials.len() {
            self.is_in_trial = true;
            let (found, engine) = run(self)?;
            self.is_in_trial = false;
            self.effort = self.effort.with(&engine);
            self.trials.push(found);
        }

        self.trials_asked += 1;
        Ok(self.trials[index].clone())
    }

    /// Rewords an interruption that has left a checkpoint, since that is only a stop.
    pub fn explain(&self, error: Error) -> Error {
        if let Error::Interrupted = error
            && let Some(folder) = self.folder
            && self.at_last_checkpoint.is_some()
        {
            return Error::Stopped(format!(
                "stopped; add --resume to go on from {}",
                folder.checkpoint().display()
            ));
        }
        error
    }

    /// Completes the end tables, and accounts for all the sittings.
    pub fn finish(mut self, engine: EngineReport) -> Result<Manifest> {
        if let Some(tables) = self.tables.take() {
            tables.finish()?;
        }

        let effort = self.effort_so_far(&engine);
        let engine = EngineReport {
            seconds: effort.engine_seconds,
            rows_sorted: effort.rows_sorted,
            ..engine
        };
        let wall = Duration::from_secs_f64(effort.wall_seconds);
        Ok(Manifest {
            checkpoints: effort.checkpoints,
            checkpoint_seconds: effort.checkpoint_seconds,
            resumes: effort.resumes,
            ..Manifest::new(self.plan, engine, effort.rows_simulated, wall)
        })
    }

    /// Reads a checkpoint up to its simulation, which will [ask](Observer::resumed) for the rest.
    fn resume(&mut self, path: &Path) -> Result<()> {
        let (mut archive, effort) = self.label.open(path)?;
        self.effort = effort;
        self.effort.resumes += 1;

        let progress = &self.options.progress;
        progress.set_stage("reading the checkpoint");
        // If the run has been stopped already, its first step will say so.
        _ = progress.advance(effort.rows_simulated);

        self.at_last_checkpoint = Some(archive.pass(Milestone::default())?);
        self.persist(&mut archive)?;
        self.resumed = Some(archive);
        Ok(())
    }

    /// Saves or restores what is known outside the simulation that is under way.
    fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        archive.value(&mut self.trials)?;
        if let Some(tables) = &mut self.tables {
            tables.persist(archive)?;
        }
        Ok(())
    }

    /// The seconds since this sitting began.
    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// The effort up to now, with that of the engine that is running.
    fn effort_so_far(&self, engine: &EngineReport) -> Effort {
        Effort {
            wall_seconds: self.effort.wall_seconds + self.now(),
            rows_simulated: self.options.progress.rows_done() - self.rows_before,
            ..self.effort.with(engine)
        }
    }

    fn milestone(&self, state: &RunState) -> Milestone {
        Milestone {
            trials: self.trials.len(),
            layouts: state.layouts_finished(),
        }
    }

    /// Finds what a checkpoint would hold, without writing one.
    fn survey(&mut self, state: &mut RunState) -> Result<Archive> {
        let mut survey = Archive::default();
        self.persist(&mut survey)?;
        state.persist(&mut survey)?;
        Ok(survey)
    }

    /// Writes the checkpoint that `survey` has found. It gives up at `deadline`, if there is one,
    /// which is in seconds since this sitting began.
    fn save(
        &mut self,
        folder: &Folder,
        survey: Archive,
        state: &mut RunState,
        deadline: Option<f64>,
    ) -> Result<()> {
        let deadline = deadline.map(|seconds| self.started + Duration::from_secs_f64(seconds));
        let milestone = self.milestone(state);
        let mut effort = self.effort_so_far(&state.engine().report());
        effort.checkpoints += 1;

        folder.replace_checkpoint(|file| {
            let mut archive =
                survey.writing(FrameWriter::new(file, &folder.checkpoint(), deadline));
            archive.pass(self.label.clone())?;
            archive.pass(effort)?;
            archive.pass(milestone)?;
            self.persist(&mut archive)?;
            state.persist(&mut archive)?;
            archive.finish()
        })?;
        self.at_last_checkpoint = Some(milestone);
        self.effort.checkpoints = effort.checkpoints;
        Ok(())
    }

    /// Writes a checkpoint, whatever it costs.
    fn save_now(&mut self, folder: &Folder, state: &mut RunState) -> Result<()> {
        let survey = self.survey(state)?;
        self.save(folder, survey, state, None)
    }

    /// Writes a checkpoint if there is the time and the room. The run goes on if it cannot.
    fn save_if_affordable(&mut self, folder: &Folder, state: &mut RunState) -> Result<()> {
        let began = self.now();
        let survey = self.survey(state)?;
        let bytes = survey.bytes(state.plan().row_bits);

        let mut attempt = Attempt::NotMade;
        if self.pace.affords(began, bytes) && has_room(folder, bytes) {
            match self.save(folder, survey, state, self.pace.deadline(began)) {
                Ok(()) => attempt = Attempt::Saved(bytes),
                Err(Error::Write { source, .. }) if source.kind() == ErrorKind::TimedOut => {
                    attempt = Attempt::GivenUp(bytes);
                }
                Err(error @ Error::Write { .. }) => {
                    self.options
                        .progress
                        .note(format!("warning: {error}; the run goes on"));
                }
                Err(error) => return Err(error),
            }
        }

        self.pace.looked(began, self.now(), attempt);
        self.effort.checkpoint_seconds += self.now() - began;
        Ok(())
    }
}

/// Whether a folder's disk can spare a checkpoint of this size. One that does not say is tried.
fn has_room(folder: &Folder, bytes: u64) -> bool {
    let checkpoint = folder.checkpoint();
    let free = checkpoint
        .parent()
        .and_then(|disk| fs4::available_space(disk).ok());
    free.is_none_or(|free| DISK_MARGIN * bytes <= free)
}

impl Observer for Checkpointer<'_> {
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        levels: &[u32],
        engine: &mut dyn Engine,
    ) -> Result<()> {
        if let Some(tables) = &mut self.tables
            && !self.is_in_trial
        {
            tables.table_at_end(layout, table, levels, engine)?;
        }
        Ok(())
    }

    fn resumed(&mut self) -> Option<Archive> {
        self.resumed.take()
    }

    fn between_steps(&mut self, state: &mut RunState) -> Result<()> {
        let Some(folder) = self.folder else {
            return Ok(());
        };
        if self.options.progress.is_stopping() {
            self.options.progress.set_stage("writing a checkpoint");
            self.save_now(folder, state)?;
            return Err(Error::Interrupted);
        }

        let milestone = self.milestone(state);
        let has_layout_ended = milestone != self.at_last_step;
        self.at_last_step = milestone;
        if self.pace.should_look(self.now(), has_layout_ended) {
            self.save_if_affordable(folder, state)?;
        }
        Ok(())
    }

    fn salvage(&mut self, state: &mut RunState) {
        let Some(folder) = self.folder else {
            return;
        };
        // The last checkpoint is as good, unless a layout or a trial has finished since.
        let milestone = self.milestone(state);
        if self
            .at_last_checkpoint
            .is_some_and(|saved| saved >= milestone)
        {
            return;
        }

        if let Some(tables) = &mut self.tables {
            tables.truncate(state.layouts_finished());
        }
        // The failure that led here is the one to report.
        _ = self.save_now(folder, state);
    }
}
