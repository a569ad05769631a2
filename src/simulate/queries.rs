//! Runs the ledger's draws against one layout's tables, and keeps what each read.

use super::derived::DerivedTables;
use super::ledger::{Draw, Ledger};
use super::quantities::{Scans, TimedScan};
use crate::expr::program::lanes::Routine;
use crate::plan::{Layout, Plan, Query};
use crate::table::{Scan, Table};

/// The queries that one layout has run.
pub struct QueryLog {
    /// The pruning test of each of the plan's queries.
    tests: Vec<Routine>,
    /// What each draw has read, of those that are in the past.
    pub scans: Vec<Scan>,
}

impl QueryLog {
    pub fn new(plan: &Plan, layout: &Layout) -> Self {
        // A query of a view that the layout does not derive must apply the view's filter as well.
        let test = |query: &Query| {
            let is_derived = layout
                .derived
                .iter()
                .any(|derived| Some(derived.view) == query.view);
            Routine::new(&plan.program, &[query.scans[usize::from(!is_derived)]])
        };
        Self {
            tests: plan.queries.iter().map(test).collect(),
            scans: Vec::new(),
        }
    }

    /// The time of the next draw, if any is left.
    pub fn next_time(&self, ledger: &Ledger) -> Option<i64> {
        ledger.draws.get(self.scans.len()).map(|draw| draw.time)
    }

    /// Runs the next draw.
    pub fn run_next(&mut self, ledger: &mut Ledger, table: &Table, derived: &DerivedTables) {
        let draw = ledger.draw(self.scans.len());
        let table = derived.read_by(draw.query).unwrap_or(table);
        self.scans
            .push(table.scan(&self.tests[draw.query], &draw.uniforms));
    }

    /// Sums up each query's scans. Those from `settled_from` on show the layout as it will go on.
    pub fn summaries(&self, draws: &[Draw], settled_from: i64) -> Vec<Scans> {
        assert_eq!(self.scans.len(), draws.len(), "every draw has been run");
        let mut by_query = vec![Vec::new(); self.tests.len()];
        for (draw, &scan) in draws.iter().zip(&self.scans) {
            by_query[draw.query].push(TimedScan {
                time: draw.time,
                scan,
            });
        }

        let summary = |scans| Scans::new(scans, settled_from);
        by_query.into_iter().map(summary).collect()
    }
}
