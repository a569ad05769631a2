//! Writes each profiled column as a generator: the SQL that makes up values like its own.
//!
//! A column is taken for one of four things, tried in this order:
//!
//! - a time that stays near another time column, its *leader*;
//! - a short list of values ([`listed`]);
//! - a value that rises as rows arrive, give or take ([`rising`]);
//! - a value that has nothing to do with arrival ([`scattered`]).

mod listed;
mod rising;
mod scattered;

use super::curve::{Curve, LARGEST_DRAW, spread};
use super::literals::{decimal, list, literal, number_or_zero, rough};
use super::past::{DAY_SECONDS, NEVER_SECONDS, Past};
use super::profile::{Frequent, Profile, Stats};
use crate::expr::sql::{ColumnName, Datum};
use crate::input::Kind;

/// From this correlation with arrival up, a column rises with it.
const RISING_CORRELATION: f64 = 0.8;
/// A column with no more values than this is never taken to rise, unless it is a time.
const FEW_VALUES: f64 = 12.0;
/// A column is a list if its frequent values cover this share of its rows.
const LISTED_SHARE: f64 = 0.98;
/// A time stays near its leader if the lag spreads less than this share of what the time does.
const NEAR_SPREAD: f64 = 0.5;

/// A column is sparse if at least this many rows of the sample repeat a value,
const SPARSE_REPEATS: f64 = 10.0;
/// the table has fewer distinct values than this share of its rows,
const SPARSE_DISTINCT_SHARE: f64 = 0.8;
/// and its range has room for this many times as many.
const SPARSE_ROOM: f64 = 1.5;

/// A column's definition in the scenario.
pub struct Generator {
    pub sql: String,
    /// What the SQL does, in a few words for the comment beside it.
    pub description: String,
}

impl Stats {
    fn rises_with_arrival(&self) -> bool {
        self.correlation >= RISING_CORRELATION
            && (self.distinct > FEW_VALUES || self.kind.is_temporal())
    }

    /// The other column that its generator may use.
    pub fn built_on(&self) -> Option<&String> {
        self.leader.as_ref().or(self.axis.as_ref())
    }

    /// Whether its generator is a list of its real values.
    pub fn is_listed(&self) -> bool {
        let covered: f64 = self.frequent.iter().map(|value| value.share).sum();
        !self.kind.is_temporal() && !self.rises_with_arrival() && covered >= LISTED_SHARE
    }

    /// Its leader, if that tells much more of its value than its own distribution does.
    fn near_leader(&self) -> Option<&String> {
        let leader = self.leader.as_ref()?;
        let unit = lag_unit(self.kind);
        let is_near = unit * spread(&self.lag) < NEAR_SPREAD * spread(&self.quantiles).max(unit);
        is_near.then_some(leader)
    }

    /// One of its frequent values as a SQL literal.
    fn literal_of(&self, value: &Frequent) -> String {
        match self.kind {
            Kind::Text => Datum::Text(value.label.clone()).to_sql(),
            kind => literal(kind, value.amount),
        }
    }

    /// The least distance between two values of its kind.
    fn step(&self) -> f64 {
        match self.kind {
            Kind::Number(places) => 10f64.powi(-(places as i32)),
            Kind::Date => DAY_SECONDS,
            _ => 1.0,
        }
    }
}

/// The seconds in one unit of a column's lag behind its leader.
pub fn lag_unit(kind: Kind) -> f64 {
    if kind == Kind::Date { DAY_SECONDS } else { 1.0 }
}

impl Profile {
    /// The generator that best fits the column with this folded name.
    pub fn generator(&self, name: &str, past: Past) -> Generator {
        let stats = &self.columns[name];
        let generator = if let Some(leader) = stats.near_leader() {
            self.lagging(stats, leader)
        } else if stats.is_listed() {
            self.listed(stats, past)
        } else if stats.rises_with_arrival() {
            self.rising(stats, past)
        } else {
            self.scattered(stats)
        };
        self.with_nulls(stats, generator)
    }

    /// A generator of the column's values that ignores their order.
    pub fn unordered_generator(&self, name: &str) -> Generator {
        let stats = &self.columns[name];
        self.with_nulls(stats, self.scattered(stats))
    }

