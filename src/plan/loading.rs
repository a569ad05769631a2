//! What it takes to sort loads that `COPY` or Snowpipe writes.
//!
//! Neither can sort. So the rows land in a staging table, and a warehouse starts to move them.

use super::{Plan, Schedule};
use crate::base::time::SECOND;
use crate::spec::Loader;

/// Each start of a warehouse is billed for at least this long.
pub const MINIMUM_SECONDS: f64 = 60.0;

impl Loader {
    pub fn needs_staging(self) -> bool {
        self != Self::Insert
    }
}

/// The least warehouse time that is billed for each load of `feed`, if its rows are staged.
/// Loads that are held in `batches` share a start, and a warehouse that never stops has none.
pub fn staging_seconds(feed: &Schedule, batches: Option<&Schedule>) -> f64 {
    let period = feed.period() / SECOND as f64;
    if period == 0.0 {
        return MINIMUM_SECONDS;
    }
    let between_moves = batches.map_or(period, |held| period.max(held.period() / SECOND as f64));
    MINIMUM_SECONDS.min(between_moves) * period / between_moves
}

impl Plan {
    /// What writes a feed's rows. If the scenario does not say, they are written as its layout says.
    pub(crate) fn loader(&self, feed: usize) -> Loader {
        self.spec.load[feed].get_ref().via.unwrap_or(Loader::Insert)
    }
}
