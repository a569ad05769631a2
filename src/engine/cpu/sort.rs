//! Deals rows into pieces by rank, without ordering them inside a piece.
//!
//! One pass counts rows by bin and one scatters them. Only the bins that straddle a cut are set
//! aside and dealt again. The twin of `shaders/sort_*.wgsl`.

use std::ops::Range;

use rayon::prelude::*;

use super::cursors::Cursors;
use super::digit::Digit;
use super::memory::{Memory, Spare};
use super::source::{Row, Source};
use crate::expr::program::hash32;
use crate::expr::program::lanes::{BATCH, Evaluator, Routine, extremes, with_lanes};
use crate::{Progress, Result};

const SAMPLE_ROWS: usize = 256;
const BINS_PER_CUT: usize = 256;
const MAX_BINS: usize = 1 << 14;
/// Scattering to more places than this at once thrashes the cache.
const MAX_GROUPS: usize = 1 << 11;
/// A key that costs more than this has its bins kept from the count for the scatter, at two bytes a
/// row, unless the job is so large that the memory matters more.
const CHEAP_KEY_COST: usize = 14;
const MAX_KEPT_BINS: usize = 1 << 26;
const MIN_TASK_ROWS: usize = 1 << 13;

fn most_bins(pieces: usize) -> usize {
    (BINS_PER_CUT * pieces).min(if pieces > MAX_GROUPS / 2 {
        MAX_GROUPS
    } else {
        MAX_BINS
    })
}

/// About the share of a job's rows that it holds once more, while they wait for a second round.
pub fn share_set_aside(pieces: u64) -> f64 {
    (1.5 * pieces as f64 / most_bins(pieces.max(1) as usize) as f64).min(1.0)
}

pub struct Sorter<'a, R> {
    /// Outputs the order.
    pub plan: &'a Routine,
    pub uniforms: &'a [i64],
    pub memory: &'a Memory<R>,
    pub progress: &'a Progress,
}

/// Neighbouring bins that go to one place.
enum Group<'a, R> {
    Final(&'a mut [R]),
    /// A bin with a cut in it: where it waits, and where it must end up.
    Straddling(Spare<'a, R>, Vec<&'a mut [R]>),
}

impl<'a, R: Row> Sorter<'a, R> {
    /// Fills `targets`, in key order, with the rows of `sources`, which are as many.
    pub fn distribute(&self, sources: &[Source<R>], mut targets: Vec<&mut [R]>) -> Result<()> {
        if let [only] = &mut targets[..] {
            sources
                .iter()
                .for_each(|source| source.copy_to(take(only, source.len())));
            return Ok(());
        }
        self.deal(&mut self.plan.evaluator(self.uniforms), sources, targets)
    }

