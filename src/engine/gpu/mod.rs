//! The GPU backend. Rows stay in pages on the device, and only their records come back.
//!
//! A rewrite takes three steps. [`gather`] lines up the rows of a batch of jobs in one buffer,
//! [`sort`] deals them into their pieces, and [`measure`] changes them, stores them in [`pages`]
//! and reduces each piece to a record. [`sweep`] finds the depth of intervals, and touches no rows.
//!
//! A kernel is one compiled shader. Each is a file of `shaders/`, most with code before it that
//! [`wgsl`] prints from the program, and each is compiled when it is first needed.

mod context;
mod gather;
mod kernel;
mod measure;
mod pages;
mod reducers;
mod sort;
mod stretch;
mod sweep;
mod tables;
mod timer;
mod tuning;
mod wgsl;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use wgpu::Buffer;

pub use context::REQUIRED_FEATURES;

use self::context::{Context, ReadBack};
use self::gather::Gatherer;
use self::measure::{MeasureTask, Measurer, Purpose, TaggedStretch};
use self::pages::Pages;
use self::sort::{SortOutcome, Sorter};
use self::stretch::stretches;
use self::sweep::Sweeper;
use self::tuning::MAX_PAGE_BYTES;
use super::backend::{Backend, Limits};
use super::store::{Arena, Place, Slot, Span};
use super::{
    Adapter, Ends, EngineReport, Job, Measure, Overlap, Piece, Record, Rewrite, Setup, batches,
};
use crate::Result;
use crate::expr::program::Node;

/// The memory budget holds the rows of at least this many of the largest jobs.
const JOBS_PER_BUDGET: u64 = 16;
/// A sort's buffers take up to this many times the bytes of its rows.
const SORT_BUFFERS_PER_ROW: u64 = 5;
/// One call to rewrite takes up to this many times the rows that the sort's buffers hold.
const LAUNCHES_PER_CALL: u64 = 4;

/// How often a gathered row is read or written. Counting reads it; scattering and storing each read
/// and write it.
const TRANSFERS_PER_ROW: u64 = 5;
/// How often a row is read or written again for each further level that it takes: it is counted and
/// scattered once more.
const TRANSFERS_PER_EXTRA_LEVEL: u64 = 3;

/// The backend that runs on one graphics adapter.
pub struct Gpu {
    context: Context,
    adapter: Adapter,
    setup: Setup,
    limits: Limits,
    pages: Pages,
    /// The bytes of rows that rewrites have read or written so far.
    bytes_moved: u64,
    /// The bytes a second that a plain copy moves. It is measured only for a profile.
    copy_rate: Option<f64>,
    gatherer: Gatherer,
    measurers: HashMap<Purpose, Rc<Measurer>>,
    /// The sort's kernels for each order.
    sorters: HashMap<Vec<Node>, Rc<Sorter>>,
    sweeper: Option<Sweeper>,
}

/// The kernels that carry out one rewrite, with the uniforms that they read.
struct RewriteKernels<'a> {
    sorter: Rc<Sorter>,
    measurer: Rc<Measurer>,
    uniforms: &'a [i64],
}

/// A batch of jobs that has been handed to the card.
struct Launch {
    /// The jobs keep their rows, in case the sort must be run again with more levels.
    jobs: Vec<Job>,
    /// Where each piece is being stored.
    slots: Vec<Slot>,
    tasks: Vec<MeasureTask>,
    /// The sort's outcome, followed by the records of the tasks.
    read_back: ReadBack,
}

/// A measurement of rows from one page, or of fresh rows, that has been handed to the card.
struct PendingMeasurement {
    measurer: Rc<Measurer>,
    task: MeasureTask,
    read_back: ReadBack,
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
        let limits = Limits::new(resident_rows, LAUNCHES_PER_CALL * job_rows, job_rows);
        let page_rows = limits.page_rows(buffer_rows.min(setup.rows));

        let copy_rate = match &context.timer {
            Some(timer) => Some(timer.copy_rate(&context, job_rows * row_bytes)?),
            None => None,
        };

