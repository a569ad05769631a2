//! What a search comes to, at the prices of the day: the choice, why the others lost, and when to undo it.

use serde::Serialize;

use super::search::{Round, Search};
use super::sql::Scripts;
use crate::Scenario;
use crate::pricing::{Bill, NEGLIGIBLE, Pricing, Verdict, threshold};
use crate::time::DAY;

/// What [`advise`](crate::advise) recommends.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// The cheapest layout; or today's, if that saves under 1%.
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
    pub(crate) fn new(search: &Search, layouts: &[Pricing], verdict: &Verdict) -> Self {
        let today = layouts[0];
        let saving = |layout: Pricing| today.twelve_months() - layout.twelve_months();
        let best = layouts.iter().copied().find(|own| own.layout.name == verdict.best);
        let change = best.filter(|&best| saving(best) > NEGLIGIBLE * today.twelve_months());
        let chosen = change.unwrap_or(today);

        let others = layouts.iter().filter(|own| own.layout.name != chosen.layout.name);
        let finalists = others.map(|own| RunnerUp {
            name: own.layout.name.clone(),
            extra: own.twelve_month_bill().less(chosen.twelve_month_bill()),
            round: None,
        });
        let beaten = search.beaten.iter().cloned();
        let mut runners_up: Vec<RunnerUp> = finalists
            .chain(beaten.map(|own| RunnerUp {
                name: own.name,
                extra: own.extra,
                round: Some(own.round),
            }))
            .collect();
        runners_up.sort_by(|a, b| {
            (a.round.is_some().cmp(&b.round.is_some()))
                .then(a.extra.total().total_cmp(&b.extra.total()))
        });
        Self {
            layout: chosen.layout.name.clone(),
            candidates: search.candidates,
            rounds: search.rounds.clone(),
            runners_up,
            sql: change.map(|own| Scripts::new(own.scenario, today.layout, own.layout)),
            stop_loss: change.map(|own| StopLoss::new(own, saving(own) / 12.0)),
        }
    }

    /// Twelve months are priced at the rate of the run, which flatters an order that nothing keeps up.
    pub(crate) fn warning(&self, scenario: &Scenario) -> Option<String> {
        let layout = scenario.layouts.iter().find(|own| own.name == self.layout)?;
        let sort = layout.rebuild.as_ref().filter(|own| own.order_by.is_some());
        let is_kept_up = layout.last_key().is_some()
            || layout.rebuild.as_ref().is_some_and(|own| own.schedule.recurs);
        let mut writes =
            scenario.feeds.iter().chain(scenario.statements.iter().map(|own| &own.schedule));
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

impl StopLoss {
    fn new(layout: Pricing, monthly_saving: f64) -> Self {
        let credits = layout.credits(layout.found.one_off + layout.found.monthly);
        let expected_credits = credits.clustering + credits.search_optimization + credits.rebuilds;

        let asked = layout.scenario.queries.iter().zip(&layout.found.queries);
        let asked = asked.filter(|(query, _)| query.recurs);
        let (scanned, total) = asked.fold((0.0, 0.0), |sums, (query, scans)| {
            let own = scans.settled;
            (sums.0 + query.per_day * own.partitions, sums.1 + query.per_day * own.partitions_total)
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
            Pricing { found: &found, ..layout }.monthly() - layout.monthly() < monthly_saving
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
