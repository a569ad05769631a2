//! String functions. Those of a dictionary are worked out once for each entry.

use std::sync::Arc;

use super::shape::{Numeral, Part, Radix, Shape};
use super::{Compiler, Datum, Result, SqlError, Type, Value};
use crate::expr::program::{Binary, Node, stream};

const MAX_DIGITS: usize = 18;
const MAX_PADDING: i64 = 1024;

fn too_varied(what: &str) -> SqlError {
    SqlError::new(format!(
        "{what} is not supported for a string with this many values"
    ))
    .help("docs/sql.md says how long strings can be built and cut")
}

pub(super) fn text_value(shape: Shape, words: Vec<Node>, null: Node) -> Value {
    Value {
        ty: Type::Text(Arc::new(shape)),
        words,
        null,
    }
}

pub(super) fn shape_of(value: &Value) -> Option<&Shape> {
    match &value.ty {
        Type::Text(shape) => Some(shape),
        _ => None,
    }
}

impl Compiler<'_> {
    pub(super) fn listed(&self, value: &Value) -> Option<Vec<String>> {
        Some(
            self.enumerate(value)?
                .iter()
                .map(Datum::to_string)
                .collect(),
        )
    }

    /// `value`, whose enumeration prints as `strings`, coded by rank in `dictionary`.
    pub(super) fn recode(
        &mut self,
        value: &Value,
        strings: &[String],
        dictionary: &[String],
    ) -> Node {
        let rank = |string| dictionary.partition_point(|entry| entry < string) as i64;
        self.translate(value, &strings.iter().map(rank).collect::<Vec<_>>())
    }

    fn map_listed(&mut self, value: &Value, function: impl Fn(&str) -> String) -> Option<Value> {
        let strings: Vec<String> = self
            .listed(value)?
            .iter()
            .map(|text| function(text))
            .collect();
        let mut dictionary = strings.clone();
        dictionary.sort_unstable();
        dictionary.dedup();
        let rank = self.recode(value, &strings, &dictionary);
        Some(text_value(
            Shape::Dictionary(dictionary),
            vec![rank],
            value.null,
        ))
    }

    pub(super) fn text(&mut self, value: &Value) -> Result<Value> {
        if value.ty.is_text() {
            return Ok(value.clone());
        }
        if let Some(listed) = self.map_listed(value, str::to_owned) {
            return Ok(listed);
        }
        let width = self.digits(value).ok_or_else(|| {
            SqlError::new(format!(
                "{} with this many values cannot become a string",
                value.ty
            ))
            .help("only a whole number from 0 to 10^18 can")
        })?;
        let mut length = self.program.constant(width as i64);
        for digits in 1..width {
            let shorter =
                self.program
                    .with(Binary::Less, value.word(), Radix::Decimal.power(digits));
            length = self.program.binary(Binary::Sub, length, shorter);
        }
        let room = self.room(width, length);
        let filled = self.program.binary(Binary::Mul, value.word(), room);
        let most = crate::expr::program::Interval::new(0, Radix::Decimal.power(width) - 1);
        let words = vec![self.program.assume(filled, most), length];
        let (prefix, suffix) = (String::new(), String::new());
        let numeral = Numeral {
            prefix,
            width,
            suffix,
            limit: usize::MAX,
        };
        Ok(text_value(Shape::Numeral(numeral), words, value.null))
    }

    /// The most digits of a whole number that is never negative.
    fn digits(&self, value: &Value) -> Option<usize> {
        let range = self.program.range(value.word());
        let digits = range.high.max(1).ilog10() as usize + 1;
        (value.ty == Type::Number(0) && range.low >= 0 && digits <= MAX_DIGITS).then_some(digits)
    }

    /// Ten to the power of the digits that a numeral of this `length` leaves unused.
    fn room(&mut self, width: usize, length: Node) -> Node {
        self.program.tabulate(length, |length| {
            Radix::Decimal.power(width - length as usize)
        })
    }

    pub(super) fn pad_left(&mut self, value: &Value, length: i64, padding: &str) -> Result<Value> {
        if length > MAX_PADDING {
            return Err(SqlError::new(format!(
                "lpad is limited to {MAX_PADDING} characters"
            )));
        }
        let length = length.max(0) as usize;
        if padding == "0" && self.digits(value).is_some_and(|digits| digits <= length) {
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
            let fill = padding
                .chars()
                .cycle()
                .take(length.saturating_sub(text.chars().count()));
            fill.chain(text.chars()).take(length).collect()
        };
        self.map_listed(value, pad).ok_or_else(|| {
            too_varied("this lpad")
                .help("pad a whole number with '0', to at least its greatest length")
        })
    }

    /// Joins neighbouring literals, so that equal patterns have equal shapes.
    pub(super) fn pattern(&mut self, parts: Vec<Part>, words: Vec<Node>, null: Node) -> Value {
        let mut joined: Vec<Part> = Vec::new();
        for part in parts.into_iter().filter(|part| part.chars() > 0) {
            match (joined.last_mut(), part) {
                (Some(Part::Literal(last)), Part::Literal(next)) => last.push_str(&next),
                (_, part) => joined.push(part),
            }
        }
        let shape = Shape::Pattern(joined);
        match words.is_empty() {
            true => Value {
                null,
                ..self.literal(&Datum::Text(shape.print(&[])))
            },
            false => text_value(shape, words, null),
        }
    }

    pub(super) fn concat(&mut self, a: &Value, b: &Value) -> Result<Value> {
        let (a, b) = (self.text(a)?, self.text(b)?);
        if let Some(joined) = self.by_parts(&a, |this, a| this.concat(a, &b))? {
            return Ok(joined);
        }
        if let Some(joined) = self.by_parts(&b, |this, b| this.concat(&a, b))? {
            return Ok(joined);
        }
        let null = self.program.or(a.null, b.null);
        let as_parts = |this: &Self, value: &Value| match (shape_of(value)?, this.listed(value)) {
            (Shape::Pattern(parts), _) => Some((parts.clone(), value.words.clone())),
            (_, Some(only)) if only.len() == 1 => {
                Some((vec![Part::Literal(only.concat())], vec![]))
            }
            _ => None,
        };
        let (left, right) = (as_parts(self, &a), as_parts(self, &b));
        let constant = |side: &Option<(Vec<Part>, Vec<Node>)>| match side.as_ref()?.0.as_slice() {
            [Part::Literal(text)] => Some(text.clone()),
            _ => None,
        };
        let joined = match (constant(&left), constant(&right), left.zip(right)) {
            (.., Some(((first, left), (second, right)))) => {
                Some(self.pattern([first, second].concat(), [left, right].concat(), null))
            }
            (Some(prefix), ..) => self.affix(&prefix, &b, ""),
            (_, Some(suffix), _) => self.affix("", &a, &suffix),
            _ => self.concat_listed(&a, &b),
        };
        Ok(Value {
            null,
            ..joined.ok_or_else(|| too_varied("this concatenation"))?
        })
    }

    fn concat_listed(&mut self, a: &Value, b: &Value) -> Option<Value> {
        let (left, right) = (self.listed(a)?, self.listed(b)?);
        let pair = self.program.pack(&[a.word(), b.word()]);
        let pair = self.not_null(Type::Number(0), pair[0]);
        self.map_listed(&pair, |index| {
            let index: usize = index.parse().unwrap_or_default();
            format!(
                "{}{}",
                left[index / right.len()],
                right[index % right.len()]
            )
        })
    }

    fn affix(&mut self, before: &str, value: &Value, after: &str) -> Option<Value> {
        let Shape::Numeral(old) = shape_of(value)? else {
            return self.map_listed(value, |text| format!("{before}{text}{after}"));
        };
        let (prefix, suffix) = (
            format!("{before}{}", old.prefix),
            format!("{}{after}", old.suffix),
        );
        if old.limit != usize::MAX || suffix.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        let new = Numeral {
            prefix,
            suffix,
            ..*old
        };
        let mut words = value.words.clone();
        if new.fills_with_nines() && !old.fills_with_nines() {
            let room = self.room(new.width, words[1]);
            let nines = self.program.offset(room, -1);
            let filled = self.program.binary(Binary::Add, words[0], nines);
            let most = crate::expr::program::Interval::new(0, Radix::Decimal.power(new.width) - 1);
            words = vec![
                self.program.assume(filled, most),
                self.program.subtract_from(0, words[1]),
            ];
        }
        Some(text_value(Shape::Numeral(new), words, value.null))
    }

    /// `substr`: positions count from 1, 0 is taken as 1, and a negative one counts from the end.
    pub(super) fn substring(&mut self, value: &Value, position: i64, length: i64) -> Result<Value> {
        let value = self.text(value)?;
        if let Some(cut) =
            self.by_parts(&value, |this, part| this.substring(part, position, length))?
        {
            return Ok(cut);
        }
        let window = |chars: usize| {
            let skip = match position {
                0.. => position.max(1) as usize - 1,
                _ => chars
                    .checked_sub(position.unsigned_abs() as usize)
                    .unwrap_or(chars),
            };
            skip..skip.saturating_add(length.max(0) as usize)
        };
        let cut = |text: &str| {
            let window = window(text.chars().count());
            text.chars()
                .take(window.end)
                .skip(window.start)
                .collect::<String>()
        };
        match shape_of(&value) {
            Some(Shape::Pattern(parts)) => {
                let window = window(parts.iter().map(Part::chars).sum());
                Ok(self.cut_pattern(&value, parts, window))
            }
            Some(Shape::Numeral(numeral)) => {
                let (window, prefix) = (window(0), numeral.prefix.chars().count());
                if position < 0 || window.start > prefix {
                    return Err(too_varied("cutting into an unpadded number"));
                }
                let (limit, prefix_left) = (numeral.limit.min(window.end), cut(&numeral.prefix));
                if limit <= prefix {
                    return Ok(self.pattern(vec![Part::Literal(prefix_left)], vec![], value.null));
                }
                let width = numeral.width.min(limit - prefix);
                let dropped = Radix::Decimal.power(numeral.width - width);
                let length = match numeral.fills_with_nines() {
                    true => self
                        .program
                        .with(Binary::Max, value.words[1], -(width as i64)),
                    false => self.program.with(Binary::Min, value.words[1], width as i64),
                };
                let words = vec![self.program.floor_div(value.word(), dropped), length];
                let (suffix, limit) = (numeral.suffix.clone(), limit - window.start);
                let numeral = Numeral {
                    prefix: prefix_left,
                    width,
                    suffix,
                    limit,
                };
                Ok(text_value(Shape::Numeral(numeral), words, value.null))
            }
            _ => self
                .map_listed(&value, cut)
                .ok_or_else(|| too_varied("substr")),
        }
    }

    fn cut_pattern(
        &mut self,
        value: &Value,
        parts: &[Part],
        window: std::ops::Range<usize>,
    ) -> Value {
        let (mut kept, mut words, mut source) = (Vec::new(), Vec::new(), value.words.iter());
        let mut start = 0;
        for part in parts {
            let [from, to] =
                [window.start, window.end].map(|at| at.saturating_sub(start).min(part.chars()));
            start += part.chars();
            match *part {
                Part::Literal(ref text) => {
                    kept.push(Part::Literal(text.chars().take(to).skip(from).collect()))
                }
                Part::Digits { radix, width } => {
                    let Some(&word) = source.next().filter(|_| from < to) else {
                        continue;
                    };
                    let leading = self.program.floor_div(word, radix.power(width - to));
                    words.push(self.program.floor_mod(leading, radix.power(to - from)));
                    kept.push(Part::Digits {
                        radix,
                        width: to - from,
                    });
                }
            }
        }
        self.pattern(kept, words, value.null)
    }

    /// The shortest prefix of each string that holds its first `bytes` bytes.
    pub(super) fn leading_bytes(&mut self, value: &Value, bytes: usize) -> Result<Value> {
        let cut = |text: &str| text[..text.ceil_char_boundary(bytes)].to_owned();
        match shape_of(value) {
            Some(Shape::Dictionary(_)) => self
                .map_listed(value, cut)
                .ok_or_else(|| too_varied("this")),
            Some(Shape::Mixed { .. }) => self
                .by_parts(value, |this, part| this.leading_bytes(part, bytes))?
                .ok_or_else(|| too_varied("this")),
            Some(shape) => self.substring(value, 1, cut(&shape.longest()).chars().count() as i64),
            None => Ok(value.clone()),
        }
    }

    /// A value that orders as the first `bytes` bytes of a string do. Others stay as they are.
    pub fn order_by_bytes(&mut self, value: &Value, bytes: usize) -> Result<Value> {
        let Some(Shape::Dictionary(strings)) = shape_of(value) else {
            return self.leading_bytes(value, bytes);
        };
        // The cut may fall inside a character.
        let head = |text: &'_ String| text.bytes().take(bytes).collect::<Vec<u8>>();
        let mut heads: Vec<Vec<u8>> = strings.iter().map(head).collect();
        heads.dedup();
        let rank = |code: i64| {
            let own = head(&strings[code as usize]);
            heads.partition_point(|other| *other < own) as i64
        };
        let word = self.program.tabulate(value.word(), rank);
        Ok(self.derived(Type::Number(0), word, &[value]))
    }

    pub(super) fn change_case(&mut self, value: &Value, upper: bool) -> Result<Value> {
        let value = self.text(value)?;
        if let Some(changed) = self.by_parts(&value, |this, part| this.change_case(part, upper))? {
            return Ok(changed);
        }
        let change = |text: &str| {
            if upper {
                text.to_uppercase()
            } else {
                text.to_lowercase()
            }
        };
        let hex = if upper {
            Radix::UpperHex
        } else {
            Radix::LowerHex
        };
        let change_part = |part: &Part| match *part {
            Part::Literal(ref text) => Part::Literal(change(text)),
            Part::Digits {
                radix: Radix::Decimal,
                ..
            } => part.clone(),
            Part::Digits { width, .. } => Part::Digits { radix: hex, width },
        };
        let shape = match shape_of(&value) {
            Some(Shape::Pattern(parts)) => Shape::Pattern(parts.iter().map(change_part).collect()),
            Some(Shape::Numeral(old)) => Shape::Numeral(Numeral {
                prefix: change(&old.prefix),
                suffix: change(&old.suffix),
                ..*old
            }),
            _ => {
                return self
                    .map_listed(&value, change)
                    .ok_or_else(|| too_varied("this"));
            }
        };
        Ok(text_value(shape, value.words, value.null))
    }

    pub(super) fn like(&mut self, value: &Value, pattern: &str, any_case: bool) -> Result<Value> {
        let value = self.text(value)?;
        let fold = |text: &str| {
            if any_case {
                text.to_lowercase()
            } else {
                text.to_owned()
            }
        };
        if let Some(strings) = self.listed(&value) {
            let pattern = wildmatch::WildMatchPattern::<'%', '_'>::new(&fold(pattern));
            let table: Vec<i64> = strings
                .iter()
                .map(|text| pattern.matches(&fold(text)).into())
                .collect();
            let word = self.translate(&value, &table);
            return Ok(self.derived(Type::Boolean, word, &[&value]));
        }
        let stem = pattern.trim_end_matches('%');
        if stem.contains(['%', '_']) {
            return Err(too_varied("a pattern other than a prefix"));
        }
        let value = if any_case {
            self.change_case(&value, false)?
        } else {
            value
        };
        let (length, stem) = (
            stem.chars().count() + usize::from(stem == pattern),
            fold(stem),
        );
        let (head, stem) = (
            self.substring(&value, 1, length as i64)?,
            self.literal(&Datum::Text(stem)),
        );
        self.comparison("=", &head, &stem)
    }

    /// 64 bits that depend on every value, and on whether each is NULL.
    pub(super) fn digest(&mut self, label: &str, values: &[Value]) -> Node {
        let mut state = self.program.constant(0);
        for value in values {
            let mut words = self.words_or(value, |_| 0);
            if let Some(Shape::Dictionary(strings)) = shape_of(value) {
                let by_text = |rank: i64| stream(0, &strings[rank as usize]) as i64;
                let hashed = Value {
                    words: vec![self.program.tabulate(value.word(), by_text)],
                    ..value.clone()
                };
                words = self.words_or(&hashed, |_| 0);
            }
            for word in words.into_iter().chain([value.null]) {
                let mixed = self.program.binary(Binary::Add, state, word);
                state = self.program.hash64(stream(0, label), mixed);
            }
        }
        // So that `abs(hash(x))` cannot overflow.
        self.program.with(Binary::Max, state, -i64::MAX)
    }

    pub(super) fn md5(&mut self, value: &Value) -> Value {
        let digest = self.digest("md5", std::slice::from_ref(value));
        let words = ["a", "b", "c", "d"].map(|label| self.program.hash32(stream(0, label), digest));
        let parts = vec![
            Part::Digits {
                radix: Radix::LowerHex,
                width: 8
            };
            words.len()
        ];
        self.pattern(parts, words.to_vec(), value.null)
    }
}
