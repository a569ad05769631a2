//! Chooses among the finalists: the simplest of those that cannot be told from the cheapest.

use crate::formats::snowflake::vetting::Step;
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
        let least_saving = self.layouts[0]
            .scenario
            .spec
            .advice
            .min_saving
            .dollars_at(today);
        let is_worth_it = |index: usize| today - self.cost(index) >= least_saving;

        (0..self.layouts.len())
            .filter(|&index| index == 0 || is_worth_it(index))
            .filter(|&index| self.is_as_good(index, cheapest))
            .min_by(|&a, &b| {
                self.effort(a)
                    .cmp(&self.effort(b))
                    .then(self.cost(a).total_cmp(&self.cost(b)))
            })
            .unwrap_or(0)
    }

    /// The index of the cheapest layout, or 0 if it saves no more than the model's noise.
    pub fn cheapest(&self) -> usize {
        let by_cost = |&a: &usize, &b: &usize| self.cost(a).total_cmp(&self.cost(b));
        let cheapest = (0..self.layouts.len()).min_by(by_cost).unwrap_or(0);
        if self.cost(0) - self.cost(cheapest) > NEGLIGIBLE * self.cost(0) {
            cheapest
        } else {
            0
        }
    }

    fn cost(&self, index: usize) -> f64 {
        self.layouts[index].twelve_months()
    }

    /// Any other layout is more change than today's, even if no setting differs.
    fn effort(&self, index: usize) -> (u32, bool) {
        let Pricing {
            scenario,
            layout: today,
            ..
        } = self.layouts[0];
        let step = Step {
            scenario,
            today,
            to: self.layouts[index].layout,
        };
        (step.effort(), index > 0)
    }

    /// This is the verdict's rule for "too close": the gap is within the model's noise, or it is
    /// narrow, and one rate at an end of its range or one variant of the run closes it.
    fn is_as_good(&self, index: usize, cheapest: usize) -> bool {
        let gap =
            (self.cost(index) - self.cost(cheapest)) / self.cost(index).max(f64::MIN_POSITIVE);
        if gap <= NEGLIGIBLE {
            return true;
        }
        let wins_at = |rates: Rates| {
            self.layouts[index].at(rates).twelve_months()
                <= self.layouts[cheapest].at(rates).twelve_months()
        };
        let wins_in =
            |run: &&[Pricing]| run[index].twelve_months() <= run[cheapest].twelve_months();
        let mut other_rates = Rates::variations(self.layouts[0].scenario).into_iter();
        gap < NARROW
            && (other_rates.any(|(.., rates)| wins_at(rates)) || self.variants.iter().any(wins_in))
    }
}
