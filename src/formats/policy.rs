//! Maintenance policies: the rules by which a table's files are rewritten.
//!
//! Implement [`Policy`], give it a layout in [`Policies`], and pass those to
//! [`run_with_policies`](crate::run_with_policies).

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use super::policies::Policies;
pub use super::view::{File, TableView, Volume};
use crate::base::time;
pub use crate::plan::KeyRange;

/// Names a file. Ids count up from 0 in the order that files are written, and are never used again.
pub type FileId = usize;

/// Microseconds: a length of time, or an instant counted from the start of the run.
pub type Micros = i128;

/// One minute.
pub const MINUTE: Micros = time::MINUTE as Micros;
/// One hour.
pub const HOUR: Micros = time::HOUR as Micros;
/// One day.
pub const DAY: Micros = time::DAY as Micros;

/// Decides which files of a table to rewrite, when, in what order, and cut how.
///
/// # Terms
///
/// - A *file* is an immutable set of rows with its statistics. Snowflake calls it a micro-partition.
/// - The *key* is the layout's `cluster_by`, or its latest `rekey`. A table may have none.
/// - A [`Job`] replaces some files with new ones that hold the same rows. It *commits* at one
///   instant. It is *dropped* instead if a statement or a rebuild replaces one of its inputs first,
///   or if the layout is suspended, resumed or given a new key.
/// - A *round* is one look at the table, which gives any number of jobs. The next round waits until
///   each has committed or been dropped.
///
/// The run asks [when the next round is](Self::next_round), and then [for its
/// jobs](Self::plan_round). After a round with no jobs it stops asking until something happens to
/// the table. The other methods report events, so that a policy can keep its own state for each
/// file, and all have defaults.
///
/// A policy's fields are all its state. Derive `Clone`, `Serialize` and `Deserialize`, and a run
/// that is stopped takes it up where it left off. The encoding does not describe itself, so avoid
/// serde's `flatten`, `untagged` and `skip_serializing_if`. A run is as repeatable as its policy:
/// do not let the order of a `HashMap` choose jobs.
///
/// # Example
///
/// Each midnight, this policy joins the files that are under half full. Two days of hourly loads
/// write 48 small files, and it leaves one.
///
/// ```
/// use clustersim::policy::{DAY, Job, Micros, Policies, Policy, TableView, next_multiple};
/// use clustersim::{Device, Options, Scenario};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct NightlyCompaction;
///
/// impl Policy for NightlyCompaction {
///     fn next_round(&self, earliest: Micros) -> Option<Micros> {
///         Some(next_multiple(earliest, DAY))
///     }
///
///     fn plan_round(&mut self, table: TableView, _now: Micros) -> Vec<Job> {
///         let small = table.files().filter(|file| file.rows() < table.file_rows() / 2);
///         let inputs: Vec<_> = small.map(|file| file.id()).collect();
///         if inputs.len() < 2 {
///             return Vec::new();
///         }
///         vec![Job::new(inputs)]
///     }
/// }
///
/// let scenario = Scenario::parse(
///     r#"
///     start = 2027-01-01
///     end = "2 days"
///     table = { row_bytes = 1, partition_size = 1000 }
///     columns.customer = "uniform(1, 500)"
///     load = [{ every = "1 hour", rows = 10 }]
///     layout = [{ name = "nightly" }]
///     "#,
///     "example",
///     &[],
/// )?;
/// let policies = Policies::default().with("nightly", NightlyCompaction);
/// let options = Options { device: Device::Cpu, ..Options::default() };
/// let outcome = clustersim::run_with_policies(&scenario, &options, &policies)?;
///
/// let layout = &outcome.summary.layouts[0];
/// assert_eq!((layout.partitions, layout.rows_rewritten), (1, 240 + 480));
/// # Ok::<(), clustersim::Error>(())
/// ```
pub trait Policy {
    /// When the first round at or after `earliest` starts, if there is one.
    fn next_round(&self, earliest: Micros) -> Option<Micros>;

