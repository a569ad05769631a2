//! What the report says, in order. HTML, Markdown and the terminal each render these blocks.

use super::charts::{self, Chart};
use super::{Grid, advice, assumptions, comparison, decision, verdict};
use crate::Outcome;

/// Its strings are text, never markup.
pub enum Block {
    Heading(String),
    /// The decision.
    Lead(String),
    Figures(Vec<Figure>),
    Text(String),
    List(Vec<String>),
    /// What could change the reader's mind.
    Cautions(Vec<String>),
    Table(Grid),
    /// Its title, its language and its text.
    Code(&'static str, &'static str, String),
    Charts(Vec<Chart>),
    /// Detail that starts closed, under its title.
    Folded(&'static str, Vec<Block>),
}

pub struct Figure {
    pub label: &'static str,
    pub value: String,
    pub note: String,
}

pub const BASIS: &str = "Partitions, depth and scans are simulated. Rewrites follow a model fitted to published\n\
                         measurements. Seconds, credits and dollars rest on assumed rates: see docs/model.md.";

pub fn heading(title: &str) -> Block {
    Block::Heading(title.to_owned())
}

impl Outcome {
    pub(super) fn document(&self) -> Vec<Block> {
        let (summary, layouts) = (&self.summary, &self.summary.layouts[..]);
        let mut blocks = decision::blocks(self);
        blocks.extend([
            heading("What it costs"),
            Block::Charts(
                charts::net_cost(self)
                    .into_iter()
                    .chain([charts::by_line(self)])
                    .collect(),
            ),
            Block::Table(comparison::money(layouts)),
        ]);
        blocks.extend(verdict::footnote(summary).map(Block::Text));
        let details = [
            comparison::credits(layouts),
            comparison::statements(layouts),
        ];
        let details: Vec<Block> = details.into_iter().flatten().map(Block::Table).collect();
        blocks.extend(
            (!details.is_empty())
                .then_some(Block::Folded("Credits and statements in the run", details)),
        );
        blocks.extend(advice::blocks(self));
        if let Some(scans) = comparison::scans(layouts) {
            let table = Block::Folded("Every query", vec![Block::Table(scans)]);
            blocks.extend([
                heading("What queries read"),
                Block::Charts(charts::scans(self)),
                table,
            ]);
        }
        let depths: Vec<Chart> = charts::depth(self)
            .into_iter()
            .chain(charts::histogram(self))
            .collect();
        if !depths.is_empty() {
            blocks.extend([
                heading("How order forms and decays"),
                Block::Charts(depths),
                Block::Charts(charts::key_ranges(self)),
            ]);
        }
        blocks.extend(assumptions::blocks(self));
        blocks
    }

    /// Each chart's file name, and its SVG.
    pub fn charts(&self) -> Vec<(String, String)> {
        let charts = self.document().into_iter().flat_map(|block| match block {
            Block::Charts(charts) => charts,
            _ => Vec::new(),
        });
        charts
            .map(|chart| (format!("{}.svg", chart.name), chart.svg))
            .collect()
    }
}
