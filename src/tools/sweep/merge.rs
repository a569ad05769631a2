//! Gathers a sweep's results, prices each point, and writes the table and the plots.

use std::cmp::Reverse;
use std::{fmt, fs};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use super::flips::{self, Flip};
use super::grid::SEED;
use super::stored::StoredRuns;
use super::{Sweep, VERSION, plot, table};
use crate::base::text::plain;
use crate::output::results::only_prices;
use crate::{Error, Outcome, Result, Summary};

/// The terminal gets this many flips, and this many points without a result.
const SHOWN: usize = 12;

/// What a sweep found. It prints as the command shows it.
#[derive(Clone, Debug, Serialize)]
pub struct Merged {
    /// The scenario's name.
    pub scenario: String,
    /// The release of clustersim that ran the simulations.
    pub version: String,
    /// The size of the grid.
    pub points: usize,
    /// How many simulations they need.
    pub simulations: usize,
    /// How many seeds each combination of the settings has.
    pub seeds: usize,
    /// For each layout that is the cheapest over twelve months somewhere, at how many points.
    pub wins: IndexMap<String, usize>,
    /// Where the cheapest layout changes.
    pub flips: Vec<Flip>,
    /// The points that have no result.
    pub gaps: Vec<Gap>,
    /// How many points have a warning. The table holds them.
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

/// A point's run and its summary, or else the error of its [`Gap`].
pub type Found = Result<(String, Summary), Option<String>>;

impl Sweep {
    /// Names the folder of a simulation's run, or else gives the error of its [`Gap`].
    fn finished_run(
        &self,
        index: usize,
        stored: Option<&StoredRuns>,
    ) -> Result<String, Option<String>> {
        let simulation = self
            .simulation(index)
            .map_err(|error| Some(error.to_string()))?;
        if let Some(stored) = stored {
            return stored.names[index].clone().ok_or(None);
        }
        if !simulation.is_finished() {
            return Err(fs::read_to_string(self.folder.join(simulation.failure())).ok());
        }
        Ok(simulation.name)
    }

    /// Prices each of the points that share one simulation.
    fn price_points(&self, index: usize, stored: Option<&StoredRuns>) -> Vec<(usize, Found)> {
        let run = self.finished_run(index, stored);
        let price = |point: usize| {
            let name = run.clone()?;
            let prices: Vec<String> = self
                .settings(&self.points[point])
                .filter(|setting| only_prices(setting))
                .collect();
            let outcome = Outcome::read(self.folder.join(&name), &prices)
                .map_err(|error| Some(error.to_string()))?;
            Ok((name, outcome.summary))
        };
        self.simulations[index]
            .par_iter()
            .map(|&point| (point, price(point)))
            .collect()
    }

    /// Writes the table and the plots of whatever has been finished.
    pub fn merge(&self) -> Result<Merged> {
        let stored = self.stored_runs();
        if stored.is_none() {
            self.save()?;
        }

        let mut found: Vec<(usize, Found)> = (0..self.simulations.len())
            .into_par_iter()
            .flat_map_iter(|index| self.price_points(index, stored))
            .collect();
        found.sort_by_key(|&(point, _)| point);
        let found: Vec<Found> = found.into_iter().map(|(_, found)| found).collect();
        let summaries: Vec<Option<&Summary>> = found
            .iter()
            .map(|found| Some(&found.as_ref().ok()?.1))
            .collect();

        let mut files = table::write(self, &found)?;
        let mut flips = Vec::new();
        for view in flips::views(&self.plan.axes, &self.points, &summaries) {
            let name = self.plot_name(view.axis, &files);
            self.write_text(&name, &plot::draw(self.base.name(), &view))?;
            files.push(name);
            flips.extend(view.flips());
        }
        self.remove_plots(&self.plan.axes, &files)?;

        let mut wins = IndexMap::<String, usize>::new();
        let mut points_with_warnings = 0;
        let mut gaps = Vec::new();
        for (point, found) in found.iter().enumerate() {
            match found {
                Ok((_, summary)) => {
                    *wins.entry(summary.verdict.best.clone()).or_default() += 1;
                    points_with_warnings += usize::from(!summary.warnings.is_empty());
                }
                Err(error) => gaps.push(Gap {
                    point,
                    error: error.clone(),
                }),
            }
        }
        wins.sort_by_key(|_, &count| Reverse(count));

        let seed_axis = self.plan.axes.iter().find(|axis| axis.path == SEED);
        Ok(Merged {
            scenario: self.base.name().to_owned(),
            version: stored.map_or(VERSION, |stored| &stored.version).to_owned(),
            points: self.points.len(),
            simulations: self.simulations.len(),
            seeds: seed_axis.map_or(1, |axis| axis.values.len()),
            wins,
            flips,
            gaps,
            points_with_warnings,
            files,
        })
    }
}

impl Merged {
    /// Fails if any point has no result.
    pub fn check_complete(&self) -> Result<()> {
        let line = |Gap { point, error }: &Gap| {
            let cause = error.as_deref().and_then(|error| error.lines().next());
            format!(
                "\n  point {point}: {}",
                plain(cause.unwrap_or("not finished"))
            )
        };
        let lines: String = self.gaps.iter().take(SHOWN).map(line).collect();
        match self.gaps.len() {
            0 => Ok(()),
            count => Err(Error::Sweep(format!(
                "no result for {count} of {} points; the table has each cause, and another sweep tries them again{lines}",
                self.points
            ))),
        }
    }
}

impl fmt::Display for Merged {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let plural = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        let points = plural(self.points, "point");
        let simulations = plural(self.simulations, "simulation");
        write!(f, "{}: {points}, from {simulations}", plain(&self.scenario))?;
        if self.version != VERSION {
            write!(f, " by clustersim {}", plain(&self.version))?;
        }

        if !self.wins.is_empty() {
            write!(f, "\n\nCheapest over twelve months:")?;
        }
        for (layout, &count) in &self.wins {
            write!(f, "\n  {}, at {}", plain(layout), plural(count, "point"))?;
        }
        if !self.flips.is_empty() {
            let by_means = self.seeds > 1 && self.flips[0].setting != SEED;
            write!(
                f,
                "\n\nThe winner{} flips:",
                if by_means {
                    ", by the mean over seeds,"
                } else {
                    ""
                }
            )?;
        }
        self.flips
            .iter()
            .take(SHOWN)
            .try_for_each(|flip| write!(f, "\n  {}", plain(&flip.to_string())))?;
        if self.flips.len() > SHOWN {
            write!(
                f,
                "\n  and in {} more places, which --json lists",
                self.flips.len() - SHOWN
            )?;
        }
        match self.points_with_warnings {
            0 => Ok(()),
            count => {
                write!(
                    f,
                    "\n\nwarning: see the table's `warnings` for {}",
                    plural(count, "point")
                )
            }
        }
    }
}
