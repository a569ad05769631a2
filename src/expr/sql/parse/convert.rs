//! Turns sqlparser's syntax tree into an [`Expr`], in which every operator, cast and special form is
//! a call of a named function.

use std::fmt::Display;
use std::iter::once;

use sqlparser::ast::{self, BinaryOperator, DataType, Expr as Sql, UnaryOperator};

use super::calls::{canonical, date_part_place};
use super::{ARRIVAL, MAX_DEPTH, too_deep};
use crate::base::time::Unit;
use crate::expr::sql::{Datum, Expr, Result, SqlError, fold_name};

/// Converts a whole expression, or says which part of it is not supported.
pub fn convert(sql: &Sql) -> Result<Expr> {
    Converter { depth: 0 }.convert(sql)
}

/// Converts the expressions at one level of nesting.
#[derive(Clone, Copy)]
struct Converter {
    depth: usize,
}

impl Converter {
    fn convert(self, sql: &Sql) -> Result<Expr> {
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }

        match sql {
            Sql::Value(written) => literal(&written.value),
            Sql::TypedString(typed) => cast(literal(&typed.value.value)?, &typed.data_type),
            Sql::Identifier(name) => Ok(Expr::Column(fold_name(&name.value))),
            Sql::CompoundIdentifier(path) => {
                Ok(Expr::Column(fold_name(&path[path.len() - 1].value)))
            }
            Sql::JsonAccess { value, path } => match self.operand(value)? {
                Expr::Column(name) => Ok(Expr::Column(fold_name(&format!("{name}{path}")))),
                _ => Err(unsupported("a path into anything but a column")),
            },
            Sql::Array(array) => self.operands(&array.elem).map(Expr::List),
            Sql::Dictionary(fields) => self.weights(fields),
            Sql::Subquery(_) | Sql::Exists { .. } => Ok(Expr::Subquery),
            Sql::Interval(_) => Err(SqlError::new("an interval can only be added or subtracted")),

            Sql::Nested(expr) => self.operand(expr),
            Sql::UnaryOp { op, expr } => match op {
                UnaryOperator::Plus => self.operand(expr),
                UnaryOperator::Minus => self.call("negate", &[expr]),
                UnaryOperator::Not => self.call("not", &[expr]),
                _ => Err(unsupported(sql)),
            },
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right),

            Sql::IsNull(expr) => self.call("is null", &[expr]),
            Sql::IsNotNull(expr) => Ok(Expr::call("not", [self.call("is null", &[expr])?])),
            Sql::Between {
                expr,
                negated,
                low,
                high,
            } => self.test("between", *negated, &[expr, low, high]),
            Sql::In {
                expr,
                target: ast::InTarget::List(list),
                negated,
                ..
            } => {
                let operands: Vec<&Sql> = once(&**expr).chain(list).collect();
                self.test("in", *negated, &operands)
            }
            Sql::In {
                expr,
                target: ast::InTarget::Subquery(_),
                negated,
                ..
            } => {
                let test = Expr::call("in", [self.operand(expr)?, Expr::Subquery]);
                Ok(negate_if(*negated, test))
            }
            Sql::Like {
                negated,
                any: false,
                expr,
                pattern,
                escape_char: None,
            } => self.test("like", *negated, &[expr, pattern]),
            Sql::ILike {
                negated,
                any: false,
                expr,
                pattern,
                escape_char: None,
            } => self.test("ilike", *negated, &[expr, pattern]),

