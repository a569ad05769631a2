//! One condition of a query, with blanks in place of its literals.

use sqlparser::ast::{self, BinaryOperator, Expr as Sql, InTarget, UnaryOperator};
use sqlparser::tokenizer::Token;

use super::scans::{Condition, operands};
use crate::base::time::{self, DAY};
use crate::expr::sql::{self, ColumnName, Datum, Expr, fold_name, respell_columns};
use crate::input::Kind;
use crate::tools::init::known::Known;
use crate::tools::init::spellings::names_in;
use crate::tools::init::tokens::tokenize;

/// Stands in a term's text for each of its literals.
pub const BLANK: char = '\u{1}';
/// What the scenario's SQL takes for a term that cannot prune.
const UNPRUNABLE: &str = "(select true)";
/// Deeper brackets than this are not followed.
const DEEPEST: usize = 16;

#[derive(Default)]
pub struct Term {
    pub text: String,
    pub literals: Vec<Literal>,
    /// The columns that it tests, each with what it suggests of their kind.
    pub columns: Vec<(String, Kind)>,
    /// Those columns, as it spells them.
    pub names: Vec<ColumnName>,
    /// Its parts that cannot prune, without their literals.
    pub unprunable: Vec<String>,
    /// Its parts that were not understood, and so were taken as unable to.
    pub misread: Vec<String>,
}

pub struct Literal {
    /// What it is compared with, and that one's column.
    pub subject: String,
    pub column: String,
    pub role: Role,
    /// A time is a timestamp, and a bind variable is NULL.
    pub value: Datum,
}

impl Literal {
    /// Whether it is compared with the column itself.
    pub fn is_bare(&self) -> bool {
        fold_name(&self.subject) == self.column
    }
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
    let may_be_ours = |name: &str| known.has(name).unwrap_or(true);

    let names_no_column = sql::convert_parsed(condition.sql).is_ok_and(|expr| expr.is_fixed());
    let has_other_tables = condition.is_joined || words.names_others;
    let is_on_others = has_other_tables
        && !words.names_ours
        && !names_in(&words.text(|_| None))
            .iter()
            .any(|name| may_be_ours(&name.folded()));
    if names_no_column || is_on_others {
        return None;
    }

    reader.term.text = reader.any(condition.sql, 0);
    if reader.term.columns.is_empty() {
        reader.term.text.clear();
    }
    Some(reader.term)
}

/// An expression with `?` for each literal, and for each quoted word that is not a known column.
pub fn masked(sql: &str, known: &Known) -> String {
    let mask = |token: &Token| match token {
        Token::Word(word) if word.quote_style.is_some() => {
            if known.has(&fold_name(&word.value)) == Some(true) {
                token.to_string()
            } else {
                "?".into()
            }
        }
        Token::Word(_) => token.to_string(),
        Token::Whitespace(_) => " ".into(),
        Token::Char(BLANK) => "?".into(),
        // Whatever is not plain punctuation is a literal of some form.
        _ => {
            let text = token.to_string();
            let is_operator = text
                .chars()
                .all(|letter| "()[].,:=<>!+-*/%|".contains(letter));
            if is_operator { text } else { "?".into() }
        }
    };
    tokenize(sql).unwrap_or_default().iter().map(mask).collect()
}

/// An expression without the table's alias, and in lower case wherever case means nothing.
#[derive(Default)]
struct Words {
    tokens: Vec<Token>,
    /// Whether it qualifies a column with the table's alias, and with any other.
    names_ours: bool,
    names_others: bool,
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
        let tokens = tokenize(&sql.to_string()).unwrap_or_default();
        let mut words = Words::default();
        let mut rest = &tokens[..];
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
                    let is_ours = fold_name(&word.value) == *self.condition.alias;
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

    fn any(&mut self, sql: &Sql, depth: usize) -> String {
        match sql {
            Sql::Nested(inner) if depth < DEEPEST => self.any(inner, depth + 1),
            Sql::UnaryOp {
                op: UnaryOperator::Not,
                expr,
            } if depth < DEEPEST => {
                format!("not ({})", self.any(expr, depth + 1))
            }
            Sql::BinaryOp {
                op: op @ (BinaryOperator::And | BinaryOperator::Or),
                ..
            } if depth < DEEPEST => {
                let terms: Vec<String> = operands(sql, op)
                    .into_iter()
                    .map(|term| self.any(term, depth + 1))
                    .collect();
                format!("({})", terms.join(&format!(" {op} ").to_lowercase()))
            }
            _ => self.test_or_pass_over(sql),
        }
    }

    fn test_or_pass_over(&mut self, sql: &Sql) -> String {
        let literals = self.term.literals.len();
        let columns = self.term.columns.len();
        let names = self.term.names.len();
        if let Some(text) = self.test(sql) {
            return text;
        }

        let shown = masked(&self.words(sql).text(|_| None), self.known);
        if self.can_never_prune(sql) {
            self.term.unprunable.push(shown);
        } else {
            self.term.misread.push(shown);
        }
        self.term.literals.truncate(literals);
        self.term.columns.truncate(columns);
        self.term.names.truncate(names);
        UNPRUNABLE.to_owned()
    }

    /// Whether no order would help it: a pattern with no fixed start, or two columns of one row.
    fn can_never_prune(&mut self, sql: &Sql) -> bool {
        let is_constant = |sql: &Sql| {
            sql::convert_parsed(sql)
                .ok()
                .and_then(|expr| sql::constant(&expr))
                .is_some()
        };
        match sql {
            Sql::Like {
                any: false,
                expr,
                pattern,
                escape_char: None,
                ..
            }
            | Sql::ILike {
                any: false,
                expr,
                pattern,
                escape_char: None,
                ..
            } => is_constant(pattern) && self.subject(expr, Some(Kind::Text)).is_some(),
            Sql::BinaryOp { left, right, .. } => {
                self.subject(left, None).is_some() && self.subject(right, None).is_some()
            }
            _ => false,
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
        let expr = sql::convert_parsed(sql).ok()?;
        let column = expr.columns().next()?;
        let words = self.words(sql);
        let is_ours = self
            .known
            .has(column)
            .unwrap_or(words.names_ours || !self.condition.is_joined);
        if !is_ours || words.names_others || expr.columns().any(|other| other != column) {
            return None;
        }
        let (column_kind, kind) = self.known.kinds(column, &expr, suggested)?;
        self.term.columns.push((column.to_owned(), column_kind));

        let text = respell_columns(&words.text(|_| None), |name| {
            let resolved = self.known.spellings.resolve(name);
            self.term.names.push(resolved.clone());
            Some(resolved)
        });
        Some((text, column.to_owned(), kind))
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
