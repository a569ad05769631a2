//! Text to [`Expr`], through sqlparser's Snowflake dialect.

use sqlparser::ast::{self, BinaryOperator, DataType, Expr as Sql, UnaryOperator};
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::identifier::tokens_of;
use super::{Datum, Expr, Result, SqlError, fold_name};
use crate::base::time::Unit;

/// Written as a call, `event_time` is the simulator's own even where a column has that name.
pub const ARRIVAL: &str = "event_time()";
const MAX_DEPTH: usize = 64;
/// A chain of operators parses to a tree as deep as it is long, so its length is bounded first.
const MAX_OPERATORS: usize = 5000;

pub fn parse(sql: &str) -> Result<Expr> {
    let mut terms = parse_list(sql)?;
    match terms.pop() {
        Some(term) if terms.is_empty() => convert(&term, 0),
        _ => Err(SqlError::new("expected one expression, found a list").near(",")),
    }
}

/// Converts part of a statement that was parsed with the escapes still in its strings.
pub fn convert_parsed(sql: &Sql) -> Result<Expr> {
    let text = sql.to_string();
    if text.contains('\\') || text.contains("''") {
        parse(&text)
    } else {
        convert(sql, 0)
    }
}

/// The terms of `a, b`, `(a, b)` or `LINEAR(a, b)`, each with its SQL.
pub fn parse_key(sql: &str) -> Result<Vec<(String, Expr)>> {
    let values = parse_list(sql)?;
    // sqlparser prints quotes and backslashes faithfully only if it never took them out.
    let texts = parse_tokens(tokens_of(sql))?;
    let term = |(text, value): (&Sql, &Sql)| Ok((text.to_string(), convert(value, 0)?));
    key_terms(&texts)?
        .into_iter()
        .zip(key_terms(&values)?)
        .map(term)
        .collect()
}

fn key_terms(listed: &[Sql]) -> Result<Vec<&Sql>> {
    Ok(match listed {
        [Sql::Tuple(terms)] => terms.iter().collect(),
        [Sql::Nested(term)] => vec![term],
        [Sql::Function(call)] if fold_name(&call.name.to_string()) == "linear" => arguments(call)?,
        terms => terms.iter().collect(),
    })
}

/// The usual name of a function that has several.
pub(super) fn canonical(name: &str) -> &str {
    match name {
        "sysdate" | "getdate" | "localtimestamp" | "systimestamp" => "current_timestamp",
        "date" => "to_date",
        "to_timestamp_ntz" => "to_timestamp",
        "timestampadd" | "timeadd" => "dateadd",
        "timestampdiff" | "timediff" => "datediff",
        "dayofmonth" => "day",
        "truncate" => "trunc",
        "nvl" | "ifnull" => "coalesce",
        "substring" => "substr",
        "to_char" => "to_varchar",
        "to_decimal" | "to_numeric" => "to_number",
        "seq4" => "seq8",
        name => name,
    }
}

/// Which argument of a function is a date part.
pub(super) fn date_part_place(function: &str) -> Option<usize> {
    match function {
        "dateadd" | "datediff" | "date_trunc" | "date_part" => Some(0),
        "trunc" => Some(1),
        "time_slice" => Some(2),
        _ => None,
    }
}

/// Whether a string in this argument says how the function works, and is not a value.
fn is_setting(function: &str, place: usize) -> bool {
    let is_format = place == 1 && function.starts_with("to_");
    let is_slice_end = function == "time_slice" && place == 3;
    date_part_place(function) == Some(place) || is_format || is_slice_end
}

/// For each token, the word before the innermost bracket that holds it, and which argument it is in.
pub(super) fn enclosing_calls(tokens: &[Token]) -> Vec<Option<(String, usize)>> {
    let mut open: Vec<(String, usize)> = Vec::new();
    let mut calls = Vec::new();
    let mut last_word = "";
    for token in tokens {
        calls.push(open.last().cloned());
        match (token, open.last_mut()) {
            (Token::LParen, _) => open.push((canonical(&last_word.to_lowercase()).to_owned(), 0)),
            (Token::RParen, _) => open.truncate(open.len().saturating_sub(1)),
            (Token::Comma, Some((_, place))) => *place += 1,
            _ => {}
        }
        match token {
            Token::Word(word) => last_word = &word.value,
            Token::Whitespace(_) => {}
            _ => last_word = "",
        }
    }
    calls
}

