//! Dollars by cost line, and what one layout saves over another.

use serde::{Deserialize, Serialize};

use super::{Pricing, Rates};
use crate::Estimate;

/// Dollars by cost line, at the middle rates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    /// Automatic clustering.
    pub clustering: f64,
    /// Writing the loads.
    pub loading: f64,
    /// Rebuilds and derived tables.
    pub rebuilds: f64,
    /// The scans and writes of updates and deletes.
    pub changes: f64,
    /// Warehouse time for queries.
    pub queries: f64,
    /// Building and keeping up search optimization.
    pub search_optimization: f64,
    /// Live bytes, Time Travel and Fail-safe.
    pub storage: f64,
}

impl Bill {
    /// Each line, with its name in words.
    pub fn lines(self) -> [(&'static str, f64); 7] {
        [
            ("clustering", self.clustering),
            ("loading", self.loading),
            ("rebuilds", self.rebuilds),
            ("updates and deletes", self.changes),
            ("queries", self.queries),
            ("search optimization", self.search_optimization),
            ("storage", self.storage),
        ]
    }

    /// Of all lines.
    pub fn total(self) -> f64 {
        self.lines().iter().map(|(_, dollars)| dollars).sum()
    }

    pub(crate) fn zip(self, other: Self, op: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            clustering: op(self.clustering, other.clustering),
            loading: op(self.loading, other.loading),
            rebuilds: op(self.rebuilds, other.rebuilds),
            changes: op(self.changes, other.changes),
            queries: op(self.queries, other.queries),
            search_optimization: op(self.search_optimization, other.search_optimization),
            storage: op(self.storage, other.storage),
        }
    }

    pub(crate) fn less(self, other: Self) -> Self {
        self.zip(other, |own, other| own - other)
    }
}

/// The dollars that a layout saves over the first; a loss is negative. Ranges span every way of
/// moving one rate to an end of its own range, and any variants.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Saving {
    /// Usually negative: the cost of getting there.
    pub one_off: Estimate,
    /// Once settled: cash and capacity together.
    pub monthly: Estimate,
    /// The part of that which leaves the bill.
    pub monthly_cash: Estimate,
    /// The rest: time on a shared warehouse, which is cash only if that then runs less.
    pub monthly_capacity: Estimate,
    /// The one-off saving and twelve months.
    pub twelve_months: Estimate,
}

impl Saving {
    /// Each pair is the layout and the first: in the run, and in each variant of it.
    pub(crate) fn new(pair: [Pricing; 2], variants: &[[Pricing; 2]]) -> Self {
        let moved = Rates::variations(pair[0].scenario).into_iter();
        let others: Vec<[Pricing; 2]> = moved
            .map(|(.., rates)| pair.map(|own| own.at(rates)))
            .chain(variants.to_vec())
            .collect();
        let range = |cost: fn(Pricing) -> f64| {
            let saving = |[own, first]: [Pricing; 2]| {
                let mid = cost(first) - cost(own);
                Estimate {
                    low: mid,
                    mid,
                    high: mid,
                }
            };
            others
                .iter()
                .copied()
                .map(saving)
                .fold(saving(pair), Estimate::widened)
        };
        Self {
            one_off: range(|own| own.one_off()),
            monthly: range(|own| own.monthly()),
            monthly_cash: range(|own| own.monthly() - own.monthly_capacity()),
            monthly_capacity: range(|own| own.monthly_capacity()),
            twelve_months: range(|own| own.twelve_months()),
        }
    }
}
