//! Runs `shaders/rows_measure.wgsl`, which reduces each stretch of rows to a record, and merges the
//! records that come back. At the end of a rewrite the same kernel changes the rows and stores
//! them.

use wgpu::{Buffer, CommandEncoder};

use super::context::{Context, DispatchSize, Region, WORD_BYTES};
use super::kernel::{Kernel, shaders};
use super::reducers::{RecordCoding, ReducerCode};
use super::stretch::Stretch;
use super::wgsl::{Printer, Width};
use crate::engine::{Measure, Record, RowFormat};
use crate::expr::program::{Node, Program};
use crate::{Error, Result};

/// Everything that a measuring kernel is compiled for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Purpose {
    pub measure: Measure,
    /// Whether rows are read from a buffer. If not, they are fresh, and are generated from their
    /// ids.
    pub is_stored: bool,
    /// If the kernel ends a rewrite and so stores the rows, the new value of each of their lanes.
    /// An empty list stores them as they are.
    pub change: Option<Vec<Node>>,
}

/// A stretch of rows, tagged with the piece or span that it is a part of.
#[derive(Clone, Copy)]
pub struct TaggedStretch {
    /// The index of that piece or span, whose record the stretch is merged into.
    pub owner: usize,
    pub stretch: Stretch,
}

/// Stretches to measure that share their buffers. A buffer that the kernel's [`Purpose`] has no use
/// for is a placeholder.
pub struct MeasureTask {
    pub stretches: Vec<TaggedStretch>,
    /// Where the rows are read from.
    pub source: Buffer,
    /// The page that the rows are stored in.
    pub destination: Buffer,
}

/// The measuring kernel for one [`Purpose`], with what it takes to read its results.
pub struct Measurer {
    kernel: Kernel,
    measure: Measure,
    coding: RecordCoding,
}

impl Measurer {
    /// Generates and compiles the kernel.
    pub fn new(context: &Context, program: &Program, purpose: &Purpose, format: RowFormat) -> Self {
        let Purpose {
            measure,
            is_stored,
            change,
        } = purpose;
        let printer = Printer {
            program,
            table_layout: &context.table_layout,
        };
        let is_rewritten = change.is_some();
        let reducers = ReducerCode::new(&printer, measure);

        let source = [
            &format!("const STORED = {is_stored};\nconst REWRITTEN = {is_rewritten};\n"),
            &change_function(&printer, change.as_deref(), format),
            &reducers.source(),
            shaders!("program", "rows_measure"),
        ];
        let name = if is_rewritten {
            "rows_store"
        } else {
            "rows_measure"
        };
        let kernel = context.compiler.compile(name, &source.concat());
        Self {
            kernel,
            measure: measure.clone(),
            coding: reducers.coding,
        }
    }

    /// The record of no rows, which results can be merged into.
    pub fn empty_record(&self) -> Record {
        self.measure.empty()
    }

    /// Records the dispatches that carry out `tasks`, with a workgroup for each stretch. Returns
    /// the regions to read back for [`Self::merge_results`].
    pub fn encode(
        &self,
        context: &Context,
        encoder: &mut CommandEncoder,
        uniforms: &[i64],
        tasks: &[MeasureTask],
    ) -> Vec<Region> {
        context.set_uniforms(uniforms);

        // A dispatch stays within one dimension, and its records within one binding.
        let record_bytes = WORD_BYTES * self.coding.words as u64;
        let max_stretches = context
            .max_workgroups
            .min(context.max_binding_bytes / record_bytes);

        let mut regions = Vec::new();
        for task in tasks {
            for chunk in task.stretches.chunks(max_stretches as usize) {
                let stretches: Vec<Stretch> = chunk.iter().map(|tagged| tagged.stretch).collect();
                let workgroups = stretches.len() as u64;
                let records = context.zeroed_buffer(workgroups * record_bytes);
                let buffers = [
                    &context.table_buffer,
                    &context.upload(&stretches),
                    &task.source,
                    &task.destination,
                    &records,
                ];
                let size = DispatchSize::Workgroups(workgroups);
                context.dispatch(encoder, &self.kernel, &buffers, size);
                regions.push(Region::whole(records));
            }
        }
        regions
    }

    /// Merges the record of each stretch into that of its owner. `regions` holds what was read back
    /// of those that [`Self::encode`] returned for the same tasks.
    pub fn merge_results(
        &self,
        tasks: &[MeasureTask],
        regions: &[&[u32]],
        owner_records: &mut [Record],
    ) -> Result<()> {
        let stretches = tasks.iter().flat_map(|task| &task.stretches);
        let coded_records = regions
            .iter()
            .flat_map(|words| words.chunks(self.coding.words));

        let mut record = self.measure.empty();
        for (TaggedStretch { owner, stretch }, words) in stretches.zip(coded_records) {
            let rows_seen = self.coding.decode(words, &mut record);
            // Some drivers report work that timed out as done.
            if rows_seen != stretch.rows {
                return Err(Error::Device("it did not finish its work".into()));
            }
            self.measure.merge(&mut owner_records[*owner], &record);
        }
        Ok(())
    }
}

/// The WGSL function `changed`, which gives a row as it is to be stored.
fn change_function(printer: &Printer, change: Option<&[Node]>, format: RowFormat) -> String {
    let body = match change {
        None | Some([]) => "return row;".to_owned(),
        Some(lanes) => {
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
