//! Orders the columns so that each is compiled after those that its expressions use.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Definitions, is_arrival_time};
use crate::spec::source::{Checked, Problem};

impl Definitions {
    /// Lists the folded name of every column, each after all those that it uses. It refuses a
    /// column that uses an unknown one, or that depends on itself.
    pub(super) fn dependency_order(&self) -> Checked<Vec<&str>> {
        let mut unvisited = self.dependencies()?;
        let mut order = IndexSet::new();

        // This is a depth-first search. Each column on the path uses the one after it.
        for name in self.columns.keys() {
            let mut path = vec![name.as_str()];
            while let Some(&current) = path.last() {
                let dependencies = unvisited.get_mut(current).expect("it is defined");
                let Some(next) = dependencies.pop() else {
                    order.insert(current);
                    path.pop();
                    continue;
                };

                if let Some(cycle_start) = path.iter().position(|&step| step == next) {
                    return Err(self.cycle_error(&path[cycle_start..]));
                }
                path.push(next);
            }
        }
        Ok(order.into_iter().collect())
    }

    /// Maps each column to the defined columns that its expressions use.
    fn dependencies(&self) -> Checked<HashMap<&str, Vec<&str>>> {
        let mut dependencies = HashMap::new();
        for (name, definition) in &self.columns {
            let mut used_columns = Vec::new();
            for formula in &definition.formulas {
                for used in formula.expr.columns() {
                    let is_defined = self.columns.contains_key(used);
                    // A column may itself be called event_time, and is then built on the real one.
                    let is_built_in = is_arrival_time(used) && (name == used || !is_defined);
                    if is_built_in {
                        continue;
                    }
                    if !is_defined {
                        return Err(self.unknown_column(used, &[], &formula.text));
                    }
                    used_columns.push(used);
                }
            }
            dependencies.insert(name.as_str(), used_columns);
        }
        Ok(dependencies)
    }

    /// The error for a `cycle` in which each column uses the next, and the last uses the first.
    fn cycle_error(&self, cycle: &[&str]) -> Problem {
        let first = cycle[0];
        let last = cycle[cycle.len() - 1];
        let formulas = &self.columns[last].formulas;
        let formula = formulas.last().expect("only a formula can use a column");

        let steps = cycle.join(" -> ");
        let cause = format!("a column depends on itself: {steps} -> {first}");
        Problem::at(&formula.text, cause)
    }
}
