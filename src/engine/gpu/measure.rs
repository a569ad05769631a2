//! Generates `rows_measure.wgsl`'s reducers for a [`Measure`], runs it, and reads its records.

use std::ops::Range;

use wgpu::{Buffer, CommandEncoder};

use super::context::{Context, Size};
use super::kernel::{Kernel, shaders};
use super::wgsl::{Printer, literal, type_name};
use super::{Stretch, stretches_per_dispatch};
use crate::engine::{Measure, Record, Reducer, RowFormat};
use crate::expr::program::{Node, Program};
use crate::{Error, Result};

pub struct Measurer {
    kernel: Kernel,
    measure: Measure,
    /// For each word of a host record: whether it takes one word of the GPU's, and is inverted.
    coding: Vec<(bool, bool)>,
    words: usize,
}

/// Stretches to measure, with the piece that each belongs to.
pub struct Task {
    pub stretches: Vec<(usize, Stretch)>,
    pub source: Buffer,
    pub destination: Buffer,
}

/// What a kernel is compiled for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Purpose {
    pub measure: Measure,
    pub stored: bool,
    /// At the end of a rewrite: its change.
    pub change: Option<Vec<Node>>,
}

impl Measurer {
    pub fn new(gpu: &Context, program: &Program, purpose: &Purpose, format: RowFormat) -> Self {
        let Purpose {
            measure,
            stored,
            change,
        } = purpose;
        let printer = Printer {
            program,
            tables: &gpu.tables,
        };
        let (rewritten, lanes) = (change.is_some(), change.as_deref().unwrap_or_default());
        let values: Vec<String> = lanes
            .iter()
            .map(|&lane| printer.value(lane, format == RowFormat::Narrow))
            .collect();
        let changed = match lanes {
            [] => "return row;".to_owned(),
            _ => {
                format!(
                    "{}return Row({});",
                    printer.statements(lanes).concat(),
                    values.join(", ")
                )
            }
        };
        let mut observe = printer.statements(&measure.nodes()).concat();
        let (mut variables, mut coding, mut words) = (String::new(), Vec::new(), 1);
        // Round r offers word r of each reducer, from the threads that tied on the words before.
        let mut rounds: Vec<String> = Vec::new();
        for (index, (reducer, _)) in measure.reducers().enumerate() {
            let (greatest, mut offers) = (reducer.is_greatest(), Vec::new());
            let (mut better, mut equal, mut adopt) =
                ("false".to_owned(), "true".to_owned(), String::new());
            for (at, &node) in reducer.tuple().iter().enumerate() {
                let (narrow, best) = (printer.is_narrow(node), format!("best{index}_{at}"));
                let worst = match (greatest, narrow) {
                    (true, _) => literal(i64::MIN, narrow),
                    (false, _) => literal(i64::MAX, narrow),
                };
                variables += &format!("var<private> {best}: {} = {worst};\n", type_name(narrow));
                let (value, beats) = (
                    printer.value(node, narrow),
                    if greatest { ">" } else { "<" },
                );
                better = format!("({better} | ({equal} & ({value} {beats} {best})))");
                equal = format!("({equal} & ({value} == {best}))");
                adopt += &format!("{best} = select({best}, {value}, better{index});\n");
                let invert = if greatest { "" } else { "~" };
                offers
                    .extend((!narrow).then(|| ("atomicMax", format!("{invert}high_half({best})"))));
                offers.push(("atomicMax", format!("{invert}u32({best})")));
                coding.push((narrow, !greatest));
            }
            observe += &format!("let better{index} = {better};\n");
            if reducer.totals() {
                let total = format!("total{index}");
                let added = match reducer {
                    Reducer::Sum(node) => printer.value(*node, true),
                    _ => format!("u32({equal})"),
                };
                variables += &format!("var<private> {total}: u32;\n");
                observe += &format!("{total} = select({total} + {added}, 1u, better{index});\n");
                offers.push(("atomicAdd", total));
                coding.push((true, false));
            }
            observe += &adopt;

            rounds.resize(rounds.len().max(offers.len()), String::new());
            let mut tied = "true".to_owned();
            for (round, (atomic, word)) in rounds.iter_mut().zip(offers) {
                *round += &format!(
                    "let tied{words} = {tied};\nif tied{words} {{ {atomic}(&record[{words}], {word}); }}\n"
                );
                tied = format!("tied{words} && {word} == atomicLoad(&record[{words}])");
                words += 1;
            }
        }
        let generated = format!(
            "const STORED = {stored};\nconst REWRITTEN = {rewritten};\nconst RECORD_WORDS = {words}u;\n{variables}\
             fn changed(row: Row) -> Row {{\n{changed}\n}}\n\
             fn observe(row: Row) {{\n{observe}}}\nfn combine() {{\n{}}}\n",
            rounds.join("workgroupBarrier();\n"),
        );
        let name = if rewritten {
            "rows_store"
        } else {
            "rows_measure"
        };
        let kernel = gpu
            .compiler
            .kernel(name, &(generated + shaders!("program", "rows_measure")));
        Self {
            kernel,
            measure: measure.clone(),
            coding,
            words,
        }
    }

    /// Gives the ranges to read back for [`Self::collect`].
    pub fn encode(
        &self,
        gpu: &Context,
        encoder: &mut CommandEncoder,
        uniforms: &[i64],
        tasks: &[Task],
    ) -> Vec<(Buffer, Range<u64>)> {
        gpu.set_uniforms(uniforms);
        let record_bytes = 4 * self.words as u64;
        let mut results = Vec::new();
        for task in tasks {
            for chunk in task
                .stretches
                .chunks(stretches_per_dispatch(gpu, record_bytes))
            {
                let stretches: Vec<Stretch> = chunk.iter().map(|&(_, stretch)| stretch).collect();
                let count = stretches.len() as u64;
                let records = gpu.buffer(count * record_bytes);
                let buffers = [
                    &gpu.table_buffer,
                    &gpu.upload(&stretches),
                    &task.source,
                    &task.destination,
                    &records,
                ];
                gpu.dispatch(encoder, &self.kernel, &buffers, Size::Workgroups(count));
                results.push((records, 0..count * record_bytes));
            }
        }
        results
    }

    /// Merges the records of stretches into those of their pieces.
    pub fn collect(&self, tasks: &[Task], results: &[&[u32]], pieces: &mut [Record]) -> Result<()> {
        let found = results.iter().flat_map(|words| words.chunks(self.words));
        let mut record = self.measure.empty();
        for ((piece, stretch), words) in tasks.iter().flat_map(|task| &task.stretches).zip(found) {
            // Some drivers report work that timed out as done.
            if words[0] != stretch.rows {
                return Err(Error::Device("it did not finish its work".into()));
            }
            let mut words = words[1..].iter();
            for (value, &(narrow, inverted)) in record.iter_mut().zip(&self.coding) {
                let mut next = || {
                    words
                        .next()
                        .map_or(0, |&word| i64::from(if inverted { !word } else { word }))
                };
                *value = if narrow {
                    next()
                } else {
                    (next() << 32 | next()) ^ i64::MIN
                };
            }
            self.measure.merge(&mut pieces[*piece], &record);
        }
        Ok(())
    }
}
