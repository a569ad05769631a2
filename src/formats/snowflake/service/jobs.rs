//! From the partitions that the service looks at, to the jobs that are worth running.

use crate::expr::program::permute32;
use crate::spec::Policy;
use crate::table::{KeyRange, PartitionId};

/// The fewest partitions on one point that a job is run for. Neighbours in a sorted run make two.
const LEAST_DEPTH: u64 = 3;
/// A chain whose links only just gain would otherwise unravel one a pass, in quadratic time.
const MOST_PASSES: u32 = 24;
/// The stream of the hash that orders partitions with the same middle.
const TIES: u64 = u64::from_be_bytes(*b"job ties");

/// Rows for each key value in a range. A key's words are the digits of one number.
pub fn density(rows: u64, (least, greatest): KeyRange) -> f64 {
    let word = least
        .iter()
        .zip(greatest)
        .position(|(least, greatest)| least != greatest);
    let values = word.map_or(1.0, |word| least[word].abs_diff(greatest[word]) as f64);
    // Past 14 words the scale would leave an f64.
    let word = word.unwrap_or(least.len().saturating_sub(1)).min(14);
    libm::ldexp(rows as f64 / values, 64 * word as i32)
}

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    id: PartitionId,
    rows: u64,
    range: KeyRange<'a>,
    density: f64,
    /// The ranks of its ends among those of all candidates.
    ends: [u32; 2],
    /// The same, but ends on one key all have their middle rank, which says nothing of their age.
    shared_ends: [u32; 2],
}

impl<'a> Candidate<'a> {
    pub fn new(id: PartitionId, rows: u64, range: KeyRange<'a>) -> Self {
        Self {
            id,
            rows,
            range,
            density: density(rows, range),
            ends: [0; 2],
            shared_ends: [0; 2],
        }
    }

    fn middle(&self) -> usize {
        self.ends[0].midpoint(self.ends[1] - 1) as usize
    }

    /// Its place when a group is split into jobs. Were ties in the order written, each job would
    /// take one stretch of time, and a coarse key would prune by time for free.
    fn place_in_group(&self) -> (u32, u32) {
        let [opening, closing] = self.shared_ends;
        (opening.midpoint(closing), permute32(TIES, self.id as i64))
    }
}

/// Which partitions a look takes in, and counts towards the threshold.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    LevelZero,
    AllLevels,
}

/// `layers_at` counts the table's partitions that hold a key and go on past it.
pub fn plan(
    candidates: Vec<Candidate>,
    look: Look,
    (policy, capacity): (Policy, u64),
    layers_at: impl Fn(&[i64]) -> u64,
) -> Vec<Vec<PartitionId>> {
    let (mut candidates, mut reach, mut jobs) = (ranked(candidates), 0, Vec::new());
    keep_those_that_gain(&mut candidates, policy.min_gain);
    let connected = |earlier: &Candidate, next: &Candidate| {
        reach = reach.max(earlier.ends[1]);
        next.ends[0] < reach
    };
    for group in candidates.chunk_by_mut(connected) {
        let (own, key) = deepest_point(group);
        if own < LEAST_DEPTH {
            continue;
        }
        let count = |test: &dyn Fn(KeyRange) -> bool| {
            group.iter().filter(|own| test(own.range)).count() as u64
        };
        let layers = layers_at(key);
        let depth = match look {
            Look::LevelZero => own,
            Look::AllLevels => layers + count(&|range| range == (key, key)),
        };
        if depth <= policy.depth_threshold {
            continue;
        }
        let others = layers - count(&|(least, greatest)| least <= key && key < greatest);
        let spare = policy
            .leftovers
            .saturating_sub(others)
            .min(own - LEAST_DEPTH);
        let mut group = group.to_vec();
        (0..spare).for_each(|_| leave_a_layer(&mut group));
        group.sort_by_key(Candidate::place_in_group);
        let worthwhile =
            split_evenly(&group, policy.job_size.saturating_mul(capacity)).filter(|job| {
                (spare == 0 && job.len() == group.len()) || deepest_point(job).0 >= LEAST_DEPTH
            });
        jobs.extend(worthwhile.map(|job| job.iter().map(|candidate| candidate.id).collect()));
    }
    jobs
}

