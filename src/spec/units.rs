//! The values that fields take: text, counts, sizes, rates and prices. Times are in `times`.
//!
//! An error reads "cause; suggestion". Each type is written back in a form that reads the same.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use toml::Value;

pub use super::times::{Interval, Period, Time};
use crate::base::time::{self, Unit};
use crate::expr::sql::Datum;

/// The greatest [`Amount`].
const MAX_AMOUNT: f64 = 1e15;
/// A size must be below this many bytes.
const MAX_BYTES: f64 = 1e30;
/// An error quotes this many characters of the value that it refuses.
const QUOTED_CHARS: usize = 60;

/// Makes a type readable from a scenario, and from a string with `parse`.
///
/// `$read` is a function from a TOML value to the type, which gives `None` to refuse the value.
/// The error then says that `$what` was expected, and suggests `$example`.
macro_rules! reads {
    ($type:ty, $what:literal, $example:literal, $read:expr) => {
        #[cfg(test)]
        $crate::spec::schema::describes!($type, $what, $example);

        impl $type {
            fn from_toml(value: &toml::Value) -> Result<Self, String> {
                let read: fn(&toml::Value) -> Option<Self> = $read;
                read(value).ok_or_else(|| $crate::spec::units::refusal(value, $what, $example))
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
                let value = <toml::Value as serde::Deserialize>::deserialize(reader)?;
                Self::from_toml(&value).map_err(serde::de::Error::custom)
            }
        }

        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                Self::from_toml(&text.into())
            }
        }
    };
}
pub(super) use reads;

/// Words the error for a `value` that is not `what` a field takes.
pub(super) fn refusal(value: &Value, what: &str, example: &str) -> String {
    let found: String = value.to_string().chars().take(QUOTED_CHARS).collect();
    format!("expected {what}, found {found}; write {example}")
}

/// The text of a string, or the spelling of a number or a boolean.
pub fn spelling(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Datetime(time) => Some(time.to_string()),
        Value::Array(_) | Value::Table(_) => None,
        scalar => Some(scalar.to_string()),
    }
}

/// Reads a finite number, whether or not it is in quotes.
fn real(value: &Value) -> Option<f64> {
    let number: f64 = spelling(value)?.trim().parse().ok()?;
    number.is_finite().then_some(number)
}

/// Multiplies a decimal number by `unit` exactly. It refuses a negative or fractional product.
pub(super) fn whole(number: &str, unit: i64) -> Option<i64> {
    let Datum::Number(digits, scale) = Datum::number(&number.replace('_', ""))? else {
        return None;
    };
    let product = i128::from(digits) * i128::from(unit);
    let divisor = 10i128.pow(scale);
    if digits < 0 || product % divisor != 0 {
        return None;
    }
    (product / divisor).try_into().ok()
}

/// Reads a count such as `1500000`, `"1,500,000"` or `"1.5M"`.
fn count(value: &Value) -> Option<u64> {
    let mut text = spelling(value)?.trim().to_lowercase();
    let units = [
        ('k', 1_000),
        ('m', 1_000_000),
        ('b', 1_000_000_000),
        ('t', 1_000_000_000_000),
    ];
    for (letter, unit) in units {
        if let Some(number) = text.strip_suffix(letter) {
            return whole(number, unit).map(|count| count as u64);
        }
    }

    // A comma can only group thousands in a count with no unit: "1,500M" could be either.
    if text.split(',').skip(1).all(|group| group.len() == 3) {
        text = text.replace(',', "");
    }
    whole(&text, 1).map(|count| count as u64)
}

/// Reads a positive size such as `16 MB` or `32MiB`. A number alone is in bytes.
fn bytes(text: &str) -> Option<f64> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let number: f64 = number.trim().replace('_', "").parse().ok()?;
    let unit = if unit.is_empty() { "B" } else { unit };
    let unit: ByteSize = format!("1 {unit}").parse().ok()?;

    let size = number * unit.as_u64() as f64;
    (size > 0.0 && size < MAX_BYTES).then_some(size)
}

/// Reads a positive count that is given to an option of the command.
pub fn parse_count(text: &str) -> Result<u64, &'static str> {
    count(&text.into())
        .filter(|&count| count > 0)
        .ok_or("write a count such as 900000000 or 900M")
}

