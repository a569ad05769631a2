//! Carries a run's state to a checkpoint, or back.
//!
//! A type lists its fields once, in a `persist` method, and the [`Archive`] decides which way they
//! go. The same list first runs as a *survey*, which writes nothing. It finds the rows that an
//! engine stores, so that they can be written ahead of whatever refers to them.

mod frames;

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::frames::{FrameReader, FrameWriter};
use crate::engine::{Engine, Rows, Span, batches};
use crate::{Error, Result};

/// Stored rows go in stretches of at most this many, which any device can take back.
const STRETCH_ROWS: u64 = 1 << 20;
/// At most this many rows are moved to or from an engine at once, and at most one part in
/// `TRANSFERS_PER_JOB` of its largest job.
const TRANSFER_ROWS: u64 = 4 * STRETCH_ROWS;
const TRANSFERS_PER_JOB: u64 = 16;
/// Rows are packed in whole blocks of this many.
const PACKED_BLOCK_ROWS: u64 = 256;
/// A file is copied in frames of this size.
const FILE_FRAME_BYTES: u64 = 1 << 22;
/// About what a set of rows takes, with the metadata of its partition.
const SET_BYTES: u64 = 400;

/// Calls [`Archive::value`] for each field in turn.
macro_rules! persist {
    ($archive:expr, $($field:expr),+ $(,)?) => {
        Ok(())$(.and_then(|()| $archive.value($field)))+
    };
}
pub(crate) use persist;

/// The bytes that a checkpoint holds for a value.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_vec(value)
        .map_err(|cause| Error::Refused(format!("cannot save the state of this run: {cause}")))
}

/// Which way an archive carries values.
#[derive(Default)]
enum Direction {
    #[default]
    Survey,
    Writing(FrameWriter),
    Reading(FrameReader),
}

/// A checkpoint that is being surveyed, written or read. The default is a survey.
#[derive(Default)]
pub struct Archive {
    direction: Direction,
    /// The stretches of stored rows that a survey has found, each under its [name](Span::name).
    stretches: IndexMap<(usize, u64), Span>,
    /// When reading, the rows that each stretch has become.
    restored: Vec<Rows>,
    /// About what a survey has seen besides stored rows.
    other_bytes: u64,
}

/// Sets of rows are written as a list of these.
#[derive(Serialize, Deserialize)]
enum Part {
    /// Consecutive ids, which no engine stores.
    Fresh(Range<u64>),
    /// The index of a stretch of stored rows.
    Stored(usize),
    EndOfSet,
}

impl Archive {
    /// An archive that restores values from a checkpoint.
    pub fn reading(frames: FrameReader) -> Self {
        Self {
            direction: Direction::Reading(frames),
            ..Self::default()
        }
    }

    /// Turns a survey into the archive that writes what it saw.
    pub fn writing(self, frames: FrameWriter) -> Self {
        Self {
            direction: Direction::Writing(frames),
            ..self
        }
    }

    /// About how large a survey's checkpoint would be, at `row_bits` for each stored row.
    pub fn bytes(&self, row_bits: u64) -> u64 {
        let padded = |stretch: &Span| stretch.len().next_multiple_of(PACKED_BLOCK_ROWS);
        let rows: u64 = self.stretches.values().map(padded).sum();
        self.other_bytes + rows / 8 * row_bits
    }

    /// Tells a survey of a large value that holds no rows.
    pub fn weigh(&mut self, bytes: usize) {
        self.other_bytes += bytes as u64;
    }

    /// Waits until all that has been written is on the disk.
    pub fn finish(mut self) -> Result<()> {
        match &mut self.direction {
            Direction::Writing(frames) => frames.sync(),
            Direction::Survey | Direction::Reading(_) => Ok(()),
        }
    }

    /// Writes `value`, or replaces it with the one that is read.
    pub fn value<T: Serialize + DeserializeOwned>(&mut self, value: &mut T) -> Result<()> {
        match &mut self.direction {
            Direction::Survey => {}
            Direction::Writing(frames) => frames.put(&encode(value)?)?,
            Direction::Reading(frames) => {
                let bytes = frames.get()?;
                *value = postcard::from_bytes(&bytes).map_err(|cause| frames.damaged(cause))?;
            }
        }
        Ok(())
    }

