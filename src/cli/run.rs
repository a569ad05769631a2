//! `clustersim run` simulates each layout of a scenario, and writes the result folder.

use clap::Args;
use clustersim::Result;

use super::running::RunArgs;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    run: RunArgs,
}

impl Run {
    pub fn execute(self) -> Result<()> {
        self.run.perform(clustersim::run)
    }
}
