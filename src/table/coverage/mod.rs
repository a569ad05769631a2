//! A changing set of key ranges, with their ends kept in order. Work on it follows what has changed.
//!
//! The ends lie in blocks, and each block knows how many ranges are open before it and how far its own
//! reach. So those that cover a key, or meet a span, are found without looking at the others.

use std::cmp::Ordering;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::PartitionId;
use crate::engine::Ends;

/// A block is split when it holds more ends than this.
const BLOCK: usize = 256;
const CLOSES: u32 = 1 << 31;

/// The least and greatest key of a partition.
pub type KeyRange<'a> = (&'a [i64], &'a [i64]);

/// Names a range for as long as it is in its set.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Handle(u32);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct End {
    /// The first word of its value.
    head: i64,
    /// Breaks ties: openings come first, and then older partitions.
    tag: u32,
    handle: u32,
}

impl End {
    fn opens(self) -> bool {
        self.tag < CLOSES
    }

    fn step(self) -> i64 {
        if self.opens() { 1 } else { -1 }
    }
}

/// The ranges, by handle.
#[derive(Default, Serialize, Deserialize)]
struct Ranges {
    width: usize,
    words: Vec<i64>,
    /// Each with its rows, which a search would otherwise fetch from all over the table.
    owners: Vec<(PartitionId, u64)>,
    gone: Vec<bool>,
}

impl Ranges {
    fn end(&self, handle: u32, closes: bool) -> End {
        let tag = self.owners[handle as usize].0 as u32 % CLOSES + u32::from(closes) * CLOSES;
        let head = self.words[(2 * handle as usize + usize::from(closes)) * self.width];
        End { head, tag, handle }
    }

    fn key(&self, end: &End) -> &[i64] {
        &self.words[(2 * end.handle as usize + usize::from(!end.opens())) * self.width..]
            [..self.width]
    }

    #[inline(always)]
    fn against(&self, end: &End, key: &[i64]) -> Ordering {
        end.head.cmp(&key[0]).then_with(|| self.key(end).cmp(key))
    }

    #[inline(always)]
    fn compare(&self, a: &End, b: &End) -> Ordering {
        let rest = |end: &End| &self.key(end)[1..];
        let by_rest = || {
            if self.width > 1 {
                rest(a).cmp(rest(b))
            } else {
                Ordering::Equal
            }
        };
        a.head
            .cmp(&b.head)
            .then_with(by_rest)
            .then(a.tag.cmp(&b.tag))
    }

