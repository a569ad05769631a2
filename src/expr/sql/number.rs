//! Fixed-point arithmetic. Whatever could overflow 64 bits is refused when it is compiled.
//!
//! A number is an integer, its *digits*, and a *scale* that says how many of them follow the point.

use super::{Compiler, Datum, MAX_SCALE, Result, SqlError, Type, Value};
use crate::expr::program::{Binary, Interval, Node};

/// The scale of quotients and of continuous draws.
pub const REAL_SCALE: u32 = 6;

/// Snowflake rounds a product to this many decimal places, unless a factor has more.
const PRODUCT_SCALE: u32 = 12;

/// Which way a number goes when it loses digits.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    /// To the nearest, and away from zero on a tie.
    HalfAway,
    TowardZero,
    Down,
    Up,
}

/// A divisor that has been made safe to divide by.
struct Divisor {
    /// Its absolute value, raised to 1 where it is zero.
    magnitude: Node,
    /// The divisor itself, made NULL where it is zero.
    nonzero: Value,
}

/// Makes the error for a result that may not fit 64 bits.
pub fn overflow() -> SqlError {
    SqlError::new("this can overflow a 64-bit number")
        .help("use smaller values, or round them to fewer decimals first")
}

fn not_a_number(found: impl std::fmt::Display) -> SqlError {
    SqlError::new(format!("expected a number, found {found}"))
}

fn power_of_ten(exponent: u32) -> Result<i64> {
    10i64.checked_pow(exponent).ok_or_else(overflow)
}

