//! Fits rates and the service's settings to an account's history, and tests them on its last days.

mod exports;
mod hours;
mod scans;
mod search;
mod service;

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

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
    /// Each under its path, as `--set` takes it. `query.` stands for every query.
    pub settings: indexmap::IndexMap<String, toml::Value>,
    /// On the days that were held back.
    pub tests: Vec<HeldBack>,
    /// What the fit rests on, and what the history could not tell.
    pub notes: Vec<String>,
}

/// One total over the days that were held back.
#[derive(Clone, Debug, Serialize)]
pub struct HeldBack {
    /// What it is a total of.
    pub figure: String,
    /// How many days.
    pub days: i64,
    /// In the history.
    pub actual: f64,
    /// With the scenario's own settings.
    pub before: f64,
    /// With the fitted ones.
    pub fitted: f64,
}

impl Histories {
    /// The history is that of the scenario's first layout.
    pub fn calibrate(&self, scenario: &Plan, options: &Options) -> Result<Calibration> {
        if self.clustering.is_none() && self.pruning.is_none() {
            return Err(Error::Refused(
                "give --clustering, --pruning or both".into(),
            ));
        }
        let own = scenario
            .spec
            .table
            .get_ref()
            .name
            .as_ref()
            .map(|name| &name.0);
        let table = self
            .table
            .as_ref()
            .or(own)
            .map(|name| TableName::new([name.as_str()]));
        let mut found = Calibration::default();
        // A fault in either file shows before the simulations start.
        let mut of_scans = Calibration::default();
        if let Some(path) = &self.pruning {
            scans::fit(self, path, table.as_ref(), scenario.whole(), &mut of_scans)?;
        }
        if let Some(path) = &self.clustering {
            service::fit(self, path, table.as_ref(), (scenario, options), &mut found)?;
        }
        found.settings.extend(of_scans.settings);
        found.tests.extend(of_scans.tests);
        found.notes.extend(of_scans.notes);
        Ok(found)
    }

    /// When the days that are held back begin, and how many they are.
    fn cutoff(&self, path: &std::path::Path, [first, end]: [i64; 2]) -> Result<(i64, i64)> {
        let days = (end - first + HOUR) / DAY;
        let held = self
            .hold_back
            .map_or(((days as f64 * HELD_BACK) as i64).max(1), |days| {
                days.get().into()
            });
        match days > held {
            true => Ok((end - held * DAY, held)),
            false => Err(fault(
                path,
                format!(
                    "it covers {} to {}, which leaves less than a day to fit once {held} are held back",
                    time::datetime(first),
                    time::datetime(end),
                ),
            )),
        }
    }
}

impl Calibration {
    fn set(&mut self, path: &str, value: impl Into<toml::Value>) {
        self.settings.insert(path.to_owned(), value.into());
    }
}

/// Rounded to three digits, for pasting.
fn figure(value: f64) -> f64 {
    rough(value).parse().unwrap_or(value)
}

/// It prints as TOML: the notes and tests are comments.
impl Display for Calibration {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for HeldBack {
            figure,
            days,
            actual,
            before,
            fitted,
        } in &self.tests
        {
            let error = |predicted: f64| match *actual > 0.0 {
                true => {
                    format!(
                        "{} ({:+.1}%)",
                        rough(predicted),
                        100.0 * (predicted / actual - 1.0)
                    )
                }
                false => rough(predicted),
            };
            let (actual, before, fitted) = (rough(*actual), error(*before), error(*fitted));
            writeln!(
                out,
                "# {figure}, over the {days} days held back: {actual}. Fitted: {fitted}. Before: {before}"
            )?;
        }
        self.notes
            .iter()
            .try_for_each(|note| writeln!(out, "# {note}"))?;
        let mut section = "";
        for (path, value) in &self.settings {
            let (own, field) = path.split_once('.').unwrap_or_default();
            match std::mem::replace(&mut section, own) {
                last if last == own => {}
                _ if own == "query" => write!(out, "\n# In each [[query]]:\n")?,
                _ => write!(out, "\n[{own}]\n")?,
            }
            writeln!(out, "{field} = {value}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
