//! What a search comes to, at the prices of the day: the choice, why the others lost, and when to undo it.

use serde::Serialize;

use super::choice::Finalists;
use super::{Round, Search};
use crate::Plan;
use crate::base::time::DAY;
use crate::formats::snowflake::Scripts;
use crate::formats::snowflake::vetting::{Need, Step};
use crate::pricing::{Bill, NEGLIGIBLE, Pricing, threshold};

/// What [`advise`](crate::advise) recommends.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// The simplest of the layouts that cannot be told from the cheapest; or today's, if that one
    /// saves less than `advice.min_saving`.
    pub layout: String,
    /// The layouts that were priced.
    pub candidates: usize,
    /// The screening before the final run.
    pub rounds: Vec<Round>,
    /// The other finalists, and then the best of each other kind.
    pub runners_up: Vec<RunnerUp>,
    /// `None` if there is nothing to change.
    pub sql: Option<Scripts>,
    /// Likewise.
    pub stop_loss: Option<StopLoss>,
    /// The best layout that the scenario does not allow, if it would save more.
    pub ruled_out: Option<RuledOut>,
    /// What the scenario lacks, from `advice.missing`. While there is any, today's order is kept.
    pub missing: Vec<String>,
}

/// A layout that would be advised if the user could do more.
#[derive(Clone, Debug, Serialize)]
pub struct RuledOut {
    /// Its name.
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
    /// Its name.
    pub name: String,
    /// Its twelve months less the winner's.
    pub extra: Bill,
    /// The round that it went out in, whose model and prices `extra` is from. `None` for a finalist.
    pub round: Option<usize>,
}

/// What the first month should show, and the point at which the saving is gone.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StopLoss {
    /// For clustering, search optimization and rebuilds, the one-off work included.
    pub expected_credits: f64,
    /// As much more than that as would cancel the saving if it went on every month.
    pub credits: f64,
    /// Of partitions, by all queries together, once settled.
    pub expected_share_scanned: f64,
    /// The share that would cancel the saving. `None` if not even full scans would.
    pub share_scanned: Option<f64>,
}

impl Advice {
    pub(crate) fn new(search: &Search, finalists: &Finalists) -> Self {
        // A result that was not vetted keeps the choice that it was stored with.
        let index = if search.is_vetted {
            finalists.choose()
        } else {
            finalists.cheapest()
        };
        let today = finalists.layouts[0];
        let chosen = finalists.layouts[index];
        let is_change = index > 0;
        let step = Step {
            scenario: today.scenario,
            today: today.layout,
            to: chosen.layout,
        };
        let monthly_saving = (today.twelve_months() - chosen.twelve_months()) / 12.0;

        Self {
            layout: chosen.layout.name.clone(),
            candidates: search.candidates,
            rounds: search.rounds.clone(),
            runners_up: runners_up(search, finalists.layouts, chosen),
            sql: is_change.then(|| Scripts::new(step)),
            stop_loss: is_change.then(|| StopLoss::new(chosen, monthly_saving)),
            ruled_out: RuledOut::new(search, today, chosen),
            missing: today
                .scenario
                .spec
                .advice
                .missing
                .iter()
                .map(|gap| gap.0.clone())
                .collect(),
        }
    }

    /// Twelve months are priced at the rate of the run, which flatters an order that nothing keeps up.
    pub(crate) fn warning(&self, scenario: &Plan) -> Option<String> {
        let layout = scenario
            .layouts
            .iter()
            .find(|own| own.name == self.layout)?;
        let sort = layout.rebuild.as_ref().filter(|own| own.order_by.is_some());
        let is_kept_up = layout.last_key().is_some()
            || layout
                .rebuild
                .as_ref()
                .is_some_and(|own| own.schedule.recurs);
        let mut writes = scenario
            .feeds
            .iter()
            .chain(scenario.statements.iter().map(|own| &own.schedule));
        let days = (scenario.clock.end - scenario.clock.start) as f64 / DAY as f64;
        let has_order =
            sort.is_some() || scenario.sorted_by.is_some() || layout.sort_on_load.is_some();
        (has_order && !is_kept_up && days < 365.0 && writes.any(|own| own.recurs)).then(|| {
            format!(
                "nothing restores the order of `{}`, and the run shows only {} days of its decay, so a year of it may cost more \
                 than shown. Advise again with --set end=\"1 year\", or take a runner-up that clusters or sorts on a schedule",
                layout.name,
                (days * 10.0).round() / 10.0
            )
        })
    }
}

