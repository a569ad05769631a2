//! What the commands that simulate share: their options, the progress bar and the result folder.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::Args;
use clustersim::{Device, Error, Options, Outcome, Progress, Result, Scenario};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{ScenarioArgs, print};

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
    /// Threads for the CPU engine [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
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
            threads: self.threads.map(|threads| threads.get().into()),
            out: Some(out.clone()),
            dump_rows: self.dump_rows,
            profile: self.profile,
            bracket: self.bracket,
            seeds: self.seeds.get(),
            ..self.scenario.options()
        };
        let progress = options.progress.clone();
        ctrlc::set_handler(move || progress.cancel())
            .map_err(|error| Error::Refused(error.to_string()))?;
        let outcome = with_bar(&options.progress, || job(&scenario, &options))?;
        print(self.json, &outcome.summary, format_args!("{outcome}\nWrote {}", out.display()))?;
        outcome.check_budgets()
    }
}

/// A scenario's name is text, and must not lead out of `results`.
fn default_folder(name: &str) -> PathBuf {
    let name =
        name.replace(|letter: char| letter.is_control() || r#"/\:*?"<>|"#.contains(letter), "-");
    Path::new("results").join(if name.trim_matches(['.', ' ']).is_empty() {
        "unnamed"
    } else {
        &name
    })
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
            while finished.recv_timeout(Duration::from_millis(100))
                == Err(RecvTimeoutError::Timeout)
            {
                bar.set_length(progress.rows_expected());
                bar.set_position(progress.rows_done());
                bar.set_message(progress.stage().replace(char::is_control, " "));
            }
        });
        let _running = running;
        job()
    })
}
