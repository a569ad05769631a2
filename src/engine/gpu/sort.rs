//! Runs `shaders/sort_*.wgsl`, which deal the rows of a batch of jobs into their pieces.
//!
//! The jobs lie end to end in one buffer, and a cut is a position where a piece ends. A segment is
//! a run of rows that still has a cut inside it, and at first each job is one. A level divides
//! every segment into bins by key, and the bins that straddle a cut are the next level's segments.
//! `shaders/sort_digit.wgsl` explains the rest.
//!
//! The host records a fixed number of levels, and learns only afterwards whether they were enough.

use std::cell::Cell;

use rayon::prelude::*;
use wgpu::{Buffer, CommandEncoder};

use super::context::{Context, DispatchSize, Region, WORD_BYTES};
use super::kernel::{Kernel, shaders};
use super::tuning::{ROWS_PER_BIN, TILE_ROWS, WORKGROUP};
use super::wgsl::{Printer, Width};
use crate::engine::Job;
use crate::expr::program::{Node, Program};
use crate::{Error, Result};

/// The levels that a batch gets if any of its jobs is too long to be ranked outright.
const BASE_LEVELS: usize = 4;
/// A batch gets one more level each time its longest job grows by this factor.
const GROWTH_PER_LEVEL: u64 = 64;
/// After a batch that did not finish, the extra levels are doubled and this many are added.
const RETRY_LEVELS: usize = 4;
/// Every level takes at least a sample's rows off a segment. A sort that asks for this many extra
/// levels is taken to be a fault of the device.
const MAX_EXTRA_LEVELS: usize = 2000;

/// The start of the shaders' `Queue`, which its items follow.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct QueueHeader {
    /// The dimensions of the dispatch that works through the queue.
    dispatch: [u32; 3],
    length: u32,
}

/// An item of a queue, which is a segment or a tile of one. It is the twin of the shaders' `Work`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Work {
    start: u32,
    rows: u32,
    /// Where the segment starts.
    segment: u32,
    padding: u32,
}

const HEADER_BYTES: u64 = size_of::<QueueHeader>() as u64;
pub const WORK_BYTES: u64 = size_of::<Work>() as u64;

/// The size of the shaders' `Digit` for a key of this many words.
pub fn digit_bytes(key_words: usize) -> u64 {
    const FIELD_BYTES: u64 = 24;
    const BYTES_AFTER_FIELDS: u64 = 24;
    FIELD_BYTES * key_words as u64 + BYTES_AFTER_FIELDS
}

/// The most pieces that a batch should have. Each takes a place in the queues, and may have half of
/// the places that fit one binding.
pub fn max_pieces(context: &Context) -> u64 {
    context.max_binding_bytes / WORK_BYTES / 2
}

/// The buffers in which one batch of jobs is sorted.
pub struct SortBatch {
    /// A level reads one of these and sets rows aside in the other, which the next level reads.
    unsorted: [Buffer; 2],
    /// The rows that have reached their piece.
    sorted: Buffer,
    /// The queues of this level's segments and the next one's, which also take turns.
    segments: [Buffer; 2],
    /// The queue of this level's tiles. A tile is the part of a segment that one workgroup handles.
    tiles: Buffer,
    /// Where each piece ends.
    cuts: Buffer,
    /// For each segment, how its rows are mapped to bins.
    digits: Buffer,
    /// For each bin, first how many rows it has and then where they go.
    counts: Buffer,
    /// For each bin, the bin whose place it shares, and whether its rows are set aside.
    routes: Buffer,
    /// One word that counts the rows set aside, over all levels.
    tally: Buffer,
    levels: usize,
}

impl SortBatch {
    /// The buffer that must hold the jobs' rows, end to end, before the sort runs.
    pub fn input(&self) -> &Buffer {
        &self.unsorted[0]
    }

    /// The buffer that holds the pieces, end to end, once the sort has finished.
    pub fn output(&self) -> &Buffer {
        &self.sorted
    }

    /// The regions to read back for [`SortOutcome::decode`].
    pub fn outcome_regions(&self) -> [Region; SortOutcome::REGIONS] {
        let length_offset = std::mem::offset_of!(QueueHeader, length) as u64;
        let segments_left = Region {
            buffer: self.segments[self.levels % 2].clone(),
            bytes: length_offset..length_offset + WORD_BYTES,
        };
        [segments_left, Region::whole(self.tally.clone())]
    }
}

