//! `summary.csv`: a row for each layout.

use super::{LayoutSummary, Summary};
use crate::base::text::rounded;
use crate::spec::Estimate;

/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

/// The cells of one row so far, each as its column's name and its text.
#[derive(Default)]
struct Row {
    cells: Vec<(String, String)>,
}

impl Row {
    fn add(&mut self, column: &str, value: impl ToString) {
        self.cells.push((column.to_owned(), value.to_string()));
    }

    /// Adds a number, or an empty cell if there is none.
    fn add_optional(&mut self, column: &str, value: Option<f64>) {
        match value {
            Some(value) => self.add(column, value),
            None => self.add(column, ""),
        }
    }

    /// Adds three cells for a range of dollars, each to the cent.
    fn add_dollars(&mut self, name: &str, range: Estimate) {
        self.add(&format!("{name}_dollars"), rounded(range.mid, 2));
        self.add(&format!("{name}_dollars_low"), rounded(range.low, 2));
        self.add(&format!("{name}_dollars_high"), rounded(range.high, 2));
    }
}

impl Summary {
    /// Writes a row for each layout, for a spreadsheet.
    pub fn to_csv(&self) -> String {
        const CANNOT_FAIL: &str = "rows are equally long, and go to memory";

        let mut writer = csv::Writer::from_writer(Vec::new());
        for (index, layout) in self.layouts.iter().enumerate() {
            let (columns, values): (Vec<_>, Vec<_>) = self.cells(layout).into_iter().unzip();
            if index == 0 {
                writer.write_record(columns).expect(CANNOT_FAIL);
            }
            writer.write_record(values).expect(CANNOT_FAIL);
        }
        let bytes = writer.into_inner().expect(CANNOT_FAIL);
        String::from_utf8(bytes).expect("every cell is text")
    }

    /// Gives one layout's cells, each as its column's name and its text.
    pub(crate) fn cells(&self, layout: &LayoutSummary) -> Vec<(String, String)> {
        let mut row = Row::default();
        row.add("layout", text(&layout.name));
        row.add(
            "cluster_by",
            text(layout.cluster_by.as_deref().unwrap_or("")),
        );
        row.add("best", layout.name == self.verdict.best);
        row.add("can_be_bought", layout.can_be_bought);

        row.add_dollars("one_off", layout.dollars.one_off);
        row.add_dollars("monthly", layout.dollars.monthly);
        row.add_dollars("twelve_months", layout.dollars.twelve_months);
        row.add_optional("payback_days", layout.comparison.payback_days);
        row.add_optional(
            "break_even_queries_per_day",
            layout.comparison.break_even_queries_per_day,
        );

        for (line, credits) in layout.credits.lines() {
            row.add(&format!("{line}_credits"), credits);
        }
        row.add("owed_credits", layout.owed.credits);
        row.add_optional("optima_ceiling_credits", layout.optima_ceiling_credits);

        // Like every other figure, a count is written as the double that a spreadsheet would hold.
        row.add_optional("average_depth", layout.average_depth());
        row.add("rows", layout.rows as f64);
        row.add("partitions", layout.partitions as f64);
        row.add("rows_rewritten", layout.rows_rewritten as f64);
        row.add("live_bytes", layout.storage.live_bytes as f64);
        row.add("retained_bytes", layout.storage.retained_bytes as f64);

        for query in &layout.queries {
            row.add(
                &format!("share_scanned: {}", query.name),
                query.settled_share_scanned,
            );
        }
        row.cells
    }
}

/// Makes a cell of users' text. A leading apostrophe keeps a spreadsheet from taking it for a formula.
pub fn text(name: &str) -> String {
    if name.trim_start().starts_with(FORMULA_STARTS) {
        format!("'{name}")
    } else {
        name.to_owned()
    }
}
