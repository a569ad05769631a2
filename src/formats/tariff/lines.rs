//! The cost lines, which are the kinds of work that a cost is broken down into.

use serde::{Deserialize, Serialize};

/// Defines [`Credits`] and [`Bill`] from one list of lines. A bill has storage as well, which is
/// not paid for in credits.
macro_rules! cost_lines {
    ($($(#[$doc:meta])* $line:ident { words: $words:literal, title: $title:literal },)*) => {
        const CREDIT_LINES: usize = [$($title),*].len();

        /// Credits by cost line.
        #[derive(Clone, Copy, Debug, Default, Serialize)]
        pub struct Credits {
            $($(#[$doc])* pub $line: f64,)*
        }

        /// Dollars by cost line, at the middle rates.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct Bill {
            $($(#[$doc])* pub $line: f64,)*
            /// Storing live bytes, and those in Time Travel and Fail-safe.
            pub storage: f64,
        }

        impl Credits {
            /// The title of each line's column in a table, in the order of [`Self::lines`].
            pub(crate) const TITLES: [&str; CREDIT_LINES] = [$($title),*];

            /// Gives each line, with the name of its field.
            pub fn lines(self) -> [(&'static str, f64); CREDIT_LINES] {
                [$((stringify!($line), self.$line)),*]
            }
        }

        impl Bill {
            /// Turns credits into dollars, and adds the dollars for storage.
            pub(crate) fn new(credits: Credits, dollars_a_credit: f64, storage: f64) -> Self {
                Self { $($line: credits.$line * dollars_a_credit,)* storage }
            }

            /// Gives each line, with its name in words.
            pub fn lines(self) -> [(&'static str, f64); CREDIT_LINES + 1] {
                [$(($words, self.$line),)* ("storage", self.storage)]
            }

            /// Combines each line with the same line of `other`.
            pub(crate) fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
                Self {
                    $($line: combine(self.$line, other.$line),)*
                    storage: combine(self.storage, other.storage),
                }
            }
        }
    };
}

cost_lines! {
    /// Automatic clustering.
    clustering { words: "clustering", title: "Clustering" },
    /// Writing the loads.
    loading { words: "loading", title: "Loading" },
    /// Rebuilds and derived tables.
    rebuilds { words: "rebuilds", title: "Rebuilds" },
    /// The scans and writes of updates and deletes.
    changes { words: "updates and deletes", title: "Changes" },
    /// Warehouse time for queries.
    queries { words: "queries", title: "Queries" },
    /// Building and keeping up search optimization.
    search_optimization { words: "search optimization", title: "Search" },
}

fn sum(lines: &[(&str, f64)]) -> f64 {
    lines.iter().map(|(_, amount)| amount).sum()
}

impl Credits {
    /// Adds up all the lines.
    pub fn total(self) -> f64 {
        sum(&self.lines())
    }
}

impl Bill {
    /// Adds up all the lines.
    pub fn total(self) -> f64 {
        sum(&self.lines())
    }

    /// Subtracts `other`, line by line.
    pub(crate) fn less(self, other: Self) -> Self {
        self.zip(other, |dollars, other| dollars - other)
    }
}