impl Expr {
    /// The text of an expression, with what `replace` gives for each string that is a value. Date
    /// parts, formats, intervals, padding with zeros and the steps of a path are not values.
    pub fn replace_strings(sql: &str, mut replace: impl FnMut(&str) -> String) -> String {
        let tokens = tokens_of(sql);
        let calls = enclosing_calls(&tokens);

        let mut replaced = String::new();
        for (at, token) in tokens.iter().enumerate() {
            let Token::SingleQuotedString(written) = token else {
                replaced += &token.to_string();
                continue;
            };
            let is_syntax = match &tokens[..at] {
                [.., Token::Word(_) | Token::RBracket, Token::LBracket] => true,
                [.., Token::Word(word), Token::Whitespace(_)] => {
                    word.value.eq_ignore_ascii_case("interval")
                }
                _ => false,
            };
            let is_option = calls[at].as_ref().is_some_and(|(function, place)| {
                is_setting(function, *place) || (function == "lpad" && written == "0")
            });
            if is_syntax || is_option {
                replaced += &token.to_string();
                continue;
            }

            let value = match parse(&token.to_string()) {
                Ok(Self::Literal(Datum::Text(value))) => value,
                _ => written.clone(),
            };
            replaced += &Datum::Text(replace(&value)).to_sql();
        }
        replaced
    }
}

fn parse_list(sql: &str) -> Result<Vec<Sql>> {
    let tokens = Tokenizer::new(&SnowflakeDialect, sql).tokenize();
    parse_tokens(tokens.map_err(|error| SqlError::new(error.message))?)
}

fn parse_tokens(tokens: Vec<Token>) -> Result<Vec<Sql>> {
    let is_operator = |token: &&Token| {
        use Token::{Colon, Comma, Number, SingleQuotedString, Whitespace};
        !matches!(
            token,
            Whitespace(_) | Comma | Colon | Number(..) | SingleQuotedString(_)
        )
    };
    if tokens.iter().filter(is_operator).count() > MAX_OPERATORS {
        let limit = format!("an expression is limited to {MAX_OPERATORS} names and operators");
        return Err(SqlError::new(limit));
    }
    let mut parser = Parser::new(&SnowflakeDialect)
        .with_recursion_limit(3 * MAX_DEPTH)
        .with_tokens(tokens);
    let terms = parser
        .parse_comma_separated(Parser::parse_expr)
        .map_err(|error| match error {
            ParserError::RecursionLimitExceeded => too_deep(),
            ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => {
                let cause = cause
                    .replace("Expected:", "expected")
                    .replace("found: EOF", "found nothing");
                SqlError::new(format!("invalid SQL: {cause}"))
            }
        })?;
    match parser.peek_token().token {
        Token::EOF => Ok(terms),
        extra => Err(SqlError::new(format!("invalid SQL: unexpected `{extra}`"))
            .help("is a comma or an operator missing before it?")
            .near(&extra.to_string())),
    }
}

fn too_deep() -> SqlError {
    SqlError::new(format!(
        "expressions are limited to {MAX_DEPTH} levels of nesting"
    ))
}

fn unsupported(what: impl std::fmt::Display) -> SqlError {
    SqlError::new(format!("`{what}` is not supported")).help("docs/sql.md lists what is")
}

