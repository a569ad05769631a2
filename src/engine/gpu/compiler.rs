//! Compiles WGSL into kernels, each with the constants and types that all of them start with.

use wgpu::{BindGroupLayout, Buffer, PipelineLayout};

use super::tuning;
use super::wgsl::Width;
use crate::engine::RowFormat;

/// The source of the named files under `shaders/`, joined at compile time.
macro_rules! shaders {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl"))),*)
    };
}
pub(super) use shaders;

/// A compiled compute shader.
#[derive(Debug)]
pub struct Kernel {
    /// Its name in a profile and in wgpu's messages.
    pub name: &'static str,
    pub pipeline: wgpu::ComputePipeline,
}

/// How many buffers each kernel that touches rows is given.
pub const ROW_BINDINGS: usize = 14;
pub type RowBindings = [Buffer; ROW_BINDINGS];

/// The words of a shader's `Arguments`, which go to the card with the dispatch itself.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Arguments([u32; 8]);

impl Arguments {
    pub fn new(words: &[u32]) -> Self {
        let mut arguments = Self::default();
        arguments.0[..words.len()].copy_from_slice(words);
        arguments
    }
}

/// The WGSL that every kernel starts with: the shared constants, the type of a lane, and
/// `shaders/grid.wgsl`.
pub fn prelude(format: RowFormat, max_workgroups: u32) -> String {
    let shared_constants = tuning::wgsl_constants();
    let lane_type = Width::of_lanes(format).type_name();
    let lanes = format.lanes();
    let grid = shaders!("grid");
    format!(
        "{shared_constants}\
         const MAX_WORKGROUPS = {max_workgroups}u;\n\
         alias Lane = {lane_type};\n\
         const LANES = {lanes}u;\n\
         {grid}"
    )
}

/// Compiles kernels for one device and one row format. Threads may share it.
pub struct Compiler {
    device: wgpu::Device,
    prelude: String,
    /// The bindings of every kernel that touches rows.
    pub row_layout: BindGroupLayout,
    row_pipeline_layout: PipelineLayout,
}

impl Compiler {
    pub fn new(device: &wgpu::Device, format: RowFormat, max_workgroups: u32) -> Self {
        let row_layout = row_layout(device);
        let row_pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&row_layout)],
            immediate_size: size_of::<Arguments>() as u32,
        });
        Self {
            device: device.clone(),
            prelude: prelude(format, max_workgroups),
            row_layout,
            row_pipeline_layout,
        }
    }

    /// Compiles a kernel that has bindings of its own.
    ///
    /// wgpu reflects the layout from the module that it has parsed, and includes only the bindings
    /// that the entry point mentions. So a shader names any that it may not otherwise use in a
    /// statement such as `_ = &summaries;`.
    pub fn compile(&self, name: &'static str, source: &str) -> Kernel {
        self.compile_with(None, name, source)
    }

    /// Compiles a kernel that touches rows.
    pub fn compile_for_rows(&self, name: &'static str, source: &str) -> Kernel {
        self.compile_with(Some(&self.row_pipeline_layout), name, source)
    }

    /// Compiles the prelude followed by `source`, which has one entry point. An error in it is
    /// reported by the next wait for the device.
    fn compile_with(
        &self,
        layout: Option<&PipelineLayout>,
        name: &'static str,
        source: &str,
    ) -> Kernel {
        let module = self.create_module(name, source);
        let pipeline = self
            .device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout,
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    // Each shader clears as much of its workgroup's memory as it needs.
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
        Kernel { name, pipeline }
    }

    /// Parses and validates the prelude followed by `source`.
    fn create_module(&self, name: &str, source: &str) -> wgpu::ShaderModule {
        let whole_source = [&self.prelude, source].concat();
        let descriptor = wgpu::ShaderModuleDescriptor {
            label: Some(name),
            source: wgpu::ShaderSource::Wgsl(whole_source.into()),
        };
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: false,
            ..wgpu::ShaderRuntimeChecks::checked()
        };

        // SAFETY: every loop in shaders/ ends, and generated code has none. The counter that wgpu
        // would add to each keeps drivers from unrolling them.
        unsafe { self.device.create_shader_module_trusted(descriptor, checks) }
    }
}

/// The bindings of `shaders/rows.wgsl` and its followers. Only the first, the tables, is read-only.
fn row_layout(device: &wgpu::Device) -> BindGroupLayout {
    let entry = |binding: usize| wgpu::BindGroupLayoutEntry {
        binding: binding as u32,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage {
                read_only: binding == 0,
            },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    };
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &std::array::from_fn::<_, ROW_BINDINGS, _>(entry),
    })
}
