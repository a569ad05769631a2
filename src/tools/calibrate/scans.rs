//! Fits a query's time, `fixed_time + bytes / (scan_rate x nodes)`, to the pruning history.

use super::{Calibration, Export, HeldBack, rounded};
use crate::base::time::{HOUR, SECOND};
use crate::formats::snowflake::tariff::nodes;
use crate::input::Pruning;
use crate::pricing::Rates;
use crate::{Plan, Result};

/// Scans must vary by this share of their mean to tell the fixed time from the rate.
const LEAST_VARIATION: f64 = 0.1;

/// The mean query of one row of the history.
struct Point {
    /// How many queries the row stands for.
    queries: f64,
    bytes: f64,
    seconds: f64,
}

/// A pruning history, split at the days that are held back.
struct Points {
    fitted: Vec<Point>,
    held_back: Vec<Point>,
    days_held: i64,
}

/// How long a query takes, as a straight line over the bytes that it scans.
#[derive(Clone, Copy)]
struct Line {
    fixed_seconds: f64,
    seconds_per_byte: f64,
}

/// The line that follows some points best.
struct Fit {
    line: Line,
    /// Whether the scans varied enough to fit the fixed time as well as the rate.
    has_fixed_time: bool,
}

/// Fits the scan rate and the fixed time of queries to a pruning history.
pub fn fit(export: &Export, plan: &Plan) -> Result<Calibration> {
    let points = Points::read(export, plan)?;
    let before = Line::of_first_query(plan);
    let mut found = Calibration::default();
    let Some(Fit {
        line,
        has_fixed_time,
    }) = least_squares(&points.fitted, before.fixed_seconds)
    else {
        found.note(
            "Queries that scan more take no longer in this history, so no scan rate is fitted.",
        );
        return Ok(found);
    };

    let gigabytes_per_second = 1.0 / line.seconds_per_byte / nodes(plan) / 1e9;
    found.set(
        "query.scan_rate",
        format!("{} GB/s", rounded(gigabytes_per_second)),
    );
    if has_fixed_time {
        found.set(
            "query.fixed_time",
            format!("{:.0} ms", 1e3 * line.fixed_seconds),
        );
    } else {
        found.note(
            "All queries scan about as much, so fixed_time cannot be told from the rate, and is kept.",
        );
    }
    let size: &str = plan.spec.warehouse.size.into();
    found.note(format!(
        "The scan rate is for each node of the scenario's {size} warehouse, and puts all of a \
         query's time down to this table."
    ));

    found.tests.push(HeldBack {
        figure: "Query seconds".into(),
        days: points.days_held,
        actual: total(&points.held_back, |point| point.seconds),
        before: total(&points.held_back, |point| before.seconds(point.bytes)),
        fitted: total(&points.held_back, |point| line.seconds(point.bytes)),
    });
    Ok(found)
}

impl Points {
    /// Reads a history, and turns its rows or partitions into bytes by the sizes in `plan`.
    fn read(export: &Export, plan: &Plan) -> Result<Self> {
        let Pruning {
            sheet,
            times,
            queries,
            mut scanned,
            ..
        } = Pruning::read(export.path, export.table)?;
        let milliseconds = sheet.amounts(Pruning::MILLISECONDS)?;

        // Rows say more than partitions, which need not be full.
        let mut bytes_each = plan.storage.bytes(plan.storage.capacity);
        if sheet.has(Pruning::ROWS) {
            scanned = sheet.counts(Pruning::ROWS)?;
            bytes_each = plan.storage.bytes(1);
        }

        let first = *times.iter().min().expect("a sheet has rows");
        let last = *times.iter().max().expect("a sheet has rows");
        let cutoff = export.cutoff(first..last + HOUR)?;
        let mut points = Self {
            fitted: Vec::new(),
            held_back: Vec::new(),
            days_held: cutoff.days_held,
        };
        for row in (0..times.len()).filter(|&row| queries[row] > 0.0) {
            let point = Point {
                queries: queries[row],
                bytes: scanned[row] * bytes_each / queries[row],
                seconds: milliseconds[row] / 1e3 / queries[row],
            };
            if times[row] < cutoff.at {
                points.fitted.push(point);
            } else {
                points.held_back.push(point);
            }
        }
        Ok(points)
    }
}

impl Line {
    /// Gives the line that the scenario's first query follows, or the default if it has none.
    fn of_first_query(plan: &Plan) -> Self {
        let query = plan.queries.first();
        let given_rate = query.and_then(|query| query.scan_rate);
        let scan_rate = given_rate.unwrap_or(Rates::middle(plan).scan_rate);
        Self {
            fixed_seconds: query.map_or(1.0, |query| query.fixed_time / SECOND as f64),
            seconds_per_byte: 1.0 / (scan_rate * nodes(plan)),
        }
    }

    fn seconds(self, bytes: f64) -> f64 {
        self.fixed_seconds + self.seconds_per_byte * bytes
    }
}

/// Adds up a figure over all the queries that `points` stand for.
fn total(points: &[Point], figure: impl Fn(&Point) -> f64) -> f64 {
    points
        .iter()
        .map(|point| point.queries * figure(point))
        .sum()
}

/// Fits a line to the queries, unless it would not rise. If their scans are all much the same, it
/// keeps `usual_fixed` for the fixed seconds.
fn least_squares(points: &[Point], usual_fixed: f64) -> Option<Fit> {
    let queries: f64 = points.iter().map(|point| point.queries).sum();
    let mean = |figure: &dyn Fn(&Point) -> f64| total(points, figure) / queries;
    let bytes = mean(&|point| point.bytes);
    let seconds = mean(&|point| point.seconds);
    let variance = mean(&|point| (point.bytes - bytes).powi(2));
    let covariance = mean(&|point| (point.bytes - bytes) * (point.seconds - seconds));

    let has_fixed_time = variance.sqrt() > LEAST_VARIATION * bytes;
    let fixed_seconds = if has_fixed_time {
        (seconds - covariance / variance * bytes).max(0.0)
    } else {
        usual_fixed
    };

    // Whatever the fixed time is, the line goes through the mean query.
    let seconds_per_byte = (seconds - fixed_seconds) / bytes;
    let line = Line {
        fixed_seconds,
        seconds_per_byte,
    };
    (seconds_per_byte.is_finite() && seconds_per_byte > 0.0).then_some(Fit {
        line,
        has_fixed_time,
    })
}
