//! Generates a column whose values have nothing to do with when their rows arrived.

use super::{Generator, add_to_time, interpolated, numbered_string, time_cast};
use crate::input::Kind;
use crate::tools::init::curve::{Curve, LARGEST_DRAW};
use crate::tools::init::literals::{Weighted, choice, decimal, literal, rough};
use crate::tools::init::profile::{Profile, Stats, StringEnd};

/// A string that this share of the rows have is kept, even in a column of made-up strings.
const HEAVY_SHARE: f64 = 0.01;
const UUID_LENGTH: f64 = 36.0;
/// How many letters of a UUID come before its first dash.
const UUID_FIRST_GROUP: usize = 8;

impl Profile {
    pub(super) fn scattered(&self, stats: &Stats) -> Generator {
        let sql = match stats.kind {
            Kind::Text => self.scattered_string(stats),
            Kind::Boolean => format!("chance({})", rough(true_share(stats))),
            _ => self.scattered_amount(stats),
        };
        let count = self.distinct_in_table(stats);
        Generator {
            sql,
            description: format!("about {count} values, in no order"),
        }
    }

    /// The SQL that draws a number or a time from the column's distribution.
    fn scattered_amount(&self, stats: &Stats) -> String {
        let curve = Curve::of_quantiles(&stats.quantiles).simplified(stats.present, stats.step());
        let least = curve.least();

        // Values that are sparse, or too large to draw, are looked up by a random rank.
        let is_too_large = least.abs().max(curve.greatest().abs()) >= LARGEST_DRAW;
        let sparse_count = self.sparse_count(stats, &curve);
        if let Some(count) = sparse_count.or(is_too_large.then_some(LARGEST_DRAW)) {
            let last_rank = count - 1.0;
            let rank = format!("uniform(0, {last_rank})");
            return interpolated(&rank, &curve, stats.kind, |share| {
                decimal(share * last_rank, 0)
            });
        }

        if let Kind::Number(places) = stats.kind {
            return curve.draw(places);
        }

        let steps = curve.map(|time| (time - least) / stats.step()).draw(0);
        let earliest = literal(stats.kind, least) + time_cast(stats.kind);
        add_to_time(stats.kind, &steps, &earliest)
    }

    /// The SQL for made-up strings that start as the real ones do, and repeat as often.
    fn scattered_string(&self, stats: &Stats) -> String {
        let count = self.distinct_in_table(stats);
        let number = format!("uniform(1, {count})");
        let made_up = if !stats.string_ends.iter().all(looks_like_uuid) {
            numbered_string(stats, &number, count)
        } else if stats.distinct == stats.present {
            "uuid_string()".to_owned()
        } else {
            format!("md5({number})")
        };

        let heavy: Vec<Weighted<String>> = stats
            .frequent
            .iter()
            .filter(|value| value.share >= HEAVY_SHARE)
            .map(|value| Weighted {
                value: stats.literal_of(value),
                weight: value.share,
            })
            .collect();
        if heavy.is_empty() {
            return made_up;
        }
        let chance = rough(heavy.iter().map(|option| option.weight).sum());
        format!("iff(chance({chance}), {}, {made_up})", choice(heavy))
    }
}

/// The share of a boolean column's values that are true.
fn true_share(stats: &Stats) -> f64 {
    let curve = Curve::of_quantiles(&stats.quantiles);
    let last_false = curve.points.iter().rfind(|point| point.value == 0.0);
    1.0 - last_false.map_or(0.0, |point| point.share)
}

fn looks_like_uuid(end: &StringEnd) -> bool {
    end.length == UUID_LENGTH && end.start.chars().nth(UUID_FIRST_GROUP) == Some('-')
}