/// In order of opening. At one key, openings come first.
fn ranked(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    // The ends are numbered with all openings first. Each is sorted beside its key's first word.
    let count = candidates.len();
    let openings = candidates.iter().map(|candidate| candidate.range.0);
    let closings = candidates.iter().map(|candidate| candidate.range.1);
    let keys: Vec<&[i64]> = openings.chain(closings).collect();
    let mut ends: Vec<(i64, usize)> = keys.iter().map(|key| key[0]).zip(0..).collect();

    let is_wide = keys.first().is_some_and(|key| key.len() > 1);
    if is_wide {
        ends.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| keys[a.1].cmp(keys[b.1])));
    } else {
        ends.sort_by_key(|end| end.0);
    }

    let mut rank = 0;
    for tied in ends.chunk_by(|a, b| a.0 == b.0 && (!is_wide || keys[a.1] == keys[b.1])) {
        let shared_rank = rank + tied.len() as u32 / 2;
        for &(_, end) in tied {
            let side = usize::from(end >= count);
            let candidate = &mut candidates[end - side * count];
            candidate.ends[side] = rank;
            candidate.shared_ends[side] = shared_rank;
            rank += 1;
        }
    }
    ends.into_iter()
        .filter_map(|(_, end)| candidates.get(end).copied())
        .collect()
}

/// A partition gains the density of all that it is sorted with, over its own.
fn keep_those_that_gain(candidates: &mut Vec<Candidate>, min_gain: f64) {
    // A segment tree only ever adds, and densities lie too far apart to be subtracted.
    let leaves = 2 * candidates.len();
    let mut tree = vec![0.0; 2 * leaves];
    for _ in 0..MOST_PASSES {
        for &Candidate { ends, density, .. } in candidates.iter() {
            let [mut from, mut to] = ends.map(|end| leaves + end as usize);
            while from < to {
                tree[from] += density * (from % 2) as f64;
                tree[to - 1] += density * (to % 2) as f64;
                (from, to) = (from.div_ceil(2), to / 2);
            }
        }
        (2..2 * leaves).for_each(|node| tree[node] += tree[node / 2]);
        let before = candidates.len();
        candidates.retain(|own| tree[leaves + own.middle()] >= min_gain * own.density);
        if candidates.len() == before || candidates.is_empty() {
            return;
        }
        tree.fill(0.0);
    }
}

/// The most of these that cover one key, and that key.
fn deepest_point<'a>(group: &[Candidate<'a>]) -> (u64, &'a [i64]) {
    let mut openings: Vec<&Candidate> = group.iter().collect();
    let mut closings: Vec<u32> = group.iter().map(|candidate| candidate.ends[1]).collect();
    openings.sort_by_key(|candidate| candidate.ends[0]);
    closings.sort();
    let mut closed = 0;
    let covers = (1..).zip(openings).map(|(opened, candidate)| {
        closed += closings[closed..]
            .iter()
            .take_while(|&&end| end < candidate.ends[0])
            .count();
        (opened - closed as u64, candidate.range.0)
    });
    covers.max_by_key(|&(cover, _)| cover).unwrap_or_default()
}

/// Takes out a chain of partitions that at most touch. `group` is in order of opening.
fn leave_a_layer(group: &mut Vec<Candidate>) {
    let mut reach = None;
    group.retain(
        |&Candidate {
             range: (least, greatest),
             ..
         }| {
            let follows = reach.is_none_or(|reach| least >= reach && greatest > reach);
            reach = if follows { Some(greatest) } else { reach };
            !follows
        },
    );
}

