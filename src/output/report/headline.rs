//! The few large figures that stand under the decision.

use super::document::Figure;
use crate::base::text::{HALF_CENT, dollar_range, dollars, grouped};
use crate::formats::tariff::tariff_of;
use crate::{Estimate, LayoutSummary, Outcome};

/// Further off than this, a date says less than "never".
const LONGEST_PAYBACK_DAYS: f64 = 36_500.0;

/// Gives what today's layout costs if it is kept, and otherwise what the change saves.
pub fn figures(outcome: &Outcome) -> Vec<Figure> {
    let chosen = outcome.chosen();
    if outcome.keeps_today() {
        return vec![
            amount("A month", chosen.dollars.monthly),
            amount("Twelve months", chosen.dollars.twelve_months),
        ];
    }

    let saving = chosen.saving;
    let plan = &outcome.plan;
    let mut figures = vec![signed_amount(
        saving.monthly_cash,
        "Cash saved a month",
        "Extra spend a month",
    )];
    if !tariff_of(plan).queries_cost_cash(plan) {
        figures.push(signed_amount(
            saving.monthly_capacity,
            "Capacity freed a month",
            "Extra capacity a month",
        ));
    }
    figures.extend([
        signed_amount(negated(saving.one_off), "One-off cost", "One-off saving"),
        payback(outcome, chosen),
        signed_amount(
            saving.twelve_months,
            "Saved in twelve months",
            "Lost in twelve months",
        ),
    ]);
    figures
}

/// Turns a range of savings into one of costs, or back.
pub fn negated(range: Estimate) -> Estimate {
    Estimate {
        low: -range.high,
        mid: -range.mid,
        high: -range.low,
    }
}

/// Shows some dollars, with their range unless it is too narrow to print.
fn amount(label: &'static str, range: Estimate) -> Figure {
    let note = if range.high - range.low < HALF_CENT {
        String::new()
    } else {
        dollar_range(range.low, range.high)
    };
    Figure {
        label,
        value: dollars(range.mid),
        note,
    }
}

/// Shows some dollars without their sign, which chooses the label instead.
fn signed_amount(range: Estimate, if_positive: &'static str, if_negative: &'static str) -> Figure {
    if range.mid > -HALF_CENT {
        amount(if_positive, range)
    } else {
        amount(if_negative, negated(range))
    }
}

/// Shows the date on which a layout has paid for its one-off cost.
pub fn payback(outcome: &Outcome, layout: &LayoutSummary) -> Figure {
    let figure = |value: &str, note: &str| Figure {
        label: "Pays back",
        value: value.to_owned(),
        note: note.to_owned(),
    };
    let within_reach = |days: Option<f64>| days.filter(|&days| days < LONGEST_PAYBACK_DAYS);
    let day_number = |days: Option<f64>| match within_reach(days) {
        Some(days) => grouped(days.ceil() as u64),
        None => "never".to_owned(),
    };

    match within_reach(layout.comparison.payback_days) {
        None => figure("never", "It saves nothing once settled"),
        Some(0.0) => figure("at once", "Nothing to recover"),
        Some(days) => {
            let expected = day_number(Some(days));
            let [soonest, latest] = layout.comparison.payback_days_range.map(day_number);
            figure(
                &outcome.date_after(layout, days),
                &format!("On day {expected} ({soonest} to {latest})"),
            )
        }
    }
}
