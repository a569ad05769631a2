//! Deals rows into pieces by rank, without ordering them inside a piece.
//!
//! The slices that the pieces are written to are the targets, and the boundary between two is a cut.
//! A sample of the rows chooses a [`Digit`], which maps keys to bins in order. One pass counts rows by
//! bin, and one scatters them. Only the bins that straddle a cut are set aside and dealt again, until
//! so few rows are left that they can be compared. The twin of `shaders/sort_*.wgsl`.

use std::ops::Range;

use rayon::prelude::*;

use super::cursors::Cursors;
use super::digit::Digit;
use super::groups::{Group, Grouping, StraddlingBin, divide_spaces, take_front};
use super::memory::Memory;
use super::source::{Row, Source, total_rows};
use crate::expr::program::hash32;
use crate::expr::program::lanes::{BATCH, Evaluator, Routine, extremes, with_lanes};
use crate::{Progress, Result};

/// The size of a sample. This many rows or fewer are ranked by comparing them.
const SAMPLE_ROWS: usize = 256;

/// With this many bins for each cut, only a small share of the rows lie in bins that straddle one.
const BINS_PER_CUT: usize = 256;
const MAX_BINS: usize = 1 << 14;
/// Few rows get fewer bins, so that a bin has this many rows on average.
const MIN_ROWS_PER_BIN: usize = 8;
/// Scattering to more places than this at once thrashes the cache.
const MAX_GROUPS: usize = 1 << 11;
/// A bin that straddles a cut is reckoned to hold this many times the rows of the average bin.
const STRADDLING_BIN_WEIGHT: f64 = 1.5;

/// A key that costs more than this has its bins kept from the count for the scatter, at two bytes a
/// row. The unit is that of [`Plan::cost`].
const CHEAP_KEY_COST: usize = 14;
/// Past this many rows the memory matters more, and bins are computed twice whatever they cost.
const MAX_KEPT_BINS: usize = 1 << 26;

/// Rows are divided among threads only in tasks of at least this many.
const MIN_TASK_ROWS: usize = 1 << 13;
const TASKS_PER_THREAD: usize = 2;
/// Bins are compared this many at a time, in search of one that differs.
const BINS_COMPARED_TOGETHER: usize = 64;

/// The most bins that one round of dealing into `pieces` pieces may use.
fn max_bins(pieces: usize) -> usize {
    // A piece makes up to two groups. If those are too many, fewer bins keep their number down.
    let limit = if pieces > MAX_GROUPS / 2 {
        MAX_GROUPS
    } else {
        MAX_BINS
    };
    (BINS_PER_CUT * pieces).min(limit)
}

/// Estimates the share of a job's rows that it holds once more, while they wait for a second round.
pub fn share_set_aside(pieces: u64) -> f64 {
    let bins = max_bins(pieces.max(1) as usize);
    (STRADDLING_BIN_WEIGHT * pieces as f64 / bins as f64).min(1.0)
}

/// Deals any rows by one order.
pub struct Sorter<'a, R> {
    /// The routine whose outputs are the words of the key. No two rows have the same key.
    pub order: &'a Routine,
    pub uniforms: &'a [i64],
    pub memory: &'a Memory<R>,
    pub progress: &'a Progress,
}

/// The rows that one thread counts, and later one thread scatters.
struct Task<'a, R> {
    sources: &'a [Source<'a, R>],
    /// The bin of each row, if bins are kept from the count for the scatter.
    kept_bins: Option<&'a mut [u16]>,
}

