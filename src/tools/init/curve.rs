//! A measured distribution, cut down to the few quantiles that matter, and written as SQL.

use super::literals::{decimal, list};
use super::profile::fractions;

/// A quantile may be left out if the line past it misplaces less than this share of all the rows,
const SHARE_ERROR: f64 = 0.005;
/// and less than this share of the rows between it and the nearer end.
const TAIL_ERROR: f64 = 0.1;
/// An error of up to this many standard deviations is put down to sampling.
const NOISE_DEVIATIONS: f64 = 3.0;
/// A value is a stray if it is outside the 1st to the 99th percentile by this share of that range.
const STRAY_MARGIN: f64 = 0.1;
/// The largest value that the scenario's `quantiles` function takes.
pub const LARGEST_DRAW: f64 = 1e12;

/// A distribution as a line through some of its quantiles, whose shares rise from 0 to 1.
#[derive(Clone)]
pub struct Curve {
    pub points: Vec<Point>,
}

/// A quantile: this `share` of the rows have at most this `value`.
#[derive(Clone, Copy)]
pub struct Point {
    pub share: f64,
    pub value: f64,
}

/// The distance from the 5th to the 95th percentile, given the quantiles at [`fractions`].
pub fn spread(quantiles: &[f64]) -> f64 {
    let curve = Curve::of_quantiles(quantiles);
    curve.at(0.95) - curve.at(0.05)
}

impl Curve {
    /// The curve through all of a profile's quantiles, which were taken at [`fractions`].
    pub fn of_quantiles(quantiles: &[f64]) -> Self {
        let pairs = fractions().into_iter().zip(quantiles);
        Self {
            points: pairs
                .map(|(share, &value)| Point { share, value })
                .collect(),
        }
    }

    /// The value of the first point at or past `share`. It does not interpolate.
    pub fn at(&self, share: f64) -> f64 {
        let index = self.points.partition_point(|point| point.share < share);
        self.points[index.min(self.points.len() - 1)].value
    }

    pub fn least(&self) -> f64 {
        self.points[0].value
    }

    pub fn greatest(&self) -> f64 {
        self.points[self.points.len() - 1].value
    }

    /// Whether it is one straight line, so that its values are spread evenly.
    pub fn is_straight(&self) -> bool {
        self.points.len() == 2
    }

    /// Changes each value, and keeps the shares.
    pub fn map(mut self, change: impl Fn(f64) -> f64) -> Self {
        for point in &mut self.points {
            point.value = change(point.value);
        }
        self
    }

    /// Brings stray values, such as the year 9999, in to the nearest of the rest.
    pub fn trimmed(self) -> Self {
        let margin = STRAY_MARGIN * (self.at(0.99) - self.at(0.01));
        let usual = self.at(0.01) - margin..=self.at(0.99) + margin;

        let mut low = f64::MAX;
        let mut high = f64::MIN;
        for point in &self.points {
            if usual.contains(&point.value) {
                low = low.min(point.value);
                high = high.max(point.value);
            }
        }
        self.map(|value| value.clamp(low, high))
    }

    /// Drops the points that a straight line can stand for, by Douglas and Peucker's method. It
    /// ignores errors within `step`, and those that a sample of so many `rows` has by chance.
    pub fn simplified(&self, rows: f64, step: f64) -> Self {
        // Both hold indexes of points that stay. The line up to the last of `settled` is final, and
        // the last of `pending` is where the next stretch ends.
        let mut settled = vec![0];
        let mut pending = vec![self.points.len() - 1];

        while let (Some(&from), Some(&to)) = (settled.last(), pending.last()) {
            let error = |index: usize| {
                self.points[index].error_from_line(self.points[from], self.points[to], rows, step)
            };
            let worst = (from + 1..to).max_by(|&a, &b| error(a).total_cmp(&error(b)));
            if let Some(worst) = worst.filter(|&worst| error(worst) > 1.0) {
                pending.push(worst);
            } else {
                pending.pop();
                settled.push(to);
            }
        }
        Self {
            points: settled.iter().map(|&index| self.points[index]).collect(),
        }
    }

    /// Writes the SQL that draws a number with so many decimals from this distribution.
    pub fn draw(&self, places: u32) -> String {
        let least = decimal(self.least(), places);
        let greatest = decimal(self.greatest(), places);
        if least == greatest {
            return least;
        }
        if self.is_straight() && places == 0 {
            return format!("uniform({least}, {greatest})");
        }

        // The draw is rounded down, so the line ends one step past the greatest value.
        let mut values: Vec<f64> = self.points.iter().map(|point| point.value).collect();
        values[self.points.len() - 1] += 1.0 / 10f64.powi(places as i32);

        let shares = list(self.points.iter().map(|point| point.share.to_string()));
        let values = list(values.into_iter().map(|value| decimal(value, places)));
        if places == 0 {
            format!("floor(quantiles({shares}, {values}))")
        } else {
            format!("floor(quantiles({shares}, {values}), {places})")
        }
    }
}

impl Point {
    /// The share of the rows that the line from `first` to `last` misplaces at this point, as a
    /// multiple of what is allowed. `rows` and `step` are those of [`Curve::simplified`].
    fn error_from_line(self, first: Self, last: Self, rows: f64, step: f64) -> f64 {
        let slope = (last.value - first.value) / (last.share - first.share);
        let miss = (first.value + slope * (self.share - first.share) - self.value).abs();

        let tail = self.share.min(1.0 - self.share);
        let noise = NOISE_DEVIATIONS * (tail / rows).sqrt() + NOISE_DEVIATIONS / rows;
        let allowed = SHARE_ERROR.min(TAIL_ERROR * tail).max(noise);
        if miss > step {
            miss / slope / allowed
        } else {
            0.0
        }
    }
}
