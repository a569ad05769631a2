//! A changing set of key ranges, with their ends kept in order. Work on it follows what has changed.
//!
//! A range *opens* at its least key and *closes* at its greatest. These ends lie in sorted blocks, and
//! each block knows how many ranges are open before it, and how far those that open in it reach. So
//! the ranges that cover a key, or meet a span of keys, are found without looking at the others.
//!
//! Additions and removals are only noted at first. [`Coverage::settle`] takes them into the blocks.

mod ranges;

use serde::{Deserialize, Serialize};

use self::ranges::{End, Owner, Ranges};
use super::PartitionId;
use crate::engine::Ends;
use crate::plan::KeyRange;

/// A block is split when it holds more ends than this.
const MAX_BLOCK_ENDS: usize = 256;
/// With more changes than this for each block, all are rebuilt without finding which were changed.
const MANY_CHANGES_PER_BLOCK: usize = 8;
/// Removals are taken in unasked once they pass half of the slots, and half of this many.
const FEW_SLOTS: usize = 1 << 16;

/// Names a range for as long as it is in its set.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Handle(u32);

/// A run of consecutive ends, with enough known of them that a search can skip it.
#[derive(Serialize, Deserialize)]
struct Block {
    ends: Vec<End>,
    /// A copy of the first end, so that a search of the blocks need not follow their pointers.
    first: End,
    /// How many ranges are open just before the block.
    open_before: i64,
    /// How many more are open after it than before.
    net_rise: i64,
    /// How many more are open at its deepest point than before it.
    peak_rise: i64,
    /// The last closing of the ranges that open in it, if any do.
    reach: Option<End>,
}

impl Block {
    /// Makes a block of one or more sorted ends. Its `open_before` is left to be set.
    fn new(ends: &[End], ranges: &Ranges) -> Self {
        let mut net_rise = 0;
        let mut peak_rise = 0;
        for end in ends {
            net_rise += end.step();
            peak_rise = peak_rise.max(net_rise);
        }

        let openings = ends.iter().filter(|end| end.opens());
        let closings = openings.map(|opening| ranges.closing(opening.slot));
        let reach = closings.max_by(|a, b| ranges.compare(a, b));
        Self {
            ends: ends.to_vec(),
            first: ends[0],
            open_before: 0,
            net_rise,
            peak_rise,
            reach,
        }
    }
}

/// A change to the list of blocks, which waits until their indexes are no longer needed.
struct Splice {
    /// The index of a block that was split or emptied.
    index: usize,
    /// A block to insert after that one; or `None` if it was emptied, and is only to be dropped.
    insert: Option<Block>,
}

/// The key ranges of some partitions, indexed for finding overlaps.
#[derive(Default, Serialize, Deserialize)]
pub struct Coverage {
    ranges: Ranges,
    /// The slots of removed ranges that no block refers to any more.
    free_slots: Vec<u32>,
    /// The ends of all ranges, in order, as they were when the set last settled.
    blocks: Vec<Block>,
    /// The slots of the ranges that have been added since then.
    added: Vec<u32>,
    /// The slots of the ranges that have been removed since then.
    removed: Vec<u32>,
    /// The most ranges that covered one key then.
    depth: u64,
}

impl Coverage {
    /// Adds the key range of the partition that has this id and these rows.
    pub fn add(&mut self, id: PartitionId, rows: u64, range: KeyRange) -> Handle {
        let slot = self
            .ranges
            .insert(self.free_slots.pop(), Owner { id, rows }, range);
        self.added.push(slot);
        Handle(slot)
    }

    pub fn remove(&mut self, Handle(slot): Handle) {
        self.ranges.remove(slot);
        self.removed.push(slot);

        // Ranges that come and go unseen must not pile up.
        if 2 * self.removed.len() > self.ranges.slot_count().max(FEW_SLOTS) {
            self.settle();
        }
    }

    /// Takes in the additions and removals, which must be done before a search can see them. Gives
    /// the most ranges that cover one key.
    pub fn settle(&mut self) -> u64 {
        if self.added.is_empty() && self.removed.is_empty() {
            return self.depth;
        }

        let new_ends = self.new_ends();
        let changed = self.changed_blocks(&new_ends);
        let splices = self.rebuild_blocks(&changed, &new_ends);
        if !splices.is_empty() {
            self.splice_blocks(splices);
        }

        self.added.clear();
        self.free_slots.append(&mut self.removed);
        self.count_open_ranges();
        self.depth
    }

    /// Lists the ends of the ranges that have been added and not removed again, in order.
    fn new_ends(&self) -> Vec<End> {
        let ranges = &self.ranges;
        let live = self.added.iter().filter(|&&slot| !ranges.is_removed(slot));
        let mut ends: Vec<End> = live.flat_map(|&slot| ranges.both_ends(slot)).collect();
        ranges.sort(&mut ends);
        ends
    }

    /// Lists, in order, the indexes of the blocks that may gain or lose an end. With no blocks yet,
    /// that is the index which the first will have.
    fn changed_blocks(&self, new_ends: &[End]) -> Vec<usize> {
        let Self {
            ranges,
            blocks,
            removed,
            ..
        } = self;
        if new_ends.len() + removed.len() > MANY_CHANGES_PER_BLOCK * blocks.len() {
            return (0..blocks.len().max(1)).collect();
        }

        let block_of = |end: End| {
            let begun = blocks.partition_point(|block| ranges.compare(&block.first, &end).is_le());
            begun.saturating_sub(1)
        };
        let removed_ends = removed.iter().flat_map(|&slot| ranges.both_ends(slot));
        let changed_ends = removed_ends.chain(new_ends.iter().copied());

        let mut changed: Vec<usize> = changed_ends.map(block_of).collect();
        changed.sort_unstable();
        changed.dedup();
        changed
    }

