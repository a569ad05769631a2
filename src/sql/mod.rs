//! Snowflake SQL, compiled to the integer [`Program`]. Columns, keys and filters share it all.

mod calendar;
mod distribution;
mod expr;
mod functions;
mod generators;
mod identifier;
mod interpolate;
mod logic;
mod mixed;
mod number;
mod parse;
mod prune;
mod shape;
mod template;
mod text;
mod value;

use std::collections::HashMap;

pub use expr::Expr;
#[cfg(test)]
pub use functions::SIGNATURES;
pub use identifier::{
    ColumnName, Identifier, QualifiedName, fold_name, possible_columns, respell_columns,
};
pub use number::REAL_SCALE;
pub use parse::{ARRIVAL, convert_parsed, parse, parse_key};
pub use prune::{BOUND_BYTES, ColumnBounds, Pruner};
pub use template::{Blank, Template};
pub use value::{Datum, MAX_SCALE, Type, Value};

use crate::error::did_you_mean;
use crate::program::{Node, Program, stream};

/// A mistake in an expression.
#[derive(Clone, Debug, PartialEq)]
pub struct SqlError {
    pub cause: String,
    pub help: Option<String>,
    /// The word to point at.
    pub near: Option<String>,
}

pub type Result<T> = std::result::Result<T, SqlError>;

impl SqlError {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: None, near: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn near(self, word: &str) -> Self {
        Self { near: self.near.or_else(|| Some(word.to_owned())), ..self }
    }

    pub fn unknown<'a>(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
        otherwise: &str,
    ) -> Self {
        let help = did_you_mean(name, known).unwrap_or_else(|| otherwise.to_owned());
        Self::new(format!("unknown {kind} `{name}`")).help(help).near(name)
    }
}

/// What the names in an expression stand for.
#[derive(Clone, Default)]
pub struct Scope {
    pub columns: HashMap<String, Value>,
    pub params: HashMap<String, Value>,
    /// The simulated clock, as a timestamp.
    pub now: Option<Node>,
}

/// Where generators get their randomness: each call takes a new stream and hashes the counter.
#[derive(Clone, Copy)]
pub struct Draws {
    pub stream: u64,
    pub counter: Node,
    /// What `seq8()` gives.
    pub sequence: Node,
}

pub struct Compiler<'a> {
    program: &'a mut Program,
    scope: &'a Scope,
    draws: Option<Draws>,
}

impl<'a> Compiler<'a> {
    /// Without `draws`, generators are refused.
    pub fn new(program: &'a mut Program, scope: &'a Scope, draws: Option<Draws>) -> Self {
        Self { program, scope, draws }
    }

    pub fn compile(&mut self, expr: &Expr) -> Result<Value> {
        let look_up = |kind, names: &HashMap<String, Value>, name: &String, help| {
            let known = names.keys().map(String::as_str);
            names.get(name).cloned().ok_or_else(|| SqlError::unknown(kind, name, known, help))
        };
        match expr {
            Expr::Literal(datum) => Ok(self.literal(datum)),
            Expr::Column(name) => {
                look_up("column", &self.scope.columns, name, "declare it under [columns]")
            }
            Expr::Param(name) => look_up(
                "parameter",
                &self.scope.params,
                name,
                "only queries and statements have parameters",
            ),
            Expr::Call(name, args) => self.call(name, args).map_err(|error| error.near(name)),
            Expr::List(_) | Expr::Weights(_) => Err(SqlError::new(
                "only `choice`, `quantiles` and `interpolate` take a list or an object",
            )),
            Expr::Subquery => Err(SqlError::new("a subquery cannot be used here").near("select")),
        }
    }

    fn compile_all(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.compile(expr)).collect()
    }

    fn next_draws(&mut self) -> Result<Draws> {
        let draws = self.draws.as_mut().ok_or_else(|| {
            SqlError::new("a key or a filter cannot generate values")
                .help("make it a column, or a parameter: params.name = \"...\"")
        })?;
        draws.stream = stream(draws.stream, "next");
        Ok(*draws)
    }
}

/// The value of an expression of nothing but literals.
pub fn constant(expr: &Expr) -> Option<Datum> {
    let (mut program, scope) = Default::default();
    let mut compiler = Compiler::new(&mut program, &scope, None);
    let value = compiler.compile(expr).ok()?;
    compiler.as_constant(&value)
}

#[cfg(test)]
mod tests;
