//! A scenario file, field for field, with its defaults. docs/scenarios.md describes each.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::units::{
    Amount, AtLeastOne, Bytes, Count, Estimate, Growth, Interval, KeyText, Period, Rate, Text,
    Time, reads, spelling,
};
use crate::time::{MINUTE, SECOND};

/// Fields of the format that are refused, because nothing simulates them yet.
pub const NOT_BUILT: &[&str] = &[
    "update",
    "delete",
    "table.time_travel",
    "table.transient",
    "query.table",
    "layout.suspend",
    "layout.rekey",
    "layout.sort_on_load",
    "layout.batch_loads",
    "layout.rebuild",
    "layout.search_optimization",
    "layout.derived",
    "warehouse.dedicated",
    "warehouse.auto_suspend",
    "prices.storage_tb_month",
    "prices.sorted_write_tb",
    "prices.search_billion_values",
    "prices.search_bytes_value",
];

pub type Definitions = IndexMap<String, Spanned<Text>>;
type Optional<T> = Option<Spanned<T>>;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub name: Option<Text>,
    #[serde(default)]
    pub seed: i64,
    pub start: Spanned<Time>,
    pub end: Spanned<Time>,
    pub table: Optional<Table>,
    #[serde(default)]
    pub columns: Definitions,
    pub existing: Optional<Existing>,
    #[serde(default)]
    pub load: Vec<Spanned<Load>>,
    #[serde(default)]
    pub query: Vec<Spanned<Query>>,
    #[serde(default)]
    pub layout: Vec<Spanned<Layout>>,
    #[serde(default)]
    pub warehouse: Warehouse,
    #[serde(default)]
    pub prices: Prices,
    #[serde(default)]
    pub policy: PolicyFields,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub name: Option<Text>,
    pub row_bytes: Optional<Bytes>,
    pub partition_size: Optional<Bytes>,
    pub compression: Optional<Amount>,
    #[serde(default)]
    pub service: Service,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Existing {
    pub rows: Spanned<Count>,
    pub covers: Optional<Period>,
    #[serde(default)]
    pub arrival: Arrival,
    pub sorted_by: Optional<KeyText>,
    #[serde(default = "one")]
    pub writers: AtLeastOne,
    #[serde(default)]
    pub clustered: bool,
    pub bytes: Optional<Bytes>,
    pub partitions: Optional<AtLeastOne>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Load {
    pub name: Option<Text>,
    pub at: Optional<Time>,
    pub every: Optional<Period>,
    pub from: Optional<Time>,
    pub until: Optional<Time>,
    pub rows: Optional<Count>,
    pub total_rows: Optional<Count>,
    pub covers: Optional<Period>,
    #[serde(default)]
    pub lag: Period,
    #[serde(default)]
    pub arrival: Arrival,
    #[serde(default = "one")]
    pub writers: AtLeastOne,
    #[serde(default)]
    pub yearly_growth: Growth,
    #[serde(default)]
    pub columns: Definitions,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    pub name: Option<Text>,
    #[serde(rename = "where")]
    pub filter: Optional<Text>,
    pub per_day: Amount,
    #[serde(default)]
    pub params: IndexMap<String, Spanned<Param>>,
    pub from: Optional<Time>,
    pub until: Optional<Time>,
    #[serde(default = "draws")]
    pub draws: AtLeastOne,
    #[serde(default = "fixed_time")]
    pub fixed_time: Period,
    #[serde(default = "scan_rate")]
    pub scan_rate: Rate,
}

#[derive(Clone, Debug, Serialize)]
pub struct Param(pub String);
reads!(
    Param,
    "a SQL expression (lists of draws are not built yet)",
    "\"uniform(1, 30)\"",
    |value| spelling(value).map(Self)
);

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub name: Option<Text>,
    pub cluster_by: Optional<KeyText>,
    pub service: Option<Service>,
    pub measure: Optional<KeyText>,
    #[serde(default)]
    pub policy: PolicyFields,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyFields {
    pub tick: Option<Interval>,
    pub depth_threshold: Option<AtLeastOne>,
    pub job_size: Option<AtLeastOne>,
    pub max_rate: Option<Rate>,
}

/// The reclustering service's settings.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub tick: i64,
    pub depth_threshold: u64,
    pub job_size: u64,
    pub bytes_per_second: f64,
}

