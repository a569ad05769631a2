//! Runs a scenario over a grid of settings and seeds.
//!
//! An [`Axis`] is a setting with the values that it takes, and a *point* of the grid has one value
//! of each axis. Points that differ only in prices share one *simulation*. Each simulation leaves a
//! *run*: an ordinary result folder, under `runs/`.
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

mod definition;
mod files;
mod flips;
mod grid;
mod merge;
mod plot;
mod shard;
mod simulation;
mod slurm;
mod stored;
mod table;
mod workers;

use std::path::{Path, PathBuf};

use self::definition::{DEFINITION_FILE, Definition};
pub use self::flips::SweepFlip;
pub use self::grid::Axis;
use self::grid::Point;
pub use self::merge::{Gap, Merged};
pub use self::shard::Shard;
use self::simulation::Simulation;
pub use self::slurm::{Slurm, Submission};
use self::stored::{ReplayedRows, StoredRuns};
pub use self::workers::{Tally, Workers};
use crate::spec::Override;
use crate::{Error, Plan, Result, Spec};

/// The folder, within a sweep's, that holds the result folder of each simulation.
const RUNS_FOLDER: &str = "runs";
const THIS_RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A grid of points, and the folder that holds their results.
#[derive(Debug)]
pub struct Sweep {
    definition: Definition,
    folder: PathBuf,
    /// The scenario before any axis is applied. All simulations share the files that it has read.
    base: Plan,
    points: Vec<Point>,
    simulations: Vec<Simulation>,
    /// The runs of a sweep that cannot be continued, because another release began it or its replayed
    /// files are gone. Read it through [`Self::stored_runs`].
    stored: Option<StoredRuns>,
}

impl Sweep {
    /// Plans a sweep. In the folder of an earlier one, it keeps the simulations that they share.
    pub fn new(plan: &Plan, mut axes: Vec<Axis>, folder: impl AsRef<Path>) -> Result<Self> {
        // The table always has a column for the seed.
        if !axes.iter().any(Axis::is_seed) {
            axes.push(Axis::seeds(plan, 1));
        }

        let definition = Definition::new(plan, axes);
        let sweep = Self::from_definition(definition, plan.clone(), folder.as_ref())?;
        sweep.check_any_point_is_valid()?;
        Ok(sweep)
    }

    /// Takes up the sweep that was last planned in a folder. If another release finished it, it has
    /// that release's results. If that release left it unfinished, [`Self::run`] starts it anew.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let mut definition = Definition::read(folder).map_err(|cause| {
            Error::Refused(format!(
                "cannot read {}: {cause}; is this the folder of a sweep?",
                folder.join(DEFINITION_FILE).display()
            ))
        })?;
        let base = match definition.compile_base() {
            Ok(base) => base,
            Err(error) => return Self::open_without_files(definition, folder).ok_or(error),
        };

        let begun_by = std::mem::replace(&mut definition.version, THIS_RELEASE.into());
        let mut sweep = Self::from_definition(definition, base, folder)?;
        if begun_by != THIS_RELEASE {
            sweep.stored = Some(StoredRuns::find(&sweep, &begun_by, ReplayedRows::Compared));
        }
        Ok(sweep)
    }

    /// The folder that holds the sweep's definition, its runs, its table and its plots.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Opens a finished sweep from what its runs recorded of the files that they replayed, for when
    /// those files cannot be read. Gives `None` if any simulation has no run.
    fn open_without_files(definition: Definition, folder: &Path) -> Option<Self> {
        let replayed = stored::replayed_files(folder, &definition)?;
        let base = definition.compile_base_without_files(replayed).ok()?;
        let mut sweep = Self::from_definition(definition, base, folder).ok()?;

        let stored = StoredRuns::find(&sweep, &sweep.definition.version, ReplayedRows::Ignored);
        // A point may be invalid only for want of its files, so here every one needs a run.
        if stored.names.contains(&None) {
            return None;
        }
        sweep.stored = Some(stored);
        Some(sweep)
    }

    /// Lists the points of a definition's grid, and groups them into simulations.
    fn from_definition(definition: Definition, base: Plan, folder: &Path) -> Result<Self> {
        let points = grid::points(&definition.axes)?;
        let simulations = simulation::group_points(&definition, &points);
        Ok(Self {
            definition,
            folder: folder.into(),
            base,
            points,
            simulations,
            stored: None,
        })
    }

    /// Fails with the first point's error if no point makes a valid scenario. Such a mistake is the
    /// whole sweep's, whereas one that spoils only some points is reported in the table.
    fn check_any_point_is_valid(&self) -> Result<()> {
        let compile = |point: &Point| self.compile(&self.definition.overrides_at(point));
        if !self.points.iter().any(|point| compile(point).is_ok()) {
            compile(&self.points[0])?;
        }
        Ok(())
    }

    /// Compiles the scenario under these overrides, with the sweep's layouts and at its sample.
    fn compile(&self, overrides: &[Override]) -> Result<Plan> {
        // The base's own spec will not do to start from, as it has the sweep's prices in it.
        let spec = Spec::parse(&self.definition.text, &self.base.source().path, overrides)?;

        let mut plan = self.base.recompile_unedited(spec)?;
        if let Some(layout_names) = &self.definition.only {
            plan = plan.only(layout_names)?;
        }
        plan.sample(self.definition.sample)
    }

    /// The runs that were found by their contents when the sweep was opened, if they still make the
    /// table. They stop doing so once some process starts the sweep anew and saves its definition.
    fn stored_runs(&self) -> Option<&StoredRuns> {
        let stored = self.stored.as_ref()?;
        let saved = Definition::read(&self.folder).ok()?;
        (saved.version == stored.version).then_some(stored)
    }

    /// The stored runs, if they leave nothing to simulate.
    fn complete_stored_runs(&self) -> Option<&StoredRuns> {
        self.stored_runs().filter(|stored| stored.is_complete)
    }
}
