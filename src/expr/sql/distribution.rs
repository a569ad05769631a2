//! Every distribution is a histogram: a draw picks a bar by its weight, then a value within it.
//!
//! The tables are worked out with `libm`, so they are the same on every machine.

use super::Draws;
use crate::expr::program::{Binary, Interval, Node, Program, stream};

/// The number of bars for a continuous distribution.
const BARS: i64 = 2048;
/// A normal draw lies more than this many standard deviations above its mean once in 2^32.
const NORMAL_TAIL: f64 = 6.230_26;
/// An exponential draw is more than this many times its mean once in 2^32.
const EXPONENTIAL_TAIL: f64 = 32.0 * std::f64::consts::LN_2;
/// A bar of a Zipf distribution that holds several ranks is this many times narrower than its
/// first.
const ZIPF_BAR_DIVISOR: i64 = 128;

/// Edges are smaller than this, so that the differences between them fit 64 bits.
pub const EDGE_LIMIT: i64 = 1 << 61;
/// The number of values that a 32-bit hash can take. Probabilities are whole parts of it.
pub const HASH_VALUES: i64 = 1 << 32;

/// A distribution of integers, as bars within each of which all values are equally likely.
pub struct Histogram {
    /// Bar `i` holds the values from `edges[i]` up to, but not including, `edges[i + 1]`.
    pub edges: Vec<i64>,
    /// How likely each bar is. They need not add up to one.
    pub weights: Vec<f64>,
}

/// Rounds `value` to the edge of a bar. Gives `None` if it is not within [`EDGE_LIMIT`].
pub fn edge(value: f64) -> Option<i64> {
    (value.abs() < EDGE_LIMIT as f64).then(|| libm::round(value) as i64)
}

/// Returns the probability that a standard normal draw is below `z`.
fn normal_below(z: f64) -> f64 {
    libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0
}

impl Histogram {
    /// Makes a normal distribution. Gives `None` if its values are too large.
    pub fn normal(mean: f64, deviation: f64) -> Option<Self> {
        let reach = NORMAL_TAIL * deviation;
        Self::with_even_bars(mean - reach, mean + reach, |x| {
            normal_below((x - mean) / deviation)
        })
    }

    /// Makes an exponential distribution. Gives `None` if its values are too large.
    pub fn exponential(mean: f64) -> Option<Self> {
        Self::with_even_bars(0.0, EXPONENTIAL_TAIL * mean, |x| {
            -libm::expm1(-x.max(0.0) / mean)
        })
    }

    /// Makes a distribution whose logarithm is normal, with the standard deviation `sigma`. Gives
    /// `None` if its values are too large.
    pub fn lognormal(median: f64, sigma: f64) -> Option<Self> {
        // The edges are evenly spaced in z, which counts the logarithm's standard deviations.
        let z = |index: i64| NORMAL_TAIL * (2.0 * index as f64 / BARS as f64 - 1.0);
        let edges = (0..=BARS).map(|index| edge(median * libm::exp(sigma * z(index))));
        let weights = (0..BARS).map(|bar| normal_below(z(bar + 1)) - normal_below(z(bar)));
        Some(Self {
            edges: edges.collect::<Option<_>>()?,
            weights: weights.collect(),
        })
    }

    /// Makes a distribution of the ranks 1 to `count`, each weighing `rank ^ -exponent`. The first
    /// ranks have a bar each, and later bars span under 1% of their rank.
    pub fn zipf(exponent: f64, count: i64) -> Self {
        let mut edges = vec![1];
        let mut weights = Vec::new();
        let mut start = 1;
        while start <= count {
            let width = (start / ZIPF_BAR_DIVISOR).max(1);
            let end = (start + width).min(count + 1);
            let middle = (start as f64 + end as f64 - 1.0) / 2.0;
            weights.push((end - start) as f64 * libm::pow(middle, -exponent));
            edges.push(end);
            start = end;
        }
        Self { edges, weights }
    }

