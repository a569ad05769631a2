//! Gives the partitions that one layout's loads write.

use std::collections::VecDeque;

use super::commits::Commit;
use super::maintenance::MaintainedTable;
use super::shared_writes::{SharedWrites, shares_loads};
use crate::Result;
use crate::checkpoint::{Archive, persist};
use crate::engine::{Engine, Measure, Piece, Record, Rows, write};
use crate::plan::{Layout, Plan};

/// Loads do not depend on the table, so this many rows of them are written in one batch.
const LOOK_AHEAD_ROWS: u64 = 1 << 24;
/// A batch has at most this many commits, however small they are.
const LOOK_AHEAD_COMMITS: usize = 1 << 16;

/// Takes a layout's loads from the shared writes; or writes them, if it does not share them.
pub struct LoadWriter<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    /// Whether its loads are those of the shared writes.
    is_sharing: bool,
    /// Where each word of the layout's records lies in a shared one.
    places: Vec<usize>,
    /// How many of the shared records it has used.
    records_used: usize,
    /// The partitions of the next few commits, which have been written ahead.
    ahead: VecDeque<Vec<Piece>>,
}

impl<'a> LoadWriter<'a> {
    /// It must be [started](Self::start) before its first load.
    pub fn new(plan: &'a Plan, layout: &'a Layout) -> Self {
        Self {
            plan,
            layout,
            is_sharing: shares_loads(plan, layout),
            places: Vec::new(),
            records_used: 0,
            ahead: VecDeque::new(),
        }
    }

    /// Saves or restores how far it has got, with the rows that it has written ahead.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            plan: _,
            layout: _,
            is_sharing: _,
            places,
            records_used,
            ahead,
        } = self;
        persist!(archive, places, records_used, ahead)?;
        archive.rows(ahead.iter_mut().flatten().map(|piece| &mut piece.rows))
    }

    /// Learns what the layout's partitions record, and cuts the shared records of the `existing`
    /// table down to that.
    pub fn start(&mut self, shared: &SharedWrites, measure: &Measure, existing: &mut [Piece]) {
        self.places = shared.places_of(measure);

        let keeps_all = self.places.iter().copied().eq(0..shared.record_width());
        if !keeps_all {
            for piece in existing {
                piece.record = self.narrowed(&piece.record);
            }
        }
    }

    /// The partitions of a commit. Commits must be asked for in order.
    pub fn write(
        &mut self,
        commit: &Commit,
        table: &MaintainedTable,
        shared: &SharedWrites,
        engine: &mut dyn Engine,
    ) -> Result<Vec<Piece>> {
        if self.is_sharing {
            return Ok(self.take_shared(commit, table.file_rows(), shared));
        }

        if self.ahead.is_empty() {
            self.write_ahead(commit, table, engine)?;
        }
        Ok(self
            .ahead
            .pop_front()
            .expect("this commit has been written"))
    }

    /// The partitions of a shared load.
    fn take_shared(
        &mut self,
        commit: &Commit,
        file_rows: u64,
        shared: &SharedWrites,
    ) -> Vec<Piece> {
        let partitions = write::unsorted(commit.ids.clone(), commit.writers, file_rows);
        let pieces: Vec<Piece> = partitions
            .zip(self.records_used..)
            .map(|(ids, index)| Piece {
                rows: Rows::fresh(ids),
                record: self.narrowed(shared.load_record(index)),
            })
            .collect();
        self.records_used += pieces.len();
        pieces
    }

    /// Writes `first`, and the commits that soon follow it, in one batch.
    fn write_ahead(
        &mut self,
        first: &Commit,
        table: &MaintainedTable,
        engine: &mut dyn Engine,
    ) -> Result<()> {
        let following = |commit: &Commit| commit.following(self.plan, self.layout);
        let writes = std::iter::successors(Some(first.clone()), following)
            .take_while(|commit| commit.ids.start - first.ids.start < LOOK_AHEAD_ROWS)
            .take(LOOK_AHEAD_COMMITS)
            .map(|commit| write::Request {
                rows: Rows::fresh(commit.ids),
                writers: commit.writers,
            })
            .collect();

        let order = self.plan.order(self.layout.sort_on_load.as_ref());
        let measure = &table.table().measure;
        self.ahead = write::whole(engine, writes, table.file_rows(), order, measure)?.into();
        Ok(())
    }

    /// The part of a shared record that this layout keeps.
    fn narrowed(&self, record: &[i64]) -> Record {
        self.places.iter().map(|&place| record[place]).collect()
    }
}
