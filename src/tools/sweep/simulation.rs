//! The simulations that a sweep's points need, where each keeps its result, and which are finished.

use std::collections::HashSet;
use std::path::PathBuf;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::definition::Definition;
use super::grid::Point;
use super::{RUNS_FOLDER, Shard, Sweep};
use crate::output::results::folder::MANIFEST;
use crate::output::results::only_prices;
use crate::run::plan_identity;
use crate::spec::Override;
use crate::{Error, Plan, Result};

/// How many hexadecimal digits of a plan's hash name the folder of its run.
const RUN_NAME_DIGITS: usize = 16;

/// One simulation, which serves all the points that differ only in how they price it.
#[derive(Debug)]
pub struct Simulation {
    /// The overrides that bear on what is simulated. Those that only set prices are left out.
    pub overrides: Vec<Override>,
    /// The indexes of its points in the grid.
    pub points: Vec<usize>,
}

impl Simulation {
    /// Names the simulation to the user, by its overrides.
    pub fn label(&self) -> String {
        Override::spell_all(&self.overrides).join(" ")
    }

    /// Tells the user that the simulation is invalid, or has failed.
    pub fn warning(&self, error: &Error) -> String {
        format!("warning: with {}: {error}", self.label())
    }
}

/// Groups the points of a grid into simulations, in the order of their first points.
pub fn group_points(definition: &Definition, points: &[Point]) -> Vec<Simulation> {
    let mut groups = IndexMap::<Vec<Override>, Vec<usize>>::new();
    for (index, point) in points.iter().enumerate() {
        let mut overrides = definition.overrides_at(point);
        overrides.retain(|setting| !only_prices(setting));
        groups.entry(overrides).or_default().push(index);
    }

    groups
        .into_iter()
        .map(|(overrides, points)| Simulation { overrides, points })
        .collect()
}

/// The result folder of a simulation, which may not exist yet. It is named for a hash of what is
/// simulated, so that any sweep in the same folder that needs the result finds it.
pub struct RunFolder {
    /// Its path within the sweep's folder, as the table gives it.
    pub name: String,
    pub path: PathBuf,
}

impl RunFolder {
    pub fn is_finished(&self) -> bool {
        self.path.join(MANIFEST).exists()
    }

    /// The file, within the sweep's folder, that says why the simulation last failed.
    pub fn failure_file(&self) -> String {
        format!("{}.failed", self.name)
    }
}

/// How far the simulations of a shard have got.
#[derive(Default)]
pub struct Survey {
    /// The indexes of the simulations that are still to be run.
    pub pending: Vec<usize>,
    /// How many need no run, because they are finished or share the run of a pending one.
    pub finished: usize,
    /// A warning for each simulation whose overrides make no valid scenario.
    pub invalid: Vec<String>,
}

impl Survey {
    /// How many simulations the shard has.
    pub fn total(&self) -> usize {
        self.pending.len() + self.finished + self.invalid.len()
    }
}

impl Sweep {
    /// The folder for the result of a simulation that has been compiled to `plan`.
    pub(super) fn run_folder(&self, plan: &Plan) -> RunFolder {
        let name = format!("{RUNS_FOLDER}/{}", &plan_identity(plan)[..RUN_NAME_DIGITS]);
        RunFolder {
            path: self.folder.join(&name),
            name,
        }
    }

    /// Compiles a simulation to learn the folder of its run. Fails if it makes no valid scenario.
    pub(super) fn locate_run(&self, simulation: &Simulation) -> Result<RunFolder> {
        let plan = self.compile(&simulation.overrides)?;
        Ok(self.run_folder(&plan))
    }

    /// Finds which of a shard's simulations are finished, pending or invalid.
    pub(super) fn survey(&self, shard: Shard) -> Survey {
        let indexes: Vec<usize> = (0..self.simulations.len())
            .filter(|&index| shard.holds(index))
            .collect();
        let runs: Vec<Result<RunFolder>> = indexes
            .par_iter()
            .map(|&index| self.locate_run(&self.simulations[index]))
            .collect();

        let mut survey = Survey::default();
        let mut seen_names = HashSet::new();
        for (index, run) in indexes.into_iter().zip(runs) {
            let run = match run {
                Ok(run) => run,
                Err(error) => {
                    survey.invalid.push(self.simulations[index].warning(&error));
                    continue;
                }
            };

            // Two spellings of a value have one folder, and only the first of them is run.
            let is_first_spelling = seen_names.insert(run.name.clone());
            if is_first_spelling && !run.is_finished() {
                survey.pending.push(index);
            } else {
                survey.finished += 1;
            }
        }
        survey
    }
}
