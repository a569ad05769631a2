//! The model's ways of writing rows into partitions, in terms of any engine's primitives.
//!
//! A write puts its rows in order, and a row's rank is its position in that order. The ranks are
//! split evenly among the write's writers. Each writer's share, its stream, is cut into the fewest
//! partitions of at most `capacity` rows, all of nearly one size. For example, 10 rows from 2
//! writers at a capacity of 3 make partitions of 2, 3, 2 and 3 rows.
//!
//! An unsorted write is in order of id. A sorted write is in order of a key, and never splits the
//! rows of one key between two streams.

use std::ops::Range;

use super::{Engine, Job, Measure, Piece, Record, Reducer, Rewrite, Rows, batches, oversize};
use crate::Result;
use crate::expr::program::Node;

/// The most sets of rows that [`measure_all`] holds at once.
const SETS_PER_BATCH: u64 = 1 << 16;

/// Splits `range` into `parts` nearly equal parts, or into fewer if some would be empty.
fn split_evenly(range: Range<u64>, parts: u64) -> impl Iterator<Item = Range<u64>> {
    let length = range.end - range.start;
    let parts = parts.min(length);
    let start_of = move |part: u64| {
        range.start + (u128::from(part) * u128::from(length) / u128::from(parts)) as u64
    };
    (0..parts).map(move |part| start_of(part)..start_of(part + 1))
}

/// Cuts the ranks of a stream into the fewest partitions that hold them.
fn cut_stream(stream: Range<u64>, capacity: u64) -> impl Iterator<Item = Range<u64>> {
    let partitions = (stream.end - stream.start).div_ceil(capacity);
    split_evenly(stream, partitions)
}

/// The ids of each partition of an unsorted write.
pub fn unsorted(ids: Range<u64>, writers: u64, capacity: u64) -> impl Iterator<Item = Range<u64>> {
    split_evenly(ids, writers).flat_map(move |stream| cut_stream(stream, capacity))
}

/// How many partitions [`unsorted`] gives, worked out without listing them.
pub fn unsorted_count(rows: u64, writers: u64, capacity: u64) -> u64 {
    // Streams differ by at most one row.
    let short_rows = rows / writers;
    let long_streams = rows % writers;
    let short_streams = writers - long_streams;
    long_streams * (short_rows + 1).div_ceil(capacity)
        + short_streams * short_rows.div_ceil(capacity)
}

/// How many rows each partition of an unsorted write has.
pub fn sizes(rows: u64, writers: u64, capacity: u64) -> Vec<u64> {
    unsorted(0..rows, writers, capacity)
        .map(|ranks| ranks.end - ranks.start)
        .collect()
}

impl Job {
    /// A job that cuts `rows` into the fewest partitions that hold them.
    pub fn stream(rows: Rows, capacity: u64) -> Self {
        Self::streams(rows, 1, capacity)
    }

    /// A job that splits `rows` evenly among `writers`, and cuts the share of each into partitions.
    pub fn streams(rows: Rows, writers: u64, capacity: u64) -> Self {
        Self {
            sizes: sizes(rows.count(), writers, capacity),
            rows,
        }
    }
}

impl Piece {
    /// Takes in the rows of another piece. `measure` is what both were measured by.
    pub fn absorb(&mut self, other: Self, measure: &Measure) {
        self.rows.append(other.rows);
        measure.merge(&mut self.record, &other.record);
    }
}

/// Runs jobs of any size, and gives the pieces of each.
pub fn rewrite(engine: &mut dyn Engine, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Vec<Piece>>> {
    let piece_counts: Vec<usize> = jobs.iter().map(|job| job.sizes.len()).collect();

    let mut pieces = Vec::new();
    let mut batch = Vec::new();
    for job in jobs.into_iter().filter(|job| job.rows.count() > 0) {
        if job.rows.count() <= engine.max_job_rows() {
            batch.push(job);
        } else {
            // The jobs before this one run first, which keeps the pieces in order.
            pieces.extend(engine.rewrite(std::mem::take(&mut batch), how)?);
            pieces.extend(oversize::rewrite(engine, job, how)?);
        }
    }
    pieces.extend(engine.rewrite(batch, how)?);
    debug_assert_eq!(pieces.len(), piece_counts.iter().sum::<usize>());

    let mut pieces = pieces.into_iter();
    Ok(piece_counts
        .into_iter()
        .map(|count| pieces.by_ref().take(count).collect())
        .collect())
}

/// One write that is to be carried out.
pub struct Request {
    pub rows: Rows,
    /// How many streams the rows are split among.
    pub writers: u64,
}

/// The order that a write puts its rows in.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    /// The order to sort by, if the write is sorted.
    pub by_key: Option<&'a [Node]>,
    /// The order of ids, which is used if it is not.
    pub by_id: &'a [Node],
}

