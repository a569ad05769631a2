//! The values that fields take: counts, sizes, rates, spans and times.
//!
//! An error reads "cause; suggestion". Each type is written back in a form that reads the same.

use bytesize::ByteSize;
use serde::Serialize;
use toml::Value;

use crate::base::time::{self, DAY, Unit};
use crate::expr::sql::Datum;

/// Declares a field type with its reading of a TOML value, and an example for when that fails.
macro_rules! reads {
    ($type:ty, $what:literal, $example:literal, |$value:ident| $read:expr) => {
        #[cfg(test)]
        $crate::spec::schema::describes!($type, $what, $example);

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
                let $value = &<toml::Value as serde::Deserialize>::deserialize(reader)?;
                let read = || -> Option<Self> { $read };
                read().ok_or_else(|| {
                    let found: String = $value.to_string().chars().take(60).collect();
                    serde::de::Error::custom(format!(
                        "expected {}, found {found}; write {}",
                        $what, $example
                    ))
                })
            }
        }
    };
}
pub(super) use reads;

/// The text of a string, or the spelling of a number or a boolean.
pub fn spelling(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Datetime(time) => Some(time.to_string()),
        Value::Array(_) | Value::Table(_) => None,
        scalar => Some(scalar.to_string()),
    }
}

pub fn real(value: &Value) -> Option<f64> {
    spelling(value)?
        .trim()
        .parse()
        .ok()
        .filter(|real: &f64| real.is_finite())
}

/// A decimal number times `unit`, if that is whole.
fn whole(number: &str, unit: i64) -> Option<i64> {
    let Datum::Number(digits, scale) = Datum::number(&number.replace('_', ""))? else {
        return None;
    };
    let (product, divisor) = (i128::from(digits) * i128::from(unit), 10i128.pow(scale));
    (digits >= 0 && product % divisor == 0).then(|| (product / divisor).try_into().ok())?
}

fn count(value: &Value) -> Option<u64> {
    let text = spelling(value)?.trim().to_lowercase();
    let units = [
        ('k', 1_000),
        ('m', 1_000_000),
        ('b', 1_000_000_000),
        ('t', 1_000_000_000_000),
    ];
    let scaled = units
        .iter()
        .find_map(|&(letter, unit)| Some((text.strip_suffix(letter)?, unit)));
    // A comma can only group thousands in a count with no unit: "1,500M" could be either.
    let grouped = scaled.is_none() && text.split(',').skip(1).all(|group| group.len() == 3);
    let plain = if grouped {
        text.replace(',', "")
    } else {
        text.clone()
    };
    let (number, unit) = scaled.unwrap_or((&plain, 1));
    whole(number, unit).map(|count| count as u64)
}

fn bytes(text: &str) -> Option<f64> {
    let (number, unit) = text
        .trim()
        .split_at(text.trim().trim_end_matches(char::is_alphabetic).len());
    let unit = format!("1 {}", if unit.is_empty() { "B" } else { unit })
        .parse::<ByteSize>()
        .ok()?;
    let size = number.trim().replace('_', "").parse::<f64>().ok()? * unit.as_u64() as f64;
    (size > 0.0 && size < 1e30).then_some(size)
}

/// For an option of the command.
pub fn parse_count(text: &str) -> Result<u64, &'static str> {
    count(&text.into())
        .filter(|&count| count > 0)
        .ok_or("write a count such as 900000000 or 900M")
}

pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let size = bytes(text)
        .map(|size| size as u64)
        .or_else(|| parse_count(text).ok());
    size.filter(|&size| size > 0)
        .ok_or("write a number of bytes, or a size such as 4TB")
}

#[derive(Clone, Debug, Serialize)]
pub struct Text(pub String);
reads!(Text, "text", "it in quotes", |value| spelling(value)
    .map(Self));

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Count(pub u64);
reads!(Count, "a whole count", "900_000_000 or \"900M\"", |value| {
    count(value).map(Self)
});

