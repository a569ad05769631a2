//! How a run is shown: in the terminal, as a page and as Markdown.

mod advice;
mod assumptions;
pub(crate) mod charts;
mod comparison;
mod decision;
mod document;
mod html;
mod markdown;
mod terminal;
mod verdict;

use std::fmt::{self, Display, Formatter};

use comfy_table::{CellAlignment, Table, presets};

use crate::base::text::{dollars, figure, grouped, percent, plain, size};
use crate::{EngineReport, Profile};

impl Display for EngineReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let emulated = if self.software_adapter {
            ", a software adapter"
        } else {
            ""
        };
        write!(
            f,
            "the {} engine ({}{emulated})",
            self.engine.to_uppercase(),
            self.name
        )
    }
}

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let rows = self
            .kernel_seconds
            .iter()
            .map(|(kernel, seconds)| vec![kernel.to_string(), figure(1e3 * seconds)]);
        let (share, rate) = (
            figure(100.0 * self.share_of_copy_rate),
            size(self.copy_rate as u64),
        );
        writeln!(f, "{}", Grid::new(1, &["Kernel", "Milliseconds"], rows))?;
        write!(
            f,
            "Sorting moved rows at {share}% of a plain copy's {rate}/s."
        )
    }
}

/// A table. The first `labels` columns, and any sparkline, are text. The rest are figures.
struct Grid {
    labels: usize,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Grid {
    fn new(labels: usize, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Self {
        let rows = rows
            .map(|row| row.iter().map(|cell| plain(cell)).collect())
            .collect();
        Self {
            labels,
            header: header.iter().map(|&title| title.to_owned()).collect(),
            rows,
        }
    }
}

impl Display for Grid {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(&self.header)
            .add_rows(&self.rows);
        for (column, title) in table.column_iter_mut().zip(&self.header) {
            column.set_padding((0, 1));
            if column.index >= self.labels && !title.ends_with("over time") {
                column
                    .set_padding((1, 1))
                    .set_cell_alignment(CellAlignment::Right);
            }
        }
        f.write_str(&table.trim_fmt())
    }
}
