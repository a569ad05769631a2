//! `report.html`: one page that needs nothing else.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Grid;
use super::charts::Chart;
use super::document::Block;
use crate::Outcome;

/// Even if some text were ever taken for markup, it could fetch nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

impl Outcome {
    /// The report, as one offline page.
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    link rel="icon" href="data:,";
                    title { (self.summary.scenario) ": clustersim report" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    main {
                        h1 { (self.summary.scenario) }
                        p.size { (self.size()) }
                        @for own in &self.document() { (block(own)) }
                    }
                    script { (PreEscaped(include_str!("page.js"))) }
                }
            }
        };
        page.0
    }
}

fn block(own: &Block) -> Markup {
    html! {
        @match own {
            Block::Heading(title) => h2 { (title) },
            Block::Lead(text) => p.lead { (text) },
            Block::Text(text) => p { (text) },
            Block::Figures(figures) => dl.figures {
                @for figure in figures {
                    div { dt { (figure.label) } dd.value { (figure.value) } dd { (figure.note) } }
                }
            },
            Block::List(items) | Block::Cautions(items) => @if !items.is_empty() {
                ul.cautions[matches!(own, Block::Cautions(_))] { @for item in items { li { (item) } } }
            },
            Block::Table(grid) => (table(grid)),
            Block::Code(title, _, text) => {
                @if !title.is_empty() { h3 { (title) } }
                pre { code { (text) } }
            },
            Block::Charts(charts) => div.charts {
                @for (at, own) in charts.iter().enumerate() {
                    (chart(own, at == 0 || own.caption != charts[at - 1].caption))
                }
            },
            Block::Folded(title, blocks) => details {
                summary { (title) }
                @for own in blocks { (block(own)) }
            },
        }
    }
}

fn table(grid: &Grid) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table {
                thead { tr { @for (at, title) in grid.header.iter().enumerate() { th.number[at >= grid.labels] { (title) } } } }
                tbody {
                    @for row in &grid.rows {
                        tr { @for (at, cell) in row.iter().enumerate() { td.number[at >= grid.labels] { (cell) } } }
                    }
                }
            }
        }
    }
}

fn chart(chart: &Chart, has_caption: bool) -> Markup {
    let last = chart.frames.len().saturating_sub(1);
    html! {
        figure id=(chart.name) {
            h3 { (chart.title) }
            div role="img" aria-label=(chart.title) { (PreEscaped(&chart.svg)) }
            @if last > 0 {
                label.slider {
                    "Time"
                    input type="range" max=(last) value=(last) autocomplete="off" data-frames=(serde_json::json!(chart.frames));
                }
            }
            @if has_caption { figcaption { (chart.caption) } }
        }
    }
}
