//! Compiles `[columns]`, each feed's overrides and replayed columns, in the order that they depend on
//! each other.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::Load;
use super::arrivals::Origin;
use super::replay::Replay;
use crate::expr::program::{Binary, Node, Program, stream};
use crate::expr::sql::{self, Compiler, Draws, Expr, Scope, SqlError, Type, Value, fold_name};
use crate::input;
use crate::spec::Spec;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::Text;

const MAX_COLUMNS: usize = 1024;
const EVENT_TIME: &str = "event_time";

fn is_arrival(name: &str) -> bool {
    [EVENT_TIME, sql::ARRIVAL].contains(&name)
}

#[derive(Clone, Debug)]
pub struct Column {
    /// As the scenario spells it.
    pub name: String,
    pub value: Value,
    pub is_updated: bool,
}

/// One way to compute a column: for the rows of one feed, or of any other.
struct Definition {
    feed: Option<usize>,
    source: Spanned<Text>,
    expr: Expr,
}

/// Where the values of one column come from.
struct Ways {
    spelling: String,
    place: Spanned<Text>,
    /// For generated rows, and for replayed ones if their files lack the column.
    computed: Vec<Definition>,
    stored: Option<input::Column>,
}

/// By folded name, in the file's order.
pub struct Definitions(IndexMap<String, Ways>);

impl Definitions {
    pub fn collect(file: &Spec, loads: &[Load], replay: &mut Replay) -> Checked<Self> {
        if let Some((_, extra)) = file.columns.get_index(MAX_COLUMNS) {
            return Err(Problem::at(extra, "a table is limited to 1,024 columns")
                .help("only those in keys and filters are needed"));
        }
        let overrides = file
            .load
            .iter()
            .enumerate()
            .map(|(feed, load)| (Some(feed), &load.get_ref().columns));
        let mut all = Self(IndexMap::new());
        for (feed, columns) in std::iter::once((None, &file.columns)).chain(overrides) {
            for (spelling, source) in columns {
                let name = fold_name(spelling);
                if feed.is_some() && !all.0.contains_key(&name) {
                    return Err(all.unknown(&name, &[], source));
                }
                let known = &mut all
                    .0
                    .entry(name)
                    .or_insert(Ways::new(spelling, source))
                    .computed;
                if known.last().is_some_and(|last| last.feed == feed) {
                    return Err(
                        Problem::at(source, format!("`{spelling}` is defined twice"))
                            .help("names ignore case"),
                    );
                }
                let expr = sql::parse(&source.get_ref().0).map_err(Problem::in_sql(source))?;
                known.push(Definition {
                    feed,
                    source: source.clone(),
                    expr,
                });
            }
        }
        if loads.iter().any(|load| load.replays.is_some()) {
            all.read(
                file,
                loads.iter().any(|load| load.replays.is_none()),
                replay,
            )?;
        }
        Ok(all)
    }

    /// Takes from the files the columns that the scenario needs, and drops those that it does not.
    fn read(&mut self, file: &Spec, also_generates: bool, replay: &mut Replay) -> Checked<()> {
        let (mut open, mut needed) = (file.mentions(), HashSet::new());
        open.reverse();
        while let Some((expr, place)) = open.pop() {
            for name in expr.columns().chain(expr.params()) {
                if !needed.insert(name.to_owned()) {
                    continue;
                }
                let place = Spanned::new(place.clone(), ());
                match (replay.column(name)?, self.0.contains_key(name)) {
                    (Some(_), false) if also_generates => {
                        return Err(Problem::at(&place, format!("only the files have `{name}`, and some rows are generated"))
                            .help("define it under [columns] for those; `clustersim init --sample` writes definitions"));
                    }
                    (Some((stored, files)), _) => {
                        let ways = self
                            .0
                            .entry(name.to_owned())
                            .or_insert(Ways::new(name, &files));
                        ways.stored = Some(stored);
                        ways.computed.retain(|_| also_generates);
                    }
                    (None, false) if !is_arrival(name) && expr.columns().any(|own| own == name) => {
                        return Err(self.unknown(name, &replay.names(), &place));
                    }
                    (None, _) => {}
                }
                let computed = self.0.get(name).into_iter().flat_map(|ways| &ways.computed);
                open.extend(computed.map(|way| (way.expr.clone(), way.source.span())));
            }
        }
        self.0.retain(|name, _| needed.contains(name));
        Ok(())
    }

    pub fn place(&self, name: &str) -> &Spanned<Text> {
        &self.0[name].place
    }

