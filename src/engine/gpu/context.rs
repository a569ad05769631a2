//! The wgpu device, reduced to what the engine needs: buffers, dispatches and read-backs.
//!
//! Work is recorded in an encoder by [`Context::dispatch`] and started by [`Context::submit`]. Its
//! results can be read after [`Context::wait`], which is also where any failure comes to light.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use bytesize::ByteSize;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use super::kernel::{Compiler, Kernel};
use super::tables::TableLayout;
use super::timer::Timer;
use crate::engine::Setup;
use crate::expr::program::Program;
use crate::{Error, Result};

/// What an adapter must offer to run the shaders.
pub const REQUIRED_FEATURES: wgpu::Features = wgpu::Features::SHADER_INT64;

/// The bytes of a word, which is the `u32` that the shaders' buffers are counted in.
pub const WORD_BYTES: u64 = size_of::<u32>() as u64;

/// The most workgroups along one dimension of a dispatch, even if the adapter allows more.
const MAX_WORKGROUPS: u32 = 65_535;
/// The size of a placeholder, which holds one row of the widest format.
const PLACEHOLDER_BYTES: u64 = 64;
/// Scratch buffers are a multiple of this size.
const SCRATCH_STEP_BYTES: u64 = 1024;
/// Each region of a read-back starts at a multiple of this, so that it can be read as 64-bit
/// values.
const READ_BACK_ALIGNMENT: usize = 8;

/// How many workgroups a dispatch runs.
pub enum DispatchSize<'a> {
    /// The host knows the number.
    Workgroups(u64),
    /// The first three words of this buffer give it, so an earlier dispatch can decide.
    Indirect(&'a Buffer),
}

/// Some bytes of a buffer on the device.
#[derive(Clone)]
pub struct Region {
    pub buffer: Buffer,
    pub bytes: Range<u64>,
}

impl Region {
    /// All of `buffer`.
    pub fn whole(buffer: Buffer) -> Self {
        Self {
            bytes: 0..buffer.size(),
            buffer,
        }
    }
}

/// Copies of some regions that are on their way to the host.
pub struct ReadBack {
    /// The buffer that the host can map.
    staging: Buffer,
    /// Where each region lies in it.
    places: Vec<Range<usize>>,
}

impl ReadBack {
    /// Shows `take` the contents of each region. Call it only after [`Context::wait`].
    pub fn read<Item: Pod, T>(&self, take: impl FnOnce(Vec<&[Item]>) -> T) -> Result<T> {
        let bytes = self
            .staging
            .get_mapped_range(..)
            .map_err(|_| device_lost())?;
        let regions = self
            .places
            .iter()
            .map(|place| bytemuck::cast_slice(&bytes[place.clone()]));
        Ok(take(regions.collect()))
    }
}

/// The failures that wgpu has reported, which it does by callback.
#[derive(Default)]
struct Failures {
    /// This is set once the device is lost.
    lost: OnceLock<()>,
    /// Only the first error is kept, because the rest follow from it.
    first_error: OnceLock<String>,
}

impl Failures {
    /// Starts to collect the failures of `device`.
    fn watch(device: &wgpu::Device) -> Arc<Self> {
        let failures = Arc::<Self>::default();

        let on_error = Arc::clone(&failures);
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.first_error.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => "it ran out of memory".to_owned(),
                other => other.to_string(),
            });
        }));

        let on_loss = Arc::clone(&failures);
        device.set_device_lost_callback(move |_reason, _message| {
            on_loss.lost.get_or_init(|| ());
        });
        failures
    }

    /// Fails if anything has been reported.
    fn check(&self) -> Result<()> {
        if self.lost.get().is_some() {
            return Err(device_lost());
        }
        match self.first_error.get() {
            Some(cause) => Err(Error::Device(cause.clone())),
            None => Ok(()),
        }
    }
}

/// An open device, with what all kernels share and counts of the work that it has been given.
pub struct Context {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    failures: Arc<Failures>,
    pub compiler: Compiler,
    /// There is a timer only in a run that is profiled.
    pub timer: Option<Timer>,
    /// Where the uniforms and each look-up table lie in `table_buffer`.
    pub table_layout: TableLayout,
    pub table_buffer: Buffer,
    /// The buffers that [`Self::scratch`] keeps, by name.
    scratch_buffers: RefCell<HashMap<&'static str, Buffer>>,
    /// The size of the largest buffer that a kernel can address.
    pub max_binding_bytes: u64,
    /// The most workgroups along one dimension of a dispatch.
    pub max_workgroups: u64,
    /// How many dispatches have been recorded.
    pub dispatches: Cell<u64>,
    /// How many times the host has waited for the device.
    pub waits: Cell<u64>,
    /// The total time from handing the device work until the wait for it ended.
    pub busy_time: Cell<Duration>,
    /// When the first submission since the last wait was made.
    busy_since: Cell<Option<Instant>>,
}

