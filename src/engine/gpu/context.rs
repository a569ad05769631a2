//! The wgpu device, reduced to what the engine needs: buffers, dispatches and read-backs.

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
use super::timer::Timer;
use super::wgsl::Tables;
use crate::engine::Setup;
use crate::{Error, Result};

pub const REQUIRED_FEATURES: wgpu::Features = wgpu::Features::SHADER_INT64;

pub enum Size<'a> {
    Workgroups(u64),
    /// As the first words of this queue say.
    Queued(&'a Buffer),
}

/// Bytes on their way to the host.
pub struct Ticket {
    staging: Buffer,
    ranges: Vec<Range<usize>>,
}

/// What wgpu has reported, which it does by callback.
#[derive(Default)]
struct Failure {
    lost: OnceLock<()>,
    /// The first one; the rest follow from it.
    error: OnceLock<String>,
}

pub struct Context {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    failure: Arc<Failure>,
    pub compiler: Compiler,
    pub timer: Option<Timer>,
    pub tables: Tables,
    pub table_buffer: Buffer,
    scratch: RefCell<HashMap<&'static str, Buffer>>,
    pub max_binding_bytes: u64,
    pub max_workgroups: u64,
    pub dispatches: Cell<u64>,
    pub read_backs: Cell<u64>,
    pub waited: Cell<Duration>,
    /// When the first submission since the last wait was made.
    busy_since: Cell<Option<Instant>>,
}

