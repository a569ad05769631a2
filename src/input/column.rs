//! A column of real values, as codes that order as the values do.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::expr::program::{Binary, Interval, Node, Program, hash64, stream};
use crate::expr::sql::{Datum, Type, Value};

/// Marks a NULL until the column's range is known.
const UNSET: i64 = i64::MIN;

/// A column's SQL type, apart from which strings it holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Boolean,
    /// With this many decimal places.
    Number(u32),
    Date,
    Timestamp,
    Text,
}

impl Kind {
    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }

    pub fn name(self) -> String {
        match self {
            Self::Number(scale @ 1..) => format!("number({scale})"),
            Self::Number(_) => "number".into(),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub kind: Kind,
    ty: Type,
    /// A NULL is one past the range.
    codes: Arc<[i64]>,
    range: Interval,
    has_nulls: bool,
}

/// Takes the values of one stretch of a column.
pub struct Filler<'a> {
    pub codes: &'a mut [i64],
    /// What a string's code stands for. They may repeat.
    pub strings: Vec<String>,
}

impl Filler<'_> {
    pub const NULL: i64 = UNSET;
    /// Which leaves a code for NULL.
    pub const VALID: Interval = Interval::new(UNSET + 1, i64::MAX - 1);
}

impl Column {
    /// Fills stretches of these sizes, in parallel.
    pub fn build(
        kind: Kind,
        sizes: &[usize],
        fill: impl Fn(usize, &mut Filler) -> Result<()> + Sync,
    ) -> Result<Self> {
        // SAFETY: zeros are valid codes. The system hands over their pages as threads touch them.
        let mut codes = unsafe { Arc::new_zeroed_slice(sizes.iter().sum()).assume_init() };
        let mut rest: &mut [i64] = Arc::get_mut(&mut codes).expect("it is not yet shared");
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(rest);
        let stretches = sizes.iter().flat_map(|&size| rest.split_off_mut(..size));
        let mut fillers: Vec<Filler> = stretches
            .map(|codes| Filler {
                codes,
                strings: Vec::new(),
            })
            .collect();
        let filled = fillers.par_iter_mut().enumerate().map(|(at, filler)| {
            fill(at, filler)?;
            // Less one, a NULL wraps round to the top, where it cannot be the least.
            let widen = |[low, high, top]: [i64; 3], &code: &i64| {
                [
                    low.min(code.wrapping_sub(1)),
                    high.max(code),
                    top.max(code.wrapping_sub(1)),
                ]
            };
            let [low, high, top] = filler.codes.iter().fold([i64::MAX, UNSET, UNSET], widen);
            Ok((
                (high != UNSET).then(|| Interval::new(low + 1, high)),
                top == i64::MAX,
            ))
        });
        // Collected in order first, so that the fault that is reported is the earliest.
        let found: Vec<_> = filled
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<_>>()?;
        let ranges = found.iter().flat_map(|found| found.0);
        let mut range = ranges.reduce(Interval::hull).unwrap_or(Interval::new(0, 0));
        let has_nulls = found.iter().any(|found| found.1);
        let (dictionary, ranks) = rank_strings(&mut fillers);
        if kind == Kind::Text {
            range = Interval::new(0, dictionary.len() as i64 - 1);
        }
        if has_nulls || kind == Kind::Text {
            fillers
                .par_iter_mut()
                .zip(ranks)
                .for_each(|(filler, ranks)| {
                    for code in &mut *filler.codes {
                        *code = match *code {
                            UNSET => range.high + 1,
                            code if kind == Kind::Text => ranks[code as usize].into(),
                            code => code,
                        };
                    }
                });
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

    /// From values that are all of this kind, or NULL.
    pub fn of(kind: Kind, values: &[Datum]) -> Self {
        let fill = |_, filler: &mut Filler| {
            for (code, value) in filler.codes.iter_mut().zip(values) {
                *code = match value {
                    Datum::Text(text) => {
                        filler.strings.push(text.clone());
                        filler.strings.len() as i64 - 1
                    }
                    other => other.word().unwrap_or(UNSET),
                };
            }
            Ok(())
        };
        Self::build(kind, &[values.len()], fill).expect("nothing here fails")
    }

    /// Two made-up rows, which are enough to compile what reads the column. Strings are `text`.
    pub fn stand_in(kind: Kind, text: &str) -> Self {
        let value = |at: i64| match kind {
            Kind::Text => Datum::Text(text.to_owned()),
            _ => Datum::Number(at, 0),
        };
        Self::of(kind, &[value(0), value(1)])
    }

    pub fn len(&self) -> usize {
        self.codes.len()
    }

    pub fn code(&self, row: usize) -> Option<i64> {
        Some(self.codes[row]).filter(|&code| code <= self.range.high)
    }

    pub fn decode(&self, code: i64) -> Datum {
        self.ty.decode(&[code])
    }

    pub fn get(&self, row: usize) -> Datum {
        self.code(row).map_or(Datum::Null, |code| self.decode(code))
    }

    /// The value in row `position`, or in the nearest row that there is.
    pub fn at(&self, program: &mut Program, position: Node) -> Value {
        let Interval { low, high } = self.range;
        let row = program.with(Binary::Max, position, 0);
        let row = program.with(Binary::Min, row, self.len().max(1) as i64 - 1);
        let range = Interval::new(low, high + i64::from(self.has_nulls));
        let code = program.stored(&self.codes, range, row);
        let (word, null) = (
            program.with(Binary::Min, code, high),
            program.with(Binary::Equal, code, high + 1),
        );
        Value {
            ty: self.ty.clone(),
            words: vec![word],
            null,
        }
    }

    /// It changes with any value, and with their order.
    pub fn checksum(&self) -> u64 {
        let mix = |sum: u64, code: i64| {
            (sum.rotate_left(5) ^ code as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let of_chunk = |codes: &[i64]| hash64(0, codes.iter().copied().fold(0, mix) as i64);
        let chunks: Vec<i64> = self.codes.par_chunks(1 << 16).map(of_chunk).collect();
        let strings = if self.kind == Kind::Text {
            0..self.range.high + 1
        } else {
            0..0
        };
        let strings = strings
            .into_par_iter()
            .map(|code| stream(0, &self.decode(code).to_string()));
        mix(
            chunks.into_iter().fold(0, mix),
            strings.reduce(|| 0, u64::wrapping_add) as i64,
        )
    }
}

/// Faulting in small pages takes as long as decoding the values that fill them.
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

/// The distinct strings in order, and for each stretch, the rank of each of its own.
fn rank_strings(fillers: &mut [Filler]) -> (Vec<String>, Vec<Vec<u32>>) {
    let mut ranks: Vec<Vec<u32>> = fillers
        .iter()
        .map(|own| vec![0; own.strings.len()])
        .collect();
    let owned = (0u32..).zip(fillers).flat_map(|(stretch, filler)| {
        (0u32..)
            .zip(filler.strings.drain(..))
            .map(move |(at, text)| (text, stretch, at))
    });
    let mut all: Vec<(String, u32, u32)> = owned.collect();
    all.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let mut dictionary: Vec<String> = Vec::new();
    for (text, stretch, at) in all {
        if dictionary.last() != Some(&text) {
            dictionary.push(text);
        }
        ranks[stretch as usize][at as usize] = dictionary.len() as u32 - 1;
    }
    // Even a column of NULLs has a code.
    dictionary.resize(dictionary.len().max(1), String::new());
    (dictionary, ranks)
}
