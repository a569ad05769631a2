//! A file of frames, each checked against its own hash before anything reads it.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use twox_hash::XxHash64;

use crate::{Error, Result};

const BUFFER_BYTES: usize = 1 << 20;
/// With a deadline, no more than this waits for the disk, as that wait cannot be cut short.
const UNSYNCED_BYTES: u64 = 16 << 20;
/// A length and a hash.
const HEAD_BYTES: u64 = 16;

pub struct FrameWriter {
    file: BufWriter<File>,
    /// To name if a write fails.
    path: PathBuf,
    position: u64,
    deadline: Option<Instant>,
}

impl FrameWriter {
    /// Past the deadline, a write fails with [`io::ErrorKind::TimedOut`].
    pub fn new(file: File, path: &Path, deadline: Option<Instant>) -> Self {
        Self {
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            path: path.into(),
            position: 0,
            deadline,
        }
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        // Seeding with the position also catches a frame that is whole, but in the wrong place.
        let head = [bytes.len() as u64, XxHash64::oneshot(self.position, bytes)];
        let start = self.position;
        self.position += HEAD_BYTES + bytes.len() as u64;
        let written = self
            .file
            .write_all(head.map(u64::to_le_bytes).as_flattened());
        written
            .and_then(|()| self.file.write_all(bytes))
            .map_err(Error::writing(&self.path))?;
        match self.deadline {
            Some(deadline) if Instant::now() > deadline => {
                Err(Error::writing(&self.path)(io::ErrorKind::TimedOut))
            }
            Some(_) if start / UNSYNCED_BYTES != self.position / UNSYNCED_BYTES => self.sync(),
            _ => Ok(()),
        }
    }

    pub fn sync(&mut self) -> Result<()> {
        let flushed = self.file.flush();
        flushed
            .and_then(|()| self.file.get_ref().sync_all())
            .map_err(Error::writing(&self.path))
    }
}

pub struct FrameReader {
    file: BufReader<File>,
    path: PathBuf,
    position: u64,
    length: u64,
}

impl FrameReader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let file = BufReader::with_capacity(BUFFER_BYTES, file);
        Ok(Self {
            file,
            path: path.into(),
            position: 0,
            length,
        })
    }

    pub fn damaged(&self, cause: impl Display) -> Error {
        Error::Refused(format!(
            "the checkpoint {} is damaged near byte {}: {cause}. Delete it to start over",
            self.path.display(),
            self.position
        ))
    }

    fn take(&mut self, count: u64, skipped: u64) -> Result<Vec<u8>> {
        if count > self.length - self.position - skipped {
            return Err(self.damaged("it ends too soon"));
        }
        let mut bytes = vec![0; count as usize];
        self.file
            .read_exact(&mut bytes)
            .map_err(|cause| self.damaged(cause))?;
        Ok(bytes)
    }

    pub fn get(&mut self) -> Result<Vec<u8>> {
        let head = self.take(HEAD_BYTES, 0)?;
        let [length, hash] = [0, 1].map(|at| u64::from_le_bytes(head.as_chunks().0[at]));
        let bytes = self.take(length, HEAD_BYTES)?;
        if XxHash64::oneshot(self.position, &bytes) != hash {
            return Err(self.damaged("its checksum is wrong"));
        }
        self.position += HEAD_BYTES + length;
        Ok(bytes)
    }
}