/// Carries out whole writes, sorted or not, and gives the partitions of each.
pub fn whole(
    engine: &mut dyn Engine,
    writes: Vec<Request>,
    capacity: u64,
    order: Order,
    measure: &Measure,
) -> Result<Vec<Vec<Piece>>> {
    if let Some(by_key) = order.by_key {
        return sorted(engine, writes, capacity, Rewrite::sort(by_key, measure));
    }

    let fresh_writes: Option<Vec<FreshWrite>> = writes
        .iter()
        .map(|write| {
            Some(FreshWrite {
                ids: write.rows.as_fresh()?,
                writers: write.writers,
            })
        })
        .collect();
    match fresh_writes {
        Some(fresh_writes) => write_fresh(engine, &fresh_writes, capacity, measure),
        None => rewrite(
            engine,
            even_jobs(writes, capacity),
            Rewrite::sort(order.by_id, measure),
        ),
    }
}

/// A job for each write, which splits its rows evenly among its writers.
fn even_jobs(writes: Vec<Request>, capacity: u64) -> Vec<Job> {
    writes
        .into_iter()
        .map(|write| Job::streams(write.rows, write.writers, capacity))
        .collect()
}

/// An unsorted write of consecutive ids that have never been stored.
struct FreshWrite {
    ids: Range<u64>,
    writers: u64,
}

/// Gives the partitions of each write. Their rows are in order already, so they are only measured,
/// and stay unstored.
fn write_fresh(
    engine: &mut dyn Engine,
    writes: &[FreshWrite],
    capacity: u64,
    measure: &Measure,
) -> Result<Vec<Vec<Piece>>> {
    let partitions =
        |write: &FreshWrite| unsorted(write.ids.clone(), write.writers, capacity).map(Rows::fresh);
    let mut records = measure_all(engine, writes.iter().flat_map(partitions), measure)?.into_iter();

    let mut written = Vec::with_capacity(writes.len());
    for write in writes {
        let measured = partitions(write).zip(&mut records);
        written.push(
            measured
                .map(|(rows, record)| Piece { rows, record })
                .collect(),
        );
    }
    Ok(written)
}

/// Gives a record for each of any number of sets of rows, without holding all the sets at once.
pub fn measure_all(
    engine: &mut dyn Engine,
    sets: impl Iterator<Item = Rows>,
    measure: &Measure,
) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for batch in batches(sets, SETS_PER_BATCH, |_| 1) {
        records.extend(engine.measure(&batch, measure, &[])?);
    }
    Ok(records)
}

/// Carries out sorted writes, and gives the partitions of each.
///
/// A boundary between two streams moves forward until it splits no key, but where the keys change
/// is known only after sorting. So this first guesses that no boundary moves, and cuts there. It
/// then cuts again only the guessed pieces that a true partition ends inside, and joins the
/// fragments.
pub fn sorted(
    engine: &mut dyn Engine,
    writes: Vec<Request>,
    capacity: u64,
    how: Rewrite,
) -> Result<Vec<Vec<Piece>>> {
    let writer_counts: Vec<u64> = writes.iter().map(|write| write.writers).collect();
    let guess_jobs = even_jobs(writes, capacity);
    if writer_counts.iter().all(|&writers| writers == 1) {
        // A single stream has no boundary to move.
        return rewrite(engine, guess_jobs, how);
    }

    // The order's last word only breaks ties, so it is no part of the key.
    let (_, key) = how.order.split_last().expect("an order has a word");
    let mut with_keys = how.measure.clone();
    let key_places = KeyPlaces {
        first_with_ties: with_keys.add(Reducer::Ties(key.into())),
        last: with_keys.add(Reducer::Greatest(key.into())),
    };
    let guesses = rewrite(
        engine,
        guess_jobs,
        Rewrite {
            measure: &with_keys,
            ..how
        },
    )?;

    let mut corrections = Vec::new();
    let mut recut_jobs = Vec::new();
    for (pieces, writers) in guesses.into_iter().zip(writer_counts) {
        let ends = true_ends(&pieces, writers, capacity, &key_places);
        corrections.push(Correction::plan(pieces, ends, how.measure, &mut recut_jobs));
    }

    let mut recut = rewrite(engine, recut_jobs, how)?.into_iter().flatten();
    let finish = |correction: Correction| correction.finish(&mut recut, how.measure);
    Ok(corrections.into_iter().map(finish).collect())
}

/// Where the record of a guessed piece has the keys at the piece's two ends.
struct KeyPlaces {
    /// The least key, followed by how many of the piece's rows have it.
    first_with_ties: Range<usize>,
    /// The greatest key.
    last: Range<usize>,
}

