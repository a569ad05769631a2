//! A scenario file, field for field, with its defaults. docs/scenarios.md describes each.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::settings::{Arrival, Budget, PolicyFields, Prices, Service, Warehouse};
use super::units::{
    Amount, AtLeastOne, Bytes, Count, Growth, KeyText, Period, Rate, Share, Text, Time, reads,
    spelling,
};
use crate::time::{DAY, SECOND};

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
    #[serde(default = "no_table")]
    pub table: Spanned<Table>,
    #[serde(default)]
    pub columns: Definitions,
    pub existing: Optional<Existing>,
    #[serde(default)]
    pub load: Vec<Spanned<Load>>,
    #[serde(default)]
    pub update: Vec<Spanned<Statement>>,
    #[serde(default)]
    pub delete: Vec<Spanned<Statement>>,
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
    #[serde(default)]
    pub budget: Budget,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub name: Option<Text>,
    pub row_bytes: Optional<Bytes>,
    pub unsorted_row_bytes: Optional<Bytes>,
    pub partition_size: Optional<Bytes>,
    pub compression: Optional<Amount>,
    #[serde(default = "time_travel")]
    pub time_travel: Period,
    #[serde(default)]
    pub transient: bool,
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
    #[serde(default = "count::<1>")]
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
    #[serde(default = "count::<1>")]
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
    pub params: Params,
    pub from: Optional<Time>,
    pub until: Optional<Time>,
    #[serde(default = "count::<1000>")]
    pub draws: AtLeastOne,
    #[serde(default = "fixed_time")]
    pub fixed_time: Period,
    pub scan_rate: Option<Rate>,
    pub table: Optional<Text>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    pub name: Option<Text>,
    pub at: Optional<Time>,
    pub every: Optional<Period>,
    pub from: Optional<Time>,
    pub until: Optional<Time>,
    #[serde(rename = "where")]
    pub filter: Optional<Text>,
    #[serde(default)]
    pub params: Params,
    pub fraction: Optional<Share>,
    pub rows: Optional<Count>,
    pub scan: Optional<Text>,
    #[serde(default = "count::<2>")]
    pub mixing: AtLeastOne,
    /// Only an update has this, and only a delete has the next two.
    #[serde(default)]
    pub set: Definitions,
    pub reload: Optional<bool>,
    pub writers: Optional<AtLeastOne>,
}

pub type Params = IndexMap<String, Spanned<Param>>;

/// An expression, and for a list, how many distinct values of it to draw.
#[derive(Clone, Debug, Serialize)]
pub struct Param {
    pub draw: String,
    pub count: Option<usize>,
}
reads!(
    Param,
    "a parameter",
    "\"uniform(1, 30)\", or { draw = \"item_id\", count = 500 } with a count up to 10,000",
    |value| match value.as_table() {
        None => Some(Self { draw: spelling(value)?, count: None }),
        Some(list) => {
            let count = AtLeastOne::deserialize(list.get("count")?.clone())
                .ok()
                .filter(|count| count.0 <= 10_000 && list.len() == 2)?;
            Some(Self { draw: spelling(list.get("draw")?)?, count: Some(count.0 as usize) })
        }
    }
);

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Layout {
    pub name: Option<Text>,
    pub cluster_by: Optional<KeyText>,
    pub service: Option<Service>,
    pub suspend: Vec<Spanned<Suspension>>,
    pub rekey: Vec<Rekey>,
    pub sort_on_load: Optional<KeyText>,
    pub batch_loads: Optional<Period>,
    pub rebuild: Optional<Rebuild>,
    pub search_optimization: Vec<Spanned<Text>>,
    pub derived: Vec<Spanned<Derived>>,
    pub measure: Optional<KeyText>,
    pub policy: PolicyFields,
    pub budget: Budget,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Suspension {
    pub from: Spanned<Time>,
    pub until: Optional<Time>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Rekey {
    pub at: Spanned<Time>,
    pub cluster_by: Optional<KeyText>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Rebuild {
    pub at: Optional<Time>,
    pub every: Optional<Period>,
    pub from: Optional<Time>,
    pub until: Optional<Time>,
    pub order_by: Optional<KeyText>,
    #[serde(default = "count::<8>")]
    pub writers: AtLeastOne,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Derived {
    pub name: Text,
    #[serde(rename = "where")]
    pub filter: Optional<Text>,
    pub every: Spanned<Period>,
    pub order_by: Optional<KeyText>,
    #[serde(default = "count::<8>")]
    pub writers: AtLeastOne,
    pub row_bytes: Optional<Bytes>,
}

fn count<const DEFAULT: u64>() -> AtLeastOne {
    AtLeastOne(DEFAULT)
}

fn no_table() -> Spanned<Table> {
    Spanned::new(0..0, toml::from_str("").expect("every field has a default"))
}

fn fixed_time() -> Period {
    Period::micros(SECOND)
}

fn time_travel() -> Period {
    Period::micros(DAY)
}
