//! The tables that compare a run's layouts. The first layout is always today's.

use super::grid::Grid;
use super::layouts::starred_name;
use crate::base::text::{dollar_range, dollars, figure, grouped, percent};
use crate::simulate::Quantities;
use crate::{Credits, LayoutSummary};

/// The most loads that a sparkline shows. Each has two bars: before and after reclustering.
const SPARKLINE_LOADS: usize = 12;

/// Shows each layout's partitions, how often its rows were rewritten, and its depth.
pub fn shapes(layouts: &[LayoutSummary], quantities: &[Quantities]) -> Grid {
    let mut grid = Grid::new(
        &["Layout"],
        &["Partitions", "Rewrites a row", "Depth", "Depth over time"],
    );
    for (layout, quantities) in layouts.iter().zip(quantities) {
        let rows_rewritten = layout.rows_rewritten + layout.owed.rows;
        let rewrites_a_row = rows_rewritten as f64 / layout.rows.max(1) as f64;
        let depth = match layout.average_depth() {
            Some(depth) => format!("{depth:.2}"),
            None => "-".to_owned(),
        };
        grid.add_row([
            layout.name.clone(),
            grouped(layout.partitions),
            format!("{rewrites_a_row:.2}"),
            depth,
            sparkline(&quantities.depths()),
        ]);
    }
    grid
}

/// Gives the first cell of a row, in a group that has a row for each layout. Only the group's first
/// row shows its name.
fn group_label(name: &str, layout_index: usize) -> String {
    if layout_index == 0 {
        name.to_owned()
    } else {
        String::new()
    }
}

/// Shows what each query scans under each layout, if there are any queries.
pub fn scans(layouts: &[LayoutSummary]) -> Option<Grid> {
    let mut grid = Grid::new(
        &["Query", "Layout"],
        &["Partitions scanned", "p95", "Once settled", "Seconds", ""],
    );
    for (query_index, today) in layouts[0].queries.iter().enumerate() {
        for (layout_index, layout) in layouts.iter().enumerate() {
            let query = &layout.queries[query_index];
            let scanned = figure(query.partitions_scanned);
            let flag = if query.is_slower_than(today) {
                "slower"
            } else {
                ""
            };
            grid.add_row([
                group_label(&query.name, layout_index),
                layout.name.clone(),
                format!("{scanned} of {}", figure(query.partitions_total)),
                grouped(query.partitions_scanned_p95),
                percent(query.settled_share_scanned),
                format!("{:.2}", query.settled_seconds),
                flag.to_owned(),
            ]);
        }
    }
    (!grid.rows.is_empty()).then_some(grid)
}

/// Shows what each update and delete does under each layout, if there are any.
pub fn statements(layouts: &[LayoutSummary]) -> Option<Grid> {
    let mut grid = Grid::new(
        &["Statement", "Layout"],
        &["Rows hit", "Partitions scanned", "Written"],
    );
    for statement_index in 0..layouts[0].statements.len() {
        for (layout_index, layout) in layouts.iter().enumerate() {
            let statement = &layout.statements[statement_index];
            grid.add_row([
                group_label(&statement.name, layout_index),
                layout.name.clone(),
                grouped(statement.rows_hit),
                grouped(statement.partitions_scanned),
                grouped(statement.partitions_written),
            ]);
        }
    }
    (!grid.rows.is_empty()).then_some(grid)
}

/// A column of the table of credits.
struct CreditColumn {
    title: &'static str,
    /// The credits of each layout.
    credits: Vec<f64>,
}

/// Shows each layout's credits by cost line. A line that costs nothing in any layout is left out,
/// and if all do, there is no table.
pub fn credits(layouts: &[LayoutSummary]) -> Option<Grid> {
    let mut columns = Vec::new();
    let mut add_column = |title, credits_of: &dyn Fn(&LayoutSummary) -> f64| {
        let credits: Vec<f64> = layouts.iter().map(credits_of).collect();
        if credits.iter().any(|&credits| credits > 0.0) {
            columns.push(CreditColumn { title, credits });
        }
    };
    for (line, title) in Credits::TITLES.into_iter().enumerate() {
        add_column(title, &|layout| layout.credits.lines()[line].1);
    }
    add_column("Owed", &|layout| layout.owed.credits);
    add_column("Optima ceiling", &|layout| {
        layout.optima_ceiling_credits.unwrap_or(0.0)
    });
    if columns.is_empty() {
        return None;
    }

    let titles: Vec<&str> = columns.iter().map(|column| column.title).collect();
    let mut grid = Grid::new(&["Credits in the run"], &titles);
    for (index, layout) in layouts.iter().enumerate() {
        let mut row = vec![layout.name.clone()];
        row.extend(columns.iter().map(|column| figure(column.credits[index])));
        grid.add_row(row);
    }
    Some(grid)
}

/// Shows each layout's dollars, and when it starts to beat today's.
pub fn money(layouts: &[LayoutSummary]) -> Grid {
    let mut grid = Grid::new(
        &["Dollars"],
        &[
            "One-off",
            "A month",
            "12 months",
            "Range",
            "Payback",
            "Break-even queries",
        ],
    );
    for (index, layout) in layouts.iter().enumerate() {
        let against_today = |value: Option<f64>, unit: &str, under_one: &str| match value {
            _ if index == 0 => String::new(),
            Some(..1.0) => under_one.to_owned(),
            Some(value) => format!("{} {unit}", figure(value)),
            None => "never".to_owned(),
        };
        let twelve_months = layout.dollars.twelve_months;
        let comparison = &layout.comparison;
        grid.add_row([
            starred_name(layout),
            dollars(layout.dollars.one_off.mid),
            dollars(layout.dollars.monthly.mid),
            dollars(twelve_months.mid),
            dollar_range(twelve_months.low, twelve_months.high),
            against_today(comparison.payback_days, "days", "under a day"),
            against_today(
                comparison.break_even_queries_per_day,
                "a day",
                "under 1 a day",
            ),
        ]);
    }
    grid
}

/// Draws depth over time in a line of text, on a log scale from a depth of 1 to the deepest shown.
/// `depths` has the start, then a pair for each load, before and after reclustering, then the end.
fn sparkline(depths: &[f64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    const TALLEST: f64 = (BARS.len() - 1) as f64;

    let [start, between @ .., end] = depths else {
        return String::new();
    };
    let (loads, _) = between.as_chunks::<2>();

    // The loads are cut into even stretches, and the one in the middle of each is shown.
    let stretches = loads.len().min(SPARKLINE_LOADS);
    let mut shown = vec![*start];
    for stretch in 0..stretches {
        shown.extend(loads[(2 * stretch + 1) * loads.len() / (2 * stretches)]);
    }
    shown.push(*end);

    let deepest = shown.iter().copied().fold(1.0, f64::max);
    let bar = |depth: &f64| BARS[(depth.log(deepest) * TALLEST).round() as usize];
    let bars: String = shown.iter().map(bar).collect();
    format!("{bars} up to {}", figure(deepest))
}