impl Context {
    /// Opens the adapter with its highest limits, and uploads the program's look-up tables.
    pub fn new(adapter: &wgpu::Adapter, setup: &Setup) -> Result<Self> {
        let limits = adapter.limits();
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: features_to_request(adapter, setup)?,
            required_limits: limits.clone(),
            ..Default::default()
        });
        let (device, queue) =
            pollster::block_on(request).map_err(|error| Error::Device(error.to_string()))?;
        let failures = Failures::watch(&device);

        let device_workgroups = limits.max_compute_workgroups_per_dimension;
        let max_workgroups = setup
            .max_workgroups
            .min(device_workgroups)
            .min(MAX_WORKGROUPS);
        let max_binding_bytes = limits
            .max_storage_buffer_binding_size
            .min(limits.max_buffer_size);

        let table_layout = TableLayout::new(&setup.program);
        check_tables_fit(&table_layout, max_binding_bytes)?;
        let table_buffer = upload_tables(&device, &queue, &table_layout, &setup.program);

        Ok(Self {
            compiler: Compiler::new(&device, setup.format, max_workgroups),
            timer: setup.profile.then(|| Timer::new(&device, &queue)),
            device,
            queue,
            failures,
            table_layout,
            table_buffer,
            scratch_buffers: RefCell::default(),
            max_binding_bytes,
            max_workgroups: max_workgroups.into(),
            dispatches: Cell::new(0),
            waits: Cell::new(0),
            busy_time: Cell::default(),
            busy_since: Cell::default(),
        })
    }

    /// A new buffer of zeros, which kernels and copies can both read and write.
    pub fn zeroed_buffer(&self, bytes: u64) -> Buffer {
        let copies = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        create_buffer(
            &self.device,
            bytes,
            BufferUsages::STORAGE | BufferUsages::INDIRECT | copies,
        )
    }

    /// A buffer of at least `bytes` that is kept for the next call with this name. It may hold
    /// whatever its last user left in it.
    pub fn scratch(&self, name: &'static str, bytes: u64) -> Buffer {
        let mut kept = self.scratch_buffers.borrow_mut();
        if kept.get(name).is_none_or(|buffer| buffer.size() < bytes) {
            // A quarter to spare saves replacing it whenever a batch is a little larger.
            let roomy = (bytes + bytes / 4).next_multiple_of(SCRATCH_STEP_BYTES);
            let size = roomy.min(self.max_binding_bytes).max(bytes);
            kept.insert(name, self.zeroed_buffer(size));
        }
        kept[name].clone()
    }

    /// A small buffer for a binding that the kernel will not touch, since none can be left empty.
    /// Two bindings of one dispatch need placeholders of different names.
    pub fn placeholder(&self, name: &'static str) -> Buffer {
        self.scratch(name, PLACEHOLDER_BYTES)
    }

    /// A new buffer that holds exactly `data`.
    pub fn upload(&self, data: &[impl Pod]) -> Buffer {
        let buffer = self.zeroed_buffer(size_of_val(data) as u64);
        self.write(&buffer, 0, data);
        buffer
    }

    /// Writes `data` at a byte offset. It lands before the next submission, never between the
    /// dispatches of one.
    pub fn write(&self, buffer: &Buffer, offset: u64, data: &[impl Pod]) {
        self.queue
            .write_buffer(buffer, offset, bytemuck::cast_slice(data));
    }

    /// Sets the uniforms for the next submission. Any beyond those that the program reads are left
    /// out, because the look-up tables lie there.
    pub fn set_uniforms(&self, uniforms: &[i64]) {
        let count = uniforms.len().min(self.table_layout.uniforms);
        self.write(&self.table_buffer, 0, &uniforms[..count]);
    }

    /// An empty list of commands, to record dispatches in and then submit.
    pub fn encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Records one run of `kernel`. The buffers are in the order of its binding numbers, from 0.
    pub fn dispatch(
        &self,
        encoder: &mut CommandEncoder,
        kernel: &Kernel,
        buffers: &[&Buffer],
        size: DispatchSize,
    ) {
        let bind_group = self.bind(kernel, buffers);

        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some(kernel.name),
            timestamp_writes: self.timer.as_ref().map(Timer::timestamp_writes),
        });
        pass.set_pipeline(&kernel.pipeline);
        pass.set_bind_group(0, &bind_group, &[]);
        match size {
            DispatchSize::Indirect(buffer) => pass.dispatch_workgroups_indirect(buffer, 0),
            DispatchSize::Workgroups(count) => {
                let [x, y, z] = self.grid(count);
                pass.dispatch_workgroups(x, y, z);
            }
        }
        drop(pass);

        if let Some(timer) = &self.timer {
            timer.save_timestamps(self, encoder, kernel.name);
        }
        self.dispatches.update(|count| count + 1);
    }

    /// Gives each buffer the binding number of its position.
    fn bind(&self, kernel: &Kernel, buffers: &[&Buffer]) -> wgpu::BindGroup {
        let mut entries = Vec::with_capacity(buffers.len());
        for (binding, buffer) in (0..).zip(buffers) {
            entries.push(wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            });
        }
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &kernel.layout,
            entries: &entries,
        })
    }

    /// The dimensions of a dispatch of at least so many workgroups. One that is too long for the
    /// first dimension wraps into the second.
    pub fn grid(&self, workgroups: u64) -> [u32; 3] {
        let width = workgroups.min(self.max_workgroups);
        let height = workgroups.div_ceil(self.max_workgroups);
        [width as u32, height as u32, 1]
    }

    /// Starts the recorded work, followed by a copy of `regions` to the host, and returns at once.
    pub fn submit(&self, mut encoder: CommandEncoder, regions: &[Region]) -> ReadBack {
        let mut places = Vec::new();
        let mut end: usize = 0;
        for region in regions {
            let start = end.next_multiple_of(READ_BACK_ALIGNMENT);
            end = start + (region.bytes.end - region.bytes.start) as usize;
            places.push(start..end);
        }

        // The staging buffer is mapped even if nothing is wanted, so it must not be empty.
        let staging_bytes = end.max(READ_BACK_ALIGNMENT) as u64;
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let staging = create_buffer(&self.device, staging_bytes, usage);
        for (region, place) in regions.iter().zip(&places) {
            encoder.copy_buffer_to_buffer(
                &region.buffer,
                region.bytes.start,
                &staging,
                place.start as u64,
                place.len() as u64,
            );
        }

        let commands = encoder.finish();
        if self.busy_since.get().is_none() {
            self.busy_since.set(Some(Instant::now()));
        }
        self.queue.submit([commands]);
        // If the mapping fails, reading it does too, so the callback has nothing to do.
        staging.map_async(wgpu::MapMode::Read, .., |_| {});
        ReadBack { staging, places }
    }

    /// Waits for everything that has been submitted, and fails if anything has gone wrong so far.
    pub fn wait(&self) -> Result<()> {
        let timestamps = self
            .timer
            .as_ref()
            .map(|timer| timer.request_timestamps(self));

        // wgpu panics if the device is lost during a wait.
        let poll = || self.device.poll(wgpu::PollType::wait_indefinitely());
        let polled = catch_unwind(AssertUnwindSafe(poll));

        self.waits.update(|count| count + 1);
        if let Some(since) = self.busy_since.take() {
            self.busy_time.update(|total| total + since.elapsed());
        }

        self.failures.check()?;
        if !matches!(polled, Ok(Ok(_))) {
            return Err(device_lost());
        }

        if let Some(timer) = &self.timer
            && let Some(timestamps) = timestamps
        {
            timer.add_timings(&timestamps)?;
        }
        Ok(())
    }
}

