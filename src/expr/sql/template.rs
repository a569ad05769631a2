//! A filter's text with blanks for its parameters and the clock, to show each draw as plain SQL.

use sqlparser::dialect::SnowflakeDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::fold_name;
use super::parse::canonical;

#[derive(Clone, Debug)]
pub enum Blank {
    Param(String),
    Today,
    Now,
}

#[derive(Clone, Debug)]
pub struct Template {
    /// Each blank, after the text that leads up to it.
    blanks: Vec<(String, Blank)>,
    tail: String,
}

impl Template {
    /// `sql` has been parsed already.
    pub fn new(sql: &str) -> Self {
        let tokens = Tokenizer::new(&SnowflakeDialect, sql)
            .with_unescape(false)
            .tokenize();
        let tokens = tokens.unwrap_or_default();
        let (mut blanks, mut text, mut at) = (Vec::new(), String::new(), 0);
        while at < tokens.len() {
            // `v:name` is a path into a column.
            let in_path = at > 0 && matches!(tokens[at - 1], Token::Word(_) | Token::Period);
            let found = match &tokens[at..] {
                [Token::Colon, Token::Word(name), ..] if !in_path => {
                    Some((Blank::Param(fold_name(&name.value)), 2))
                }
                [Token::Word(word), rest @ ..] if word.quote_style.is_none() => {
                    let call = rest.iter().position(|token| *token == Token::RParen);
                    let call = call
                        .filter(|_| rest[0] == Token::LParen)
                        .map(|close| close + 2);
                    match (canonical(&fold_name(&word.value)), call) {
                        ("current_date", _) => Some((Blank::Today, call.unwrap_or(1))),
                        ("current_timestamp", _) => Some((Blank::Now, call.unwrap_or(1))),
                        _ => None,
                    }
                }
                _ => None,
            };
            let (blank, length) = found.unzip();
            match blank {
                Some(blank) => blanks.push((std::mem::take(&mut text), blank)),
                None => text.push_str(&tokens[at].to_string()),
            }
            at += length.unwrap_or(1);
        }
        Self { blanks, tail: text }
    }

    pub fn fill(&self, value: impl Fn(&Blank) -> String) -> String {
        let filled = self
            .blanks
            .iter()
            .map(|(text, blank)| format!("{text}{}", value(blank)));
        filled.chain([self.tail.clone()]).collect()
    }
}
