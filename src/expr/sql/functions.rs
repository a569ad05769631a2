//! Which function a name and its arguments mean.

use super::number::{REAL_SCALE, Rounding};
use super::{Compiler, Datum, Expr, Result, SqlError, Type, Value};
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

pub(super) const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];

impl Compiler<'_> {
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
            ("interpolate", [x, Expr::List(from), Expr::List(to)]) => {
                return self.interpolate(x, from, to);
            }
            ("quantiles" | "interpolate", _) => return Err(misuse(name)),
            _ => self.compile_all(args)?,
        };
        for family in [
            Self::logical,
            Self::numeric,
            Self::chronological,
            Self::textual,
        ] {
            if let Some(value) = family(self, name, &values)? {
                return Ok(value);
            }
        }
        Err(misuse(name))
    }

    fn logical(&mut self, name: &str, args: &[Value]) -> Result<Option<Value>> {
        Ok(Some(match (name, args) {
            (_, [a, b]) if COMPARISONS.contains(&name) => self.comparison(name, a, b)?,
            ("and" | "or", terms) => self.connect(terms, name == "or")?,
            ("not", [condition]) => self.not(condition)?,
            ("to_boolean", [value]) => self.boolean(value)?,
            ("is null", [value]) => self.not_null(Type::Boolean, value.null),
            ("between", [value, low, high]) => {
                let sides = [
                    self.comparison(">=", value, low)?,
                    self.comparison("<=", value, high)?,
                ];
                self.connect(&sides, false)?
            }
            ("in", [value, options @ ..]) => {
                let tests = options
                    .iter()
                    .map(|option| self.comparison("=", value, option));
                let tests: Vec<Value> = tests.collect::<Result<_>>()?;
                self.connect(&tests, true)?
            }
            ("iff", [_, _, _]) | ("case", _) => self.case(args)?,
            ("case of", [value, branches @ ..]) => {
                let mut branches = branches.to_vec();
                for [when, _] in branches.as_chunks_mut::<2>().0 {
                    *when = self.comparison("=", value, when)?;
                }
                self.case(&branches)?
            }
            ("coalesce", [_, ..]) => self.coalesce(args)?,
            ("nullif", [a, b]) => {
                let branches = [
                    self.comparison("=", a, b)?,
                    self.literal(&Datum::Null),
                    a.clone(),
                ];
                self.case(&branches)?
            }
            ("least", [_, ..]) => self.extreme(Binary::Min, args)?,
            ("greatest", [_, ..]) => self.extreme(Binary::Max, args)?,
            _ => return Ok(None),
        }))
    }

    fn numeric(&mut self, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let rounding = match name {
            "trunc" => Rounding::TowardZero,
            "floor" => Rounding::Down,
            "ceil" => Rounding::Up,
            _ => Rounding::HalfAway,
        };
        Ok(Some(match (name, args) {
            ("+" | "-" | "trunc", _) if args.iter().any(|arg| arg.ty.is_temporal()) => {
                return Ok(None);
            }
            ("+", [a, b]) => self.sum(Binary::Add, a, b)?,
            ("-", [a, b]) => self.sum(Binary::Sub, a, b)?,
            ("*", [a, b]) => self.product(a, b)?,
            ("/", [a, b]) => self.quotient(a, b)?,
            ("mod", [a, b]) => self.remainder(a, b)?,
            ("negate", [value]) => self.map_digits(value, Self::negated)?,
            ("abs", [value]) => self.map_digits(value, Self::magnitude)?,
            ("round" | "trunc" | "floor" | "ceil", [value]) => self.round(value, 0, rounding)?,
            ("round" | "trunc" | "floor" | "ceil", [value, places]) => {
                self.round(value, self.constant_integer(places)?, rounding)?
            }
            ("to_double", [value]) => self.rescale(value, REAL_SCALE.into(), rounding)?,
            ("to_number", [value, size @ ..]) if size.len() <= 2 => {
                self.cast_number(value, size)?
            }
            ("hash", [_, ..]) => {
                let word = self.digest("hash", args);
                self.not_null(Type::Number(0), word)
            }
            _ => return Ok(None),
        }))
    }

    fn cast_number(&mut self, value: &Value, size: &[Value]) -> Result<Value> {
        let size: Vec<i64> = size
            .iter()
            .map(|part| self.constant_integer(part))
            .collect::<Result<_>>()?;
        let (precision, scale) = (*size.first().unwrap_or(&38), *size.get(1).unwrap_or(&0));
        let value = match value.ty {
            Type::Boolean => Value {
                ty: Type::Number(0),
                ..value.clone()
            },
            _ => value.clone(),
        };
        let number = self.rescale(&value, scale, Rounding::HalfAway)?;
        let range = self.program.range(number.word());
        let largest = range.low.unsigned_abs().max(range.high.unsigned_abs());
        match i64::from(largest.max(1).ilog10()) < precision {
            true => Ok(number),
            false => Err(
                SqlError::new(format!("this can overflow number({precision}, {scale})"))
                    .help("allow more digits, or bound it with least and greatest"),
            ),
        }
    }

    fn chronological(&mut self, name: &str, args: &[Value]) -> Result<Option<Value>> {
        const DAYS: Unit = Unit::Micros(DAY);
        Ok(Some(match (name, args) {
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
            ("+" | "-", [a, b]) => {
                return Err(SqlError::new(format!(
                    "`{name}` does not apply to {} and {}",
                    a.ty, b.ty
                ))
                .help("use dateadd, datediff or an interval"));
            }
            ("current_timestamp", [] | [_]) => self.now()?,
            ("current_date", []) => self.now().and_then(|now| self.date(&now))?,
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
        }))
    }

    fn textual(&mut self, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let integer = |this: &Self, at: usize| this.constant_integer(&args[at]);
        Ok(Some(match (name, args) {
            ("to_varchar", [value]) => self.text(value)?,
            ("to_varchar", [value, length]) if length.ty == Type::Number(0) => {
                let (text, length) = (self.text(value)?, integer(self, 1)?);
                let longest = super::text::shape_of(&text).map(|shape| shape.longest());
                if longest.is_some_and(|longest| longest.chars().count() as i64 > length) {
                    return Err(
                        SqlError::new(format!("this can overflow varchar({length})"))
                            .help("cut it with left"),
                    );
                }
                text
            }
            ("concat", [first, rest @ ..]) => {
                let first = self.text(first)?;
                rest.iter()
                    .try_fold(first, |joined, next| self.concat(&joined, next))?
            }
            ("lpad", [value, _]) => self.pad_left(value, integer(self, 1)?, " ")?,
            ("lpad", [value, _, padding]) => {
                let padding = self.text(padding)?;
                self.pad_left(value, integer(self, 1)?, &self.constant_text(&padding)?)?
            }
            ("left", [value, _]) => self.substring(value, 1, integer(self, 1)?)?,
            ("substr", [value, _]) => self.substring(value, integer(self, 1)?, i64::MAX)?,
            ("substr", [value, _, _]) => {
                self.substring(value, integer(self, 1)?, integer(self, 2)?)?
            }
            ("upper" | "lower", [value]) => self.change_case(value, name == "upper")?,
            ("like" | "ilike", [value, pattern]) => {
                self.like(value, &self.constant_text(pattern)?, name == "ilike")?
            }
            ("md5", [value]) => self.md5(value),
            _ => return Ok(None),
        }))
    }
}

fn misuse(name: &str) -> SqlError {
    let name_of = |signature: &'static str| signature.split('(').next().unwrap_or_default();
    match SIGNATURES
        .iter()
        .find(|signature| name_of(signature) == name)
    {
        Some(signature) => SqlError::new(format!("wrong arguments for `{name}`"))
            .help(format!("write {signature}")),
        None => {
            let known = SIGNATURES.iter().map(|signature| name_of(signature));
            SqlError::unknown("function", name, known, "docs/sql.md lists the functions")
        }
    }
}
