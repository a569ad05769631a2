//! One condition of a query, with blanks in place of its literals.

use sqlparser::ast::{self, BinaryOperator, Expr as Sql, InTarget, UnaryOperator};
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::scans::{Condition, operands};
use crate::base::time::{self, DAY};
use crate::expr::sql::{self, Datum, Expr, fold_name};
use crate::input::Kind;
use crate::tools::init::columns::reference;
use crate::tools::init::known::Known;

/// Stands in a term's text for each of its literals.
pub const BLANK: char = '\u{1}';
/// What the scenario's SQL takes for a term that cannot prune.
const UNPRUNABLE: &str = "(select true)";

#[derive(Default)]
pub struct Term {
    pub text: String,
    pub literals: Vec<Literal>,
    /// The columns that it tests, each with what it suggests of their kind.
    pub columns: Vec<(String, Kind)>,
    /// Its parts that cannot prune, without their literals.
    pub unprunable: Vec<String>,
}

pub struct Literal {
    /// What it is compared with, and that one's column.
    pub subject: String,
    pub column: String,
    pub role: Role,
    /// A time is a timestamp, and a bind variable is NULL.
    pub value: Datum,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Equal,
    Bound,
    /// The first of so many.
    List(usize),
    /// A number in an expression of the clock.
    Offset,
}

struct Reader<'a> {
    condition: &'a Condition<'a>,
    known: &'a Known,
    term: Term,
}

/// `None` for a condition on other tables alone.
pub fn read(condition: &Condition, known: &Known) -> Option<Term> {
    let mut reader = Reader {
        condition,
        known,
        term: Term::default(),
    };
    let words = reader.words(condition.sql);
    let is_ours = |name: &str| known.has(name).unwrap_or(true);
    let expr = sql::convert_parsed(condition.sql).ok();
    let names_no_column = expr.is_some_and(|expr| {
        expr.is_fixed() || (condition.is_joined && !expr.columns().any(is_ours))
    });
    if names_no_column || (words.others && !words.own) {
        return None;
    }
    reader.term.text = reader.any(condition.sql, 0);
    reader.term.text.retain(|_| !reader.term.columns.is_empty());
    Some(reader.term)
}

/// An expression in lower case and without the table's alias, and whose columns it qualifies.
struct Words {
    tokens: Vec<Token>,
    own: bool,
    others: bool,
}

impl Words {
    fn text(&self, mut literal: impl FnMut(&Token) -> Option<String>) -> String {
        self.tokens
            .iter()
            .map(|token| literal(token).unwrap_or_else(|| token.to_string()))
            .collect()
    }
}

