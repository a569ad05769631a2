//! The parts of a scenario that hold no SQL: the policy, the warehouse, prices and budgets.

use serde::{Deserialize, Serialize};

use super::units::{
    Amount, AtLeastOne, Count, Estimate, Interval, Period, Rate, Share, reads, spelling,
};
use crate::base::time::MINUTE;

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PolicyFields {
    /// How often the service looks for work.
    pub tick: Option<Interval>,
    /// From a write until the service sees it.
    pub delay: Option<Delay>,
    /// It leaves partitions alone up to this depth.
    pub depth_threshold: Option<AtLeastOne>,
    /// How much narrower a job must make its partitions.
    pub min_gain: Option<Gain>,
    /// The layers that it may leave behind.
    pub leftovers: Option<Count>,
    /// The most full partitions in a job.
    pub job_size: Option<AtLeastOne>,
    /// How fast it rewrites.
    pub max_rate: Option<Rate>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(transparent)]
pub struct Delay(Period);
reads!(Delay, "a span of weeks or less", "\"3 minutes\"", |value| {
    Period::deserialize(value.clone())
        .ok()
        .filter(|span| span.months == 0)
        .map(Self)
});

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gain(f64);
reads!(Gain, "a factor of at least 1.25", "1.8", |value| {
    Amount::deserialize(value.clone())
        .ok()
        .filter(|gain| gain.0 >= 1.25)
        .map(|gain| Self(gain.0))
});

/// The reclustering service's settings.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub tick: i64,
    pub delay: i64,
    pub depth_threshold: u64,
    pub min_gain: f64,
    pub leftovers: u64,
    pub job_size: u64,
    pub bytes_per_second: f64,
}

impl Policy {
    /// docs/validation.md says what each was fitted to.
    pub const DEFAULT: Self = Self {
        tick: MINUTE,
        delay: 3 * MINUTE,
        depth_threshold: 6,
        min_gain: 1.8,
        leftovers: 2,
        job_size: 400,
        bytes_per_second: 475e9 / 3600.0,
    };

    pub fn with(self, fields: PolicyFields) -> Self {
        Self {
            tick: fields.tick.map_or(self.tick, |tick| tick.0),
            delay: fields.delay.map_or(self.delay, |delay| delay.0.micros),
            depth_threshold: fields
                .depth_threshold
                .map_or(self.depth_threshold, |depth| depth.0),
            min_gain: fields.min_gain.map_or(self.min_gain, |gain| gain.0),
            leftovers: fields.leftovers.map_or(self.leftovers, |layers| layers.0),
            job_size: fields.job_size.map_or(self.job_size, |size| size.0),
            bytes_per_second: fields
                .max_rate
                .map_or(self.bytes_per_second, |rate| rate.bytes_per_second),
        }
    }

