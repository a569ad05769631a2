//! Fills a shape's blanks with parameters that are drawn as its literals were.
//!
//! For example, `amount between 5 and 7.5` and its like become
//! `amount between :amount and :amount + :amount_width`, with a draw for each parameter.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::terms::{BLANK, Literal, Role};
use super::{SampledQuery, Shape};
use crate::base::time::{DAY, SECOND};
use crate::expr::sql::{Datum, REAL_SCALE};
use crate::tools::init::curve::{Curve, LARGEST_DRAW, Point};
use crate::tools::init::known::KnownColumns;
use crate::tools::init::literals::{Weighted, choice, decimal};

/// Up to this many distinct numbers are listed. More are drawn from their quantiles.
const FEW_NUMBERS: usize = 8;
/// The shares at which those quantiles are taken.
const QUANTILE_SHARES: [f64; 9] = [0.0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1.0];
/// The most values that a drafted `in` list has.
const MOST_IN_LIST: usize = 10_000;
/// A table whose newest rows are this much older than a query has stopped growing.
const ARCHIVE_AGE: i64 = 365 * DAY;

/// One term of a `where`, with the parameters that it is the first to use.
pub struct Filter {
    pub sql: String,
    pub params: Vec<Param>,
}

/// A parameter of a drafted query.
pub struct Param {
    pub name: String,
    /// The SQL that draws its value.
    pub draw: String,
    /// How many values it has, if it is a list.
    pub count: Option<usize>,
    /// Whether the draw follows the queries' literals, and is not just a random row's value.
    pub is_measured: bool,
}

/// Where a blank is in a shape: which term, and which of that term's literals.
#[derive(Clone, Copy)]
struct Blank {
    term: usize,
    literal: usize,
}

/// The first bound on a subject. Later ones keep their distance from it, so a range keeps its
/// width.
#[derive(Clone)]
struct FirstBound {
    blank: Blank,
    sql: String,
}

/// Fills the blanks of one shape, from left to right.
struct Binder<'a> {
    shape: &'a Shape,
    known: &'a KnownColumns,
    /// The instant at which the table's existing rows end.
    start: i64,
    /// The first bound on each subject that has had one.
    first_bounds: HashMap<&'a str, FirstBound>,
    /// Each parameter's name, with the number that the next one to want that name gets.
    names: HashMap<String, usize>,
    /// The parameters of the term that is being filled.
    params: Vec<Param>,
}

impl Shape {
    /// A filter for each of its terms. `start` is the instant at which the existing rows end.
    pub fn filters(&self, known: &KnownColumns, start: i64) -> Vec<Filter> {
        let mut binder = Binder {
            shape: self,
            known,
            start,
            first_bounds: HashMap::new(),
            names: HashMap::new(),
            params: Vec::new(),
        };
        (0..self.terms().len())
            .map(|term| binder.filter(term))
            .collect()
    }
}

impl SampledQuery {
    fn literal(&self, blank: Blank) -> &Literal {
        &self.terms[blank.term].literals[blank.literal]
    }

    /// The number in a blank, if it holds one that is small enough to draw.
    fn number(&self, blank: Blank) -> Option<f64> {
        let Datum::Number(digits, scale) = self.literal(blank).value else {
            return None;
        };
        let number = digits as f64 / 10f64.powi(scale as i32);
        (number.abs() < LARGEST_DRAW / 2.0).then_some(number)
    }

    /// The time in a blank, if it holds one.
    fn instant(&self, blank: Blank) -> Option<i64> {
        match self.literal(blank).value {
            Datum::Timestamp(instant) => Some(instant),
            _ => None,
        }
    }

    /// The length of the `in` list that a blank stands for, if it stands for one.
    fn list_length(&self, blank: Blank) -> Option<f64> {
        match self.literal(blank).role {
            Role::List(length) => Some(length as f64),
            _ => None,
        }
    }
}

impl<'a> Binder<'a> {
    /// The shape's term with this index, with its blanks filled.
    fn filter(&mut self, term: usize) -> Filter {
        let shape = self.shape;
        let mut parts = shape.terms()[term].text.split(BLANK);
        let mut sql = parts.next().unwrap_or_default().to_owned();
        for (literal, part) in parts.enumerate() {
            sql += &self.fill(Blank { term, literal });
            sql += part;
        }
        Filter {
            sql,
            params: std::mem::take(&mut self.params),
        }
    }

