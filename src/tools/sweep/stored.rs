//! Finds a sweep's runs by what they hold, when they cannot be found by name.
//!
//! A run's folder is named for a hash of the release, the scenario and any replayed rows. That name
//! cannot be worked out again by a later release, or once the replayed files have moved.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rayon::prelude::*;

use super::definition::Definition;
use super::{RUNS_FOLDER, Shard, Sweep};
use crate::run::plan_identity;
use crate::{Outcome, Plan, Replayed};

/// The runs of a sweep's simulations, all by one release.
#[derive(Debug)]
pub struct StoredRuns {
    /// The release that made them.
    pub version: String,
    /// For each simulation, its folder within the sweep's, if it was finished.
    pub names: Vec<Option<String>>,
    /// Whether every simulation that has valid settings was finished.
    pub is_complete: bool,
}

/// Whether a run must have replayed the same rows as the files hold today.
#[derive(Clone, Copy, PartialEq)]
pub enum ReplayedRows {
    Compared,
    /// Any rows will do, because the files cannot be read.
    Ignored,
}

/// A finished run that has been read from a sweep's folder.
struct FinishedRun {
    /// Its folder within the sweep's.
    name: String,
    outcome: Outcome,
}

impl StoredRuns {
    /// Matches each of a sweep's simulations to the run that the release `version` made of it.
    pub fn find(sweep: &Sweep, version: &str, rows: ReplayedRows) -> Self {
        let runs = run_names_by_identity(&sweep.folder, version, rows);

        let mut names = Vec::new();
        let mut lacks_a_run = false;
        for simulation in &sweep.simulations {
            let Ok(plan) = sweep.compile(&simulation.overrides) else {
                names.push(None);
                continue;
            };

            // Two runs that match can differ only in their rows, and nothing tells which is wanted.
            let matching = runs.get(&identity(plan, rows));
            if let Some([name]) = matching.map(Vec::as_slice) {
                names.push(Some(name.clone()));
            } else {
                names.push(None);
                lacks_a_run = true;
            }
        }

        let is_complete = !lacks_a_run && names.iter().any(Option::is_some);
        Self {
            version: version.to_owned(),
            names,
            is_complete,
        }
    }

    /// Counts the finished simulations of a shard.
    pub fn count_finished(&self, shard: Shard) -> usize {
        (0..self.names.len())
            .filter(|&index| shard.holds(index) && self.names[index].is_some())
            .count()
    }
}

/// Finds a run's record of the files that it replayed, such that the sweep's scenario compiles with it.
pub fn replayed_files(folder: &Path, definition: &Definition) -> Option<Replayed> {
    finished_runs(folder, &definition.version)
        .filter_map(|run| run.outcome.manifest.replayed)
        .find_first(|replayed| {
            definition
                .compile_base_without_files(replayed.clone())
                .is_ok()
        })
}

/// Names the runs that one release left in a sweep's folder, under the [`identity`] of each.
fn run_names_by_identity(
    folder: &Path,
    version: &str,
    rows: ReplayedRows,
) -> HashMap<String, Vec<String>> {
    let identify = |run: FinishedRun| {
        let sample = run.outcome.manifest.sample.unwrap_or(1);
        let plan = run.outcome.plan.sample(sample).ok()?;
        Some((identity(plan, rows), run.name))
    };
    let identified: Vec<_> = finished_runs(folder, version)
        .filter_map(identify)
        .collect();

    let mut names = HashMap::<String, Vec<String>>::new();
    for (identity, name) in identified {
        names.entry(identity).or_default().push(name);
    }
    names
}

/// Reads the runs that one release left in a sweep's folder, in the order of their names. Whatever
/// cannot be read as a result is passed over.
fn finished_runs(folder: &Path, version: &str) -> impl ParallelIterator<Item = FinishedRun> {
    let mut names = Vec::new();
    if let Ok(entries) = fs::read_dir(folder.join(RUNS_FOLDER)) {
        for entry in entries.flatten() {
            names.push(format!("{RUNS_FOLDER}/{}", entry.file_name().display()));
        }
    }
    names.sort();

    names.into_par_iter().filter_map(move |name| {
        let outcome = Outcome::read(folder.join(&name), &[]).ok()?;
        (outcome.manifest.version == version).then_some(FinishedRun { name, outcome })
    })
}

/// A hash of what a plan simulates. This release hashes both the sweep's plans and the runs', so
/// equal ones match, whichever release named the folders.
fn identity(mut plan: Plan, rows: ReplayedRows) -> String {
    if rows == ReplayedRows::Ignored {
        plan.replayed = None;
    }
    plan_identity(&plan)
}
