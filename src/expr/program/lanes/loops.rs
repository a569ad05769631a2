//! The loop of each operation. They are inlined into the evaluator, once for each instruction set.
//!
//! Each fills `out`, a lane for each row, from the same lanes of its operands. Most work on chunks of
//! a fixed length, which the compiler turns into whole vectors with no odd lanes left over.

use super::routine::Step;
use super::{CHUNK, Input, Lane};
use crate::expr::program::op::{half_streams, join_halves};
use crate::expr::program::{Binary, Interval, hash32, permute32};

/// The whole numbers that fit the stored bits of a double's mantissa.
pub const EXACT_IN_DOUBLE: Interval = Interval::new(0, (1 << 52) - 1);
/// The loop of look-ups is unrolled this many times.
const LOOK_UPS_TOGETHER: usize = 8;

/// The least and the greatest of `values`.
#[inline(always)]
pub fn extremes<T: Lane>(values: &[T]) -> (i64, i64) {
    let widen = |(low, high): (T, T), &value: &T| (low.min(value), high.max(value));
    let (low, high) = values.iter().fold((T::MAX, T::MIN), widen);
    (low.into(), high.into())
}

/// Copies the values that `input` has for `rows` rows, and pads the lanes that are left.
#[inline(always)]
pub fn load<T: Lane>(out: &mut [T], input: Input, rows: usize) {
    let (real, padding) = out.split_at_mut(rows.min(out.len()));
    match input {
        Input::Uniform(value) => real.fill(T::wrap(value)),
        Input::Counting(first) => {
            // With an open range, `for_each` makes a plain counted loop, which `for` need not.
            let numbered = real.iter_mut().zip(0u32..);
            numbered.for_each(|(out, row)| *out = T::wrap(first + i64::from(row)));
        }
        Input::Narrow(values) => {
            for (out, &value) in real.iter_mut().zip(values) {
                *out = T::wrap(value.into());
            }
        }
        Input::Wide(values) => {
            for (out, &value) in real.iter_mut().zip(values) {
                *out = T::wrap(value);
            }
        }
        Input::Strided(values, stride) => {
            for (row, out) in real.iter_mut().enumerate() {
                *out = T::wrap(values[row * stride]);
            }
        }
    }

    // A real row's value keeps the spare lanes inside every node's range.
    padding.fill(real[0]);
}

/// Chunk number `index` of an operand, or its only chunk if it has one value for all rows.
#[inline(always)]
fn chunk<T>(values: &[T], index: usize) -> &[T; CHUNK] {
    let chunks = values.as_chunks().0;
    &chunks[index.min(chunks.len() - 1)]
}

/// Computes `function(value)` in each lane.
#[inline(always)]
fn map<T: Lane, A: Lane>(out: &mut [T], values: &[A], function: impl Fn(i64) -> i64) {
    let out_chunks = out.as_chunks_mut::<CHUNK>().0;
    let value_chunks = values.as_chunks::<CHUNK>().0;
    for (out, values) in out_chunks.iter_mut().zip(value_chunks) {
        for lane in 0..CHUNK {
            out[lane] = T::wrap(function(values[lane].into()));
        }
    }
}

/// Computes [`hash32`] in each lane.
#[inline(always)]
pub fn hash_narrow<T: Lane, A: Lane>(out: &mut [T], counters: &[A], stream: u64) {
    map(out, counters, |counter| hash32(stream, counter).into());
}

/// Computes [`hash64`](crate::program::hash64) in each lane. Each half of the hash takes a separate
/// pass, so that it fills whole vectors with 32-bit lanes.
#[inline(always)]
pub fn hash_wide<T: Lane, A: Lane>(out: &mut [T], counters: &[A], stream: u64) {
    let mut halves = [[0u32; CHUNK]; 2];
    let out_chunks = out.as_chunks_mut::<CHUNK>().0;
    let counter_chunks = counters.as_chunks::<CHUNK>().0;
    for (out, counters) in out_chunks.iter_mut().zip(counter_chunks) {
        for (half, stream) in halves.iter_mut().zip(half_streams(stream)) {
            map(half, counters, |counter| hash32(stream, counter).into());
        }
        for lane in 0..CHUNK {
            out[lane] = T::wrap(join_halves([halves[0][lane], halves[1][lane]]));
        }
    }
}

/// Computes [`permute32`] in each lane.
#[inline(always)]
pub fn permute<T: Lane, A: Lane>(out: &mut [T], counters: &[A], stream: u64) {
    map(out, counters, |counter| permute32(stream, counter).into());
}

