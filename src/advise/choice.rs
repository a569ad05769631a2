//! Chooses among the finalists: the simplest of those that cannot be told from the cheapest.

use super::vetting::Step;
use crate::pricing::{NARROW, NEGLIGIBLE, Pricing, Rates};

/// The finalists, today's layout first, as priced in the run and in each variant of it.
pub struct Finalists<'a> {
    pub layouts: &'a [Pricing<'a>],
    pub variants: Vec<&'a [Pricing<'a>]>,
}

impl Finalists<'_> {
    /// The index of the layout to advise. It is 0 for "keep what you have".
    pub fn choose(&self) -> usize {
        let cheapest = self.cheapest();
        let today = self.cost(0);
        let least_saving = self.layouts[0].scenario.file.advice.min_saving.dollars_at(today);
        let is_worth_it = |index: usize| today - self.cost(index) >= least_saving;

        (0..self.layouts.len())
            .filter(|&index| index == 0 || is_worth_it(index))
            .filter(|&index| self.is_as_good(index, cheapest))
            .min_by(|&a, &b| {
                self.effort(a).cmp(&self.effort(b)).then(self.cost(a).total_cmp(&self.cost(b)))
            })
            .unwrap_or(0)
    }

    /// The index of the cheapest layout, or 0 if it saves no more than the model's noise.
    pub fn cheapest(&self) -> usize {
        let by_cost = |&a: &usize, &b: &usize| self.cost(a).total_cmp(&self.cost(b));
        let cheapest = (0..self.layouts.len()).min_by(by_cost).unwrap_or(0);
        if self.cost(0) - self.cost(cheapest) > NEGLIGIBLE * self.cost(0) { cheapest } else { 0 }
    }

    fn cost(&self, index: usize) -> f64 {
        self.layouts[index].twelve_months()
    }

    /// Any other layout is more change than today's, even if no setting differs.
    fn effort(&self, index: usize) -> (u32, bool) {
        let Pricing { scenario, layout: today, .. } = self.layouts[0];
        let step = Step { scenario, today, to: self.layouts[index].layout };
        (step.effort(), index > 0)
    }

    /// Whether the rates cannot tell a layout from the cheapest. Either the gap is within the model's
    /// noise, or the layout wins under some other assumption: by anything if the gap is narrow, and
    /// otherwise by at least as much as it is now expected to lose.
    fn is_as_good(&self, index: usize, cheapest: usize) -> bool {
        let gap = self.cost(index) - self.cost(cheapest);
        if gap <= NEGLIGIBLE * self.cost(index) {
            return true;
        }
        let is_narrow = gap < NARROW * self.cost(index);
        let lead_needed = if is_narrow { 0.0 } else { gap };
        self.leads(index, cheapest).any(|lead| lead >= lead_needed)
    }

    /// How much less a layout costs than `other`: with each rate at each end of its range, and in
    /// each variant of the run.
    fn leads(&self, index: usize, other: usize) -> impl Iterator<Item = f64> {
        let lead_at = move |rates: Rates| {
            self.layouts[other].at(rates).twelve_months()
                - self.layouts[index].at(rates).twelve_months()
        };
        let lead_in =
            move |run: &&[Pricing]| run[other].twelve_months() - run[index].twelve_months();
        let other_rates = Rates::variations(self.layouts[0].scenario).into_iter();
        other_rates.map(move |(.., rates)| lead_at(rates)).chain(self.variants.iter().map(lead_in))
    }
}
