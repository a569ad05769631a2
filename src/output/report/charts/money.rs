//! The charts of dollars and of scans.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Chart;
use super::canvas::{self, ALARM, Bar, INK, Legend, colour, font, tick};
use crate::base::time::{DAY, MONTH};
use crate::output::report::{dollars, percent};
use crate::{LayoutSummary, Outcome};

/// A table of every query follows the charts.
const MOST_QUERIES: usize = 6;

pub fn net_cost(outcome: &Outcome) -> Option<Chart> {
    let layouts = &outcome.summary.layouts;
    let ends =
        |layout: &LayoutSummary| [-layout.saving.one_off.mid, -layout.saving.twelve_months.mid];
    let (rival, focus) = outcome.challenger()?;
    let all = layouts.iter().flat_map(ends);
    let (least, most) = (all.clone().fold(0.0, f64::min), all.fold(0.0, f64::max));
    // One ruinous layout must not flatten the rest.
    let most = most.min(
        2.0 * ends(focus)
            .iter()
            .fold(-least, |most, end| end.abs().max(most))
            .max(0.01),
    );
    let room = (0.06 * (most - least)).max(0.01);
    let (foot, top) = (least - room, most + room);
    let legend = Legend::new((0..layouts.len()).map(|at| (colour(at), outcome.label(at))));
    let svg = canvas::svg(290 + legend.height(), |area| {
        let area = legend.draw(area)?;
        let money = |value: &f64| {
            format!(
                "{}${}",
                if *value < -1e-9 { "−" } else { "" },
                tick(value.abs())
            )
        };
        let mut plot = canvas::plot(
            &area,
            (0.0..12.0, foot..top),
            (
                ("Months from the change", &|month| tick(*month)),
                ("Spent so far, against today", &money),
            ),
        )?;
        let order = (0..layouts.len()).filter(|&at| at != rival).chain([rival]);
        for at in order {
            let [start, end] = ends(&layouts[at]);
            let cost = |month: f64| start + (end - start) * month / 12.0;
            let leaves = 12.0 * (top - start) / (end - start);
            let months = match (start > top, end > top) {
                (true, true) => continue,
                (from, until) => [
                    if from { leaves } else { 0.0 },
                    if until { leaves } else { 12.0 },
                ],
            };
            let style = colour(at).stroke_width(if at == rival { 4 } else { 2 });
            plot.draw_series(LineSeries::new(
                months.map(|month| (month, cost(month))),
                style,
            ))?;
        }
        let payback = focus
            .comparison
            .payback_days
            .map(|days| (days, days * DAY as f64 / MONTH));
        if let Some((days, month)) = payback.filter(|&(days, month)| days > 0.0 && month <= 12.0) {
            let (side, shift) = if month < 6.0 {
                (HPos::Left, 8)
            } else {
                (HPos::Right, -8)
            };
            let words = format!("Breaks even on {}", outcome.date_after(focus, days));
            let mark = EmptyElement::at((month, 0.0))
                + Circle::new((0, 0), 4, INK.filled())
                + Text::new(words, (shift, -11), font(INK, side));
            plot.draw_series([mark])?;
        }
        Ok(())
    });
    let caption = "A line starts at its extra one-off cost. Below zero, it has paid for itself. \
                   The thick one is the best alternative.";
    Some(Chart::new("net-cost", "Cumulative net cost", caption, svg))
}

pub fn by_line(outcome: &Outcome) -> Chart {
    // Queries are the line that is seldom cash, so they take the quietest colour.
    const COLOURS: [usize; 7] = [1, 5, 2, 6, 0, 4, 3];
    let layouts = &outcome.summary.layouts;
    let lines = |layout: &LayoutSummary| layout.twelve_months_by_line.lines();
    let bar = |(at, layout): (usize, &LayoutSummary)| Bar {
        label: outcome.label(at),
        parts: (COLOURS.map(colour).into_iter())
            .zip(lines(layout).map(|(_, own)| own))
            .collect(),
        figure: dollars(layout.dollars.twelve_months.mid),
        is_flagged: false,
    };
    let used =
        (0..COLOURS.len()).filter(|&line| layouts.iter().any(|own| lines(own)[line].1 > 0.0));
    let legend =
        Legend::new(used.map(|line| (colour(COLOURS[line]), lines(&layouts[0])[line].0.into())));
    let dearest = layouts
        .iter()
        .map(|own| own.dollars.twelve_months.mid)
        .fold(0.0, f64::max);
    let svg = canvas::bars(
        &layouts.iter().enumerate().map(bar).collect::<Vec<_>>(),
        dearest,
        &legend,
    );
    Chart::new(
        "cost-by-line",
        "Cost by line",
        "Twelve months, with the one-off cost.",
        svg,
    )
}

/// Of those that get slower, and then the dearest.
pub fn scans(outcome: &Outcome) -> Vec<Chart> {
    let layouts = &outcome.summary.layouts;
    let today = &layouts[0].queries;
    let is_slower =
        |layout: &LayoutSummary, query: usize| layout.queries[query].is_slower_than(&today[query]);
    let mut queries: Vec<usize> = (0..today.len()).collect();
    let regresses = |query: usize| layouts.iter().any(|layout| is_slower(layout, query));
    queries.sort_by(|&a, &b| {
        regresses(b)
            .cmp(&regresses(a))
            .then(today[b].credits.total_cmp(&today[a].credits))
    });
    let chart = |query: usize| {
        let bar = |(at, layout): (usize, &LayoutSummary)| {
            let (share, is_flagged) = (
                layout.queries[query].settled_share_scanned,
                is_slower(layout, query),
            );
            Bar {
                label: outcome.label(at),
                parts: vec![(if is_flagged { ALARM } else { colour(at.min(1)) }, share)],
                figure: format!(
                    "{}{}",
                    if is_flagged { "▲ slower: " } else { "" },
                    percent(share)
                ),
                is_flagged,
            }
        };
        let bars: Vec<Bar> = layouts.iter().enumerate().map(bar).collect();
        Chart::new(
            &format!("scanned-{}", query + 1),
            &format!("Share scanned: {}", today[query].name),
            "The share of partitions that the query reads, once the layout has settled.",
            canvas::bars(&bars, 1.0, &Legend::new([])),
        )
    };
    queries.into_iter().take(MOST_QUERIES).map(chart).collect()
}
