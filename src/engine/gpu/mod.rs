//! The GPU engine. Rows stay in pages on the device, and only records come back.

mod context;
mod kernel;
mod measure;
mod sort;
mod sweep;
mod timer;
mod tuning;
mod wgsl;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use wgpu::{Buffer, CommandEncoder};

pub use context::REQUIRED_FEATURES;

use self::context::{Context, Size, Ticket};
use self::kernel::{Kernel, shaders};
use self::measure::{Measurer, Purpose, Task};
use self::sort::{Outcome, Sorter, WORK_BYTES};
use self::sweep::Sweeper;
use self::tuning::{MAX_PAGE_BYTES, STRETCH_ROWS};
use super::pager::batches;
use super::store::{Arena, Place, Slot, Span};
use super::{
    Adapter, Backend, Ends, EngineReport, Job, Limits, Measure, Overlap, Piece, Record, Rewrite,
    Setup,
};
use crate::Result;
use crate::expr::program::Node;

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
    source
        .clone()
        .step_by(STRETCH_ROWS as usize)
        .map(move |start| Stretch {
            source: start,
            rows: STRETCH_ROWS.min(source.end - start) as u32,
            destination: (destination + start - source.start) as u32,
        })
}

fn stretches_per_dispatch(gpu: &Context, result_bytes: u64) -> usize {
    gpu.max_workgroups.min(gpu.max_binding_bytes / result_bytes) as usize
}

/// A sort's buffers take up to this many times the bytes of its rows.
const SCRATCH: u64 = 5;

/// Jobs that the card is working on. They keep their rows, in case they need more levels.
struct Flight {
    jobs: Vec<Job>,
    slots: Vec<Slot>,
    tasks: Vec<Task>,
    ticket: Ticket,
}

pub struct Gpu {
    gpu: Context,
    adapter: Adapter,
    setup: Setup,
    row_bytes: u64,
    limits: Limits,
    arena: Arena,
    pages: HashMap<usize, Buffer>,
    bytes_moved: u64,
    /// Measured for a profile.
    copy_rate: f64,
    /// Kernels are compiled when they are first needed. The flag says whether rows are stored.
    gatherers: HashMap<bool, Kernel>,
    measurers: HashMap<Purpose, Rc<Measurer>>,
    sorters: HashMap<Vec<Node>, Rc<Sorter>>,
    sweeper: Option<Sweeper>,
}