/// How the sort of a batch went.
pub struct SortOutcome {
    /// Whether the last level left no segments. If it left some, the output is of no use.
    pub is_finished: bool,
    /// How many rows went on to another level, counted once for each time that they did.
    pub rows_set_aside: u64,
}

impl SortOutcome {
    /// How many regions an outcome is read from.
    pub const REGIONS: usize = 2;

    /// Reads the contents of [`SortBatch::outcome_regions`].
    pub fn decode(regions: &[&[u32]]) -> Self {
        let &[&[segments_left], &[rows_set_aside]] = regions else {
            unreachable!("an outcome is two regions of one word each");
        };
        Self {
            is_finished: segments_left == 0,
            rows_set_aside: rows_set_aside.into(),
        }
    }
}

/// The kernels that sort by one order. Each level runs all four in turn.
pub struct Sorter {
    plan: Kernel,
    count: Kernel,
    scan: Kernel,
    scatter: Kernel,
    key_words: usize,
    /// The levels that a batch gets beyond those that suffice for all but contrived keys. A level
    /// that turns out to be spare runs no workgroups.
    extra_levels: Cell<usize>,
}

impl Sorter {
    /// Generates the kernels, and compiles them in parallel.
    pub fn new(context: &Context, program: &Program, order: &[Node]) -> Self {
        let printer = Printer {
            program,
            table_layout: &context.table_layout,
        };
        let shared = shared_source(&printer, order);
        let stages = [
            ("sort_plan", shaders!("sort_queue", "sort_plan")),
            ("sort_count", shaders!("sort_count")),
            ("sort_scan", shaders!("sort_queue", "sort_scan")),
            ("sort_scatter", shaders!("sort_scatter")),
        ];

        let compiler = &context.compiler;
        let kernels: Vec<Kernel> = stages
            .into_par_iter()
            .map(|(name, source)| compiler.compile(name, &[shared.as_str(), source].concat()))
            .collect();
        let [plan, count, scan, scatter] = kernels.try_into().expect("there are four stages");
        Self {
            plan,
            count,
            scan,
            scatter,
            key_words: order.len(),
            extra_levels: Cell::new(0),
        }
    }

    /// Gives all later batches more levels, after one that did not finish.
    pub fn add_levels(&self) -> Result<()> {
        self.extra_levels.update(|extra| 2 * extra + RETRY_LEVELS);
        if self.extra_levels.get() >= MAX_EXTRA_LEVELS {
            return Err(Error::Device("it gave wrong answers while sorting".into()));
        }
        Ok(())
    }

    /// How many levels to record for a batch.
    fn levels_for(&self, jobs: &[Job]) -> usize {
        let longest = jobs
            .iter()
            .map(|job| job.rows.count())
            .max()
            .expect("a batch has a job");
        if longest <= WORKGROUP {
            return 1;
        }
        let for_length = (longest / WORKGROUP).ilog(GROWTH_PER_LEVEL) as usize;
        BASE_LEVELS + for_length + self.extra_levels.get()
    }

    /// Finds the buffers for a batch, and queues each job as a segment of the first level.
    pub fn prepare(
        &self,
        context: &Context,
        jobs: &[Job],
        uniforms: &[i64],
        row_bytes: u64,
    ) -> SortBatch {
        context.set_uniforms(uniforms);

        let cuts = cuts_of(jobs);
        let pieces = cuts.len() as u64;
        let rows: u64 = jobs.iter().map(|job| job.rows.count()).sum();
        let max_digits = rows / WORKGROUP + 1;
        let max_bins = rows / ROWS_PER_BIN + 1;

        let row_buffer = |name| context.scratch(name, rows * row_bytes);
        let queue = |name, items: u64| context.scratch(name, HEADER_BYTES + items * WORK_BYTES);
        let batch = SortBatch {
            unsorted: [row_buffer("unsorted"), row_buffer("set aside")],
            sorted: row_buffer("sorted"),
            segments: [queue("segments", pieces), queue("next segments", pieces)],
            tiles: queue("tiles", rows / TILE_ROWS + pieces),
            cuts: context.upload(&cuts),
            digits: context.scratch("digits", max_digits * digit_bytes(self.key_words)),
            counts: context.scratch("counts", max_bins * WORD_BYTES),
            routes: context.scratch("routes", max_bins * WORD_BYTES),
            tally: context.zeroed_buffer(WORD_BYTES),
            levels: self.levels_for(jobs),
        };

        context.write(&batch.segments[0], 0, &first_queue(context, jobs));
        batch
    }

