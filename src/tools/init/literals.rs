//! Writes numbers, times and weighted choices as a scenario's SQL.

use crate::base::time::{self, DAY, SECOND};
use crate::expr::sql::Datum;
use crate::input::Kind;

/// A choice is written with no weights if each is within this share of their mean.
const EVEN_TOLERANCE: f64 = 0.05;

/// A value, and how often it occurs compared with the others in its list.
#[derive(Clone, Copy)]
pub struct Weighted<T> {
    pub value: T,
    pub weight: f64,
}

/// Writes a number with up to `places` decimals, and no more than it needs.
pub fn decimal(value: f64, places: u32) -> String {
    let padded = format!("{value:.*}", places as usize);
    // Adding zero takes the sign off a negative zero.
    (number_or_zero(&padded) + 0.0).to_string()
}

/// Writes a number to three significant digits, or to the nearest whole number if that has more.
pub fn rough(value: f64) -> String {
    let magnitude = value.abs().log10().floor();
    let places = (2.0 - magnitude).clamp(0.0, 9.0);
    decimal(value, places as u32)
}

/// Reads a literal as a number. Any other literal, such as a string or a date, counts as zero.
pub fn number_or_zero(literal: &str) -> f64 {
    literal.parse().unwrap_or(0.0)
}

/// Writes `[a, b, c]`, which is an array in both SQL and TOML.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    format!("[{}]", items.join(", "))
}

/// Writes a value of a column of this kind. The `amount` of a date or a time is in seconds since
/// 1970, and that of a boolean is 0 or 1.
pub fn literal(kind: Kind, amount: f64) -> String {
    let instant = ((amount * SECOND as f64) as i64).clamp(time::INSTANTS.low, time::INSTANTS.high);
    match kind {
        Kind::Boolean => (amount != 0.0).to_string(),
        Kind::Date => format!("'{}'", Datum::Date(instant.div_euclid(DAY))),
        Kind::Timestamp => {
            let whole_second = instant - instant.rem_euclid(SECOND);
            format!("'{}'", Datum::Timestamp(whole_second))
        }
        Kind::Number(places) => decimal(amount, places),
        Kind::Text => decimal(amount, 0),
    }
}

/// Writes the shortest expression that draws one of these literals, each as often as its weight
/// says.
pub fn choice(mut options: Vec<Weighted<String>>) -> String {
    let total: f64 = options.iter().map(|option| option.weight).sum();
    options.sort_by(|a, b| {
        let by_number = number_or_zero(&a.value).total_cmp(&number_or_zero(&b.value));
        by_number.then(a.value.cmp(&b.value))
    });

    let mut values = Vec::new();
    let mut percents = Vec::new();
    for option in options {
        values.push(option.value);
        percents.push(rough(100.0 * option.weight / total));
    }

    let is_even = percents.iter().all(|percent| {
        let times_the_mean = number_or_zero(percent) * values.len() as f64 / 100.0;
        (times_the_mean - 1.0).abs() <= EVEN_TOLERANCE
    });
    let is_range = are_consecutive_integers(&values);
    match &values[..] {
        [only] => only.clone(),
        [first, .., last] if is_even && is_range => format!("uniform({first}, {last})"),
        _ if is_even => format!("choice({})", values.join(", ")),
        _ => format!("choice({}, {})", list(values), list(percents)),
    }
}

fn are_consecutive_integers(literals: &[String]) -> bool {
    let integers: Option<Vec<i64>> = literals.iter().map(|value| value.parse().ok()).collect();
    integers.is_some_and(|integers| integers.is_sorted_by(|a, b| a.checked_add(1) == Some(*b)))
}
