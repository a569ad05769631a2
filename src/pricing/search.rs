//! What a result keeps of the search that chose its layouts.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Bill;
use crate::formats::snowflake::Need;

/// One round of screening.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    /// The layouts that ran.
    pub candidates: usize,
    /// The real partitions that one of its model stands for.
    pub shrink: u64,
}

/// What is kept of a search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// The layouts that it priced.
    pub candidates: usize,
    pub rounds: Vec<Round>,
    pub seconds: f64,
    /// The best of each kind that was allowed, but did not reach the final.
    pub beaten: Vec<Beaten>,
    /// Whether the finalists were held to `[advice]`. Release 0.1.0 had no such section.
    #[serde(default)]
    pub is_vetted: bool,
    pub ruled_out: Option<BestRuledOut>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Beaten {
    pub name: String,
    /// Counted from 1.
    pub round: usize,
    /// Its bill in that round, less the best finalist's.
    pub extra: Bill,
}

/// The best layout that needs something which the scenario does not allow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BestRuledOut {
    pub name: String,
    pub needs: Vec<Need>,
    /// By the name of each finalist: how much less than that one it cost in the last round.
    pub savings: IndexMap<String, f64>,
}
