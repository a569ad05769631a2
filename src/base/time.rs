//! UTC instants as microseconds since 1970, and dates as days since then.

use jiff::civil::{Date, DateTime, date};
use jiff::{SignedDuration, Timestamp};

use super::interval::Interval;

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
/// On average.
pub const MONTH: f64 = 365.25 / 12.0 * DAY as f64;

/// The years 1 to 9999.
pub const DAYS: Interval = Interval::new(-719_162, 2_932_896);
pub const INSTANTS: Interval = Interval::new(DAYS.low * DAY, (DAYS.high + 1) * DAY - 1);

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

pub fn datetime(instant: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(instant))
}

/// A length of time as it follows "every": `day`, or `5 minutes`.
pub fn describe_period(micros: f64) -> String {
    let units = [
        ("month", MONTH),
        ("day", DAY as f64),
        ("hour", HOUR as f64),
        ("minute", MINUTE as f64),
    ];
    let divides = |(_, size): &(&str, f64)| micros >= *size && (micros / size).fract() < 1e-9;
    let (unit, size) = units
        .into_iter()
        .find(divides)
        .unwrap_or(("second", SECOND as f64));
    if micros == size {
        unit.to_owned()
    } else {
        format!("{} {unit}s", micros / size)
    }
}

pub fn instant(datetime: DateTime) -> i64 {
    datetime.duration_since(EPOCH).as_micros() as i64
}

pub fn civil(day: i64) -> Date {
    datetime(day.saturating_mul(DAY)).date()
}

/// Months since January of the year 0.
pub fn month_of(day: i64) -> i64 {
    let date = civil(day);
    i64::from(date.year()) * 12 + i64::from(date.month()) - 1
}

pub const MONTHS: Interval = Interval::new(12, 9999 * 12 + 11);

/// The first day and the length of a month within [`MONTHS`].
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

/// A unit of time: a fixed length, or a number of calendar months.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Micros(i64),
    Months(i64),
}

impl Unit {
    /// Takes Snowflake's names and abbreviations of date and time parts.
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
