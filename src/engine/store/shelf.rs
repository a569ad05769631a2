//! Keeps packed rows: in RAM up to a limit, and past that in a file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Arena, Slot};
use crate::{Error, Result};

pub struct Shelf {
    /// Bytes of RAM that are left.
    room: Arc<AtomicU64>,
    folder: PathBuf,
    /// It has no name, so the system removes it however the process ends.
    file: Option<File>,
    space: Arena,
    /// The file's length.
    pub disk_bytes: u64,
}

pub enum Parcel {
    InRam(Box<[u8]>, Arc<AtomicU64>),
    OnDisk(Slot),
}

impl Drop for Parcel {
    fn drop(&mut self) {
        if let Self::InRam(bytes, room) = self {
            room.fetch_add(bytes.len() as u64, Relaxed);
        }
    }
}

impl Shelf {
    pub fn new(ram_bytes: u64, folder: PathBuf) -> Self {
        let (room, space) = (Arc::new(ram_bytes.into()), Arena::new(u64::MAX));
        Self { room, folder, file: None, space, disk_bytes: 0 }
    }

    pub fn put(&mut self, bytes: Box<[u8]>) -> Result<Parcel> {
        let length = bytes.len() as u64;
        if length <= self.room.load(Relaxed) {
            self.room.fetch_sub(length, Relaxed);
            return Ok(Parcel::InRam(bytes, self.room.clone()));
        }
        let slot = self.space.lend(length);
        self.disk_bytes = self.disk_bytes.max(slot.range.end);
        self.at(&slot, |file| file.write_all(&bytes))?;
        Ok(Parcel::OnDisk(slot))
    }

    pub fn get<'a>(&mut self, parcel: &'a Parcel) -> Result<Cow<'a, [u8]>> {
        match parcel {
            Parcel::InRam(bytes, _) => Ok(Cow::Borrowed(bytes)),
            Parcel::OnDisk(slot) => {
                let mut bytes = vec![0; (slot.range.end - slot.range.start) as usize];
                self.at(slot, |file| file.read_exact(&mut bytes))?;
                Ok(bytes.into())
            }
        }
    }

    fn at(&mut self, slot: &Slot, act: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let attempt = || {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in(&self.folder)?),
            };
            file.seek(SeekFrom::Start(slot.range.start))?;
            act(file)
        };
        attempt().map_err(|source| Error::Spill { folder: self.folder.clone(), source })
    }
}
