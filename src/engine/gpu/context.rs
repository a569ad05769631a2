//! The wgpu device, reduced to what the engine needs: buffers, dispatches and read-backs.
//!
//! Work is recorded in an encoder by [`Context::dispatch_all`] and started by [`Context::submit`].
//! Its results can be read after [`Context::wait`], which is also where most failures come to light.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use bytesize::ByteSize;
use indexmap::IndexMap;
use wgpu::util::StagingBelt;
use wgpu::{BindGroup, Buffer, BufferUsages, CommandEncoder, Features};

use super::compiler::{Arguments, Compiler, Kernel, ROW_BINDINGS, RowBindings};
use super::failures::{Failures, device_lost};
use super::read_back::{ReadBack, Region, StagingPool};
use super::tables::TableLayout;
use super::timer::Timer;
use crate::engine::Setup;
use crate::expr::program::Program;
use crate::{Error, Result};

const REQUIRED_FEATURES: Features = Features::SHADER_INT64.union(Features::IMMEDIATES);
/// The memory that a workgroup of the sort needs.
const WORKGROUP_BYTES: u32 = 32 << 10;

/// The bytes of a word, which is the `u32` that the shaders' buffers are counted in.
pub const WORD_BYTES: u64 = size_of::<u32>() as u64;

/// The most workgroups along one dimension of a dispatch, even if the adapter allows more.
const MAX_WORKGROUPS: u32 = 65_535;
/// Scratch buffers are a multiple of this size, which holds an item of any of their types.
const SCRATCH_STEP_BYTES: u64 = 1 << 16;
/// Lists stay this far within a binding, which leaves room for the padding between them.
const LIST_MARGIN_BYTES: u64 = 1 << 10;
/// Uploads share host buffers of this size, unless one needs more.
const UPLOAD_CHUNK_BYTES: u64 = 1 << 20;
/// The bind groups are forgotten when there are this many.
const MAX_BIND_GROUPS: usize = 1024;

/// Whether an adapter has all that the shaders need.
pub fn can_run_shaders(adapter: &wgpu::Adapter) -> bool {
    let limits = adapter.limits();
    adapter.features().contains(REQUIRED_FEATURES)
        && limits.max_compute_workgroup_storage_size >= WORKGROUP_BYTES
        && limits.max_storage_buffers_per_shader_stage as usize >= ROW_BINDINGS
}

/// One run of a kernel.
pub struct Dispatch<'a> {
    pub kernel: &'a Kernel,
    pub bind_group: BindGroup,
    pub arguments: Option<Arguments>,
    pub size: DispatchSize,
}

/// How many workgroups a dispatch runs.
pub enum DispatchSize {
    /// The host knows the number.
    Workgroups(u64),
    /// Three words at this byte offset of a buffer give it, so an earlier dispatch can decide.
    Indirect(Buffer, u64),
}

impl<'a> Dispatch<'a> {
    /// A run of a kernel that has bindings of its own. The buffers are in the order of those.
    pub fn with_buffers(
        context: &Context,
        kernel: &'a Kernel,
        buffers: &[&Buffer],
        workgroups: u64,
    ) -> Self {
        let layout = kernel.pipeline.get_bind_group_layout(0);
        Self {
            kernel,
            bind_group: context.bind(&layout, buffers.iter().copied()),
            arguments: None,
            size: DispatchSize::Workgroups(workgroups),
        }
    }
}

/// What a device has been given to do so far.
#[derive(Clone, Default)]
pub struct Counts {
    pub dispatches: u64,
    /// How many times the host has waited for the device.
    pub waits: u64,
    /// The total time from handing the device work until the wait for it ended.
    pub busy_time: Duration,
    /// The bytes of rows that kernels have read or written.
    pub bytes_moved: u64,
    /// The time in each kernel, by its name, if there is a timer.
    pub kernel_seconds: IndexMap<String, f64>,
}

