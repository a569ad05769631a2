//! Snapshots of a table through its run. Nothing waits on their depth, so many are swept together.

use serde::{Deserialize, Serialize};

use super::{Quantities, Usage};
use crate::Result;
use crate::engine::Engine;
use crate::table::{Census, ClusteringInformation, Table};

/// It follows at most this many of the instants at which something happens, and on a large table
/// only as many as make this many partitions in all.
const MOST_INSTANTS: u64 = 250;
const LEAST_INSTANTS: u64 = 12;
const PARTITIONS_IN_ALL: u64 = 10_000_000;
const INTERVALS_PER_SWEEP: usize = 1 << 19;
/// It keeps pictures of about this many instants, each with this many partitions at most.
const PICTURED_INSTANTS: usize = 12;
const PICTURED_PARTITIONS: usize = 120;

/// Where a snapshot falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

#[derive(Clone, Debug, Serialize, Deserialize)]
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

/// The key ranges of some of a table's partitions, evenly spaced in the order written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Picture {
    /// Its index in the timeline.
    pub snapshot: usize,
    /// From 0 at the least key that the layout's pictures show, to 1 at the greatest.
    pub ranges: Vec<[f32; 2]>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Timeline {
    /// For each snapshot.
    outlines: Vec<Vec<[f64; 2]>>,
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
        table: &mut Table,
        engine: &mut dyn Engine,
    ) -> Result<()> {
        let census = table.census();
        self.outlines.push(table.outline(PICTURED_PARTITIONS));
        self.intervals += census.as_ref().map_or(0, |census| census.unsettled.len());
        self.snapshots.push(snapshot);
        self.waiting.push(census);
        if self.intervals < INTERVALS_PER_SWEEP {
            Ok(())
        } else {
            self.sweep(engine)
        }
    }

    fn sweep(&mut self, engine: &mut dyn Engine) -> Result<()> {
        let tables: Vec<_> = self
            .waiting
            .iter()
            .flatten()
            .map(|census| &census.unsettled[..])
            .collect();
        let (mut swept, first) = (
            engine.sweep(&tables)?.into_iter(),
            self.snapshots.len() - self.waiting.len(),
        );
        for (snapshot, census) in self.snapshots[first..]
            .iter_mut()
            .zip(self.waiting.drain(..))
        {
            if let Some((census, found)) = census.and_then(|census| Some((census, swept.next()?))) {
                self.latest = Some(ClusteringInformation::new(census, &found));
            }
            snapshot.clustering = self
                .latest
                .as_ref()
                .map(|found| (found.average_depth, found.average_overlaps));
        }
        self.intervals = 0;
        Ok(())
    }

    pub fn finish(mut self, found: &mut Quantities, engine: &mut dyn Engine) -> Result<()> {
        self.sweep(engine)?;
        found.pictures = self.pictures();
        (found.timeline, found.clustering_information) = (self.snapshots, self.latest);
        Ok(())
    }

    /// An instant's two snapshots are kept together, so that one sees the service at work.
    fn pictures(&self) -> Vec<Picture> {
        let step = 2 * (self.outlines.len() / 2).div_ceil(PICTURED_INSTANTS).max(1);
        let is_kept = |at: usize| at == 0 || (at - 1) % step < 2 || at + 1 == self.outlines.len();
        let kept = self
            .outlines
            .iter()
            .enumerate()
            .filter(|(at, _)| is_kept(*at));
        let ends = kept
            .clone()
            .flat_map(|(_, ranges)| ranges.as_flattened())
            .copied();
        let Some((least, greatest)) = ends.clone().reduce(f64::min).zip(ends.reduce(f64::max))
        else {
            return Vec::new();
        };
        let width = (greatest - least).max(f64::MIN_POSITIVE);
        let place = |end: f64| ((end - least) / width * 1e3).round() as f32 / 1e3;
        let picture = |(snapshot, ranges): (usize, &Vec<[f64; 2]>)| Picture {
            snapshot,
            ranges: ranges.iter().map(|range| range.map(place)).collect(),
        };
        kept.map(picture).collect()
    }
}
