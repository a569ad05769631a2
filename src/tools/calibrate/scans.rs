//! Fits a query's time, `fixed_time + bytes / (scan_rate x nodes)`, to the pruning history.

use std::path::Path;

use super::{Calibration, HeldBack, Histories, figure};
use crate::base::time::{HOUR, SECOND};
use crate::input::{Pruning, TableName};
use crate::pricing::{Rates, nodes};
use crate::{Plan, Result};

/// Scans must vary by this share of their mean to tell the fixed time from the rate.
const LEAST_VARIATION: f64 = 0.1;

/// The mean query of one row of the history.
struct Point {
    queries: f64,
    bytes: f64,
    seconds: f64,
}

pub fn fit(
    histories: &Histories,
    path: &Path,
    table: Option<&TableName>,
    scenario: &Plan,
    found: &mut Calibration,
) -> Result<()> {
    let Pruning {
        sheet,
        times,
        queries,
        scanned,
        ..
    } = Pruning::read(path, table)?;
    let (milliseconds, storage) = (sheet.amounts(Pruning::MILLISECONDS)?, scenario.storage);
    // Rows say more than partitions, which need not be full.
    let (counts, size) = match sheet.has(Pruning::ROWS) {
        true => (sheet.counts(Pruning::ROWS)?, storage.bytes(1)),
        false => (scanned, storage.bytes(storage.capacity)),
    };
    let span =
        [times.iter().min(), times.iter().max()].map(|time| *time.expect("a sheet has rows"));
    let (cutoff, days) = histories.cutoff(path, [span[0], span[1] + HOUR])?;
    let points = |held_back: bool| -> Vec<Point> {
        let rows = (0..times.len())
            .filter(|&row| queries[row] > 0.0 && (times[row] >= cutoff) == held_back);
        let point = |row: usize| Point {
            queries: queries[row],
            bytes: counts[row] * size / queries[row],
            seconds: milliseconds[row] / 1e3 / queries[row],
        };
        rows.map(point).collect()
    };
    let first = scenario.queries.first();
    let own_rate = first
        .and_then(|query| query.scan_rate)
        .unwrap_or(Rates::middle(scenario).scan_rate);
    let before = (
        first.map_or(1.0, |query| query.fixed_time / SECOND as f64),
        1.0 / (own_rate * nodes(scenario)),
    );
    let Some((fixed, slope, is_separated)) = line(&points(false), before.0) else {
        found.notes.push(
            "Queries that scan more take no longer in this history, so no scan rate is fitted."
                .into(),
        );
        return Ok(());
    };
    found.set(
        "query.scan_rate",
        format!("{} GB/s", figure(1.0 / slope / nodes(scenario) / 1e9)),
    );
    if is_separated {
        found.set("query.fixed_time", format!("{:.0} ms", 1e3 * fixed));
    } else {
        found.notes.push("All queries scan about as much, so fixed_time cannot be told from the rate, and is kept.".into());
    }
    let size: &str = scenario.spec.warehouse.size.into();
    found.notes.push(format!("The scan rate is for each node of the scenario's {size} warehouse, and puts all of a query's time down to this table."));
    let total = |time: &dyn Fn(&Point) -> f64| {
        points(true)
            .iter()
            .map(|point| point.queries * time(point))
            .sum()
    };
    found.tests.push(HeldBack {
        figure: "Query seconds".into(),
        days,
        actual: total(&|point| point.seconds),
        before: total(&|point| before.0 + before.1 * point.bytes),
        fitted: total(&|point| fixed + slope * point.bytes),
    });
    Ok(())
}

/// Least squares over the queries: the fixed time, the seconds a byte, and whether the first was fitted.
fn line(points: &[Point], usual_fixed: f64) -> Option<(f64, f64, bool)> {
    let queries: f64 = points.iter().map(|point| point.queries).sum();
    let mean = |of: &dyn Fn(&Point) -> f64| {
        points
            .iter()
            .map(|point| point.queries * of(point))
            .sum::<f64>()
            / queries
    };
    let (bytes, seconds) = (mean(&|point| point.bytes), mean(&|point| point.seconds));
    let variance = mean(&|point| (point.bytes - bytes).powi(2));
    let is_separated = variance.sqrt() > LEAST_VARIATION * bytes;
    let slope = mean(&|point| (point.bytes - bytes) * (point.seconds - seconds)) / variance;
    let fixed = if is_separated {
        (seconds - slope * bytes).max(0.0)
    } else {
        usual_fixed
    };
    let slope = (seconds - fixed) / bytes;
    (slope.is_finite() && slope > 0.0).then_some((fixed, slope, is_separated))
}
