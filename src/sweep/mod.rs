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

mod flips;
mod grid;
mod merge;
mod plot;
mod slurm;
mod table;
mod workers;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::flips::Flip;
pub use self::grid::{Axis, Shard};
use self::grid::{Point, SEED};
pub use self::merge::{Gap, Merged};
pub use self::slurm::{Slurm, Submission};
pub use self::workers::{Tally, Workers};
use crate::results::{folder, only_prices};
use crate::{Error, Result, Scenario};

const PLAN: &str = "sweep.json";
const RUNS: &str = "runs";
/// Starts the name of a file that is still being written.
const DRAFT: &str = ".clustersim-";

/// All that defines a sweep. It holds the scenario's text, so that a queued job sees no later edit.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Plan {
    path: String,
    text: String,
    overrides: Vec<String>,
    only: Option<Vec<String>>,
    sample: u64,
    axes: Vec<Axis>,
}

impl Plan {
    fn read(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(PLAN))?)?)
    }
}

/// A grid of points, and the folder that holds their results.
#[derive(Debug)]
pub struct Sweep {
    plan: Plan,
    folder: PathBuf,
    base: Scenario,
    points: Vec<Point>,
    /// The settings of each simulation, with the points that only price it differently.
    simulations: IndexMap<Vec<String>, Vec<usize>>,
}

impl Sweep {
    /// Plans a sweep. In the folder of an earlier one, it keeps the simulations that they share.
    pub fn new(scenario: &Scenario, mut axes: Vec<Axis>, folder: impl AsRef<Path>) -> Result<Self> {
        if axes.iter().all(|axis| axis.path != SEED) {
            axes.push(Axis::seeds(scenario.seed(), 1));
        }
        let (source, layouts) = (&scenario.source, &scenario.layouts);
        let path = std::path::absolute(&source.path).map(|path| path.display().to_string());
        let names = || layouts.iter().map(|layout| layout.name.clone()).collect();
        let plan = Plan {
            path: path.unwrap_or_else(|_| source.path.clone()),
            text: source.text.clone(),
            overrides: source.overrides.clone(),
            only: (layouts.len() < scenario.file.layout.len()).then(names),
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

    /// Takes up the sweep that was last planned in a folder.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let plan = Plan::read(folder.as_ref()).map_err(|cause| {
            let path = folder.as_ref().join(PLAN);
            Error::Refused(format!(
                "cannot read {}: {cause}; is this the folder of a sweep?",
                path.display()
            ))
        })?;
        let base = Scenario::parse(&plan.text, &plan.path, &plan.overrides)?;
        Self::planned(plan, base, folder.as_ref())
    }

    fn planned(plan: Plan, base: Scenario, folder: &Path) -> Result<Self> {
        let points = grid::points(&plan.axes)?;
        let mut sweep =
            Self { plan, folder: folder.into(), base, points, simulations: IndexMap::new() };
        for (index, point) in sweep.points.iter().enumerate() {
            let settings = sweep.settings(point).filter(|setting| !only_prices(setting)).collect();
            sweep.simulations.entry(settings).or_default().push(index);
        }
        Ok(sweep)
    }

    /// Makes the folder and puts the plan in it, unless it is in use for something else.
    fn save(&self) -> Result<()> {
        let is_draft =
            |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(DRAFT);
        let prepare = || {
            fs::create_dir_all(&self.folder)?;
            let is_empty = fs::read_dir(&self.folder)?.flatten().all(|entry| is_draft(&entry));
            match Plan::read(&self.folder) {
                Err(_) if !is_empty => {
                    Err(io::Error::other("it holds other files; choose another --out"))
                }
                saved => Ok(saved.ok()),
            }
        };
        let saved = prepare().map_err(|cause| {
            Error::Refused(format!("cannot write a sweep to {}: {cause}", self.folder.display()))
        })?;
        match saved.is_some_and(|saved| saved == self.plan) {
            true => Ok(()),
            false => self.write_text(PLAN, &format!("{:#}\n", serde_json::json!(self.plan))),
        }
    }

    /// A reader sees the whole of the earlier file, or of the new one.
    fn write(&self, name: &str, fill: impl FnOnce(File, &Path) -> Result<()>) -> Result<()> {
        let (path, mut builder) = (self.folder.join(name), tempfile::Builder::new());
        // The library's own files are private, and a result is not.
        let draft = builder.prefix(DRAFT).make_in(&self.folder, |path| File::create_new(path));
        let (file, draft) = draft.map_err(Error::writing(&path))?.into_parts();
        fill(file, &path)?;
        let parent = path.parent().map_or(Ok(()), fs::create_dir_all);
        parent.and_then(|()| Ok(draft.persist(&path)?)).map_err(Error::writing(&path))
    }

    fn write_text(&self, name: &str, text: &str) -> Result<()> {
        self.write(name, |mut file, path| {
            let written = file.write_all(text.as_bytes());
            written.and_then(|()| file.sync_all()).map_err(Error::writing(path))
        })
    }

    /// Those of the whole sweep, and then the point's own.
    fn settings(&self, point: &Point) -> impl Iterator<Item = String> {
        let own = self.plan.axes.iter().zip(point).map(|(axis, &value)| axis.setting(value));
        self.plan.overrides.iter().cloned().chain(own)
    }

    fn scenario(&self, settings: Vec<String>) -> Result<Scenario> {
        let scenario = self.base.rewritten(self.plan.text.clone(), settings)?;
        let kept = self.plan.only.iter().try_fold(scenario, |scenario, names| scenario.only(names));
        kept?.sample(self.plan.sample)
    }

    fn simulation(&self, index: usize) -> Result<Simulation> {
        let scenario = self.scenario(self.simulations.keys()[index].clone())?;
        let name = format!("{RUNS}/{}", &scenario.identity()[..16]);
        Ok(Simulation { folder: self.folder.join(&name), name, scenario })
    }

    fn survey(&self, shard: Shard) -> Survey {
        let own = (0..self.simulations.len()).into_par_iter().filter(|&index| shard.holds(index));
        let look = |index| (index, self.simulation(index).map(|own| (own.is_finished(), own.name)));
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
        format!("warning: with {}: {error}", self.simulations.keys()[simulation].join(" "))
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
    scenario: Scenario,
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

impl Scenario {
    /// The seed of its rows.
    pub fn seed(&self) -> i64 {
        self.file.seed
    }
}
