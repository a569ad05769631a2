//! Reads and writes the names of tables and columns.
//!
//! Snowflake stores an unquoted name in capitals, and a quoted one as it is written. A path into a
//! VARIANT keeps its case too. So each name has two forms here: its *spelling*, which is what a
//! printed statement must say, and its *folded* form, by which a scenario looks it up.

use std::fmt::{self, Display};

use sqlparser::ast::Ident;
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::tokenizer::{Token, Tokenizer, Word};

use super::parse::{date_part_place, enclosing_calls};

/// Words that cannot name a table or a column unless they are quoted: Snowflake's reserved and
/// limited keywords, and a few more that our own parser takes for syntax.
const RESERVED: &str = "all alter and any as between by case cast check column connect constraint \
    create cross current current_date current_time current_timestamp current_user delete distinct \
    drop else end exists false following for from full grant group having ilike in increment inner \
    insert intersect interval into is join lateral left like localtime localtimestamp minus natural \
    not null of on or order qualify regexp revoke right rlike row rows sample select set some start \
    table tablesample then to trigger true try_cast union unique update using values when whenever \
    where window with";

/// The most parts in a table's name: database, schema and table.
const MOST_PARTS: usize = 3;

/// The form by which a scenario looks a name up, which ignores case and quotes.
pub fn fold_name(name: &str) -> String {
    name.replace('"', "").to_lowercase()
}

/// The columns that a folded name may belong to: itself, and whatever comes before a step of a path.
/// There can be several, as a quoted name may hold a colon too.
pub fn possible_columns(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices([':', '[']).map(|(at, _)| &name[..at]).chain([name])
}

/// Whether `text` is made only of what an unquoted name may hold.
fn is_plain(text: &str) -> bool {
    let starts_well = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    starts_well
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_$".contains(letter))
}

fn is_reserved(text: &str) -> bool {
    RESERVED.split_whitespace().any(|word| word.eq_ignore_ascii_case(text))
}

/// The tokens of `sql`, or none if it has an open quote. Each prints as it was written.
pub(super) fn tokens_of(sql: &str) -> Vec<Token> {
    Tokenizer::new(&SnowflakeDialect, sql).with_unescape(false).tokenize().unwrap_or_default()
}

/// One part of a name, such as `orders` or `"Sales 2027"`. It prints as SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identifier {
    /// Without its quotes.
    text: String,
    is_quoted: bool,
}

impl Identifier {
    /// The name that Snowflake stores as exactly `text`.
    pub fn exact(text: &str) -> Self {
        let can_be_bare = is_plain(text) && !is_reserved(text) && text == text.to_uppercase();
        Self { text: text.to_owned(), is_quoted: !can_be_bare }
    }

    /// A name from a place that has no quotes, such as a file's header. Its case counts only if it
    /// could not have been written unquoted.
    pub fn loose(text: &str) -> Self {
        if !is_plain(text) {
            Self::exact(text)
        } else if is_reserved(text) {
            Self::exact(&text.to_uppercase())
        } else {
            Self { text: text.to_owned(), is_quoted: false }
        }
    }

    /// From a token whose doubled quotes are still doubled, as `with_unescape(false)` leaves them.
    pub fn of_word(word: &Word) -> Self {
        match word.quote_style {
            Some(_) => Self { text: word.value.replace("\"\"", "\""), is_quoted: true },
            None => Self::loose(&word.value),
        }
    }

    /// From a statement that was parsed from such tokens.
    pub fn of_ident(ident: &Ident) -> Self {
        match ident.quote_style {
            Some(_) => Self { text: ident.value.replace("\"\"", "\""), is_quoted: true },
            None => Self::loose(&ident.value),
        }
    }

    /// The same name, in lower case unless it is quoted.
    pub fn lowered(&self) -> Self {
        let text = if self.is_quoted { self.text.clone() } else { self.text.to_lowercase() };
        Self { text, is_quoted: self.is_quoted }
    }

    /// The form by which a scenario looks it up.
    pub fn folded(&self) -> String {
        fold_name(&self.text)
    }

    /// As Snowflake stores it, and as `ACCOUNT_USAGE` shows it.
    pub fn stored(&self) -> String {
        if self.is_quoted { self.text.clone() } else { self.text.to_uppercase() }
    }
}

impl Display for Identifier {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.is_quoted {
            write!(out, "\"{}\"", self.text.replace('"', "\"\""))
        } else {
            out.write_str(&self.text)
        }
    }
}

/// The name of a table, perhaps after those of its schema and its database. It prints as SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QualifiedName(Vec<Identifier>);

impl QualifiedName {
    /// Reads `orders`, `sales.orders` or `shop."Sales".orders`. Any other text is taken whole as
    /// one name, so that it can never be more than a name.
    pub fn read(text: &str) -> Self {
        let part = |tokens: &[Token]| match tokens {
            [Token::Word(word)] => Some(Identifier::of_word(word)),
            _ => None,
        };
        let tokens = tokens_of(text);
        let parts: Option<Vec<Identifier>> =
            tokens.split(|token| *token == Token::Period).map(part).collect();
        match parts {
            Some(parts) if parts.len() <= MOST_PARTS => Self(parts),
            _ => Self(vec![Identifier::exact(text)]),
        }
    }

    /// From the database to the table, as far as they are known.
    pub fn parts(&self) -> &[Identifier] {
        &self.0
    }

    /// The name of another object in the same schema: this one's, with a plain `suffix`.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        let mut parts = self.0.clone();
        if let Some(last) = parts.last_mut() {
            last.text.push_str(suffix);
        }
        Self(parts)
    }
}

impl Display for QualifiedName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let parts: Vec<String> = self.0.iter().map(Identifier::to_string).collect();
        out.write_str(&parts.join("."))
    }
}

