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

use bytesize::ByteSize;
use comfy_table::{CellAlignment, Table, presets};

use crate::{EngineReport, Forecast, Profile};

impl Display for Forecast {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{} is valid", plain(&self.scenario))?;
        writeln!(f, "  rows        {} ({})", grouped(self.rows), size(self.bytes))?;
        if self.rows_simulated < self.rows {
            writeln!(f, "  sampled     {}", grouped(self.rows_simulated))?;
        }
        writeln!(f, "  loads       {}", grouped(self.loads))?;
        writeln!(
            f,
            "  partitions  {} as loaded, of up to {} rows",
            grouped(self.partitions),
            grouped(self.rows_per_partition)
        )?;
        writeln!(f, "  layouts     {}", plain(&self.layouts.join("; ")))?;
        let [memory, budget, disk] = [self.memory_bytes, self.budget_bytes, self.disk_bytes]
            .map(|bytes| ByteSize(bytes).display().iec());
        write!(f, "  memory      about {memory}, of a budget of {budget}")?;
        if self.disk_bytes > 0 {
            write!(f, "\n  disk        up to {disk}")?;
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {}", plain(warning)))
    }
}

impl Display for EngineReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let emulated = if self.software_adapter { ", a software adapter" } else { "" };
        write!(f, "the {} engine ({}{emulated})", self.engine.to_uppercase(), self.name)
    }
}

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let rows = self
            .kernel_seconds
            .iter()
            .map(|(kernel, seconds)| vec![kernel.to_string(), figure(1e3 * seconds)]);
        let (share, rate) = (figure(100.0 * self.share_of_copy_rate), size(self.copy_rate as u64));
        writeln!(f, "{}", Grid::new(1, &["Kernel", "Milliseconds"], rows))?;
        write!(f, "Sorting moved rows at {share}% of a plain copy's {rate}/s.")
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
        let rows = rows.map(|row| row.iter().map(|cell| plain(cell)).collect()).collect();
        Self { labels, header: header.iter().map(|&title| title.to_owned()).collect(), rows }
    }
}

impl Display for Grid {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        for (column, title) in table.column_iter_mut().zip(&self.header) {
            column.set_padding((0, 1));
            if column.index >= self.labels && !title.ends_with("over time") {
                column.set_padding((1, 1)).set_cell_alignment(CellAlignment::Right);
            }
        }
        f.write_str(&table.trim_fmt())
    }
}

/// Users' text, with nothing that a terminal would obey.
pub(crate) fn plain(text: &str) -> String {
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
        ..0.000_000_5 => "0".to_owned(),
        99.95.. => grouped(value.round() as u64),
        _ => format!("{value:.*}", (2.0 - value.log10().floor()).min(6.0) as usize),
    }
}

fn percent(share: f64) -> String {
    format!("{}%", figure(100.0 * share))
}

pub(crate) fn dollars(value: f64) -> String {
    match value {
        ..=-0.005 => format!("−{}", dollars(-value)),
        ..99.995 => format!("${:.2}", value.abs()),
        _ => format!("${}", figure(value)),
    }
}