    /// Covers `low` to `high` with bars of one width, whose edges then need no table. `below` gives
    /// the probability of a draw below its argument.
    fn with_even_bars(low: f64, high: f64, below: impl Fn(f64) -> f64) -> Option<Self> {
        let low = edge(low)?;
        let high = edge(high)?;
        let width = (high - low) / BARS + 1;
        let bars = (high - low) / width + 1;
        let edges: Vec<i64> = (0..=bars).map(|index| low + index * width).collect();

        // An integer stands for all the reals that round to it.
        let weight = |ends: &[i64]| below(ends[1] as f64 - 0.5) - below(ends[0] as f64 - 0.5);
        let weights = edges.windows(2).map(weight).collect();
        Some(Self { edges, weights })
    }

    /// Adds the nodes that draw one value from this distribution.
    pub fn draw(&self, program: &mut Program, draws: Draws) -> Node {
        // A bar whose edges are equal holds that one value.
        let widths: Vec<i64> = self
            .edges
            .windows(2)
            .map(|ends| (ends[1] - ends[0]).max(1))
            .collect();

        let bar = draw_weighted(program, draws, &self.weights);
        let start = program.lookup(&self.edges, bar);
        let width = program.lookup(&widths, bar);
        let within = program.draw_below(stream(draws.stream, "within"), draws.counter, width);
        let value = program.binary(Binary::Add, start, within);

        let last_bar = widths.len() - 1;
        let greatest = self.edges[last_bar] + widths[last_bar] - 1;
        program.assume(value, Interval::new(self.edges[0], greatest))
    }
}

/// Adds the nodes that draw an index by its weight, to one part in 2^32, with a single look-up.
///
/// This is Walker's alias method. The low bits of a hash pick one of some equally likely *slots*.
/// The high bits then choose between the slot's index and one other, its *alias*.
pub fn draw_weighted(program: &mut Program, draws: Draws, weights: &[f64]) -> Node {
    let entries = alias_table(weights);
    let slots = entries.len() as i64;

    let bits = program.hash32(draws.stream, draws.counter);
    let slot = program.with(Binary::And, bits, slots - 1);
    let entry = program.lookup(&entries, slot);
    let alias = program.with(Binary::And, entry, slots - 1);
    let threshold = program.with(Binary::And, entry, HASH_VALUES - slots);
    let keeps_slot = program.binary(Binary::Less, bits, threshold);
    let index = program.select(keeps_slot, slot, alias);
    program.assume(index, Interval::new(0, weights.len() as i64 - 1))
}

/// Makes the entry of each slot of [`draw_weighted`]. Its low bits hold the alias, and its high
/// bits hold the threshold below which a hash keeps the slot's index.
fn alias_table(weights: &[f64]) -> Vec<i64> {
    let slots = weights.len().next_power_of_two();
    let capacity = HASH_VALUES / slots as i64;
    let mut masses = deal_hash_values(weights);
    masses.resize(slots, 0);

    // A slot starts as its own alias. One that its index cannot fill is topped up by a donor.
    let mut entries: Vec<i64> = (0..slots as i64).collect();
    let (mut underfull, mut donors): (Vec<usize>, Vec<usize>) =
        (0..slots).partition(|&slot| masses[slot] < capacity);
    while let Some(slot) = underfull.pop()
        && let Some(&donor) = donors.last()
    {
        entries[slot] = masses[slot] * slots as i64 + donor as i64;
        masses[donor] -= capacity - masses[slot];
        if masses[donor] < capacity {
            donors.pop();
            underfull.push(donor);
        }
    }
    entries
}

/// Shares out [`HASH_VALUES`] in proportion to the weights. It is the running total that is
/// rounded, so the shares add up exactly.
fn deal_hash_values(weights: &[f64]) -> Vec<i64> {
    let total: f64 = weights.iter().sum();
    let mut shares = Vec::new();
    let mut weight_so_far = 0.0;
    let mut dealt = 0;
    for weight in weights {
        weight_so_far += weight;
        let due = libm::round(weight_so_far / total * HASH_VALUES as f64) as i64;
        shares.push(due - dealt);
        dealt = due;
    }
    shares
}
