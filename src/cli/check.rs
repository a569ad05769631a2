use clap::Args;
use clustersim::{Error, Result};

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
        let forecast = self.scenario.read()?.forecast(&self.scenario.options());
        print(self.json, &forecast, &forecast)?;
        forecast
            .refusal
            .map_or(Ok(()), |cause| Err(Error::Refused(cause)))
    }
}
