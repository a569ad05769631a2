//! Snapshots of a table through its run. Nothing waits on their depth, so many are swept together.

use serde::{Deserialize, Serialize};

use super::{Quantities, Usage};
use crate::Result;
use crate::engine::Engine;
use crate::table::{Census, ClusteringInformation, Table};

/// A timeline follows at most this many of the instants at which something happens.
const MOST_INSTANTS: u64 = 250;
/// On a large table it follows only as many as make this many partitions in all, down to a least.
const PARTITIONS_IN_ALL: u64 = 10_000_000;
const LEAST_INSTANTS: u64 = 12;
/// Snapshots wait for their depth until they have this many key ranges among them.
const INTERVALS_PER_SWEEP: usize = 1 << 19;
/// It keeps pictures of about this many instants, each with this many partitions at most.
const PICTURED_INSTANTS: usize = 12;
const PICTURED_PARTITIONS: usize = 120;
/// The ends of a pictured range are rounded to one of this many steps.
const PICTURE_STEPS: f32 = 1e3;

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

/// A table at one instant, and what it has used so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub time: i64,
    pub phase: Phase,
    pub rows: u64,
    pub partitions: u64,
    /// The averages of depth and overlaps, if there is a key to measure.
    pub clustering: Option<Averages>,
    pub rows_rewritten: u64,
    pub usage: Usage,
}

/// How much a table's partitions overlap, on average. A result stores it as `[depth, overlaps]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub struct Averages {
    pub depth: f64,
    pub overlaps: f64,
}

impl From<[f64; 2]> for Averages {
    fn from([depth, overlaps]: [f64; 2]) -> Self {
        Self { depth, overlaps }
    }
}

impl From<Averages> for [f64; 2] {
    fn from(averages: Averages) -> Self {
        [averages.depth, averages.overlaps]
    }
}

/// The key ranges of some of a table's partitions, evenly spaced in the order written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Picture {
    /// The index in the timeline of the snapshot that it shows.
    pub snapshot: usize,
    /// From 0 at the least key that the layout's pictures show, to 1 at the greatest.
    pub ranges: Vec<[f32; 2]>,
}

/// The snapshots of one layout.
///
/// It *follows* some of the instants at which something happens, evenly spread. Each of those gets
/// two snapshots: one [before](Phase::Before) the service has worked, and one [after](Phase::After).
#[derive(Default, Serialize, Deserialize)]
pub struct Timeline {
    /// How many instants the run has, how many are to be followed, and how many have passed.
    instants: usize,
    instants_followed: usize,
    instants_passed: usize,
    snapshots: Vec<Snapshot>,
    /// The table's [outline](Table::outline) at each snapshot.
    outlines: Vec<Vec<[f64; 2]>>,
    /// For each of the last snapshots, which have no depth yet: the table's census, unless it is as
    /// in the one before.
    unswept: Vec<Option<Census>>,
    /// The key ranges in those censuses.
    unswept_intervals: usize,
    /// What the last census to be swept has shown.
    latest: Option<ClusteringInformation>,
}

impl Timeline {
    /// An empty timeline, for a run of so many `instants` whose loads write so many `partitions`.
    pub fn new(instants: usize, partitions: u64) -> Self {
        let affordable = PARTITIONS_IN_ALL / partitions.max(1);
        Self {
            instants,
            instants_followed: affordable.clamp(LEAST_INSTANTS, MOST_INSTANTS) as usize,
            ..Self::default()
        }
    }

    /// Counts one more instant, and says whether it is followed.
    pub fn pass_instant(&mut self) -> bool {
        self.instants_passed += 1;
        debug_assert!(self.instants_passed <= self.instants);
        let followed_among = |passed: usize| passed * self.instants_followed / self.instants;
        followed_among(self.instants_passed) != followed_among(self.instants_passed - 1)
    }

    /// Whether the last instant that was followed still needs its second snapshot.
    pub fn awaits_rest(&self) -> bool {
        self.snapshots
            .last()
            .is_some_and(|last| last.phase == Phase::Before)
    }

    /// Adds a snapshot of `table`. Its `clustering` is filled in later.
    pub fn push(
        &mut self,
        snapshot: Snapshot,
        table: &mut Table,
        engine: &mut dyn Engine,
    ) -> Result<()> {
        self.snapshots.push(snapshot);
        self.outlines.push(table.outline(PICTURED_PARTITIONS));

        let census = table.census();
        if let Some(census) = &census {
            self.unswept_intervals += census.unsettled.len();
        }
        self.unswept.push(census);
        if self.unswept_intervals >= INTERVALS_PER_SWEEP {
            self.sweep(engine)?;
        }
        Ok(())
    }

    /// Completes the snapshots, and moves them and their pictures into `quantities`.
    pub fn finish(mut self, quantities: &mut Quantities, engine: &mut dyn Engine) -> Result<()> {
        self.sweep(engine)?;
        quantities.pictures = self.pictures();
        quantities.timeline = self.snapshots;
        quantities.clustering_information = self.latest;
        Ok(())
    }

    /// Works out the depth of all the snapshots that have none yet, in one call of the engine.
    fn sweep(&mut self, engine: &mut dyn Engine) -> Result<()> {
        let censuses = self.unswept.iter().flatten();
        let tables: Vec<_> = censuses.map(|census| &census.unsettled[..]).collect();
        let mut swept = engine.sweep(&tables)?.into_iter();

        let first = self.snapshots.len() - self.unswept.len();
        for (snapshot, census) in self.snapshots[first..]
            .iter_mut()
            .zip(self.unswept.drain(..))
        {
            if let Some(census) = census {
                let overlaps = swept.next().expect("each census was swept");
                self.latest = Some(ClusteringInformation::new(census, &overlaps));
            }
            if let Some(latest) = &self.latest {
                snapshot.clustering = Some(Averages {
                    depth: latest.average_depth,
                    overlaps: latest.average_overlaps,
                });
            }
        }
        self.unswept_intervals = 0;
        Ok(())
    }

    /// The snapshots that get a picture: the first, the last, and both of those of every few
    /// instants, so that one sees the service at work.
    fn pictured(&self) -> Vec<usize> {
        let count = self.outlines.len();
        let stride = 2 * (count / 2).div_ceil(PICTURED_INSTANTS).max(1);
        let is_pictured =
            |&index: &usize| index == 0 || (index - 1) % stride < 2 || index + 1 == count;
        (0..count).filter(is_pictured).collect()
    }

    /// The pictures, all on one scale. There are none if no snapshot has an outline.
    fn pictures(&self) -> Vec<Picture> {
        let pictured = self.pictured();
        let ends = pictured
            .iter()
            .flat_map(|&index| self.outlines[index].as_flattened());
        let Some(least) = ends.clone().copied().reduce(f64::min) else {
            return Vec::new();
        };
        let greatest = ends.copied().fold(least, f64::max);

        let width = (greatest - least).max(f64::MIN_POSITIVE);
        let scaled = |end: f64| {
            let steps = (end - least) / width * f64::from(PICTURE_STEPS);
            steps.round() as f32 / PICTURE_STEPS
        };
        let picture = |snapshot: usize| Picture {
            snapshot,
            ranges: self.outlines[snapshot]
                .iter()
                .map(|range| range.map(scaled))
                .collect(),
        };
        pictured.into_iter().map(picture).collect()
    }
}