    fn unknown<T>(&self, name: &str, in_files: &[String], place: &Spanned<T>) -> Problem {
        let known = self
            .0
            .keys()
            .chain(in_files)
            .map(String::as_str)
            .chain([EVENT_TIME]);
        let help = "declare it under [columns]; a string needs quotes, as in \"'open'\"";
        Problem::in_sql(place)(SqlError::unknown("column", name, known, help))
    }

    pub fn compile(
        &self,
        file: &Spec,
        program: &mut Program,
        origin: &Origin,
        (id, sequence): (Node, Node),
    ) -> Checked<IndexMap<String, Column>> {
        let seed = file.seed as u64;
        let exprs = || {
            self.0
                .values()
                .flat_map(|ways| &ways.computed)
                .map(|way| &way.expr)
        };
        let mut scope = Scope::default();
        if exprs().any(Expr::reads_clock) {
            scope.now = Some(origin.field(program, |load| load.commit));
        }
        if exprs().flat_map(Expr::columns).any(is_arrival) {
            if let Some(existing) = file
                .existing
                .as_ref()
                .filter(|existing| existing.get_ref().covers.is_none())
            {
                return Err(Problem::at(
                    existing,
                    "the existing rows need `covers` for their event_time",
                )
                .help("say how much time they span: covers = \"3 years\""));
            }
            let (words, null) = (vec![origin.event_time(program, seed)], program.constant(0));
            let value = Value {
                ty: Type::Timestamp,
                words,
                null,
            };
            scope
                .columns
                .extend([EVENT_TIME, sql::ARRIVAL].map(|name| (name.into(), value.clone())));
        }

        for name in self.dependency_order()? {
            let draws = Draws {
                stream: stream(stream(seed, "column"), name),
                counter: id,
                sequence,
            };
            let (
                Ways {
                    computed,
                    stored,
                    place,
                    ..
                },
                mut column,
            ) = (&self.0[name], None::<Value>);
            for Definition { feed, source, expr } in computed {
                let applies = feed.map(|feed| {
                    let own_feed =
                        origin.field(program, |load| load.feed.map_or(0, |feed| feed as i64 + 1));
                    program.with(Binary::Equal, own_feed, feed as i64 + 1)
                });
                let mut compiler = Compiler::new(program, &scope, Some(draws));
                let value = compiler
                    .compile(expr)
                    .and_then(|value| match applies.zip(column) {
                        Some((applies, others)) => compiler.first_of(&[applies], &[value, others]),
                        None => Ok(value),
                    });
                column = Some(value.map_err(Problem::in_sql(source))?);
            }
            if let Some(stored) = stored {
                let is_real = origin.field(program, |load| load.replays.is_some().into());
                let shift = origin.field(program, |load| load.replays.unwrap_or(0));
                let position = program.binary(Binary::Add, sequence, shift);
                let branches: Vec<Value> = [stored.at(program, position)]
                    .into_iter()
                    .chain(column)
                    .collect();
                let value = Compiler::new(program, &scope, None).first_of(&[is_real], &branches);
                column = Some(value.map_err(Problem::in_sql(place))?);
            }
            scope
                .columns
                .extend(column.map(|value| (name.to_owned(), value)));
        }
        let column = |(name, ways): (&String, &Ways)| {
            let value = scope.columns[name].clone();
            (
                name.clone(),
                Column {
                    name: ways.spelling.replace('"', ""),
                    value,
                    is_updated: false,
                },
            )
        };
        Ok(self.0.iter().map(column).collect())
    }

    fn dependency_order(&self) -> Checked<Vec<&str>> {
        let definitions = &self.0;
        let mut needs: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, ways) in definitions {
            for (used, source) in ways
                .computed
                .iter()
                .flat_map(|way| way.expr.columns().map(|used| (used, &way.source)))
            {
                // A column may be called event_time, and is then built on the real one.
                let built_in =
                    is_arrival(used) && (name == used || !definitions.contains_key(used));
                if !built_in && !definitions.contains_key(used) {
                    return Err(self.unknown(used, &[], source));
                }
                needs
                    .entry(name)
                    .or_default()
                    .extend((!built_in).then_some(used));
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
                        let source = &definitions[last]
                            .computed
                            .last()
                            .expect("it needs another")
                            .source;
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
}

impl Ways {
    fn new(spelling: &str, place: &Spanned<Text>) -> Self {
        Self {
            spelling: spelling.to_owned(),
            place: place.clone(),
            computed: Vec::new(),
            stored: None,
        }
    }
}
