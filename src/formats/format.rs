//! The seam for how a table format writes its files.

use std::ops::Range;

use crate::Result;
use crate::checkpoint::Archive;
use crate::engine::Measure;
use crate::plan::{Key, Plan, Statement, Storage};
use crate::table::{PartitionId, Table};

/// How a table format writes files: their statistics, their sizes, and what a change does to them.
/// Each layout's run has its own.
///
/// A format also follows *unbilled* rows, which are those that maintenance will charge for when it
/// next rewrites them. One that charges only for bytes has none, and answers zero.
pub trait Format: Send {
    /// What a file records of its rows, in a table that may be clustered by any of `keys`. It must
    /// start with the plan's schema, which is what queries are pruned by.
    fn statistics(&self, plan: &Plan, keys: &[&Key]) -> Measure;

    /// The most rows that a write puts in one file.
    fn file_rows(&self, storage: Storage) -> u64;

    /// Decides how one firing of an update or a delete is written.
    fn plan_change(&self, table: &Table, change: &Change) -> ChangePlan;

    /// How many rows of the existing table are unbilled, if it starts out clustered by `key`.
    fn unbilled_at_start(&self, plan: &Plan, key: Option<&Key>) -> u64;

    /// How many rows of these files are unbilled.
    fn unbilled_in(&self, files: &[PartitionId]) -> u64;

    /// Learns of the files of one write, of whose rows `unbilled` are unbilled.
    fn files_added(&mut self, table: &Table, files: Range<PartitionId>, unbilled: u64);

    /// Learns that the table has been given a new clustering key.
    fn key_set(&mut self, table: &Table);

    /// Saves or restores what it knows of each file.
    fn persist(&mut self, archive: &mut Archive) -> Result<()>;
}

/// One firing of an update or a delete, once its rows have been found.
pub struct Change<'a> {
    pub plan: &'a Plan,
    pub statement: &'a Statement,
    /// Which of the statement's firings this is, counting from 1.
    pub occurrence: u64,
    /// The files that it touches, in the order written.
    pub touched: &'a [Touched],
}

/// A file that a statement touches.
#[derive(Clone, Copy)]
pub struct Touched {
    pub file: PartitionId,
    /// How many of its rows are updated or deleted. In a sample, this can be zero.
    pub hits: u64,
}

/// What replaces the files that a change touches. One that is not rewritten has lost every row, and
/// is dropped without being read.
pub struct ChangePlan {
    /// The files that are written again: those of the first group, then of the second, and so on.
    pub rewritten: Vec<PartitionId>,
    pub groups: Vec<ChangeGroup>,
}

/// Files whose rows are written again together.
pub struct ChangeGroup {
    /// How many files go in.
    pub inputs: usize,
    /// The rows of each file that comes out.
    pub sizes: Vec<u64>,
    /// How many rows are deleted, and so are in none of those.
    pub deleted: u64,
    /// How many of the rows that come out are unbilled.
    pub unbilled: u64,
}
