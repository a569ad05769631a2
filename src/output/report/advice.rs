//! What `advise` adds to a report: why the others lost, and how to make and check the change.

use super::document::{Block, heading};
use super::{Grid, dollars, figure, percent};
use crate::{Advice, Outcome, RuledOut, RunnerUp, StopLoss};

/// The line on which it loses most, and the one on which it gains most.
fn reason(rival: &RunnerUp, advice: &Advice) -> String {
    let mut lines = rival.extra.lines();
    lines.sort_by(|a, b| b.1.total_cmp(&a.1));
    let ((dearer, more), (cheaper, less)) = (lines[0], lines[lines.len() - 1]);
    match rival.extra.total() {
        ..0.005 if rival.round.is_some() => "No better, within the screening's error".to_owned(),
        ..0.005 if advice.sql.is_some() => {
            "More change and risk, for a saving that the rates cannot confirm".to_owned()
        }
        ..0.005 => "It saves too little to be worth a change".to_owned(),
        _ if -less < (0.05 * more).max(0.005) => format!("{} more on {dearer}", dollars(more)),
        _ => {
            format!(
                "{} more on {dearer}, for {} less on {cheaper}",
                dollars(more),
                dollars(-less)
            )
        }
    }
}

fn runners_up(advice: &Advice) -> Grid {
    let row = |rival: &RunnerUp| {
        let stage = rival
            .round
            .map_or("final".to_owned(), |round| format!("round {round}"));
        vec![
            rival.name.clone(),
            reason(rival, advice),
            stage,
            dollars(rival.extra.total()),
        ]
    };
    Grid::new(
        3,
        &["Layout", "Why it lost", "Out in", "12 months more"],
        advice.runners_up.iter().map(row),
    )
}

fn stop_loss(limit: &StopLoss, price: f64) -> String {
    let scans = limit.share_scanned.map(|share| {
        let expected = percent(limit.expected_share_scanned);
        format!(
            ", or if queries scan over {} of partitions (expect {expected})",
            percent(share)
        )
    });
    format!(
        "Stop-loss: undo the change if upkeep in the first 30 days passes {} credits, or {} (expect {} credits){}. \
         Past that, it saves nothing.",
        figure(limit.credits),
        dollars(limit.credits * price),
        figure(limit.expected_credits),
        scans.unwrap_or_default()
    )
}

fn offer(best: &RuledOut, advice: &Advice) -> String {
    let actions: Vec<String> = best.needs.iter().map(|need| need.action()).collect();
    let settings: Vec<String> = best.needs.iter().map(|need| need.setting()).collect();
    format!(
        "If you can {}, “{}” saves about {}{} over twelve months, by the screening's estimate. To allow it, set {}.",
        actions.join(" and "),
        best.name,
        dollars(best.saves_more),
        if advice.sql.is_some() { " more" } else { "" },
        settings.join(" and ")
    )
}

/// What held the advice back: what is not known, and what is not allowed.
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
    blocks.extend(
        advice
            .ruled_out
            .iter()
            .map(|best| Block::Text(offer(best, advice))),
    );
    blocks
}

pub fn blocks(outcome: &Outcome) -> Vec<Block> {
    let Some(advice) = &outcome.summary.advice else {
        return Vec::new();
    };
    let rounds: Vec<String> = advice
        .rounds
        .iter()
        .map(|round| round.candidates.to_string())
        .collect();
    let mut blocks = vec![
        heading("The runners-up"),
        Block::Text(format!(
            "{} layouts were screened on scale models of the table, in rounds of {}, which took {} s. Then {} ran in the final. \
             Figures from a round are estimates.",
            advice.candidates,
            rounds.join(", "),
            figure(
                outcome
                    .findings
                    .search
                    .as_ref()
                    .map_or(0.0, |search| search.seconds)
            ),
            outcome.summary.layouts.len()
        )),
    ];
    blocks.extend((!advice.runners_up.is_empty()).then(|| Block::Table(runners_up(advice))));
    if let Some((sql, limit)) = advice.sql.clone().zip(advice.stop_loss) {
        blocks.extend([
            heading("How to make the change"),
            Block::Code("Apply it", "sql", sql.apply),
            Block::Code("In the table's dbt model, if it has one", "sql", sql.dbt),
            Block::Code("Check it after 30 days", "sql", sql.check),
            Block::Text(stop_loss(&limit, outcome.scenario.spec.prices.credit.mid)),
            Block::Code("Undo it", "sql", sql.undo),
        ]);
    }
    blocks
}
