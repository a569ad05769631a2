//! Reads `TABLE_DML_HISTORY`: how many rows are added, updated and removed, and how often.

use std::collections::BTreeMap;
use std::path::Path;

use crate::Result;
use crate::base::time::HOUR;
use crate::input::{Sheet, TableName};

/// A change that the history shows only once is taken to come no more often than this, in hours.
const LONE_CHANGE_HOURS: i64 = 24;

/// The pace of each kind of change to the table. A kind that never happened has none.
pub struct Changes {
    /// The table as the history names it, if it does.
    pub table: Option<TableName>,
    /// The instant at which the history's last hour starts.
    pub last: i64,
    pub added: Option<Rate>,
    pub updated: Option<Rate>,
    pub removed: Option<Rate>,
}

/// A steady pace: so many rows at once, every so many hours.
#[derive(Clone, Copy)]
pub struct Rate {
    pub every_hours: i64,
    pub rows: f64,
}

impl Changes {
    /// Reads the rows of a CSV export that are about `table`.
    pub fn read(path: &Path, table: Option<&TableName>) -> Result<Self> {
        let columns = ["rows_added", "rows_updated", "rows_removed", "start_time"];
        let (sheet, table) = Sheet::history(path, &columns, table)?;

        let times = sheet.times("start_time")?;
        let hours: Vec<i64> = times.iter().map(|time| time.div_euclid(HOUR)).collect();
        let first_hour = hours.iter().copied().min().unwrap_or(0);
        let last_hour = hours.iter().copied().max().unwrap_or(0);
        let span_hours = last_hour - first_hour + 1;

        let rate_of = |column: &str| -> Result<Option<Rate>> {
            Ok(Rate::fit(&hours, &sheet.counts(column)?, span_hours))
        };
        Ok(Self {
            table,
            last: last_hour * HOUR,
            added: rate_of("rows_added")?,
            updated: rate_of("rows_updated")?,
            removed: rate_of("rows_removed")?,
        })
    }
}

impl Rate {
    /// The pace of a history of `span_hours` that changed `counts[i]` rows in hour `hours[i]`. It
    /// has the median gap between the hours with changes, and the same rows in all.
    fn fit(hours: &[i64], counts: &[f64], span_hours: i64) -> Option<Self> {
        let mut rows_by_hour = BTreeMap::<i64, f64>::new();
        for (&hour, &rows) in hours.iter().zip(counts) {
            if rows > 0.0 {
                *rows_by_hour.entry(hour).or_default() += rows;
            }
        }

        let busy_hours: Vec<i64> = rows_by_hour.keys().copied().collect();
        let mut gaps: Vec<i64> = busy_hours
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect();
        gaps.sort_unstable();
        let median_gap = gaps.get(gaps.len() / 2).copied();
        let every_hours = median_gap.unwrap_or(span_hours.max(LONE_CHANGE_HOURS));

        // Hours with nothing in them still count, so the rows of a day come out right.
        let periods = (span_hours as u64).div_ceil(every_hours as u64);
        let rows = rows_by_hour.values().sum::<f64>() / periods as f64;
        (rows > 0.0).then_some(Self {
            every_hours,
            rows: rows.round().max(1.0),
        })
    }
}
