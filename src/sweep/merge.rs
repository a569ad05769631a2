//! Gathers a sweep's results, prices each point, and writes the table and the plots.

use std::{fmt, fs};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use super::flips::{self, Flip};
use super::grid::SEED;
use super::{Sweep, plot, table};
use crate::report::plain;
use crate::results::only_prices;
use crate::{Error, Outcome, Result, Summary};

const PLOT: (&str, &str) = ("by-", ".svg");
/// The terminal gets this many flips, and this many points without a result.
const SHOWN: usize = 12;

/// What a sweep found. It prints as the command shows it.
#[derive(Clone, Debug, Serialize)]
pub struct Merged {
    /// The scenario's name.
    pub scenario: String,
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
    /// Of each point of one simulation.
    fn found(&self, index: usize) -> Vec<(usize, Found)> {
        let simulation = self.simulation(index).map_err(|error| error.to_string());
        let price = |point: usize| {
            let simulation = simulation.as_ref().map_err(|error| Some(error.clone()))?;
            if !simulation.is_finished() {
                return Err(fs::read_to_string(self.folder.join(simulation.failure())).ok());
            }
            let prices: Vec<String> =
                self.settings(&self.points[point]).filter(|setting| only_prices(setting)).collect();
            let outcome = Outcome::read(&simulation.folder, &prices)
                .map_err(|error| Some(error.to_string()))?;
            Ok((simulation.name.clone(), outcome.summary))
        };
        self.simulations[index].par_iter().map(|&point| (point, price(point))).collect()
    }

    /// Writes the table and the plots of whatever has been finished.
    pub fn merge(&self) -> Result<Merged> {
        self.save()?;
        let mut found: Vec<(usize, Found)> = (0..self.simulations.len())
            .into_par_iter()
            .flat_map_iter(|index| self.found(index))
            .collect();
        found.sort_by_key(|&(point, _)| point);
        let found: Vec<Found> = found.into_iter().map(|(_, found)| found).collect();
        let summaries: Vec<Option<&Summary>> =
            found.iter().map(|found| Some(&found.as_ref().ok()?.1)).collect();

        let (mut files, mut flips) = (table::write(self, &found)?, Vec::new());
        for view in flips::views(&self.plan.axes, &self.points, &summaries) {
            let path = view
                .axis
                .path
                .replace(|letter: char| !letter.is_alphanumeric() && !"._".contains(letter), "-");
            let mut name = format!("{}{path:.100}{}", PLOT.0, PLOT.1);
            while files.contains(&name) {
                name.insert(name.len() - PLOT.1.len(), '-');
            }
            self.write_text(&name, &plot::draw(self.base.name(), &view))?;
            files.push(name);
            flips.extend(view.flips());
        }
        self.remove_plots_but(&files)?;

        let mut wins = IndexMap::<String, usize>::new();
        summaries
            .iter()
            .flatten()
            .for_each(|summary| *wins.entry(summary.verdict.best.clone()).or_default() += 1);
        wins.sort_by(|_, own, _, other| other.cmp(own));
        let gap = |(point, found): (usize, &Found)| {
            Some(Gap { point, error: found.as_ref().err()?.clone() })
        };
        Ok(Merged {
            scenario: self.base.name().to_owned(),
            points: self.points.len(),
            simulations: self.simulations.len(),
            seeds: self
                .plan
                .axes
                .iter()
                .find(|axis| axis.path == SEED)
                .map_or(1, |axis| axis.values.len()),
            gaps: found.iter().enumerate().filter_map(gap).collect(),
            points_with_warnings: summaries
                .iter()
                .flatten()
                .filter(|summary| !summary.warnings.is_empty())
                .count(),
            wins,
            flips,
            files,
        })
    }

    /// Those of an earlier grid would pass for this one's.
    fn remove_plots_but(&self, kept: &[String]) -> Result<()> {
        for entry in fs::read_dir(&self.folder).map_err(Error::writing(&self.folder))?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(PLOT.0) && name.ends_with(PLOT.1) && !kept.contains(&name) {
                fs::remove_file(entry.path()).map_err(Error::writing(&entry.path()))?;
            }
        }
        Ok(())
    }
}

impl Merged {
    /// Fails if any point has no result.
    pub fn check_complete(&self) -> Result<()> {
        let line = |Gap { point, error }: &Gap| {
            let cause = error.as_deref().and_then(|error| error.lines().next());
            format!("\n  point {point}: {}", plain(cause.unwrap_or("not finished")))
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
        let (points, simulations) =
            (plural(self.points, "point"), plural(self.simulations, "simulation"));
        write!(f, "{}: {points}, from {simulations}", plain(&self.scenario))?;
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
                if by_means { ", by the mean over seeds," } else { "" }
            )?;
        }
        self.flips
            .iter()
            .take(SHOWN)
            .try_for_each(|flip| write!(f, "\n  {}", plain(&flip.to_string())))?;
        if self.flips.len() > SHOWN {
            write!(f, "\n  and in {} more places, which --json lists", self.flips.len() - SHOWN)?;
        }
        match self.points_with_warnings {
            0 => Ok(()),
            count => {
                write!(f, "\n\nwarning: see the table's `warnings` for {}", plural(count, "point"))
            }
        }
    }
}
