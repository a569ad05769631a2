//! When the table's existing rows arrived. Times here are in seconds since 1970.

use std::ops::Range;

use super::curve::Curve;
use super::literals::literal;
use super::profile::{Profile, Stats};
use crate::base::time::{DAY, SECOND};
use crate::input::Kind;

pub const DAY_SECONDS: f64 = (DAY / SECOND) as f64;
/// A time that is this far from 1970, or from another time, stands for "never".
pub const NEVER_SECONDS: f64 = 500.0 * 365.0 * DAY_SECONDS;

/// The stretch of time over which the existing rows arrived, at an even pace.
#[derive(Clone, Copy)]
pub struct Past {
    /// When the first row arrived.
    pub first: f64,
    /// When the past ends, and the simulation starts.
    pub start: f64,
    /// How the scenario's SQL names a row's time of arrival.
    pub arrival_sql: &'static str,
}

impl Past {
    pub fn length(self) -> f64 {
        self.start - self.first
    }

    /// The time by which this share of the rows had arrived, as a SQL literal.
    pub fn literal_at(self, share: f64) -> String {
        let time = self.first + share * self.length();
        literal(Kind::Timestamp, time.round())
    }
}

impl Profile {
    /// When the rows arrived: by the clock column, or else by the first time column that can tell.
    pub fn past(&self) -> Option<Range<f64>> {
        let clock = self.clock.iter().map(|name| &self.columns[name]);
        let times = self
            .columns
            .values()
            .filter(|stats| stats.kind.is_temporal());
        clock.chain(times).find_map(days_covered)
    }

    /// The share of the rows that arrived in a day, while the last tenth of them did.
    pub fn daily_share(&self) -> Option<f64> {
        let clock = &self.columns[self.clock.as_ref()?];
        let curve = Curve::of_quantiles(&clock.quantiles).trimmed();
        let last_tenth_seconds = curve.greatest() - curve.at(0.9);
        Some(0.1 * DAY_SECONDS / last_tenth_seconds.max(DAY_SECONDS))
    }
}

/// The whole days that hold a time column's values, or `None` if many of those stand for "never".
fn days_covered(stats: &Stats) -> Option<Range<f64>> {
    let curve = Curve::of_quantiles(&stats.quantiles).trimmed();
    let start = (curve.least() / DAY_SECONDS).floor() * DAY_SECONDS;
    let end = ((curve.greatest() / DAY_SECONDS).floor() + 1.0) * DAY_SECONDS;
    (start.abs() < NEVER_SECONDS && end.abs() < NEVER_SECONDS).then_some(start..end)
}
