//! All the layouts of a run, priced, and the other ways in which they might have been.

use super::Pricing;
use crate::formats::tariff::{MovedRate, Rates};
use crate::plan::{Plan, Variant};
use crate::simulate::Quantities;

/// A run's layouts at the middle rates, with the two sources of doubt about them: the rates may be
/// wrong, and another seed or another service might have done other work.
pub struct PricedRun<'a> {
    pub plan: &'a Plan,
    /// The layouts in the scenario's order, so today's comes first.
    pub layouts: Vec<Pricing<'a>>,
    /// Every way of moving one rate to an end of its range.
    pub moved_rates: Vec<MovedRate>,
    pub variants: Vec<PricedVariant<'a>>,
}

/// The same layouts, as they fared when the run was repeated with one change.
pub struct PricedVariant<'a> {
    pub variant: Variant,
    pub layouts: Vec<Pricing<'a>>,
}

impl<'a> PricedRun<'a> {
    /// Prices the quantities of each of the scenario's layouts.
    pub fn new(plan: &'a Plan, quantities: &'a [Quantities]) -> Self {
        let layouts = plan.layouts.iter().zip(quantities);
        Self {
            plan,
            layouts: layouts
                .map(|(layout, quantities)| Pricing::new(plan, layout, quantities))
                .collect(),
            moved_rates: Rates::variations(plan),
            variants: Vec::new(),
        }
    }

    /// Adds a variant of the run. `rerun` holds only the layouts that the variant bears on, and
    /// the others keep the quantities that they had.
    pub fn add_variant(&mut self, variant: Variant, rerun: &'a [Quantities]) {
        let reprice = |usual: &Pricing<'a>| {
            let name = &usual.quantities.name;
            let varied = rerun.iter().find(|quantities| quantities.name == *name);
            usual.with_quantities(varied.unwrap_or(usual.quantities))
        };
        let layouts = self.layouts.iter().map(reprice).collect();
        self.variants.push(PricedVariant { variant, layouts });
    }

    /// The layout that the table has now, which the others are held against.
    pub fn today(&self) -> Pricing<'a> {
        self.layouts[0]
    }
}
