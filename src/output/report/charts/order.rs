//! The charts of how well partitions are ordered.

use std::fmt::Write;

use maud::html;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Chart;
use super::canvas::{
    self, FONT_PIXELS, GRID, INK, LINE, Legend, MARGIN, MUTED, WIDTH, colour, font, tick,
};
use crate::base::time::{DAY, HOUR};
use crate::output::report::{figure, grouped};
use crate::simulate::{Phase, Picture, Snapshot};
use crate::{ClusteringInformation, Outcome};

/// More would run together.
const MOST_TEETH: usize = 64;

/// Those with a key to measure, each with its index.
fn measured(outcome: &Outcome) -> Vec<(usize, &ClusteringInformation)> {
    let layouts = outcome.summary.layouts.iter().enumerate();
    layouts
        .filter_map(|(at, own)| Some((at, own.clustering_information.as_ref()?)))
        .collect()
}

/// The unit of time that suits the run, and a time in it.
fn elapsed(outcome: &Outcome, time: i64) -> (&'static str, f64) {
    let clock = outcome.scenario.clock;
    let (unit, size) = if clock.end - clock.start < 3 * DAY {
        ("Hour", HOUR)
    } else {
        ("Day", DAY)
    };
    (unit, (time - clock.start) as f64 / size as f64)
}

pub fn depth(outcome: &Outcome) -> Option<Chart> {
    let layouts = Some(measured(outcome)).filter(|layouts| !layouts.is_empty())?;
    let points = |at: usize| {
        let timeline = &outcome.findings.layouts[at].timeline;
        let step = 2 * (timeline.len() / 2).div_ceil(MOST_TEETH).max(1);
        let is_shown = move |at: usize| at == 0 || (at - 1) % step < 2 || at + 1 == timeline.len();
        let shown = timeline
            .iter()
            .enumerate()
            .filter(move |&(at, _)| is_shown(at));
        shown
            .filter_map(|(_, own)| Some((elapsed(outcome, own.time).1, own.clustering?.0.max(1.0))))
    };
    let deepest = layouts
        .iter()
        .flat_map(|&(at, _)| points(at))
        .fold(9.0, |most, own| own.1.max(most));
    let (unit, end) = elapsed(outcome, outcome.scenario.clock.end);
    let legend = Legend::new(
        layouts
            .iter()
            .map(|&(at, _)| (colour(at), outcome.label(at))),
    );
    let svg = canvas::svg(290 + legend.height(), |area| {
        let (area, number) = (legend.draw(area)?, |value: &f64| tick(*value));
        let time = |value: &f64| {
            if *value < 1e3 {
                tick(*value)
            } else {
                grouped(*value as u64)
            }
        };
        let mut plot = canvas::plot(
            &area,
            (
                0.0..end.max(0.01),
                (1.0..1.2 * deepest)
                    .log_scale()
                    .base(if deepest < 128.0 { 2.0 } else { 10.0 }),
            ),
            (
                (&format!("{unit}s into the run"), &time),
                ("Average depth, on a log scale", &number),
            ),
        )?;
        let mut lines = layouts
            .iter()
            .map(|&(at, _)| LineSeries::new(points(at), colour(at)));
        lines.try_for_each(|line| plot.draw_series(line).map(drop))
    });
    let caption = "Depth counts the partitions that overlap, so lower is better. Each load raises it, and \
                   reclustering brings it down. A long run shows only some loads. Each layout is \
                   measured on its own key.";
    Some(Chart::new("depth", "Depth over time", caption, svg))
}

