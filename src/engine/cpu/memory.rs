//! Pages of rows in host memory.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use memmap2::MmapRaw;

use super::source::{Row, Source};
use crate::Result;
use crate::engine::store::{Arena, Place, Slot, Span, map};

pub struct Memory<R> {
    pub arena: Arena,
    pages: Mutex<HashMap<usize, MmapRaw>>,
    row: PhantomData<R>,
}

/// Space for rows that nothing else can see yet.
pub struct Block<'a, R> {
    slot: Slot,
    rows: &'a mut [R],
}

impl<R> Block<'_, R> {
    pub fn rows(&mut self) -> &mut [R] {
        self.rows
    }

    pub fn into_slot(self) -> Slot {
        self.slot
    }
}

/// Space for rows on their way elsewhere. The heap is quicker than the arena for a few.
pub enum Spare<'a, R> {
    Few(Vec<R>),
    Many(Block<'a, R>),
}

impl<R> Spare<'_, R> {
    pub fn rows(&mut self) -> &mut [R] {
        match self {
            Self::Few(rows) => rows,
            Self::Many(block) => block.rows(),
        }
    }
}

impl<R: Row> Memory<R> {
    pub fn new(page_rows: u64) -> Self {
        Self {
            arena: Arena::new(page_rows),
            pages: Mutex::default(),
            row: PhantomData,
        }
    }

    pub fn close(&mut self, page: usize) {
        self.pages
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&page);
    }

    pub fn blocks(&self, sizes: &[u64]) -> Result<Vec<Block<'_, R>>> {
        sizes.iter().map(|&rows| self.block(rows)).collect()
    }

    fn block(&self, rows: u64) -> Result<Block<'_, R>> {
        let slot = self.arena.lend(rows);
        let page = slot.page;
        if let Entry::Vacant(entry) = self
            .pages
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(page)
        {
            entry.insert(map(self.arena.size_of(page) * size_of::<R>() as u64)?.into());
        }
        // SAFETY: the slot is new, so nothing else covers these rows while the block lives.
        let rows = unsafe { &mut *self.address(page, &slot.range) };
        Ok(Block { slot, rows })
    }

    pub fn spare(&self, rows: usize) -> Result<Spare<'_, R>> {
        if rows <= 4096 {
            Ok(Spare::Few(vec![R::fresh(0); rows]))
        } else {
            self.block(rows as u64).map(Spare::Many)
        }
    }

    /// `span` must be fresh, or come from this memory's blocks.
    pub fn source<'a>(&'a self, span: &'a Span) -> Source<'a, R> {
        match span.place() {
            Place { page: None, range } => Source::Fresh(range),
            // SAFETY: a block gave up writing when it became a slot. `span` keeps that slot, and the
            // pager takes none away while the backend works.
            Place {
                page: Some(page),
                range,
            } => Source::Stored(unsafe { &*self.address(page, &range) }),
        }
    }

    /// A page stays mapped for as long as `self` is borrowed.
    fn address(&self, page: usize, range: &Range<u64>) -> *mut [R] {
        let pages = self.pages.lock().unwrap_or_else(PoisonError::into_inner);
        assert!(range.end as usize * size_of::<R>() <= pages[&page].len());
        let first = pages[&page]
            .as_mut_ptr()
            .cast::<R>()
            .wrapping_add(range.start as usize);
        std::ptr::slice_from_raw_parts_mut(first, (range.end - range.start) as usize)
    }
}
