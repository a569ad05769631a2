//! When to undo an advised change, because it has turned out to save nothing.

use serde::Serialize;

use super::{Pricing, threshold};

/// What the first month should show, and the point at which the saving is gone.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StopLoss {
    /// The credits expected for clustering, search optimization and rebuilds, with the one-off work.
    pub expected_credits: f64,
    /// The expected credits, and as many more as would cancel the saving if spent every month.
    pub credits: f64,
    /// The share of partitions that all queries together should scan, once the table has settled.
    pub expected_share_scanned: f64,
    /// The share that would cancel the saving. `None` if not even full scans would.
    pub share_scanned: Option<f64>,
}

impl StopLoss {
    /// Finds the limits for a layout that is expected to save these dollars a month.
    pub(super) fn new(layout: Pricing, monthly_saving: f64) -> Self {
        let first_month = layout.credits(layout.quantities.one_off + layout.quantities.monthly);
        let expected_credits =
            first_month.clustering + first_month.search_optimization + first_month.rebuilds;
        let credits_saved = monthly_saving / layout.rates.credit.max(f64::MIN_POSITIVE);

        let expected_share = settled_share_scanned(layout);
        let still_saves = |pruning_lost: f64| {
            monthly_with_less_pruning(layout, pruning_lost) - layout.monthly() < monthly_saving
        };
        let share_scanned = if still_saves(1.0) {
            None
        } else {
            let pruning_lost = threshold(1.0, |lost| !still_saves(lost));
            Some(expected_share + (1.0 - expected_share) * pruning_lost)
        };

        Self {
            expected_credits,
            credits: expected_credits + credits_saved,
            expected_share_scanned: expected_share,
            share_scanned,
        }
    }
}

/// The share of partitions that the recurring queries scan, each weighed by how often it runs.
fn settled_share_scanned(layout: Pricing) -> f64 {
    let mut scanned = 0.0;
    let mut total = 0.0;
    for (query, scans) in layout.queries() {
        if query.recurs {
            scanned += query.per_day * scans.settled.partitions;
            total += query.per_day * scans.settled.partitions_total;
        }
    }
    if total > 0.0 { scanned / total } else { 0.0 }
}

/// The layout's dollars a month, if each query also read this share of the bytes that it now skips.
fn monthly_with_less_pruning(layout: Pricing, pruning_lost: f64) -> f64 {
    let mut quantities = layout.quantities.clone();
    for scans in &mut quantities.queries {
        let scan = &mut scans.settled;
        let full_scan_bytes = if scan.share() > 0.0 {
            scan.bytes / scan.share()
        } else {
            layout.quantities.live_bytes
        };
        scan.bytes += pruning_lost * (full_scan_bytes - scan.bytes);
    }
    layout.with_quantities(&quantities).monthly()
}
