//! Keeps what a run has done so far, and saves it to a checkpoint now and then.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::HumanDuration;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Options;
use super::pace::{Attempt, Pace};
use crate::base::text::hex;
use crate::checkpoint::{FrameReader, FrameWriter, Tape};
use crate::engine::{Engine, EngineReport};
use crate::output::results::Manifest;
use crate::output::results::folder::{Folder, is_checkpoint, unless_missing};
use crate::output::results::tables::EndTables;
use crate::plan::{Layout, Plan};
use crate::simulate::{Moment, Observer, Quantities};
use crate::table::Table;
use crate::{Error, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A checkpoint with this many seconds of work is not thrown away for want of `--resume`.
const PRECIOUS: f64 = 60.0;

impl Plan {
    /// A hash of all that its results depend on. Comments and spelling do not count.
    pub(crate) fn identity(&self) -> String {
        let layouts: Vec<&String> = self.layouts.iter().map(|layout| &layout.name).collect();
        let parts = serde_json::json!([
            VERSION,
            self.whole().spec,
            layouts,
            self.sample.asked(),
            self.replayed
        ]);
        hex(&Sha256::digest(parts.to_string()))
    }
}

/// The first thing in a checkpoint. Later versions must still be able to read it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Label {
    version: String,
    scenario: String,
    /// The options that change what is written.
    options: String,
}

/// Of all the sittings before this one, and this one's finished trials.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Effort {
    pub wall_seconds: f64,
    pub rows_simulated: u64,
    pub engine_seconds: f64,
    pub rows_sorted: u64,
    pub checkpoints: u64,
    pub checkpoint_seconds: f64,
    pub resumes: u64,
}

impl Effort {
    fn with(self, engine: &EngineReport) -> Self {
        let (engine_seconds, rows_sorted) = (
            self.engine_seconds + engine.seconds,
            self.rows_sorted + engine.rows_sorted,
        );
        Self {
            engine_seconds,
            rows_sorted,
            ..self
        }
    }
}

/// With no folder, it only keeps count.
pub struct Keeper<'a> {
    scenario: &'a Plan,
    options: &'a Options,
    folder: Option<&'a Folder>,
    label: Label,
    effort: Effort,
    /// What each finished trial found, and how many of those this sitting has asked for.
    trials: Vec<Vec<Quantities>>,
    trials_asked: usize,
    in_trial: bool,
    tables: Option<EndTables<'a>>,
    /// A checkpoint that has been read up to its simulation.
    tape: Option<Tape>,
    pace: Pace,
    started: Instant,
    rows_before: u64,
    /// The trials and layouts that had finished: at the last step, and at the last checkpoint.
    seen: (usize, usize),
    saved: Option<(usize, usize)>,
}

impl Drop for Keeper<'_> {
    fn drop(&mut self) {
        self.options.progress.set_resumable(false);
    }
}

impl<'a> Keeper<'a> {
    pub fn new(
        scenario: &'a Plan,
        options: &'a Options,
        folder: Option<&'a Folder>,
    ) -> Result<Self> {
        let Options {
            bracket,
            seeds,
            dump_rows,
            progress,
            ..
        } = options;
        let tables = folder.map(|folder| EndTables::create(folder, scenario, *dump_rows, progress));
        let mut keeper = Self {
            label: Label {
                version: format!("clustersim {VERSION}"),
                scenario: scenario.identity(),
                options: format!("{bracket} {} {dump_rows}", seeds.max(&1)),
            },
            effort: Effort::default(),
            trials: Vec::new(),
            trials_asked: 0,
            in_trial: false,
            tables: tables.transpose()?,
            tape: None,
            pace: Pace::new(options.checkpoint_every.map(|every| every.as_secs_f64())),
            started: Instant::now(),
            rows_before: progress.rows_done(),
            seen: (0, 0),
            saved: None,
            scenario,
            options,
            folder,
        };
        match folder.map(Folder::checkpoint).filter(|path| path.exists()) {
            Some(path) if options.resume => keeper.resume(&path)?,
            Some(path) => keeper.start_over(&path)?,
            None => {}
        }
        progress.set_resumable(folder.is_some());
        Ok(keeper)
    }

