//! What the GPU and the CPU each provide. The pager makes an engine of either.

use super::store::{Arena, Slot, Span};
use super::{Ends, EngineReport, Job, Measure, Overlap, Piece, Record, Rewrite};
use crate::Result;

/// Works on rows that are fresh or lie in its own pages.
pub trait Backend {
    fn limits(&self) -> Limits;

    /// A record for each span.
    fn measure(
        &mut self,
        spans: &[&Span],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>>;

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>>;

    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>>;

    /// Its pages, counted in rows.
    fn arena(&self) -> &Arena;

    /// Shows the bytes of stored spans.
    fn read(&mut self, spans: &[Span], take: impl FnOnce(Vec<&[u8]>)) -> Result<()>;

    /// Makes slots for so many rows each, with the bytes that `fill` gives them.
    fn write(&mut self, sizes: &[u64], fill: impl FnOnce(Vec<&mut [u8]>)) -> Result<Vec<Slot>>;

    /// Frees the memory of a page that the arena has closed.
    fn close(&mut self, page: usize);

    fn report(&self) -> EngineReport;
}

/// In rows.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Of all pages together.
    pub resident_rows: u64,
    /// Of the jobs in one call, unless there is only one.
    pub batch_rows: u64,
    pub job_rows: u64,
}

impl Limits {
    /// A batch needs room for its rows three times: as they were, as they will be, and set aside.
    pub fn new(resident_rows: u64, batch_rows: u64, job_rows: u64) -> Self {
        let most = (resident_rows / 4).max(1);
        Self {
            resident_rows,
            batch_rows: batch_rows.min(most),
            job_rows: job_rows.min(most),
        }
    }

    /// Pages leave whole, so each is a small part of the budget.
    pub fn page_rows(self, most: u64) -> u64 {
        (self.resident_rows / 16).clamp(1, most.max(1))
    }

    /// Of the rows that are packed or unpacked together.
    pub fn transfer_rows(self) -> u64 {
        (self.resident_rows / 64).min(1 << 22)
    }
}
