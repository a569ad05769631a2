//! Reads one condition of a query as a *term*: its text, with blanks in place of its literals.
//!
//! A term is made of *tests*, joined by `and`, `or` and `not`. A test holds a *subject*, which is
//! an expression of one of the table's columns, against values that are the same for every row.
//! `Sql` is the parser's tree of an expression, and `Expr` is the simulator's.

use sqlparser::ast::{self, BinaryOperator, Expr as Sql, InTarget, UnaryOperator};
use sqlparser::tokenizer::Token;

use super::scans::{Condition, operands};
use super::words::{Words, masked};
use crate::base::time::{self, DAY};
use crate::expr::sql::{self, ColumnName, Datum, Expr, fold_name, respell_columns};
use crate::input::Kind;
use crate::tools::init::known::KnownColumns;
use crate::tools::init::spellings::names_in;

/// Stands in a term's text for each of its literals.
pub const BLANK: char = '\u{1}';
/// What the scenario's SQL takes for a test that cannot prune.
const UNPRUNABLE: &str = "(select true)";
/// Deeper brackets than this are not followed.
const DEEPEST: usize = 16;

/// One of the conditions that `and` joins in a filter.
#[derive(Default)]
pub struct Term {
    /// Its SQL, with a [`BLANK`] for each literal. It is empty if no part of it can prune.
    pub text: String,
    /// What was in each blank, in order.
    pub literals: Vec<Literal>,
    pub columns: Vec<TestedColumn>,
    /// Those columns, as it spells them.
    pub names: Vec<ColumnName>,
    /// Its parts that cannot prune, without their literals.
    pub unprunable: Vec<String>,
    /// Its parts that were not understood, and so were taken as unable to.
    pub misread: Vec<String>,
}

/// A column that a term tests.
pub struct TestedColumn {
    /// Its folded name.
    pub name: String,
    /// Its kind if that is known, and else the one that the test suggests.
    pub kind: Kind,
}

/// A value that was taken out of a term.
pub struct Literal {
    /// The SQL of the subject that it is compared with.
    pub subject: String,
    /// The folded name of that subject's column.
    pub column: String,
    pub role: Role,
    /// A time is a timestamp here. A value that is not known, such as a bind variable, is NULL.
    pub value: Datum,
}

impl Literal {
    /// Whether it is compared with the column itself.
    pub fn is_bare(&self) -> bool {
        fold_name(&self.subject) == self.column
    }
}

/// What a literal does in its test.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The subject is tested for being equal to it, or unequal.
    Equal,
    /// It is one end of a range.
    Bound,
    /// It is the first of an `in` list of so many, and stands for them all.
    List(usize),
    /// It is a number in an expression of the clock, such as the 7 of `current_date - 7`.
    Offset,
}

/// An expression of one of the table's columns.
struct Subject {
    text: String,
    /// The column's folded name.
    column: String,
    /// The kind of the whole expression.
    kind: Kind,
}

/// The texts of the two sides of a comparison.
struct Sides {
    subject: String,
    /// The side that is the same for every row, with blanks for its literals.
    fixed: String,
}

/// Builds the term of one condition. Its methods return the text of a part of that, and add the
/// part's columns and literals to `term`.
struct Reader<'a> {
    condition: &'a Condition<'a>,
    known: &'a KnownColumns,
    term: Term,
}

/// Reads a condition, or returns `None` if it names none of the table's columns.
pub fn read(condition: &Condition, known: &KnownColumns) -> Option<Term> {
    let names_no_column = sql::convert_parsed(condition.sql).is_ok_and(|expr| expr.is_fixed());
    if names_no_column || is_on_other_tables(condition, known) {
        return None;
    }

    let mut reader = Reader {
        condition,
        known,
        term: Term::default(),
    };
    let text = reader.logic(condition.sql, 0);
    let mut term = reader.term;
    if !term.columns.is_empty() {
        term.text = text;
    }
    Some(term)
}

/// Whether all the columns of a condition surely belong to other tables.
fn is_on_other_tables(condition: &Condition, known: &KnownColumns) -> bool {
    let words = Words::of(condition.sql, &condition.alias);
    let has_other_tables = condition.is_joined || words.names_others;
    let may_be_ours = |name: &ColumnName| known.has(&name.folded()).unwrap_or(true);
    has_other_tables && !words.names_ours && !names_in(&words.text()).iter().any(may_be_ours)
}