    /// Reads a checkpoint's label, and what it cost.
    fn open(&self, path: &Path) -> Result<(Tape, Effort)> {
        let refuse =
            |cause: &str| Error::Refused(format!("cannot resume from {}: {cause}", path.display()));
        let mut tape =
            Tape::reading(FrameReader::open(path).map_err(|cause| refuse(&cause.to_string()))?);
        let found = tape.pass(Label::default())?;
        let difference = match &self.label {
            own if *own == found => {
                return tape.pass(Effort::default()).map(|effort| (tape, effort));
            }
            own if own.version != found.version => format!("{} wrote it", found.version),
            own if own.scenario != found.scenario => {
                "it is of another scenario, or of another --set, --only or --sample".into()
            }
            _ => "it had another --bracket, --seeds or --dump-rows".into(),
        };
        Err(refuse(&format!(
            "{difference}. Leave out --resume to start over"
        )))
    }

    fn resume(&mut self, path: &Path) -> Result<()> {
        let (mut tape, effort) = self.open(path)?;
        self.effort = Effort {
            resumes: effort.resumes + 1,
            ..effort
        };
        self.options.progress.set_stage("reading the checkpoint");
        self.options.progress.advance(effort.rows_simulated).ok();
        self.saved = Some(tape.pass((0, 0))?);
        self.persist(&mut tape)?;
        self.tape = Some(tape);
        Ok(())
    }

    /// Removes the checkpoint of an earlier run, unless it is worth resuming or is none at all.
    fn start_over(&self, path: &Path) -> Result<()> {
        if !is_checkpoint(path) {
            return Err(Error::Refused(format!(
                "{} is in the way, and is no checkpoint that can be read. Move it, or choose another --out",
                path.display()
            )));
        }
        if let Ok((_, effort)) = self.open(path)
            && effort.wall_seconds >= PRECIOUS
        {
            return Err(Error::Refused(format!(
                "{} holds {} of this run. Add --resume, or delete it to start over",
                path.display(),
                HumanDuration(Duration::from_secs_f64(effort.wall_seconds))
            )));
        }

        let frames = FrameReader::open(path).map_err(Error::writing(path))?;
        let writer = Tape::reading(frames).pass(Label::default())?.version;
        if writer != self.label.version {
            self.options.progress.note(format!(
                "note: {} is discarded, since {writer} wrote it and no other release can resume it",
                path.display()
            ));
        }
        unless_missing(std::fs::remove_file(path)).map_err(Error::writing(path))
    }

    fn persist(&mut self, tape: &mut Tape) -> Result<()> {
        tape.value(&mut self.trials)?;
        self.tables
            .iter_mut()
            .try_for_each(|tables| tables.persist(tape))
    }

    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// Up to now, with the engine that is running.
    fn effort(&self, engine: &EngineReport) -> Effort {
        Effort {
            wall_seconds: self.effort.wall_seconds + self.now(),
            rows_simulated: self.options.progress.rows_done() - self.rows_before,
            ..self.effort.with(engine)
        }
    }

    fn survey(&mut self, moment: &mut Moment) -> Result<Tape> {
        let mut tape = Tape::default();
        self.persist(&mut tape)?;
        moment.persist(&mut tape).map(|()| tape)
    }

    fn save(
        &mut self,
        folder: &Folder,
        survey: Tape,
        moment: &mut Moment,
        deadline: Option<f64>,
    ) -> Result<()> {
        let deadline = deadline.map(|seconds| self.started + Duration::from_secs_f64(seconds));
        let (place, mut effort) = (self.place(moment), self.effort(&moment.engine().report()));
        effort.checkpoints += 1;
        folder.replace_checkpoint(|file| {
            let mut tape = survey.writing(FrameWriter::new(file, &folder.checkpoint(), deadline));
            tape.pass(self.label.clone())?;
            tape.pass(effort)?;
            tape.pass(place)?;
            self.persist(&mut tape)?;
            moment.persist(&mut tape)?;
            tape.finish()
        })?;
        (self.saved, self.effort.checkpoints) = (Some(place), effort.checkpoints);
        Ok(())
    }

    fn place(&self, moment: &Moment) -> (usize, usize) {
        (self.trials.len(), moment.layouts_finished())
    }

