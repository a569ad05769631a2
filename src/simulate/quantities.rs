//! All that pricing needs of a layout's run. It is stored, so that a result can be priced again.

use serde::{Deserialize, Serialize};

use super::{Picture, Snapshot, Usage};
use crate::base::time::HOUR;
use crate::table::{ClusteringInformation, Scan};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Quantities {
    pub name: String,
    pub rows: u64,
    pub partitions: u64,
    pub digest: String,
    pub clustering_information: Option<ClusteringInformation>,
    pub timeline: Vec<Snapshot>,
    /// Of some snapshots, in order. There are none with no key to measure.
    pub pictures: Vec<Picture>,
    /// Those in which the service did anything.
    pub hours: Vec<Hour>,
    pub rows_rewritten: u64,
    pub rows_owed: u64,
    /// The rows that Optima could bill.
    pub rows_billable: u64,
    /// Up to the end; after it, until the service rests; and the same, split for the verdict.
    pub usage: Usage,
    pub owed: Usage,
    pub one_off: Usage,
    pub monthly: Usage,
    /// `None` if the run is too short to measure running costs.
    pub days_to_settle: Option<f64>,
    /// At the end, with derived tables.
    pub live_bytes: f64,
    pub retained_bytes: f64,
    pub values_indexed: u64,
    pub queries: Vec<Scans>,
    pub statements: Vec<StatementSummary>,
}

/// The service's work in one hour, as Snowflake's history shows it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Hour {
    pub start: i64,
    pub rows: u64,
    pub rewritten: f64,
    pub billed: f64,
}

impl Hour {
    pub fn usage(self) -> Usage {
        Usage {
            rewritten: self.rewritten,
            billed: self.billed,
            ..Usage::default()
        }
    }
}

impl Quantities {
    pub fn note_work(&mut self, time: i64, rows: u64, usage: Usage) {
        let start = time - time.rem_euclid(HOUR);
        if rows > 0 {
            let last = self
                .hours
                .pop_if(|last| last.start == start)
                .unwrap_or_default();
            let Usage {
                rewritten, billed, ..
            } = last.usage() + usage;
            self.hours.push(Hour {
                start,
                rows: last.rows + rows,
                rewritten,
                billed,
            });
        }
    }

    /// The average depth at each snapshot.
    pub fn depths(&self) -> Vec<f64> {
        self.timeline
            .iter()
            .filter_map(|snapshot| Some(snapshot.clustering?.0))
            .collect()
    }
}

/// Of one query's draws.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scans {
    pub mean: MeanScan,
    /// Over the later draws, which show the layout as it goes on.
    pub settled: MeanScan,
    pub partitions_p95: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct MeanScan {
    pub partitions: f64,
    pub partitions_total: f64,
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

impl MeanScan {
    fn of(scans: &[(i64, Scan)]) -> Self {
        let mean = |value: fn(&Scan) -> f64| {
            scans.iter().map(|(_, scan)| value(scan)).sum::<f64>() / scans.len() as f64
        };
        Self {
            partitions: mean(|scan| scan.partitions as f64),
            partitions_total: mean(|scan| scan.partitions_total as f64),
            bytes: mean(|scan| scan.bytes),
        }
    }

    pub fn share(self) -> f64 {
        if self.partitions_total > 0.0 {
            self.partitions / self.partitions_total
        } else {
            0.0
        }
    }
}

impl Scans {
    /// From each draw's time and scan, in order. At least the last twentieth count as settled.
    pub fn new(mut scans: Vec<(i64, Scan)>, settled_from: i64) -> Self {
        let early = scans
            .partition_point(|&(time, _)| time < settled_from)
            .min(scans.len() * 19 / 20);
        let (mean, settled) = (MeanScan::of(&scans), MeanScan::of(&scans[early..]));
        scans.sort_by_key(|(_, scan)| scan.partitions);
        Self {
            mean,
            settled,
            partitions_p95: scans[(scans.len() * 95).div_ceil(100) - 1].1.partitions,
        }
    }
}
