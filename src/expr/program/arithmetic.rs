//! Division, logic and tuple comparison, composed from the primitive operations.
//!
//! A truth value is 1 or 0. A tuple is a list of nodes, called its words, of which the first counts
//! most when two tuples are compared.

use super::{Binary, Interval, Node, Program};

/// Dividends below this can be divided with a 32-bit multiplication, which is much the cheaper.
const NARROW_DIVIDEND_LIMIT: i64 = 1 << 31;
/// Among this many values or fewer, a 32-bit draw favours none by more than one part in 256.
const MAX_NARROW_DRAW: i64 = 1 << 24;
/// The most values that a word may take once others are packed into it.
const MAX_PACKED_VALUES: u128 = 1 << 62;

impl Program {
    /// Computes `value op constant`.
    pub fn with(&mut self, op: Binary, value: Node, constant: i64) -> Node {
        let constant = self.constant(constant);
        self.binary(op, value, constant)
    }

    /// Computes `value + amount`.
    pub fn offset(&mut self, value: Node, amount: i64) -> Node {
        self.with(Binary::Add, value, amount)
    }

    /// Computes `constant - value`.
    pub fn subtract_from(&mut self, constant: i64, value: Node) -> Node {
        let constant = self.constant(constant);
        self.binary(Binary::Sub, constant, value)
    }

    /// Negates a truth value.
    pub fn not(&mut self, truth: Node) -> Node {
        self.subtract_from(1, truth)
    }

    /// Tells whether both of two truth values are 1.
    pub fn and(&mut self, left: Node, right: Node) -> Node {
        self.binary(Binary::Min, left, right)
    }

    /// Tells whether either of two truth values is 1.
    pub fn or(&mut self, left: Node, right: Node) -> Node {
        self.binary(Binary::Max, left, right)
    }

    /// Computes `floor(dividend / divisor)` for a positive divisor, by multiplication.
    pub fn floor_div(&mut self, dividend: Node, divisor: i64) -> Node {
        let Interval { low, high } = self.range(dividend);
        let range = Interval::new(low.div_euclid(divisor), high.div_euclid(divisor));

        let quotient = if divisor == 1 {
            dividend
        } else if let Some(base) = helpful_base(self.range(dividend), divisor) {
            let rebased = self.offset(dividend, -base);
            let quotient = self.divide_non_negative(rebased, divisor);
            self.offset(quotient, range.low)
        } else if low >= 0 {
            self.divide_non_negative(dividend, divisor)
        } else {
            self.divide_by_mirroring(dividend, divisor)
        };
        self.assume(quotient, range)
    }

    /// Computes the remainder that [`Self::floor_div`] leaves, which is from 0 to `divisor - 1`.
    pub fn floor_mod(&mut self, dividend: Node, divisor: i64) -> Node {
        let quotient = self.floor_div(dividend, divisor);
        let multiple = self.with(Binary::Mul, quotient, divisor);
        let remainder = self.binary(Binary::Sub, dividend, multiple);
        self.assume(remainder, Interval::new(0, divisor - 1))
    }

    /// Divides a dividend of either sign, however wide its range.
    ///
    /// The mirror image of `x` is `-1 - x`. That of a negative number is never negative, and
    /// rounding down gives mirror images quotients that are mirror images.
    fn divide_by_mirroring(&mut self, dividend: Node, divisor: i64) -> Node {
        let mirrored_dividend = self.subtract_from(-1, dividend);
        let non_negative = self.binary(Binary::Max, dividend, mirrored_dividend);
        let non_negative = self.assume(non_negative, Interval::new(0, i64::MAX));

        let quotient = self.divide_non_negative(non_negative, divisor);
        let mirrored_quotient = self.subtract_from(-1, quotient);

        let is_negative = self.with(Binary::Less, dividend, 0);
        self.select(is_negative, mirrored_quotient, quotient)
    }

