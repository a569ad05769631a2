//! The GPU engine. Rows stay in pages on the device, and only records come back.

mod context;
mod measure;
mod sort;
mod sweep;
mod tuning;
mod wgsl;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use wgpu::{Buffer, CommandEncoder};

pub use context::REQUIRED_FEATURES;

use self::context::{Context, Kernel, Size, shaders};
use self::measure::{Measurer, Purpose, Task};
use self::sort::{Sorter, WORK_BYTES};
use self::sweep::Sweeper;
use self::tuning::{MAX_PAGE_BYTES, STRETCH_ROWS};
use super::store::{Span, Store};
use super::{
    Adapter, Ends, Engine, EngineReport, Job, Measure, Overlap, Piece, Record, Rewrite, RowFormat,
    Rows, Setup,
};
use crate::program::Node;
use crate::{Error, Result};

/// As in `shaders/grid.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Stretch {
    source: u64,
    rows: u32,
    destination: u32,
}

/// `source`, going to `destination` onwards, in parts for one workgroup each.
fn stretches(source: Range<u64>, destination: u64) -> impl Iterator<Item = Stretch> {
    source.clone().step_by(STRETCH_ROWS as usize).map(move |start| Stretch {
        source: start,
        rows: STRETCH_ROWS.min(source.end - start) as u32,
        destination: (destination + start - source.start) as u32,
    })
}

fn stretches_per_dispatch(gpu: &Context, result_bytes: u64) -> usize {
    gpu.max_workgroups.min(gpu.max_binding_bytes / result_bytes) as usize
}

pub struct GpuEngine {
    gpu: Context,
    adapter: Adapter,
    setup: Setup,
    row_bytes: u64,
    page_rows: u64,
    store: Store,
    pages: Vec<Buffer>,
    /// Kernels are compiled when they are first needed. The flag says whether rows are stored.
    gatherers: HashMap<bool, Kernel>,
    measurers: HashMap<Purpose, Rc<Measurer>>,
    sorters: HashMap<(Vec<Node>, usize), Rc<Sorter>>,
    sweeper: Option<Sweeper>,
}

impl GpuEngine {
    pub fn new(adapter: &wgpu::Adapter, setup: Setup) -> Result<Self> {
        let row_bytes = setup.format.bytes();
        let gpu = Context::new(adapter, setup.format, setup.max_workgroups)?;
        let page_rows =
            (gpu.max_binding_bytes.min(MAX_PAGE_BYTES) / row_bytes).min(setup.max_page_rows);
        // A card's own memory is not the host's, and wgpu reports when it runs out.
        let discrete = adapter.get_info().device_type == wgpu::DeviceType::DiscreteGpu;
        let budget_rows = if discrete { u64::MAX } else { setup.memory_bytes / row_bytes };
        Ok(Self {
            store: Store::new(page_rows.min(setup.rows), budget_rows),
            adapter: Adapter::describe(adapter),
            gpu,
            setup,
            row_bytes,
            page_rows,
            pages: Vec::new(),
            gatherers: HashMap::new(),
            measurers: HashMap::new(),
            sorters: HashMap::new(),
            sweeper: None,
        })
    }

    fn measurer(
        &mut self,
        measure: &Measure,
        stored: bool,
        change: Option<&[Node]>,
        uniforms: &[i64],
    ) -> Rc<Measurer> {
        let purpose = Purpose {
            measure: measure.clone(),
            stored,
            change: change.map(<[_]>::to_vec),
            uniforms: uniforms.len(),
        };
        let new = |purpose: &Purpose| {
            Measurer::new(&self.gpu, &self.setup.program, purpose, self.setup.format).into()
        };
        self.measurers.entry(purpose).or_insert_with_key(new).clone()
    }

    /// Fresh rows need no page, but a binding cannot be left empty.
    fn page(&self, page: Option<usize>) -> Buffer {
        page.map_or_else(|| self.gpu.scratch("no source", 64), |page| self.pages[page].clone())
    }

