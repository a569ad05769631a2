//! `summary.json`: each layout's quantities, what they cost, and which layout to take.

use serde::Serialize;

use super::{FORMAT, Findings, LayoutSummary};
use crate::plan::Plan;
use crate::pricing::{Advice, Recommendation, Verdict};

const HOLDS_REAL_VALUES: &str = "rows were replayed, so this result's Parquet files and its manifest hold real \
    values, such as the bounds of partitions. Share those only as you would share the rows";

/// What a run found, and what that costs.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The version of this format.
    pub format: u32,
    /// The scenario's name.
    pub scenario: String,
    /// Whether every row was simulated.
    pub exact: bool,
    /// If only a sample was simulated, it had one row in this many.
    pub sample: Option<u64>,
    /// What limits how far the result can be trusted.
    pub warnings: Vec<String>,
    /// The layouts, in the scenario's order. The first is the baseline.
    pub layouts: Vec<LayoutSummary>,
    /// Which layout is the cheapest, and how sure that is.
    pub verdict: Verdict,
    /// A message for each budget that a layout exceeds.
    pub over_budget: Vec<String>,
    /// What to do, if the result is from [`advise`](crate::advise).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<Advice>,
}

impl Summary {
    /// Prices a run's findings, and judges its layouts.
    pub(crate) fn new(plan: &Plan, findings: &Findings) -> Self {
        let run = findings.priced(plan);
        let mut layouts = Vec::new();
        let mut over_budget = Vec::new();
        for (index, pricing) in run.layouts.iter().enumerate() {
            let layout = LayoutSummary::new(&run, index);
            over_budget.extend(layout.exceeded_budgets(pricing.layout));
            layouts.push(layout);
        }

        let mut verdict = Verdict::new(&run);
        let advice = findings
            .search
            .as_ref()
            .map(|search| Advice::new(search, &run));
        // A search always finds something that comes close, and the advice has weighed that already.
        if let Some(advice) = &advice
            && advice.layout == layouts[0].name
        {
            verdict.outcome = Recommendation::Keep;
        }

        let mut warnings = findings.advice_warnings(advice.as_ref(), plan);
        warnings.extend_from_slice(&findings.warnings);
        if plan.replayed.is_some() {
            warnings.push(HOLDS_REAL_VALUES.to_owned());
        }

        Self {
            format: FORMAT,
            scenario: plan.name().to_owned(),
            exact: findings.sample.is_none(),
            sample: findings.sample,
            warnings,
            layouts,
            verdict,
            over_budget,
            advice,
        }
    }
}
