//! The charts that show each partition as a stroke, from its least key to its greatest.
//!
//! Each has two panels. The left shows the layout's first picture, and the right its last, or
//! whichever the page's slider is moved to.

use maud::{Html, html};
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, FONT, FONT_PIXELS, GRID, LINE, MARGIN, MUTED, WIDTH, colour, font};
use super::{Chart, Frame, MeasuredLayout, TimeScale, measured_layouts};
use crate::Outcome;
use crate::base::text::{figure, rounded};
use crate::simulate::{Phase, Picture, Quantities, Snapshot};

const PANEL_WIDTH: i32 = (WIDTH - 4 * MARGIN) / 2;
const PANEL_HEIGHT: i32 = 180;
const PANEL_TOP: i32 = LINE + 4;
const PANEL_BOTTOM: i32 = PANEL_TOP + PANEL_HEIGHT;
/// The left edge of each panel.
const PANEL_LEFTS: [i32; 2] = [MARGIN, 3 * MARGIN + PANEL_WIDTH];
/// The space between a panel's sides and its strokes.
const PANEL_PADDING: i32 = 2;
/// A partition of a single key still gets a stroke of this length.
const SHORTEST_STROKE: i32 = 2;
/// The room for the key's name, among the other words under the panels.
const KEY_NAME_WIDTH: i32 = WIDTH - 200;

/// Draws a chart for each layout that has a key to measure, and any partitions.
pub fn key_ranges(outcome: &Outcome) -> Vec<Chart> {
    let layouts = measured_layouts(outcome);
    layouts
        .iter()
        .filter_map(|layout| layout_chart(outcome, layout))
        .collect()
}

fn layout_chart(outcome: &Outcome, layout: &MeasuredLayout) -> Option<Chart> {
    let scale = TimeScale::new(outcome.plan.clock);
    let frames = frames(&outcome.findings.layouts[layout.index], scale);
    let shown = [frames.first()?, frames.last()?];

    // page.js has to find the strokes and their labels, so they are not drawn through plotters.
    let panels = html! {
        @for (left, frame) in PANEL_LEFTS.into_iter().zip(shown) {
            (panel(left, frame, colour(layout.index)))
        }
    };
    let backdrop = backdrop(&layout.clustering.cluster_by_keys);
    let svg = backdrop.replace("</svg>", &format!("{}</svg>", panels.into_string()));

    Some(Chart {
        name: format!("key-ranges-{}", layout.index + 1),
        title: format!("Key ranges: {}", outcome.chart_label(layout.index)),
        caption: "Each stroke spans the keys of one partition, in an even sample of them. A thin \
                  diagonal is order. A wide stroke is read by nearly every query.",
        svg,
        frames,
    })
}

/// Makes a frame of each picture that shows any partition.
fn frames(quantities: &Quantities, scale: TimeScale) -> Vec<Frame> {
    let mut frames = Vec::new();
    for picture in &quantities.pictures {
        if !picture.ranges.is_empty()
            && let Some(snapshot) = quantities.timeline.get(picture.snapshot)
        {
            frames.push(Frame {
                label: describe_moment(snapshot, scale),
                path: strokes(picture),
            });
        }
    }
    frames
}

/// Says when a snapshot was taken, and how deep the table was.
fn describe_moment(snapshot: &Snapshot, scale: TimeScale) -> String {
    let time = format!(
        "{} {}",
        scale.unit_name,
        rounded(scale.elapsed(snapshot.time), 1)
    );
    let when = match snapshot.phase {
        Phase::Start => "Start".to_owned(),
        Phase::Before => format!("{time}, on a write"),
        Phase::After => format!("{time}, after upkeep"),
        Phase::End => "End".to_owned(),
    };
    let depth = snapshot.clustering.map_or(0.0, |averages| averages.depth);
    format!("{when}: depth {}", figure(depth))
}

/// Gives an SVG path with a level stroke for each partition, from the top in order of their keys.
fn strokes(picture: &Picture) -> String {
    let mut ranges = picture.ranges.clone();
    ranges.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    let x_of = |key: f32| PANEL_PADDING + (key * (PANEL_WIDTH - 2 * PANEL_PADDING) as f32) as i32;

    let mut path = String::new();
    for (index, &[least, greatest]) in ranges.iter().enumerate() {
        let left = x_of(least);
        let right = x_of(greatest).max(left + SHORTEST_STROKE);
        let y = PANEL_HEIGHT as f32 * (index as f32 + 0.5) / ranges.len() as f32;
        path += &format!("M{left} {y:.1}H{right}");
    }
    path
}

/// Draws the outlines of the two panels, and names the key under them.
fn backdrop(cluster_by_keys: &str) -> String {
    let key = cluster_by_keys
        .strip_prefix("LINEAR")
        .unwrap_or(cluster_by_keys);
    let key = canvas::fitted(key, KEY_NAME_WIDTH);
    let axis_title = format!("From the least {key} to the greatest");

    canvas::svg(PANEL_BOTTOM + LINE + MARGIN, |area| {
        for left in PANEL_LEFTS {
            let corners = [(left, PANEL_TOP), (left + PANEL_WIDTH, PANEL_BOTTOM)];
            area.draw(&Rectangle::new(corners, GRID))?;
        }
        area.draw_text(
            &axis_title,
            &font(MUTED, HPos::Center),
            (WIDTH / 2, PANEL_BOTTOM + 13),
        )
    })
}

/// Draws one frame's label and strokes, in the panel whose left edge is at `left`.
fn panel(left: i32, frame: &Frame, stroke: RGBColor) -> Html {
    let hex = |RGBColor(red, green, blue)| format!("#{red:02X}{green:02X}{blue:02X}");
    html! {
        g transform={ "translate(" (left) " " (PANEL_TOP) ")" } {
            text y="-6" font-family=(FONT) font-size=(FONT_PIXELS) fill=(hex(MUTED)) {
                (frame.label)
            }
            path d=(frame.path) stroke=(hex(stroke)) stroke-width="1.2" {}
        }
    }
}