/// An open device, with what all kernels share.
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

    // These are kept so that a round need make nothing new.
    scratch_buffers: RefCell<HashMap<&'static str, Buffer>>,
    row_bind_groups: RefCell<HashMap<RowBindings, BindGroup>>,
    uploads: RefCell<StagingBelt>,
    staging_pool: RefCell<StagingPool>,
    /// The size of the largest buffer that `uploads` has had to make.
    largest_upload: Cell<u64>,

    /// The size of the largest buffer that a kernel can address.
    pub max_binding_bytes: u64,
    /// The most workgroups along one dimension of a dispatch.
    max_workgroups: u64,
    pub counts: RefCell<Counts>,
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
            uploads: StagingBelt::new(device.clone(), UPLOAD_CHUNK_BYTES).into(),
            device,
            queue,
            failures,
            table_layout,
            table_buffer,
            scratch_buffers: RefCell::default(),
            row_bind_groups: RefCell::default(),
            staging_pool: RefCell::default(),
            largest_upload: Cell::new(UPLOAD_CHUNK_BYTES),
            max_binding_bytes,
            max_workgroups: max_workgroups.into(),
            counts: RefCell::default(),
            busy_since: Cell::default(),
        })
    }

    /// The most bytes of lists, or of records, that one submission may have.
    pub fn max_list_bytes(&self) -> u64 {
        self.max_binding_bytes - LIST_MARGIN_BYTES
    }

    /// A new buffer of zeros, which kernels and copies can both read and write. If the card refuses
    /// the memory, this gives [`Error::Memory`], and the device can still be used.
    pub fn zeroed_buffer(&self, bytes: u64) -> Result<Buffer> {
        let copies = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let usage = BufferUsages::STORAGE | BufferUsages::INDIRECT | copies;
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let buffer = create_buffer(&self.device, bytes, usage);
        if pollster::block_on(scope.pop()).is_some() {
            let size = ByteSize(bytes).display().iec();
            return Err(Error::Memory(format!("the GPU refused {size}")));
        }
        Ok(buffer)
    }

    /// A buffer of at least `bytes` that is kept for the next call with this name. It may hold
    /// whatever its last user left in it.
    pub fn scratch(&self, name: &'static str, bytes: u64) -> Result<Buffer> {
        let mut kept = self.scratch_buffers.borrow_mut();
        if kept.get(name).is_none_or(|buffer| buffer.size() < bytes) {
            // The old buffer goes first, which frees it unless a launch is still using it.
            kept.remove(name);
            self.forget_bind_groups();

            // A quarter to spare saves replacing it whenever a batch is a little larger.
            let roomy = (bytes + bytes / 4).max(1);
            let size = roomy
                .next_multiple_of(SCRATCH_STEP_BYTES)
                .min(self.max_binding_bytes / WORD_BYTES * WORD_BYTES);
            kept.insert(name, self.zeroed_buffer(size.max(bytes))?);
        }
        Ok(kept[name].clone())
    }

    /// Records a copy of `data` to a byte offset of `buffer`.
    pub fn copy_in(
        &self,
        encoder: &mut CommandEncoder,
        buffer: &Buffer,
        offset: u64,
        data: &[impl Pod],
    ) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(data);
        let Some(size) = wgpu::BufferSize::new(bytes.len() as u64) else {
            return Ok(());
        };

        let mut uploads = self.uploads.borrow_mut();
        if size.get() > self.largest_upload.get() {
            // Uploads that keep growing would otherwise leave a buffer of every size behind.
            self.largest_upload.set(size.get());
            uploads.discard_free_chunks();
        }
        self.failures.guard(|| {
            let mut space = uploads.write_buffer(encoder, buffer, offset, size);
            space.copy_from_slice(bytes);
        })
    }

    /// Records the making of a new buffer that holds exactly `data`.
    pub fn upload(&self, encoder: &mut CommandEncoder, data: &[impl Pod]) -> Result<Buffer> {
        let buffer = self.zeroed_buffer(size_of_val(data) as u64)?;
        self.copy_in(encoder, &buffer, 0, data)?;
        Ok(buffer)
    }

    /// Records a change of the uniforms. Any beyond those that the program reads are left out,
    /// because the look-up tables lie there.
    pub fn set_uniforms(&self, encoder: &mut CommandEncoder, uniforms: &[i64]) -> Result<()> {
        let count = uniforms.len().min(self.table_layout.uniforms);
        self.copy_in(encoder, &self.table_buffer, 0, &uniforms[..count])
    }

    /// An empty list of commands, to record work in and then submit.
    pub fn encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Gives each buffer the binding number of its position.
    fn bind<'a>(
        &self,
        layout: &wgpu::BindGroupLayout,
        buffers: impl IntoIterator<Item = &'a Buffer>,
    ) -> BindGroup {
        let mut entries = Vec::new();
        for (binding, buffer) in (0..).zip(buffers) {
            entries.push(wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            });
        }
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        })
    }

    /// Binds the buffers of a kernel that touches rows, or finds them bound already.
    pub fn bind_rows(&self, buffers: RowBindings) -> BindGroup {
        let mut kept = self.row_bind_groups.borrow_mut();
        if kept.len() >= MAX_BIND_GROUPS {
            kept.clear();
        }
        let bind = |buffers: &RowBindings| self.bind(&self.compiler.row_layout, buffers);
        kept.entry(buffers).or_insert_with_key(bind).clone()
    }

    /// Drops the kept bind groups, which would keep alive a buffer that is no longer wanted.
    pub fn forget_bind_groups(&self) {
        self.row_bind_groups.borrow_mut().clear();
    }

    /// Records dispatches that run one after another. They share a pass, unless each is to be timed.
    pub fn dispatch_all<'a>(
        &self,
        encoder: &mut CommandEncoder,
        dispatches: impl IntoIterator<Item = Dispatch<'a>>,
    ) {
        let Some(timer) = &self.timer else {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for dispatch in dispatches {
                self.dispatch(&mut pass, &dispatch);
            }
            return;
        };

        for dispatch in dispatches {
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: None,
                timestamp_writes: Some(timer.timestamp_writes()),
            });
            self.dispatch(&mut pass, &dispatch);
            drop(pass);
            timer.save_timestamps(self, encoder, dispatch.kernel.name);
        }
    }

    fn dispatch(&self, pass: &mut wgpu::ComputePass, dispatch: &Dispatch) {
        pass.set_pipeline(&dispatch.kernel.pipeline);
        pass.set_bind_group(0, &dispatch.bind_group, &[]);
        if let Some(arguments) = &dispatch.arguments {
            pass.set_immediates(0, bytemuck::bytes_of(arguments));
        }

        match dispatch.size {
            DispatchSize::Indirect(ref buffer, offset) => {
                pass.dispatch_workgroups_indirect(buffer, offset);
            }
            DispatchSize::Workgroups(count) => {
                // A dispatch that is too long for the first dimension wraps into the second.
                let width = count.min(self.max_workgroups);
                let height = count.div_ceil(self.max_workgroups);
                pass.dispatch_workgroups(width as u32, height as u32, 1);
            }
        }
        self.counts.borrow_mut().dispatches += 1;
    }

    /// Starts the recorded work, followed by a copy of `regions` to the host, and returns at once.
    pub fn submit(&self, mut encoder: CommandEncoder, regions: &[Region]) -> ReadBack {
        let mut staging_pool = self.staging_pool.borrow_mut();
        let read_back = staging_pool.request(&self.device, &mut encoder, regions);
        let mut uploads = self.uploads.borrow_mut();
        uploads.finish_and_recall_on_submit(&encoder);

        let commands = encoder.finish();
        if self.busy_since.get().is_none() {
            self.busy_since.set(Some(Instant::now()));
        }
        self.queue.submit([commands]);
        read_back
    }

    /// Waits for everything that has been submitted, and fails if anything has gone wrong so far.
    pub fn wait(&self) -> Result<()> {
        let timestamps = self
            .timer
            .as_ref()
            .map(|timer| timer.request_timestamps(self));

        let poll = || self.device.poll(wgpu::PollType::wait_indefinitely());
        self.failures.guard(poll)?.map_err(|_| device_lost())?;

        let mut counts = self.counts.borrow_mut();
        counts.waits += 1;
        if let Some(since) = self.busy_since.take() {
            counts.busy_time += since.elapsed();
        }

        if let Some(timer) = &self.timer
            && let Some(timestamps) = timestamps
        {
            let totals = &mut counts.kernel_seconds;
            self.read(timestamps, |stamps| timer.add_timings(stamps, totals))?;
        }
        Ok(())
    }

    /// Shows `take` the contents of each region of a read-back. Call it only after [`Self::wait`].
    pub fn read<Item: Pod, T>(
        &self,
        read_back: ReadBack,
        take: impl FnOnce(Vec<&[Item]>) -> T,
    ) -> Result<T> {
        self.staging_pool.borrow_mut().read(read_back, take)
    }
}

/// The required features, and timestamps too if the run is to be profiled.
fn features_to_request(adapter: &wgpu::Adapter, setup: &Setup) -> Result<Features> {
    if !setup.profile {
        return Ok(REQUIRED_FEATURES);
    }
    if !adapter.features().contains(Features::TIMESTAMP_QUERY) {
        return Err(Error::Refused(
            "this GPU has no timestamps; leave out --profile".into(),
        ));
    }
    Ok(REQUIRED_FEATURES | Features::TIMESTAMP_QUERY)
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
