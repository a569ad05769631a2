use clap::Args;
use clustersim::Result;

use super::{ScenarioArgs, print};

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn execute(self) -> Result<()> {
        let forecast = self.scenario.read()?.forecast();
        print(self.json, &forecast, &forecast)?;
        forecast.check_fits()
    }
}
