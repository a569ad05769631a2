//! From the partitions that the service looks at, to the jobs that are worth running.
//!
//! A partition's *density* is its rows over the width of its key range. The *depth* at a key is how
//! many partitions hold it, and a *layer* is a chain of partitions that at most touch.

use super::Settings;
use crate::expr::program::permute32;
use crate::formats::policy::FileId;
use crate::plan::KeyRange;

/// The fewest partitions on one point that a job is run for. Neighbours in a sorted run make two.
const LEAST_DEPTH: u64 = 3;
/// A chain whose links only just gain would otherwise unravel one a pass, in quadratic time.
const MOST_PASSES: u32 = 24;
/// Past this many words of a key, the scale of a density would leave an `f64`.
const MOST_SCALED_WORDS: usize = 14;
/// The stream of the hash that orders partitions with the same middle.
const TIES: u64 = u64::from_be_bytes(*b"job ties");
/// The places of a range's two ends in a pair of ranks.
const OPENING: usize = 0;
const CLOSING: usize = 1;

/// The rows for each key value in a range. A key's words are the digits of one number.
pub fn density(rows: u64, range: KeyRange) -> f64 {
    let KeyRange { least, greatest } = range;
    let first_difference = least.iter().zip(greatest).position(|(a, b)| a != b);
    let values = first_difference.map_or(1.0, |word| least[word].abs_diff(greatest[word]) as f64);

    let word = first_difference.unwrap_or(least.len().saturating_sub(1));
    libm::ldexp(
        rows as f64 / values,
        64 * word.min(MOST_SCALED_WORDS) as i32,
    )
}

/// A partition that the service considers for a job.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    id: FileId,
    rows: u64,
    range: KeyRange<'a>,
    density: f64,
    /// The ranks of its ends among those of all candidates.
    ends: [u32; 2],
    /// The same, but ends on one key all have their middle rank, which says nothing of their age.
    shared_ends: [u32; 2],
}

impl<'a> Candidate<'a> {
    /// A candidate that has yet to be ranked among the others.
    pub fn new(id: FileId, rows: u64, range: KeyRange<'a>) -> Self {
        Self {
            id,
            rows,
            range,
            density: density(rows, range),
            ends: [0; 2],
            shared_ends: [0; 2],
        }
    }

    /// The rank that lies halfway through it.
    fn middle(&self) -> usize {
        self.ends[OPENING].midpoint(self.ends[CLOSING] - 1) as usize
    }

    /// Its place when a group is split into jobs. Were ties in the order written, each job would
    /// take one stretch of time, and a coarse key would prune by time for free.
    fn place_in_group(&self) -> (u32, u32) {
        let [opening, closing] = self.shared_ends;
        (opening.midpoint(closing), permute32(TIES, self.id as i64))
    }

    /// Whether `key` is the only one that it holds.
    fn is_constant_at(&self, key: &[i64]) -> bool {
        self.range.least == key && self.range.greatest == key
    }

    /// Whether it holds `key`, and goes on past it.
    fn goes_past(&self, key: &[i64]) -> bool {
        let KeyRange { least, greatest } = self.range;
        least <= key && key < greatest
    }
}

/// Which partitions a look takes in, and counts towards the threshold.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    LevelZero,
    AllLevels,
}

/// What the jobs of one look at a table depend on, besides the candidates.
pub struct Planner<'a> {
    pub settings: &'a Settings,
    pub scope: Scope,
    /// The rows of a full partition.
    pub capacity: u64,
    /// Counts the table's partitions that hold a key and go on past it.
    pub layers_at: &'a dyn Fn(&[i64]) -> u64,
}