impl Reader<'_> {
    fn words(&self, sql: &Sql) -> Words {
        let tokens = Tokenizer::new(&SnowflakeDialect, &sql.to_string())
            .with_unescape(false)
            .tokenize()
            .unwrap_or_default();
        let (mut words, mut rest, mut in_path) = (
            Words {
                tokens: Vec::new(),
                own: false,
                others: false,
            },
            &tokens[..],
            false,
        );
        while let Some(mut token) = rest.split_off_first().cloned() {
            in_path = token == Token::Colon
                || (in_path && matches!(token, Token::Word(_) | Token::Period));
            if let Token::Word(word) = &mut token {
                word.value = word.value.to_lowercase();
                word.quote_style = word
                    .quote_style
                    .filter(|_| reference(&word.value) != word.value);
                if !in_path && let [Token::Period, next @ ..] = rest {
                    let is_schema = matches!(next, [_, Token::Period, ..]);
                    let is_own = fold_name(&word.value) == *self.condition.alias;
                    (words.own, words.others) =
                        (words.own || is_own, words.others || !(is_own || is_schema));
                    if is_own || is_schema {
                        rest = next;
                        continue;
                    }
                }
            }
            words.tokens.push(token);
        }
        words
    }

    fn any(&mut self, sql: &Sql, depth: usize) -> String {
        match sql {
            _ if depth > 16 => UNPRUNABLE.to_owned(),
            Sql::Nested(inner) => self.any(inner, depth + 1),
            Sql::UnaryOp {
                op: UnaryOperator::Not,
                expr,
            } => {
                format!("not ({})", self.any(expr, depth + 1))
            }
            Sql::BinaryOp {
                op: op @ (BinaryOperator::And | BinaryOperator::Or),
                ..
            } => {
                let terms: Vec<String> = operands(sql, op)
                    .into_iter()
                    .map(|term| self.any(term, depth + 1))
                    .collect();
                format!("({})", terms.join(&format!(" {op} ").to_lowercase()))
            }
            _ => {
                let before = (self.term.literals.len(), self.term.columns.len());
                self.test(sql).unwrap_or_else(|| {
                    self.term.literals.truncate(before.0);
                    self.term.columns.truncate(before.1);
                    let mask = |token: &Token| {
                        matches!(token, Token::Number(..) | Token::SingleQuotedString(_))
                            .then(|| "?".into())
                    };
                    self.term.unprunable.push(self.words(sql).text(mask));
                    UNPRUNABLE.to_owned()
                })
            }
        }
    }

    /// `None` if it cannot prune, or uses what the simulator does not know.
    fn test(&mut self, sql: &Sql) -> Option<String> {
        let not = |negated: bool| if negated { "not " } else { "" };
        Some(match sql {
            Sql::IsNull(subject) => format!("{} is null", self.subject(subject, None)?.0),
            Sql::IsNotNull(subject) => format!("{} is not null", self.subject(subject, None)?.0),
            Sql::Identifier(_) | Sql::CompoundIdentifier(_) => {
                self.subject(sql, Some(Kind::Boolean))?.0
            }
            Sql::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let ((subject, low), (_, high)) = (
                    self.against(expr, low, Role::Bound)?,
                    self.against(expr, high, Role::Bound)?,
                );
                format!("{subject} {}between {low} and {high}", not(*negated))
            }
            Sql::In {
                expr,
                target: InTarget::List(items),
                negated,
                ..
            } => {
                let (subject, first) =
                    self.against(expr, items.first()?, Role::List(items.len()))?;
                first
                    .ends_with(BLANK)
                    .then(|| format!("{subject} {}in ({first})", not(*negated)))?
            }
            Sql::Like {
                negated: false,
                any: false,
                expr,
                pattern,
                escape_char: None,
            } => {
                let Datum::Text(pattern) = sql::constant(&sql::convert_parsed(pattern).ok()?)?
                else {
                    return None;
                };
                let stem = pattern
                    .split(['%', '_'])
                    .next()
                    .filter(|stem| !stem.is_empty())?;
                let (subject, column, _) = self.subject(expr, Some(Kind::Text))?;
                let subject = format!("left({subject}, {})", stem.chars().count());
                self.term.literals.push(Literal {
                    subject: subject.clone(),
                    column,
                    role: Role::Equal,
                    value: Datum::Null,
                });
                format!("{subject} = {BLANK}")
            }
            Sql::BinaryOp { left, op, right } => {
                use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
                let (_, mirrored) = [
                    (Eq, Eq),
                    (NotEq, NotEq),
                    (Lt, Gt),
                    (LtEq, GtEq),
                    (Gt, Lt),
                    (GtEq, LtEq),
                ]
                .into_iter()
                .find(|pair| pair.0 == *op)?;
                let role = if matches!(op, Eq | NotEq) {
                    Role::Equal
                } else {
                    Role::Bound
                };
                let straight = self
                    .against(left, right, role)
                    .map(|sides| (sides, op.clone()));
                let ((subject, fixed), op) =
                    straight.or_else(|| Some((self.against(right, left, role)?, mirrored)))?;
                format!("{subject} {op} {fixed}")
            }
            _ => return None,
        })
    }

    /// An expression of one of the table's columns: its text, its column and its kind.
    fn subject(&mut self, sql: &Sql, suggested: Option<Kind>) -> Option<(String, String, Kind)> {
        let (words, expr) = (self.words(sql), sql::convert_parsed(sql).ok()?);
        let column = expr
            .columns()
            .next()
            .filter(|first| expr.columns().all(|own| own == *first))?;
        let is_ours = self
            .known
            .has(column)
            .unwrap_or(words.own || !self.condition.is_joined);
        let (own, result) = self
            .known
            .kinds(column, &expr, suggested)
            .filter(|_| is_ours && !words.others)?;
        self.term.columns.push((column.to_owned(), own));
        Some((words.text(|_| None), column.to_owned(), result))
    }

    fn against(&mut self, subject: &Sql, fixed: &Sql, role: Role) -> Option<(String, String)> {
        let is_bound = matches!(fixed, Sql::Value(literal) if matches!(literal.value, ast::Value::Placeholder(_)));
        let expr = if is_bound {
            Expr::Literal(Datum::Null)
        } else {
            sql::convert_parsed(fixed).ok().filter(Expr::is_fixed)?
        };
        if expr.reads_clock() {
            let (subject, column, _) = self.subject(subject, Some(Kind::Timestamp))?;
            let text = self.words(fixed).text(|token| {
                let Token::Number(digits, _) = token else {
                    return None;
                };
                let (subject, column, value) =
                    (subject.clone(), column.clone(), Datum::number(digits)?);
                self.term.literals.push(Literal {
                    subject,
                    column,
                    role: Role::Offset,
                    value,
                });
                Some(BLANK.into())
            });
            return Some((subject, text));
        }
        let value = sql::constant(&expr)?;
        let time = match &value {
            Datum::Text(text) if text.contains('-') => time::parse(text),
            Datum::Date(day) => Some(day * DAY),
            Datum::Timestamp(instant) => Some(*instant),
            _ => None,
        };
        let suggested = match (&value, time) {
            (_, Some(instant)) => Some(if instant % DAY == 0 && role != Role::Bound {
                Kind::Date
            } else {
                Kind::Timestamp
            }),
            (Datum::Number(_, scale), _) => Some(Kind::Number(*scale.min(&sql::REAL_SCALE))),
            (Datum::Text(_), _) => Some(Kind::Text),
            (Datum::Boolean(_), _) => Some(Kind::Boolean),
            _ => None,
        };
        let (subject, column, kind) = self.subject(subject, suggested)?;
        let value = match (value, kind) {
            (truth @ Datum::Boolean(_), _) => return Some((subject, truth.to_string())),
            (_, Kind::Date | Kind::Timestamp) => time.map_or(Datum::Null, Datum::Timestamp),
            (Datum::Text(digits), Kind::Number(_)) => Datum::number(&digits)?,
            (value @ Datum::Number(..), Kind::Number(_)) | (value @ Datum::Text(_), Kind::Text) => {
                value
            }
            _ => Datum::Null,
        };
        self.term.literals.push(Literal {
            subject: subject.clone(),
            column,
            role,
            value,
        });
        Some((subject, BLANK.into()))
    }
}
