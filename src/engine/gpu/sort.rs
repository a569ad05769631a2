//! Records the levels of a sort. `shaders/sort_digit.wgsl` explains them.

use std::cell::Cell;

use rayon::prelude::*;
use wgpu::{Buffer, CommandEncoder};

use super::context::{Context, Size};
use super::kernel::{Kernel, shaders};
use super::tuning::{ROWS_PER_BIN, TILE_ROWS, WORKGROUP};
use super::wgsl::Printer;
use crate::engine::{Job, Rewrite};
use crate::expr::program::{Node, Program};
use crate::{Error, Result};

/// The size of a queue's header, and of each of its items.
pub const WORK_BYTES: u64 = 16;

/// The bytes of the shaders' `Digit` for a key of this many words.
pub fn digit_bytes(key_words: usize) -> u64 {
    24 * key_words as u64 + 24
}

pub struct Sorter {
    /// Plan, count, scan and scatter.
    stages: Vec<Kernel>,
    key_words: usize,
    /// Beyond those that suffice for all but contrived keys. Spare levels dispatch nothing.
    extra_levels: Cell<usize>,
}

/// The buffers of one batch of jobs, which lie end to end.
pub struct Batch {
    /// A level reads one of these and sets rows aside in the other. The first level reads the first.
    pub unsorted: [Buffer; 2],
    pub sorted: Buffer,
    segments: [Buffer; 2],
    tiles: Buffer,
    cuts: Buffer,
    digits: Buffer,
    counts: Buffer,
    routes: Buffer,
    tally: Buffer,
    levels: usize,
}

impl Batch {
    /// What to read back for [`Outcome::new`].
    pub fn outcome(&self) -> [(Buffer, std::ops::Range<u64>); 2] {
        [
            (
                self.segments[self.levels % 2].clone(),
                WORK_BYTES - 4..WORK_BYTES,
            ),
            (self.tally.clone(), 0..4),
        ]
    }
}

pub struct Outcome {
    pub is_finished: bool,
    /// Rows that went round again, once for each time.
    pub set_aside: u64,
}

impl Outcome {
    pub fn new(results: &[&[u32]]) -> Self {
        Self {
            is_finished: results[0] == [0],
            set_aside: results[1][0].into(),
        }
    }
}

/// The generated part of the sort's kernels.
pub fn key_functions(printer: &Printer, order: &[Node]) -> String {
    let blocks = printer.statements(order);
    let key: Vec<String> = order
        .iter()
        .map(|&node| printer.value(node, false))
        .collect();
    let place = |(at, (block, &node)): (usize, (&String, &Node))| {
        let narrow = printer.is_narrow(node);
        let (kind, value) = (
            if narrow { "narrow" } else { "wide" },
            printer.value(node, narrow),
        );
        format!(
            "{block}if place_{kind}({value}, digit.fields[{at}], &bin) || digit.used == {at}u + 1u {{ return bin; }}\n"
        )
    };
    format!(
        "const KEY_WORDS = {}u;\n\
         fn key_of(row: Row) -> array<i64, KEY_WORDS> {{\n{}return array({});\n}}\n\
         fn bin_of(row: Row) -> u32 {{\nvar bin = 0u;\n{}return bin;\n}}\n{}",
        order.len(),
        blocks.concat(),
        key.join(", "),
        blocks
            .iter()
            .zip(order)
            .enumerate()
            .map(place)
            .collect::<String>(),
        shaders!("program", "sort_digit"),
    )
}

impl Sorter {
    pub fn new(gpu: &Context, program: &Program, how: Rewrite) -> Self {
        let (order, printer) = (
            how.order,
            Printer {
                program,
                tables: &gpu.tables,
            },
        );
        let shared = key_functions(&printer, order);
        let sources = [
            ("sort_plan", shaders!("sort_queue", "sort_plan")),
            ("sort_count", shaders!("sort_count")),
            ("sort_scan", shaders!("sort_queue", "sort_scan")),
            ("sort_scatter", shaders!("sort_scatter")),
        ];
        let compiler = &gpu.compiler;
        let kernels = sources
            .into_par_iter()
            .map(|(name, source)| compiler.kernel(name, &[shared.as_str(), source].concat()));
        Self {
            stages: kernels.collect(),
            key_words: order.len(),
            extra_levels: Cell::new(0),
        }
    }

