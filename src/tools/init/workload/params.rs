//! Fills a shape's blanks with parameters that are drawn as its literals were.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::terms::{BLANK, Literal, Role};
use super::{Shape, Sighting};
use crate::base::time::{DAY, SECOND};
use crate::expr::sql::{Datum, REAL_SCALE};
use crate::tools::init::columns::choice;
use crate::tools::init::curve::{Curve, LARGEST_DRAW, decimal};
use crate::tools::init::known::Known;

/// Up to this many distinct literals are listed.
const FEW_NUMBERS: usize = 8;
const MOST_IN_LIST: usize = 10_000;

/// One term of a `where`.
pub struct Filter {
    pub sql: String,
    pub params: Vec<Param>,
}

pub struct Param {
    pub name: String,
    /// As SQL.
    pub draw: String,
    /// Of a list: how many values it has.
    pub count: Option<usize>,
    pub is_measured: bool,
}

fn number(value: &Datum) -> Option<f64> {
    let Datum::Number(digits, scale) = *value else {
        return None;
    };
    Some(digits as f64 / 10f64.powi(scale as i32))
        .filter(|number| number.abs() < LARGEST_DRAW / 2.0)
}

fn instant(value: &Datum) -> Option<i64> {
    if let Datum::Timestamp(instant) = *value {
        Some(instant)
    } else {
        None
    }
}

/// A draw of numbers like these, each of which has a weight.
fn like(mut seen: Vec<(f64, f64)>) -> String {
    seen.sort_by(|a, b| a.0.total_cmp(&b.0));
    let places = (0..REAL_SCALE)
        .find(|&places| {
            seen.iter()
                .all(|own| decimal(own.0, places) == decimal(own.0, REAL_SCALE))
        })
        .unwrap_or(REAL_SCALE);
    let weigh = |alike: &[(f64, f64)]| (alike[0].0, alike.iter().map(|own| own.1).sum::<f64>());
    let distinct: Vec<(f64, f64)> = seen.chunk_by(|a, b| a.0 == b.0).map(weigh).collect();
    if distinct.len() <= FEW_NUMBERS {
        return choice(
            distinct
                .into_iter()
                .map(|(value, weight)| (decimal(value, places), weight))
                .collect(),
        );
    }
    let total = weigh(&seen).1;
    let quantile = |share: f64| {
        let mut left = share * total;
        let reaches = |own: &&(f64, f64)| {
            left -= own.1;
            left <= 0.0
        };
        (
            share,
            distinct
                .iter()
                .find(reaches)
                .unwrap_or(&distinct[distinct.len() - 1])
                .0,
        )
    };
    let curve = Curve(
        [0.0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1.0]
            .map(quantile)
            .into(),
    );
    curve
        .simplified(seen.len() as f64, 0.1f64.powi(places as i32))
        .draw(places)
}

/// A blank: its term, and its place in that.
type Place = (usize, usize);

impl Sighting {
    fn literal(&self, (term, at): Place) -> &Literal {
        &self.terms[term].literals[at]
    }
}

struct Binder<'a> {
    shape: &'a Shape,
    known: &'a Known,
    /// The time that the table was profiled at.
    start: i64,
    /// For each subject: its first bound, and the SQL for that. Later ones keep their distance from it.
    bounds: IndexMap<&'a str, (Place, String)>,
    /// Each parameter's name, with the number that the next one to want that name gets.
    names: HashMap<String, usize>,
    params: Vec<Param>,
}

impl Shape {
    pub fn filters(&self, known: &Known, start: i64) -> Vec<Filter> {
        let (bounds, names, params) = Default::default();
        let mut binder = Binder {
            shape: self,
            known,
            start,
            bounds,
            names,
            params,
        };
        let filter = |(term, own): (usize, &super::Term)| {
            let mut parts = own.text.split(BLANK);
            let first = parts.next().unwrap_or_default().to_owned();
            let sql = parts.enumerate().fold(first, |sql, (at, part)| {
                sql + &binder.fill((term, at)) + part
            });
            Filter {
                sql,
                params: std::mem::take(&mut binder.params),
            }
        };
        self.seen[0].terms.iter().enumerate().map(filter).collect()
    }
}

impl<'a> Binder<'a> {
    fn declare(
        &mut self,
        stem: &str,
        suffix: &str,
        draw: impl Into<String>,
        is_measured: bool,
    ) -> String {
        let stem = stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_") + suffix;
        let stem = if stem.starts_with(char::is_numeric) {
            format!("_{stem}")
        } else {
            stem
        };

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

        self.params.push(Param {
            name: name.clone(),
            draw: draw.into(),
            count: None,
            is_measured,
        });
        format!(":{name}")
    }

    /// `None` unless every query has one.
    fn each(&self, read: impl Fn(&Sighting) -> Option<f64>) -> Option<Vec<(f64, f64)>> {
        self.shape
            .seen
            .iter()
            .map(|seen| Some((read(seen)?, seen.weight)))
            .collect()
    }

