//! `clustersim completions` prints the script by which a shell completes the commands.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use clustersim::Result;

use super::Command;
use super::terminal::print_text;

#[derive(Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<()> {
        let mut command = Command::command();
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "clustersim", &mut script);
        print_text(String::from_utf8_lossy(&script).trim_end())
    }
}
