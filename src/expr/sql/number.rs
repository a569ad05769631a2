//! Fixed-point arithmetic. Whatever could overflow is refused.

use super::value::MAX_SCALE;
use super::{Compiler, Datum, Result, SqlError, Type, Value};
use crate::expr::program::{Binary, Interval, Node};

/// The scale of quotients and of continuous draws.
pub const REAL_SCALE: u32 = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    HalfAway,
    TowardZero,
    Down,
    Up,
}

pub fn overflow() -> SqlError {
    SqlError::new("this can overflow a 64-bit number")
        .help("use smaller values, or round them to fewer decimals first")
}

fn power_of_ten(exponent: u32) -> Result<i64> {
    10i64.checked_pow(exponent).ok_or_else(overflow)
}

impl Compiler<'_> {
    pub(super) fn exact(&mut self, op: Binary, a: Node, b: Node) -> Result<Node> {
        self.program.checked(op, a, b).ok_or_else(overflow)
    }

    pub(super) fn exact_with(&mut self, op: Binary, a: Node, constant: i64) -> Result<Node> {
        let constant = self.program.constant(constant);
        self.exact(op, a, constant)
    }

    /// `value` as a number, and its scale. Strings are read as Snowflake coerces them.
    pub(super) fn number(&mut self, value: &Value) -> Result<(Value, u32)> {
        let not_a_number = |what: &dyn std::fmt::Display| {
            SqlError::new(format!("expected a number, found {what}"))
        };
        match &value.ty {
            Type::Number(scale) => Ok((value.clone(), *scale)),
            Type::Null => Ok((
                Value {
                    ty: Type::Number(0),
                    ..value.clone()
                },
                0,
            )),
            Type::Text(_) => {
                let read = |text: &Datum| match Datum::number(&text.to_string()) {
                    Some(Datum::Number(digits, scale)) => Ok((digits, scale)),
                    _ => Err(not_a_number(&text.to_sql())),
                };
                let texts = self
                    .enumerate(value)
                    .ok_or_else(|| not_a_number(&value.ty))?;
                let numbers: Vec<(i64, u32)> = texts.iter().map(read).collect::<Result<_>>()?;
                let scale = numbers.iter().map(|number| number.1).max().unwrap_or(0);
                let aligned =
                    |&(digits, own): &(i64, u32)| digits.checked_mul(10i64.pow(scale - own));
                let table: Option<Vec<i64>> = numbers.iter().map(aligned).collect();
                let word = self.translate(value, &table.ok_or_else(overflow)?);
                Ok((self.derived(Type::Number(scale), word, &[value]), scale))
            }
            other => Err(not_a_number(other)),
        }
    }

    /// `value` with `places` decimals; negative places round to tens, hundreds and so on.
    pub(super) fn rescale(&mut self, value: &Value, places: i64, mode: Rounding) -> Result<Value> {
        let (value, scale) = self.number(value)?;
        if places.unsigned_abs() > MAX_SCALE.into() {
            return Err(SqlError::new(format!(
                "a number has at most {MAX_SCALE} decimal places"
            )));
        }
        let dropped = (i64::from(scale) - places).max(0);
        let kept = self.divide_by(value.word(), power_of_ten(dropped as u32)?, mode)?;
        let added = places.max(0) + dropped - i64::from(scale);
        let word = self.exact_with(Binary::Mul, kept, power_of_ten(added as u32)?)?;
        Ok(self.derived(Type::Number(places.max(0) as u32), word, &[&value]))
    }

    /// `round`, `trunc`, `floor` and `ceil`, which never add decimals.
    pub(super) fn round(&mut self, value: &Value, places: i64, mode: Rounding) -> Result<Value> {
        let (value, scale) = self.number(value)?;
        self.rescale(&value, places.min(scale.into()), mode)
    }

    fn divide_by(&mut self, x: Node, divisor: i64, mode: Rounding) -> Result<Node> {
        let floor_after = |this: &mut Self, x, nudge| {
            let nudged = this.exact_with(Binary::Add, x, nudge)?;
            Ok(this.program.floor_div(nudged, divisor))
        };
        match mode {
            _ if divisor == 1 => Ok(x),
            Rounding::Down => floor_after(self, x, 0),
            Rounding::Up => floor_after(self, x, divisor - 1),
            Rounding::TowardZero => self.symmetric(x, |this, x| floor_after(this, x, 0)),
            Rounding::HalfAway => self.symmetric(x, |this, x| floor_after(this, x, divisor / 2)),
        }
    }

    /// Extends a function of magnitudes, with f(0) = 0, to f(-x) = -f(x).
    fn symmetric(
        &mut self,
        x: Node,
        mut function: impl FnMut(&mut Self, Node) -> Result<Node>,
    ) -> Result<Node> {
        let negated = self.negated(x)?;
        let [above, below] = [x, negated].map(|side| self.program.with(Binary::Max, side, 0));
        let mut apply = |side| match self.program.as_constant(side) {
            Some(0) => Ok(side),
            _ => function(self, side),
        };
        let (above, below) = (apply(above)?, apply(below)?);
        self.exact(Binary::Sub, above, below)
    }

    pub(super) fn negated(&mut self, x: Node) -> Result<Node> {
        let zero = self.program.constant(0);
        self.exact(Binary::Sub, zero, x)
    }

    pub(super) fn magnitude(&mut self, x: Node) -> Result<Node> {
        let negated = self.negated(x)?;
        let larger = self.program.binary(Binary::Max, x, negated);
        Ok(self.program.assume(larger, Interval::new(0, i64::MAX)))
    }

    /// Applies a function of the digits that keeps the scale.
    pub(super) fn map_digits(
        &mut self,
        value: &Value,
        function: fn(&mut Self, Node) -> Result<Node>,
    ) -> Result<Value> {
        let (value, _) = self.number(value)?;
        Ok(Value {
            words: vec![function(self, value.word())?],
            ..value
        })
    }

    fn aligned(&mut self, a: &Value, b: &Value) -> Result<(Value, Value)> {
        let scale = self.number(a)?.1.max(self.number(b)?.1).into();
        Ok((
            self.rescale(a, scale, Rounding::HalfAway)?,
            self.rescale(b, scale, Rounding::HalfAway)?,
        ))
    }

    /// `a + b` or `a - b`.
    pub(super) fn sum(&mut self, op: Binary, a: &Value, b: &Value) -> Result<Value> {
        let (a, b) = self.aligned(a, b)?;
        let word = self.exact(op, a.word(), b.word())?;
        Ok(self.derived(a.ty.clone(), word, &[&a, &b]))
    }

    pub(super) fn product(&mut self, a: &Value, b: &Value) -> Result<Value> {
        let ((a, left), (b, right)) = (self.number(a)?, self.number(b)?);
        let word = self.exact(Binary::Mul, a.word(), b.word())?;
        let full = self.derived(Type::Number(left + right), word, &[&a, &b]);
        // Snowflake's rule for the scale of a product.
        self.round(&full, left.max(right).max(12).into(), Rounding::HalfAway)
    }

    pub(super) fn quotient(&mut self, a: &Value, b: &Value) -> Result<Value> {
        let ((a, left), (b, right)) = (self.number(a)?, self.number(b)?);
        let mut factor = power_of_ten((REAL_SCALE + right).saturating_sub(left))?;
        let shrink = power_of_ten(left.saturating_sub(REAL_SCALE + right))?;
        let mut divisor = self.exact_with(Binary::Mul, b.word(), shrink)?;
        // Cancelling common tens keeps `n / 1000` in range for the largest `n`.
        while let Some(constant) = self.program.as_constant(divisor)
            && constant % 10 == 0
            && factor > 1
        {
            (factor, divisor) = (factor / 10, self.program.constant(constant / 10));
        }
        let dividend = self.exact_with(Binary::Mul, a.word(), factor)?;
        let (size, by_zero) = self.divisor(&b, divisor)?;
        let word = match self.program.as_constant(size) {
            Some(size) => self.divide_by(dividend, size, Rounding::HalfAway)?,
            None => self.symmetric(dividend, |this, x| {
                let half = this.program.with(Binary::Shift, size, 1);
                let nudged = this.exact(Binary::Add, x, half)?;
                Ok(this.program.binary(Binary::Div, nudged, size))
            })?,
        };
        let (flipped, negative) = (
            self.negated(word)?,
            self.program.with(Binary::Less, divisor, 0),
        );
        let word = self.program.select(negative, flipped, word);
        Ok(self.derived(Type::Number(REAL_SCALE), word, &[&a, &by_zero]))
    }

    /// Has the sign of `a`.
    pub(super) fn remainder(&mut self, a: &Value, b: &Value) -> Result<Value> {
        let (a, b) = self.aligned(a, b)?;
        let (size, by_zero) = self.divisor(&b, b.word())?;
        let word = self.symmetric(a.word(), |this, x| {
            let program = &mut *this.program;
            if let Some(size) = program.as_constant(size) {
                return Ok(program.floor_mod(x, size));
            }
            let quotient = program.binary(Binary::Div, x, size);
            let whole = program.binary(Binary::Mul, quotient, size);
            let rest = program.binary(Binary::Sub, x, whole);
            Ok(program.assume(rest, Interval::new(0, program.range(size).high - 1)))
        })?;
        Ok(self.derived(a.ty.clone(), word, &[&a, &by_zero]))
    }

    /// The positive size of a divisor, and the divisor made NULL where it is zero.
    fn divisor(&mut self, value: &Value, digits: Node) -> Result<(Node, Value)> {
        if matches!(self.as_constant(value), Some(Datum::Number(0, _))) {
            return Err(SqlError::new("division by zero"));
        }
        let (size, zero) = (
            self.magnitude(digits)?,
            self.program.with(Binary::Equal, digits, 0),
        );
        let null = self.program.or(value.null, zero);
        Ok((
            self.program.with(Binary::Max, size, 1),
            Value {
                null,
                ..value.clone()
            },
        ))
    }
}
