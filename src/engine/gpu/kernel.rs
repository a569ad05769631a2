//! Compiles WGSL, with the constants and types that every kernel starts with.

use super::tuning;
use super::wgsl::type_name;
use crate::engine::RowFormat;

/// The source of files under `shaders/`, joined.
macro_rules! shaders {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl"))),*)
    };
}
pub(super) use shaders;

#[derive(Clone)]
pub struct Kernel {
    pub name: &'static str,
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

pub fn prelude(format: RowFormat, max_workgroups: u32) -> String {
    let (lane, lanes) = (type_name(format == RowFormat::Narrow), format.lanes());
    format!(
        "{}const MAX_WORKGROUPS = {max_workgroups}u;\nalias Lane = {lane};\nconst LANES = {lanes}u;\n{}",
        tuning::wgsl(),
        shaders!("grid"),
    )
}

/// Threads may share one.
pub struct Compiler {
    device: wgpu::Device,
    prelude: String,
}

impl Compiler {
    pub fn new(device: &wgpu::Device, format: RowFormat, max_workgroups: u32) -> Self {
        Self {
            device: device.clone(),
            prelude: prelude(format, max_workgroups),
        }
    }

    pub fn kernel(&self, name: &'static str, source: &str) -> Kernel {
        let source = [&self.prelude, source].concat();
        let bindings = source
            .lines()
            .filter_map(|line| line.strip_prefix("@group(0) @binding("));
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
        let layout = self
            .device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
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
        let pipeline = self
            .device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&self.device.create_pipeline_layout(
                    &wgpu::PipelineLayoutDescriptor {
                        label,
                        bind_group_layouts: &[Some(&layout)],
                        immediate_size: 0,
                    },
                )),
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
        Kernel {
            name,
            pipeline,
            layout,
        }
    }
}
