//! A column of the user's real values, held in memory.
//!
//! Each value is kept as a *code*: an integer that orders as the values do. A number's code is its
//! digits, a date's is its day, and a string's is its rank among the column's distinct strings.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::expr::program::{Binary, Interval, Node, Program, hash64, stream};
use crate::expr::sql::{Datum, Type, Value};

/// How many codes one task sums for a checksum. The checksum depends on it.
const CHECKSUM_CHUNK: usize = 1 << 16;

/// A column's SQL type, apart from which strings it holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Boolean,
    /// A number with this many decimal places.
    Number(u32),
    Date,
    Timestamp,
    Text,
}

impl Kind {
    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }

    /// Spells the kind for a message, such as `date` or `number(2)`.
    pub fn name(self) -> String {
        match self {
            Self::Number(scale @ 1..) => format!("number({scale})"),
            Self::Number(_) => "number".into(),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}

/// The values of one column, by row. Clones share them.
#[derive(Clone, Debug)]
pub struct Column {
    pub kind: Kind,
    ty: Type,
    /// The code of each row. That of a NULL is one past `range`.
    codes: Arc<[i64]>,
    /// The least and greatest code that is not a NULL's.
    range: Interval,
    has_nulls: bool,
}

/// A run of consecutive rows of a column that is being built, for one thread to fill.
pub struct Segment<'a> {
    /// The code of each row. For now, a string's code is its index in `strings`.
    pub codes: &'a mut [i64],
    /// The segment's strings, in any order. They may repeat.
    pub strings: Vec<String>,
}

/// What the codes of a filled segment span.
struct CodeSummary {
    /// The least and greatest code, or `None` if the segment holds only NULLs.
    range: Option<Interval>,
    has_nulls: bool,
}

impl Segment<'_> {
    /// The code that marks a NULL until the column's range is known.
    pub const NULL: i64 = i64::MIN;
    /// The codes that a value may have. One is left free at each end, for a NULL.
    pub const VALID: Interval = Interval::new(Self::NULL + 1, i64::MAX - 1);

    /// Finds the range of the codes, and whether any is a NULL's, in one pass with no branches.
    fn summarize(&self) -> CodeSummary {
        let mut least_shifted = i64::MAX;
        let mut greatest = Self::NULL;
        let mut greatest_shifted = Self::NULL;
        for &code in &*self.codes {
            // Less one, a NULL wraps round to the top, where it cannot be the least.
            let shifted = code.wrapping_sub(1);
            least_shifted = least_shifted.min(shifted);
            greatest = greatest.max(code);
            greatest_shifted = greatest_shifted.max(shifted);
        }

        CodeSummary {
            range: (greatest != Self::NULL).then(|| Interval::new(least_shifted + 1, greatest)),
            has_nulls: greatest_shifted == i64::MAX,
        }
    }

    /// Gives each NULL its final code, and replaces the index of each string by its rank.
    fn finalize(&mut self, kind: Kind, null_code: i64, string_ranks: &[u32]) {
        for code in &mut *self.codes {
            *code = match *code {
                Self::NULL => null_code,
                index if kind == Kind::Text => string_ranks[index as usize].into(),
                code => code,
            };
        }
    }
}

impl Column {
    /// Builds a column from segments with these numbers of rows. `fill` is called for each of them
    /// in parallel, with the segment's index.
    pub fn build(
        kind: Kind,
        sizes: &[usize],
        fill: impl Fn(usize, &mut Segment) -> Result<()> + Sync,
    ) -> Result<Self> {
        // SAFETY: zeros are valid codes. The system hands over their pages as threads touch them.
        let mut codes = unsafe { Arc::new_zeroed_slice(sizes.iter().sum()).assume_init() };
        let unshared: &mut [i64] = Arc::get_mut(&mut codes).expect("it is not yet shared");
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(unshared);
        let mut segments = split_into_segments(unshared, sizes);

        // Results are collected in order first, so that the earliest fault is the one reported.
        let filled: Vec<Result<CodeSummary>> = segments
            .par_iter_mut()
            .enumerate()
            .map(|(index, segment)| {
                fill(index, segment)?;
                Ok(segment.summarize())
            })
            .collect();
        let summaries: Vec<CodeSummary> = filled.into_iter().collect::<Result<_>>()?;
        let has_nulls = summaries.iter().any(|summary| summary.has_nulls);

        let RankedStrings { dictionary, ranks } = rank_strings(&mut segments);
        let range = if kind == Kind::Text {
            Interval::new(0, dictionary.len() as i64 - 1)
        } else {
            let ranges = summaries.iter().filter_map(|summary| summary.range);
            ranges.reduce(Interval::hull).unwrap_or(Interval::new(0, 0))
        };
        if has_nulls || kind == Kind::Text {
            segments
                .par_iter_mut()
                .zip(ranks)
                .for_each(|(segment, ranks)| segment.finalize(kind, range.high + 1, &ranks));
        }

        let ty = match kind {
            Kind::Boolean => Type::Boolean,
            Kind::Number(scale) => Type::Number(scale),
            Kind::Date => Type::Date,
            Kind::Timestamp => Type::Timestamp,
            Kind::Text => Type::listing(dictionary),
        };
        Ok(Self {
            kind,
            ty,
            codes,
            range,
            has_nulls,
        })
    }

