//! The model's ways of writing rows, in terms of any engine's primitives.

use std::ops::Range;

use super::pager::batches;
use super::{Engine, Job, Measure, Piece, Record, Reducer, Rewrite, Rows, oversize};
use crate::Result;
use crate::expr::program::Node;

/// `range` in `parts` nearly equal, non-empty parts.
fn split(range: Range<u64>, parts: u64) -> impl Iterator<Item = Range<u64>> {
    let length = range.end - range.start;
    let parts = parts.min(length);
    let at = move |part: u64| {
        range.start + (u128::from(part) * u128::from(length) / u128::from(parts)) as u64
    };
    (0..parts).map(move |part| at(part)..at(part + 1))
}

/// The ranks of the fewest partitions that hold a stream of rows.
fn cut(stream: Range<u64>, capacity: u64) -> impl Iterator<Item = Range<u64>> {
    let partitions = (stream.end - stream.start).div_ceil(capacity);
    split(stream, partitions)
}

/// The ids of each partition of an unsorted write.
pub fn unsorted(ids: Range<u64>, writers: u64, capacity: u64) -> impl Iterator<Item = Range<u64>> {
    split(ids, writers).flat_map(move |share| cut(share, capacity))
}

/// How many partitions [`unsorted`] gives.
pub fn unsorted_count(rows: u64, writers: u64, capacity: u64) -> u64 {
    let (share, larger) = (rows / writers, rows % writers);
    larger * (share + 1).div_ceil(capacity) + (writers - larger) * share.div_ceil(capacity)
}

impl Job {
    /// Cuts `rows` into the fewest partitions that hold them.
    pub fn stream(rows: Rows, capacity: u64) -> Self {
        Self::streams(rows, 1, capacity)
    }

    /// Splits `rows` evenly among `writers`, and cuts the share of each.
    pub fn streams(rows: Rows, writers: u64, capacity: u64) -> Self {
        Self {
            sizes: sizes(rows.count(), writers, capacity),
            rows,
        }
    }
}

pub fn sizes(rows: u64, writers: u64, capacity: u64) -> Vec<u64> {
    unsorted(0..rows, writers, capacity)
        .map(|ranks| ranks.end - ranks.start)
        .collect()
}

/// Runs jobs of any size, and gives the pieces of each.
pub fn rewrite(engine: &mut dyn Engine, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Vec<Piece>>> {
    let counts: Vec<usize> = jobs.iter().map(|job| job.sizes.len()).collect();
    let (mut pieces, mut batch) = (Vec::new(), Vec::new());
    for job in jobs.into_iter().filter(|job| job.rows.count() > 0) {
        if job.rows.count() <= engine.max_job_rows() {
            batch.push(job);
        } else {
            pieces.extend(engine.rewrite(std::mem::take(&mut batch), how)?);
            pieces.extend(oversize::rewrite(engine, job, how)?);
        }
    }
    pieces.extend(engine.rewrite(batch, how)?);
    let mut pieces = pieces.into_iter();
    Ok(counts
        .into_iter()
        .map(|count| pieces.by_ref().take(count).collect())
        .collect())
}

/// Writes each set of rows through its number of writers: sorted by `order`, or else in id order.
pub fn whole(
    engine: &mut dyn Engine,
    writes: Vec<(Rows, u64)>,
    capacity: u64,
    (order, by_id): (Option<&[Node]>, &[Node]),
    measure: &Measure,
) -> Result<Vec<Vec<Piece>>> {
    if let Some(order) = order {
        return sorted(engine, writes, capacity, Rewrite::sort(order, measure));
    }
    let fresh = writes
        .iter()
        .map(|(rows, writers)| Some((rows.as_fresh()?, *writers)));
    let Some(fresh) = fresh.collect::<Option<Vec<_>>>() else {
        let jobs = writes
            .into_iter()
            .map(|(rows, writers)| Job::streams(rows, writers, capacity));
        return rewrite(engine, jobs.collect(), Rewrite::sort(by_id, measure));
    };
    // Consecutive ids are in order already, and stay unstored.
    let partitions = |(ids, writers): &(Range<u64>, u64)| {
        unsorted(ids.clone(), *writers, capacity).map(Rows::fresh)
    };
    let mut records = measure_all(engine, fresh.iter().flat_map(partitions), measure)?.into_iter();
    let pieces = |write| {
        partitions(write)
            .zip(&mut records)
            .map(|(rows, record)| Piece { rows, record })
            .collect()
    };
    Ok(fresh.iter().map(pieces).collect())
}

/// Measures any number of sets, without holding them all.
pub fn measure_all(
    engine: &mut dyn Engine,
    sets: impl Iterator<Item = Rows>,
    measure: &Measure,
) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for sets in batches(sets, 1 << 16, |_| 1) {
        records.extend(engine.measure(&sets, measure, &[])?);
    }
    Ok(records)
}

