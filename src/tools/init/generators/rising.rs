//! Generates a column that rises as rows arrive, such as a serial id or the time of an event.
//!
//! A row's time of arrival is moved at random, as far as the real rows are out of place, and is
//! then looked up on the curve of the column's values.

use super::{Generator, interpolated, numbered_string};
use crate::input::Kind;
use crate::tools::init::curve::{Curve, Point, spread};
use crate::tools::init::literals::{decimal, rough};
use crate::tools::init::past::{DAY_SECONDS, Past};
use crate::tools::init::profile::{Profile, Stats};

/// A time column may stand for arrival if its ends are within a day of the past's, and within this
/// share of the past's length.
const ON_TIME_SHARE: f64 = 0.01;
/// A curve's last point is this share of the past into the future, to set the pace from then on.
const FUTURE_SHARE: f64 = 0.1;
/// A number that starts as 1 and some zeros can grow by this many times that before it is longer.
const ROOM_TO_GROW: f64 = 8.0;

impl Profile {
    pub(super) fn rising(&self, stats: &Stats, past: Past) -> Generator {
        let time = displaced_arrival(stats, past);
        let sql = if stats.kind == Kind::Text {
            self.rising_string(stats, &time.sql, past)
        } else {
            self.rising_amount(stats, &time.sql, past)
        };
        Generator { sql, ..time }
    }

    /// The SQL for a string that ends in a serial number, which rises with `time`.
    fn rising_string(&self, stats: &Stats, time: &str, past: Past) -> String {
        // The serial starts at a power of ten that lets it grow for a year with no more digits.
        let count = self.distinct_in_table(stats);
        let pasts_in_a_year = 365.0 * DAY_SECONDS / past.length();
        let most = count * (pasts_in_a_year / ROOM_TO_GROW).max(1.0);
        let first = 10f64.powf(most.log10().floor() + 1.0);
        numbered_string(stats, &serial(time, past, first, count), first)
    }

    /// The SQL for a number or a time that rises with `time`.
    fn rising_amount(&self, stats: &Stats, time: &str, past: Past) -> String {
        let measured = Curve::of_quantiles(&stats.quantiles).trimmed();
        let sparse_count = self.sparse_count(stats, &measured);
        let curve = measured.simplified(stats.present, stats.step());

        if sparse_count.is_none() && is_time_of_arrival(stats, &curve, past) {
            let cast = if stats.kind == Kind::Date {
                "::date"
            } else {
                ""
            };
            return format!("{time}{cast}");
        }

        let curve = extended_into_future(stats, curve, past);
        match sparse_count {
            Some(count) => {
                let rank = serial(time, past, 0.0, count);
                interpolated(&rank, &curve, stats.kind, |share| decimal(share * count, 0))
            }
            None => interpolated(time, &curve, stats.kind, |share| past.literal_at(share)),
        }
    }
}

/// Generates a row's time of arrival, moved as far as the column's rows are out of place.
fn displaced_arrival(stats: &Stats, past: Past) -> Generator {
    let seconds = Curve::of_quantiles(&stats.displacement)
        .map(|share| (share * past.length()).round())
        .simplified(stats.present, 1.0);
    if seconds.least() == 0.0 && seconds.greatest() == 0.0 {
        return Generator {
            sql: past.arrival_sql.to_owned(),
            description: "rises with arrival".to_owned(),
        };
    }

    let days = rough(spread(&stats.displacement) * past.length() / DAY_SECONDS / 2.0);
    Generator {
        sql: format!("dateadd(second, {}, {})", seconds.draw(0), past.arrival_sql),
        description: format!(
            "rises with arrival; nine rows in ten are within {days} days of their place"
        ),
    }
}

/// The SQL for a whole number that starts at `first`, and rises by `count` as `time` crosses the
/// past.
fn serial(time: &str, past: Past, first: f64, count: f64) -> String {
    let from = past.literal_at(0.0);
    let to = past.literal_at(1.0);
    let last = first + count;
    format!("interpolate({time}, [{from}, {to}], [{first}, {last}])")
}

/// Whether the column is a time whose values, on `curve`, cover just the past, and do so evenly.
fn is_time_of_arrival(stats: &Stats, curve: &Curve, past: Past) -> bool {
    let miss_at_start = (curve.least() - past.first).abs();
    let miss_at_end = (curve.greatest() + stats.step() - past.start).abs();
    let allowed = DAY_SECONDS.min(ON_TIME_SHARE * past.length());
    stats.kind.is_temporal() && curve.is_straight() && miss_at_start.max(miss_at_end) <= allowed
}

/// Carries a column's curve on past the start of the simulation. From there on a time keeps pace
/// with the clock, and a number with its mean rise.
fn extended_into_future(stats: &Stats, mut curve: Curve, past: Past) -> Curve {
    let next_value = curve.greatest() + stats.step();
    let rise_in_past = if stats.kind.is_temporal() {
        past.length()
    } else {
        next_value - curve.least()
    };

    curve.points.pop();
    curve.points.push(Point {
        share: 1.0,
        value: next_value,
    });
    curve.points.push(Point {
        share: 1.0 + FUTURE_SHARE,
        value: next_value + (FUTURE_SHARE * rise_in_past).max(stats.step()),
    });
    curve
}
