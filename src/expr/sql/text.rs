//! Conversion to strings, and the string functions `lpad`, `upper`, `lower` and `like`.
//!
//! A function of a value with few enough strings to list is worked out here once for each of them.
//! Other values have a [`Shape`] such as a pattern, and the function rewrites that shape instead.

use super::comparison::Comparison;
use super::shape::{Numeral, Part, Radix, Shape};
use super::{Compiler, Datum, Result, SqlError, Type, Value};
use crate::expr::program::{Binary, Interval, Node};

/// The most decimal digits that one word can always hold.
const MAX_DIGITS: usize = 18;
/// The greatest length that `lpad` pads to.
const MAX_PADDING: i64 = 1024;
/// The wildcards of `like`: for any run of characters, and for any one.
pub(super) const WILDCARDS: [char; 2] = ['%', '_'];

/// Whether letters are capitals.
#[derive(Clone, Copy)]
pub(super) enum LetterCase {
    Upper,
    Lower,
}

impl LetterCase {
    fn apply(self, text: &str) -> String {
        match self {
            Self::Upper => text.to_uppercase(),
            Self::Lower => text.to_lowercase(),
        }
    }

    /// Changes the case of a pattern's literal text, or of its hexadecimal digits.
    fn apply_to_part(self, part: &Part) -> Part {
        match (part, self) {
            (Part::Literal(text), _) => Part::Literal(self.apply(text)),
            (
                Part::Digits {
                    radix: Radix::Decimal,
                    ..
                },
                _,
            ) => part.clone(),
            (&Part::Digits { width, .. }, Self::Upper) => Part::Digits {
                radix: Radix::UpperHex,
                width,
            },
            (&Part::Digits { width, .. }, Self::Lower) => Part::Digits {
                radix: Radix::LowerHex,
                width,
            },
        }
    }
}

/// Makes the error for an `operation` on a value that has too many strings to list, and no shape
/// that the operation can rewrite.
pub(super) fn too_varied(operation: &str) -> SqlError {
    SqlError::new(format!(
        "{operation} is not supported for a string with this many values"
    ))
    .help("docs/sql.md says how long strings can be built and cut")
}

pub(super) fn sorted_distinct(mut strings: Vec<String>) -> Vec<String> {
    strings.sort_unstable();
    strings.dedup();
    strings
}

