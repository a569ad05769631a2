//! Parses SQL text to an [`Expr`], through sqlparser's Snowflake dialect.
//!
//! This file runs sqlparser, within limits that keep its recursion off the end of the stack.
//! `convert.rs` turns its tree into ours, and `calls.rs` knows what the arguments of functions mean.

mod calls;
mod convert;

use sqlparser::ast::Expr as Sql;
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

pub(super) use self::calls::{canonical, date_part_place, enclosing_calls};
use self::convert::{arguments, convert};
use super::identifier::tokens_of;
use super::{Expr, Result, SqlError, fold_name};

/// The name of the column that holds each row's time of arrival. It is written as a call, so that it
/// means the simulator's value even where the table has a column named `event_time`.
pub const ARRIVAL: &str = "event_time()";
/// The most levels that an expression may nest.
const MAX_DEPTH: usize = 64;
/// The same for sqlparser, which may recurse several times for one level.
const MAX_PARSER_DEPTH: usize = 3 * MAX_DEPTH;
/// A chain of operators parses to a tree as deep as it is long, so its length is bounded first.
const MAX_OPERATORS: usize = 5000;

/// Parses text that holds exactly one expression.
pub fn parse(sql: &str) -> Result<Expr> {
    match &parse_list(sql)?[..] {
        [term] => convert(term),
        _ => Err(SqlError::new("expected one expression, found a list").near(",")),
    }
}

/// Converts part of a statement that was parsed with the escapes still in its strings.
pub fn convert_parsed(sql: &Sql) -> Result<Expr> {
    let text = sql.to_string();
    let has_escapes = text.contains('\\') || text.contains("''");
    if has_escapes {
        parse(&text)
    } else {
        convert(sql)
    }
}

/// Parses a key that is written `a, b`, `(a, b)` or `LINEAR(a, b)`. Gives each term with its SQL.
pub fn parse_key(sql: &str) -> Result<Vec<(String, Expr)>> {
    // The key is parsed twice, as sqlparser prints quotes and backslashes faithfully only if it
    // never took them out.
    let unescaped = parse_list(sql)?;
    let as_written = parse_tokens(tokens_of(sql))?;

    let mut terms = Vec::new();
    for (text, value) in key_terms(&as_written)?
        .into_iter()
        .zip(key_terms(&unescaped)?)
    {
        terms.push((text.to_string(), convert(value)?));
    }
    Ok(terms)
}

/// Takes the terms of a key out of any brackets or `LINEAR` around them all.
fn key_terms(listed: &[Sql]) -> Result<Vec<&Sql>> {
    Ok(match listed {
        [Sql::Tuple(terms)] => terms.iter().collect(),
        [Sql::Nested(term)] => vec![term],
        [Sql::Function(call)] if fold_name(&call.name.to_string()) == "linear" => arguments(call)?,
        terms => terms.iter().collect(),
    })
}

/// Parses expressions with commas between them, and takes the escapes out of their strings.
fn parse_list(sql: &str) -> Result<Vec<Sql>> {
    let tokens = Tokenizer::new(&SnowflakeDialect, sql).tokenize();
    parse_tokens(tokens.map_err(|error| SqlError::new(error.message))?)
}

/// Parses all of these tokens, as expressions with commas between them.
fn parse_tokens(tokens: Vec<Token>) -> Result<Vec<Sql>> {
    let operators = tokens.iter().filter(|token| may_be_operator(token));
    if operators.count() > MAX_OPERATORS {
        let limit = format!("an expression is limited to {MAX_OPERATORS} names and operators");
        return Err(SqlError::new(limit));
    }

    let mut parser = Parser::new(&SnowflakeDialect)
        .with_recursion_limit(MAX_PARSER_DEPTH)
        .with_tokens(tokens);
    let terms = parser
        .parse_comma_separated(Parser::parse_expr)
        .map_err(reword)?;

    match parser.peek_token().token {
        Token::EOF => Ok(terms),
        extra => Err(SqlError::new(format!("invalid SQL: unexpected `{extra}`"))
            .help("is a comma or an operator missing before it?")
            .near(&extra.to_string())),
    }
}

/// Tells whether a token could deepen the tree. Those that make up long lists of values cannot.
fn may_be_operator(token: &Token) -> bool {
    use Token::{Colon, Comma, Number, SingleQuotedString, Whitespace};
    !matches!(
        token,
        Whitespace(_) | Comma | Colon | Number(..) | SingleQuotedString(_)
    )
}

/// Puts an error of sqlparser in the style of our other messages.
fn reword(error: ParserError) -> SqlError {
    match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => {
            let cause = cause
                .replace("Expected:", "expected")
                .replace("found: EOF", "found nothing");
            SqlError::new(format!("invalid SQL: {cause}"))
        }
    }
}

fn too_deep() -> SqlError {
    SqlError::new(format!(
        "expressions are limited to {MAX_DEPTH} levels of nesting"
    ))
}
