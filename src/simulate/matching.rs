//! Finds the rows of a table that pass a filter: first by partitions' bounds, and then row by row.

use crate::Result;
use crate::engine::{Engine, Measure, Reducer, Rows};
use crate::expr::program::Node;
use crate::expr::program::lanes::Routine;
use crate::plan::Plan;
use crate::table::{PartitionId, Table};

/// A table, with the engine that holds its rows.
pub struct Matcher<'a> {
    pub plan: &'a Plan,
    pub table: &'a Table<'a>,
    pub engine: &'a mut dyn Engine,
}

impl Matcher<'_> {
    /// The partitions whose bounds pass a test, in the order written.
    pub fn select(&self, bounds_test: Node, uniforms: &[i64]) -> Vec<PartitionId> {
        let routine = Routine::new(&self.plan.program, &[bounds_test]);
        self.table.select(&routine, uniforms)
    }

    /// How many rows of each of these partitions pass a test.
    pub fn count(
        &mut self,
        ids: &[PartitionId],
        row_test: Node,
        uniforms: &[i64],
    ) -> Result<Vec<u64>> {
        let partitions = ids.iter().map(|&id| self.table.get(id));
        if let Some(passes) = self.plan.program.as_constant(row_test) {
            return Ok(partitions
                .map(|partition| passes as u64 * partition.count)
                .collect());
        }

        let sets: Vec<Rows> = partitions.map(|partition| partition.rows.clone()).collect();
        let mut measure = Measure::default();
        measure.add(Reducer::Sum(row_test));
        let records = self.engine.measure(&sets, &measure, uniforms)?;
        Ok(records.iter().map(|record| record[0] as u64).collect())
    }
}
