//! The CPU backend: threaded through rayon, with vector kernels chosen at run time.
//!
//! Rows lie in pages of host memory (`memory`) and are read as `source`s. A rewrite deals them into
//! pieces (`sort`), changes them if it is asked to, and measures each piece (`measure`).

mod cursors;
mod digit;
mod groups;
mod measure;
mod memory;
mod sort;
mod source;
pub mod sweep;

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

pub use sort::share_set_aside;

use self::measure::Measurer;
use self::memory::{Block, Memory};
use self::sort::Sorter;
use self::source::{Row, Source};
use super::pager::Pager;
use super::store::{Arena, Slot, Span};
use super::{
    Backend, Ends, Engine, EngineReport, Job, Limits, Measure, Overlap, Piece, Record, Rewrite,
    RowFormat, Setup,
};
use crate::Result;
use crate::expr::program::Node;
use crate::expr::program::lanes::{BATCH, Routine, with_lanes};

/// A page is sized for this fraction of the table's rows, within the two bounds below. A small memory
/// budget makes it smaller still.
const PAGES_PER_TABLE: u64 = 16;
const MIN_PAGE_ROWS: u64 = 1 << 19;
const MAX_PAGE_BYTES: u64 = 1 << 28;
/// The most rows that a batch of jobs has for each thread. A job holds its rows twice, so this bounds
/// the memory in flight.
const BATCH_ROWS_PER_THREAD: u64 = 1 << 23;
/// The sort counts rows in 32 bits.
const MAX_JOB_ROWS: u64 = u32::MAX as u64;
/// A thread that changes rows takes at least this many of an evaluator's batches at a time.
const MIN_BATCHES_TO_CHANGE: usize = 64;

/// Opens an engine that works on the CPU.
pub fn open(setup: Setup) -> Box<dyn Engine> {
    match setup.format {
        RowFormat::Narrow => open_for::<u32>(setup),
        RowFormat::Wide(1) => open_for::<[i64; 1]>(setup),
        RowFormat::Wide(2) => open_for::<[i64; 2]>(setup),
        RowFormat::Wide(4) => open_for::<[i64; 4]>(setup),
        RowFormat::Wide(_) => open_for::<[i64; RowFormat::MAX_LANES]>(setup),
    }
}

/// Opens an engine that stores each row as an `R`.
fn open_for<R: Row>(setup: Setup) -> Box<dyn Engine> {
    let row_bytes = setup.format.bytes();
    let resident_rows = setup.tiers.resident_bytes / row_bytes;
    let batch_rows = BATCH_ROWS_PER_THREAD * rayon::current_num_threads() as u64;
    let job_rows = setup.max_page_rows.min(MAX_JOB_ROWS);
    let limits = Limits::new(resident_rows, batch_rows, job_rows);

    let wanted_page_rows =
        (setup.rows / PAGES_PER_TABLE).clamp(MIN_PAGE_ROWS, MAX_PAGE_BYTES / row_bytes);
    let page_rows = limits.page_rows(wanted_page_rows.min(setup.max_page_rows));
    let memory = Memory::<R>::new(page_rows);

    let backend = Cpu {
        setup: setup.clone(),
        limits,
        memory,
        routines: HashMap::new(),
    };
    Box::new(Pager::new(backend, &setup))
}

/// The backend, for rows of type `R`.
///
/// It is private, and only ever made as part of a pager. That pager alone takes slots away from the
/// rows in `memory`, and it waits while a method of the backend runs. So within a method, stored rows
/// stay where they are, as [`Memory::source`] requires.
struct Cpu<R> {
    setup: Setup,
    limits: Limits,
    memory: Memory<R>,
    /// The routines that have been compiled so far, by their outputs.
    routines: HashMap<Vec<Node>, Arc<Routine>>,
}

impl<R: Row> Cpu<R> {
    /// The routine that computes `outputs`, which is compiled on its first use.
    fn routine(&mut self, outputs: &[Node]) -> Arc<Routine> {
        let compile = || Arc::new(Routine::new(&self.setup.program, outputs));
        self.routines
            .entry(outputs.to_vec())
            .or_insert_with(compile)
            .clone()
    }
}