/// The required features, and timestamps too if the run is to be profiled.
fn features_to_request(adapter: &wgpu::Adapter, setup: &Setup) -> Result<wgpu::Features> {
    if !setup.profile {
        return Ok(REQUIRED_FEATURES);
    }
    if !adapter.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
        return Err(Error::Refused(
            "this GPU has no timestamps; leave out --profile".into(),
        ));
    }
    Ok(REQUIRED_FEATURES | wgpu::Features::TIMESTAMP_QUERY)
}

/// Refuses a program whose look-up tables are too large for the one binding that they share.
fn check_tables_fit(layout: &TableLayout, max_binding_bytes: u64) -> Result<()> {
    if layout.bytes() <= max_binding_bytes {
        return Ok(());
    }
    let size = ByteSize(layout.bytes()).display().iec();
    let most = ByteSize(max_binding_bytes).display().iec();
    Err(Error::Refused(format!(
        "replayed columns and look-up tables take {size}, and this GPU can address {most} at once; use --device cpu"
    )))
}

/// A new buffer that holds the program's look-up tables, with room for its uniforms.
fn upload_tables(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    layout: &TableLayout,
    program: &Program,
) -> Buffer {
    let usage = BufferUsages::STORAGE | BufferUsages::COPY_DST;
    let buffer = create_buffer(device, layout.bytes(), usage);
    layout.write_chunks(program, |first_word, words| {
        queue.write_buffer(
            &buffer,
            WORD_BYTES * first_word as u64,
            bytemuck::cast_slice(words),
        );
    });
    buffer
}

/// A new buffer of `size` bytes, all zero.
pub fn create_buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

fn device_lost() -> Error {
    Error::Device("the device was lost".into())
}
