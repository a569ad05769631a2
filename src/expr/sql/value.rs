//! Compiled values, their types, and the real values that their codes stand for.

use std::fmt;
use std::sync::Arc;

use super::shape::Shape;
use super::{Compiler, Result, SqlError};
use crate::base::time::{self, DAY};
use crate::expr::program::{Interval, Node};

pub const MAX_SCALE: u32 = 18;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Of the literal `NULL`.
    Null,
    Boolean,
    /// An integer with this many decimal places.
    Number(u32),
    Date,
    Timestamp,
    Text(Arc<Shape>),
}

/// A SQL value as nodes of the program. Values order as the tuples of their `words` do.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: Type,
    pub words: Vec<Node>,
    /// 1 where the value is NULL, and its words mean nothing.
    pub null: Node,
}

impl Value {
    /// The only word of anything but a string.
    pub fn word(&self) -> Node {
        self.words[0]
    }

    /// The words, then the NULL flag: what [`Type::decode_nullable`] reads.
    pub fn nodes(&self) -> impl Iterator<Item = Node> + '_ {
        self.words.iter().copied().chain([self.null])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Boolean(bool),
    /// Digits and scale.
    Number(i64, u32),
    Date(i64),
    Timestamp(i64),
    Text(String),
}

impl Type {
    /// Of strings that are coded by their rank among these, which are sorted and distinct.
    pub fn listing(strings: Vec<String>) -> Self {
        Self::Text(Arc::new(Shape::Dictionary(strings)))
    }

    pub fn decode(&self, words: &[i64]) -> Datum {
        match self {
            Self::Null => Datum::Null,
            Self::Boolean => Datum::Boolean(words[0] != 0),
            Self::Number(scale) => Datum::Number(words[0], *scale),
            Self::Date => Datum::Date(words[0]),
            Self::Timestamp => Datum::Timestamp(words[0]),
            Self::Text(shape) => Datum::Text(shape.print(words)),
        }
    }

    pub fn decode_nullable(&self, nodes: &[i64]) -> Datum {
        match nodes.split_last() {
            Some((0, words)) => self.decode(words),
            _ => Datum::Null,
        }
    }

    /// The words of the value of this type that equals `datum`, if one does.
    pub fn encode(&self, datum: &Datum) -> Option<Vec<i64>> {
        let exactly = |word: i64, up: i64, down: i64| {
            word.checked_mul(up)
                .filter(|word| word % down == 0)
                .map(|word| vec![word / down])
        };
        match (self, datum) {
            (Self::Text(shape), Datum::Text(text)) => shape.encode(text),
            (Self::Number(own), &Datum::Number(digits, scale)) => exactly(
                digits,
                10i64.pow(own.saturating_sub(scale)),
                10i64.pow(scale.saturating_sub(*own)),
            ),
            (Self::Date, &Datum::Timestamp(instant)) => exactly(instant, 1, DAY),
            _ => datum.word().map(|word| vec![word]),
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "NULL",
            Self::Boolean => "a boolean",
            Self::Number(_) => "a number",
            Self::Date => "a date",
            Self::Timestamp => "a timestamp",
            Self::Text(_) => "a string",
        })
    }
}

