//! `AUTOMATIC_CLUSTERING_HISTORY` by hour, and how far a simulation is from it.

use std::path::Path;

use super::Histories;
use crate::Result;
use crate::base::time::{DAY, HOUR};
use crate::input::{Sheet, TableName, fault};
use crate::simulate::Usage;
use crate::spec::Service;

/// Snowflake keeps a year of history, and the search's time grows with it.
const MOST_DAYS: i64 = 800;

/// The history by hour, from `first`. The hours before `trained` are fitted, and the rest held back.
pub struct Hours {
    pub first: i64,
    pub trained: usize,
    pub days_held: i64,
    pub bytes: Vec<f64>,
    pub credits: Vec<f64>,
    pub service: Option<Service>,
}

impl Hours {
    pub fn read(
        histories: &Histories,
        path: &Path,
        table: Option<&TableName>,
        start: i64,
    ) -> Result<Self> {
        let columns = [
            "start_time",
            "credits_used",
            "num_bytes_reclustered",
            "version",
        ];
        let (sheet, _) = Sheet::history(path, &columns, table)?;
        let times: Vec<i64> = sheet
            .times(columns[0])?
            .iter()
            .map(|time| time.div_euclid(HOUR) * HOUR)
            .collect();
        let (credits, bytes) = (sheet.amounts(columns[1])?, sheet.counts(columns[2])?);
        // A table that moved to another service is fitted on its time under the latest.
        let version = |row: usize| {
            sheet
                .cells("version")
                .map_or(String::new(), |cells| cells[row].to_lowercase())
        };
        let latest = (0..times.len())
            .max_by_key(|&row| times[row])
            .expect("a sheet has rows");
        let rows: Vec<usize> = (0..times.len())
            .filter(|&row| version(row) == version(latest))
            .collect();
        let first = rows
            .iter()
            .map(|&row| times[row])
            .min()
            .expect("the latest is among them");
        // Hours in which the service did nothing have no row, so those since a recent `start` count too.
        let first = if (first - 7 * DAY..first).contains(&start) {
            start.div_euclid(HOUR) * HOUR
        } else {
            first
        };
        let end = times[latest] + HOUR;
        if end - first > MOST_DAYS * DAY {
            return Err(fault(
                path,
                format!("it covers more than {MOST_DAYS} days; export fewer"),
            ));
        }
        let (cutoff, days_held) = histories.cutoff(path, [first, end])?;
        let by_hour = |values: &[f64]| {
            let mut sums = vec![0.0; ((end - first) / HOUR) as usize];
            rows.iter()
                .for_each(|&row| sums[((times[row] - first) / HOUR) as usize] += values[row]);
            sums
        };
        let service = serde::Deserialize::deserialize(toml::Value::from(version(latest))).ok();
        let trained = ((cutoff - first) / HOUR) as usize;
        Ok(Self {
            first,
            trained,
            days_held,
            bytes: by_hour(&bytes),
            credits: by_hour(&credits),
            service,
        })
    }

    /// How far the running totals lie apart, and how far the hours do once they are sorted by size. The
    /// first tells how much is rewritten, and the second in what bursts.
    pub fn misfit(&self, simulated: &[Usage]) -> f64 {
        let (mut actual, mut own) = (
            self.bytes[..self.trained].to_vec(),
            Vec::from_iter(simulated[..self.trained].iter().map(|hour| hour.rewritten)),
        );
        let (total, mut apart, mut drift) = (actual.iter().sum::<f64>(), 0.0, 0.0);
        for (actual, own) in actual.iter().zip(&own) {
            apart += actual - own;
            drift += apart.abs() / self.trained as f64;
        }
        [&mut actual, &mut own]
            .into_iter()
            .for_each(|hours| hours.sort_by(f64::total_cmp));
        (drift
            + 0.5
                * actual
                    .iter()
                    .zip(&own)
                    .map(|(actual, own)| (actual - own).abs())
                    .sum::<f64>())
            / total
    }

    /// Rates that would explain the busiest hours, if the service was at its limit in those.
    pub fn peak_rates(&self) -> Vec<f64> {
        let bytes = &self.bytes[..self.trained];
        let peak = |hours: usize| {
            bytes
                .windows(hours)
                .map(|run| run.iter().sum::<f64>() / hours as f64)
                .fold(0.0, f64::max)
        };
        let rates = [1, 6, 24, 96]
            .map(peak)
            .into_iter()
            .filter(|&rate| rate >= 1e6);
        // A job counts in the hour that it ends, so the peaks only hint at the limit. Round figures near them are tried.
        let near = |rate: f64| {
            let step = 10f64.powf(rate.log10().floor() - 1.0);
            [(rate / step).floor() * step, (rate / step).ceil() * step]
        };
        rates.flat_map(near).map(|rate| rate / 3600.0).collect()
    }
}