#[derive(Clone, Copy, Debug, Serialize)]
pub struct AtLeastOne(pub u64);
reads!(
    AtLeastOne,
    "a whole count of at least 1",
    "8 or \"1k\"",
    |value| count(value).filter(|&count| count > 0).map(Self)
);

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Amount(pub f64);
reads!(Amount, "a number from 0 to 10^15", "4 or 0.5", |value| {
    real(value)
        .or_else(|| count(value).map(|count| count as f64))
        .filter(|amount| (0.0..=1e15).contains(amount))
        .map(Self)
});

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Share(pub f64);
reads!(Share, "a share from 0 to 1", "0.3 for 30%", |value| real(
    value
)
.filter(|share| (0.0..=1.0).contains(share))
.map(Self));

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Growth(pub f64);
reads!(Growth, "a growth rate above -1", "0.3 for 30%", |value| {
    real(value).filter(|&rate| rate > -1.0).map(Self)
});

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bytes(pub f64);
reads!(
    Bytes,
    "a positive size",
    "\"16 MB\", \"32 MiB\" or a number of bytes",
    |value| bytes(&spelling(value)?).map(Self)
);

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "String")]
pub struct Rate {
    pub bytes_per_second: f64,
}
reads!(
    Rate,
    "a positive rate",
    "\"6.4 GB/s\" or \"475 GB/h\"",
    |value| {
        let (size, per) = value.as_str()?.split_once('/')?;
        let Unit::Micros(micros) = Unit::named(per.trim())? else {
            return None;
        };
        let bytes_per_second = bytes(size)? / (micros as f64 / time::SECOND as f64);
        (bytes_per_second >= 1.0).then_some(Self { bytes_per_second })
    }
);

impl From<Rate> for String {
    fn from(rate: Rate) -> Self {
        format!("{} B/s", rate.bytes_per_second)
    }
}

/// A span of time: calendar months, and then a fixed length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(into = "String")]
pub struct Period {
    pub months: i64,
    pub micros: i64,
}
reads!(
    Period,
    "a span of time",
    "\"5 minutes\" or \"1 month\"",
    |value| Self::parse(&spelling(value)?)
);

impl Period {
    pub const fn micros(micros: i64) -> Self {
        Self { months: 0, micros }
    }

    /// With months at their average length.
    pub fn length(self) -> f64 {
        self.months as f64 * time::MONTH + self.micros as f64
    }

