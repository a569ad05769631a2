//! Compiles Snowflake SQL to the integer [`Program`]. Columns, keys and filters all pass through
//! it.
//!
//! [`parse()`] reads text into an [`Expr`]. A [`Compiler`] turns that into a [`Value`]: a few nodes
//! of the program, called *words*, whose integers stand for the SQL value and order as it does. A
//! [`Pruner`] turns a filter into a test on a partition's bounds.
//!
//! Most files here add one family of functions to [`Compiler`]. The order in which they take random
//! streams decides what is drawn, so reordering their steps can change results.

mod calendar;
mod coerce;
mod comparison;
mod concat;
mod datum;
mod distribution;
mod error;
mod expr;
mod functions;
mod generators;
mod hash;
mod identifier;
mod interpolate;
mod logic;
mod mixed;
mod number;
mod parse;
mod prune;
mod shape;
mod substring;
mod template;
mod text;
mod value;

use std::collections::HashMap;

pub use datum::{Datum, MAX_SCALE};
pub use error::{Result, SqlError};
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
pub use value::{Type, Value};

use crate::expr::program::{Node, Program, stream};

/// What the names in an expression stand for.
#[derive(Clone, Default)]
pub struct Scope {
    pub columns: HashMap<String, Value>,
    /// The parameters, which are written `:name`.
    pub params: HashMap<String, Value>,
    /// The simulated clock, as a timestamp. A key has none.
    pub now: Option<Node>,
}

/// The source of randomness for generators, which are the functions such as `uniform` that make
/// values up. Each call of one takes a new stream, and hashes the counter with it.
#[derive(Clone, Copy)]
pub struct Draws {
    /// The seed of the hash. Different streams give unrelated values.
    pub stream: u64,
    /// A number that differs from one draw to the next, such as the number of the row.
    pub counter: Node,
    /// What `seq8()` gives.
    pub sequence: Node,
}

/// Adds the nodes that compute SQL expressions to a program.
pub struct Compiler<'a> {
    program: &'a mut Program,
    scope: &'a Scope,
    draws: Option<Draws>,
}

impl<'a> Compiler<'a> {
    /// Makes a compiler that looks names up in `scope`. Without `draws`, it refuses generators.
    pub fn new(program: &'a mut Program, scope: &'a Scope, draws: Option<Draws>) -> Self {
        Self {
            program,
            scope,
            draws,
        }
    }

    /// Adds `expr` to the program, and returns the nodes that hold its value.
    pub fn compile(&mut self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Literal(datum) => Ok(self.literal(datum)),
            Expr::Column(name) => look_up(
                &self.scope.columns,
                "column",
                name,
                "declare it under [columns]",
            ),
            Expr::Param(name) => {
                let help = "only queries and statements have parameters";
                look_up(&self.scope.params, "parameter", name, help)
            }
            Expr::Call(name, args) => self.call(name, args).map_err(|error| error.near(name)),
            Expr::List(_) | Expr::Weights(_) => Err(SqlError::new(
                "only `choice`, `quantiles` and `interpolate` take a list or an object",
            )),
            Expr::Subquery => Err(SqlError::new("a subquery cannot be used here").near("select")),
        }
    }

    /// Compiles each expression in turn.
    fn compile_all(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.compile(expr)).collect()
    }

    /// Moves on to a random stream that no earlier generator has used, and returns it.
    fn next_draws(&mut self) -> Result<Draws> {
        let Some(draws) = &mut self.draws else {
            return Err(SqlError::new("a key or a filter cannot generate values")
                .help("make it a column, or a parameter: params.name = \"...\""));
        };
        draws.stream = stream(draws.stream, "next");
        Ok(*draws)
    }
}

/// Finds the column or parameter called `name`. `kind` and `help` word the error if there is none.
fn look_up(values: &HashMap<String, Value>, kind: &str, name: &str, help: &str) -> Result<Value> {
    match values.get(name) {
        Some(value) => Ok(value.clone()),
        None => Err(SqlError::unknown(
            kind,
            name,
            values.keys().map(String::as_str),
            help,
        )),
    }
}

/// Evaluates an expression that is made of nothing but literals. Any other gives `None`.
pub fn constant(expr: &Expr) -> Option<Datum> {
    let mut program = Program::default();
    let scope = Scope::default();
    let mut compiler = Compiler::new(&mut program, &scope, None);
    let value = compiler.compile(expr).ok()?;
    compiler.as_constant(&value)
}

#[cfg(test)]
mod tests;
