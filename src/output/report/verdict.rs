//! The verdict, in sentences.

use super::layouts::star_footnote;
use crate::base::text::{dollars, figure};
use crate::formats::tariff::tariff_of;
use crate::plan::Plan;
use crate::{Flip, LayoutSummary, Outcome, Recommendation, Verdict};

/// Two keys cost the same to keep if the dearer is within this factor of the cheaper.
const SAME_UPKEEP: f64 = 1.01;

/// Gives the lines that the terminal shows under its tables.
pub fn lines(outcome: &Outcome) -> Vec<String> {
    let layouts = &outcome.summary.layouts;
    let mut lines = Vec::from_iter(star_footnote(layouts));
    if outcome.summary.advice.is_none()
        && let Some(line) = cheapest_key(layouts)
    {
        lines.push(line);
    }
    if layouts.len() > 1 {
        lines.push(format!("Verdict: {}", recommendation(outcome)));
    }
    for doubt in doubts(outcome) {
        lines.push(format!("  {doubt}"));
    }
    lines
}

/// Says whether to change, and what that saves.
fn recommendation(outcome: &Outcome) -> String {
    let verdict = &outcome.summary.verdict;
    let today = outcome.today();
    let chosen = outcome.chosen();
    let saving = dollars(today.dollars.twelve_months.mid - chosen.dollars.twelve_months.mid);

    match verdict.outcome {
        Recommendation::Keep if verdict.best != today.name => format!(
            "keep what you have ({}). Nothing else is sure to save enough to be worth a change.",
            today.name
        ),
        Recommendation::Keep => format!(
            "keep what you have ({}). Nothing else is cheaper over twelve months.",
            today.name
        ),
        Recommendation::TooClose if chosen.name == today.name => format!(
            "too close to call. Today's layout ({}) is only just the cheapest.",
            today.name
        ),
        Recommendation::TooClose => format!(
            "too close to call. The cheapest ({}) saves only {saving} over twelve months.",
            chosen.name
        ),
        Recommendation::Change => {
            let action = if today.cluster_by.is_some() && chosen.cluster_by.is_none() {
                "drop the key, and change"
            } else {
                "change"
            };
            format!(
                "{action} to {}. It saves {saving} over twelve months{}.",
                chosen.name,
                payback_clause(chosen)
            )
        }
    }
}

/// Says when a layout pays back. It is empty if that is never, or within a day.
fn payback_clause(layout: &LayoutSummary) -> String {
    let [soonest, latest] = layout.comparison.payback_days_range;
    if let Some(days) = layout.comparison.payback_days
        && let Some(soonest) = soonest
        && days >= 1.0
    {
        format!(
            ", and pays back in {} days ({} to {})",
            figure(days),
            figure(soonest),
            latest.map_or("never".into(), figure)
        )
    } else {
        String::new()
    }
}

/// Says which rates and variants would make another layout the cheapest, or that none would.
pub fn doubts(outcome: &Outcome) -> Vec<String> {
    if outcome.summary.layouts.len() == 1 {
        return Vec::new();
    }
    let verdict = &outcome.summary.verdict;

    let mut sentences = Vec::new();
    for flip in &verdict.flips {
        sentences.push(flip_sentence(flip, &outcome.plan));
    }
    if verdict.flips.is_empty() {
        sentences.push(
            "No single rate, moved to an end of its range, changes which is cheapest.".to_owned(),
        );
    }
    sentences.extend(variant_sentences(verdict));
    sentences
}

fn flip_sentence(flip: &Flip, plan: &Plan) -> String {
    let rates = tariff_of(plan).uncertain_rates(plan);
    let rate = rates.iter().find(|rate| rate.setting == flip.assumption);
    let value = rate.map_or_else(|| flip.value.to_string(), |rate| rate.show(flip.value));
    format!(
        "With {} at {value}, the cheapest would be {}.",
        flip.assumption, flip.best
    )
}

/// Gives a sentence for each variant with another winner, and one for all the rest.
fn variant_sentences(verdict: &Verdict) -> Vec<String> {
    let mut sentences = Vec::new();
    let mut agreeing = Vec::new();
    for rerun in &verdict.variants {
        if rerun.best == verdict.best {
            agreeing.push(rerun.variant.to_string());
        } else {
            sentences.push(format!(
                "With {}, the cheapest would be {}.",
                rerun.variant, rerun.best
            ));
        }
    }
    if !agreeing.is_empty() {
        sentences.push(format!(
            "The cheapest is the same with: {}.",
            agreeing.join(", ")
        ));
    }
    sentences
}

/// Says which clustering key costs least to keep up, whatever it saves. There is nothing to say
/// with fewer than two keys, or if the two cheapest cost the same.
fn cheapest_key(layouts: &[LayoutSummary]) -> Option<String> {
    let mut keyed: Vec<&LayoutSummary> = layouts
        .iter()
        .filter(|layout| layout.cluster_by.is_some() && layout.can_be_bought)
        .collect();
    keyed.sort_by(|a, b| a.upkeep_credits().total_cmp(&b.upkeep_credits()));
    let [cheapest, next, ..] = keyed[..] else {
        return None;
    };
    if next.upkeep_credits() <= SAME_UPKEEP * cheapest.upkeep_credits() {
        return None;
    }

    let ratio = next.upkeep_credits() / cheapest.upkeep_credits();
    let next_costs = if ratio.is_finite() {
        format!("{ratio:.2} times as much")
    } else {
        format!("{} credits", figure(next.upkeep_credits()))
    };
    Some(format!(
        "Cheapest key to keep: {}, at {} credits; {} costs {next_costs}.",
        cheapest.name,
        figure(cheapest.upkeep_credits()),
        next.name
    ))
}