fn convert(sql: &Sql, depth: usize) -> Result<Expr> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let inner = |sql: &Sql| convert(sql, depth + 1);
    let all = |parts: &[&Sql]| {
        parts
            .iter()
            .map(|part| inner(part))
            .collect::<Result<Vec<_>>>()
    };
    let call = |name: &str, parts: &[&Sql]| Ok(Expr::call(name, all(parts)?));
    let negate = |negated: bool, expr: Result<Expr>| {
        expr.map(|expr| {
            if negated {
                Expr::call("not", [expr])
            } else {
                expr
            }
        })
    };
    match sql {
        Sql::Value(literal) => value(&literal.value),
        Sql::Identifier(name) => Ok(Expr::Column(fold_name(&name.value))),
        Sql::CompoundIdentifier(path) => Ok(Expr::Column(fold_name(&path[path.len() - 1].value))),
        Sql::JsonAccess { value, path } => match inner(value)? {
            Expr::Column(name) => Ok(Expr::Column(fold_name(&format!("{name}{path}")))),
            _ => Err(unsupported("a path into anything but a column")),
        },
        Sql::Nested(expr)
        | Sql::UnaryOp {
            op: UnaryOperator::Plus,
            expr,
        } => inner(expr),
        Sql::UnaryOp {
            op: UnaryOperator::Minus,
            expr,
        } => call("negate", &[expr]),
        Sql::UnaryOp {
            op: UnaryOperator::Not,
            expr,
        } => call("not", &[expr]),
        Sql::BinaryOp {
            op: op @ (BinaryOperator::And | BinaryOperator::Or),
            ..
        } => call(&op.to_string().to_lowercase(), &chain(sql, op)),
        Sql::BinaryOp { left, op, right } => match (&**left, op, &**right) {
            (base, BinaryOperator::Plus, Sql::Interval(span))
            | (Sql::Interval(span), BinaryOperator::Plus, base) => shift(inner(base)?, span, 1),
            (base, BinaryOperator::Minus, Sql::Interval(span)) => shift(inner(base)?, span, -1),
            (_, BinaryOperator::StringConcat, _) => call("concat", &chain(sql, op)),
            (_, BinaryOperator::Modulo, _) => call("mod", &[left, right]),
            _ => call(&op.to_string(), &[left, right]),
        },
        Sql::IsNull(expr) => call("is null", &[expr]),
        Sql::IsNotNull(expr) => negate(true, call("is null", &[expr])),
        Sql::Between {
            expr,
            negated,
            low,
            high,
        } => negate(*negated, call("between", &[expr, low, high])),
        Sql::In {
            expr,
            target: ast::InTarget::List(list),
            negated,
            ..
        } => {
            let parts: Vec<&Sql> = std::iter::once(&**expr).chain(list).collect();
            negate(*negated, call("in", &parts))
        }
        Sql::In {
            expr,
            target: ast::InTarget::Subquery(_),
            negated,
            ..
        } => negate(
            *negated,
            Ok(Expr::call("in", [inner(expr)?, Expr::Subquery])),
        ),
        Sql::Subquery(_) | Sql::Exists { .. } => Ok(Expr::Subquery),
        Sql::Like {
            negated,
            any: false,
            expr,
            pattern,
            escape_char: None,
        } => negate(*negated, call("like", &[expr, pattern])),
        Sql::ILike {
            negated,
            any: false,
            expr,
            pattern,
            escape_char: None,
        } => negate(*negated, call("ilike", &[expr, pattern])),
        Sql::Cast {
            expr,
            data_type,
            format: None,
            ..
        } => cast(inner(expr)?, data_type),
        Sql::TypedString(typed) => cast(value(&typed.value.value)?, &typed.data_type),
        Sql::Extract { field, expr, .. } => Ok(Expr::call(
            "date_part",
            [Expr::text(&field.to_string()), inner(expr)?],
        )),
        Sql::Floor { expr, field } | Sql::Ceil { expr, field } => {
            let name = if matches!(sql, Sql::Floor { .. }) {
                "floor"
            } else {
                "ceil"
            };
            match field {
                ast::CeilFloorKind::Scale(scale) => {
                    Ok(Expr::call(name, [inner(expr)?, value(&scale.value)?]))
                }
                ast::CeilFloorKind::DateTimeField(_) => call(name, &[expr]),
            }
        }
        Sql::Substring {
            expr,
            substring_from: Some(from),
            substring_for,
            ..
        } => {
            let parts = [expr, from].into_iter().chain(substring_for);
            call("substr", &parts.map(|part| &**part).collect::<Vec<_>>())
        }
        Sql::Case {
            operand,
            conditions,
            else_result,
            ..
        } => {
            let branches = conditions
                .iter()
                .flat_map(|when| [&when.condition, &when.result]);
            let parts: Vec<&Sql> = operand
                .as_deref()
                .into_iter()
                .chain(branches)
                .chain(else_result.as_deref())
                .collect();
            call(if operand.is_some() { "case of" } else { "case" }, &parts)
        }
        Sql::Array(array) => Ok(Expr::List(all(&array.elem.iter().collect::<Vec<_>>())?)),
        Sql::Dictionary(fields) => {
            let pairs = fields
                .iter()
                .map(|field| Ok((field.key.value.clone(), inner(&field.value)?)));
            pairs.collect::<Result<_>>().map(Expr::Weights)
        }
        Sql::Function(function) => {
            let name = fold_name(&function.name.to_string());
            let mut args = all(&arguments(function)?)?;
            if name == "event_time" && args.is_empty() {
                return Ok(Expr::Column(ARRIVAL.into()));
            }
            // A bare word in these places is a date part, not a column.
            let part = date_part_place(canonical(&name)).and_then(|place| args.get_mut(place));
            if let Some(part) = part
                && let Expr::Column(word) = part
            {
                *part = Expr::text(word);
            }
            Ok(Expr::call(canonical(&name), args))
        }
        Sql::Interval(_) => Err(SqlError::new("an interval can only be added or subtracted")),
        other => Err(unsupported(other)),
    }
}