/// Reads a positive size in bytes that is given to an option of the command.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let size = bytes(text)
        .map(|size| size as u64)
        .or_else(|| parse_count(text).ok());
    size.filter(|&size| size > 0)
        .ok_or("write a number of bytes, or a size such as 4TB")
}

/// A name or a piece of SQL. A number or a boolean in the file is read as its spelling.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Text(pub String);
reads!(Text, "text", "it in quotes", |value| {
    spelling(value).map(Self)
});

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

/// A whole number of things, which may be zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Count(pub u64);
reads!(Count, "a whole count", "900_000_000 or \"900M\"", |value| {
    count(value).map(Self)
});

/// A whole number of things, which may not be zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct AtLeastOne(pub u64);
reads!(
    AtLeastOne,
    "a whole count of at least 1",
    "8 or \"1k\"",
    |value| count(value).filter(|&count| count > 0).map(Self)
);

/// A number from 0 to 10^15.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Amount(pub f64);
reads!(Amount, "a number from 0 to 10^15", "4 or 0.5", |value| {
    real(value)
        .or_else(|| count(value).map(|count| count as f64))
        .filter(|amount| (0.0..=MAX_AMOUNT).contains(amount))
        .map(Self)
});

/// A share of a whole, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share(pub f64);
reads!(Share, "a share from 0 to 1", "0.3 for 30%", |value| {
    real(value)
        .filter(|share| (0.0..=1.0).contains(share))
        .map(Self)
});

/// A rate of growth above -1, in which 0.3 is 30% more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Growth(pub f64);
reads!(Growth, "a growth rate above -1", "0.3 for 30%", |value| {
    real(value).filter(|&rate| rate > -1.0).map(Self)
});

/// A positive size in bytes, which need not be whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bytes(pub f64);
reads!(
    Bytes,
    "a positive size",
    "\"16 MB\", \"32 MiB\" or a number of bytes",
    |value| bytes(&spelling(value)?).map(Self)
);

/// How fast bytes are read or written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "String")]
pub struct Rate {
    /// It must be at least 1.
    pub bytes_per_second: f64,
}
reads!(
    Rate,
    "a positive rate",
    "\"6.4 GB/s\" or \"475 GB/h\"",
    Rate::read
);

impl Rate {
    /// Reads a size, a slash and a unit of time.
    fn read(value: &Value) -> Option<Self> {
        let (size, per) = value.as_str()?.split_once('/')?;
        let Unit::Micros(micros) = Unit::named(per.trim())? else {
            return None;
        };
        let bytes_per_second = bytes(size)? / (micros as f64 / time::SECOND as f64);
        (bytes_per_second >= 1.0).then_some(Self { bytes_per_second })
    }
}

impl From<Rate> for String {
    fn from(rate: Rate) -> Self {
        format!("{} B/s", rate.bytes_per_second)
    }
}

/// A key's SQL, with the terms of a list joined.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KeyText(pub String);
reads!(
    KeyText,
    "a key",
    "\"a, to_date(b)\" or [\"a\", \"to_date(b)\"]",
    KeyText::read
);

impl KeyText {
    /// Reads a key's SQL, or a list of its terms.
    fn read(value: &Value) -> Option<Self> {
        let Value::Array(terms) = value else {
            return value.as_str().map(Self::from);
        };
        let terms: Vec<&str> = terms.iter().map(Value::as_str).collect::<Option<_>>()?;
        // The line break ends any comment that a term has.
        Some(Self(terms.join("\n, ")))
    }
}

impl From<&str> for KeyText {
    fn from(sql: &str) -> Self {
        Self(sql.to_owned())
    }
}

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
    Estimate::read
);

impl Estimate {
    /// Makes an estimate that has no uncertainty.
    pub const fn exactly(figure: f64) -> Self {
        Self {
            low: figure,
            mid: figure,
            high: figure,
        }
    }

    /// Reads one number, or a table of `low`, `mid` and `high`.
    fn read(value: &Value) -> Option<Self> {
        let amount = |value: &Value| Some(Amount::deserialize(value.clone()).ok()?.0);
        let Some(parts) = value.as_table() else {
            return amount(value).map(Self::exactly);
        };

        let low = amount(parts.get("low")?)?;
        let mid = amount(parts.get("mid")?)?;
        let high = amount(parts.get("high")?)?;
        (parts.len() == 3 && low <= mid && mid <= high).then_some(Self { low, mid, high })
    }
}

#[cfg(test)]
mod tests {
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
}
