//! Reduces rows to records. The twin of `shaders/rows_measure.wgsl`.

use rayon::prelude::*;

use super::source::{Row, Source};
use crate::engine::{Measure, Record, Reducer};
use crate::expr::program::lanes::{BATCH, Evaluator, Lane, Routine, vectorised, with_lanes};
use crate::{Progress, Result};

/// Rows that one thread takes at a time.
const TASK_ROWS: usize = 1 << 18;

pub struct Measurer<'a> {
    pub measure: &'a Measure,
    /// Outputs the measure's nodes.
    pub plan: &'a Routine,
    pub uniforms: &'a [i64],
    pub progress: &'a Progress,
}

impl Measurer<'_> {
    pub fn each<R: Row>(&self, sources: Vec<Source<R>>) -> Result<Vec<Record>> {
        let rows: usize = sources.iter().map(Source::len).sum();
        // Waking another thread costs more than a few thousand rows do.
        let together = (16 * BATCH * sources.len()).div_ceil(rows.max(1)).max(1);
        let sources = sources.into_par_iter().with_min_len(together);
        sources
            .map_init(
                || self.plan.evaluator(self.uniforms),
                |evaluator, source| self.one(evaluator, &source),
            )
            .collect()
    }

    fn one<R: Row>(&self, evaluator: &mut Evaluator, source: &Source<R>) -> Result<Record> {
        let rows = source.len();
        if rows > TASK_ROWS {
            let (first, second) = rayon::join(
                || self.one(evaluator, &source.slice(0..rows / 2)),
                || {
                    self.one(
                        &mut self.plan.evaluator(self.uniforms),
                        &source.slice(rows / 2..rows),
                    )
                },
            );
            let mut record = first?;
            self.measure.merge(&mut record, &second?);
            return Ok(record);
        }
        let mut record = self.measure.empty();
        for batch in source.batches() {
            evaluator.run(&batch.inputs(), batch.len());
            reduce(self.measure, evaluator, batch.len(), &mut record);
        }
        self.progress.check()?;
        Ok(record)
    }
}

vectorised! {
fn reduce(measure: &Measure, evaluator: &Evaluator, rows: usize, record: &mut [i64]) {
    let mut output = 0;
    for (reducer, place) in measure.reducers() {
        let best = &mut record[place];
        match reducer {
            Reducer::Sum(_) => best[0] += with_lanes!(evaluator.output(output), |values| sum(values)),
            Reducer::Least(words) if words.len() == 1 => {
                best[0] = best[0].min(with_lanes!(evaluator.output(output), |values| extreme(values, None, false)));
            }
            Reducer::Greatest(words) if words.len() == 1 => {
                best[0] = best[0].max(with_lanes!(evaluator.output(output), |values| extreme(values, None, true)));
            }
            _ => reduce_tuple(reducer, evaluator, output, rows, best),
        }
        output += reducer.nodes().len();
    }
}
}

/// Word by word, among the rows that still tie; most batches lose on the first word.
#[inline(always)]
fn reduce_tuple(
    reducer: &Reducer,
    evaluator: &Evaluator,
    output: usize,
    rows: usize,
    best: &mut [i64],
) {
    let (words, greatest) = (reducer.tuple().len(), reducer.is_greatest());
    let mut tied: Option<[u32; BATCH]> = None;
    let mut beaten = false;
    for (word, best) in best[..words].iter_mut().enumerate() {
        with_lanes!(evaluator.output(output + word), |values| {
            let found = extreme(values, tied.as_ref(), greatest);
            if !beaten && found != *best && (found > *best) != greatest {
                return;
            }
            beaten |= found != *best;
            *best = found;
            keep_equal(tied.get_or_insert([1; BATCH]), values, found);
        });
    }
    if reducer.totals() {
        let ties = tied.map_or(rows as i64, |tied| sum(&tied[..rows]));
        best[words] = ties + if beaten { 0 } else { best[words] };
    }
}

#[inline(always)]
fn keep_equal<T: Lane>(tied: &mut [u32], values: &[T], found: i64) {
    tied.iter_mut()
        .zip(values)
        .for_each(|(tied, &value)| *tied &= u32::from(value == T::wrap(found)));
}

#[inline(always)]
fn extreme<T: Lane>(values: &[T], among: Option<&[u32; BATCH]>, greatest: bool) -> i64 {
    let masked = |among: &'_ [u32; BATCH], other: T, pick: fn(T, T) -> T| {
        let candidates = values
            .iter()
            .zip(among)
            .map(|(&value, &tied)| if tied != 0 { value } else { other });
        candidates.fold(other, pick)
    };
    let found = match (among, greatest) {
        (None, true) => values.iter().copied().fold(T::MIN, T::max),
        (None, false) => values.iter().copied().fold(T::MAX, T::min),
        (Some(among), true) => masked(among, T::MIN, T::max),
        (Some(among), false) => masked(among, T::MAX, T::min),
    };
    found.into()
}

#[inline(always)]
fn sum<T: Lane>(values: &[T]) -> i64 {
    values
        .iter()
        .map(|&value| value.into() as u32)
        .fold(0u32, u32::wrapping_add)
        .into()
}
