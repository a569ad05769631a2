//! Sets of rows, which keep their meaning wherever the rows are moved.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;

use super::Slot;
use super::shelf::Parcel;

/// A set of rows. Stored ones are freed when the last set that holds them is dropped.
#[derive(Clone, Default)]
pub struct Rows {
    spans: SmallVec<[Span; 1]>,
    count: u64,
}

/// Consecutive ids, which need no storage; or with a lease, consecutive rows of it.
#[derive(Clone)]
pub struct Span {
    pub lease: Option<Arc<Lease>>,
    range: Range<u64>,
}

/// Rows that were written together. They never change, so a packed copy stays good.
pub struct Lease {
    pub rows: u64,
    homes: Mutex<Homes>,
}

/// At least one is set.
pub struct Homes {
    pub slot: Option<Slot>,
    pub parcel: Option<Parcel>,
}

impl Lease {
    pub fn homes(&self) -> MutexGuard<'_, Homes> {
        self.homes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn page(&self) -> Option<usize> {
        self.homes().slot.as_ref().map(|slot| slot.page)
    }
}

/// A span as a backend sees it: a stretch of a page, or with none, of ids.
pub struct Place {
    pub page: Option<usize>,
    pub range: Range<u64>,
}

impl Span {
    pub fn whole(lease: Arc<Lease>) -> Self {
        Self {
            range: 0..lease.rows,
            lease: Some(lease),
        }
    }

    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Itself, in parts of at most `size` rows.
    pub fn stretches(&self, size: u64) -> impl Iterator<Item = Self> {
        self.range
            .clone()
            .step_by(size as usize)
            .map(move |start| Self {
                lease: self.lease.clone(),
                range: start..self.range.end.min(start + size),
            })
    }

    /// Tells it from every other span that lives, unless they start at the same row.
    pub fn name(&self) -> (usize, u64) {
        (
            self.lease
                .as_ref()
                .map_or(0, |lease| Arc::as_ptr(lease).addr()),
            self.range.start,
        )
    }

    pub fn place(&self) -> Place {
        let (page, start) = self.lease.as_ref().map_or((None, 0), |lease| {
            let homes = lease.homes();
            let slot = homes
                .slot
                .as_ref()
                .expect("a backend is given only rows that it holds");
            (Some(slot.page), slot.range.start)
        });
        Place {
            page,
            range: start + self.range.start..start + self.range.end,
        }
    }
}

impl From<Span> for Rows {
    fn from(span: Span) -> Self {
        let mut rows = Self::default();
        rows.push(span);
        rows
    }
}

impl From<Slot> for Rows {
    fn from(slot: Slot) -> Self {
        let rows = slot.range.end - slot.range.start;
        Self::stored(
            rows,
            Homes {
                slot: Some(slot),
                parcel: None,
            },
        )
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
        Span {
            lease: None,
            range: ids,
        }
        .into()
    }

    pub fn stored(rows: u64, homes: Homes) -> Self {
        Span::whole(Arc::new(Lease {
            rows,
            homes: Mutex::new(homes),
        }))
        .into()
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
        match (self.spans.last_mut(), &span.lease) {
            (Some(Span { lease: None, range }), None) if range.end == span.range.start => {
                range.end = span.range.end;
            }
            _ => self.spans.push(span),
        }
    }

    /// Sets of `size` rows, and a last one of the rest.
    pub fn chunks(self, size: u64) -> Vec<Self> {
        let mut chunks: Vec<Self> = Vec::new();
        for Span { lease, mut range } in self.spans {
            while !range.is_empty() {
                let mut chunk = chunks
                    .pop_if(|chunk| chunk.count < size)
                    .unwrap_or_default();
                let end = range.end.min(range.start + size - chunk.count);
                chunk.push(Span {
                    lease: lease.clone(),
                    range: range.start..end,
                });
                chunks.push(chunk);
                range.start = end;
            }
        }
        chunks
    }
}