/// Computes [`Step::search`] in each lane.
#[inline(always)]
pub fn search<T: Lane, A: Lane>(out: &mut [T], values: &[A], step: &Step) {
    map(
        out,
        values,
        #[inline(always)]
        |value| step.search(value),
    );
}

/// Computes `table[index]` in each lane. Vector gathers are no faster than plain loads, so this
/// stays out of the vectorised code.
#[inline(never)]
pub fn look_up<T: Lane, A: Lane>(out: &mut [T], indices: &[A], table: &[i64]) {
    let out_chunks = out.as_chunks_mut::<LOOK_UPS_TOGETHER>().0;
    let index_chunks = indices.as_chunks::<LOOK_UPS_TOGETHER>().0;
    for (out, indices) in out_chunks.iter_mut().zip(index_chunks) {
        for lane in 0..LOOK_UPS_TOGETHER {
            out[lane] = T::wrap(table[indices[lane].into() as usize]);
        }
    }
}

/// Computes `function(left, right) + bias` in each lane.
#[inline(always)]
fn combine<T: Lane, A: Lane, B: Lane>(
    out: &mut [T],
    left: &[A],
    right: &[B],
    bias: i64,
    function: impl Fn(i64, i64) -> i64,
) {
    for (index, out) in out.as_chunks_mut::<CHUNK>().0.iter_mut().enumerate() {
        let left = chunk(left, index);
        let right = chunk(right, index);
        for lane in 0..CHUNK {
            out[lane] = T::wrap(function(left[lane].into(), right[lane].into()).wrapping_add(bias));
        }
    }
}

/// Computes `(left op right) + bias` in each lane.
#[inline(always)]
pub fn binary<T: Lane, A: Lane, B: Lane>(
    out: &mut [T],
    op: Binary,
    left: &[A],
    right: &[B],
    bias: i64,
) {
    // Each operation gets a separate loop, so that no loop asks which operation it is for.
    macro_rules! one_loop_each {
        ($($name:ident)*) => {
            match op {
                // The mask tells the compiler that the shift can stay in 32-bit lanes.
                Binary::Shift if size_of::<A>() == size_of::<u32>() => {
                    combine(out, left, right, bias, |a, b| op.apply(a, b & 31))
                }
                $(Binary::$name => combine(out, left, right, bias, |a, b| Binary::$name.apply(a, b)),)*
            }
        };
    }
    one_loop_each!(Add Sub Mul MulHigh32 MulHigh64 Div Shift And Min Max Less Equal);
}

/// Computes `dividend / divisor + bias` in each lane, for operands within [`EXACT_IN_DOUBLE`].
/// Unlike integers, doubles can be divided by vector instructions.
#[inline(always)]
pub fn divide_as_doubles<T: Lane, A: Lane, B: Lane>(
    out: &mut [T],
    dividends: &[A],
    divisors: &[B],
    bias: i64,
) {
    combine(out, dividends, divisors, bias, quotient_of_doubles);
}

/// Divides and rounds down, exactly, if both operands are within [`EXACT_IN_DOUBLE`].
#[inline(always)]
fn quotient_of_doubles(dividend: i64, divisor: i64) -> i64 {
    // From here up, a double's low bits are a whole number. So adding and subtracting this converts
    // between the two, which AVX2 has no instruction for.
    const BASE: f64 = (1u64 << 52) as f64;
    let to_double = |whole: i64| f64::from_bits(whole as u64 | BASE.to_bits()) - BASE;

    let quotient = (to_double(dividend) / to_double(divisor)).floor();
    (quotient + BASE).to_bits() as i64 & EXACT_IN_DOUBLE.high
}

/// Takes `then` in each lane where `condition` is not 0, and `otherwise` in the rest.
#[inline(always)]
pub fn select<T: Lane, A: Lane, B: Lane>(
    out: &mut [T],
    condition: &[u32],
    then: &[A],
    otherwise: &[B],
) {
    for (index, out) in out.as_chunks_mut::<CHUNK>().0.iter_mut().enumerate() {
        let condition = chunk(condition, index);
        let then = chunk(then, index);
        let otherwise = chunk(otherwise, index);
        for lane in 0..CHUNK {
            let then = T::wrap(then[lane].into());
            let otherwise = T::wrap(otherwise[lane].into());
            out[lane] = std::hint::select_unpredictable(condition[lane] != 0, then, otherwise);
        }
    }
}
