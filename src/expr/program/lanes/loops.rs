//! The loop of each operation. All are inlined into the evaluator, once for each instruction set.

use super::{CHUNK, DOUBLE, Input, Lane};
use crate::expr::program::op::{halves, join_halves};
use crate::expr::program::{Binary, hash32};

#[inline(always)]
pub fn extremes<T: Lane>(values: &[T]) -> (i64, i64) {
    let widen = |(low, high): (T, T), &value: &T| (low.min(value), high.max(value));
    let (low, high) = values.iter().fold((T::MAX, T::MIN), widen);
    (low.into(), high.into())
}

#[inline(always)]
pub fn load<T: Lane>(out: &mut [T], input: Input, rows: usize) {
    let (real, padding) = out.split_at_mut(rows.min(out.len()));
    match input {
        Input::Uniform(value) => real.fill(T::wrap(value)),
        Input::Counting(first) => {
            real.iter_mut()
                .zip(0u32..)
                .for_each(|(out, at)| *out = T::wrap(first + i64::from(at)));
        }
        Input::Narrow(values) => {
            real.iter_mut()
                .zip(values)
                .for_each(|(out, &value)| *out = T::wrap(value.into()));
        }
        Input::Strided(values, stride) => {
            real.iter_mut()
                .enumerate()
                .for_each(|(at, out)| *out = T::wrap(values[at * stride]));
        }
        Input::Wide(values) => {
            real.iter_mut()
                .zip(values)
                .for_each(|(out, &value)| *out = T::wrap(value));
        }
    }
    // A real row's value keeps the spare lanes inside every node's range.
    padding.fill(real[0]);
}

/// Chunk `index` of an operand, or its only chunk if it is uniform.
#[inline(always)]
fn chunk<T>(values: &[T], index: usize) -> &[T; CHUNK] {
    let chunks = values.as_chunks().0;
    &chunks[index.min(chunks.len() - 1)]
}

#[inline(always)]
pub fn map<T: Lane, X: Lane>(out: &mut [T], x: &[X], function: impl Fn(i64) -> i64) {
    for (out, x) in out
        .as_chunks_mut::<CHUNK>()
        .0
        .iter_mut()
        .zip(x.as_chunks::<CHUNK>().0)
    {
        for lane in 0..CHUNK {
            out[lane] = T::wrap(function(x[lane].into()));
        }
    }
}

/// Each half in a pass of its own, so that it fills whole vectors with 32-bit lanes.
#[inline(always)]
pub fn hash_wide<T: Lane, X: Lane>(out: &mut [T], x: &[X], stream: u64) {
    let mut hashes = [[0u32; CHUNK]; 2];
    for (out, x) in out
        .as_chunks_mut::<CHUNK>()
        .0
        .iter_mut()
        .zip(x.as_chunks::<CHUNK>().0)
    {
        for (hashes, stream) in hashes.iter_mut().zip(halves(stream)) {
            map(hashes, x, |x| hash32(stream, x).into());
        }
        for lane in 0..CHUNK {
            out[lane] = T::wrap(join_halves([hashes[0][lane], hashes[1][lane]]));
        }
    }
}

/// Gathers are no faster than plain loads, so this stays out of the vectorised code.
#[inline(never)]
pub fn look_up<T: Lane, X: Lane>(out: &mut [T], indices: &[X], table: &[i64]) {
    for (out, indices) in out
        .as_chunks_mut::<8>()
        .0
        .iter_mut()
        .zip(indices.as_chunks::<8>().0)
    {
        for lane in 0..8 {
            out[lane] = T::wrap(table[indices[lane].into() as usize]);
        }
    }
}

#[inline(always)]
pub fn zip<T: Lane, A: Lane, B: Lane>(
    out: &mut [T],
    a: &[A],
    b: &[B],
    bias: i64,
    op: impl Fn(i64, i64) -> i64,
) {
    for (index, out) in out.as_chunks_mut::<CHUNK>().0.iter_mut().enumerate() {
        let (a, b) = (chunk(a, index), chunk(b, index));
        for lane in 0..CHUNK {
            out[lane] = T::wrap(op(a[lane].into(), b[lane].into()).wrapping_add(bias));
        }
    }
}

#[inline(always)]
pub fn binary<T: Lane, A: Lane, B: Lane>(out: &mut [T], op: Binary, a: &[A], b: &[B], bias: i64) {
    macro_rules! one_loop_each {
        ($($name:ident)*) => {
            match op {
                // The mask tells the compiler that the shift can stay in 32-bit lanes.
                Binary::Shift if size_of::<A>() == 4 => zip(out, a, b, bias, |a, b| op.apply(a, b & 31)),
                $(Binary::$name => zip(out, a, b, bias, |a, b| Binary::$name.apply(a, b)),)*
            }
        };
    }
    one_loop_each!(Add Sub Mul MulHigh32 MulHigh64 Div Shift And Min Max Less Equal);
}

/// Exact within [`DOUBLE`], and unlike integer division it has vector instructions.
#[inline(always)]
pub fn divide_as_doubles(a: i64, b: i64) -> i64 {
    // From here up, a double's low bits are a whole number.
    const BASE: f64 = (1u64 << 52) as f64;
    let double = |whole: i64| f64::from_bits(whole as u64 | BASE.to_bits()) - BASE;
    ((double(a) / double(b)).floor() + BASE).to_bits() as i64 & DOUBLE.high
}

#[inline(always)]
pub fn select<T: Lane, A: Lane, B: Lane>(out: &mut [T], condition: &[u32], a: &[A], b: &[B]) {
    for (index, out) in out.as_chunks_mut::<CHUNK>().0.iter_mut().enumerate() {
        let (condition, a, b) = (chunk(condition, index), chunk(a, index), chunk(b, index));
        for lane in 0..CHUNK {
            let (a, b) = (T::wrap(a[lane].into()), T::wrap(b[lane].into()));
            out[lane] = std::hint::select_unpredictable(condition[lane] != 0, a, b);
        }
    }
}
