//! Dates and timestamps. Calendar facts are looked up in tables over the days that can occur.

use super::number::Rounding;
use super::{Compiler, Datum, Result, SqlError, Type, Value};
use crate::base::time::{self, DAY, HOUR, MINUTE, SECOND, Unit};
use crate::expr::program::{Binary, Node};

const WEEK: i64 = 7 * DAY;
/// 1970 began on a Thursday.
const FIRST_MONDAY: i64 = -3 * DAY;
const EPOCH_MONTH: i64 = 1970 * 12;

fn out_of_range() -> SqlError {
    SqlError::new("this can give a date outside the years 1 to 9999")
}

impl Compiler<'_> {
    pub(super) fn unit(&self, value: &Value) -> Result<Unit> {
        let name = self.constant_text(value)?;
        let known = [
            "year", "quarter", "month", "week", "day", "hour", "minute", "second",
        ];
        Unit::named(&name)
            .ok_or_else(|| SqlError::unknown("date part", &name, known, "try day, week or month"))
    }

    /// `value` as a date or a timestamp. Strings are dates unless one has a time of day.
    pub(super) fn temporal(&mut self, value: &Value) -> Result<Value> {
        let not_a_time = |what: &dyn std::fmt::Display| {
            SqlError::new(format!("expected a date or a timestamp, found {what}"))
        };
        match &value.ty {
            Type::Date | Type::Timestamp => Ok(value.clone()),
            Type::Null => Ok(Value {
                ty: Type::Date,
                ..value.clone()
            }),
            Type::Text(_) => {
                let read = |text: &Datum| {
                    let help = "write dates as '2027-01-31' or '2027-01-31 14:30:00'";
                    let text = text.to_string();
                    time::parse(&text)
                        .ok_or_else(|| not_a_time(&format!("'{text}'")).help(help).near(&text))
                };
                let texts = self.enumerate(value).ok_or_else(|| not_a_time(&value.ty))?;
                let instants: Vec<i64> = texts.iter().map(read).collect::<Result<_>>()?;
                let word = self.translate(value, &instants);
                let timestamp = self.derived(Type::Timestamp, word, &[value]);
                match texts.iter().any(|text| text.to_string().contains(':')) {
                    true => Ok(timestamp),
                    false => self.date(&timestamp),
                }
            }
            other => Err(not_a_time(other)),
        }
    }

    pub(super) fn date(&mut self, value: &Value) -> Result<Value> {
        let value = self.temporal(value)?;
        let day = self.program.floor_div(value.word(), DAY / tick(&value));
        Ok(self.derived(Type::Date, day, &[&value]))
    }

    /// A number is seconds since 1970.
    pub(super) fn timestamp(&mut self, value: &Value) -> Result<Value> {
        let instant = if matches!(value.ty, Type::Number(_)) {
            self.rescale(value, 6, Rounding::HalfAway)?.word()
        } else {
            let value = self.temporal(value)?;
            self.program.with(Binary::Mul, value.word(), tick(&value))
        };
        self.within_calendar(Type::Timestamp, instant, &[value])
    }

    pub(super) fn within_calendar(
        &mut self,
        ty: Type,
        word: Node,
        operands: &[&Value],
    ) -> Result<Value> {
        let limits = if ty == Type::Date {
            time::DAYS
        } else {
            time::INSTANTS
        };
        let fits = self.program.range(word).within(limits);
        fits.then(|| self.derived(ty, word, operands))
            .ok_or_else(out_of_range)
    }

    /// `value`, as a timestamp if `unit` is finer than its days.
    fn fine_enough(&mut self, value: &Value, unit: Unit) -> Result<Value> {
        match unit {
            Unit::Micros(length) if length % DAY != 0 => self.timestamp(value),
            _ => self.temporal(value),
        }
    }

    fn month(&mut self, value: &Value) -> Result<Node> {
        let day = self.date(value)?.word();
        Ok(self.program.tabulate(day, time::month_of))
    }

    fn day_of_month(&mut self, value: &Value) -> Result<Node> {
        let day = self.date(value)?.word();
        Ok(self
            .program
            .tabulate(day, |day| time::civil(day).day().into()))
    }

    /// The first day and the length of a month.
    fn month_days(&mut self, month: Node) -> Result<(Node, Node)> {
        if !self.program.range(month).within(time::MONTHS) {
            return Err(out_of_range());
        }
        let first = self
            .program
            .tabulate(month, |month| time::month_days(month).0);
        Ok((
            first,
            self.program
                .tabulate(month, |month| time::month_days(month).1),
        ))
    }

    /// How many whole slices of `count` units lie between 1970 and `value`.
    fn slice_index(&mut self, value: &Value, unit: Unit, count: i64) -> Result<Node> {
        let value = self.fine_enough(value, unit)?;
        let (position, origin, length) = match unit {
            Unit::Months(months) => (self.month(&value)?, EPOCH_MONTH, months),
            Unit::Micros(length) => (
                value.word(),
                origin(length) / tick(&value),
                length / tick(&value),
            ),
        };
        let since = self.program.offset(position, -origin);
        Ok(self
            .program
            .floor_div(since, length.checked_mul(count).ok_or_else(out_of_range)?))
    }

    /// `time_slice`, and with a count of one, `date_trunc`.
    pub(super) fn slice_start(&mut self, value: &Value, unit: Unit, count: i64) -> Result<Value> {
        if count < 1 {
            return Err(SqlError::new("a slice must be at least one unit long"));
        }
        let index = self.slice_index(value, unit, count)?;
        let units = self.exact_with(Binary::Mul, index, count)?;
        let start = match unit {
            Unit::Months(_) => Datum::Date(0),
            Unit::Micros(length) => Datum::Date(origin(length) / DAY),
        };
        let (start, units) = (
            self.literal(&start),
            self.derived(Type::Number(0), units, &[value]),
        );
        let start = self.date_add(unit, &units, &start)?;
        if self.temporal(value)?.ty == Type::Date {
            self.date(&start)
        } else {
            self.timestamp(&start)
        }
    }

    pub(super) fn date_add(&mut self, unit: Unit, amount: &Value, value: &Value) -> Result<Value> {
        let amount = self.rescale(amount, 0, Rounding::HalfAway)?;
        let value = self.fine_enough(value, unit)?;
        let (steps, length) = match unit {
            Unit::Micros(length) => (amount.word(), length),
            Unit::Months(months) => {
                let added = self.exact_with(Binary::Mul, amount.word(), months)?;
                let month = self.month(&value)?;
                let month = self.exact(Binary::Add, month, added)?;
                let (first, days) = self.month_days(month)?;
                let day_of_month = self.day_of_month(&value)?;
                let clamped = self.program.binary(Binary::Min, day_of_month, days);
                let day = self.program.binary(Binary::Add, first, clamped);
                let day = self.program.offset(day, -1);
                // Rebuilt from its parts, so that its range stays tight.
                let midnight = self.program.with(Binary::Mul, day, DAY / tick(&value));
                let time_of_day = self.program.floor_mod(value.word(), DAY / tick(&value));
                let word = self.program.binary(Binary::Add, midnight, time_of_day);
                return self.within_calendar(value.ty.clone(), word, &[&value, &amount]);
            }
        };
        let moved = self.exact_with(Binary::Mul, steps, length / tick(&value));
        let word = moved.and_then(|moved| self.exact(Binary::Add, value.word(), moved));
        self.within_calendar(
            value.ty.clone(),
            word.map_err(|_| out_of_range())?,
            &[&value, &amount],
        )
    }

    /// Counts the unit's boundaries crossed, as Snowflake does.
    pub(super) fn date_diff(&mut self, unit: Unit, from: &Value, to: &Value) -> Result<Value> {
        let (first, last) = (
            self.slice_index(from, unit, 1)?,
            self.slice_index(to, unit, 1)?,
        );
        let word = self.program.binary(Binary::Sub, last, first);
        Ok(self.derived(Type::Number(0), word, &[from, to]))
    }

    pub(super) fn date_part(&mut self, unit: Unit, value: &Value) -> Result<Value> {
        let (cycle, first) = match unit {
            Unit::Months(12) => (None, 1970),
            Unit::Months(months) => (Some(12 / months), 1),
            Unit::Micros(HOUR) => (Some(24), 0),
            Unit::Micros(MINUTE | SECOND) => (Some(60), 0),
            Unit::Micros(DAY) => {
                let word = self.day_of_month(value)?;
                return Ok(self.derived(Type::Number(0), word, &[value]));
            }
            Unit::Micros(_) => return Err(SqlError::new("this date part cannot be extracted")),
        };
        let index = self.slice_index(value, unit, 1)?;
        let index = cycle.map_or(index, |cycle| self.program.floor_mod(index, cycle));
        let word = self.program.offset(index, first);
        Ok(self.derived(Type::Number(0), word, &[value]))
    }

    /// Sunday is 0, as under Snowflake's default `WEEK_START`.
    pub(super) fn day_of_week(&mut self, value: &Value) -> Result<Value> {
        let day = self.date(value)?.word();
        let since_sunday = self.program.offset(day, 4);
        let word = self.program.floor_mod(since_sunday, 7);
        Ok(self.derived(Type::Number(0), word, &[value]))
    }

    pub(super) fn now(&mut self) -> Result<Value> {
        let now = self
            .scope
            .now
            .ok_or_else(|| SqlError::new("a key cannot read the clock"))?;
        Ok(self.not_null(Type::Timestamp, now))
    }
}

/// The microseconds in one step of a value's code.
fn tick(value: &Value) -> i64 {
    if value.ty == Type::Date { DAY } else { 1 }
}

fn origin(length: i64) -> i64 {
    if length == WEEK { FIRST_MONDAY } else { 0 }
}
