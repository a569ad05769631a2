//! Lends stretches of pages. This only does the bookkeeping: its owner backs the pages with memory,
//! and chooses the unit of all sizes, such as rows or bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// An allocator of [`Slot`]s in numbered pages. No two live slots overlap.
///
/// A clone is another handle to the same pages.
#[derive(Clone)]
pub struct Arena(Arc<Mutex<Pages>>);

/// A stretch of a page, which is given back to its arena when this is dropped.
pub struct Slot {
    pub page: usize,
    pub range: Range<u64>,
    arena: Arena,
}

impl Slot {
    /// Whether it was `arena` that lent this slot.
    pub fn is_in(&self, arena: &Arena) -> bool {
        Arc::ptr_eq(&self.arena.0, &arena.0)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.arena.lock().release(self.page, self.range.clone());
    }
}

/// The open pages of an arena, and the gaps in them.
#[derive(Default)]
struct Pages {
    /// The size of an ordinary page.
    page_size: u64,
    /// The number that the next page will get. None is ever used again.
    next_page: usize,
    /// Each open page, by its number.
    open: BTreeMap<usize, Page>,
    /// The length of each gap, by where it starts. This finds a gap's neighbours.
    gaps_by_start: BTreeMap<Position, u64>,
    /// The same gaps, shortest first. This finds the best fit.
    gaps_by_length: BTreeSet<Gap>,
}

struct Page {
    size: u64,
    /// The total length of its gaps.
    room: u64,
    /// Its gaps, shortest first. This finds the best fit within the page.
    gaps: BTreeSet<Gap>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    page: usize,
    offset: u64,
}

/// A stretch of a page that is not lent. No two gaps touch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Gap {
    length: u64,
    start: Position,
}

impl Gap {
    /// A gap that sorts before any other of this length.
    fn first_of(length: u64) -> Self {
        Self {
            length,
            start: Position::default(),
        }
    }
}

impl Arena {
    /// Makes an arena with no pages. It will open them with `page_size`, except that a longer slot
    /// gets a page to itself.
    pub fn new(page_size: u64) -> Self {
        Self(Arc::new(Mutex::new(Pages {
            page_size,
            ..Pages::default()
        })))
    }

    fn lock(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The size of an open page.
    pub fn size_of(&self, page: usize) -> u64 {
        self.lock().open[&page].size
    }

    /// The size of all open pages together, whether or not they are lent.
    pub fn total_size(&self) -> u64 {
        self.lock().open.values().map(|page| page.size).sum()
    }

    /// The size of all slots together.
    pub fn lent_size(&self) -> u64 {
        let pages = self.lock();
        pages.open.values().map(|page| page.size - page.room).sum()
    }

    /// The numbers of the open pages.
    pub fn pages(&self) -> Vec<usize> {
        self.lock().open.keys().copied().collect()
    }

    /// The pages that were opened for one long slot, and are now empty. They are seldom worth
    /// keeping, since the next long slot may be a little longer, and not fit.
    pub fn empty_oversized_pages(&self) -> Vec<usize> {
        let pages = self.lock();
        let oversized = pages.gaps_of_at_least(pages.page_size + 1);
        let whole_pages = oversized.filter(|gap| gap.length == pages.open[&gap.start.page].size);
        whole_pages.map(|gap| gap.start.page).collect()
    }

    /// Lends a slot of `size` from the shortest gap that holds it, or else from a new page.
    pub fn lend(&self, size: u64) -> Slot {
        let mut pages = self.lock();
        let best_fit = pages.gaps_of_at_least(size).next();
        let gap = match best_fit {
            Some(gap) => gap,
            None => pages.open_page(size),
        };

        self.slot(gap.start.page, pages.take(gap, size))
    }

    /// Lends a slot of each size, all from the oldest page that holds them, or else from a new one.
    pub fn lend_together(&self, sizes: &[u64]) -> Vec<Slot> {
        let total = sizes.iter().sum();
        let mut pages = self.lock();
        let roomy = pages.open.iter().filter(|(_, page)| page.room >= total);
        let mut candidates = roomy.map(|(&page, _)| page).collect::<Vec<_>>().into_iter();

        loop {
            let page = match candidates.next() {
                Some(page) => page,
                None => pages.open_page(total).start.page,
            };
            if let Some(ranges) = pages.take_all(page, sizes) {
                let slots = ranges.into_iter().map(|range| self.slot(page, range));
                return slots.collect();
            }
        }
    }

    fn slot(&self, page: usize, range: Range<u64>) -> Slot {
        Slot {
            page,
            range,
            arena: self.clone(),
        }
    }

    /// Forgets a page in which nothing is lent.
    pub fn close(&self, page: usize) {
        let mut pages = self.lock();
        let free_length = pages.remove_gap(Position { page, offset: 0 });
        let page_size = pages.open.remove(&page).map(|closed| closed.size);
        assert_eq!(free_length, page_size, "the page is still in use");
    }
}

impl Pages {
    /// The gaps that are `length` long or longer, shortest first.
    fn gaps_of_at_least(&self, length: u64) -> impl Iterator<Item = Gap> {
        self.gaps_by_length.range(Gap::first_of(length)..).copied()
    }

