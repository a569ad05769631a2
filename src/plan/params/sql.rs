//! An SQL expression of a query or a statement, kept with its place in the scenario file.

use crate::expr::program::{Node, Program};
use crate::expr::sql::{self, Compiler, Expr, Scope, SqlError};
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::Text;

/// A parsed expression, and the text that its errors point at.
#[derive(Clone)]
pub struct Sql {
    pub text: Spanned<Text>,
    pub expr: Expr,
}

impl Sql {
    pub fn parse(text: &Spanned<Text>) -> Checked<Self> {
        let expr = sql::parse(&text.get_ref().0).map_err(Problem::in_sql(text))?;
        Ok(Self {
            text: text.clone(),
            expr,
        })
    }

    /// Parses a filter. One that is missing matches every row.
    pub fn parse_filter(text: Option<&Spanned<Text>>) -> Checked<Self> {
        match text {
            Some(text) => Self::parse(text),
            None => Self::parse(&Spanned::new(0..0, Text("true".into()))),
        }
    }

    /// Turns an error in this expression into one that points at its text.
    pub fn blame(&self, error: SqlError) -> Problem {
        Problem::in_sql(&self.text)(error)
    }

    /// Whether the expression has the parameter `:name` in it.
    pub fn uses_param(&self, name: &str) -> bool {
        self.expr.params().any(|param| param == name)
    }

    /// Compiles it as a filter, to a node that is 1 for a row where it is true. The node is 0 where
    /// it is false or NULL.
    pub fn matches(&self, program: &mut Program, scope: &Scope) -> Checked<Node> {
        let mut compiler = Compiler::new(program, scope, None);
        compiler
            .compile(&self.expr)
            .and_then(|condition| compiler.is(&condition, true))
            .map_err(|error| self.blame(error))
    }
}
