//! The table of how far the saving moves with each assumption.

use super::document::Block;
use super::grid::Grid;
use super::inputs::GivenFields;
use crate::base::text::{HALF_CENT, dollars};
use crate::formats::tariff::tariff_of;
use crate::pricing::Pricing;
use crate::{LayoutSummary, Outcome};

/// What a layout saves over twelve months, with one assumption at each end of its range.
struct Swing {
    assumption: &'static str,
    /// Where the assumption's value came from.
    origin: &'static str,
    /// Its range, in words.
    range: String,
    saving_at_least: f64,
    saving_at_greatest: f64,
}

impl Swing {
    /// The dollars between the savings at the two ends.
    fn width(&self) -> f64 {
        (self.saving_at_greatest - self.saving_at_least).abs()
    }
}

/// Shows the swings of the layout that is held against today's, the widest first. There is nothing
/// to show in a run of one layout.
pub fn blocks(outcome: &Outcome, given: &GivenFields) -> Vec<Block> {
    let Some(challenger) = outcome.challenger() else {
        return Vec::new();
    };
    let mut swings = swings(outcome, challenger, given);
    swings.retain(|swing| swing.width() >= HALF_CENT);
    swings.sort_by(|a, b| b.width().total_cmp(&a.width()));

    let mut grid = Grid::new(
        &["Assumption", "Source", "Range"],
        &["Saving, low end", "Saving, high end"],
    );
    for swing in swings {
        grid.add_row([
            swing.assumption.to_owned(),
            swing.origin.to_owned(),
            swing.range,
            dollars(swing.saving_at_least),
            dollars(swing.saving_at_greatest),
        ]);
    }
    vec![
        Block::Text(introduction(&outcome.summary.layouts[challenger])),
        Block::Table(grid),
    ]
}

/// Finds the swing of the number of queries, and of each of the tariff's rates.
fn swings(outcome: &Outcome, challenger: usize, given: &GivenFields) -> Vec<Swing> {
    let plan = &outcome.plan;
    let priced =
        |index: usize| Pricing::new(plan, &plan.layouts[index], &outcome.findings.layouts[index]);
    let today = priced(0);
    let rival = priced(challenger);

    let saving_with_queries = |factor: f64| {
        today.with_query_factor(factor).twelve_months()
            - rival.with_query_factor(factor).twelve_months()
    };
    let mut swings = vec![Swing {
        assumption: "Queries a day",
        origin: "given",
        range: "half to twice".to_owned(),
        saving_at_least: saving_with_queries(0.5),
        saving_at_greatest: saving_with_queries(2.0),
    }];

    let mut uncertain_rates = tariff_of(plan).uncertain_rates(plan);
    uncertain_rates.sort_by_key(|rate| rate.unit);
    for rate in uncertain_rates {
        let saving_at = |value: f64| {
            let rates = today.rates.with(&rate, value);
            today.at(rates).twelve_months() - rival.at(rates).twelve_months()
        };
        let least = rate.range.low.min(rate.range.high);
        let greatest = rate.range.low.max(rate.range.high);
        swings.push(Swing {
            assumption: rate.description,
            origin: given.origin_of_setting(rate.setting),
            range: format!("{} to {}", rate.show(least), rate.show(greatest)),
            saving_at_least: saving_at(least),
            saving_at_greatest: saving_at(greatest),
        });
    }
    swings
}

fn introduction(challenger: &LayoutSummary) -> String {
    let saving = challenger.saving.twelve_months.mid;
    let difference = if saving >= 0.0 {
        format!("{} less", dollars(saving))
    } else {
        format!("{} more", dollars(-saving))
    };
    format!(
        "Over twelve months, “{}” costs {difference} than today. Each row moves one assumption to the ends of its \
         range, and the one that matters most comes first. A negative saving is a loss.",
        challenger.name
    )
}