    pub fn fields(self) -> PolicyFields {
        PolicyFields {
            tick: Some(Interval(self.tick)),
            delay: Some(Delay(Period::micros(self.delay))),
            depth_threshold: Some(AtLeastOne(self.depth_threshold)),
            min_gain: Some(Gain(self.min_gain)),
            leftovers: Some(Count(self.leftovers)),
            job_size: Some(AtLeastOne(self.job_size)),
            max_rate: Some(Rate {
                bytes_per_second: self.bytes_per_second,
            }),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Warehouse {
    /// Each size doubles the nodes.
    pub size: WarehouseSize,
    /// The second costs more.
    pub generation: Generation,
    /// Whether only these queries keep it awake, so that its bill is cash.
    pub dedicated: bool,
    /// Zero means never, as in Snowflake.
    pub auto_suspend: Period,
}

impl Default for Warehouse {
    fn default() -> Self {
        Self {
            size: WarehouseSize(3),
            generation: Generation(1),
            dedicated: false,
            auto_suspend: Period::micros(10 * MINUTE),
        }
    }
}

/// An index into [`SIZES`]. Each size doubles the nodes.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "&str")]
pub struct WarehouseSize(pub usize);

pub const SIZES: [&str; 10] = ["XS", "S", "M", "L", "XL", "2XL", "3XL", "4XL", "5XL", "6XL"];

reads!(
    WarehouseSize,
    "a warehouse size",
    "XS, S, M, L, XL, or 2XL to 6XL",
    |value| {
        let name = value.as_str()?.to_uppercase().replace(['-', ' ', '_'], "");
        let short = [
            ("SMALL", "S"),
            ("MEDIUM", "M"),
            ("LARGE", "L"),
            ("XXX", "3X"),
            ("XX", "2X"),
        ];
        let name = short
            .iter()
            .fold(name, |name, (long, short)| name.replace(long, short));
        SIZES.iter().position(|&size| size == name).map(Self)
    }
);

impl From<WarehouseSize> for &str {
    fn from(size: WarehouseSize) -> Self {
        SIZES[size.0]
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Generation(pub u8);
reads!(Generation, "a warehouse generation", "1 or 2", |value| {
    spelling(value)?
        .parse()
        .ok()
        .filter(|generation| matches!(generation, 1 | 2))
        .map(Self)
});

/// docs/model.md gives the source of each default.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Prices {
    /// Dollars a credit.
    pub credit: Estimate,
    /// Dollars for a TB and a month.
    pub storage_tb_month: Estimate,
    /// Credits for a TB that Classic rewrites.
    pub classic_tb: Estimate,
    /// Credits for an uncompressed GB that Optima bills.
    pub optima_gb: Estimate,
    /// Credits for a TB that is sorted and written.
    pub sorted_write_tb: Estimate,
    /// Credits for a TB that is written.
    pub plain_write_tb: Estimate,
    /// Credits for an uncompressed GB that Snowpipe loads.
    pub snowpipe_gb: Estimate,
    /// Credits for a billion values that search optimization takes in.
    pub search_billion_values: Estimate,
    /// Bytes that it stores for each value.
    pub search_bytes_value: Estimate,
}

impl Default for Prices {
    fn default() -> Self {
        let range = |low, mid, high| Estimate { low, mid, high };
        Self {
            credit: range(2.0, 3.0, 6.0),
            storage_tb_month: range(23.0, 23.0, 23.0),
            classic_tb: range(16.0, 20.0, 36.0),
            optima_gb: range(0.007, 0.007, 0.007),
            sorted_write_tb: range(4.0, 5.7, 12.0),
            plain_write_tb: range(2.0, 3.4, 7.0),
            snowpipe_gb: range(0.0037, 0.0037, 0.0037),
            search_billion_values: range(0.07, 0.12, 0.17),
            search_bytes_value: range(1.5, 3.0, 5.6),
        }
    }
}

/// Which of Snowflake's automatic clustering services keeps a table in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    /// Bills a row once, when it is first rewritten.
    #[default]
    Optima,
    /// Bills every rewrite, and sees only the first five bytes of a string.
    Classic,
}
reads!(
    Service,
    "a service",
    "\"optima\" or \"classic\"",
    |value| match value.as_str()?.to_lowercase().as_str() {
        "optima" => Some(Self::Optima),
        "classic" => Some(Self::Classic),
        _ => None,
    }
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrival {
    #[default]
    Ordered,
    Shuffled,
}
reads!(
    Arrival,
    "an arrival order",
    "\"ordered\" or \"shuffled\"",
    |value| match value.as_str()?.to_lowercase().as_str() {
        "ordered" => Some(Self::Ordered),
        "shuffled" => Some(Self::Shuffled),
        _ => None,
    }
);

/// Limits that a layout must keep to.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// Once settled.
    pub monthly_dollars: Option<Amount>,
    /// At `end`.
    pub depth: Option<Amount>,
    /// Of any query, once settled.
    pub share_scanned: Option<Share>,
}

impl Budget {
    pub fn with(self, own: Self) -> Self {
        Self {
            monthly_dollars: own.monthly_dollars.or(self.monthly_dollars),
            depth: own.depth.or(self.depth),
            share_scanned: own.share_scanned.or(self.share_scanned),
        }
    }
}