    fn fill(&mut self, place: Place) -> String {
        let literal = self.shape.seen[0].literal(place);
        let Literal {
            subject,
            column,
            role,
            ..
        } = literal;
        let filled = match role {
            Role::List(_) => {
                let count = |seen: &Sighting| {
                    if let Role::List(count) = seen.literal(place).role {
                        Some(count as f64)
                    } else {
                        None
                    }
                };
                let counts = self.each(count).unwrap_or_default();
                let mean = counts
                    .iter()
                    .map(|(count, weight)| count * weight)
                    .sum::<f64>()
                    / self.shape.count;
                let list = self.declare(column, "_list", subject.as_str(), true);
                let param = self.params.last_mut().expect("it was just declared");
                param.count = Some((mean.round() as usize).clamp(1, MOST_IN_LIST));
                Some(list)
            }
            Role::Offset => self
                .each(|seen| number(&seen.literal(place).value))
                .map(like)
                .map(|draw| match draw.parse::<f64>() {
                    Ok(_) => draw,
                    Err(_) => self.declare(column, "_back", draw, true),
                }),
            Role::Equal if literal.is_bare() && self.known.is_listed(column) => self.listed(place),
            Role::Equal if !self.known.is_temporal(column) => None,
            _ => self.time(place).or_else(|| self.bound(place)),
        };
        // An id, or a string that the scenario makes up, has to come from its own rows.
        filled.unwrap_or_else(|| self.declare(column, "", subject.as_str(), false))
    }

    fn listed(&mut self, place: Place) -> Option<String> {
        let mut weights = IndexMap::<String, f64>::new();
        for seen in &self.shape.seen {
            let value = Some(&seen.literal(place).value).filter(|value| **value != Datum::Null)?;
            *weights.entry(value.to_sql()).or_default() += seen.weight;
        }
        let column = &self.shape.seen[0].literal(place).column;
        Some(self.declare(column, "", choice(weights.into_iter().collect()), true))
    }

    /// The first bound on its subject, and the SQL for that, unless this is the first.
    fn earlier(&self, place: Place) -> Option<(Place, String)> {
        self.bounds
            .get(self.shape.seen[0].literal(place).subject.as_str())
            .cloned()
    }

    fn first(&mut self, place: Place, sql: String) -> String {
        self.bounds.insert(
            &self.shape.seen[0].literal(place).subject,
            (place, sql.clone()),
        );
        sql
    }

    fn bound(&mut self, place: Place) -> Option<String> {
        let (column, value) = (
            &self.shape.seen[0].literal(place).column,
            |seen: &Sighting, place| number(&seen.literal(place).value),
        );
        if let Some((first, sql)) = self.earlier(place) {
            let widths = self.each(|seen| Some(value(seen, place)? - value(seen, first)?))?;
            return Some(format!(
                "{sql} + {}",
                self.declare(column, "_width", like(widths), true)
            ));
        }
        let sql = self.declare(
            column,
            "",
            like(self.each(|seen| value(seen, place))?),
            true,
        );
        Some(self.first(place, sql))
    }

    /// A time is kept at its distance from the query's own, so that it moves with the simulated clock.
    fn time(&mut self, place: Place) -> Option<String> {
        let (column, value) = (
            &self.shape.seen[0].literal(place).column,
            |seen: &Sighting, place| instant(&seen.literal(place).value),
        );
        let earlier = self.earlier(place);
        let in_days = |place| {
            self.shape
                .seen
                .iter()
                .all(|seen| value(seen, place).is_some_and(|time| time % DAY == 0))
        };
        let in_days = in_days(place) && earlier.as_ref().is_none_or(|&(first, _)| in_days(first));
        let (unit, part, now) = if in_days {
            (DAY, "day", "current_date")
        } else {
            (SECOND, "second", "current_timestamp")
        };
        let between = |from: i64, to: i64| (to.div_euclid(unit) - from.div_euclid(unit)) as f64;
        if let Some((first, sql)) = earlier {
            let widths =
                self.each(|seen| Some(between(value(seen, first)?, value(seen, place)?)))?;
            return Some(format!(
                "dateadd({part}, {}, {sql})",
                self.declare(column, "_width", like(widths), true)
            ));
        }
        let age = |seen: &Sighting| {
            // Queries of a table that stopped growing long ago are about its own last days.
            let time = value(seen, place)?;
            let is_archive = time <= self.start && seen.time - self.start > 365 * DAY;
            Some(between(
                time,
                if is_archive { self.start } else { seen.time },
            ))
        };
        let ages = self.each(age)?;
        let sql = format!(
            "dateadd({part}, -{}, {now})",
            self.declare(column, "_age", like(ages), true)
        );
        Some(self.first(place, sql))
    }
}
