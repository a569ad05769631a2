//! Writes a profile's columns as generators.
//!
//! A column is one of four things: a short list of values; a time that stays near another; a value that
//! rises with arrival, give or take; or a value that has nothing to do with arrival.

use super::curve::{Curve, LARGEST_DRAW, decimal, list, rough, spread};
use super::profile::{Frequent, Profile, Stats};
use crate::base::time::{self, DAY, SECOND};
use crate::expr::sql::{ColumnName, Datum};
use crate::input::Kind;

pub const DAY_SECONDS: f64 = (DAY / SECOND) as f64;
/// A time this far from 1970, or from another, stands for "never". It is brought in, to leave room in the calendar.
const CENTURIES: f64 = 500.0 * 365.0 * DAY_SECONDS;
/// From this correlation up, a column rises with arrival; unless it has so few values that they are listed.
const FOLLOWS: f64 = 0.8;
const FEW: f64 = 12.0;
/// A list must cover this share of the rows.
const LISTED: f64 = 0.98;
/// Weights within this share of their mean are left out.
const EVEN: f64 = 0.05;
const MOST_TURNS: usize = 6;
/// A frequent string of a long list is kept from this share up.
const HEAVY: f64 = 0.01;

/// When the existing rows arrived, in seconds.
#[derive(Clone, Copy)]
pub struct Past {
    pub first: f64,
    pub start: f64,
    /// How SQL names the time of arrival.
    pub clock: &'static str,
}

impl Past {
    pub fn length(self) -> f64 {
        self.start - self.first
    }

    /// The time by which this share of the rows had arrived.
    fn at(self, share: f64) -> String {
        literal(
            Kind::Timestamp,
            (self.first + share * self.length()).round(),
        )
    }
}

pub fn literal(kind: Kind, amount: f64) -> String {
    let instant = ((amount * SECOND as f64) as i64).clamp(time::INSTANTS.low, time::INSTANTS.high);
    match kind {
        Kind::Boolean => (amount != 0.0).to_string(),
        Kind::Date => format!("'{}'", Datum::Date(instant.div_euclid(DAY))),
        Kind::Timestamp => format!(
            "'{}'",
            Datum::Timestamp(instant - instant.rem_euclid(SECOND))
        ),
        Kind::Number(places) => decimal(amount, places),
        Kind::Text => decimal(amount, 0),
    }
}

/// One of these options, by weight.
pub fn choice(mut options: Vec<(String, f64)>) -> String {
    let total: f64 = options.iter().map(|option| option.1).sum();
    options.sort_by(|a, b| {
        (a.0.parse().unwrap_or(0.0f64))
            .total_cmp(&b.0.parse().unwrap_or(0.0))
            .then(a.0.cmp(&b.0))
    });
    let (values, weights): (Vec<String>, Vec<String>) = options
        .into_iter()
        .map(|(value, weight)| (value, rough(100.0 * weight / total)))
        .unzip();
    let is_even = weights.iter().all(|weight| {
        (weight.parse().unwrap_or(0.0) * values.len() as f64 / 100.0 - 1.0).abs() <= EVEN
    });
    let whole: Option<Vec<i64>> = values.iter().map(|value| value.parse().ok()).collect();
    let is_range =
        whole.is_some_and(|whole| whole.is_sorted_by(|a, b| a.checked_add(1) == Some(*b)));
    match &values[..] {
        [only] => only.clone(),
        [first, .., last] if is_even && is_range => format!("uniform({first}, {last})"),
        _ if is_even => format!("choice({})", values.join(", ")),
        _ => format!("choice({}, {})", list(values), list(weights)),
    }
}

impl Stats {
    fn follows(&self) -> bool {
        self.correlation >= FOLLOWS && (self.distinct > FEW || self.kind.is_temporal())
    }

    /// The other column that its generator may use.
    pub fn built_on(&self) -> Option<&String> {
        self.leader.as_ref().or(self.axis.as_ref())
    }

    pub fn is_listed(&self) -> bool {
        let covered: f64 = self.frequent.iter().map(|value| value.share).sum();
        !self.kind.is_temporal() && !self.follows() && covered >= LISTED
    }

    /// The shares of the table at which a listed value comes into use or goes out of it.
    pub fn turns(&self) -> Vec<f64> {
        let spans = self.frequent.iter().map(|value| self.span(value));
        let turns: Vec<f64> = spans
            .flatten()
            .filter(|turn| (0.001..=0.999).contains(turn))
            .collect();
        let rounded = |steps: f64| {
            let mut turns: Vec<f64> = turns
                .iter()
                .map(|turn| (turn * steps).round() / steps)
                .filter(|&turn| 0.0 < turn && turn < 1.0)
                .collect();
            turns.sort_by(f64::total_cmp);
            turns.dedup();
            Some(turns).filter(|turns| turns.len() <= MOST_TURNS)
        };
        [500.0, 100.0, 20.0, MOST_TURNS as f64]
            .into_iter()
            .find_map(rounded)
            .unwrap_or_default()
    }

