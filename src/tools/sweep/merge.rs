//! Gathers a sweep's results, prices each point, and writes the table and the plots.

use std::cmp::Reverse;
use std::{fmt, fs};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use super::flips::{self, SweepFlip};
use super::grid::SEED_PATH;
use super::stored::StoredRuns;
use super::{Sweep, THIS_RELEASE, plot, table};
use crate::base::text::plain;
use crate::output::results::only_prices;
use crate::{Error, Outcome, Result, Summary};

/// The terminal gets this many flips, and this many points without a result.
const MAX_SHOWN: usize = 12;

/// What a sweep found. It prints as the command shows it.
#[derive(Clone, Debug, Serialize)]
pub struct Merged {
    /// The scenario's name.
    pub scenario: String,
    /// The release of clustersim that ran the simulations.
    pub version: String,
    /// The size of the grid.
    pub points: usize,
    /// How many simulations the points need.
    pub simulations: usize,
    /// How many seeds each combination of the settings has.
    pub seeds: usize,
    /// For each layout that is the cheapest over twelve months somewhere, at how many points.
    pub wins: IndexMap<String, usize>,
    /// Where the cheapest layout changes.
    pub flips: Vec<SweepFlip>,
    /// The points that have no result.
    pub gaps: Vec<Gap>,
    /// How many points have a warning. The table holds the warnings.
    pub points_with_warnings: usize,
    /// The tables and plots that were written, within the sweep's folder.
    pub files: Vec<String>,
}

/// A point with no result.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    /// Its number in the table.
    pub point: usize,
    /// Why it failed; `None` if it has not been finished.
    pub error: Option<String>,
}

/// The result of one point: its simulation's run, at the point's prices.
pub struct PricedPoint {
    /// The folder of the run, within the sweep's.
    pub run_name: String,
    pub summary: Summary,
}

/// Why a point has no result.
#[derive(Clone)]
pub enum NoResult {
    /// Its simulation has not been run to the end.
    Unfinished,
    /// Its scenario is invalid, or could not be simulated or priced. This holds the error's message.
    Failed(String),
}

impl From<Error> for NoResult {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub type PointResult = Result<PricedPoint, NoResult>;

impl Sweep {
    /// Writes the table and the plots of whatever has been finished.
    pub fn merge(&self) -> Result<Merged> {
        let stored = self.stored_runs();
        if stored.is_none() {
            self.save()?;
        }

        let results = self.price_all_points(stored);
        let summaries: Vec<Option<&Summary>> = results
            .iter()
            .map(|result| result.as_ref().ok().map(|priced| &priced.summary))
            .collect();

        let axes = &self.definition.axes;
        let mut files = table::write(self, &results)?;
        let mut flips = Vec::new();
        for view in flips::views(axes, &self.points, &summaries) {
            let name = self.plot_name(view.axis, &files);
            self.write_text(&name, &plot::draw(self.base.name(), &view))?;
            files.push(name);
            flips.extend(view.flips());
        }
        self.remove_plots(axes, &files)?;

        let version = stored.map_or(THIS_RELEASE, |stored| &stored.version);
        let seed_axis = axes.iter().find(|axis| axis.is_seed());
        let finished = summaries.iter().flatten();
        let with_warnings = finished.filter(|summary| !summary.warnings.is_empty());
        Ok(Merged {
            scenario: self.base.name().to_owned(),
            version: version.to_owned(),
            points: self.points.len(),
            simulations: self.simulations.len(),
            seeds: seed_axis.map_or(1, |axis| axis.values.len()),
            wins: count_wins(&summaries),
            flips,
            gaps: list_gaps(&results),
            points_with_warnings: with_warnings.count(),
            files,
        })
    }

    /// Gives the result of each point, in the order of the grid.
    fn price_all_points(&self, stored: Option<&StoredRuns>) -> Vec<PointResult> {
        let run_names: Vec<Result<String, NoResult>> = (0..self.simulations.len())
            .into_par_iter()
            .map(|index| self.finished_run(index, stored))
            .collect();

        let mut run_of_point = vec![None; self.points.len()];
        for (simulation, run_name) in self.simulations.iter().zip(&run_names) {
            for &point_index in &simulation.points {
                run_of_point[point_index] = Some(run_name);
            }
        }

        run_of_point
            .into_par_iter()
            .enumerate()
            .map(|(point_index, run_name)| {
                let run_name = run_name.expect("every point has a simulation");
                self.price_point(point_index, run_name.clone()?)
            })
            .collect()
    }

