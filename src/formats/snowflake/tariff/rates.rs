//! The rates that Snowflake's prices are worked out from.

use crate::formats::tariff::{RateUnit, UncertainRate};
use crate::plan::Plan;
use crate::spec::Estimate;

/// The bytes that one node scans in a second, from the cheapest case to the dearest. docs/model.md
/// gives the source.
const SCAN_RATE: Estimate = Estimate {
    low: 26e9,
    mid: 6.4e9,
    high: 1.6e9,
};

/// Lists the rates, with the ranges that the scenario gives them.
pub fn uncertain_rates(plan: &Plan) -> Vec<UncertainRate> {
    // Describes the rate that has this name both in `[prices]` and in `Rates`.
    macro_rules! price {
        ($name:ident, $unit:ident, $description:literal) => {
            UncertainRate {
                setting: concat!("prices.", stringify!($name)),
                description: $description,
                unit: RateUnit::$unit,
                range: plan.spec.prices.$name,
                field: |rates| &mut rates.$name,
            }
        };
    }

    vec![
        UncertainRate {
            setting: "scan_rate",
            description: "Scan speed of a node",
            unit: RateUnit::BytesPerSecond,
            range: SCAN_RATE,
            field: |rates| &mut rates.scan_rate,
        },
        price!(classic_tb, Credits, "Credits to recluster a TB"),
        price!(optima_gb, Credits, "Credits to cluster a raw GB"),
        price!(sorted_write_tb, Credits, "Credits to write a TB sorted"),
        price!(plain_write_tb, Credits, "Credits to write a TB unsorted"),
        price!(
            snowpipe_gb,
            Credits,
            "Credits for Snowpipe to load a raw GB"
        ),
        price!(
            search_billion_values,
            Credits,
            "Credits to index a billion values"
        ),
        price!(search_bytes_value, Bytes, "Bytes to index a value"),
        price!(credit, Dollars, "Dollars a credit"),
        price!(
            storage_tb_month,
            Dollars,
            "Dollars to store a TB for a month"
        ),
    ]
}
