//! Keeps packed rows: in RAM up to a limit, and past that in a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use memmap2::MmapMut;

use super::{Arena, Slot};
use crate::engine::Tiers;
use crate::{Error, Result};

pub struct Shelf {
    tiers: Tiers,
    /// Each is opened by its first use. The file has no name, so the system removes it however the
    /// process ends.
    ram: Option<MmapMut>,
    file: Option<File>,
    ram_space: Arena,
    file_space: Arena,
    /// The file's length.
    pub disk_bytes: u64,
}

pub enum Parcel {
    InRam(Slot),
    OnDisk(Slot),
}

fn bytes_of(slot: &Slot) -> Range<usize> {
    slot.range.start as usize..slot.range.end as usize
}

impl Shelf {
    pub fn new(tiers: Tiers) -> Self {
        let (ram_space, file_space) = (Arena::new(u64::MAX), Arena::new(u64::MAX));
        Self { tiers, ram: None, file: None, ram_space, file_space, disk_bytes: 0 }
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<Parcel> {
        let slot = self.ram_space.lend(bytes.len() as u64);
        if slot.range.end <= self.tiers.packed_bytes {
            self.ram()?[bytes_of(&slot)].copy_from_slice(bytes);
            return Ok(Parcel::InRam(slot));
        }
        let slot = self.file_space.lend(bytes.len() as u64);
        self.disk_bytes = self.disk_bytes.max(slot.range.end);
        self.in_file(&slot, |file| file.write_all(bytes))?;
        Ok(Parcel::OnDisk(slot))
    }

    pub fn get(&mut self, parcel: &Parcel) -> Result<Vec<u8>> {
        match parcel {
            Parcel::InRam(slot) => Ok(self.ram()?[bytes_of(slot)].to_vec()),
            Parcel::OnDisk(slot) => {
                let mut bytes = vec![0; bytes_of(slot).len()];
                self.in_file(slot, |file| file.read_exact(&mut bytes))?;
                Ok(bytes)
            }
        }
    }

    fn ram(&mut self) -> Result<&mut MmapMut> {
        Ok(match &mut self.ram {
            Some(ram) => ram,
            none => none.insert(map(self.tiers.packed_bytes)?),
        })
    }

    fn in_file(
        &mut self,
        slot: &Slot,
        act: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<()> {
        let attempt = || {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in(&self.tiers.folder)?),
            };
            file.seek(SeekFrom::Start(slot.range.start))?;
            act(file)
        };
        attempt().map_err(|source| Error::Spill { folder: self.tiers.folder.clone(), source })
    }
}

/// Memory that is taken as it is touched. Huge pages make first touches and scattered writes cheap.
pub fn map(bytes: u64) -> Result<MmapMut> {
    let map =
        MmapMut::map_anon(bytes as usize).map_err(|error| Error::Memory(error.to_string()))?;
    #[cfg(target_os = "linux")]
    map.advise(memmap2::Advice::HugePage).ok();
    Ok(map)
}