impl<R: Row> Sorter<'_, R> {
    /// Fills `targets` with the rows of `sources`, which are as many, so that every key in a target
    /// is less than every key in the next.
    pub fn distribute(&self, sources: &[Source<R>], mut targets: Vec<&mut [R]>) -> Result<()> {
        // With no cut, the order does not matter.
        if let [only_target] = &mut targets[..] {
            for source in sources {
                source.copy_to(take_front(only_target, source.len()));
            }
            return Ok(());
        }
        self.deal(&mut self.evaluator(), sources, targets)
    }

    fn evaluator(&self) -> Evaluator<'_> {
        self.order.evaluator(self.uniforms)
    }

    /// Does the work of [`Self::distribute`]: one round, and then more for the rows that it set aside.
    fn deal(
        &self,
        evaluator: &mut Evaluator,
        sources: &[Source<R>],
        targets: Vec<&mut [R]>,
    ) -> Result<()> {
        let rows = total_rows(sources);
        debug_assert_eq!(
            rows,
            targets.iter().map(|target| target.len()).sum::<usize>()
        );

        let sample = sample(sources, rows);
        evaluator.run(&R::inputs(&sample), sample.len());
        if sample.len() == rows {
            deal_by_comparing(evaluator, &sample, targets);
            return Ok(());
        }

        let max_bins = bins_to_offer(evaluator, rows, targets.len());
        let digit = Digit::fit(evaluator, sample.len(), self.order.outputs(), max_bins);
        let shares = divide_among_threads(sources, rows);
        let straddling = self.run_round(evaluator, &digit, &shares, targets)?;

        let deal_again = |evaluator: &mut Evaluator, mut bin: StraddlingBin<R>| {
            self.deal(
                evaluator,
                &[Source::Stored(bin.scratch.rows())],
                bin.targets,
            )
        };
        if shares.len() == 1 {
            // Rows that were too few for two threads have become fewer still.
            for bin in straddling {
                deal_again(evaluator, bin)?;
            }
        } else {
            self.in_parallel(evaluator, straddling, deal_again)?;
        }
        Ok(())
    }

    /// Counts and scatters the rows of `shares`, each share as one task. Rows whose bin lies within a
    /// target end up there, and the other bins are returned.
    fn run_round<'t>(
        &'t self,
        evaluator: &mut Evaluator,
        digit: &Digit,
        shares: &[Vec<Source<R>>],
        targets: Vec<&'t mut [R]>,
    ) -> Result<Vec<StraddlingBin<'t, R>>> {
        let rows: usize = shares.iter().map(|share| total_rows(share)).sum();
        let keeps_bins = self.order.cost(digit.words()) > CHEAP_KEY_COST && rows <= MAX_KEPT_BINS;
        let kept_bytes = if keeps_bins {
            rows * size_of::<u16>()
        } else {
            0
        };
        let mut kept_space = self.memory.scratch(kept_bytes.div_ceil(size_of::<R>()))?;

        let mut unclaimed: &mut [u16] = bytemuck::cast_slice_mut(kept_space.rows());
        let mut tasks = Vec::with_capacity(shares.len());
        for sources in shares {
            let kept_bins = keeps_bins.then(|| take_front(&mut unclaimed, total_rows(sources)));
            tasks.push(Task { sources, kept_bins });
        }

        let counts_by_task =
            self.in_parallel(evaluator, tasks.iter_mut().collect(), |evaluator, task| {
                self.count(evaluator, digit, task)
            })?;

        let bin_size = |bin: usize| {
            counts_by_task
                .iter()
                .map(|counts| counts[bin] as usize)
                .sum()
        };
        let Grouping {
            mut groups,
            group_of_bin,
        } = Grouping::new((0..digit.bins).map(bin_size), targets, self.memory)?;

        let spaces_by_task = divide_spaces(&mut groups, &group_of_bin, &counts_by_task);
        let work = tasks.iter().zip(spaces_by_task).collect();
        self.in_parallel(evaluator, work, |evaluator, (task, spaces)| {
            let cursors = Cursors::new(spaces, &group_of_bin);
            // SAFETY: the spaces were sized from the counts of this task by this digit.
            unsafe { self.scatter(evaluator, digit, task, cursors) }
        })?;

        let straddling = groups.into_iter().filter_map(|group| match group {
            Group::Straddling(bin) => Some(bin),
            Group::Final(_) => None,
        });
        Ok(straddling.collect())
    }

    /// Does `work` on each item, and gives the results in order. A single item is done on this thread
    /// with `evaluator`, and several are done in parallel with new evaluators.
    fn in_parallel<Item: Send, Output: Send>(
        &self,
        evaluator: &mut Evaluator,
        items: Vec<Item>,
        work: impl Fn(&mut Evaluator, Item) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        if items.len() == 1 {
            return items
                .into_iter()
                .map(|item| work(evaluator, item))
                .collect();
        }
        items
            .into_par_iter()
            .map_init(|| self.evaluator(), |evaluator, item| work(evaluator, item))
            .collect()
    }

    /// Counts the rows of `task` in each bin. It records each row's bin if the task has room for that.
    fn count(
        &self,
        evaluator: &mut Evaluator,
        digit: &Digit,
        task: &mut Task<R>,
    ) -> Result<Vec<u32>> {
        let mut counts = vec![0; digit.bins];
        let mut buffer = [0; BATCH];
        let mut kept_bins = task.kept_bins.as_deref_mut();

        for batch in task.sources.iter().flat_map(Source::batches) {
            self.progress.check()?;
            let bins = &mut buffer[..batch.len()];
            digit.bin_rows(evaluator, &batch, bins);
            tally(bins, &mut counts);

            if let Some(kept_bins) = &mut kept_bins {
                for (kept, &bin) in take_front(kept_bins, bins.len()).iter_mut().zip(&*bins) {
                    *kept = bin as u16;
                }
            }
        }
        Ok(counts)
    }

    /// Writes each row of `task` to the group of its bin.
    ///
    /// # Safety
    /// [`Self::count`] must have counted this task by this digit. The cursors must have a group for
    /// each of the digit's bins, with room for the rows that were counted in it.
    unsafe fn scatter(
        &self,
        evaluator: &mut Evaluator,
        digit: &Digit,
        task: &Task<R>,
        mut cursors: Cursors<R>,
    ) -> Result<()> {
        let mut buffer = [0; BATCH];
        let mut kept_bins = task.kept_bins.as_deref();

        for batch in task.sources.iter().flat_map(Source::batches) {
            self.progress.check()?;
            let bins = &mut buffer[..batch.len()];
            if let Some(kept_bins) = &mut kept_bins {
                let kept = kept_bins
                    .split_off(..bins.len())
                    .expect("every row's bin was kept");
                for (bin, &kept) in bins.iter_mut().zip(kept) {
                    *bin = kept.into();
                }
            } else {
                digit.bin_rows(evaluator, &batch, bins);
            }

            // SAFETY: there is a bin for each row. It is a pure function of the row, so it is the bin
            // that the row was counted in, for which the caller promises room.
            unsafe {
                match shared_bin(bins) {
                    Some(shared) => cursors.put_all(&batch, shared),
                    None => cursors.put_each(&batch, bins),
                }
            }
        }

        cursors.assert_full();
        Ok(())
    }
}

