//! Closed ranges of integers.

/// A closed range of values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    pub const FULL: Self = Self::new(i64::MIN, i64::MAX);
    pub const NARROW: Self = Self::new(0, u32::MAX as i64);

    pub const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    pub fn of(values: &[i64]) -> Self {
        let empty = Self::new(i64::MAX, i64::MIN);
        values
            .iter()
            .fold(empty, |range, &value| range.hull(Self::new(value, value)))
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn contains(self, value: i64) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// Whether an unsigned 32-bit lane holds every value.
    pub fn is_narrow(self) -> bool {
        self.within(Self::NARROW)
    }

    /// How many values there are.
    pub fn count(self) -> u128 {
        u128::from(self.high.abs_diff(self.low)) + 1
    }
}