    /// Builds a column from values that are each of this kind, or NULL.
    pub fn of(kind: Kind, values: &[Datum]) -> Self {
        let fill = |_, segment: &mut Segment| {
            for (code, value) in segment.codes.iter_mut().zip(values) {
                *code = match value {
                    Datum::Text(text) => {
                        segment.strings.push(text.clone());
                        segment.strings.len() as i64 - 1
                    }
                    other => other.word().unwrap_or(Segment::NULL),
                };
            }
            Ok(())
        };
        Self::build(kind, &[values.len()], fill).expect("nothing here fails")
    }

    /// Makes up a column of two rows, which is enough to compile what reads it. If it holds
    /// strings, both are `text`.
    pub fn stand_in(kind: Kind, text: &str) -> Self {
        let value = |row: i64| match kind {
            Kind::Text => Datum::Text(text.to_owned()),
            _ => Datum::Number(row, 0),
        };
        Self::of(kind, &[value(0), value(1)])
    }

    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Gives the code of a row, or `None` if it is NULL.
    pub fn code(&self, row: usize) -> Option<i64> {
        Some(self.codes[row]).filter(|&code| code <= self.range.high)
    }

    /// Gives the value that a code stands for.
    pub fn decode(&self, code: i64) -> Datum {
        self.ty.decode(&[code])
    }

    /// Gives the value of a row.
    pub fn get(&self, row: usize) -> Datum {
        self.code(row).map_or(Datum::Null, |code| self.decode(code))
    }

    /// Compiles a look-up of the value in row `position`, or in the nearest row that there is.
    pub fn at(&self, program: &mut Program, position: Node) -> Value {
        let last_row = self.len().max(1) as i64 - 1;
        let row = program.with(Binary::Max, position, 0);
        let row = program.with(Binary::Min, row, last_row);

        let Interval { low, high } = self.range;
        let stored_range = Interval::new(low, high + i64::from(self.has_nulls));
        let code = program.stored(&self.codes, stored_range, row);

        let word = program.with(Binary::Min, code, high);
        let null = program.with(Binary::Equal, code, high + 1);
        Value {
            ty: self.ty.clone(),
            words: vec![word],
            null,
        }
    }

    /// Gives a checksum that changes with any value, and with the order of the rows.
    pub fn checksum(&self) -> u64 {
        let mix = |sum: u64, code: i64| {
            (sum.rotate_left(5) ^ code as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let of_chunk = |codes: &[i64]| hash64(0, codes.iter().copied().fold(0, mix) as i64);
        let chunks: Vec<i64> = self
            .codes
            .par_chunks(CHECKSUM_CHUNK)
            .map(of_chunk)
            .collect();
        let of_codes = chunks.into_iter().fold(0, mix);

        // A string's code is only its rank, so the strings themselves count too.
        let string_count = if self.kind == Kind::Text {
            self.range.high + 1
        } else {
            0
        };
        let of_strings = (0..string_count)
            .into_par_iter()
            .map(|code| stream(0, &self.decode(code).to_string()))
            .reduce(|| 0, u64::wrapping_add);
        mix(of_codes, of_strings as i64)
    }
}

fn split_into_segments<'a>(mut codes: &'a mut [i64], sizes: &[usize]) -> Vec<Segment<'a>> {
    let next_segment = |&size: &usize| Segment {
        codes: codes
            .split_off_mut(..size)
            .expect("the sizes add up to the codes"),
        strings: Vec::new(),
    };
    sizes.iter().map(next_segment).collect()
}

/// Asks Linux to back `codes` with huge pages. Faulting in small pages takes as long as decoding
/// the values that fill them.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(codes: &mut [i64]) {
    const HUGE_PAGE: usize = 2 << 20;
    let whole_pages = codes.get_mut(codes.as_ptr().align_offset(HUGE_PAGE)..);
    if let Some(pages) = whole_pages.filter(|pages| size_of_val(*pages) >= HUGE_PAGE) {
        use rustix::mm::{Advice, madvise};
        // SAFETY: the memory is ours, and this advice leaves its contents alone.
        _ = unsafe {
            madvise(
                pages.as_mut_ptr().cast(),
                size_of_val(pages),
                Advice::LinuxHugepage,
            )
        };
    }
}

/// The strings of all of a column's segments, put in order.
struct RankedStrings {
    /// The distinct strings, in order. There is at least one.
    dictionary: Vec<String>,
    /// For each segment, where each of its strings is in the dictionary.
    ranks: Vec<Vec<u32>>,
}

/// Takes the strings out of the segments, and sorts them into one dictionary.
fn rank_strings(segments: &mut [Segment]) -> RankedStrings {
    struct Occurrence {
        text: String,
        segment: u32,
        index: u32,
    }

    let mut ranks = Vec::new();
    let mut occurrences = Vec::new();
    for (segment, Segment { strings, .. }) in (0..).zip(segments) {
        ranks.push(vec![0; strings.len()]);
        let numbered = (0..).zip(strings.drain(..));
        occurrences.extend(numbered.map(|(index, text)| Occurrence {
            text,
            segment,
            index,
        }));
    }
    occurrences.par_sort_unstable_by(|a, b| a.text.cmp(&b.text));

    let mut dictionary: Vec<String> = Vec::new();
    for Occurrence {
        text,
        segment,
        index,
    } in occurrences
    {
        if dictionary.last() != Some(&text) {
            dictionary.push(text);
        }
        ranks[segment as usize][index as usize] = dictionary.len() as u32 - 1;
    }

    // Even a column of NULLs has a code.
    if dictionary.is_empty() {
        dictionary.push(String::new());
    }
    RankedStrings { dictionary, ranks }
}
