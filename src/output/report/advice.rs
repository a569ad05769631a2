//! What `advise` adds to a report: why the others lost, and how to make and check the change.

use super::document::Block;
use super::grid::Grid;
use crate::base::text::{HALF_CENT, dollars, figure, percent};
use crate::pricing::Rates;
use crate::{Advice, Outcome, RuledOut, RunnerUp, Scripts, StopLoss};

/// A runner-up's gain on one cost line is mentioned if it is this share of its worst loss, or more.
const NOTABLE_GAIN: f64 = 0.05;

/// Writes the sections on the runners-up and on making the change. There are none without advice.
pub fn blocks(outcome: &Outcome) -> Vec<Block> {
    let Some(advice) = &outcome.summary.advice else {
        return Vec::new();
    };

    let mut blocks = vec![
        Block::Heading("The runners-up"),
        Block::Text(screening(outcome, advice)),
    ];
    if !advice.runners_up.is_empty() {
        blocks.push(Block::Table(runners_up(advice)));
    }
    if let Some(scripts) = &advice.sql
        && let Some(limits) = &advice.stop_loss
    {
        let dollars_a_credit = Rates::middle(&outcome.plan).credit;
        blocks.extend(how_to_change(scripts, stop_loss(limits, dollars_a_credit)));
    }
    blocks
}

/// Says how many layouts the search tried, and how long that took.
fn screening(outcome: &Outcome, advice: &Advice) -> String {
    let round_sizes: Vec<String> = advice
        .rounds
        .iter()
        .map(|round| round.candidates.to_string())
        .collect();
    let search = outcome.findings.search.as_ref();
    format!(
        "{} layouts were screened on scale models of the table, in rounds of {}, which took {} s. Then {} ran in the final. \
         Figures from a round are estimates.",
        advice.candidates,
        round_sizes.join(", "),
        figure(search.map_or(0.0, |search| search.seconds)),
        outcome.summary.layouts.len()
    )
}

fn runners_up(advice: &Advice) -> Grid {
    let mut grid = Grid::new(&["Layout", "Why it lost", "Out in"], &["12 months more"]);
    for rival in &advice.runners_up {
        let stage = match rival.round {
            Some(round) => format!("round {round}"),
            None => "final".to_owned(),
        };
        grid.add_row([
            rival.name.clone(),
            why_it_lost(rival, advice),
            stage,
            dollars(rival.extra.total()),
        ]);
    }
    grid
}

/// Names the cost line on which a runner-up loses most, and the one on which it gains most. If it
/// costs no more than the winner, this gives the rule that it lost by.
fn why_it_lost(rival: &RunnerUp, advice: &Advice) -> String {
    if rival.extra.total() < HALF_CENT {
        let rule = if rival.round.is_some() {
            "No better, within the screening's error"
        } else if advice.sql.is_some() {
            "More change and risk, for a saving that the rates cannot confirm"
        } else {
            "It saves too little to be worth a change"
        };
        return rule.to_owned();
    }

    let mut lines = rival.extra.lines();
    lines.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let [(worst_line, loss), .., (best_line, least_extra)] = lines;
    let gain = -least_extra;

    let loses = format!("{} more on {worst_line}", dollars(loss));
    if gain < (NOTABLE_GAIN * loss).max(HALF_CENT) {
        loses
    } else {
        format!("{loses}, for {} less on {best_line}", dollars(gain))
    }
}

fn how_to_change(scripts: &Scripts, stop_loss: String) -> Vec<Block> {
    let sql = |title, text: &str| Block::Code {
        title: Some(title),
        language: "sql",
        text: text.to_owned(),
    };
    vec![
        Block::Heading("How to make the change"),
        sql("Apply it", &scripts.apply),
        sql("In the table's dbt model, if it has one", &scripts.dbt),
        sql("Check it after 30 days", &scripts.check),
        Block::Text(stop_loss),
        sql("Undo it", &scripts.undo),
    ]
}

/// Says at what spending, or what share scanned, the change should be undone.
fn stop_loss(limits: &StopLoss, dollars_a_credit: f64) -> String {
    let or_scans = match limits.share_scanned {
        Some(share) => format!(
            ", or if queries scan over {} of partitions (expect {})",
            percent(share),
            percent(limits.expected_share_scanned)
        ),
        None => String::new(),
    };
    format!(
        "Stop-loss: undo the change if upkeep in the first 30 days passes {} credits, or {} (expect {} credits){or_scans}. \
         Past that, it saves nothing.",
        figure(limits.credits),
        dollars(limits.credits * dollars_a_credit),
        figure(limits.expected_credits),
    )
}

/// Says what held the advice back: what is not known, and what is not allowed.
pub fn limits(outcome: &Outcome) -> Vec<Block> {
    let Some(advice) = &outcome.summary.advice else {
        return Vec::new();
    };

    let mut blocks = Vec::new();
    if !advice.missing.is_empty() {
        blocks.push(Block::Text(
            "Only layouts that keep today's order were tried, because this is missing from the scenario. \
             Add it, or make sure that it does not rely on that order, and then take its line out of advice.missing:"
                .to_owned(),
        ));
        blocks.push(Block::List(advice.missing.clone()));
    }
    if let Some(ruled_out) = &advice.ruled_out {
        blocks.push(Block::Text(offer(ruled_out, advice)));
    }
    blocks
}

/// Says what a layout that was ruled out would save, and how to allow it.
fn offer(ruled_out: &RuledOut, advice: &Advice) -> String {
    let actions: Vec<String> = ruled_out.needs.iter().map(|need| need.action()).collect();
    let settings: Vec<String> = ruled_out.needs.iter().map(|need| need.setting()).collect();
    let beyond_the_advice = if advice.sql.is_some() { " more" } else { "" };
    format!(
        "If you can {}, “{}” saves about {}{beyond_the_advice} over twelve months, by the screening's estimate. To allow it, set {}.",
        actions.join(" and "),
        ruled_out.name,
        dollars(ruled_out.saves_more),
        settings.join(" and ")
    )
}
