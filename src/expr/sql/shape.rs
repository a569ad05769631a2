//! A string is a few integer words that order as it does, and a shape that says how to print them.

/// `Eq` lets two values that share a shape compare it by address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One word: the rank among these sorted strings.
    Dictionary(Vec<String>),
    /// Fixed-width parts, with a word for each run of digits.
    Pattern(Vec<Part>),
    Numeral(Numeral),
    /// A pattern or a numeral, and a few other strings in order. Each of those has the words of its
    /// nearest neighbour, and then a tag that is 0 only for the base's own strings.
    Mixed {
        base: Box<Self>,
        extras: Vec<(Vec<i64>, String)>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Literal(String),
    Digits { radix: Radix, width: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Radix {
    Decimal,
    LowerHex,
    UpperHex,
}

/// An unpadded number between constant texts, where '10' sorts before '9'.
///
/// The first word holds the digits, filled out to `width`, and the second breaks ties by length. A
/// suffix that sorts after the digits puts '1@' after '19@', so it fills with nines, longest first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numeral {
    pub prefix: String,
    pub width: usize,
    pub suffix: String,
    /// The most characters that are kept.
    pub limit: usize,
}

impl Radix {
    pub fn power(self, digits: usize) -> i64 {
        (if self == Self::Decimal { 10i64 } else { 16 }).pow(digits as u32)
    }
}

impl Part {
    pub fn chars(&self) -> usize {
        match self {
            Self::Literal(text) => text.chars().count(),
            Self::Digits { width, .. } => *width,
        }
    }
}

impl Numeral {
    pub fn fills_with_nines(&self) -> bool {
        self.suffix.chars().next().is_some_and(|first| first > '9')
    }

    fn encode(&self, number: i64, length: usize) -> Vec<i64> {
        let room = Radix::Decimal.power(self.width - length);
        match self.fills_with_nines() {
            true => vec![number * room + room - 1, -(length as i64)],
            false => vec![number * room, length as i64],
        }
    }
}

impl Shape {
    /// `base` with those of the sorted `strings` that it cannot print.
    pub fn mixed(base: &Self, strings: Vec<String>) -> Self {
        let foreign: Vec<String> = strings
            .into_iter()
            .filter(|text| base.encode(text).is_none())
            .collect();
        let count = foreign.len() as i64;
        let place = |(at, text): (i64, String)| match base.first_from(&text) {
            Some(next) => ([next, vec![at - count]].concat(), text),
            None => ([base.last(), vec![at + 1]].concat(), text),
        };
        Self::Mixed {
            base: Box::new(base.clone()),
            extras: (0..).zip(foreign).map(place).collect(),
        }
    }

    /// Which of `count` extra strings a tag stands for.
    pub fn extra_at(tag: i64, count: usize) -> usize {
        (if tag < 0 { tag + count as i64 } else { tag - 1 }).max(0) as usize
    }

    pub fn encode(&self, text: &str) -> Option<Vec<i64>> {
        self.first_from(text)
            .filter(|words| self.print(words) == text)
    }

    /// The words of a pattern's or a numeral's greatest string.
    fn last(&self) -> Vec<i64> {
        let nines = |part: &Part| match part {
            Part::Digits { radix, width } => Some(radix.power(*width) - 1),
            Part::Literal(_) => None,
        };
        match self {
            Self::Pattern(parts) => parts.iter().filter_map(nines).collect(),
            Self::Numeral(numeral) => {
                let nines = |length| numeral.encode(Radix::Decimal.power(length) - 1, length);
                nines(1).max(nines(numeral.width))
            }
            _ => unreachable!("only these are mixed or searched word by word"),
        }
    }

    pub fn print(&self, words: &[i64]) -> String {
        match self {
            Self::Dictionary(strings) => strings[words[0] as usize].clone(),
            Self::Pattern(parts) => {
                let mut words = words.iter();
                let print = |part: &Part| match *part {
                    Part::Literal(ref text) => text.clone(),
                    Part::Digits { radix, width } => match (radix, words.next().unwrap_or(&0)) {
                        (Radix::Decimal, word) => format!("{word:0width$}"),
                        (Radix::LowerHex, word) => format!("{word:0width$x}"),
                        (Radix::UpperHex, word) => format!("{word:0width$X}"),
                    },
                };
                parts.iter().map(print).collect()
            }
            Self::Mixed { base, extras } => match words[words.len() - 1] {
                0 => base.print(words),
                tag => extras[Self::extra_at(tag, extras.len())].1.clone(),
            },
            Self::Numeral(Numeral {
                prefix,
                width,
                suffix,
                limit,
            }) => {
                let digits = &format!("{:0width$}", words[0])[..words[1].unsigned_abs() as usize];
                prefix
                    .chars()
                    .chain(digits.chars())
                    .chain(suffix.chars())
                    .take(*limit)
                    .collect()
            }
        }
    }

    /// One of the strings with the most bytes.
    pub fn longest(&self) -> String {
        match self {
            Self::Dictionary(strings) => strings
                .iter()
                .max_by_key(|string| string.len())
                .cloned()
                .unwrap_or_default(),
            Self::Mixed { base, extras } => {
                let extras = extras.iter().map(|(_, text)| text.clone());
                extras
                    .chain([base.longest()])
                    .max_by_key(String::len)
                    .unwrap_or_default()
            }
            Self::Pattern(_) => self.print(&[]),
            Self::Numeral(numeral) => self.print(&numeral.encode(0, numeral.width)),
        }
    }

    /// The words of the least string of this shape that is not before `text`.
    pub fn first_from(&self, text: &str) -> Option<Vec<i64>> {
        let reaches = |words: &[i64]| self.print(words).as_str() >= text;
        match self {
            Self::Dictionary(strings) => {
                first_where(strings.len() as i64, |rank| reaches(&[rank])).map(|rank| vec![rank])
            }
            Self::Mixed { base, extras } => {
                let extra = extras
                    .get(extras.partition_point(|(_, extra)| extra.as_str() < text))
                    .map(|(words, _)| words.clone());
                base.first_from(text)
                    .map(|words| [words, vec![0]].concat())
                    .into_iter()
                    .chain(extra)
                    .min()
            }
            Self::Pattern(_) => {
                let mut words = self.last();
                for at in 0..words.len() {
                    words[at] = first_where(words[at] + 1, |word| {
                        words[at] = word;
                        reaches(&words)
                    })?;
                }
                Some(words)
            }
            Self::Numeral(numeral) => (1..=numeral.width)
                .filter_map(|length| {
                    let words = |number| numeral.encode(number, length);
                    first_where(Radix::Decimal.power(length), |number| {
                        reaches(&words(number))
                    })
                    .map(words)
                })
                .min(),
        }
    }
}

/// The least of `0..count` that passes a test which, once passed, stays passed.
fn first_where(count: i64, mut passes: impl FnMut(i64) -> bool) -> Option<i64> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low + (high - low) / 2;
        if passes(middle) {
            high = middle
        } else {
            low = middle + 1
        }
    }
    (low < count).then_some(low)
}
