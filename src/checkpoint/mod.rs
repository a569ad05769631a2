//! Carries a run's state to a checkpoint, or back.
//!
//! A type lists its fields once, in a `persist` method, and the tape decides which way they go. The
//! same list first runs as a survey, which finds the stored rows so that they can go ahead of it.

mod frames;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::frames::{FrameReader, FrameWriter};
use crate::engine::Span;
use crate::engine::batches;
use crate::engine::{Engine, Rows};
use crate::{Error, Result};

/// Stored rows go in stretches of at most this many, which any device can take back.
const STRETCH_ROWS: u64 = 1 << 20;
const FILE_FRAME_BYTES: u64 = 1 << 22;
/// About what a set of rows takes, with the metadata of its partition.
const SET_BYTES: u64 = 400;

/// [`Tape::value`] for each field in turn.
macro_rules! persist {
    ($tape:expr, $($field:expr),+) => {
        Ok(())$(.and_then(|()| $tape.value($field)))+
    };
}
pub(crate) use persist;

#[derive(Default)]
enum Way {
    #[default]
    Survey,
    Out(FrameWriter),
    In(FrameReader),
}

/// By default, a survey.
#[derive(Default)]
pub struct Tape {
    way: Way,
    /// Going out, each stretch under its name; and coming in, the rows that each became.
    stretches: IndexMap<(usize, u64), Span>,
    restored: Vec<Rows>,
    other_bytes: u64,
}

/// Sets of rows are written as a list of these.
#[derive(Serialize, Deserialize)]
enum Part {
    Fresh(Range<u64>),
    Stored(usize),
    EndOfSet,
}

impl Tape {
    pub fn reading(frames: FrameReader) -> Self {
        Self {
            way: Way::In(frames),
            ..Self::default()
        }
    }

    /// Turns a survey into the tape that writes what it saw.
    pub fn writing(self, frames: FrameWriter) -> Self {
        Self {
            way: Way::Out(frames),
            ..self
        }
    }

    /// About how much a survey's checkpoint would take.
    pub fn bytes(&self, row_bits: u64) -> u64 {
        let rows = self
            .stretches
            .values()
            .map(|span| span.len().next_multiple_of(256));
        self.other_bytes + rows.sum::<u64>() / 8 * row_bits
    }

    /// Tells a survey of a large value that holds no rows.
    pub fn weigh(&mut self, bytes: usize) {
        self.other_bytes += bytes as u64;
    }

    pub fn finish(mut self) -> Result<()> {
        if let Way::Out(frames) = &mut self.way {
            frames.sync()
        } else {
            Ok(())
        }
    }

    pub fn value<T: Serialize + DeserializeOwned>(&mut self, value: &mut T) -> Result<()> {
        match &mut self.way {
            Way::Survey => {}
            Way::Out(frames) => {
                frames.put(&postcard::to_allocvec(value).expect("every list knows its length"))?;
            }
            Way::In(frames) => {
                *value =
                    postcard::from_bytes(&frames.get()?).map_err(|cause| frames.damaged(cause))?;
            }
        }
        Ok(())
    }

    /// For a value that decides what follows it.
    pub fn pass<T: Serialize + DeserializeOwned>(&mut self, mut value: T) -> Result<T> {
        self.value(&mut value).map(|()| value)
    }

    /// A reference goes as its place among all that it could refer to.
    pub fn choice<'a, T>(
        &mut self,
        chosen: Option<&'a T>,
        among: impl IntoIterator<Item = &'a T>,
    ) -> Result<Option<&'a T>> {
        let among: Vec<&T> = among.into_iter().collect();
        let place = |chosen| among.iter().position(|&other| std::ptr::eq(other, chosen));
        let place = self.pass(chosen.map(|chosen| place(chosen).expect("it is among them")))?;
        Ok(place.and_then(|place| among.get(place).copied()))
    }

    /// Follows the `value` that holds these sets, which leaves them out.
    pub fn rows<'r>(&mut self, sets: impl IntoIterator<Item = &'r mut Rows>) -> Result<()> {
        let mut parts = Vec::new();
        if let Way::In(_) = self.way {
            let mut parts = self.pass(parts)?.into_iter();
            let mut next = || match parts.next()? {
                Part::Fresh(ids) => Some(Rows::fresh(ids)),
                Part::Stored(at) => self.restored.get(at).cloned(),
                Part::EndOfSet => None,
            };
            sets.into_iter()
                .for_each(|rows| *rows = std::iter::from_fn(&mut next).collect());
            return Ok(());
        }
        for rows in sets {
            for span in rows.spans() {
                match span.lease {
                    None => parts.push(Part::Fresh(span.place().range)),
                    Some(_) => parts.extend(span.stretches(STRETCH_ROWS).map(|stretch| {
                        Part::Stored(self.stretches.insert_full(stretch.name(), stretch).0)
                    })),
                }
            }
            parts.push(Part::EndOfSet);
            self.other_bytes += SET_BYTES;
        }
        self.value(&mut parts)
    }

    /// Goes before any set of [`Self::rows`].
    pub fn stored_rows(&mut self, engine: &mut dyn Engine) -> Result<()> {
        let sizes: Vec<u64> = self.pass(self.stretches.values().map(Span::len).collect())?;
        let limit = (engine.max_job_rows() / 16).min(4 * STRETCH_ROWS);
        match &mut self.way {
            Way::Survey => {}
            Way::Out(frames) => {
                for spans in batches(self.stretches.values().cloned(), limit, Span::len) {
                    engine
                        .export(&spans)?
                        .iter()
                        .try_for_each(|packed| frames.put(packed))?;
                }
            }
            Way::In(frames) => {
                for sizes in batches(sizes, limit, |&rows| rows) {
                    let packed = sizes.iter().map(|_| frames.get()).collect::<Result<_>>()?;
                    self.restored.extend(engine.import(&sizes, packed)?);
                }
            }
        }
        Ok(())
    }

    /// All that a file holds. `path` is the one to name if it fails.
    pub fn file(&mut self, mut file: &File, path: &Path) -> Result<()> {
        let failed = Error::writing(path);
        let length = file
            .rewind()
            .and_then(|()| file.metadata())
            .map_err(&failed)?
            .len();
        self.other_bytes += length;
        for _ in 0..self.pass(length.div_ceil(FILE_FRAME_BYTES))? {
            match &mut self.way {
                Way::Survey => break,
                Way::Out(frames) => {
                    let mut bytes = Vec::new();
                    file.take(FILE_FRAME_BYTES)
                        .read_to_end(&mut bytes)
                        .map_err(&failed)?;
                    frames.put(&bytes)?;
                }
                Way::In(frames) => file.write_all(&frames.get()?).map_err(&failed)?,
            }
        }
        Ok(())
    }
}
