//! Says which layout is the cheapest over twelve months, and how sure that is.

use serde::Serialize;

use super::{PricedRun, Pricing, Rates};
use crate::plan::Variant;

/// A saving under this share of today's cost is within the model's noise.
pub const NEGLIGIBLE: f64 = 0.01;
/// A gap under this share is too close to call if one assumption can close it.
pub const NARROW: f64 = 0.1;

/// Whether to leave today's layout for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Recommendation {
    /// Another layout is cheaper over twelve months.
    Change,
    /// No other layout is cheaper.
    Keep,
    /// The gap is too small to trust.
    TooClose,
}

/// Which layout is cheapest over twelve months.
#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    /// Whether to leave today's layout.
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
    /// The cheapest layout in this variant.
    pub best: String,
    /// The dollars that each layout costs over twelve months in this variant.
    pub twelve_months: Vec<f64>,
}

/// An assumption that the verdict hangs on.
#[derive(Clone, Debug, Serialize)]
pub struct Flip {
    /// The name of the rate's setting.
    pub assumption: String,
    /// The end of its range at which the verdict changes.
    pub value: f64,
    /// The cheapest layout at that value.
    pub best: String,
}

/// How today's layout fares against its best rival, at one set of rates.
struct Standing {
    /// The index of the cheapest layout that can be bought, which is the first among equals.
    cheapest: usize,
    /// How far the rival's cost is from today's, either way, as a share of today's. It is infinite
    /// if there is no rival.
    gap: f64,
}

impl Standing {
    fn new(layouts: &[Pricing], rates: Rates) -> Self {
        let cost = |index: usize| layouts[index].at(rates).twelve_months();
        let today_cost = cost(0);
        let (rival, rival_cost) = (1..layouts.len())
            .filter(|&index| layouts[index].can_be_bought())
            .map(|index| (index, cost(index)))
            .min_by(|(_, a), (_, b)| a.total_cmp(b))
            .unwrap_or((0, f64::INFINITY));

        Self {
            cheapest: if rival_cost < today_cost { rival } else { 0 },
            gap: (today_cost - rival_cost).abs() / today_cost,
        }
    }

    fn favours_change(&self) -> bool {
        self.cheapest > 0
    }

    /// `is_in_doubt` says whether some other assumption would turn "change" into "keep", or back.
    fn recommendation(&self, is_in_doubt: bool) -> Recommendation {
        let could_go_either_way = is_in_doubt && self.gap < NARROW;
        let saves_only_noise = self.favours_change() && self.gap < NEGLIGIBLE;
        if could_go_either_way || saves_only_noise {
            Recommendation::TooClose
        } else if self.favours_change() {
            Recommendation::Change
        } else {
            Recommendation::Keep
        }
    }
}

impl Verdict {
    /// Finds the cheapest layout, and then tries each moved rate and each variant against that.
    pub(crate) fn new(run: &PricedRun) -> Self {
        let name_of = |index: usize| run.layouts[index].layout.name.clone();
        let middle_rates = run.today().rates;
        let expected = Standing::new(&run.layouts, middle_rates);
        let mut is_in_doubt = false;

        let mut flips = Vec::new();
        for moved in &run.moved_rates {
            let standing = Standing::new(&run.layouts, moved.rates);
            is_in_doubt |= standing.favours_change() != expected.favours_change();
            if standing.cheapest != expected.cheapest {
                flips.push(Flip {
                    assumption: moved.setting.to_owned(),
                    value: moved.value,
                    best: name_of(standing.cheapest),
                });
            }
        }

        let mut variants = Vec::new();
        for rerun in &run.variants {
            let standing = Standing::new(&rerun.layouts, middle_rates);
            is_in_doubt |= standing.favours_change() != expected.favours_change();
            let costs = rerun.layouts.iter().map(|layout| layout.twelve_months());
            variants.push(Rerun {
                variant: rerun.variant,
                best: name_of(standing.cheapest),
                twelve_months: costs.collect(),
            });
        }

        Self {
            outcome: expected.recommendation(is_in_doubt),
            best: name_of(expected.cheapest),
            flips,
            variants,
        }
    }
}
