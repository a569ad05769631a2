//! Turns a filter on rows into a test on a partition's bounds: could any of its rows match?
//!
//! A partition's *bounds* are the least and the greatest value of each column. To *prune* it is to
//! skip it unread, because they show that no row matches. A test may keep a partition in which
//! nothing matches, but never prunes one in which something does. An expression is *fixed* if it is
//! the same for every row.

use std::collections::{BTreeSet, HashMap};

use super::calendar::YEAR;
use super::comparison::Comparison;
use super::logic::Connective;
use super::text::WILDCARDS;
use super::{Compiler, Datum, Expr, Result, Scope, Type, Value};
use crate::base::time::Unit;
use crate::expr::program::{Node, Program};

/// How many bytes of a string a partition's bounds keep.
pub const BOUND_BYTES: usize = 32;

/// What a partition knows of a column. The ends are NULL when every row is.
pub struct ColumnBounds {
    pub least: Value,
    pub greatest: Value,
    /// This is 1 if the column is NULL in some row.
    pub has_null: Node,
}

/// The least and the greatest that an expression can be in a partition.
struct Span {
    least: Value,
    greatest: Value,
}

/// Compiles filters to tests on a partition's bounds, and records which columns they can use.
pub struct Pruner<'a> {
    program: &'a mut Program,
    /// The scope in which each column has its value in a row.
    rows: &'a Scope,
    /// The scope in which each column has its least value in the partition.
    least_scope: Scope,
    /// The scope in which each column has its greatest value in the partition.
    greatest_scope: Scope,
    /// For each column, the node that is 1 if it is NULL in some row of the partition.
    has_null: HashMap<String, Node>,
    /// For each term that cannot prune, the names of its columns, joined by commas.
    pub unpruned: BTreeSet<String>,
    /// The columns whose bounds some term can use.
    pub pruned_by: BTreeSet<String>,
}

impl<'a> Pruner<'a> {
    /// Makes a pruner for filters on the columns of `rows`, whose `bounds` are given by name.
    pub fn new(
        program: &'a mut Program,
        rows: &'a Scope,
        bounds: HashMap<String, ColumnBounds>,
    ) -> Self {
        let mut least_scope = rows.clone();
        let mut greatest_scope = rows.clone();
        let mut has_null = HashMap::new();
        for (name, bounds) in bounds {
            least_scope.columns.insert(name.clone(), bounds.least);
            greatest_scope.columns.insert(name.clone(), bounds.greatest);
            has_null.insert(name, bounds.has_null);
        }
        Self {
            program,
            rows,
            least_scope,
            greatest_scope,
            has_null,
            unpruned: BTreeSet::new(),
            pruned_by: BTreeSet::new(),
        }
    }

