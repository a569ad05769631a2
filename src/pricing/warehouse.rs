//! What a stream of queries costs on a warehouse.

use crate::base::time::{DAY, SECOND};
use crate::plan::{MINIMUM_SECONDS, Plan};

/// What a second-generation warehouse costs over a first.
const GENERATION_2: f64 = 1.35;
const DAY_SECONDS: f64 = (DAY / SECOND) as f64;

#[derive(Clone, Copy)]
pub struct Demand {
    pub per_day: f64,
    pub seconds: f64,
}

pub fn nodes(scenario: &Plan) -> f64 {
    f64::from(1 << scenario.spec.warehouse.size.0)
}

/// An X-Small warehouse has one node.
pub fn credits_per_node_second(scenario: &Plan) -> f64 {
    let credits_per_hour = if scenario.spec.warehouse.generation.0 == 2 {
        GENERATION_2
    } else {
        1.0
    };
    credits_per_hour / 3600.0
}

pub fn credits_per_second(scenario: &Plan) -> f64 {
    nodes(scenario) * credits_per_node_second(scenario)
}

/// The credits a day of each demand. A dedicated warehouse's bill is shared by busy time.
pub fn daily_credits(scenario: &Plan, demands: &[Demand]) -> Vec<f64> {
    let busy = |demand: &Demand| demand.per_day * demand.seconds;
    let (queries, total) = demands.iter().fold((0.0, 0.0), |sums, demand| {
        (sums.0 + demand.per_day, sums.1 + busy(demand))
    });
    let warehouse = scenario.spec.warehouse;
    let billed = match warehouse.auto_suspend.length() / SECOND as f64 {
        _ if !warehouse.dedicated || queries == 0.0 => total,
        0.0 => DAY_SECONDS,
        idle => DAY_SECONDS * billed_share(queries / DAY_SECONDS, total / queries + idle),
    };
    let share = |demand: &Demand| {
        if total > 0.0 {
            busy(demand) / total
        } else {
            demand.per_day / queries.max(f64::MIN_POSITIVE)
        }
    };
    demands
        .iter()
        .map(|demand| share(demand) * billed * credits_per_second(scenario))
        .collect()
}

/// The share of time that is billed when Poisson arrivals, `rate` a second, each hold the warehouse
/// awake for `hold` seconds.
fn billed_share(rate: f64, hold: f64) -> f64 {
    const STEPS: usize = 6000;
    let (asleep, step) = (libm::exp(-rate * hold), MINIMUM_SECONDS / STEPS as f64);
    // The chance that a session has ended by each step. It ends after a gap of `hold`.
    let (lag, mut ended) = ((hold / step).round().max(1.0) as usize, vec![0.0; STEPS]);
    for at in lag..STEPS {
        ended[at] = if at == lag {
            asleep
        } else {
            (ended[at - 1] + rate * step * asleep * (1.0 - ended[at - lag])).min(1.0)
        };
    }
    let short_of_minimum = ended.iter().sum::<f64>() * step;
    1.0 - asleep + rate * asleep * short_of_minimum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::program::hash32;

    #[test]
    fn the_billed_share_matches_a_simulated_warehouse() {
        for (rate, hold) in [(0.001, 605.0), (0.0001, 5.0), (0.02, 12.0), (0.2, 8.0)] {
            let (mut now, mut resumed, mut awake_until, mut billed) = (0.0, 0.0, hold, 0.0);
            for query in 0..400_000 {
                now -= ((f64::from(hash32(1, query)) + 0.5) / 2f64.powi(32)).ln() / rate;
                if now > awake_until {
                    billed += f64::max(awake_until - resumed, 60.0);
                    resumed = now;
                }
                awake_until = now + hold;
            }
            assert!(
                (billed_share(rate, hold) / (billed / now) - 1.0).abs() < 0.01,
                "{rate}, {hold}"
            );
        }
    }
}
