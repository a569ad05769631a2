//! `clustersim calibrate` fits a scenario's rates to the histories that an account exported.

use std::path::PathBuf;

use clap::Args;
use clustersim::calibrate::{Histories, write_history};
use clustersim::{Device, Options, Result};

use super::scenario::ScenarioArgs;
use super::terminal::{print_json_or_text, with_progress_bar};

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
        let plan = self.scenario.compile()?;
        let options = Options {
            device: self.device,
            ..self.scenario.options()
        };

        if let Some(folder) = &self.write_history {
            let paths =
                with_progress_bar(&options.progress, || write_history(&plan, &options, folder))?;
            let text = format!("Wrote {} and {}", paths[0].display(), paths[1].display());
            return print_json_or_text(self.json, &paths, text);
        }

        let calibration = with_progress_bar(&options.progress, || {
            self.histories.calibrate(&plan, &options)
        })?;
        print_json_or_text(self.json, &calibration, calibration.to_string().trim_end())
    }
}
