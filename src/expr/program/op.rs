//! The operations and their meaning. `shaders/program.wgsl` holds the GPU's twin of each.

pub use crate::base::interval::Interval;

use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub(super) u32);

impl Node {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Differs from row to row.
    Input(usize, Interval),
    /// The same for all rows of a run.
    Uniform(usize, Interval),
    Constant(i64),
    Binary(Binary, Node, Node),
    Select(Node, Node, Node),
    Hash32(u64, Node),
    Hash64(u64, Node),
    Permute32(u64, Node),
    Lookup(Table, Node),
    StepIndex(Steps, Node),
}

impl Op {
    pub fn operands(self) -> SmallVec<[Node; 3]> {
        match self {
            Self::Input(..) | Self::Uniform(..) | Self::Constant(_) => smallvec![],
            Self::Binary(_, a, b) => smallvec![a, b],
            Self::Select(condition, a, b) => smallvec![condition, a, b],
            Self::Hash32(_, x) | Self::Hash64(_, x) | Self::Permute32(_, x) => smallvec![x],
            Self::Lookup(_, x) | Self::StepIndex(_, x) => smallvec![x],
        }
    }
}

/// A search among `starts`: begin at `guide[x >> shift]`, then bisect `probes` times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Steps {
    pub starts: Table,
    pub guide: Table,
    pub shift: u32,
    pub probes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// The high half of an unsigned 32-bit product.
    MulHigh32,
    /// The high half of an unsigned 64-bit product.
    MulHigh64,
    /// Of a non-negative value by a positive one.
    Div,
    /// Of a non-negative value, to the right.
    Shift,
    /// Of non-negative values.
    And,
    Min,
    Max,
    Less,
    Equal,
}

impl Binary {
    #[inline(always)]
    pub fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh32 => ((u64::from(a as u32) * u64::from(b as u32)) >> 32) as i64,
            Self::MulHigh64 => mul_high(a as u64, b as u64) as i64,
            Self::Div => (a as u64 / (b as u64).max(1)) as i64,
            Self::Shift => (a as u64 >> (b & 63)) as i64,
            Self::And => a & b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Less => (a < b).into(),
            Self::Equal => (a == b).into(),
        }
    }

    /// The range of the result, or `None` if it may not fit 64 bits.
    pub fn range(self, a: Interval, b: Interval) -> Option<Interval> {
        let corners = |op: fn(i64, i64) -> Option<i64>| {
            let (lows, highs) = ([op(a.low, b.low)?, op(a.low, b.high)?], op(a.high, b.low)?);
            Some(Interval::of(&[
                lows[0],
                lows[1],
                highs,
                op(a.high, b.high)?,
            ]))
        };
        let rising = Interval::new(self.apply(a.low, b.low), self.apply(a.high, b.high));
        let falling = Interval::new(self.apply(a.low, b.high), self.apply(a.high, b.low));
        match self {
            Self::Add => corners(i64::checked_add),
            Self::Sub => corners(i64::checked_sub),
            Self::Mul => corners(i64::checked_mul),
            Self::MulHigh32 | Self::Min | Self::Max => Some(rising),
            Self::MulHigh64 => {
                let factors = [a, b].into_iter().filter(|factor| factor.low >= 0);
                factors
                    .map(|factor| factor.high)
                    .min()
                    .map(|high| Interval::new(0, high))
            }
            Self::Div | Self::Shift => Some(falling),
            Self::And => Some(Interval::new(0, a.high.min(b.high))),
            Self::Less => Some(Interval::new(falling.high, falling.low)),
            Self::Equal => Some(Interval::new(
                0,
                (a.low <= b.high && b.low <= a.high).into(),
            )),
        }
    }
}

/// In 32-bit halves, which vector units can multiply. LLVM turns the usual way of carrying back into
/// a scalar multiplication, so the middle terms are averaged instead.
#[inline(always)]
fn mul_high(a: u64, b: u64) -> u64 {
    const LOW: u64 = u32::MAX as u64;
    let (a_high, a_low, b_high, b_low) = (a >> 32, a & LOW, b >> 32, b & LOW);
    let middle = a_high * b_low + ((a_low * b_low) >> 32);
    let other = a_low * b_high;
    let average = (middle & other) + ((middle ^ other) >> 1);
    a_high * b_high + (average >> 31)
}

/// A counter-based hash in 32-bit arithmetic.
///
/// Adding the state back at the end keeps it from being a permutation of the ids, whose draws would
/// collide less often than random ones do.
#[inline(always)]
pub fn hash32(stream: u64, x: i64) -> u32 {
    let state = hash_state(stream, x);
    mix_bits(state).wrapping_add(state)
}

/// A hash that never collides among values with the same high half, since each step can be undone.
#[inline(always)]
pub fn permute32(stream: u64, x: i64) -> u32 {
    mix_bits(hash_state(stream, x))
}

/// Folds a stream and a counter into 32 bits.
#[inline(always)]
fn hash_state(stream: u64, x: i64) -> u32 {
    let spread = (x as u32 ^ stream as u32).wrapping_mul(0x9e37_79b1);
    let upper = ((x >> 32) as u32)
        .wrapping_mul(0x85eb_ca6b)
        .wrapping_add((stream >> 32) as u32);
    (spread ^ (spread >> 16)).wrapping_add(upper)
}

/// The multipliers are those of Chris Wellons's `lowbias32`.
#[inline(always)]
fn mix_bits(state: u32) -> u32 {
    let mixed = state.wrapping_mul(0x7feb_352d);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x846c_a68b);
    mixed ^ (mixed >> 16)
}

#[inline(always)]
pub fn hash64(stream: u64, x: i64) -> i64 {
    join_halves(halves(stream).map(|stream| hash32(stream, x)))
}

/// The streams of the high and the low half of a 64-bit hash.
#[inline(always)]
pub fn halves(stream: u64) -> [u64; 2] {
    [stream, !stream.rotate_left(32)]
}

#[inline(always)]
pub fn join_halves([high, low]: [u32; 2]) -> i64 {
    ((u64::from(high) << 32) | u64::from(low)) as i64
}

/// An independent stream of draws, derived from another by a label.
pub fn stream(parent: u64, label: &str) -> u64 {
    let bytes = label.bytes().map(i64::from).chain([-1]);
    bytes.fold(parent, |state, byte| hash64(state, byte) as u64)
}
