//! The terminal's view of a run and of a forecast.

use std::fmt::{self, Display, Formatter};

use bytesize::ByteSize;
use comfy_table::{CellAlignment, Table, presets};

use crate::{EngineReport, Forecast, LayoutSummary, Outcome, QuerySummary};

/// Pairs of snapshots in a sparkline.
const SPARK_PAIRS: usize = 12;

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (summary, manifest) = (&self.summary, &self.manifest);
        let layouts = &summary.layouts;
        let (rows, bytes) =
            layouts.first().map_or((0, 0), |first| (first.rows, first.storage.live_bytes));
        writeln!(
            f,
            "{}: {} rows, {}, every row simulated",
            plain(&summary.scenario),
            grouped(rows),
            size(bytes)
        )?;
        writeln!(f, "Ran on {} in {} s\n", manifest.device, figure(manifest.wall_seconds))?;

        let shape = layouts.iter().zip(&self.depths).map(|(layout, depths)| {
            let depth = layout
                .clustering_information
                .as_ref()
                .map_or("-".into(), |found| format!("{:.2}", found.average_depth));
            let rewrites =
                (layout.rows_rewritten + layout.owed.rows) as f64 / layout.rows.max(1) as f64;
            vec![
                plain(&layout.name),
                grouped(layout.partitions),
                format!("{rewrites:.2}"),
                depth,
                sparkline(depths),
            ]
        });
        writeln!(
            f,
            "{}\n",
            table(
                1,
                &["Layout", "Partitions", "Rewrites a row", "Depth", "Depth over time"],
                shape
            )
        )?;

        if layouts.iter().any(|layout| !layout.queries.is_empty()) {
            let scans = (0..layouts[0].queries.len()).flat_map(|query| {
                layouts.iter().map(move |layout| {
                    scan_row(layout, &layout.queries[query], &layouts[0].queries[query])
                })
            });
            writeln!(
                f,
                "{}\n",
                table(
                    2,
                    &["Query", "Layout", "Partitions scanned", "Share", "p95", "Seconds", ""],
                    scans
                )
            )?;
        }

        let costs = layouts.iter().map(|layout| {
            let (credits, run) = (layout.credits, layout.run_cost);
            let lines = [
                credits.clustering,
                layout.owed.credits,
                credits.loading,
                credits.queries,
                run.credits.mid,
            ];
            let dollars = format!(
                "${} (${} to ${})",
                figure(run.dollars.mid),
                figure(run.dollars.low),
                figure(run.dollars.high)
            );
            [plain(&layout.name)].into_iter().chain(lines.map(figure)).chain([dollars]).collect()
        });
        writeln!(
            f,
            "{}\n",
            table(
                1,
                &["Credits", "Clustering", "Owed", "Loading", "Queries", "Total", "Dollars"],
                costs
            )
        )?;

        for line in findings(layouts) {
            writeln!(f, "{line}")?;
        }
        for warning in &summary.warnings {
            writeln!(f, "warning: {}", plain(warning))?;
        }
        write!(
            f,
            "Partitions, depth and scans are simulated. Rewrites follow a model fitted to published\n\
             measurements. Seconds, credits and dollars rest on assumed rates: see docs/model.md."
        )
    }
}

fn scan_row(layout: &LayoutSummary, query: &QuerySummary, baseline: &QuerySummary) -> Vec<String> {
    let share = if query.partitions_total > 0.0 {
        query.partitions_scanned / query.partitions_total
    } else {
        0.0
    };
    vec![
        plain(&query.name),
        plain(&layout.name),
        format!("{} of {}", figure(query.partitions_scanned), figure(query.partitions_total)),
        format!("{:.1}%", 100.0 * share),
        grouped(query.partitions_scanned_p95),
        format!("{:.2}", query.seconds),
        if query.seconds > 1.01 * baseline.seconds { "slower" } else { "" }.to_owned(),
    ]
}

fn findings(layouts: &[LayoutSummary]) -> Vec<String> {
    let upkeep = |layout: &LayoutSummary| layout.run_cost.clustering_credits.mid;
    let mut keyed: Vec<&LayoutSummary> =
        layouts.iter().filter(|layout| layout.cluster_by.is_some()).collect();
    keyed.sort_by(|a, b| upkeep(a).total_cmp(&upkeep(b)));
    let mut lines = Vec::new();
    if let [cheapest, others @ ..] = &keyed[..]
        && !others.is_empty()
    {
        let range = cheapest.run_cost.clustering_credits;
        let spread = if range.low < range.high {
            format!(" ({} to {})", figure(range.low), figure(range.high))
        } else {
            String::new()
        };
        lines.push(format!(
            "Cheapest key to keep: {}, at {} credits{spread}.",
            plain(&cheapest.name),
            figure(range.mid)
        ));
        lines.extend(others.iter().map(|other| {
            let cost = match upkeep(other) / range.mid {
                _ if upkeep(other) == range.mid => "the same".to_owned(),
                ratio if ratio.is_finite() => format!("{ratio:.2} times as much"),
                _ => format!("{} credits", figure(upkeep(other))),
            };
            format!("  {} costs {cost}.", plain(&other.name))
        }));
    }
    for layout in keyed {
        let ceiling = layout.optima_ceiling_credits.map(figure);
        lines.extend(ceiling.map(|ceiling| {
            format!("Optima bills at most {ceiling} credits for {}.", plain(&layout.name))
        }));
    }
    lines
}

/// From a depth of 1 to the deepest, before and after reclustering at evenly spaced loads.
fn sparkline(depths: &[f64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let [start, between @ .., end] = depths else { return String::new() };
    let pairs = between.as_chunks::<2>().0;
    let count = pairs.len().min(SPARK_PAIRS);
    let sampled = (0..count).flat_map(|index| pairs[(2 * index + 1) * pairs.len() / (2 * count)]);
    let shown: Vec<f64> = [*start].into_iter().chain(sampled).chain([*end]).collect();
    let deepest = shown.iter().copied().fold(1.0, f64::max);
    let bar = |depth: &f64| BARS[((depth - 1.0) / (deepest - 1.0) * 7.0).round() as usize];
    format!("{} up to {}", shown.iter().map(bar).collect::<String>(), figure(deepest))
}

impl Display for Forecast {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{} is valid", plain(&self.scenario))?;
        writeln!(f, "  rows        {} ({})", grouped(self.rows), size(self.bytes))?;
        writeln!(f, "  loads       {}", grouped(self.loads))?;
        writeln!(
            f,
            "  partitions  {} as loaded, of up to {} rows",
            grouped(self.partitions),
            grouped(self.rows_per_partition)
        )?;
        writeln!(f, "  layouts     {}", plain(&self.layouts.join("; ")))?;
        write!(f, "  memory      about {}", ByteSize(self.memory_bytes).display().iec())?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {}", plain(warning)))
    }
}

impl Display for EngineReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let emulated = if self.software_adapter { ", a software adapter" } else { "" };
        write!(f, "the {} engine ({}{emulated})", self.engine.to_uppercase(), self.name)
    }
}

/// The first `labels` columns, and any sparkline, are text. The rest are figures.
fn table(labels: usize, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (column, title) in table.column_iter_mut().zip(header) {
        column.set_padding((0, 1));
        if column.index >= labels && !title.ends_with("over time") {
            column.set_padding((1, 1)).set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Users' text, with nothing that a terminal would obey.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// Three significant digits, or all those before the point.
fn figure(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        99.95.. => grouped(value.round() as u64),
        _ => format!("{value:.*}", (2.0 - value.log10().floor()).min(9.0) as usize),
    }
}
