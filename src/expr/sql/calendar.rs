//! Dates and timestamps. Calendar facts are looked up in tables over the days that can occur.
//!
//! A date counts days since 1970 began, and a timestamp counts microseconds. A *tick* is one step
//! of either count. Months are numbered from January of the year 0.

use super::number::Rounding;
use super::{Compiler, Datum, Result, SqlError, Type, Value};
use crate::base::time::{self, DAY, HOUR, MINUTE, SECOND, Unit};
use crate::expr::program::{Binary, Node};

const DAYS_PER_WEEK: i64 = 7;
const WEEK: i64 = DAYS_PER_WEEK * DAY;
const MONTHS_PER_YEAR: i64 = 12;
pub(super) const YEAR: Unit = Unit::Months(MONTHS_PER_YEAR);

const EPOCH_YEAR: i64 = 1970;
const EPOCH_MONTH: i64 = EPOCH_YEAR * MONTHS_PER_YEAR;
/// 1970 began on a Thursday, which is four days after a Sunday.
const EPOCH_WEEKDAY: i64 = 4;
/// The start of the week in which 1970 began.
const FIRST_MONDAY: i64 = -3 * DAY;

/// A number of seconds with this many decimal places has microseconds for its digits.
const MICROSECOND_PLACES: i64 = 6;

fn out_of_range() -> SqlError {
    SqlError::new("this can give a date outside the years 1 to 9999")
}

fn not_a_time(found: impl std::fmt::Display) -> SqlError {
    SqlError::new(format!("expected a date or a timestamp, found {found}"))
}

