//! From physical quantities to months of dollars, a verdict and advice.
//!
//! The simulation knows no prices, and a [`Tariff`](crate::formats::tariff::Tariff) knows only what
//! each quantity costs. This layer adds those costs up over twelve months, finds how far they move
//! with the uncertain rates, and compares each layout with the first, which is *today's*.

mod advice;
mod choice;
mod comparison;
mod layout;
mod priced_run;
mod search;
mod stop_loss;
mod verdict;

pub use advice::{Advice, RuledOut, RunnerUp};
pub use comparison::{Comparison, Dollars, Saving};
pub use layout::Pricing;
pub use priced_run::PricedRun;
pub use search::{Beaten, BestRuledOut, Round, Search};
pub use stop_loss::StopLoss;
pub use verdict::{Flip, NARROW, NEGLIGIBLE, Recommendation, Rerun, Verdict};

pub use crate::formats::tariff::{Bill, Credits, Rates};

/// Layouts are compared by what they cost over this many months.
pub const MONTHS_COMPARED: f64 = 12.0;

/// Finds, by bisection, the point between 0 and `high` from which a test `holds`.
fn threshold(mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    const HALVINGS: usize = 24;

    let mut low = 0.0;
    for _ in 0..HALVINGS {
        let middle = f64::midpoint(low, high);
        if holds(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}
