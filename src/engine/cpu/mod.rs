//! The CPU engine: threaded through rayon, with vector kernels chosen at run time.

mod cursors;
mod digit;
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

const PAGE_BYTES: u64 = 1 << 28;
/// Of a batch. A job holds its rows twice, so this bounds the memory in flight.
const ROWS_PER_THREAD: u64 = 1 << 23;

pub fn open(setup: Setup) -> Box<dyn Engine> {
    fn with<R: Row>(setup: Setup) -> Box<dyn Engine> {
        let row_bytes = setup.format.bytes();
        let limits = Limits::new(
            setup.tiers.resident_bytes / row_bytes,
            ROWS_PER_THREAD * rayon::current_num_threads() as u64,
            // Histograms count in 32 bits.
            setup.max_page_rows.min(u32::MAX.into()),
        );
        let most = (setup.rows / 16)
            .clamp(1 << 19, PAGE_BYTES / row_bytes)
            .min(setup.max_page_rows);
        let memory = Memory::<R>::new(limits.page_rows(most));
        Box::new(Pager::new(
            Cpu {
                setup: setup.clone(),
                limits,
                memory,
                plans: HashMap::new(),
            },
            &setup,
        ))
    }
    match setup.format {
        RowFormat::Narrow => with::<u32>(setup),
        RowFormat::Wide(1) => with::<[i64; 1]>(setup),
        RowFormat::Wide(2) => with::<[i64; 2]>(setup),
        RowFormat::Wide(4) => with::<[i64; 4]>(setup),
        RowFormat::Wide(_) => with::<[i64; RowFormat::MAX_LANES]>(setup),
    }
}

struct Cpu<R> {
    setup: Setup,
    limits: Limits,
    memory: Memory<R>,
    plans: HashMap<Vec<Node>, Arc<Routine>>,
}

impl<R: Row> Cpu<R> {
    fn plan(&mut self, outputs: &[Node]) -> Arc<Routine> {
        self.plans
            .entry(outputs.to_vec())
            .or_insert_with(|| Routine::new(&self.setup.program, outputs).into())
            .clone()
    }
}

/// Replaces each row by the lanes that `plan` outputs for it.
fn change<R: Row>(rows: &mut [R], plan: &Routine, uniforms: &[i64]) {
    rows.par_chunks_mut(BATCH).with_min_len(64).for_each_init(
        || plan.evaluator(uniforms),
        |evaluator, rows| {
            evaluator.run(&Source::Stored(rows).inputs(), rows.len());
            for lane in 0..plan.outputs() {
                with_lanes!(evaluator.output(lane), |values| rows
                    .iter_mut()
                    .zip(values)
                    .for_each(|(row, &value)| row.set(lane, value)));
            }
        },
    );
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
        let (plan, progress) = (&self.plan(&measure.nodes()), &self.setup.progress);
        let sources = spans.iter().map(|span| self.memory.source(span)).collect();
        Measurer {
            measure,
            plan,
            uniforms,
            progress,
        }
        .each(sources)
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let Rewrite {
            measure, uniforms, ..
        } = how;
        let [order, lanes, measured] =
            &[how.order, how.change, &measure.nodes()].map(|nodes| self.plan(nodes));
        let (memory, progress) = (&self.memory, &self.setup.progress);
        let measurer = Measurer {
            measure,
            plan: measured,
            uniforms,
            progress,
        };
        let sorter = Sorter {
            plan: order,
            uniforms,
            memory,
            progress,
        };
        let run = |Job { rows, sizes }| {
            let mut blocks = memory.blocks(&sizes)?;
            sorter.distribute(
                &rows
                    .spans()
                    .iter()
                    .map(|span| memory.source(span))
                    .collect::<Vec<_>>(),
                blocks.iter_mut().map(|block| block.rows()).collect(),
            )?;

            drop(rows);
            if !how.change.is_empty() {
                blocks
                    .iter_mut()
                    .for_each(|block| change(block.rows(), lanes, uniforms));
            }
            let records = measurer.each(
                blocks
                    .iter_mut()
                    .map(|block| Source::Stored(block.rows()))
                    .collect(),
            )?;
            let pieces = blocks.into_iter().zip(records);
            Ok(pieces
                .map(|(block, record)| Piece {
                    rows: block.into_slot().into(),
                    record,
                })
                .collect())
        };
        let pieces: Result<Vec<Vec<Piece>>> = jobs.into_par_iter().map(run).collect();
        Ok(pieces?.into_iter().flatten().collect())
    }

    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>> {
        Ok(tables
            .par_iter()
            .map(|intervals| sweep::sweep(intervals))
            .collect())
    }

    fn arena(&self) -> &Arena {
        &self.memory.arena
    }

    fn read(&mut self, spans: &[Span], take: impl FnOnce(Vec<&[u8]>)) -> Result<()> {
        take(
            spans
                .iter()
                .map(|span| self.memory.source(span).bytes())
                .collect(),
        );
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