impl Planner<'_> {
    /// The inputs of each job that is worth running.
    pub fn plan(&self, candidates: Vec<Candidate>) -> Vec<Vec<FileId>> {
        let mut candidates = ranked(candidates);
        keep_those_that_gain(&mut candidates, self.settings.min_gain);

        // A group goes on while the next candidate opens before all the earlier ones have closed.
        let mut reach = 0;
        let is_connected = |earlier: &Candidate, next: &Candidate| {
            reach = reach.max(earlier.ends[CLOSING]);
            next.ends[OPENING] < reach
        };
        let mut jobs = Vec::new();
        for group in candidates.chunk_by(is_connected) {
            if let Some(spare) = self.layers_to_leave(group) {
                self.split(group, spare, &mut jobs);
            }
        }
        jobs
    }

    /// How many layers of a connected group are left as they are, or `None` if it is too shallow
    /// to be rewritten at all.
    fn layers_to_leave(&self, group: &[Candidate]) -> Option<u64> {
        let deepest = deepest_point(group);
        if deepest.depth < LEAST_DEPTH {
            return None;
        }

        let key = deepest.key;
        let table_layers = (self.layers_at)(key);
        let depth = match self.scope {
            Scope::LevelZero => deepest.depth,
            Scope::AllLevels => table_layers + count(group, |member| member.is_constant_at(key)),
        };
        if depth <= self.settings.depth_threshold {
            return None;
        }

        // The layers that the table has outside the group use up the allowance first.
        let other_layers = table_layers - count(group, |member| member.goes_past(key));
        let allowed = self.settings.leftovers.saturating_sub(other_layers);
        Some(allowed.min(deepest.depth - LEAST_DEPTH))
    }

    /// Leaves `spare` layers out of a group, and adds jobs for the rest to `jobs`.
    fn split(&self, group: &[Candidate], spare: u64, jobs: &mut Vec<Vec<FileId>>) {
        let mut group = group.to_vec();
        for _ in 0..spare {
            leave_a_layer(&mut group);
        }
        group.sort_by_key(Candidate::place_in_group);

        let job_rows = self.settings.job_size.saturating_mul(self.capacity);
        for job in split_evenly(&group, job_rows) {
            // The whole group is already known to be deep enough.
            let is_whole_group = spare == 0 && job.len() == group.len();
            if is_whole_group || deepest_point(job).depth >= LEAST_DEPTH {
                jobs.push(job.iter().map(|candidate| candidate.id).collect());
            }
        }
    }
}

/// How many members of a group pass a test.
fn count(group: &[Candidate], test: impl Fn(&Candidate) -> bool) -> u64 {
    group.iter().filter(|member| test(member)).count() as u64
}

/// One end of a candidate's range, while the ends are sorted.
#[derive(Clone, Copy)]
struct End {
    /// The first word of its key, which decides most comparisons.
    head: i64,
    /// Its place in a list of all the openings and then all the closings.
    number: usize,
}

/// Ranks the ends of all candidates, and puts them in order of opening. At one key, openings come first.
fn ranked(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let count = candidates.len();
    let openings = candidates.iter().map(|candidate| candidate.range.least);
    let closings = candidates.iter().map(|candidate| candidate.range.greatest);
    let keys: Vec<&[i64]> = openings.chain(closings).collect();
    let mut ends: Vec<End> = (0..)
        .zip(&keys)
        .map(|(number, key)| End {
            head: key[0],
            number,
        })
        .collect();

    let is_wide = keys.first().is_some_and(|key| key.len() > 1);
    if is_wide {
        ends.sort_by(|a, b| {
            a.head
                .cmp(&b.head)
                .then_with(|| keys[a.number].cmp(keys[b.number]))
        });
    } else {
        ends.sort_by_key(|end| end.head);
    }

    let is_tie =
        |a: &End, b: &End| a.head == b.head && (!is_wide || keys[a.number] == keys[b.number]);
    let mut rank = 0;
    for tied in ends.chunk_by(is_tie) {
        let shared_rank = rank + tied.len() as u32 / 2;
        for end in tied {
            let side = usize::from(end.number >= count);
            let candidate = &mut candidates[end.number - side * count];
            candidate.ends[side] = rank;
            candidate.shared_ends[side] = shared_rank;
            rank += 1;
        }
    }

    // Only an opening has the number of a candidate.
    ends.into_iter()
        .filter_map(|end| candidates.get(end.number).copied())
        .collect()
}