impl Context {
    pub fn new(adapter: &wgpu::Adapter, setup: &Setup) -> Result<Self> {
        let timestamps = if setup.profile {
            wgpu::Features::TIMESTAMP_QUERY
        } else {
            wgpu::Features::empty()
        };
        if !adapter.features().contains(timestamps) {
            return Err(Error::Refused(
                "this GPU has no timestamps; leave out --profile".into(),
            ));
        }
        let limits = adapter.limits();
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: REQUIRED_FEATURES | timestamps,
            required_limits: limits.clone(),
            ..Default::default()
        });
        let (device, queue) =
            pollster::block_on(request).map_err(|error| Error::Device(error.to_string()))?;

        let failure = Arc::<Failure>::default();
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.error.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => "it ran out of memory".to_owned(),
                other => other.to_string(),
            });
        }));
        device.set_device_lost_callback(move |_, _| _ = on_loss.lost.set(()));

        let max_workgroups = setup
            .max_workgroups
            .min(limits.max_compute_workgroups_per_dimension)
            .min(65535);
        let max_binding_bytes = limits
            .max_storage_buffer_binding_size
            .min(limits.max_buffer_size);
        let tables = Tables::new(&setup.program);
        let size = 4 * tables.words as u64;
        if size > max_binding_bytes {
            let [size, most] =
                [size, max_binding_bytes].map(|bytes| ByteSize(bytes).display().iec());
            return Err(Error::Refused(format!(
                "replayed columns and look-up tables take {size}, and this GPU can address {most} at once; use --device cpu"
            )));
        }
        let table_buffer = create(
            &device,
            size,
            BufferUsages::STORAGE | BufferUsages::COPY_DST,
        );
        tables.contents(&setup.program, |at, words| {
            queue.write_buffer(&table_buffer, 4 * at as u64, bytemuck::cast_slice(words))
        });
        Ok(Self {
            tables,
            table_buffer,
            compiler: Compiler::new(&device, setup.format, max_workgroups),
            timer: setup.profile.then(|| Timer::new(&device, &queue)),
            device,
            queue,
            failure,
            busy_since: Cell::default(),
            scratch: RefCell::default(),
            max_binding_bytes,
            max_workgroups: max_workgroups.into(),
            dispatches: Cell::new(0),
            read_backs: Cell::new(0),
            waited: Cell::default(),
        })
    }

    /// Filled with zeros.
    pub fn buffer(&self, bytes: u64) -> Buffer {
        use BufferUsages as Use;
        self.create(
            bytes,
            Use::STORAGE | Use::INDIRECT | Use::COPY_SRC | Use::COPY_DST,
        )
    }

    pub fn create(&self, size: u64, usage: BufferUsages) -> Buffer {
        create(&self.device, size, usage)
    }

    /// A buffer of at least `bytes` that is kept for the next call, contents and all.
    pub fn scratch(&self, name: &'static str, bytes: u64) -> Buffer {
        let mut kept = self.scratch.borrow_mut();
        if kept.get(name).is_none_or(|buffer| buffer.size() < bytes) {
            let roomy = (bytes + bytes / 4)
                .next_multiple_of(1024)
                .min(self.max_binding_bytes);
            kept.insert(name, self.buffer(roomy.max(bytes)));
        }
        kept[name].clone()
    }

    pub fn upload(&self, data: &[impl Pod]) -> Buffer {
        let buffer = self.buffer(size_of_val(data) as u64);
        self.write(&buffer, data);
        buffer
    }

    /// Lands before the next submission, not between its dispatches.
    pub fn write(&self, buffer: &Buffer, data: &[impl Pod]) {
        self.write_at(buffer, 0, data);
    }

    pub fn write_at(&self, buffer: &Buffer, offset: u64, data: &[impl Pod]) {
        self.queue
            .write_buffer(buffer, offset, bytemuck::cast_slice(data));
    }

    pub fn set_uniforms(&self, uniforms: &[i64]) {
        self.write(
            &self.table_buffer,
            &uniforms[..uniforms.len().min(self.tables.uniforms)],
        );
    }

    pub fn encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Binds `buffers` in the order that the kernel's source declares them.
    pub fn dispatch(
        &self,
        encoder: &mut CommandEncoder,
        kernel: &Kernel,
        buffers: &[&Buffer],
        size: Size,
    ) {
        let entries: Vec<_> = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let bound = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &kernel.layout,
            entries: &entries,
        });
        let timestamp_writes = self.timer.as_ref().map(Timer::writes);
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some(kernel.name),
            timestamp_writes,
        });
        pass.set_pipeline(&kernel.pipeline);
        pass.set_bind_group(0, &bound, &[]);
        match size {
            Size::Queued(queue) => pass.dispatch_workgroups_indirect(queue, 0),
            Size::Workgroups(count) => {
                let [x, y, z] = self.grid(count);
                pass.dispatch_workgroups(x, y, z);
            }
        }
        drop(pass);
        self.timer
            .iter()
            .for_each(|timer| timer.note(self, encoder, kernel.name));
        self.dispatches.update(|count| count + 1);
    }

    pub fn grid(&self, workgroups: u64) -> [u32; 3] {
        [
            workgroups.min(self.max_workgroups) as u32,
            workgroups.div_ceil(self.max_workgroups) as u32,
            1,
        ]
    }

    /// Starts the work and a copy of these byte ranges, and returns at once.
    pub fn submit(&self, mut encoder: CommandEncoder, wanted: &[(Buffer, Range<u64>)]) -> Ticket {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for (_, range) in wanted {
            let start = ranges.last().map_or(0, |last| last.end.next_multiple_of(8));
            ranges.push(start..start + (range.end - range.start) as usize);
        }
        let bytes = ranges.last().map_or(0, |last| last.end).max(8) as u64;
        let staging = self.create(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        for ((buffer, from), to) in wanted.iter().zip(&ranges) {
            encoder.copy_buffer_to_buffer(
                buffer,
                from.start,
                &staging,
                to.start as u64,
                to.len() as u64,
            );
        }
        let commands = encoder.finish();
        self.busy_since
            .update(|since| since.or(Some(Instant::now())));
        self.queue.submit([commands]);
        staging.map_async(wgpu::MapMode::Read, .., |_| {});
        Ticket { staging, ranges }
    }

    /// Waits for everything that has been submitted.
    pub fn wait(&self) -> Result<()> {
        let times = self
            .timer
            .as_ref()
            .map(|timer| (timer, timer.request(self)));
        // wgpu panics if the device is lost during a wait.
        let waited = catch_unwind(AssertUnwindSafe(|| {
            self.device.poll(wgpu::PollType::wait_indefinitely())
        }));
        self.read_backs.update(|count| count + 1);
        let busy = self.busy_since.take().map(|since| since.elapsed());
        self.waited
            .update(|waited| waited + busy.unwrap_or_default());
        match (self.failure.error.get(), waited) {
            _ if self.failure.lost.get().is_some() => Err(lost()),
            (Some(cause), _) => Err(Error::Device(cause.clone())),
            (None, Ok(Ok(_))) => times.map_or(Ok(()), |(timer, ticket)| timer.collect(&ticket)),
            (None, _) => Err(lost()),
        }
    }
}

fn create(device: &wgpu::Device, size: u64, usage: BufferUsages) -> Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

fn lost() -> Error {
    Error::Device("the device was lost".into())
}

impl Ticket {
    /// After a wait, shows the ranges that were wanted.
    pub fn open<W: Pod, T>(&self, take: impl FnOnce(Vec<&[W]>) -> T) -> Result<T> {
        let bytes = self.staging.get_mapped_range(..).map_err(|_| lost())?;
        Ok(take(
            self.ranges
                .iter()
                .map(|at| bytemuck::cast_slice(&bytes[at.clone()]))
                .collect(),
        ))
    }
}
