//! Single SQL values, such as `1.5` or `'abc'`, and how they are read and printed.

use std::fmt;

use crate::base::time::{self, DAY};

/// The most decimal places that a number can have. Ten to this power still fits 64 bits.
pub const MAX_SCALE: u32 = 18;

/// One known SQL value: a literal, or what an expression gave for one row.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Boolean(bool),
    /// The digits, and the scale: how many of them follow the point. 1.50 is `Number(150, 2)`.
    Number(i64, u32),
    /// The days since 1970 began.
    Date(i64),
    /// The microseconds since 1970 began.
    Timestamp(i64),
    Text(String),
}

impl Datum {
    /// Reads a decimal number such as `-1.5e3` exactly. Gives `None` if it is none or does not fit.
    pub fn number(text: &str) -> Option<Self> {
        let text = text.trim();
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits: i64 = format!("{whole}{fraction}").parse().ok()?;
        let exponent: i32 = exponent.parse().ok()?;

        let scale = fraction.len() as i64 - i64::from(exponent);
        match u32::try_from(scale) {
            Ok(scale) if scale <= MAX_SCALE => Some(Self::Number(digits, scale)),
            Ok(_) => None,
            // A negative scale stands for zeros after the digits.
            Err(_) => {
                let factor = 10i64.checked_pow(-scale as u32)?;
                Some(Self::Number(digits.checked_mul(factor)?, 0))
            }
        }
    }

    /// Returns the integer that stands for this value in a program. NULL and strings have none.
    pub fn word(&self) -> Option<i64> {
        match *self {
            Self::Boolean(truth) => Some(truth.into()),
            Self::Number(word, _) | Self::Date(word) | Self::Timestamp(word) => Some(word),
            Self::Null | Self::Text(_) => None,
        }
    }

    /// Writes the value as a literal that is safe anywhere in an expression.
    pub fn to_sql(&self) -> String {
        match self {
            // After a minus, a second one would start a comment.
            Self::Number(digits, _) if *digits < 0 => format!("({self})"),
            Self::Date(_) => format!("'{self}'::date"),
            Self::Timestamp(_) => format!("'{self}'::timestamp"),
            Self::Text(text) => format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''")),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(truth) => truth.fmt(f),
            Self::Number(digits, 0) => digits.fmt(f),
            Self::Number(digits, scale) => {
                let sign = if *digits < 0 { "-" } else { "" };
                let magnitude = digits.unsigned_abs();
                let one = 10u64.pow(*scale);
                let places = *scale as usize;
                write!(f, "{sign}{}.{:0places$}", magnitude / one, magnitude % one)
            }
            Self::Date(day) => time::civil(*day).fmt(f),
            Self::Timestamp(instant) => {
                let date = time::civil(instant.div_euclid(DAY));
                write!(f, "{date} {}", time::datetime(*instant).time())
            }
            Self::Text(text) => f.write_str(text),
        }
    }
}