    /// Writes `value` and gives it back, or gives the one that is read. This suits a value that
    /// decides what follows it.
    pub fn pass<T: Serialize + DeserializeOwned>(&mut self, mut value: T) -> Result<T> {
        self.value(&mut value)?;
        Ok(value)
    }

    /// Writes or restores sets of rows. It must follow the [value](Self::value) that holds the
    /// sets, which leaves them out.
    pub fn rows<'a>(&mut self, sets: impl IntoIterator<Item = &'a mut Rows>) -> Result<()> {
        match self.direction {
            Direction::Reading(_) => self.restore_rows(sets),
            Direction::Survey | Direction::Writing(_) => self.list_rows(sets),
        }
    }

    /// Writes what each set is made of, and notes the stored stretches among that.
    fn list_rows<'a>(&mut self, sets: impl IntoIterator<Item = &'a mut Rows>) -> Result<()> {
        let mut parts = Vec::new();
        for rows in sets {
            for span in rows.spans() {
                if span.lease.is_none() {
                    parts.push(Part::Fresh(span.place().range));
                    continue;
                }
                for stretch in span.stretches(STRETCH_ROWS) {
                    let (index, _) = self.stretches.insert_full(stretch.name(), stretch);
                    parts.push(Part::Stored(index));
                }
            }
            parts.push(Part::EndOfSet);
            self.other_bytes += SET_BYTES;
        }
        self.value(&mut parts)
    }

    /// Puts each set together again from what [`Self::list_rows`] wrote.
    fn restore_rows<'a>(&mut self, sets: impl IntoIterator<Item = &'a mut Rows>) -> Result<()> {
        let mut parts = self.pass(Vec::<Part>::new())?.into_iter();
        for rows in sets {
            *rows = Rows::default();
            for part in parts.by_ref() {
                match part {
                    Part::Fresh(ids) => rows.append(Rows::fresh(ids)),
                    Part::Stored(index) => rows.append(self.restored[index].clone()),
                    Part::EndOfSet => break,
                }
            }
        }
        assert!(
            parts.next().is_none(),
            "as many sets are read as were written"
        );
        Ok(())
    }

    /// Moves the stored rows that the survey found out of an engine, or back into one. It must go
    /// before any call of [`Self::rows`].
    pub fn stored_rows(&mut self, engine: &mut dyn Engine) -> Result<()> {
        let sizes: Vec<u64> = self.pass(self.stretches.values().map(Span::len).collect())?;
        let limit = (engine.max_job_rows() / TRANSFERS_PER_JOB).min(TRANSFER_ROWS);

        match &mut self.direction {
            Direction::Survey => {}
            Direction::Writing(frames) => {
                for stretches in batches(self.stretches.values().cloned(), limit, Span::len) {
                    for packed in engine.export(&stretches)? {
                        frames.put(&packed)?;
                    }
                }
            }
            Direction::Reading(frames) => {
                for sizes in batches(sizes, limit, |&rows| rows) {
                    let packed = sizes.iter().map(|_| frames.get()).collect::<Result<_>>()?;
                    self.restored.extend(engine.import(&sizes, packed)?);
                }
            }
        }
        Ok(())
    }

    /// Writes all that a file holds, or restores it into an empty one. `path` is the one to name
    /// if that fails.
    pub fn file(&mut self, mut file: &File, path: &Path) -> Result<()> {
        let failed = Error::writing(path);
        file.rewind().map_err(&failed)?;
        let length = file.metadata().map_err(&failed)?.len();
        self.other_bytes += length;

        let frame_count = self.pass(length.div_ceil(FILE_FRAME_BYTES))?;
        for _ in 0..frame_count {
            match &mut self.direction {
                Direction::Survey => break,
                Direction::Writing(frames) => {
                    let mut bytes = Vec::new();
                    let mut frame = file.take(FILE_FRAME_BYTES);
                    frame.read_to_end(&mut bytes).map_err(&failed)?;
                    frames.put(&bytes)?;
                }
                Direction::Reading(frames) => file.write_all(&frames.get()?).map_err(&failed)?,
            }
        }
        Ok(())
    }
}
