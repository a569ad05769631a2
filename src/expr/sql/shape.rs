//! How strings are coded as integers.
//!
//! A program never holds a string. It holds a few integers, the string's *words*, which order as
//! the string does. The string's type holds a *shape*, which says how to print them.

/// How the words of a string are printed.
// Deriving `Eq` lets two values that share a shape compare it by address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// There is one word, which is the string's rank among these sorted strings.
    Dictionary(Vec<String>),
    /// The string is made of parts of fixed width, as a UUID is. Each run of digits has a word.
    Pattern(Vec<Part>),
    /// The string is an unpadded number between constant texts, as `user42@example.com` is.
    Numeral(Numeral),
    /// The string has the `base` shape, a pattern or a numeral, or is one of a few sorted `extras`.
    ///
    /// The words are those of the base and then a *tag*, which is 0 for a string of the base. An
    /// extra has the words of the next string of the base and a negative tag. If there is no next
    /// one, it has the words of the last and a positive tag.
    Mixed { base: Box<Self>, extras: Vec<Extra> },
}

/// A string of a mixed shape that its base cannot print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extra {
    /// The words that stand for it, ending with its tag.
    pub words: Vec<i64>,
    pub text: String,
}

/// A piece of a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Text that is the same in every string.
    Literal(String),
    /// One word, padded with zeros to `width` digits.
    Digits { radix: Radix, width: usize },
}

/// The digits in which a word is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Radix {
    Decimal,
    LowerHex,
    UpperHex,
}

/// An unpadded number between constant texts, where '10' sorts before '9'.
///
/// The first word holds the digits, filled out with zeros on the right to `width`. The second is
/// their count, which breaks ties. A suffix that sorts after the digits puts '1@' after '19@'. Such
/// a numeral is filled with nines instead, and its count is negated to put the longest first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numeral {
    pub prefix: String,
    /// The most digits that the number can have.
    pub width: usize,
    pub suffix: String,
    /// The most characters that are kept of the whole string, or [`Self::UNCUT`].
    pub limit: usize,
}

impl Radix {
    /// Counts the numbers that can be written with this many digits.
    pub fn power(self, digits: usize) -> i64 {
        let base: i64 = if self == Self::Decimal { 10 } else { 16 };
        base.pow(digits as u32)
    }

    /// Prints `word`, padded with zeros to `width` digits.
    fn print(self, word: i64, width: usize) -> String {
        match self {
            Self::Decimal => format!("{word:0width$}"),
            Self::LowerHex => format!("{word:0width$x}"),
            Self::UpperHex => format!("{word:0width$X}"),
        }
    }
}

impl Part {
    /// Counts the characters that this part prints.
    pub fn char_count(&self) -> usize {
        match self {
            Self::Literal(text) => text.chars().count(),
            Self::Digits { width, .. } => *width,
        }
    }

    /// Returns the greatest word that this part can print, if it prints one.
    fn greatest_word(&self) -> Option<i64> {
        match self {
            Self::Digits { radix, width } => Some(radix.power(*width) - 1),
            Self::Literal(_) => None,
        }
    }
}

impl Numeral {
    /// The limit of a numeral whose end has not been cut off.
    pub const UNCUT: usize = usize::MAX;

    /// Tells whether the suffix sorts after the digits, so that the first word is filled with
    /// nines.
    pub fn fills_with_nines(&self) -> bool {
        self.suffix.chars().next().is_some_and(|first| first > '9')
    }

    /// Returns the words of `number`, written with `length` digits.
    fn encode(&self, number: i64, length: usize) -> Vec<i64> {
        let fill_factor = Radix::Decimal.power(self.width - length);
        if self.fills_with_nines() {
            vec![number * fill_factor + fill_factor - 1, -(length as i64)]
        } else {
            vec![number * fill_factor, length as i64]
        }
    }

    fn print(&self, words: &[i64]) -> String {
        let filled = Radix::Decimal.print(words[0], self.width);
        let digits = &filled[..words[1].unsigned_abs() as usize];
        let whole = self
            .prefix
            .chars()
            .chain(digits.chars())
            .chain(self.suffix.chars());
        whole.take(self.limit).collect()
    }

    /// Returns the words of the least string with `length` digits that is not before `text`.
    fn first_not_before(&self, text: &str, length: usize) -> Option<Vec<i64>> {
        let reaches = |number| self.print(&self.encode(number, length)).as_str() >= text;
        let number = first_where(Radix::Decimal.power(length), reaches)?;
        Some(self.encode(number, length))
    }
}

impl Shape {
    /// Makes a mixed shape of `base` and those of the sorted `strings` that it cannot print.
    pub fn mixed(base: &Self, mut strings: Vec<String>) -> Self {
        strings.retain(|text| base.encode(text).is_none());
        let count = strings.len() as i64;

        let mut extras = Vec::new();
        for (rank, text) in (0..).zip(strings) {
            let words = match base.first_not_before(&text) {
                Some(next) => with_tag(next, rank - count),
                None => with_tag(base.greatest_words(), rank + 1),
            };
            extras.push(Extra { words, text });
        }
        Self::Mixed {
            base: Box::new(base.clone()),
            extras,
        }
    }

