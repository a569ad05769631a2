//! Compiled values and their types.
//!
//! A program knows only integers, so each SQL value is coded as one or more of them, its *words*.
//! Only a string can need more than one. The *code* of a one-word value is that word's integer.

use std::fmt;
use std::sync::Arc;

use super::shape::Shape;
use super::{Compiler, Datum, Result, SqlError};
use crate::base::time::DAY;
use crate::expr::program::{Interval, Node};

/// The most codes that a value can have and still be listed, unless it is a list of strings
/// already.
const MAX_LISTED: u128 = 1 << 16;

/// The type of a SQL value, which says what its words mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// The type of the literal `NULL`, which converts to any other.
    Null,
    /// The word is 1 for true and 0 for false.
    Boolean,
    /// The word holds the digits, of which this many, the *scale*, follow the point.
    Number(u32),
    /// The word counts days since 1970 began.
    Date,
    /// The word counts microseconds since 1970 began.
    Timestamp,
    /// The shape says how the words print as a string.
    Text(Arc<Shape>),
}

/// A SQL value as nodes of the program. Values order as the tuples of their `words` do.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: Type,
    pub words: Vec<Node>,
    /// This is 1 where the value is NULL, and its words then mean nothing.
    pub null: Node,
}

impl Value {
    /// Makes a string whose `words` print as `shape` says.
    pub(super) fn text(shape: Shape, words: Vec<Node>, null: Node) -> Self {
        Self {
            ty: Type::Text(Arc::new(shape)),
            words,
            null,
        }
    }

    /// Returns the first word, which is the only one of anything but a string.
    pub fn word(&self) -> Node {
        self.words[0]
    }

    /// Lists the words and then the NULL flag, in the order that [`Type::decode_nullable`] reads.
    pub fn nodes(&self) -> impl Iterator<Item = Node> + '_ {
        self.words.iter().copied().chain([self.null])
    }

    /// Returns the shape, if this is a string.
    pub(super) fn shape(&self) -> Option<&Shape> {
        match &self.ty {
            Type::Text(shape) => Some(shape),
            _ => None,
        }
    }

    /// Returns the decimal places of a value that is known to be a number.
    pub(super) fn scale(&self) -> u32 {
        match self.ty {
            Type::Number(scale) => scale,
            _ => unreachable!("only a number has a scale"),
        }
    }
}

impl Type {
    /// Makes the type of strings that are coded by their rank among these sorted, distinct ones.
    pub fn listing(strings: Vec<String>) -> Self {
        Self::Text(Arc::new(Shape::Dictionary(strings)))
    }

    /// Returns the value of this type that `words` stand for.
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

    /// Decodes words that are followed by a NULL flag.
    pub fn decode_nullable(&self, nodes: &[i64]) -> Datum {
        match nodes.split_last() {
            Some((0, words)) => self.decode(words),
            _ => Datum::Null,
        }
    }

    /// Returns the words of the value of this type that equals `datum`, if one does.
    pub fn encode(&self, datum: &Datum) -> Option<Vec<i64>> {
        let word = match (self, datum) {
            (Self::Text(shape), Datum::Text(text)) => return shape.encode(text),
            (&Self::Number(wanted_scale), &Datum::Number(digits, scale)) => {
                let multiplier = 10i64.pow(wanted_scale.saturating_sub(scale));
                let divisor = 10i64.pow(scale.saturating_sub(wanted_scale));
                divide_exactly(digits.checked_mul(multiplier)?, divisor)?
            }
            (Self::Date, &Datum::Timestamp(instant)) => divide_exactly(instant, DAY)?,
            _ => datum.word()?,
        };
        Some(vec![word])
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    /// Tells whether this is a date or a timestamp.
    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }
}

