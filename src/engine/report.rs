//! What an engine says of itself after a run.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Which engine ran, on what, and what that took.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EngineReport {
    /// `gpu` or `cpu`.
    pub engine: String,
    /// The adapter's name, or the number of threads.
    pub name: String,
    /// The graphics driver.
    pub driver: Option<String>,
    /// Whether the adapter emulates a GPU in software.
    pub software_adapter: bool,
    /// Spent on rows and on depth sweeps. The rest of a run is the orchestrator's.
    pub seconds: f64,
    /// Rows that it ordered and cut, once for each time that it did.
    pub rows_sorted: u64,
    /// Rows that were packed to make room.
    pub spilled_rows: u64,
    /// The size that the spill file reached.
    pub disk_bytes: u64,
    /// Compute dispatches issued.
    pub dispatches: u64,
    /// Times that the host waited for the GPU.
    pub read_backs: u64,
    /// From handing the GPU work until it was all done, in total.
    pub wait_seconds: f64,
    /// Bytes of rows that shaders read or wrote while sorting, cutting and measuring them.
    pub bytes_moved: u64,
    /// With [`Options::profile`](crate::Options::profile), on a GPU.
    pub profile: Option<Profile>,
}

/// From the GPU's own timestamps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// For each kernel, the slowest first.
    pub kernel_seconds: IndexMap<String, f64>,
    /// Bytes read and written a second by a plain copy on the same card.
    pub copy_rate: f64,
    /// The share of that at which the kernels that sort, cut and measure moved rows.
    pub share_of_copy_rate: f64,
}