/// The operands of `a op b op c`, which is one level of nesting however long it is.
fn chain<'a>(mut sql: &'a Sql, operator: &BinaryOperator) -> Vec<&'a Sql> {
    let mut operands = Vec::new();
    while let Sql::BinaryOp { left, op, right } = sql
        && op == operator
    {
        operands.push(&**right);
        sql = left;
    }
    operands.push(sql);
    operands.reverse();
    operands
}

fn arguments(function: &ast::Function) -> Result<Vec<&Sql>> {
    let plain = function.over.is_none() && function.filter.is_none();
    match &function.args {
        ast::FunctionArguments::None if plain => Ok(Vec::new()),
        ast::FunctionArguments::List(list) if plain => list
            .args
            .iter()
            .map(|arg| match arg {
                ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(expr)) => Ok(expr),
                other => Err(unsupported(other)),
            })
            .collect(),
        _ => Err(unsupported(function)),
    }
}

fn value(value: &ast::Value) -> Result<Expr> {
    Ok(match value {
        ast::Value::Null => Expr::Literal(Datum::Null),
        ast::Value::Boolean(truth) => Expr::Literal(Datum::Boolean(*truth)),
        ast::Value::SingleQuotedString(text) => Expr::text(text),
        ast::Value::Number(digits, _) => Expr::Literal(Datum::number(digits).ok_or_else(|| {
            SqlError::new(format!("{digits} does not fit a 64-bit number")).near(digits)
        })?),
        ast::Value::Placeholder(name) if name.starts_with(':') => {
            Expr::Param(fold_name(&name[1..]))
        }
        other => return Err(unsupported(other)),
    })
}

fn cast(operand: Expr, to: &DataType) -> Result<Expr> {
    let spelling = to.to_string().to_lowercase();
    let mut words = spelling.split(['(', ',', ')']).map(str::trim);
    let name = words.next().unwrap_or_default();
    let mut size = words.filter_map(|word| word.parse().ok().map(Expr::integer));
    Ok(match name {
        "date" => Expr::call("to_date", [operand]),
        "timestamp" | "timestamp_ntz" | "timestamp_ltz" | "timestamp_tz" | "datetime" => {
            Expr::call("to_timestamp", [operand])
        }
        "int" | "integer" | "bigint" | "smallint" | "tinyint" | "number" | "numeric"
        | "decimal" => Expr::call(
            "to_number",
            std::iter::once(operand).chain(size).collect::<Vec<_>>(),
        ),
        "float" | "double" | "double precision" | "real" => Expr::call("to_double", [operand]),
        "varchar" | "string" | "text" => match size.next() {
            Some(length) => Expr::call("to_varchar", [operand, length]),
            None => Expr::call("to_varchar", [operand]),
        },
        "boolean" | "bool" => Expr::call("to_boolean", [operand]),
        _ => return Err(SqlError::new(format!("cannot cast to `{name}`")).near(name)),
    })
}

/// `base + interval '1 month, 2 days'`, as calls of `dateadd`.
fn shift(base: Expr, interval: &ast::Interval, sign: i64) -> Result<Expr> {
    let unit = interval
        .leading_field
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let spelling = format!("{} {unit}", interval.value).replace('\'', "");
    let invalid =
        || SqlError::new(format!("cannot read `{interval}`")).help("write interval '7 days'");
    if spelling.split(',').count() > MAX_DEPTH {
        return Err(too_deep());
    }
    spelling
        .split(',')
        .map(str::trim)
        .try_fold(base, |base, term| {
            let (amount, unit) =
                term.split_at(term.find(char::is_alphabetic).unwrap_or(term.len()));
            let unit = if unit.is_empty() { "second" } else { unit };
            let amount = amount
                .trim()
                .parse::<i32>()
                .ok()
                .filter(|_| Unit::named(unit).is_some());
            let amount = Expr::integer(sign * i64::from(amount.ok_or_else(invalid)?));
            Ok(Expr::call("dateadd", [Expr::text(unit), amount, base]))
        })
}
