//! Opens a result folder, and prices it again.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::folder::{MANIFEST, QUANTITIES};
use super::{FORMAT, Findings, Manifest};
use crate::simulate::Quantities;
use crate::spec::Override;
use crate::{Error, Outcome, Plan, Result};

/// Whether an override changes only what things cost, and so leaves every row where it was.
pub fn only_prices(setting: &Override) -> bool {
    matches!(
        setting.steps()[..],
        ["prices" | "warehouse" | "budget", ..]
            | ["layout", _, "budget", ..]
            | ["table", "compression"]
            | ["advice", "min_saving", ..]
            | ["query", _, "per_day" | "fixed_time" | "scan_rate"]
    )
}

impl Outcome {
    /// Opens a result folder. `overrides` re-price it; any that would change the simulation is refused.
    pub fn read(folder: impl AsRef<Path>, overrides: &[Override]) -> Result<Self> {
        let folder = folder.as_ref();
        check_only_prices(overrides)?;
        check_format(folder)?;

        let mut manifest: Manifest = read_json(folder, MANIFEST)?;
        let findings: Findings = read_json(folder, QUANTITIES)?;

        let mut all_overrides = Override::parse_all(&manifest.overrides)?;
        all_overrides.extend_from_slice(overrides);
        manifest.overrides = Override::spell_all(&all_overrides);

        let plan = Plan::remembered(
            &manifest.source,
            manifest.scenario_file().unwrap_or("scenario"),
            &all_overrides,
            manifest.replayed.clone(),
        )?;
        let plan = plan.only(&manifest.layouts)?;
        if !are_findings_of(&plan, &findings) {
            return Err(Error::Refused(format!(
                "{QUANTITIES} and {MANIFEST} in {} are not of one run",
                folder.display()
            )));
        }
        Ok(Self::new(&plan, findings, manifest))
    }
}

fn check_only_prices(overrides: &[Override]) -> Result<()> {
    match overrides.iter().find(|setting| !only_prices(setting)) {
        None => Ok(()),
        Some(setting) => Err(Error::Refused(format!(
            "--set {setting} could change the simulation, so it needs a new run. A result can be re-priced with prices, \
             warehouse, budget, table.compression, advice.min_saving, and a query's per_day, fixed_time and scan_rate"
        ))),
    }
}

/// Refuses a result of a later format. Its manifest may have other fields, so it is read untyped.
fn check_format(folder: &Path) -> Result<()> {
    let manifest: serde_json::Value = read_json(folder, MANIFEST)?;
    if let Some(format) = manifest["format"].as_u64()
        && format > u64::from(FORMAT)
    {
        return Err(Error::Refused(format!(
            "{} has result format {format}, which needs a later clustersim",
            folder.display()
        )));
    }
    Ok(())
}

fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let path = folder.join(name);
    let parsed = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    parsed.map_err(|cause| {
        Error::Refused(format!(
            "cannot read {}: {cause}; is this the folder of a clustersim result?",
            path.display()
        ))
    })
}

/// Whether the findings have the scenario's layouts, in order, and each of its queries.
fn are_findings_of(plan: &Plan, findings: &Findings) -> bool {
    let planned_names = plan.layouts.iter().map(|layout| &layout.name);
    let found_names = findings.layouts.iter().map(|found| &found.name);
    let has_each_query = |found: &Quantities| found.queries.len() == plan.queries.len();
    let mut reruns = findings.variants.iter().flat_map(|(_, layouts)| layouts);

    !plan.layouts.is_empty()
        && planned_names.eq(found_names)
        && findings.layouts.iter().all(has_each_query)
        && reruns.all(has_each_query)
}
