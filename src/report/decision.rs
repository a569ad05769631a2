//! The top of the report: the decision in a sentence, and the figures behind it.

use super::document::{Block, Figure};
use super::{advice, dollars, grouped};
use crate::advise::Search;
use crate::time::{self, DAY};
use crate::{Estimate, LayoutSummary, Outcome, Recommendation};

/// Further off than this, a date says less than "never".
const LONGEST_PAYBACK_DAYS: f64 = 36_500.0;

impl Outcome {
    /// The name of the layout to take.
    fn choice(&self) -> &str {
        self.summary.advice.as_ref().map_or(&self.summary.verdict.best, |advice| &advice.layout)
    }

    /// The layout to hold against today's, with its index: the one that is advised, or else the
    /// cheapest of the others. One that can be bought comes first.
    pub(super) fn challenger(&self) -> Option<(usize, &LayoutSummary)> {
        let cost = |layout: &LayoutSummary| layout.dollars.twelve_months.mid;
        let rivals = self.summary.layouts.iter().enumerate().skip(1);
        let chosen = rivals.clone().find(|(_, layout)| layout.name == self.choice());
        chosen.or_else(|| {
            rivals.min_by(|(_, a), (_, b)| {
                b.can_be_bought.cmp(&a.can_be_bought).then(cost(a).total_cmp(&cost(b)))
            })
        })
    }

    /// A layout's name in a chart.
    pub(super) fn label(&self, index: usize) -> String {
        let layout = &self.summary.layouts[index];
        match index {
            0 => format!("{} (today)", layout.name),
            _ if !layout.can_be_bought => format!("{} *", layout.name),
            _ => layout.name.clone(),
        }
    }

    /// Counted from the scenario's start, or from the layout's last new key or one-off sort.
    pub(super) fn date_after(&self, layout: &LayoutSummary, days: f64) -> String {
        let own = self.scenario.layouts.iter().filter(|own| own.name == layout.name);
        let changes = own.flat_map(|own| {
            let once = own.rebuild.iter().filter(|own| !own.schedule.recurs);
            let sorts = once.flat_map(|own| own.schedule.firings().map(|(at, _)| at));
            sorts.chain(own.rekeys.iter().map(|(at, _)| *at))
        });
        let from = changes.fold(self.scenario.clock.start, i64::max);
        let instant = from.saturating_add((days * DAY as f64) as i64);
        time::datetime(instant).strftime("%-d %b %Y").to_string()
    }
}

fn between(range: Estimate) -> String {
    format!("{} to {}", dollars(range.low), dollars(range.high))
}

fn negated(range: Estimate) -> Estimate {
    Estimate { low: -range.high, mid: -range.mid, high: -range.low }
}

fn cost(label: &'static str, range: Estimate) -> Figure {
    let note = if range.high - range.low < 0.005 { String::new() } else { between(range) };
    Figure { label, value: dollars(range.mid), note }
}