    /// Returns a compiler for expressions on rows.
    fn compiler(&mut self) -> Compiler<'_> {
        Compiler::new(self.program, self.rows, None)
    }

    /// Makes a node that is 1 for a partition in which the condition `term` may be `wanted`, true
    /// or false, for some row.
    pub fn may_be(&mut self, term: &Expr, wanted: bool) -> Result<Node> {
        if term.is_fixed() {
            let mut compiler = self.compiler();
            let condition = compiler.compile(term)?;
            return compiler.is(&condition, wanted);
        }
        let test = match term {
            Expr::Column(_) => Some(self.column_test(term, wanted)?),
            Expr::Call(name, args) => self.call_test(name, args, wanted)?,
            _ => None,
        };
        match test {
            Some(test) => Ok(test),
            None => self.keep_all(term),
        }
    }

    /// Does as [`Self::may_be`], for a column that is a condition by itself.
    fn column_test(&mut self, column: &Expr, wanted: bool) -> Result<Node> {
        // Converting it refuses a type that cannot be a condition.
        let value = self.compiler().compile(column)?;
        self.compiler().boolean(&value)?;

        let is_boolean = value.ty == Type::Boolean;
        let zero = if is_boolean {
            Datum::Boolean(false)
        } else {
            Datum::Number(0, 0)
        };
        self.may_be(&operator_call("<>", column, &Expr::Literal(zero)), wanted)
    }

    /// Does as [`Self::may_be`], for a call. Gives `None` if the bounds cannot tell.
    fn call_test(&mut self, name: &str, args: &[Expr], wanted: bool) -> Result<Option<Node>> {
        if let Some(op) = Comparison::named(name)
            && let [left, right] = args
        {
            let op = if wanted { op } else { op.negated() };
            return if left.is_fixed() {
                self.comparison_test(op.mirrored(), right, left)
            } else {
                self.comparison_test(op, left, right)
            };
        }
        match (name, args) {
            ("not", [inner]) => self.may_be(inner, !wanted).map(Some),
            ("and", terms) => self.joined_test(Connective::And, terms, wanted).map(Some),
            ("or", terms) => self.joined_test(Connective::Or, terms, wanted).map(Some),
            ("between", [value, low, high]) => {
                let sides = [
                    operator_call(">=", value, low),
                    operator_call("<=", value, high),
                ];
                self.joined_test(Connective::And, &sides, wanted).map(Some)
            }
            ("in", [value, options @ ..]) => {
                let matches: Vec<Expr> = options
                    .iter()
                    .map(|option| operator_call("=", value, option))
                    .collect();
                self.joined_test(Connective::Or, &matches, wanted).map(Some)
            }
            ("is null", [value]) => self.null_test(value, wanted),
            ("like", [value, Expr::Literal(Datum::Text(pattern))]) => {
                self.like_test(value, pattern, wanted)
            }
            _ => Ok(None),
        }
    }

    /// Does as [`Self::may_be`], for `terms` that are joined by AND or by OR.
    fn joined_test(
        &mut self,
        connective: Connective,
        terms: &[Expr],
        wanted: bool,
    ) -> Result<Node> {
        // An AND is true only if all its terms are, and an OR is false only if all its terms are.
        let needs_all = (connective == Connective::And) == wanted;
        let mut joined = self.program.constant(needs_all.into());
        for term in terms {
            let test = self.may_be(term, wanted)?;
            joined = if needs_all {
                self.program.and(joined, test)
            } else {
                self.program.or(joined, test)
            };
        }
        Ok(joined)
    }

    /// Records that `term` cannot prune, and returns a test that keeps every partition.
    fn keep_all(&mut self, term: &Expr) -> Result<Node> {
        self.check_for_mistakes(term)?;
        let columns: BTreeSet<&str> = term.columns().collect();
        let names = Vec::from_iter(columns).join(", ");
        self.unpruned.insert(if names.is_empty() {
            "a subquery".into()
        } else {
            names
        });
        Ok(self.program.constant(1))
    }

    /// Compiles as much of `term` as can be compiled, only to report what is wrong with it.
    fn check_for_mistakes(&mut self, term: &Expr) -> Result<()> {
        match term {
            Expr::Subquery => {}
            // No row is ever matched against these, so their arguments only have to make sense.
            Expr::Call(name, args) if name.ends_with("like") || has_subquery(term) => {
                for arg in args {
                    self.check_for_mistakes(arg)?;
                }
            }
            _ => {
                self.compiler().compile(term)?;
            }
        }
        Ok(())
    }

    /// Tests whether `value is null` may be `wanted`. Gives `None` if the bounds cannot tell.
    fn null_test(&mut self, value: &Expr, wanted: bool) -> Result<Option<Node>> {
        let Some(span) = self.span(value)? else {
            return Ok(None);
        };
        let all_null = span.least.null;
        if !wanted {
            return Ok(Some(self.program.not(all_null)));
        }
        let column = value.columns().next().expect("a span has a column");
        Ok(Some(self.program.or(self.has_null[column], all_null)))
    }

    /// Tests whether `value like pattern` may be `wanted`, by the pattern's text before its first
    /// wildcard. Gives `None` if the bounds cannot tell.
    fn like_test(&mut self, value: &Expr, pattern: &str, wanted: bool) -> Result<Option<Node>> {
        let (prefix, rest) = pattern.split_at(pattern.find(WILDCARDS).unwrap_or(pattern.len()));

        // If more must match after the prefix, it can rule a match out but cannot promise one.
        let prefix_decides = rest.chars().all(|wildcard| wildcard == '%');
        if !prefix_decides && (prefix.is_empty() || !wanted) {
            return Ok(None);
        }

        let head = if rest.is_empty() {
            Expr::call("to_varchar", [value.clone()])
        } else {
            Expr::call(
                "left",
                [value.clone(), Expr::integer(prefix.chars().count() as i64)],
            )
        };
        let op = if wanted {
            Comparison::Equal
        } else {
            Comparison::NotEqual
        };
        self.comparison_test(op, &head, &Expr::text(prefix))
    }

    /// Tests whether `varying op fixed` may be true. Gives `None` if the bounds cannot tell, or if
    /// `fixed` varies too.
    fn comparison_test(
        &mut self,
        op: Comparison,
        varying: &Expr,
        fixed: &Expr,
    ) -> Result<Option<Node>> {
        if !fixed.is_fixed() {
            return Ok(None);
        }
        let Some(span) = self.span(varying)? else {
            return Ok(None);
        };
        let mut compiler = self.compiler();
        let fixed = compiler.compile(fixed)?;
        if span.least.ty.is_text() && !fixed.ty.is_text() && fixed.ty != Type::Null {
            // The column would be converted, which loses its order.
            return Ok(None);
        }

        let outruns_bounds =
            most_bytes(&span.least) > BOUND_BYTES && most_bytes(&fixed) >= BOUND_BYTES;
        let may_match = if outruns_bounds {
            compiler.compare_cut_span(op, &span, &fixed)?
        } else {
            compiler.compare_span(op, &span, &fixed)?
        };
        compiler.is(&may_match, true).map(Some)
    }

    /// Returns the least and greatest that `expr` can be in a partition, if its column's bounds
    /// tell.
    fn span(&mut self, expr: &Expr) -> Result<Option<Span>> {
        let Some(rises) = self.trend(expr)? else {
            return Ok(None);
        };
        self.pruned_by.extend(expr.columns().map(str::to_owned));

        let mut scopes = [&self.least_scope, &self.greatest_scope];
        if !rises {
            scopes.reverse();
        }
        let least = Compiler::new(self.program, scopes[0], None).compile(expr)?;
        let greatest = Compiler::new(self.program, scopes[1], None).compile(expr)?;
        Ok(Some(Span { least, greatest }))
    }

    /// Tells how `expr` moves as its one column rises: `Some(true)` if it never falls, and
    /// `Some(false)` if it never rises. Gives `None` if it may do both, or has several columns.
    pub fn trend(&mut self, expr: &Expr) -> Result<Option<bool>> {
        let Expr::Call(name, args) = expr else {
            return Ok(matches!(expr, Expr::Column(_)).then_some(true));
        };
        if has_subquery(expr) {
            return Ok(None);
        }

        let varying: Vec<usize> = (0..args.len())
            .filter(|&arg| !args[arg].is_fixed())
            .collect();
        let [varying] = varying[..] else {
            return Ok(None);
        };
        let Some(argument_rises) = self.trend(&args[varying])? else {
            return Ok(None);
        };

        let mut compiler = self.compiler();
        let values = compiler.compile_all(args)?;
        let keeps_order = compiler.keeps_order(name, &values, varying)?;
        Ok(keeps_order.map(|keeps_order| keeps_order == argument_rises))
    }
}