    fn deal<'t>(
        &self,
        evaluator: &mut Evaluator,
        sources: &[Source<R>],
        targets: Vec<&'t mut [R]>,
    ) -> Result<()>
    where
        'a: 't,
    {
        let rows: usize = sources.iter().map(Source::len).sum();
        let sample = sample(sources, rows);
        evaluator.run(&Source::Stored(&sample).inputs(), sample.len());
        if rows == sample.len() {
            self.finish(evaluator, &sample, targets);
            return Ok(());
        }

        // One cut on a flag is a filter, whose two sides fill the two targets.
        let is_filter = targets.len() == 2
            && with_lanes!(evaluator.output(0), |first| extremes(first)) == (0, 1);
        let bins = if is_filter {
            2
        } else {
            most_bins(targets.len()).min(rows / 8)
        };
        let digit = Digit::plan(evaluator, sample.len(), self.plan.outputs(), bins);

        let tasks = tasks(sources, rows);
        let keep = self.plan.cost(digit.outputs()) > CHEAP_KEY_COST && rows <= MAX_KEPT_BINS;
        let mut space = self.memory.spare(if keep {
            (2 * rows).div_ceil(size_of::<R>())
        } else {
            0
        })?;
        let mut rest: &mut [u16] = bytemuck::cast_slice_mut(space.rows());
        let lengths = tasks.iter().map(|task| task.iter().map(Source::len).sum());
        let mut kept: Vec<&mut [u16]> = lengths
            .map(|length| rest.split_off_mut(..length).unwrap_or_default())
            .collect();
        let counts = self.each(
            evaluator,
            tasks.iter().zip(&mut kept).collect(),
            |evaluator, (task, kept)| self.count(evaluator, &digit, task, kept),
        )?;
        let (mut groups, group_of) = self.group(&counts, targets)?;

        // Each task fills its own stretch of every group.
        let mut free: Vec<&mut [R]> = groups.iter_mut().map(Group::space).collect();
        let work = tasks
            .iter()
            .zip(&counts)
            .zip(kept)
            .map(|((task, counts), kept)| {
                let mut shares = vec![0; free.len()];
                counts
                    .iter()
                    .zip(&group_of)
                    .for_each(|(&count, &group)| shares[group as usize] += count as usize);
                let cursors = free
                    .iter_mut()
                    .zip(shares)
                    .map(|(space, share)| take(space, share));
                (task, kept, cursors.collect::<Vec<_>>())
            });
        self.each(
            evaluator,
            work.collect(),
            |evaluator, (task, kept, cursors)| {
                self.scatter(evaluator, &digit, (task, kept), &group_of, cursors)
            },
        )?;
        drop(space);

        let straddling = groups.into_iter().filter_map(|group| match group {
            Group::Straddling(block, targets) => Some((block, targets)),
            Group::Final(_) => None,
        });
        let deal_again = |evaluator: &mut Evaluator, (mut block, targets): (Spare<R>, _)| {
            self.deal(evaluator, &[Source::Stored(block.rows())], targets)
        };
        match tasks.len() {
            1 => straddling
                .into_iter()
                .try_for_each(|bin| deal_again(evaluator, bin)),
            _ => self
                .each(evaluator, straddling.collect(), deal_again)
                .map(drop),
        }
    }

    /// In parallel, unless there is only one item.
    fn each<T: Send, Out: Send>(
        &self,
        evaluator: &mut Evaluator,
        items: Vec<T>,
        work: impl Fn(&mut Evaluator, T) -> Result<Out> + Sync,
    ) -> Result<Vec<Out>> {
        match items.len() {
            1 => items
                .into_iter()
                .map(|item| work(evaluator, item))
                .collect(),
            _ => items
                .into_par_iter()
                .map_init(
                    || self.plan.evaluator(self.uniforms),
                    |own, item| work(own, item),
                )
                .collect(),
        }
    }

    /// Ranks a few rows, which `evaluator` holds, by comparing them.
    fn finish(&self, evaluator: &Evaluator, ids: &[R], mut targets: Vec<&mut [R]>) {
        let mut lanes: Vec<(i64, usize)> = (0..ids.len()).map(|lane| (0, lane)).collect();
        let cuts: Vec<usize> = targets
            .iter()
            .scan(0, |end, target| {
                Some(*end + target.len()).inspect(|&next| *end = next)
            })
            .collect();
        let mut unordered = vec![(0..ids.len(), 0)];
        while let Some((Range { start, end }, word)) = unordered.pop() {
            let lanes = &mut lanes[start..end];
            lanes
                .iter_mut()
                .for_each(|(value, lane)| *value = evaluator.output(word).get(*lane));
            lanes.sort_unstable_by_key(|&(value, _)| value);
            let mut at = start;
            for tied in lanes.chunk_by(|a, b| a.0 == b.0) {
                let ranks = at..at + tied.len();
                at = ranks.end;
                if tied.len() > 1
                    && cuts[cuts.partition_point(|&cut| cut <= ranks.start)] < ranks.end
                {
                    unordered.push((ranks, word + 1));
                }
            }
        }
        let places = targets.iter_mut().flat_map(|target| target.iter_mut());
        places
            .zip(lanes)
            .for_each(|(place, (_, lane))| *place = ids[lane]);
    }

    fn count(
        &self,
        evaluator: &mut Evaluator,
        digit: &Digit,
        task: &[Source<R>],
        mut kept: &mut [u16],
    ) -> Result<Vec<u32>> {
        let (mut counts, mut bins) = (vec![0; digit.bins], [0; BATCH]);
        for batch in task.iter().flat_map(Source::batches) {
            self.progress.check()?;
            let rows = batch.len();
            digit.bin_rows(evaluator, &batch, &mut bins[..rows]);
            match shared_bin(&bins[..rows]) {
                Some(shared) => counts[shared] += rows as u32,
                None if digit.bins == 2 => {
                    let upper: u32 = bins[..rows].iter().sum();
                    (counts[0], counts[1]) = (counts[0] + rows as u32 - upper, counts[1] + upper);
                }
                None => bins[..rows]
                    .iter()
                    .for_each(|&bin| counts[bin as usize] += 1),
            }
            let kept = kept.split_off_mut(..rows).unwrap_or_default();
            kept.iter_mut()
                .zip(&bins)
                .for_each(|(kept, &bin)| *kept = bin as u16);
        }
        Ok(counts)
    }

    /// Lays the bins over the targets. Gives the groups, and each bin's group.
    fn group<'t>(
        &self,
        counts: &[Vec<u32>],
        mut targets: Vec<&'t mut [R]>,
    ) -> Result<(Vec<Group<'t, R>>, Vec<u16>)>
    where
        'a: 't,
    {
        let (mut groups, mut group_of) = (Vec::new(), Vec::new());
        let (mut target, mut open) = (0, 0);
        for bin in 0..counts[0].len() {
            let size: usize = counts.iter().map(|counts| counts[bin] as usize).sum();
            let fits = open + size <= targets[target].len();
            if !fits && open > 0 {
                groups.push(Group::Final(take(
                    &mut targets[target],
                    std::mem::take(&mut open),
                )));
            }
            if targets[target].is_empty() && size > 0 {
                target += 1;
            }
            group_of.push(groups.len() as u16);
            if open + size <= targets[target].len() {
                open += size;
                continue;
            }
            let (mut parts, mut left) = (Vec::new(), size);
            while left > 0 {
                target += usize::from(targets[target].is_empty());
                let share = left.min(targets[target].len());
                parts.push(take(&mut targets[target], share));
                left -= share;
            }
            groups.push(Group::Straddling(self.memory.spare(size)?, parts));
        }
        groups.push(Group::Final(take(&mut targets[target], open)));
        Ok((groups, group_of))
    }

    fn scatter(
        &self,
        evaluator: &mut Evaluator,
        digit: &Digit,
        (task, mut kept): (&[Source<R>], &[u16]),
        group_of: &[u16],
        spaces: Vec<&mut [R]>,
    ) -> Result<()> {
        let (mut cursors, mut bins) = (Cursors::new(spaces, group_of), [0; BATCH]);
        for batch in task.iter().flat_map(Source::batches) {
            self.progress.check()?;
            let bins = &mut bins[..batch.len()];
            match kept.split_off(..batch.len()) {
                Some(kept) => bins
                    .iter_mut()
                    .zip(kept)
                    .for_each(|(bin, &kept)| *bin = kept.into()),
                None => digit.bin_rows(evaluator, &batch, bins),
            }
            // SAFETY: a row's bin is a pure function of it, and each space was sized by counting these bins.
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

impl<R> Group<'_, R> {
    fn space(&mut self) -> &mut [R] {
        match self {
            Self::Final(space) => space,
            Self::Straddling(block, _) => block.rows(),
        }
    }
}

/// Rows that are nearly in order already fall in one bin a batch at a time.
fn shared_bin(bins: &[u32]) -> Option<usize> {
    let first = bins[0];
    let alike = |bins: &[u32]| bins.iter().fold(0, |others, &bin| others | (bin ^ first)) == 0;
    bins.rchunks(64).all(alike).then_some(first as usize)
}

fn take<'t, R>(space: &mut &'t mut [R], rows: usize) -> &'t mut [R] {
    space.split_off_mut(..rows).expect("the rows were counted")
}

