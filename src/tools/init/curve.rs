//! A measured distribution, cut down to the few quantiles that matter, and written as SQL.

use super::profile::fractions;

/// A quantile may be left out if the line past it misplaces less than this share of the rows, and
/// less than this share of those beyond it.
const SHARE_ERROR: f64 = 0.005;
const TAIL_ERROR: f64 = 0.1;
/// `quantiles` takes values up to this size.
pub const LARGEST_DRAW: f64 = 1e12;

/// Shares of the rows, rising from 0 to 1, each with the value that they reach.
#[derive(Clone)]
pub struct Curve(pub Vec<(f64, f64)>);

/// Between the 5th and the 95th percentile.
pub fn spread(quantiles: &[f64]) -> f64 {
    let curve = Curve::whole(quantiles);
    curve.at(0.95) - curve.at(0.05)
}

/// With up to `places` decimals, and no more than it needs.
pub fn decimal(value: f64, places: u32) -> String {
    // Adding zero takes the sign off a negative zero.
    let rounded = format!("{value:.*}", places as usize)
        .parse()
        .unwrap_or(0.0)
        + 0.0;
    rounded.to_string()
}

/// To three significant digits, or to the nearest whole number.
pub fn rough(value: f64) -> String {
    decimal(
        value,
        (2.0 - value.abs().log10().floor()).clamp(0.0, 9.0) as u32,
    )
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

impl Curve {
    pub fn whole(quantiles: &[f64]) -> Self {
        Self(
            fractions()
                .into_iter()
                .zip(quantiles.iter().copied())
                .collect(),
        )
    }

    pub fn at(&self, share: f64) -> f64 {
        self.0[self
            .0
            .partition_point(|point| point.0 < share)
            .min(self.0.len() - 1)]
        .1
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.0[0].1, self.0[self.0.len() - 1].1]
    }

    pub fn map(mut self, change: impl Fn(f64) -> f64) -> Self {
        self.0
            .iter_mut()
            .for_each(|point| point.1 = change(point.1));
        self
    }

    /// With stray values, such as the year 9999, brought in to the rest.
    pub fn trimmed(self) -> Self {
        let reach = 0.1 * (self.at(0.99) - self.at(0.01));
        let near = self
            .0
            .iter()
            .map(|point| point.1)
            .filter(|&value| self.at(0.01) - reach <= value && value <= self.at(0.99) + reach);
        let (low, high) = near.fold((f64::MAX, f64::MIN), |ends, own| {
            (ends.0.min(own), ends.1.max(own))
        });
        self.map(|value| value.clamp(low, high))
    }

    /// Douglas and Peucker's method. It ignores errors within `step`, and the noise of so many `rows`.
    pub fn simplified(&self, rows: f64, step: f64) -> Self {
        let (mut kept, mut open) = (vec![0], vec![self.0.len() - 1]);
        while let (Some(&from), Some(&to)) = (kept.last(), open.last()) {
            let ((first_share, first), (last_share, last)) = (self.0[from], self.0[to]);
            let slope = (last - first) / (last_share - first_share);
            let badness = |at: usize| {
                let (share, value) = self.0[at];
                let (miss, tail) = (
                    (first + slope * (share - first_share) - value).abs(),
                    share.min(1.0 - share),
                );
                let allowed = SHARE_ERROR
                    .min(TAIL_ERROR * tail)
                    .max(3.0 * (tail / rows).sqrt() + 3.0 / rows);
                if miss > step {
                    miss / slope / allowed
                } else {
                    0.0
                }
            };
            match (from + 1..to).max_by(|&a, &b| badness(a).total_cmp(&badness(b))) {
                Some(worst) if badness(worst) > 1.0 => open.push(worst),
                _ => kept.extend(open.pop()),
            }
        }
        Self(kept.into_iter().map(|at| self.0[at]).collect())
    }

    /// A draw of a number with so many decimals.
    pub fn draw(&self, places: u32) -> String {
        let [low, high] = self.ends().map(|end| decimal(end, places));
        let past_end = |(at, point): (usize, &(f64, f64))| {
            decimal(
                point.1 + f64::from(at + 1 == self.0.len()) / 10f64.powi(places as i32),
                places,
            )
        };
        let any = format!(
            "quantiles({}, {})",
            list(self.0.iter().map(|point| point.0.to_string())),
            list(self.0.iter().enumerate().map(past_end))
        );
        match (self.0.len(), places) {
            _ if low == high => low,
            (2, 0) => format!("uniform({low}, {high})"),
            (_, 0) => format!("floor({any})"),
            _ => format!("floor({any}, {places})"),
        }
    }
}
