//! Rates: the prices and speeds that are only known to lie in a range.

use super::tariff_of;
use crate::base::text::speed;
use crate::plan::Plan;
use crate::spec::Estimate;

/// One value for each rate. All but `scan_rate` are the fields of a scenario's `[prices]`, which
/// describes them. A rate that the scenario's tariff does not list is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rates {
    /// The bytes that one node scans in a second.
    pub scan_rate: f64,
    /// The dollars that a credit costs.
    pub credit: f64,
    pub storage_tb_month: f64,
    pub classic_tb: f64,
    pub optima_gb: f64,
    pub sorted_write_tb: f64,
    pub plain_write_tb: f64,
    pub snowpipe_gb: f64,
    pub search_billion_values: f64,
    pub search_bytes_value: f64,
}

/// What a rate counts. A report lists rates that matter equally in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RateUnit {
    BytesPerSecond,
    Dollars,
    Credits,
    Bytes,
}

/// A rate that a tariff reads, and the range that it lies in.
#[derive(Clone, Copy, Debug)]
pub struct UncertainRate {
    /// Its name in a scenario, such as `prices.credit`.
    pub setting: &'static str,
    /// Its name in a report.
    pub description: &'static str,
    pub unit: RateUnit,
    /// The `low` end is the one that makes things cheap, so for a speed it is the greater.
    pub range: Estimate,
    /// Finds the field that holds its value.
    pub field: fn(&mut Rates) -> &mut f64,
}

impl UncertainRate {
    /// Writes a value of this rate for a report.
    pub fn show(&self, value: f64) -> String {
        if self.unit == RateUnit::BytesPerSecond {
            speed(value)
        } else {
            value.to_string()
        }
    }
}

/// The middle rates, with one of them moved to an end of its range.
#[derive(Clone, Copy, Debug)]
pub struct MovedRate {
    /// The name of the rate that was moved.
    pub setting: &'static str,
    /// The value that it was moved to.
    pub value: f64,
    pub rates: Rates,
}

impl Rates {
    /// Gives each rate the value that `pick` takes from its range.
    pub fn picked(plan: &Plan, pick: fn(Estimate) -> f64) -> Self {
        let mut rates = Self::default();
        for rate in tariff_of(plan).uncertain_rates(plan) {
            rates = rates.with(&rate, pick(rate.range));
        }
        rates
    }

    /// Gives each rate its usual value.
    pub fn middle(plan: &Plan) -> Self {
        Self::picked(plan, |range| range.mid)
    }

    /// Changes the value of one rate.
    pub fn with(mut self, rate: &UncertainRate, value: f64) -> Self {
        *(rate.field)(&mut self) = value;
        self
    }

    /// Lists every way of moving one rate from the middle of its range to an end.
    pub fn variations(plan: &Plan) -> Vec<MovedRate> {
        let middle = Self::middle(plan);
        let mut variations = Vec::new();
        for rate in tariff_of(plan).uncertain_rates(plan) {
            for value in [rate.range.low, rate.range.high] {
                if value != rate.range.mid {
                    variations.push(MovedRate {
                        setting: rate.setting,
                        value,
                        rates: middle.with(&rate, value),
                    });
                }
            }
        }
        variations
    }
}
