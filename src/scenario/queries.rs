//! Compiles each query's parameters, and its filter as a test on partition bounds.

use std::collections::BTreeSet;

use toml::Spanned;

use super::file;
use super::schedule::Clock;
use super::source::{Checked, Problem};
use super::units::Text;
use crate::program::{Interval, Node, Program, stream};
use crate::sql::{
    self, Compiler, Draws, Expr, Pruner, Scope, SqlError, Template, Value, fold_name,
};
use crate::table::{Schema, inputs};
use crate::time::SECOND;

#[derive(Clone, Debug)]
pub struct Query {
    pub name: String,
    pub per_day: f64,
    pub window: Clock,
    pub draws: u64,
    pub fixed_seconds: f64,
    /// Bytes a second, for each node.
    pub scan_rate: f64,
    pub stream: u64,
    pub template: Template,
    pub params: Vec<(String, Value)>,
    /// 1 for a row that the parameters cannot be taken from, since it has a NULL in one.
    pub row_is_unusable: Node,
    /// 1 for a partition that is scanned.
    pub scans: Node,
}

/// A query whose filter has been read, but not yet compiled.
pub struct Parsed<'a> {
    entry: &'a Spanned<file::Query>,
    text: Spanned<Text>,
    pub filter: Expr,
}

impl<'a> Parsed<'a> {
    pub fn new(entry: &'a Spanned<file::Query>) -> Checked<Self> {
        let text = entry
            .get_ref()
            .filter
            .clone()
            .unwrap_or_else(|| Spanned::new(entry.span(), Text("true".into())));
        let filter = sql::parse(&text.get_ref().0).map_err(Problem::in_sql(&text))?;
        Ok(Self { entry, text, filter })
    }
}

pub struct QueryCompiler<'a> {
    pub program: &'a mut Program,
    pub columns: &'a Scope,
    pub schema: &'a Schema,
    pub clock: Clock,
    pub seed: u64,
    pub warnings: &'a mut Vec<String>,
}

impl QueryCompiler<'_> {
    pub fn queries(&mut self, parsed: &[Parsed]) -> Checked<Vec<Query>> {
        let mut names = BTreeSet::new();
        let compile = |(index, parsed): (usize, &Parsed)| {
            let name = parsed
                .entry
                .get_ref()
                .name
                .as_ref()
                .map_or(format!("query {}", index + 1), |name| name.0.clone());
            match names.insert(name.clone()) {
                true => self.query(name, parsed),
                false => Err(Problem::at(parsed.entry, format!("two queries are named `{name}`"))
                    .help("give each its own name")),
            }
        };
        parsed.iter().enumerate().map(compile).collect()
    }

    fn query(&mut self, name: String, parsed: &Parsed) -> Checked<Query> {
        let Parsed { entry, text, filter } = parsed;
        let query = entry.get_ref();
        let window = self.clock.window(query.from.as_ref(), query.until.as_ref())?;
        let window =
            Clock { start: window.start.min(self.clock.end), end: window.end.min(self.clock.end) };
        if query.fixed_time.months > 0 {
            return Err(
                Problem::at(entry, "`fixed_time` cannot be months").help("write \"1 second\"")
            );
        }
        let stream = stream(stream(self.seed, "query"), &name);
        let mut scope = self.columns.clone();
        scope.now =
            Some(self.program.input(inputs::NOW, Interval::new(self.clock.start, self.clock.end)));
        let sampled = self.bind_params(&mut scope, parsed, stream)?;
        let never = self.program.constant(0);
        let row_is_unusable = sampled
            .iter()
            .fold(never, |any, column| self.program.or(any, scope.columns[column].null));

        let bounds = self.schema.bounds(self.program);
        let mut pruner = Pruner::new(self.program, &scope, bounds);
        let scans = pruner.may_be(filter, true).map_err(Problem::in_sql(text))?;
        self.warnings.extend(pruner.unpruned.iter().map(|term| {
            format!(
                "query `{name}`: its test on {term} cannot prune, so it keeps every partition. To prune, \
                 compare one column, or a function that keeps its order, with a constant"
            )
        }));
        let used: BTreeSet<&str> = filter.params().collect();
        Ok(Query {
            per_day: query.per_day.0,
            window,
            draws: query.draws.0,
            fixed_seconds: query.fixed_time.micros as f64 / SECOND as f64,
            scan_rate: query.scan_rate.bytes_per_second,
            stream,
            template: Template::new(&text.get_ref().0),
            params: used
                .into_iter()
                .map(|name| (name.to_owned(), scope.params[name].clone()))
                .collect(),
            row_is_unusable,
            scans,
            name,
        })
    }

    /// Gives the columns that are read from a random row.
    fn bind_params(
        &mut self,
        scope: &mut Scope,
        parsed: &Parsed,
        query_stream: u64,
    ) -> Checked<BTreeSet<String>> {
        let query = parsed.entry.get_ref();
        let counter = self.program.input(inputs::DRAW, Interval::new(0, query.draws.0 as i64 - 1));
        let mut from_row: BTreeSet<String> = scope.columns.keys().cloned().collect();
        let mut used: BTreeSet<String> = parsed.filter.params().map(str::to_owned).collect();
        let mut sampled = BTreeSet::new();
        scope.params = scope.columns.clone();
        for (name, source) in &query.params {
            let (name, expr) = (
                fold_name(name),
                sql::parse(&source.get_ref().0).map_err(Problem::in_sql(source))?,
            );
            let draws = Draws { stream: stream(query_stream, &name), counter };
            let value = Compiler::new(self.program, scope, Some(draws))
                .compile(&expr)
                .map_err(Problem::in_sql(source))?;
            let row_params = expr.params().filter(|param| from_row.contains(*param));
            sampled.extend(expr.columns().chain(row_params).map(str::to_owned));
            used.extend(expr.params().map(str::to_owned));
            from_row.remove(&name);
            scope.params.insert(name, value);
        }
        if let Some(missing) =
            parsed.filter.params().find(|param| !scope.params.contains_key(*param))
        {
            let (known, help) = (
                scope.params.keys().map(String::as_str),
                format!("define it: params.{missing} = \"uniform(1, 30)\""),
            );
            return Err(Problem::in_sql(&parsed.text)(SqlError::unknown(
                "parameter",
                missing,
                known,
                &help,
            )));
        }
        if let Some((name, source)) =
            query.params.iter().find(|(name, _)| !used.contains(&fold_name(name)))
        {
            return Err(Problem::at(source, format!("the parameter `{name}` is never used"))
                .help(format!("write :{name} in `where`, or remove it")));
        }
        sampled.extend(
            parsed.filter.params().filter(|param| from_row.contains(*param)).map(str::to_owned),
        );
        Ok(sampled)
    }
}
