//! Physical quantities, and which of them are paid once and which every month.
//!
//! Scheduled work is one-off or monthly by its schedule. The clustering service has no schedule, so
//! its monthly work is its rate since it last caught up, and whatever it did beyond that rate while
//! catching up is one-off.

use serde::{Deserialize, Serialize};

use crate::base::time::MONTH;
pub use crate::formats::usage::Usage;
use crate::plan::{Cadence, Clock};

/// The stretch from a one-off event, such as the start or a new key, until the service next rests.
#[derive(Default, Serialize, Deserialize)]
struct CatchUp {
    since: i64,
    /// What the service did before it rested.
    work: Usage,
    /// The time of the last one-off event in the stretch.
    last_one_off: i64,
    /// The rows that one-off events have given the service.
    one_off_rows: u64,
    /// The rows that recurring events have given it.
    recurring_rows: u64,
    /// What has followed the stretch, if it has ended.
    calm: Option<Calm>,
}

impl CatchUp {
    fn starting(since: i64) -> Self {
        Self {
            since,
            ..Self::default()
        }
    }

    /// Gives the share of the service's rows that came from recurring events.
    fn recurring_share(&self) -> f64 {
        let all_rows = self.one_off_rows + self.recurring_rows;
        self.recurring_rows as f64 / all_rows.max(1) as f64
    }
}

/// The time since the service caught up, in which only recurring events have given it work.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Calm {
    since: i64,
    work: Usage,
}

/// The total work and length of the catch-ups before the latest.
#[derive(Default, Serialize, Deserialize)]
struct EarlierCatchUps {
    work: Usage,
    duration: i64,
}

/// Adds up what one layout uses, and splits it into what is paid once and what is paid each month.
#[derive(Default, Serialize, Deserialize)]
pub struct Meter {
    /// All that has been used so far.
    pub total: Usage,
    /// What is paid once. The service's part is added by [`Self::settle`].
    pub one_off: Usage,
    /// What is paid each month. The service's part is added by [`Self::settle`].
    pub monthly: Usage,
    /// The bytes that were replaced after `retained_from`, and so are still stored at the end.
    pub retained: f64,
    retained_from: f64,
    catch_up: CatchUp,
    earlier: EarlierCatchUps,
}

impl Meter {
    /// Starts a meter for a table that keeps replaced bytes for `retention` microseconds.
    pub fn new(clock: Clock, retention: f64) -> Self {
        Self {
            retained_from: clock.end as f64 - retention,
            catch_up: CatchUp::starting(clock.start),
            ..Self::default()
        }
    }

    fn add_to_totals(&mut self, time: i64, usage: Usage) {
        self.total += usage;
        if time as f64 > self.retained_from {
            self.retained += usage.replaced;
        }
    }

    /// Records scheduled work, such as a load or a rebuild.
    pub fn charge(&mut self, time: i64, cadence: Cadence, usage: Usage) {
        self.add_to_totals(time, usage);
        match cadence {
            Cadence::Once => self.one_off += usage,
            Cadence::Monthly(firings) => self.monthly += usage * firings,
        }
    }

    /// Records work of the service, which is not split until the run ends.
    pub fn charge_service(&mut self, time: i64, usage: Usage) {
        self.add_to_totals(time, usage);
        match &mut self.catch_up.calm {
            Some(calm) => calm.work += usage,
            None => self.catch_up.work += usage,
        }
    }

    /// Notes rows that the service may have to rewrite. A one-off event ends any calm, and starts
    /// another catch-up.
    pub fn disturb(&mut self, time: i64, cadence: Cadence, rows: u64) {
        if cadence != Cadence::Once {
            self.catch_up.recurring_rows += rows;
            return;
        }

        if let Some(calm) = self.catch_up.calm {
            self.earlier.work += self.catch_up.work;
            self.earlier.duration += calm.since - self.catch_up.since;
            self.catch_up = CatchUp::starting(time);
        }
        self.catch_up.one_off_rows += rows;
        self.catch_up.last_one_off = time;
    }

    /// Notes that the service has nothing to do. It has yet to see the writes of the last `unseen`
    /// microseconds, so it has caught up only if the last one-off event is older than that.
    pub fn rest(&mut self, time: i64, unseen: i64) {
        let has_seen_one_offs = time - self.catch_up.last_one_off >= unseen;
        if has_seen_one_offs && self.catch_up.calm.is_none() {
            self.catch_up.calm = Some(Calm {
                since: time,
                work: Usage::default(),
            });
        }
    }

    /// Splits the service's work, with what it still owes at the `end`, into one-off and monthly.
    ///
    /// `cycle` is the longest period of anything that recurs. If the service caught up with that much
    /// of the run left, then its rate can be measured, and this gives the time when it did.
    pub fn settle(&mut self, end: i64, owed: Usage, cycle: f64) -> Option<i64> {
        let catch_up = &self.catch_up;
        let after_catch_up = catch_up.calm.map_or(owed, |calm| calm.work + owed);
        let all_work = catch_up.work + after_catch_up;

        let long_calm = catch_up
            .calm
            .filter(|calm| (end - calm.since) as f64 >= cycle);
        let rate = match long_calm {
            Some(calm) => rate_of(after_catch_up, end - calm.since),
            // With no calm stretch to measure, the work is shared out by rows.
            None => rate_of(all_work * catch_up.recurring_share(), end - catch_up.since),
        };
        self.monthly += rate * MONTH;

        let duration = self.earlier.duration + end - catch_up.since;
        self.one_off += self.earlier.work + all_work - rate * duration as f64;
        long_calm.map(|calm| calm.since)
    }
}

/// Gives the work done in each microsecond, or none if no time has passed.
fn rate_of(work: Usage, duration: i64) -> Usage {
    if duration > 0 {
        work * (1.0 / duration as f64)
    } else {
        Usage::default()
    }
}
