//! Compares each layout with the first, and says which to choose and how sure that is.

use serde::Serialize;

use super::{Pricing, Rates};
use crate::base::time::{DAY, MONTH};
use crate::plan::Variant;

/// A saving under this share of today's cost is within the model's noise.
pub const NEGLIGIBLE: f64 = 0.01;
/// A gap under this share is too close to call if one assumption can close it.
pub const NARROW: f64 = 0.1;

/// What to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Recommendation {
    /// Another layout is cheaper over twelve months.
    Change,
    /// None is.
    Keep,
    /// The gap is too small to trust.
    TooClose,
}

/// Which layout is cheapest over twelve months.
#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    /// What to do.
    pub outcome: Recommendation,
    /// The cheapest layout that can be bought, at the middle rates.
    pub best: String,
    /// Each rate that, moved to an end of its range, would make another layout the cheapest.
    pub flips: Vec<Flip>,
    /// The other services and seeds that were asked for.
    pub variants: Vec<Rerun>,
}

/// What a variant of the run found, at the middle rates.
#[derive(Clone, Debug, Serialize)]
pub struct Rerun {
    /// What was changed.
    pub variant: Variant,
    /// The cheapest layout then.
    pub best: String,
    /// Of each layout, in dollars.
    pub twelve_months: Vec<f64>,
}

/// An assumption that the verdict hangs on.
#[derive(Clone, Debug, Serialize)]
pub struct Flip {
    /// The setting.
    pub assumption: String,
    /// The end of its range.
    pub value: f64,
    /// The cheapest layout then.
    pub best: String,
}

/// A layout against the first. Ranges span every way of moving one rate to an end of its own range,
/// and any variants.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Comparison {
    /// Until its monthly saving has paid for its extra one-off cost; `None` if never.
    pub payback_days: Option<f64>,
    /// The soonest and the latest.
    pub payback_days_range: [Option<f64>; 2],
    /// The queries a day, in today's mix, from which it is cheaper over twelve months.
    pub break_even_queries_per_day: Option<f64>,
    /// The fewest and the most.
    pub break_even_range: [Option<f64>; 2],
}

/// The index of the cheapest, the first among equals; and the cost of the first and its best rival.
fn race(layouts: &[Pricing], rates: Rates) -> (usize, f64, f64) {
    let cost = |(index, layout): (usize, &Pricing)| (index, layout.at(rates).twelve_months());
    let rivals = layouts
        .iter()
        .enumerate()
        .skip(1)
        .filter(|(_, layout)| layout.can_be_bought());
    let (today, rival) = (
        cost((0, &layouts[0])).1,
        rivals.map(cost).min_by(|a, b| a.1.total_cmp(&b.1)),
    );
    let (index, rival) = rival.unwrap_or((0, f64::INFINITY));
    (if rival < today { index } else { 0 }, today, rival)
}

impl Verdict {
    pub(crate) fn new(layouts: &[Pricing], variants: &[(Variant, Vec<Pricing>)]) -> Self {
        let name = |index: usize| layouts[index].layout.name.clone();
        let (best, today, rival) = race(layouts, layouts[0].rates);
        let winners = Rates::variations(layouts[0].scenario)
            .into_iter()
            .map(|(setting, value, rates)| (setting, value, race(layouts, rates).0));
        let flips: Vec<_> = winners.filter(|&(.., winner)| winner != best).collect();
        let winner = |layouts: &[Pricing]| race(layouts, layouts[0].rates).0;
        let in_doubt = (flips.iter().map(|&(.., winner)| winner))
            .chain(variants.iter().map(|(_, layouts)| winner(layouts)))
            .any(|winner| (winner == 0) != (best == 0));
        let variants = variants.iter().map(|(variant, layouts)| Rerun {
            variant: *variant,
            best: name(winner(layouts)),
            twelve_months: layouts
                .iter()
                .map(|layout| layout.twelve_months())
                .collect(),
        });
        let outcome = match (today - rival).abs() / today {
            gap if (in_doubt && gap < NARROW) || (best > 0 && gap < NEGLIGIBLE) => {
                Recommendation::TooClose
            }
            _ if best > 0 => Recommendation::Change,
            _ => Recommendation::Keep,
        };
        let flips = flips.into_iter().map(|(setting, value, winner)| Flip {
            assumption: setting.to_owned(),
            value,
            best: name(winner),
        });
        Self {
            outcome,
            best: name(best),
            flips: flips.collect(),
            variants: variants.collect(),
        }
    }
}

impl Comparison {
    pub(crate) fn new([layout, first]: [Pricing; 2], variants: &[[Pricing; 2]]) -> Self {
        let rates: Vec<Rates> = Rates::variations(first.scenario)
            .into_iter()
            .map(|(.., rates)| rates)
            .chain([first.rates])
            .collect();
        let range = |figure: fn(Pricing, Pricing) -> Option<f64>| {
            let pairs = rates
                .iter()
                .map(|&rates| [layout.at(rates), first.at(rates)])
                .chain(variants.iter().copied());
            let figures: Vec<Option<f64>> =
                pairs.map(|[layout, first]| figure(layout, first)).collect();
            let most = figures
                .iter()
                .try_fold(0.0, |most, figure| figure.map(|figure| figure.max(most)));
            [figures.iter().flatten().copied().reduce(f64::min), most]
        };
        Self {
            payback_days: payback_days(layout, first),
            payback_days_range: range(payback_days),
            break_even_queries_per_day: break_even(layout, first),
            break_even_range: range(break_even),
        }
    }
}

fn payback_days(layout: Pricing, first: Pricing) -> Option<f64> {
    // Rounding, so that float noise is neither an outlay nor a saving.
    let differences = [
        layout.one_off() - first.one_off(),
        first.monthly() - layout.monthly(),
    ];
    let [outlay, saving] = differences.map(|dollars| (dollars * 1e9).round() / 1e9);
    match outlay > 0.0 {
        true => (saving > 0.0).then(|| outlay / saving * MONTH / DAY as f64),
        false => (saving > 0.0 || (saving == 0.0 && outlay < 0.0)).then_some(0.0),
    }
}

/// On a dedicated warehouse the saving is not in proportion to the queries, so this searches.
fn break_even(layout: Pricing, first: Pricing) -> Option<f64> {
    let per_day: f64 = first
        .scenario
        .queries
        .iter()
        .filter(|query| query.recurs)
        .map(|query| query.per_day)
        .sum();
    let pays = |query_factor: f64| {
        Pricing {
            query_factor,
            ..layout
        }
        .twelve_months()
            < Pricing {
                query_factor,
                ..first
            }
            .twelve_months()
    };
    if pays(0.0) {
        return Some(0.0);
    }
    let high = (-10..=20)
        .map(|doublings| 2f64.powi(doublings))
        .find(|&factor| pays(factor))?;
    Some(threshold(high, pays) * per_day)
}

/// The point between 0 and `high` from which a test `holds`.
pub fn threshold(mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    let mut low = 0.0;
    for _ in 0..24 {
        let middle = f64::midpoint(low, high);
        if holds(middle) {
            high = middle
        } else {
            low = middle
        }
    }
    high
}
