//! The GPU backend. Rows stay in [`pages`] on the device, and only their records come back.
//!
//! For a [`rewrite`], [`batch`] lays out some jobs, [`sort`] deals their rows straight into the
//! pieces' places in a page, and [`measure`] changes them there and reduces each piece to a record.
//! All of that is one pass of [`commands`]. [`sweep`] finds the depth of intervals, and touches no
//! rows.
//!
//! A kernel is one compiled shader. Each is some files of `shaders/`, most with code before them
//! that [`wgsl`] prints from the program.

mod batch;
mod commands;
mod compiler;
mod context;
mod failures;
mod kernels;
mod measure;
mod pages;
mod read_back;
mod reducers;
mod rewrite;
mod self_test;
mod sort;
mod stretch;
mod sweep;
mod tables;
mod timer;
mod tuning;
mod wgsl;

use std::time::{Duration, Instant};

pub use context::can_run_shaders;

use self::commands::{Commands, SortSpace};
use self::context::Context;
use self::kernels::Kernels;
use self::measure::Measurer;
use self::pages::Pages;
use self::stretch::{GroupedStretches, PageGroups, Reach, Run};
use self::sweep::Sweeper;
use self::tuning::MAX_PAGE_BYTES;
use super::backend::{Backend, Limits};
use super::store::{Arena, Place, Slot, Span};
use super::{
    Adapter, Ends, EngineReport, Job, Measure, Overlap, Piece, Record, Rewrite, Setup, batches,
};
use crate::Result;

/// The memory budget holds the rows of at least this many of the largest jobs.
const JOBS_PER_BUDGET: u64 = 16;
/// A sort's buffers take up to this many times the bytes of its rows.
const SORT_BUFFERS_PER_ROW: u64 = 3;
/// One call to rewrite takes up to this many times the rows of the largest job.
const JOBS_PER_CALL: u64 = 4;
/// The pieces of a launch go to one page. Unless it is one job, it takes at most one part in this
/// many of the largest page, so that pages fill well.
const LAUNCHES_PER_PAGE: u64 = 4;

/// The backend that runs on one graphics adapter.
pub struct Gpu {
    context: Context,
    adapter: Adapter,
    setup: Setup,
    limits: Limits,
    /// The most rows of several jobs that are handed to the card together.
    launch_rows: u64,
    pages: Pages,
    /// The bytes a second that a plain copy moves. It is measured only for a profile.
    copy_rate: Option<f64>,
    kernels: Kernels,
    /// How many of those have passed their self-test.
    kernels_tested: usize,
    /// The time that has gone into compiling and testing them.
    pub preparing_time: Duration,
    sweeper: Option<Sweeper>,
}

impl Gpu {
    /// Opens the adapter, and divides the memory budget between pages and the sort's buffers.
    pub fn new(adapter: &wgpu::Adapter, setup: Setup) -> Result<Self> {
        let context = Context::new(adapter, &setup)?;

        let row_bytes = setup.format.bytes();
        let budget_rows = setup.tiers.resident_bytes / row_bytes;
        let buffer_bytes = context.max_binding_bytes.min(MAX_PAGE_BYTES);
        let buffer_rows = (buffer_bytes / row_bytes).min(setup.max_page_rows);
        let job_rows = buffer_rows.min(budget_rows / JOBS_PER_BUDGET).max(1);
        let resident_rows = budget_rows.saturating_sub(SORT_BUFFERS_PER_ROW * job_rows);
        let limits = Limits::new(resident_rows, JOBS_PER_CALL * job_rows, job_rows);
        let largest_page_rows = limits.page_rows(buffer_rows);

        let copy_rate = if setup.profile {
            Some(timer::copy_rate(&context, job_rows * row_bytes)?)
        } else {
            None
        };

        Ok(Self {
            context,
            adapter: Adapter::describe(adapter),
            limits,
            launch_rows: largest_page_rows.div_ceil(LAUNCHES_PER_PAGE),
            pages: Pages::new(largest_page_rows.min(setup.rows.max(1)), row_bytes),
            setup,
            copy_rate,
            kernels: Kernels::default(),
            kernels_tested: 0,
            preparing_time: Duration::ZERO,
            sweeper: None,
        })
    }

    #[cfg(test)]
    pub fn device(&self) -> wgpu::Device {
        self.context.device.clone()
    }

    /// Runs `test` if kernels have been compiled since the last that passed. A software adapter is
    /// spared, as the project's own tests run on one.
    fn test_if_new(&mut self, test: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if !self.adapter.software && self.kernels_tested < self.kernels.count() {
            test(self)?;
            self.kernels_tested = self.kernels.count();
        }
        Ok(())
    }

