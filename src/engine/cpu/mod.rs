//! The CPU engine: threaded through rayon, with vector kernels chosen at run time.

mod digit;
mod measure;
mod memory;
mod sort;
mod sweep;

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

pub use sweep::sweep;

use self::measure::Measurer;
use self::memory::{Memory, Source};
use self::sort::Sorter;
use super::{Ends, Engine, EngineReport, Job, Measure, Overlap, Piece, Record, Rows, Setup};
use crate::Result;
use crate::program::Node;
use crate::program::lanes::{Lane, Plan};

/// `Id` is the type that stores a row id.
pub struct CpuEngine<Id> {
    setup: Setup,
    memory: Memory<Id>,
    plans: HashMap<Vec<Node>, Plan>,
}

impl<Id: Lane> CpuEngine<Id> {
    pub fn new(setup: Setup) -> Self {
        Self { memory: Memory::new(&setup), setup, plans: HashMap::new() }
    }

    fn prepare(&mut self, outputs: Vec<Node>) -> Vec<Node> {
        self.plans
            .entry(outputs.clone())
            .or_insert_with(|| Plan::new(&self.setup.program, &outputs));
        outputs
    }
}

impl<Id: Lane> Engine for CpuEngine<Id> {
    fn generate(&mut self, ranges: &[Range<u64>], measure: &Measure) -> Result<Vec<Record>> {
        let (measured, progress) = (self.prepare(measure.nodes()), &self.setup.progress);
        let measurer = Measurer { measure, plan: &self.plans[&measured], progress };
        measurer.each(ranges.iter().map(|ids| Source::<Id>::Fresh(ids.clone())).collect())
    }

    fn sort(&mut self, jobs: Vec<Job>, order: &[Node], measure: &Measure) -> Result<Vec<Piece>> {
        let measured = self.prepare(measure.nodes());
        let ordered = self.prepare([&order[order.len() - 1..], order].concat());
        let (memory, progress) = (&self.memory, &self.setup.progress);
        let measurer = Measurer { measure, plan: &self.plans[&measured], progress };
        let sorter = Sorter { plan: &self.plans[&ordered], memory, progress };
        let run = |job: Job| {
            let mut blocks =
                job.sizes.iter().map(|&size| memory.block(size)).collect::<Result<Vec<_>>>()?;
            sorter.distribute(
                &memory.sources(&job.rows),
                blocks.iter_mut().map(|block| block.ids()).collect(),
            )?;
            drop(job);
            let records = measurer
                .each(blocks.iter_mut().map(|block| Source::Stored(block.ids())).collect())?;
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

    fn sort_capacity(&self) -> u64 {
        // Histograms count in 32 bits.
        self.setup.max_page_rows.min(u32::MAX.into())
    }

    fn sweep(&mut self, intervals: &[Ends]) -> Result<Vec<Overlap>> {
        Ok(sweep(intervals))
    }

    fn row_ids(&mut self, rows: &Rows) -> Result<Vec<i64>> {
        Ok(self
            .memory
            .sources(rows)
            .iter()
            .flat_map(|source| (0..source.len()).map(|at| source.id(at)))
            .collect())
    }

    fn report(&self) -> EngineReport {
        let threads = rayon::current_num_threads();
        let name = format!("{threads} thread{}", if threads == 1 { "" } else { "s" });
        EngineReport { engine: "cpu", name, ..EngineReport::default() }
    }
}
