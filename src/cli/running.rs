//! What the commands that simulate share: their options, the progress bar and the result folder.

use std::io::Write;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::Args;
use clustersim::{Device, Options, Outcome, Progress, Result, Scenario};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{ScenarioArgs, print, signals};

/// Of the memory that Slurm allots, the share that a run plans for.
const ALLOTTED_SHARE: f64 = 0.9;

#[derive(Args)]
pub struct EngineArgs {
    /// Threads for the CPU engine [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroU16>,
    /// Take checkpoints this often, whatever they cost [default: paced to 3% of the run]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub checkpoint_every: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds")
}

pub fn count(given: Option<NonZeroU16>) -> Option<usize> {
    given.map(|count| count.get().into())
}

impl EngineArgs {
    /// From here on, a signal stops whatever runs with these options.
    pub fn options(&self, scenario: &ScenarioArgs) -> Result<Options> {
        // Not every cluster enforces a job's share, and some enforce it only by killing the job.
        let allotted = |name: &str| {
            std::env::var(name)
                .ok()?
                .parse::<usize>()
                .ok()
                .filter(|&count| count > 0)
        };
        let cores = allotted("SLURM_CPUS_ON_NODE");
        let mebibytes = allotted("SLURM_MEM_PER_NODE")
            .or_else(|| allotted("SLURM_MEM_PER_CPU")?.checked_mul(cores?))
            .or_else(|| {
                allotted("SLURM_MEM_PER_GPU")?.checked_mul(allotted("SLURM_GPUS_ON_NODE")?)
            });
        let options = Options {
            threads: count(self.threads).or(cores),
            ram: mebibytes.map(|mebibytes| (mebibytes as f64 * 1048576.0 * ALLOTTED_SHARE) as u64),
            checkpoint_every: self.checkpoint_every,
            ..scenario.options()
        };
        signals::stop_on_signals(&options.progress).map(|()| options)
    }
}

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
    pub fn perform(self, job: impl FnOnce(&Scenario, &Options) -> Result<Outcome>) -> Result<()> {
        let scenario = self.scenario.read()?;
        let out = self.out.unwrap_or_else(|| default_folder(scenario.name()));
        let options = Options {
            device: self.device,
            resume: self.resume,
            out: Some(out.clone()),
            dump_rows: self.dump_rows,
            profile: self.profile,
            bracket: self.bracket,
            seeds: self.seeds.get(),
            ..self.engine.options(&self.scenario)?
        };
        let outcome = with_bar(&options.progress, || job(&scenario, &options))?;
        print(
            self.json,
            &outcome.summary,
            format_args!("{outcome}\nWrote {}", out.display()),
        )?;
        outcome.check_budgets()
    }
}

/// A scenario's name is text, and must not lead out of `results`.
pub fn default_folder(name: &str) -> PathBuf {
    let name = name.replace(
        |letter: char| letter.is_control() || r#"/\:*?"<>|"#.contains(letter),
        "-",
    );
    Path::new("results").join(if name.trim_matches(['.', ' ']).is_empty() {
        "unnamed"
    } else {
        &name
    })
}

/// A note can hold users' text, which a terminal must not obey.
pub fn tell(note: &str) {
    let shown = note.replace(|letter: char| letter.is_control() && letter != '\n', " ");
    // A note that cannot be shown is no reason to stop a run.
    _ = writeln!(std::io::stderr(), "{shown}");
}

/// indicatif draws only on a terminal.
pub fn with_bar<T>(progress: &Progress, job: impl FnOnce() -> T) -> T {
    let style =
        ProgressStyle::with_template("{bar:30} {percent:>3}%  about {eta} left  {wide_msg}");
    let bar = ProgressBar::no_length()
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear);
    let (running, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut is_running = true;
            while is_running {
                is_running = finished.recv_timeout(Duration::from_millis(100))
                    == Err(RecvTimeoutError::Timeout);
                progress
                    .take_notes()
                    .iter()
                    .for_each(|note| bar.suspend(|| tell(note)));
                bar.set_length(progress.rows_expected());
                bar.set_position(progress.rows_done());
                let stopping = if progress.is_stopping() {
                    "stopping (Ctrl-C again not to wait): "
                } else {
                    ""
                };
                bar.set_message(
                    stopping.to_owned() + &progress.stage().replace(char::is_control, " "),
                );
            }
        });
        let _running = running;
        job()
    })
}
