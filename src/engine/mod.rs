//! Everything that touches rows: generating them, sorting them into pieces, and measuring those.
//!
//! A row is its id. Its values are recomputed from the id whenever they are needed.

mod cpu;
mod device;
mod gpu;
mod measure;
mod oversize;
mod store;
pub mod write;

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

pub use device::{Adapter, Device, adapters};
pub use measure::{Measure, Record, Reducer};
pub use store::Rows;

use crate::program::{Node, Program};
use crate::{Progress, Result};

/// Rows to put in order and cut into pieces of the given, positive sizes.
pub struct Job {
    pub rows: Rows,
    pub sizes: Vec<u64>,
}

/// Some rows, in no particular order, and what was measured of them.
#[derive(Clone)]
pub struct Piece {
    pub rows: Rows,
    pub record: Record,
}

/// Where an interval opens and closes, among the sorted ends of all intervals. At one value, every
/// opening comes before any closing.
pub type Ends = [u32; 2];

#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Overlap {
    /// How many other intervals this one meets.
    pub overlaps: u32,
    /// The most intervals that cover one of its points.
    pub depth: u32,
}

/// The GPU and the CPU give the same answers, bit for bit.
pub trait Engine {
    /// Generates and measures each range of ids. Nothing is stored.
    fn generate(&mut self, ranges: &[Range<u64>], measure: &Measure) -> Result<Vec<Record>>;

    /// Runs jobs of at most [`Self::sort_capacity`] rows, giving all their pieces in order.
    ///
    /// `order` ends with the row id, so no two rows tie.
    fn sort(&mut self, jobs: Vec<Job>, order: &[Node], measure: &Measure) -> Result<Vec<Piece>>;

    fn sort_capacity(&self) -> u64;

    fn sweep(&mut self, intervals: &[Ends]) -> Result<Vec<Overlap>>;

    /// Fetches the ids of `rows` to the host, in no particular order.
    fn row_ids(&mut self, rows: &Rows) -> Result<Vec<i64>>;

    fn report(&self) -> EngineReport;
}

/// Which engine ran, and on what.
#[derive(Clone, Debug, Default, Serialize)]
pub struct EngineReport {
    /// `gpu` or `cpu`.
    pub engine: &'static str,
    /// The adapter's name, or the number of threads.
    pub name: String,
    /// The graphics driver.
    pub driver: Option<String>,
    /// Whether the adapter emulates a GPU in software.
    pub software_adapter: bool,
    /// Compute dispatches issued.
    pub dispatches: u64,
    /// Times that the host waited for the GPU.
    pub read_backs: u64,
    /// How long it waited in all, which is the GPU's working time.
    pub wait_seconds: f64,
}

/// What an engine is opened for.
#[derive(Clone)]
pub struct Setup {
    pub program: Arc<Program>,
    /// Ids run from 0 up to this.
    pub rows: u64,
    /// The most host memory that stored ids may take.
    pub memory_bytes: u64,
    /// Caps below the device's own limits, which let tests cross them with few rows.
    pub max_page_rows: u64,
    pub max_workgroups: u32,
    pub progress: Progress,
}

impl Setup {
    pub fn new(program: Arc<Program>, rows: u64, memory_bytes: u64, progress: Progress) -> Self {
        Self {
            program,
            rows,
            memory_bytes,
            max_page_rows: u64::MAX,
            max_workgroups: u32::MAX,
            progress,
        }
    }
}

/// The bytes that store one id of a table with this many rows.
pub fn id_bytes(rows: u64) -> u64 {
    if rows <= 1 << 32 { 4 } else { 8 }
}

pub use cpu::sweep as sweep_on_host;

#[cfg(test)]
pub mod reference;
#[cfg(test)]
pub mod tests;