    /// The first query's literal in a blank. The others have the same subject and column.
    fn example(&self, blank: Blank) -> &'a Literal {
        self.shape.queries[0].literal(blank)
    }

    /// The SQL that takes the place of a blank.
    fn fill(&mut self, blank: Blank) -> String {
        let literal = self.example(blank);
        let column = &literal.column;
        let measured = match literal.role {
            Role::List(_) => Some(self.list(blank)),
            Role::Offset => self.offset(blank),
            Role::Equal if literal.is_bare() && self.known.is_listed(column) => {
                self.listed_value(blank)
            }
            Role::Equal if !self.known.is_temporal(column) => None,
            Role::Equal | Role::Bound => {
                self.time_bound(blank).or_else(|| self.number_bound(blank))
            }
        };
        measured.unwrap_or_else(|| self.value_of_random_row(blank))
    }

    /// An id, or a string that the scenario makes up, has to come from the scenario's own rows.
    fn value_of_random_row(&mut self, blank: Blank) -> String {
        let literal = self.example(blank);
        self.declare(Param {
            name: literal.column.clone(),
            draw: literal.subject.clone(),
            count: None,
            is_measured: false,
        })
    }

    /// Fills an `in` list with the values of random rows, as many as the queries' lists have.
    fn list(&mut self, blank: Blank) -> String {
        let lengths = self
            .measure(|query| query.list_length(blank))
            .expect("the queries of a shape have their lists in the same places");
        let total: f64 = lengths
            .iter()
            .map(|length| length.value * length.weight)
            .sum();
        let mean = total / self.shape.count;

        let literal = self.example(blank);
        self.declare(Param {
            name: format!("{}_list", literal.column),
            draw: literal.subject.clone(),
            count: Some((mean.round() as usize).clamp(1, MOST_IN_LIST)),
            is_measured: true,
        })
    }

    /// Fills a number in an expression of the clock. One that never varies is written in place.
    fn offset(&mut self, blank: Blank) -> Option<String> {
        let draw = draw_like(self.measure(|query| query.number(blank))?);
        if draw.parse::<f64>().is_ok() {
            return Some(draw);
        }
        Some(self.declare_measured(blank, "_back", draw))
    }

    /// Fills a blank with a choice of the very values that the queries asked for.
    fn listed_value(&mut self, blank: Blank) -> Option<String> {
        let mut weights = IndexMap::<String, f64>::new();
        for query in &self.shape.queries {
            let value = &query.literal(blank).value;
            if *value == Datum::Null {
                return None;
            }
            *weights.entry(value.to_sql()).or_default() += query.weight;
        }

        let options = weights
            .into_iter()
            .map(|(value, weight)| Weighted { value, weight });
        Some(self.declare_measured(blank, "", choice(options.collect())))
    }

    /// Fills a bound on a number, or returns `None` unless each query has a number there.
    fn number_bound(&mut self, blank: Blank) -> Option<String> {
        if let Some(first) = self.first_bound_before(blank) {
            let widths =
                self.measure(|query| Some(query.number(blank)? - query.number(first.blank)?))?;
            let width = self.declare_measured(blank, "_width", draw_like(widths));
            return Some(format!("{} + {width}", first.sql));
        }

        let numbers = self.measure(|query| query.number(blank))?;
        let sql = self.declare_measured(blank, "", draw_like(numbers));
        self.set_first_bound(blank, &sql);
        Some(sql)
    }

    /// Fills a bound on a time, or returns `None` unless each query has a time there. The bound is
    /// kept at its distance from the query's own time, so that it moves with the simulated clock.
    fn time_bound(&mut self, blank: Blank) -> Option<String> {
        let first = self.first_bound_before(blank);
        let in_days = self.is_always_midnight(blank)
            && first
                .as_ref()
                .is_none_or(|first| self.is_always_midnight(first.blank));
        let unit = if in_days { DAYS } else { SECONDS };

        if let Some(first) = first {
            let widths = self.measure(|query| {
                Some(unit.between(query.instant(first.blank)?, query.instant(blank)?))
            })?;
            let width = self.declare_measured(blank, "_width", draw_like(widths));
            return Some(format!("dateadd({}, {width}, {})", unit.name, first.sql));
        }

        let ages = self.measure(|query| {
            // Queries of a table that stopped growing long ago are about its own last days.
            let bound = query.instant(blank)?;
            let is_archive = bound <= self.start && query.time - self.start > ARCHIVE_AGE;
            let now = if is_archive { self.start } else { query.time };
            Some(unit.between(bound, now))
        })?;
        let age = self.declare_measured(blank, "_age", draw_like(ages));
        let sql = format!("dateadd({}, -{age}, {})", unit.name, unit.now_sql);
        self.set_first_bound(blank, &sql);
        Some(sql)
    }

    fn is_always_midnight(&self, blank: Blank) -> bool {
        let mut instants = self.shape.queries.iter().map(|query| query.instant(blank));
        instants.all(|instant| instant.is_some_and(|instant| instant % DAY == 0))
    }

    /// The first bound on a blank's subject, if an earlier blank was one.
    fn first_bound_before(&self, blank: Blank) -> Option<FirstBound> {
        let subject = self.example(blank).subject.as_str();
        self.first_bounds.get(subject).cloned()
    }

    fn set_first_bound(&mut self, blank: Blank, sql: &str) {
        let subject = self.example(blank).subject.as_str();
        let sql = sql.to_owned();
        self.first_bounds.insert(subject, FirstBound { blank, sql });
    }

    /// Takes a figure of each of the shape's queries, or returns `None` if any has none.
    fn measure(&self, figure: impl Fn(&SampledQuery) -> Option<f64>) -> Option<Vec<Weighted<f64>>> {
        let weighted = |query: &SampledQuery| {
            Some(Weighted {
                value: figure(query)?,
                weight: query.weight,
            })
        };
        self.shape.queries.iter().map(weighted).collect()
    }

    /// Declares a parameter that is named for a blank's column, and returns the SQL that uses it.
    fn declare_measured(&mut self, blank: Blank, suffix: &str, draw: String) -> String {
        self.declare(Param {
            name: format!("{}{suffix}", self.example(blank).column),
            draw,
            count: None,
            is_measured: true,
        })
    }

    /// Adds a parameter, under a free name like its own, and returns the SQL that uses it.
    fn declare(&mut self, mut param: Param) -> String {
        param.name = self.claim_name(&param.name);
        let sql = format!(":{}", param.name);
        self.params.push(param);
        sql
    }

    /// Makes `wanted` a valid name, and numbers it if it is taken.
    fn claim_name(&mut self, wanted: &str) -> String {
        let mut stem = wanted.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        if stem.starts_with(char::is_numeric) {
            stem.insert(0, '_');
        }

        let mut name = stem.clone();
        while self.names.contains_key(&name) {
            let number = self
                .names
                .get_mut(&stem)
                .expect("the stem was the first name tried");
            name = format!("{stem}_{number}");
            *number += 1;
        }
        self.names.insert(name.clone(), 2);
        name
    }
}

