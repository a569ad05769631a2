//! Where rows live. This only does the bookkeeping: each engine backs the pages with its memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;

use crate::{Error, Result};

/// A set of rows. Stored ones are freed when the last set that holds them is dropped.
#[derive(Clone, Default)]
pub struct Rows {
    spans: SmallVec<[Span; 1]>,
    count: u64,
}

/// Consecutive ids, which need no storage; or with a lease, consecutive places in its page.
#[derive(Clone)]
pub struct Span {
    lease: Option<Arc<Lease>>,
    pub range: Range<u64>,
}

impl Span {
    pub fn page(&self) -> Option<usize> {
        self.lease.as_ref().map(|lease| lease.page)
    }

    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl From<Span> for Rows {
    fn from(span: Span) -> Self {
        let mut rows = Self::default();
        rows.push(span);
        rows
    }
}

impl FromIterator<Self> for Rows {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        let mut all = Self::default();
        sets.into_iter().for_each(|rows| all.append(rows));
        all
    }
}

impl Rows {
    pub fn fresh(ids: Range<u64>) -> Self {
        Span { lease: None, range: ids }.into()
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Its ids, if they are consecutive and unstored.
    pub fn as_fresh(&self) -> Option<Range<u64>> {
        match &self.spans[..] {
            [Span { lease: None, range }] => Some(range.clone()),
            _ => None,
        }
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    pub fn append(&mut self, other: Self) {
        other.spans.into_iter().for_each(|span| self.push(span));
    }

    fn push(&mut self, span: Span) {
        self.count += span.len();
        match self.spans.last_mut() {
            Some(last)
                if last.page().or(span.page()).is_none() && last.range.end == span.range.start =>
            {
                last.range.end = span.range.end;
            }
            _ => self.spans.push(span),
        }
    }

    /// Sets of `size` rows, and a last one of the rest.
    pub fn chunks(self, size: u64) -> Vec<Self> {
        let mut chunks: Vec<Self> = Vec::new();
        for Span { lease, mut range } in self.spans {
            while !range.is_empty() {
                let mut chunk = chunks.pop_if(|chunk| chunk.count < size).unwrap_or_default();
                let end = range.end.min(range.start + size - chunk.count);
                chunk.push(Span { lease: lease.clone(), range: range.start..end });
                chunks.push(chunk);
                range.start = end;
            }
        }
        chunks
    }
}

struct Lease {
    page: usize,
    range: Range<u64>,
    store: Store,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.store.lock().release(self.page, self.range.clone());
    }
}

/// Lends stretches of pages, best fit first. No two live leases overlap.
#[derive(Clone)]
pub struct Store(Arc<Mutex<Pages>>);

#[derive(Default)]
struct Pages {
    page_rows: u64,
    budget_rows: u64,
    leased_rows: u64,
    sizes: Vec<u64>,
    /// Free stretches: their lengths by (page, start), and the same by (length, page, start).
    by_place: BTreeMap<(usize, u64), u64>,
    by_length: BTreeSet<(u64, usize, u64)>,
}

impl Store {
    pub fn new(page_rows: u64, budget_rows: u64) -> Self {
        Self(Arc::new(Mutex::new(Pages { page_rows, budget_rows, ..Pages::default() })))
    }

    fn lock(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn page_rows(&self, page: usize) -> u64 {
        self.lock().sizes[page]
    }

    pub fn lease(&self, rows: u64) -> Result<Span> {
        let mut pages = self.lock();
        if pages.leased_rows + rows > pages.budget_rows {
            return Err(Error::Memory(format!(
                "there is room for only {} sorted rows",
                pages.budget_rows
            )));
        }
        pages.leased_rows += rows;
        let fit = pages.by_length.range((rows, 0, 0)..).next().copied();
        let (length, page, start) = fit.unwrap_or_else(|| {
            let size = rows.max(pages.page_rows);
            pages.sizes.push(size);
            (size, pages.sizes.len() - 1, 0)
        });
        pages.take(page, start);
        let range = start..start + rows;
        pages.offer(page, range.end..start + length);
        let lease = Lease { page, range: range.clone(), store: self.clone() };
        Ok(Span { lease: Some(Arc::new(lease)), range })
    }
}

impl Pages {
    fn take(&mut self, page: usize, start: u64) -> Option<u64> {
        let length = self.by_place.remove(&(page, start))?;
        self.by_length.remove(&(length, page, start));
        Some(length)
    }

    fn offer(&mut self, page: usize, range: Range<u64>) {
        if !range.is_empty() {
            self.by_place.insert((page, range.start), range.end - range.start);
            self.by_length.insert((range.end - range.start, page, range.start));
        }
    }

    fn release(&mut self, page: usize, mut range: Range<u64>) {
        self.leased_rows -= range.end - range.start;
        range.end += self.take(page, range.end).unwrap_or(0);
        let before = self.by_place.range((page, 0)..(page, range.start)).next_back();
        if let Some((&(_, start), &length)) = before
            && start + length == range.start
        {
            self.take(page, start);
            range.start = start;
        }
        self.offer(page, range);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn leases_never_overlap_and_pages_become_whole_again(
            steps in prop::collection::vec((1u64..150, any::<prop::sample::Index>(), any::<bool>()), 1..80),
        ) {
            let store = Store::new(100, u64::MAX);
            let mut live: Vec<Span> = Vec::new();
            for (rows, victim, free_one) in steps {
                let new = store.lease(rows).unwrap();
                prop_assert!(new.range.end <= store.page_rows(new.page().unwrap()));
                for old in live.iter().filter(|old| old.page() == new.page()) {
                    prop_assert!(old.range.end <= new.range.start || new.range.end <= old.range.start);
                }
                live.push(new);
                if free_one {
                    live.swap_remove(victim.index(live.len()));
                }
            }
            drop(live);
            let pages = store.lock();
            prop_assert_eq!(&pages.by_place.values().copied().collect::<Vec<_>>(), &pages.sizes);
        }
    }

    #[test]
    fn the_budget_counts_live_leases() {
        let store = Store::new(10, 25);
        let held = store.lease(20).unwrap();
        assert!(matches!(store.lease(6), Err(Error::Memory(_))));
        drop(held);
        assert!(store.lease(25).is_ok());
    }
}