/// The most bins that a digit may use to deal `rows` rows into `pieces` pieces. The evaluator `sample`
/// holds the keys of a sample.
fn bins_to_offer(sample: &Evaluator, rows: usize, pieces: usize) -> usize {
    // One cut on a flag is a filter, whose two sides fill the two targets.
    let is_filter =
        pieces == 2 && with_lanes!(sample.output(0), |first_word| extremes(first_word)) == (0, 1);
    if is_filter {
        2
    } else {
        max_bins(pieces).min(rows / MIN_ROWS_PER_BIN)
    }
}

/// Adds one batch of rows, given by their `bins`, to the count of each bin.
#[inline(always)]
fn tally(bins: &[u32], counts: &mut [u32]) {
    let rows = bins.len() as u32;
    if let Some(shared) = shared_bin(bins) {
        counts[shared] += rows;
    } else if let [lower_count, upper_count] = counts {
        // With two bins a sum does the counting, and that has vector instructions.
        let upper_rows: u32 = bins.iter().sum();
        *lower_count += rows - upper_rows;
        *upper_count += upper_rows;
    } else {
        for &bin in bins {
            counts[bin as usize] += 1;
        }
    }
}

/// The bin that all rows of a batch have, if they have the same. That is common, since rows that are
/// nearly in order already fall in one bin a batch at a time.
fn shared_bin(bins: &[u32]) -> Option<usize> {
    let first = bins[0];
    let all_as_first = |bins: &[u32]| bins.iter().fold(0, |bits, &bin| bits | (bin ^ first)) == 0;

    // The last rows are the likeliest to differ from the first.
    bins.rchunks(BINS_COMPARED_TOGETHER)
        .all(all_as_first)
        .then_some(first as usize)
}

