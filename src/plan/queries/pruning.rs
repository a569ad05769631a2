//! Compiles a filter on rows into a test on partitions.
//!
//! To prune is to skip a partition because its bounds, the least and greatest value of each column,
//! show that none of its rows can match.

use std::collections::BTreeSet;

use crate::expr::program::Node;
use crate::expr::sql::{Pruner, Scope};
use crate::plan::Context;
use crate::plan::params::Sql;
use crate::spec::source::Checked;

/// A filter, as a test on the bounds of a partition.
struct PartitionTest {
    /// This is 1 for a partition that may hold a matching row.
    may_match: Node,
    /// The columns of each term of the filter that bounds cannot judge.
    unpruned: BTreeSet<String>,
}

impl Context<'_> {
    /// Returns a node that is 1 for a partition that may hold a row which matches `filter`.
    pub fn prune(&mut self, filter: &Sql, scope: &Scope) -> Checked<Node> {
        Ok(self.partition_test(filter, scope)?.may_match)
    }

    /// Does the same as [`Self::prune`], and warns of each term of the filter that cannot prune.
    /// `owner` is how the warning names the query or statement.
    pub fn prune_and_warn(&mut self, filter: &Sql, scope: &Scope, owner: &str) -> Checked<Node> {
        let test = self.partition_test(filter, scope)?;
        for term in &test.unpruned {
            self.warnings.push(format!(
                "{owner}: its test on {term} cannot prune, so it keeps every partition. To prune, \
                 compare one column, or a function that keeps its order, with a constant"
            ));
        }
        Ok(test.may_match)
    }

    /// Compiles the test, and notes which columns it prunes by.
    fn partition_test(&mut self, filter: &Sql, scope: &Scope) -> Checked<PartitionTest> {
        let bounds = self.schema.bounds(self.program);
        let mut pruner = Pruner::new(self.program, scope, bounds);
        let may_match = pruner
            .may_be(&filter.expr, true)
            .map_err(|error| filter.blame(error))?;

        self.pruned_by.append(&mut pruner.pruned_by);
        Ok(PartitionTest {
            may_match,
            unpruned: pruner.unpruned,
        })
    }
}
