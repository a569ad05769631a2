//! Rewrites a job of more rows than an engine takes at once, in two passes through that engine.
//!
//! The first pass splits the job into chunks that the engine can take, and cuts each chunk into
//! runs. A run is a short piece, so the runs of one chunk follow each other in the job's order.
//!
//! The second pass takes runs in order of their least row, as many at a time as the engine can
//! sort. A run that ends before the next waiting run starts has no row that a waiting one could
//! precede. So such runs say how many of the rows in hand have found their final rank. Those rows
//! are cut off as fragments of the job's pieces, and the rest are held over for the next round.

use std::iter::Peekable;
use std::ops::Range;
use std::vec;

use super::write::{join, sizes_within};
use super::{Engine, Job, Measure, Piece, Reducer, Rewrite, Rows};
use crate::Result;

/// A round has room for this many runs from every chunk. At most one run of each chunk is partly
/// final, so no more than one part in this many of a round is held over.
const RUNS_PER_CHUNK_IN_ROUND: u64 = 16;

/// Does what [`Engine::rewrite`] does, for one job of any size.
pub fn rewrite(engine: &mut dyn Engine, job: Job, how: Rewrite) -> Result<Vec<Piece>> {
    let piece_ends = running_totals(&job.sizes);

    // Rows pass through the engine more than once, and must change only once. So they stay as they
    // are until they have been sorted.
    let sort_only = Rewrite { change: &[], ..how };
    let runs = Runs::cut(engine, job.rows, sort_only)?;
    let mut fragments = merge_runs(engine, runs, &piece_ends, sort_only)?;

    if !how.change.is_empty() {
        let capacity = engine.max_job_rows();
        let jobs = fragments
            .into_iter()
            .map(|fragment| Job::stream(fragment.rows, capacity));
        fragments = engine.rewrite(jobs.collect(), how)?;
    }
    Ok(join(fragments, &piece_ends, how.measure))
}

/// Where each piece ends, if pieces of these sizes lie end to end.
fn running_totals(sizes: &[u64]) -> Vec<u64> {
    let mut totals = Vec::with_capacity(sizes.len());
    let mut total = 0;
    for size in sizes {
        total += size;
        totals.push(total);
    }
    totals
}

/// Where a run ends in the job's order, and how long it is. These sort by where they end.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RunEnd {
    greatest: Vec<i64>,
    rows: u64,
}

/// The runs that the first pass made, as the second works through them.
struct Runs {
    /// The runs that have not been taken, in order of their least row.
    waiting: Peekable<vec::IntoIter<Piece>>,
    /// Where a run's record has its least row.
    least_place: Range<usize>,
    /// The ends of the runs that have not been counted as final, in ascending order.
    ends: Peekable<vec::IntoIter<RunEnd>>,
    /// The rows of the whole job.
    total_rows: u64,
}

impl Runs {
    /// The first pass, which cuts `rows` into runs and measures where each starts and ends.
    fn cut(engine: &mut dyn Engine, rows: Rows, how: Rewrite) -> Result<Self> {
        let capacity = engine.max_job_rows();
        let total_rows = rows.count();
        let chunk_count = total_rows.div_ceil(capacity);
        let run_rows = (capacity / (RUNS_PER_CHUNK_IN_ROUND * chunk_count)).max(1);

        let mut extent = Measure::default();
        let least_place = extent.add(Reducer::Least(how.order.into()));
        let greatest_place = extent.add(Reducer::Greatest(how.order.into()));
        let jobs = rows
            .chunks(capacity)
            .into_iter()
            .map(|chunk| Job::stream(chunk, run_rows));
        let mut runs = engine.rewrite(
            jobs.collect(),
            Rewrite {
                measure: &extent,
                ..how
            },
        )?;

        let end_of = |run: &Piece| RunEnd {
            greatest: run.record[greatest_place.clone()].to_vec(),
            rows: run.rows.count(),
        };
        let mut ends: Vec<RunEnd> = runs.iter().map(end_of).collect();
        ends.sort_unstable();
        runs.sort_unstable_by(|a, b| {
            a.record[least_place.clone()].cmp(&b.record[least_place.clone()])
        });

        Ok(Self {
            waiting: runs.into_iter().peekable(),
            least_place,
            ends: ends.into_iter().peekable(),
            total_rows,
        })
    }

    /// Moves waiting runs into `held`, for as long as it stays within `capacity` rows.
    fn top_up(&mut self, held: &mut Rows, capacity: u64) {
        while let Some(run) = self
            .waiting
            .next_if(|run| held.count() + run.rows.count() <= capacity)
        {
            held.append(run.rows);
        }
    }

    /// Counts the rows of the runs that end before the first waiting run starts, leaving out those
    /// that an earlier call counted. At least so many of the least rows in hand are final.
    fn count_newly_final(&mut self) -> u64 {
        let next_start = self
            .waiting
            .peek()
            .map(|run| &run.record[self.least_place.clone()]);
        let is_passed = |end: &RunEnd| next_start.is_none_or(|start| end.greatest[..] < *start);

        let mut rows = 0;
        while let Some(end) = self.ends.next_if(is_passed) {
            rows += end.rows;
        }
        rows
    }
}

/// The second pass. It gives all the rows in order, as fragments that cross none of `piece_ends`.
fn merge_runs(
    engine: &mut dyn Engine,
    mut runs: Runs,
    piece_ends: &[u64],
    how: Rewrite,
) -> Result<Vec<Piece>> {
    let capacity = engine.max_job_rows();
    let mut fragments = Vec::new();
    let mut held = Rows::default();
    let mut rows_done = 0;

    while rows_done < runs.total_rows {
        runs.top_up(&mut held, capacity);
        let final_rows = runs.count_newly_final();
        debug_assert!(final_rows > 0, "every round must make progress");

        // The rows that are not final make one more piece, which is held over.
        let mut sizes = sizes_within(rows_done..rows_done + final_rows, piece_ends);
        let rows_held_over = held.count() - final_rows;
        if rows_held_over > 0 {
            sizes.push(rows_held_over);
        }

        let job = Job {
            rows: std::mem::take(&mut held),
            sizes,
        };
        let mut pieces = engine.rewrite(vec![job], how)?;
        if rows_held_over > 0 {
            held = pieces.pop().expect("there is a piece for each size").rows;
        }
        fragments.extend(pieces);
        rows_done += final_rows;
    }

    debug_assert_eq!(held.count(), 0, "every row must reach a fragment");
    Ok(fragments)
}
