//! Runs `shaders/rows_measure.wgsl`, which reduces each stretch of rows to a record, and merges the
//! records that come back. At the end of a rewrite the same kernel first changes the rows.

use super::commands::Commands;
use super::compiler::{Compiler, Kernel, shaders};
use super::reducers::{RecordCoding, ReducerCode};
use super::stretch::{GroupedStretches, PageGroups};
use super::wgsl::{Printer, Width};
use crate::engine::{Measure, Record, RowFormat};
use crate::expr::program::Node;
use crate::{Error, Result};

/// Everything that a measuring kernel is compiled for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Purpose {
    pub measure: Measure,
    /// The new value of each lane of a row. An empty list leaves the rows as they are.
    pub change: Vec<Node>,
}

impl Purpose {
    /// The WGSL of its kernel, and how that codes its records.
    pub fn source(&self, printer: &Printer, format: RowFormat) -> (String, RecordCoding) {
        let reducers = ReducerCode::new(printer, &self.measure);
        let source = [
            &format!("const CHANGES = {};\n", !self.change.is_empty()),
            &change_function(printer, &self.change, format),
            &reducers.source(),
            shaders!("program", "rows", "rows_measure"),
        ];
        (source.concat(), reducers.coding)
    }
}

/// The measuring kernel for one [`Purpose`], with what it takes to read its results.
pub struct Measurer {
    kernel: Kernel,
    measure: Measure,
    coding: RecordCoding,
}

impl Measurer {
    /// Generates and compiles the kernel.
    pub fn new(
        compiler: &Compiler,
        printer: &Printer,
        purpose: &Purpose,
        format: RowFormat,
    ) -> Self {
        let (source, coding) = purpose.source(printer, format);
        Self {
            kernel: compiler.compile_for_rows("rows_measure", &source),
            measure: purpose.measure.clone(),
            coding,
        }
    }

    /// Records the dispatches that measure `stretches`, one for each group of pages.
    pub fn record<'a>(
        &'a self,
        commands: &mut Commands<'a>,
        page_groups: &PageGroups,
        stretches: &GroupedStretches,
    ) -> Result<()> {
        let record_words = self.coding.words as u64;
        commands.for_each_stretch(&self.kernel, page_groups, stretches, record_words)
    }

    /// Merges the record of each stretch into that of its owner. `coded_records` is what came back
    /// from [`Self::record`] for the same stretches.
    pub fn merge_results(
        &self,
        stretches: &GroupedStretches,
        coded_records: &[u32],
        owner_records: &mut [Record],
    ) -> Result<()> {
        let stretches = stretches.by_group.iter().flatten();
        let mut record = self.measure.empty();
        for (stretch, words) in stretches.zip(coded_records.chunks(self.coding.words)) {
            let rows_seen = self.coding.decode(words, &mut record);
            // Some drivers report work that timed out as done.
            if rows_seen != stretch.rows {
                return Err(Error::Device("it did not finish its work".into()));
            }
            let owner_record = &mut owner_records[stretch.owner as usize];
            self.measure.merge(owner_record, &record);
        }
        Ok(())
    }
}

/// The WGSL function `changed`, which gives a row as it is to be stored.
fn change_function(printer: &Printer, change: &[Node], format: RowFormat) -> String {
    let body = match change {
        [] => "return row;".to_owned(),
        lanes => {
            let statements = printer.blocks(lanes).concat();
            let width = Width::of_lanes(format);
            let values: Vec<_> = lanes
                .iter()
                .map(|&lane| printer.value(lane, width))
                .collect();
            format!("{statements}return Row({});", values.join(", "))
        }
    };
    format!("fn changed(row: Row) -> Row {{\n{body}\n}}\n")
}