pub fn histogram(outcome: &Outcome) -> Option<Chart> {
    const PITCH: i32 = 58;
    let layouts = Some(measured(outcome)).filter(|layouts| !layouts.is_empty())?;
    let buckets = |found: &ClusteringInformation| -> Vec<(u64, u64)> {
        let named = found.partition_depth_histogram.iter();
        named
            .filter_map(|(depth, &count)| Some((depth.parse().ok()?, count)))
            .collect()
    };
    let deepest = layouts
        .iter()
        .flat_map(|(_, found)| buckets(found))
        .map(|own| own.0)
        .max()?;
    let doublings = (5..=32)
        .map(|power| 1 << power)
        .take_while(|&depth| depth <= deepest);
    let depths: Vec<u64> = (1..=16).chain(doublings).collect();
    let svg = canvas::svg(PITCH * layouts.len() as i32 + 2 * LINE + 4, |area| {
        let area = area.margin(0, 0, MARGIN, MARGIN);
        let (rows, foot) = area.split_vertically(PITCH * layouts.len() as i32);
        let width = WIDTH - 2 * MARGIN;
        for (&(at, found), row) in layouts.iter().zip(rows.split_evenly((layouts.len(), 1))) {
            let counts = buckets(found);
            let most = counts.iter().map(|own| own.1).fold(1, u64::max);
            let note = format!("tallest: {}", grouped(most));
            let name = canvas::fitted(&outcome.label(at), width - canvas::width_of(&note) - MARGIN);
            row.draw_text(&name, &font(INK, HPos::Left), (0, LINE / 2 + 4))?;
            row.draw_text(&note, &font(MUTED, HPos::Right), (width, LINE / 2 + 4))?;
            let row = row.margin(LINE + 4, 0, 0, 0);
            let mut plot =
                ChartBuilder::on(&row).build_cartesian_2d(0.0..depths.len() as f64, 0.0..1.0)?;
            plot.draw_series(LineSeries::new(
                [(0.0, 0.0), (depths.len() as f64, 0.0)],
                GRID,
            ))?;
            plot.draw_series(counts.iter().filter(|own| own.1 > 0).filter_map(
                |&(depth, count)| {
                    let slot = depths.iter().position(|&own| own == depth)? as f64;
                    let height = (count as f64 / most as f64).max(0.03);
                    Some(Rectangle::new(
                        [(slot + 0.1, 0.0), (slot + 0.9, height)],
                        colour(at).filled(),
                    ))
                },
            ))?;
        }
        let centred = font(MUTED, HPos::Center);
        for (slot, &depth) in depths.iter().enumerate().step_by(depths.len().div_ceil(16)) {
            let name = if depth < 1024 {
                depth.to_string()
            } else {
                format!("{}k", depth / 1000)
            };
            let x = (2 * slot as i32 + 1) * width / (2 * depths.len() as i32);
            foot.draw_text(&name, &centred, (x, LINE / 2 + 2))?;
        }
        foot.draw_text("Depth", &centred, (width / 2, LINE + LINE / 2))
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

const PANEL_WIDTH: i32 = (WIDTH - 4 * MARGIN) / 2;
const PANEL_HEIGHT: i32 = 180;
const PANEL_TOP: i32 = LINE + 4;

/// A stroke for each partition, from its least key to its greatest.
fn strokes(picture: &Picture) -> String {
    let mut ranges = picture.ranges.clone();
    ranges.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    let mut path = String::new();
    for (at, range) in ranges.iter().enumerate() {
        let [from, to] = range.map(|end| 2 + (end * (PANEL_WIDTH - 4) as f32) as i32);
        let y = PANEL_HEIGHT as f32 * (at as f32 + 0.5) / ranges.len() as f32;
        _ = write!(path, "M{from} {y:.1}H{}", to.max(from + 2));
    }
    path
}

fn moment(outcome: &Outcome, snapshot: &Snapshot) -> String {
    let (unit, time) = elapsed(outcome, snapshot.time);
    let time = format!("{unit} {}", (time * 10.0).round() / 10.0);
    let when = match snapshot.phase {
        Phase::Start => "Start".to_owned(),
        Phase::Before => format!("{time}, on a write"),
        Phase::After => format!("{time}, after upkeep"),
        Phase::End => "End".to_owned(),
    };
    format!(
        "{when}: depth {}",
        figure(snapshot.clustering.map_or(0.0, |own| own.0))
    )
}

/// For each layout, its first picture beside its last. The page's slider changes the second.
pub fn key_ranges(outcome: &Outcome) -> Vec<Chart> {
    let chart = |(at, found): (usize, &ClusteringInformation)| {
        let own = &outcome.findings.layouts[at];
        let frame = |picture: &Picture| {
            Some((
                moment(outcome, own.timeline.get(picture.snapshot)?),
                strokes(picture),
            ))
        };
        let frames: Vec<(String, String)> = own
            .pictures
            .iter()
            .filter(|own| !own.ranges.is_empty())
            .filter_map(frame)
            .collect();
        let panels = [
            (MARGIN, frames.first()?),
            (3 * MARGIN + PANEL_WIDTH, frames.last()?),
        ];
        let key = &found.cluster_by_keys;
        let key = key.strip_prefix("LINEAR").unwrap_or(key);
        let backdrop = canvas::svg(PANEL_TOP + PANEL_HEIGHT + LINE + MARGIN, |area| {
            for (left, _) in panels {
                let corners = [
                    (left, PANEL_TOP),
                    (left + PANEL_WIDTH, PANEL_TOP + PANEL_HEIGHT),
                ];
                area.draw(&Rectangle::new(corners, GRID))?;
            }
            let axis = format!(
                "From the least {} to the greatest",
                canvas::fitted(key, WIDTH - 200)
            );
            area.draw_text(
                &axis,
                &font(MUTED, HPos::Center),
                (WIDTH / 2, PANEL_TOP + PANEL_HEIGHT + 13),
            )
        });
        let hex = |RGBColor(red, green, blue)| format!("#{red:02X}{green:02X}{blue:02X}");
        let shown = html! {
            @for (left, (words, path)) in panels {
                g transform={ "translate(" (left) " " (PANEL_TOP) ")" } {
                    text y="-6" font-family=(canvas::FONT) font-size=(FONT_PIXELS) fill=(hex(MUTED)) { (words) }
                    path d=(path) stroke=(hex(colour(at))) stroke-width="1.2" {}
                }
            }
        };
        let svg = backdrop.replace("</svg>", &format!("{}</svg>", shown.0));
        let caption = "Each stroke spans the keys of one partition, in an even sample of them. A thin \
                       diagonal is order. A wide stroke is read by nearly every query.";
        let title = format!("Key ranges: {}", outcome.label(at));
        Some(Chart {
            frames,
            ..Chart::new(&format!("key-ranges-{}", at + 1), &title, caption, svg)
        })
    };
    measured(outcome).into_iter().filter_map(chart).collect()
}
