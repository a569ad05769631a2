//! What is known of function calls before they are compiled: their other names, and which of their
//! arguments are settings rather than values. An argument's *place* counts from zero.

use sqlparser::tokenizer::Token;

use super::parse;
use crate::expr::sql::identifier::tokens_of;
use crate::expr::sql::{Datum, Expr};

/// Gives the usual name of a function that has several. Names are in lower case.
pub fn canonical(name: &str) -> &str {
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

/// Gives the place of the argument that is a date part, such as `month`, if the function has one.
pub fn date_part_place(function: &str) -> Option<usize> {
    match function {
        "dateadd" | "datediff" | "date_trunc" | "date_part" => Some(0),
        "trunc" => Some(1),
        "time_slice" => Some(2),
        _ => None,
    }
}

/// Tells whether a string in this argument says how the function works, and so is not a value.
fn is_setting(function: &str, place: usize) -> bool {
    let is_format = place == 1 && function.starts_with("to_");
    let is_slice_end = function == "time_slice" && place == 3;
    date_part_place(function) == Some(place) || is_format || is_slice_end
}

/// Finds the innermost call that holds each token, if any does: the name of its function, and the
/// place of the argument that the token is in. Brackets with no word before them have an empty
/// name.
pub fn enclosing_calls(tokens: &[Token]) -> Vec<Option<(String, usize)>> {
    let mut open: Vec<(String, usize)> = Vec::new();
    let mut calls = Vec::new();
    let mut last_word = "";

    for token in tokens {
        calls.push(open.last().cloned());

        match (token, open.last_mut()) {
            (Token::LParen, _) => open.push((canonical(&last_word.to_lowercase()).to_owned(), 0)),
            (Token::RParen, _) => _ = open.pop(),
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
    /// Rewrites the text of an expression, with what `replace` gives for each string that is a value.
    /// Date parts, formats, intervals, padding with zeros and the steps of a path are not values.
    pub fn replace_strings(sql: &str, mut replace: impl FnMut(&str) -> String) -> String {
        let tokens = tokens_of(sql);
        let calls = enclosing_calls(&tokens);

        let mut replaced = String::new();
        for (index, token) in tokens.iter().enumerate() {
            let Token::SingleQuotedString(written) = token else {
                replaced += &token.to_string();
                continue;
            };
            let is_option = calls[index].as_ref().is_some_and(|(function, place)| {
                is_setting(function, *place) || (function == "lpad" && written == "0")
            });
            if is_option || opens_path_or_interval(&tokens[..index]) {
                replaced += &token.to_string();
                continue;
            }

            // The token still has its escapes, and parsing it takes them out.
            let value = match parse(&token.to_string()) {
                Ok(Self::Literal(Datum::Text(value))) => value,
                _ => written.clone(),
            };
            replaced += &Datum::Text(replace(&value)).to_sql();
        }
        replaced
    }
}

/// Tells whether a string after these tokens is a step of a path, as in `payload['kind']`, or the
/// length of an interval.
fn opens_path_or_interval(before: &[Token]) -> bool {
    match before {
        [.., Token::Word(_) | Token::RBracket, Token::LBracket] => true,
        [.., Token::Word(word), Token::Whitespace(_)] => {
            word.value.eq_ignore_ascii_case("interval")
        }
        _ => false,
    }
}
