//! The store's pages in host memory. Huge pages make first touches and scattered writes cheap.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use memmap2::{MmapMut, MmapRaw};

use super::source::{Row, Source};
use crate::engine::store::{Span, Store};
use crate::engine::{Rows, Setup};
use crate::{Error, Result};

const PAGE_ROWS: u64 = 1 << 27;

pub struct Memory<R> {
    store: Store,
    pages: Mutex<HashMap<usize, MmapRaw>>,
    row: PhantomData<R>,
}

/// Space for rows that nothing else can see yet.
pub struct Block<'a, R> {
    span: Span,
    rows: &'a mut [R],
}

impl<R> Block<'_, R> {
    pub fn rows(&mut self) -> &mut [R] {
        self.rows
    }

    pub fn into_rows(self) -> Rows {
        self.span.into()
    }
}

/// Space for rows on their way elsewhere. The heap is quicker than the store for a few.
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
    pub fn new(setup: &Setup) -> Self {
        let page_rows = PAGE_ROWS.min(setup.max_page_rows).min(setup.rows.saturating_mul(2));
        let store = Store::new(page_rows, setup.memory_bytes / size_of::<R>() as u64);
        Self { store, pages: Mutex::default(), row: PhantomData }
    }

    pub fn block(&self, rows: u64) -> Result<Block<'_, R>> {
        let span = self.store.lease(rows)?;
        let page = span.page().expect("a lease has a page");
        if let Entry::Vacant(entry) =
            self.pages.lock().unwrap_or_else(PoisonError::into_inner).entry(page)
        {
            let bytes = self.store.page_rows(page) as usize * size_of::<R>();
            let map = MmapMut::map_anon(bytes).map_err(|error| Error::Memory(error.to_string()))?;
            #[cfg(target_os = "linux")]
            map.advise(memmap2::Advice::HugePage).ok();
            entry.insert(map.into());
        }
        // SAFETY: the lease is new, so no other span covers these rows while the block lives.
        let rows = unsafe { &mut *self.address(page, &span.range) };
        Ok(Block { span, rows })
    }

    pub fn spare(&self, rows: usize) -> Result<Spare<'_, R>> {
        if rows <= 4096 {
            Ok(Spare::Few(vec![R::fresh(0); rows]))
        } else {
            self.block(rows as u64).map(Spare::Many)
        }
    }

    /// `rows` must come from this memory's blocks.
    pub fn sources<'a>(&'a self, rows: &'a Rows) -> Vec<Source<'a, R>> {
        let source = |span: &Span| match span.page() {
            None => Source::Fresh(span.range.clone()),
            // SAFETY: a block gave up writing when it became rows, and `rows` keeps its lease.
            Some(page) => Source::Stored(unsafe { &*self.address(page, &span.range) }),
        };
        rows.spans().iter().map(source).collect()
    }

    /// Pages stay mapped for as long as `self` lives.
    fn address(&self, page: usize, range: &Range<u64>) -> *mut [R] {
        let pages = self.pages.lock().unwrap_or_else(PoisonError::into_inner);
        assert!(range.end as usize * size_of::<R>() <= pages[&page].len());
        let first = pages[&page].as_mut_ptr().cast::<R>().wrapping_add(range.start as usize);
        std::ptr::slice_from_raw_parts_mut(first, (range.end - range.start) as usize)
    }
}
