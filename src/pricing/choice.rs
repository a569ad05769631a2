//! Chooses among a search's finalists, which are the layouts of its last run. Each is known by its
//! index, and index 0 is today's layout, so choosing it means "keep what you have".

use super::{NARROW, NEGLIGIBLE, PricedRun, Pricing};
use crate::formats::snowflake::vetting::Step;

impl<'a> PricedRun<'a> {
    /// Chooses the layout to advise: the simplest of those that cannot be told from the cheapest,
    /// and that save enough to be worth a change.
    pub(super) fn simplest_good_layout(&self) -> usize {
        let cheapest = self.cheapest_layout();
        let least_saving = self.least_saving();
        let is_worth_it = |index: usize| self.cost(0) - self.cost(index) >= least_saving;

        // Any other layout is more change than today's, even if no setting differs.
        let effort = |index: usize| (self.step_to(index).effort(), index > 0);
        let by_effort_then_cost = |&a: &usize, &b: &usize| {
            let by_effort = effort(a).cmp(&effort(b));
            by_effort.then(self.cost(a).total_cmp(&self.cost(b)))
        };

        (0..self.layouts.len())
            .filter(|&index| index == 0 || is_worth_it(index))
            .filter(|&index| self.is_as_good(index, cheapest))
            .min_by(by_effort_then_cost)
            .unwrap_or(0)
    }

    /// Finds the cheapest layout. That is today's, unless another saves more than the model's noise.
    pub(super) fn cheapest_layout(&self) -> usize {
        let cheapest = (0..self.layouts.len())
            .min_by(|&a, &b| self.cost(a).total_cmp(&self.cost(b)))
            .expect("a run has a layout");
        let saving = self.cost(0) - self.cost(cheapest);
        if saving > NEGLIGIBLE * self.cost(0) {
            cheapest
        } else {
            0
        }
    }

    /// The dollars that a change must save over twelve months, by `advice.min_saving`.
    pub(super) fn least_saving(&self) -> f64 {
        self.plan.spec.advice.min_saving.dollars_at(self.cost(0))
    }

    /// The change from today's layout to this one.
    pub(super) fn step_to(&self, index: usize) -> Step<'a> {
        Step {
            plan: self.plan,
            today: self.today().layout,
            to: self.layouts[index].layout,
        }
    }

    /// The dollars that a layout costs over twelve months.
    fn cost(&self, index: usize) -> f64 {
        self.layouts[index].twelve_months()
    }

    /// Whether the rates cannot tell a layout from the cheapest. Either the gap is within the
    /// model's noise, or the layout wins under some other assumption: by anything if the gap is
    /// narrow, and otherwise by at least as much as it is now expected to lose.
    fn is_as_good(&self, index: usize, cheapest: usize) -> bool {
        let gap = self.cost(index) - self.cost(cheapest);
        if gap <= NEGLIGIBLE * self.cost(index) {
            return true;
        }
        let is_narrow = gap < NARROW * self.cost(index);
        let lead_needed = if is_narrow { 0.0 } else { gap };

        let wins = |layout: Pricing, rival: Pricing| {
            rival.twelve_months() - layout.twelve_months() >= lead_needed
        };
        let wins_at_other_rates = self.moved_rates.iter().any(|moved| {
            wins(
                self.layouts[index].at(moved.rates),
                self.layouts[cheapest].at(moved.rates),
            )
        });
        let mut variants = self.variants.iter();
        wins_at_other_rates
            || variants.any(|variant| wins(variant.layouts[index], variant.layouts[cheapest]))
    }
}
