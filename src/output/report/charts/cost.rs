//! The charts of dollars.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Chart;
use super::bars::{self, Bar, Segment};
use super::canvas::{self, Area, Axis, Drawn, INK, Legend, PLOT_HEIGHT, colour, font};
use crate::base::text::{abbreviated, dollars};
use crate::base::time::{DAY, MONTH};
use crate::pricing::MONTHS_COMPARED;
use crate::{LayoutSummary, Outcome};

const CENT: f64 = 0.01;
/// The share of the lines' span that is left empty above them, and again below.
const HEADROOM: f64 = 0.06;

/// What a layout has cost beyond today's, which is a straight line over the months.
#[derive(Clone, Copy)]
struct NetCost {
    /// The dollars at the moment of the change.
    start: f64,
    /// The dollars after twelve months.
    end: f64,
}

impl NetCost {
    fn of(layout: &LayoutSummary) -> Self {
        Self {
            start: -layout.saving.one_off.mid,
            end: -layout.saving.twelve_months.mid,
        }
    }

    /// Gives the two ends of the part of the line that lies under `top`, if any does. Each is a
    /// month and its dollars.
    fn points_under(self, top: f64) -> Option<[(f64, f64); 2]> {
        let Self { start, end } = self;
        if start > top && end > top {
            return None;
        }
        let crossing = MONTHS_COMPARED * (top - start) / (end - start);
        let first_month = if start > top { crossing } else { 0.0 };
        let last_month = if end > top { crossing } else { MONTHS_COMPARED };

        let point = |month: f64| (month, start + (end - start) * month / MONTHS_COMPARED);
        Some([point(first_month), point(last_month)])
    }
}

/// Draws what each layout has cost beyond today's, month by month. It needs two layouts.
pub fn net_cost(outcome: &Outcome) -> Option<Chart> {
    let challenger = outcome.challenger()?;
    let mut legend = Legend::default();
    for index in 0..outcome.summary.layouts.len() {
        legend.add(colour(index), &outcome.chart_label(index));
    }

    let svg = canvas::svg(PLOT_HEIGHT + legend.height(), |area| {
        draw_net_costs(&legend.draw(area)?, outcome, challenger)
    });
    let caption = "A line starts at its extra one-off cost. Below zero, it has paid for itself. \
                   The thick one is the best alternative.";
    Some(Chart::new("net-cost", "Cumulative net cost", caption, svg))
}

fn draw_net_costs(area: &Area, outcome: &Outcome, challenger: usize) -> Drawn {
    let layouts = &outcome.summary.layouts;
    let lines: Vec<NetCost> = layouts.iter().map(NetCost::of).collect();
    let span = dollar_span(&lines, lines[challenger]);
    let top = span.end;
    let across = Axis {
        title: "Months from the change",
        range: 0.0..MONTHS_COMPARED,
        label: abbreviated,
    };
    let up = Axis {
        title: "Spent so far, against today",
        range: span,
        label: dollar_tick,
    };
    let mut plot = canvas::plot(area, across, up)?;

    // The challenger's line is drawn last, so that it lies on top.
    let others = (0..layouts.len()).filter(|&index| index != challenger);
    for index in others.chain([challenger]) {
        if let Some(points) = lines[index].points_under(top) {
            let width = if index == challenger { 4 } else { 2 };
            plot.draw_series(LineSeries::new(points, colour(index).stroke_width(width)))?;
        }
    }

    // A dot marks the day on which the challenger breaks even, if that is in the chart.
    let Some(days) = layouts[challenger].comparison.payback_days else {
        return Ok(());
    };
    let month = days * DAY as f64 / MONTH;
    if days > 0.0 && month <= MONTHS_COMPARED {
        let is_on_the_left = month < MONTHS_COMPARED / 2.0;
        let side = if is_on_the_left {
            HPos::Left
        } else {
            HPos::Right
        };
        let shift = if is_on_the_left { 8 } else { -8 };
        let date = outcome.date_after(&layouts[challenger], days);
        let mark = EmptyElement::at((month, 0.0))
            + Circle::new((0, 0), 4, INK.filled())
            + Text::new(
                format!("Breaks even on {date}"),
                (shift, -11),
                font(INK, side),
            );
        plot.draw_series([mark])?;
    }
    Ok(())
}

/// Chooses the dollars that the upright axis spans.
fn dollar_span(lines: &[NetCost], challenger: NetCost) -> Range<f64> {
    let ends = || lines.iter().flat_map(|line| [line.start, line.end]);
    let least = ends().fold(0.0, f64::min);
    let greatest = ends().fold(0.0, f64::max);

    // One ruinous layout must not flatten the rest, so the axis stops at twice what matters: the
    // greatest saving, and the challenger's line.
    let challenger_reach = challenger.start.abs().max(challenger.end.abs());
    let reach = challenger_reach.max(-least).max(CENT);
    let greatest = greatest.min(2.0 * reach);

    let headroom = (HEADROOM * (greatest - least)).max(CENT);
    least - headroom..greatest + headroom
}

fn dollar_tick(value: f64) -> String {
    // The tick at zero can be off by the noise of floating point.
    let sign = if value < -1e-9 { "−" } else { "" };
    format!("{sign}${}", abbreviated(value.abs()))
}

/// Draws each layout's twelve months as a bar, with a segment for each cost line.
pub fn cost_by_line(outcome: &Outcome) -> Chart {
    // Queries are the line that is seldom cash, so they take the quietest colour.
    let line_colours = [1, 5, 2, 6, 0, 4, 3].map(colour);
    let layouts = &outcome.summary.layouts;

    let mut bars = Vec::new();
    for (index, layout) in layouts.iter().enumerate() {
        let lines = layout.twelve_months_by_line.lines().into_iter();
        let segments = lines
            .zip(line_colours)
            .map(|((_, length), colour)| Segment { colour, length });
        bars.push(Bar {
            label: outcome.chart_label(index),
            segments: segments.collect(),
            figure: dollars(layout.dollars.twelve_months.mid),
            is_flagged: false,
        });
    }

    let mut legend = Legend::default();
    for (line, (name, _)) in layouts[0].twelve_months_by_line.lines().iter().enumerate() {
        if bars.iter().any(|bar| bar.segments[line].length > 0.0) {
            legend.add(line_colours[line], name);
        }
    }

    let dearest = layouts
        .iter()
        .map(|layout| layout.dollars.twelve_months.mid)
        .fold(0.0, f64::max);
    let svg = bars::draw(&bars, dearest, &legend);
    let caption = "Twelve months, with the one-off cost.";
    Chart::new("cost-by-line", "Cost by line", caption, svg)
}