        Ok(Self {
            context,
            adapter: Adapter::describe(adapter),
            setup,
            limits,
            pages: Pages::new(page_rows, row_bytes),
            bytes_moved: 0,
            copy_rate,
            gatherer: Gatherer::default(),
            measurers: HashMap::new(),
            sorters: HashMap::new(),
            sweeper: None,
        })
    }

    /// The measuring kernel for `purpose`, compiled if this is its first use.
    fn measurer(&mut self, purpose: Purpose) -> Rc<Measurer> {
        let measurer = self.measurers.entry(purpose).or_insert_with_key(|purpose| {
            Rc::new(Measurer::new(
                &self.context,
                &self.setup.program,
                purpose,
                self.setup.format,
            ))
        });
        Rc::clone(measurer)
    }

    /// The sorting kernels for `order`, compiled if this is their first use.
    fn sorter(&mut self, order: &[Node]) -> Rc<Sorter> {
        let compile = || Rc::new(Sorter::new(&self.context, &self.setup.program, order));
        Rc::clone(self.sorters.entry(order.to_vec()).or_insert_with(compile))
    }

    /// Starts to measure stretches of one page, or of fresh rows if there is no page.
    fn start_measuring(
        &mut self,
        page: Option<usize>,
        stretches: Vec<TaggedStretch>,
        measure: &Measure,
        uniforms: &[i64],
    ) -> PendingMeasurement {
        let purpose = Purpose {
            measure: measure.clone(),
            is_stored: page.is_some(),
            change: None,
        };
        let measurer = self.measurer(purpose);
        let task = MeasureTask {
            stretches,
            source: self.pages.source(&self.context, page),
            destination: self.context.placeholder("no destination"),
        };

        let mut encoder = self.context.encoder();
        let tasks = std::slice::from_ref(&task);
        let regions = measurer.encode(&self.context, &mut encoder, uniforms, tasks);
        let read_back = self.context.submit(encoder, &regions);
        PendingMeasurement {
            measurer,
            task,
            read_back,
        }
    }

    /// Starts to rewrite jobs that together fit the sort's buffers, and returns without waiting.
    fn launch(&mut self, jobs: Vec<Job>, kernels: &RewriteKernels) -> Launch {
        let RewriteKernels {
            sorter,
            measurer,
            uniforms,
        } = kernels;
        let context = &self.context;
        let row_bytes = self.setup.format.bytes();

        let batch = sorter.prepare(context, &jobs, uniforms, row_bytes);
        let mut encoder = context.encoder();
        let gather_transfers =
            self.gatherer
                .encode(context, &mut encoder, &self.pages, &jobs, batch.input());
        sorter.encode(context, &mut encoder, &batch);

        let piece_sizes = jobs.iter().flat_map(|job| &job.sizes).copied();
        let slots = self.pages.lend(context, piece_sizes);
        let tasks = self.storing_tasks(&slots, batch.output());
        let mut regions = batch.outcome_regions().to_vec();
        regions.extend(measurer.encode(context, &mut encoder, uniforms, &tasks));

        let rows: u64 = jobs.iter().map(|job| job.rows.count()).sum();
        self.bytes_moved += (gather_transfers + TRANSFERS_PER_ROW * rows) * row_bytes;

        let read_back = context.submit(encoder, &regions);
        Launch {
            jobs,
            slots,
            tasks,
            read_back,
        }
    }

    /// The tasks that move pieces from `sorted`, where they lie end to end, into their slots. There
    /// is one task for each page that is written.
    fn storing_tasks(&self, slots: &[Slot], sorted: &Buffer) -> Vec<MeasureTask> {
        let mut by_page = BTreeMap::new();
        let mut start = 0;
        for (piece, slot) in slots.iter().enumerate() {
            let task = by_page.entry(slot.page).or_insert_with(|| MeasureTask {
                stretches: Vec::new(),
                source: sorted.clone(),
                destination: self.pages.buffer(slot.page),
            });

            let end = start + (slot.range.end - slot.range.start);
            let parts = stretches(start..end, slot.range.start);
            task.stretches.extend(parts.map(|stretch| TaggedStretch {
                owner: piece,
                stretch,
            }));
            start = end;
        }
        by_page.into_values().collect()
    }

    /// The pieces of a launch that has been waited for. If its sort ran out of levels, it is
    /// launched again with more until it finishes.
    fn finish(&mut self, mut launch: Launch, kernels: &RewriteKernels) -> Result<Vec<Piece>> {
        loop {
            if let Some(records) = self.read_records(&launch, &kernels.measurer)? {
                let piece = |(slot, record): (Slot, Record)| Piece {
                    rows: slot.into(),
                    record,
                };
                return Ok(launch.slots.into_iter().zip(records).map(piece).collect());
            }

            kernels.sorter.add_levels()?;
            // The slots are given back first, so that the next try can take the same room.
            drop(launch.slots);
            launch = self.launch(launch.jobs, kernels);
            self.context.wait()?;
        }
    }

    /// The record of each piece of a launch that has been waited for, or `None` if its sort did not
    /// finish.
    fn read_records(
        &mut self,
        launch: &Launch,
        measurer: &Measurer,
    ) -> Result<Option<Vec<Record>>> {
        launch.read_back.read(|regions| {
            let (outcome_regions, record_regions) = regions.split_at(SortOutcome::REGIONS);
            let outcome = SortOutcome::decode(outcome_regions);
            let transfers = TRANSFERS_PER_EXTRA_LEVEL * outcome.rows_set_aside;
            self.bytes_moved += transfers * self.setup.format.bytes();
            if !outcome.is_finished {
                return Ok(None);
            }

            let mut records = vec![measurer.empty_record(); launch.slots.len()];
            measurer.merge_results(&launch.tasks, record_regions, &mut records)?;
            Ok(Some(records))
        })?
    }
}