/// The other finalists and then those that went out earlier, each from the cheapest.
fn runners_up(search: &Search, finalists: &[Pricing], chosen: Pricing) -> Vec<RunnerUp> {
    let others = finalists
        .iter()
        .filter(|finalist| finalist.layout.name != chosen.layout.name);
    let mut runners_up: Vec<RunnerUp> = others
        .map(|finalist| RunnerUp {
            name: finalist.layout.name.clone(),
            extra: finalist
                .twelve_month_bill()
                .less(chosen.twelve_month_bill()),
            round: None,
        })
        .collect();
    runners_up.extend(search.beaten.iter().map(|beaten| RunnerUp {
        name: beaten.name.clone(),
        extra: beaten.extra,
        round: Some(beaten.round),
    }));
    runners_up.sort_by(|a, b| {
        let by_stage = a.round.is_some().cmp(&b.round.is_some());
        by_stage.then(a.extra.total().total_cmp(&b.extra.total()))
    });
    runners_up
}

impl RuledOut {
    /// `None` unless it beats the advice by more than noise, and today's layout by enough to act on.
    fn new(search: &Search, today: Pricing, chosen: Pricing) -> Option<Self> {
        let best = search.ruled_out.as_ref()?;
        let saves_more = *best.savings.get(&chosen.layout.name)?;
        let saving = today.twelve_months() - chosen.twelve_months() + saves_more;
        let least_saving = today
            .scenario
            .spec
            .advice
            .min_saving
            .dollars_at(today.twelve_months());
        let is_worth_telling =
            saves_more > NEGLIGIBLE * chosen.twelve_months() && saving >= least_saving;
        is_worth_telling.then(|| Self {
            name: best.name.clone(),
            needs: best.needs.clone(),
            saves_more,
        })
    }
}

impl Search {
    /// The warning for a result whose finalists were not held to `[advice]`.
    pub(crate) fn warning(&self) -> Option<String> {
        (!self.is_vetted).then(|| {
            "this advice is from clustersim 0.1.0, which assumed that you can overwrite the table, change its \
             loads and stop its jobs, and which lost the case of names. Draft and advise again before you act on it"
                .to_owned()
        })
    }
}

impl StopLoss {
    fn new(layout: Pricing, monthly_saving: f64) -> Self {
        let credits = layout.credits(layout.found.one_off + layout.found.monthly);
        let expected_credits = credits.clustering + credits.search_optimization + credits.rebuilds;

        let asked = layout.scenario.queries.iter().zip(&layout.found.queries);
        let asked = asked.filter(|(query, _)| query.recurs);
        let (scanned, total) = asked.fold((0.0, 0.0), |sums, (query, scans)| {
            let own = scans.settled;
            (
                sums.0 + query.per_day * own.partitions,
                sums.1 + query.per_day * own.partitions_total,
            )
        });
        let share = if total > 0.0 { scanned / total } else { 0.0 };
        // With this share of what it now prunes read as well.
        let pays = |unpruned: f64| {
            let mut found = layout.found.clone();
            for own in found.queries.iter_mut().map(|scans| &mut scans.settled) {
                let all = if own.share() > 0.0 {
                    own.bytes / own.share()
                } else {
                    layout.found.live_bytes
                };
                own.bytes += unpruned * (all - own.bytes);
            }
            Pricing {
                found: &found,
                ..layout
            }
            .monthly()
                - layout.monthly()
                < monthly_saving
        };
        Self {
            expected_credits,
            credits: expected_credits + monthly_saving / layout.rates.credit.max(f64::MIN_POSITIVE),
            expected_share_scanned: share,
            share_scanned: (!pays(1.0))
                .then(|| share + (1.0 - share) * threshold(1.0, |own| !pays(own))),
        }
    }
}
