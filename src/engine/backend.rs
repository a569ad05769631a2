//! What the GPU and the CPU each provide. The pager makes an [`Engine`](super::Engine) of either.
//!
//! A backend keeps stored rows in pages, which are large blocks of its memory, and a slot is the
//! part of a page that one piece takes. A span is a run of consecutive rows. It is either stored in
//! a slot or fresh, which means that it is only a range of ids.

use super::store::{Arena, Slot, Span};
use super::{Ends, EngineReport, Job, Measure, Overlap, Piece, Record, Rewrite};
use crate::Result;

/// The pages hold at least this many batches. A batch needs room for its rows three times: as they
/// were, as they will be, and as they are set aside on the way.
const BATCHES_IN_MEMORY: u64 = 4;
/// The memory is divided into at least this many pages. They are evicted whole, so each must be a
/// small part of it.
const PAGES_IN_MEMORY: u64 = 16;
/// Moving all resident rows in or out takes at least this many transfers.
const TRANSFERS_IN_MEMORY: u64 = 64;
/// The most rows in one transfer, however much memory there is.
const MAX_TRANSFER_ROWS: u64 = 1 << 22;

/// Sorts and measures rows that are fresh or lie in its pages. The pager sees to it that they do,
/// and that each call is within the backend's [`Limits`].
pub trait Backend {
    /// Whether it may be refused memory within its limits, as a card that others share may be. It
    /// then gives [`Error::Memory`](crate::Error::Memory), and the pager spills rows and tries again.
    const MAY_BE_REFUSED_MEMORY: bool = false;

    /// How many rows it can hold, and can work on at once.
    fn limits(&self) -> Limits;

    /// Gives a record for each span, and stores nothing.
    fn measure(
        &mut self,
        spans: &[&Span],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>>;

    /// Orders, cuts, changes and measures the rows of each job. Gives all their pieces in order,
    /// each stored in a new slot.
    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>>;

    /// Finds how each interval overlaps the others of its table.
    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>>;

    /// The account of its pages and their slots, which is kept in rows.
    fn arena(&self) -> &Arena;

    /// Shows `take` the bytes of each of these stored spans.
    fn read(&mut self, spans: &[Span], take: impl FnOnce(Vec<&[u8]>)) -> Result<()>;

    /// Takes a slot for each of these numbers of rows, and stores there the bytes that `fill`
    /// writes for it.
    fn write(&mut self, sizes: &[u64], fill: impl FnOnce(Vec<&mut [u8]>)) -> Result<Vec<Slot>>;

    /// Frees the memory of a page that the arena has closed.
    fn close(&mut self, page: usize);

    /// The figures that only the backend knows. The pager fills in the rest.
    fn report(&self) -> EngineReport;
}

/// How many rows a backend can hold, and can work on at once.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The most rows in all pages together.
    pub resident_rows: u64,
    /// The most rows in a batch, which is the jobs of one call. A single job may have more.
    pub batch_rows: u64,
    /// The most rows in one job.
    pub job_rows: u64,
}

impl Limits {
    /// Takes the limits that a backend would like, and lowers those of a batch and a job to what
    /// `resident_rows` has room for.
    pub fn new(resident_rows: u64, batch_rows: u64, job_rows: u64) -> Self {
        let room = (resident_rows / BATCHES_IN_MEMORY).max(1);
        Self {
            resident_rows,
            batch_rows: batch_rows.min(room),
            job_rows: job_rows.min(room),
        }
    }

    /// How many rows a page should hold, given that the backend wants no more than `max_rows`.
    pub fn page_rows(self, max_rows: u64) -> u64 {
        (self.resident_rows / PAGES_IN_MEMORY).clamp(1, max_rows.max(1))
    }

    /// The most rows in a transfer, which is those that are packed or unpacked together.
    pub fn transfer_rows(self) -> u64 {
        (self.resident_rows / TRANSFERS_IN_MEMORY).min(MAX_TRANSFER_ROWS)
    }
}
