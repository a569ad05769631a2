//! Generates a column that has a short list of values, which may come into use and go out of it.
//!
//! A place in the table is the share of its rows that came before. A *turn* is a place at which
//! some value comes or goes, and an *era* is the stretch between two turns. Each era gets its own
//! weighted choice of values.

use std::ops::{Range, RangeInclusive};

use super::Generator;
use crate::expr::sql::ColumnName;
use crate::tools::init::curve::Curve;
use crate::tools::init::literals::{Weighted, choice, literal};
use crate::tools::init::past::Past;
use crate::tools::init::profile::{Frequent, Profile, Stats};

const MOST_TURNS: usize = 6;
/// A turn outside this range is too near an end of the table to matter.
const TURNS_THAT_MATTER: RangeInclusive<f64> = 0.001..=0.999;
/// Turns are rounded to so many steps of the table: the finest that leaves few enough of them.
const TURN_GRIDS: [f64; 4] = [500.0, 100.0, 20.0, MOST_TURNS as f64];
/// Chance hardly leaves a value out of a stretch that should hold it this many times.
const TELLING_ABSENCES: f64 = 12.0;
/// How many times the weights are scaled to fit the eras, and then the values.
const FITTING_ROUNDS: usize = 100;
/// A profile has a quantile at each percent, so looking this far back finds the nearest one.
const HALF_A_PERCENT: f64 = 0.005;

/// The SQL that draws the values of one era, and the place at which that era ends.
struct EraChoice {
    sql: String,
    end: f64,
}

impl Stats {
    /// The places at which a listed value comes into use or goes out of it, in order.
    pub fn turns(&self) -> Vec<f64> {
        let spans = self.frequent.iter().map(|value| self.span_in_use(value));
        let exact: Vec<f64> = spans
            .flat_map(|span| [span.start, span.end])
            .filter(|turn| TURNS_THAT_MATTER.contains(turn))
            .collect();

        let rounded = |steps: f64| {
            let mut turns: Vec<f64> = exact
                .iter()
                .map(|turn| (turn * steps).round() / steps)
                .filter(|&turn| 0.0 < turn && turn < 1.0)
                .collect();
            turns.sort_by(f64::total_cmp);
            turns.dedup();
            turns
        };
        let mut candidates = TURN_GRIDS.into_iter().map(rounded);
        candidates
            .find(|turns| turns.len() <= MOST_TURNS)
            .expect("the coarsest grid has room for no more turns")
    }

    fn eras(&self) -> Vec<Range<f64>> {
        let bounds = [&[0.0][..], &self.turns(), &[1.0]].concat();
        bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    /// The places between which a value is in use. A gap before its first row or after its last
    /// counts only if chance would hardly leave it.
    fn span_in_use(&self, value: &Frequent) -> Range<f64> {
        let by_chance = TELLING_ABSENCES / (value.share * self.present);
        let Range { start, end } = value.span;
        Range {
            start: if start > by_chance { start } else { 0.0 },
            end: if 1.0 - end > by_chance { end } else { 1.0 },
        }
    }

    /// Whether a value's span and an era overlap by more than half of the shorter one.
    fn is_in_use(&self, value: &Frequent, era: &Range<f64>) -> bool {
        let span = self.span_in_use(value);
        let overlap = span.end.min(era.end) - span.start.max(era.start);
        let shorter = (span.end - span.start).min(era.end - era.start);
        overlap > 0.5 * shorter
    }

    /// For each era, the share of the table that each listed value has in it. Iterative
    /// proportional fitting makes both the eras' and the values' totals come out.
    fn weights_by_era(&self, eras: &[Range<f64>]) -> Vec<Vec<f64>> {
        let ones_where_used = |era: &Range<f64>| -> Vec<f64> {
            let values = self.frequent.iter();
            values
                .map(|value| f64::from(self.is_in_use(value, era)))
                .collect()
        };
        let mut by_era: Vec<Vec<f64>> = eras.iter().map(ones_where_used).collect();

        for _ in 0..FITTING_ROUNDS {
            for (weights, era) in by_era.iter_mut().zip(eras) {
                let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                for weight in weights {
                    *weight = *weight / total * (era.end - era.start);
                }
            }

            for (index, value) in self.frequent.iter().enumerate() {
                let total: f64 = by_era.iter().map(|weights| weights[index]).sum();
                let total = total.max(f64::MIN_POSITIVE);
                for weights in &mut by_era {
                    weights[index] = weights[index] / total * value.share;
                }
            }
        }
        by_era
    }

    /// The choice of each era in which any value is in use.
    fn era_choices(&self) -> Vec<EraChoice> {
        let eras = self.eras();
        let mut choices = Vec::new();
        for (era, weights) in eras.iter().zip(self.weights_by_era(&eras)) {
            let mut options = Vec::new();
            for (value, weight) in self.frequent.iter().zip(weights) {
                if weight > 0.0 {
                    let value = self.literal_of(value);
                    options.push(Weighted { value, weight });
                }
            }

            if !options.is_empty() {
                choices.push(EraChoice {
                    sql: choice(options),
                    end: era.end,
                });
            }
        }
        choices
    }
}

impl Profile {
    /// Generates a listed column as one choice, or as a `case` with a choice for each era.
    pub(super) fn listed(&self, stats: &Stats, past: Past) -> Generator {
        let count = stats.frequent.len();
        let mut eras = stats.era_choices();
        let last = eras.pop().map_or("null".into(), |era| era.sql);
        if eras.is_empty() {
            return Generator {
                sql: last,
                description: format!("{count} values"),
            };
        }

        let mut earlier = String::new();
        for era in &eras {
            let condition = self.is_before_sql(stats, era.end, past);
            earlier += &format!("when {condition} then {} ", era.sql);
        }
        let axis = stats.axis.as_deref().unwrap_or("arrival");
        Generator {
            sql: format!("case {earlier}else {last} end"),
            description: format!("{count} values, which change with {axis}"),
        }
    }

    /// The condition that a row comes before `place`, in the order that the column's values were
    /// seen in: that of its axis column, or else that of arrival.
    fn is_before_sql(&self, stats: &Stats, place: f64, past: Past) -> String {
        let Some(axis) = &stats.axis else {
            return format!("{} < {}", past.arrival_sql, past.literal_at(place));
        };
        let axis_stats = &self.columns[axis];
        let amount = Curve::of_quantiles(&axis_stats.quantiles).at(place - HALF_A_PERCENT);
        let bound = literal(axis_stats.kind, amount);
        format!("{} < {bound}", ColumnName::read(axis))
    }
}
