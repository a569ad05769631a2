//! `clustersim inspect` prints how well real files are clustered.

use std::path::PathBuf;

use clap::Args;
use clustersim::{Grain, Result};

use super::terminal::print_json_or_text;

#[derive(Args)]
pub struct Inspect {
    /// A folder of Parquet files, one such file, or a CSV with min, max and perhaps rows columns
    path: PathBuf,
    /// The key to measure Parquet files on, as in "to_date(ts), region"
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// What counts as a partition
    #[arg(long, value_enum, default_value_t)]
    by: Grain,
    /// Print JSON, as SYSTEM$CLUSTERING_INFORMATION does
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn execute(self) -> Result<()> {
        let inspection = clustersim::inspect(&self.path, self.key.as_deref(), self.by)?;
        print_json_or_text(self.json, &inspection.information, &inspection)
    }
}
