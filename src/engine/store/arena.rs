//! Lends stretches of pages. This only does the bookkeeping: its owner backs the pages with memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Best fit first. No two live slots overlap.
#[derive(Clone)]
pub struct Arena(Arc<Mutex<Pages>>);

/// A stretch of a page, which is given back when this is dropped.
pub struct Slot {
    pub page: usize,
    pub range: Range<u64>,
    arena: Arena,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.arena.lock().release(self.page, self.range.clone());
    }
}

#[derive(Default)]
struct Pages {
    page_size: u64,
    /// A page's number is never used again.
    opened: usize,
    sizes: BTreeMap<usize, u64>,
    /// Free stretches: their lengths by (page, start), and the same by (length, page, start).
    by_place: BTreeMap<(usize, u64), u64>,
    by_length: BTreeSet<(u64, usize, u64)>,
}

impl Arena {
    /// A slot longer than `page_size` gets a page of its own.
    pub fn new(page_size: u64) -> Self {
        Self(Arc::new(Mutex::new(Pages {
            page_size,
            ..Pages::default()
        })))
    }

    fn lock(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn size_of(&self, page: usize) -> u64 {
        self.lock().sizes[&page]
    }

    /// Of all pages.
    pub fn size(&self) -> u64 {
        self.lock().sizes.values().sum()
    }

    pub fn pages(&self) -> Vec<usize> {
        self.lock().sizes.keys().copied().collect()
    }

    /// Empty pages that were opened for one long slot. The next may be a little longer, and not fit.
    pub fn abandoned(&self) -> Vec<usize> {
        let pages = self.lock();
        let long = pages.by_length.range((pages.page_size + 1, 0, 0)..);
        long.filter(|(length, page, _)| pages.sizes[page] == *length)
            .map(|&(_, page, _)| page)
            .collect()
    }

    pub fn lend(&self, size: u64) -> Slot {
        let mut pages = self.lock();
        let fit = pages.by_length.range((size, 0, 0)..).next().copied();
        let (length, page, start) = fit.unwrap_or_else(|| {
            let (length, page) = (size.max(pages.page_size), pages.opened);
            pages.sizes.insert(page, length);
            pages.opened += 1;
            (length, page, 0)
        });
        pages.take(page, start);
        pages.offer(page, start + size..start + length);
        Slot {
            page,
            range: start..start + size,
            arena: self.clone(),
        }
    }

    /// Forgets a page in which nothing is lent.
    pub fn close(&self, page: usize) {
        let mut pages = self.lock();
        assert_eq!(
            pages.take(page, 0),
            pages.sizes.remove(&page),
            "the page is still in use"
        );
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
            self.by_place
                .insert((page, range.start), range.end - range.start);
            self.by_length
                .insert((range.end - range.start, page, range.start));
        }
    }

    fn release(&mut self, page: usize, mut range: Range<u64>) {
        range.end += self.take(page, range.end).unwrap_or(0);
        let before = self
            .by_place
            .range((page, 0)..(page, range.start))
            .next_back();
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
        fn slots_never_overlap_and_pages_become_whole_again(
            steps in prop::collection::vec((1u64..150, any::<prop::sample::Index>(), any::<bool>()), 1..80),
        ) {
            let arena = Arena::new(100);
            let mut live: Vec<Slot> = Vec::new();
            for (size, victim, free_one) in steps {
                let new = arena.lend(size);
                prop_assert!(new.range.end <= arena.size_of(new.page));
                for old in live.iter().filter(|old| old.page == new.page) {
                    prop_assert!(old.range.end <= new.range.start || new.range.end <= old.range.start);
                }
                live.push(new);
                if free_one {
                    live.swap_remove(victim.index(live.len()));
                }
            }
            drop(live);
            arena.pages().into_iter().for_each(|page| arena.close(page));
            prop_assert_eq!(arena.size(), 0);
        }
    }
}
