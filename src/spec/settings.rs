//! The parts of a scenario that hold no SQL: the policy, the warehouse, prices and budgets.

use serde::{Deserialize, Serialize};

use super::units::{
    Amount, AtLeastOne, Count, Estimate, Interval, Period, Rate, Share, reads, spelling,
};
use crate::base::time::MINUTE;

/// The lowest `min_gain` that a scenario may give.
const LEAST_GAIN: f64 = 1.25;

/// The `[policy]` section: the reclustering service's settings, any of which may be left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PolicyFields {
    /// How often the service looks for work.
    pub tick: Option<Interval>,
    /// The time from a write until the service sees it.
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

/// A span of time with no months in it. Unlike an [`Interval`], it may be zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Delay(pub Period);
reads!(Delay, "a span of weeks or less", "\"3 minutes\"", |value| {
    Period::deserialize(value.clone())
        .ok()
        .filter(|span| span.months == 0)
        .map(Self)
});

/// A factor of at least 1.25, by which a job must narrow its partitions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Gain(pub f64);
reads!(Gain, "a factor of at least 1.25", "1.8", |value| {
    Amount::deserialize(value.clone())
        .ok()
        .filter(|gain| gain.0 >= LEAST_GAIN)
        .map(|gain| Self(gain.0))
});

/// The reclustering service's settings, with none left out. [`PolicyFields`] is how they are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServiceSettings {
    /// The microseconds from one look for work to the next.
    pub tick: i64,
    /// The microseconds from a write until the service sees it.
    pub delay: i64,
    /// The service leaves partitions alone up to this depth.
    pub depth_threshold: u64,
    /// How much narrower a job must make its partitions.
    pub min_gain: f64,
    /// The layers that the service may leave behind.
    pub leftovers: u64,
    /// The most full partitions in a job.
    pub job_size: u64,
    /// How fast the service rewrites.
    pub bytes_per_second: f64,
}

impl ServiceSettings {
    /// Replaces each setting that `fields` gives.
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

    /// Gives the settings as a scenario would write them.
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

/// The `[warehouse]` section: what queries and changes run on.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Warehouse {
    /// Each size doubles the nodes.
    pub size: WarehouseSize,
    /// The second generation costs more.
    pub generation: Generation,
    /// Whether only these queries keep it awake, so that its bill is cash.
    pub dedicated: bool,
    /// How long it stays awake when idle. Zero means that it never suspends, as in Snowflake.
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

/// The size of a warehouse, from 0 for XS to 9 for 6XL. Each size doubles the nodes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "&str")]
pub struct WarehouseSize(pub usize);

/// The name of each [`WarehouseSize`].
pub const SIZES: [&str; 10] = ["XS", "S", "M", "L", "XL", "2XL", "3XL", "4XL", "5XL", "6XL"];

reads!(
    WarehouseSize,
    "a warehouse size",
    "XS, S, M, L, XL, or 2XL to 6XL",
    WarehouseSize::read
);

impl WarehouseSize {
    /// Reads any of the ways that Snowflake spells a size, such as `XXL`, `2X-Large` and `2XL`.
    fn read(value: &toml::Value) -> Option<Self> {
        let abbreviations = [
            ("SMALL", "S"),
            ("MEDIUM", "M"),
            ("LARGE", "L"),
            ("XXX", "3X"),
            ("XX", "2X"),
        ];
        let mut name = value.as_str()?.to_uppercase().replace(['-', ' ', '_'], "");
        for (long, short) in abbreviations {
            name = name.replace(long, short);
        }
        SIZES.iter().position(|&size| size == name).map(Self)
    }
}

impl From<WarehouseSize> for &str {
    fn from(size: WarehouseSize) -> Self {
        // An edit can give any number. It is written so that reading it back refuses it.
        SIZES.get(size.0).unwrap_or(&"over 6XL")
    }
}

/// The generation of a warehouse: 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Generation(pub u8);
reads!(Generation, "a warehouse generation", "1 or 2", |value| {
    spelling(value)?
        .parse()
        .ok()
        .filter(|generation| matches!(generation, 1 | 2))
        .map(Self)
});

/// The `[prices]` section. docs/model.md gives the source of each default.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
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

/// How the `event_time` of the rows in one load follows their ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrival {
    /// Later rows have later times.
    #[default]
    Ordered,
    /// Each row has a random time in the span that the load covers.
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

/// The `[budget]` section: limits that a layout must keep to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// The most that a month may cost, once the table has settled.
    pub monthly_dollars: Option<Amount>,
    /// The greatest average depth at `end`.
    pub depth: Option<Amount>,
    /// The greatest share of the table that any query may scan, once it has settled.
    pub share_scanned: Option<Share>,
}

impl Budget {
    /// Replaces each limit that `layout` gives.
    pub(crate) fn with(self, layout: Self) -> Self {
        Self {
            monthly_dollars: layout.monthly_dollars.or(self.monthly_dollars),
            depth: layout.depth.or(self.depth),
            share_scanned: layout.share_scanned.or(self.share_scanned),
        }
    }
}
