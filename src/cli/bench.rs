//! `clustersim bench` checks the GPU engine against the CPU engine, and times both.

use clap::Args;
use clustersim::spec::Count;
use clustersim::{Device, Options, Result, bench};

use super::terminal::print_json_or_text;

#[derive(Args)]
pub struct Bench {
    /// The GPU to check: gpu or gpu:N. With cpu, only the CPU is timed
    #[arg(long, default_value = "gpu")]
    device: Device,
    /// The rows of each large job [default: 40M]
    #[arg(long, value_name = "N")]
    rows: Option<Count>,
    /// Time each kernel too, for the JSON; this slows the GPU a little
    #[arg(long, requires = "json")]
    profile: bool,
    /// Print the times as JSON
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        let options = Options {
            device: self.device,
            profile: self.profile,
            ..Options::default()
        };
        let rows = self.rows.map_or(bench::DEFAULT_ROWS, |count| count.0);
        let benchmark = bench::run(rows, &options)?;
        print_json_or_text(self.json, &benchmark, &benchmark)
    }
}