impl Reader<'_> {
    fn words(&self, sql: &Sql) -> Words {
        Words::of(sql, &self.condition.alias)
    }

    /// Reads tests that are joined by `and`, `or` and `not`, inside `depth` brackets.
    fn logic(&mut self, sql: &Sql, depth: usize) -> String {
        if depth >= DEEPEST {
            return self.test_or_pass_over(sql);
        }
        match sql {
            Sql::Nested(inner) => self.logic(inner, depth + 1),
            Sql::UnaryOp {
                op: UnaryOperator::Not,
                expr,
            } => format!("not ({})", self.logic(expr, depth + 1)),
            Sql::BinaryOp {
                op: op @ (BinaryOperator::And | BinaryOperator::Or),
                ..
            } => {
                let parts: Vec<String> = operands(sql, op)
                    .into_iter()
                    .map(|operand| self.logic(operand, depth + 1))
                    .collect();
                let separator = format!(" {op} ").to_lowercase();
                format!("({})", parts.join(&separator))
            }
            _ => self.test_or_pass_over(sql),
        }
    }

    /// Reads a test. If that fails, it notes why, and gives one that cannot prune in its place.
    fn test_or_pass_over(&mut self, sql: &Sql) -> String {
        let literals_before = self.term.literals.len();
        let columns_before = self.term.columns.len();
        let names_before = self.term.names.len();
        if let Some(text) = self.test(sql) {
            return text;
        }

        let shown = masked(&self.words(sql).text(), self.known);
        if self.can_never_prune(sql) {
            self.term.unprunable.push(shown);
        } else {
            self.term.misread.push(shown);
        }

        // Take back what the attempts added.
        self.term.literals.truncate(literals_before);
        self.term.columns.truncate(columns_before);
        self.term.names.truncate(names_before);
        UNPRUNABLE.to_owned()
    }

    /// Whether no order would help a test that could not be read: a pattern with no fixed start, or
    /// a comparison of two columns of one row.
    fn can_never_prune(&mut self, sql: &Sql) -> bool {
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
            } => constant(pattern).is_some() && self.subject(expr, Some(Kind::Text)).is_some(),
            Sql::BinaryOp { left, right, .. } => {
                self.subject(left, None).is_some() && self.subject(right, None).is_some()
            }
            _ => false,
        }
    }

    /// Reads a test, or returns `None` if it cannot prune or uses what the simulator does not know.
    fn test(&mut self, sql: &Sql) -> Option<String> {
        let not = |negated: bool| if negated { "not " } else { "" };
        match sql {
            Sql::IsNull(tested) => Some(self.subject(tested, None)?.text + " is null"),
            Sql::IsNotNull(tested) => Some(self.subject(tested, None)?.text + " is not null"),
            Sql::Identifier(_) | Sql::CompoundIdentifier(_) => {
                Some(self.subject(sql, Some(Kind::Boolean))?.text)
            }
            Sql::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let Sides {
                    subject,
                    fixed: low,
                } = self.sides(expr, low, Role::Bound)?;
                let high = self.sides(expr, high, Role::Bound)?.fixed;
                Some(format!(
                    "{subject} {}between {low} and {high}",
                    not(*negated)
                ))
            }
            Sql::In {
                expr,
                target: InTarget::List(items),
                negated,
                ..
            } => {
                let role = Role::List(items.len());
                let Sides { subject, fixed } = self.sides(expr, items.first()?, role)?;
                if !fixed.ends_with(BLANK) {
                    return None;
                }
                Some(format!("{subject} {}in ({fixed})", not(*negated)))
            }
            Sql::Like {
                negated: false,
                any: false,
                expr,
                pattern,
                escape_char: None,
            } => self.prefix_test(expr, pattern),
            Sql::BinaryOp { left, op, right } => self.comparison(left, op, right),
            _ => None,
        }
    }

    /// Reads `tested like 'abc%'` as a test of the first letters, which prunes the same.
    fn prefix_test(&mut self, tested: &Sql, pattern: &Sql) -> Option<String> {
        let Datum::Text(pattern) = constant(pattern)? else {
            return None;
        };
        let is_fixed = |letter: &char| !['%', '_'].contains(letter);
        let prefix_length = pattern.chars().take_while(is_fixed).count();
        if prefix_length == 0 {
            return None;
        }

        let mut subject = self.subject(tested, Some(Kind::Text))?;
        subject.text = format!("left({}, {prefix_length})", subject.text);
        self.add_literal(&subject, Role::Equal, Datum::Null);
        Some(format!("{} = {BLANK}", subject.text))
    }

    /// Reads a comparison, and turns it round if its subject is on the right.
    fn comparison(&mut self, left: &Sql, op: &BinaryOperator, right: &Sql) -> Option<String> {
        let mirrored = mirrored(op)?;
        let role = match op {
            BinaryOperator::Eq | BinaryOperator::NotEq => Role::Equal,
            _ => Role::Bound,
        };
        if let Some(Sides { subject, fixed }) = self.sides(left, right, role) {
            return Some(format!("{subject} {op} {fixed}"));
        }
        let Sides { subject, fixed } = self.sides(right, left, role)?;
        Some(format!("{subject} {mirrored} {fixed}"))
    }

    /// Reads an expression of exactly one of the table's columns. `suggested` is the kind of what
    /// it is compared with.
    fn subject(&mut self, sql: &Sql, suggested: Option<Kind>) -> Option<Subject> {
        let expr = sql::convert_parsed(sql).ok()?;
        let column = expr.columns().next()?;
        let words = self.words(sql);
        let seems_ours = words.names_ours || !self.condition.is_joined;
        let is_ours = self.known.has(column).unwrap_or(seems_ours);
        if !is_ours || words.names_others || expr.columns().any(|other| other != column) {
            return None;
        }

        let kinds = self.known.kinds(column, &expr, suggested)?;
        self.term.columns.push(TestedColumn {
            name: column.to_owned(),
            kind: kinds.of_column,
        });
        let text = respell_columns(&words.text(), |name| {
            let resolved = self.known.spellings.resolve(name);
            self.term.names.push(resolved.clone());
            Some(resolved)
        });
        Some(Subject {
            text,
            column: column.to_owned(),
            kind: kinds.of_result,
        })
    }

    /// Reads the sides of a comparison, if `tested` is a subject and `fixed` names no column.
    fn sides(&mut self, tested: &Sql, fixed: &Sql, role: Role) -> Option<Sides> {
        let expr = if is_bind_variable(fixed) {
            Expr::Literal(Datum::Null)
        } else {
            sql::convert_parsed(fixed).ok().filter(Expr::is_fixed)?
        };
        if expr.reads_clock() {
            self.sides_with_clock(tested, fixed)
        } else {
            self.sides_with_value(tested, sql::constant(&expr)?, role)
        }
    }

    /// The expression of the clock stays as it is written, with a blank for each of its numbers.
    fn sides_with_clock(&mut self, tested: &Sql, clock: &Sql) -> Option<Sides> {
        let subject = self.subject(tested, Some(Kind::Timestamp))?;
        let mut fixed = String::new();
        for token in self.words(clock).tokens {
            if let Token::Number(digits, _) = &token
                && let Some(number) = Datum::number(digits)
            {
                self.add_literal(&subject, Role::Offset, number);
                fixed.push(BLANK);
            } else {
                fixed += &token.to_string();
            }
        }
        Some(Sides {
            subject: subject.text,
            fixed,
        })
    }

    /// The value becomes one blank, unless it is true or false: those make shapes of their own.
    fn sides_with_value(&mut self, tested: &Sql, value: Datum, role: Role) -> Option<Sides> {
        let subject = self.subject(tested, suggested_kind(&value, role))?;
        let fixed = if let Datum::Boolean(_) = value {
            value.to_string()
        } else {
            self.add_literal(&subject, role, converted(value, subject.kind)?);
            BLANK.to_string()
        };
        Some(Sides {
            subject: subject.text,
            fixed,
        })
    }

    fn add_literal(&mut self, subject: &Subject, role: Role, value: Datum) {
        self.term.literals.push(Literal {
            subject: subject.text.clone(),
            column: subject.column.clone(),
            role,
            value,
        });
    }
}

