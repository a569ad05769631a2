//! What is known of the table's columns, and what is assumed of those that nothing measured.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

use super::columns::choice;
use super::curve::decimal;
use super::declared::Declared;
use super::profile::{MOST_FREQUENT, Profile};
use super::spellings::{Spellings, whole_column};
use super::workload::{Role, Shape};
use crate::data::{Column, Kind};
use crate::program::{Interval, Program};
use crate::sql::{Compiler, Datum, Expr, Scope, Type};

/// How many values an id is assumed to have.
const ASSUMED_IDS: f64 = 1e6;

#[derive(Default)]
pub struct Known {
    pub spellings: Spellings,
    kinds: HashMap<String, Option<Kind>>,
    /// Whether those are all of the table's columns.
    is_complete: bool,
    /// The columns whose generators give the table's real values.
    listed: BTreeSet<String>,
    /// The columns that keys and filters use, and that no profile covers.
    pub assumed: IndexMap<String, Assumed>,
}

pub struct Assumed {
    pub kind: Kind,
    /// What queries compared it with.
    labels: BTreeSet<String>,
    range: Option<[f64; 2]>,
}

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

/// The kind of `expr` if its columns were of `kind`, and it then compiled.
fn result_of(expr: &Expr, kind: Kind) -> Option<Kind> {
    let mut program = Program::default();
    let row = program.input(0, Interval::new(0, 1));
    let value = Column::stand_in(kind, "a").at(&mut program, row);
    let scope = Scope {
        columns: expr.columns().map(|name| (name.to_owned(), value.clone())).collect(),
        ..Scope::default()
    };
    Some(match Compiler::new(&mut program, &scope, None).compile(expr).ok()?.ty {
        Type::Boolean | Type::Null => Kind::Boolean,
        Type::Number(scale) => Kind::Number(scale),
        Type::Date => Kind::Date,
        Type::Timestamp => Kind::Timestamp,
        Type::Text(_) => Kind::Text,
    })
}

impl Known {
    pub fn new(declared: &Declared, profile: &Profile) -> Self {
        let spellings = Spellings::new(declared);
        let mut kinds = HashMap::new();
        for column in &declared.columns {
            if spellings.rival_of(&whole_column(&column.name)).is_none() {
                kinds.insert(column.name.folded(), column.kind);
            }
        }
        kinds.extend(profile.columns.iter().map(|(name, stats)| (name.clone(), Some(stats.kind))));

        let listed = profile.columns.iter().filter(|(_, stats)| stats.is_listed());
        Self {
            spellings,
            kinds,
            is_complete: declared.is_complete,
            listed: listed.map(|(name, _)| name.clone()).collect(),
            assumed: IndexMap::new(),
        }
    }

    /// `None` if there is no telling. A path is there if its column is.
    pub fn has(&self, name: &str) -> Option<bool> {
        let is_there =
            crate::sql::possible_columns(name).any(|column| self.kinds.contains_key(column));
        (is_there || self.is_complete).then_some(is_there)
    }

    /// The kind of `column`, or one that `expr` would compile with; and then the kind of `expr`.
    pub fn kinds(
        &self,
        column: &str,
        expr: &Expr,
        suggested: Option<Kind>,
    ) -> Option<(Kind, Kind)> {
        let by_name = kind_by_name(column);
        let suggested = suggested
            .map(|kind| if kind.is_temporal() && by_name.is_temporal() { by_name } else { kind });
        let guesses = suggested.into_iter().chain([by_name, Kind::Timestamp, Kind::Number(0)]);
        let declared = self.kinds.get(column).copied().flatten();
        let mut candidates = declared.into_iter().chain(guesses.filter(|_| declared.is_none()));
        candidates.find_map(|kind| {
            Some((kind, if let Expr::Column(_) = expr { kind } else { result_of(expr, kind)? }))
        })
    }

    pub fn is_temporal(&self, name: &str) -> bool {
        let assumed = self.assumed.get(name).map(|own| own.kind);
        assumed.or(self.kinds.get(name).copied().flatten()).is_some_and(Kind::is_temporal)
    }

    pub fn is_listed(&self, name: &str) -> bool {
        self.listed.contains(name) || self.assumed.get(name).is_some_and(Assumed::is_listed)
    }

    /// Notes the columns of the key and of these shapes of filter.
    pub fn assume(&mut self, profile: &Profile, key: &[Expr], shapes: &[Shape]) {
        let terms = || shapes.iter().flat_map(|shape| &shape.seen).flat_map(|seen| &seen.terms);
        let mut used: Vec<(String, Kind)> = terms().flat_map(|term| term.columns.clone()).collect();
        for term in key {
            for name in term.columns() {
                let alone = || self.kinds(name, &Expr::Column(name.to_owned()), None);
                let kinds = self.kinds(name, term, None).or_else(alone);
                used.push((name.to_owned(), kinds.map_or(Kind::Text, |(kind, _)| kind)));
            }
        }

        for (name, kind) in used {
            if !profile.columns.contains_key(&name) {
                let unknown = Assumed { kind, labels: BTreeSet::new(), range: None };
                self.assumed.entry(name).or_insert(unknown);
            }
        }

        for literal in terms().flat_map(|term| &term.literals).filter(|literal| literal.is_bare()) {
            let Some(assumed) = self.assumed.get_mut(&literal.column) else { continue };
            match &literal.value {
                text @ Datum::Text(_) => _ = assumed.labels.insert(text.to_sql()),
                number @ Datum::Number(..) if literal.role == Role::Bound => {
                    let number: f64 = number.to_string().parse().unwrap_or(0.0);
                    let [low, high] = assumed.range.unwrap_or([0.0; 2]);
                    assumed.range = Some([low.min(number), high.max(number)]);
                }
                _ => {}
            }
        }
    }
}

impl Assumed {
    fn is_listed(&self) -> bool {
        self.kind == Kind::Text && (1..MOST_FREQUENT).contains(&self.labels.len())
    }

    /// Its SQL, and what that says.
    pub fn generator(&self, clock: &str) -> (String, &'static str) {
        match (self.kind, self.range) {
            (Kind::Timestamp, _) => (clock.into(), "rises with arrival"),
            (Kind::Date, _) => (format!("{clock}::date"), "rises with arrival"),
            (Kind::Boolean, _) => ("chance(0.5)".into(), "true for half of the rows"),
            (Kind::Number(_), Some([low, high])) => {
                let [low, high] =
                    [low, high.max(1.0)].map(|end| decimal((2.0 * end).clamp(-1e12, 1e12), 0));
                (
                    format!("uniform({low}, {high})"),
                    "even, over twice the range that queries ask about",
                )
            }
            (Kind::Number(_), None) => (format!("uniform(1, {ASSUMED_IDS})"), "an id, in no order"),
            (Kind::Text, _) if self.is_listed() => {
                let asked = self.labels.iter().map(|label| (label.clone(), 1.0));
                (
                    choice(asked.chain([("'(other)'".into(), 1.0)]).collect()),
                    "the values that queries ask for and one more, evenly",
                )
            }
            (Kind::Text, _) if self.labels.is_empty() => {
                ("md5(uniform(1, 100))".into(), "100 values, in no order")
            }
            (Kind::Text, _) => (format!("md5(uniform(1, {ASSUMED_IDS}))"), "an id, in no order"),
        }
    }
}
