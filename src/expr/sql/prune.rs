//! Turns a filter on rows into a test on a partition's bounds: could any of its rows match?

use std::collections::{BTreeSet, HashMap};

use super::functions::COMPARISONS;
use super::text::shape_of;
use super::{Compiler, Datum, Expr, Result, Scope, Type, Value};
use crate::base::time::Unit;
use crate::expr::program::{Node, Program};

/// How much of a string a partition's bounds keep.
pub const BOUND_BYTES: usize = 32;

/// What a partition knows of a column. The ends are NULL when every row is.
pub struct ColumnBounds {
    pub least: Value,
    pub greatest: Value,
    pub has_null: Node,
}

pub struct Pruner<'a> {
    program: &'a mut Program,
    rows: &'a Scope,
    /// The scope with every column at its least value, and at its greatest.
    ends: [Scope; 2],
    has_null: HashMap<String, Node>,
    /// The columns of each term that cannot prune.
    pub unpruned: BTreeSet<String>,
    /// The columns whose bounds some term can use.
    pub pruned_by: BTreeSet<String>,
}

impl<'a> Pruner<'a> {
    pub fn new(
        program: &'a mut Program,
        rows: &'a Scope,
        bounds: HashMap<String, ColumnBounds>,
    ) -> Self {
        let (mut ends, mut has_null) = ([rows.clone(), rows.clone()], HashMap::new());
        for (name, bounds) in bounds {
            ends[0].columns.insert(name.clone(), bounds.least);
            ends[1].columns.insert(name.clone(), bounds.greatest);
            has_null.insert(name, bounds.has_null);
        }
        Self {
            program,
            rows,
            ends,
            has_null,
            unpruned: BTreeSet::new(),
            pruned_by: BTreeSet::new(),
        }
    }

