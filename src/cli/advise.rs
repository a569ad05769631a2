//! `clustersim advise` searches for the best layout. It takes the options of `run`.

use clap::Args;
use clustersim::Result;

use super::running::RunArgs;

#[derive(Args)]
pub struct Advise {
    #[command(flatten)]
    run: RunArgs,
}

impl Advise {
    pub fn execute(self) -> Result<()> {
        self.run.perform(clustersim::advise)
    }
}