    /// Rebuilds the `changed` blocks in place, without their removed ends and with their share of
    /// the new ones. Gives what is left to do for those that were split or emptied.
    fn rebuild_blocks(&mut self, changed: &[usize], mut new_ends: &[End]) -> Vec<Splice> {
        let Self { ranges, blocks, .. } = self;
        let mut splices = Vec::new();
        let mut ends = Vec::new();

        for &index in changed {
            let precedes_next_block = |end: &End| {
                let next = blocks.get(index + 1);
                next.is_none_or(|next| ranges.compare(end, &next.first).is_lt())
            };
            let (gained, later) = new_ends.split_at(new_ends.partition_point(precedes_next_block));
            new_ends = later;

            // This leaves the block empty, unless it is replaced below.
            let old = match blocks.get_mut(index) {
                Some(block) => std::mem::take(&mut block.ends),
                None => Vec::new(),
            };
            let kept = old.iter().filter(|end| !ranges.is_removed(end.slot));
            ends.clear();
            ends.extend(kept.chain(gained));
            ranges.sort(&mut ends);

            // A block that overflows is cut into half-full ones, which have room to grow.
            let size = if ends.len() > MAX_BLOCK_ENDS {
                MAX_BLOCK_ENDS / 2
            } else {
                MAX_BLOCK_ENDS
            };
            let mut parts = ends.chunks(size).map(|ends| Block::new(ends, ranges));
            if let Some(block) = blocks.get_mut(index) {
                match parts.next() {
                    Some(first) => *block = first,
                    None => splices.push(Splice {
                        index,
                        insert: None,
                    }),
                }
            }
            splices.extend(parts.map(|part| Splice {
                index,
                insert: Some(part),
            }));
        }

        debug_assert!(new_ends.is_empty(), "each new end falls in a changed block");
        splices
    }

    /// Inserts the blocks that were split off, and drops those that were emptied.
    fn splice_blocks(&mut self, splices: Vec<Splice>) {
        let mut old_blocks = std::mem::take(&mut self.blocks).into_iter();
        let mut taken = 0;
        for Splice { index, insert } in splices {
            let through_index = old_blocks.by_ref().take(index + 1 - taken);
            self.blocks
                .extend(through_index.filter(|block| !block.ends.is_empty()));
            taken = index + 1;

            if let Some(block) = insert {
                self.blocks.push(block);
            }
        }
        self.blocks.extend(old_blocks);
    }

    /// Works out how many ranges are open before each block, and the most that ever are.
    fn count_open_ranges(&mut self) {
        let mut open = 0;
        let mut depth = 0;
        for block in &mut self.blocks {
            block.open_before = open;
            depth = depth.max(open + block.peak_rise);
            open += block.net_rise;
        }

        debug_assert_eq!(open, 0, "every range that opens also closes");
        self.depth = depth as u64;
    }

    /// Lists all ranges in order of opening, each as the ranks of its two ends among all ends.
    pub fn ranked(&mut self) -> Vec<Ends> {
        self.settle();

        let mut intervals = Vec::with_capacity(self.ranges.slot_count());
        let mut interval_of_slot = vec![0; self.ranges.slot_count()];
        let ends = self.blocks.iter().flat_map(|block| &block.ends);
        for (rank, end) in (0..).zip(ends) {
            let interval = &mut interval_of_slot[end.slot as usize];
            if end.opens() {
                *interval = intervals.len() as u32;
                intervals.push([rank, rank]);
            } else {
                intervals[*interval as usize][1] = rank;
            }
        }
        intervals
    }

    /// Counts the ranges that hold `key` and go on past it, as of when the set last settled.
    pub fn layers_at(&self, key: &[i64]) -> u64 {
        let is_passed = |end: &End| self.ranges.compare_to_key(end, key).is_le();

        let begun = self.blocks.partition_point(|block| is_passed(&block.first));
        let Some(block) = self.blocks[..begun].last() else {
            return 0;
        };

        let passed = &block.ends[..block.ends.partition_point(is_passed)];
        let rise: i64 = passed.iter().map(|end| end.step()).sum();
        (block.open_before + rise) as u64
    }

    /// Visits the ranges that meet any of `spans`, as of when the set last settled. The spans come
    /// in order of opening, and so do the visits. Each gets a partition's id and rows, and its range.
    pub fn meeting<'a, 's>(
        &'a self,
        spans: impl Iterator<Item = KeyRange<'s>>,
        mut visit: impl FnMut(PartitionId, u64, KeyRange<'a>),
    ) {
        let ranges = &self.ranges;
        let mut spans = spans.peekable();

        // Tells whether the keys between two ends meet a span, or gives `None` once no span is
        // left. `from` never goes back, so a span that closes before it can be dropped for good.
        let mut meets = |from: &End, to: &End| {
            let is_behind = |span: &KeyRange| ranges.compare_to_key(from, span.greatest).is_gt();
            while spans.next_if(is_behind).is_some() {}

            let span = spans.peek()?;
            Some(ranges.compare_to_key(to, span.least).is_ge())
        };

        for block in &self.blocks {
            let Some(reach) = block.reach else {
                continue;
            };
            match meets(&block.first, &reach) {
                None => break,
                Some(false) => continue,
                Some(true) => {}
            }

            for opening in block.ends.iter().filter(|end| end.opens()) {
                let closing = ranges.closing(opening.slot);
                if meets(opening, &closing) == Some(true) {
                    let Owner { id, rows } = ranges.owner(opening.slot);
                    let least = ranges.key(opening);
                    let greatest = ranges.key(&closing);
                    visit(id, rows, KeyRange { least, greatest });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
