//! Joins strings end to end. How that is done depends on the [`Shape`] of each side.

use super::shape::{Numeral, Part, Shape};
use super::text::too_varied;
use super::{Compiler, Result, Type, Value};
use crate::expr::program::{Binary, Node};

/// A string seen as a pattern: parts of fixed width, with a word for each run of digits.
struct FixedWidth {
    parts: Vec<Part>,
    words: Vec<Node>,
}

impl FixedWidth {
    /// Returns the text, if it is the same in every row.
    fn as_constant(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }
}

impl Compiler<'_> {
    /// Compiles `left || right`, which is NULL where either is.
    pub(super) fn concat(&mut self, left: &Value, right: &Value) -> Result<Value> {
        let left = self.text(left)?;
        let right = self.text(right)?;

        let joined = self.map_mixed(&left, |compiler, half| compiler.concat(half, &right))?;
        if let Some(joined) = joined {
            return Ok(joined);
        }
        let joined = self.map_mixed(&right, |compiler, half| compiler.concat(&left, half))?;
        if let Some(joined) = joined {
            return Ok(joined);
        }

        let null = self.program.or(left.null, right.null);
        let joined = self.concat_unmixed(&left, &right, null);
        let joined = joined.ok_or_else(|| too_varied("this concatenation"))?;
        Ok(Value { null, ..joined })
    }

    /// Joins two strings of which neither has a mixed shape, if some shape can hold the result.
    fn concat_unmixed(&mut self, left: &Value, right: &Value, null: Node) -> Option<Value> {
        let left_fixed = self.as_fixed_width(left);
        let right_fixed = self.as_fixed_width(right);
        if let (Some(left), Some(right)) = (&left_fixed, &right_fixed) {
            let parts = [&left.parts[..], &right.parts].concat();
            let words = [&left.words[..], &right.words].concat();
            return Some(self.pattern(parts, words, null));
        }

        if let Some(prefix) = left_fixed.as_ref().and_then(FixedWidth::as_constant) {
            return self.affix(prefix, right, "");
        }
        if let Some(suffix) = right_fixed.as_ref().and_then(FixedWidth::as_constant) {
            return self.affix("", left, suffix);
        }
        self.concat_listed(left, right)
    }

    /// Sees `value` as a pattern, if it is one or has only one string.
    fn as_fixed_width(&self, value: &Value) -> Option<FixedWidth> {
        if let Shape::Pattern(parts) = value.shape()? {
            return Some(FixedWidth {
                parts: parts.clone(),
                words: value.words.clone(),
            });
        }
        let [only]: [String; 1] = self.list_strings(value)?.try_into().ok()?;
        Some(FixedWidth {
            parts: vec![Part::Literal(only)],
            words: Vec::new(),
        })
    }

    /// Joins two strings by listing every pair that they can be, if those are few enough.
    fn concat_listed(&mut self, left: &Value, right: &Value) -> Option<Value> {
        let lefts = self.list_strings(left)?;
        let rights = self.list_strings(right)?;

        // Packing the two codes into one word numbers the pairs from 0.
        let packed = self.program.pack(&[left.word(), right.word()]);
        let pair_number = self.not_null(Type::Number(0), packed[0]);
        self.map_listed(&pair_number, |printed| {
            let pair: usize = printed.parse().expect("a pair's number is not negative");
            format!(
                "{}{}",
                lefts[pair / rights.len()],
                rights[pair % rights.len()]
            )
        })
    }

    /// Puts constant text `before` and `after` a string, if some shape can hold the result.
    fn affix(&mut self, before: &str, value: &Value, after: &str) -> Option<Value> {
        let Shape::Numeral(old) = value.shape()? else {
            return self.map_listed(value, |text| format!("{before}{text}{after}"));
        };
        let prefix = format!("{before}{}", old.prefix);
        let suffix = format!("{}{after}", old.suffix);

        // A digit straight after the number would sort as if it were a part of it.
        let runs_on = suffix.starts_with(|first: char| first.is_ascii_digit());
        if old.limit != Numeral::UNCUT || runs_on {
            return None;
        }

        let new = Numeral {
            prefix,
            suffix,
            ..*old
        };
        let words = if new.fills_with_nines() && !old.fills_with_nines() {
            self.refill_with_nines(value, new.width)
        } else {
            value.words.clone()
        };
        Some(Value::text(Shape::Numeral(new), words, value.null))
    }

    /// Turns the words of a [`Numeral`] that is filled with zeros into those of one with nines.
    fn refill_with_nines(&mut self, numeral: &Value, width: usize) -> Vec<Node> {
        let digits = numeral.words[0];
        let length = numeral.words[1];

        let fill_factor = self.fill_factor(width, length);
        let nines = self.program.offset(fill_factor, -1);
        let filled = self.program.binary(Binary::Add, digits, nines);
        let filled = self.assume_digits(filled, width);
        let negated_length = self.program.subtract_from(0, length);
        vec![filled, negated_length]
    }
}
