//! What the report says, in order. HTML, Markdown and the terminal each render these blocks.

use super::charts::{self, Chart};
use super::grid::Grid;
use super::layouts::star_footnote;
use super::{advice, assumptions, comparison, decision};
use crate::Outcome;

/// Says how far each kind of figure can be trusted. It is broken into lines for the terminal.
pub const BASIS: &str = "Partitions, depth and scans are simulated. Rewrites follow a model fitted to published\n\
                         measurements. Seconds, credits and dollars rest on assumed rates: see docs/model.md.";

/// One part of the report. Its strings are plain text, which each renderer escapes.
pub enum Block {
    Heading(&'static str),
    /// The sentence that gives the decision.
    Lead(String),
    Figures(Vec<Figure>),
    Text(String),
    List(Vec<String>),
    /// A list of things that could change the reader's mind.
    Cautions(Vec<String>),
    Table(Grid),
    Code {
        title: Option<&'static str>,
        language: &'static str,
        text: String,
    },
    Charts(Vec<Chart>),
    /// Detail that is hidden under its title until the reader opens it.
    Folded {
        title: &'static str,
        blocks: Vec<Block>,
    },
}

/// A number that is shown large, at the top of the report.
pub struct Figure {
    pub label: &'static str,
    pub value: String,
    /// A line under the value, which is usually its range.
    pub note: String,
}

impl Outcome {
    /// Writes the whole report.
    pub(super) fn document(&self) -> Vec<Block> {
        let mut blocks = decision::blocks(self);
        blocks.extend(cost_section(self));
        blocks.extend(advice::blocks(self));
        blocks.extend(query_section(self));
        blocks.extend(order_section(self));
        blocks.extend(assumptions::blocks(self));
        blocks
    }

    /// Gives each chart's file name, and its SVG.
    pub fn charts(&self) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for block in self.document() {
            if let Block::Charts(charts) = block {
                for chart in charts {
                    files.push((format!("{}.svg", chart.name), chart.svg));
                }
            }
        }
        files
    }
}

/// Shows the dollars of every layout, and the credits behind them.
fn cost_section(outcome: &Outcome) -> Vec<Block> {
    let layouts = &outcome.summary.layouts;
    let mut cost_charts = Vec::from_iter(charts::net_cost(outcome));
    cost_charts.push(charts::cost_by_line(outcome));

    let mut blocks = vec![
        Block::Heading("What it costs"),
        Block::Charts(cost_charts),
        Block::Table(comparison::money(layouts)),
    ];
    if let Some(footnote) = star_footnote(layouts) {
        blocks.push(Block::Text(footnote));
    }

    let details = [
        comparison::credits(layouts),
        comparison::statements(layouts),
    ];
    let details: Vec<Block> = details.into_iter().flatten().map(Block::Table).collect();
    if !details.is_empty() {
        blocks.push(Block::Folded {
            title: "Credits and statements in the run",
            blocks: details,
        });
    }
    blocks
}

/// Shows what each query scans. It is empty if the scenario has no queries.
fn query_section(outcome: &Outcome) -> Vec<Block> {
    let Some(scans) = comparison::scans(&outcome.summary.layouts) else {
        return Vec::new();
    };
    vec![
        Block::Heading("What queries read"),
        Block::Charts(charts::scans(outcome)),
        Block::Folded {
            title: "Every query",
            blocks: vec![Block::Table(scans)],
        },
    ]
}

/// Shows how well partitions are ordered. It is empty if no layout has a key to measure.
fn order_section(outcome: &Outcome) -> Vec<Block> {
    let depth_charts = [charts::depth(outcome), charts::histogram(outcome)];
    let depth_charts: Vec<Chart> = depth_charts.into_iter().flatten().collect();
    if depth_charts.is_empty() {
        return Vec::new();
    }
    vec![
        Block::Heading("How order forms and decays"),
        Block::Charts(depth_charts),
        Block::Charts(charts::key_ranges(outcome)),
    ]
}
