//! Reduces runs of rows to records: the least and greatest values, and the totals, that a
//! [`Measure`] asks for. The twin of `shaders/rows_measure.wgsl`.

use rayon::prelude::*;

use super::source::{Row, Source, total_rows};
use crate::engine::{Measure, Record, Reducer};
use crate::expr::program::lanes::{BATCH, Evaluator, Lane, Routine, vectorised, with_lanes};
use crate::{Progress, Result};

/// A source with more rows than this is halved between threads.
const MAX_TASK_ROWS: usize = 1 << 18;
/// Small sources go to one thread until they have about this many rows together. Waking another
/// thread costs more than a few thousand rows do.
const MIN_TASK_ROWS: usize = 16 * BATCH;

/// Takes one measure of any rows.
pub struct Measurer<'a> {
    pub measure: &'a Measure,
    /// The routine whose outputs are the measure's nodes.
    pub routine: &'a Routine,
    pub uniforms: &'a [i64],
    pub progress: &'a Progress,
}

impl Measurer<'_> {
    /// Makes a record for each source, in parallel.
    pub fn measure_each<R: Row>(&self, sources: Vec<Source<R>>) -> Result<Vec<Record>> {
        let rows = total_rows(&sources);
        let sources_per_task = (MIN_TASK_ROWS * sources.len()).div_ceil(rows.max(1)).max(1);

        sources
            .into_par_iter()
            .with_min_len(sources_per_task)
            .map_init(
                || self.evaluator(),
                |evaluator, source| self.measure_one(evaluator, &source),
            )
            .collect()
    }

    fn evaluator(&self) -> Evaluator<'_> {
        self.routine.evaluator(self.uniforms)
    }

    /// Makes the record of one source.
    fn measure_one<R: Row>(&self, evaluator: &mut Evaluator, source: &Source<R>) -> Result<Record> {
        if source.len() > MAX_TASK_ROWS {
            return self.measure_halves(evaluator, source);
        }

        let mut record = self.measure.empty();
        for batch in source.batches() {
            evaluator.run(&batch.inputs(), batch.len());
            reduce_batch(self.measure, evaluator, batch.len(), &mut record);
        }
        self.progress.check()?;
        Ok(record)
    }

    /// Makes the record of a large source by measuring its halves in parallel.
    fn measure_halves<R: Row>(
        &self,
        evaluator: &mut Evaluator,
        source: &Source<R>,
    ) -> Result<Record> {
        let rows = source.len();
        let (first, second) = rayon::join(
            || self.measure_one(evaluator, &source.slice(0..rows / 2)),
            || self.measure_one(&mut self.evaluator(), &source.slice(rows / 2..rows)),
        );

        let mut record = first?;
        self.measure.merge(&mut record, &second?);
        Ok(record)
    }
}

vectorised! {
    /// Takes the batch of `rows` rows that `evaluator` has just computed into `record`.
    fn reduce_batch(measure: &Measure, evaluator: &Evaluator, rows: usize, record: &mut [i64]) {
        // The nodes of each reducer follow those of the one before among the outputs.
        let mut first_output = 0;
        for (reducer, place) in measure.reducers() {
            reduce(reducer, evaluator, first_output, rows, &mut record[place]);
            first_output += reducer.nodes().len();
        }
    }
}

/// Takes a batch into one reducer's `result`. The reducer's nodes start at `first_output`.
#[inline(always)]
fn reduce(
    reducer: &Reducer,
    evaluator: &Evaluator,
    first_output: usize,
    rows: usize,
    result: &mut [i64],
) {
    match reducer {
        Reducer::Sum(_) => {
            result[0] += with_lanes!(evaluator.output(first_output), |values| sum(values));
        }
        Reducer::Least(words) if words.len() == 1 => {
            let found = with_lanes!(evaluator.output(first_output), |values| least(values));
            result[0] = result[0].min(found);
        }
        Reducer::Greatest(words) if words.len() == 1 => {
            let found = with_lanes!(evaluator.output(first_output), |values| greatest(values));
            result[0] = result[0].max(found);
        }
        _ => reduce_tuple(reducer, evaluator, first_output, rows, result),
    }
}

/// Takes a batch into `result`, which holds the best tuple so far (the least or the greatest) and
/// then, if the reducer counts ties, how many rows have that tuple.
///
/// It goes word by word, among the rows that still tie. Most batches lose on the first word.
#[inline(always)]
fn reduce_tuple(
    reducer: &Reducer,
    evaluator: &Evaluator,
    first_output: usize,
    rows: usize,
    result: &mut [i64],
) {
    let words = reducer.tuple().len();
    let wants_greatest = reducer.is_greatest();
    // This is 1 for each row that has been best in every word so far. Before the first, all are.
    let mut tied: Option<[u32; BATCH]> = None;
    let mut batch_wins = false;

    for (word, best) in result[..words].iter_mut().enumerate() {
        with_lanes!(evaluator.output(first_output + word), |values| {
            let found = best_among(values, tied.as_ref(), wants_greatest);
            let batch_loses = !batch_wins && found != *best && (found > *best) != wants_greatest;
            if batch_loses {
                return;
            }

            batch_wins |= found != *best;
            *best = found;
            keep_equal(tied.get_or_insert([1; BATCH]), values, found);
        });
    }

    if reducer.totals() {
        let ties_in_batch = tied.map_or(rows as i64, |tied| sum(&tied[..rows]));
        let earlier_ties = if batch_wins { 0 } else { result[words] };
        result[words] = ties_in_batch + earlier_ties;
    }
}

/// Clears the flag in `tied` of each row whose value is not `wanted`.
#[inline(always)]
fn keep_equal<T: Lane>(tied: &mut [u32], values: &[T], wanted: i64) {
    for (tied, &value) in tied.iter_mut().zip(values) {
        *tied &= u32::from(value == T::wrap(wanted));
    }
}

/// The least or the greatest value of the rows that are flagged in `tied`, or with no flags, of all.
#[inline(always)]
fn best_among<T: Lane>(values: &[T], tied: Option<&[u32; BATCH]>, wants_greatest: bool) -> i64 {
    // Rows that are out of the running count as the worst value, which takes no branch.
    let best_of_tied = |tied: &[u32; BATCH], worst: T, better: fn(T, T) -> T| {
        let flagged = values.iter().zip(tied);
        let candidates = flagged.map(|(&value, &tied)| if tied != 0 { value } else { worst });
        candidates.fold(worst, better)
    };

    match tied {
        None if wants_greatest => greatest(values),
        None => least(values),
        Some(tied) if wants_greatest => best_of_tied(tied, T::MIN, T::max).into(),
        Some(tied) => best_of_tied(tied, T::MAX, T::min).into(),
    }
}

#[inline(always)]
fn least<T: Lane>(values: &[T]) -> i64 {
    values.iter().copied().fold(T::MAX, T::min).into()
}

#[inline(always)]
fn greatest<T: Lane>(values: &[T]) -> i64 {
    values.iter().copied().fold(T::MIN, T::max).into()
}

/// Adds up one batch of values from 0 to 65,535, for which 32-bit lanes are enough.
#[inline(always)]
fn sum<T: Lane>(values: &[T]) -> i64 {
    values
        .iter()
        .map(|&value| value.into() as u32)
        .fold(0u32, u32::wrapping_add)
        .into()
}