fn split_evenly<'a, 'k>(
    mut group: &'a [Candidate<'k>],
    job_rows: u64,
) -> impl Iterator<Item = &'a [Candidate<'k>]> {
    let mut left: u64 = group.iter().map(|candidate| candidate.rows).sum();
    std::iter::from_fn(move || {
        let mut rows = group.first()?.rows;
        let even_share = left.div_ceil(left.div_ceil(job_rows));
        let belongs = |next: &&Candidate| {
            let fits = rows + next.rows <= job_rows && rows + next.rows / 2 < even_share;
            rows += if fits { next.rows } else { 0 };
            fits
        };
        let length = 1 + group[1..].iter().take_while(belongs).count();
        left -= rows;
        group.split_off(..length)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const EAGER: Policy = Policy {
        depth_threshold: 2,
        leftovers: 0,
        ..Policy::DEFAULT
    };

    /// Each is full, at ten rows. `beneath` more layers cover every key.
    fn jobs(ranges: &[[i64; 2]], policy: Policy, beneath: u64) -> Vec<Vec<PartitionId>> {
        let candidates = (0..)
            .zip(ranges)
            .map(|(id, range)| Candidate::new(id, 10, range.split_at(1)));
        let layers_at = |key: &[i64]| {
            beneath
                + ranges
                    .iter()
                    .filter(|range| (range[0]..range[1]).contains(&key[0]))
                    .count() as u64
        };
        let mut jobs = plan(
            candidates.collect(),
            Look::AllLevels,
            (policy, 10),
            layers_at,
        );
        jobs.iter_mut().for_each(|job| job.sort_unstable());
        jobs
    }

    #[test]
    fn wide_partitions_are_merged_without_the_narrow_ones_beneath() {
        let narrow = (0..10).map(|at| [100 * at, 100 * at + 100]);
        let ranges: Vec<_> = [[0, 1000], [5, 990], [9, 995]]
            .into_iter()
            .chain(narrow)
            .collect();
        assert_eq!(jobs(&ranges, EAGER, 0), [[0, 1, 2]]);
        let as_dense: Vec<_> = [[0, 1001]; 10]
            .into_iter()
            .chain(ranges[3..].iter().copied())
            .collect();
        assert_eq!(jobs(&as_dense, EAGER, 0), [Vec::from_iter(0..20)]);
    }

    #[test]
    fn groups_are_connected_and_the_whole_table_sets_their_depth() {
        let ranges = [[20, 30], [0, 9], [1, 9], [0, 8], [20, 31], [21, 30]];
        let policy = Policy {
            depth_threshold: 4,
            ..EAGER
        };
        assert!(jobs(&ranges, policy, 1).is_empty());
        assert_eq!(jobs(&ranges, policy, 2), [[1, 2, 3], [0, 4, 5]]);
    }

    #[test]
    fn leftovers_are_the_layers_that_the_table_can_still_afford() {
        let size = |count, beneath| {
            jobs(
                &vec![[0, 9]; count],
                Policy {
                    leftovers: 2,
                    ..EAGER
                },
                beneath,
            )[0]
            .len()
        };
        assert_eq!(
            [size(10, 0), size(10, 1), size(10, 2), size(4, 0)],
            [8, 9, 10, 3]
        );
    }

    #[test]
    fn a_group_splits_evenly_rather_than_greedily() {
        let jobs = jobs(
            &[[0, 1]; 10],
            Policy {
                job_size: 9,
                ..EAGER
            },
            0,
        );
        assert!(jobs.iter().map(Vec::len).eq([5, 5]));
    }

    #[test]
    fn a_job_needs_three_partitions_on_one_point() {
        assert!(jobs(&[[0, 1], [1, 2], [2, 3], [3, 4]], EAGER, 9).is_empty());
        assert!(
            jobs(
                &[[0, 1]; 10],
                Policy {
                    job_size: 2,
                    ..EAGER
                },
                0
            )
            .is_empty()
        );
    }

    #[test]
    fn small_constants_pile_up_like_any_other() {
        assert_eq!(jobs(&[[7, 7]; 3], EAGER, 0), [[0, 1, 2]]);
    }

    #[test]
    fn an_earlier_word_outweighs_any_later_one() {
        let within = density(1, (&[7, i64::MIN, 0], &[7, i64::MAX - 9999, 0]));
        assert!(density(1, (&[7, 5, 0], &[8, 5, 0])) < within);
        assert!(density(1 << 40, (&[0; 40], &[0; 40])).is_finite());
    }
}
