//! `quantities.json`: what a run found, before any price. A result is priced again from this.

use serde::{Deserialize, Serialize};

use crate::plan::{Plan, Variant};
use crate::pricing::{Advice, PricedRun, Search};
use crate::simulate::Quantities;

/// The physical quantities of every layout of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    /// If only a sample was simulated, it had one row in this many.
    pub sample: Option<u64>,
    pub warnings: Vec<String>,
    /// The quantities of each layout, in the scenario's order.
    pub layouts: Vec<Quantities>,
    /// Each variant of the run, with new quantities for the layouts that it bears on.
    pub variants: Vec<(Variant, Vec<Quantities>)>,
    /// How `advise` came to these layouts.
    pub search: Option<Search>,
}

impl Findings {
    /// Holds the quantities of a plain run, which has no variants and no search.
    pub fn new(plan: &Plan, warnings: Vec<String>, layouts: Vec<Quantities>) -> Self {
        Self {
            sample: plan.sample.asked(),
            warnings,
            layouts,
            variants: Vec::new(),
            search: None,
        }
    }

    /// Puts the scenario's prices on these quantities.
    pub(super) fn priced<'a>(&'a self, plan: &'a Plan) -> PricedRun<'a> {
        let mut run = PricedRun::new(plan, &self.layouts);
        for (variant, rerun) in &self.variants {
            run.add_variant(*variant, rerun);
        }
        run
    }

    /// Gives the warnings that bear on whether to follow the advice at all.
    pub(in crate::output) fn advice_warnings(
        &self,
        advice: Option<&Advice>,
        plan: &Plan,
    ) -> Vec<String> {
        let about_search = self.search.as_ref().and_then(Search::warning);
        let about_layout = advice.and_then(|advice| advice.warning(plan));
        [about_search, about_layout].into_iter().flatten().collect()
    }
}
