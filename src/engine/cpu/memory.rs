//! The store's pages in host memory. Huge pages make first touches and scattered writes cheap.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use memmap2::{MmapMut, MmapRaw};

use crate::engine::store::{Span, Store};
use crate::engine::{Rows, Setup};
use crate::program::lanes::{BATCH, Input, Lane};
use crate::{Error, Result};

const PAGE_ROWS: u64 = 1 << 27;

pub struct Memory<Id> {
    store: Store,
    pages: Mutex<HashMap<usize, MmapRaw>>,
    ids: PhantomData<Id>,
}

/// Space for ids that nothing else can see yet.
pub struct Block<'a, Id> {
    span: Span,
    ids: &'a mut [Id],
}

impl<Id> Block<'_, Id> {
    pub fn ids(&mut self) -> &mut [Id] {
        self.ids
    }

    pub fn into_rows(self) -> Rows {
        self.span.into()
    }
}

impl<Id: Lane> Memory<Id> {
    pub fn new(setup: &Setup) -> Self {
        let page_rows = PAGE_ROWS.min(setup.max_page_rows).min(setup.rows.saturating_mul(2));
        let store = Store::new(page_rows, setup.memory_bytes / size_of::<Id>() as u64);
        Self { store, pages: Mutex::default(), ids: PhantomData }
    }

    pub fn block(&self, rows: u64) -> Result<Block<'_, Id>> {
        let span = self.store.lease(rows)?;
        let page = span.page().expect("a lease has a page");
        if let Entry::Vacant(entry) =
            self.pages.lock().unwrap_or_else(PoisonError::into_inner).entry(page)
        {
            let bytes = self.store.page_rows(page) as usize * size_of::<Id>();
            let map = MmapMut::map_anon(bytes).map_err(|error| Error::Memory(error.to_string()))?;
            #[cfg(target_os = "linux")]
            map.advise(memmap2::Advice::HugePage).ok();
            entry.insert(map.into());
        }
        // SAFETY: the lease is new, so no other span covers these ids while the block lives.
        let ids = unsafe { &mut *self.address(page, &span.range) };
        Ok(Block { span, ids })
    }

    /// `rows` must come from this memory's blocks.
    pub fn sources<'a>(&'a self, rows: &'a Rows) -> Vec<Source<'a, Id>> {
        let source = |span: &Span| match span.page() {
            None => Source::Fresh(span.range.clone()),
            // SAFETY: a block gave up writing when it became rows, and `rows` keeps its lease.
            Some(page) => Source::Stored(unsafe { &*self.address(page, &span.range) }),
        };
        rows.spans().iter().map(source).collect()
    }

    /// Pages stay mapped for as long as `self` lives.
    fn address(&self, page: usize, range: &Range<u64>) -> *mut [Id] {
        let pages = self.pages.lock().unwrap_or_else(PoisonError::into_inner);
        assert!(range.end as usize * size_of::<Id>() <= pages[&page].len());
        let first = pages[&page].as_mut_ptr().cast::<Id>().wrapping_add(range.start as usize);
        std::ptr::slice_from_raw_parts_mut(first, (range.end - range.start) as usize)
    }
}

/// Starts fetching a cache line that will be needed soon.
#[inline(always)]
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and ignores a bad address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T1);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[derive(Clone)]
pub enum Source<'a, Id> {
    Fresh(Range<u64>),
    Stored(&'a [Id]),
}

impl<'a, Id: Lane> Source<'a, Id> {
    pub fn len(&self) -> usize {
        match self {
            Self::Fresh(ids) => (ids.end - ids.start) as usize,
            Self::Stored(ids) => ids.len(),
        }
    }

    pub fn id(&self, at: usize) -> i64 {
        match self {
            Self::Fresh(ids) => ids.start as i64 + at as i64,
            Self::Stored(ids) => ids[at].into(),
        }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::Fresh(ids) => {
                Self::Fresh(ids.start + range.start as u64..ids.start + range.end as u64)
            }
            Self::Stored(ids) => Self::Stored(&ids[range]),
        }
    }

    pub fn chunks(&self, size: usize) -> impl Iterator<Item = Self> + '_ {
        (0..self.len())
            .step_by(size)
            .map(move |start| self.slice(start..self.len().min(start + size)))
    }

    /// Inputs for an evaluator, each with its number of rows.
    pub fn batches(&self) -> impl Iterator<Item = (Input<'a>, usize)> + '_ {
        self.chunks(BATCH).map(|batch| match batch {
            Self::Fresh(ref ids) => (Input::Counting(ids.start as i64), batch.len()),
            Self::Stored(ids) => {
                let next = ids.as_ptr_range().end.cast::<u8>();
                (0..size_of_val(ids))
                    .step_by(64)
                    .for_each(|line| prefetch(next.wrapping_add(line)));
                (Id::input(ids), ids.len())
            }
        })
    }
}
