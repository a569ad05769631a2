//! The file `sweep.json`, from which any process can rebuild a sweep.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::THIS_RELEASE;
use super::grid::{Axis, Point};
use crate::spec::Override;
use crate::{Plan, Replayed, Result, Spec};

pub const DEFINITION_FILE: &str = "sweep.json";

/// All that defines a sweep. The names of its fields are those of the stored file.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// The release whose simulations make the table. Those of two releases never share one.
    #[serde(default = "first_release")]
    pub version: String,
    /// Where the scenario file was. The files that it replays are looked for beside it.
    pub path: String,
    /// The scenario's text, so that a queued job sees no later edit.
    pub text: String,
    /// The overrides that apply at every point.
    pub overrides: Vec<Override>,
    /// The names of the layouts to simulate, or `None` for all of them.
    pub only: Option<Vec<String>>,
    /// One row in this many is simulated.
    pub sample: u64,
    pub axes: Vec<Axis>,
}

/// The only release that did not write its version in the file.
fn first_release() -> String {
    "0.1.0".into()
}

impl Definition {
    /// Defines a sweep of `plan` along `axes`, by this release.
    pub fn new(plan: &Plan, axes: Vec<Axis>) -> Self {
        let spec = plan.to_spec();
        let source = spec.source();
        // A job may start in another working folder.
        let path = match std::path::absolute(&source.path) {
            Ok(absolute) => absolute.display().to_string(),
            Err(_) => source.path.clone(),
        };

        let layout_names = plan.layout_names();
        let omits_layouts = layout_names.len() < spec.layout.len();

        Self {
            version: THIS_RELEASE.into(),
            path,
            text: source.text.clone(),
            overrides: source.overrides.clone(),
            only: omits_layouts.then_some(layout_names),
            sample: plan.sample.asked().unwrap_or(1),
            axes,
        }
    }

    /// Reads the definition that a sweep's folder holds.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let bytes = fs::read(folder.join(DEFINITION_FILE))?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    /// The text of the stored file.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// Compiles the scenario with no axis applied.
    pub fn compile_base(&self) -> Result<Plan> {
        Plan::compile(Spec::parse(&self.text, &self.path, &self.overrides)?)
    }

    /// Compiles the scenario with no axis applied, from a run's record of the files that it
    /// `replayed`. This reads no files, and the plan can be priced but not run.
    pub fn compile_base_without_files(&self, replayed: Replayed) -> Result<Plan> {
        Plan::remembered(&self.text, &self.path, &self.overrides, Some(replayed))
    }

    /// The overrides that make one point's scenario: those of the whole sweep, then one for each axis.
    pub fn overrides_at(&self, point: &Point) -> Vec<Override> {
        let mut overrides = self.overrides.clone();
        for (axis, &value_index) in self.axes.iter().zip(point) {
            overrides.push(axis.override_at(value_index));
        }
        overrides
    }
}