impl Compiler<'_> {
    /// Makes a node for the rank of `value` in the sorted `dictionary`. `strings` says what each of
    /// the value's codes stands for.
    pub(super) fn rank_in(
        &mut self,
        dictionary: &[String],
        value: &Value,
        strings: &[String],
    ) -> Node {
        let rank = |string| dictionary.partition_point(|entry| entry < string) as i64;
        let ranks: Vec<i64> = strings.iter().map(rank).collect();
        self.translate(value, &ranks)
    }

    /// Applies `function` to each string that `value` can be. Gives `None` if there are too many.
    pub(super) fn map_listed(
        &mut self,
        value: &Value,
        function: impl Fn(&str) -> String,
    ) -> Option<Value> {
        let inputs = self.list_strings(value)?;
        let outputs: Vec<String> = inputs.iter().map(|text| function(text)).collect();
        let dictionary = sorted_distinct(outputs.clone());
        let rank = self.rank_in(&dictionary, value, &outputs);
        Some(Value::text(
            Shape::Dictionary(dictionary),
            vec![rank],
            value.null,
        ))
    }

    /// Converts `value` to a string.
    pub(super) fn text(&mut self, value: &Value) -> Result<Value> {
        if value.ty.is_text() {
            return Ok(value.clone());
        }
        if let Some(listed) = self.map_listed(value, str::to_owned) {
            return Ok(listed);
        }
        let Some(width) = self.most_digits(value) else {
            let cause = format!("{} with this many values cannot become a string", value.ty);
            return Err(SqlError::new(cause).help("only a whole number from 0 to 10^18 can"));
        };
        Ok(self.numeral(value, width))
    }

    /// Converts a whole number of at most `width` digits to a string, coded as a [`Numeral`].
    fn numeral(&mut self, number: &Value, width: usize) -> Value {
        // The number has a digit fewer for each power of ten that it is below.
        let mut length = self.program.constant(width as i64);
        for digits in 1..width {
            let power = Radix::Decimal.power(digits);
            let is_below = self.program.with(Binary::Less, number.word(), power);
            length = self.program.binary(Binary::Sub, length, is_below);
        }

        let fill_factor = self.fill_factor(width, length);
        let filled = self.program.binary(Binary::Mul, number.word(), fill_factor);
        let filled = self.assume_digits(filled, width);
        let numeral = Numeral {
            prefix: String::new(),
            width,
            suffix: String::new(),
            limit: Numeral::UNCUT,
        };
        Value::text(Shape::Numeral(numeral), vec![filled, length], number.null)
    }

    /// Returns the most digits that `value` can have, if it is a whole number, is never negative,
    /// and has at most [`MAX_DIGITS`].
    fn most_digits(&self, value: &Value) -> Option<usize> {
        let range = self.program.range(value.word());
        let digits = range.high.max(1).ilog10() as usize + 1;
        (value.ty == Type::Number(0) && range.low >= 0 && digits <= MAX_DIGITS).then_some(digits)
    }

    /// Returns the power of ten that fills a number of `length` digits out to `width` with zeros.
    pub(super) fn fill_factor(&mut self, width: usize, length: Node) -> Node {
        self.program.tabulate(length, |length| {
            Radix::Decimal.power(width - length as usize)
        })
    }

    /// Tells the program that `word` is not negative and has at most `width` decimal digits.
    pub(super) fn assume_digits(&mut self, word: Node, width: usize) -> Node {
        self.program
            .assume(word, Interval::new(0, Radix::Decimal.power(width) - 1))
    }

    /// Compiles `lpad`, which pads `value` on the left, or cuts it, to `length` characters.
    pub(super) fn pad_left(&mut self, value: &Value, length: i64, padding: &str) -> Result<Value> {
        if length > MAX_PADDING {
            return Err(SqlError::new(format!(
                "lpad is limited to {MAX_PADDING} characters"
            )));
        }
        let length = length.max(0) as usize;

        // A number that is padded with zeros sorts as the number does, so it keeps its word.
        if padding == "0"
            && self
                .most_digits(value)
                .is_some_and(|digits| digits <= length)
        {
            let width = length.min(MAX_DIGITS);
            let zeros = Part::Literal("0".repeat(length - width));
            let parts = vec![
                zeros,
                Part::Digits {
                    radix: Radix::Decimal,
                    width,
                },
            ];
            return Ok(self.pattern(parts, value.words.clone(), value.null));
        }

        let pad = |text: &str| {
            let missing = length.saturating_sub(text.chars().count());
            let fill = padding.chars().cycle().take(missing);
            fill.chain(text.chars()).take(length).collect()
        };
        self.map_listed(value, pad).ok_or_else(|| {
            too_varied("this lpad")
                .help("pad a whole number with '0', to at least its greatest length")
        })
    }

    /// Makes a string of fixed-width `parts`, with one of the `words` for each run of digits.
    pub(super) fn pattern(&mut self, parts: Vec<Part>, words: Vec<Node>, null: Node) -> Value {
        // Neighbouring literals are joined, so that equal patterns have equal shapes.
        let mut joined: Vec<Part> = Vec::new();
        for part in parts.into_iter().filter(|part| part.char_count() > 0) {
            match (joined.last_mut(), part) {
                (Some(Part::Literal(last)), Part::Literal(next)) => last.push_str(&next),
                (_, part) => joined.push(part),
            }
        }

        let shape = Shape::Pattern(joined);
        if words.is_empty() {
            let constant = self.literal(&Datum::Text(shape.print(&[])));
            return Value { null, ..constant };
        }
        Value::text(shape, words, null)
    }

    /// Compiles `upper` or `lower`.
    pub(super) fn change_case(&mut self, value: &Value, case: LetterCase) -> Result<Value> {
        let value = self.text(value)?;
        let changed = self.map_mixed(&value, |compiler, half| compiler.change_case(half, case))?;
        if let Some(changed) = changed {
            return Ok(changed);
        }

        let shape = match value.shape() {
            Some(Shape::Pattern(parts)) => {
                Shape::Pattern(parts.iter().map(|part| case.apply_to_part(part)).collect())
            }
            Some(Shape::Numeral(numeral)) => Shape::Numeral(Numeral {
                prefix: case.apply(&numeral.prefix),
                suffix: case.apply(&numeral.suffix),
                ..*numeral
            }),
            _ => {
                let changed = self.map_listed(&value, |text| case.apply(text));
                return changed.ok_or_else(|| too_varied("this"));
            }
        };
        Ok(Value::text(shape, value.words, value.null))
    }

    /// Compiles `like`, or with `any_case`, `ilike`.
    pub(super) fn like(&mut self, value: &Value, pattern: &str, any_case: bool) -> Result<Value> {
        let value = self.text(value)?;
        let fold = |text: &str| {
            if any_case {
                text.to_lowercase()
            } else {
                text.to_owned()
            }
        };
        if let Some(strings) = self.list_strings(&value) {
            let pattern = wildmatch::WildMatchPattern::<'%', '_'>::new(&fold(pattern));
            let matches: Vec<i64> = strings
                .iter()
                .map(|text| pattern.matches(&fold(text)).into())
                .collect();
            let word = self.translate(&value, &matches);
            return Ok(self.derived(Type::Boolean, word, &[&value]));
        }

        // With too many strings to list, all that can be tested is how they start.
        let prefix = pattern.trim_end_matches('%');
        if prefix.contains(WILDCARDS) {
            return Err(too_varied("a pattern other than a prefix"));
        }
        let value = if any_case {
            self.change_case(&value, LetterCase::Lower)?
        } else {
            value
        };

        // If the pattern has no wildcard, one character more shows whether the string ends there.
        let must_end = prefix == pattern;
        let length = prefix.chars().count() + usize::from(must_end);
        let head = self.substring(&value, 1, length as i64)?;
        let prefix = self.literal(&Datum::Text(fold(prefix)));
        self.compare(Comparison::Equal, &head, &prefix)
    }
}