/// Drops the candidates that a sort would not make `min_gain` times as dense, until all gain. A
/// sort gives a candidate the summed density of all those that cover its middle.
fn keep_those_that_gain(candidates: &mut Vec<Candidate>, min_gain: f64) {
    // A segment tree only ever adds, and densities lie too far apart to be subtracted.
    let leaves = 2 * candidates.len();
    let mut tree = vec![0.0; 2 * leaves];
    for _ in 0..MOST_PASSES {
        // Each density is added to the nodes that make up its range of ranks.
        for &Candidate { ends, density, .. } in candidates.iter() {
            let mut from = leaves + ends[OPENING] as usize;
            let mut to = leaves + ends[CLOSING] as usize;
            while from < to {
                tree[from] += density * (from % 2) as f64;
                tree[to - 1] += density * (to % 2) as f64;
                from = from.div_ceil(2);
                to /= 2;
            }
        }

        // Passing the sums down leaves the density at each rank in its leaf.
        for node in 2..2 * leaves {
            tree[node] += tree[node / 2];
        }

        let before = candidates.len();
        candidates
            .retain(|candidate| tree[leaves + candidate.middle()] >= min_gain * candidate.density);
        if candidates.len() == before || candidates.is_empty() {
            return;
        }
        tree.fill(0.0);
    }
}

/// A key, and how many members of a group hold it.
struct Point<'a> {
    depth: u64,
    key: &'a [i64],
}

/// The key that the most members of a group hold; of several, the last.
fn deepest_point<'a>(group: &[Candidate<'a>]) -> Point<'a> {
    let mut openings: Vec<&Candidate> = group.iter().collect();
    openings.sort_by_key(|candidate| candidate.ends[OPENING]);
    let mut closings: Vec<u32> = group.iter().map(|member| member.ends[CLOSING]).collect();
    closings.sort();

    let mut deepest = Point { depth: 0, key: &[] };
    let mut closed = 0;
    for (opened, candidate) in (1..).zip(openings) {
        // The candidate's closing is still to come, so this stays in bounds.
        while closings[closed] < candidate.ends[OPENING] {
            closed += 1;
        }
        let depth = opened - closed as u64;
        if depth >= deepest.depth {
            deepest = Point {
                depth,
                key: candidate.range.least,
            };
        }
    }
    deepest
}

/// Takes one layer out of a group, which must be in order of opening.
fn leave_a_layer(group: &mut Vec<Candidate>) {
    let mut reach = None;
    group.retain(|candidate| {
        let KeyRange { least, greatest } = candidate.range;
        let extends_layer = reach.is_none_or(|reach| least >= reach && greatest > reach);
        if extends_layer {
            reach = Some(greatest);
        }
        !extends_layer
    });
}

