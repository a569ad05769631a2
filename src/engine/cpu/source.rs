//! Rows as the CPU backend reads them: a range of fresh ids, or a slice of stored rows.
//!
//! A row is fresh until it is first rewritten. It is then nothing but its id, and takes no memory.

use std::ops::Range;

use smallvec::SmallVec;

use crate::expr::program::lanes::{BATCH, Input};

/// The program's inputs for a batch of rows: one for each lane of a row.
type Inputs<'a> = SmallVec<Input<'a>, 2>;

/// The type that stores a row in one [`RowFormat`](crate::engine::RowFormat).
pub trait Row: bytemuck::Pod + Send + Sync {
    /// Makes a row with `id` in its first lane, and zero in any others.
    fn fresh(id: u64) -> Self;

    /// Overwrites one lane.
    fn set(&mut self, lane: usize, value: impl Into<i64>);

    /// Presents `rows` to an evaluator.
    fn inputs(rows: &[Self]) -> Inputs<'_>;
}

impl Row for u32 {
    fn fresh(id: u64) -> Self {
        id as Self
    }

    fn set(&mut self, lane: usize, value: impl Into<i64>) {
        debug_assert_eq!(lane, 0, "a narrow row has one lane");
        *self = value.into() as Self;
    }

    fn inputs(rows: &[Self]) -> Inputs<'_> {
        SmallVec::from([Input::Narrow(rows)])
    }
}

impl<const LANES: usize> Row for [i64; LANES] {
    fn fresh(id: u64) -> Self {
        std::array::from_fn(|lane| if lane == 0 { id as i64 } else { 0 })
    }

    fn set(&mut self, lane: usize, value: impl Into<i64>) {
        self[lane] = value.into();
    }

    fn inputs(rows: &[Self]) -> Inputs<'_> {
        Input::interleaved(rows.as_flattened(), LANES).collect()
    }
}

/// A run of rows to read.
#[derive(Clone)]
pub enum Source<'a, R> {
    /// The fresh rows that have these ids.
    Fresh(Range<u64>),
    Stored(&'a [R]),
}

impl<'a, R: Row> Source<'a, R> {
    /// How many rows there are.
    pub fn len(&self) -> usize {
        match self {
            Self::Fresh(ids) => (ids.end - ids.start) as usize,
            Self::Stored(rows) => rows.len(),
        }
    }

    /// The row at `index`, counted from the start of this source.
    pub fn row(&self, index: usize) -> R {
        match self {
            Self::Fresh(ids) => R::fresh(ids.start + index as u64),
            Self::Stored(rows) => rows[index],
        }
    }

    /// The memory that the rows take, which is empty if they are fresh.
    pub fn stored_bytes(&self) -> &'a [u8] {
        match *self {
            Self::Fresh(_) => &[],
            Self::Stored(rows) => bytemuck::cast_slice(rows),
        }
    }

    /// Writes the rows to `places`, of which there are as many.
    pub fn copy_to(&self, places: &mut [R]) {
        debug_assert_eq!(places.len(), self.len());
        match self {
            Self::Fresh(ids) => {
                for (place, id) in places.iter_mut().zip(ids.clone()) {
                    *place = R::fresh(id);
                }
            }
            Self::Stored(rows) => places.copy_from_slice(rows),
        }
    }

    /// The rows in `range`, counted from the start of this source.
    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::Fresh(ids) => {
                Self::Fresh(ids.start + range.start as u64..ids.start + range.end as u64)
            }
            Self::Stored(rows) => Self::Stored(&rows[range]),
        }
    }

    /// Cuts the rows into parts that an evaluator can take whole.
    pub fn batches(&self) -> impl Iterator<Item = Self> + '_ {
        let starts = (0..self.len()).step_by(BATCH);
        starts.map(|start| self.slice(start..self.len().min(start + BATCH)))
    }

    /// Presents the rows to an evaluator.
    pub fn inputs(&self) -> Inputs<'a> {
        match *self {
            Self::Fresh(ref ids) => SmallVec::from([Input::Counting(ids.start as i64)]),
            Self::Stored(rows) => R::inputs(rows),
        }
    }
}

/// How many rows `sources` have together.
pub fn total_rows<R: Row>(sources: &[Source<R>]) -> usize {
    sources.iter().map(Source::len).sum()
}
