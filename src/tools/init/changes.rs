//! `TABLE_DML_HISTORY`: how many rows are added, updated and removed, and how often.

use std::collections::BTreeMap;
use std::path::Path;

use crate::Result;
use crate::base::time::HOUR;
use crate::input::{Sheet, TableName};

pub struct Changes {
    pub table: Option<TableName>,
    pub last: i64,
    /// Adds, updates and removals.
    pub rates: [Option<Rate>; 3],
}

#[derive(Clone, Copy)]
pub struct Rate {
    pub every_hours: i64,
    pub rows: f64,
}

impl Changes {
    pub fn read(path: &Path, table: Option<&TableName>) -> Result<Self> {
        let counts = ["rows_added", "rows_updated", "rows_removed"];
        let (sheet, table) = Sheet::history(path, &[&counts[..], &["start_time"]].concat(), table)?;
        let hours: Vec<i64> = sheet
            .times("start_time")?
            .iter()
            .map(|time| time.div_euclid(HOUR))
            .collect();
        let (first, last) = (
            hours.iter().min().unwrap_or(&0),
            hours.iter().max().unwrap_or(&0),
        );
        let rate = |name: &str| {
            let mut by_hour = BTreeMap::<i64, f64>::new();
            for (&hour, rows) in hours
                .iter()
                .zip(sheet.counts(name)?)
                .filter(|(_, rows)| *rows > 0.0)
            {
                *by_hour.entry(hour).or_default() += rows;
            }
            let mut gaps: Vec<i64> = by_hour
                .keys()
                .zip(by_hour.keys().skip(1))
                .map(|(a, b)| b - a)
                .collect();
            gaps.sort_unstable();
            let span = last - first + 1;
            let every_hours = gaps.get(gaps.len() / 2).copied().unwrap_or(span.max(24));
            // Hours with nothing in them still count, so the rows of a day come out right.
            let rows =
                by_hour.values().sum::<f64>() / (span as u64).div_ceil(every_hours as u64) as f64;
            Result::Ok((rows > 0.0).then_some(Rate {
                every_hours,
                rows: rows.round().max(1.0),
            }))
        };
        Ok(Self {
            table,
            last: last * HOUR,
            rates: [rate(counts[0])?, rate(counts[1])?, rate(counts[2])?],
        })
    }
}
