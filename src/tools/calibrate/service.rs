//! Fits the service to `AUTOMATIC_CLUSTERING_HISTORY`: its settings to the bytes that it rewrote each
//! hour, and then its price to the credits.

use super::explore::{Explorer, FINAL_ROWS, SEARCH_ROWS};
use super::hours::Hours;
use super::knobs::Knob;
use super::{Calibration, Export, HeldBack, rounded};
use crate::base::time::{DAY, HOUR};
use crate::plan::{Clock, Layout};
use crate::pricing::Pricing;
use crate::simulate::Usage;
use crate::spec::{Service, ServiceSettings, Time};
use crate::{Error, Options, Plan, Result};

/// Settings whose misfit is above this follow the history too badly to be trusted.
const BAD_MISFIT: f64 = 0.5;
/// The ends of a fitted price are the least and the greatest of so many parts of the history.
const PRICE_PARTS: usize = 4;

/// Fits the service of the scenario's first layout to a clustering history.
pub fn fit(export: &Export, plan: &Plan, options: &Options) -> Result<Calibration> {
    let today = &plan.layouts[0];
    if today.clustering_keys().next().is_none() {
        return Err(Error::Refused(format!(
            "the layout `{}` has no clustering key; choose the one that the history is of, with --only",
            today.name
        )));
    }
    let hours = Hours::read(export, plan.clock.start)?;
    let placement = Placement::new(&hours, plan.clock);
    let service = hours.service.unwrap_or(today.service);
    let whole = history_plan(plan, service, placement)?;

    // The wide search runs on a sparser sample than its leaders do, if the table is large enough.
    let options = Options {
        out: None,
        ..options.clone()
    };
    let one_in_for = |rows: u64| {
        let sparse_enough = whole
            .rows_loaded()
            .div_ceil(rows)
            .min(whole.sparsest_sample());
        plan.sample.asked().unwrap_or(sparse_enough)
    };
    let explorer_on = |one_in: u64| -> Result<Explorer> {
        let trial = whole.clone().sample(one_in)?.trial_until(placement.until);
        Ok(Explorer::new(trial, &options, &hours, placement.from))
    };
    let mut explorer = explorer_on(one_in_for(FINAL_ROWS))?;
    let mut sparse = None;
    if one_in_for(SEARCH_ROWS) > one_in_for(FINAL_ROWS) {
        sparse = Some(explorer_on(one_in_for(SEARCH_ROWS))?);
    }

    let given = today.policy;
    let has_bytes = sum(hours.fitted(&hours.bytes)) > 0.0;
    explorer.simulate(&[given])?;
    let best = if has_bytes {
        explorer.fit(given, sparse.as_mut())?
    } else {
        given
    };

    let mut found = Calibration::default();
    let unchanged = set_changed_knobs(&mut found, given, best);
    let comparison = Comparison {
        hours: &hours,
        before: explorer.usage(given),
        fitted: explorer.usage(best),
    };
    comparison.test_bytes(&mut found);
    comparison.fit_price(&whole, service, &mut found);
    if service != plan.spec.table.service {
        found.set("table.service", format!("{service:?}").to_lowercase());
    }

    let explorers = sparse.iter().chain([&explorer]);
    let efforts: Vec<String> = explorers.filter_map(Explorer::effort).collect();
    found.note(format!(
        "Settings of the service that were simulated: {}.",
        efforts.join(", and then ")
    ));
    if !unchanged.is_empty() {
        found.note(format!(
            "The history gives no reason to change {}.",
            unchanged.join(", ")
        ));
    }
    if !placement.is_aligned {
        found.note(
            "The history is from other days than the scenario, so it was laid over the \
             scenario's first days.",
        );
    }
    if has_bytes && explorer.misfit(best) > BAD_MISFIT {
        found.note(
            "Even the best settings follow the history badly. Check the scenario's loads, changes \
             and key before you use them.",
        );
    }
    Ok(found)
}

/// Where a history lies in simulated time.
#[derive(Clone, Copy)]
struct Placement {
    from: i64,
    until: i64,
    /// Whether the history starts within the scenario's run, and so keeps its own dates.
    is_aligned: bool,
}

impl Placement {
    /// A history from other days is laid over the scenario's first, at the same hours of the day.
    fn new(hours: &Hours, clock: Clock) -> Self {
        let is_aligned = (clock.start - HOUR + 1..clock.end).contains(&hours.first);
        let mut from = hours.first;
        if !is_aligned {
            from += (clock.start - hours.first + DAY - 1).div_euclid(DAY) * DAY;
        }
        let until = from + hours.bytes.len() as i64 * HOUR;
        Self {
            from,
            until,
            is_aligned,
        }
    }
}

