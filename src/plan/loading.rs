//! What it takes to sort loads that `COPY` or Snowpipe writes.
//!
//! Neither can sort. So the rows land in a staging table, and a warehouse starts to move them.

use super::{Plan, Schedule};
use crate::base::time::SECOND;
use crate::spec::Loader;

/// Each start of a warehouse is billed for at least this long.
pub const MINIMUM_SECONDS: f64 = 60.0;

impl Loader {
    /// Whether its rows must pass through a staging table to be sorted.
    pub(crate) fn needs_staging(self) -> bool {
        self != Self::Insert
    }
}

/// Gives the least warehouse time that is billed for each load of `feed`, if its rows are staged.
/// Loads that are held in `batches` share a start, and a warehouse that never stops has none.
pub fn staging_seconds(feed: &Schedule, batches: Option<&Schedule>) -> f64 {
    staging_seconds_of(feed.period(), batches.map(Schedule::period))
}

/// Does what [`staging_seconds`] does, given the two periods in microseconds. A load that happens
/// once has a period of zero.
pub fn staging_seconds_of(feed_period: f64, batch_period: Option<f64>) -> f64 {
    let between_loads = feed_period / SECOND as f64;
    if between_loads == 0.0 {
        return MINIMUM_SECONDS;
    }
    let between_batches = batch_period.unwrap_or(0.0) / SECOND as f64;
    let between_moves = between_loads.max(between_batches);
    MINIMUM_SECONDS.min(between_moves) * between_loads / between_moves
}

impl Plan {
    /// Gives what writes a feed's rows. If the scenario does not say, they are written as its layout says.
    pub(crate) fn loader(&self, feed: usize) -> Loader {
        self.spec.load[feed].via.unwrap_or(Loader::Insert)
    }
}
