//! The candidates of a search: the user's own layouts, and proposals that are made of a key and of
//! the means that keep the table in its order.

use std::collections::BTreeSet;

use super::terms::Term;
use crate::spec::Period;

/// Held loads make data late, which dollars do not show. So batches count as this many parts.
const PARTS_OF_BATCHES: usize = 3;

/// A key is a list of terms. An empty one means no order.
pub type Key = Vec<Term>;

/// Writes a key as SQL.
pub fn key_sql(key: &[Term]) -> String {
    let terms: Vec<&str> = key.iter().map(|term| term.sql.as_str()).collect();
    terms.join(", ")
}

/// How often something happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Every {
    /// What follows "every" in a name, such as `week` or `5 minutes`.
    pub words: &'static str,
    pub period: Period,
}

impl Every {
    /// Names a period that has no months in it.
    pub const fn micros(words: &'static str, micros: i64) -> Self {
        let period = Period::micros(micros);
        Self { words, period }
    }
}

/// The time between two instants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub from: i64,
    pub until: i64,
}

/// When a proposal rewrites the whole table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rebuild {
    #[default]
    Never,
    /// One overwrite sorts the table by the proposal's key.
    Once,
    /// A new job sorts the table by the proposal's key.
    Every(Every),
    /// The job that rebuilds the table today sorts it by the proposal's key.
    Todays,
    /// The job that rebuilds the table today does not sort it.
    TodaysUnsorted,
}

impl Rebuild {
    /// Whether it puts the table in the order of the proposal's key.
    pub fn sorts(self) -> bool {
        !matches!(self, Self::Never | Self::TodaysUnsorted)
    }
}

/// A layout that the search made up. Its *means* are how it keeps the order of its key: clustering,
/// sorted loads and rebuilds. Its *extras* are batches, search optimization and derived tables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Proposal {
    /// What it clusters and sorts by.
    pub key: Key,
    pub clusters: bool,
    pub sorts_loads: bool,
    pub rebuild: Rebuild,
    /// When the key or the one-off rebuild comes, if not at the start.
    pub at: Option<i64>,
    /// When the service is suspended.
    pub pause: Option<Window>,
    /// How often held loads are committed, if that is not as today.
    pub batch: Option<Every>,
    /// The columns that have search optimization.
    pub searched: BTreeSet<String>,
    /// The order of each of the scenario's derived tables, or `None` for one that it does without.
    pub derived: Vec<Option<Key>>,
}

impl Proposal {
    /// Counts how much there is to set up and to explain. A coarsened term counts twice.
    pub fn parts(&self) -> usize {
        let keys = self.derived.iter().flatten().chain([&self.key]);
        let terms: usize = keys
            .flatten()
            .map(|term| 1 + usize::from(term.coarseness > 0))
            .sum();
        let switches = [
            self.clusters,
            self.sorts_loads,
            self.rebuild.sorts(),
            self.at.is_some(),
            self.pause.is_some(),
        ];
        let switched_on = switches.into_iter().filter(|&is_on| is_on).count();
        let batches = self.batch.map_or(0, |_| PARTS_OF_BATCHES);
        terms + switched_on + batches + self.searched.len()
    }

    /// Gives each version of it that lacks the search on one column, or lacks its batches.
    pub fn without_an_extra(&self) -> Vec<Self> {
        let mut simpler = Vec::new();
        for column in &self.searched {
            simpler.push(self.changed(|proposal| _ = proposal.searched.remove(column)));
        }
        if self.batch.is_some() {
            simpler.push(self.changed(|proposal| proposal.batch = None));
        }
        simpler
    }

    /// Gives a copy with a `change` made to it.
    pub fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut copy = self.clone();
        change(&mut copy);
        copy
    }

    /// Names its chief means.
    fn kind(&self) -> &'static str {
        if !self.searched.is_empty() {
            return "search optimization";
        }
        if self.clusters {
            return "a clustering key";
        }
        match self.rebuild {
            Rebuild::Every(_) | Rebuild::Todays => "a scheduled rebuild",
            Rebuild::Once => "a one-off rebuild",
            _ if self.sorts_loads => "sorting on load",
            _ => "no key",
        }
    }
}

/// One of the scenario's own layouts, by name, or a proposal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Candidate {
    Given(String),
    Proposed(Proposal),
}

impl Candidate {
    /// Gives the proposal, if it is one.
    pub fn proposal(&self) -> Option<&Proposal> {
        match self {
            Self::Given(_) => None,
            Self::Proposed(proposal) => Some(proposal),
        }
    }

    /// Names a proposal's chief means. Each of the user's own layouts is a kind by itself.
    pub fn kind(&self) -> &str {
        match self {
            Self::Given(name) => name,
            Self::Proposed(proposal) => proposal.kind(),
        }
    }
}