impl Gpu {
    pub fn new(adapter: &wgpu::Adapter, setup: Setup) -> Result<Self> {
        let (gpu, row_bytes) = (Context::new(adapter, &setup)?, setup.format.bytes());
        let (budget, buffer_rows) = (
            setup.tiers.resident_bytes / row_bytes,
            (gpu.max_binding_bytes.min(MAX_PAGE_BYTES) / row_bytes).min(setup.max_page_rows),
        );
        let job_rows = buffer_rows.min(budget / 16).max(1);
        let limits = Limits::new(
            budget.saturating_sub(SCRATCH * job_rows),
            4 * job_rows,
            job_rows,
        );
        let copy_rate = gpu
            .timer
            .as_ref()
            .map(|timer| timer.copy_rate(&gpu, job_rows * row_bytes));
        Ok(Self {
            arena: Arena::new(limits.page_rows(buffer_rows.min(setup.rows))),
            adapter: Adapter::describe(adapter),
            copy_rate: copy_rate.transpose()?.unwrap_or_default(),
            gpu,
            setup,
            row_bytes,
            limits,
            pages: HashMap::new(),
            bytes_moved: 0,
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
    ) -> Rc<Measurer> {
        let purpose = Purpose {
            measure: measure.clone(),
            stored,
            change: change.map(<[_]>::to_vec),
        };
        let new = |purpose: &Purpose| {
            Measurer::new(&self.gpu, &self.setup.program, purpose, self.setup.format).into()
        };
        self.measurers
            .entry(purpose)
            .or_insert_with_key(new)
            .clone()
    }

    /// Fresh rows need no page, but a binding cannot be left empty.
    fn page(&self, page: Option<usize>) -> Buffer {
        page.map_or_else(
            || self.gpu.scratch("no source", 64),
            |page| self.pages[&page].clone(),
        )
    }

    /// Lines up the rows of `jobs` in `gathered`, with a dispatch for each page that they come from.
    fn gather(&mut self, encoder: &mut CommandEncoder, jobs: &[Job], gathered: &Buffer) {
        let (mut by_page, mut position) = (BTreeMap::<_, Vec<Stretch>>::new(), 0);
        for span in jobs.iter().flat_map(|job| job.rows.spans()) {
            let Place { page, range } = span.place();
            by_page
                .entry(page)
                .or_default()
                .extend(stretches(range, position));
            self.bytes_moved += span.len() * self.row_bytes * if page.is_some() { 2 } else { 1 };
            position += span.len();
        }
        for (page, stretches) in by_page {
            let (gpu, source) = (&self.gpu, self.page(page));
            let kernel = self
                .gatherers
                .entry(page.is_some())
                .or_insert_with_key(|stored| {
                    gpu.compiler.kernel(
                        "rows_gather",
                        &format!("const STORED = {stored};\n{}", shaders!("rows_gather")),
                    )
                });

            for chunk in stretches.chunks(stretches_per_dispatch(gpu, 1)) {
                let size = Size::Workgroups(chunk.len() as u64);
                gpu.dispatch(
                    encoder,
                    kernel,
                    &[&gpu.upload(chunk), &source, gathered],
                    size,
                );
            }
        }
    }

    fn lend(&mut self, sizes: impl Iterator<Item = u64>) -> Vec<Slot> {
        let slots: Vec<Slot> = sizes.map(|size| self.arena.lend(size)).collect();
        for &Slot { page, .. } in &slots {
            let open = || self.gpu.buffer(self.arena.size_of(page) * self.row_bytes);
            self.pages.entry(page).or_insert_with(open);
        }
        slots
    }

    /// Starts jobs that together fit the sort's buffers.
    fn launch(
        &mut self,
        jobs: Vec<Job>,
        (sorter, measurer): (&Sorter, &Measurer),
        uniforms: &[i64],
    ) -> Flight {
        let batch = sorter.prepare(&self.gpu, &jobs, uniforms, self.row_bytes);
        let mut encoder = self.gpu.encoder();
        self.gather(&mut encoder, &jobs, &batch.unsorted[0]);
        sorter.encode(&self.gpu, &mut encoder, &batch);

        let slots = self.lend(jobs.iter().flat_map(|job| &job.sizes).copied());
        let (mut tasks, mut position) = (BTreeMap::new(), 0);
        for (piece, Slot { page, range, .. }) in slots.iter().enumerate() {
            let new = || Task {
                stretches: Vec::new(),
                source: batch.sorted.clone(),
                destination: self.page(Some(*page)),
            };
            let end = position + range.end - range.start;
            let parts = stretches(position..end, range.start).map(|stretch| (piece, stretch));
            tasks
                .entry(*page)
                .or_insert_with(new)
                .stretches
                .extend(parts);
            position = end;
        }
        // Counting reads each row; scattering and storing each read and write it.
        self.bytes_moved += 5 * position * self.row_bytes;
        let (tasks, mut wanted): (Vec<Task>, _) =
            (tasks.into_values().collect(), batch.outcome().to_vec());
        wanted.extend(measurer.encode(&self.gpu, &mut encoder, uniforms, &tasks));
        Flight {
            jobs,
            slots,
            tasks,
            ticket: self.gpu.submit(encoder, &wanted),
        }
    }

    /// The records of a flight that has been waited for; or `None` if it needs more levels.
    fn land(
        &mut self,
        flight: &Flight,
        measurer: &Measurer,
        measure: &Measure,
    ) -> Result<Option<Vec<Record>>> {
        flight.ticket.open(|results| {
            let (outcome, mut records) = (
                Outcome::new(&results),
                vec![measure.empty(); flight.slots.len()],
            );
            self.bytes_moved += 3 * outcome.set_aside * self.row_bytes;
            let collect = || {
                measurer
                    .collect(&flight.tasks, &results[2..], &mut records)
                    .map(|()| records)
            };
            outcome.is_finished.then(collect).transpose()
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
        let work = spans.iter().enumerate().flat_map(|(index, span)| {
            let Place { page, range } = span.place();
            stretches(range, 0).map(move |stretch| (page, index, stretch))
        });
        let mut started = Vec::new();
        // Some systems reset a GPU that spends long on one submission.
        for batch in batches(work, self.limits.job_rows, |(.., stretch)| {
            stretch.rows.into()
        }) {
            let mut by_page = BTreeMap::<_, Vec<_>>::new();
            for (page, index, stretch) in batch {
                by_page.entry(page).or_default().push((index, stretch));
            }
            for (page, stretches) in by_page {
                let measurer = self.measurer(measure, page.is_some(), None);
                let (source, destination) =
                    (self.page(page), self.gpu.scratch("no destination", 64));
                let (task, mut encoder) = (
                    [Task {
                        stretches,
                        source,
                        destination,
                    }],
                    self.gpu.encoder(),
                );
                let wanted = measurer.encode(&self.gpu, &mut encoder, uniforms, &task);
                started.push((measurer, task, self.gpu.submit(encoder, &wanted)));
            }
        }
        self.gpu.wait()?;
        let mut records = vec![measure.empty(); spans.len()];
        for (measurer, task, ticket) in started {
            ticket.open(|results| measurer.collect(&task, &results, &mut records))??;
        }
        Ok(records)
    }

    /// The card works on each batch while the host lays out the next, and the host waits only once.
    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let measurer = self.measurer(how.measure, true, Some(how.change));
        let sorter = self.sorters.entry(how.order.to_vec());
        let sorter = sorter
            .or_insert_with(|| Sorter::new(&self.gpu, &self.setup.program, how).into())
            .clone();
        let (kernels, limit) = ((&*sorter, &*measurer), self.limits.job_rows);
        // Each piece takes a place in the sort's queues.
        let per_piece = limit.div_ceil(self.gpu.max_binding_bytes / WORK_BYTES / 2);
        let weight = |job: &Job| job.rows.count().max(per_piece * job.sizes.len() as u64);
        let flights: Vec<Flight> = batches(jobs, limit, weight)
            .map(|jobs| self.launch(jobs, kernels, how.uniforms))
            .collect();
        self.gpu.wait()?;

        let mut pieces = Vec::new();
        for mut flight in flights {
            let records = loop {
                if let Some(records) = self.land(&flight, &measurer, how.measure)? {
                    break records;
                }
                sorter.deepen()?;
                drop(flight.slots);
                flight = self.launch(flight.jobs, kernels, how.uniforms);
                self.gpu.wait()?;
            };
            let landed = flight.slots.into_iter().zip(records);
            pieces.extend(landed.map(|(slot, record)| Piece {
                rows: slot.into(),
                record,
            }));
        }
        Ok(pieces)
    }

    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>> {
        // End to end, the tables make one in which none meets another.
        let mut intervals: Vec<Ends> = Vec::new();
        for table in tables {
            let before = 2 * intervals.len() as u32;
            intervals.extend(table.iter().map(|ends| ends.map(|end| before + end)));
        }
        if intervals.is_empty() {
            return Ok(vec![Vec::new(); tables.len()]);
        }
        let sweeper = self.sweeper.get_or_insert_with(|| Sweeper::new(&self.gpu));
        let mut found = sweeper
            .run(
                &self.gpu,
                &intervals,
                self.limits.job_rows.div_ceil(2) as usize,
            )?
            .into_iter();
        Ok(tables
            .iter()
            .map(|table| found.by_ref().take(table.len()).collect())
            .collect())
    }

    fn arena(&self) -> &Arena {
        &self.arena
    }

    fn read(&mut self, spans: &[Span], take: impl FnOnce(Vec<&[u8]>)) -> Result<()> {
        let bytes = |Place { page, range }| {
            (
                self.page(page),
                range.start * self.row_bytes..range.end * self.row_bytes,
            )
        };
        let wanted: Vec<_> = spans.iter().map(Span::place).map(bytes).collect();
        let ticket = self.gpu.submit(self.gpu.encoder(), &wanted);
        self.gpu.wait()?;
        ticket.open(take)
    }

    fn write(&mut self, sizes: &[u64], fill: impl FnOnce(Vec<&mut [u8]>)) -> Result<Vec<Slot>> {
        let lengths = || sizes.iter().map(|&rows| (rows * self.row_bytes) as usize);
        // Words, so that wide lanes are aligned.
        let mut words = vec![0u64; lengths().sum::<usize>().div_ceil(8)];
        let mut bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        fill(
            lengths()
                .flat_map(|length| bytes.split_off_mut(..length))
                .collect(),
        );
        let mut bytes: &[u8] = bytemuck::cast_slice(&words);
        let filled: Vec<&[u8]> = lengths()
            .flat_map(|length| bytes.split_off(..length))
            .collect();
        let slots = self.lend(sizes.iter().copied());
        for (slot, bytes) in slots.iter().zip(filled) {
            self.gpu.write_at(
                &self.pages[&slot.page],
                slot.range.start * self.row_bytes,
                bytes,
            );
        }
        // Staging memory piles up until a wait.
        self.gpu.submit(self.gpu.encoder(), &[]);
        self.gpu.wait().map(|()| slots)
    }

    fn close(&mut self, page: usize) {
        self.pages.remove(&page).iter().for_each(Buffer::destroy);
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
            bytes_moved: self.bytes_moved,
            profile: self
                .gpu
                .timer
                .as_ref()
                .map(|timer| timer.profile(self.copy_rate, self.bytes_moved)),
            ..EngineReport::default()
        }
    }
}

#[cfg(test)]
mod tests;