    /// Lines up the rows of `jobs` in `gathered`, with a dispatch for each page that they come from.
    fn gather(&mut self, encoder: &mut CommandEncoder, jobs: &[Job], gathered: &Buffer) {
        let (mut by_page, mut position) = (BTreeMap::<_, Vec<Stretch>>::new(), 0);
        for span in jobs.iter().flat_map(|job| job.rows.spans()) {
            by_page.entry(span.page()).or_default().extend(stretches(span.range.clone(), position));
            position += span.len();
        }
        for (page, stretches) in by_page {
            let (gpu, source) = (&self.gpu, self.page(page));
            let kernel = self.gatherers.entry(page.is_some()).or_insert_with_key(|stored| {
                gpu.kernel(
                    "rows_gather",
                    &format!("const STORED = {stored};\n{}", shaders!("rows_gather")),
                )
            });

            for chunk in stretches.chunks(stretches_per_dispatch(gpu, 1)) {
                let size = Size::Workgroups(chunk.len() as u64);
                gpu.dispatch(encoder, kernel, &[&gpu.upload(chunk), &source, gathered], size);
            }
        }
    }

    fn lease(&mut self, rows: u64) -> Result<Span> {
        let span = self.store.lease(rows)?;
        if span.page() == Some(self.pages.len()) {
            self.pages
                .push(self.gpu.buffer(self.store.page_rows(self.pages.len()) * self.row_bytes));
        }
        Ok(span)
    }

    /// Runs jobs that together fit a page, in one submission and one read-back.
    fn rewrite_batch(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let measurer = self.measurer(how.measure, true, Some(how.change), how.uniforms);
        let sorter = self.sorters.entry((how.order.to_vec(), how.uniforms.len()));
        let sorter = sorter
            .or_insert_with(|| Sorter::new(&self.gpu, &self.setup.program, how).into())
            .clone();
        let mut batch = sorter.prepare(&self.gpu, &jobs, how.uniforms, self.row_bytes);
        let mut encoder = self.gpu.encoder();
        self.gather(&mut encoder, &jobs, &batch.unsorted[0]);

        // The inputs are dropped first: once gathered, their space can take the outputs.
        let sizes: Vec<u64> = jobs.into_iter().flat_map(|job| job.sizes).collect();
        let spans: Vec<Span> = sizes.iter().map(|&size| self.lease(size)).collect::<Result<_>>()?;
        let (mut tasks, mut position) = (BTreeMap::new(), 0);
        for (piece, span) in spans.iter().enumerate() {
            let new = || Task {
                stretches: Vec::new(),
                source: batch.sorted.clone(),
                destination: self.page(span.page()),
            };
            let task = tasks.entry(span.page()).or_insert_with(new);
            let parts = stretches(position..position + span.len(), span.range.start);
            task.stretches.extend(parts.map(|stretch| (piece, stretch)));
            position += span.len();
        }
        let tasks: Vec<Task> = tasks.into_values().collect();

        let gpu = &self.gpu;
        let mut records = vec![how.measure.empty(); spans.len()];
        loop {
            sorter.encode(gpu, &mut encoder, &mut batch);
            let mut wanted = vec![batch.unfinished()];
            wanted.extend(measurer.encode(gpu, &mut encoder, how.uniforms, &tasks));
            let results = gpu.read_back(encoder, &wanted)?;
            if results[0].last() == Some(&0) {
                measurer.collect(&tasks, &results[1..], &mut records)?;
                break;
            }
            self.setup.progress.check()?;
            if batch.is_stuck() {
                return Err(Error::Device("it gave wrong answers while sorting".into()));
            }
            encoder = gpu.encoder();
        }
        self.setup.progress.advance(position)?;
        Ok(spans
            .into_iter()
            .zip(records)
            .map(|(span, record)| Piece { rows: span.into(), record })
            .collect())
    }
}