    /// Returns which of `count` extras a tag stands for. The tag 0 stands for none, and gives 0.
    pub fn extra_rank(tag: i64, count: usize) -> usize {
        let rank = if tag < 0 { tag + count as i64 } else { tag - 1 };
        rank.max(0) as usize
    }

    /// Returns the words of `text`, if it is a string of this shape.
    pub fn encode(&self, text: &str) -> Option<Vec<i64>> {
        self.first_not_before(text)
            .filter(|words| self.print(words) == text)
    }

    /// Returns the words of a pattern's or a numeral's greatest string.
    fn greatest_words(&self) -> Vec<i64> {
        match self {
            Self::Pattern(parts) => parts.iter().filter_map(Part::greatest_word).collect(),
            Self::Numeral(numeral) => {
                // The suffix decides whether the fewest nines or the most sort last.
                let nines = |length| numeral.encode(Radix::Decimal.power(length) - 1, length);
                nines(1).max(nines(numeral.width))
            }
            _ => unreachable!("only these are mixed or searched word by word"),
        }
    }

    /// Returns the string that `words` stand for.
    pub fn print(&self, words: &[i64]) -> String {
        match self {
            Self::Dictionary(strings) => strings[words[0] as usize].clone(),
            Self::Pattern(parts) => print_pattern(parts, words),
            Self::Numeral(numeral) => numeral.print(words),
            Self::Mixed { base, extras } => match words[words.len() - 1] {
                0 => base.print(words),
                tag => extras[Self::extra_rank(tag, extras.len())].text.clone(),
            },
        }
    }

    /// Returns one of the strings with the most bytes.
    pub fn longest(&self) -> String {
        match self {
            Self::Dictionary(strings) => strings
                .iter()
                .max_by_key(|string| string.len())
                .cloned()
                .unwrap_or_default(),
            Self::Pattern(parts) => print_pattern(parts, &[]),
            Self::Numeral(numeral) => numeral.print(&numeral.encode(0, numeral.width)),
            Self::Mixed { base, extras } => {
                let extras = extras.iter().map(|extra| extra.text.clone());
                let candidates = extras.chain([base.longest()]);
                candidates
                    .max_by_key(String::len)
                    .expect("the base gives a candidate")
            }
        }
    }

    /// Returns the words of the least string of this shape that is not before `text`, if any is.
    pub fn first_not_before(&self, text: &str) -> Option<Vec<i64>> {
        let reaches = |words: &[i64]| self.print(words).as_str() >= text;
        match self {
            Self::Dictionary(strings) => {
                let rank = first_where(strings.len() as i64, |rank| reaches(&[rank]))?;
                Some(vec![rank])
            }
            Self::Pattern(_) => {
                // Each word in turn is lowered as far as it can go, while the later ones are at
                // their greatest.
                let mut words = self.greatest_words();
                for position in 0..words.len() {
                    words[position] = first_where(words[position] + 1, |word| {
                        words[position] = word;
                        reaches(&words)
                    })?;
                }
                Some(words)
            }
            Self::Numeral(numeral) => {
                let lengths = 1..=numeral.width;
                lengths
                    .filter_map(|length| numeral.first_not_before(text, length))
                    .min()
            }
            Self::Mixed { base, extras } => {
                let extras_before = extras.partition_point(|extra| extra.text.as_str() < text);
                let first_extra = extras.get(extras_before).map(|extra| extra.words.clone());
                let first_of_base = base.first_not_before(text).map(|words| with_tag(words, 0));
                [first_of_base, first_extra].into_iter().flatten().min()
            }
        }
    }
}

/// Turns the words of a base into those of a mixed shape.
fn with_tag(mut words: Vec<i64>, tag: i64) -> Vec<i64> {
    words.push(tag);
    words
}

/// Prints a pattern, with zeros for any run of digits that is given no word.
fn print_pattern(parts: &[Part], words: &[i64]) -> String {
    let mut words = words.iter().copied();
    let mut printed = String::new();
    for part in parts {
        match part {
            Part::Literal(text) => printed.push_str(text),
            Part::Digits { radix, width } => {
                let word = words.next().unwrap_or(0);
                printed.push_str(&radix.print(word, *width));
            }
        }
    }
    printed
}

/// Finds the least of `0..count` that passes a test which, once passed, stays passed.
fn first_where(count: i64, mut passes: impl FnMut(i64) -> bool) -> Option<i64> {
    let mut low = 0;
    let mut high = count;
    while low < high {
        let middle = low + (high - low) / 2;
        if passes(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    (low < count).then_some(low)
}