/// A unit in which a bound on a time is counted.
#[derive(Clone, Copy)]
struct TimeUnit {
    length: i64,
    /// What `dateadd` calls it.
    name: &'static str,
    /// The SQL for the present time, to this unit.
    now_sql: &'static str,
}

const DAYS: TimeUnit = TimeUnit {
    length: DAY,
    name: "day",
    now_sql: "current_date",
};
const SECONDS: TimeUnit = TimeUnit {
    length: SECOND,
    name: "second",
    now_sql: "current_timestamp",
};

impl TimeUnit {
    /// How many of its boundaries lie between two instants.
    fn between(self, from: i64, to: i64) -> f64 {
        (to.div_euclid(self.length) - from.div_euclid(self.length)) as f64
    }
}

/// The SQL that draws numbers like these: a choice if there are few, and else from their quantiles.
fn draw_like(mut numbers: Vec<Weighted<f64>>) -> String {
    numbers.sort_by(|a, b| a.value.total_cmp(&b.value));
    let places = decimals_needed(&numbers);
    let distinct: Vec<Weighted<f64>> = numbers
        .chunk_by(|a, b| a.value == b.value)
        .map(|equal| Weighted {
            value: equal[0].value,
            weight: total_weight(equal),
        })
        .collect();

    if distinct.len() <= FEW_NUMBERS {
        let options = distinct.iter().map(|number| Weighted {
            value: decimal(number.value, places),
            weight: number.weight,
        });
        return choice(options.collect());
    }

    let total = total_weight(&numbers);
    let quantile = |share: f64| Point {
        share,
        value: value_reaching(&distinct, share * total),
    };
    let curve = Curve {
        points: QUANTILE_SHARES.map(quantile).into(),
    };
    let step = 0.1f64.powi(places as i32);
    curve.simplified(numbers.len() as f64, step).draw(places)
}

/// The fewest decimals with which all of these numbers can be written.
fn decimals_needed(numbers: &[Weighted<f64>]) -> u32 {
    let is_enough = |&places: &u32| {
        let mut values = numbers.iter().map(|number| number.value);
        values.all(|value| decimal(value, places) == decimal(value, REAL_SCALE))
    };
    (0..REAL_SCALE).find(is_enough).unwrap_or(REAL_SCALE)
}

fn total_weight(numbers: &[Weighted<f64>]) -> f64 {
    numbers.iter().map(|number| number.weight).sum()
}

/// The first of some sorted numbers at which their weights add up to `weight`, or else the last.
fn value_reaching(sorted: &[Weighted<f64>], weight: f64) -> f64 {
    let mut remaining = weight;
    for number in sorted {
        remaining -= number.weight;
        if remaining <= 0.0 {
            return number.value;
        }
    }
    sorted[sorted.len() - 1].value
}