impl Engine for GpuEngine {
    fn measure(
        &mut self,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        let spans = sets
            .iter()
            .enumerate()
            .flat_map(|(set, rows)| rows.spans().iter().map(move |span| (set, span)));
        let work = spans.flat_map(|(set, span)| {
            stretches(span.range.clone(), 0).map(move |stretch| (span.page(), set, stretch))
        });
        let (mut work, mut records) = (work.peekable(), vec![measure.empty(); sets.len()]);
        // A page's worth at a time keeps each submission short.
        while work.peek().is_some() {
            let (mut by_page, mut rows) = (BTreeMap::<_, Vec<_>>::new(), 0);
            while let Some((page, set, stretch)) =
                work.next_if(|_| rows < self.page_rows.max(STRETCH_ROWS))
            {
                rows += u64::from(stretch.rows);
                by_page.entry(page).or_default().push((set, stretch));
            }
            let (mut encoder, mut wanted, mut started) =
                (self.gpu.encoder(), Vec::new(), Vec::new());
            for (page, stretches) in by_page {
                let measurer = self.measurer(measure, page.is_some(), None, uniforms);
                let task = [Task {
                    stretches,
                    source: self.page(page),
                    destination: self.gpu.scratch("no destination", 64),
                }];
                let first = wanted.len();
                wanted.extend(measurer.encode(&self.gpu, &mut encoder, uniforms, &task));
                started.push((measurer, task, first..wanted.len()));
            }
            let results = self.gpu.read_back(encoder, &wanted)?;
            for (measurer, task, own) in started {
                measurer.collect(&task, &results[own], &mut records)?;
            }
            self.setup.progress.advance(rows)?;
        }
        Ok(records)
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let max_pieces = (self.gpu.max_binding_bytes / WORK_BYTES / 2) as usize;
        let (mut jobs, mut pieces) = (jobs.into_iter().peekable(), Vec::new());
        while let Some(first) = jobs.next() {
            let (mut rows, mut cuts, mut batch) =
                (first.rows.count(), first.sizes.len(), vec![first]);
            while let Some(job) = jobs.next_if(|job| {
                rows + job.rows.count() <= self.page_rows && cuts + job.sizes.len() <= max_pieces
            }) {
                (rows, cuts) = (rows + job.rows.count(), cuts + job.sizes.len());
                batch.push(job);
            }
            pieces.extend(self.rewrite_batch(batch, how)?);
        }
        Ok(pieces)
    }

    fn max_job_rows(&self) -> u64 {
        self.page_rows
    }

    fn sweep(&mut self, intervals: &[Ends]) -> Result<Vec<Overlap>> {
        if intervals.is_empty() {
            return Ok(Vec::new());
        }
        let sweeper = self.sweeper.get_or_insert_with(|| Sweeper::new(&self.gpu));
        sweeper.run(&self.gpu, intervals, self.page_rows as usize / 2)
    }

    fn fetch(&mut self, rows: &Rows) -> Result<Vec<i64>> {
        let (mut lanes, mut wanted, format) = (Vec::new(), Vec::new(), self.setup.format);
        for span in rows.spans() {
            let Range { start, end } = span.range;
            match span.page() {
                Some(page) => wanted
                    .push((self.pages[page].clone(), start * self.row_bytes..end * self.row_bytes)),
                None => lanes.extend((start..end).flat_map(|id| format.fresh(id))),
            }
        }
        if !wanted.is_empty() {
            let words = self.gpu.read_back(self.gpu.encoder(), &wanted)?.concat();
            let lane =
                |halves: &[u32]| halves.iter().rfold(0, |lane, &half| lane << 32 | i64::from(half));
            lanes.extend(words.chunks(if format == RowFormat::Narrow { 1 } else { 2 }).map(lane));
        }
        Ok(lanes)
    }

    fn report(&self) -> EngineReport {
        EngineReport {
            engine: "gpu".into(),
            name: self.adapter.name.clone(),
            driver: Some(format!("{}, {}", self.adapter.backend, self.adapter.driver)),
            software_adapter: self.adapter.software,
            dispatches: self.gpu.dispatches.get(),
            read_backs: self.gpu.read_backs.get(),
            wait_seconds: self.gpu.waited.get().as_secs_f64(),
        }
    }
}

#[cfg(test)]
mod tests;
