//! The chart of how many partitions lie at each depth, with a row for each layout.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, Area, Drawn, GRID, INK, LINE, MARGIN, MUTED, WIDTH, colour, font};
use super::{Chart, MeasuredLayout, measured_layouts};
use crate::base::text::grouped;
use crate::{ClusteringInformation, Outcome};

const ROW_HEIGHT: i32 = 58;
const ROW_WIDTH: i32 = WIDTH - 2 * MARGIN;
/// Each depth up to this has a bucket of its own. After it, each bucket is twice as deep.
const DEEPEST_SINGLE_BUCKET: u64 = 16;
const DEEPEST_BUCKET: u64 = 1 << 32;
const MOST_TICKS: usize = 16;
/// A bucket that is not empty has a bar of at least this share of the row's height.
const SHORTEST_BAR: f64 = 0.03;

/// The partitions that lie at about one depth.
struct Bucket {
    depth: u64,
    partitions: u64,
}

fn buckets(clustering: &ClusteringInformation) -> Vec<Bucket> {
    let mut buckets = Vec::new();
    for (name, &partitions) in &clustering.partition_depth_histogram {
        if let Ok(depth) = name.parse() {
            buckets.push(Bucket { depth, partitions });
        }
    }
    buckets
}

/// Draws a row for each layout that has a key to measure, if any has.
pub fn histogram(outcome: &Outcome) -> Option<Chart> {
    let layouts = measured_layouts(outcome);
    let deepest = layouts
        .iter()
        .flat_map(|layout| buckets(layout.clustering))
        .map(|bucket| bucket.depth)
        .max()?;
    let depths = slot_depths(deepest);

    let rows_height = ROW_HEIGHT * layouts.len() as i32;
    let svg = canvas::svg(rows_height + 2 * LINE + 4, |area| {
        let (rows, foot) = area
            .margin(0, 0, MARGIN, MARGIN)
            .split_vertically(rows_height);
        for (layout, row) in layouts.iter().zip(rows.split_evenly((layouts.len(), 1))) {
            draw_row(&row, layout, &outcome.chart_label(layout.index), &depths)?;
        }
        draw_axis(&foot, &depths)
    });
    let caption = "Partitions at each depth at the end, before any reclustering that is still owed. \
                   Past 16, each bar doubles the depth.";
    Some(Chart::new(
        "depth-histogram",
        "Depth histogram",
        caption,
        svg,
    ))
}

/// Gives the depth of each slot along the axis. A slot is the place for one bar.
fn slot_depths(deepest: u64) -> Vec<u64> {
    let mut depths: Vec<u64> = (1..=DEEPEST_SINGLE_BUCKET).collect();
    let mut depth = 2 * DEEPEST_SINGLE_BUCKET;
    while depth <= deepest.min(DEEPEST_BUCKET) {
        depths.push(depth);
        depth *= 2;
    }
    depths
}

/// Draws one layout's name and bars. Its tallest bar fills the row.
fn draw_row(row: &Area, layout: &MeasuredLayout, label: &str, depths: &[u64]) -> Drawn {
    let buckets = buckets(layout.clustering);
    let tallest = buckets
        .iter()
        .map(|bucket| bucket.partitions)
        .fold(1, u64::max);

    let note = format!("tallest: {}", grouped(tallest));
    let label = canvas::fitted(label, ROW_WIDTH - canvas::width_of(&note) - MARGIN);
    let text_y = LINE / 2 + 4;
    row.draw_text(&label, &font(INK, HPos::Left), (0, text_y))?;
    row.draw_text(&note, &font(MUTED, HPos::Right), (ROW_WIDTH, text_y))?;

    let under_text = row.margin(LINE + 4, 0, 0, 0);
    let slots = depths.len() as f64;
    let mut plot = ChartBuilder::on(&under_text).build_cartesian_2d(0.0..slots, 0.0..1.0)?;
    plot.draw_series(LineSeries::new([(0.0, 0.0), (slots, 0.0)], GRID))?;
    for bucket in buckets {
        if bucket.partitions > 0
            && let Some(slot) = depths.iter().position(|&depth| depth == bucket.depth)
        {
            let left = slot as f64;
            let height = (bucket.partitions as f64 / tallest as f64).max(SHORTEST_BAR);
            let corners = [(left + 0.1, 0.0), (left + 0.9, height)];
            plot.draw_series([Rectangle::new(corners, colour(layout.index).filled())])?;
        }
    }
    Ok(())
}

/// Writes the depths under the middles of their slots, and the axis's title under those.
fn draw_axis(foot: &Area, depths: &[u64]) -> Drawn {
    let centred = font(MUTED, HPos::Center);
    let slots_a_tick = depths.len().div_ceil(MOST_TICKS);
    for (slot, &depth) in depths.iter().enumerate().step_by(slots_a_tick) {
        let label = if depth < 1000 {
            depth.to_string()
        } else {
            format!("{}k", depth / 1000)
        };
        let x = (2 * slot as i32 + 1) * ROW_WIDTH / (2 * depths.len() as i32);
        foot.draw_text(&label, &centred, (x, LINE / 2 + 2))?;
    }
    foot.draw_text("Depth", &centred, (ROW_WIDTH / 2, LINE + LINE / 2))
}
