//! A finished run, and the files that follow from it alone.

use super::folder::{self, Folder};
use super::{Findings, Manifest, Summary};
use crate::{Error, Plan, Result};

/// A finished run. It prints as the comparison that the command shows.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What it found.
    pub summary: Summary,
    /// What went into it.
    pub manifest: Manifest,
    /// The scenario with all its rows, even if the run was of a sample.
    pub(crate) plan: Plan,
    /// The quantities that the summary was priced from.
    pub(crate) findings: Findings,
}

impl Outcome {
    /// Prices the findings of a run of `plan`.
    pub(crate) fn new(plan: &Plan, findings: Findings, manifest: Manifest) -> Self {
        let whole = plan.whole().clone();
        Self {
            summary: Summary::new(&whole, &findings),
            manifest,
            plan: whole,
            findings,
        }
    }

    /// Fails if a layout exceeds one of the scenario's budgets.
    pub fn check_budgets(&self) -> Result<()> {
        if self.summary.over_budget.is_empty() {
            Ok(())
        } else {
            Err(Error::OverBudget(self.summary.over_budget.clone()))
        }
    }

    /// Writes every file of a result but its Parquet tables.
    pub(crate) fn write(&self, folder: &Folder) -> Result<()> {
        folder.write_json(folder::SUMMARY, &self.summary)?;
        folder.write_text(folder::SUMMARY_CSV, &self.summary.to_csv())?;
        folder.write_text(folder::REPORT, &self.to_html())?;
        let quantities = serde_json::json!(self.findings).to_string();
        folder.write_text(folder::QUANTITIES, &quantities)?;
        folder.write_json(folder::MANIFEST, &self.manifest)
    }
}
