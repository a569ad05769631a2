//! Every distribution is a histogram: pick a bar by its weight, then a value within it.
//!
//! Tables come from `libm`, so they are the same on every machine.

use crate::expr::program::{Binary, Interval, Node, Program, stream};

use super::Draws;

/// Bars for a continuous distribution.
const BARS: i64 = 2048;
/// Beyond these lies a probability of 2^-32, in standard deviations and in means.
const NORMAL_TAIL: f64 = 6.230_26;
const EXPONENTIAL_TAIL: f64 = 32.0 * std::f64::consts::LN_2;

pub struct Histogram {
    /// Bar `i` holds the values from `edges[i]` up to `edges[i + 1]`.
    pub edges: Vec<i64>,
    pub weights: Vec<f64>,
}

/// Rounds to an edge that leaves room for the differences between edges.
pub fn edge(value: f64) -> Option<i64> {
    (value.abs() < (1u64 << 61) as f64).then(|| libm::round(value) as i64)
}

fn normal_below(z: f64) -> f64 {
    libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0
}

impl Histogram {
    pub fn normal(mean: f64, deviation: f64) -> Option<Self> {
        let reach = NORMAL_TAIL * deviation;
        Self::even(mean - reach, mean + reach, |x| {
            normal_below((x - mean) / deviation)
        })
    }

    pub fn exponential(mean: f64) -> Option<Self> {
        Self::even(0.0, EXPONENTIAL_TAIL * mean, |x| {
            -libm::expm1(-x.max(0.0) / mean)
        })
    }

    pub fn lognormal(median: f64, sigma: f64) -> Option<Self> {
        let z = |at: i64| NORMAL_TAIL * (2.0 * at as f64 / BARS as f64 - 1.0);
        let edges = (0..=BARS).map(|at| edge(median * libm::exp(sigma * z(at))));
        let weights = (0..BARS).map(|at| normal_below(z(at + 1)) - normal_below(z(at)));
        Some(Self {
            edges: edges.collect::<Option<_>>()?,
            weights: weights.collect(),
        })
    }

    /// The first values have a bar each. Later bars span under 1% of their value.
    pub fn zipf(exponent: f64, count: i64) -> Self {
        let next =
            |&rank: &i64| (rank <= count).then(|| (rank + (rank / 128).max(1)).min(count + 1));
        let edges: Vec<i64> = std::iter::successors(Some(1), next).collect();
        let weight = |bar: &[i64]| {
            let middle = (bar[0] as f64 + bar[1] as f64 - 1.0) / 2.0;
            (bar[1] - bar[0]) as f64 * libm::pow(middle, -exponent)
        };
        Self {
            weights: edges.windows(2).map(weight).collect(),
            edges,
        }
    }

    /// Bars of one width, whose edges then need no table.
    fn even(low: f64, high: f64, below: impl Fn(f64) -> f64) -> Option<Self> {
        let (low, high) = (edge(low)?, edge(high)?);
        let width = (high - low) / BARS + 1;
        let edges: Vec<i64> = (0..=(high - low) / width + 1)
            .map(|at| low + at * width)
            .collect();
        let weights = edges
            .windows(2)
            .map(|bar| below(bar[1] as f64 - 0.5) - below(bar[0] as f64 - 0.5));
        Some(Self {
            weights: weights.collect(),
            edges,
        })
    }

    pub fn draw(&self, program: &mut Program, draws: Draws) -> Node {
        let bar = draw_weighted(program, draws, &self.weights);
        let widths: Vec<i64> = self
            .edges
            .windows(2)
            .map(|bar| (bar[1] - bar[0]).max(1))
            .collect();
        let (start, width) = (
            program.lookup(&self.edges, bar),
            program.lookup(&widths, bar),
        );
        let within = program.draw_below(stream(draws.stream, "within"), draws.counter, width);
        let value = program.binary(Binary::Add, start, within);
        let last = self.edges[widths.len() - 1] + widths[widths.len() - 1] - 1;
        program.assume(value, Interval::new(self.edges[0], last))
    }
}

/// An index drawn by weight, to one part in 2^32, with a single look-up (Walker's alias method).
pub fn draw_weighted(program: &mut Program, draws: Draws, weights: &[f64]) -> Node {
    let slots = weights.len().next_power_of_two();
    let capacity = (1i64 << 32) / slots as i64;
    let total: f64 = weights.iter().sum();
    let (mut masses, mut sum, mut dealt) = (vec![0; slots], 0.0, 0);
    for (mass, weight) in masses.iter_mut().zip(weights) {
        sum += weight;
        *mass = libm::round(sum / total * (1u64 << 32) as f64) as i64 - dealt;
        dealt += *mass;
    }

    // An entry holds the slot's own share above the index that takes the rest.
    let mut entries: Vec<i64> = (0..slots as i64).collect();
    let (mut short, mut over): (Vec<usize>, Vec<usize>) =
        (0..slots).partition(|&slot| masses[slot] < capacity);
    while let (Some(slot), Some(&donor)) = (short.pop(), over.last()) {
        entries[slot] = masses[slot] * slots as i64 + donor as i64;
        masses[donor] -= capacity - masses[slot];
        if masses[donor] < capacity {
            short.extend(over.pop());
        }
    }

    let bits = program.hash32(draws.stream, draws.counter);
    let slot = program.with(Binary::And, bits, slots as i64 - 1);
    let entry = program.lookup(&entries, slot);
    let alias = program.with(Binary::And, entry, slots as i64 - 1);
    let share = program.with(Binary::And, entry, (1 << 32) - slots as i64);
    let own = program.binary(Binary::Less, bits, share);
    let index = program.select(own, slot, alias);
    program.assume(index, Interval::new(0, weights.len() as i64 - 1))
}