/// A row that is being ranked by comparison.
#[derive(Clone, Copy)]
struct RankedRow {
    /// The word of its key that was compared last.
    value: i64,
    /// Its index among the rows that are ranked.
    index: usize,
}

/// Rows with consecutive ranks that tie on every word before `word`, and have a cut among them.
struct Tie {
    ranks: Range<usize>,
    word: usize,
}

/// Deals a few `rows` into `targets` by comparing their keys, which `evaluator` has just computed.
///
/// All are sorted by the first word. Later words are read only for ties that a cut runs through.
fn deal_by_comparing<R: Row>(evaluator: &Evaluator, rows: &[R], mut targets: Vec<&mut [R]>) {
    // The rank at which each target ends.
    let mut cuts = Vec::with_capacity(targets.len());
    let mut end = 0;
    for target in &targets {
        end += target.len();
        cuts.push(end);
    }
    let next_cut_after = |rank: usize| cuts[cuts.partition_point(|&cut| cut <= rank)];

    let mut ranked: Vec<RankedRow> = (0..rows.len())
        .map(|index| RankedRow { value: 0, index })
        .collect();
    let mut ties = vec![Tie {
        ranks: 0..rows.len(),
        word: 0,
    }];
    while let Some(Tie { ranks, word }) = ties.pop() {
        let tied = &mut ranked[ranks.clone()];
        for row in tied.iter_mut() {
            row.value = evaluator.output(word).get(row.index);
        }
        tied.sort_unstable_by_key(|row| row.value);

        let mut start = ranks.start;
        for still_tied in tied.chunk_by(|a, b| a.value == b.value) {
            let end = start + still_tied.len();
            if still_tied.len() > 1 && next_cut_after(start) < end {
                ties.push(Tie {
                    ranks: start..end,
                    word: word + 1,
                });
            }
            start = end;
        }
    }

    let places = targets.iter_mut().flat_map(|target| target.iter_mut());
    for (place, row) in places.zip(ranked) {
        *place = rows[row.index];
    }
}

/// Picks a random row from each of [`SAMPLE_ROWS`] equal stretches of `sources`, which have `rows`
/// rows. If they have no more than that, it takes them all.
fn sample<R: Row>(sources: &[Source<R>], rows: usize) -> Vec<R> {
    let mut sample = Vec::with_capacity(rows.min(SAMPLE_ROWS));
    if rows <= SAMPLE_ROWS {
        for source in sources {
            sample.extend((0..source.len()).map(|index| source.row(index)));
        }
        return sample;
    }

    // The picks ascend, so one walk through the sources finds them all.
    let mut current = 0;
    let mut rows_before_current = 0;
    for stretch in 0..SAMPLE_ROWS {
        let start = stretch * rows / SAMPLE_ROWS;
        let end = (stretch + 1) * rows / SAMPLE_ROWS;
        let jitter = (u64::from(hash32(0, start as i64)) * (end - start) as u64) >> 32;
        let pick = start + jitter as usize;

        while pick >= rows_before_current + sources[current].len() {
            rows_before_current += sources[current].len();
            current += 1;
        }
        sample.push(sources[current].row(pick - rows_before_current));
    }
    sample
}

/// Cuts `sources`, which have `rows` rows, into nearly equal shares: a few for each thread, or fewer
/// if they would be too small.
fn divide_among_threads<'a, R: Row>(
    sources: &[Source<'a, R>],
    rows: usize,
) -> Vec<Vec<Source<'a, R>>> {
    let max_shares = TASKS_PER_THREAD * rayon::current_num_threads();
    let rows_per_share = rows.div_ceil((rows / MIN_TASK_ROWS).clamp(1, max_shares));

    let mut shares = Vec::new();
    let mut share = Vec::new();
    let mut room = rows_per_share;
    for source in sources {
        let mut start = 0;
        while start < source.len() {
            if room == 0 {
                shares.push(std::mem::take(&mut share));
                room = rows_per_share;
            }
            let end = source.len().min(start + room);
            share.push(source.slice(start..end));
            room -= end - start;
            start = end;
        }
    }
    shares.push(share);
    shares
}
