//! Judges a sampled run by a sparser one: a figure that still moves has not reached its true value.

use super::{LayoutSummary, Summary};
use crate::scenario::TOLERANCE;

/// How much sparser the second run is.
pub const SPARSER: u64 = 4;

/// Depth, scans and credits, by name.
fn figures(layout: &LayoutSummary) -> Vec<(String, f64)> {
    let depth =
        layout.clustering_information.iter().map(|found| ("depth".into(), found.average_depth));
    let scans = layout
        .queries
        .iter()
        .map(|query| (format!("scans of `{}`", query.name), query.partitions_scanned));
    let credits = layout.credits.lines().map(|(line, credits)| {
        (
            format!("{line} credits"),
            credits + if line == "clustering" { layout.owed.credits } else { 0.0 },
        )
    });
    depth.chain(scans).chain(credits).collect()
}

impl Summary {
    /// A warning for each layout with figures that `sparser` does not bear out.
    pub(crate) fn doubts(&self, sparser: &Self) -> Vec<String> {
        let doubt = |(own, other): (&LayoutSummary, &LayoutSummary)| {
            let moved = figures(own).into_iter().zip(figures(other)).filter_map(
                |((name, own), (_, other))| {
                    let change = (own - other).abs() / own.max(other);
                    (change > TOLERANCE / 2.0).then(|| format!("{name} by {:.0}%", 100.0 * change))
                },
            );
            let moved: Vec<String> = moved.collect();
            (!moved.is_empty()).then(|| {
                format!(
                    "layout `{}`: the sample may be more than {:.0}% off, as one {SPARSER} times as sparse moves {}. Use a smaller --sample",
                    own.name,
                    100.0 * TOLERANCE,
                    moved.join(", ")
                )
            })
        };
        self.layouts.iter().zip(&sparser.layouts).filter_map(doubt).collect()
    }
}
