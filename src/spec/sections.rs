//! A scenario file, field for field, with its defaults. Its comments are those of the JSON Schema.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::advice::{Allowances, Loader, Materialization, TableKind};
use super::settings::{Arrival, Budget, PolicyFields, Prices, Service, Warehouse};
use super::spanned::Spanned;
use super::units::{
    Amount, AtLeastOne, Bytes, Count, Growth, KeyText, Period, Rate, Share, Text, Time, reads,
    spelling,
};
use crate::base::time::{DAY, SECOND};

pub type Definitions = IndexMap<String, Spanned<Text>>;
type Optional<T> = Option<Spanned<T>>;

/// A scenario as it was written.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// By default, the file's stem.
    pub name: Option<Text>,
    /// Another seed draws other rows from the same distributions.
    #[serde(default)]
    pub seed: i64,
    /// When the run begins: a date or a date-time.
    pub start: Spanned<Time>,
    /// When it stops: a date, or a span after the start.
    pub end: Spanned<Time>,
    /// How the table is stored.
    #[serde(default = "no_table")]
    pub table: Spanned<Table>,
    /// Each is `name = "SQL expression"`. Only those that keys and filters use are needed.
    #[serde(default)]
    pub columns: Definitions,
    /// The table at `start`. It is free, and the same in every layout.
    pub existing: Optional<Existing>,
    /// Feeds of new rows.
    #[serde(default)]
    pub load: Vec<Spanned<Load>>,
    /// Scheduled updates.
    #[serde(default)]
    pub update: Vec<Spanned<Statement>>,
    /// Scheduled deletes.
    #[serde(default)]
    pub delete: Vec<Spanned<Statement>>,
    /// The queries that read the table.
    #[serde(default)]
    pub query: Vec<Spanned<Query>>,
    /// The ways to keep the table. The first is today's.
    #[serde(default)]
    pub layout: Vec<Spanned<Layout>>,
    /// What queries and changes run on.
    #[serde(default)]
    pub warehouse: Warehouse,
    /// Each is a number, or `{ low, mid, high }`.
    #[serde(default)]
    pub prices: Prices,
    /// The reclustering service's settings, which are assumptions.
    #[serde(default)]
    pub policy: PolicyFields,
    /// Limits that every layout must keep to.
    #[serde(default)]
    pub budget: Budget,
    /// What `advise` may propose.
    #[serde(default)]
    pub advice: Allowances,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// Its name in Snowflake, as SQL: `orders`, or `shop.sales."Orders"`.
    pub name: Option<Text>,
    /// Which statements it takes depends on this.
    #[serde(default)]
    pub kind: TableKind,
    /// Whether it has a masking, row access or other policy. If so, it is never overwritten.
    #[serde(default)]
    pub policies: bool,
    /// Those that are computed when read. They cannot be in a key, and rule out an overwrite.
    #[serde(default)]
    pub virtual_columns: Vec<Text>,
    /// Those of type FLOAT, which search optimization does not take.
    #[serde(default)]
    pub float_columns: Vec<Text>,
    /// How dbt writes it, if it does.
    pub dbt: Option<Materialization>,
    /// Stored bytes a row: BYTES / ROW_COUNT, from SHOW TABLES.
    pub row_bytes: Optional<Bytes>,
    /// The same before a sort has written it.
    pub unsorted_row_bytes: Optional<Bytes>,
    /// Stored bytes in a full partition; by default 16 MiB.
    pub partition_size: Optional<Bytes>,
    /// Raw bytes over stored bytes; by default 4.
    pub compression: Optional<Amount>,
    /// How long replaced partitions are kept before Fail-safe.
    #[serde(default = "time_travel")]
    pub time_travel: Period,
    /// A transient table has no Fail-safe.
    #[serde(default)]
    pub transient: bool,
    /// Which clustering service the table has.
    #[serde(default)]
    pub service: Service,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Existing {
    /// A Parquet file or a folder of them, whose rows are replayed in order.
    pub files: Optional<Text>,
    /// How many it has; with `files`, by default all of theirs.
    pub rows: Optional<Count>,
    /// The span of `event_time`, ending at `start`.
    pub covers: Optional<Period>,
    /// How `event_time` follows the row id.
    #[serde(default)]
    pub arrival: Arrival,
    /// The key that it was written in order of.
    pub sorted_by: Optional<KeyText>,
    /// Files or threads that write at once.
    #[serde(default = "count::<1>")]
    pub writers: AtLeastOne,
    /// Whether `sorted_by` is today's clustering key, and is paid for.
    #[serde(default)]
    pub clustered: bool,
    /// As Snowflake shows it, in place of `row_bytes`.
    pub bytes: Optional<Bytes>,
    /// As Snowflake shows it, in place of `partition_size`.
    pub partitions: Optional<AtLeastOne>,
}

