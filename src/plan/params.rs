//! The parameters of a query or a statement. They are drawn on the host, and enter as uniforms.

use std::collections::BTreeSet;

use super::{Clock, MAX_EVENTS};
use crate::expr::program::{Binary, Interval, Node, Program, stream};
use crate::expr::sql::{self, Compiler, Draws, Expr, Scope, SqlError, Value, fold_name};
use crate::spec::sections;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::Text;

/// What the program's uniforms stand for.
pub mod uniforms {
    pub const NOW: usize = 0;
    /// Which draw of a query, or firing of a statement, this is.
    pub const OCCURRENCE: usize = 1;
    /// A statement hits the matching rows whose hash is below this.
    pub const THRESHOLD: usize = 2;
    /// From here on: the words and the NULL flag of each parameter.
    pub const PARAMS: usize = 3;
}

/// An expression with its place in the file.
#[derive(Clone)]
pub struct Sql {
    pub text: Spanned<Text>,
    pub expr: Expr,
}

impl Sql {
    pub fn new(text: &Spanned<Text>) -> Checked<Self> {
        Ok(Self {
            expr: sql::parse(&text.get_ref().0).map_err(Problem::in_sql(text))?,
            text: text.clone(),
        })
    }

    /// With no filter, every row matches.
    pub fn filter(text: Option<&Spanned<Text>>) -> Checked<Self> {
        Self::new(text.unwrap_or(&Spanned::new(0..0, Text("true".into()))))
    }

    pub fn blame(&self, error: SqlError) -> Problem {
        Problem::in_sql(&self.text)(error)
    }

    /// 1 for a row that matches.
    pub fn matches(&self, program: &mut Program, scope: &Scope) -> Checked<Node> {
        let mut compiler = Compiler::new(program, scope, None);
        compiler
            .compile(&self.expr)
            .and_then(|value| compiler.is(&value, true))
            .map_err(|error| self.blame(error))
    }
}

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    /// In terms of a live row.
    pub source: Value,
    /// For a list, how many distinct values it holds.
    pub count: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Params {
    /// In the order of their uniforms.
    pub each: Vec<Param>,
    /// 1 for a row that they cannot be taken from, such as one with a NULL in one of them.
    pub row_is_unusable: Node,
    pub stream: u64,
}

impl Params {
    /// Gives the scope that `users` compile in, and writes out the lists in them.
    pub fn bind(
        program: &mut Program,
        (columns, id, clock): (&Scope, Node, Clock),
        declared: &sections::Params,
        users: &mut [&mut Sql],
        own_stream: u64,
    ) -> Checked<(Self, Scope)> {
        let now = Some(program.uniform(uniforms::NOW, Interval::new(clock.start, clock.end)));
        let occurrence = program.uniform(uniforms::OCCURRENCE, Interval::new(0, MAX_EVENTS as i64));
        let mut sources = Scope {
            params: columns.columns.clone(),
            now,
            ..columns.clone()
        };
        let wanted: BTreeSet<String> = users
            .iter()
            .flat_map(|user| user.expr.params())
            .map(str::to_owned)
            .collect();
        let (mut used, mut sampled, mut counts) =
            (wanted.clone(), BTreeSet::new(), indexmap::IndexMap::new());
        for (name, entry) in declared {
            let (name, sections::Param { draw, count }) = (fold_name(name), entry.get_ref());
            let expr = sql::parse(draw).map_err(Problem::in_sql(entry))?;
            // Each row offers a list another value.
            let salt = program.hash64(own_stream, occurrence);
            let counter = if count.is_some() {
                program.binary(Binary::Add, salt, id)
            } else {
                occurrence
            };
            let draws = Draws {
                stream: stream(own_stream, &name),
                counter,
                sequence: occurrence,
            };
            let value = Compiler::new(program, &sources, Some(draws))
                .compile(&expr)
                .map_err(Problem::in_sql(entry))?;
            let from_row = expr
                .columns()
                .chain(expr.params().filter(|param| !counts.contains_key(*param)));
            sampled.extend(from_row.filter(|_| count.is_none()).map(str::to_owned));
            used.extend(expr.params().map(str::to_owned));
            sources.params.insert(name.clone(), value);
            counts.insert(name, *count);
        }

        let (mut scope, mut each, mut slot) = (
            Scope {
                now,
                ..columns.clone()
            },
            Vec::new(),
            uniforms::PARAMS,
        );
        for name in wanted {
            let user = |users: &[&mut Sql]| {
                users
                    .iter()
                    .position(|user| user.expr.params().any(|param| param == name))
            };
            let Some(source) = sources.params.get(&name).cloned() else {
                let (known, help) = (
                    sources.params.keys().map(String::as_str),
                    format!("define it: params.{name} = \"uniform(1, 30)\""),
                );
                return Err(users[user(users).unwrap_or(0)].blame(SqlError::unknown(
                    "parameter",
                    &name,
                    known,
                    &help,
                )));
            };
            let count = counts.get(&name).copied().flatten();
            let names = count.map_or(vec![name.clone()], |count| {
                (0..count).map(|item| format!("{name}#{item}")).collect()
            });
            for name in names {
                let mut uniform = |node: Node| {
                    slot += 1;
                    program.uniform(slot - 1, program.range(node))
                };
                let words = source.words.iter().map(|&word| uniform(word)).collect();
                scope.params.insert(
                    name,
                    Value {
                        ty: source.ty.clone(),
                        words,
                        null: uniform(source.null),
                    },
                );
            }
            if let Some(count) = count {
                users
                    .iter_mut()
                    .for_each(|user| user.expr.spread(&name, count));
                if let Some(misuse) = user(users) {
                    let error = SqlError::new(format!("`{name}` is a list"))
                        .help(format!("write column in (:{name})"));
                    return Err(users[misuse].blame(error.near(&name)));
                }
            }
            sampled.extend((!counts.contains_key(&name)).then(|| name.clone()));
            each.push(Param {
                name,
                source,
                count,
            });
        }
        if let Some((name, entry)) = declared
            .iter()
            .find(|(name, _)| !used.contains(&fold_name(name)))
        {
            return Err(
                Problem::at(entry, format!("the parameter `{name}` is never used"))
                    .help(format!("write :{name} in `where`, or remove it")),
            );
        }
        let never = program.constant(0);
        let row_is_unusable = sampled.iter().fold(never, |any, column| {
            program.or(any, columns.columns[column].null)
        });
        Ok((
            Self {
                each,
                row_is_unusable,
                stream: own_stream,
            },
            scope,
        ))
    }
}
