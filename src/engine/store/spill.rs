//! Keeps the packed rows that a backend has no room for: in RAM up to a limit, and past that in a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use memmap2::MmapMut;

use super::{Arena, Slot};
use crate::engine::Tiers;
use crate::{Error, Result};

/// Stores strings of bytes, each until its [`Spilled`] handle is dropped.
pub struct SpillStore {
    tiers: Tiers,
    /// This is mapped on its first use.
    ram: Option<MmapMut>,
    /// This is created on its first use. It has no name, so the system removes it however the process
    /// ends.
    file: Option<File>,
    /// Which bytes of the RAM, and of the file, are in use. Each arena is one endless page.
    ram_space: Arena,
    file_space: Arena,
    /// The file's length.
    pub disk_bytes: u64,
}

/// Where a [`SpillStore`] put a string of bytes. Dropping this frees them.
pub enum Spilled {
    InRam(Slot),
    OnDisk(Slot),
}

impl SpillStore {
    /// Makes an empty store, with the limit on RAM and the folder that `tiers` gives.
    pub fn new(tiers: Tiers) -> Self {
        Self {
            tiers,
            ram: None,
            file: None,
            ram_space: Arena::new(u64::MAX),
            file_space: Arena::new(u64::MAX),
            disk_bytes: 0,
        }
    }

    /// Stores a copy of `bytes`: in RAM if they fit there, and else in the file.
    pub fn put(&mut self, bytes: &[u8]) -> Result<Spilled> {
        let ram_slot = self.ram_space.lend(bytes.len() as u64);
        if ram_slot.range.end <= self.tiers.packed_bytes {
            self.ram()?[byte_range(&ram_slot)].copy_from_slice(bytes);
            return Ok(Spilled::InRam(ram_slot));
        }

        let file_slot = self.file_space.lend(bytes.len() as u64);
        self.disk_bytes = self.disk_bytes.max(file_slot.range.end);
        self.file_at(&file_slot)
            .and_then(|file| file.write_all(bytes))
            .map_err(|source| self.file_error(source))?;
        Ok(Spilled::OnDisk(file_slot))
    }

    /// Whether it was this store that took `spilled`.
    pub fn holds(&self, spilled: &Spilled) -> bool {
        match spilled {
            Spilled::InRam(slot) => slot.is_in(&self.ram_space),
            Spilled::OnDisk(slot) => slot.is_in(&self.file_space),
        }
    }

    /// Reads back what [`Self::put`] stored, which stays in the store.
    pub fn get(&mut self, spilled: &Spilled) -> Result<Vec<u8>> {
        match spilled {
            Spilled::InRam(slot) => Ok(self.ram()?[byte_range(slot)].to_vec()),
            Spilled::OnDisk(slot) => {
                let mut bytes = vec![0; byte_range(slot).len()];
                self.file_at(slot)
                    .and_then(|file| file.read_exact(&mut bytes))
                    .map_err(|source| self.file_error(source))?;
                Ok(bytes)
            }
        }
    }

    /// The store's RAM, which is mapped now if it was not yet.
    fn ram(&mut self) -> Result<&mut MmapMut> {
        match &mut self.ram {
            Some(ram) => Ok(ram),
            unmapped => Ok(unmapped.insert(map_memory(self.tiers.packed_bytes)?)),
        }
    }

    /// The store's file, positioned at the start of `slot`. It is created now if it was not yet.
    fn file_at(&mut self, slot: &Slot) -> io::Result<&mut File> {
        let file = match &mut self.file {
            Some(file) => file,
            missing => missing.insert(tempfile::tempfile_in(&self.tiers.folder)?),
        };
        file.seek(SeekFrom::Start(slot.range.start))?;
        Ok(file)
    }

    fn file_error(&self, source: io::Error) -> Error {
        Error::Spill {
            folder: self.tiers.folder.clone(),
            source,
        }
    }
}

fn byte_range(slot: &Slot) -> Range<usize> {
    slot.range.start as usize..slot.range.end as usize
}

/// Reserves zeroed memory, which the system provides only as it is touched.
pub fn map_memory(bytes: u64) -> Result<MmapMut> {
    let memory =
        MmapMut::map_anon(bytes as usize).map_err(|error| Error::Memory(error.to_string()))?;

    // Huge pages make first touches and scattered writes cheap. Without them it is only slower.
    #[cfg(target_os = "linux")]
    memory.advise(memmap2::Advice::HugePage).ok();
    Ok(memory)
}
