//! A table of the report, and how the terminal lays it out.

use std::fmt::{self, Display, Formatter};

use comfy_table::{CellAlignment, Table, presets};

use crate::base::text::plain;

/// A table whose first columns are labels, which are set to the left, and whose other columns are
/// figures, which are set to the right.
pub struct Grid {
    label_columns: usize,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Grid {
    /// Starts a table with these titles for its columns of labels and of figures.
    pub fn new(labels: &[&str], figures: &[&str]) -> Self {
        let titles = labels.iter().chain(figures);
        Self {
            label_columns: labels.len(),
            header: titles.map(|&title| title.to_owned()).collect(),
            rows: Vec::new(),
        }
    }

    /// Adds a row, which has a cell for each column. Cells may hold users' text.
    pub fn add_row(&mut self, cells: impl IntoIterator<Item = String>) {
        let row: Vec<String> = cells.into_iter().map(|cell| plain(&cell)).collect();
        debug_assert_eq!(row.len(), self.header.len());
        self.rows.push(row);
    }

    /// Whether the column of this index holds figures.
    pub fn has_figures_in(&self, column: usize) -> bool {
        column >= self.label_columns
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
            let is_sparkline = title.ends_with("over time");
            if self.has_figures_in(column.index) && !is_sparkline {
                column.set_padding((1, 1));
                column.set_cell_alignment(CellAlignment::Right);
            } else {
                column.set_padding((0, 1));
            }
        }
        f.write_str(&table.trim_fmt())
    }
}
