//! Snapshots of a table through its run. Nothing waits on their depth, so many are swept together.

use super::Usage;
use crate::Result;
use crate::engine::Engine;
use crate::table::{Census, ClusteringInformation};

/// It follows at most this many of the instants at which something happens, and on a large table
/// only as many as make this many partitions in all.
const MOST_INSTANTS: u64 = 250;
const LEAST_INSTANTS: u64 = 12;
const PARTITIONS_IN_ALL: u64 = 10_000_000;
const INTERVALS_PER_SWEEP: usize = 1 << 19;

/// Where a snapshot falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The existing table.
    Start,
    /// A load or a change has just committed, and is not yet reclustered.
    Before,
    /// The service has come to rest, or the next change is about to commit.
    After,
    /// The end of the run.
    End,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub time: i64,
    pub phase: Phase,
    pub rows: u64,
    pub partitions: u64,
    /// The averages of depth and overlaps, if there is a key to measure.
    pub clustering: Option<(f64, f64)>,
    pub rows_rewritten: u64,
    pub usage: Usage,
}

#[derive(Default)]
pub struct Timeline {
    snapshots: Vec<Snapshot>,
    /// For each of the last snapshots: the table's census, unless it is as in the one before.
    waiting: Vec<Option<Census>>,
    intervals: usize,
    latest: Option<ClusteringInformation>,
}

impl Timeline {
    pub fn instants(partitions: u64) -> usize {
        (PARTITIONS_IN_ALL / partitions.max(1)).clamp(LEAST_INSTANTS, MOST_INSTANTS) as usize
    }

    pub fn push(
        &mut self,
        snapshot: Snapshot,
        census: Option<Census>,
        engine: &mut dyn Engine,
    ) -> Result<()> {
        self.intervals += census.as_ref().map_or(0, |census| census.unsettled.len());
        self.snapshots.push(snapshot);
        self.waiting.push(census);
        if self.intervals < INTERVALS_PER_SWEEP { Ok(()) } else { self.sweep(engine) }
    }

    fn sweep(&mut self, engine: &mut dyn Engine) -> Result<()> {
        let tables: Vec<_> =
            self.waiting.iter().flatten().map(|census| &census.unsettled[..]).collect();
        let (mut swept, first) =
            (engine.sweep(&tables)?.into_iter(), self.snapshots.len() - self.waiting.len());
        for (snapshot, census) in self.snapshots[first..].iter_mut().zip(self.waiting.drain(..)) {
            if let Some((census, found)) = census.and_then(|census| Some((census, swept.next()?))) {
                self.latest = Some(ClusteringInformation::new(census, &found));
            }
            snapshot.clustering =
                self.latest.as_ref().map(|found| (found.average_depth, found.average_overlaps));
        }
        self.intervals = 0;
        Ok(())
    }

    /// Gives the snapshots, and the clustering information of the last.
    pub fn finish(
        mut self,
        engine: &mut dyn Engine,
    ) -> Result<(Vec<Snapshot>, Option<ClusteringInformation>)> {
        self.sweep(engine)?;
        Ok((self.snapshots, self.latest))
    }
}
