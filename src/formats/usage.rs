//! The physical quantities that a tariff puts a price on.

use std::ops::{Add, AddAssign, Mul, Sub};

use serde::{Deserialize, Serialize};

/// Defines [`Usage`] from a list of its fields, so that its arithmetic cannot leave one out.
macro_rules! usage {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// The work that was done on a table in some stretch of time. Bytes are counted as they are
        /// stored, which is compressed.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Usage {
            $($(#[$doc])* pub $field: f64,)*
        }

        impl Usage {
            /// Combines each quantity with the same one of `other`.
            fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
                Self { $($field: combine(self.$field, other.$field),)* }
            }
        }
    };
}

usage! {
    /// The bytes that automatic clustering rewrote.
    rewritten,
    /// The part of `rewritten` that is billed by a service which charges for a row only once.
    billed,
    /// The bytes that loads wrote in the order of their arrival.
    loaded_plain,
    /// The bytes that loads sorted and wrote.
    loaded_sorted,
    /// The bytes that a streaming loader, such as Snowpipe, landed.
    piped,
    /// The bytes that were sorted on their way out of a staging table.
    staged,
    /// The least compute time that is billed for moving the `staged` bytes, in seconds.
    staging_seconds,
    /// The bytes that rebuilds and derived tables wrote without sorting them.
    rebuilt_plain,
    /// The bytes that rebuilds and derived tables sorted and wrote.
    rebuilt_sorted,
    /// The bytes that updates and deletes read.
    change_scanned,
    /// The bytes that updates and deletes wrote.
    change_written,
    /// The number of values that a search index took in.
    indexed,
    /// The bytes of partitions that were replaced. They stay in storage for the table's retention.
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

/// No quantity of a difference goes below zero.
impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| (a - b).max(0.0))
    }
}

impl Mul<f64> for Usage {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self.zip(self, |quantity, _| quantity * factor)
    }
}
