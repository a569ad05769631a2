//! The CPU engine: threaded through rayon, with vector kernels chosen at run time.

mod digit;
mod measure;
mod memory;
mod sort;
mod source;
mod sweep;

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

pub use sweep::sweep;

use self::measure::Measurer;
use self::memory::Memory;
use self::sort::Sorter;
use self::source::{Row, Source};
use super::{
    Ends, Engine, EngineReport, Job, Measure, Overlap, Piece, Record, Rewrite, RowFormat, Rows,
    Setup,
};
use crate::Result;
use crate::program::Node;
use crate::program::lanes::{BATCH, Plan, with_lanes};

pub fn open(setup: Setup) -> Box<dyn Engine> {
    fn with<R: Row>(setup: Setup) -> Box<dyn Engine> {
        Box::new(CpuEngine::<R> { memory: Memory::new(&setup), setup, plans: HashMap::new() })
    }
    match setup.format {
        RowFormat::Narrow => with::<u32>(setup),
        RowFormat::Wide(1) => with::<[i64; 1]>(setup),
        RowFormat::Wide(2) => with::<[i64; 2]>(setup),
        RowFormat::Wide(4) => with::<[i64; 4]>(setup),
        RowFormat::Wide(_) => with::<[i64; RowFormat::MAX_LANES]>(setup),
    }
}

struct CpuEngine<R> {
    setup: Setup,
    memory: Memory<R>,
    plans: HashMap<Vec<Node>, Arc<Plan>>,
}

impl<R: Row> CpuEngine<R> {
    fn plan(&mut self, outputs: &[Node]) -> Arc<Plan> {
        self.plans
            .entry(outputs.to_vec())
            .or_insert_with(|| Plan::new(&self.setup.program, outputs).into())
            .clone()
    }
}

/// Replaces each row by the lanes that `plan` outputs for it.
fn change<R: Row>(rows: &mut [R], plan: &Plan, uniforms: &[i64]) {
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

impl<R: Row> Engine for CpuEngine<R> {
    fn measure(
        &mut self,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        let (plan, progress) = (&self.plan(&measure.nodes()), &self.setup.progress);
        let mut records = Vec::new();
        // In turns, so that progress shows.
        for sets in sets.chunks(64 * rayon::current_num_threads()) {
            let sources = sets.iter().flat_map(|rows| self.memory.sources(rows)).collect();
            let mut parts =
                Measurer { measure, plan, uniforms, progress }.each(sources)?.into_iter();
            for rows in sets {
                let record = records.push_mut(measure.empty());
                parts
                    .by_ref()
                    .take(rows.spans().len())
                    .for_each(|part| measure.merge(record, &part));
            }
            progress.advance(sets.iter().map(Rows::count).sum())?;
        }
        Ok(records)
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let Rewrite { measure, uniforms, .. } = how;
        let [order, lanes, measured] =
            &[how.order, how.change, &measure.nodes()].map(|nodes| self.plan(nodes));
        let (memory, progress) = (&self.memory, &self.setup.progress);
        let measurer = Measurer { measure, plan: measured, uniforms, progress };
        let sorter = Sorter { plan: order, uniforms, memory, progress };
        let run = |Job { rows, sizes }| {
            let mut blocks =
                sizes.iter().map(|&size| memory.block(size)).collect::<Result<Vec<_>>>()?;
            sorter.distribute(
                &memory.sources(&rows),
                blocks.iter_mut().map(|block| block.rows()).collect(),
            )?;
            progress.advance(rows.count())?;
            drop(rows);
            if !how.change.is_empty() {
                blocks.iter_mut().for_each(|block| change(block.rows(), lanes, uniforms));
            }
            let records = measurer
                .each(blocks.iter_mut().map(|block| Source::Stored(block.rows())).collect())?;
            let pieces = blocks.into_iter().zip(records);
            Ok(pieces.map(|(block, record)| Piece { rows: block.into_rows(), record }).collect())
        };
        // A job holds its rows twice, so large ones take turns; each can keep every thread busy.
        let large = jobs.iter().any(|job| job.rows.count() > 1 << 24);
        let pieces: Result<Vec<Vec<Piece>>> = match large {
            true => jobs.into_iter().map(run).collect(),
            false => jobs.into_par_iter().map(run).collect(),
        };
        Ok(pieces?.into_iter().flatten().collect())
    }

    fn max_job_rows(&self) -> u64 {
        // Histograms count in 32 bits.
        self.setup.max_page_rows.min(u32::MAX.into())
    }

    fn sweep(&mut self, intervals: &[Ends]) -> Result<Vec<Overlap>> {
        Ok(sweep(intervals))
    }

    fn fetch(&mut self, rows: &Rows) -> Result<Vec<i64>> {
        let sources = self.memory.sources(rows);
        let rows = sources.iter().flat_map(|source| (0..source.len()).map(|at| source.row(at)));
        Ok(rows.flat_map(Row::lanes).collect())
    }

    fn report(&self) -> EngineReport {
        let threads = rayon::current_num_threads();
        let name = format!("{threads} thread{}", if threads == 1 { "" } else { "s" });
        EngineReport { engine: "cpu".into(), name, ..EngineReport::default() }
    }
}
