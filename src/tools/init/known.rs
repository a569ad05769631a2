//! What is known of the table's columns, and what is assumed of those that nothing measured.
//!
//! Columns and paths go by their folded names here: in lower case, and with no quotes.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use indexmap::IndexMap;

use super::curve::LARGEST_DRAW;
use super::declared::Declared;
use super::generators::Generator;
use super::literals::{Weighted, choice, decimal, number_or_zero};
use super::profile::{MOST_FREQUENT, Profile};
use super::spellings::{Spellings, whole_column};
use super::workload::{Literal, Role, Shape, Term};
use crate::expr::program::{Interval, Program};
use crate::expr::sql::{Compiler, Datum, Expr, Scope, Type, possible_columns};
use crate::input::{Column, Kind};

/// How many values an id is assumed to have.
const ASSUMED_IDS: f64 = 1e6;

/// The table's columns, as far as its definition, its profile and its queries show them.
#[derive(Default)]
pub struct KnownColumns {
    pub spellings: Spellings,
    /// Each column that is declared or profiled, with its kind if that is known.
    kinds: HashMap<String, Option<Kind>>,
    /// Whether those are all of the table's columns.
    is_complete: bool,
    /// The profiled columns whose generators give the table's real values.
    listed: BTreeSet<String>,
    /// The columns that keys and filters use, and that no profile covers.
    pub assumed: IndexMap<String, AssumedColumn>,
}

/// A column that was not measured, with the hints that queries give of its values.
pub struct AssumedColumn {
    pub kind: Kind,
    /// The strings that queries compared it with, as SQL.
    labels: BTreeSet<String>,
    /// The range that holds zero and every number that queries bounded it by.
    range: Option<Range<f64>>,
}

/// The kinds of an expression of one column.
pub struct Kinds {
    pub of_column: Kind,
    pub of_result: Kind,
}

/// Guesses a column's kind from the last word of its name.
pub fn kind_by_name(name: &str) -> Kind {
    match name.rsplit(['_', '.', ':']).next().unwrap_or_default() {
        "at" | "ts" => Kind::Timestamp,
        "dt" | "day" | "on" => Kind::Date,
        end if end.ends_with("date") => Kind::Date,
        end if end.ends_with("time") || end.ends_with("timestamp") => Kind::Timestamp,
        end if end.ends_with("id") || end.ends_with("key") => Kind::Number(0),
        _ => Kind::Text,
    }
}

/// The kinds to try for a column of no known type, the likeliest first. `suggested` is the kind of
/// what it is compared with.
fn guessed_kinds(name: &str, suggested: Option<Kind>) -> Vec<Kind> {
    let by_name = kind_by_name(name);
    let mut guesses = vec![by_name, Kind::Timestamp, Kind::Number(0)];
    // A name tells a date from a timestamp better than a literal does.
    if let Some(suggested) = suggested
        && !(suggested.is_temporal() && by_name.is_temporal())
    {
        guesses.insert(0, suggested);
    }
    guesses
}

/// The kind of `expr` if its columns were of `column_kind`, or `None` if it would not compile.
fn result_kind(expr: &Expr, column_kind: Kind) -> Option<Kind> {
    if let Expr::Column(_) = expr {
        return Some(column_kind);
    }

    let mut program = Program::default();
    let row = program.input(0, Interval::new(0, 1));
    let value = Column::stand_in(column_kind, "a").at(&mut program, row);
    let columns = expr.columns().map(|name| (name.to_owned(), value.clone()));
    let scope = Scope {
        columns: columns.collect(),
        ..Scope::default()
    };

    let compiled = Compiler::new(&mut program, &scope, None)
        .compile(expr)
        .ok()?;
    Some(match compiled.ty {
        Type::Boolean | Type::Null => Kind::Boolean,
        Type::Number(scale) => Kind::Number(scale),
        Type::Date => Kind::Date,
        Type::Timestamp => Kind::Timestamp,
        Type::Text(_) => Kind::Text,
    })
}

impl KnownColumns {
    /// Gathers the declared and the profiled columns. Where both give a kind, the profile's holds.
    pub fn new(declared: &Declared, profile: &Profile) -> Self {
        let spellings = Spellings::new(declared);
        let mut kinds = HashMap::new();
        for column in &declared.columns {
            if spellings.rival_of(&whole_column(&column.name)).is_none() {
                kinds.insert(column.name.folded(), column.kind);
            }
        }

        let mut listed = BTreeSet::new();
        for (name, stats) in &profile.columns {
            kinds.insert(name.clone(), Some(stats.kind));
            if stats.is_listed() {
                listed.insert(name.clone());
            }
        }

        Self {
            spellings,
            kinds,
            is_complete: declared.is_complete,
            listed,
            assumed: IndexMap::new(),
        }
    }

    /// Whether the table has this column, or `None` if there is no telling. A path is there if its
    /// column is.
    pub fn has(&self, name: &str) -> Option<bool> {
        let is_there = possible_columns(name).any(|column| self.kinds.contains_key(column));
        (is_there || self.is_complete).then_some(is_there)
    }

    /// A column's declared or measured kind.
    fn kind_of(&self, name: &str) -> Option<Kind> {
        self.kinds.get(name).copied().flatten()
    }