/// Sorted writes, each in its number of streams, whose boundaries move forward until they split no
/// key. It first cuts as if none had to move, and then recuts only the pieces that this got wrong.
pub fn sorted(
    engine: &mut dyn Engine,
    writes: Vec<(Rows, u64)>,
    capacity: u64,
    how: Rewrite,
) -> Result<Vec<Vec<Piece>>> {
    let writers: Vec<u64> = writes.iter().map(|&(_, writers)| writers).collect();
    let guesses = writes
        .into_iter()
        .map(|(rows, writers)| Job::streams(rows, writers, capacity))
        .collect();
    if writers.iter().all(|&writers| writers == 1) {
        return rewrite(engine, guesses, how);
    }
    let (key, mut extended) = (&how.order[..how.order.len() - 1], how.measure.clone());
    let key_places =
        [Reducer::Ties(key.into()), Reducer::Greatest(key.into())].map(|end| extended.add(end));
    let guessed = rewrite(
        engine,
        guesses,
        Rewrite {
            measure: &extended,
            ..how
        },
    )?;

    let (mut plans, mut jobs) = (Vec::new(), Vec::new());
    for (pieces, writers) in guessed.into_iter().zip(writers) {
        let (ends, mut kept, mut rank) = (
            true_ends(&pieces, writers, capacity, &key_places),
            Vec::new(),
            0,
        );
        for Piece { rows, record } in pieces {
            let sizes = sizes_within(rank..rank + rows.count(), &ends);
            rank += rows.count();
            if sizes.len() == 1 {
                kept.push(Some(Piece {
                    rows,
                    record: record[..how.measure.width()].into(),
                }));
            } else {
                kept.extend(sizes.iter().map(|_| None));
                jobs.push(Job { rows, sizes });
            }
        }
        plans.push((kept, ends));
    }
    let mut recut = rewrite(engine, jobs, how)?.into_iter().flatten();
    let finish = |(kept, ends): (Vec<Option<Piece>>, Vec<u64>)| {
        join(
            kept.into_iter()
                .filter_map(|piece| piece.or_else(|| recut.next())),
            &ends,
            how.measure,
        )
    };
    Ok(plans.into_iter().map(finish).collect())
}

/// Where the partitions of a sorted write end, given pieces that were cut at unmoved boundaries.
fn true_ends(
    pieces: &[Piece],
    writers: u64,
    capacity: u64,
    [least, greatest]: &[Range<usize>; 2],
) -> Vec<u64> {
    let count = pieces.iter().map(|piece| piece.rows.count()).sum();
    let guess: Vec<Range<u64>> = unsorted(0..count, writers, capacity).collect();
    // Where a boundary at the start of each piece ends up.
    let mut moved = vec![count; pieces.len() + 1];
    for at in (0..pieces.len()).rev() {
        let (ties, first_key) = pieces[at].record[least.clone()]
            .split_last()
            .expect("ties have a total");
        let splits_key = at > 0 && pieces[at - 1].record[greatest.clone()] == *first_key;
        let past_ties = guess[at].start + *ties as u64;
        moved[at] = match splits_key {
            false => guess[at].start,
            true if past_ties == guess[at].end => moved[at + 1],
            true => past_ties,
        };
    }
    let move_on = |rank: u64| moved[guess.partition_point(|ranks| ranks.start < rank)];
    let streams = split(0..count, writers).map(|stream| move_on(stream.start)..move_on(stream.end));
    streams
        .flat_map(|stream| cut(stream, capacity))
        .map(|ranks| ranks.end)
        .collect()
}

/// The lengths that the ascending `ends` divide `ranks` into.
pub(super) fn sizes_within(ranks: Range<u64>, ends: &[u64]) -> Vec<u64> {
    let inside = ends[ends.partition_point(|&end| end <= ranks.start)..]
        .iter()
        .take_while(|&&end| end < ranks.end);
    let mut start = ranks.start;
    inside
        .chain([&ranks.end])
        .map(|&end| end - std::mem::replace(&mut start, end))
        .collect()
}

/// Joins consecutive fragments into the pieces that finish at `ends`.
pub(super) fn join(
    fragments: impl IntoIterator<Item = Piece>,
    ends: &[u64],
    measure: &Measure,
) -> Vec<Piece> {
    let (mut pieces, mut rank) = (Vec::<Piece>::new(), 0);
    for fragment in fragments {
        let unfinished = pieces
            .len()
            .checked_sub(1)
            .filter(|&last| rank < ends[last]);
        rank += fragment.rows.count();
        match unfinished {
            Some(last) => pieces[last].absorb(fragment, measure),
            None => pieces.push(fragment),
        }
    }
    pieces
}

impl Piece {
    pub fn absorb(&mut self, other: Self, measure: &Measure) {
        self.rows.append(other.rows);
        measure.merge(&mut self.record, &other.record);
    }
}