/// Compiles the first layout alone, with no queries, under `service`, and for at least as long as
/// the history lasts.
fn history_plan(plan: &Plan, service: Service, placement: Placement) -> Result<Plan> {
    let least_end = if placement.is_aligned {
        plan.clock.end
    } else {
        plan.clock.start
    };
    let mut spec = plan.to_spec();
    spec.end = Time::At(placement.until.max(least_end)).into();
    spec.query.clear();
    spec.table.service = service;

    plan.compile_trial(spec)?.only(&plan.layout_names()[..1])
}

/// Records each knob that the `best` settings have turned, and gives the names of the others.
fn set_changed_knobs(
    found: &mut Calibration,
    given: ServiceSettings,
    best: ServiceSettings,
) -> Vec<&'static str> {
    let mut unchanged = Vec::new();
    for knob in Knob::ALL {
        if knob.value_in(best) == knob.value_in(given) {
            unchanged.push(knob.name());
        } else {
            found.set(&format!("policy.{}", knob.name()), knob.written_in(best));
        }
    }
    unchanged
}

/// A history beside two simulations of it, hour by hour.
struct Comparison<'a> {
    hours: &'a Hours,
    /// What the service did under the scenario's own settings.
    before: &'a [Usage],
    /// What it did under the best settings.
    fitted: &'a [Usage],
}

impl Comparison<'_> {
    /// Tests the bytes that were rewritten on the days that were held back.
    fn test_bytes(&self, found: &mut Calibration) {
        let gigabytes = |usage: &[Usage]| -> f64 {
            let held_back = self.hours.held_back(usage);
            held_back.iter().map(|hour| hour.rewritten / 1e9).sum()
        };
        found.tests.push(HeldBack {
            figure: "GB reclustered".into(),
            days: self.hours.days_held,
            actual: sum(self.hours.held_back(&self.hours.bytes)) / 1e9,
            before: gigabytes(self.before),
            fitted: gigabytes(self.fitted),
        });
    }

    /// Fits the price of `service` as a multiple of the one in `plan`, and tests the credits on the
    /// days that were held back.
    fn fit_price(&self, plan: &Plan, service: Service, found: &mut Calibration) {
        let hours = self.hours;
        let layout = Layout {
            service,
            ..plan.layouts[0].clone()
        };
        let quantities = Default::default();
        let pricing = Pricing::new(plan, &layout, &quantities);
        let credits = |usage: &[Usage]| -> Vec<f64> {
            usage
                .iter()
                .map(|&hour| pricing.credits(hour).clustering)
                .collect()
        };

        // Classic bills the bytes that the history shows. What Optima bills must be simulated.
        let expected = match service {
            Service::Optima => credits(self.fitted),
            Service::Classic => credits(&hours.usage()),
        };
        let expected = hours.fitted(&expected);
        let spent = hours.fitted(&hours.credits);

        let factor = price_factor(spent, expected);
        if let Some(factor) = factor {
            let range = |usual| price_range(usual, factor, spent, expected);
            match service {
                Service::Optima => found.set("prices.optima_gb", range(pricing.rates.optima_gb)),
                Service::Classic => found.set("prices.classic_tb", range(pricing.rates.classic_tb)),
            }
        } else {
            found.note("No rows were reclustered, here or in the history, so no price is fitted.");
        }

        found.tests.push(HeldBack {
            figure: "Clustering credits".into(),
            days: hours.days_held,
            actual: sum(hours.held_back(&hours.credits)),
            before: sum(hours.held_back(&credits(self.before))),
            fitted: sum(hours.held_back(&credits(self.fitted))) * factor.unwrap_or(1.0),
        });
    }
}

/// Gives the credits that were `spent` over those `expected` at the usual price, if any were expected.
fn price_factor(spent: &[f64], expected: &[f64]) -> Option<f64> {
    Some(sum(spent) / sum(expected)).filter(|factor| factor.is_finite())
}

/// Writes a price that is `factor` times the `usual` one, with the range that parts of the history give.
fn price_range(usual: f64, factor: f64, spent: &[f64], expected: &[f64]) -> toml::Table {
    let part_hours = spent.len().div_ceil(PRICE_PARTS);
    let parts = spent.chunks(part_hours).zip(expected.chunks(part_hours));
    let factors = parts.filter_map(|(spent, expected)| price_factor(spent, expected));
    let low = factors.clone().fold(factor, f64::min);
    let high = factors.fold(factor, f64::max);

    [("low", low), ("mid", factor), ("high", high)]
        .into_iter()
        .map(|(end, factor)| (end.to_owned(), rounded(usual * factor).into()))
        .collect()
}

fn sum(values: &[f64]) -> f64 {
    values.iter().sum()
}
