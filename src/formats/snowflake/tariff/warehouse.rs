//! What time on a warehouse costs.
//!
//! A warehouse is a group of nodes that is billed by the second while it is awake. A query wakes
//! it, and it suspends itself after some idle time. The stretch between the two is a *session*,
//! which is billed for at least [`MINIMUM_SECONDS`].

use crate::base::time::{DAY, HOUR, SECOND};
use crate::formats::snowflake::rules::MINIMUM_SECONDS;
use crate::plan::Plan;

/// The credits that one node costs in an hour, in each generation of warehouse.
const GENERATION_1_CREDITS: f64 = 1.0;
const GENERATION_2_CREDITS: f64 = 1.35;

const HOUR_SECONDS: f64 = (HOUR / SECOND) as f64;
const DAY_SECONDS: f64 = (DAY / SECOND) as f64;

/// The time that one query asks of a warehouse.
#[derive(Clone, Copy)]
pub struct Demand {
    pub runs_per_day: f64,
    pub seconds_a_run: f64,
}

impl Demand {
    /// The seconds of a day for which it keeps the warehouse busy.
    fn busy_seconds(&self) -> f64 {
        self.runs_per_day * self.seconds_a_run
    }
}

/// Counts the nodes of the scenario's warehouse. An X-Small has one, and each size doubles them.
pub fn nodes(plan: &Plan) -> f64 {
    f64::from(1 << plan.spec.warehouse.size.0)
}

/// The time that the warehouse takes to scan `bytes`, if each node scans `node_speed` a second.
pub fn scan_seconds(plan: &Plan, bytes: f64, node_speed: f64) -> f64 {
    bytes / (node_speed * nodes(plan))
}

/// What a second costs on one node of the warehouse's generation.
pub fn credits_per_node_second(plan: &Plan) -> f64 {
    let credits_per_hour = if plan.spec.warehouse.generation.0 == 2 {
        GENERATION_2_CREDITS
    } else {
        GENERATION_1_CREDITS
    };
    credits_per_hour / HOUR_SECONDS
}

/// What a second costs on the whole warehouse.
pub fn credits_per_second(plan: &Plan) -> f64 {
    nodes(plan) * credits_per_node_second(plan)
}

/// Gives the credits a day of each demand. The warehouse's bill is shared out by busy time, or by
/// the number of runs if no query takes any time.
pub fn daily_credits(plan: &Plan, demands: &[Demand]) -> Vec<f64> {
    let mut runs = 0.0;
    let mut busy_seconds = 0.0;
    for demand in demands {
        runs += demand.runs_per_day;
        busy_seconds += demand.busy_seconds();
    }
    let billed_seconds = billed_seconds_a_day(plan, runs, busy_seconds);

    let credits_of = |demand: &Demand| {
        let share = if busy_seconds > 0.0 {
            demand.busy_seconds() / busy_seconds
        } else {
            demand.runs_per_day / runs.max(f64::MIN_POSITIVE)
        };
        share * billed_seconds * credits_per_second(plan)
    };
    demands.iter().map(credits_of).collect()
}

/// The time that a day's queries are billed for. On a shared warehouse that is the time that they
/// take. On a dedicated one they pay for its idle time too.
fn billed_seconds_a_day(plan: &Plan, runs: f64, busy_seconds: f64) -> f64 {
    let warehouse = &plan.spec.warehouse;
    if !warehouse.dedicated || runs == 0.0 {
        return busy_seconds;
    }

    let idle_seconds = warehouse.auto_suspend.length() / SECOND as f64;
    let never_suspends = idle_seconds == 0.0;
    if never_suspends {
        return DAY_SECONDS;
    }
    DAY_SECONDS * billed_share(runs / DAY_SECONDS, busy_seconds / runs + idle_seconds)
}

/// The share of time that is billed if queries arrive at random (as a Poisson process), and each
/// holds the warehouse awake for `hold_seconds`.
fn billed_share(arrivals_per_second: f64, hold_seconds: f64) -> f64 {
    /// The minimum is cut into this many steps of time.
    const STEPS: usize = 6000;

    // The warehouse is asleep whenever the last `hold_seconds` had no arrival.
    let asleep = libm::exp(-arrivals_per_second * hold_seconds);

    // `ended` is the chance that a session has ended by each step. It ends at the first step that
    // it can if no second query came, and later if one came a whole hold ago and none since.
    let step_seconds = MINIMUM_SECONDS / STEPS as f64;
    let hold_steps = (hold_seconds / step_seconds).round().max(1.0) as usize;
    let mut ended = vec![0.0; STEPS];
    for step in hold_steps..STEPS {
        ended[step] = if step == hold_steps {
            asleep
        } else {
            let was_awake = 1.0 - ended[step - hold_steps];
            let ends_now = arrivals_per_second * step_seconds * asleep * was_awake;
            (ended[step - 1] + ends_now).min(1.0)
        };
    }

    // Each session is also billed for the seconds by which it falls short of the minimum.
    let mean_shortfall = ended.iter().sum::<f64>() * step_seconds;
    let sessions_per_second = arrivals_per_second * asleep;
    1.0 - asleep + sessions_per_second * mean_shortfall
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::program::hash32;

    /// Plays random arrivals one by one, and gives the share of the time that was billed.
    fn simulated_share(arrivals_per_second: f64, hold_seconds: f64) -> f64 {
        let mut now = 0.0;
        let mut session_start = 0.0;
        let mut awake_until = hold_seconds;
        let mut billed = 0.0;
        for query in 0..400_000 {
            let uniform = (f64::from(hash32(1, query)) + 0.5) / 2f64.powi(32);
            now -= uniform.ln() / arrivals_per_second;
            if now > awake_until {
                billed += f64::max(awake_until - session_start, 60.0);
                session_start = now;
            }
            awake_until = now + hold_seconds;
        }
        billed / now
    }

    #[test]
    fn the_billed_share_matches_a_simulated_warehouse() {
        for (rate, hold) in [(0.001, 605.0), (0.0001, 5.0), (0.02, 12.0), (0.2, 8.0)] {
            let ratio = billed_share(rate, hold) / simulated_share(rate, hold);
            assert!((ratio - 1.0).abs() < 0.01, "{rate}, {hold}");
        }
    }
}
