//! Compiles queries, and the filters of derived tables, as tests on partition bounds.

use std::collections::BTreeSet;

use super::params::{Params, Sql};
use super::{Clock, Context};
use crate::base::error::did_you_mean;
use crate::expr::program::{Node, stream};
use crate::expr::sql::{Compiler, Expr, Pruner, Scope, Template, Value, fold_name};
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::{Spec, sections};

#[derive(Clone, Debug)]
pub struct Query {
    pub name: String,
    pub per_day: f64,
    pub window: Clock,
    /// Whether it is still asked when the run ends, and so is a running cost.
    pub recurs: bool,
    pub draws: u64,
    pub fixed_time: f64,
    /// Bytes a second for each node, if it has a rate of its own.
    pub scan_rate: Option<f64>,
    pub template: Template,
    pub params: Params,
    /// The derived table that it reads.
    pub view: Option<usize>,
    /// 1 for a partition that is scanned: of the derived table, and of the table itself.
    pub scans: [Node; 2],
    pub lookup: Lookup,
}

/// The part of a filter that search optimization can serve.
#[derive(Clone, Debug)]
pub enum Lookup {
    Equal { column: String, value: Value },
    All(Vec<Self>),
    Any(Vec<Self>),
    Other,
}

/// Which rows a derived table holds. That is the same in every layout that has it.
#[derive(Clone, Debug)]
pub struct View {
    pub name: String,
    /// Tests of a row, and of a partition.
    pub matches: Node,
    pub may_match: Node,
    /// Puts the matching rows first.
    pub order: Vec<Node>,
}

