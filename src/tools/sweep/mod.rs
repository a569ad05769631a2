//! Runs a scenario over a grid of settings and seeds.
//!
//! A sweep lives in a folder, so any number of processes can each [run](Sweep::run) a [`Shard`] of it,
//! before one [merges](Sweep::merge) what they found.
//!
//! ```no_run
//! use clustersim::sweep::{Shard, Sweep, Workers};
//!
//! let scenario = clustersim::Scenario::read("orders.toml", &[])?;
//! let axes = vec!["prices.credit=2,3,4".parse()?, "load.0.writers=1,8".parse()?];
//! let sweep = Sweep::new(&scenario, axes, "results/orders-sweep")?;
//! sweep.run(Shard::ALL, &Workers::default())?;
//! println!("{}", sweep.merge()?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod files;
mod flips;
mod grid;
mod merge;
mod plot;
mod slurm;
mod stored;
mod table;
mod workers;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::flips::Flip;
pub use self::grid::{Axis, Shard};
use self::grid::{Point, SEED};
pub use self::merge::{Gap, Merged};
pub use self::slurm::{Slurm, Submission};
use self::stored::{ReplayedRows, StoredRuns};
pub use self::workers::{Tally, Workers};
use crate::output::results::{folder, only_prices};
use crate::{Error, Plan, Replayed, Result};

const PLAN: &str = "sweep.json";
const RUNS: &str = "runs";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// All that defines a sweep. It holds the scenario's text, so that a queued job sees no later edit.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct SweepPlan {
    /// The release whose simulations make the table. Those of two releases never share one.
    #[serde(default = "first_release")]
    version: String,
    path: String,
    text: String,
    overrides: Vec<String>,
    only: Option<Vec<String>>,
    sample: u64,
    axes: Vec<Axis>,
}

/// It did not name itself in its plans.
fn first_release() -> String {
    "0.1.0".into()
}

impl SweepPlan {
    /// With a record of what was `replayed`, it reads no files, and can be priced but not run.
    fn scenario(&self, replayed: Option<Replayed>) -> Result<Plan> {
        Plan::remembered(&self.text, &self.path, &self.overrides, replayed)
    }

    fn read(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(PLAN))?)?)
    }
}

/// A grid of points, and the folder that holds their results.
#[derive(Debug)]
pub struct Sweep {
    plan: SweepPlan,
    folder: PathBuf,
    base: Plan,
    points: Vec<Point>,
    /// The settings of each simulation, with the points that only price it differently.
    simulations: IndexMap<Vec<String>, Vec<usize>>,
    /// Only for a sweep that this release cannot go on with. See [`Self::stored_runs`].
    stored: Option<StoredRuns>,
}

impl Sweep {
    /// Plans a sweep. In the folder of an earlier one, it keeps the simulations that they share.
    pub fn new(scenario: &Plan, mut axes: Vec<Axis>, folder: impl AsRef<Path>) -> Result<Self> {
        if axes.iter().all(|axis| axis.path != SEED) {
            axes.push(Axis::seeds(scenario.seed(), 1));
        }

        let source = &scenario.source;
        let path = std::path::absolute(&source.path).map(|path| path.display().to_string());
        let names: Vec<_> = scenario
            .layouts
            .iter()
            .map(|layout| layout.name.clone())
            .collect();
        let plan = SweepPlan {
            version: VERSION.into(),
            path: path.unwrap_or_else(|_| source.path.clone()),
            text: source.text.clone(),
            overrides: source.overrides.clone(),
            only: (names.len() < scenario.spec.layout.len()).then_some(names),
            sample: scenario.sample.asked().unwrap_or(1),
            axes,
        };
        let sweep = Self::planned(plan, scenario.clone(), folder.as_ref())?;

        // A mistake that spoils every point is no point's own.
        let is_valid = |point: &Point| sweep.scenario(sweep.settings(point).collect()).map(drop);
        if !sweep.points.iter().any(|point| is_valid(point).is_ok()) {
            is_valid(&sweep.points[0])?;
        }
        Ok(sweep)
    }

