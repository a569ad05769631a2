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
/// Each frame starts with its length and its hash.
const HEAD_BYTES: u64 = 16;

/// Writes frames to a file, one after another.
pub struct FrameWriter {
    file: BufWriter<File>,
    /// The path to name if a write fails.
    path: PathBuf,
    /// How many bytes have been written.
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

    /// Writes one frame.
    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        // Seeding with the position also catches a frame that is whole, but in the wrong place.
        let head = [bytes.len() as u64, XxHash64::oneshot(self.position, bytes)];
        let start = self.position;
        self.position += HEAD_BYTES + bytes.len() as u64;
        for part in [head.map(u64::to_le_bytes).as_flattened(), bytes] {
            self.file
                .write_all(part)
                .map_err(Error::writing(&self.path))?;
        }

        let Some(deadline) = self.deadline else {
            return Ok(());
        };
        if Instant::now() > deadline {
            return Err(Error::writing(&self.path)(io::ErrorKind::TimedOut));
        }
        if start / UNSYNCED_BYTES != self.position / UNSYNCED_BYTES {
            self.sync()?;
        }
        Ok(())
    }

    /// Waits until every frame so far is on the disk.
    pub fn sync(&mut self) -> Result<()> {
        let failed = Error::writing(&self.path);
        self.file.flush().map_err(&failed)?;
        self.file.get_ref().sync_all().map_err(&failed)
    }
}

/// Reads back the frames that a [`FrameWriter`] wrote.
pub struct FrameReader {
    file: BufReader<File>,
    path: PathBuf,
    /// Where the next frame starts.
    position: u64,
    /// The size of the whole file.
    length: u64,
}

impl FrameReader {
    /// Opens a file at its first frame.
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

    /// The error for a frame that cannot be used, with its place in the file.
    pub fn damaged(&self, cause: impl Display) -> Error {
        Error::Refused(format!(
            "the checkpoint {} is damaged near byte {}: {cause}. Delete it to start over",
            self.path.display(),
            self.position
        ))
    }

    /// Reads the next `count` bytes of a frame, of which `already_read` have been read.
    fn take(&mut self, count: u64, already_read: u64) -> Result<Vec<u8>> {
        if count > self.length - self.position - already_read {
            return Err(self.damaged("it ends too soon"));
        }

        let mut bytes = vec![0; count as usize];
        self.file
            .read_exact(&mut bytes)
            .map_err(|cause| self.damaged(cause))?;
        Ok(bytes)
    }

    /// Reads the next frame, and checks it against its hash.
    pub fn get(&mut self) -> Result<Vec<u8>> {
        let head = self.take(HEAD_BYTES, 0)?;
        let (words, _) = head.as_chunks();
        let length = u64::from_le_bytes(words[0]);
        let hash = u64::from_le_bytes(words[1]);

        let bytes = self.take(length, HEAD_BYTES)?;
        if XxHash64::oneshot(self.position, &bytes) != hash {
            return Err(self.damaged("its checksum is wrong"));
        }
        self.position += HEAD_BYTES + length;
        Ok(bytes)
    }
}