impl Context<'_> {
    /// 1 for a partition that may hold a match; and the terms that could not prune.
    pub fn prune(&mut self, filter: &Sql, scope: &Scope) -> Checked<(Node, BTreeSet<String>)> {
        let bounds = self.schema.bounds(self.program);
        let mut pruner = Pruner::new(self.program, scope, bounds);
        let test = pruner
            .may_be(&filter.expr, true)
            .map_err(|error| filter.blame(error))?;
        self.pruned_by.append(&mut pruner.pruned_by);
        Ok((test, pruner.unpruned))
    }

    pub fn prune_and_warn(&mut self, filter: &Sql, scope: &Scope, owner: &str) -> Checked<Node> {
        let (test, unpruned) = self.prune(filter, scope)?;
        self.warnings.extend(unpruned.iter().map(|term| {
            format!(
                "{owner}: its test on {term} cannot prune, so it keeps every partition. To prune, \
                 compare one column, or a function that keeps its order, with a constant"
            )
        }));
        Ok(test)
    }

    pub fn views(&mut self, file: &Spec) -> Checked<Vec<View>> {
        let mut views: Vec<View> = Vec::new();
        let (_, scope) = Params::bind(
            self.program,
            (&self.scope, self.id, self.clock),
            &sections::Params::new(),
            &mut [],
            0,
        )?;
        for entry in file
            .layout
            .iter()
            .flat_map(|layout| &layout.get_ref().derived)
        {
            let (name, filter) = (
                fold_name(&entry.get_ref().name.0),
                Sql::filter(entry.get_ref().filter.as_ref())?,
            );
            let (matches, (may_match, _)) = (
                filter.matches(self.program, &scope)?,
                self.prune(&filter, &scope)?,
            );
            match views.iter().find(|view| view.name == name) {
                None => views.push(View {
                    name,
                    matches,
                    may_match,
                    order: vec![self.program.not(matches), self.id],
                }),
                Some(same) if same.matches == matches => {}
                Some(_) => {
                    return Err(Problem::at(
                        entry,
                        format!("`{name}` has another `where` in an earlier layout"),
                    )
                    .help("a name stands for the same rows everywhere; give this one its own"));
                }
            }
        }
        Ok(views)
    }

    pub fn queries(&mut self, file: &Spec, views: &[View]) -> Checked<Vec<Query>> {
        let mut names = BTreeSet::new();
        let compile = |(number, entry): (usize, &Spanned<sections::Query>)| {
            let name = entry
                .get_ref()
                .name
                .as_ref()
                .map_or(format!("query {number}"), |name| name.0.clone());
            match names.insert(name.clone()) {
                true => self.query(name, entry.get_ref(), views),
                false => Err(
                    Problem::at(entry, format!("two queries are named `{name}`"))
                        .help("give each its own name"),
                ),
            }
        };
        (1..).zip(&file.query).map(compile).collect()
    }

    fn query(&mut self, name: String, query: &sections::Query, views: &[View]) -> Checked<Query> {
        let find = |table: &Spanned<crate::spec::units::Text>| {
            let typed = fold_name(&table.get_ref().0);
            views
                .iter()
                .position(|view| view.name == typed)
                .ok_or_else(|| {
                    let help = did_you_mean(&typed, views.iter().map(|view| view.name.as_str()));
                    Problem::at(table, format!("no layout derives a table named `{typed}`"))
                        .help(help.unwrap_or("leave `table` out to query the table itself".into()))
                })
        };
        let view = query.table.as_ref().map(find).transpose()?;
        let Clock { start, end } = self
            .clock
            .window(query.from.as_ref(), query.until.as_ref())?;
        if start > self.clock.end {
            self.warnings.push(format!(
                "query `{name}` starts after `end`, so it is judged by the table at `end`"
            ));
        }
        let mut filter = Sql::filter(query.filter.as_ref())?;
        let own_stream = stream(stream(self.seed, "query"), &name);
        let (mut params, scope) = Params::bind(
            self.program,
            (&self.scope, self.id, self.clock),
            &query.params,
            &mut [&mut filter],
            own_stream,
        )?;
        let mut scans = [self.prune_and_warn(&filter, &scope, &format!("query `{name}`"))?; 2];
        if let Some(view) = view.map(|view| &views[view]) {
            scans[1] = self.program.and(scans[1], view.may_match);
            params.row_is_unusable = self.program.or(params.row_is_unusable, view.order[0]);
        }
        Ok(Query {
            per_day: query.per_day.0,
            window: Clock {
                start: start.min(self.clock.end),
                end: end.min(self.clock.end),
            },
            recurs: end >= self.clock.end,
            draws: query.draws.0,
            fixed_time: query.fixed_time.length(),
            scan_rate: query.scan_rate.map(|rate| rate.bytes_per_second),
            template: Template::new(&filter.text.get_ref().0),
            lookup: self.lookup(&filter.expr, &scope),
            params,
            view,
            scans,
            name,
        })
    }

    fn lookup(&mut self, term: &Expr, scope: &Scope) -> Lookup {
        let Expr::Call(name, args) = term else {
            return Lookup::Other;
        };
        let mut equal = |column: &String, fixed: &Expr| {
            let (mut compiler, own) = (
                Compiler::new(self.program, scope, None),
                &scope.columns[column],
            );
            let value = compiler.compile(fixed).ok().filter(|_| fixed.is_fixed())?;
            let value = match own.ty.is_text() {
                true => Some(value).filter(|value| value.ty.is_text())?,
                false => compiler.unify(&[value, own.clone()]).ok()?.swap_remove(0),
            };
            Some(Lookup::Equal {
                column: column.clone(),
                value,
            })
        };
        match (name.as_str(), &args[..]) {
            ("=", [Expr::Column(column), fixed] | [fixed, Expr::Column(column)]) => {
                equal(column, fixed).unwrap_or(Lookup::Other)
            }
            ("in", [Expr::Column(column), options @ ..]) => Lookup::Any(
                options
                    .iter()
                    .map(|fixed| equal(column, fixed).unwrap_or(Lookup::Other))
                    .collect(),
            ),
            ("and", terms) => {
                Lookup::All(terms.iter().map(|term| self.lookup(term, scope)).collect())
            }
            ("or", terms) => {
                Lookup::Any(terms.iter().map(|term| self.lookup(term, scope)).collect())
            }
            _ => Lookup::Other,
        }
    }
}
