//! Maps rows to bins in key order, spending the bins on the values that a sample shows to vary.
//!
//! A key is a tuple of integers, called words. A row outside the sample's range joins the nearest
//! bin, so a poor sample is slow, never wrong.
//! The twin of `shaders/sort_plan.wgsl` and `shaders/sort_digit.wgsl`.

use super::source::{Row, Source};
use crate::expr::program::lanes::{Evaluator, Lane, extremes, vectorised, with_lanes};

/// A log scale covers this many doublings.
const OCTAVES: usize = 16;
/// This is added to a bin before its logarithm is taken, so the first doubling is this many bins wide.
const LOG_FLOOR: u32 = 1 << 14;
/// The most bins that a digit may have before they are merged on a log scale.
const MAX_FINE_BINS: usize = (LOG_FLOOR << (OCTAVES - 1)) as usize;
/// A log scale is used only if this many bits are left to number the bins within a doubling.
const MIN_BITS_PER_OCTAVE: u32 = 4;
/// A sample is crowded if most of it lies in the lowest of this many equal parts of its range.
const CROWDING_PARTS: usize = 16;

/// The part of a digit that comes from one word of the key.
///
/// The word is clamped to the range from `low` to `high`, which is cut into steps of `1 << shift`.
struct Field {
    low: i64,
    high: i64,
    shift: u32,
    /// How many bins the later fields divide each step into.
    bins_per_step: u32,
}

/// A function from keys to bins, like one digit of a radix sort. A greater key never gets a lower bin.
pub struct Digit {
    /// A field for each of the key's first few words.
    fields: Vec<Field>,
    /// If the fields' bins are merged on a log scale, the bits dropped from a float to do so.
    log_shift: Option<u32>,
    /// How many bins there are. Every row's bin is less than this.
    pub bins: usize,
}

impl Digit {
    /// Chooses a digit of at most `max_bins` bins that spreads a sample out. The evaluator `sample`
    /// has just computed the `words` words of the key for `rows` rows, which are at least two.
    pub fn fit(sample: &Evaluator, rows: usize, words: usize, max_bins: usize) -> Self {
        Self::logarithmic(sample, rows, words, max_bins)
            .unwrap_or_else(|| Self::linear(sample, words, max_bins))
    }

    /// Chooses a digit on a log scale, if the sample calls for one and there are bins enough.
    ///
    /// A power law crowds the low end. It is spread out again by the logarithm of a fine digit.
    fn logarithmic(sample: &Evaluator, rows: usize, words: usize, max_bins: usize) -> Option<Self> {
        let bits_per_octave = (max_bins / OCTAVES).checked_ilog2()?;
        if bits_per_octave < MIN_BITS_PER_OCTAVE {
            return None;
        }

        let fine = Self::linear(sample, words, MAX_FINE_BINS);
        let mut fine_bins = vec![0; rows];
        bin_keys(&fine, sample, &mut fine_bins);

        let low_end = fine.bins / CROWDING_PARTS;
        let rows_at_low_end = fine_bins
            .iter()
            .filter(|&&bin| (bin as usize) < low_end)
            .count();
        if rows_at_low_end <= rows / 2 {
            return None;
        }

        let log_shift = f32::MANTISSA_DIGITS - 1 - bits_per_octave;
        let bins = logarithm(fine.bins as u32, log_shift) as usize + 1;
        Some(Self {
            fields: fine.fields,
            log_shift: Some(log_shift),
            bins,
        })
    }

    /// Chooses a digit with equal steps. Each word in turn gets as many of the bins as it can use.
    fn linear(sample: &Evaluator, words: usize, max_bins: usize) -> Self {
        let mut fields = Vec::<Field>::new();
        let mut bins = 1;

        for word in 0..words {
            let (low, high) = with_lanes!(sample.output(word), |values| extremes(values));
            let width = high.abs_diff(low);
            let max_steps = (max_bins / bins) as u64;
            // This is the least shift that leaves no more steps than that.
            let shift = u64::BITS - (width / max_steps).leading_zeros();
            let steps = (width >> shift) as u32 + 1;

            for earlier in &mut fields {
                earlier.bins_per_step *= steps;
            }
            fields.push(Field {
                low,
                high,
                shift,
                bins_per_step: 1,
            });
            bins *= steps as usize;

            // The next word orders only rows that tie on this one, so it is of no use once different
            // values share a step.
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

    /// How many of the key's words the digit reads, from the first.
    pub fn words(&self) -> usize {
        self.fields.len()
    }

    /// Writes the bin of each row of `batch` to `bins`. The outputs of `evaluator` are the key.
    pub fn bin_rows(&self, evaluator: &mut Evaluator, batch: &Source<impl Row>, bins: &mut [u32]) {
        evaluator.run_first(self.words(), &batch.inputs(), batch.len());
        bin_keys(self, evaluator, bins);
    }
}

/// Maps a fine bin to one on a log scale. The bits of a float, read as an integer, are close to its
/// logarithm: an exponent, and then a mantissa, of which the last `shift` bits are dropped.
#[inline(always)]
fn logarithm(bin: u32, shift: u32) -> u32 {
    let float = (bin + LOG_FLOOR) as i32 as f32;
    (float.to_bits() - (LOG_FLOOR as f32).to_bits()) >> shift
}

vectorised! {
    /// Writes the bin of each key that `evaluator` has just computed to `bins`.
    fn bin_keys(digit: &Digit, evaluator: &Evaluator, bins: &mut [u32]) {
        // The last field goes first, and each earlier one is put in front of the result.
        let (last, earlier) = digit.fields.split_last().expect("an order has a word");
        with_lanes!(evaluator.output(earlier.len()), |values| bin_by_last_field(last, values, bins));
        for (word, field) in earlier.iter().enumerate().rev() {
            with_lanes!(evaluator.output(word), |values| prepend_field(field, values, bins));
        }

        if let Some(shift) = digit.log_shift {
            for bin in bins.iter_mut() {
                *bin = logarithm(*bin, shift);
            }
        }
    }
}

/// Sets each row's bin to the step of `field` that its value lies in.
#[inline(always)]
fn bin_by_last_field<T: Lane>(field: &Field, values: &[T], bins: &mut [u32]) {
    let low = T::wrap(field.low);
    let high = T::wrap(field.high);
    for (bin, &value) in bins.iter_mut().zip(values) {
        *bin = value.min(high).max(low).steps_above(low, field.shift);
    }
}

/// Takes `bins` as the later fields gave them, and makes the step of `field` count before those.
#[inline(always)]
fn prepend_field<T: Lane>(field: &Field, values: &[T], bins: &mut [u32]) {
    let low = T::wrap(field.low);
    let high = T::wrap(field.high);
    let bins_per_step = field.bins_per_step;

    for (bin, &value) in bins.iter_mut().zip(values) {
        // A value outside the range comes before or after all within it, whatever the later words are.
        let within_step = if value < low {
            0
        } else if value > high {
            bins_per_step - 1
        } else {
            *bin
        };
        let step = value.min(high).max(low).steps_above(low, field.shift);
        *bin = step.wrapping_mul(bins_per_step).wrapping_add(within_step);
    }
}
