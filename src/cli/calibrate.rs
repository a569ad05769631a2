use std::path::PathBuf;

use clap::Args;
use clustersim::calibrate::{Histories, write_history};
use clustersim::{Device, Options, Result};

use super::running::with_bar;
use super::{ScenarioArgs, print};

#[derive(Args)]
pub struct Calibrate {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    histories: Histories,
    /// Fit nothing: write the two exports that the scenario itself would give into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "Histories")]
    write_history: Option<PathBuf>,
    /// auto (a hardware GPU, else the CPU), gpu, gpu:N or cpu
    #[arg(long, default_value = "auto")]
    device: Device,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Calibrate {
    pub fn execute(self) -> Result<()> {
        let (scenario, options) = (
            self.scenario.read()?,
            Options {
                device: self.device,
                ..self.scenario.options()
            },
        );
        if let Some(folder) = &self.write_history {
            let paths = with_bar(&options.progress, || {
                write_history(&scenario, &options, folder)
            })?;
            return print(
                self.json,
                &paths,
                format_args!("Wrote {} and {}", paths[0].display(), paths[1].display()),
            );
        }
        let found = with_bar(&options.progress, || {
            self.histories.calibrate(&scenario, &options)
        })?;
        print(self.json, &found, found.to_string().trim_end())
    }
}
