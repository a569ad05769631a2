//! Stores the key ranges of a set, and orders their ends.
//!
//! A range has two *ends*: it *opens* at its least key, and *closes* at its greatest. A key is one or
//! more words, which compare in order.

use std::cmp::Ordering;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::plan::KeyRange;
use crate::table::PartitionId;

/// The bit of an end's `tag` that marks a closing.
const CLOSES: u32 = 1 << 31;
/// Fewer ends than this are sorted on one thread.
const LEAST_PARALLEL_SORT: usize = 100_000;

/// One end of a range. It holds enough that most comparisons need not look up its key.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct End {
    /// The first word of its key.
    head: i64,
    /// Breaks ties between equal keys: openings come first, and then older partitions.
    tag: u32,
    /// The slot of its range in [`Ranges`].
    pub slot: u32,
}

impl End {
    #[inline]
    pub fn opens(self) -> bool {
        self.tag < CLOSES
    }

    /// Gives the change, at this end, in the number of ranges that are open.
    #[inline]
    pub fn step(self) -> i64 {
        if self.opens() { 1 } else { -1 }
    }
}

/// The partition that a range belongs to.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Owner {
    pub id: PartitionId,
    /// A search needs these, and would otherwise fetch them from all over the table.
    pub rows: u64,
}

/// Key ranges, each in a numbered slot. A slot is used again once its range has been removed.
#[derive(Default, Serialize, Deserialize)]
pub struct Ranges {
    /// How many words a key has.
    width: usize,
    /// For each slot, its least key and then its greatest.
    words: Vec<i64>,
    owners: Vec<Owner>,
    is_removed: Vec<bool>,
}

impl Ranges {
    #[inline]
    pub fn slot_count(&self) -> usize {
        self.owners.len()
    }

    /// Stores a range in `free_slot`, or with none, in a new slot. Gives the slot that it took.
    #[inline]
    pub fn insert(&mut self, free_slot: Option<u32>, owner: Owner, range: KeyRange) -> u32 {
        let KeyRange { least, greatest } = range;
        let width = least.len();
        debug_assert!(self.owners.is_empty() || width == self.width);
        debug_assert!(free_slot.is_none_or(|slot| self.is_removed(slot)));

        let slot = free_slot.unwrap_or_else(|| {
            self.width = width;
            self.words.resize(self.words.len() + 2 * width, 0);
            self.owners.push(owner);
            self.is_removed.push(false);
            self.owners.len() as u32 - 1
        });

        let index = slot as usize;
        self.words[2 * index * width..][..width].copy_from_slice(least);
        self.words[(2 * index + 1) * width..][..width].copy_from_slice(greatest);
        self.owners[index] = owner;
        self.is_removed[index] = false;
        slot
    }

    /// Marks a range as removed. Its ends can still be compared until its slot is used again.
    #[inline]
    pub fn remove(&mut self, slot: u32) {
        debug_assert!(!self.is_removed(slot), "a range is removed only once");
        self.is_removed[slot as usize] = true;
    }

    #[inline]
    pub fn is_removed(&self, slot: u32) -> bool {
        self.is_removed[slot as usize]
    }

    #[inline]
    pub fn owner(&self, slot: u32) -> Owner {
        self.owners[slot as usize]
    }

    #[inline]
    pub fn closing(&self, slot: u32) -> End {
        self.end(slot, true)
    }

    /// Gives the opening of a range, and then its closing.
    #[inline]
    pub fn both_ends(&self, slot: u32) -> [End; 2] {
        [self.end(slot, false), self.end(slot, true)]
    }

    #[inline]
    fn end(&self, slot: u32, closes: bool) -> End {
        let tag = self.owners[slot as usize].id as u32 % CLOSES + u32::from(closes) * CLOSES;
        let head = self.words[(2 * slot as usize + usize::from(closes)) * self.width];
        End { head, tag, slot }
    }

    /// Gives the whole key at which an end lies.
    #[inline]
    pub fn key(&self, end: &End) -> &[i64] {
        let first_word = (2 * end.slot as usize + usize::from(!end.opens())) * self.width;
        &self.words[first_word..][..self.width]
    }

    /// Compares the key of an end with another key.
    #[inline(always)]
    pub fn compare_to_key(&self, end: &End, key: &[i64]) -> Ordering {
        end.head.cmp(&key[0]).then_with(|| self.key(end).cmp(key))
    }

    /// Orders two ends by their keys, and then by their tags.
    #[inline(always)]
    pub fn compare(&self, left: &End, right: &End) -> Ordering {
        let rest = |end: &End| &self.key(end)[1..];
        let by_rest = || {
            if self.width > 1 {
                rest(left).cmp(rest(right))
            } else {
                Ordering::Equal
            }
        };
        left.head
            .cmp(&right.head)
            .then_with(by_rest)
            .then(left.tag.cmp(&right.tag))
    }

    pub fn sort(&self, ends: &mut [End]) {
        if ends.len() < LEAST_PARALLEL_SORT {
            ends.sort_by(|a, b| self.compare(a, b));
        } else {
            ends.par_sort_by(|a, b| self.compare(a, b));
        }
    }
}
