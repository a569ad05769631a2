//! Division, logic and tuple comparison, composed from the primitive operations.

use super::{Binary, Interval, Node, Program};

impl Program {
    /// `x op constant`.
    pub fn with(&mut self, op: Binary, x: Node, constant: i64) -> Node {
        let constant = self.constant(constant);
        self.binary(op, x, constant)
    }

    pub fn offset(&mut self, x: Node, by: i64) -> Node {
        self.with(Binary::Add, x, by)
    }

    /// `constant - x`.
    pub fn subtract_from(&mut self, constant: i64, x: Node) -> Node {
        let constant = self.constant(constant);
        self.binary(Binary::Sub, constant, x)
    }

    pub fn not(&mut self, x: Node) -> Node {
        self.subtract_from(1, x)
    }

    pub fn and(&mut self, a: Node, b: Node) -> Node {
        self.binary(Binary::Min, a, b)
    }

    pub fn or(&mut self, a: Node, b: Node) -> Node {
        self.binary(Binary::Max, a, b)
    }

    /// `floor(x / divisor)` for a positive divisor, by multiplication.
    pub fn floor_div(&mut self, x: Node, divisor: i64) -> Node {
        let Interval { low, high } = self.range(x);
        let range = Interval::new(low.div_euclid(divisor), high.div_euclid(divisor));
        let base = range
            .low
            .checked_mul(divisor)
            .filter(|&base| base != i64::MIN);
        let span = base.and_then(|base| high.checked_sub(base));
        let quotient = match base.zip(span) {
            _ if divisor == 1 => x,
            Some((base, span)) if low < 0 || (span < 1 << 31 && high >= 1 << 31) => {
                let rebased = self.offset(x, -base);
                let quotient = self.divide_natural(rebased, divisor);
                self.offset(quotient, range.low)
            }
            _ if low >= 0 => self.divide_natural(x, divisor),
            _ => {
                let mirrored = self.subtract_from(-1, x);
                let natural = self.binary(Binary::Max, x, mirrored);
                let natural = self.assume(natural, Interval::new(0, i64::MAX));
                let quotient = self.divide_natural(natural, divisor);
                let mirrored = self.subtract_from(-1, quotient);
                let negative = self.with(Binary::Less, x, 0);
                self.select(negative, mirrored, quotient)
            }
        };
        self.assume(quotient, range)
    }

    /// What `floor_div` leaves: from 0 to `divisor - 1`.
    pub fn floor_mod(&mut self, x: Node, divisor: i64) -> Node {
        let quotient = self.floor_div(x, divisor);
        let whole = self.with(Binary::Mul, quotient, divisor);
        let rest = self.binary(Binary::Sub, x, whole);
        self.assume(rest, Interval::new(0, divisor - 1))
    }

    /// Granlund and Montgomery's division by an invariant integer.
    fn divide_natural(&mut self, x: Node, divisor: i64) -> Node {
        let Interval { low, high } = self.range(x);
        let bits = (divisor as u64).next_power_of_two().ilog2();
        let quotient = if divisor > high {
            self.constant(0)
        } else if divisor.count_ones() == 1 {
            self.with(Binary::Shift, x, bits.into())
        } else {
            let (op, precision) = if high < 1 << 31 {
                (Binary::MulHigh32, 31)
            } else {
                (Binary::MulHigh64, 63)
            };
            let reciprocal = (1u128 << (precision + bits)) / divisor as u128 + 1;
            let product = self.with(op, x, reciprocal as i64);
            self.with(Binary::Shift, product, i64::from(bits) - 1)
        };
        self.assume(quotient, Interval::new(low / divisor, high / divisor))
    }