    /// Names the folder, within the sweep's, that holds a simulation's finished run.
    fn finished_run(
        &self,
        simulation_index: usize,
        stored: Option<&StoredRuns>,
    ) -> Result<String, NoResult> {
        // This comes first even for stored runs, so that an invalid point gives its error.
        let run = self.locate_run(&self.simulations[simulation_index])?;
        if let Some(stored) = stored {
            let name = stored.names[simulation_index].clone();
            return name.ok_or(NoResult::Unfinished);
        }

        if run.is_finished() {
            return Ok(run.name);
        }
        match fs::read_to_string(self.folder.join(run.failure_file())) {
            Ok(message) => Err(NoResult::Failed(message)),
            Err(_) => Err(NoResult::Unfinished),
        }
    }

    /// Reads a finished run, and prices it as one of its points asks.
    fn price_point(&self, point_index: usize, run_name: String) -> PointResult {
        let mut prices = self.definition.overrides_at(&self.points[point_index]);
        prices.retain(only_prices);

        let outcome = Outcome::read(self.folder.join(&run_name), &prices)?;
        Ok(PricedPoint {
            run_name,
            summary: outcome.summary,
        })
    }
}

/// Counts the points at which each layout is the best. The layout with the most comes first.
fn count_wins(summaries: &[Option<&Summary>]) -> IndexMap<String, usize> {
    let mut wins = IndexMap::<String, usize>::new();
    for summary in summaries.iter().flatten() {
        *wins.entry(summary.verdict.best.clone()).or_default() += 1;
    }
    wins.sort_by_key(|_, &count| Reverse(count));
    wins
}

/// Lists the points that have no result.
fn list_gaps(results: &[PointResult]) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for (point, result) in results.iter().enumerate() {
        let error = match result {
            Ok(_) => continue,
            Err(NoResult::Unfinished) => None,
            Err(NoResult::Failed(message)) => Some(message.clone()),
        };
        gaps.push(Gap { point, error });
    }
    gaps
}

impl Merged {
    /// Fails if any point has no result.
    pub fn check_complete(&self) -> Result<()> {
        if self.gaps.is_empty() {
            return Ok(());
        }

        let mut message = format!(
            "no result for {} of {} points; the table has each cause, and another sweep tries \
             them again",
            self.gaps.len(),
            self.points
        );
        for gap in self.gaps.iter().take(MAX_SHOWN) {
            let first_line = gap.error.as_deref().and_then(|error| error.lines().next());
            let cause = plain(first_line.unwrap_or("not finished"));
            message += &format!("\n  point {}: {cause}", gap.point);
        }
        Err(Error::Sweep(message))
    }

    /// Writes the paragraph that says how often each layout is the cheapest, if any is.
    fn write_wins(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.wins.is_empty() {
            return Ok(());
        }

        write!(out, "\n\nCheapest over twelve months:")?;
        for (layout, &count) in &self.wins {
            write!(out, "\n  {}, at {}", plain(layout), counted(count, "point"))?;
        }
        Ok(())
    }

    /// Writes the paragraph that lists the first flips, if there are any.
    fn write_flips(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(first) = self.flips.first() else {
            return Ok(());
        };

        // If only the seed varies, the flips are from one seed to the next, and nothing is averaged.
        let is_by_means = self.seeds > 1 && first.setting != SEED_PATH;
        if is_by_means {
            write!(out, "\n\nThe winner, by the mean over seeds, flips:")?;
        } else {
            write!(out, "\n\nThe winner flips:")?;
        }

        for flip in self.flips.iter().take(MAX_SHOWN) {
            write!(out, "\n  {}", plain(&flip.to_string()))?;
        }
        if self.flips.len() > MAX_SHOWN {
            let hidden = self.flips.len() - MAX_SHOWN;
            write!(out, "\n  and in {hidden} more places, which --json lists")?;
        }
        Ok(())
    }
}

impl fmt::Display for Merged {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let scenario = plain(&self.scenario);
        let points = counted(self.points, "point");
        let simulations = counted(self.simulations, "simulation");
        write!(out, "{scenario}: {points}, from {simulations}")?;
        if self.version != THIS_RELEASE {
            write!(out, " by clustersim {}", plain(&self.version))?;
        }

        self.write_wins(out)?;
        self.write_flips(out)?;

        if self.points_with_warnings > 0 {
            let points = counted(self.points_with_warnings, "point");
            write!(out, "\n\nwarning: see the table's `warnings` for {points}")?;
        }
        Ok(())
    }
}

/// A count with its noun, as in "1 point" and "2 points".
fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
