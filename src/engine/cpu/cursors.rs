//! The inner loop of the sort's scatter, which appends each row to the space of its group.
//!
//! Each row has a bin, and each bin belongs to a group. The rows of every group were counted
//! beforehand, so nothing here checks for room as it writes.

use std::marker::PhantomData;

use super::source::{Row, Source};

/// Rows whose places are found before any is written. Under the mitigations that most clouds run, a
/// load waits for the address of every earlier store, and one row at a time takes twice as long.
const TOGETHER: usize = 8;

/// Keeps track of how far the space of each group has been filled.
pub struct Cursors<'a, R> {
    /// Where the next row of each group goes.
    next: Vec<*mut R>,
    /// Where the space of each group ends.
    ends: Vec<*mut R>,
    group_of_bin: &'a [u16],
    /// The pointers stand for exclusive borrows of the spaces.
    spaces: PhantomData<&'a mut [R]>,
}

impl<'a, R: Row> Cursors<'a, R> {
    /// Puts a cursor at the start of each of `spaces`, of which there is one for each group.
    pub fn new(spaces: Vec<&'a mut [R]>, group_of_bin: &'a [u16]) -> Self {
        let ranges = spaces.into_iter().map(|space| space.as_mut_ptr_range());
        let (next, ends) = ranges.map(|range| (range.start, range.end)).unzip();
        Self {
            next,
            ends,
            group_of_bin,
            spaces: PhantomData,
        }
    }

    /// Appends rows that all have the same `bin` to that bin's group.
    ///
    /// # Safety
    /// The group must have room for the rows.
    pub unsafe fn put_all(&mut self, rows: &Source<R>, bin: usize) {
        let next = &mut self.next[self.group_of_bin[bin] as usize];

        // SAFETY: the cursor points into a space that `self` borrows exclusively, and the caller
        // promises that this many rows are left in it.
        let space = unsafe { std::slice::from_raw_parts_mut(*next, rows.len()) };
        rows.copy_to(space);
        *next = space.as_mut_ptr_range().end;
    }

    /// Appends each row to the group of its bin, which is at the same index in `bins`.
    ///
    /// # Safety
    /// There must be as many bins as rows. Each bin must have a group, and each group must have room
    /// for the rows that it gets.
    pub unsafe fn put_each(&mut self, rows: &Source<R>, bins: &[u32]) {
        debug_assert_eq!(rows.len(), bins.len());
        let next = &mut self.next[..];
        let group_of_bin = self.group_of_bin;

        match *rows {
            Source::Fresh(ref ids) => {
                let first = ids.start;
                let row_at = |index: usize| R::fresh(first + index as u64);
                // SAFETY: the caller promises that each bin has a group with room.
                unsafe { scatter(next, group_of_bin, bins, row_at) }
            }
            Source::Stored(rows) => {
                // SAFETY: `scatter` asks only for indices of `bins`, and there are as many rows.
                let row_at = |index: usize| unsafe { *rows.get_unchecked(index) };
                // SAFETY: the caller promises that each bin has a group with room.
                unsafe { scatter(next, group_of_bin, bins, row_at) }
            }
        }
    }

    /// Panics unless every group got exactly the rows that it had room for.
    pub fn assert_full(&self) {
        assert!(self.next == self.ends, "the rows were miscounted");
    }
}

/// For each index of `bins`, writes `row_at(index)` at the cursor of that bin's group, and moves the
/// cursor on. The cursors are `next`.
///
/// # Safety
/// Each bin must be an index of `group_of_bin`, and its group an index of `next`. Each cursor must be
/// valid for writing as many rows as its group gets.
#[inline(never)]
unsafe fn scatter<R>(
    next: &mut [*mut R],
    group_of_bin: &[u16],
    bins: &[u32],
    row_at: impl Fn(usize) -> R,
) {
    // SAFETY: the unchecked indices are bins and their groups, and each write goes to the next free
    // place of a group. The caller promises that all of those are in bounds.
    unsafe {
        let group_of = |bin: u32| usize::from(*group_of_bin.get_unchecked(bin as usize));
        let mut claim_place = |group: usize| {
            let cursor = next.get_unchecked_mut(group);
            std::mem::replace(cursor, cursor.add(1))
        };

        let (chunks, rest) = bins.as_chunks::<TOGETHER>();
        for (chunk, bins) in chunks.iter().enumerate() {
            let groups: [usize; TOGETHER] = std::array::from_fn(|at| group_of(bins[at]));
            let rows: [R; TOGETHER] = std::array::from_fn(|at| row_at(chunk * TOGETHER + at));
            let places: [*mut R; TOGETHER] = std::array::from_fn(|at| claim_place(groups[at]));
            places
                .into_iter()
                .zip(rows)
                .for_each(|(place, row)| place.write(row));
        }

        let first_of_rest = bins.len() - rest.len();
        for (index, &bin) in (first_of_rest..).zip(rest) {
            claim_place(group_of(bin)).write(row_at(index));
        }
    }
}