/// One row from each of a few equal stretches; or all rows, if they are that few.
fn sample<R: Row>(sources: &[Source<R>], rows: usize) -> Vec<R> {
    if rows <= SAMPLE_ROWS {
        return sources
            .iter()
            .flat_map(|source| (0..source.len()).map(|at| source.row(at)))
            .collect();
    }
    let (mut source, mut skipped) = (0, 0);
    let pick = |index: usize| {
        let (start, end) = (index * rows / SAMPLE_ROWS, (index + 1) * rows / SAMPLE_ROWS);
        let at =
            start + ((u64::from(hash32(0, start as i64)) * (end - start) as u64) >> 32) as usize;
        while at >= skipped + sources[source].len() {
            (source, skipped) = (source + 1, skipped + sources[source].len());
        }
        sources[source].row(at - skipped)
    };
    (0..SAMPLE_ROWS).map(pick).collect()
}

/// Nearly equal shares of the rows, about two for each thread.
fn tasks<'s, R: Row>(sources: &[Source<'s, R>], rows: usize) -> Vec<Vec<Source<'s, R>>> {
    let share = rows.div_ceil((rows / MIN_TASK_ROWS).clamp(1, 2 * rayon::current_num_threads()));
    let (mut tasks, mut room) = (Vec::<Vec<_>>::new(), 0);
    for source in sources {
        let mut start = 0;
        while start < source.len() {
            let mut task = tasks.pop_if(|_| room > 0).unwrap_or_else(|| {
                room = share;
                Vec::new()
            });
            let end = source.len().min(start + room);
            task.push(source.slice(start..end));
            tasks.push(task);
            (room, start) = (room - (end - start), end);
        }
    }
    tasks
}
