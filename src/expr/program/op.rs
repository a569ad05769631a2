//! The operations and their meaning. `shaders/program.wgsl` holds the GPU's twin of each.

pub use crate::base::interval::Interval;

use smallvec::SmallVec;

/// Names one operation of a [`Program`](super::Program), and so the value that it gives each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub(super) u32);

impl Node {
    /// The nodes of a program are numbered from 0, in the order that they were added.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Names one of a program's arrays of constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table(pub(super) u32);

/// How a node gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A value that the caller gives for each row, by its number and its range.
    Input(usize, Interval),
    /// A value that the caller gives once for all rows, by its number and its range.
    Uniform(usize, Interval),
    Constant(i64),
    Binary(Binary, Node, Node),
    /// The second node where the first is 1, and the third where it is 0.
    Select(Node, Node, Node),
    /// [`hash32`] of a stream and a counter.
    Hash32(u64, Node),
    /// [`hash64`] of a stream and a counter.
    Hash64(u64, Node),
    /// [`permute32`] of a stream and a counter.
    Permute32(u64, Node),
    /// The table's entry at the index that the node gives.
    Lookup(Table, Node),
    /// The index of the step that the node's value lies in.
    StepIndex(Steps, Node),
}

impl Op {
    /// The nodes whose values this operation reads.
    pub fn operands(self) -> SmallVec<Node, 3> {
        match self {
            Self::Input(..) | Self::Uniform(..) | Self::Constant(_) => SmallVec::new(),
            Self::Binary(_, left, right) => SmallVec::from([left, right]),
            Self::Select(condition, then, otherwise) => {
                SmallVec::from([condition, then, otherwise])
            }
            Self::Hash32(_, operand)
            | Self::Hash64(_, operand)
            | Self::Permute32(_, operand)
            | Self::Lookup(_, operand)
            | Self::StepIndex(_, operand) => SmallVec::from([operand]),
        }
    }
}

/// A division of the numbers from 0 up into consecutive stretches, called steps, with what is needed
/// to find a value's step quickly: begin at step `guide[value >> shift]`, then bisect `probes` times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Steps {
    /// The first value of each step, ascending.
    pub starts: Table,
    /// The step in which each multiple of `1 << shift` lies.
    pub guide: Table,
    pub shift: u32,
    /// How many bisections cover the most steps that lie between two entries of the guide.
    pub probes: u32,
}

/// An operation on two integers. Comparisons give 1 for true and 0 for false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// The high half of an unsigned 32-bit product.
    MulHigh32,
    /// The high half of an unsigned 64-bit product.
    MulHigh64,
    /// Divides a non-negative value by a positive one, rounding down.
    Div,
    /// Shifts a non-negative value to the right.
    Shift,
    /// The bits that two non-negative values both have.
    And,
    Min,
    Max,
    Less,
    Equal,
}

impl Binary {
    /// Computes `a op b`, wrapping on overflow.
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

    /// The range of the result for operands in the ranges `a` and `b`, or `None` if it may not fit
    /// 64 bits.
    pub fn range(self, a: Interval, b: Interval) -> Option<Interval> {
        // A sum, difference or product is least and greatest where each operand is at an end.
        let corners = |op: fn(i64, i64) -> Option<i64>| {
            let results = [
                op(a.low, b.low)?,
                op(a.low, b.high)?,
                op(a.high, b.low)?,
                op(a.high, b.high)?,
            ];
            Some(Interval::of(&results))
        };

        // These are the ranges of a result that rises with `a`, and rises or falls with `b`.
        let rising = Interval::new(self.apply(a.low, b.low), self.apply(a.high, b.high));
        let falling = Interval::new(self.apply(a.low, b.high), self.apply(a.high, b.low));

        match self {
            Self::Add => corners(i64::checked_add),
            Self::Sub => corners(i64::checked_sub),
            Self::Mul => corners(i64::checked_mul),
            Self::MulHigh32 | Self::Min | Self::Max => Some(rising),
            Self::MulHigh64 => {
                // Each factor acts as a fraction below 1, so the result exceeds neither. One that
                // may be negative is huge when read as unsigned, and sets no bound.
                let bounding = [a, b].into_iter().filter(|factor| factor.low >= 0);
                let high = bounding.map(|factor| factor.high).min()?;
                Some(Interval::new(0, high))
            }
            Self::Div | Self::Shift => Some(falling),
            Self::And => Some(Interval::new(0, a.high.min(b.high))),
            // This one falls with `a` and rises with `b`.
            Self::Less => Some(Interval::new(falling.high, falling.low)),
            Self::Equal => {
                let may_be_equal = a.low <= b.high && b.low <= a.high;
                Some(Interval::new(0, may_be_equal.into()))
            }
        }
    }
}

