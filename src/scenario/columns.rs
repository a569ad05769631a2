//! Compiles `[columns]`, and each feed's overrides, in the order that they depend on each other.

use std::collections::HashMap;

use indexmap::IndexMap;
use toml::Spanned;

use super::arrivals::Origin;
use super::file::File;
use super::source::{Checked, Problem};
use super::units::Text;
use crate::program::{Binary, Node, Program, stream};
use crate::sql::{self, Compiler, Draws, Expr, Scope, SqlError, Type, Value, fold_name};

const MAX_COLUMNS: usize = 1024;
const EVENT_TIME: &str = "event_time";

#[derive(Clone, Debug)]
pub struct Column {
    /// As the scenario spells it.
    pub name: String,
    pub value: Value,
    pub is_updated: bool,
}

/// One way to compute a column: for the rows of one feed, or of any other.
struct Definition<'a> {
    feed: Option<usize>,
    source: &'a Spanned<Text>,
    expr: Expr,
}

/// The columns by folded name, in the file's order.
pub fn compile(
    file: &File,
    program: &mut Program,
    origin: &Origin,
    (id, sequence): (Node, Node),
) -> Checked<IndexMap<String, Column>> {
    let definitions = collect(file)?;
    let seed = file.seed as u64;
    let exprs = || definitions.values().flatten().map(|definition| &definition.expr);
    let mut scope = Scope::default();
    if exprs().any(Expr::reads_clock) {
        scope.now = Some(origin.field(program, |load| load.commit));
    }
    if exprs().flat_map(Expr::columns).any(|name| name == EVENT_TIME) {
        if let Some(existing) =
            file.existing.as_ref().filter(|existing| existing.get_ref().covers.is_none())
        {
            return Err(Problem::at(
                existing,
                "the existing rows need `covers` for their event_time",
            )
            .help("say how much time they span: covers = \"3 years\""));
        }
        let (words, null) = (vec![origin.event_time(program, seed)], program.constant(0));
        scope.columns.insert(EVENT_TIME.into(), Value { ty: Type::Timestamp, words, null });
    }

    for name in dependency_order(&definitions)? {
        let draws = Draws { stream: stream(stream(seed, "column"), name), counter: id, sequence };
        let mut column: Option<Value> = None;
        for Definition { feed, source, expr } in &definitions[name] {
            let applies = feed.map(|feed| {
                let own_feed =
                    origin.field(program, |load| load.feed.map_or(0, |feed| feed as i64 + 1));
                program.with(Binary::Equal, own_feed, feed as i64 + 1)
            });
            let mut compiler = Compiler::new(program, &scope, Some(draws));
            let value = compiler.compile(expr).and_then(|value| match applies.zip(column) {
                Some((applies, others)) => compiler.first_of(&[applies], &[value, others]),
                None => Ok(value),
            });
            column = Some(value.map_err(Problem::in_sql(source))?);
        }
        scope.columns.extend(column.map(|value| (name.to_owned(), value)));
    }
    let column = |name: &String| {
        (
            fold_name(name),
            Column {
                name: name.replace('"', ""),
                value: scope.columns[&fold_name(name)].clone(),
                is_updated: false,
            },
        )
    };
    Ok(file.columns.keys().map(column).collect())
}

fn collect(file: &File) -> Checked<IndexMap<String, Vec<Definition<'_>>>> {
    if let Some((_, extra)) = file.columns.get_index(MAX_COLUMNS) {
        return Err(Problem::at(extra, "a table is limited to 1,024 columns")
            .help("only those in keys and filters are needed"));
    }
    let overrides =
        file.load.iter().enumerate().map(|(feed, load)| (Some(feed), &load.get_ref().columns));
    let mut definitions: IndexMap<String, Vec<Definition>> = IndexMap::new();
    for (feed, columns) in std::iter::once((None, &file.columns)).chain(overrides) {
        for (spelling, source) in columns {
            let name = fold_name(spelling);
            if feed.is_some() && !definitions.contains_key(&name) {
                return Err(unknown(&name, &definitions, source));
            }
            let known = definitions.entry(name).or_default();
            if known.last().is_some_and(|last| last.feed == feed) {
                return Err(Problem::at(source, format!("`{spelling}` is defined twice"))
                    .help("names ignore case"));
            }
            let expr = sql::parse(&source.get_ref().0).map_err(Problem::in_sql(source))?;
            known.push(Definition { feed, source, expr });
        }
    }
    Ok(definitions)
}

fn unknown(
    name: &str,
    definitions: &IndexMap<String, Vec<Definition>>,
    source: &Spanned<Text>,
) -> Problem {
    let known = definitions.keys().map(String::as_str).chain([EVENT_TIME]);
    let help = "declare it under [columns]; a string needs quotes, as in \"'open'\"";
    Problem::in_sql(source)(SqlError::unknown("column", name, known, help))
}

fn dependency_order<'a>(
    definitions: &'a IndexMap<String, Vec<Definition>>,
) -> Checked<Vec<&'a str>> {
    let mut needs: HashMap<&str, Vec<&str>> = HashMap::new();
    for (name, ways) in definitions {
        for (used, source) in
            ways.iter().flat_map(|way| way.expr.columns().map(|used| (used, way.source)))
        {
            // A column may be called event_time, and is then built on the real one.
            let built_in =
                used == EVENT_TIME && (name == EVENT_TIME || !definitions.contains_key(used));
            if !built_in && !definitions.contains_key(used) {
                return Err(unknown(used, definitions, source));
            }
            needs.entry(name).or_default().extend((!built_in).then_some(used));
        }
    }
    let mut order = indexmap::IndexSet::new();
    for name in definitions.keys() {
        let mut path = vec![name.as_str()];
        while let Some(&last) = path.last() {
            match needs.get_mut(last).and_then(Vec::pop) {
                None => order.extend(path.pop()),
                Some(next) if path.contains(&next) => {
                    let cycle: Vec<&str> = path
                        .iter()
                        .copied()
                        .skip_while(|&step| step != next)
                        .chain([next])
                        .collect();
                    let source =
                        definitions[last].last().expect("a column has a definition").source;
                    return Err(Problem::at(
                        source,
                        format!("a column depends on itself: {}", cycle.join(" -> ")),
                    ));
                }
                Some(next) => path.push(next),
            }
        }
    }
    Ok(order.into_iter().collect())
}