/// Splits a group, in order, into jobs of about equal size and of at most `job_rows` rows.
fn split_evenly<'group, 'key>(
    mut group: &'group [Candidate<'key>],
    job_rows: u64,
) -> impl Iterator<Item = &'group [Candidate<'key>]> {
    let mut rows_left: u64 = group.iter().map(|candidate| candidate.rows).sum();
    std::iter::from_fn(move || {
        let mut rows = group.first()?.rows;
        let jobs_left = rows_left.div_ceil(job_rows);
        let even_share = rows_left.div_ceil(jobs_left);

        // A candidate joins if it fits, and if that brings the job nearer to its share.
        let mut length = 1;
        for next in &group[1..] {
            if rows + next.rows > job_rows || rows + next.rows / 2 >= even_share {
                break;
            }
            rows += next.rows;
            length += 1;
        }
        rows_left -= rows;
        group.split_off(..length)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every partition in these tests is full, at this many rows.
    const ROWS: u64 = 10;
    const EAGER: Settings = Settings {
        tick: 1,
        delay: 0,
        depth_threshold: 2,
        min_gain: 1.8,
        leftovers: 0,
        job_size: 400,
        bytes_per_second: 1.0,
    };

    /// The jobs for partitions with these key ranges, if `beneath` more layers cover every key.
    fn jobs(ranges: &[[i64; 2]], settings: Settings, beneath: u64) -> Vec<Vec<FileId>> {
        let candidates = (0..).zip(ranges).map(|(id, range)| {
            let (least, greatest) = range.split_at(1);
            Candidate::new(id, ROWS, KeyRange { least, greatest })
        });
        let layers_at = |key: &[i64]| {
            let goes_past = |range: &&[i64; 2]| (range[0]..range[1]).contains(&key[0]);
            beneath + ranges.iter().filter(goes_past).count() as u64
        };
        let planner = Planner {
            settings: &settings,
            scope: Scope::AllLevels,
            capacity: ROWS,
            layers_at: &layers_at,
        };

        let mut jobs = planner.plan(candidates.collect());
        for job in &mut jobs {
            job.sort_unstable();
        }
        jobs
    }

    #[test]
    fn wide_partitions_are_merged_without_the_narrow_ones_beneath() {
        let narrow: Vec<_> = (0..10).map(|at| [100 * at, 100 * at + 100]).collect();
        let few_wide = [&[[0, 1000], [5, 990], [9, 995]], &narrow[..]].concat();
        assert_eq!(jobs(&few_wide, EAGER, 0), [[0, 1, 2]]);

        let as_dense = [&[[0, 1001]; 10], &narrow[..]].concat();
        assert_eq!(jobs(&as_dense, EAGER, 0), [Vec::from_iter(0..20)]);
    }

    #[test]
    fn groups_are_connected_and_the_whole_table_sets_their_depth() {
        let ranges = [[20, 30], [0, 9], [1, 9], [0, 8], [20, 31], [21, 30]];
        let settings = Settings {
            depth_threshold: 4,
            ..EAGER
        };
        assert!(jobs(&ranges, settings, 1).is_empty());
        assert_eq!(jobs(&ranges, settings, 2), [[1, 2, 3], [0, 4, 5]]);
    }

    #[test]
    fn leftovers_are_the_layers_that_the_table_can_still_afford() {
        let settings = Settings {
            leftovers: 2,
            ..EAGER
        };
        let job_size = |count, beneath| jobs(&vec![[0, 9]; count], settings, beneath)[0].len();
        assert_eq!(job_size(10, 0), 8);
        assert_eq!(job_size(10, 1), 9);
        assert_eq!(job_size(10, 2), 10);
        assert_eq!(job_size(4, 0), 3);
    }

    #[test]
    fn a_group_splits_evenly_rather_than_greedily() {
        let settings = Settings {
            job_size: 9,
            ..EAGER
        };
        let jobs = jobs(&[[0, 1]; 10], settings, 0);
        assert!(jobs.iter().map(Vec::len).eq([5, 5]));
    }

    #[test]
    fn a_job_needs_three_partitions_on_one_point() {
        assert!(jobs(&[[0, 1], [1, 2], [2, 3], [3, 4]], EAGER, 9).is_empty());

        let in_pairs = Settings {
            job_size: 2,
            ..EAGER
        };
        assert!(jobs(&[[0, 1]; 10], in_pairs, 0).is_empty());
    }

    #[test]
    fn small_constants_pile_up_like_any_other() {
        assert_eq!(jobs(&[[7, 7]; 3], EAGER, 0), [[0, 1, 2]]);
    }

    #[test]
    fn an_earlier_word_outweighs_any_later_one() {
        let density_of =
            |rows, least: &[i64], greatest: &[i64]| density(rows, KeyRange { least, greatest });
        let within = density_of(1, &[7, i64::MIN, 0], &[7, i64::MAX - 9999, 0]);
        assert!(density_of(1, &[7, 5, 0], &[8, 5, 0]) < within);
        assert!(density_of(1 << 40, &[0; 40], &[0; 40]).is_finite());
    }
}