    fn compiler(&mut self) -> Compiler<'_> {
        Compiler::new(self.program, self.rows, None)
    }

    /// 1 for a partition in which `term` may be `wanted` for some row.
    pub fn may_be(&mut self, term: &Expr, wanted: bool) -> Result<Node> {
        let compare = |op: &str, a: &Expr, b: &Expr| Expr::call(op, [a.clone(), b.clone()]);
        let judged = match term {
            _ if term.is_fixed() => {
                let mut compiler = self.compiler();
                Some(
                    compiler
                        .compile(term)
                        .and_then(|value| compiler.is(&value, wanted))?,
                )
            }
            Expr::Column(_) => {
                let value = self.compiler().compile(term)?;
                self.compiler().boolean(&value)?;
                let zero = if value.ty == Type::Boolean {
                    Datum::Boolean(false)
                } else {
                    Datum::Number(0, 0)
                };
                Some(self.may_be(&compare("<>", term, &Expr::Literal(zero)), wanted)?)
            }
            Expr::Call(name, args) => match (name.as_str(), args.as_slice()) {
                ("not", [inner]) => Some(self.may_be(inner, !wanted)?),
                ("and" | "or", terms) => {
                    Some(self.combine(terms, wanted, (name == "and") == wanted)?)
                }
                ("between", [value, low, high]) => {
                    let sides = [compare(">=", value, low), compare("<=", value, high)];
                    Some(self.combine(&sides, wanted, wanted)?)
                }
                ("in", [value, options @ ..]) => {
                    let tests: Vec<Expr> = options
                        .iter()
                        .map(|option| compare("=", value, option))
                        .collect();
                    Some(self.combine(&tests, wanted, !wanted)?)
                }
                ("is null", [value]) => self.null_test(value, wanted)?,
                ("like", [value, Expr::Literal(Datum::Text(pattern))]) => {
                    self.like(value, pattern, wanted)?
                }
                (op, [a, b]) if COMPARISONS.contains(&op) => {
                    let op = if wanted { op } else { negated(op) };
                    match a.is_fixed() {
                        true => self.comparison(mirrored(op), b, a)?,
                        false => self.comparison(op, a, b)?,
                    }
                }
                _ => None,
            },
            _ => None,
        };
        judged.map_or_else(|| self.keep_all(term), Ok)
    }

    fn combine(&mut self, terms: &[Expr], wanted: bool, all: bool) -> Result<Node> {
        let start = self.program.constant(all.into());
        terms.iter().try_fold(start, |so_far, term| {
            let next = self.may_be(term, wanted)?;
            Ok(if all {
                self.program.and(so_far, next)
            } else {
                self.program.or(so_far, next)
            })
        })
    }

    /// A term that cannot prune is still checked for mistakes.
    fn keep_all(&mut self, term: &Expr) -> Result<Node> {
        self.check(term)?;
        let columns: BTreeSet<&str> = term.columns().collect();
        let columns = columns.into_iter().collect::<Vec<_>>().join(", ");
        self.unpruned.insert(if columns.is_empty() {
            "a subquery".into()
        } else {
            columns
        });
        Ok(self.program.constant(1))
    }

    fn check(&mut self, term: &Expr) -> Result<()> {
        match term {
            Expr::Subquery => Ok(()),
            // No row is ever matched against these, so their arguments only have to make sense.
            Expr::Call(name, args) if name.ends_with("like") || has_subquery(term) => {
                args.iter().try_for_each(|arg| self.check(arg))
            }
            _ => self.compiler().compile(term).map(drop),
        }
    }

    fn null_test(&mut self, value: &Expr, wanted: bool) -> Result<Option<Node>> {
        let Some((least, _)) = self.span(value)? else {
            return Ok(None);
        };
        let column = value.columns().next().expect("a span has a column");
        Ok(Some(match wanted {
            true => self.program.or(self.has_null[column], least.null),
            false => self.program.not(least.null),
        }))
    }

    fn like(&mut self, value: &Expr, pattern: &str, wanted: bool) -> Result<Option<Node>> {
        let (stem, rest) = pattern.split_at(pattern.find(['%', '_']).unwrap_or(pattern.len()));
        let head = match rest {
            "" => Expr::call("to_varchar", [value.clone()]),
            _ => Expr::call(
                "left",
                [value.clone(), Expr::integer(stem.chars().count() as i64)],
            ),
        };
        let stem_decides = rest.chars().all(|wildcard| wildcard == '%');
        if !stem_decides && (stem.is_empty() || !wanted) {
            return Ok(None);
        }
        self.comparison(if wanted { "=" } else { "<>" }, &head, &Expr::text(stem))
    }

    fn comparison(&mut self, mut op: &str, varying: &Expr, fixed: &Expr) -> Result<Option<Node>> {
        if !fixed.is_fixed() {
            return Ok(None);
        }
        let Some((mut least, mut greatest)) = self.span(varying)? else {
            return Ok(None);
        };
        let mut compiler = self.compiler();
        let mut fixed = compiler.compile(fixed)?;
        if least.ty.is_text() && !fixed.ty.is_text() && fixed.ty != Type::Null {
            // The column would be converted, which loses its order.
            return Ok(None);
        }
        let bytes = |value: &Value| shape_of(value).map_or(0, |shape| shape.longest().len());
        if bytes(&least) > BOUND_BYTES && bytes(&fixed) >= BOUND_BYTES {
            for value in [&mut least, &mut greatest, &mut fixed] {
                *value = compiler.leading_bytes(value, BOUND_BYTES)?;
            }
            // Strings that agree as far as the bounds go may still differ.
            op = match op {
                "<" => "<=",
                ">" => ">=",
                "<>" => "any",
                other => other,
            };
        }
        let mut test = |op: &str, end: &Value| compiler.comparison(op, end, &fixed);
        let (tests, either) = match op {
            "<" | "<=" => (vec![test(op, &least)?], true),
            ">" | ">=" => (vec![test(op, &greatest)?], true),
            "=" => (vec![test("<=", &least)?, test(">=", &greatest)?], false),
            "<>" => (vec![test("<>", &least)?, test("<>", &greatest)?], true),
            _ => (vec![test("<>", &least)?, test("=", &least)?], true),
        };
        let verdict = compiler.connect(&tests, either)?;
        compiler.is(&verdict, true).map(Some)
    }

    /// The least and greatest that `expr` can be in a partition, if its column's bounds tell.
    fn span(&mut self, expr: &Expr) -> Result<Option<(Value, Value)>> {
        let Some(rising) = self.trend(expr)? else {
            return Ok(None);
        };
        self.pruned_by.extend(expr.columns().map(str::to_owned));
        let mut at = |end: usize| Compiler::new(self.program, &self.ends[end], None).compile(expr);
        Ok(Some(if rising {
            (at(0)?, at(1)?)
        } else {
            (at(1)?, at(0)?)
        }))
    }

    /// Whether `expr` rises or falls with its one column, if it does either.
    pub fn trend(&mut self, expr: &Expr) -> Result<Option<bool>> {
        let (name, args) = match expr {
            Expr::Column(_) => return Ok(Some(true)),
            Expr::Call(name, args) if !has_subquery(expr) => (name.as_str(), args),
            _ => return Ok(None),
        };
        let varying: Vec<usize> = (0..args.len()).filter(|&at| !args[at].is_fixed()).collect();
        let [at] = varying[..] else { return Ok(None) };
        let Some(inner) = self.trend(&args[at])? else {
            return Ok(None);
        };
        let mut compiler = self.compiler();
        let values = compiler.compile_all(args)?;
        let (ty, first) = (&values[at].ty, values[0].clone());
        let keeps_direction = match (name, at) {
            ("left" | "to_varchar", 0) if ty.is_text() => Some(true),
            ("substr", 0) if ty.is_text() => {
                let position = values
                    .get(1)
                    .and_then(|position| compiler.as_constant(position));
                matches!(position, Some(Datum::Number(0 | 1, 0))).then_some(true)
            }
            _ if ty.is_text() => None,
            ("to_date" | "to_timestamp" | "to_number" | "to_double" | "year" | "time_slice", 0)
            | ("round" | "trunc" | "floor" | "ceil" | "-", 0)
            | ("date_trunc", 1)
            | ("datediff", 2)
            | ("+", _) => Some(true),
            ("negate", 0) | ("-" | "datediff", 1) => Some(false),
            ("date_part", 1) => (compiler.unit(&first)? == Unit::Months(12)).then_some(true),
            // Adding months clamps the day but keeps the time, which can swap two timestamps.
            ("dateadd", 1 | 2) => {
                let clamps = matches!(compiler.unit(&first)?, Unit::Months(_));
                (!clamps || *ty != Type::Timestamp).then_some(true)
            }
            ("*", _) | ("/", 0) => {
                let (factor, _) = compiler.number(&values[1 - at])?;
                let range = compiler.program.range(factor.word());
                (range.low >= 0 || range.high <= 0).then_some(range.low >= 0)
            }
            _ => None,
        };
        Ok(keeps_direction.map(|keeps| keeps == inner))
    }
}

fn has_subquery(expr: &Expr) -> bool {
    expr.parts().any(|part| *part == Expr::Subquery)
}

fn negated(op: &str) -> &'static str {
    match op {
        "=" => "<>",
        "<>" => "=",
        "<" => ">=",
        "<=" => ">",
        ">" => "<=",
        _ => "<",
    }
}

/// The operator that says the same with its sides swapped.
fn mirrored(op: &str) -> &str {
    match op {
        "<" => ">",
        "<=" => ">=",
        ">" => "<",
        ">=" => "<=",
        symmetric => symmetric,
    }
}