    fn sort(&self, ends: &mut [End]) {
        match ends.len() {
            ..100_000 => ends.sort_by(|a, b| self.compare(a, b)),
            _ => ends.par_sort_by(|a, b| self.compare(a, b)),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Block {
    ends: Vec<End>,
    first: End,
    /// The ranges that are open before it.
    before: i64,
    /// How much the cover changes over it, and the most that it rises on the way.
    change: i64,
    peak: i64,
    /// The last closing of the ranges that open in it.
    reach: Option<End>,
}

impl Block {
    fn new(ends: &[End], ranges: &Ranges) -> Self {
        let (change, peak) = ends.iter().fold((0, 0), |(change, peak), end| {
            (change + end.step(), peak.max(change + end.step()))
        });
        let closings = ends
            .iter()
            .filter(|end| end.opens())
            .map(|end| ranges.end(end.handle, true));
        let reach = closings.max_by(|a, b| ranges.compare(a, b));
        Self {
            ends: ends.to_vec(),
            first: ends[0],
            before: 0,
            change,
            peak,
            reach,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Coverage {
    ranges: Ranges,
    free: Vec<u32>,
    blocks: Vec<Block>,
    /// The changes that the blocks have yet to take in.
    added: Vec<u32>,
    removed: Vec<u32>,
    depth: u64,
}

impl Coverage {
    pub fn add(&mut self, owner: (PartitionId, u64), (least, greatest): KeyRange) -> Handle {
        let (ranges, width) = (&mut self.ranges, least.len());
        let handle = self.free.pop().unwrap_or_else(|| {
            ranges.width = width;
            ranges.words.resize(ranges.words.len() + 2 * width, 0);
            ranges.owners.push(owner);
            ranges.gone.push(false);
            ranges.owners.len() as u32 - 1
        });
        let (at, words) = (handle as usize, &mut ranges.words);
        words[2 * at * width..][..width].copy_from_slice(least);
        words[(2 * at + 1) * width..][..width].copy_from_slice(greatest);
        (ranges.owners[at], ranges.gone[at]) = (owner, false);
        self.added.push(handle);
        Handle(handle)
    }

    pub fn remove(&mut self, Handle(handle): Handle) {
        self.ranges.gone[handle as usize] = true;
        self.removed.push(handle);
        // Ranges that come and go unseen must not pile up.
        if 2 * self.removed.len() > self.ranges.owners.len().max(1 << 16) {
            self.settle();
        }
    }

    /// Takes in the changes, as a search needs. Gives the most ranges that cover one key.
    pub fn settle(&mut self) -> u64 {
        if self.added.is_empty() && self.removed.is_empty() {
            return self.depth;
        }
        let Self { ranges, blocks, .. } = self;
        let (ranges, is_gone) = (&*ranges, |handle: u32| ranges.gone[handle as usize]);
        let both = |&handle: &u32| [false, true].map(|closes| ranges.end(handle, closes));
        let block_of = |end: &End| {
            blocks
                .partition_point(|block| ranges.compare(&block.first, end).is_le())
                .saturating_sub(1)
        };
        let mut new: Vec<End> = self
            .added
            .iter()
            .filter(|&&at| !is_gone(at))
            .flat_map(both)
            .collect();
        ranges.sort(&mut new);
        let mut changed: Vec<usize> = match new.len() + self.removed.len() > 8 * blocks.len() {
            true => (0..blocks.len().max(1)).collect(),
            false => self
                .removed
                .iter()
                .flat_map(both)
                .chain(new.iter().copied())
                .map(|end| block_of(&end))
                .collect(),
        };
        changed.sort_unstable();
        changed.dedup();

        let (mut new, mut ends, mut extra) = (&new[..], Vec::new(), Vec::new());
        for at in changed {
            let before_next = |end: &End| {
                blocks
                    .get(at + 1)
                    .is_none_or(|next| ranges.compare(end, &next.first).is_lt())
            };
            let own = new
                .split_off(..new.partition_point(before_next))
                .unwrap_or_default();
            let old = blocks
                .get_mut(at)
                .map(|block| std::mem::take(&mut block.ends))
                .unwrap_or_default();
            ends.clear();
            ends.extend(old.iter().filter(|end| !is_gone(end.handle)).chain(own));
            ranges.sort(&mut ends);
            let size = if ends.len() > BLOCK { BLOCK / 2 } else { BLOCK };
            let mut parts = ends.chunks(size).map(|ends| Block::new(ends, ranges));
            if let Some(block) = blocks.get_mut(at) {
                match parts.next() {
                    Some(first) => *block = first,
                    None => extra.push((at, None)),
                }
            }
            extra.extend(parts.map(|part| (at, Some(part))));
        }
        if !extra.is_empty() {
            // Blocks have been split, or emptied.
            let (mut old, mut taken) = (std::mem::take(blocks).into_iter(), 0);
            for (after, block) in extra {
                blocks.extend(
                    old.by_ref()
                        .take(after + 1 - taken)
                        .filter(|block| !block.ends.is_empty()),
                );
                blocks.extend(block);
                taken = after + 1;
            }
            blocks.extend(old);
        }
        self.added.clear();
        self.free.append(&mut self.removed);
        let (mut cover, mut depth) = (0, 0);
        for block in &mut self.blocks {
            (block.before, depth) = (cover, depth.max(cover + block.peak));
            cover += block.change;
        }
        self.depth = depth as u64;
        self.depth
    }

    /// All ranges, in order of opening.
    pub fn ranked(&mut self) -> Vec<Ends> {
        self.settle();
        let (mut intervals, mut index_of) = (
            Vec::with_capacity(self.ranges.owners.len()),
            vec![0; self.ranges.owners.len()],
        );
        for (at, end) in (0..).zip(self.blocks.iter().flat_map(|block| &block.ends)) {
            let index = &mut index_of[end.handle as usize];
            if end.opens() {
                *index = intervals.len() as u32;
                intervals.push([at, at]);
            } else {
                intervals[*index as usize][1] = at;
            }
        }
        intervals
    }

    /// The ranges that hold `key` and go on past it.
    pub fn layers_at(&self, key: &[i64]) -> u64 {
        let is_past = |end: &End| self.ranges.against(end, key).is_le();
        self.blocks[..self.blocks.partition_point(|block| is_past(&block.first))]
            .last()
            .map_or(0, |block| {
                let past = &block.ends[..block.ends.partition_point(is_past)];
                (block.before + past.iter().map(|end| end.step()).sum::<i64>()) as u64
            })
    }

    /// Visits the ranges that meet any of `spans`. Both are in order of opening.
    pub fn meeting<'a, 's>(
        &'a self,
        spans: impl Iterator<Item = KeyRange<'s>>,
        mut visit: impl FnMut((PartitionId, u64), KeyRange<'a>),
    ) {
        let (ranges, mut spans) = (&self.ranges, spans.peekable());
        let mut meets = |from: &End, to: &End| {
            while spans
                .next_if(|span| ranges.against(from, span.1).is_gt())
                .is_some()
            {}
            spans.peek().map(|span| ranges.against(to, span.0).is_ge())
        };
        for block in &self.blocks {
            match block
                .reach
                .map_or(Some(false), |reach| meets(&block.first, &reach))
            {
                None => break,
                Some(false) => continue,
                Some(true) => {}
            }
            for opening in block.ends.iter().filter(|end| end.opens()) {
                let closing = ranges.end(opening.handle, true);
                if meets(opening, &closing) == Some(true) {
                    visit(
                        ranges.owners[opening.handle as usize],
                        (ranges.key(opening), ranges.key(&closing)),
                    );
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    type Range = [[i64; 2]; 2];

    fn ranked(ranges: &[(PartitionId, Range)]) -> Vec<(Ends, PartitionId)> {
        let mut ends: Vec<_> = ranges
            .iter()
            .flat_map(|&(id, range)| [(range[0], 0, id), (range[1], 1, id)])
            .collect();
        ends.sort_unstable();
        let rank = |range: Range, side: usize, id| {
            ends.binary_search(&(range[side], side, id)).unwrap() as u32
        };
        let mut ranked: Vec<_> = ranges
            .iter()
            .map(|&(id, range)| ([0, 1].map(|side| rank(range, side, id)), id))
            .collect();
        ranked.sort_unstable();
        ranked
    }

    proptest! {
        #![proptest_config(crate::seeded(40))]

        #[test]
        fn agrees_with_counting_every_point(
            steps in prop::collection::vec((0i64..2000, 0i64..2000, 0..14, 0..200, any::<prop::sample::Index>()), 1..1500),
            mut spans in prop::collection::vec((0i64..2000, 0i64..300).prop_map(|(at, width)| [at, at + width].map(|value| [value / 8, value % 8])), 0..6),
        ) {
            spans.sort_unstable();
            let (mut coverage, mut live) = (Coverage::default(), Vec::new());
            for (id, (least, width, shift, action, victim)) in steps.into_iter().enumerate() {
                let range = [least, least + (width >> shift)].map(|value| [value / 8, value % 8]);
                live.push((id, range, coverage.add((id, 1), (&range[0], &range[1]))));
                if action < 50 {
                    coverage.remove(live.remove(victim.index(live.len())).2);
                } else if action == 50 {
                    live.extract_if(.., |(_, range, _)| range[0][0].abs_diff(least / 8) < 60).for_each(|gone| coverage.remove(gone.2));
                }
                if action % 12 == 0 {
                    let all: Vec<(PartitionId, Range)> = live.iter().map(|&(id, range, _)| (id, range)).collect();
                    let cover = |point: &[i64; 2]| all.iter().filter(|(_, range)| (range[0]..=range[1]).contains(point)).count() as u64;
                    prop_assert_eq!(coverage.settle(), all.iter().map(|(_, range)| cover(&range[0])).max().unwrap_or(0));
                    let layers = |point: &[i64; 2]| all.iter().filter(|(_, range)| (range[0]..range[1]).contains(point)).count() as u64;
                    prop_assert!(range.iter().chain(spans.as_flattened()).all(|point| coverage.layers_at(point) == layers(point)));
                    let mut met = Vec::new();
                    coverage.meeting(spans.iter().map(|span| (&span[0][..], &span[1][..])), |(id, _), _| met.push(id));
                    met.sort_unstable();
                    let meets = |range: &Range| spans.iter().any(|span| span[0] <= range[1] && range[0] <= span[1]);
                    prop_assert!(all.iter().filter(|(_, range)| meets(range)).map(|&(id, _)| id).eq(met));
                    prop_assert!(coverage.ranked().into_iter().eq(ranked(&all).into_iter().map(|(ends, _)| ends)));
                }
            }
        }
    }
}