impl Compiler<'_> {
    /// Applies `op`, or fails if some operands could overflow it.
    pub(super) fn checked(&mut self, op: Binary, left: Node, right: Node) -> Result<Node> {
        self.program.checked(op, left, right).ok_or_else(overflow)
    }

    /// Does as [`Self::checked`], with a constant on the right.
    pub(super) fn checked_with(&mut self, op: Binary, left: Node, constant: i64) -> Result<Node> {
        let constant = self.program.constant(constant);
        self.checked(op, left, constant)
    }

    /// Converts `value` to a number. Strings are read, as Snowflake coerces them.
    pub(super) fn number(&mut self, value: &Value) -> Result<Value> {
        match &value.ty {
            Type::Number(_) => Ok(value.clone()),
            Type::Null => Ok(Value {
                ty: Type::Number(0),
                ..value.clone()
            }),
            Type::Text(_) => self.parse_number(value),
            other => Err(not_a_number(other)),
        }
    }

    /// Reads each string that `value` can be as a number, at the largest scale among them.
    fn parse_number(&mut self, value: &Value) -> Result<Value> {
        let texts = self
            .list_strings(value)
            .ok_or_else(|| not_a_number(&value.ty))?;
        let mut numbers = Vec::new();
        let mut common_scale = 0;
        for text in texts {
            let Some(number @ Datum::Number(_, scale)) = Datum::number(&text) else {
                return Err(not_a_number(Datum::Text(text).to_sql()));
            };
            common_scale = common_scale.max(scale);
            numbers.push(number);
        }

        let ty = Type::Number(common_scale);
        let mut table = Vec::new();
        for number in &numbers {
            let words = ty.encode(number).ok_or_else(overflow)?;
            table.push(words[0]);
        }
        let word = self.translate(value, &table);
        Ok(self.derived(ty, word, &[value]))
    }

    /// Gives `value` exactly `places` decimals. Negative places round to tens, hundreds and so on.
    pub(super) fn rescale(&mut self, value: &Value, places: i64, mode: Rounding) -> Result<Value> {
        let value = self.number(value)?;
        if places.unsigned_abs() > MAX_SCALE.into() {
            return Err(SqlError::new(format!(
                "a number has at most {MAX_SCALE} decimal places"
            )));
        }
        let old_scale = i64::from(value.scale());
        let new_scale = places.max(0);

        let digits_dropped = (old_scale - places).max(0);
        let kept = self.divide_by(value.word(), power_of_ten(digits_dropped as u32)?, mode)?;

        let zeros_added = new_scale + digits_dropped - old_scale;
        let word = self.checked_with(Binary::Mul, kept, power_of_ten(zeros_added as u32)?)?;
        Ok(self.derived(Type::Number(new_scale as u32), word, &[&value]))
    }

    /// Compiles `round`, `trunc`, `floor` and `ceil`, which never add decimals.
    pub(super) fn round(&mut self, value: &Value, places: i64, mode: Rounding) -> Result<Value> {
        let value = self.number(value)?;
        self.rescale(&value, places.min(value.scale().into()), mode)
    }

    /// Divides by a positive constant, and rounds to an integer.
    fn divide_by(&mut self, dividend: Node, divisor: i64, mode: Rounding) -> Result<Node> {
        if divisor == 1 {
            return Ok(dividend);
        }
        let floor_after_adding = |compiler: &mut Self, dividend, nudge| {
            let nudged = compiler.checked_with(Binary::Add, dividend, nudge)?;
            Ok(compiler.program.floor_div(nudged, divisor))
        };
        match mode {
            Rounding::Down => floor_after_adding(self, dividend, 0),
            Rounding::Up => floor_after_adding(self, dividend, divisor - 1),
            Rounding::TowardZero => self.keeping_sign(dividend, |compiler, magnitude| {
                floor_after_adding(compiler, magnitude, 0)
            }),
            Rounding::HalfAway => self.keeping_sign(dividend, |compiler, magnitude| {
                floor_after_adding(compiler, magnitude, divisor / 2)
            }),
        }
    }

    /// Applies `function` to the magnitude of `digits`, and gives the result their sign. The
    /// function must turn 0 into 0.
    fn keeping_sign(
        &mut self,
        digits: Node,
        mut function: impl FnMut(&mut Self, Node) -> Result<Node>,
    ) -> Result<Node> {
        // In any row, one of these two is the magnitude and the other is 0.
        let negated = self.negated(digits)?;
        let above_zero = self.program.with(Binary::Max, digits, 0);
        let below_zero = self.program.with(Binary::Max, negated, 0);

        let mut apply = |side| match self.program.as_constant(side) {
            Some(0) => Ok(side),
            _ => function(self, side),
        };
        let positive_part = apply(above_zero)?;
        let negative_part = apply(below_zero)?;
        self.checked(Binary::Sub, positive_part, negative_part)
    }

    pub(super) fn negated(&mut self, digits: Node) -> Result<Node> {
        let zero = self.program.constant(0);
        self.checked(Binary::Sub, zero, digits)
    }

    /// Returns the absolute value of `digits`.
    pub(super) fn magnitude(&mut self, digits: Node) -> Result<Node> {
        let negated = self.negated(digits)?;
        let larger = self.program.binary(Binary::Max, digits, negated);
        Ok(self.program.assume(larger, Interval::new(0, i64::MAX)))
    }

    /// Applies `function` to the digits of a number, and keeps its scale.
    pub(super) fn map_digits(
        &mut self,
        value: &Value,
        function: fn(&mut Self, Node) -> Result<Node>,
    ) -> Result<Value> {
        let value = self.number(value)?;
        let digits = function(self, value.word())?;
        Ok(Value {
            words: vec![digits],
            ..value
        })
    }

    /// Converts two values to numbers of the same scale, which is the larger of theirs.
    fn at_same_scale(&mut self, left: &Value, right: &Value) -> Result<[Value; 2]> {
        let left_scale = self.number(left)?.scale();
        let right_scale = self.number(right)?.scale();
        let scale = left_scale.max(right_scale).into();
        let left = self.rescale(left, scale, Rounding::HalfAway)?;
        let right = self.rescale(right, scale, Rounding::HalfAway)?;
        Ok([left, right])
    }

    /// Compiles `left + right` or `left - right`, as `op` says.
    pub(super) fn sum(&mut self, op: Binary, left: &Value, right: &Value) -> Result<Value> {
        let [left, right] = self.at_same_scale(left, right)?;
        let word = self.checked(op, left.word(), right.word())?;
        Ok(self.derived(left.ty.clone(), word, &[&left, &right]))
    }

    /// Compiles `left * right`.
    pub(super) fn product(&mut self, left: &Value, right: &Value) -> Result<Value> {
        let left = self.number(left)?;
        let right = self.number(right)?;
        let word = self.checked(Binary::Mul, left.word(), right.word())?;
        let full_scale = left.scale() + right.scale();
        let unrounded = self.derived(Type::Number(full_scale), word, &[&left, &right]);

        let places = left.scale().max(right.scale()).max(PRODUCT_SCALE);
        self.round(&unrounded, places.into(), Rounding::HalfAway)
    }

    /// Compiles `left / right`, which has [`REAL_SCALE`] decimals and is NULL where `right` is 0.
    pub(super) fn quotient(&mut self, left: &Value, right: &Value) -> Result<Value> {
        let left = self.number(left)?;
        let right = self.number(right)?;

        // One side is multiplied by tens, so that the quotient of the digits has the right scale.
        let wanted_scale = REAL_SCALE + right.scale();
        let mut dividend_factor = power_of_ten(wanted_scale.saturating_sub(left.scale()))?;
        let divisor_factor = power_of_ten(left.scale().saturating_sub(wanted_scale))?;
        let mut divisor = self.checked_with(Binary::Mul, right.word(), divisor_factor)?;

        // Cancelling common tens keeps `n / 1000` in range for the largest `n`.
        while let Some(constant) = self.program.as_constant(divisor)
            && constant % 10 == 0
            && dividend_factor > 1
        {
            dividend_factor /= 10;
            divisor = self.program.constant(constant / 10);
        }
        let dividend = self.checked_with(Binary::Mul, left.word(), dividend_factor)?;

        let Divisor { magnitude, nonzero } = self.safe_divisor(&right, divisor)?;
        let by_magnitude = self.divide_to_nearest(dividend, magnitude)?;
        let flipped = self.negated(by_magnitude)?;
        let divisor_is_negative = self.program.with(Binary::Less, divisor, 0);
        let word = self
            .program
            .select(divisor_is_negative, flipped, by_magnitude);
        Ok(self.derived(Type::Number(REAL_SCALE), word, &[&left, &nonzero]))
    }

    /// Divides by a positive node, and rounds to the nearest integer, away from zero on a tie.
    fn divide_to_nearest(&mut self, dividend: Node, divisor: Node) -> Result<Node> {
        if let Some(divisor) = self.program.as_constant(divisor) {
            return self.divide_by(dividend, divisor, Rounding::HalfAway);
        }
        self.keeping_sign(dividend, |compiler, magnitude| {
            let half = compiler.program.with(Binary::Shift, divisor, 1);
            let nudged = compiler.checked(Binary::Add, magnitude, half)?;
            Ok(compiler.program.binary(Binary::Div, nudged, divisor))
        })
    }

    /// Compiles `mod(left, right)`, which has the sign of `left` and is NULL where `right` is 0.
    pub(super) fn remainder(&mut self, left: &Value, right: &Value) -> Result<Value> {
        let [left, right] = self.at_same_scale(left, right)?;
        let divisor = self.safe_divisor(&right, right.word())?;
        let word = self.keeping_sign(left.word(), |compiler, magnitude| {
            Ok(compiler.unsigned_remainder(magnitude, divisor.magnitude))
        })?;
        Ok(self.derived(left.ty.clone(), word, &[&left, &divisor.nonzero]))
    }

    /// Returns the remainder of a dividend that is not negative, by a positive divisor.
    fn unsigned_remainder(&mut self, dividend: Node, divisor: Node) -> Node {
        let program = &mut *self.program;
        if let Some(divisor) = program.as_constant(divisor) {
            return program.floor_mod(dividend, divisor);
        }
        let quotient = program.binary(Binary::Div, dividend, divisor);
        let multiple = program.binary(Binary::Mul, quotient, divisor);
        let remainder = program.binary(Binary::Sub, dividend, multiple);
        program.assume(remainder, Interval::new(0, program.range(divisor).high - 1))
    }

    /// Prepares to divide by `value`, whose `digits` may have been rescaled. A constant 0 is
    /// refused.
    fn safe_divisor(&mut self, value: &Value, digits: Node) -> Result<Divisor> {
        if matches!(self.as_constant(value), Some(Datum::Number(0, _))) {
            return Err(SqlError::new("division by zero"));
        }
        let magnitude = self.magnitude(digits)?;
        let is_zero = self.program.with(Binary::Equal, digits, 0);
        let null = self.program.or(value.null, is_zero);
        Ok(Divisor {
            magnitude: self.program.with(Binary::Max, magnitude, 1),
            nonzero: Value {
                null,
                ..value.clone()
            },
        })
    }
}
