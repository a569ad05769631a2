//! The model's ways of writing rows, in terms of any engine's primitives.

use std::ops::Range;

use super::{Engine, Job, Measure, Piece, Reducer, Rows, oversize};
use crate::Result;
use crate::program::Node;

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
    /// Sorts `rows` into the fewest partitions that hold them.
    pub fn stream(rows: Rows, capacity: u64) -> Self {
        Self { sizes: sizes(cut(0..rows.count(), capacity)), rows }
    }
}

fn sizes(ranks: impl Iterator<Item = Range<u64>>) -> Vec<u64> {
    ranks.map(|ranks| ranks.end - ranks.start).collect()
}

/// Runs jobs of any size.
pub fn sort(
    engine: &mut dyn Engine,
    jobs: Vec<Job>,
    order: &[Node],
    measure: &Measure,
) -> Result<Vec<Piece>> {
    let (mut pieces, mut batch) = (Vec::new(), Vec::new());
    for job in jobs {
        if job.rows.count() <= engine.sort_capacity() {
            batch.push(job);
        } else {
            pieces.extend(engine.sort(std::mem::take(&mut batch), order, measure)?);
            pieces.extend(oversize::sort(engine, job, order, measure)?);
        }
    }
    pieces.extend(engine.sort(batch, order, measure)?);
    Ok(pieces)
}

/// A sorted write in `writers` streams, whose boundaries move forward until they split no key.
///
/// It first cuts as if none had to move, and then recuts only the pieces that this got wrong.
pub fn sorted(
    engine: &mut dyn Engine,
    rows: Rows,
    (writers, capacity): (u64, u64),
    order: &[Node],
    measure: &Measure,
) -> Result<Vec<Piece>> {
    if writers == 1 {
        return sort(engine, vec![Job::stream(rows, capacity)], order, measure);
    }
    let (count, key) = (rows.count(), &order[..order.len() - 1]);
    let mut extended = measure.clone();
    let (least, greatest) =
        (extended.add(Reducer::Ties(key.into())), extended.add(Reducer::Greatest(key.into())));
    let guess: Vec<Range<u64>> = unsorted(0..count, writers, capacity).collect();
    let mut pieces =
        sort(engine, vec![Job { rows, sizes: sizes(guess.iter().cloned()) }], order, &extended)?;

    // Where a boundary at the start of each piece ends up.
    let mut moved = vec![count; pieces.len() + 1];
    for at in (0..pieces.len()).rev() {
        let (ties, first_key) =
            pieces[at].record[least.clone()].split_last().expect("ties have a total");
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
    let ends: Vec<u64> =
        streams.flat_map(|stream| cut(stream, capacity)).map(|ranks| ranks.end).collect();

    for piece in &mut pieces {
        piece.record = piece.record[..measure.width()].into();
    }
    let (mut kept, mut jobs) = (Vec::new(), Vec::new());
    for (piece, ranks) in pieces.into_iter().zip(guess) {
        match sizes_within(ranks, &ends) {
            whole if whole.len() == 1 => kept.push(Some(piece)),
            sizes => {
                kept.extend(sizes.iter().map(|_| None));
                jobs.push(Job { rows: piece.rows, sizes });
            }
        }
    }
    let mut recut = sort(engine, jobs, order, measure)?.into_iter();
    let fragments = kept.into_iter().filter_map(|piece| piece.or_else(|| recut.next()));
    Ok(join(fragments, &ends, measure))
}

/// The lengths that the ascending `ends` divide `ranks` into.
pub(super) fn sizes_within(ranks: Range<u64>, ends: &[u64]) -> Vec<u64> {
    let inside = ends[ends.partition_point(|&end| end <= ranks.start)..]
        .iter()
        .take_while(|&&end| end < ranks.end);
    let mut start = ranks.start;
    inside.chain([&ranks.end]).map(|&end| end - std::mem::replace(&mut start, end)).collect()
}

/// Joins consecutive fragments into the pieces that finish at `ends`.
pub(super) fn join(
    fragments: impl IntoIterator<Item = Piece>,
    ends: &[u64],
    measure: &Measure,
) -> Vec<Piece> {
    let (mut pieces, mut rank) = (Vec::<Piece>::new(), 0);
    for fragment in fragments {
        let unfinished = pieces.len().checked_sub(1).filter(|&last| rank < ends[last]);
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