impl Existing {
    pub fn rows(&self) -> u64 {
        self.rows.as_ref().map_or(0, |rows| rows.get_ref().0)
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// As shown in results, and as `--set` can name it.
    pub name: Option<Text>,
    /// When it happens, once.
    pub at: Optional<Time>,
    /// How often it happens. It first does one `every` after `from`.
    pub every: Optional<Period>,
    /// When the schedule begins; by default `start`.
    pub from: Optional<Time>,
    /// When the schedule stops; by default `end`.
    pub until: Optional<Time>,
    /// Parquet files to replay in order: one a firing, unless rows are given.
    pub files: Optional<Text>,
    /// For each firing.
    pub rows: Optional<Count>,
    /// For all firings, spread by time.
    pub total_rows: Optional<Count>,
    /// The span of `event_time` in one load; by default `every`.
    pub covers: Optional<Period>,
    /// Moves that window back, for late data or a backfill.
    #[serde(default)]
    pub lag: Period,
    /// How `event_time` follows the row id.
    #[serde(default)]
    pub arrival: Arrival,
    /// Files or threads that write at once.
    #[serde(default = "count::<1>")]
    pub writers: AtLeastOne,
    /// What writes its rows. COPY and Snowpipe cannot sort them without a staging table.
    pub via: Option<Loader>,
    /// 0.3 is 30% more rows each year.
    #[serde(default)]
    pub yearly_growth: Growth,
    /// Other expressions for this feed's rows.
    #[serde(default)]
    pub columns: Definitions,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// As shown in results, and as `--set` can name it.
    pub name: Option<Text>,
    /// Its filter, in which `:name` is a parameter.
    #[serde(rename = "where")]
    pub filter: Optional<Text>,
    /// How often it runs.
    pub per_day: Amount,
    /// How each parameter is drawn; by default from a random live row.
    #[serde(default)]
    pub params: Params,
    /// When it is first asked.
    pub from: Optional<Time>,
    /// When it is last asked.
    pub until: Optional<Time>,
    /// How many times it is simulated.
    #[serde(default = "count::<1000>")]
    pub draws: AtLeastOne,
    /// Its time apart from scanning.
    #[serde(default = "fixed_time")]
    pub fixed_time: Period,
    /// For each node; by default 6.4 GB/s.
    pub scan_rate: Option<Rate>,
    /// A derived table to read.
    pub table: Optional<Text>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Statement {
    /// As shown in results, and as `--set` can name it.
    pub name: Option<Text>,
    /// When it happens, once.
    pub at: Optional<Time>,
    /// How often it happens. It first does one `every` after `from`.
    pub every: Optional<Period>,
    /// When the schedule begins; by default `start`.
    pub from: Optional<Time>,
    /// When the schedule stops; by default `end`.
    pub until: Optional<Time>,
    /// The rows that it may hit.
    #[serde(rename = "where")]
    pub filter: Optional<Text>,
    /// How each parameter is drawn.
    #[serde(default)]
    pub params: Params,
    /// The share of matching rows that it hits.
    pub fraction: Optional<Share>,
    /// How many rows it is expected to hit.
    pub rows: Optional<Count>,
    /// The filter that prunes its scan; `"true"` for a join that cannot.
    pub scan: Optional<Text>,
    /// How many touched partitions are rewritten together.
    #[serde(default = "count::<2>")]
    pub mixing: AtLeastOne,
    /// Of an update: each column's new value.
    #[serde(default)]
    pub set: Definitions,
    /// Of a delete: the rows come straight back, as in dbt's delete+insert.
    pub reload: Optional<bool>,
    /// Of a reload: the threads that write it.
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
        None => Some(Self {
            draw: spelling(value)?,
            count: None
        }),
        Some(list) => {
            let count = AtLeastOne::deserialize(list.get("count")?.clone())
                .ok()
                .filter(|count| count.0 <= 10_000 && list.len() == 2)?;
            Some(Self {
                draw: spelling(list.get("draw")?)?,
                count: Some(count.0 as usize),
            })
        }
    }
);

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Layout {
    /// As shown in results, and as `--set` can name it.
    pub name: Option<Text>,
    /// Automatic clustering on this key.
    pub cluster_by: Optional<KeyText>,
    /// In place of the table's.
    pub service: Option<Service>,
    /// When clustering is paused.
    pub suspend: Vec<Spanned<Suspension>>,
    /// Adds, changes or drops the key during the run.
    pub rekey: Vec<Rekey>,
    /// Each load is sorted by this key.
    pub sort_on_load: Optional<KeyText>,
    /// Holds loads, and commits them together this often.
    pub batch_loads: Optional<Period>,
    /// A full refresh, or one INSERT OVERWRITE.
    pub rebuild: Optional<Rebuild>,
    /// The columns that it is on.
    pub search_optimization: Vec<Spanned<Text>>,
    /// Copies, hot tables and downstream models.
    pub derived: Vec<Spanned<Derived>>,
    /// The key that depth is reported on.
    pub measure: Optional<KeyText>,
    /// Overrides of `[policy]`.
    pub policy: PolicyFields,
    /// Overrides of `[budget]`.
    pub budget: Budget,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Suspension {
    /// When it is paused.
    pub from: Spanned<Time>,
    /// When it resumes, if ever.
    pub until: Optional<Time>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Rekey {
    /// When.
    pub at: Spanned<Time>,
    /// The new key; none drops it.
    pub cluster_by: Optional<KeyText>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Rebuild {
    /// When it happens, once.
    pub at: Optional<Time>,
    /// How often it happens. It first does one `every` after `from`.
    pub every: Optional<Period>,
    /// When the schedule begins; by default `start`.
    pub from: Optional<Time>,
    /// When the schedule stops; by default `end`.
    pub until: Optional<Time>,
    /// With none, it is an unsorted write.
    pub order_by: Optional<KeyText>,
    /// Files or threads that write at once.
    #[serde(default = "count::<8>")]
    pub writers: AtLeastOne,
    /// Whether a clone keeps the old rows: until the next rebuild, or for a week after the only one.
    #[serde(default)]
    pub clone: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Derived {
    /// What a query's `table` names.
    pub name: Text,
    /// The rows that it holds.
    #[serde(rename = "where")]
    pub filter: Optional<Text>,
    /// How often it is rebuilt.
    pub every: Spanned<Period>,
    /// By default, the key of the table's latest sorted write.
    pub order_by: Optional<KeyText>,
    /// Files or threads that write at once.
    #[serde(default = "count::<8>")]
    pub writers: AtLeastOne,
    /// If it has other columns than the table.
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