    /// Takes a stretch of `size` from the start of a gap.
    fn take(&mut self, gap: Gap, size: u64) -> Range<u64> {
        let Position { page, offset } = gap.start;
        self.remove_gap(gap.start);
        self.add_gap(page, offset + size..offset + gap.length);
        offset..offset + size
    }

    /// Takes a stretch of each size from one page, or nothing if they do not all fit.
    fn take_all(&mut self, page: usize, sizes: &[u64]) -> Option<Vec<Range<u64>>> {
        let mut taken = Vec::new();
        for &size in sizes {
            let best_fit = self.open[&page].gaps.range(Gap::first_of(size)..).next();
            let Some(&gap) = best_fit else {
                for range in taken {
                    self.release(page, range);
                }
                return None;
            };
            taken.push(self.take(gap, size));
        }
        Some(taken)
    }

    fn page_mut(&mut self, page: usize) -> &mut Page {
        self.open.get_mut(&page).expect("gaps lie in open pages")
    }

    /// Opens a page that can hold a slot of `slot_size`, and gives the gap that fills it.
    fn open_page(&mut self, slot_size: u64) -> Gap {
        let page = self.next_page;
        self.next_page += 1;

        let length = slot_size.max(self.page_size);
        let without_gaps = Page {
            size: length,
            room: 0,
            gaps: BTreeSet::new(),
        };
        self.open.insert(page, without_gaps);
        self.add_gap(page, 0..length);
        Gap {
            length,
            start: Position { page, offset: 0 },
        }
    }

    /// Records `range` as a gap, unless it is empty.
    fn add_gap(&mut self, page: usize, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        let start = Position {
            page,
            offset: range.start,
        };
        let length = range.end - range.start;
        self.gaps_by_start.insert(start, length);
        self.gaps_by_length.insert(Gap { length, start });

        let page = self.page_mut(page);
        page.room += length;
        page.gaps.insert(Gap { length, start });
    }

    /// Forgets the gap that begins at `start`, if there is one, and gives its length.
    fn remove_gap(&mut self, start: Position) -> Option<u64> {
        let length = self.gaps_by_start.remove(&start)?;
        self.gaps_by_length.remove(&Gap { length, start });

        let page = self.page_mut(start.page);
        page.room -= length;
        page.gaps.remove(&Gap { length, start });
        Some(length)
    }

    /// Takes back the stretch of a slot, and joins it to any gap on either side.
    fn release(&mut self, page: usize, mut range: Range<u64>) {
        let position = |offset: u64| Position { page, offset };

        if let Some(length_after) = self.remove_gap(position(range.end)) {
            range.end += length_after;
        }

        let gap_before = self
            .gaps_by_start
            .range(position(0)..position(range.start))
            .next_back();
        if let Some((&start, &length)) = gap_before
            && start.offset + length == range.start
        {
            self.remove_gap(start);
            range.start = start.offset;
        }

        self.add_gap(page, range);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    fn sizes() -> impl Strategy<Value = Vec<u64>> {
        prop_oneof![
            prop::collection::vec(1u64..150, 1),
            prop::collection::vec(1u64..30, 2..6),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn slots_never_overlap_and_pages_become_whole_again(
            steps in prop::collection::vec((sizes(), any::<Index>(), any::<bool>()), 1..80),
        ) {
            let arena = Arena::new(100);
            let mut live: Vec<Slot> = Vec::new();
            for (sizes, victim, frees_one) in steps {
                let lent = match sizes[..] {
                    [size] => vec![arena.lend(size)],
                    _ => arena.lend_together(&sizes),
                };
                prop_assert!(lent.iter().all(|slot| slot.page == lent[0].page));

                for (new, size) in lent.into_iter().zip(sizes) {
                    prop_assert_eq!(new.range.end - new.range.start, size);
                    prop_assert!(new.range.end <= arena.size_of(new.page));
                    for old in live.iter().filter(|old| old.page == new.page) {
                        let overlap = old.range.start.max(new.range.start)..old.range.end.min(new.range.end);
                        prop_assert!(overlap.is_empty());
                    }
                    live.push(new);
                }

                let live_size: u64 = live.iter().map(|slot| slot.range.end - slot.range.start).sum();
                prop_assert_eq!(arena.lent_size(), live_size);
                if frees_one {
                    live.swap_remove(victim.index(live.len()));
                }
            }

            // Closing a page panics unless its gaps have joined into one.
            drop(live);
            for page in arena.pages() {
                arena.close(page);
            }
            prop_assert_eq!(arena.total_size(), 0);
        }
    }
}