impl Compiler<'_> {
    /// Reads an argument that names a unit of time, such as `'day'`.
    pub(super) fn unit(&self, value: &Value) -> Result<Unit> {
        let name = self.constant_text(value)?;
        let known = [
            "year", "quarter", "month", "week", "day", "hour", "minute", "second",
        ];
        Unit::named(&name)
            .ok_or_else(|| SqlError::unknown("date part", &name, known, "try day, week or month"))
    }

    /// Converts `value` to a date or a timestamp, whichever it is nearer to.
    pub(super) fn temporal(&mut self, value: &Value) -> Result<Value> {
        match &value.ty {
            Type::Date | Type::Timestamp => Ok(value.clone()),
            Type::Null => Ok(Value {
                ty: Type::Date,
                ..value.clone()
            }),
            Type::Text(_) => self.parse_time(value),
            other => Err(not_a_time(other)),
        }
    }

    /// Reads each string that `value` can be. They are dates unless one has a time of day.
    fn parse_time(&mut self, value: &Value) -> Result<Value> {
        let texts = self
            .list_strings(value)
            .ok_or_else(|| not_a_time(&value.ty))?;
        let mut instants = Vec::new();
        for text in &texts {
            let Some(instant) = time::parse(text) else {
                return Err(not_a_time(format!("'{text}'"))
                    .help("write dates as '2027-01-31' or '2027-01-31 14:30:00'")
                    .near(text));
            };
            instants.push(instant);
        }

        let word = self.translate(value, &instants);
        let timestamp = self.derived(Type::Timestamp, word, &[value]);
        let has_time_of_day = texts.iter().any(|text| text.contains(':'));
        if has_time_of_day {
            Ok(timestamp)
        } else {
            self.date(&timestamp)
        }
    }

    /// Converts `value` to a date, dropping any time of day.
    pub(super) fn date(&mut self, value: &Value) -> Result<Value> {
        let value = self.temporal(value)?;
        let day = self.program.floor_div(value.word(), DAY / tick(&value));
        Ok(self.derived(Type::Date, day, &[&value]))
    }

    /// Converts `value` to a timestamp. A number is taken as seconds since 1970 began.
    pub(super) fn timestamp(&mut self, value: &Value) -> Result<Value> {
        let instant = if matches!(value.ty, Type::Number(_)) {
            self.rescale(value, MICROSECOND_PLACES, Rounding::HalfAway)?
                .word()
        } else {
            let value = self.temporal(value)?;
            self.program.with(Binary::Mul, value.word(), tick(&value))
        };
        self.within_calendar(Type::Timestamp, instant, &[value])
    }

    /// Makes a date or a timestamp of `word`, which is NULL wherever one of the `operands` is. It
    /// fails if the word can lie outside the years 1 to 9999.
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
        if !self.program.range(word).within(limits) {
            return Err(out_of_range());
        }
        Ok(self.derived(ty, word, operands))
    }

    /// Converts `value` to a time whose ticks divide `unit`: a date is too coarse for hours.
    fn fine_enough_for(&mut self, value: &Value, unit: Unit) -> Result<Value> {
        match unit {
            Unit::Micros(length) if length % DAY != 0 => self.timestamp(value),
            _ => self.temporal(value),
        }
    }

    /// Returns the number of the month in which `value` falls.
    fn month_number(&mut self, value: &Value) -> Result<Node> {
        let day = self.date(value)?.word();
        Ok(self.program.tabulate(day, time::month_of))
    }

    /// Returns the day of the month, counted from 1.
    fn day_of_month(&mut self, value: &Value) -> Result<Node> {
        let day = self.date(value)?.word();
        Ok(self
            .program
            .tabulate(day, |day| time::civil(day).day().into()))
    }

    /// Counts the whole slices, each `count` units long, that lie between 1970 and `value`.
    fn slice_index(&mut self, value: &Value, unit: Unit, count: i64) -> Result<Node> {
        let value = self.fine_enough_for(value, unit)?;

        // Both of these are in months, or both are in ticks.
        let elapsed = match unit {
            Unit::Months(_) => {
                let month = self.month_number(&value)?;
                self.program.offset(month, -EPOCH_MONTH)
            }
            Unit::Micros(_) => {
                let origin = slice_origin(unit) / tick(&value);
                self.program.offset(value.word(), -origin)
            }
        };
        let unit_length = match unit {
            Unit::Months(months) => months,
            Unit::Micros(length) => length / tick(&value),
        };

        let slice_length = unit_length.checked_mul(count).ok_or_else(out_of_range)?;
        Ok(self.program.floor_div(elapsed, slice_length))
    }

    /// Rounds `value` down to the start of its slice of `count` units. This is `time_slice`, and
    /// with a count of one, `date_trunc`.
    pub(super) fn slice_start(&mut self, value: &Value, unit: Unit, count: i64) -> Result<Value> {
        if count < 1 {
            return Err(SqlError::new("a slice must be at least one unit long"));
        }
        let index = self.slice_index(value, unit, count)?;
        let units = self.checked_with(Binary::Mul, index, count)?;

        let origin = self.literal(&Datum::Date(slice_origin(unit) / DAY));
        let units = self.derived(Type::Number(0), units, &[value]);
        let start = self.date_add(unit, &units, &origin)?;

        let was_date = self.temporal(value)?.ty == Type::Date;
        if was_date {
            self.date(&start)
        } else {
            self.timestamp(&start)
        }
    }

    /// Compiles `dateadd`, which moves `value` by `amount` units.
    pub(super) fn date_add(&mut self, unit: Unit, amount: &Value, value: &Value) -> Result<Value> {
        let amount = self.rescale(amount, 0, Rounding::HalfAway)?;
        let value = self.fine_enough_for(value, unit)?;
        let word = match unit {
            Unit::Micros(length) => {
                let ticks = self.checked_with(Binary::Mul, amount.word(), length / tick(&value));
                let ticks = ticks.map_err(|_| out_of_range())?;
                self.checked(Binary::Add, value.word(), ticks)
                    .map_err(|_| out_of_range())?
            }
            Unit::Months(length) => {
                let months = self.checked_with(Binary::Mul, amount.word(), length)?;
                self.add_months(&value, months)?
            }
        };
        self.within_calendar(value.ty.clone(), word, &[&value, &amount])
    }

    /// Returns the word of `value` moved by some `months`. A day that the new month lacks becomes
    /// its last.
    fn add_months(&mut self, value: &Value, months: Node) -> Result<Node> {
        let old_month = self.month_number(value)?;
        let month = self.checked(Binary::Add, old_month, months)?;
        if !self.program.range(month).within(time::MONTHS) {
            return Err(out_of_range());
        }
        let first_day = self
            .program
            .tabulate(month, |month| time::month_days(month).0);
        let days_in_month = self
            .program
            .tabulate(month, |month| time::month_days(month).1);

        let day_of_month = self.day_of_month(value)?;
        let day_of_month = self
            .program
            .binary(Binary::Min, day_of_month, days_in_month);
        let day_after = self.program.binary(Binary::Add, first_day, day_of_month);
        let day = self.program.offset(day_after, -1);

        // The result is rebuilt from its parts, so that its range stays tight.
        let ticks_per_day = DAY / tick(value);
        let midnight = self.program.with(Binary::Mul, day, ticks_per_day);
        let time_of_day = self.program.floor_mod(value.word(), ticks_per_day);
        Ok(self.program.binary(Binary::Add, midnight, time_of_day))
    }

    /// Compiles `datediff`, which counts the unit's boundaries crossed, as Snowflake does.
    pub(super) fn date_diff(&mut self, unit: Unit, from: &Value, to: &Value) -> Result<Value> {
        let first = self.slice_index(from, unit, 1)?;
        let last = self.slice_index(to, unit, 1)?;
        let word = self.program.binary(Binary::Sub, last, first);
        Ok(self.derived(Type::Number(0), word, &[from, to]))
    }

    /// Compiles `date_part`, which reads one field of a time, such as its month or its hour.
    pub(super) fn date_part(&mut self, unit: Unit, value: &Value) -> Result<Value> {
        let word = match unit {
            YEAR => {
                let years = self.slice_index(value, unit, 1)?;
                self.program.offset(years, EPOCH_YEAR)
            }
            Unit::Months(months) => {
                self.place_in_cycle(value, unit, MONTHS_PER_YEAR / months, 1)?
            }
            Unit::Micros(DAY) => self.day_of_month(value)?,
            Unit::Micros(HOUR) => self.place_in_cycle(value, unit, DAY / HOUR, 0)?,
            Unit::Micros(MINUTE) => self.place_in_cycle(value, unit, HOUR / MINUTE, 0)?,
            Unit::Micros(SECOND) => self.place_in_cycle(value, unit, MINUTE / SECOND, 0)?,
            Unit::Micros(_) => return Err(SqlError::new("this date part cannot be extracted")),
        };
        Ok(self.derived(Type::Number(0), word, &[value]))
    }

    /// Numbers the unit in which `value` falls. The count starts at `first` every `cycle` units.
    fn place_in_cycle(
        &mut self,
        value: &Value,
        unit: Unit,
        cycle: i64,
        first: i64,
    ) -> Result<Node> {
        let index = self.slice_index(value, unit, 1)?;
        let place = self.program.floor_mod(index, cycle);
        Ok(self.program.offset(place, first))
    }

    /// Compiles `dayofweek`. Sunday is 0, as under Snowflake's default `WEEK_START`.
    pub(super) fn day_of_week(&mut self, value: &Value) -> Result<Value> {
        let day = self.date(value)?.word();
        let since_sunday = self.program.offset(day, EPOCH_WEEKDAY);
        let word = self.program.floor_mod(since_sunday, DAYS_PER_WEEK);
        Ok(self.derived(Type::Number(0), word, &[value]))
    }

    /// Reads the simulated clock.
    pub(super) fn now(&mut self) -> Result<Value> {
        let now = self
            .scope
            .now
            .ok_or_else(|| SqlError::new("a key cannot read the clock"))?;
        Ok(self.not_null(Type::Timestamp, now))
    }
}

/// Returns the microseconds in one tick of a date or a timestamp.
fn tick(value: &Value) -> i64 {
    if value.ty == Type::Date { DAY } else { 1 }
}

/// Returns the instant from which slices of `unit` are counted. Weeks start on a Monday.
fn slice_origin(unit: Unit) -> i64 {
    if unit == Unit::Micros(WEEK) {
        FIRST_MONDAY
    } else {
        0
    }
}
