//! The GPU engine. Ids stay in pages on the device, and only records come back.

mod context;
mod measure;
mod sort;
mod sweep;
mod tuning;
mod wgsl;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use wgpu::{Buffer, CommandEncoder};

pub use context::REQUIRED_FEATURES;

use self::context::{Context, Kernel, Size, shaders};
use self::measure::{Measurer, Task};
use self::sort::{Sorter, WORK_BYTES};
use self::sweep::Sweeper;
use self::tuning::{MAX_PAGE_BYTES, STRETCH_ROWS};
use super::store::{Span, Store};
use super::{
    Adapter, Ends, Engine, EngineReport, Job, Measure, Overlap, Piece, Record, Rows, Setup,
    id_bytes,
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
    id_bytes: u64,
    page_rows: u64,
    store: Store,
    pages: Vec<Buffer>,
    /// Kernels are compiled when they are first needed. The flags say whether rows are stored.
    gatherers: HashMap<bool, Kernel>,
    measurers: HashMap<(Measure, bool), Measurer>,
    sorters: HashMap<Vec<Node>, Sorter>,
    sweeper: Option<Sweeper>,
}

impl GpuEngine {
    pub fn new(adapter: &wgpu::Adapter, setup: Setup) -> Result<Self> {
        let id_bytes = id_bytes(setup.rows);
        let gpu = Context::new(adapter, id_bytes, setup.max_workgroups)?;
        let page_rows =
            (gpu.max_binding_bytes.min(MAX_PAGE_BYTES) / id_bytes).min(setup.max_page_rows);
        // A card's own memory is not the host's, and wgpu reports when it runs out.
        let discrete = adapter.get_info().device_type == wgpu::DeviceType::DiscreteGpu;
        let budget_rows = if discrete { u64::MAX } else { setup.memory_bytes / id_bytes };
        Ok(Self {
            store: Store::new(page_rows.min(setup.rows), budget_rows),
            adapter: Adapter::describe(adapter),
            gpu,
            setup,
            id_bytes,
            page_rows,
            pages: Vec::new(),
            gatherers: HashMap::new(),
            measurers: HashMap::new(),
            sorters: HashMap::new(),
            sweeper: None,
        })
    }

    fn prepare_measurer(&mut self, measure: &Measure, stored: bool) -> (Measure, bool) {
        let new = || Measurer::new(&self.gpu, &self.setup.program, measure, stored);
        self.measurers.entry((measure.clone(), stored)).or_insert_with(new);
        (measure.clone(), stored)
    }

    /// Lines up the rows of `jobs` in `gathered`, with a dispatch for each page that they come from.
    fn gather(&mut self, encoder: &mut CommandEncoder, jobs: &[Job], gathered: &Buffer) {
        let (mut by_page, mut position) = (BTreeMap::<_, Vec<Stretch>>::new(), 0);
        for span in jobs.iter().flat_map(|job| job.rows.spans()) {
            by_page.entry(span.page()).or_default().extend(stretches(span.range.clone(), position));
            position += span.len();
        }
        let gpu = &self.gpu;
        for (page, stretches) in by_page {
            let kernel = self.gatherers.entry(page.is_some()).or_insert_with_key(|stored| {
                gpu.kernel(
                    "rows_gather",
                    &format!("const STORED = {stored};\n{}", shaders!("rows_gather")),
                )
            });
            let page =
                page.map_or_else(|| gpu.scratch("no source", 8), |page| self.pages[page].clone());
            for chunk in stretches.chunks(stretches_per_dispatch(gpu, 1)) {
                let size = Size::Workgroups(chunk.len() as u64);
                gpu.dispatch(encoder, kernel, &[&gpu.upload(chunk), &page, gathered], size);
            }
        }
    }

    fn lease(&mut self, rows: u64) -> Result<Span> {
        let span = self.store.lease(rows)?;
        if span.page() == Some(self.pages.len()) {
            self.pages
                .push(self.gpu.buffer(self.store.page_rows(self.pages.len()) * self.id_bytes));
        }
        Ok(span)
    }

