//! Runs a program on the CPU, one operation at a time over a batch of rows that stays in cache.
//!
//! A [`Routine`] is compiled once from the nodes that are wanted. Each thread then runs it with an
//! [`Evaluator`], which keeps the values of a node in a register: an array with one lane for each row
//! of the batch. Lanes are narrow (`u32`) where the node's range allows it, and else wide (`i64`).

mod evaluator;
mod loops;
mod register;
mod routine;

use bytemuck::Pod;

pub use self::evaluator::Evaluator;
pub use self::loops::extremes;
pub use self::routine::Routine;

/// The most rows that an evaluator takes at once.
pub const BATCH: usize = 1024;
/// Operations work on whole chunks of this many lanes. A value shared by all rows fills just one.
const CHUNK: usize = 64;

/// Compiles a function once for each vector instruction set, and picks one at run time.
///
/// Only what is inlined into the function gains by it, so its helpers are `#[inline(always)]`.
macro_rules! vectorised {
    ($function:item) => {
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+bmi2+lzcnt",
            "x86_64+avx2+bmi2+lzcnt",
        ))]
        $function
    };
}
pub(crate) use vectorised;

/// Evaluates `$body` with `$values` bound to a slice of whichever lane type `$lanes` has.
macro_rules! with_lanes {
    ($lanes:expr, |$values:ident| $body:expr) => {
        match $lanes {
            $crate::expr::program::lanes::Lanes::Narrow($values) => $body,
            $crate::expr::program::lanes::Lanes::Wide($values) => $body,
        }
    };
}
pub(crate) use with_lanes;

/// The type that stores one row's value: `u32` where the range of values allows, else `i64`.
pub trait Lane: Pod + Ord + Into<i64> + Send + Sync {
    const MIN: Self;
    const MAX: Self;

    /// Keeps as many of the low bits of `value` as fit.
    fn wrap(value: i64) -> Self;

    /// Computes the low 32 bits of `(self - low) >> shift`, where `self` is at least `low`.
    fn steps_above(self, low: Self, shift: u32) -> u32;
}

/// Implements [`Lane`] for an integer type, given the unsigned type of the same size.
macro_rules! impl_lane {
    ($type:ty, $unsigned:ty) => {
        impl Lane for $type {
            const MIN: Self = <$type>::MIN;
            const MAX: Self = <$type>::MAX;

            #[inline(always)]
            fn wrap(value: i64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn steps_above(self, low: Self, shift: u32) -> u32 {
                (self.wrapping_sub(low) as $unsigned).wrapping_shr(shift) as u32
            }
        }
    };
}
impl_lane!(u32, u32);
impl_lane!(i64, u64);

/// The values that one input of a program has in a batch of rows.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// All rows have this value.
    Uniform(i64),
    /// The rows have consecutive values, from this one.
    Counting(i64),
    Narrow(&'a [u32]),
    Wide(&'a [i64]),
    /// The rows' values lie this many places apart in the slice, from its start.
    Strided(&'a [i64], usize),
}

impl<'a> Input<'a> {
    /// Takes rows of `width` values each, which lie end to end, apart into that many inputs.
    pub fn interleaved(rows: &'a [i64], width: usize) -> impl Iterator<Item = Self> {
        (0..width).map(move |input| {
            if width == 1 {
                Self::Wide(rows)
            } else {
                Self::Strided(&rows[input..], width)
            }
        })
    }
}

/// The values that one node has in a batch of rows. [`with_lanes`] gets at the slice.
#[derive(Clone, Copy)]
pub enum Lanes<'a> {
    Narrow(&'a [u32]),
    Wide(&'a [i64]),
}

impl Lanes<'_> {
    /// The value for one row of the batch.
    pub fn get(self, row: usize) -> i64 {
        match self {
            Self::Narrow(values) => values[row].into(),
            Self::Wide(values) => values[row],
        }
    }
}
