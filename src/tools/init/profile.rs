//! A profile: the statistics of a table's columns, as a sample of its rows shows them.
//!
//! It comes from the result of the profiling query ([`super::profile_file`]), or from a file of
//! rows ([`super::sampled`]). An *amount* is a value as a float: a number as it is, a time in
//! seconds since 1970, and a boolean as 0 or 1.

use std::ops::Range;

use indexmap::IndexMap;

use crate::expr::sql::{ColumnName, fold_name};
use crate::input::{Kind, TableName};

/// The most rows that Snowflake samples by number.
pub const SAMPLE_ROWS: u64 = 1_000_000;
/// A profile lists at most this many frequent values of a column.
pub const MOST_FREQUENT: usize = 100;
/// A frequent value occurs at least this often, so that it is not one person's.
pub const LEAST_REPEATS: usize = 5;
/// A frequent value is in at least one row of so many.
pub const RAREST: usize = 1000;
/// Of the least and the greatest string, this many characters are kept.
pub const START_LENGTH: usize = 12;
/// A column with a word in its name that starts with one of these holds the time of loading.
const LOAD_TIME_SIGNS: [&str; 6] = ["load_", "loaded", "insert", "ingest", "synced", "extracted"];

/// The shares of the rows at which quantiles are taken: each percent, and more finely in the tails,
/// since a partition's bounds are its extremes.
pub fn fractions() -> Vec<f64> {
    const PARTS: i32 = 100_000;
    let low_tail = [0, 1, 10, 100, 300];
    let percents = (1..100).map(|percent| percent * PARTS / 100);
    let high_tail = low_tail.into_iter().rev().map(|parts| PARTS - parts);

    let all = low_tail.into_iter().chain(percents).chain(high_tail);
    all.map(|parts| f64::from(parts) / f64::from(PARTS))
        .collect()
}

/// What was measured of a table. The default has no columns, and stands for no profile.
#[derive(Default)]
pub struct Profile {
    /// The rows of the whole table, if that is known.
    pub rows: Option<u64>,
    /// The rows of the file or the table that the sample was drawn from.
    pub rows_seen: u64,
    /// The rows that the statistics are of.
    pub sampled: f64,
    pub table: Option<TableName>,
    /// The bytes of a row in a Parquet sample.
    pub row_bytes: Option<f64>,
    /// What the order of arrival was taken from: a column's folded name, or a phrase.
    pub order: String,
    /// The column that tells when each row arrived, if one does.
    pub clock: Option<String>,
    /// The statistics of each column, by its folded name.
    pub columns: IndexMap<String, Stats>,
    /// The columns' names as the file spells them.
    pub spellings: Vec<ColumnName>,
}

/// The statistics of one column. Each list of floats has a quantile for each of [`fractions`], or
/// is empty where it does not apply.
pub struct Stats {
    pub kind: Kind,
    /// How many of the sampled rows are not NULL.
    pub present: f64,
    /// How many distinct values those rows have.
    pub distinct: f64,
    /// How many values were seen exactly once.
    pub once: f64,
    /// How many values were seen exactly twice.
    pub twice: f64,
    /// The correlation between a row's rank by value and its rank by arrival.
    pub correlation: f64,
    /// The amounts of its values. A column of strings has none.
    pub quantiles: Vec<f64>,
    /// A row's rank by value less its rank by arrival, as a share of the rows.
    pub displacement: Vec<f64>,
    /// The other time column that this one was measured against.
    pub leader: Option<String>,
    /// How far it is after `leader`: in days if it is a date, and else in seconds.
    pub lag: Vec<f64>,
    pub frequent: Vec<Frequent>,
    /// The column whose order the frequent values were seen in, if not that of arrival.
    pub axis: Option<String>,
    /// What is known of its strings at the low extreme, and at the high one.
    pub string_ends: [StringEnd; 2],
}

/// One extreme of a column of strings.
#[derive(Default)]
pub struct StringEnd {
    /// The first characters of the least string, or of the greatest.
    pub start: String,
    /// The length of the shortest string, or of the longest.
    pub length: f64,
}

/// A value that many rows share.
pub struct Frequent {
    /// The value, unless it is a string.
    pub amount: f64,
    /// The value, if it is a string.
    pub label: String,
    /// Its share of the rows that are not NULL.
    pub share: f64,
    /// Where it first and last occurs, as shares of those rows.
    pub span: Range<f64>,
}

impl Stats {
    /// The statistics of a column of which nothing has been counted yet.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            present: 0.0,
            distinct: 0.0,
            once: 0.0,
            twice: 0.0,
            correlation: 0.0,
            quantiles: Vec::new(),
            displacement: Vec::new(),
            leader: None,
            lag: Vec::new(),
            frequent: Vec::new(),
            axis: None,
            string_ends: Default::default(),
        }
    }
}

/// The first of these time columns whose name says that it holds the time of loading.
pub fn load_time<'a>(mut time_columns: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    time_columns.find(|name| {
        let words = format!("_{}", fold_name(name));
        LOAD_TIME_SIGNS
            .iter()
            .any(|sign| words.contains(&format!("_{sign}")))
    })
}
