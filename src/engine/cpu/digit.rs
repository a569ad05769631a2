//! Maps rows to bins in key order, spending the bins on the values that a sample shows to vary.
//!
//! A row outside the sample's range joins the nearest bin, so a poor sample is slow, never wrong.
//! The twin of `shaders/sort_plan.wgsl` and `shaders/sort_digit.wgsl`.

use super::source::{Row, Source};
use crate::expr::program::lanes::{Evaluator, Lane, extremes, vectorised, with_lanes};

/// A log scale covers this many doublings, from this bin up.
const OCTAVES: usize = 16;
const LOG_FLOOR: u32 = 1 << 14;

struct Field {
    low: i64,
    high: i64,
    shift: u32,
    /// The bins that the later fields divide each of this one's into.
    span: u32,
}

pub struct Digit {
    fields: Vec<Field>,
    /// If the fields' bins are merged on a log scale, the bits dropped from a float to do so.
    log_shift: Option<u32>,
    pub bins: usize,
}

impl Digit {
    /// `sample` holds at least two rows, and outputs the order.
    pub fn plan(sample: &Evaluator, rows: usize, words: usize, max_bins: usize) -> Self {
        // A power law crowds the low end. It is spread out again by the logarithm of a fine digit.
        if let Some(bits) = (max_bins / OCTAVES)
            .checked_ilog2()
            .filter(|&bits| bits >= 4)
        {
            let (fine, mut bins) = (
                Self::linear(sample, words, (LOG_FLOOR << (OCTAVES - 1)) as usize),
                vec![0; rows],
            );
            bin_rows(&fine, sample, &mut bins);
            if bins
                .iter()
                .filter(|&&bin| (bin as usize) < fine.bins / 16)
                .count()
                > rows / 2
            {
                let shift = f32::MANTISSA_DIGITS - 1 - bits;
                return Self {
                    log_shift: Some(shift),
                    bins: logarithm(fine.bins as u32, shift) as usize + 1,
                    ..fine
                };
            }
        }
        Self::linear(sample, words, max_bins)
    }

    fn linear(sample: &Evaluator, words: usize, max_bins: usize) -> Self {
        let (mut fields, mut bins) = (Vec::<Field>::new(), 1);
        for word in 0..words {
            let (low, high) = with_lanes!(sample.output(word), |values| extremes(values));
            let (width, room) = (high.abs_diff(low), (max_bins / bins) as u64);
            let shift = u64::BITS - (width / room).leading_zeros();
            let own_bins = (width >> shift) as u32 + 1;
            fields.iter_mut().for_each(|field| field.span *= own_bins);
            fields.push(Field {
                low,
                high,
                shift,
                span: 1,
            });
            bins *= own_bins as usize;
            if shift > 0 || max_bins / bins < 2 {
                break;
            }
        }
        Self {
            fields,
            log_shift: None,
            bins,
        }
    }

    /// The evaluator outputs that [`Self::bin_rows`] reads.
    pub fn outputs(&self) -> usize {
        self.fields.len()
    }

    pub fn bin_rows(&self, evaluator: &mut Evaluator, batch: &Source<impl Row>, bins: &mut [u32]) {
        evaluator.run_first(self.outputs(), &batch.inputs(), batch.len());
        bin_rows(self, evaluator, bins);
    }
}

#[inline(always)]
fn logarithm(bin: u32, shift: u32) -> u32 {
    (((bin + LOG_FLOOR) as i32 as f32).to_bits() - (LOG_FLOOR as f32).to_bits()) >> shift
}

vectorised! {
fn bin_rows(digit: &Digit, evaluator: &Evaluator, bins: &mut [u32]) {
    let (last, earlier) = digit.fields.split_last().expect("an order has a word");
    with_lanes!(evaluator.output(earlier.len()), |values| place_last(last, values, bins));
    for (at, field) in earlier.iter().enumerate().rev() {
        with_lanes!(evaluator.output(at), |values| place(field, values, bins));
    }
    if let Some(shift) = digit.log_shift {
        bins.iter_mut().for_each(|bin| *bin = logarithm(*bin, shift));
    }
}
}

#[inline(always)]
fn place_last<T: Lane>(field: &Field, values: &[T], bins: &mut [u32]) {
    let (low, high) = (T::wrap(field.low), T::wrap(field.high));
    for (bin, &value) in bins.iter_mut().zip(values) {
        *bin = value.min(high).max(low).steps_above(low, field.shift);
    }
}

#[inline(always)]
fn place<T: Lane>(field: &Field, values: &[T], bins: &mut [u32]) {
    let (low, high, span) = (T::wrap(field.low), T::wrap(field.high), field.span);
    for (bin, &value) in bins.iter_mut().zip(values) {
        let inner = if value < low {
            0
        } else if value > high {
            span - 1
        } else {
            *bin
        };
        *bin = value
            .min(high)
            .max(low)
            .steps_above(low, field.shift)
            .wrapping_mul(span)
            .wrapping_add(inner);
    }
}