    /// Sorts jobs that together fit a page, in one submission and one read-back.
    fn sort_batch(
        &mut self,
        jobs: Vec<Job>,
        order: &[Node],
        measure: &Measure,
    ) -> Result<Vec<Piece>> {
        let measurer = self.prepare_measurer(measure, true);
        let sorter = self.sorters.entry(order.to_vec());
        let sorter = sorter.or_insert_with(|| Sorter::new(&self.gpu, &self.setup.program, order));
        let mut batch = sorter.prepare(&self.gpu, &jobs, self.id_bytes);
        let mut encoder = self.gpu.encoder();
        self.gather(&mut encoder, &jobs, &batch.unsorted[0]);

        // The inputs are dropped first: once gathered, their space can take the outputs.
        let sizes: Vec<u64> = jobs.into_iter().flat_map(|job| job.sizes).collect();
        let spans: Vec<Span> = sizes.iter().map(|&size| self.lease(size)).collect::<Result<_>>()?;
        let (mut tasks, mut position) = (BTreeMap::new(), 0);
        for (piece, span) in spans.iter().enumerate() {
            let page = span.page().expect("a lease has a page");
            let task = tasks
                .entry(page)
                .or_insert(Task { stretches: Vec::new(), page: &self.pages[page] });
            let parts = stretches(position..position + span.len(), span.range.start);
            task.stretches.extend(parts.map(|stretch| (piece, stretch)));
            position += span.len();
        }
        let tasks: Vec<Task> = tasks.into_values().collect();

        let (gpu, sorter, measurer) = (&self.gpu, &self.sorters[order], &self.measurers[&measurer]);
        let mut records = vec![measure.empty(); spans.len()];
        loop {
            sorter.encode(gpu, &mut encoder, &mut batch);
            let mut wanted = vec![batch.unfinished()];
            wanted.extend(measurer.encode(gpu, &mut encoder, &batch.sorted, &tasks));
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
    fn generate(&mut self, ranges: &[Range<u64>], measure: &Measure) -> Result<Vec<Record>> {
        let measurer = self.prepare_measurer(measure, false);
        let (gpu, measurer) = (&self.gpu, &self.measurers[&measurer]);
        let (no_source, no_page) = (gpu.scratch("no source", 8), gpu.scratch("no page", 8));
        let mut records = vec![measure.empty(); ranges.len()];
        let mut work = ranges
            .iter()
            .enumerate()
            .flat_map(|(piece, ids)| stretches(ids.clone(), 0).map(move |stretch| (piece, stretch)))
            .peekable();
        // A page's worth at a time keeps each submission short.
        while work.peek().is_some() {
            let mut rows = 0;
            let batch = std::iter::from_fn(|| {
                let next = work.next_if(|_| rows < self.page_rows.max(STRETCH_ROWS))?;
                rows += u64::from(next.1.rows);
                Some(next)
            });
            let tasks = [Task { stretches: batch.collect(), page: &no_page }];
            let mut encoder = gpu.encoder();
            let wanted = measurer.encode(gpu, &mut encoder, &no_source, &tasks);
            measurer.collect(&tasks, &gpu.read_back(encoder, &wanted)?, &mut records)?;
            self.setup.progress.advance(rows)?;
        }
        Ok(records)
    }

    fn sort(&mut self, jobs: Vec<Job>, order: &[Node], measure: &Measure) -> Result<Vec<Piece>> {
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
            pieces.extend(self.sort_batch(batch, order, measure)?);
        }
        Ok(pieces)
    }

    fn sort_capacity(&self) -> u64 {
        self.page_rows
    }

    fn sweep(&mut self, intervals: &[Ends]) -> Result<Vec<Overlap>> {
        if intervals.is_empty() {
            return Ok(Vec::new());
        }
        let sweeper = self.sweeper.get_or_insert_with(|| Sweeper::new(&self.gpu));
        sweeper.run(&self.gpu, intervals, self.page_rows as usize / 2)
    }

    fn row_ids(&mut self, rows: &Rows) -> Result<Vec<i64>> {
        let (mut ids, mut wanted) = (Vec::new(), Vec::new());
        for span in rows.spans() {
            let Range { start, end } = span.range;
            match span.page() {
                Some(page) => wanted
                    .push((self.pages[page].clone(), start * self.id_bytes..end * self.id_bytes)),
                None => ids.extend(start as i64..end as i64),
            }
        }
        if !wanted.is_empty() {
            let words = self.gpu.read_back(self.gpu.encoder(), &wanted)?.concat();
            let id =
                |halves: &[u32]| halves.iter().rfold(0, |id, &half| id << 32 | i64::from(half));
            ids.extend(words.chunks(self.id_bytes as usize / 4).map(id));
        }
        Ok(ids)
    }

    fn report(&self) -> EngineReport {
        EngineReport {
            engine: "gpu",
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
