//! `AUTOMATIC_CLUSTERING_HISTORY` by hour, and how far a simulation is from it.

use super::Export;
use crate::Result;
use crate::base::time::{DAY, HOUR};
use crate::input::{Sheet, fault};
use crate::simulate::Usage;
use crate::spec::Service;

/// Snowflake keeps a year of history, and the search's time grows with it.
const MOST_DAYS: i64 = 800;
/// A history whose first row is within this long after the scenario's start is taken to begin there.
const LONGEST_IDLE_START: i64 = 7 * DAY;
/// The busiest stretch of each of these lengths, in hours, suggests a rate.
const PEAK_HOURS: [usize; 4] = [1, 6, 24, 96];
/// A peak of fewer bytes an hour than this is too slow to be the service's limit.
const LEAST_PEAK: f64 = 1e6;
/// How much the sizes of the bursts count in a misfit, beside the running totals.
const WEIGHT_OF_BURSTS: f64 = 0.5;

const START_TIME: &str = "start_time";
const CREDITS: &str = "credits_used";
const BYTES: &str = "num_bytes_reclustered";
const VERSION: &str = "version";

/// A clustering history, hour by hour. Its first hours are fitted, and the rest are held back.
pub struct Hours {
    /// When its first hour starts.
    pub first: i64,
    /// How many hours are fitted.
    fitted_hours: usize,
    /// How many days are held back.
    pub days_held: i64,
    /// The bytes that were reclustered in each hour.
    pub bytes: Vec<f64>,
    /// The credits that were spent in each hour.
    pub credits: Vec<f64>,
    /// The service that did the work, if the history says.
    pub service: Option<Service>,
}

impl Hours {
    /// Reads a history, for a scenario that begins at `start`.
    pub fn read(export: &Export, start: i64) -> Result<Self> {
        let columns = [START_TIME, CREDITS, BYTES, VERSION];
        let (sheet, _) = Sheet::history(export.path, &columns, export.table)?;
        let times: Vec<i64> = sheet
            .times(START_TIME)?
            .iter()
            .map(|&time| hour_of(time))
            .collect();
        let credits = sheet.amounts(CREDITS)?;
        let bytes = sheet.counts(BYTES)?;

        // A table that moved to another service is fitted on its time under the latest.
        let version = |row: usize| {
            let cells = sheet.cells(VERSION);
            cells.map_or(String::new(), |cells| cells[row].to_lowercase())
        };
        let latest = (0..times.len())
            .max_by_key(|&row| times[row])
            .expect("a sheet has rows");
        let latest_version = version(latest);
        let rows: Vec<usize> = (0..times.len())
            .filter(|&row| version(row) == latest_version)
            .collect();

        // Hours in which the service did nothing have no row, so those since a recent `start` count too.
        let earliest = rows.iter().map(|&row| times[row]).min();
        let mut first = earliest.expect("the latest is among them");
        if (first - LONGEST_IDLE_START..first).contains(&start) {
            first = hour_of(start);
        }
        let end = times[latest] + HOUR;
        if end - first > MOST_DAYS * DAY {
            let cause = format!("it covers more than {MOST_DAYS} days; export fewer");
            return Err(fault(export.path, cause));
        }
        let cutoff = export.cutoff(first..end)?;

        let index_of = |time: i64| ((time - first) / HOUR) as usize;
        let by_hour = |values: &[f64]| {
            let mut sums = vec![0.0; index_of(end)];
            for &row in &rows {
                sums[index_of(times[row])] += values[row];
            }
            sums
        };
        Ok(Self {
            first,
            fitted_hours: index_of(cutoff.at),
            days_held: cutoff.days_held,
            bytes: by_hour(&bytes),
            credits: by_hour(&credits),
            service: latest_version.parse().ok(),
        })
    }

    /// Gives the part of an hourly series that is fitted.
    pub fn fitted<'a, T>(&self, hourly: &'a [T]) -> &'a [T] {
        &hourly[..self.fitted_hours]
    }

    /// Gives the part of an hourly series that is held back, to test the fit on.
    pub fn held_back<'a, T>(&self, hourly: &'a [T]) -> &'a [T] {
        &hourly[self.fitted_hours..]
    }

    /// Gives the bytes of each hour in the form that a simulation does, so that they can be priced.
    pub fn usage(&self) -> Vec<Usage> {
        let usage = |&rewritten: &f64| Usage {
            rewritten,
            ..Usage::default()
        };
        self.bytes.iter().map(usage).collect()
    }

    /// Measures how far a simulation is from the fitted hours, as a share of their bytes.
    ///
    /// It adds how far the running totals lie apart, which tells how much is rewritten, to how far
    /// the hours do once they are sorted by size, which tells in what bursts.
    pub fn misfit(&self, simulated: &[Usage]) -> f64 {
        let mut actual = self.fitted(&self.bytes).to_vec();
        let mut simulated: Vec<f64> = self
            .fitted(simulated)
            .iter()
            .map(|hour| hour.rewritten)
            .collect();
        let total: f64 = actual.iter().sum();

        let mut totals_apart = 0.0;
        let mut mean_drift = 0.0;
        for (actual, simulated) in actual.iter().zip(&simulated) {
            totals_apart += actual - simulated;
            mean_drift += totals_apart.abs() / self.fitted_hours as f64;
        }

        actual.sort_by(f64::total_cmp);
        simulated.sort_by(f64::total_cmp);
        let by_size = actual.iter().zip(&simulated);
        let bursts_apart: f64 = by_size.map(|(a, b)| (a - b).abs()).sum();

        (mean_drift + WEIGHT_OF_BURSTS * bursts_apart) / total
    }

    /// Gives the rates, in bytes a second, that would explain the busiest hours if the service was
    /// at its limit in those.
    pub fn peak_rates(&self) -> Vec<f64> {
        let mut rates = Vec::new();
        for hours in PEAK_HOURS {
            let stretches = self.fitted(&self.bytes).windows(hours);
            let means = stretches.map(|stretch| stretch.iter().sum::<f64>() / hours as f64);
            let peak = means.fold(0.0, f64::max);
            if peak < LEAST_PEAK {
                continue;
            }

            // A job counts in the hour that it ends, so a peak only hints at the limit. The figures
            // of two digits on either side of it are tried.
            let step = 10f64.powf(peak.log10().floor() - 1.0);
            rates.push((peak / step).floor() * step / 3600.0);
            rates.push((peak / step).ceil() * step / 3600.0);
        }
        rates
    }
}

/// Gives the start of the hour that `time` is in.
pub fn hour_of(time: i64) -> i64 {
    time.div_euclid(HOUR) * HOUR
}
