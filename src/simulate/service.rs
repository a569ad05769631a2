//! The reclustering service's policy: from partition metadata to jobs. docs/model.md has the rules.

use crate::engine::Ends;
use crate::scenario::Policy;
use crate::table::{Coverage, Extent, Handle, Partition, PartitionId, Table};

/// Every rewrite raises a row one level, so this bounds the work and the service must come to rest.
/// Levels grow with the logarithm of the number of loads, and real runs stay under twenty.
pub const MAX_LEVEL: u32 = 1000;

pub struct Service {
    policy: Policy,
    capacity: u64,
    extent: Extent,
    levels: Vec<Level>,
    /// By partition, while it is in its level.
    handles: Vec<Option<Handle>>,
}

#[derive(Default)]
struct Level {
    ranges: Coverage,
    /// Since it last had no job.
    changed: bool,
}

impl Service {
    pub fn new(policy: Policy, capacity: u64, extent: Extent) -> Self {
        Self { policy, capacity, extent, levels: Vec::new(), handles: Vec::new() }
    }

    pub fn add(&mut self, partition: &Partition) {
        let level = partition.level as usize;
        if partition.level < MAX_LEVEL && !partition.is_settled(&self.extent, self.capacity) {
            self.levels.resize_with(self.levels.len().max(level + 1), Level::default);
            self.handles.resize(self.handles.len().max(partition.id + 1), None);
            let Level { ranges, changed } = &mut self.levels[level];
            self.handles[partition.id] =
                Some(ranges.add(partition.id, self.extent.of(&partition.record)));
            *changed = true;
        }
    }

    pub fn remove(&mut self, partition: &Partition) {
        if let Some(handle) = self.handles.get_mut(partition.id).and_then(Option::take) {
            let level = &mut self.levels[partition.level as usize];
            level.ranges.remove(handle);
            level.changed = true;
        }
    }

    /// The jobs of the lowest level that has any. Their inputs take no part in later rounds.
    pub fn round(&mut self, table: &Table) -> Vec<Vec<PartitionId>> {
        let job_rows = self.policy.job_size.saturating_mul(self.capacity);
        let mut changed = self.levels.iter_mut().filter(|level| level.changed);
        let found = changed.find_map(|level| {
            level.changed = false;
            let hot = level.ranges.deeper_than(self.policy.depth_threshold).into_iter();
            let hot = hot.map(|(ends, id)| Hot { ends, id, rows: table.get(id).count });
            Some(jobs(hot.collect(), job_rows)).filter(|jobs| !jobs.is_empty())
        });
        let jobs = found.unwrap_or_default();
        jobs.iter().flatten().for_each(|&id| self.remove(table.get(id)));
        jobs
    }
}

#[derive(Clone, Copy)]
struct Hot {
    ends: Ends,
    id: PartitionId,
    rows: u64,
}

/// `hot` is in order of opening.
fn jobs(mut hot: Vec<Hot>, job_rows: u64) -> Vec<Vec<PartitionId>> {
    let mut reach = 0;
    let connected = |earlier: &Hot, next: &Hot| {
        reach = reach.max(earlier.ends[1]);
        next.ends[0] < reach
    };
    let mut jobs = Vec::new();
    for group in hot.chunk_by_mut(connected) {
        group.sort_by_key(|hot| (u64::from(hot.ends[0]) + u64::from(hot.ends[1]), hot.id));
        let worthwhile = split_evenly(group, job_rows).filter(|job| three_share_a_point(job));
        jobs.extend(worthwhile.map(|job| job.iter().map(|hot| hot.id).collect()));
    }
    jobs
}

fn split_evenly(mut group: &[Hot], job_rows: u64) -> impl Iterator<Item = &[Hot]> {
    let mut left: u64 = group.iter().map(|hot| hot.rows).sum();
    std::iter::from_fn(move || {
        let mut rows = group.first()?.rows;
        let even_share = left.div_ceil(left.div_ceil(job_rows));
        let belongs = |hot: &&Hot| {
            let fits = rows + hot.rows <= job_rows && rows + hot.rows / 2 < even_share;
            rows += if fits { hot.rows } else { 0 };
            fits
        };
        let length = 1 + group[1..].iter().take_while(belongs).count();
        left -= rows;
        group.split_off(..length)
    })
}

fn three_share_a_point(job: &[Hot]) -> bool {
    let mut steps: Vec<(u32, i32)> =
        job.iter().flat_map(|hot| [(hot.ends[0], 1), (hot.ends[1], -1)]).collect();
    steps.sort_unstable();
    let mut cover = 0;
    steps.into_iter().any(|(_, step)| {
        cover += step;
        cover >= 3
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(ranges: &[[i64; 2]], job_rows: u64) -> Vec<Vec<PartitionId>> {
        let mut coverage = Coverage::default();
        ranges.iter().enumerate().for_each(|(id, range)| _ = coverage.add(id, range.split_at(1)));
        let hot = coverage.deeper_than(0).into_iter().map(|(ends, id)| Hot { ends, id, rows: 10 });
        jobs(hot.collect(), job_rows)
    }

    #[test]
    fn groups_are_connected_and_ordered_by_their_middles() {
        let ranges = [[20, 30], [0, 9], [3, 4], [0, 3], [30, 31], [25, 30], [9, 12]];
        assert_eq!(plan(&ranges, 1000), [vec![3, 1, 2, 6], vec![0, 5, 4]]);
    }

    #[test]
    fn a_group_splits_evenly_rather_than_greedily() {
        let sizes: Vec<usize> = plan(&[[0, 1]; 10], 90).iter().map(Vec::len).collect();
        assert_eq!(sizes, [5, 5]);
    }

    #[test]
    fn a_job_needs_three_partitions_on_one_point() {
        assert!(plan(&[[0, 1], [1, 2], [2, 3], [3, 4]], 1000).is_empty());
        assert!(plan(&[[0, 1]; 10], 20).is_empty());
    }
}
