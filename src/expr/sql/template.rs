//! A filter's text with blanks for its parameters and the clock, to show each query as plain SQL.

use sqlparser::dialect::SnowflakeDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::fold_name;
use super::parse::canonical;

/// A part of a filter that differs each time the query runs.
#[derive(Clone, Debug)]
pub enum Blank {
    /// A parameter, written `:name`.
    Param(String),
    /// `current_date()`.
    Today,
    /// `current_timestamp()`, under any of its names.
    Now,
}

/// The text of a filter, cut at its blanks.
#[derive(Clone, Debug)]
pub struct Template {
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Blank(Blank),
}

/// A blank that was found in a list of tokens, and how many of them spell it.
struct SpelledBlank {
    blank: Blank,
    tokens: usize,
}

impl Template {
    /// Finds the blanks in `sql`, which must have been parsed without error already.
    pub fn new(sql: &str) -> Self {
        let tokens = Tokenizer::new(&SnowflakeDialect, sql)
            .with_unescape(false)
            .tokenize();
        let tokens = tokens.unwrap_or_default();

        let mut pieces = Vec::new();
        let mut text = String::new();
        let mut position = 0;
        while position < tokens.len() {
            if let Some(spelled) = blank_at(&tokens, position) {
                pieces.push(Piece::Text(std::mem::take(&mut text)));
                pieces.push(Piece::Blank(spelled.blank));
                position += spelled.tokens;
            } else {
                text.push_str(&tokens[position].to_string());
                position += 1;
            }
        }
        pieces.push(Piece::Text(text));
        Self { pieces }
    }

    /// Writes the filter out, with the SQL that `value` gives in place of each blank.
    pub fn fill(&self, value: impl Fn(&Blank) -> String) -> String {
        let mut sql = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => sql.push_str(text),
                Piece::Blank(blank) => sql.push_str(&value(blank)),
            }
        }
        sql
    }
}

/// Returns the blank that starts at `position`, if one does.
fn blank_at(tokens: &[Token], position: usize) -> Option<SpelledBlank> {
    // `v:name` is a path into a column, and not a parameter.
    let in_path = matches!(
        tokens[..position].last(),
        Some(Token::Word(_) | Token::Period)
    );
    match &tokens[position..] {
        [Token::Colon, Token::Word(name), ..] if !in_path => Some(SpelledBlank {
            blank: Blank::Param(fold_name(&name.value)),
            tokens: 2,
        }),
        [Token::Word(word), rest @ ..] if word.quote_style.is_none() => {
            let blank = match canonical(&fold_name(&word.value)) {
                "current_date" => Blank::Today,
                "current_timestamp" => Blank::Now,
                _ => return None,
            };
            Some(SpelledBlank {
                blank,
                tokens: 1 + argument_tokens(rest),
            })
        }
        _ => None,
    }
}

/// Counts the tokens of the arguments that `tokens` start with, parentheses included. The clock can
/// be read without any.
fn argument_tokens(tokens: &[Token]) -> usize {
    if tokens.first() != Some(&Token::LParen) {
        return 0;
    }
    let closing = tokens.iter().position(|token| *token == Token::RParen);
    closing.map_or(0, |closing| closing + 1)
}
