//! The commands, a file each.

mod advise;
mod calibrate;
mod check;
mod completions;
mod devices;
mod examples;
mod init;
mod inspect;
mod report;
mod run;
mod running;
mod signals;
mod sweep;

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::num::NonZeroU64;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, Parser};
use clustersim::{Error, Options, Result, Scenario};
use serde::Serialize;

pub use self::signals::survive_file_size_limit;

/// Simulates what a Snowflake clustering key costs and saves, row by row.
#[derive(Parser)]
#[command(version, after_help = examples::ALL)]
pub enum Command {
    /// Simulate a scenario, print the comparison and write the result folder
    #[command(after_help = examples::RUN)]
    Run(run::Run),
    /// Validate a scenario, and print its rows, its partitions and the memory that it needs
    #[command(after_help = examples::CHECK)]
    Check(check::Check),
    /// Search for the best layout, and print the SQL to apply it
    #[command(after_help = examples::ADVISE)]
    Advise(advise::Advise),
    /// Show a result again, perhaps at other prices
    #[command(after_help = examples::REPORT)]
    Report(report::Report),
    /// Write a scenario from your own DDL, histories or sample; with none, a starter
    #[command(after_help = examples::INIT)]
    Init(init::Init),
    /// Print the clustering information of Parquet files, or of a CSV of ranges
    #[command(after_help = examples::INSPECT)]
    Inspect(inspect::Inspect),
    /// Fit the credit rate, the service and the scan rate to your account's history
    #[command(after_help = examples::CALIBRATE)]
    Calibrate(calibrate::Calibrate),
    /// Run a grid of settings and seeds, here or on Slurm, and plot where the winner flips
    #[command(after_help = examples::SWEEP)]
    Sweep(sweep::Sweep),
    /// List the adapters that --device can name
    #[command(after_help = examples::DEVICES)]
    Devices(devices::Devices),
    /// Print the script by which a shell completes these commands
    #[command(after_help = examples::COMPLETIONS)]
    Completions(completions::Completions),
}

impl Command {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Run(command) => command.execute(),
            Self::Check(command) => command.execute(),
            Self::Advise(command) => command.execute(),
            Self::Report(command) => command.execute(),
            Self::Init(command) => command.execute(),
            Self::Inspect(command) => command.execute(),
            Self::Calibrate(command) => command.execute(),
            Self::Sweep(command) => command.execute(),
            Self::Devices(command) => command.execute(),
            Self::Completions(command) => command.execute(),
        }
    }
}

#[derive(Args)]
struct ScenarioArgs {
    /// A scenario file; docs/scenarios.md describes the format
    scenario: PathBuf,
    /// Override a field, as in existing.rows=2B or load.0.writers=4; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Keep only this layout; may be repeated
    #[arg(long, value_name = "LAYOUT")]
    only: Vec<String>,
    /// Simulate one row in N, and scale the results back
    #[arg(long, value_name = "N", default_value = "1", hide_default_value = true)]
    sample: NonZeroU64,
    /// The most RAM, and card memory, to take, as in 8GiB [default: most of what is free]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Where rows that do not fit in memory are kept [default: TMPDIR, or /var/tmp]
    #[arg(long, value_name = "DIR")]
    spill_dir: Option<PathBuf>,
}

impl ScenarioArgs {
    fn read(&self) -> Result<Scenario> {
        let scenario = Scenario::read(&self.scenario, &self.set)?;
        let scenario = if self.only.is_empty() {
            scenario
        } else {
            scenario.only(&self.only)?
        };
        scenario.sample(self.sample.get())
    }

    fn options(&self) -> Options {
        let memory = self.memory.map(|size| size.as_u64());
        Options {
            memory,
            spill_dir: self.spill_dir.clone(),
            ..Options::default()
        }
    }
}

/// Prints `text`, or with `json`, `data`. A reader that stops early is no failure.
fn print(json: bool, data: &impl Serialize, text: impl Display) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    let printed = match json {
        true => serde_json::to_writer_pretty(&mut stdout, data).map_err(Into::into),
        false => write!(stdout, "{text}"),
    };
    match printed.and_then(|()| writeln!(stdout)) {
        Err(source) if source.kind() != ErrorKind::BrokenPipe => Err(Error::Write {
            path: "standard output".into(),
            source,
        }),
        _ => Ok(()),
    }
}
