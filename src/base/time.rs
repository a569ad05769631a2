//! Times as integers, always in UTC.
//!
//! An *instant* counts microseconds since 1970, and a *day* counts days since then. A *month* counts
//! months since January of the year 0. A length of time is in microseconds.

use jiff::civil::{Date, DateTime, date};
use jiff::{SignedDuration, Timestamp};

use super::interval::Interval;

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
/// The length of an average month.
pub const MONTH: f64 = 365.25 / 12.0 * DAY as f64;

/// The days of the years 1 to 9999.
pub const DAYS: Interval = Interval::new(-719_162, 2_932_896);
/// The instants of the same years.
pub const INSTANTS: Interval = Interval::new(DAYS.low * DAY, (DAYS.high + 1) * DAY - 1);
/// The months of the same years.
pub const MONTHS: Interval = Interval::new(12, 9999 * 12 + 11);

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// Gives the calendar date and time of an instant. One beyond the calendar gives the calendar's
/// end.
pub fn datetime(instant: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(instant))
}

/// Gives the instant of a calendar date and time.
pub fn instant(datetime: DateTime) -> i64 {
    datetime.duration_since(EPOCH).as_micros() as i64
}

/// Gives the calendar date of a day.
pub fn civil(day: i64) -> Date {
    datetime(day.saturating_mul(DAY)).date()
}

/// Gives the month that a day is in.
pub fn month_of(day: i64) -> i64 {
    let date = civil(day);
    i64::from(date.year()) * 12 + i64::from(date.month()) - 1
}

/// Gives the first day of a month within [`MONTHS`], and how many days it has.
pub fn month_days(month: i64) -> (i64, i64) {
    let first = date((month / 12) as i16, (month % 12) as i8 + 1, 1);
    (instant(first.into()) / DAY, first.days_in_month().into())
}

/// Reads an ISO date or date-time, which is UTC unless it has an offset.
pub fn parse(text: &str) -> Option<i64> {
    // Snowflake prints a space before the offset.
    let text = text.trim().replace(" +", "+").replace(" -", "-");

    let zoned = text.parse::<Timestamp>().map(Timestamp::as_microsecond);
    let parsed = zoned.or_else(|_| text.parse().map(instant)).ok()?;
    INSTANTS.contains(parsed).then_some(parsed)
}

/// Words a length of time as it follows "every": `day`, or `5 minutes`.
pub fn describe_period(micros: f64) -> String {
    /// A count of units is whole if rounding has put it less than this past an integer.
    const TOLERANCE: f64 = 1e-9;
    const UNITS: [(&str, f64); 4] = [
        ("month", MONTH),
        ("day", DAY as f64),
        ("hour", HOUR as f64),
        ("minute", MINUTE as f64),
    ];

    let divides = |length: f64| micros >= length && (micros / length).fract() < TOLERANCE;
    let longest_divisor = UNITS.into_iter().find(|&(_, length)| divides(length));
    let (unit, length) = longest_divisor.unwrap_or(("second", SECOND as f64));

    if micros == length {
        unit.to_owned()
    } else {
        format!("{} {unit}s", micros / length)
    }
}

/// A unit of time: a fixed length, or a number of calendar months.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Micros(i64),
    Months(i64),
}

impl Unit {
    /// Finds a unit by any of Snowflake's names and abbreviations for it.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "year" | "years" | "y" | "yy" | "yyy" | "yyyy" | "yr" | "yrs" => Self::Months(12),
            "quarter" | "quarters" | "q" | "qtr" | "qtrs" => Self::Months(3),
            "month" | "months" | "mm" | "mon" | "mons" => Self::Months(1),
            "week" | "weeks" | "w" | "wk" | "wy" | "woy" => Self::Micros(7 * DAY),
            "day" | "days" | "d" | "dd" | "dayofmonth" => Self::Micros(DAY),
            "hour" | "hours" | "h" | "hh" | "hr" | "hrs" => Self::Micros(HOUR),
            "minute" | "minutes" | "m" | "mi" | "min" | "mins" => Self::Micros(MINUTE),
            "second" | "seconds" | "s" | "sec" | "secs" => Self::Micros(SECOND),
            "millisecond" | "milliseconds" | "ms" | "msec" => Self::Micros(1000),
            "microsecond" | "microseconds" | "us" | "usec" => Self::Micros(1),
            _ => return None,
        })
    }
}