/// Divides, unless that would leave a remainder.
fn divide_exactly(dividend: i64, divisor: i64) -> Option<i64> {
    (dividend % divisor == 0).then_some(dividend / divisor)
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

impl Compiler<'_> {
    /// Makes a one-word value that is never NULL.
    pub fn not_null(&mut self, ty: Type, word: Node) -> Value {
        Value {
            ty,
            words: vec![word],
            null: self.program.constant(0),
        }
    }

    /// Makes a one-word result that is NULL wherever one of its `operands` is.
    pub(super) fn derived(&mut self, ty: Type, word: Node, operands: &[&Value]) -> Value {
        let mut null = self.program.constant(0);
        for operand in operands {
            null = self.program.or(null, operand.null);
        }
        Value {
            ty,
            words: vec![word],
            null,
        }
    }

    /// Makes a value that is always `datum`.
    pub fn literal(&mut self, datum: &Datum) -> Value {
        let ty = match datum {
            Datum::Null => Type::Null,
            Datum::Boolean(_) => Type::Boolean,
            Datum::Number(_, scale) => Type::Number(*scale),
            Datum::Date(_) => Type::Date,
            Datum::Timestamp(_) => Type::Timestamp,
            Datum::Text(text) => Type::listing(vec![text.clone()]),
        };
        // A string has rank 0 in its list of one, and the word of NULL is never read.
        let word = self.program.constant(datum.word().unwrap_or(0));
        let null = self.program.constant((ty == Type::Null).into());
        Value {
            ty,
            words: vec![word],
            null,
        }
    }

    /// Returns what `value` is, if that is the same for every row.
    pub(super) fn as_constant(&self, value: &Value) -> Option<Datum> {
        let nodes: Option<Vec<i64>> = value
            .nodes()
            .map(|node| self.program.as_constant(node))
            .collect();
        Some(value.ty.decode_nullable(&nodes?))
    }

    /// Reads an argument that must be a constant whole number.
    pub(super) fn constant_integer(&self, value: &Value) -> Result<i64> {
        match self.as_constant(value) {
            Some(Datum::Number(integer, 0)) => Ok(integer),
            _ => Err(SqlError::new("expected a constant whole number")),
        }
    }

    /// Reads an argument that must be a constant number.
    pub(super) fn constant_real(&self, value: &Value) -> Result<f64> {
        match self.as_constant(value) {
            Some(Datum::Number(digits, scale)) => Ok(digits as f64 / 10u64.pow(scale) as f64),
            _ => Err(SqlError::new("expected a constant number")
                .help("to vary it by row, multiply or add to the result")),
        }
    }

    /// Reads an argument that must be a constant string.
    pub(super) fn constant_text(&self, value: &Value) -> Result<String> {
        match self.as_constant(value) {
            Some(Datum::Text(text)) => Ok(text),
            _ => Err(SqlError::new("expected a constant string")),
        }
    }

    /// Returns the range of the codes of `value`, if it has one word and few enough codes to list.
    pub(super) fn listable_codes(&self, value: &Value) -> Option<Interval> {
        let [word] = value.words[..] else { return None };
        let codes = self.program.range(word);
        let is_dictionary = matches!(value.shape(), Some(Shape::Dictionary(_)));
        (is_dictionary || codes.count() <= MAX_LISTED).then_some(codes)
    }

    /// Prints everything that `value` can be, in the order of its codes, if those can be listed.
    pub(super) fn list_strings(&self, value: &Value) -> Option<Vec<String>> {
        let Interval { low, high } = self.listable_codes(value)?;
        Some(
            (low..=high)
                .map(|code| value.ty.decode(&[code]).to_string())
                .collect(),
        )
    }

    /// Makes a node that is `table[i]` where `value` is the `i`th of [`Self::list_strings`].
    pub(super) fn translate(&mut self, value: &Value, table: &[i64]) -> Node {
        let first_code = self.program.range(value.word()).low;
        self.program
            .tabulate(value.word(), |code| table[(code - first_code) as usize])
    }

    /// Returns the words to sort by, which put NULL last and make all NULLs equal.
    pub fn sort_words(&mut self, value: &Value) -> Vec<Node> {
        let mut words = vec![value.null];
        words.extend(self.words_or(value, |range| range.low));
        // A word that never varies decides nothing.
        words.retain(|&word| self.program.as_constant(word).is_none());
        words
    }

    /// Returns the words of `value`. Where it is NULL, each is what `end` picks from its range.
    pub fn words_or(&mut self, value: &Value, end: fn(Interval) -> i64) -> Vec<Node> {
        let mut words = Vec::new();
        for &word in &value.words {
            let stand_in = self.program.constant(end(self.program.range(word)));
            words.push(self.program.select(value.null, stand_in, word));
        }
        words
    }
}
