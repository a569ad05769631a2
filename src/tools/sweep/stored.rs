//! Finds a sweep's runs by what they hold, when they cannot be found by name.
//!
//! A run's folder is named for a hash of the release, the scenario and any replayed rows. That name
//! cannot be worked out again by a later release, or once the replayed files have moved.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rayon::prelude::*;

use super::{RUNS, Shard, Sweep, SweepPlan};
use crate::{Outcome, Plan, Replayed};

/// The runs of a sweep's simulations, all by one release.
#[derive(Debug)]
pub struct StoredRuns {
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
    /// The files cannot be read.
    Ignored,
}

impl StoredRuns {
    pub fn find(sweep: &Sweep, version: &str, rows: ReplayedRows) -> Self {
        let identified: Vec<(String, String)> = outcomes(&sweep.folder, version)
            .filter_map(|(name, outcome)| {
                let sample = outcome.manifest.sample.unwrap_or(1);
                Some((identity(outcome.scenario.sample(sample).ok()?, rows), name))
            })
            .collect();
        let mut runs = HashMap::<String, Vec<String>>::new();
        for (identity, name) in identified {
            runs.entry(identity).or_default().push(name);
        }

        let mut names = Vec::new();
        let mut missing = 0;
        for settings in sweep.simulations.keys() {
            let Ok(scenario) = sweep.scenario(settings.clone()) else {
                names.push(None);
                continue;
            };
            // Two runs that match can differ only in their rows, and nothing tells which is wanted.
            match runs.get(&identity(scenario, rows)).map(Vec::as_slice) {
                Some([name]) => names.push(Some(name.clone())),
                _ => {
                    names.push(None);
                    missing += 1;
                }
            }
        }

        let is_complete = missing == 0 && names.iter().any(Option::is_some);
        Self {
            version: version.to_owned(),
            names,
            is_complete,
        }
    }

    /// Counts the finished simulations of a shard.
    pub fn finished(&self, shard: Shard) -> usize {
        let names = self.names.iter().enumerate();
        names
            .filter(|&(index, name)| name.is_some() && shard.holds(index))
            .count()
    }
}

/// What one of the plan's runs recorded of the files that it replayed.
pub fn replayed_files(folder: &Path, plan: &SweepPlan) -> Option<Replayed> {
    outcomes(folder, &plan.version)
        .filter_map(|(_, outcome)| outcome.manifest.replayed)
        .find_first(|replayed| plan.scenario(Some(replayed.clone())).is_ok())
}

/// The results that one release left in a sweep's folder, each with its name there.
fn outcomes(folder: &Path, version: &str) -> impl ParallelIterator<Item = (String, Outcome)> {
    let entries = fs::read_dir(folder.join(RUNS))
        .into_iter()
        .flatten()
        .flatten();
    let mut names: Vec<String> = entries
        .map(|entry| format!("{RUNS}/{}", entry.file_name().display()))
        .collect();
    names.sort();

    names.into_par_iter().filter_map(move |name| {
        let outcome = Outcome::read(folder.join(&name), &[]).ok()?;
        (outcome.manifest.version == version).then_some((name, outcome))
    })
}

/// This release hashes both the plan's scenario and the run's, so equal scenarios match.
fn identity(mut scenario: Plan, rows: ReplayedRows) -> String {
    if rows == ReplayedRows::Ignored {
        scenario.replayed = None;
    }
    scenario.identity()
}