/// How the guessed pieces of one sorted write become its true partitions.
struct Correction {
    /// The write's fragments in order, none of which crosses the end of a partition. A guessed
    /// piece that is kept is here already, and `None` stands for a fragment that is still to be
    /// cut.
    fragments: Vec<Option<Piece>>,
    /// The rank at which each true partition ends.
    ends: Vec<u64>,
}

impl Correction {
    /// Keeps each guessed piece that lies within one partition, and adds a job to `recut_jobs` for
    /// each that does not.
    fn plan(
        guessed: Vec<Piece>,
        ends: Vec<u64>,
        measure: &Measure,
        recut_jobs: &mut Vec<Job>,
    ) -> Self {
        let mut fragments = Vec::new();
        let mut rank = 0;
        for Piece { rows, record } in guessed {
            let sizes = sizes_within(rank..rank + rows.count(), &ends);
            rank += rows.count();

            if sizes.len() == 1 {
                // Anything that was measured only for the guess is at the end of the record.
                let record = record[..measure.width()].into();
                fragments.push(Some(Piece { rows, record }));
            } else {
                fragments.resize(fragments.len() + sizes.len(), None);
                recut_jobs.push(Job { rows, sizes });
            }
        }
        Self { fragments, ends }
    }

    /// Takes the missing fragments from `recut`, which yields the pieces of the recut jobs in
    /// order, and joins all the fragments into partitions.
    fn finish(self, recut: &mut impl Iterator<Item = Piece>, measure: &Measure) -> Vec<Piece> {
        let fragments = self.fragments.into_iter().map(|kept| match kept {
            Some(piece) => piece,
            None => recut.next().expect("each missing fragment has been cut"),
        });
        join(fragments, &self.ends, measure)
    }
}

/// The ranks at which the partitions of a sorted write end, given the pieces that were cut on the
/// guess that no boundary moves.
fn true_ends(pieces: &[Piece], writers: u64, capacity: u64, key_places: &KeyPlaces) -> Vec<u64> {
    let rows = pieces.iter().map(|piece| piece.rows.count()).sum();
    let piece_ranks: Vec<Range<u64>> = unsorted(0..rows, writers, capacity).collect();
    debug_assert_eq!(piece_ranks.len(), pieces.len());

    // Every unmoved boundary is the start of a guessed piece, or the end of the write.
    let key_starts = next_key_starts(pieces, &piece_ranks, rows, key_places);
    let moved = |rank: u64| key_starts[piece_ranks.partition_point(|ranks| ranks.start < rank)];

    let streams = split_evenly(0..rows, writers).map(|even| moved(even.start)..moved(even.end));
    let partitions = streams.flat_map(|stream| cut_stream(stream, capacity));
    partitions.map(|ranks| ranks.end).collect()
}

/// For the start of each piece, the first rank from there on at which a new key starts, or `rows`
/// if there is none. One more entry, for the end of the last piece, is `rows`.
fn next_key_starts(
    pieces: &[Piece],
    piece_ranks: &[Range<u64>],
    rows: u64,
    key_places: &KeyPlaces,
) -> Vec<u64> {
    let mut key_starts = vec![rows; pieces.len() + 1];
    for index in (0..pieces.len()).rev() {
        let ranks = &piece_ranks[index];
        let first_with_ties = &pieces[index].record[key_places.first_with_ties.clone()];
        let (&ties, first_key) = first_with_ties.split_last().expect("ties have a total");
        let past_ties = ranks.start + ties as u64;
        let continues_key =
            index > 0 && pieces[index - 1].record[key_places.last.clone()] == *first_key;

        key_starts[index] = if !continues_key {
            ranks.start
        } else if past_ties == ranks.end {
            // The key fills this piece, and may go on into the next.
            key_starts[index + 1]
        } else {
            past_ties
        };
    }
    key_starts
}

/// The lengths of the parts that the ascending `ends` divide `ranks` into.
pub(super) fn sizes_within(ranks: Range<u64>, ends: &[u64]) -> Vec<u64> {
    let first_inside = ends.partition_point(|&end| end <= ranks.start);

    let mut sizes = Vec::new();
    let mut start = ranks.start;
    for &end in ends[first_inside..]
        .iter()
        .take_while(|&&end| end < ranks.end)
    {
        sizes.push(end - start);
        start = end;
    }
    sizes.push(ranks.end - start);
    sizes
}

/// Joins consecutive fragments into the pieces that finish at the ranks `ends`. No fragment may
/// cross one of those.
pub(super) fn join(
    fragments: impl IntoIterator<Item = Piece>,
    ends: &[u64],
    measure: &Measure,
) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    let mut rank = 0;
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
        debug_assert!(
            rank <= ends[pieces.len() - 1],
            "a fragment crosses the end of a piece"
        );
    }
    debug_assert_eq!(pieces.len(), ends.len());
    pieces
}
