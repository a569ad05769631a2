//! Fits rates and the service's settings to an account's history, and tests them on its last days.

mod explore;
mod exports;
mod hours;
mod knobs;
mod scans;
mod service;

use std::fmt::{self, Display, Formatter};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use self::exports::write_history;
use crate::base::time::{self, DAY, HOUR};
use crate::input::{TableName, fault};
use crate::tools::init::rough;
use crate::{Error, Options, Plan, Result};

/// Without a number of days, this share of a history is held back.
const HELD_BACK: f64 = 0.25;

/// Exports of an account's history.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Histories {
    /// AUTOMATIC_CLUSTERING_HISTORY, as CSV
    #[arg(long, value_name = "FILE")]
    pub clustering: Option<PathBuf>,
    /// TABLE_QUERY_PRUNING_HISTORY, as CSV
    #[arg(long, value_name = "FILE")]
    pub pruning: Option<PathBuf>,
    /// The table, where a file covers several [default: the scenario's]
    #[arg(long, value_name = "NAME")]
    pub table: Option<String>,
    /// The last days to keep out of the fit, and test it on [default: a quarter of them]
    #[arg(long, value_name = "DAYS")]
    pub hold_back: Option<std::num::NonZeroU16>,
}

/// Fitted settings, and how well they do on days that they were not fitted to.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Calibration {
    /// The fitted values, each under its path as `--set` takes it. `query.` stands for every query.
    pub settings: indexmap::IndexMap<String, toml::Value>,
    /// How the fit does on the days that were held back.
    pub tests: Vec<HeldBack>,
    /// What the fit rests on, and what the history could not tell.
    pub notes: Vec<String>,
}

/// One total over the days that were held back.
#[derive(Clone, Debug, Serialize)]
pub struct HeldBack {
    /// What it is a total of.
    pub figure: String,
    /// How many days it is the total of.
    pub days: i64,
    /// The total in the history.
    pub actual: f64,
    /// The total that the scenario's own settings give.
    pub before: f64,
    /// The total that the fitted settings give.
    pub fitted: f64,
}

impl Histories {
    /// Fits a scenario to these histories, which must be those of its first layout.
    pub fn calibrate(&self, plan: &Plan, options: &Options) -> Result<Calibration> {
        if self.clustering.is_none() && self.pruning.is_none() {
            return Err(Error::Refused(
                "give --clustering, --pruning or both".into(),
            ));
        }
        let in_scenario = plan.spec.table.name.as_ref().map(|name| &name.0);
        let name = self.table.as_ref().or(in_scenario);
        let table = name.map(|name| TableName::new([name.as_str()]));
        let export = |path| Export {
            path,
            table: table.as_ref(),
            days_held: self.hold_back.map(|days| days.get().into()),
        };

        // The scans are fitted first, so that a fault in either file shows before the simulations.
        let of_scans = match &self.pruning {
            Some(path) => scans::fit(&export(path), plan.whole())?,
            None => Calibration::default(),
        };
        let mut found = match &self.clustering {
            Some(path) => service::fit(&export(path), plan, options)?,
            None => Calibration::default(),
        };

        found.settings.extend(of_scans.settings);
        found.tests.extend(of_scans.tests);
        found.notes.extend(of_scans.notes);
        Ok(found)
    }
}

/// One file of history, and how the user asked for it to be read.
struct Export<'a> {
    path: &'a Path,
    /// The table to pick out, if the file covers several.
    table: Option<&'a TableName>,
    /// How many days to hold back, if the user said.
    days_held: Option<i64>,
}

/// Where the days of a history that are held back begin.
struct Cutoff {
    at: i64,
    days_held: i64,
}

impl Export<'_> {
    /// Splits the `span` that the history covers. It refuses to leave less than a day to fit.
    fn cutoff(&self, span: Range<i64>) -> Result<Cutoff> {
        // A history that lacks only an hour of a day still counts that day.
        let days = (span.end - span.start + HOUR) / DAY;
        let by_default = ((days as f64 * HELD_BACK) as i64).max(1);
        let days_held = self.days_held.unwrap_or(by_default);

        if days <= days_held {
            let cause = format!(
                "it covers {} to {}, which leaves less than a day to fit once {days_held} are held back",
                time::datetime(span.start),
                time::datetime(span.end),
            );
            return Err(fault(self.path, cause));
        }
        Ok(Cutoff {
            at: span.end - days_held * DAY,
            days_held,
        })
    }
}

impl Calibration {
    fn set(&mut self, path: &str, value: impl Into<toml::Value>) {
        self.settings.insert(path.to_owned(), value.into());
    }

    fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }
}

/// Rounds a fitted value to three digits, for pasting.
fn rounded(value: f64) -> f64 {
    rough(value).parse().unwrap_or(value)
}

impl HeldBack {
    /// Words a `predicted` total, with how far it is from the actual one.
    fn with_error(&self, predicted: f64) -> String {
        if self.actual > 0.0 {
            let percent = 100.0 * (predicted / self.actual - 1.0);
            format!("{} ({percent:+.1}%)", rough(predicted))
        } else {
            rough(predicted)
        }
    }
}

/// It prints as TOML, in which the tests and the notes are comments.
impl Display for Calibration {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for test in &self.tests {
            writeln!(
                out,
                "# {}, over the {} days held back: {}. Fitted: {}. Before: {}",
                test.figure,
                test.days,
                rough(test.actual),
                test.with_error(test.fitted),
                test.with_error(test.before),
            )?;
        }
        for note in &self.notes {
            writeln!(out, "# {note}")?;
        }

        let mut last_section = "";
        for (path, value) in &self.settings {
            let (section, field) = path.split_once('.').unwrap_or_default();
            if section != last_section {
                match section {
                    "query" => write!(out, "\n# In each [[query]]:\n")?,
                    _ => write!(out, "\n[{section}]\n")?,
                }
                last_section = section;
            }
            writeln!(out, "{field} = {value}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
