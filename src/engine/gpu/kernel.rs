//! Compiles WGSL into kernels, each with the constants and types that all of them start with.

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
    /// The buffers that it takes.
    pub layout: wgpu::BindGroupLayout,
}

/// The WGSL that every kernel starts with: the shared constants, the type of a row, and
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
}

impl Compiler {
    pub fn new(device: &wgpu::Device, format: RowFormat, max_workgroups: u32) -> Self {
        Self {
            device: device.clone(),
            prelude: prelude(format, max_workgroups),
        }
    }

    /// Compiles the prelude followed by `source`, which has one entry point. An error in it is
    /// reported by the next wait for the device.
    ///
    /// wgpu reflects the layout from the module that it has parsed, and includes only the bindings
    /// that the entry point mentions. So a shader names any that it may not otherwise use in a
    /// statement such as `_ = &tables;`.
    pub fn compile(&self, name: &'static str, source: &str) -> Kernel {
        let module = self.create_module(name, source);
        let pipeline = self
            .device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    // Each shader clears as much of its workgroup's memory as it needs.
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
        Kernel {
            name,
            layout: pipeline.get_bind_group_layout(0),
            pipeline,
        }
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