    /// Divides by multiplying with the divisor's reciprocal, in fixed point. This is Granlund and
    /// Montgomery's division by an invariant integer.
    fn divide_non_negative(&mut self, dividend: Node, divisor: i64) -> Node {
        let Interval { low, high } = self.range(dividend);
        let divisor_bits = (divisor as u64).next_power_of_two().ilog2();

        let quotient = if divisor > high {
            self.constant(0)
        } else if divisor.count_ones() == 1 {
            self.with(Binary::Shift, dividend, divisor_bits.into())
        } else {
            let is_narrow = high < NARROW_DIVIDEND_LIMIT;
            let multiply = if is_narrow {
                Binary::MulHigh32
            } else {
                Binary::MulHigh64
            };
            let dividend_bits = if is_narrow { 31 } else { 63 };

            let reciprocal = (1u128 << (dividend_bits + divisor_bits)) / divisor as u128 + 1;
            let product = self.with(multiply, dividend, reciprocal as i64);
            self.with(Binary::Shift, product, i64::from(divisor_bits) - 1)
        };
        self.assume(quotient, Interval::new(low / divisor, high / divisor))
    }

    /// Draws evenly from `0..count` for each value of `counter`. The count is positive.
    pub fn draw_below(&mut self, stream: u64, counter: Node, count: Node) -> Node {
        let max_count = self.range(count).high;

        // The random bits act as a fraction below 1, which scales the count.
        let draw = if max_count <= MAX_NARROW_DRAW {
            let bits = self.hash32(stream, counter);
            self.binary(Binary::MulHigh32, bits, count)
        } else {
            let bits = self.hash64(stream, counter);
            self.binary(Binary::MulHigh64, bits, count)
        };
        self.assume(draw, Interval::new(0, max_count - 1))
    }

    /// Gives two truth values: whether the tuple `left` is less than `right`, and whether they are
    /// equal.
    pub fn compare(&mut self, left: &[Node], right: &[Node]) -> (Node, Node) {
        let mut less = self.constant(0);
        let mut equal = self.constant(1);

        for (&left_word, &right_word) in left.iter().zip(right) {
            // A word decides only if all those before it were equal.
            let word_less = self.binary(Binary::Less, left_word, right_word);
            let decides = self.and(equal, word_less);
            less = self.or(less, decides);

            let word_equal = self.binary(Binary::Equal, left_word, right_word);
            equal = self.and(equal, word_equal);
        }
        (less, equal)
    }

    /// Makes a tuple that orders rows as `words` does, in as few words as their ranges allow.
    pub fn pack(&mut self, words: &[Node]) -> Vec<Node> {
        let mut packed: Vec<Node> = Vec::new();
        for &word in words {
            let room = MAX_PACKED_VALUES / self.range(word).count();
            match packed.last_mut() {
                Some(last) if self.range(*last).count() <= room => {
                    *last = self.join_words(*last, word);
                }
                _ => packed.push(word),
            }
        }
        packed
    }

    /// Makes one word that orders rows by `major`, and then by `minor`.
    fn join_words(&mut self, major: Node, minor: Node) -> Node {
        let major_range = self.range(major);
        let minor_range = self.range(minor);

        let major_from_zero = self.offset(major, major_range.low.wrapping_neg());
        let spaced = self.with(Binary::Mul, major_from_zero, minor_range.count() as i64);
        let minor_from_zero = self.offset(minor, minor_range.low.wrapping_neg());
        self.binary(Binary::Add, spaced, minor_from_zero)
    }
}

/// The greatest multiple of `divisor` that no dividend is below, if subtracting it first helps: that
/// is, if it rids the dividends of their sign or makes them narrow, and cannot overflow.
fn helpful_base(dividends: Interval, divisor: i64) -> Option<i64> {
    let Interval { low, high } = dividends;
    let base = low.div_euclid(divisor).checked_mul(divisor)?;
    let rebased_high = high.checked_add(base.checked_neg()?)?;

    let becomes_narrow = rebased_high < NARROW_DIVIDEND_LIMIT && high >= NARROW_DIVIDEND_LIMIT;
    (low < 0 || becomes_narrow).then_some(base)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expr::program::lanes::{Input, Routine};

    /// Numbers of either sign, with small ones as likely as large ones.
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
            // A reciprocal that is slightly off shows first at a multiple, or just below one.
            let multiple = values[0] / divisor * divisor;
            values.extend([multiple, multiple.saturating_sub(1)]);

            let mut program = Program::default();
            let dividend = program.input(0, Interval::of(&values));
            let quotient = program.floor_div(dividend, divisor);
            let remainder = program.floor_mod(dividend, divisor);
            let routine = Routine::new(&program, &[quotient, remainder]);

            for value in values {
                let expected = [value.div_euclid(divisor), value.rem_euclid(divisor)];
                prop_assert_eq!(routine.evaluator(&[]).single(&[Input::Uniform(value)]), expected);
            }
        }
    }
}