            Sql::Function(function) => self.function(function),
            Sql::Cast {
                expr,
                data_type,
                format: None,
                ..
            } => cast(self.operand(expr)?, data_type),
            Sql::Extract { field, expr, .. } => {
                let part = Expr::text(&field.to_string());
                Ok(Expr::call("date_part", [part, self.operand(expr)?]))
            }
            Sql::Floor { expr, field } => self.rounding("floor", expr, field),
            Sql::Ceil { expr, field } => self.rounding("ceil", expr, field),
            Sql::Substring {
                expr,
                substring_from: Some(start),
                substring_for: length,
                ..
            } => match length {
                Some(length) => self.call("substr", &[expr, start, length]),
                None => self.call("substr", &[expr, start]),
            },
            Sql::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref()),
            other => Err(unsupported(other)),
        }
    }

    /// Converts an expression that lies one level further in.
    fn operand(self, sql: &Sql) -> Result<Expr> {
        let depth = self.depth + 1;
        Self { depth }.convert(sql)
    }

    fn operands<'a>(self, operands: impl IntoIterator<Item = &'a Sql>) -> Result<Vec<Expr>> {
        operands.into_iter().map(|sql| self.operand(sql)).collect()
    }

    /// Makes a call of the function `name` on these operands.
    fn call(self, name: &str, operands: &[&Sql]) -> Result<Expr> {
        Ok(Expr::call(name, self.operands(operands.iter().copied())?))
    }

    /// Makes a call for a test that may be written with `not` inside it, as in `a not like b`.
    fn test(self, name: &str, negated: bool, operands: &[&Sql]) -> Result<Expr> {
        Ok(negate_if(negated, self.call(name, operands)?))
    }

    fn binary(self, left: &Sql, operator: &BinaryOperator, right: &Sql) -> Result<Expr> {
        use BinaryOperator::{And, Minus, Modulo, Or, Plus, StringConcat};

        match (left, operator, right) {
            (base, Plus, Sql::Interval(interval)) | (Sql::Interval(interval), Plus, base) => {
                add_interval(self.operand(base)?, interval, 1)
            }
            (base, Minus, Sql::Interval(interval)) => {
                add_interval(self.operand(base)?, interval, -1)
            }
            (_, And, _) => self.call("and", &chain(left, operator, right)),
            (_, Or, _) => self.call("or", &chain(left, operator, right)),
            (_, StringConcat, _) => self.call("concat", &chain(left, operator, right)),
            (_, Modulo, _) => self.call("mod", &[left, right]),
            _ => self.call(&operator.to_string(), &[left, right]),
        }
    }

    /// Converts `floor` or `ceil`, with or without a number of decimal places.
    fn rounding(self, name: &str, number: &Sql, to: &ast::CeilFloorKind) -> Result<Expr> {
        let mut args = vec![self.operand(number)?];
        if let ast::CeilFloorKind::Scale(scale) = to {
            args.push(literal(&scale.value)?);
        }
        Ok(Expr::call(name, args))
    }

    /// Converts a `case`. Its arguments are any subject, each condition and its result, and then any
    /// result for `else`.
    fn case(
        self,
        subject: Option<&Sql>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Sql>,
    ) -> Result<Expr> {
        let name = if subject.is_some() { "case of" } else { "case" };
        let pairs = branches
            .iter()
            .flat_map(|branch| [&branch.condition, &branch.result]);
        let operands = subject.into_iter().chain(pairs).chain(otherwise);
        Ok(Expr::call(name, self.operands(operands)?))
    }

    /// Converts an object such as `{'a': 80, 'b': 20}`.
    fn weights(self, fields: &[ast::DictionaryField]) -> Result<Expr> {
        let mut weights = Vec::new();
        for field in fields {
            weights.push((field.key.value.clone(), self.operand(&field.value)?));
        }
        Ok(Expr::Weights(weights))
    }

    /// Converts a call that is written as one, under its function's usual name.
    fn function(self, function: &ast::Function) -> Result<Expr> {
        let written_name = fold_name(&function.name.to_string());
        let name = canonical(&written_name);
        let mut args = self.operands(arguments(function)?)?;
        if name == "event_time" && args.is_empty() {
            return Ok(Expr::Column(ARRIVAL.into()));
        }

        // In `dateadd(day, ...)`, the bare word is a date part and not a column.
        if let Some(part) = date_part_place(name).and_then(|place| args.get_mut(place))
            && let Expr::Column(word) = part
        {
            *part = Expr::text(word);
        }
        Ok(Expr::call(name, args))
    }
}

fn unsupported(what: impl Display) -> SqlError {
    SqlError::new(format!("`{what}` is not supported")).help("docs/sql.md lists what is")
}

fn negate_if(negated: bool, test: Expr) -> Expr {
    if negated {
        Expr::call("not", [test])
    } else {
        test
    }
}

/// Lists the operands of `a op b op c`, so that it is one level of nesting however long it is.
fn chain<'a>(mut rest: &'a Sql, operator: &BinaryOperator, last: &'a Sql) -> Vec<&'a Sql> {
    let mut operands = vec![last];
    while let Sql::BinaryOp { left, op, right } = rest
        && op == operator
    {
        operands.push(right);
        rest = left;
    }

    operands.push(rest);
    operands.reverse();
    operands
}