/// The value of an expression that depends on neither a row nor the clock.
fn constant(sql: &Sql) -> Option<Datum> {
    sql::constant(&sql::convert_parsed(sql).ok()?)
}

fn is_bind_variable(sql: &Sql) -> bool {
    matches!(sql, Sql::Value(literal) if matches!(literal.value, ast::Value::Placeholder(_)))
}

/// The comparison that says the same with its sides swapped, or `None` for any other operator.
fn mirrored(op: &BinaryOperator) -> Option<BinaryOperator> {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    match op {
        Eq => Some(Eq),
        NotEq => Some(NotEq),
        Lt => Some(Gt),
        LtEq => Some(GtEq),
        Gt => Some(Lt),
        GtEq => Some(LtEq),
        _ => None,
    }
}

/// The instant that a value stands for, if it is a time or a string that reads as one.
fn instant_of(value: &Datum) -> Option<i64> {
    match value {
        Datum::Text(text) if text.contains('-') => time::parse(text),
        Datum::Date(day) => Some(day * DAY),
        Datum::Timestamp(instant) => Some(*instant),
        _ => None,
    }
}

/// The kind that a subject is likely to have if it is compared with this value.
fn suggested_kind(value: &Datum, role: Role) -> Option<Kind> {
    if let Some(instant) = instant_of(value) {
        // Timestamps are often bounded by a midnight, but are seldom equal to one.
        let is_date = instant % DAY == 0 && role != Role::Bound;
        return Some(if is_date { Kind::Date } else { Kind::Timestamp });
    }
    match value {
        Datum::Number(_, scale) => Some(Kind::Number(*scale.min(&sql::REAL_SCALE))),
        Datum::Text(_) => Some(Kind::Text),
        Datum::Boolean(_) => Some(Kind::Boolean),
        _ => None,
    }
}

/// A value as a subject of this kind takes it, or NULL if it is of another kind. A string that is
/// held against a number, and is not one, gives `None`.
fn converted(value: Datum, kind: Kind) -> Option<Datum> {
    match (&value, kind) {
        (_, Kind::Date | Kind::Timestamp) => {
            Some(instant_of(&value).map_or(Datum::Null, Datum::Timestamp))
        }
        (Datum::Text(digits), Kind::Number(_)) => Datum::number(digits),
        (Datum::Number(..), Kind::Number(_)) | (Datum::Text(_), Kind::Text) => Some(value),
        _ => Some(Datum::Null),
    }
}
