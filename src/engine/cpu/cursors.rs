//! Where the next row of each group goes. This is the scatter's inner loop.

use std::marker::PhantomData;

use super::source::{Row, Source};

/// Rows whose places are found before any is written. Under the mitigations that most clouds run, a
/// load waits for the address of every earlier store, and one row at a time takes twice as long.
const TOGETHER: usize = 8;

pub struct Cursors<'a, R> {
    next: Vec<*mut R>,
    ends: Vec<*mut R>,
    group_of: &'a [u16],
    spaces: PhantomData<&'a mut [R]>,
}

impl<'a, R: Row> Cursors<'a, R> {
    pub fn new(spaces: Vec<&'a mut [R]>, group_of: &'a [u16]) -> Self {
        let ranges = spaces.into_iter().map(|space| space.as_mut_ptr_range());
        let (next, ends) = ranges.map(|range| (range.start, range.end)).unzip();
        Self {
            next,
            ends,
            group_of,
            spaces: PhantomData,
        }
    }

    /// # Safety
    /// The bin's group must have room for the rows.
    pub unsafe fn put_all(&mut self, rows: &Source<R>, bin: usize) {
        let next = &mut self.next[self.group_of[bin] as usize];
        // SAFETY: by the caller's promise.
        let space = unsafe { std::slice::from_raw_parts_mut(*next, rows.len()) };
        rows.copy_to(space);
        *next = space.as_mut_ptr_range().end;
    }

    /// # Safety
    /// There must be a bin for each row, and each must have a group with room for it.
    pub unsafe fn put_each(&mut self, rows: &Source<R>, bins: &[u32]) {
        let (next, group_of) = (&mut self.next[..], self.group_of);
        // SAFETY: by the caller's promise.
        unsafe {
            match *rows {
                Source::Fresh(ref ids) => {
                    let first = ids.start;
                    put(next, group_of, bins, |at| R::fresh(first + at as u64));
                }
                Source::Stored(rows) => put(next, group_of, bins, |at| *rows.get_unchecked(at)),
            }
        }
    }

    pub fn assert_full(&self) {
        assert!(self.next == self.ends, "the rows were miscounted");
    }
}

/// # Safety
/// As for [`Cursors::put_each`].
#[inline(never)]
unsafe fn put<R>(next: &mut [*mut R], group_of: &[u16], bins: &[u32], row: impl Fn(usize) -> R) {
    // SAFETY: by the caller's promise.
    unsafe {
        let group = |bin: u32| usize::from(*group_of.get_unchecked(bin as usize));
        let mut advance = |group: usize| {
            let cursor = next.get_unchecked_mut(group);
            std::mem::replace(cursor, cursor.add(1))
        };
        let (whole, rest) = bins.as_chunks::<TOGETHER>();
        for (index, bins) in whole.iter().enumerate() {
            let groups: [usize; TOGETHER] = std::array::from_fn(|at| group(bins[at]));
            let rows: [R; TOGETHER] = std::array::from_fn(|at| row(index * TOGETHER + at));
            let places: [*mut R; TOGETHER] = std::array::from_fn(|at| advance(groups[at]));
            places
                .into_iter()
                .zip(rows)
                .for_each(|(place, row)| place.write(row));
        }
        for (at, &bin) in (bins.len() - rest.len()..).zip(rest) {
            advance(group(bin)).write(row(at));
        }
    }
}
