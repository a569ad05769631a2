//! What a search comes to at the scenario's prices: the layout to take, and why the others lost.

use serde::Serialize;

use super::{Bill, MONTHS_COMPARED, NEGLIGIBLE, PricedRun, Pricing, Round, Search, StopLoss};
use crate::base::text::rounded;
use crate::base::time::DAY;
use crate::formats::snowflake::{Need, Scripts};
use crate::plan::{Layout, Plan};

/// A run of this many days shows all the decay that the twelve months will have.
const YEAR_DAYS: f64 = 365.0;

/// What [`advise`](crate::advise) recommends.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// The simplest of the layouts that cannot be told from the cheapest; or today's, if that one
    /// saves less than `advice.min_saving`.
    pub layout: String,
    /// How many layouts were priced.
    pub candidates: usize,
    /// The rounds of screening before the final run.
    pub rounds: Vec<Round>,
    /// The other finalists, and then the best of each other kind.
    pub runners_up: Vec<RunnerUp>,
    /// The SQL that makes, checks and undoes the change. `None` if there is nothing to change.
    pub sql: Option<Scripts>,
    /// When to undo the change. `None` if there is nothing to change.
    pub stop_loss: Option<StopLoss>,
    /// The best layout that the scenario does not allow, if it would save more.
    pub ruled_out: Option<RuledOut>,
    /// What the scenario lacks, from `advice.missing`. While there is any, today's order is kept.
    pub missing: Vec<String>,
}

/// A layout that would be advised if the user could do more.
#[derive(Clone, Debug, Serialize)]
pub struct RuledOut {
    /// The layout's name.
    pub name: String,
    /// What the user would have to do.
    pub needs: Vec<Need>,
    /// The dollars that it would save over the advised layout in twelve months, as estimated in the
    /// last round of screening, at that time's prices.
    pub saves_more: f64,
}

/// A layout that lost.
#[derive(Clone, Debug, Serialize)]
pub struct RunnerUp {
    /// The layout's name.
    pub name: String,
    /// Its bill for twelve months, less the winner's.
    pub extra: Bill,
    /// The round that it went out in, whose model and prices `extra` is from. `None` for a finalist.
    pub round: Option<usize>,
}

impl Advice {
    /// Chooses among the `finalists` that a search left.
    pub(crate) fn new(search: &Search, finalists: &PricedRun) -> Self {
        // A result that was not vetted keeps the choice that it was stored with.
        let index = if search.is_vetted {
            finalists.simplest_good_layout()
        } else {
            finalists.cheapest_layout()
        };
        let chosen = finalists.layouts[index];
        let is_change = index > 0;
        let saving = finalists.today().twelve_months() - chosen.twelve_months();
        let missing = &finalists.plan.spec.advice.missing;

        Self {
            layout: chosen.layout.name.clone(),
            candidates: search.candidates,
            rounds: search.rounds.clone(),
            runners_up: runners_up(search, finalists, chosen),
            sql: is_change.then(|| Scripts::new(finalists.step_to(index))),
            stop_loss: is_change.then(|| StopLoss::new(chosen, saving / MONTHS_COMPARED)),
            ruled_out: RuledOut::new(search, finalists, chosen),
            missing: missing.iter().map(|gap| gap.0.clone()).collect(),
        }
    }

    /// Gives a warning if the advised order decays for longer than the run shows. Twelve months are
    /// priced at the rate of the run, which flatters such an order.
    pub(crate) fn warning(&self, plan: &Plan) -> Option<String> {
        let mut layouts = plan.layouts.iter();
        let layout = layouts.find(|layout| layout.name == self.layout)?;
        let days = (plan.clock.end - plan.clock.start) as f64 / DAY as f64;
        if days >= YEAR_DAYS || !order_decays(plan, layout) {
            return None;
        }

        Some(format!(
            "nothing restores the order of `{}`, and the run shows only {} days of its decay, so a year of it may cost more \
             than shown. Advise again with --set end=\"1 year\", or take a runner-up that clusters or sorts on a schedule",
            layout.name,
            rounded(days, 1)
        ))
    }
}

/// Whether the layout has an order that writes keep disturbing, and that nothing restores.
fn order_decays(plan: &Plan, layout: &Layout) -> bool {
    let rebuild = layout.rebuild.as_ref();
    let has_order = rebuild.is_some_and(|rebuild| rebuild.order_by.is_some())
        || plan.sorted_by.is_some()
        || layout.sort_on_load.is_some();
    let is_restored =
        layout.last_key().is_some() || rebuild.is_some_and(|rebuild| rebuild.schedule.recurs);

    let loads_go_on = plan.feeds.iter().any(|schedule| schedule.recurs);
    let changes_go_on = plan
        .statements
        .iter()
        .any(|statement| statement.schedule.recurs);
    has_order && !is_restored && (loads_go_on || changes_go_on)
}

/// Lists the other finalists and then the layouts that went out earlier, each from the cheapest.
fn runners_up(search: &Search, finalists: &PricedRun, chosen: Pricing) -> Vec<RunnerUp> {
    let chosen_bill = chosen.twelve_month_bill();
    let mut runners_up = Vec::new();
    for finalist in &finalists.layouts {
        if finalist.layout.name != chosen.layout.name {
            runners_up.push(RunnerUp {
                name: finalist.layout.name.clone(),
                extra: finalist.twelve_month_bill().less(chosen_bill),
                round: None,
            });
        }
    }
    for beaten in &search.beaten {
        runners_up.push(RunnerUp {
            name: beaten.name.clone(),
            extra: beaten.extra,
            round: Some(beaten.round),
        });
    }

    runners_up.sort_by(|a, b| {
        let by_stage = a.round.is_some().cmp(&b.round.is_some());
        by_stage.then(a.extra.total().total_cmp(&b.extra.total()))
    });
    runners_up
}

impl RuledOut {
    /// Gives the search's best layout that was not allowed, if it beats the `chosen` one by more
    /// than noise, and today's by enough to act on.
    fn new(search: &Search, finalists: &PricedRun, chosen: Pricing) -> Option<Self> {
        let best = search.ruled_out.as_ref()?;
        let saves_more = *best.savings.get(&chosen.layout.name)?;
        let chosen_cost = chosen.twelve_months();
        let saving_over_today = finalists.today().twelve_months() - chosen_cost + saves_more;

        let is_worth_telling =
            saves_more > NEGLIGIBLE * chosen_cost && saving_over_today >= finalists.least_saving();
        is_worth_telling.then(|| Self {
            name: best.name.clone(),
            needs: best.needs.clone(),
            saves_more,
        })
    }
}
