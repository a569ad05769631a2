//! `manifest.json`: what went into a run, and what it took.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::FORMAT;
use crate::base::text::hex;
use crate::engine::EngineReport;
use crate::plan::{Plan, Replayed};
use crate::spec::Override;

/// How to reproduce a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// Always `clustersim`. It marks a folder as a result that may be replaced.
    pub generator: String,
    /// The version that ran.
    pub version: String,
    /// The version of the result folder's layout.
    pub format: u32,
    /// The files that were read.
    pub inputs: Vec<InputFile>,
    /// The Parquet files that were replayed, and a checksum of each column that was read.
    pub replayed: Option<Replayed>,
    /// The `--set` overrides.
    pub overrides: Vec<String>,
    /// The `--sample`, if any.
    pub sample: Option<u64>,
    /// The layouts that ran.
    pub layouts: Vec<String>,
    /// The scenario, with overrides and defaults filled in.
    pub scenario: serde_json::Value,
    /// The scenario file, as it was read.
    pub source: String,
    /// The engine, the device and its driver.
    pub device: EngineReport,
    /// Rows that the engine generated, tested or rewrote, once for each time that it did.
    pub rows_simulated: u64,
    /// From opening the device to writing the last table.
    pub wall_seconds: f64,
    /// How many checkpoints were written, in all sittings.
    #[serde(default)]
    pub checkpoints: u64,
    /// The part of `wall_seconds` that they took.
    #[serde(default)]
    pub checkpoint_seconds: f64,
    /// How many times the run was resumed.
    #[serde(default)]
    pub resumes: u64,
    /// The process's peak resident memory, on Linux.
    pub peak_memory_bytes: Option<u64>,
}

/// A file that a run read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFile {
    /// Its name, without its folder.
    pub name: String,
    /// The SHA-256 of its bytes, in hexadecimal.
    pub sha256: String,
}

impl Manifest {
    pub(crate) const GENERATOR: &str = "clustersim";

    /// Describes a run of `plan` that has taken `wall` time. Its counts of checkpoints start at zero.
    pub(crate) fn new(
        plan: &Plan,
        device: EngineReport,
        rows_simulated: u64,
        wall: Duration,
    ) -> Self {
        let source = plan.source();
        let file_name = Path::new(&source.path).file_name().unwrap_or_default();
        let scenario_file = InputFile {
            name: file_name.to_string_lossy().into_owned(),
            sha256: hex(&Sha256::digest(&source.text)),
        };
        let layout_names = plan.layouts.iter().map(|layout| layout.name.clone());

        Self {
            generator: Self::GENERATOR.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            format: FORMAT,
            inputs: vec![scenario_file],
            replayed: plan.replayed.clone(),
            overrides: Override::spell_all(&source.overrides),
            sample: plan.sample.asked(),
            layouts: layout_names.collect(),
            scenario: serde_json::json!(plan.spec),
            source: source.text.clone(),
            device,
            rows_simulated,
            wall_seconds: wall.as_secs_f64(),
            checkpoints: 0,
            checkpoint_seconds: 0.0,
            resumes: 0,
            peak_memory_bytes: peak_memory(),
        }
    }

    /// The name of the scenario's file, which is the first input.
    pub(in crate::output) fn scenario_file(&self) -> Option<&str> {
        self.inputs.first().map(|input| input.name.as_str())
    }
}

/// Reads the most bytes that this process has had in memory, where Linux says. `getrusage` would
/// count the memory of the parent that this process was forked from.
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: u64 = peak.trim_end_matches("kB").trim().parse().ok()?;
    Some(1024 * kibibytes)
}
