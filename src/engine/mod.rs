//! Everything that touches rows: generating them, sorting them into pieces, and measuring those.
//!
//! A row is its id, with any values that updates gave it. The rest are recomputed when needed.

mod allotment;
mod backend;
mod cpu;
mod device;
mod gpu;
mod measure;
mod oversize;
mod pager;
mod report;
mod store;
pub mod write;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use cpu::share_set_aside;
pub use cpu::sweep::sweep;
pub use device::{Adapter, Chosen, Device, adapters};
pub use measure::{Measure, Record, Reducer};
pub use pager::batches;
pub use report::{EngineReport, Profile};
pub use store::{Rows, Span};

use self::backend::{Backend, Limits};
use crate::expr::program::{Node, Program};
use crate::{Progress, Result};

/// Rows to put in order and cut into pieces of the given, positive sizes.
pub struct Job {
    pub rows: Rows,
    pub sizes: Vec<u64>,
}

/// The one primitive that every write comes down to: order, cut, change, measure.
#[derive(Clone, Copy)]
pub struct Rewrite<'a> {
    /// Its last word is the row's id or a shuffle of it, so no two rows tie.
    pub order: &'a [Node],
    /// The lanes of each row as it is written. With none, rows stay as they are.
    pub change: &'a [Node],
    /// Of the rows as they are written.
    pub measure: &'a Measure,
    pub uniforms: &'a [i64],
}

impl<'a> Rewrite<'a> {
    pub fn sort(order: &'a [Node], measure: &'a Measure) -> Self {
        Self {
            order,
            change: &[],
            measure,
            uniforms: &[],
        }
    }
}

/// How a stored row is laid out. Its lanes are the program's first inputs.
///
/// A fresh row has its id in the first lane, and zero in any others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowFormat {
    Narrow,
    /// 1, 2, 4 or 8 lanes of 64 bits.
    Wide(usize),
}

impl RowFormat {
    pub const MAX_LANES: usize = 8;

    pub fn lanes(self) -> usize {
        if let Self::Wide(lanes) = self {
            lanes
        } else {
            1
        }
    }

    pub fn fresh(self, id: u64) -> impl Iterator<Item = i64> {
        (0..self.lanes()).map(move |lane| if lane == 0 { id as i64 } else { 0 })
    }

    pub fn bytes(self) -> u64 {
        if let Self::Wide(lanes) = self {
            8 * lanes as u64
        } else {
            4
        }
    }
}

/// Some rows, in no particular order, and what was measured of them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Piece {
    #[serde(skip)]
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
    /// Generates and measures each set of rows. Nothing is stored.
    fn measure(
        &mut self,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>>;

    /// Runs jobs of at most [`Self::max_job_rows`] rows, giving all their pieces in order.
    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>>;

    fn max_job_rows(&self) -> u64;

    /// The intervals of each table are in order of opening.
    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>>;

    /// Fetches `rows` to the host in no particular order, with the lanes of each together.
    fn fetch(&mut self, rows: &Rows) -> Result<Vec<i64>>;

    /// Packs each span of stored rows, for a checkpoint.
    fn export(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>>;

    /// Stores what either engine exported, of so many rows each.
    fn import(&mut self, sizes: &[u64], packed: Vec<Vec<u8>>) -> Result<Vec<Rows>>;

    fn report(&self) -> EngineReport;
}

/// How much each place may hold of the stored rows.
#[derive(Clone, Debug)]
pub struct Tiers {
    /// Ready for use, with the buffers to sort them: on the card, or else in RAM.
    pub resident_bytes: u64,
    /// Packed, in RAM.
    pub packed_bytes: u64,
    /// Where the rest are spilled.
    pub folder: PathBuf,
}

/// What an engine is opened for.
#[derive(Clone)]
pub struct Setup {
    pub program: Arc<Program>,
    /// Ids run from 0 up to this.
    pub rows: u64,
    pub format: RowFormat,
    pub tiers: Tiers,
    /// Whether to time each kernel.
    pub profile: bool,
    /// Caps below the device's own limits, which let tests cross them with few rows.
    pub max_page_rows: u64,
    pub max_workgroups: u32,
    pub progress: Progress,
}

impl Setup {
    pub fn new(
        program: Arc<Program>,
        rows: u64,
        format: RowFormat,
        tiers: Tiers,
        progress: Progress,
    ) -> Self {
        Self {
            program,
            rows,
            format,
            tiers,
            profile: false,
            max_page_rows: u64::MAX,
            max_workgroups: u32::MAX,
            progress,
        }
    }
}

#[cfg(test)]
pub mod reference;
#[cfg(test)]
pub mod tests;