    /// Notes that kernels have read or written a row so many times.
    fn count_transfers(&self, transfers: u64) {
        self.context.counts.borrow_mut().bytes_moved += transfers * self.setup.format.bytes();
    }

    /// Does the work of [`Backend::measure`].
    fn measure_with(
        &self,
        measurer: &Measurer,
        spans: &[&Span],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        // Some systems reset a GPU that spends long on one submission, so the work goes in batches.
        let batch_rows = self.limits.job_rows;
        let parts = (0..)
            .zip(spans)
            .flat_map(|(owner, span)| span.stretches(batch_rows).map(move |part| (owner, part)));

        let mut pending = Vec::new();
        for batch in batches(parts, batch_rows, |(_, part)| part.len()) {
            let rows = batch.iter().map(|(_, part)| part.len()).sum();
            let mut page_groups = PageGroups::default();
            let mut stretches = GroupedStretches::new(rows);
            for (owner, part) in batch {
                let Place { page, range } = part.place();
                let Reach { group, origin } = page_groups.reach(page);
                let run = Run {
                    source: range,
                    origin,
                    destination: 0,
                    owner,
                };
                if page.is_some() {
                    self.count_transfers(run.rows());
                }
                stretches.add(group, run);
            }

            let no_sort = SortSpace::default();
            let mut commands = Commands::new(&self.context, &self.pages, uniforms, no_sort)?;
            measurer.record(&mut commands, &page_groups, &stretches)?;
            pending.push((stretches, commands.submit()?));
        }
        self.context.wait()?;

        let mut records = vec![measure.empty(); spans.len()];
        for (stretches, submitted) in pending {
            let results = submitted.results(&self.context)?;
            measurer.merge_results(&stretches, &results.records, &mut records)?;
        }
        Ok(records)
    }
}

impl Backend for Gpu {
    const MAY_BE_REFUSED_MEMORY: bool = true;

    fn limits(&self) -> Limits {
        self.limits
    }

    fn measure(
        &mut self,
        spans: &[&Span],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        let started = Instant::now();
        let measurer = self
            .kernels
            .for_measure(&self.context, &self.setup, measure);
        self.test_if_new(|gpu| gpu.test_measure(&measurer, measure, uniforms))?;
        self.preparing_time += started.elapsed();
        self.measure_with(&measurer, spans, measure, uniforms)
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let started = Instant::now();
        let kernels = self.kernels.for_rewrite(&self.context, &self.setup, how);
        self.test_if_new(|gpu| gpu.test_rewrite(&kernels, how))?;
        self.preparing_time += started.elapsed();
        self.rewrite_with(&kernels, jobs, how)
    }

    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>> {
        if tables.iter().all(|table| table.is_empty()) {
            return Ok(vec![Vec::new(); tables.len()]);
        }

        // An interval has two ends, which take up to twice the room of a row.
        let chunk_intervals = self.limits.job_rows.div_ceil(2) as usize;
        let sweeper = self
            .sweeper
            .get_or_insert_with(|| Sweeper::new(&self.context));
        sweeper.sweep_tables(&self.context, tables, chunk_intervals)
    }

    fn arena(&self) -> &Arena {
        &self.pages.arena
    }

    fn read(&mut self, spans: &[Span], take: impl FnOnce(Vec<&[u8]>)) -> Result<()> {
        self.pages.read(&self.context, spans, take)
    }

    fn write(&mut self, sizes: &[u64], fill: impl FnOnce(Vec<&mut [u8]>)) -> Result<Vec<Slot>> {
        self.pages.write(&self.context, sizes, fill)
    }

    fn close(&mut self, page: usize) {
        self.pages.close(&self.context, page);
    }

    fn report(&self) -> EngineReport {
        let counts = self.context.counts.borrow();
        let profile = self.copy_rate.map(|rate| timer::profile(&counts, rate));
        EngineReport {
            engine: "gpu".into(),
            name: self.adapter.name.clone(),
            driver: Some(format!("{}, {}", self.adapter.backend, self.adapter.driver)),
            software_adapter: self.adapter.software,
            dispatches: counts.dispatches,
            read_backs: counts.waits,
            wait_seconds: counts.busy_time.as_secs_f64(),
            bytes_moved: counts.bytes_moved,
            profile,
            ..EngineReport::default()
        }
    }
}

#[cfg(test)]
mod tests;
