//! Runs `shaders/depth_*.wgsl`, which find how many others each interval overlaps, and how deep
//! they lie on it.
//!
//! The sorted ends of all intervals are the leaves of a tree. One stage marks the leaves at which
//! an interval opens, the next summarises each level of the tree from the one below, and the last
//! reads each interval's answer off the tree.

use wgpu::Buffer;

use super::compiler::{Kernel, shaders};
use super::context::{Context, Dispatch, WORD_BYTES};
use super::read_back::Region;
use super::tuning::{FAN_OUT, WORKGROUP};
use crate::Result;
use crate::engine::{Ends, Overlap};

/// The size of the shaders' `Summary`, which is one node of the tree.
const SUMMARY_BYTES: u64 = 8;

/// The kernels of the sweep's three stages.
pub struct Sweeper {
    mark: Kernel,
    reduce: Kernel,
    query: Kernel,
}

/// Consecutive intervals that have been uploaded to one buffer.
struct Chunk {
    buffer: Buffer,
    intervals: u64,
}

impl Sweeper {
    pub fn new(context: &Context) -> Self {
        let compiler = &context.compiler;
        Self {
            mark: compiler.compile("depth_mark", shaders!("depth_tree", "depth_mark")),
            reduce: compiler.compile("depth_reduce", shaders!("depth_tree", "depth_reduce")),
            query: compiler.compile("depth_query", shaders!("depth_tree", "depth_query")),
        }
    }

    /// Gives the overlaps of each interval within its table. The tables must not all be empty. One
    /// buffer takes at most `chunk_intervals` intervals.
    pub fn sweep_tables(
        &self,
        context: &Context,
        tables: &[&[Ends]],
        chunk_intervals: usize,
    ) -> Result<Vec<Vec<Overlap>>> {
        // Each table's ends are numbered after those of the tables before it. No two tables then
        // meet, so one sweep serves them all.
        let mut intervals: Vec<Ends> = Vec::new();
        for table in tables {
            let ends_before = 2 * intervals.len() as u32;
            intervals.extend(table.iter().map(|ends| ends.map(|end| ends_before + end)));
        }

        let mut overlaps = self
            .sweep(context, &intervals, chunk_intervals)?
            .into_iter();
        Ok(tables
            .iter()
            .map(|table| overlaps.by_ref().take(table.len()).collect())
            .collect())
    }

    /// Runs the three stages in one submission, and waits for the result.
    fn sweep(
        &self,
        context: &Context,
        intervals: &[Ends],
        chunk_intervals: usize,
    ) -> Result<Vec<Overlap>> {
        debug_assert!(!intervals.is_empty(), "a binding cannot be empty");
        let end_count = 2 * intervals.len() as u64;
        let level_lengths = level_lengths(end_count);
        let opening_words = end_count.div_ceil(u32::BITS.into());
        let openings = context.zeroed_buffer(WORD_BYTES * opening_words)?;
        let summaries = context.zeroed_buffer(SUMMARY_BYTES * level_lengths.iter().sum::<u64>())?;

        let mut encoder = context.encoder();
        let mut chunks = Vec::new();
        for chunk in intervals.chunks(chunk_intervals) {
            chunks.push(Chunk {
                buffer: context.upload(&mut encoder, chunk)?,
                intervals: chunk.len() as u64,
            });
        }

        // Every stage binds the tree's two buffers before its others.
        let mut dispatches = Vec::new();
        let mut run = |kernel, threads: u64, stage_buffers: &[&Buffer]| {
            let buffers = [&[&openings, &summaries], stage_buffers].concat();
            let workgroups = threads.div_ceil(WORKGROUP);
            dispatches.push(Dispatch::with_buffers(
                context, kernel, &buffers, workgroups,
            ));
        };

        for chunk in &chunks {
            run(&self.mark, chunk.intervals, &[&chunk.buffer]);
        }

        for (child_height, &length) in (0..).zip(&level_lengths) {
            let task = context.upload(&mut encoder, &[end_count as u32, child_height])?;
            run(&self.reduce, length, &[&task]);
        }

        let end_count_buffer = context.upload(&mut encoder, &[end_count as u32])?;
        let mut regions = Vec::new();
        for chunk in &chunks {
            let overlaps = context.zeroed_buffer(chunk.intervals * size_of::<Overlap>() as u64)?;
            run(
                &self.query,
                chunk.intervals,
                &[&chunk.buffer, &end_count_buffer, &overlaps],
            );
            regions.push(Region::whole(overlaps));
        }

        context.dispatch_all(&mut encoder, dispatches);
        let read_back = context.submit(encoder, &regions);
        context.wait()?;
        context.read(read_back, |chunks: Vec<&[Overlap]>| chunks.concat())
    }
}

/// How many nodes each level of the tree has, from the one above the leaves up to the root.
fn level_lengths(leaves: u64) -> Vec<u64> {
    let mut lengths = Vec::new();
    let mut length = leaves;
    while length > 1 {
        length = length.div_ceil(FAN_OUT);
        lengths.push(length);
    }
    lengths
}
