//! Finds the part of a filter that search optimization can serve.
//!
//! Search optimization is an index from a column's values to the partitions that hold them. So it
//! serves equalities with constants, and their combinations by `and`, `or` and `in`.

use crate::expr::program::Program;
use crate::expr::sql::{Compiler, Expr, Scope, Value};

/// A filter, reduced to the equalities in it.
#[derive(Clone, Debug)]
pub enum Lookup {
    /// The column with this folded name must equal a value that is known before the table is read.
    Equal { column: String, value: Value },
    /// All of these must hold.
    All(Vec<Self>),
    /// At least one of these must hold.
    Any(Vec<Self>),
    /// This is a test that the index cannot help with.
    Other,
}

impl Lookup {
    /// Reduces a filter, or a term of one, which is already known to compile in `scope`.
    pub(super) fn of(program: &mut Program, scope: &Scope, term: &Expr) -> Self {
        let Expr::Call(operator, args) = term else {
            return Self::Other;
        };

        match (operator.as_str(), &args[..]) {
            ("=", [Expr::Column(column), operand] | [operand, Expr::Column(column)]) => {
                Self::equality(program, scope, column, operand)
            }
            ("in", [Expr::Column(column), options @ ..]) => {
                let equalities = options
                    .iter()
                    .map(|option| Self::equality(program, scope, column, option));
                Self::Any(equalities.collect())
            }
            ("and", terms) => Self::All(Self::of_each(program, scope, terms)),
            ("or", terms) => Self::Any(Self::of_each(program, scope, terms)),
            _ => Self::Other,
        }
    }

    fn of_each(program: &mut Program, scope: &Scope, terms: &[Expr]) -> Vec<Self> {
        let lookups = terms.iter().map(|term| Self::of(program, scope, term));
        lookups.collect()
    }

    /// Reduces `column = operand`.
    fn equality(program: &mut Program, scope: &Scope, column: &str, operand: &Expr) -> Self {
        match sought_value(program, scope, &scope.columns[column], operand) {
            Some(value) => Self::Equal {
                column: column.to_owned(),
                value,
            },
            None => Self::Other,
        }
    }
}

/// Compiles `operand` to a value that can be looked up in the index of `column`. Returns `None` if
/// it depends on the row, or if its type does not suit the column.
fn sought_value(
    program: &mut Program,
    scope: &Scope,
    column: &Value,
    operand: &Expr,
) -> Option<Value> {
    let mut compiler = Compiler::new(program, scope, None);
    let value = compiler.compile(operand).ok()?;
    if !operand.is_fixed() {
        return None;
    }

    // A string is looked up as it is. Any other value first takes a type in common with the column.
    if column.ty.is_text() {
        return value.ty.is_text().then_some(value);
    }
    let mut unified = compiler.unify(&[value, column.clone()]).ok()?;
    Some(unified.swap_remove(0))
}
