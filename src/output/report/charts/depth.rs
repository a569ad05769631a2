//! The chart of depth over time. A table's depth is the mean number of partitions that overlap.

use plotters::prelude::*;

use super::canvas::{self, Axis, Legend, PLOT_HEIGHT, colour};
use super::{Chart, TimeScale, measured_layouts};
use crate::Outcome;
use crate::base::text::{abbreviated, grouped};
use crate::simulate::Snapshot;

/// Each load makes a tooth in the line, and more teeth than this would run together.
const MOST_LOADS: usize = 64;
/// The axis reaches at least this depth, so that a well-ordered table looks shallow.
const LEAST_TOP_DEPTH: f64 = 9.0;
/// The axis reaches this many times as far as the deepest point.
const HEADROOM: f64 = 1.2;
/// From this depth the axis is marked in powers of ten, and under it in powers of two.
const DECIMAL_TICKS_FROM: f64 = 128.0;
/// The axis of time spans this many units even if the run has no length.
const SHORTEST_RUN: f64 = 0.01;

/// One layout's depth over time.
struct Curve {
    colour: RGBColor,
    /// Each is a time and a depth.
    points: Vec<(f64, f64)>,
}

/// Draws a curve for each layout that has a key to measure, if any has.
pub fn depth(outcome: &Outcome) -> Option<Chart> {
    let clock = outcome.plan.clock;
    let scale = TimeScale::new(clock);
    let mut curves = Vec::new();
    let mut legend = Legend::default();
    for layout in measured_layouts(outcome) {
        let colour = colour(layout.index);
        let points = points(&outcome.findings.layouts[layout.index].timeline, scale);
        curves.push(Curve { colour, points });
        legend.add(colour, &outcome.chart_label(layout.index));
    }
    if curves.is_empty() {
        return None;
    }

    let deepest = curves
        .iter()
        .flat_map(|curve| &curve.points)
        .map(|&(_, depth)| depth)
        .fold(LEAST_TOP_DEPTH, f64::max);
    let base = if deepest < DECIMAL_TICKS_FROM {
        2.0
    } else {
        10.0
    };
    let across = Axis {
        title: &format!("{}s into the run", scale.unit_name),
        range: 0.0..scale.elapsed(clock.end).max(SHORTEST_RUN),
        label: time_tick,
    };
    let up = Axis {
        title: "Average depth, on a log scale",
        range: (1.0..HEADROOM * deepest).log_scale().base(base),
        label: abbreviated,
    };

    let svg = canvas::svg(PLOT_HEIGHT + legend.height(), |area| {
        let area = legend.draw(area)?;
        let mut plot = canvas::plot(&area, across, up)?;
        for curve in curves {
            plot.draw_series(LineSeries::new(curve.points, curve.colour))?;
        }
        Ok(())
    });
    let caption = "Depth counts the partitions that overlap, so lower is better. Each load raises it, and \
                   reclustering brings it down. A long run shows only some loads. Each layout is \
                   measured on its own key.";
    Some(Chart::new("depth", "Depth over time", caption, svg))
}

/// Gives the time and depth of the snapshots to show. A timeline has the start, then a pair for
/// each load, before and after reclustering, then the end. Of a long one, only some pairs are shown.
fn points(timeline: &[Snapshot], scale: TimeScale) -> Vec<(f64, f64)> {
    let one_load_in = (timeline.len() / 2).div_ceil(MOST_LOADS).max(1);

    let mut points = Vec::new();
    for (index, snapshot) in timeline.iter().enumerate() {
        let is_an_end = index == 0 || index + 1 == timeline.len();
        let is_shown = is_an_end || ((index - 1) / 2).is_multiple_of(one_load_in);
        if is_shown && let Some(averages) = snapshot.clustering {
            points.push((scale.elapsed(snapshot.time), averages.depth.max(1.0)));
        }
    }
    points
}

/// Writes thousands of days in full, as "1k days" would read oddly.
fn time_tick(time: f64) -> String {
    if time < 1e3 {
        abbreviated(time)
    } else {
        grouped(time as u64)
    }
}