    /// Each listed value's share in each era, such that the values' and the eras' totals both come out.
    fn weights(&self, bounds: &[f64]) -> Vec<Vec<f64>> {
        let in_use = |era: &[f64], value: &Frequent| {
            let [first, last] = self.span(value);
            f64::from(
                last.min(era[1]) - first.max(era[0]) > 0.5 * (last - first).min(era[1] - era[0]),
            )
        };
        let mut weights: Vec<Vec<f64>> = bounds
            .windows(2)
            .map(|era| {
                self.frequent
                    .iter()
                    .map(|value| in_use(era, value))
                    .collect()
            })
            .collect();
        for _ in 0..100 {
            for (own, era) in weights.iter_mut().zip(bounds.windows(2)) {
                let total = own.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                own.iter_mut()
                    .for_each(|weight| *weight = *weight / total * (era[1] - era[0]));
            }
            for (at, value) in self.frequent.iter().enumerate() {
                let total = weights
                    .iter()
                    .map(|own| own[at])
                    .sum::<f64>()
                    .max(f64::MIN_POSITIVE);
                weights
                    .iter_mut()
                    .for_each(|own| own[at] = own[at] / total * value.share);
            }
        }
        weights
    }

    /// A gap at either end counts only if chance would hardly leave it.
    fn span(&self, value: &Frequent) -> [f64; 2] {
        let (by_chance, [first, last]) = (12.0 / (value.share * self.present), value.span);
        [
            if first > by_chance { first } else { 0.0 },
            if 1.0 - last > by_chance { last } else { 1.0 },
        ]
    }

    fn option(&self, value: &Frequent) -> String {
        match self.kind {
            Kind::Text => Datum::Text(value.label.clone()).to_sql(),
            kind => literal(kind, value.amount),
        }
    }

    /// The distance between neighbouring values.
    fn step(&self) -> f64 {
        match self.kind {
            Kind::Number(places) => 10f64.powi(-(places as i32)),
            Kind::Date => DAY_SECONDS,
            _ => 1.0,
        }
    }
}

impl Profile {
    /// When its rows arrived: by its clock, or else by its first time column.
    pub fn past(&self) -> Option<[f64; 2]> {
        let times = self.columns.values().filter(|own| own.kind.is_temporal());
        let span = |own: &Stats| {
            let [first, last] = Curve::whole(&own.quantiles)
                .trimmed()
                .ends()
                .map(|end| (end / DAY_SECONDS).floor());
            Some([first * DAY_SECONDS, (last + 1.0) * DAY_SECONDS])
                .filter(|ends| ends.iter().all(|end| end.abs() < CENTURIES))
        };
        self.clock
            .iter()
            .map(|name| &self.columns[name])
            .chain(times)
            .find_map(span)
    }

    /// The share of the rows that arrived in a day, over the last tenth of them.
    pub fn daily_share(&self) -> Option<f64> {
        let own = &self.columns[self.clock.as_ref()?];
        let curve = Curve::whole(&own.quantiles).trimmed();
        Some(0.1 * DAY_SECONDS / (curve.ends()[1] - curve.at(0.9)).max(DAY_SECONDS))
    }

    /// Chao's estimate for the whole table, in the form that knows how much of it was sampled.
    fn distinct(&self, own: &Stats) -> f64 {
        let seen = self.rows.map_or(0.0, |rows| self.sampled / rows as f64);
        let unseen =
            own.once * own.once / (2.0 * own.twice + own.once * seen / (1.0 - seen)).max(1.0);
        (own.distinct + if seen < 1.0 { unseen } else { 0.0 })
            .min(LARGEST_DRAW)
            .round()
    }

    /// Its SQL, and what that says.
    pub fn generator(&self, name: &str, past: Past) -> (String, String) {
        let own = &self.columns[name];
        let unit = if own.kind == Kind::Date {
            DAY_SECONDS
        } else {
            1.0
        };
        let leader = own
            .leader
            .as_ref()
            .filter(|_| unit * spread(&own.lag) < 0.5 * spread(&own.quantiles).max(unit));
        let (sql, story) = match leader {
            Some(leader) => {
                let lag = Curve::whole(&own.lag)
                    .map(|lag| lag.clamp(-CENTURIES / unit, CENTURIES / unit).round())
                    .simplified(own.present, 1.0)
                    .draw(0);
                let (part, cast) = if own.kind == Kind::Date {
                    ("day", "date")
                } else {
                    ("second", "timestamp")
                };
                let cast = if self.columns[leader].kind == own.kind {
                    String::new()
                } else {
                    format!("::{cast}")
                };
                (
                    format!("dateadd({part}, {lag}, {}{cast})", ColumnName::read(leader)),
                    format!("stays near {leader}"),
                )
            }
            None if own.is_listed() => self.listed(own, past),
            None if own.follows() => self.rising(own, past),
            None => return self.unordered(name),
        };
        (self.with_nulls(own, sql), story)
    }

