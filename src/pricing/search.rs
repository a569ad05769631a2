//! What a result keeps of the search that chose its layouts.
//!
//! `advise` screens many candidate layouts in rounds, on scale models of the table. Those that are
//! left are the *finalists*, which are run in full and make up the result.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Bill;
use crate::formats::snowflake::Need;

const NOT_VETTED: &str = "this advice is from clustersim 0.1.0, which assumed that you can overwrite the table, change its \
    loads and stop its jobs, and which lost the case of names. Draft and advise again before you act on it";

/// One round of screening.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    /// How many layouts ran in it.
    pub candidates: usize,
    /// How many real partitions one partition of its scale model stands for.
    pub shrink: u64,
}

/// The record of a search, from which advice can be worked out again at other prices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// How many layouts it priced.
    pub candidates: usize,
    pub rounds: Vec<Round>,
    /// How long the screening took.
    pub seconds: f64,
    /// The best layout of each kind that was allowed, but did not reach the final.
    pub beaten: Vec<Beaten>,
    /// Whether the finalists were held to `[advice]`. Release 0.1.0 had no such section.
    #[serde(default)]
    pub is_vetted: bool,
    pub ruled_out: Option<BestRuledOut>,
}

impl Search {
    /// Gives a warning if the finalists were not held to `[advice]`.
    pub(crate) fn warning(&self) -> Option<String> {
        (!self.is_vetted).then(|| NOT_VETTED.to_owned())
    }
}

/// A layout that went out during the screening.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Beaten {
    pub name: String,
    /// The round that it went out in, counted from 1.
    pub round: usize,
    /// Its bill in that round, less the best finalist's.
    pub extra: Bill,
}

/// The best layout that needs something which the scenario does not allow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BestRuledOut {
    pub name: String,
    pub needs: Vec<Need>,
    /// How much less it cost in the last round than each finalist, by the finalist's name.
    pub savings: IndexMap<String, f64>,
}
