//! Fits the service to `AUTOMATIC_CLUSTERING_HISTORY`: its settings to the bytes that it rewrote each
//! hour, and then its price to the credits.

use std::path::Path;

use super::hours::Hours;
use super::search::{FINAL_ROWS, Knob, SEARCH_ROWS, Search};
use super::{Calibration, HeldBack, Histories, figure};
use crate::base::time::{self, DAY, HOUR};
use crate::input::TableName;
use crate::plan::{Layout, Plan};
use crate::pricing::Pricing;
use crate::simulate::Usage;
use crate::spec::Service;
use crate::{Error, Options, Result};

pub fn fit(
    histories: &Histories,
    path: &Path,
    table: Option<&TableName>,
    (scenario, options): (&Plan, &Options),
    found: &mut Calibration,
) -> Result<()> {
    let (today, start) = (&scenario.layouts[0], scenario.clock.start);
    if today.clustering_keys().next().is_none() {
        return Err(Error::Refused(format!(
            "the layout `{}` has no clustering key; choose the one that the history is of, with --only",
            today.name
        )));
    }
    let hours = Hours::read(histories, path, table, start)?;
    let length = hours.bytes.len() as i64 * HOUR;
    // A history from other days is laid over the scenario's first, at the same hours of the day.
    let is_aligned = (start - HOUR + 1..scenario.clock.end).contains(&hours.first);
    let from = if is_aligned {
        hours.first
    } else {
        hours.first + (start - hours.first + DAY - 1).div_euclid(DAY) * DAY
    };
    let service = hours.service.unwrap_or(today.service);
    let service_name = format!("{service:?}").to_lowercase();
    let end = format!(
        "end={}",
        time::datetime((from + length).max(if is_aligned {
            scenario.clock.end
        } else {
            start
        }))
    );
    let overrides = [
        &scenario.source.overrides[..],
        &[
            end,
            "query=[]".into(),
            format!("table.service={service_name}"),
        ],
    ]
    .concat();
    let whole = scenario
        .rewritten(scenario.source.text.clone(), overrides)?
        .only(std::slice::from_ref(&today.name))?;
    let one_in = |rows: u64| {
        scenario.sample.asked().unwrap_or(
            whole
                .rows_loaded()
                .div_ceil(rows)
                .min(whole.sparsest_sample()),
        )
    };
    let options = &Options {
        out: None,
        ..options.clone()
    };
    let search_on = |one_in: u64| {
        let mut trial = whole.clone().sample(one_in)?;
        (trial.is_trial, trial.clock.end) = (true, trial.clock.end.min(from + length));
        Result::Ok(Search {
            scenario: trial,
            options,
            hours: &hours,
            from,
            tried: Default::default(),
        })
    };
    let (coarse, fine) = (one_in(SEARCH_ROWS), one_in(FINAL_ROWS));
    let (mut search, mut sparse) = (
        search_on(fine)?,
        (coarse > fine).then(|| search_on(coarse)).transpose()?,
    );

    let (given, knobs) = (today.policy, Knob::all(hours.peak_rates()));
    let sum = |values: &[f64]| values.iter().sum::<f64>();
    let has_bytes = sum(&hours.bytes[..hours.trained]) > 0.0;
    let best = if has_bytes {
        search.fit(given, &knobs, sparse.as_mut())?
    } else {
        search.best(vec![given])?
    };
    let (changed, kept): (Vec<&Knob>, Vec<&Knob>) = knobs
        .iter()
        .partition(|knob| (knob.get)(&best) != (knob.get)(&given));
    for knob in changed {
        let (path, value) = (format!("policy.{}", knob.name), (knob.get)(&best));
        match knob.name {
            "max_rate" => found.set(&path, format!("{} GB/h", figure(value * 3600.0 / 1e9))),
            "min_gain" => found.set(&path, value),
            _ => found.set(&path, value as i64),
        }
    }

    // Credits at the scenario's own price, of which the fitted one is a multiple.
    let (quantities, layout) = (
        Default::default(),
        Layout {
            service,
            ..whole.layouts[0].clone()
        },
    );
    let pricing = Pricing::new(&whole, &layout, &quantities);
    let credits = |usage: &[Usage]| {
        Vec::from_iter(usage.iter().map(|&hour| pricing.credits(hour).clustering))
    };
    let (price, usual, basis) = match service {
        Service::Optima => (
            "prices.optima_gb",
            pricing.rates.optima_gb,
            credits(search.usage(best)),
        ),
        Service::Classic => {
            let actual = hours.bytes.iter().map(|&rewritten| Usage {
                rewritten,
                ..Usage::default()
            });
            (
                "prices.classic_tb",
                pricing.rates.classic_tb,
                credits(&Vec::from_iter(actual)),
            )
        }
    };
    let (spent, basis) = (&hours.credits[..hours.trained], &basis[..hours.trained]);
    let factor = Some(sum(spent) / sum(basis)).filter(|factor| factor.is_finite());
    match factor {
        Some(factor) => found.set(price, price_range(usual, factor, spent, basis)),
        None => found.notes.push(
            "No rows were reclustered, here or in the history, so no price is fitted.".into(),
        ),
    }
    if service != scenario.spec.table.get_ref().service {
        found.set("table.service", service_name);
    }

    let held = |values: Vec<f64>| sum(&values[hours.trained..]);
    let gigabytes = |policy| {
        held(
            search
                .usage(policy)
                .iter()
                .map(|hour| hour.rewritten / 1e9)
                .collect(),
        )
    };
    let mut test = |figure: &str, actual, before, fitted| {
        found.tests.push(HeldBack {
            figure: figure.into(),
            days: hours.days_held,
            actual,
            before,
            fitted,
        })
    };
    test(
        "GB reclustered",
        held(hours.bytes.clone()) / 1e9,
        gigabytes(given),
        gigabytes(best),
    );
    let [before, fitted] = [given, best].map(|policy| held(credits(search.usage(policy))));
    test(
        "Clustering credits",
        held(hours.credits.clone()),
        before,
        fitted * factor.unwrap_or(1.0),
    );
    let searches = sparse
        .iter()
        .zip([coarse])
        .chain([(&search, fine)])
        .filter(|(own, _)| !own.tried.is_empty());
    let tried = searches.map(|(own, one_in)| match one_in {
        ..=1 => format!("{} on every row", own.tried.len()),
        _ => format!("{} on one row in {one_in}", own.tried.len()),
    });
    found.notes.push(format!(
        "Settings of the service that were simulated: {}.",
        Vec::from_iter(tried).join(", and then ")
    ));
    if !kept.is_empty() {
        let names: Vec<&str> = kept.iter().map(|knob| knob.name).collect();
        found.notes.push(format!(
            "The history gives no reason to change {}.",
            names.join(", ")
        ));
    }
    if !is_aligned {
        found.notes.push("The history is from other days than the scenario, so it was laid over the scenario's first days.".into());
    }
    if has_bytes && search.misfit(best) > 0.5 {
        found.notes.push("Even the best settings follow the history badly. Check the scenario's loads, changes and key before you use them.".into());
    }
    Ok(())
}

/// The ends are the least and the greatest price of the four quarters of the history.
fn price_range(usual: f64, factor: f64, spent: &[f64], basis: &[f64]) -> toml::Table {
    let quarter = spent.len().div_ceil(4);
    let factors = spent
        .chunks(quarter)
        .zip(basis.chunks(quarter))
        .map(|(spent, basis)| spent.iter().sum::<f64>() / basis.iter().sum::<f64>());
    let (low, high) = factors
        .filter(|own| own.is_finite())
        .fold((factor, factor), |ends, own| {
            (ends.0.min(own), ends.1.max(own))
        });
    [("low", low), ("mid", factor), ("high", high)]
        .into_iter()
        .map(|(end, factor)| (end.to_owned(), figure(usual * factor).into()))
        .collect()
}