    fn parse(text: &str) -> Option<Self> {
        let (mut period, mut rest) = (Self::default(), text.trim());
        while !matches!(rest, "" | "0") {
            let (number, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
            let (unit, tail) = tail.split_at(
                tail.find(|letter: char| !letter.is_alphabetic())
                    .unwrap_or(tail.len()),
            );
            // A capital M may mean months or minutes.
            let (total, size) = match Unit::named(unit).filter(|_| unit != "M")? {
                Unit::Months(months) => (&mut period.months, months),
                Unit::Micros(micros) => (&mut period.micros, micros),
            };
            *total = total.checked_add(whole(number, size)?)?;
            rest = tail.trim_start_matches([' ', ',']);
        }
        (!text.trim().is_empty() && period.months <= time::MONTHS.high).then_some(period)
    }

    /// `times` of this period after `instant`, with the day clamped to the month's end.
    pub fn after(self, instant: i64, times: i64) -> Option<i64> {
        let mut moved = instant;
        if self.months != 0 {
            let day = instant.div_euclid(DAY);
            let month = time::month_of(day).checked_add(self.months.checked_mul(times)?)?;
            let (first, length) = time::MONTHS
                .contains(month)
                .then(|| time::month_days(month))?;
            moved += (first + length.min(time::civil(day).day().into()) - 1 - day) * DAY;
        }
        moved
            .checked_add(self.micros.checked_mul(times)?)
            .filter(|&moved| time::INSTANTS.contains(moved))
    }
}

impl From<Period> for String {
    fn from(Period { months, micros }: Period) -> Self {
        let units = [
            ("days", DAY),
            ("hours", time::HOUR),
            ("minutes", time::MINUTE),
            ("seconds", time::SECOND),
        ];
        let (name, size) = units
            .into_iter()
            .find(|(_, size)| micros % size == 0)
            .unwrap_or(("us", 1));
        match (months, micros) {
            (0, _) => format!("{} {name}", micros / size),
            (_, 0) => format!("{months} months"),
            _ => format!("{months} months {} {name}", micros / size),
        }
    }
}

/// A positive span with no months in it, in microseconds.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "String")]
pub struct Interval(pub i64);
reads!(
    Interval,
    "a positive span of weeks or less",
    "\"1 minute\"",
    |value| {
        let period = Period::parse(value.as_str()?)?;
        (period.months == 0 && (1..=time::INSTANTS.high).contains(&period.micros))
            .then_some(Self(period.micros))
    }
);

impl From<Interval> for String {
    fn from(interval: Interval) -> Self {
        Period::micros(interval.0).into()
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "String")]
pub enum Time {
    At(i64),
    AfterStart(Period),
}
reads!(
    Time,
    "a time",
    "2027-01-31, 2027-01-31T14:30:00, or a span after the start such as \"90 days\"",
    |value| {
        let text = spelling(value)?;
        let span = if text.eq_ignore_ascii_case("start") {
            Some(Period::default())
        } else {
            Period::parse(&text)
        };
        span.map(Self::AfterStart)
            .or_else(|| time::parse(&text).map(Self::At))
    }
);

impl From<Time> for String {
    fn from(time: Time) -> Self {
        match time {
            Time::At(instant) => time::datetime(instant).to_string(),
            Time::AfterStart(period) => period.into(),
        }
    }
}

/// A key's SQL, with the terms of a list joined.
#[derive(Clone, Debug, Serialize)]
pub struct KeyText(pub String);
reads!(
    KeyText,
    "a key",
    "\"a, to_date(b)\" or [\"a\", \"to_date(b)\"]",
    |value| match value {
        Value::Array(terms) => Some(Self(
            terms
                .iter()
                .map(Value::as_str)
                .collect::<Option<Vec<_>>>()?
                .join("\n, ")
        )),
        other => other.as_str().map(|key| Self(key.to_owned())),
    }
);

/// A figure with its uncertainty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Estimate {
    /// At the lowest plausible rates.
    pub low: f64,
    /// At the usual rates.
    pub mid: f64,
    /// At the highest plausible rates.
    pub high: f64,
}
reads!(
    Estimate,
    "a price, or a rising range of them",
    "3.00 or { low = 2, mid = 3, high = 6 }",
    |value| {
        let part = |name| {
            Amount::deserialize(
                if value.is_table() {
                    value.get(name)?
                } else {
                    value
                }
                .clone(),
            )
            .ok()
        };
        let [low, mid, high] = [part("low")?.0, part("mid")?.0, part("high")?.0];
        (low <= mid && mid <= high && value.as_table().is_none_or(|parts| parts.len() == 3))
            .then_some(Self { low, mid, high })
    }
);

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    fn read<T: for<'de> Deserialize<'de>>(toml: &str) -> Option<T> {
        T::deserialize(toml.parse::<Value>().unwrap()).ok()
    }

    #[test]
    fn counts_are_exact() {
        for spelling in [
            "1_500_000",
            "'1.5M'",
            "'1500k'",
            "1.5e6",
            "'1,500,000'",
            "' 1.5 m '",
        ] {
            assert_eq!(read::<Count>(spelling).unwrap().0, 1_500_000, "{spelling}");
        }
        for spelling in [
            "-1",
            "1.5",
            "'1,5M'",
            "'1,500M'",
            "'15,00'",
            "'many'",
            "'99999999T'",
            "nan",
        ] {
            assert!(read::<Count>(spelling).is_none(), "{spelling}");
        }
    }

    #[test]
    fn sizes_and_rates_know_both_kinds_of_unit() {
        assert_eq!(read::<Bytes>("'16 MB'").unwrap().0, 16e6);
        assert_eq!(read::<Bytes>("'32mib'").unwrap().0, 33_554_432.0);
        assert_eq!(read::<Bytes>("27.7").unwrap().0, 27.7);
        assert_eq!(read::<Rate>("'360 GB/h'").unwrap().bytes_per_second, 1e8);
        assert!(read::<Bytes>("'16 MBs'").is_none() && read::<Bytes>("0").is_none());
    }

    #[test]
    fn spans_add_up_and_read_back() {
        let span = read::<Period>("'1 year, 2 months 1.5h'").unwrap();
        assert_eq!(
            span,
            Period {
                months: 14,
                micros: 90 * time::MINUTE
            }
        );
        assert_eq!(Period::parse(&String::from(span)), Some(span));
        for spelling in [
            "5",
            "'1M'",
            "'0.5 months'",
            "'-1 day'",
            "''",
            "'1 fortnight'",
        ] {
            assert!(read::<Period>(spelling).is_none(), "{spelling}");
        }
    }

    #[test]
    fn months_clamp_from_the_first_day_not_the_last_firing() {
        let (month, from) = (
            Period {
                months: 1,
                micros: 0,
            },
            time::parse("2028-01-31 06:00").unwrap(),
        );
        assert_eq!(month.after(from, 1), time::parse("2028-02-29 06:00"));
        assert_eq!(month.after(from, 2), time::parse("2028-03-31 06:00"));
        assert_eq!(month.after(from, -2), time::parse("2027-11-30 06:00"));
    }

    #[test]
    fn times_are_utc_unless_they_have_an_offset() {
        let expected = time::parse("2026-08-11T11:18:57");
        for spelling in [
            "2026-08-11T04:18:57-07:00",
            "2026-08-11 11:18:57Z",
            "'2026-08-11 04:18:57 -0700'",
        ] {
            assert!(
                matches!(read(spelling), Some(Time::At(at)) if Some(at) == expected),
                "{spelling}"
            );
        }
        assert!(read::<Time>("'01/02/2027'").is_none() && read::<Time>("12:00:00").is_none());
    }
}