    /// Generates a time as its leader plus a random lag.
    fn lagging(&self, stats: &Stats, leader: &str) -> Generator {
        // A lag that stands for "never" is brought in, to leave room in the calendar.
        let longest = NEVER_SECONDS / lag_unit(stats.kind);
        let lag = Curve::of_quantiles(&stats.lag)
            .map(|lag| lag.clamp(-longest, longest).round())
            .simplified(stats.present, 1.0)
            .draw(0);

        let mut base = ColumnName::read(leader).to_string();
        if self.columns[leader].kind != stats.kind {
            base += time_cast(stats.kind);
        }
        Generator {
            sql: add_to_time(stats.kind, &lag, &base),
            description: format!("stays near {leader}"),
        }
    }

    /// Makes a generator give NULL as often as the column does.
    fn with_nulls(&self, stats: &Stats, mut generator: Generator) -> Generator {
        let null_share = 1.0 - stats.present / self.sampled;
        if null_share > 0.0 {
            let chance = rough(null_share);
            generator.sql = format!("iff(chance({chance}), null, {})", generator.sql);
        }
        generator
    }

    /// How many distinct values the column has in the whole table. This is Chao's estimate, in the
    /// form that knows what share of the table was sampled.
    fn distinct_in_table(&self, stats: &Stats) -> f64 {
        let seen = self.rows.map_or(0.0, |rows| self.sampled / rows as f64);
        let unseen = if seen < 1.0 {
            let divisor = 2.0 * stats.twice + stats.once * seen / (1.0 - seen);
            stats.once * stats.once / divisor.max(1.0)
        } else {
            0.0
        };
        (stats.distinct + unseen).min(LARGEST_DRAW).round()
    }

    /// How many values the column has, if it is sparse: if it repeats its values more than draws
    /// from the whole range of `curve` would.
    fn sparse_count(&self, stats: &Stats, curve: &Curve) -> Option<f64> {
        let distinct = self.distinct_in_table(stats);
        let room = (curve.greatest() - curve.least()) / stats.step() + 1.0;

        let repeats_in_sample = stats.present - stats.distinct >= SPARSE_REPEATS;
        let repeats_in_table = self
            .rows
            .is_none_or(|rows| distinct < SPARSE_DISTINCT_SHARE * rows as f64);
        let is_sparse = repeats_in_sample && repeats_in_table && distinct < room / SPARSE_ROOM;
        is_sparse.then_some(distinct.max(2.0))
    }
}

/// The SQL that casts a time to this kind.
fn time_cast(kind: Kind) -> &'static str {
    if kind == Kind::Date {
        "::date"
    } else {
        "::timestamp"
    }
}

/// The SQL that adds `count` days to a date, or `count` seconds to a timestamp.
fn add_to_time(kind: Kind, count: &str, time: &str) -> String {
    let part = if kind == Kind::Date { "day" } else { "second" };
    format!("dateadd({part}, {count}, {time})")
}

/// The SQL for a made-up string: the prefix that all of the column's strings share, and then
/// `number`, padded to as many digits as `greatest` has.
fn numbered_string(stats: &Stats, number: &str, greatest: f64) -> String {
    let [least_string, greatest_string] = &stats.string_ends;
    let letters = least_string
        .start
        .chars()
        .zip(greatest_string.start.chars());
    let shared = letters.take_while(|(a, b)| a == b);
    let prefix: String = shared.map(|(letter, _)| letter).collect();

    let digits = format!("lpad({number}, {}, '0')", decimal(greatest, 0).len());
    if prefix.is_empty() {
        digits
    } else {
        format!("{} || {digits}", Datum::Text(prefix).to_sql())
    }
}

/// The SQL that looks the expression `input` up on `curve`, and gives a value of this kind.
/// `input_at` writes the value that `input` has at a share of the rows.
fn interpolated(
    input: &str,
    curve: &Curve,
    kind: Kind,
    input_at: impl Fn(f64) -> String,
) -> String {
    let mut inputs = Vec::new();
    let mut outputs = Vec::new();
    for point in &curve.points {
        // The inputs have to rise, but close shares can round to the same one.
        let next_input = input_at(point.share);
        if inputs.last() == Some(&next_input) {
            continue;
        }
        inputs.push(next_input);

        let mut output = literal(kind, point.value);
        if let Kind::Number(places @ 1..) = kind {
            // Outputs with no decimals would make the result a whole number.
            output = format!("{:.*}", places as usize, number_or_zero(&output));
        }
        outputs.push(output);
    }
    format!("interpolate({input}, {}, {})", list(inputs), list(outputs))
}
