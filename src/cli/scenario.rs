//! The arguments that name a scenario and adjust it, which most commands share.

use std::num::NonZeroU64;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;
use clustersim::spec::Override;
use clustersim::{Options, Plan, Result, Spec};

#[derive(Args)]
pub struct ScenarioArgs {
    /// A scenario file; docs/scenarios.md describes the format
    pub scenario: PathBuf,
    /// Override a field, as in existing.rows=2B or load.0.writers=4; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
    /// Keep only this layout; may be repeated
    #[arg(long, value_name = "LAYOUT")]
    pub only: Vec<String>,
    /// Simulate one row in N, and scale the results back
    #[arg(long, value_name = "N", default_value = "1", hide_default_value = true)]
    pub sample: NonZeroU64,
    /// The most RAM, and card memory, to take, as in 8GiB [default: most of what is free]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<ByteSize>,
    /// Where rows that do not fit in memory are kept [default: TMPDIR, or /var/tmp]
    #[arg(long, value_name = "DIR")]
    pub spill_dir: Option<PathBuf>,
}

impl ScenarioArgs {
    /// Reads the scenario file, and applies `--set`, `--only` and `--sample` to it.
    pub fn compile(&self) -> Result<Plan> {
        // These are parsed here, and not by clap, so that every mistake in one is worded alike.
        let overrides = Override::parse_all(&self.set)?;
        let spec = Spec::read(&self.scenario, &overrides)?;

        let mut plan = Plan::compile(spec)?;
        if !self.only.is_empty() {
            plan = plan.only(&self.only)?;
        }
        plan.sample(self.sample.get())
    }

    /// Whether any of `--set`, `--only` and `--sample` changes what the file says.
    pub fn adjusts_scenario(&self) -> bool {
        !self.set.is_empty() || !self.only.is_empty() || self.sample.get() > 1
    }

    /// The default options of a run, with `--memory` and `--spill-dir`.
    pub fn options(&self) -> Options {
        Options {
            memory: self.memory.map(|size| size.as_u64()),
            spill_dir: self.spill_dir.clone(),
            ..Options::default()
        }
    }
}