impl<R: Row> Backend for Cpu<R> {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn measure(
        &mut self,
        spans: &[&Span],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        let routine = &self.routine(&measure.nodes());
        let measurer = Measurer {
            measure,
            routine,
            uniforms,
            progress: &self.setup.progress,
        };

        // SAFETY: the sources end with this call, during which the pager moves no rows.
        let sources = spans.iter().map(|span| unsafe { self.memory.source(span) });
        measurer.measure_each(sources.collect())
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let Rewrite {
            measure, uniforms, ..
        } = how;
        let order_routine = self.routine(how.order);
        let change_routine = self.routine(how.change);
        let measure_routine = self.routine(&measure.nodes());

        let memory = &self.memory;
        let progress = &self.setup.progress;
        let sorter = Sorter {
            order: &order_routine,
            uniforms,
            memory,
            progress,
        };
        let measurer = Measurer {
            measure,
            routine: &measure_routine,
            uniforms,
            progress,
        };

        let run_job = |job: Job| -> Result<Vec<Piece>> {
            let mut blocks = memory.blocks(&job.sizes)?;

            // SAFETY: the sources end with this call, during which the pager moves no rows.
            let sources = job
                .rows
                .spans()
                .iter()
                .map(|span| unsafe { memory.source(span) });
            let sources: Vec<Source<R>> = sources.collect();
            sorter.distribute(&sources, blocks.iter_mut().map(Block::rows).collect())?;

            // If nothing else holds the old rows, other jobs can have their room at once.
            drop(sources);
            drop(job.rows);

            if !how.change.is_empty() {
                for block in &mut blocks {
                    change_rows(block.rows(), &change_routine, uniforms);
                }
            }
            measure_pieces(blocks, &measurer)
        };

        let pieces_by_job: Vec<Vec<Piece>> =
            jobs.into_par_iter().map(run_job).collect::<Result<_>>()?;
        Ok(pieces_by_job.into_iter().flatten().collect())
    }

    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>> {
        Ok(tables
            .par_iter()
            .map(|intervals| sweep::sweep(intervals))
            .collect())
    }

    fn arena(&self) -> &Arena {
        self.memory.arena()
    }

    fn read(&mut self, spans: &[Span], take: impl FnOnce(Vec<&[u8]>)) -> Result<()> {
        // SAFETY: `take` cannot keep the bytes past this call, during which the pager moves no rows.
        let sources = spans.iter().map(|span| unsafe { self.memory.source(span) });
        take(sources.map(|source| source.stored_bytes()).collect());
        Ok(())
    }

    fn write(&mut self, sizes: &[u64], fill: impl FnOnce(Vec<&mut [u8]>)) -> Result<Vec<Slot>> {
        let mut blocks = self.memory.blocks(sizes)?;
        fill(
            blocks
                .iter_mut()
                .map(|block| bytemuck::cast_slice_mut(block.rows()))
                .collect(),
        );
        Ok(blocks.into_iter().map(Block::into_slot).collect())
    }

    fn close(&mut self, page: usize) {
        self.memory.close(page);
    }

    fn report(&self) -> EngineReport {
        let threads = rayon::current_num_threads();
        let name = format!("{threads} thread{}", if threads == 1 { "" } else { "s" });
        EngineReport {
            engine: "cpu".into(),
            name,
            ..EngineReport::default()
        }
    }
}

/// Replaces the lanes of each row by what `routine` outputs for that row.
fn change_rows<R: Row>(rows: &mut [R], routine: &Routine, uniforms: &[i64]) {
    let batches = rows
        .par_chunks_mut(BATCH)
        .with_min_len(MIN_BATCHES_TO_CHANGE);
    batches.for_each_init(
        || routine.evaluator(uniforms),
        |evaluator, batch| {
            evaluator.run(&R::inputs(batch), batch.len());
            for lane in 0..routine.outputs() {
                with_lanes!(evaluator.output(lane), |values| {
                    for (row, &value) in batch.iter_mut().zip(values) {
                        row.set(lane, value);
                    }
                });
            }
        },
    );
}

/// Measures the rows of each finished block, and makes a piece of it.
fn measure_pieces<R: Row>(mut blocks: Vec<Block<R>>, measurer: &Measurer) -> Result<Vec<Piece>> {
    let sources = blocks.iter_mut().map(|block| Source::Stored(block.rows()));
    let records = measurer.measure_each(sources.collect())?;

    let measured = blocks.into_iter().zip(records);
    Ok(measured
        .map(|(block, record)| Piece {
            rows: block.into_slot().into(),
            record,
        })
        .collect())
}
