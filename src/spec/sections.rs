//! A scenario file, field for field, with its defaults. Its comments are those of the JSON Schema.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::advice::{Allowances, Loader, Materialization, TableKind};
use super::settings::{Arrival, Budget, PolicyFields, Prices, Service, Warehouse};
use super::source::Origin;
use super::spanned::Spanned;
use super::units::{
    Amount, AtLeastOne, Bytes, Count, Growth, KeyText, Period, Rate, Share, Text, Time, reads,
    spelling,
};
use crate::base::time::{DAY, SECOND};

/// How many times a query is simulated, unless it says otherwise.
const DEFAULT_DRAWS: u64 = 1000;
/// The most values that a parameter's list may have.
const LONGEST_LIST: u64 = 10_000;

/// The SQL expression of each column, by the column's name.
pub type Definitions = IndexMap<String, Spanned<Text>>;

/// A field that may be left out, and whose place in the file is kept if it is not.
type Optional<T> = Option<Spanned<T>>;

/// A scenario as it was written.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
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
    #[serde(default)]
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
    /// The file and the overrides that it was read from.
    #[serde(skip)]
    pub(super) origin: Origin,
}

/// The `[table]` section: what the table is, and how it is stored.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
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
    /// The columns that are computed when read. They cannot be in a key, and rule out an overwrite.
    #[serde(default)]
    pub virtual_columns: Vec<Text>,
    /// The columns of type FLOAT, which search optimization does not take.
    #[serde(default)]
    pub float_columns: Vec<Text>,
    /// How dbt writes it, if it does.
    pub dbt: Option<Materialization>,
    /// Stored bytes a row: BYTES / ROW_COUNT, from SHOW TABLES.
    pub row_bytes: Optional<Bytes>,
    /// Stored bytes a row, before a sort has written it.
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

/// The `[existing]` section: the rows that the table has when the run starts.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Existing {
    /// A Parquet file or a folder of them, whose rows are replayed in order.
    pub files: Optional<Text>,
    /// How many rows it has; with `files`, by default all of theirs.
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
    /// Its size as Snowflake shows it, in place of `row_bytes`.
    pub bytes: Optional<Bytes>,
    /// Its partitions as Snowflake counts them, in place of `partition_size`.
    pub partitions: Optional<AtLeastOne>,
}

impl Existing {
    /// The count in `rows`, or zero if that is left out.
    pub(crate) fn rows(&self) -> u64 {
        self.rows.as_ref().map_or(0, |rows| rows.0)
    }
}

/// A `[[load]]`: a feed that adds rows, once or on a schedule.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// The name that results show, and that `--set` can pick it by.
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
    /// The rows of each firing.
    pub rows: Optional<Count>,
    /// The rows of all firings together, spread by time.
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

/// A `[[query]]`: a filter that reads the table, and how often it runs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// The name that results show, and that `--set` can pick it by.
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
    #[serde(default = "count::<DEFAULT_DRAWS>")]
    pub draws: AtLeastOne,
    /// Its time apart from scanning.
    #[serde(default = "fixed_time")]
    pub fixed_time: Period,
    /// How fast each node scans; by default 6.4 GB/s.
    pub scan_rate: Option<Rate>,
    /// A derived table to read.
    pub table: Optional<Text>,
}

impl Query {
    /// Makes a query with this filter, in SQL, and with the default of every other field.
    pub fn new(filter: &str, per_day: f64) -> Self {
        Self {
            name: None,
            filter: Some(Text::from(filter).into()),
            per_day: Amount(per_day),
            params: Params::new(),
            from: None,
            until: None,
            draws: AtLeastOne(DEFAULT_DRAWS),
            fixed_time: fixed_time(),
            scan_rate: None,
            table: None,
        }
    }
}

/// An `[[update]]` or a `[[delete]]`, which runs once or on a schedule.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Statement {
    /// The name that results show, and that `--set` can pick it by.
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
    /// Each column's new value, in an update.
    #[serde(default)]
    pub set: Definitions,
    /// Whether a delete's rows come straight back, as in dbt's delete+insert.
    pub reload: Optional<bool>,
    /// The threads that write a reload.
    pub writers: Optional<AtLeastOne>,
}

/// The parameters of a filter, by name.
pub type Params = IndexMap<String, Spanned<Param>>;

/// How a `:name` in a filter gets its value each time that the filter runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Param {
    /// The SQL expression that a value is drawn from.
    pub draw: String,
    /// For a list, how many distinct values it has.
    pub count: Option<usize>,
}
reads!(
    Param,
    "a parameter",
    "\"uniform(1, 30)\", or { draw = \"item_id\", count = 500 } with a count up to 10,000",
    Param::read
);

impl Param {
    /// Reads an expression alone, or a table with a `draw` and perhaps a `count`.
    fn read(value: &toml::Value) -> Option<Self> {
        let Some(fields) = value.as_table() else {
            let draw = spelling(value)?;
            return Some(Self { draw, count: None });
        };
        if fields.keys().any(|name| name != "draw" && name != "count") {
            return None;
        }

        let draw = spelling(fields.get("draw")?)?;
        let Some(count) = fields.get("count") else {
            return Some(Self { draw, count: None });
        };
        let AtLeastOne(count) = AtLeastOne::deserialize(count.clone()).ok()?;
        (count <= LONGEST_LIST).then_some(Self {
            draw,
            count: Some(count as usize),
        })
    }
}

/// A `[[layout]]`: one way to keep the table, to be compared with the others.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Layout {
    /// The name that results show, and that `--set` can pick it by.
    pub name: Option<Text>,
    /// Automatic clustering on this key.
    pub cluster_by: Optional<KeyText>,
    /// The clustering service, in place of the table's.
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
    /// The columns that search optimization is on.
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

/// A span of time in which automatic clustering is paused.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Suspension {
    /// When it is paused.
    pub from: Spanned<Time>,
    /// When it resumes, if ever.
    pub until: Optional<Time>,
}

/// A change of the clustering key during the run.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Rekey {
    /// When the key changes.
    pub at: Spanned<Time>,
    /// The new key; none drops it.
    pub cluster_by: Optional<KeyText>,
}

/// A rewrite of the whole table, once or on a schedule.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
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
    /// The key that it sorts by. With none, it is an unsorted write.
    pub order_by: Optional<KeyText>,
    /// Files or threads that write at once.
    #[serde(default = "count::<8>")]
    pub writers: AtLeastOne,
    /// Whether a clone keeps the old rows: until the next rebuild, or for a week after the only one.
    #[serde(default)]
    pub clone: bool,
}

/// Another table that is written whole from this one's rows, on a schedule.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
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
    /// The key that it sorts by; by default, that of the table's latest sorted write.
    pub order_by: Optional<KeyText>,
    /// Files or threads that write at once.
    #[serde(default = "count::<8>")]
    pub writers: AtLeastOne,
    /// Stored bytes a row, if it has other columns than the table.
    pub row_bytes: Optional<Bytes>,
}

/// Makes the `Default` of each section what the section reads as when it is left empty.
macro_rules! default_is_empty {
    ($($section:ty),*) => {
        $(impl Default for $section {
            fn default() -> Self {
                toml::from_str("").expect("every field has a default")
            }
        })*
    };
}
default_is_empty!(Table, Existing, Load, Statement, Rebuild);

fn count<const DEFAULT: u64>() -> AtLeastOne {
    AtLeastOne(DEFAULT)
}

fn fixed_time() -> Period {
    Period::micros(SECOND)
}

fn time_travel() -> Period {
    Period::micros(DAY)
}