    pub fn unordered(&self, name: &str) -> (String, String) {
        let own = &self.columns[name];
        (
            self.with_nulls(own, self.scattered(own)),
            format!("about {} values, in no order", self.distinct(own)),
        )
    }

    fn with_nulls(&self, own: &Stats, sql: String) -> String {
        match 1.0 - own.present / self.sampled {
            ..=0.0 => sql,
            nulls => format!("iff(chance({}), null, {sql})", rough(nulls)),
        }
    }

    fn listed(&self, own: &Stats, past: Past) -> (String, String) {
        let bounds = [&[0.0][..], &own.turns(), &[1.0]].concat();
        let era = |(weights, until): (Vec<f64>, &f64)| {
            let options = own
                .frequent
                .iter()
                .zip(weights)
                .filter(|(_, weight)| *weight > 0.0);
            let options: Vec<_> = options
                .map(|(value, weight)| (own.option(value), weight))
                .collect();
            (!options.is_empty()).then(|| (*until, choice(options)))
        };
        let mut eras: Vec<(f64, String)> = own
            .weights(&bounds)
            .into_iter()
            .zip(&bounds[1..])
            .filter_map(era)
            .collect();
        let last = eras.pop().map_or("null".into(), |(_, last)| last);
        let when = |(until, options): &(f64, String)| match &own.axis {
            None => format!("when {} < {} then {options} ", past.clock, past.at(*until)),
            Some(axis) => {
                let Stats {
                    kind, quantiles, ..
                } = &self.columns[axis];
                format!(
                    "when {} < {} then {options} ",
                    ColumnName::read(axis),
                    literal(*kind, Curve::whole(quantiles).at(*until - 0.005))
                )
            }
        };
        let (count, axis) = (own.frequent.len(), own.axis.as_deref().unwrap_or("arrival"));
        match eras.iter().map(when).collect::<String>().as_str() {
            "" => (last, format!("{count} values")),
            earlier => (
                format!("case {earlier}else {last} end"),
                format!("{count} values, which change with {axis}"),
            ),
        }
    }

    /// How many values to spread over its range, if it has repeats that the range would not give.
    fn sparse(&self, own: &Stats, [low, high]: [f64; 2]) -> Option<f64> {
        let (distinct, room) = (self.distinct(own), (high - low) / own.step() + 1.0);
        let repeats = own.present - own.distinct >= 10.0
            && self.rows.is_none_or(|rows| distinct < 0.8 * rows as f64);
        (repeats && distinct < room / 1.5).then_some(distinct.max(2.0))
    }

    fn rising(&self, own: &Stats, past: Past) -> (String, String) {
        let moved = Curve::whole(&own.displacement)
            .map(|share| (share * past.length()).round())
            .simplified(own.present, 1.0);
        let (time, story) = match moved.ends() {
            [0.0, 0.0] => (past.clock.to_owned(), "rises with arrival".to_owned()),
            _ => (
                format!("dateadd(second, {}, {})", moved.draw(0), past.clock),
                format!(
                    "rises with arrival; nine rows in ten are within {} days of their place",
                    rough(spread(&own.displacement) * past.length() / DAY_SECONDS / 2.0)
                ),
            ),
        };
        let counted = |first: f64, count: f64| {
            format!(
                "interpolate({time}, [{}, {}], [{first}, {}])",
                past.at(0.0),
                past.at(1.0),
                first + count
            )
        };
        if own.kind == Kind::Text {
            // The leading 1 leaves room to grow for a year.
            let count = self.distinct(own);
            let most = count * (365.0 * DAY_SECONDS / past.length() / 8.0).max(1.0);
            let first = 10f64.powf(most.log10().floor() + 1.0);
            return (numbered(own, &counted(first, count), first), story);
        }
        let whole = Curve::whole(&own.quantiles).trimmed();
        let (mut curve, [low, high]) = (whole.simplified(own.present, own.step()), whole.ends());
        let sparse = self.sparse(own, [low, high]);
        let is_on_time = (low - past.first)
            .abs()
            .max((high + own.step() - past.start).abs())
            <= DAY_SECONDS.min(0.01 * past.length());
        if own.kind.is_temporal() && sparse.is_none() && curve.0.len() == 2 && is_on_time {
            return (
                time + if own.kind == Kind::Date { "::date" } else { "" },
                story,
            );
        }
        // From `start` on, a time keeps pace with the clock, and a number with its mean rise.
        let rise = if own.kind.is_temporal() {
            past.length()
        } else {
            high + own.step() - low
        };
        curve.0.pop();
        curve.0.extend([
            (1.0, high + own.step()),
            (1.1, high + own.step() + (0.1 * rise).max(own.step())),
        ]);
        let sql = match sparse {
            Some(count) => through(&counted(0.0, count), &curve, own.kind, |share| {
                decimal(share * count, 0)
            }),
            None => through(&time, &curve, own.kind, |share| past.at(share)),
        };
        (sql, story)
    }

