//! Rows as the CPU engine reads them: a range of fresh ids, or a slice of stored rows.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::expr::program::lanes::{BATCH, Input};

type Inputs<'a> = SmallVec<[Input<'a>; 2]>;

/// The type that stores a row in one [`RowFormat`](crate::engine::RowFormat).
pub trait Row: bytemuck::Pod + Send + Sync {
    fn fresh(id: u64) -> Self;

    fn set(&mut self, lane: usize, value: impl Into<i64>);
    fn inputs(rows: &[Self]) -> Inputs<'_>;
}

impl Row for u32 {
    fn fresh(id: u64) -> Self {
        id as Self
    }

    fn set(&mut self, _: usize, value: impl Into<i64>) {
        *self = value.into() as Self;
    }

    fn inputs(rows: &[Self]) -> Inputs<'_> {
        smallvec![Input::Narrow(rows)]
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

#[derive(Clone)]
pub enum Source<'a, R> {
    Fresh(Range<u64>),
    Stored(&'a [R]),
}

impl<'a, R: Row> Source<'a, R> {
    pub fn len(&self) -> usize {
        match self {
            Self::Fresh(ids) => (ids.end - ids.start) as usize,
            Self::Stored(rows) => rows.len(),
        }
    }

    pub fn row(&self, at: usize) -> R {
        match self {
            Self::Fresh(ids) => R::fresh(ids.start + at as u64),
            Self::Stored(rows) => rows[at],
        }
    }

    /// Fresh rows have none.
    pub fn bytes(&self) -> &'a [u8] {
        if let Self::Stored(rows) = *self {
            bytemuck::cast_slice(rows)
        } else {
            &[]
        }
    }

    pub fn copy_to(&self, places: &mut [R]) {
        match self {
            Self::Fresh(ids) => places
                .iter_mut()
                .zip(ids.clone())
                .for_each(|(place, id)| *place = R::fresh(id)),
            Self::Stored(rows) => places.copy_from_slice(rows),
        }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::Fresh(ids) => {
                Self::Fresh(ids.start + range.start as u64..ids.start + range.end as u64)
            }
            Self::Stored(rows) => Self::Stored(&rows[range]),
        }
    }

    /// Parts that an evaluator can take whole.
    pub fn batches(&self) -> impl Iterator<Item = Self> + '_ {
        (0..self.len())
            .step_by(BATCH)
            .map(|start| self.slice(start..self.len().min(start + BATCH)))
    }

    pub fn inputs(&self) -> Inputs<'a> {
        match *self {
            Self::Fresh(ref ids) => smallvec![Input::Counting(ids.start as i64)],
            Self::Stored(rows) => R::inputs(rows),
        }
    }
}
