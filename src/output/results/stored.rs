//! Opens a result folder, and prices it again.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::Manifest;
use super::folder::{MANIFEST, QUANTITIES};
use super::summary::{FORMAT, Findings};
use crate::{Error, Outcome, Plan, Result};

/// Whether a setting leaves every row where it was.
pub fn only_prices(setting: &str) -> bool {
    let path = setting.split('=').next().unwrap_or_default();
    match path.split('.').map(str::trim).collect::<Vec<_>>()[..] {
        ["prices" | "warehouse" | "budget", ..]
        | ["layout", _, "budget", ..]
        | ["table", "compression"]
        | ["advice", "min_saving", ..] => true,
        ["query", _, field] => ["per_day", "fixed_time", "scan_rate"].contains(&field),
        _ => false,
    }
}

fn read<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let path = folder.join(name);
    let parsed = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    parsed.map_err(|cause| {
        Error::Refused(format!(
            "cannot read {}: {cause}; is this the folder of a clustersim result?",
            path.display()
        ))
    })
}

impl Outcome {
    /// Opens a result folder. `overrides` re-price it; any that would change the simulation is refused.
    pub fn read(folder: impl AsRef<Path>, overrides: &[String]) -> Result<Self> {
        let folder = folder.as_ref();
        if let Some(setting) = overrides.iter().find(|setting| !only_prices(setting)) {
            return Err(Error::Refused(format!(
                "--set {setting} could change the simulation, so it needs a new run. A result can be re-priced with prices, \
                 warehouse, budget, table.compression, advice.min_saving, and a query's per_day, fixed_time and scan_rate"
            )));
        }
        let format = read::<serde_json::Value>(folder, MANIFEST)?["format"].as_u64();
        if let Some(format) = format.filter(|&format| format > FORMAT.into()) {
            return Err(Error::Refused(format!(
                "{} has result format {format}, which needs a later clustersim",
                folder.display()
            )));
        }
        let (mut manifest, findings): (Manifest, Findings) =
            (read(folder, MANIFEST)?, read(folder, QUANTITIES)?);
        manifest.overrides.extend_from_slice(overrides);
        let path = manifest
            .inputs
            .first()
            .map_or("scenario", |input| &input.name);
        let scenario = Plan::remembered(
            &manifest.source,
            path,
            &manifest.overrides,
            manifest.replayed.clone(),
        )?
        .only(&manifest.layouts)?;
        let layouts = scenario
            .layouts
            .iter()
            .map(|layout| (&layout.name, scenario.queries.len()));
        let mut varied = findings.variants.iter().flat_map(|(_, layouts)| layouts);
        if manifest.layouts.is_empty()
            || varied.any(|found| found.queries.len() != scenario.queries.len())
            || !layouts.eq(findings
                .layouts
                .iter()
                .map(|found| (&found.name, found.queries.len())))
        {
            return Err(Error::Refused(format!(
                "{QUANTITIES} and {MANIFEST} in {} are not of one run",
                folder.display()
            )));
        }
        Ok(Self::new(&scenario, findings, manifest))
    }
}
