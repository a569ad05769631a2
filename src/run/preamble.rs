//! The start of a checkpoint: which run it is of, and what that run has cost so far.

use std::path::Path;
use std::time::Duration;

use indicatif::HumanDuration;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Options;
use crate::base::text::hex;
use crate::checkpoint::{Archive, FrameReader};
use crate::engine::EngineReport;
use crate::formats::policy::Policies;
use crate::output::results::folder::{is_checkpoint, unless_missing};
use crate::plan::Plan;
use crate::{Error, Progress, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A checkpoint with this many seconds of work is not thrown away for want of `--resume`.
const PRECIOUS_SECONDS: f64 = 60.0;
/// In a label's options, this goes before the hash of any policies that were given.
const POLICIES: &str = " policies ";

/// Gives a hash of all that a plan's results depend on. Comments and spelling do not count.
pub fn plan_identity(plan: &Plan) -> String {
    let layouts: Vec<&String> = plan.layouts.iter().map(|layout| &layout.name).collect();
    let parts = serde_json::json!([
        VERSION,
        plan.whole().spec,
        layouts,
        plan.sample.asked(),
        plan.replayed
    ]);
    hex(&Sha256::digest(parts.to_string()))
}

/// Says which run a checkpoint is of. It comes first, and later versions must be able to read it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Label {
    version: String,
    /// The plan's [identity](plan_identity).
    scenario: String,
    /// The options that change what is written, and any policies that were given.
    options: String,
}

impl Label {
    /// The label of this run's checkpoints.
    pub fn new(plan: &Plan, options: &Options, policies: &Policies) -> Result<Self> {
        let seeds = options.seeds.max(1);
        let mut options = format!("{} {seeds} {}", options.bracket, options.dump_rows);
        if let Some(identity) = policies.identity()? {
            options += POLICIES;
            options += &identity;
        }
        Ok(Self {
            version: format!("clustersim {VERSION}"),
            scenario: plan_identity(plan),
            options,
        })
    }

    /// Opens a checkpoint, which must have this label, and reads what it has cost.
    pub fn open(&self, path: &Path) -> Result<(Archive, Effort)> {
        let refuse = |cause: String| {
            Error::Refused(format!("cannot resume from {}: {cause}", path.display()))
        };
        let frames = FrameReader::open(path).map_err(|cause| refuse(cause.to_string()))?;
        let mut archive = Archive::reading(frames);

        let found = archive.pass(Self::default())?;
        if found != *self {
            let difference = self.difference_from(&found);
            return Err(refuse(format!(
                "{difference}. Leave out --resume to start over"
            )));
        }
        let effort = archive.pass(Effort::default())?;
        Ok((archive, effort))
    }

    /// Removes the checkpoint of an earlier run, so that this one can start over. It refuses if
    /// that is worth resuming, or is no checkpoint at all.
    pub fn discard(&self, path: &Path, progress: &Progress) -> Result<()> {
        if !is_checkpoint(path) {
            return Err(Error::Refused(format!(
                "{} is in the way, and is no checkpoint that can be read. Move it, or choose another --out",
                path.display()
            )));
        }
        if let Ok((_, effort)) = self.open(path)
            && effort.wall_seconds >= PRECIOUS_SECONDS
        {
            return Err(Error::Refused(format!(
                "{} holds {} of this run. Add --resume, or delete it to start over",
                path.display(),
                HumanDuration(Duration::from_secs_f64(effort.wall_seconds))
            )));
        }

        let frames = FrameReader::open(path).map_err(Error::writing(path))?;
        let writer = Archive::reading(frames).pass(Self::default())?.version;
        if writer != self.version {
            progress.note(format!(
                "note: {} is discarded, since {writer} wrote it and no other release can resume it",
                path.display()
            ));
        }
        unless_missing(std::fs::remove_file(path)).map_err(Error::writing(path))
    }

    /// How a checkpoint with another label differs from this run, in the user's terms.
    fn difference_from(&self, found: &Self) -> String {
        if self.version != found.version {
            format!("{} wrote it", found.version)
        } else if self.scenario != found.scenario {
            "it is of another scenario, or of another --set, --only or --sample".to_owned()
        } else if self.policies() != found.policies() {
            "it ran under other policies".to_owned()
        } else {
            "it had another --bracket, --seeds or --dump-rows".to_owned()
        }
    }

    /// The hash of the policies that were given, if any were.
    fn policies(&self) -> Option<&str> {
        self.options.split_once(POLICIES).map(|(_, hash)| hash)
    }
}

/// What a run has cost, over all its *sittings*: the first, and one more for each resume.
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
    /// The same, with the work of one more engine.
    pub fn with(self, engine: &EngineReport) -> Self {
        Self {
            engine_seconds: self.engine_seconds + engine.seconds,
            rows_sorted: self.rows_sorted + engine.rows_sorted,
            ..self
        }
    }
}