impl Datum {
    /// Reads a decimal number exactly.
    pub fn number(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text
            .trim()
            .split_once(['e', 'E'])
            .unwrap_or((text.trim(), "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits: i64 = format!("{whole}{fraction}").parse().ok()?;
        let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
        match u32::try_from(scale) {
            Ok(scale) => (scale <= MAX_SCALE).then_some(Self::Number(digits, scale)),
            Err(_) => Some(Self::Number(
                digits.checked_mul(10i64.checked_pow(-scale as u32)?)?,
                0,
            )),
        }
    }

    /// The code of anything but NULL or a string.
    pub fn word(&self) -> Option<i64> {
        match *self {
            Self::Boolean(truth) => Some(truth.into()),
            Self::Number(word, _) | Self::Date(word) | Self::Timestamp(word) => Some(word),
            Self::Null | Self::Text(_) => None,
        }
    }

    /// A literal that is safe anywhere in an expression.
    pub fn to_sql(&self) -> String {
        match self {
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
                let (sign, size) = (if *digits < 0 { "-" } else { "" }, digits.unsigned_abs());
                let (unit, places) = (10u64.pow(*scale), *scale as usize);
                write!(f, "{sign}{}.{:0places$}", size / unit, size % unit)
            }
            Self::Date(day) => time::civil(*day).fmt(f),
            Self::Timestamp(at) => {
                write!(
                    f,
                    "{} {}",
                    time::civil(at.div_euclid(DAY)),
                    time::datetime(*at).time()
                )
            }
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl Compiler<'_> {
    pub fn not_null(&mut self, ty: Type, word: Node) -> Value {
        Value {
            ty,
            words: vec![word],
            null: self.program.constant(0),
        }
    }

    /// A one-word result that is NULL wherever one of its `operands` is.
    pub(super) fn derived(&mut self, ty: Type, word: Node, operands: &[&Value]) -> Value {
        let never = self.program.constant(0);
        let null = operands
            .iter()
            .fold(never, |null, operand| self.program.or(null, operand.null));
        Value {
            ty,
            words: vec![word],
            null,
        }
    }

    pub fn literal(&mut self, datum: &Datum) -> Value {
        let ty = match datum {
            Datum::Null => Type::Null,
            Datum::Boolean(_) => Type::Boolean,
            Datum::Number(_, scale) => Type::Number(*scale),
            Datum::Date(_) => Type::Date,
            Datum::Timestamp(_) => Type::Timestamp,
            Datum::Text(text) => Type::listing(vec![text.clone()]),
        };
        let word = self.program.constant(datum.word().unwrap_or(0));
        Value {
            null: self.program.constant((ty == Type::Null).into()),
            ty,
            words: vec![word],
        }
    }

    pub(super) fn as_constant(&self, value: &Value) -> Option<Datum> {
        let nodes: Option<Vec<i64>> = value
            .nodes()
            .map(|node| self.program.as_constant(node))
            .collect();
        Some(value.ty.decode_nullable(&nodes?))
    }

    pub(super) fn constant_integer(&self, value: &Value) -> Result<i64> {
        match self.as_constant(value) {
            Some(Datum::Number(integer, 0)) => Ok(integer),
            _ => Err(SqlError::new("expected a constant whole number")),
        }
    }

    pub(super) fn constant_real(&self, value: &Value) -> Result<f64> {
        match self.as_constant(value) {
            Some(Datum::Number(digits, scale)) => Ok(digits as f64 / 10u64.pow(scale) as f64),
            _ => Err(SqlError::new("expected a constant number")
                .help("to vary it by row, multiply or add to the result")),
        }
    }

    pub(super) fn constant_text(&self, value: &Value) -> Result<String> {
        match self.as_constant(value) {
            Some(Datum::Text(text)) => Ok(text),
            _ => Err(SqlError::new("expected a constant string")),
        }
    }

    /// Everything that `value` can be, by code, if that is few enough to list.
    pub(super) fn enumerate(&self, value: &Value) -> Option<Vec<Datum>> {
        let Interval { low, high } = self.listable(value)?;
        Some((low..=high).map(|code| value.ty.decode(&[code])).collect())
    }

    /// The codes that [`Self::enumerate`] would list.
    pub(super) fn listable(&self, value: &Value) -> Option<Interval> {
        const MAX_LISTED: u128 = 1 << 16;
        let range = self.program.range(*value.words.first()?);
        let listed =
            matches!(&value.ty, Type::Text(shape) if matches!(**shape, Shape::Dictionary(_)));
        (value.words.len() == 1 && (listed || range.count() <= MAX_LISTED)).then_some(range)
    }

    /// `table[i]` where `value` is the `i`th of its enumeration.
    pub(super) fn translate(&mut self, value: &Value, table: &[i64]) -> Node {
        let low = self.program.range(value.word()).low;
        self.program
            .tabulate(value.word(), |code| table[(code - low) as usize])
    }

    /// The words to sort by, with NULL last. All NULLs are equal.
    pub fn sort_words(&mut self, value: &Value) -> Vec<Node> {
        let mut words = vec![value.null];
        words.extend(self.words_or(value, |range| range.low));
        words.retain(|&word| self.program.as_constant(word).is_none());
        words
    }

    /// The words of `value`, with NULL replaced by one end of each word's range.
    pub fn words_or(&mut self, value: &Value, end: fn(Interval) -> i64) -> Vec<Node> {
        let replace = |&word: &Node| {
            let stand_in = self.program.constant(end(self.program.range(word)));
            self.program.select(value.null, stand_in, word)
        };
        value.words.iter().map(replace).collect()
    }
}
