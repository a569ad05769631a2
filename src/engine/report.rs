//! The figures that an engine gives about its work after a run.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Which engine ran, on what, and what that took.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EngineReport {
    /// Which engine it was: `gpu` if a GPU did any of the work, or else `cpu`.
    pub engine: String,
    /// The adapter's name, or the number of threads.
    pub name: String,
    /// The graphics API and driver, if a GPU was used.
    pub driver: Option<String>,
    /// Whether the adapter emulates a GPU in software.
    pub software_adapter: bool,
    /// The time spent on rows and on depth sweeps. The rest of a run is spent on metadata, on the
    /// host.
    pub seconds: f64,
    /// How many rows it ordered and cut, counted once for each time that it did.
    pub rows_sorted: u64,
    /// The share of those that the CPU sorted, if a GPU only assisted it.
    pub share_left_to_cpu: f64,
    /// How many rows were packed away, into RAM or onto disk, to make room for others.
    pub spilled_rows: u64,
    /// The size that the spill file reached.
    pub disk_bytes: u64,
    /// How many compute dispatches the GPU was given.
    pub dispatches: u64,
    /// How many times the host waited for the GPU.
    pub read_backs: u64,
    /// The total time from handing the GPU work until that work was all done.
    pub wait_seconds: f64,
    /// The bytes of rows that shaders read or wrote while sorting, cutting and measuring them.
    pub bytes_moved: u64,
    /// The time of each kernel, if [`Options::profile`](crate::Options::profile) was set and a GPU
    /// was used.
    pub profile: Option<Profile>,
}

/// Where a GPU spent its time, by its timestamps. A kernel is one compute shader.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// The total time in each kernel, by its name, with the slowest first.
    pub kernel_seconds: IndexMap<String, f64>,
    /// The bytes that a plain copy on the same card reads and writes in a second.
    pub copy_rate: f64,
    /// The rate at which the kernels that sort, cut and measure moved rows, as a share of the
    /// copy's.
    pub share_of_copy_rate: f64,
}
