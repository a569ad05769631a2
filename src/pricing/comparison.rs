//! A layout's cost as a range, and how it compares with today's layout.

use serde::Serialize;

use super::{PricedRun, Pricing, Rates, threshold};
use crate::base::text::rounded;
use crate::base::time::{DAY, MONTH};
use crate::spec::Estimate;

/// Dollars are rounded to this many decimals before their sign is read, so that the noise of
/// floating point is neither an outlay nor a saving.
const TRUSTED_DECIMALS: u32 = 9;

/// A break-even point is sought between these powers of two times today's number of queries.
const QUERY_DOUBLINGS: std::ops::RangeInclusive<i32> = -10..=20;

/// What a layout costs, with every rate low, in the middle, and high. The ends of each range also
/// cover any variants of the run.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Dollars {
    /// The cost of getting to the layout, and of whatever else happens only once.
    pub one_off: Estimate,
    /// The cost of a month, once the table has settled.
    pub monthly: Estimate,
    /// The one-off cost and twelve months.
    pub twelve_months: Estimate,
}

/// The dollars that a layout saves over the first; a loss is negative. Ranges span every way of
/// moving one rate to an end of its own range, and any variants.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Saving {
    /// The saving on one-off costs. It is usually negative, as getting to a layout takes work.
    pub one_off: Estimate,
    /// The saving in a month once the table has settled: cash and capacity together.
    pub monthly: Estimate,
    /// The part of the monthly saving that leaves the bill.
    pub monthly_cash: Estimate,
    /// The rest: time on a shared warehouse, which is cash only if that then runs less.
    pub monthly_capacity: Estimate,
    /// The one-off saving and twelve months.
    pub twelve_months: Estimate,
}

/// When a layout starts to beat the first. Ranges span every way of moving one rate to an end of
/// its own range, and any variants.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Comparison {
    /// The days until its monthly saving has paid for its extra one-off cost; `None` if never.
    pub payback_days: Option<f64>,
    /// The soonest and the latest that it pays back.
    pub payback_days_range: [Option<f64>; 2],
    /// The queries a day, in today's mix, from which it is cheaper over twelve months.
    pub break_even_queries_per_day: Option<f64>,
    /// The fewest and the most queries a day at which it breaks even.
    pub break_even_range: [Option<f64>; 2],
}

/// Stretches a range to take in another, and keeps its middle.
fn widened(range: Estimate, other: Estimate) -> Estimate {
    Estimate {
        low: range.low.min(other.low),
        mid: range.mid,
        high: range.high.max(other.high),
    }
}

impl Dollars {
    /// Prices the run's layout of this index.
    pub(crate) fn new(run: &PricedRun, index: usize) -> Self {
        let low_rates = Rates::picked(run.plan, |range| range.low);
        let high_rates = Rates::picked(run.plan, |range| range.high);

        let range_of = |cost: fn(Pricing) -> f64| {
            // Either end can be the dearer: on a dedicated warehouse, quicker queries mean more
            // starts, and each start is billed a minimum.
            let over_rates = |layout: Pricing| {
                let mid = cost(layout);
                let ends = [low_rates, high_rates].map(|rates| cost(layout.at(rates)));
                Estimate {
                    low: ends.into_iter().fold(mid, f64::min),
                    mid,
                    high: ends.into_iter().fold(mid, f64::max),
                }
            };
            run.variants
                .iter()
                .map(|variant| over_rates(variant.layouts[index]))
                .fold(over_rates(run.layouts[index]), widened)
        };
        Self {
            one_off: range_of(|layout| layout.one_off()),
            monthly: range_of(|layout| layout.monthly()),
            twelve_months: range_of(|layout| layout.twelve_months()),
        }
    }
}

