//! Reads SQL by its tokens, which works on statements that no parser knows.

use sqlparser::dialect::SnowflakeDialect;
use sqlparser::tokenizer::{Token, Tokenizer, TokenizerError};

use crate::expr::sql::Identifier;
use crate::input::TableName;

/// Words that end a FROM clause, or start a list that is not of tables.
const OTHER_CLAUSES: [&str; 9] = [
    "select", "where", "group", "having", "qualify", "order", "limit", "set", "values",
];

/// Splits SQL into tokens, each of which prints as it was written.
pub fn tokenize(sql: &str) -> Result<Vec<Token>, TokenizerError> {
    Tokenizer::new(&SnowflakeDialect, sql)
        .with_unescape(false)
        .tokenize()
}

/// These tokens without their spaces and comments.
pub fn visible(tokens: &[Token]) -> Vec<Token> {
    tokens
        .iter()
        .filter(|token| !matches!(token, Token::Whitespace(_)))
        .cloned()
        .collect()
}

/// Whether a token is this word, in any case and with no quotes.
pub fn is_word(token: &Token, wanted: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

pub fn is_any_word(token: &Token, wanted: &[&str]) -> bool {
    wanted.iter().any(|word| is_word(token, word))
}

/// Whether these visible tokens start with these words.
pub fn starts_with(tokens: &[Token], words: &[&str]) -> bool {
    tokens.len() >= words.len()
        && tokens
            .iter()
            .zip(words)
            .all(|(token, word)| is_word(token, word))
}

/// The name that these visible tokens start with, and how many of them it takes.
pub fn table_at_start(tokens: &[Token]) -> Option<(TableName, usize)> {
    let mut parts = Vec::new();
    let mut length = 0;
    loop {
        let Token::Word(word) = tokens.get(length)? else {
            return None;
        };
        parts.push(Identifier::of_word(word));
        length += 1;

        match &tokens[length..] {
            // `shop..orders` leaves out the schema PUBLIC.
            [Token::Period, Token::Period, ..] => {
                parts.push(Identifier::loose("public"));
                length += 2;
            }
            [Token::Period, ..] => length += 1,
            _ => return Some((TableName::of(parts), length)),
        }
    }
}

/// Each name that stands where these visible tokens read a table.
pub fn relations(tokens: &[Token]) -> Vec<TableName> {
    let mut found = Vec::new();
    // Whether the text is in a FROM clause, and the same outside each open bracket.
    let mut in_from = false;
    let mut outside = Vec::new();
    let mut expects_table = false;

    for (at, token) in tokens.iter().enumerate() {
        if expects_table {
            found.extend(table_at_start(&tokens[at..]).map(|(name, _)| name));
        }
        expects_table = match token {
            Token::LParen => {
                outside.push(in_from);
                in_from = expects_table;
                expects_table
            }
            Token::RParen => {
                in_from = outside.pop().unwrap_or(false);
                false
            }
            Token::Comma => in_from,
            _ if is_any_word(token, &["from", "join", "using"]) => {
                in_from = true;
                true
            }
            _ => {
                in_from &= !is_any_word(token, &OTHER_CLAUSES);
                false
            }
        };
    }
    found
}