    /// A uniform draw from `0..count`, where `count` is positive.
    pub fn draw_below(&mut self, stream: u64, counter: Node, count: Node) -> Node {
        // Up to here, no value is favoured by more than one part in 256 by a 32-bit draw.
        const NARROW_COUNT: i64 = 1 << 24;
        let most = self.range(count).high;
        let (op, bits) = match most <= NARROW_COUNT {
            true => (Binary::MulHigh32, self.hash32(stream, counter)),
            false => (Binary::MulHigh64, self.hash64(stream, counter)),
        };
        let draw = self.binary(op, bits, count);
        self.assume(draw, Interval::new(0, most - 1))
    }

    /// Whether tuple `a` is less than tuple `b`, and whether they are equal.
    pub fn compare(&mut self, a: &[Node], b: &[Node]) -> (Node, Node) {
        let (mut less, mut equal) = (self.constant(0), self.constant(1));
        for (&a, &b) in a.iter().zip(b) {
            let word_less = self.binary(Binary::Less, a, b);
            let decides = self.and(equal, word_less);
            less = self.or(less, decides);
            let word_equal = self.binary(Binary::Equal, a, b);
            equal = self.and(equal, word_equal);
        }
        (less, equal)
    }

    /// The same tuple, in the same order, in as few words as its ranges allow.
    pub fn pack(&mut self, words: &[Node]) -> Vec<Node> {
        let mut packed: Vec<Node> = Vec::new();
        for &word in words {
            let range = self.range(word);
            let room = |last: &mut Node| self.range(*last).count() <= (1 << 62) / range.count();
            match packed.pop_if(room) {
                Some(last) => {
                    let last = self.offset(last, self.range(last).low.wrapping_neg());
                    let upper = self.with(Binary::Mul, last, range.count() as i64);
                    let lower = self.offset(word, range.low.wrapping_neg());
                    packed.push(self.binary(Binary::Add, upper, lower));
                }
                None => packed.push(word),
            }
        }
        packed
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expr::program::lanes::{Input, Routine};

    fn any_magnitude() -> impl Strategy<Value = i64> {
        (any::<i64>(), 0..64).prop_map(|(value, shift)| value >> shift)
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn division_matches_the_standard_library(
            mut values in prop::collection::vec(any_magnitude(), 2..6),
            divisor in any_magnitude(),
        ) {
            let divisor = divisor.saturating_abs().max(1);
            let multiple = values[0] / divisor * divisor;
            values.extend([multiple, multiple.saturating_sub(1)]);
            let mut program = Program::default();
            let x = program.input(0, Interval::of(&values));
            let outputs = [program.floor_div(x, divisor), program.floor_mod(x, divisor)];
            let plan = Routine::new(&program, &outputs);
            for value in values {
                let expected = [value.div_euclid(divisor), value.rem_euclid(divisor)];
                prop_assert_eq!(plan.evaluator(&[]).single(&[Input::Uniform(value)]), expected);
            }
        }

        #[test]
        fn step_index_matches_a_search(gaps in prop::collection::vec((1i64..9, 0..30), 1..40), regular in any::<bool>()) {
            let (mut starts, count) = (vec![0], gaps.len());
            for (gap, shift) in (0..count).map(|at| gaps[if regular && at + 1 < count { at.min(1) } else { at }]) {
                starts.push(starts[starts.len() - 1] + (gap << (shift / 29 * 14)));
            }
            let end = starts.pop().unwrap();
            let mut program = Program::default();
            let x = program.input(0, Interval::new(0, end - 1));
            let index = program.step_index(&starts, x);
            let plan = Routine::new(&program, &[index]);
            let probes: Vec<i64> = starts.iter().flat_map(|&at| [at, (at - 1).max(0)]).collect();
            let mut evaluator = plan.evaluator(&[]);
            evaluator.run(&[Input::Wide(&probes)], probes.len());
            for (lane, &x) in probes.iter().enumerate() {
                let expected = starts.iter().rposition(|&start| start <= x).unwrap();
                prop_assert_eq!(evaluator.output(0).get(lane), expected as i64);
            }
        }
    }
}
