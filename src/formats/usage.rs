//! The physical quantities that a tariff puts a price on.

use std::ops::{Add, AddAssign, Mul, Sub};

use serde::{Deserialize, Serialize};

macro_rules! usage {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// In stored bytes, but for `indexed` and `staging_seconds`.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Usage {
            $($(#[$doc])* pub $field: f64,)*
        }

        impl Usage {
            fn zip(self, other: Self, op: impl Fn(f64, f64) -> f64) -> Self {
                Self { $($field: op(self.$field, other.$field),)* }
            }
        }
    };
}

usage! {
    /// By the service; and of those, the bytes that Optima bills.
    rewritten,
    billed,
    loaded_plain,
    loaded_sorted,
    /// Landed by Snowpipe.
    piped,
    /// Sorted on their way out of a staging table; and the least warehouse time that this is billed.
    staged,
    staging_seconds,
    rebuilt_plain,
    rebuilt_sorted,
    /// By updates and deletes.
    change_scanned,
    change_written,
    /// Values that search optimization took in.
    indexed,
    /// Passed to Time Travel and Fail-safe.
    replaced,
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, f64::add)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Stops at zero.
impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| (a - b).max(0.0))
    }
}

impl Mul<f64> for Usage {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self.zip(self, |a, _| a * factor)
    }
}
