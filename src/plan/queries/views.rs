//! Compiles which rows each derived table holds.
//!
//! A derived table is a copy of the table, or of the rows that match a filter, which a layout
//! rebuilds on a schedule and a query may read instead.

use crate::expr::program::Node;
use crate::expr::sql::fold_name;
use crate::plan::Context;
use crate::plan::params::Sql;
use crate::spec::source::{Checked, Problem};
use crate::spec::{Spec, sections};

/// The rows that a derived table holds. They are the same in every layout that derives a table of
/// this name, though each may write it in its own way.
#[derive(Clone, Debug)]
pub struct View {
    /// The folded name of the derived table.
    pub name: String,
    /// This is 1 for a row that it holds.
    pub matches: Node,
    /// This is 1 for a partition of the table that may have such a row.
    pub may_match: Node,
    /// A sort order that puts the rows that it holds first, in the order of their ids.
    pub order: Vec<Node>,
}

impl View {
    /// Returns the index of the view with this folded name.
    pub fn position(views: &[Self], name: &str) -> Option<usize> {
        views.iter().position(|view| view.name == name)
    }

    /// Returns the node that is 1 for a row that it does not hold.
    pub(super) fn excludes(&self) -> Node {
        self.order[0]
    }
}

impl Context<'_> {
    /// Compiles a view for each name that some layout gives to a derived table.
    pub fn views(&mut self, spec: &Spec) -> Checked<Vec<View>> {
        // A view's filter has no parameters and draws nothing, but it may read the clock.
        let no_params = sections::Params::new();
        let scope = self.bind_params(&no_params, &mut [], 0)?.scope;

        let mut views: Vec<View> = Vec::new();
        let layouts = spec.layout.iter().map(|layout| layout.get_ref());
        for entry in layouts.flat_map(|layout| &layout.derived) {
            let derived = entry.get_ref();
            let name = fold_name(&derived.name.0);
            let filter = Sql::parse_filter(derived.filter.as_ref())?;
            let matches = filter.matches(self.program, &scope)?;
            let may_match = self.prune(&filter, &scope)?;

            if let Some(earlier) = View::position(&views, &name) {
                // Equal expressions compile to the same node, however they are spelled.
                if views[earlier].matches != matches {
                    let cause = format!("`{name}` has another `where` in an earlier layout");
                    return Err(Problem::at(entry, cause).help(
                        "a name stands for the same rows everywhere; give this one its own",
                    ));
                }
                continue;
            }

            let excludes = self.program.not(matches);
            views.push(View {
                name,
                matches,
                may_match,
                order: vec![excludes, self.id],
            });
        }
        Ok(views)
    }
}