    /// Records every level of a batch's sort.
    pub fn encode(&self, context: &Context, encoder: &mut CommandEncoder, batch: &SortBatch) {
        let SortBatch {
            sorted,
            tiles,
            cuts,
            digits,
            counts,
            routes,
            tally,
            ..
        } = batch;
        let tables = &context.table_buffer;

        for level in 0..batch.levels {
            let unsorted = &batch.unsorted[level % 2];
            let set_aside = &batch.unsorted[(level + 1) % 2];
            let segments = &batch.segments[level % 2];
            let next_segments = &batch.segments[(level + 1) % 2];

            // Clearing its header empties a queue.
            encoder.clear_buffer(tiles, 0, Some(HEADER_BYTES));
            encoder.clear_buffer(next_segments, 0, Some(HEADER_BYTES));

            // Each stage runs a workgroup for each item of a queue.
            let mut run = |kernel: &Kernel, queue: &Buffer, buffers: &[&Buffer]| {
                context.dispatch(encoder, kernel, buffers, DispatchSize::Indirect(queue));
            };
            let plan = [
                tables, cuts, segments, tiles, unsorted, sorted, digits, counts,
            ];
            run(&self.plan, segments, &plan);
            let count = [tables, tiles, unsorted, digits, counts];
            run(&self.count, tiles, &count);
            let scan = [
                tables,
                cuts,
                segments,
                next_segments,
                digits,
                counts,
                routes,
                tally,
            ];
            run(&self.scan, segments, &scan);
            let scatter = [
                tables, tiles, unsorted, digits, counts, routes, sorted, set_aside,
            ];
            run(&self.scatter, tiles, &scatter);
        }
    }
}

/// Where each piece ends, when the jobs lie end to end.
fn cuts_of(jobs: &[Job]) -> Vec<u32> {
    let mut cuts = Vec::new();
    let mut end = 0;
    for job in jobs {
        debug_assert_eq!(job.sizes.iter().sum::<u64>(), job.rows.count());
        for &size in &job.sizes {
            end += size as u32;
            cuts.push(end);
        }
    }
    cuts
}

/// The contents of the first level's queue: a header, and a segment for each job.
fn first_queue(context: &Context, jobs: &[Job]) -> Vec<[u32; 4]> {
    let header = QueueHeader {
        dispatch: context.grid(jobs.len() as u64),
        length: jobs.len() as u32,
    };

    let mut queue = vec![bytemuck::cast(header)];
    let mut start = 0;
    for job in jobs {
        let rows = job.rows.count() as u32;
        queue.push(bytemuck::cast(Work {
            start,
            rows,
            segment: start,
            padding: 0,
        }));
        start += rows;
    }
    queue
}

/// The WGSL that all four stages start with: the functions generated for `order`, and the shaders
/// that those call.
pub fn shared_source(printer: &Printer, order: &[Node]) -> String {
    let blocks = printer.blocks(order);
    [
        &format!("const KEY_WORDS = {}u;\n", order.len()),
        &key_function(printer, order, &blocks),
        &bin_function(printer, order, &blocks),
        shaders!("program", "sort_digit"),
    ]
    .concat()
}

/// The WGSL function `key_of`, which gives every word of a row's key. `blocks` computes the words.
fn key_function(printer: &Printer, order: &[Node], blocks: &[String]) -> String {
    let statements = blocks.concat();
    let words: Vec<String> = order
        .iter()
        .map(|&word| printer.value(word, Width::Wide))
        .collect();
    let words = words.join(", ");
    format!(
        "fn key_of(row: Row) -> array<i64, KEY_WORDS> {{\n{statements}return array({words});\n}}\n"
    )
}

/// The WGSL function `bin_of`, which gives a row's bin. It computes the words of the key one at a
/// time, and returns as soon as the later ones cannot matter.
fn bin_function(printer: &Printer, order: &[Node], blocks: &[String]) -> String {
    let mut body = String::new();
    for (index, (&word, block)) in order.iter().zip(blocks).enumerate() {
        let width = printer.width(word);
        let value = printer.value(word, width);
        let place = format!(
            "place_{}({value}, digit.fields[{index}], &bin)",
            width.adjective()
        );
        let is_last_field = format!("digit.used == {index}u + 1u");
        body += block;
        body += &format!("if {place} || {is_last_field} {{ return bin; }}\n");
    }
    format!("fn bin_of(row: Row) -> u32 {{\nvar bin = 0u;\n{body}return bin;\n}}\n")
}
