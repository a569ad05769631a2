//! The commands, a file each, and what they share.
//!
//! Each command is a struct of its arguments, with an `execute` that calls the library and prints
//! the result. The doc comments on those arguments are the text of `--help`.

mod advise;
mod bench;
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
mod scenario;
mod signals;
mod sweep;
mod terminal;

use clap::Parser;
use clustersim::Result;
use clustersim::files::IfExists;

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
    /// Check the GPU engine against the CPU engine, and time both
    #[command(after_help = examples::BENCH)]
    Bench(bench::Bench),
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
            Self::Bench(command) => command.execute(),
            Self::Completions(command) => command.execute(),
        }
    }
}

/// What a command does about a file that is in its way: it replaces it with `--force`, and else
/// refuses, with this advice.
fn if_exists(force: bool, advice: &'static str) -> IfExists {
    if force {
        IfExists::Replace
    } else {
        IfExists::Refuse { advice }
    }
}
