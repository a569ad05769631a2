//! The part of `SYSTEM$CLUSTERING_INFORMATION` that a scenario can use.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::worksheet::cell_starting;
use crate::Result;
use crate::input::{fault, read_text};

/// The fields of the function's JSON that a draft uses.
#[derive(Deserialize)]
pub struct Clustering {
    /// The columns that were asked about. A table with no key echoes them too, so they prove none.
    pub cluster_by_keys: Option<String>,
    pub total_partition_count: f64,
    pub average_depth: Option<f64>,
    version: Option<String>,
    partition_depth_histogram: Option<IgnoredAny>,
}

impl Clustering {
    /// Reads the JSON, as it is or from a worksheet's download.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        serde_json::from_str(&cell_starting(&text, "{").unwrap_or(text))
            .map_err(|cause| fault(path, format!("it is not clustering information: {cause}")))
    }

    /// The clustering service that it shows the table to be on, and the evidence for that.
    pub fn service(&self) -> Option<(String, &'static str)> {
        if let Some(version) = &self.version {
            return Some((version.to_lowercase(), "from its clustering information"));
        }
        let why = "its clustering information has a histogram, which only Classic prints";
        self.partition_depth_histogram
            .map(|_| ("classic".into(), why))
    }
}
