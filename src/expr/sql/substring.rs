//! Cuts strings: by characters for `substr` and `left`, and by bytes for bounds and keys.

use std::ops::Range;

use super::shape::{Numeral, Part, Radix, Shape};
use super::text::too_varied;
use super::{Compiler, Result, Type, Value};
use crate::expr::program::Binary;

/// The characters that `substr` keeps.
#[derive(Clone, Copy)]
struct Window {
    /// The first of them, counted from 1. 0 is taken as 1, and a negative one counts from the end.
    position: i64,
    length: i64,
}

impl Window {
    /// Returns the indexes kept of a string of `char_count` characters. They can run past its end.
    fn indexes(self, char_count: usize) -> Range<usize> {
        let start = if self.position >= 0 {
            self.position.max(1) as usize - 1
        } else {
            // A window that starts before the string keeps nothing of it.
            let from_end = self.position.unsigned_abs() as usize;
            char_count.checked_sub(from_end).unwrap_or(char_count)
        };
        start..start.saturating_add(self.length.max(0) as usize)
    }

    fn cut(self, text: &str) -> String {
        let kept = self.indexes(text.chars().count());
        text.chars().take(kept.end).skip(kept.start).collect()
    }
}

impl Compiler<'_> {
    /// Compiles `substr`. Positions count from 1, 0 is taken as 1, and a negative one counts from
    /// the end.
    pub(super) fn substring(&mut self, value: &Value, position: i64, length: i64) -> Result<Value> {
        let value = self.text(value)?;
        let cut = self.map_mixed(&value, |compiler, half| {
            compiler.substring(half, position, length)
        })?;
        if let Some(cut) = cut {
            return Ok(cut);
        }

        let window = Window { position, length };
        match value.shape() {
            Some(Shape::Pattern(parts)) => Ok(self.cut_pattern(&value, parts, window)),
            Some(Shape::Numeral(numeral)) => self.cut_numeral(&value, numeral, window),
            _ => {
                let cut = self.map_listed(&value, |text| window.cut(text));
                cut.ok_or_else(|| too_varied("substr"))
            }
        }
    }

    /// Cuts `value`, which is a pattern of these `parts`, by cutting each part.
    fn cut_pattern(&mut self, value: &Value, parts: &[Part], window: Window) -> Value {
        let kept = window.indexes(parts.iter().map(Part::char_count).sum());
        let mut old_words = value.words.iter();
        let mut new_parts = Vec::new();
        let mut new_words = Vec::new();

        let mut part_start = 0;
        for part in parts {
            let from = kept.start.saturating_sub(part_start).min(part.char_count());
            let to = kept.end.saturating_sub(part_start).min(part.char_count());
            part_start += part.char_count();

            match *part {
                Part::Literal(ref text) => {
                    new_parts.push(Part::Literal(text.chars().take(to).skip(from).collect()));
                }
                Part::Digits { radix, width } => {
                    let word = *old_words.next().expect("each run of digits has a word");
                    if from < to {
                        let leading = self.program.floor_div(word, radix.power(width - to));
                        new_words.push(self.program.floor_mod(leading, radix.power(to - from)));
                        new_parts.push(Part::Digits {
                            radix,
                            width: to - from,
                        });
                    }
                }
            }
        }
        self.pattern(new_parts, new_words, value.null)
    }

    /// Cuts `value`, which has the shape `numeral`. The number's length varies, so the window must
    /// start no later than its first digit.
    fn cut_numeral(&mut self, value: &Value, numeral: &Numeral, window: Window) -> Result<Value> {
        let prefix_chars = numeral.prefix.chars().count();
        let kept = window.indexes(prefix_chars);
        if window.position < 0 || kept.start > prefix_chars {
            return Err(too_varied("cutting into an unpadded number"));
        }

        let end = numeral.limit.min(kept.end);
        let prefix = window.cut(&numeral.prefix);
        if end <= prefix_chars {
            return Ok(self.pattern(vec![Part::Literal(prefix)], vec![], value.null));
        }

        // The second word counts the digits, and is negated if the first is filled with nines.
        let width = numeral.width.min(end - prefix_chars);
        let length = if numeral.fills_with_nines() {
            self.program
                .with(Binary::Max, value.words[1], -(width as i64))
        } else {
            self.program.with(Binary::Min, value.words[1], width as i64)
        };
        let divisor = Radix::Decimal.power(numeral.width - width);
        let digits = self.program.floor_div(value.word(), divisor);

        let cut = Numeral {
            prefix,
            width,
            suffix: numeral.suffix.clone(),
            limit: end - kept.start,
        };
        Ok(Value::text(
            Shape::Numeral(cut),
            vec![digits, length],
            value.null,
        ))
    }

    /// Cuts a string to the fewest characters that hold its first `bytes` bytes. A value of another
    /// type stays as it is.
    pub(super) fn leading_bytes(&mut self, value: &Value, bytes: usize) -> Result<Value> {
        let cut = |text: &str| text[..text.ceil_char_boundary(bytes)].to_owned();
        match value.shape() {
            Some(Shape::Dictionary(_)) => self
                .map_listed(value, cut)
                .ok_or_else(|| too_varied("this")),
            Some(Shape::Mixed { .. }) => self
                .map_mixed(value, |compiler, half| compiler.leading_bytes(half, bytes))?
                .ok_or_else(|| too_varied("this")),
            Some(shape) => {
                let char_count = cut(&shape.longest()).chars().count();
                self.substring(value, 1, char_count as i64)
            }
            None => Ok(value.clone()),
        }
    }

    /// Makes a value that orders as the first `bytes` bytes of a string do. A value of another type
    /// stays as it is.
    pub fn order_by_bytes(&mut self, value: &Value, bytes: usize) -> Result<Value> {
        let Some(Shape::Dictionary(strings)) = value.shape() else {
            return self.leading_bytes(value, bytes);
        };

        // The cut may fall inside a character, so the result is a rank and not a string.
        let head_of = |text: &String| text.bytes().take(bytes).collect::<Vec<u8>>();
        let mut heads: Vec<Vec<u8>> = strings.iter().map(head_of).collect();
        heads.dedup();

        let rank = self.program.tabulate(value.word(), |code| {
            let head = head_of(&strings[code as usize]);
            heads.partition_point(|other| *other < head) as i64
        });
        Ok(self.derived(Type::Number(0), rank, &[value]))
    }
}
