//! All that pricing needs of a layout's run. It is stored, so that a result can be priced again.

use serde::{Deserialize, Serialize};

use super::{Picture, Snapshot, Usage};
use crate::base::time::HOUR;
use crate::table::{ClusteringInformation, Scan};

/// At least the last one in this many of a query's draws count as settled.
const DRAWS_PER_SETTLED_DRAW: usize = 20;

/// What one layout's run measured, in rows, bytes and time. Nothing here has a price.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Quantities {
    /// The layout's name.
    pub name: String,
    /// The rows of the table at the end.
    pub rows: u64,
    /// The partitions of the table at the end.
    pub partitions: u64,
    /// A hash of the table at the end, by which two runs can be compared.
    pub digest: String,
    /// How well the table is clustered at the end, if there is a key to measure it by.
    pub clustering_information: Option<ClusteringInformation>,
    /// Snapshots of the table through the run, in time order.
    pub timeline: Vec<Snapshot>,
    /// The partitions' key ranges at some of those snapshots. There are none with no key to measure.
    pub pictures: Vec<Picture>,
    /// The hours in which the service did anything, in order.
    pub hours: Vec<Hour>,
    /// The rows that the service rewrote before the end.
    pub rows_rewritten: u64,
    /// The rows that it would go on to rewrite after the end, before it came to rest.
    pub rows_owed: u64,
    /// The rows that Optima could bill.
    pub rows_billable: u64,
    /// All that was used before the end.
    pub usage: Usage,
    /// What the service would use after the end, before it came to rest.
    pub owed: Usage,
    /// The part of `usage` and `owed` that is paid only once.
    pub one_off: Usage,
    /// What the rest of them comes to in a month.
    pub monthly: Usage,
    /// How long the service took to catch up, or `None` if too little of the run was left after that
    /// to measure running costs.
    pub days_to_settle: Option<f64>,
    /// The stored bytes of the table and its derived tables at the end.
    pub live_bytes: f64,
    /// The bytes that have been replaced, but are still kept at the end.
    pub retained_bytes: f64,
    /// The values that search optimization holds at the end: one for each row and searched column.
    pub values_indexed: u64,
    /// What each query scanned, in the plan's order.
    pub queries: Vec<Scans>,
    /// What each update or delete did, in the plan's order.
    pub statements: Vec<StatementSummary>,
}

/// The service's work in one hour, as Snowflake's history shows it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Hour {
    pub start: i64,
    /// The rows that it rewrote.
    pub rows: u64,
    /// Their bytes.
    pub rewritten: f64,
    /// Those of the bytes that Optima bills.
    pub billed: f64,
}

impl Hour {
    /// Gives the hour's bytes in the form that is priced.
    pub fn usage(self) -> Usage {
        Usage {
            rewritten: self.rewritten,
            billed: self.billed,
            ..Usage::default()
        }
    }
}

impl Quantities {
    /// Adds work that the service did at `time` to its hour. Work must be noted in time order.
    pub fn note_work(&mut self, time: i64, rows: u64, usage: Usage) {
        if rows == 0 {
            return;
        }

        let start = time - time.rem_euclid(HOUR);
        let begun = self.hours.pop_if(|last| last.start == start);
        let mut hour = begun.unwrap_or(Hour {
            start,
            ..Hour::default()
        });

        hour.rows += rows;
        hour.rewritten += usage.rewritten;
        hour.billed += usage.billed;
        self.hours.push(hour);
    }

    /// Lists the average depth at each snapshot that measured one.
    pub fn depths(&self) -> Vec<f64> {
        self.timeline
            .iter()
            .filter_map(|snapshot| Some(snapshot.clustering?.depth))
            .collect()
    }
}

/// What one query scanned over its *draws*: its runs at random times, with random parameters.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scans {
    /// The mean over all draws.
    pub mean: MeanScan,
    /// The mean over the later draws, which show the layout as it will go on.
    pub settled: MeanScan,
    /// The 95th percentile of the partitions scanned, over all draws.
    pub partitions_p95: u64,
}

/// What a query scans on average.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct MeanScan {
    /// The partitions that it scans.
    pub partitions: f64,
    /// The partitions that the table has at the time.
    pub partitions_total: f64,
    /// The stored bytes of the partitions that it scans.
    pub bytes: f64,
}

/// One update or delete under one layout, in total.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StatementSummary {
    /// The statement's name.
    pub name: String,
    /// Rows updated or deleted.
    pub rows_hit: u64,
    /// Partitions that its `scan` filter left.
    pub partitions_scanned: u64,
    /// Partitions written, those of a reload included.
    pub partitions_written: u64,
}

/// What one draw of a query scanned, and when.
#[derive(Clone, Copy)]
pub struct TimedScan {
    pub time: i64,
    pub scan: Scan,
}

impl MeanScan {
    /// Averages the scans of some draws.
    fn of(scans: &[TimedScan]) -> Self {
        let mean = |value: fn(&Scan) -> f64| {
            scans.iter().map(|timed| value(&timed.scan)).sum::<f64>() / scans.len() as f64
        };
        Self {
            partitions: mean(|scan| scan.partitions as f64),
            partitions_total: mean(|scan| scan.partitions_total as f64),
            bytes: mean(|scan| scan.bytes),
        }
    }

    /// Gives the share of the table's partitions that are scanned, or zero if it has none.
    pub fn share(self) -> f64 {
        if self.partitions_total > 0.0 {
            self.partitions / self.partitions_total
        } else {
            0.0
        }
    }
}

impl Scans {
    /// Sums up the time and the scan of each draw. There is at least one, and they are in time
    /// order. Those from `settled_from` on count as settled, and the last few always do.
    pub fn new(mut scans: Vec<TimedScan>, settled_from: i64) -> Self {
        let most_early = scans.len() - scans.len().div_ceil(DRAWS_PER_SETTLED_DRAW);
        let early = scans.partition_point(|timed| timed.time < settled_from);
        let mean = MeanScan::of(&scans);
        let settled = MeanScan::of(&scans[early.min(most_early)..]);

        scans.sort_by_key(|timed| timed.scan.partitions);
        let at_p95 = scans[(scans.len() * 95).div_ceil(100) - 1].scan;
        Self {
            mean,
            settled,
            partitions_p95: at_p95.partitions,
        }
    }
}