impl Compiler<'_> {
    /// Makes the condition that `value op fixed` is true for some value within `span`.
    fn compare_span(&mut self, op: Comparison, span: &Span, fixed: &Value) -> Result<Value> {
        match op {
            Comparison::Less | Comparison::AtMost => {
                let least_passes = self.compare(op, &span.least, fixed)?;
                self.connect(Connective::Or, &[least_passes])
            }
            Comparison::Greater | Comparison::AtLeast => {
                let greatest_passes = self.compare(op, &span.greatest, fixed)?;
                self.connect(Connective::Or, &[greatest_passes])
            }
            Comparison::Equal => {
                let starts_by = self.compare(Comparison::AtMost, &span.least, fixed)?;
                let reaches = self.compare(Comparison::AtLeast, &span.greatest, fixed)?;
                self.connect(Connective::And, &[starts_by, reaches])
            }
            Comparison::NotEqual => {
                let least_differs = self.compare(op, &span.least, fixed)?;
                let greatest_differs = self.compare(op, &span.greatest, fixed)?;
                self.connect(Connective::Or, &[least_differs, greatest_differs])
            }
        }
    }

    /// Does as [`Self::compare_span`], for strings of which only [`BOUND_BYTES`] are known.
    fn compare_cut_span(&mut self, op: Comparison, span: &Span, fixed: &Value) -> Result<Value> {
        let least = self.leading_bytes(&span.least, BOUND_BYTES)?;
        let greatest = self.leading_bytes(&span.greatest, BOUND_BYTES)?;
        let fixed = self.leading_bytes(fixed, BOUND_BYTES)?;
        let span = Span { least, greatest };

        // Strings that agree as far as the bounds go may still differ.
        match op {
            Comparison::Less => self.compare_span(Comparison::AtMost, &span, &fixed),
            Comparison::Greater => self.compare_span(Comparison::AtLeast, &span, &fixed),
            Comparison::NotEqual => {
                // This rules out only a partition whose bounds are NULL, or a NULL to compare to.
                let differs = self.compare(Comparison::NotEqual, &span.least, &fixed)?;
                let agrees = self.compare(Comparison::Equal, &span.least, &fixed)?;
                self.connect(Connective::Or, &[differs, agrees])
            }
            _ => self.compare_span(op, &span, &fixed),
        }
    }

    /// Tells what the function `name` does to the order of `args[varying]` while its other
    /// arguments stay fixed: `Some(true)` if it keeps it, `Some(false)` if it reverses it, and
    /// `None` if it may do neither.
    fn keeps_order(&mut self, name: &str, args: &[Value], varying: usize) -> Result<Option<bool>> {
        let ty = &args[varying].ty;
        if ty.is_text() {
            let keeps_prefix = varying == 0 && self.takes_prefix(name, args);
            return Ok(keeps_prefix.then_some(true));
        }
        let keeps_order = match (name, varying) {
            ("to_date" | "to_timestamp" | "to_number" | "to_double" | "year" | "time_slice", 0)
            | ("round" | "trunc" | "floor" | "ceil" | "-", 0)
            | ("date_trunc", 1)
            | ("datediff", 2)
            | ("+", _) => Some(true),
            ("negate", 0) | ("-" | "datediff", 1) => Some(false),
            // Every part but the year starts again.
            ("date_part", 1) => (self.unit(&args[0])? == YEAR).then_some(true),
            ("dateadd", 1 | 2) => {
                // Adding months clamps the day but keeps the time, which can swap two timestamps.
                let adds_months = matches!(self.unit(&args[0])?, Unit::Months(_));
                if adds_months && *ty == Type::Timestamp {
                    None
                } else {
                    Some(true)
                }
            }
            ("*", _) | ("/", 0) => {
                let factor = self.number(&args[1 - varying])?;
                let range = self.program.range(factor.word());
                let has_one_sign = range.low >= 0 || range.high <= 0;
                has_one_sign.then_some(range.low >= 0)
            }
            _ => None,
        };
        Ok(keeps_order)
    }

    /// Tells whether the function `name` gives the start of the string that is its first argument.
    fn takes_prefix(&self, name: &str, args: &[Value]) -> bool {
        match name {
            "left" | "to_varchar" => true,
            "substr" => {
                let position = args.get(1).and_then(|position| self.as_constant(position));
                matches!(position, Some(Datum::Number(0 | 1, 0)))
            }
            _ => false,
        }
    }
}

/// Makes the expression `left symbol right`.
fn operator_call(symbol: &str, left: &Expr, right: &Expr) -> Expr {
    Expr::call(symbol, [left.clone(), right.clone()])
}

fn has_subquery(expr: &Expr) -> bool {
    expr.parts().any(|part| *part == Expr::Subquery)
}

/// Returns the most bytes that a string can have, or 0 for a value of another type.
fn most_bytes(value: &Value) -> usize {
    value.shape().map_or(0, |shape| shape.longest().len())
}
