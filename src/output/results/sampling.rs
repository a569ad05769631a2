//! Judges a sampled run by a sparser one: a figure that still moves has not reached its true value.

use super::{Findings, LayoutSummary, Summary};
use crate::plan::{Plan, TOLERANCE};
use crate::simulate::Quantities;

/// The second run has one row for this many of the first's.
pub const SPARSER: u64 = 4;
/// A figure that moves by more than this share of itself is in doubt.
const LARGEST_TRUSTED_SHIFT: f64 = 0.04;

/// How far one figure moved between the two runs.
struct Shift {
    figure: String,
    /// The difference, as a share of the greater value.
    share: f64,
}

impl Findings {
    /// Gives a warning for each layout with figures that `sparser` does not bear out. `whole` is the
    /// scenario that both are samples of.
    pub fn doubts(&self, sparser: &Self, whole: &Plan) -> Vec<String> {
        let summary = Summary::new(whole, self);
        let sparser_summary = Summary::new(whole, sparser);

        let mut warnings = Vec::new();
        for (index, layout) in summary.layouts.iter().enumerate() {
            let mut shifts = vec![depth_shift(&self.layouts[index], &sparser.layouts[index])];
            shifts.extend(scan_and_credit_shifts(
                layout,
                &sparser_summary.layouts[index],
            ));
            shifts.retain(|shift| shift.share > LARGEST_TRUSTED_SHIFT);
            if !shifts.is_empty() {
                warnings.push(warning(&layout.name, &shifts));
            }
        }
        warnings
    }
}

/// The difference between two values, as a share of the greater. It is NaN if both are zero, and
/// that exceeds no limit.
fn relative_difference(a: f64, b: f64) -> f64 {
    (a - b).abs() / a.max(b)
}

/// Finds the largest shift of depth in the later half of the run. Depth hangs on just which jobs
/// have run, so it can agree at one instant by chance.
fn depth_shift(layout: &Quantities, sparser: &Quantities) -> Shift {
    let depths = layout.depths();
    let sparser_depths = sparser.depths();
    let from_the_end = depths.iter().rev().zip(sparser_depths.iter().rev());
    let share = from_the_end
        .take(depths.len().div_ceil(2))
        .map(|(&a, &b)| relative_difference(a, b))
        .fold(0.0, f64::max);
    Shift {
        figure: "depth".to_owned(),
        share,
    }
}

/// Finds the shift of each query's scans, and of each line of credits.
fn scan_and_credit_shifts(layout: &LayoutSummary, sparser: &LayoutSummary) -> Vec<Shift> {
    let mut shifts = Vec::new();
    for (query, other) in layout.queries.iter().zip(&sparser.queries) {
        shifts.push(Shift {
            figure: format!("scans of `{}`", query.name),
            share: relative_difference(query.partitions_scanned, other.partitions_scanned),
        });
    }

    // Owed work counts too, so that it does not matter which jobs were done by the end.
    let lines = |layout: &LayoutSummary| {
        let mut credits = layout.credits;
        credits.clustering = layout.upkeep_credits();
        credits.lines()
    };
    for ((line, credits), (_, other)) in lines(layout).into_iter().zip(lines(sparser)) {
        shifts.push(Shift {
            figure: format!("{line} credits"),
            share: relative_difference(credits, other),
        });
    }
    shifts
}

fn warning(layout_name: &str, shifts: &[Shift]) -> String {
    let moved: Vec<String> = shifts
        .iter()
        .map(|shift| format!("{} by {:.0}%", shift.figure, 100.0 * shift.share))
        .collect();
    format!(
        "layout `{layout_name}`: the sample may be more than {:.0}% off, as one {SPARSER} times as sparse moves {}. Use a smaller --sample",
        100.0 * TOLERANCE,
        moved.join(", ")
    )
}