    fn scattered(&self, own: &Stats) -> String {
        if own.kind == Kind::Text {
            return self.strings(own);
        }
        let curve = Curve::whole(&own.quantiles).simplified(own.present, own.step());
        let ([low, high], step) = (curve.ends(), own.step());
        let is_large = low.abs().max(high.abs()) >= LARGEST_DRAW;
        let after = |part, cast| {
            format!(
                "dateadd({part}, {}, {}::{cast})",
                curve.clone().map(|time| (time - low) / step).draw(0),
                literal(own.kind, low)
            )
        };
        match (
            self.sparse(own, [low, high])
                .or(is_large.then_some(LARGEST_DRAW)),
            own.kind,
        ) {
            (_, Kind::Boolean) => format!(
                "chance({})",
                rough(
                    1.0 - Curve::whole(&own.quantiles)
                        .0
                        .iter()
                        .rfind(|point| point.1 == 0.0)
                        .map_or(0.0, |point| point.0)
                )
            ),
            (Some(count), kind) => through(
                &format!("uniform(0, {})", count - 1.0),
                &curve,
                kind,
                |share| decimal(share * (count - 1.0), 0),
            ),
            (None, Kind::Number(places)) => curve.draw(places),
            (None, Kind::Date) => after("day", "date"),
            (None, _) => after("second", "timestamp"),
        }
    }

    /// Made-up strings that start as the real ones do, and repeat as often.
    fn strings(&self, own: &Stats) -> String {
        let is_uuid = own
            .ends
            .iter()
            .all(|(start, length)| *length == 36.0 && start.chars().nth(8) == Some('-'));
        let count = self.distinct(own);
        let rest = match is_uuid {
            true if own.distinct == own.present => "uuid_string()".to_owned(),
            true => format!("md5(uniform(1, {count}))"),
            false => numbered(own, &format!("uniform(1, {count})"), count),
        };
        let heavy = own.frequent.iter().filter(|value| value.share >= HEAVY);
        let heavy: Vec<(String, f64)> = heavy
            .map(|value| (own.option(value), value.share))
            .collect();
        match heavy.iter().map(|value| value.1).sum() {
            0.0 => rest,
            share => format!("iff(chance({}), {}, {rest})", rough(share), choice(heavy)),
        }
    }
}

/// A number, with as many digits as `greatest`, after the start that all of a column's strings share.
fn numbered(own: &Stats, number: &str, greatest: f64) -> String {
    let shared = own.ends[0]
        .0
        .chars()
        .zip(own.ends[1].0.chars())
        .take_while(|(a, b)| a == b);
    let digits = format!("lpad({number}, {}, '0')", decimal(greatest, 0).len());
    match shared.map(|(letter, _)| letter).collect::<String>() {
        start if start.is_empty() => digits,
        start => format!("{} || {digits}", Datum::Text(start).to_sql()),
    }
}

/// The value on `curve` at `x`, where `place` writes a share as a value of `x`.
fn through(x: &str, curve: &Curve, kind: Kind, place: impl Fn(f64) -> String) -> String {
    let mut points: Vec<(String, String)> = curve
        .0
        .iter()
        .map(|&(share, value)| (place(share), literal(kind, value)))
        .collect();
    points.dedup_by(|next, last| next.0 == last.0);
    let (from, to): (Vec<String>, Vec<String>) = points.into_iter().unzip();
    let scaled = match kind {
        // Whole numbers as ends would make the result whole.
        Kind::Number(places @ 1..) => to
            .iter()
            .map(|value| format!("{:.*}", places as usize, value.parse().unwrap_or(0.0f64)))
            .collect(),
        _ => to,
    };
    format!("interpolate({x}, {}, {})", list(from), list(scaled))
}