/// The high 64 bits of the product `a * b`.
///
/// It works in 32-bit halves, which vector units can multiply. LLVM turns the usual way of carrying
/// back into a scalar multiplication, so the middle terms are averaged instead.
#[inline(always)]
fn mul_high(a: u64, b: u64) -> u64 {
    const LOW: u64 = u32::MAX as u64;
    let a_high = a >> 32;
    let a_low = a & LOW;
    let b_high = b >> 32;
    let b_low = b & LOW;

    let first_middle = a_high * b_low + ((a_low * b_low) >> 32);
    let second_middle = a_low * b_high;
    let average = (first_middle & second_middle) + ((first_middle ^ second_middle) >> 1);
    a_high * b_high + (average >> 31)
}

/// Draw number `counter` of the sequence of random numbers that `stream` names. It is a hash of the
/// two in 32-bit arithmetic, so draws can be made in any order.
///
/// Adding the state back at the end keeps it from being a permutation of the ids, whose draws would
/// collide less often than random ones do.
#[inline(always)]
pub fn hash32(stream: u64, counter: i64) -> u32 {
    let state = hash_state(stream, counter);
    mix_bits(state).wrapping_add(state)
}

/// A hash that never collides among counters with the same high half, since each step can be undone.
#[inline(always)]
pub fn permute32(stream: u64, counter: i64) -> u32 {
    mix_bits(hash_state(stream, counter))
}

/// Folds a stream and a counter into 32 bits.
#[inline(always)]
fn hash_state(stream: u64, counter: i64) -> u32 {
    let spread = (counter as u32 ^ stream as u32).wrapping_mul(0x9e37_79b1);
    let upper = ((counter >> 32) as u32)
        .wrapping_mul(0x85eb_ca6b)
        .wrapping_add((stream >> 32) as u32);
    (spread ^ (spread >> 16)).wrapping_add(upper)
}

/// Lets every bit of `state` affect every bit of the result, without ever mapping two states to one.
/// The multipliers are those of Chris Wellons's `lowbias32`.
#[inline(always)]
fn mix_bits(state: u32) -> u32 {
    let mixed = state.wrapping_mul(0x7feb_352d);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x846c_a68b);
    mixed ^ (mixed >> 16)
}

/// A 64-bit draw, made of two draws of [`hash32`].
#[inline(always)]
pub fn hash64(stream: u64, counter: i64) -> i64 {
    join_halves(half_streams(stream).map(|stream| hash32(stream, counter)))
}

/// The streams of the high and the low half of a 64-bit hash.
#[inline(always)]
pub fn half_streams(stream: u64) -> [u64; 2] {
    [stream, !stream.rotate_left(32)]
}

/// Puts the high and the low half of a 64-bit hash together.
#[inline(always)]
pub fn join_halves([high, low]: [u32; 2]) -> i64 {
    ((u64::from(high) << 32) | u64::from(low)) as i64
}

/// Derives the name of an independent stream of draws from that of `parent` and a label.
pub fn stream(parent: u64, label: &str) -> u64 {
    // No byte is -1, so it marks the end: "a" and then "b" lead elsewhere than "ab".
    let bytes = label.bytes().map(i64::from).chain([-1]);
    bytes.fold(parent, |state, byte| hash64(state, byte) as u64)
}
