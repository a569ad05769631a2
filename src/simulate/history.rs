//! The result of one layout's run.

use serde::{Deserialize, Serialize};

use super::quantities::Quantities;
use crate::table::Scan;

/// What happened under one layout. Nothing here has a price.
#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    /// What each of the ledger's draws read.
    pub scans: Vec<Scan>,
    pub quantities: Quantities,
    /// What the policy had to say of the table that it left.
    pub policy_warning: Option<String>,
    /// Whether the service caught up once, but never rested in the second half of the run.
    pub is_starved: bool,
}
