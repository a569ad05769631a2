//! Keeps users' text inert in SQL and in Jinja.

use sqlparser::dialect::SnowflakeDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::sql::Datum;

/// A table's name, in parts that are safe to write.
#[derive(Clone)]
pub struct Name(Vec<Part>);

#[derive(Clone)]
struct Part {
    /// As Snowflake stores it.
    stored: String,
    written: String,
}

impl Part {
    fn quoted(stored: &str) -> Self {
        Self { stored: stored.to_owned(), written: format!("\"{}\"", stored.replace('"', "\"\"")) }
    }

    fn bare(written: &str) -> Self {
        Self { stored: written.to_uppercase(), written: written.to_owned() }
    }
}

impl Name {
    /// Anything but up to three identifiers with dots between them is one quoted identifier.
    pub fn new(text: &str) -> Self {
        let text = text.replace(char::is_control, " ");
        let tokens = Tokenizer::new(&SnowflakeDialect, &text).tokenize().unwrap_or_default();
        let part = |tokens: &[Token]| match tokens {
            [Token::Word(word)] if word.quote_style == Some('"') => Some(Part::quoted(&word.value)),
            [Token::Word(word)] if word.quote_style.is_none() => Some(Part::bare(&word.value)),
            _ => None,
        };
        let parts: Option<Vec<Part>> =
            tokens.split(|own| *own == Token::Period).map(part).collect();
        Self(parts.filter(|parts| parts.len() <= 3).unwrap_or_else(|| vec![Part::quoted(&text)]))
    }

    /// Of the task that rebuilds it.
    pub fn task(&self) -> Self {
        let mut parts = self.0.clone();
        if let Some(last) = parts.last_mut() {
            *last = match last.written.starts_with('"') {
                true => Part::quoted(&format!("{}_rebuild", last.stored)),
                false => Part::bare(&format!("{}_rebuild", last.written)),
            };
        }
        Self(parts)
    }

    /// Finds it in a view of `ACCOUNT_USAGE` that has its own name in `column`.
    pub fn test(&self, column: &str) -> String {
        let tests = [column, "schema_name", "database_name"].into_iter().zip(self.0.iter().rev());
        let tests = tests.map(|(column, part)| format!("{column} = {}", literal(&part.stored)));
        tests.collect::<Vec<_>>().join(" AND ")
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let parts: Vec<&str> = self.0.iter().map(|part| part.written.as_str()).collect();
        f.write_str(&parts.join("."))
    }
}

fn literal(text: &str) -> String {
    Datum::Text(text.to_owned()).to_sql()
}

/// A Jinja string. JSON's escapes are Jinja's too.
pub fn jinja_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// SQL that Jinja will render as it stands.
pub fn inert(sql: &str) -> String {
    sql.replace('{', "{{ '{' }}")
}

/// On one line, so that no text can end it.
pub fn comment(text: &str) -> String {
    format!("--   {}", text.replace(|own: char| own.is_whitespace() || own.is_control(), " "))
}