    /// A run goes on without a checkpoint that it has no room for.
    fn save_if_affordable(&mut self, folder: &Folder, moment: &mut Moment) -> Result<()> {
        let (began, survey) = (self.now(), self.survey(moment)?);
        let bytes = survey.bytes(moment.scenario().row_bits);
        // The spill file or the result may need the same disk.
        let has_room = || {
            folder
                .checkpoint()
                .parent()
                .and_then(|disk| fs4::available_space(disk).ok())
                .is_none_or(|free| 2 * bytes <= free)
        };
        let is_due = self.pace.affords(began, bytes) && has_room();
        let attempt =
            match is_due.then(|| self.save(folder, survey, moment, self.pace.deadline(began))) {
                None => Attempt::NotMade,
                Some(Err(Error::Write { source, .. })) if source.kind() == ErrorKind::TimedOut => {
                    Attempt::GivenUp(bytes)
                }
                Some(Err(error @ Error::Write { .. })) => {
                    self.options
                        .progress
                        .note(format!("warning: {error}; the run goes on"));
                    Attempt::NotMade
                }
                Some(saved) => saved.map(|()| Attempt::Saved(bytes))?,
            };
        self.pace.looked(began, self.now(), attempt);
        self.effort.checkpoint_seconds += self.now() - began;
        Ok(())
    }

    /// Runs the next trial, unless an earlier sitting finished it.
    pub fn trial(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<(Vec<Quantities>, EngineReport)>,
    ) -> Result<Vec<Quantities>> {
        if self.trials_asked == self.trials.len() {
            self.in_trial = true;
            let (found, engine) = run(self)?;
            (self.in_trial, self.effort) = (false, self.effort.with(&engine));
            self.trials.push(found);
        }
        self.trials_asked += 1;
        Ok(self.trials[self.trials_asked - 1].clone())
    }

    /// An interruption that leaves a checkpoint is only a stop.
    pub fn explain(&self, error: Error) -> Error {
        match (error, self.folder.filter(|_| self.saved.is_some())) {
            (Error::Interrupted, Some(folder)) => Error::Stopped(format!(
                "stopped; add --resume to go on from {}",
                folder.checkpoint().display()
            )),
            (error, _) => error,
        }
    }

    /// Completes the end tables, and accounts for all the sittings.
    pub fn finish(mut self, engine: EngineReport) -> Result<Manifest> {
        self.tables.take().map(EndTables::finish).transpose()?;
        let all = self.effort(&engine);
        let engine = EngineReport {
            seconds: all.engine_seconds,
            rows_sorted: all.rows_sorted,
            ..engine
        };
        let wall = Duration::from_secs_f64(all.wall_seconds);
        Ok(Manifest {
            checkpoints: all.checkpoints,
            checkpoint_seconds: all.checkpoint_seconds,
            resumes: all.resumes,
            ..Manifest::new(self.scenario, engine, all.rows_simulated, wall)
        })
    }
}

impl Observer for Keeper<'_> {
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        engine: &mut dyn Engine,
    ) -> Result<()> {
        let tables = self.tables.as_mut().filter(|_| !self.in_trial);
        tables.map_or(Ok(()), |tables| tables.table_at_end(layout, table, engine))
    }

    fn resumed(&mut self) -> Option<Tape> {
        self.tape.take()
    }

    fn between_steps(&mut self, moment: &mut Moment) -> Result<()> {
        let Some(folder) = self.folder else {
            return Ok(());
        };
        if self.options.progress.is_stopping() {
            self.options.progress.set_stage("writing a checkpoint");
            let survey = self.survey(moment)?;
            self.save(folder, survey, moment, None)?;
            return Err(Error::Interrupted);
        }
        let place = self.place(moment);
        let layout_ended = std::mem::replace(&mut self.seen, place) != place;
        match self.pace.should_look(self.now(), layout_ended) {
            true => self.save_if_affordable(folder, moment),
            false => Ok(()),
        }
    }

    fn salvage(&mut self, moment: &mut Moment) {
        let is_ahead = self.saved < Some(self.place(moment));
        let Some(folder) = self.folder.filter(|_| is_ahead) else {
            return;
        };
        self.tables
            .iter_mut()
            .for_each(|tables| tables.truncate(moment.layouts_finished()));
        // The failure that led here is the one to report.
        _ = self
            .survey(moment)
            .and_then(|survey| self.save(folder, survey, moment, None));
    }
}
