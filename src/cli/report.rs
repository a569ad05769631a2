use std::path::PathBuf;

use clap::Args;
use clustersim::{Outcome, Result};

use super::print;

#[derive(Args)]
pub struct Report {
    /// A result folder, which is left as it is
    folder: PathBuf,
    /// Re-price it, as in prices.credit=2 or query.0.per_day=50; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Print the summary as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

impl Report {
    pub fn execute(self) -> Result<()> {
        let outcome = Outcome::read(&self.folder, &self.set)?;
        let text = if self.csv { outcome.summary.to_csv() } else { outcome.to_string() };
        print(self.json, &outcome.summary, text.trim_end())?;
        outcome.check_budgets()
    }
}