    /// After a batch that did not finish. Every level takes at least a sample's rows off a segment.
    pub fn deepen(&self) -> Result<()> {
        self.extra_levels.update(|extra| 2 * extra + 4);
        match self.extra_levels.get() {
            ..2000 => Ok(()),
            _ => Err(Error::Device("it gave wrong answers while sorting".into())),
        }
    }

    /// Queues each job as a segment of the first level.
    pub fn prepare(&self, gpu: &Context, jobs: &[Job], uniforms: &[i64], row_bytes: u64) -> Batch {
        gpu.set_uniforms(uniforms);
        let (mut queue, mut cuts, mut rows) = (gpu.grid(jobs.len() as u64).to_vec(), Vec::new(), 0);
        queue.push(jobs.len() as u32);
        for job in jobs {
            queue.extend([rows, job.rows.count() as u32, rows, 0]);
            for &size in &job.sizes {
                rows += size as u32;
                cuts.push(rows);
            }
        }
        let (rows, pieces) = (u64::from(rows), cuts.len() as u64);
        let longest = jobs.iter().map(|job| job.rows.count()).max().unwrap_or(1);
        let space = |name| gpu.scratch(name, rows * row_bytes);
        let work = |name, items: u64| gpu.scratch(name, (items + 1) * WORK_BYTES);
        let bins = |name| gpu.scratch(name, 4 * (rows / ROWS_PER_BIN + 1));
        let batch = Batch {
            unsorted: [space("unsorted"), space("set aside")],
            sorted: space("sorted"),
            segments: [work("segments", pieces), work("next segments", pieces)],
            tiles: work("tiles", rows / TILE_ROWS + pieces),
            cuts: gpu.upload(&cuts),
            digits: gpu.scratch(
                "digits",
                (rows / WORKGROUP + 1) * digit_bytes(self.key_words),
            ),
            counts: bins("counts"),
            routes: bins("routes"),
            tally: gpu.buffer(4),
            levels: if longest <= WORKGROUP {
                1
            } else {
                4 + (longest / WORKGROUP).ilog(64) as usize + self.extra_levels.get()
            },
        };
        gpu.write(&batch.segments[0], &queue);
        batch
    }

    pub fn encode(&self, gpu: &Context, encoder: &mut CommandEncoder, batch: &Batch) {
        let Batch {
            unsorted,
            sorted,
            segments,
            tiles,
            cuts,
            digits,
            counts,
            routes,
            tally,
            levels,
        } = batch;
        let tables = &gpu.table_buffer;
        for level in 0..*levels {
            let (this, next) = (level % 2, (level + 1) % 2);
            let (unsorted, set_aside) = (&unsorted[this], &unsorted[next]);
            let (segments, next_segments) = (&segments[this], &segments[next]);
            encoder.clear_buffer(tiles, 0, Some(WORK_BYTES));
            encoder.clear_buffer(next_segments, 0, Some(WORK_BYTES));
            let stages: [(&Buffer, &[&Buffer]); 4] = [
                (
                    segments,
                    &[
                        tables, cuts, segments, tiles, unsorted, sorted, digits, counts,
                    ],
                ),
                (tiles, &[tables, tiles, unsorted, digits, counts]),
                (
                    segments,
                    &[
                        tables,
                        cuts,
                        segments,
                        next_segments,
                        digits,
                        counts,
                        routes,
                        tally,
                    ],
                ),
                (
                    tiles,
                    &[
                        tables, tiles, unsorted, digits, counts, routes, sorted, set_aside,
                    ],
                ),
            ];
            for (kernel, (queue, buffers)) in self.stages.iter().zip(stages) {
                gpu.dispatch(encoder, kernel, buffers, Size::Queued(queue));
            }
        }
    }
}
