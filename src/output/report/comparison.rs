//! The tables that compare a run's layouts.

use super::{Grid, dollars, figure, grouped, percent};
use crate::simulate::Quantities;
use crate::{Estimate, LayoutSummary};

/// Pairs of snapshots in a sparkline.
const SPARK_PAIRS: usize = 12;

pub fn shapes(layouts: &[LayoutSummary], found: &[Quantities]) -> Grid {
    let rows = layouts.iter().zip(found).map(|(layout, found)| {
        let depth = layout
            .clustering_information
            .as_ref()
            .map_or("-".into(), |found| format!("{:.2}", found.average_depth));
        let rewrites =
            (layout.rows_rewritten + layout.owed.rows) as f64 / layout.rows.max(1) as f64;
        vec![
            layout.name.clone(),
            grouped(layout.partitions),
            format!("{rewrites:.2}"),
            depth,
            sparkline(&found.depths()),
        ]
    });
    Grid::new(
        1,
        &[
            "Layout",
            "Partitions",
            "Rewrites a row",
            "Depth",
            "Depth over time",
        ],
        rows,
    )
}

/// For each of `count` things, a row for each layout. Only the first names the thing.
fn by_layout<'a>(
    layouts: &'a [LayoutSummary],
    count: usize,
    cells: impl Fn(&LayoutSummary, usize) -> (String, Vec<String>) + 'a,
) -> impl Iterator<Item = Vec<String>> + 'a {
    (0..count * layouts.len()).map(move |at| {
        let layout = &layouts[at % layouts.len()];
        let (name, figures) = cells(layout, at / layouts.len());
        [
            vec![
                if at % layouts.len() == 0 {
                    name
                } else {
                    String::new()
                },
                layout.name.clone(),
            ],
            figures,
        ]
        .concat()
    })
}

pub fn scans(layouts: &[LayoutSummary]) -> Option<Grid> {
    let first = &layouts[0].queries;
    let rows = by_layout(layouts, first.len(), |layout, index| {
        let query = &layout.queries[index];
        let cells = vec![
            format!(
                "{} of {}",
                figure(query.partitions_scanned),
                figure(query.partitions_total)
            ),
            grouped(query.partitions_scanned_p95),
            percent(query.settled_share_scanned),
            format!("{:.2}", query.settled_seconds),
            if query.is_slower_than(&first[index]) {
                "slower"
            } else {
                ""
            }
            .to_owned(),
        ];
        (query.name.clone(), cells)
    });
    (!first.is_empty()).then(|| {
        Grid::new(
            2,
            &[
                "Query",
                "Layout",
                "Partitions scanned",
                "p95",
                "Once settled",
                "Seconds",
                "",
            ],
            rows,
        )
    })
}

pub fn statements(layouts: &[LayoutSummary]) -> Option<Grid> {
    let count = layouts[0].statements.len();
    let rows = by_layout(layouts, count, |layout, index| {
        let own = &layout.statements[index];
        (
            own.name.clone(),
            [own.rows_hit, own.partitions_scanned, own.partitions_written]
                .map(grouped)
                .to_vec(),
        )
    });
    (count > 0).then(|| {
        Grid::new(
            2,
            &[
                "Statement",
                "Layout",
                "Rows hit",
                "Partitions scanned",
                "Written",
            ],
            rows,
        )
    })
}

/// Lines that cost nothing in any layout are left out.
pub fn credits(layouts: &[LayoutSummary]) -> Option<Grid> {
    const TITLES: [&str; 8] = [
        "Clustering",
        "Loading",
        "Rebuilds",
        "Changes",
        "Queries",
        "Search",
        "Owed",
        "Optima ceiling",
    ];
    let figures = |layout: &LayoutSummary| {
        let extras = [
            layout.owed.credits,
            layout.optima_ceiling_credits.unwrap_or(0.0),
        ];
        layout
            .credits
            .lines()
            .into_iter()
            .map(|(_, credits)| credits)
            .chain(extras)
            .collect::<Vec<f64>>()
    };
    let shown: Vec<usize> = (0..TITLES.len())
        .filter(|&at| layouts.iter().any(|layout| figures(layout)[at] > 0.0))
        .collect();
    let header: Vec<&str> = std::iter::once("Credits in the run")
        .chain(shown.iter().map(|&at| TITLES[at]))
        .collect();
    let rows = layouts.iter().map(|layout| {
        std::iter::once(layout.name.clone())
            .chain(shown.iter().map(|&at| figure(figures(layout)[at])))
            .collect()
    });
    (!shown.is_empty()).then(|| Grid::new(1, &header, rows))
}

pub fn money(layouts: &[LayoutSummary]) -> Grid {
    let rows = layouts.iter().enumerate().map(|(index, layout)| {
        let (own, Estimate { low, mid, high }) = (layout.dollars, layout.dollars.twelve_months);
        let against_first = |value: Option<f64>, unit: &str, least: &str| match value {
            _ if index == 0 => String::new(),
            Some(..1.0) => least.to_owned(),
            Some(value) => format!("{} {unit}", figure(value)),
            None => "never".to_owned(),
        };
        vec![
            format!(
                "{}{}",
                layout.name,
                if layout.can_be_bought { "" } else { " *" }
            ),
            dollars(own.one_off.mid),
            dollars(own.monthly.mid),
            dollars(mid),
            format!("{} to {}", dollars(low), dollars(high)),
            against_first(layout.comparison.payback_days, "days", "under a day"),
            against_first(
                layout.comparison.break_even_queries_per_day,
                "a day",
                "under 1 a day",
            ),
        ]
    });
    Grid::new(
        1,
        &[
            "Dollars",
            "One-off",
            "A month",
            "12 months",
            "Range",
            "Payback",
            "Break-even queries",
        ],
        rows,
    )
}

/// On a log scale from a depth of 1 to the deepest, before and after reclustering at evenly spaced loads.
fn sparkline(depths: &[f64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let [start, between @ .., end] = depths else {
        return String::new();
    };
    let pairs = between.as_chunks::<2>().0;
    let count = pairs.len().min(SPARK_PAIRS);
    let sampled = (0..count).flat_map(|index| pairs[(2 * index + 1) * pairs.len() / (2 * count)]);
    let shown: Vec<f64> = [*start].into_iter().chain(sampled).chain([*end]).collect();
    let deepest = shown.iter().copied().fold(1.0, f64::max);
    let bar = |depth: &f64| BARS[(depth.log(deepest) * 7.0).round() as usize];
    format!(
        "{} up to {}",
        shown.iter().map(bar).collect::<String>(),
        figure(deepest)
    )
}
