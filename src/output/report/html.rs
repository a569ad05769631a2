//! `report.html`: one page that needs nothing else.

use maud::{DOCTYPE, Html, html};

use super::charts::Chart;
use super::document::Block;
use super::grid::Grid;
use crate::Outcome;

/// Even if some text were ever taken for markup, it could fetch nothing.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

impl Outcome {
    /// Writes the report as one offline page.
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                    link rel="icon" href="data:,";
                    title { (self.summary.scenario) ": clustersim report" }
                    style { (Html::from_already_escaped_const(include_str!("page.css"))) }
                }
                body {
                    main {
                        h1 { (self.summary.scenario) }
                        p.size { (self.describe_size()) }
                        @for block in &self.document() { (render_block(block)) }
                    }
                    script { (Html::from_already_escaped_const(include_str!("page.js"))) }
                }
            }
        };
        page.into_string()
    }
}

fn render_block(block: &Block) -> Html {
    html! {
        @match block {
            Block::Heading(title) => h2 { (title) },
            Block::Lead(text) => p.lead { (text) },
            Block::Text(text) => p { (text) },
            Block::Figures(figures) => dl.figures {
                @for figure in figures {
                    div { dt { (figure.label) } dd.value { (figure.value) } dd { (figure.note) } }
                }
            },
            Block::List(items) | Block::Cautions(items) => @if !items.is_empty() {
                ul.cautions[matches!(block, Block::Cautions(_))] {
                    @for item in items { li { (item) } }
                }
            },
            Block::Table(grid) => (render_table(grid)),
            Block::Code { title, text, .. } => {
                @if let Some(title) = title { h3 { (title) } }
                pre { code { (text) } }
            },
            Block::Charts(charts) => (render_charts(charts)),
            Block::Folded { title, blocks } => details {
                summary { (title) }
                @for inner in blocks { (render_block(inner)) }
            },
        }
    }
}

fn render_table(grid: &Grid) -> Html {
    html! {
        div.scroll tabindex="0" {
            table {
                thead {
                    tr {
                        @for (column, title) in grid.header.iter().enumerate() {
                            th.number[grid.has_figures_in(column)] { (title) }
                        }
                    }
                }
                tbody {
                    @for row in &grid.rows {
                        tr {
                            @for (column, cell) in row.iter().enumerate() {
                                td.number[grid.has_figures_in(column)] { (cell) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Sets charts side by side. Of neighbours with the same caption, only the first shows it.
fn render_charts(charts: &[Chart]) -> Html {
    html! {
        div.charts {
            @for (index, chart) in charts.iter().enumerate() {
                figure id=(chart.name) {
                    h3 { (chart.title) }
                    div role="img" aria-label=(chart.title) { (Html::from_already_escaped(chart.svg.clone())) }
                    @if chart.frames.len() > 1 { (render_slider(chart)) }
                    @if index == 0 || chart.caption != charts[index - 1].caption {
                        figcaption { (chart.caption) }
                    }
                }
            }
        }
    }
}

/// Gives a slider over a chart's frames, which starts at the last. page.js makes it work.
fn render_slider(chart: &Chart) -> Html {
    let last = chart.frames.len() - 1;
    let frames: Vec<[&String; 2]> = chart
        .frames
        .iter()
        .map(|frame| [&frame.label, &frame.path])
        .collect();
    html! {
        label.slider {
            "Time"
            input type="range" max=(last) value=(last) autocomplete="off"
                data-frames=(serde_json::json!(frames));
        }
    }
}