/// A column, or a path into a VARIANT column such as `payload:account.id`. It prints as SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnName {
    pub column: Identifier,
    /// As it was written, from its first `:` or `[` on. It is empty for a whole column.
    pub path: String,
}

impl ColumnName {
    /// Reads `amount`, `"Net amount"` or `payload:accountId`. Any other text is taken whole as the
    /// name of a column.
    pub fn read(text: &str) -> Self {
        let tokens = tokens_of(text);
        match Self::at_start_of(&tokens) {
            Some((name, length)) if length == tokens.len() => name,
            _ => Self { column: Identifier::loose(text), path: String::new() },
        }
    }

    /// The name that `tokens` start with, and how many of them it takes.
    fn at_start_of(tokens: &[Token]) -> Option<(Self, usize)> {
        let Token::Word(first) = tokens.first()? else { return None };
        let mut length = 1;
        loop {
            length += match &tokens[length..] {
                [Token::Colon, Token::Word(_), ..] => 2,
                [Token::Period, Token::Word(_), ..] if length > 1 => 2,
                [
                    Token::LBracket,
                    Token::Number(..) | Token::SingleQuotedString(_),
                    Token::RBracket,
                    ..,
                ] => 3,
                _ => break,
            };
        }
        let path = tokens[1..length].iter().map(Token::to_string).collect();
        Some((Self { column: Identifier::of_word(first), path }, length))
    }

    /// The form by which a scenario looks it up.
    pub fn folded(&self) -> String {
        fold_name(&self.to_string())
    }

    /// Whether Snowflake takes both for the same column or path.
    pub fn is(&self, other: &Self) -> bool {
        self.column.stored() == other.column.stored()
            && self.path.replace('"', "") == other.path.replace('"', "")
    }

    /// Whether it says something that folding would lose: quotes, or capitals in a path.
    pub fn has_case(&self) -> bool {
        self.column.is_quoted || self.path != fold_name(&self.path)
    }
}

impl Display for ColumnName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.column, self.path)
    }
}

/// Whether the word at `at` is syntax, a function, a type, a parameter or a qualified name.
fn is_syntax(tokens: &[Token], at: usize) -> bool {
    let is_visible = |token: &&Token| !matches!(token, Token::Whitespace(_));
    let is_bare = |word: &Word| word.quote_style.is_none();

    let is_keyword =
        matches!(&tokens[at], Token::Word(word) if is_bare(word) && is_reserved(&word.value));
    let by_what_precedes = match tokens[..at].iter().rfind(is_visible) {
        Some(Token::Colon | Token::DoubleColon | Token::Period) => true,
        // The unit of an interval.
        Some(Token::SingleQuotedString(_)) => true,
        Some(Token::Word(word)) => is_bare(word) && word.value.eq_ignore_ascii_case("as"),
        _ => false,
    };
    let by_what_follows = matches!(
        tokens[at + 1..].iter().find(is_visible),
        Some(Token::LParen | Token::Period | Token::SingleQuotedString(_))
    );
    is_keyword || by_what_precedes || by_what_follows
}

/// An expression in which each name is replaced by what `respell` gives for it, if anything.
/// Functions, types, date parts, parameters and keywords are not names. Comments become spaces.
pub fn respell_columns(
    sql: &str,
    mut respell: impl FnMut(&ColumnName) -> Option<ColumnName>,
) -> String {
    let tokens = tokens_of(sql);
    let calls = enclosing_calls(&tokens);
    let is_date_part = |at: usize| match &calls[at] {
        Some((function, _)) if function == "extract" => tokens[at - 1] == Token::LParen,
        Some((function, place)) => date_part_place(function) == Some(*place),
        None => false,
    };

    let mut respelled = String::new();
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        let name = ColumnName::at_start_of(&tokens[at..])
            .filter(|_| !is_syntax(&tokens, at) && !is_date_part(at));

        match (name, token) {
            (Some((name, length)), _) => {
                respelled += &respell(&name).unwrap_or(name).to_string();
                at += length;
                continue;
            }
            (None, Token::Whitespace(_)) => respelled.push(' '),
            (None, other) => respelled += &other.to_string(),
        }
        at += 1;
    }
    respelled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_written_as_it_was_read() {
        for name in ["amount", "\"customerId\"", "\"a \"\"b\"\"\"", "v:a.B[0]:\"c d\"", "v['a B']"]
        {
            assert_eq!(ColumnName::read(name).to_string(), name);
        }
    }

    #[test]
    fn other_text_is_quoted_as_snowflake_would_store_it() {
        let cases =
            [("order", "\"ORDER\""), ("net amount", "\"net amount\""), ("a\"", "\"a\"\"\"")];
        for (text, sql) in cases {
            assert_eq!(ColumnName::read(text).to_string(), sql);
            assert_eq!(QualifiedName::read(text).to_string(), sql);
        }
    }

    #[test]
    fn a_dot_in_quotes_does_not_split_a_name() {
        let name = QualifiedName::read("shop.\"a.b\".Orders");
        let stored: Vec<String> = name.parts().iter().map(Identifier::stored).collect();
        assert_eq!(stored, ["SHOP", "a.b", "ORDERS"]);
    }

    #[test]
    fn only_names_are_respelled() {
        let quote = |name: &ColumnName| Some(ColumnName::read(&format!("\"{}\"", name.folded())));
        assert_eq!(
            respell_columns("date(date::date) in (:date, 'date') and v:date -- date", quote),
            "date(\"date\"::date) in (:date, 'date') and \"v:date\"  "
        );
        assert_eq!(
            respell_columns("dateadd(day, day, cast(c.day as date)) > date '2027-01-01'", quote),
            "dateadd(day, \"day\", cast(c.day as date)) > date '2027-01-01'"
        );
    }
}
