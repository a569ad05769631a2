//! Rewrites a query's expression token by token: to spell it plainly, or to hide its literals.

use sqlparser::ast::Expr as Sql;
use sqlparser::tokenizer::Token;

use super::terms::BLANK;
use crate::expr::sql::fold_name;
use crate::tools::init::known::KnownColumns;
use crate::tools::init::tokens::tokenize;

/// The characters that operators and brackets are made of.
const PUNCTUATION: &str = "()[].,:=<>!+-*/%|";

/// An expression without the table's alias, and in lower case wherever case means nothing.
#[derive(Default)]
pub struct Words {
    pub tokens: Vec<Token>,
    /// Whether it qualified a column with the table's alias.
    pub names_ours: bool,
    /// Whether it qualifies a column with any other table's.
    pub names_others: bool,
}

impl Words {
    /// The words of an expression in which the table has this folded `alias`.
    pub fn of(sql: &Sql, alias: &str) -> Self {
        let tokens = tokenize(&sql.to_string()).unwrap_or_default();
        let mut words = Self::default();
        let mut rest = &tokens[..];
        // In a path such as `payload:user.id`, case matters, and a period qualifies nothing.
        let mut in_path = false;

        while let Some(mut token) = rest.split_off_first().cloned() {
            in_path = match token {
                Token::Colon | Token::RBracket => true,
                Token::Word(_) | Token::Period => in_path,
                _ => false,
            };
            if !in_path && let Token::Word(word) = &mut token {
                if word.quote_style.is_none() {
                    word.value = word.value.to_lowercase();
                }
                if let [Token::Period, after @ ..] = rest {
                    let is_schema = matches!(after, [_, Token::Period, ..]);
                    let is_ours = fold_name(&word.value) == alias;
                    words.names_ours |= is_ours;
                    words.names_others |= !is_ours && !is_schema;
                    if is_ours || is_schema {
                        rest = after;
                        continue;
                    }
                }
            }
            words.tokens.push(token);
        }
        words
    }

    pub fn text(&self) -> String {
        self.tokens.iter().map(Token::to_string).collect()
    }
}

/// An expression with `?` for each literal, and for each quoted word that is not a known column.
/// The draft can quote it and give none of the user's values away.
pub fn masked(sql: &str, known: &KnownColumns) -> String {
    let mut text = String::new();
    for token in tokenize(sql).unwrap_or_default() {
        if let Token::Whitespace(_) = token {
            text.push(' ');
        } else if is_safe_to_show(&token, known) {
            text += &token.to_string();
        } else {
            text.push('?');
        }
    }
    text
}

fn is_safe_to_show(token: &Token, known: &KnownColumns) -> bool {
    match token {
        Token::Word(word) => {
            word.quote_style.is_none() || known.has(&fold_name(&word.value)) == Some(true)
        }
        Token::Char(BLANK) => false,
        // Whatever is not plain punctuation is a literal of some form.
        _ => token
            .to_string()
            .chars()
            .all(|letter| PUNCTUATION.contains(letter)),
    }
}
