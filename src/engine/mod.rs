//! Everything that touches rows: generating them, sorting them into pieces, and measuring those.
//!
//! A row is its id, with any values that updates gave it. The rest are recomputed when needed.
//!
//! - A row is kept as one or more integers, its *lanes*. It is *fresh* while it is only an id in a
//!   range, and *stored* once it has been sorted or changed, and so takes memory.
//! - A *measure* says what to find out about some rows, such as each column's least and greatest
//!   value. A *record* is what was found.
//! - *Uniforms* are the inputs of the program that are the same for every row, such as the time.

mod allotment;
mod assisted;
mod backend;
mod batches;
mod cpu;
mod device;
mod gpu;
mod measure;
mod oversize;
mod pager;
mod report;
mod store;
#[cfg_attr(target_vendor = "apple", path = "no_vulkan.rs")]
mod vulkan;
pub mod write;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use batches::batches;
pub use cpu::share_set_aside;
pub use cpu::sweep::sweep;
pub use device::{Adapter, Chosen, Device, adapters, missing_driver};
pub use measure::{Measure, Record, Reducer};
pub use report::{EngineReport, Profile};
pub use store::{Rows, Span};

use self::backend::{Backend, Limits};
use crate::expr::program::{Node, Program};
use crate::{Progress, Result};

/// Rows to put in order and cut into pieces of the given, positive sizes.
#[derive(Clone)]
pub struct Job {
    pub rows: Rows,
    pub sizes: Vec<u64>,
}

/// The one primitive that every write comes down to: order, cut, change, measure.
#[derive(Clone, Copy)]
pub struct Rewrite<'a> {
    /// The words that rows are sorted by. The last is the row's id or a shuffle of it, so no two
    /// rows tie.
    pub order: &'a [Node],
    /// The lanes of each row as it is written. With none, rows stay as they are.
    pub change: &'a [Node],
    /// What to measure of each piece, after its rows have been changed.
    pub measure: &'a Measure,
    pub uniforms: &'a [i64],
}

impl<'a> Rewrite<'a> {
    /// Makes a rewrite that orders and measures rows, and changes none.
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
    /// One lane of 32 bits.
    Narrow,
    /// This many lanes of 64 bits: 1, 2, 4 or 8.
    Wide(usize),
}

impl RowFormat {
    pub const MAX_LANES: usize = 8;

    /// Counts the lanes of a row.
    pub fn lanes(self) -> usize {
        match self {
            Self::Narrow => 1,
            Self::Wide(lanes) => lanes,
        }
    }

    /// Lists the lanes of the fresh row that has this id.
    pub fn fresh(self, id: u64) -> impl Iterator<Item = i64> {
        (0..self.lanes()).map(move |lane| if lane == 0 { id as i64 } else { 0 })
    }

    /// Gives the memory that a stored row takes before it is packed.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Narrow => 4,
            Self::Wide(lanes) => 8 * lanes as u64,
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

/// How one interval lies among the others of its table.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Overlap {
    /// How many other intervals this one meets.
    pub overlaps: u32,
    /// The most intervals that cover one of its points.
    pub depth: u32,
}

/// Does all the work on rows. The GPU and the CPU give the same answers, bit for bit.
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

    /// Gives the most rows that one job of [`Self::rewrite`] may have.
    fn max_job_rows(&self) -> u64;

    /// Finds how each interval overlaps the others of its table. The intervals of each table must
    /// be in order of opening, and the answers are in the same order.
    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>>;

    /// Fetches `rows` to the host in no particular order, with the lanes of each together.
    fn fetch(&mut self, rows: &Rows) -> Result<Vec<i64>>;

    /// Packs each span of stored rows, for a checkpoint.
    fn export(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>>;

    /// Stores spans that either engine exported. `sizes` gives the rows of each.
    fn import(&mut self, sizes: &[u64], packed: Vec<Vec<u8>>) -> Result<Vec<Rows>>;

    /// Describes the engine, and the work that it has done so far.
    fn report(&self) -> EngineReport;
}

/// The places where stored rows lie, from the fastest to the slowest, and how much each may hold.
#[derive(Clone, Debug)]
pub struct Tiers {
    /// The memory for rows that are ready for use, and for the buffers to sort them. It is on the
    /// card, or else in RAM.
    pub resident_bytes: u64,
    /// The RAM for rows that have been packed away.
    pub packed_bytes: u64,
    /// The folder that the rest are spilled to.
    pub folder: PathBuf,
    /// The most that a card may hold besides, if it only assists the CPU. With none, no card does.
    pub assisting_bytes: u64,
}

/// All that an engine must know when it is opened.
#[derive(Clone)]
pub struct Setup {
    /// The program that every order, change and measure is a part of.
    pub program: Arc<Program>,
    /// How many rows there are. Ids run from 0 up to this.
    pub rows: u64,
    pub format: RowFormat,
    pub tiers: Tiers,
    /// Whether to time each kernel.
    pub profile: bool,
    /// A cap on the rows of a page, below the device's limit, so that tests can cross it with few
    /// rows.
    pub max_page_rows: u64,
    /// A cap on the workgroups in one dimension of a dispatch, for the same purpose.
    pub max_workgroups: u32,
    pub progress: Progress,
}

impl Setup {
    /// Makes a setup with no profiling and no caps.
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
