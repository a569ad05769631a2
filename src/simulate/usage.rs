//! Physical quantities, and which of them are paid once and which every month.

use serde::{Deserialize, Serialize};

use crate::base::time::MONTH;
pub use crate::formats::usage::Usage;
use crate::plan::{Cadence, Clock};

/// The stretch from a one-off event, such as the start or a new key, until the service next rests.
#[derive(Default, Serialize, Deserialize)]
struct CatchUp {
    since: i64,
    work: Usage,
    /// The time of its last one-off event.
    latest: i64,
    /// Rows that one-off events gave the service, and that recurring ones did.
    backlog: u64,
    fed: u64,
    /// When it ended, and the service's work from then on.
    rested: Option<(i64, Usage)>,
}

/// Scheduled work is one-off or monthly by its schedule. The service's monthly work is its rate since
/// it last caught up, and whatever it did beyond that rate while catching up is one-off.
#[derive(Default, Serialize, Deserialize)]
pub struct Meter {
    pub total: Usage,
    pub one_off: Usage,
    pub monthly: Usage,
    /// Bytes replaced after `retained_from`, which are still stored at the end.
    pub retained: f64,
    retained_from: f64,
    catch_up: CatchUp,
    /// The work and the length of earlier catch-ups.
    earlier: (Usage, i64),
}

impl Meter {
    pub fn new(clock: Clock, retention: f64) -> Self {
        let catch_up = CatchUp {
            since: clock.start,
            ..CatchUp::default()
        };
        Self {
            retained_from: clock.end as f64 - retention,
            catch_up,
            ..Self::default()
        }
    }

    fn count(&mut self, time: i64, usage: Usage) {
        self.total += usage;
        self.retained += if time as f64 > self.retained_from {
            usage.replaced
        } else {
            0.0
        };
    }

    pub fn charge(&mut self, time: i64, cadence: Cadence, usage: Usage) {
        self.count(time, usage);
        match cadence {
            Cadence::Once => self.one_off += usage,
            Cadence::Monthly(firings) => self.monthly += usage * firings,
        }
    }

    pub fn charge_service(&mut self, time: i64, usage: Usage) {
        self.count(time, usage);
        *self
            .catch_up
            .rested
            .as_mut()
            .map_or(&mut self.catch_up.work, |(_, calm)| calm) += usage;
    }

    /// Notes rows that the service may have to rewrite.
    pub fn disturb(&mut self, time: i64, cadence: Cadence, rows: u64) {
        if cadence != Cadence::Once {
            self.catch_up.fed += rows;
            return;
        }
        if let CatchUp {
            since,
            work,
            rested: Some((until, _)),
            ..
        } = self.catch_up
        {
            self.earlier = (self.earlier.0 + work, self.earlier.1 + until - since);
            self.catch_up = CatchUp {
                since: time,
                ..CatchUp::default()
            };
        }
        self.catch_up.backlog += rows;
        self.catch_up.latest = time;
    }

    /// Notes that the service has nothing to do, though it has yet to see the writes of the last `unseen`.
    pub fn rest(&mut self, time: i64, unseen: i64) {
        if time - self.catch_up.latest >= unseen {
            self.catch_up.rested.get_or_insert((time, Usage::default()));
        }
    }

    /// Splits the service's work. Gives when it caught up, if a whole `cycle` of the run was left.
    pub fn settle(&mut self, end: i64, owed: Usage, cycle: f64) -> Option<i64> {
        let CatchUp {
            since,
            work,
            backlog,
            fed,
            rested,
            ..
        } = self.catch_up;
        let settled = rested.filter(|&(time, _)| (end - time) as f64 >= cycle);
        let all = work + rested.map_or(owed, |(_, calm)| calm + owed);
        let (running, from) = match settled {
            Some((time, calm)) => (calm + owed, time),
            // With no calm stretch to measure, the work is shared out by rows.
            None => (all * (fed as f64 / (backlog + fed).max(1) as f64), since),
        };
        let rate = if end > from {
            running * (1.0 / (end - from) as f64)
        } else {
            Usage::default()
        };
        self.monthly += rate * MONTH;
        self.one_off += self.earlier.0 + all - rate * (self.earlier.1 + end - since) as f64;
        settled.map(|(time, _)| time)
    }
}
