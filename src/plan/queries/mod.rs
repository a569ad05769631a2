//! Compiles queries. A query is simulated only as far as its cost needs: which partitions its
//! filter has to scan.

mod lookup;
mod pruning;
mod views;

use std::collections::BTreeSet;

pub use lookup::Lookup;
pub use views::View;

use super::params::{Binding, Params, Sql, TableScope};
use super::{Clock, Context};
use crate::base::error::did_you_mean;
use crate::expr::program::{Node, stream};
use crate::expr::sql::{Template, fold_name};
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::Text;
use crate::spec::{Spec, sections};

/// A compiled `[[query]]`.
#[derive(Clone, Debug)]
pub struct Query {
    pub name: String,
    /// How many times a day it is asked.
    pub per_day: f64,
    /// The part of the run in which it is asked.
    pub window: Clock,
    /// Whether it is still asked when the run ends, and so is a running cost.
    pub recurs: bool,
    /// How many times it is simulated, each at another instant and with other parameters.
    pub draws: u64,
    /// The microseconds that it takes apart from scanning.
    pub fixed_time: f64,
    /// The bytes that each node of the warehouse scans in a second, if the query has a rate of its
    /// own.
    pub scan_rate: Option<f64>,
    /// The text of its filter, with blanks for the values of a draw.
    pub template: Template,
    pub params: Params,
    /// The index among the views of the derived table that it reads, if it reads one.
    pub view: Option<usize>,
    /// Two nodes, each of which is 1 for a partition that is scanned. The first is for a partition
    /// of the derived table. The second is for one of the table itself, which is read in a layout
    /// that lacks the derived table. They are the same if the query reads no derived table.
    pub scans: [Node; 2],
    /// The part of its filter that search optimization can serve.
    pub lookup: Lookup,
}

impl Context<'_> {
    /// Compiles the scenario's queries, which may read the derived tables in `views`.
    pub fn queries(&mut self, spec: &Spec, views: &[View]) -> Checked<Vec<Query>> {
        let mut names = BTreeSet::new();
        let mut queries = Vec::new();
        for (number, entry) in (1..).zip(&spec.query) {
            let section = entry.get_ref();
            let name = match &section.name {
                Some(name) => name.0.clone(),
                None => format!("query {number}"),
            };

            let is_new = names.insert(name.clone());
            if !is_new {
                let cause = format!("two queries are named `{name}`");
                return Err(Problem::at(entry, cause).help("give each its own name"));
            }
            queries.push(self.query(name, section, views)?);
        }
        Ok(queries)
    }

    fn query(&mut self, name: String, section: &sections::Query, views: &[View]) -> Checked<Query> {
        let view = match &section.table {
            Some(table) => Some(find_view(table, views)?),
            None => None,
        };

        let run_end = self.clock.end;
        let asked = self
            .clock
            .window(section.from.as_ref(), section.until.as_ref())?;
        if asked.start > run_end {
            self.warnings.push(format!(
                "query `{name}` starts after `end`, so it is judged by the table at `end`"
            ));
        }

        let mut filter = Sql::parse_filter(section.filter.as_ref())?;
        let query_stream = stream(stream(self.seed, "query"), &name);
        let Binding { mut params, scope } =
            self.bind_params(&section.params, &mut [&mut filter], query_stream)?;

        let may_match = self.prune_and_warn(&filter, &scope, &format!("query `{name}`"))?;
        let mut scans_table = may_match;
        if let Some(index) = view {
            // The query is only about the view's rows. So the view's filter also prunes the table
            // itself, and parameters are drawn from no other rows.
            let view = &views[index];
            scans_table = self.program.and(may_match, view.may_match);
            params.row_is_unusable = self.program.or(params.row_is_unusable, view.excludes());
        }

        Ok(Query {
            name,
            per_day: section.per_day.0,
            window: Clock {
                start: asked.start.min(run_end),
                end: asked.end.min(run_end),
            },
            recurs: asked.end >= run_end,
            draws: section.draws.0,
            fixed_time: section.fixed_time.length(),
            scan_rate: section.scan_rate.map(|rate| rate.bytes_per_second),
            template: Template::new(&filter.text.get_ref().0),
            params,
            view,
            scans: [may_match, scans_table],
            lookup: Lookup::of(self.program, &scope, &filter.expr),
        })
    }

    /// Calls [`Params::bind`] with the table's columns as they are after any updates.
    fn bind_params(
        &mut self,
        declarations: &sections::Params,
        users: &mut [&mut Sql],
        owner_stream: u64,
    ) -> Checked<Binding> {
        let table = TableScope {
            scope: &self.scope,
            id: self.id,
            clock: self.clock,
        };
        Params::bind(self.program, table, declarations, users, owner_stream)
    }
}

/// Returns the index of the view that a query's `table` names.
fn find_view(table: &Spanned<Text>, views: &[View]) -> Checked<usize> {
    let name = fold_name(&table.get_ref().0);
    View::position(views, &name).ok_or_else(|| {
        let known = views.iter().map(|view| view.name.as_str());
        let help = did_you_mean(&name, known)
            .unwrap_or_else(|| "leave `table` out to query the table itself".into());
        Problem::at(table, format!("no layout derives a table named `{name}`")).help(help)
    })
}