/// Lists the arguments of a plain call. It refuses named arguments, `*`, `over` and `filter`.
pub fn arguments(function: &ast::Function) -> Result<Vec<&Sql>> {
    if function.over.is_some() || function.filter.is_some() {
        return Err(unsupported(function));
    }

    match &function.args {
        ast::FunctionArguments::None => Ok(Vec::new()),
        ast::FunctionArguments::List(list) => list.args.iter().map(plain_argument).collect(),
        _ => Err(unsupported(function)),
    }
}

fn plain_argument(argument: &ast::FunctionArg) -> Result<&Sql> {
    match argument {
        ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(expr)) => Ok(expr),
        other => Err(unsupported(other)),
    }
}

/// Converts a literal value, or a parameter, which sqlparser counts as one.
fn literal(value: &ast::Value) -> Result<Expr> {
    match value {
        ast::Value::Null => Ok(Expr::Literal(Datum::Null)),
        ast::Value::Boolean(truth) => Ok(Expr::Literal(Datum::Boolean(*truth))),
        ast::Value::SingleQuotedString(text) => Ok(Expr::text(text)),
        ast::Value::Number(digits, _) => match Datum::number(digits) {
            Some(number) => Ok(Expr::Literal(number)),
            None => {
                Err(SqlError::new(format!("{digits} does not fit a 64-bit number")).near(digits))
            }
        },
        ast::Value::Placeholder(name) if name.starts_with(':') => {
            Ok(Expr::Param(fold_name(&name[1..])))
        }
        other => Err(unsupported(other)),
    }
}

/// Turns a cast into a call of the function that converts to its type.
fn cast(operand: Expr, to: &DataType) -> Result<Expr> {
    // A type such as `number(10, 2)` is a name, and then any sizes.
    let spelling = to.to_string().to_lowercase();
    let mut words = spelling.split(['(', ',', ')']).map(str::trim);
    let name = words.next().expect("a split gives at least one part");
    let sizes = words.filter_map(|word| word.parse().ok().map(Expr::integer));

    let mut args = vec![operand];
    let function = match name {
        "date" => "to_date",
        "timestamp" | "timestamp_ntz" | "timestamp_ltz" | "timestamp_tz" | "datetime" => {
            "to_timestamp"
        }
        "int" | "integer" | "bigint" | "smallint" | "tinyint" | "number" | "numeric"
        | "decimal" => {
            args.extend(sizes);
            "to_number"
        }
        "float" | "double" | "double precision" | "real" => "to_double",
        "varchar" | "string" | "text" => {
            args.extend(sizes.take(1));
            "to_varchar"
        }
        "boolean" | "bool" => "to_boolean",
        _ => return Err(SqlError::new(format!("cannot cast to `{name}`")).near(name)),
    };
    Ok(Expr::call(function, args))
}

/// Turns `base + interval '1 month, 2 days'` into nested calls of `dateadd`. A `sign` of -1
/// subtracts the interval.
fn add_interval(base: Expr, interval: &ast::Interval, sign: i64) -> Result<Expr> {
    // The unit may also follow the string, as in `interval '7' day`.
    let unit_after = interval
        .leading_field
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let spelling = format!("{} {unit_after}", interval.value).replace('\'', "");
    if spelling.split(',').count() > MAX_DEPTH {
        return Err(too_deep());
    }

    let invalid =
        || SqlError::new(format!("cannot read `{interval}`")).help("write interval '7 days'");
    let mut sum = base;
    for term in spelling.split(',').map(str::trim) {
        let unit_start = term.find(char::is_alphabetic).unwrap_or(term.len());
        let (amount, unit) = term.split_at(unit_start);
        let unit = if unit.is_empty() { "second" } else { unit };

        let amount: i32 = amount.trim().parse().map_err(|_| invalid())?;
        if Unit::named(unit).is_none() {
            return Err(invalid());
        }

        let amount = Expr::integer(sign * i64::from(amount));
        sum = Expr::call("dateadd", [Expr::text(unit), amount, sum]);
    }
    Ok(sum)
}
