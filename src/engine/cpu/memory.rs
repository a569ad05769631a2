//! Pages of rows in host memory.
//!
//! An [`Arena`] lends slots, which are stretches of pages that never overlap. This module backs the
//! pages with memory, and turns slots into slices. A slot's rows are first written through a
//! [`Block`], and from then on only read, through any number of [`Source`]s.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapRaw;

use super::source::{Row, Source};
use crate::Result;
use crate::engine::store::{Arena, Place, Slot, Span, map_memory};

/// Scratch space for up to this many rows comes from the heap, which is quicker than the arena.
const MAX_HEAP_ROWS: usize = 4096;

/// The pages of one backend, which hold rows of type `R`.
pub struct Memory<R> {
    arena: Arena,
    /// The memory of each open page, by the page's number in the arena.
    pages: Mutex<HashMap<usize, MmapRaw>>,
    row: PhantomData<R>,
}

/// A slot that nothing else can see yet, so that its rows can be written.
pub struct Block<'a, R> {
    slot: Slot,
    rows: &'a mut [R],
}

impl<R> Block<'_, R> {
    pub fn rows(&mut self) -> &mut [R] {
        self.rows
    }

    /// Ends the writing. The rows stay as they are for as long as the slot lives.
    pub fn into_slot(self) -> Slot {
        self.slot
    }
}

/// Space for rows on their way elsewhere, which is freed when this is dropped.
pub enum Scratch<'a, R> {
    OnHeap(Vec<R>),
    InPage(Block<'a, R>),
}

impl<R> Scratch<'_, R> {
    pub fn rows(&mut self) -> &mut [R] {
        match self {
            Self::OnHeap(rows) => rows,
            Self::InPage(block) => block.rows(),
        }
    }
}

impl<R: Row> Memory<R> {
    /// Makes a memory with no pages. It will open them for `page_rows` rows each, or for one larger
    /// block.
    pub fn new(page_rows: u64) -> Self {
        Self {
            arena: Arena::new(page_rows),
            pages: Mutex::default(),
            row: PhantomData,
        }
    }

    /// The record of which rows of which pages are in use.
    pub fn arena(&self) -> &Arena {
        &self.arena
    }

    /// Frees the memory of a page that the arena has closed.
    pub fn close(&mut self, page: usize) {
        self.pages().remove(&page);
    }

    /// Makes a block for each of `sizes`, which count rows.
    pub fn blocks(&self, sizes: &[u64]) -> Result<Vec<Block<'_, R>>> {
        sizes.iter().map(|&rows| self.block(rows)).collect()
    }

    fn block(&self, rows: u64) -> Result<Block<'_, R>> {
        let slot = self.arena.lend(rows);
        if let Entry::Vacant(new_page) = self.pages().entry(slot.page) {
            let bytes = self.arena.size_of(slot.page) * size_of::<R>() as u64;
            new_page.insert(map_memory(bytes)?.into());
        }

        // SAFETY: the address is valid while `self` is borrowed. No other slot overlaps this one, and
        // the block holds it for as long as it holds the rows, so nothing else refers to them.
        let rows = unsafe { &mut *self.address(slot.page, &slot.range) };
        Ok(Block { slot, rows })
    }

    /// Makes scratch space for `rows` rows.
    pub fn scratch(&self, rows: usize) -> Result<Scratch<'_, R>> {
        if rows <= MAX_HEAP_ROWS {
            Ok(Scratch::OnHeap(vec![R::fresh(0); rows]))
        } else {
            self.block(rows as u64).map(Scratch::InPage)
        }
    }

    /// Gives the rows of `span` for reading.
    ///
    /// # Panics
    /// Panics if the rows are stored, but not in this memory.
    ///
    /// # Safety
    /// If the rows are stored, their lease must keep its slot from this call until the source and all
    /// slices of it are gone. Otherwise a new block could be written over them.
    pub unsafe fn source<'a>(&'a self, span: &'a Span) -> Source<'a, R> {
        // Every arena numbers its pages from 0, so a page's number does not show whose it is.
        if let Some(lease) = &span.lease {
            assert!(
                lease.is_in(&self.arena),
                "a backend is given only rows that it holds"
            );
        }

        let Place { page, range } = span.place();
        match page {
            None => Source::Fresh(range),
            // SAFETY: the address is valid while `self` is borrowed. The rows lie in a slot of this
            // arena, whose block ended when a lease took the slot. The caller promises that the slot
            // stays, so no other block overlaps it, and nothing writes to the rows.
            Some(page) => Source::Stored(unsafe { &*self.address(page, &range) }),
        }
    }

    /// Points to the rows in `range` of an open page.
    ///
    /// The pointer is valid for as long as `self` is borrowed, since only [`Self::close`] unmaps a
    /// page. It is aligned because pages are, and any bytes are a valid `R`.
    fn address(&self, page: usize, range: &Range<u64>) -> *mut [R] {
        let pages = self.pages();
        let memory = &pages[&page];
        assert!(range.end as usize * size_of::<R>() <= memory.len());

        let first = memory
            .as_mut_ptr()
            .cast::<R>()
            .wrapping_add(range.start as usize);
        std::ptr::slice_from_raw_parts_mut(first, (range.end - range.start) as usize)
    }

    fn pages(&self) -> MutexGuard<'_, HashMap<usize, MmapRaw>> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Rows;

    fn store(memory: &Memory<u32>, ids: &[u32]) -> Rows {
        let mut block = memory.block(ids.len() as u64).unwrap();
        block.rows().copy_from_slice(ids);
        block.into_slot().into()
    }

    #[test]
    #[should_panic(expected = "only rows that it holds")]
    fn rows_of_another_memory_are_refused() {
        let first = Memory::new(100);
        let second = Memory::new(100);
        // Both lie at the start of a page 0.
        let _in_first = store(&first, &[1, 2, 3]);
        let in_second = store(&second, &[4, 5, 6]);

        // SAFETY: there is no pager to take a slot away.
        unsafe { first.source(&in_second.spans()[0]) };
    }
}