impl Backend for Gpu {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn measure(
        &mut self,
        spans: &[&Span],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        let paged_stretches = spans.iter().enumerate().flat_map(|(owner, span)| {
            let Place { page, range } = span.place();
            stretches(range, 0).map(move |stretch| (page, TaggedStretch { owner, stretch }))
        });

        // Some systems reset a GPU that spends long on one submission, so the work goes in batches.
        let mut pending = Vec::new();
        let batch_rows = self.limits.job_rows;
        for batch in batches(paged_stretches, batch_rows, |(_, tagged)| {
            tagged.stretch.rows.into()
        }) {
            let mut by_page = BTreeMap::<_, Vec<_>>::new();
            for (page, stretch) in batch {
                by_page.entry(page).or_default().push(stretch);
            }
            for (page, stretches) in by_page {
                pending.push(self.start_measuring(page, stretches, measure, uniforms));
            }
        }
        self.context.wait()?;

        let mut records = vec![measure.empty(); spans.len()];
        for PendingMeasurement {
            measurer,
            task,
            read_back,
        } in pending
        {
            read_back.read(|regions| measurer.merge_results(&[task], &regions, &mut records))??;
        }
        Ok(records)
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let purpose = Purpose {
            measure: how.measure.clone(),
            is_stored: true,
            change: Some(how.change.to_vec()),
        };
        let kernels = RewriteKernels {
            measurer: self.measurer(purpose),
            sorter: self.sorter(how.order),
            uniforms: how.uniforms,
        };

        // A launch is limited both in rows and in pieces. A job of many small pieces is weighed as
        // if it had more rows, so that one limit keeps both.
        let max_rows = self.limits.job_rows;
        let rows_per_piece = max_rows.div_ceil(sort::max_pieces(&self.context));
        let weight = |job: &Job| {
            job.rows
                .count()
                .max(rows_per_piece * job.sizes.len() as u64)
        };

        // The card works on each batch while the host lays out the next, and the host waits once.
        let mut launches = Vec::new();
        for batch in batches(jobs, max_rows, weight) {
            launches.push(self.launch(batch, &kernels));
        }
        self.context.wait()?;

        let mut pieces = Vec::new();
        for launch in launches {
            pieces.extend(self.finish(launch, &kernels)?);
        }
        Ok(pieces)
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
        self.pages.close(page);
    }

    fn report(&self) -> EngineReport {
        let profile = match (&self.context.timer, self.copy_rate) {
            (Some(timer), Some(copy_rate)) => Some(timer.profile(copy_rate, self.bytes_moved)),
            _ => None,
        };
        EngineReport {
            engine: "gpu".into(),
            name: self.adapter.name.clone(),
            driver: Some(format!("{}, {}", self.adapter.backend, self.adapter.driver)),
            software_adapter: self.adapter.software,
            dispatches: self.context.dispatches.get(),
            read_backs: self.context.waits.get(),
            wait_seconds: self.context.busy_time.get().as_secs_f64(),
            bytes_moved: self.bytes_moved,
            profile,
            ..EngineReport::default()
        }
    }
}

#[cfg(test)]
mod tests;