    /// Takes up the sweep that was last planned in a folder. If another release finished it, it has
    /// that release's results. If that release left it unfinished, [`Self::run`] starts it anew.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let mut plan = SweepPlan::read(folder).map_err(|cause| {
            Error::Refused(format!(
                "cannot read {}: {cause}; is this the folder of a sweep?",
                folder.join(PLAN).display()
            ))
        })?;
        let base = match plan.scenario(None) {
            Ok(base) => base,
            Err(error) => return Self::open_without_files(plan, folder).ok_or(error),
        };

        let planned_by = std::mem::replace(&mut plan.version, VERSION.into());
        let mut sweep = Self::planned(plan, base, folder)?;
        if planned_by != VERSION {
            sweep.stored = Some(StoredRuns::find(
                &sweep,
                &planned_by,
                ReplayedRows::Compared,
            ));
        }
        Ok(sweep)
    }

    /// A finished sweep does not need the files that it replayed.
    fn open_without_files(plan: SweepPlan, folder: &Path) -> Option<Self> {
        let base = plan
            .scenario(Some(stored::replayed_files(folder, &plan)?))
            .ok()?;
        let mut sweep = Self::planned(plan, base, folder).ok()?;

        let stored = StoredRuns::find(&sweep, &sweep.plan.version, ReplayedRows::Ignored);
        // A point may be invalid only for want of its files, so here every one needs a run.
        if stored.names.contains(&None) {
            return None;
        }
        sweep.stored = Some(stored);
        Some(sweep)
    }

    fn planned(plan: SweepPlan, base: Plan, folder: &Path) -> Result<Self> {
        let points = grid::points(&plan.axes)?;
        let simulations = IndexMap::new();
        let mut sweep = Self {
            plan,
            folder: folder.into(),
            base,
            points,
            simulations,
            stored: None,
        };

        for (index, point) in sweep.points.iter().enumerate() {
            let settings = sweep
                .settings(point)
                .filter(|setting| !only_prices(setting))
                .collect();
            sweep.simulations.entry(settings).or_default().push(index);
        }
        Ok(sweep)
    }

    /// The stored runs make the table until some process starts the sweep anew, and saves its plan.
    fn stored_runs(&self) -> Option<&StoredRuns> {
        let stored = self.stored.as_ref()?;
        let saved = SweepPlan::read(&self.folder).ok()?;
        (saved.version == stored.version).then_some(stored)
    }

    /// The stored runs, if they leave nothing to simulate.
    fn complete_stored_runs(&self) -> Option<&StoredRuns> {
        self.stored_runs().filter(|stored| stored.is_complete)
    }

    /// Those of the whole sweep, and then the point's own.
    fn settings(&self, point: &Point) -> impl Iterator<Item = String> {
        let own = self
            .plan
            .axes
            .iter()
            .zip(point)
            .map(|(axis, &value)| axis.setting(value));
        self.plan.overrides.iter().cloned().chain(own)
    }

    fn scenario(&self, settings: Vec<String>) -> Result<Plan> {
        let scenario = self.base.rewritten(self.plan.text.clone(), settings)?;
        let kept = self
            .plan
            .only
            .iter()
            .try_fold(scenario, |scenario, names| scenario.only(names));
        kept?.sample(self.plan.sample)
    }

    fn simulation(&self, index: usize) -> Result<Simulation> {
        let scenario = self.scenario(self.simulations.keys()[index].clone())?;
        let name = format!("{RUNS}/{}", &scenario.identity()[..16]);
        Ok(Simulation {
            folder: self.folder.join(&name),
            name,
            scenario,
        })
    }

    fn survey(&self, shard: Shard) -> Survey {
        let own = (0..self.simulations.len())
            .into_par_iter()
            .filter(|&index| shard.holds(index));
        let look = |index| {
            (
                index,
                self.simulation(index)
                    .map(|own| (own.is_finished(), own.name)),
            )
        };
        let (mut survey, mut names) = (Survey::default(), HashSet::new());
        for (index, found) in own.map(look).collect::<Vec<_>>() {
            // Two spellings of a value make one simulation.
            match found.map(|(is_finished, name)| !is_finished && names.insert(name)) {
                Ok(true) => survey.left.push(index),
                Ok(false) => survey.finished += 1,
                Err(error) => survey.invalid.push((index, error)),
            }
        }
        survey
    }

    fn warning(&self, simulation: usize, error: &Error) -> String {
        format!(
            "warning: with {}: {error}",
            self.simulations.keys()[simulation].join(" ")
        )
    }
}

/// Of a shard's simulations.
#[derive(Default)]
struct Survey {
    left: Vec<usize>,
    finished: usize,
    invalid: Vec<(usize, Error)>,
}

/// Its folder is named for what it simulates, so that any sweep that needs it finds it.
struct Simulation {
    scenario: Plan,
    /// Within the sweep's folder.
    name: String,
    folder: PathBuf,
}

impl Simulation {
    fn is_finished(&self) -> bool {
        self.folder.join(folder::MANIFEST).exists()
    }

    /// Within the sweep's folder, the file that says why it last failed.
    fn failure(&self) -> String {
        format!("{}.failed", self.name)
    }
}

impl Plan {
    /// The seed of its rows.
    pub fn seed(&self) -> i64 {
        self.spec.seed
    }
}