impl Saving {
    /// Holds the run's layout of this index against today's.
    pub(crate) fn new(run: &PricedRun, index: usize) -> Self {
        let expected = Matchup::new(&run.layouts, index);
        let cases = Matchup::in_every_case(run, index);

        let range_of = |cost: fn(Pricing) -> f64| {
            let saving = |matchup: &Matchup| {
                let dollars = cost(matchup.today) - cost(matchup.layout);
                Estimate {
                    low: dollars,
                    mid: dollars,
                    high: dollars,
                }
            };
            cases.iter().map(saving).fold(saving(&expected), widened)
        };
        Self {
            one_off: range_of(|layout| layout.one_off()),
            monthly: range_of(|layout| layout.monthly()),
            monthly_cash: range_of(|layout| layout.monthly() - layout.monthly_capacity()),
            monthly_capacity: range_of(|layout| layout.monthly_capacity()),
            twelve_months: range_of(|layout| layout.twelve_months()),
        }
    }
}

impl Comparison {
    /// Holds the run's layout of this index against today's.
    pub(crate) fn new(run: &PricedRun, index: usize) -> Self {
        let expected = Matchup::new(&run.layouts, index);
        let cases = Matchup::in_every_case(run, index);

        let paybacks: Vec<_> = cases.iter().map(Matchup::payback_days).collect();
        let break_evens: Vec<_> = cases.iter().map(Matchup::break_even).collect();
        Self {
            payback_days: expected.payback_days(),
            payback_days_range: extremes(&paybacks),
            break_even_queries_per_day: expected.break_even(),
            break_even_range: extremes(&break_evens),
        }
    }
}

/// Gives the least and the greatest of some figures, where `None` stands for "never" and so is
/// greater than any number.
fn extremes(figures: &[Option<f64>]) -> [Option<f64>; 2] {
    let least = figures.iter().flatten().copied().reduce(f64::min);
    let greatest = figures
        .iter()
        .try_fold(0.0, |most, figure| figure.map(|figure| figure.max(most)));
    [least, greatest]
}

/// A layout and today's, priced under the same assumptions.
#[derive(Clone, Copy)]
struct Matchup<'a> {
    layout: Pricing<'a>,
    today: Pricing<'a>,
}

impl<'a> Matchup<'a> {
    fn new(layouts: &[Pricing<'a>], index: usize) -> Self {
        Self {
            layout: layouts[index],
            today: layouts[0],
        }
    }

    /// Lists the matchup with each rate moved, then as it is expected, and then in each variant.
    fn in_every_case(run: &PricedRun<'a>, index: usize) -> Vec<Self> {
        let expected = Self::new(&run.layouts, index);
        let mut cases = Vec::new();
        for moved in &run.moved_rates {
            cases.push(Self {
                layout: expected.layout.at(moved.rates),
                today: expected.today.at(moved.rates),
            });
        }
        cases.push(expected);
        for variant in &run.variants {
            cases.push(Self::new(&variant.layouts, index));
        }
        cases
    }

    /// The days until the layout's monthly saving has paid for its extra one-off cost, if ever.
    fn payback_days(&self) -> Option<f64> {
        let outlay = rounded(
            self.layout.one_off() - self.today.one_off(),
            TRUSTED_DECIMALS,
        );
        let saving = rounded(
            self.today.monthly() - self.layout.monthly(),
            TRUSTED_DECIMALS,
        );

        if outlay > 0.0 && saving > 0.0 {
            Some(outlay / saving * MONTH / DAY as f64)
        } else if saving > 0.0 || (saving == 0.0 && outlay < 0.0) {
            Some(0.0)
        } else {
            None
        }
    }

    /// The queries a day from which the layout is the cheaper over twelve months, if there is such
    /// a number. Queries may pay for idle time, so the saving is not in proportion to them, and
    /// this has to search.
    fn break_even(&self) -> Option<f64> {
        let pays = |factor: f64| {
            let cost = |layout: Pricing| layout.with_query_factor(factor).twelve_months();
            cost(self.layout) < cost(self.today)
        };
        if pays(0.0) {
            return Some(0.0);
        }
        let ample_factor = QUERY_DOUBLINGS
            .map(|doublings| 2f64.powi(doublings))
            .find(|&factor| pays(factor))?;

        let recurring = self.today.plan.queries.iter().filter(|query| query.recurs);
        let queries_per_day: f64 = recurring.map(|query| query.per_day).sum();
        Some(threshold(ample_factor, pays) * queries_per_day)
    }
}
