//! Decides which function a name and its arguments mean, and hands the call to the code for it.
//!
//! Operators are calls too, with names such as `+` and `is null`.

use super::comparison::Comparison;
use super::logic::Connective;
use super::number::{REAL_SCALE, Rounding};
use super::text::LetterCase;
use super::{Compiler, Expr, Result, SqlError, Type, Value};
use crate::base::time::{DAY, Unit};
use crate::expr::program::Binary;

/// How each function is called, for error messages.
#[rustfmt::skip]
pub const SIGNATURES: &[&str] = &[
    "uniform(low, high)", "normal(mean, deviation)", "zipf(exponent, count)", "seq8()", "random()",
    "uuid_string()", "choice(a, b, ...)", "chance(probability)", "exponential(mean)",
    "lognormal(median, sigma)", "quantiles([0, 0.5, 1], [least, median, greatest])",
    "interpolate(x, [first_x, last_x], [first_y, last_y])",
    "iff(condition, then, otherwise)", "coalesce(a, b, ...)", "nullif(a, b)", "least(a, b, ...)",
    "greatest(a, b, ...)", "abs(number)", "mod(number, divisor)", "round(number, places)",
    "trunc(number, places)", "floor(number)", "ceil(number)", "hash(a, ...)", "md5(value)",
    "to_number(value, precision, scale)", "to_double(value)", "to_boolean(value)",
    "to_varchar(value)", "to_date(time)", "to_timestamp(time)", "current_date()",
    "current_timestamp()", "dateadd(part, amount, time)", "datediff(part, from, to)",
    "date_trunc(part, time)", "time_slice(time, count, part)", "date_part(part, time)",
    "year(time)", "quarter(time)", "month(time)", "day(time)", "dayofweek(time)", "hour(time)",
    "minute(time)", "second(time)", "concat(a, b, ...)", "lpad(value, length, padding)",
    "left(string, length)", "substr(string, position, length)", "upper(string)", "lower(string)",
];

/// The digits that Snowflake allows a `number` for which no precision is given.
const DEFAULT_PRECISION: i64 = 38;

