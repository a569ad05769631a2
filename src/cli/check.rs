//! `clustersim check` forecasts what a run would take, and fails if the run would be refused.

use clap::Args;
use clustersim::{Error, Result};

use super::scenario::ScenarioArgs;
use super::terminal::print_json_or_text;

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
        let plan = self.scenario.compile()?;
        let forecast = plan.forecast(&self.scenario.options());
        print_json_or_text(self.json, &forecast, &forecast)?;

        match forecast.refusal {
            Some(cause) => Err(Error::Refused(cause)),
            None => Ok(()),
        }
    }
}