/// A saving, or if it is negative, a cost.
fn amount(saving: Estimate, labels: [&'static str; 2]) -> Figure {
    let (label, range) =
        if saving.mid > -0.005 { (labels[0], saving) } else { (labels[1], negated(saving)) };
    cost(label, range)
}

fn payback(outcome: &Outcome, layout: &LayoutSummary) -> Figure {
    let days = |days: Option<f64>| days.filter(|&days| days < LONGEST_PAYBACK_DAYS);
    let [soonest, latest] = layout.comparison.payback_days_range.map(days);
    let (value, note) = match days(layout.comparison.payback_days) {
        None => ("never".to_owned(), "It saves nothing once settled".to_owned()),
        Some(0.0) => ("at once".to_owned(), "Nothing to recover".to_owned()),
        Some(days) => {
            let day =
                |days: Option<f64>| days.map_or("never".into(), |own| grouped(own.ceil() as u64));
            let [mid, soonest, latest] = [Some(days), soonest, latest].map(day);
            (outcome.date_after(layout, days), format!("On day {mid} ({soonest} to {latest})"))
        }
    };
    Figure { label: "Pays back", value, note }
}

/// The decision in a sentence.
pub fn sentence(outcome: &Outcome) -> String {
    let today = &outcome.summary.layouts[0];
    let runs = format!(
        "{} a month ({})",
        dollars(today.dollars.monthly.mid),
        between(today.dollars.monthly)
    );
    let has_gaps = outcome.summary.advice.as_ref().is_some_and(|advice| !advice.missing.is_empty());
    if has_gaps && outcome.choice() == today.name {
        return format!(
            "Keep what you have for now: “{}” costs {runs}, and too little is known of what reads the table to change its order.",
            today.name
        );
    }
    let Some((_, rival)) = outcome.challenger().filter(|(_, rival)| rival.can_be_bought) else {
        return match outcome.summary.advice {
            Some(_) => format!(
                "Keep what you have: “{}” costs {runs}, and no other layout that is allowed does better.",
                today.name
            ),
            None => format!(
                "“{}” costs {runs}. No other layout that can be bought was tried.",
                today.name
            ),
        };
    };
    let (saving, is_close) =
        (rival.saving, outcome.summary.verdict.outcome == Recommendation::TooClose);
    if outcome.choice() == today.name {
        let gap = match saving.twelve_months.mid {
            loss @ ..=0.0 => format!("would cost {} more", dollars(-loss)),
            gain if saving.twelve_months.low < 0.0 => format!(
                "would save {}, but could lose {}",
                dollars(gain),
                dollars(-saving.twelve_months.low)
            ),
            gain => format!("would save only {}", dollars(gain)),
        };
        let close = if is_close { ", though it is close" } else { "" };
        return format!(
            "Keep what you have{close}: “{}” costs {runs}, and the best alternative, “{}”, {gap} over twelve months.",
            today.name, rival.name
        );
    }
    let monthly = match saving.monthly {
        gain if gain.mid >= 0.0 => {
            format!("saves {} a month against today ({})", dollars(gain.mid), between(gain))
        }
        loss => format!(
            "costs {} a month more than today ({})",
            dollars(-loss.mid),
            between(negated(loss))
        ),
    };
    let once = match saving.one_off.mid {
        outlay @ ..=-0.005 => format!(
            ", costs {} once, and pays back on {}",
            dollars(-outlay),
            payback(outcome, rival).value
        ),
        gain @ 0.005.. => format!(", and saves {} once", dollars(gain)),
        _ => ", with no one-off cost".to_owned(),
    };
    let is_cheapest = rival.name == outcome.summary.verdict.best;
    let opening = if is_close && is_cheapest {
        "Too close to call, but the cheapest is"
    } else {
        "Change to"
    };
    format!("{opening} “{}”: it {monthly}{once}.", rival.name)
}

fn figures(outcome: &Outcome, chosen: &LayoutSummary) -> Vec<Figure> {
    if chosen.name == outcome.summary.layouts[0].name {
        return vec![
            cost("A month", chosen.dollars.monthly),
            cost("Twelve months", chosen.dollars.twelve_months),
        ];
    }
    let saving = chosen.saving;
    let capacity =
        amount(saving.monthly_capacity, ["Capacity freed a month", "Extra capacity a month"]);
    let is_shared = !outcome.scenario.file.warehouse.dedicated;
    [amount(saving.monthly_cash, ["Cash saved a month", "Extra spend a month"])]
        .into_iter()
        .chain(is_shared.then_some(capacity))
        .chain([
            amount(negated(saving.one_off), ["One-off cost", "One-off saving"]),
            payback(outcome, chosen),
            amount(saving.twelve_months, ["Saved in twelve months", "Lost in twelve months"]),
        ])
        .collect()
}

/// The saving, with cash apart from capacity.
pub fn cash_and_capacity(outcome: &Outcome) -> Option<String> {
    let (_, chosen) = outcome.challenger().filter(|(_, own)| own.name == outcome.choice())?;
    if outcome.scenario.file.warehouse.dedicated {
        return Some(
            "The warehouse serves only these queries, so all of the saving is cash.".to_owned(),
        );
    }
    let [cash, capacity] = [chosen.saving.monthly_cash.mid, chosen.saving.monthly_capacity.mid];
    Some(format!(
        "Each month the bill {} by {}, and queries {} {} of warehouse time. That time is capacity: \
         it reaches the bill only if the shared warehouse changes its hours or its size.",
        if cash < 0.0 { "rises" } else { "falls" },
        dollars(cash.abs()),
        if capacity < 0.0 { "take another" } else { "free" },
        dollars(capacity.abs())
    ))
}

/// Each query that the chosen layout slows.
pub fn regressions(outcome: &Outcome) -> Vec<String> {
    let layouts = &outcome.summary.layouts;
    let chosen = layouts.iter().filter(|own| own.name == outcome.choice());
    let pairs = chosen.flat_map(|own| own.queries.iter().zip(&layouts[0].queries));
    let slower = pairs.filter(|(own, today)| own.is_slower_than(today)).map(|(own, today)| {
        let (from, to) = (today.settled_seconds, own.settled_seconds);
        format!("The query “{}” gets slower: from {from:.2} to {to:.2} seconds.", own.name)
    });
    slower.collect()
}

pub fn blocks(outcome: &Outcome) -> Vec<Block> {
    let summary = &outcome.summary;
    let chosen = summary.layouts.iter().find(|own| own.name == outcome.choice());
    // These bear on whether to act at all, so they stand beside the decision.
    let mut urgent = Vec::from_iter(outcome.findings.search.as_ref().and_then(Search::warning));
    urgent.extend(summary.advice.as_ref().and_then(|advice| advice.warning(&outcome.scenario)));
    let others = match summary.warnings.len() - urgent.len() {
        0 => None,
        1 => Some("See also the warning near the end.".to_owned()),
        count => Some(format!("See also the {count} warnings near the end.")),
    };
    let warnings = urgent.iter().map(|warning| format!("Warning: {warning}.")).chain(others);
    let over_budget = summary.over_budget.iter().map(|excess| format!("Over budget: {excess}."));
    let cautions = regressions(outcome).into_iter().chain(over_budget).chain(warnings);
    [
        Block::Lead(sentence(outcome)),
        Block::Figures(figures(outcome, chosen.unwrap_or(&summary.layouts[0]))),
    ]
    .into_iter()
    .chain(cash_and_capacity(outcome).map(Block::Text))
    .chain(advice::limits(outcome))
    .chain([Block::Cautions(cautions.collect())])
    .collect()
}