impl Default for Policy {
    fn default() -> Self {
        Self { tick: MINUTE, depth_threshold: 7, job_size: 512, bytes_per_second: 475e9 / 3600.0 }
    }
}

impl Policy {
    pub fn with(self, fields: PolicyFields) -> Self {
        Self {
            tick: fields.tick.map_or(self.tick, |tick| tick.0),
            depth_threshold: fields.depth_threshold.map_or(self.depth_threshold, |depth| depth.0),
            job_size: fields.job_size.map_or(self.job_size, |size| size.0),
            bytes_per_second: fields
                .max_rate
                .map_or(self.bytes_per_second, |rate| rate.bytes_per_second),
        }
    }

    pub fn fields(self) -> PolicyFields {
        PolicyFields {
            tick: Some(Interval(self.tick)),
            depth_threshold: Some(AtLeastOne(self.depth_threshold)),
            job_size: Some(AtLeastOne(self.job_size)),
            max_rate: Some(Rate { bytes_per_second: self.bytes_per_second }),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Warehouse {
    pub size: WarehouseSize,
    pub generation: Generation,
}

impl Default for Warehouse {
    fn default() -> Self {
        Self { size: WarehouseSize(3), generation: Generation(1) }
    }
}

/// An index into [`SIZES`]. Each size doubles the nodes.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(into = "&str")]
pub struct WarehouseSize(pub usize);

const SIZES: [&str; 10] = ["XS", "S", "M", "L", "XL", "2XL", "3XL", "4XL", "5XL", "6XL"];

reads!(WarehouseSize, "a warehouse size", "XS, S, M, L, XL, or 2XL to 6XL", |value| {
    let name = value.as_str()?.to_uppercase().replace(['-', ' ', '_'], "");
    let short = [("SMALL", "S"), ("MEDIUM", "M"), ("LARGE", "L"), ("XXX", "3X"), ("XX", "2X")];
    let name = short.iter().fold(name, |name, (long, short)| name.replace(long, short));
    SIZES.iter().position(|&size| size == name).map(Self)
});

impl From<WarehouseSize> for &str {
    fn from(size: WarehouseSize) -> Self {
        SIZES[size.0]
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Generation(pub u8);
reads!(Generation, "a warehouse generation", "1 or 2", |value| {
    spelling(value)?.parse().ok().filter(|generation| matches!(generation, 1 | 2)).map(Self)
});

/// docs/model.md gives the source of each default.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Prices {
    pub credit: Estimate,
    pub classic_tb: Estimate,
    pub optima_gb: Estimate,
    pub plain_write_tb: Estimate,
}

impl Default for Prices {
    fn default() -> Self {
        let range = |low, mid, high| Estimate { low, mid, high };
        Self {
            credit: range(2.0, 3.0, 6.0),
            classic_tb: range(16.0, 20.0, 36.0),
            optima_gb: range(0.007, 0.007, 0.007),
            plain_write_tb: range(2.0, 3.4, 7.0),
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
reads!(Service, "a service", "\"optima\" or \"classic\"", |value| match value
    .as_str()?
    .to_lowercase()
    .as_str()
{
    "optima" => Some(Self::Optima),
    "classic" => Some(Self::Classic),
    _ => None,
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrival {
    #[default]
    Ordered,
    Shuffled,
}
reads!(Arrival, "an arrival order", "\"ordered\" or \"shuffled\"", |value| match value
    .as_str()?
    .to_lowercase()
    .as_str()
{
    "ordered" => Some(Self::Ordered),
    "shuffled" => Some(Self::Shuffled),
    _ => None,
});

fn one() -> AtLeastOne {
    AtLeastOne(1)
}

fn draws() -> AtLeastOne {
    AtLeastOne(1000)
}

fn fixed_time() -> Period {
    Period::micros(SECOND)
}

fn scan_rate() -> Rate {
    Rate { bytes_per_second: 6.4e9 }
}