    /// Looks at the table, and gives the jobs of the round that starts `now`. No file may be in
    /// two of them.
    fn plan_round(&mut self, table: TableView, now: Micros) -> Vec<Job>;

    /// Takes the place of [`Self::plan_round`] while the layout is suspended.
    fn plan_suspended_round(&mut self, _table: TableView, _now: Micros) -> Vec<Job> {
        Vec::new()
    }

    /// Reports files that have just joined the table, the outputs of its own jobs included.
    fn files_added(&mut self, _table: TableView, _write: &Write) {}

    /// Reports files that are about to leave the table, the inputs of its own jobs included.
    fn files_removed(&mut self, _table: TableView, _files: &[FileId]) {}

    /// Reports that a job was dropped, with those of its inputs that are still in the table.
    fn job_dropped(&mut self, _table: TableView, _survivors: &[FileId]) {}

    /// Reports that the key has been set or taken away. This is also the first event of every run.
    fn key_set(&mut self, _table: TableView) {}

    /// After a round with no jobs: when it will have more to look at, even if nothing happens to the
    /// table. A policy that waits for files to age answers with the time that the next one does.
    fn waits_until(&self) -> Option<Micros> {
        None
    }

    /// How long it takes to notice a write. It has not caught up with one until this has passed.
    fn delay(&self) -> Micros {
        0
    }

    /// Whether it is a service that keeps at its work, and not a task on a schedule.
    ///
    /// A service has caught up only when a round gives no jobs. When the run ends, its rounds go on
    /// until then, and their work is reported as owed; so it must come to rest. A task has caught up
    /// whenever a round's jobs have committed, and gets no round after the end.
    fn is_continuous(&self) -> bool {
        false
    }

    /// The number that `partitions.parquet` shows as a file's `level`. It is part of the digest.
    fn level(&self, _file: FileId) -> u32 {
        0
    }

    /// What the user should be told of the table that it leaves, if anything.
    fn warning(&self, _table: TableView) -> Option<String> {
        None
    }
}

/// The first multiple of `period` at or after `time`: the next firing of a regular schedule.
pub fn next_multiple(time: Micros, period: Micros) -> Micros {
    (time + period - 1) / period * period
}

/// Files that joined the table together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Write {
    /// When they committed.
    pub time: Micros,
    /// The files, of which there is at least one.
    pub files: Range<FileId>,
    /// Whether their rows were sorted by the table's key before they were cut.
    pub is_sorted_by_key: bool,
    /// The [`Job::tag`] of the job that wrote them. It is `None` for the existing table, a load, a
    /// statement or a rebuild.
    pub job_tag: Option<u64>,
}

/// A rewrite of some files: their rows are put in order, and cut into new files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    /// The files that it replaces.
    pub inputs: Vec<FileId>,
    /// The order of their rows.
    pub order: Order,
    /// The sizes of the new files.
    pub cut: Cut,
    /// How long after the start of its round it commits. Jobs that take no time commit first. The
    /// others commit in the order given, so one may have to wait for the one before it.
    pub commits_after: Micros,
    /// Whether it goes uncounted: it adds nothing to the rows rewritten, nor to the bill.
    pub is_free: bool,
    /// Any number, such as a level. It comes back with the new files, as [`Write::job_tag`].
    pub tag: u64,
}

impl Job {
    /// A job that joins `inputs` into the fewest files that hold them, unsorted and at once. Set
    /// its fields for anything else.
    pub fn new(inputs: Vec<FileId>) -> Self {
        Self {
            inputs,
            order: Order::Unsorted,
            cut: Cut::Fewest,
            commits_after: 0,
            is_free: false,
            tag: 0,
        }
    }
}

/// The order that a job puts rows in before it cuts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Order {
    /// The order in which the rows first arrived.
    Unsorted,
    /// The order of the table's key, which it must have.
    Key,
}

/// How a job cuts its rows into files. The files of one job are of equal size, to within a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cut {
    /// The fewest files of at most [`TableView::file_rows`] rows.
    Fewest,
    /// This many files, however large; or one for each row, if there are fewer rows.
    Files(u64),
}
