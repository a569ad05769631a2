use clap::{Args, CommandFactory};
use clap_complete::Shell;
use clustersim::Result;

use super::{Command, print};

#[derive(Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut Command::command(),
            "clustersim",
            &mut script,
        );
        print(false, &(), String::from_utf8_lossy(&script).trim_end())
    }
}
