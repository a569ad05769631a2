//! Sets of rows, which keep their meaning wherever the rows are moved.
//!
//! A row is fresh until it is first rewritten: it is nothing but its id, and needs no storage. A
//! rewritten row is stored, as part of a [`Lease`].

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;

use super::spill::Spilled;
use super::{Arena, Slot};

/// A set of rows. Stored ones are freed when the last set that holds them is dropped.
#[derive(Clone, Default)]
pub struct Rows {
    spans: SmallVec<Span, 1>,
    /// How many rows the spans have together.
    count: u64,
}

/// A run of rows: either fresh ones with consecutive ids, or consecutive rows of one lease.
#[derive(Clone)]
pub struct Span {
    /// This is `None` for fresh rows.
    pub lease: Option<Arc<Lease>>,
    /// The ids of fresh rows, or else the rows' positions within the lease.
    range: Range<u64>,
}

/// Stored rows that were written together, and are moved and freed together. They never change, so a
/// packed copy stays good.
pub struct Lease {
    /// How many rows there are.
    pub rows: u64,
    copies: Mutex<Copies>,
}

/// Where the rows of a lease are now. There is always at least one copy.
pub struct Copies {
    /// The copy in a backend's page, which is ready for use.
    pub slot: Option<Slot>,
    /// The packed copy in the spill store.
    pub spilled: Option<Spilled>,
}

/// Where a backend finds the rows of a span.
pub struct Place {
    /// The page that holds the rows, or `None` if they are fresh.
    pub page: Option<usize>,
    /// The rows' positions within the page, or the ids of fresh rows.
    pub range: Range<u64>,
}

impl Lease {
    /// Locks the record of where the rows are. Only the pager changes it.
    pub fn copies(&self) -> MutexGuard<'_, Copies> {
        self.copies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The backend's page that holds the rows, or `None` if they are only in the spill store.
    pub fn page(&self) -> Option<usize> {
        self.copies().slot.as_ref().map(|slot| slot.page)
    }

    /// Whether the rows lie in a page of `arena`.
    pub fn is_in(&self, arena: &Arena) -> bool {
        self.copies()
            .slot
            .as_ref()
            .is_some_and(|slot| slot.is_in(arena))
    }
}

impl Span {
    /// Makes the span of all rows of `lease`.
    pub fn whole(lease: Arc<Lease>) -> Self {
        Self {
            range: 0..lease.rows,
            lease: Some(lease),
        }
    }

    /// How many rows there are.
    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Cuts the span into parts of `size` rows, and a last one of the rest.
    pub fn stretches(&self, size: u64) -> impl Iterator<Item = Self> {
        self.range
            .clone()
            .step_by(size as usize)
            .map(move |start| Self {
                lease: self.lease.clone(),
                range: start..self.range.end.min(start + size),
            })
    }

    /// A key that two live spans share only if they start at the same row: the address of the lease,
    /// or 0 if there is none, and the start within it.
    pub fn name(&self) -> (usize, u64) {
        let lease_address = self
            .lease
            .as_ref()
            .map_or(0, |lease| Arc::as_ptr(lease).addr());
        (lease_address, self.range.start)
    }

    /// Says where the rows are now. Stored rows must be in a backend's page.
    pub fn place(&self) -> Place {
        let Some(lease) = &self.lease else {
            return Place {
                page: None,
                range: self.range.clone(),
            };
        };

        let copies = lease.copies();
        let slot = copies
            .slot
            .as_ref()
            .expect("a backend is given only rows that it holds");
        let range = slot.range.start + self.range.start..slot.range.start + self.range.end;
        debug_assert!(range.end <= slot.range.end);
        Place {
            page: Some(slot.page),
            range,
        }
    }
}

impl Rows {
    /// Makes the set of the fresh rows that have these ids.
    pub fn fresh(ids: Range<u64>) -> Self {
        Span {
            lease: None,
            range: ids,
        }
        .into()
    }

    /// Makes a lease of `rows` rows that were just stored, and the set of them all.
    pub fn stored(rows: u64, copies: Copies) -> Self {
        debug_assert!(copies.slot.is_some() || copies.spilled.is_some());
        let lease = Lease {
            rows,
            copies: Mutex::new(copies),
        };
        Span::whole(Arc::new(lease)).into()
    }

    /// How many rows there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The rows' ids, if they are all fresh and consecutive.
    pub fn as_fresh(&self) -> Option<Range<u64>> {
        match &self.spans[..] {
            [Span { lease: None, range }] => Some(range.clone()),
            _ => None,
        }
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// Adds the rows of `other` after these.
    pub fn append(&mut self, other: Self) {
        for span in other.spans {
            self.push(span);
        }
    }

    /// Adds a span at the end. Fresh rows that continue the last span become part of it.
    fn push(&mut self, span: Span) {
        self.count += span.len();

        if span.lease.is_none()
            && let Some(Span {
                lease: None,
                range: last_ids,
            }) = self.spans.last_mut()
            && last_ids.end == span.range.start
        {
            last_ids.end = span.range.end;
        } else {
            self.spans.push(span);
        }
    }

    /// Cuts the set into sets of `size` rows, and a last one of the rest.
    pub fn chunks(self, size: u64) -> Vec<Self> {
        let mut chunks = Vec::new();
        let mut chunk = Self::default();

        for Span { lease, mut range } in self.spans {
            while !range.is_empty() {
                let room = size - chunk.count;
                let end = range.end.min(range.start + room);
                chunk.push(Span {
                    lease: lease.clone(),
                    range: range.start..end,
                });
                range.start = end;

                if chunk.count == size {
                    chunks.push(std::mem::take(&mut chunk));
                }
            }
        }

        if chunk.count > 0 {
            chunks.push(chunk);
        }
        chunks
    }
}

impl From<Span> for Rows {
    fn from(span: Span) -> Self {
        let mut rows = Self::default();
        rows.push(span);
        rows
    }
}

/// Makes the set of the rows that a backend has just written to a slot.
impl From<Slot> for Rows {
    fn from(slot: Slot) -> Self {
        let rows = slot.range.end - slot.range.start;
        Self::stored(
            rows,
            Copies {
                slot: Some(slot),
                spilled: None,
            },
        )
    }
}

/// Joins sets, in order.
impl FromIterator<Self> for Rows {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        let mut all = Self::default();
        for rows in sets {
            all.append(rows);
        }
        all
    }
}
