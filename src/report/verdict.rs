//! The verdict, in sentences.

use super::assumptions::rate;
use super::{dollars, figure};
use crate::{Flip, LayoutSummary, Recommendation, Rerun, Summary, Verdict};

/// What the star beside a layout's name means.
pub fn footnote(summary: &Summary) -> Option<String> {
    (summary.layouts.iter().any(|layout| !layout.can_be_bought))
        .then(|| "* Needs another service than the table has, so it cannot be bought.".to_owned())
}

pub fn lines(summary: &Summary) -> Vec<String> {
    let (layouts, verdict) = (&summary.layouts, &summary.verdict);
    let mut lines = Vec::from_iter(footnote(summary));
    lines.extend(cheapest_key(layouts).filter(|_| summary.advice.is_none()));
    let first = &layouts[0];
    let choice = summary.advice.as_ref().map_or(&verdict.best, |advice| &advice.layout);
    let best = layouts.iter().find(|layout| layout.name == *choice).unwrap_or(first);
    let saving = dollars(first.dollars.twelve_months.mid - best.dollars.twelve_months.mid);
    lines.extend((layouts.len() > 1).then(|| match verdict.outcome {
        Recommendation::Keep if verdict.best != first.name => format!(
            "Verdict: keep what you have ({}). Nothing else is sure to save enough to be worth a change.",
            first.name
        ),
        Recommendation::Keep => format!(
            "Verdict: keep what you have ({}). Nothing else is cheaper over twelve months.",
            first.name
        ),
        Recommendation::TooClose if best.name == first.name => format!(
            "Verdict: too close to call. Today's layout ({}) is only just the cheapest.",
            first.name
        ),
        Recommendation::TooClose => format!(
            "Verdict: too close to call. The cheapest ({}) saves only {saving} over twelve months.",
            best.name
        ),
        Recommendation::Change => {
            let action = if first.cluster_by.is_some() && best.cluster_by.is_none() {
                "drop the key, and change"
            } else {
                "change"
            };
            format!(
                "Verdict: {action} to {}. It saves {saving} over twelve months{}.",
                best.name,
                payback(best)
            )
        }
    }));
    lines.extend(doubts(summary).iter().map(|doubt| format!("  {doubt}")));
    lines
}

/// What would make another layout the cheapest.
pub fn doubts(Summary { layouts, verdict, .. }: &Summary) -> Vec<String> {
    if layouts.len() == 1 {
        return Vec::new();
    }
    let flips = verdict.flips.iter().map(|Flip { assumption, value, best }| {
        format!("With {assumption} at {}, the cheapest would be {best}.", rate(assumption, *value))
    });
    let firm = "No single rate, moved to an end of its range, changes which is cheapest.";
    flips
        .chain(verdict.flips.is_empty().then(|| firm.to_owned()))
        .chain(variants(verdict))
        .collect()
}

fn variants(verdict: &Verdict) -> Vec<String> {
    let (same, other): (Vec<&Rerun>, _) =
        verdict.variants.iter().partition(|rerun| rerun.best == verdict.best);
    let changed = |Rerun { variant, best, .. }: &Rerun| {
        format!("With {variant}, the cheapest would be {best}.")
    };
    let same: Vec<String> = same.iter().map(|rerun| rerun.variant.to_string()).collect();
    let unchanged =
        (!same.is_empty()).then(|| format!("The cheapest is the same with: {}.", same.join(", ")));
    other.into_iter().map(changed).chain(unchanged).collect()
}

fn payback(best: &LayoutSummary) -> String {
    match (best.comparison.payback_days, best.comparison.payback_days_range) {
        (Some(days), [Some(soonest), latest]) if days >= 1.0 => {
            format!(
                ", and pays back in {} days ({} to {})",
                figure(days),
                figure(soonest),
                latest.map_or("never".into(), figure)
            )
        }
        _ => String::new(),
    }
}

/// Compares what keys cost to keep, whatever they save.
fn cheapest_key(layouts: &[LayoutSummary]) -> Option<String> {
    let upkeep = |layout: &LayoutSummary| layout.credits.clustering + layout.owed.credits;
    let mut keyed: Vec<&LayoutSummary> = layouts
        .iter()
        .filter(|layout| layout.cluster_by.is_some() && layout.can_be_bought)
        .collect();
    keyed.sort_by(|a, b| upkeep(a).total_cmp(&upkeep(b)));
    let [cheapest, next, ..] = keyed[..] else { return None };
    let against = match upkeep(next) / upkeep(cheapest) {
        _ if upkeep(next) <= 1.01 * upkeep(cheapest) => return None,
        ratio if ratio.is_finite() => format!("{ratio:.2} times as much"),
        _ => format!("{} credits", figure(upkeep(next))),
    };
    Some(format!(
        "Cheapest key to keep: {}, at {} credits; {} costs {against}.",
        cheapest.name,
        figure(upkeep(cheapest)),
        next.name
    ))
}
