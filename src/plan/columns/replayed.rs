//! Decides which columns to read from the Parquet files that a scenario replays.
//!
//! Real tables are wide, and a column that is read stays in memory. So only those are read that a
//! key, a filter or a statement needs, directly or through the expression of another column.

use std::collections::HashSet;

use super::{Definition, Definitions, is_arrival_time};
use crate::expr::sql::Expr;
use crate::plan::replay::{FoundColumn, Replay};
use crate::spec::Spec;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;

impl Definitions {
    /// Reads from the files each column that the scenario needs, and drops the definitions of the
    /// columns that it does not need. `generates_rows` says that some loads have no files.
    pub(super) fn read_needed(
        &mut self,
        spec: &Spec,
        replay: &mut Replay,
        generates_rows: bool,
    ) -> Checked<()> {
        // This is a stack of the expressions still to look through, with the first mention on top.
        let mut pending = spec.mentions();
        pending.reverse();

        let mut needed = HashSet::new();
        while let Some((expr, span)) = pending.pop() {
            let place = Spanned::new(span, ());
            // A parameter that is not declared is drawn from the column of the same name.
            for name in expr.columns().chain(expr.params()) {
                let is_new = needed.insert(name.to_owned());
                if !is_new {
                    continue;
                }

                match replay.column(name)? {
                    Some(found) => self.add_replayed(name, found, &place, generates_rows)?,
                    None => self.check_defined(name, &expr, &place, replay)?,
                }

                if let Some(definition) = self.columns.get(name) {
                    for formula in &definition.formulas {
                        pending.push((formula.expr.clone(), formula.text.span()));
                    }
                }
            }
        }

        self.columns.retain(|name, _| needed.contains(name));
        Ok(())
    }

    /// Makes the values that were `found` in the files those of the column in replayed rows.
    fn add_replayed(
        &mut self,
        name: &str,
        found: FoundColumn,
        mention: &Spanned<()>,
        generates_rows: bool,
    ) -> Checked<()> {
        if generates_rows && !self.columns.contains_key(name) {
            let cause = format!("only the files have `{name}`, and some rows are generated");
            return Err(Problem::at(mention, cause).help(
                "define it under [columns] for those; `clustersim init --sample` writes definitions",
            ));
        }

        let definition = self
            .columns
            .entry(name.to_owned())
            .or_insert_with(|| Definition::empty(name, &found.place));
        definition.replayed = Some(found.values);

        // No row would use the formulas, so the columns that they mention need not be read.
        if !generates_rows {
            definition.formulas.clear();
        }
        Ok(())
    }

    /// Refuses a name that the files lack, if `expr` uses it as a column and nothing defines it.
    /// The names of parameters are checked later, when they are bound.
    fn check_defined(
        &self,
        name: &str,
        expr: &Expr,
        mention: &Spanned<()>,
        replay: &Replay,
    ) -> Checked<()> {
        let is_defined = self.columns.contains_key(name) || is_arrival_time(name);
        if !is_defined && expr.columns().any(|column| column == name) {
            return Err(self.unknown_column(name, &replay.column_names(), mention));
        }
        Ok(())
    }
}
