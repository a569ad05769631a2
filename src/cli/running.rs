//! What the commands that simulate share: their options, and where their results go.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use clustersim::{Device, Options, Outcome, Plan, Result};

use super::scenario::ScenarioArgs;
use super::signals;
use super::terminal::{print_json_or_text, with_progress_bar};

/// A run plans for this share of the memory that Slurm allots to its job.
const ALLOTTED_SHARE: f64 = 0.9;
const MEBIBYTE: f64 = 1024.0 * 1024.0;

/// The arguments that say how a simulation is carried out. They change no result.
#[derive(Args)]
pub struct EngineArgs {
    /// Threads for the CPU engine [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroU16>,
    /// Take checkpoints this often, whatever they cost [default: paced to 3% of the run]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub checkpoint_every: Option<Duration>,
}

impl EngineArgs {
    /// Makes the options of a run, within what Slurm has allotted if this is one of its jobs. From
    /// here on, a signal stops whatever runs with these options.
    pub fn stoppable_options(&self, scenario: &ScenarioArgs) -> Result<Options> {
        // Not every cluster enforces a job's share, and some enforce it only by killing the job.
        let ram = allotted_mebibytes().map(|size| (size as f64 * MEBIBYTE * ALLOTTED_SHARE) as u64);
        let options = Options {
            threads: as_count(self.threads).or_else(allotted_cores),
            ram,
            checkpoint_every: self.checkpoint_every,
            ..scenario.options()
        };

        signals::stop_on_signals(&options.progress)?;
        Ok(options)
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a number of seconds";

    let seconds: f64 = text.parse().map_err(|_| EXPECTED)?;
    Duration::try_from_secs_f64(seconds).map_err(|_| EXPECTED)
}

/// Widens an optional count from the command line to the type that the library takes.
pub fn as_count(given: Option<NonZeroU16>) -> Option<usize> {
    given.map(|count| count.get().into())
}

/// Reads one of the amounts that Slurm puts in a job's environment. Zero means that there is no limit.
fn slurm_amount(variable: &str) -> Option<usize> {
    let amount: usize = std::env::var(variable).ok()?.parse().ok()?;
    (amount > 0).then_some(amount)
}

/// The cores that Slurm has allotted to this job on this node.
fn allotted_cores() -> Option<usize> {
    slurm_amount("SLURM_CPUS_ON_NODE")
}

/// The RAM that Slurm has allotted to this job on this node. A job may ask for it by the node, by the
/// core or by the GPU.
fn allotted_mebibytes() -> Option<usize> {
    let by_core = || slurm_amount("SLURM_MEM_PER_CPU")?.checked_mul(allotted_cores()?);
    let by_gpu = || {
        let gpus = slurm_amount("SLURM_GPUS_ON_NODE")?;
        slurm_amount("SLURM_MEM_PER_GPU")?.checked_mul(gpus)
    };
    slurm_amount("SLURM_MEM_PER_NODE")
        .or_else(by_core)
        .or_else(by_gpu)
}

/// The arguments of `run` and `advise`.
#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The result folder [default: results/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// auto (a hardware GPU, else the CPU), gpu, gpu:N or cpu
    #[arg(long, default_value = "auto")]
    device: Device,
    #[command(flatten)]
    engine: EngineArgs,
    /// Go on from the checkpoint beside the result folder, if there is one
    #[arg(long)]
    resume: bool,
    /// Also run an eager and a lazy service, and widen the ranges to cover them
    #[arg(long)]
    bracket: bool,
    /// Run N seeds in all, and widen the ranges to cover them
    #[arg(long, value_name = "N", default_value = "1", hide_default_value = true)]
    seeds: NonZeroU16,
    /// Also write every row, to rows.parquet
    #[arg(long)]
    dump_rows: bool,
    /// On a GPU, time each kernel, and hold it against a plain copy
    #[arg(long)]
    profile: bool,
}

impl RunArgs {
    /// Gives the scenario to `job`, shows its progress and prints its outcome. Fails after that if a
    /// layout is over a budget.
    pub fn perform(self, job: impl FnOnce(&Plan, &Options) -> Result<Outcome>) -> Result<()> {
        let plan = self.scenario.compile()?;
        let out = self.out.unwrap_or_else(|| default_folder(plan.name()));
        let options = Options {
            device: self.device,
            resume: self.resume,
            out: Some(out.clone()),
            dump_rows: self.dump_rows,
            profile: self.profile,
            bracket: self.bracket,
            seeds: self.seeds.get(),
            ..self.engine.stoppable_options(&self.scenario)?
        };

        let outcome = with_progress_bar(&options.progress, || job(&plan, &options))?;

        print_json_or_text(
            self.json,
            &outcome.summary,
            format_args!("{outcome}\nWrote {}", out.display()),
        )?;
        outcome.check_budgets()
    }
}

/// The folder `results/NAME`. A scenario's name can be any text, and must not lead out of `results`.
pub fn default_folder(name: &str) -> PathBuf {
    let is_unsafe = |letter: char| letter.is_control() || r#"/\:*?"<>|"#.contains(letter);
    let safe_name = name.replace(is_unsafe, "-");

    let is_only_dots_and_spaces = safe_name.trim_matches(['.', ' ']).is_empty();
    if is_only_dots_and_spaces {
        Path::new("results").join("unnamed")
    } else {
        Path::new("results").join(safe_name)
    }
}
