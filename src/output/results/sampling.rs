//! Judges a sampled run by a sparser one: a figure that still moves has not reached its true value.

use super::{Findings, LayoutSummary, Summary};
use crate::plan::{Plan, TOLERANCE};

/// How much sparser the second run is.
pub const SPARSER: u64 = 4;
/// A figure that moves by more than this is in doubt.
const MOVED: f64 = 0.04;

fn change(own: f64, other: f64) -> f64 {
    (own - other).abs() / own.max(other)
}

/// Scans and credits, by name.
fn figures(layout: &LayoutSummary) -> Vec<(String, f64)> {
    let scans = layout.queries.iter().map(|query| {
        (
            format!("scans of `{}`", query.name),
            query.partitions_scanned,
        )
    });
    let credits = layout.credits.lines().map(|(line, credits)| {
        (
            format!("{line} credits"),
            credits
                + if line == "clustering" {
                    layout.owed.credits
                } else {
                    0.0
                },
        )
    });
    scans.chain(credits).collect()
}

impl Findings {
    /// A warning for each layout with figures that `sparser` does not bear out.
    pub fn doubts(&self, sparser: &Self, whole: &Plan) -> Vec<String> {
        let [summary, trial] = [self, sparser].map(|findings| Summary::new(whole, findings));
        let doubt = |(at, own): (usize, &LayoutSummary)| {
            // Depth hangs on just which jobs have run, so it can agree at one instant by chance.
            let [depths, others] = [self, sparser].map(|findings| findings.layouts[at].depths());
            let later = depths
                .iter()
                .rev()
                .zip(others.iter().rev())
                .take(depths.len().div_ceil(2));
            let depth = later
                .map(|(&own, &other)| change(own, other))
                .fold(0.0, f64::max);
            let pairs = figures(own).into_iter().zip(figures(&trial.layouts[at]));
            let changes = pairs.map(|((name, own), (_, other))| (name, change(own, other)));
            let moved: Vec<String> = (std::iter::once(("depth".to_owned(), depth)).chain(changes))
                .filter(|&(_, change)| change > MOVED)
                .map(|(name, change)| format!("{name} by {:.0}%", 100.0 * change))
                .collect();
            (!moved.is_empty()).then(|| {
                format!(
                    "layout `{}`: the sample may be more than {:.0}% off, as one {SPARSER} times as sparse moves {}. Use a smaller --sample",
                    own.name,
                    100.0 * TOLERANCE,
                    moved.join(", ")
                )
            })
        };
        summary
            .layouts
            .iter()
            .enumerate()
            .filter_map(doubt)
            .collect()
    }
}
