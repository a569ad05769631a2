//! Closed ranges of integers.

/// The integers from `low` to `high`, with both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    /// Every 64-bit integer.
    pub const FULL: Self = Self::new(i64::MIN, i64::MAX);
    /// The integers that an unsigned 32-bit lane holds.
    pub const NARROW: Self = Self::new(0, u32::MAX as i64);

    pub const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    /// Gives the least interval that holds these values. With none, `low` is above `high`.
    pub fn of(values: &[i64]) -> Self {
        let empty = Self::new(i64::MAX, i64::MIN);
        values
            .iter()
            .fold(empty, |range, &value| range.hull(Self::new(value, value)))
    }

    /// Gives the least interval that holds both of these.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn contains(self, value: i64) -> bool {
        self.low <= value && value <= self.high
    }

    /// Tells whether `other` holds every value of this interval.
    pub fn within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// Tells whether an unsigned 32-bit lane holds every value.
    pub fn is_narrow(self) -> bool {
        self.within(Self::NARROW)
    }

    /// Counts the values. The interval must not be empty.
    pub fn count(self) -> u128 {
        u128::from(self.high.abs_diff(self.low)) + 1
    }
}
