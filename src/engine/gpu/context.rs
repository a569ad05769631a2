//! The wgpu device, reduced to what the engine needs: kernels, buffers, dispatches and read-backs.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use std::time::{Duration, Instant};

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use super::tuning;
use super::wgsl::type_name;
use crate::engine::RowFormat;
use crate::{Error, Result};

pub const REQUIRED_FEATURES: wgpu::Features = wgpu::Features::SHADER_INT64;

/// The source of files under `shaders/`, joined.
macro_rules! shaders {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl"))),*)
    };
}
pub(super) use shaders;

#[derive(Clone)]
pub struct Kernel {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

pub enum Size<'a> {
    Workgroups(u64),
    /// As the first words of this queue say.
    Queued(&'a Buffer),
}

/// What wgpu has reported, which it does by callback.
#[derive(Default)]
struct Failure {
    lost: OnceLock<String>,
    /// The first one; the rest follow from it.
    error: OnceLock<String>,
}

pub struct Context {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    failure: Arc<Failure>,
    prelude: String,
    scratch: RefCell<HashMap<&'static str, Buffer>>,
    pub max_binding_bytes: u64,
    pub max_workgroups: u64,
    pub dispatches: Cell<u64>,
    pub read_backs: Cell<u64>,
    pub waited: Cell<Duration>,
}

impl Context {
    pub fn new(adapter: &wgpu::Adapter, format: RowFormat, max_workgroups: u32) -> Result<Self> {
        let limits = adapter.limits();
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: REQUIRED_FEATURES,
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
        device.set_device_lost_callback(move |_, message| {
            on_loss.lost.get_or_init(|| format!("the device was lost {message}").trim().to_owned());
        });

        let max_workgroups =
            max_workgroups.min(limits.max_compute_workgroups_per_dimension).min(65535);
        let (lane, lanes) = (type_name(format == RowFormat::Narrow), format.lanes());
        Ok(Self {
            device,
            queue,
            failure,
            prelude: format!(
                "{}const MAX_WORKGROUPS = {max_workgroups}u;\nalias Lane = {lane};\nconst LANES = {lanes}u;\n{}",
                tuning::wgsl(),
                shaders!("grid"),
            ),
            scratch: RefCell::default(),
            max_binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
            max_workgroups: max_workgroups.into(),
            dispatches: Cell::new(0),
            read_backs: Cell::new(0),
            waited: Cell::default(),
        })
    }

    pub fn kernel(&self, name: &str, source: &str) -> Kernel {
        let source = [&self.prelude, source].concat();
        let bindings = source.lines().filter_map(|line| line.strip_prefix("@group(0) @binding("));
        let entry = |(binding, declaration): (u32, &str)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage {
                    read_only: !declaration.contains("read_write"),
                },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries: Vec<_> = (0..).zip(bindings).map(entry).collect();
        let label = Some(name);
        let layout = self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: false,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        let descriptor = wgpu::ShaderModuleDescriptor {
            label,
            source: wgpu::ShaderSource::Wgsl(source.as_str().into()),
        };
        // SAFETY: every loop in shaders/ ends, and generated code has none. The counter that wgpu
        // would add to each keeps drivers from unrolling them.
        let module = unsafe { self.device.create_shader_module_trusted(descriptor, checks) };
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &[Some(&layout)],
                immediate_size: 0,
            })),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Kernel { pipeline, layout }
    }

    /// Filled with zeros.
    pub fn buffer(&self, bytes: u64) -> Buffer {
        use BufferUsages as Use;
        self.create(bytes, Use::STORAGE | Use::INDIRECT | Use::COPY_SRC | Use::COPY_DST)
    }

    fn create(&self, size: u64, usage: BufferUsages) -> Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// A buffer of at least `bytes` that is kept for the next call, contents and all.
    pub fn scratch(&self, name: &'static str, bytes: u64) -> Buffer {
        let mut kept = self.scratch.borrow_mut();
        if kept.get(name).is_none_or(|buffer| buffer.size() < bytes) {
            let roomy = (bytes + bytes / 4).next_multiple_of(1024).min(self.max_binding_bytes);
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
        self.queue.write_buffer(buffer, 0, bytemuck::cast_slice(data));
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
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&kernel.pipeline);
        pass.set_bind_group(0, &bound, &[]);
        match size {
            Size::Queued(queue) => pass.dispatch_workgroups_indirect(queue, 0),
            Size::Workgroups(count) => {
                let [x, y, z] = self.grid(count);
                pass.dispatch_workgroups(x, y, z);
            }
        }
        self.dispatches.update(|count| count + 1);
    }

    pub fn grid(&self, workgroups: u64) -> [u32; 3] {
        [
            workgroups.min(self.max_workgroups) as u32,
            workgroups.div_ceil(self.max_workgroups) as u32,
            1,
        ]
    }

    /// Submits the work, waits for it, and fetches these byte ranges as words.
    pub fn read_back(
        &self,
        mut encoder: CommandEncoder,
        ranges: &[(Buffer, std::ops::Range<u64>)],
    ) -> Result<Vec<Vec<u32>>> {
        let stage = |(buffer, range): &(Buffer, std::ops::Range<u64>)| {
            let staging = self
                .create(range.end - range.start, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
            encoder.copy_buffer_to_buffer(buffer, range.start, &staging, 0, staging.size());
            staging
        };
        let staged: Vec<Buffer> = ranges.iter().map(stage).collect();
        let (commands, submitted) = (encoder.finish(), Instant::now());
        self.queue.submit([commands]);
        staged.iter().for_each(|staging| staging.map_async(wgpu::MapMode::Read, .., |_| {}));
        self.read_backs.update(|count| count + 1);

        // wgpu panics if the device is lost during a wait.
        let waited = catch_unwind(AssertUnwindSafe(|| {
            self.device.poll(wgpu::PollType::wait_indefinitely())
        }));
        self.waited.update(|waited| waited + submitted.elapsed());
        let failure = self.failure.lost.get().or(self.failure.error.get());
        let lost =
            || Error::Device(failure.map_or("the device was lost", String::as_str).to_owned());
        if failure.is_some() || !matches!(waited, Ok(Ok(_))) {
            return Err(lost());
        }
        let words = |staging: &Buffer| {
            staging.get_mapped_range(..).map(|bytes| bytemuck::pod_collect_to_vec(&bytes))
        };
        staged.iter().map(words).collect::<Result<_, _>>().map_err(|_| lost())
    }
}