    /// The kinds with which `expr`, an expression of `column`, compiles. If the column's kind is
    /// not known, it is the first guess that works, starting from the `suggested` one.
    pub fn kinds(&self, column: &str, expr: &Expr, suggested: Option<Kind>) -> Option<Kinds> {
        let with_column_as = |of_column: Kind| {
            let of_result = result_kind(expr, of_column)?;
            Some(Kinds {
                of_column,
                of_result,
            })
        };
        match self.kind_of(column) {
            Some(kind) => with_column_as(kind),
            None => guessed_kinds(column, suggested)
                .into_iter()
                .find_map(with_column_as),
        }
    }

    pub fn is_temporal(&self, name: &str) -> bool {
        let assumed = self.assumed.get(name).map(|column| column.kind);
        assumed
            .or(self.kind_of(name))
            .is_some_and(Kind::is_temporal)
    }

    /// Whether a column's generator gives real values, so that a query's real literals find rows.
    pub fn is_listed(&self, name: &str) -> bool {
        self.listed.contains(name) || self.assumed.get(name).is_some_and(AssumedColumn::is_listed)
    }

    /// Adds to `assumed` each column that the profile lacks, and that these shapes of filter or the
    /// `needed` expressions use.
    pub fn assume(&mut self, profile: &Profile, needed: &[Expr], shapes: &[Shape]) {
        let queries = shapes.iter().flat_map(|shape| &shape.queries);
        let terms: Vec<&Term> = queries.flat_map(|query| &query.terms).collect();

        for column in terms.iter().flat_map(|term| &term.columns) {
            self.assume_column(profile, &column.name, column.kind);
        }
        for expr in needed {
            for name in expr.columns() {
                let kind = match self.kinds(name, expr, None) {
                    Some(kinds) => kinds.of_column,
                    None => self.kind_of(name).unwrap_or(kind_by_name(name)),
                };
                self.assume_column(profile, name, kind);
            }
        }

        for literal in terms.iter().flat_map(|term| &term.literals) {
            if literal.is_bare()
                && let Some(column) = self.assumed.get_mut(&literal.column)
            {
                column.take_hint(literal);
            }
        }
    }

    /// Assumes a column of this kind, unless it is profiled or assumed already.
    fn assume_column(&mut self, profile: &Profile, name: &str, kind: Kind) {
        if profile.columns.contains_key(name) || self.assumed.contains_key(name) {
            return;
        }
        let column = AssumedColumn {
            kind,
            labels: BTreeSet::new(),
            range: None,
        };
        self.assumed.insert(name.to_owned(), column);
    }
}

impl AssumedColumn {
    /// Notes a value that a query compared the column with.
    fn take_hint(&mut self, literal: &Literal) {
        match &literal.value {
            text @ Datum::Text(_) => {
                self.labels.insert(text.to_sql());
            }
            number @ Datum::Number(..) if literal.role == Role::Bound => {
                let number = number_or_zero(&number.to_string());
                let range = self.range.get_or_insert(0.0..0.0);
                range.start = range.start.min(number);
                range.end = range.end.max(number);
            }
            _ => {}
        }
    }

    /// Whether queries ask for so few of its strings that its generator lists them.
    fn is_listed(&self) -> bool {
        self.kind == Kind::Text && (1..MOST_FREQUENT).contains(&self.labels.len())
    }

    /// A guess at the column's values. `arrival_sql` names a row's time of arrival.
    pub fn generator(&self, arrival_sql: &str) -> Generator {
        let generator = |sql: &str, description: &str| Generator {
            sql: sql.to_owned(),
            description: description.to_owned(),
        };
        let any_id = format!("uniform(1, {ASSUMED_IDS})");

        match (self.kind, &self.range) {
            (Kind::Timestamp, _) => generator(arrival_sql, "rises with arrival"),
            (Kind::Date, _) => generator(&format!("{arrival_sql}::date"), "rises with arrival"),
            (Kind::Boolean, _) => generator("chance(0.5)", "true for half of the rows"),
            (Kind::Number(_), Some(range)) => generator(
                &uniform_over_twice(range),
                "even, over twice the range that queries ask about",
            ),
            (Kind::Number(_), None) => generator(&any_id, "an id, in no order"),
            (Kind::Text, _) if self.is_listed() => generator(
                &self.choice_of_labels(),
                "the values that queries ask for and one more, evenly",
            ),
            (Kind::Text, _) if self.labels.is_empty() => {
                generator("md5(uniform(1, 100))", "100 values, in no order")
            }
            (Kind::Text, _) => generator(&format!("md5({any_id})"), "an id, in no order"),
        }
    }

    /// The SQL that draws evenly from the strings that queries ask for, and one that none does.
    fn choice_of_labels(&self) -> String {
        let labels = self.labels.iter().cloned().chain(["'(other)'".to_owned()]);
        choice(
            labels
                .map(|value| Weighted { value, weight: 1.0 })
                .collect(),
        )
    }
}

/// The SQL that draws a whole number from a range whose ends are twice as far from zero.
fn uniform_over_twice(range: &Range<f64>) -> String {
    let doubled = |end: f64| decimal((2.0 * end).clamp(-LARGEST_DRAW, LARGEST_DRAW), 0);
    let low = doubled(range.start);
    let high = doubled(range.end.max(1.0));
    format!("uniform({low}, {high})")
}
