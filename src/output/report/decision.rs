//! The top of the report: the decision in a sentence, and what to know before acting on it.

use super::advice;
use super::document::Block;
use super::headline::{self, negated};
use crate::base::text::{HALF_CENT, dollar_range, dollars};
use crate::formats::tariff::tariff_of;
use crate::{Estimate, LayoutSummary, Outcome, Recommendation};

/// Writes the top of the report.
pub fn blocks(outcome: &Outcome) -> Vec<Block> {
    let mut blocks = vec![
        Block::Lead(sentence(outcome)),
        Block::Figures(headline::figures(outcome)),
    ];
    if let Some(text) = cash_and_capacity(outcome) {
        blocks.push(Block::Text(text));
    }
    blocks.extend(advice::limits(outcome));
    blocks.push(Block::Cautions(cautions(outcome)));
    blocks
}

/// Gives the decision in a sentence.
pub fn sentence(outcome: &Outcome) -> String {
    if outcome.keeps_today() {
        keep_sentence(outcome)
    } else {
        change_sentence(outcome)
    }
}

fn is_too_close(outcome: &Outcome) -> bool {
    outcome.summary.verdict.outcome == Recommendation::TooClose
}

/// Writes a monthly amount with its range. `against` follows the words "a month".
fn a_month(range: Estimate, against: &str) -> String {
    format!(
        "{} a month{against} ({})",
        dollars(range.mid),
        dollar_range(range.low, range.high)
    )
}

/// Says what today's layout costs, and why no other is worth a change.
fn keep_sentence(outcome: &Outcome) -> String {
    let summary = &outcome.summary;
    let today = outcome.today();
    let today_costs = format!(
        "“{}” costs {}",
        today.name,
        a_month(today.dollars.monthly, "")
    );

    if let Some(advice) = &summary.advice
        && !advice.missing.is_empty()
    {
        return format!(
            "Keep what you have for now: {today_costs}, and too little is known of what reads the table to change its order."
        );
    }

    let challenger = outcome.challenger().map(|index| &summary.layouts[index]);
    let Some(rival) = challenger.filter(|rival| rival.can_be_bought) else {
        return if summary.advice.is_some() {
            format!(
                "Keep what you have: {today_costs}, and no other layout that is allowed does better."
            )
        } else {
            format!("{today_costs}. No other layout that can be bought was tried.")
        };
    };

    let saving = rival.saving.twelve_months.mid;
    let gap = if saving <= 0.0 {
        format!("would cost {} more", dollars(-saving))
    } else if rival.saving.twelve_months.low < 0.0 {
        let loss = -rival.saving.twelve_months.low;
        format!(
            "would save {}, but could lose {}",
            dollars(saving),
            dollars(loss)
        )
    } else {
        format!("would save only {}", dollars(saving))
    };
    let caveat = if is_too_close(outcome) {
        ", though it is close"
    } else {
        ""
    };
    format!(
        "Keep what you have{caveat}: {today_costs}, and the best alternative, “{}”, {gap} over twelve months.",
        rival.name
    )
}

/// Says what the chosen layout saves, and what it takes to get there.
fn change_sentence(outcome: &Outcome) -> String {
    let chosen = outcome.chosen();
    let is_cheapest = chosen.name == outcome.summary.verdict.best;
    let opening = if is_too_close(outcome) && is_cheapest {
        "Too close to call, but the cheapest is"
    } else {
        "Change to"
    };

    let saving = chosen.saving.monthly;
    let monthly = if saving.mid >= 0.0 {
        format!("saves {}", a_month(saving, " against today"))
    } else {
        format!("costs {}", a_month(negated(saving), " more than today"))
    };
    let one_off = one_off_clause(outcome, chosen);
    format!("{opening} “{}”: it {monthly}, {one_off}.", chosen.name)
}

fn one_off_clause(outcome: &Outcome, chosen: &LayoutSummary) -> String {
    let saving = chosen.saving.one_off.mid;
    if saving <= -HALF_CENT {
        let date = headline::payback(outcome, chosen).value;
        format!("costs {} once, and pays back on {date}", dollars(-saving))
    } else if saving >= HALF_CENT {
        format!("and saves {} once", dollars(saving))
    } else {
        "with no one-off cost".to_owned()
    }
}

/// Says how much of a change's saving leaves the bill, and how much only frees warehouse time.
pub fn cash_and_capacity(outcome: &Outcome) -> Option<String> {
    if outcome.keeps_today() {
        return None;
    }
    let plan = &outcome.plan;
    if tariff_of(plan).queries_cost_cash(plan) {
        return Some(
            "The warehouse serves only these queries, so all of the saving is cash.".to_owned(),
        );
    }

    let saving = outcome.chosen().saving;
    let cash = saving.monthly_cash.mid;
    let capacity = saving.monthly_capacity.mid;
    let bill_moves = if cash < 0.0 { "rises" } else { "falls" };
    let queries_move = if capacity < 0.0 {
        "take another"
    } else {
        "free"
    };
    Some(format!(
        "Each month the bill {bill_moves} by {}, and queries {queries_move} {} of warehouse time. That time is capacity: \
         it reaches the bill only if the shared warehouse changes its hours or its size.",
        dollars(cash.abs()),
        dollars(capacity.abs())
    ))
}

/// Gives a sentence for each query that the chosen layout slows.
pub fn regressions(outcome: &Outcome) -> Vec<String> {
    let mut sentences = Vec::new();
    for (after, before) in outcome
        .chosen()
        .queries
        .iter()
        .zip(&outcome.today().queries)
    {
        if after.is_slower_than(before) {
            sentences.push(format!(
                "The query “{}” gets slower: from {:.2} to {:.2} seconds.",
                after.name, before.settled_seconds, after.settled_seconds
            ));
        }
    }
    sentences
}

/// Lists what bears on whether to act at all, and points to the lesser warnings.
fn cautions(outcome: &Outcome) -> Vec<String> {
    let summary = &outcome.summary;
    let mut cautions = regressions(outcome);
    for excess in &summary.over_budget {
        cautions.push(format!("Over budget: {excess}."));
    }

    let urgent = outcome
        .findings
        .advice_warnings(summary.advice.as_ref(), &outcome.plan);
    for warning in &urgent {
        cautions.push(format!("Warning: {warning}."));
    }
    match summary.warnings.len() - urgent.len() {
        0 => {}
        1 => cautions.push("See also the warning near the end.".to_owned()),
        count => cautions.push(format!("See also the {count} warnings near the end.")),
    }
    cautions
}