impl Compiler<'_> {
    /// Compiles a call of the function or operator `name`.
    pub(super) fn call(&mut self, name: &str, args: &[Expr]) -> Result<Value> {
        if let Some(value) = self.generate(name, args)? {
            return Ok(value);
        }

        let values = match (name, args) {
            // Padding is what makes a number's digits sort well, so it takes the number itself.
            ("lpad", [Expr::Call(cast, number), rest @ ..])
                if cast == "to_varchar" && number.len() == 1 =>
            {
                self.compile_all(&[number, rest].concat())?
            }
            ("interpolate", [x, Expr::List(xs), Expr::List(ys)]) => {
                return self.interpolate(x, xs, ys);
            }
            ("quantiles" | "interpolate", _) => return Err(misuse(name)),
            _ => self.compile_all(args)?,
        };

        // Each family of functions gives `None` for a call that is not one of its members.
        for family in [
            Self::call_logic,
            Self::call_number,
            Self::call_time,
            Self::call_string,
        ] {
            if let Some(value) = family(self, name, &values)? {
                return Ok(value);
            }
        }
        Err(misuse(name))
    }

    /// Compiles the call if it compares values, joins conditions or chooses between values.
    fn call_logic(&mut self, name: &str, args: &[Value]) -> Result<Option<Value>> {
        if let Some(op) = Comparison::named(name)
            && let [left, right] = args
        {
            return self.compare(op, left, right).map(Some);
        }
        let value = match (name, args) {
            ("and", terms) => self.connect(Connective::And, terms)?,
            ("or", terms) => self.connect(Connective::Or, terms)?,
            ("not", [condition]) => self.not(condition)?,
            ("to_boolean", [value]) => self.boolean(value)?,
            ("is null", [value]) => self.not_null(Type::Boolean, value.null),
            ("between", [value, low, high]) => self.between(value, low, high)?,
            ("in", [value, options @ ..]) => self.is_in(value, options)?,
            ("iff", [_, _, _]) | ("case", _) => self.case(args)?,
            ("case of", [value, branches @ ..]) => self.case_of(value, branches)?,
            ("coalesce", [_, ..]) => self.coalesce(args)?,
            ("nullif", [value, unwanted]) => self.null_if(value, unwanted)?,
            ("least", [_, ..]) => self.extreme(Binary::Min, args)?,
            ("greatest", [_, ..]) => self.extreme(Binary::Max, args)?,
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    /// Compiles the call if it is arithmetic, or makes a number of something else.
    fn call_number(&mut self, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let has_time = args.iter().any(|arg| arg.ty.is_temporal());
        let rounding = match name {
            "trunc" => Rounding::TowardZero,
            "floor" => Rounding::Down,
            "ceil" => Rounding::Up,
            _ => Rounding::HalfAway,
        };
        let value = match (name, args) {
            // These three also apply to times.
            ("+" | "-" | "trunc", _) if has_time => return Ok(None),
            ("+", [left, right]) => self.sum(Binary::Add, left, right)?,
            ("-", [left, right]) => self.sum(Binary::Sub, left, right)?,
            ("*", [left, right]) => self.product(left, right)?,
            ("/", [left, right]) => self.quotient(left, right)?,
            ("mod", [left, right]) => self.remainder(left, right)?,
            ("negate", [value]) => self.map_digits(value, Self::negated)?,
            ("abs", [value]) => self.map_digits(value, Self::magnitude)?,
            ("round" | "trunc" | "floor" | "ceil", [value]) => self.round(value, 0, rounding)?,
            ("round" | "trunc" | "floor" | "ceil", [value, places]) => {
                self.round(value, self.constant_integer(places)?, rounding)?
            }
            ("to_double", [value]) => self.rescale(value, REAL_SCALE.into(), rounding)?,
            ("to_number", [value]) => self.cast_number(value, DEFAULT_PRECISION, 0)?,
            ("to_number", [value, precision]) => {
                self.cast_number(value, self.constant_integer(precision)?, 0)?
            }
            ("to_number", [value, precision, scale]) => {
                let precision = self.constant_integer(precision)?;
                let scale = self.constant_integer(scale)?;
                self.cast_number(value, precision, scale)?
            }
            ("hash", [_, ..]) => self.hash(args),
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    /// Casts to `number(precision, scale)`. It fails if the result can have too many digits.
    fn cast_number(&mut self, value: &Value, precision: i64, scale: i64) -> Result<Value> {
        let mut value = value.clone();
        if value.ty == Type::Boolean {
            value.ty = Type::Number(0);
        }
        let number = self.rescale(&value, scale, Rounding::HalfAway)?;

        let range = self.program.range(number.word());
        let largest = range.low.unsigned_abs().max(range.high.unsigned_abs());
        let digits = largest.max(1).ilog10() + 1;
        if i64::from(digits) > precision {
            return Err(
                SqlError::new(format!("this can overflow number({precision}, {scale})"))
                    .help("allow more digits, or bound it with least and greatest"),
            );
        }
        Ok(number)
    }

    /// Compiles the call if it works on dates or timestamps.
    fn call_time(&mut self, name: &str, args: &[Value]) -> Result<Option<Value>> {
        const DAYS: Unit = Unit::Micros(DAY);
        let value = match (name, args) {
            ("-", [to, from]) if to.ty == Type::Date && from.ty == Type::Date => {
                self.date_diff(DAYS, from, to)?
            }
            ("+", [date, days] | [days, date]) if date.ty == Type::Date => {
                self.date_add(DAYS, days, date)?
            }
            ("-", [date, days]) if date.ty == Type::Date => {
                let days = self.map_digits(days, Self::negated)?;
                self.date_add(DAYS, &days, date)?
            }
            ("+" | "-", [left, right]) => {
                let cause = format!("`{name}` does not apply to {} and {}", left.ty, right.ty);
                return Err(SqlError::new(cause).help("use dateadd, datediff or an interval"));
            }
            ("current_timestamp", [] | [_]) => self.now()?,
            ("current_date", []) => {
                let now = self.now()?;
                self.date(&now)?
            }
            ("to_date", [value]) => self.date(value)?,
            ("to_timestamp", [value]) => self.timestamp(value)?,
            ("dateadd", [unit, amount, value]) => self.date_add(self.unit(unit)?, amount, value)?,
            ("datediff", [unit, from, to]) => self.date_diff(self.unit(unit)?, from, to)?,
            ("date_trunc", [unit, value]) | ("trunc", [value, unit]) => {
                self.slice_start(value, self.unit(unit)?, 1)?
            }
            ("time_slice", [value, count, unit]) => {
                self.slice_start(value, self.unit(unit)?, self.constant_integer(count)?)?
            }
            ("date_part", [unit, value]) => self.date_part(self.unit(unit)?, value)?,
            ("dayofweek", [value]) => self.day_of_week(value)?,
            ("year" | "quarter" | "month" | "day" | "hour" | "minute" | "second", [value]) => {
                self.date_part(Unit::named(name).expect("these are all units"), value)?
            }
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    /// Compiles the call if it works on strings, or makes a string of something else.
    fn call_string(&mut self, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let value = match (name, args) {
            ("to_varchar", [value]) => self.text(value)?,
            ("to_varchar", [value, length]) if length.ty == Type::Number(0) => {
                self.cast_varchar(value, length)?
            }
            ("concat", [first, rest @ ..]) => {
                let mut joined = self.text(first)?;
                for next in rest {
                    joined = self.concat(&joined, next)?;
                }
                joined
            }
            ("lpad", [value, length]) => {
                self.pad_left(value, self.constant_integer(length)?, " ")?
            }
            ("lpad", [value, length, padding]) => {
                let padding = self.text(padding)?;
                let length = self.constant_integer(length)?;
                let padding = self.constant_text(&padding)?;
                self.pad_left(value, length, &padding)?
            }
            ("left", [value, length]) => {
                self.substring(value, 1, self.constant_integer(length)?)?
            }
            ("substr", [value, position]) => {
                self.substring(value, self.constant_integer(position)?, i64::MAX)?
            }
            ("substr", [value, position, length]) => {
                let position = self.constant_integer(position)?;
                let length = self.constant_integer(length)?;
                self.substring(value, position, length)?
            }
            ("upper", [value]) => self.change_case(value, LetterCase::Upper)?,
            ("lower", [value]) => self.change_case(value, LetterCase::Lower)?,
            ("like" | "ilike", [value, pattern]) => {
                let any_case = name == "ilike";
                self.like(value, &self.constant_text(pattern)?, any_case)?
            }
            ("md5", [value]) => self.md5(value),
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    /// Casts to `varchar(length)`. It fails if the result can have too many characters.
    fn cast_varchar(&mut self, value: &Value, length: &Value) -> Result<Value> {
        let text = self.text(value)?;
        let length = self.constant_integer(length)?;
        let longest = text.shape().expect("a string has a shape").longest();
        if longest.chars().count() as i64 > length {
            return Err(
                SqlError::new(format!("this can overflow varchar({length})"))
                    .help("cut it with left"),
            );
        }
        Ok(text)
    }
}

/// Makes the error for a call that fits no function: either its arguments or its name are wrong.
fn misuse(name: &str) -> SqlError {
    if let Some(signature) = SIGNATURES
        .iter()
        .find(|signature| function_name(signature) == name)
    {
        return SqlError::new(format!("wrong arguments for `{name}`"))
            .help(format!("write {signature}"));
    }
    let known = SIGNATURES.iter().map(|signature| function_name(signature));
    SqlError::unknown("function", name, known, "docs/sql.md lists the functions")
}

fn function_name(signature: &str) -> &str {
    let (name, _arguments) = signature.split_once('(').expect("a signature is a call");
    name
}
