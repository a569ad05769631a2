//! The result folder. It is built beside its destination, and swapped in whole.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::TempDir;

use super::Manifest;
use crate::{Error, Result};

pub const SUMMARY: &str = "summary.json";
pub const SUMMARY_CSV: &str = "summary.csv";
pub const QUANTITIES: &str = "quantities.json";
pub const REPORT: &str = "report.html";
pub const MANIFEST: &str = "manifest.json";
pub const TIMELINE: &str = "timeline.parquet";
pub const QUERIES: &str = "queries.parquet";
pub const PARTITIONS: &str = "partitions.parquet";
pub const ROWS: &str = "rows.parquet";
/// What a result may hold, with what file managers leave in any folder that is opened.
const FILES: [&str; 11] = [
    SUMMARY,
    SUMMARY_CSV,
    QUANTITIES,
    REPORT,
    MANIFEST,
    TIMELINE,
    QUERIES,
    PARTITIONS,
    ROWS,
    ".DS_Store",
    "Thumbs.db",
];

/// Dropped unfinished, it leaves nothing behind.
pub struct Folder {
    destination: PathBuf,
    staging: TempDir,
}

impl Folder {
    pub fn stage(path: &Path) -> Result<Self> {
        let refuse = |cause: io::Error| {
            Error::Refused(format!("cannot write results to {}: {cause}", path.display()))
        };
        let destination =
            path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(refuse)?;
        check_replaceable(&destination).map_err(refuse)?;
        let parent = destination.parent().unwrap_or(&destination);
        let staging = fs::create_dir_all(parent)
            .and_then(|()| tempfile::Builder::new().prefix(".clustersim-").tempdir_in(parent));
        Ok(Self { staging: staging.map_err(refuse)?, destination })
    }

    /// The file to write, and the path to name if that fails.
    pub fn create(&self, name: &str) -> Result<(File, PathBuf)> {
        let path = self.destination.join(name);
        Ok((File::create(self.staging.path().join(name)).map_err(Error::writing(&path))?, path))
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let text =
            serde_json::to_string_pretty(value).map_err(Error::writing(&self.destination))?;
        self.write_text(name, &(text + "\n"))
    }

    pub fn write_text(&self, name: &str, text: &str) -> Result<()> {
        let (mut file, path) = self.create(name)?;
        file.write_all(text.as_bytes())
            .and_then(|()| file.sync_all())
            .map_err(Error::writing(&path))
    }

    pub fn publish(self) -> Result<()> {
        // Files may have been put there during the run.
        let swapped = check_replaceable(&self.destination)
            .and_then(|()| swap(self.staging.path(), &self.destination));
        swapped.map_err(Error::writing(&self.destination))
    }
}

fn check_replaceable(folder: &Path) -> io::Result<()> {
    let names: Vec<_> = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => {
            entries?.map(|entry| entry.map(|entry| entry.file_name())).collect::<io::Result<_>>()?
        }
    };
    let manifest = fs::read(folder.join(MANIFEST))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<serde_json::Value>(&bytes).ok());
    let is_result = manifest.is_some_and(|manifest| manifest["generator"] == Manifest::GENERATOR);
    match names.iter().find(|name| !is_result || !FILES.iter().any(|known| name == known)) {
        None => Ok(()),
        Some(name) => Err(io::Error::other(format!(
            "it holds {}, which is not part of a clustersim result; move that, or choose another --out",
            name.display()
        ))),
    }
}

/// Puts `new` at `destination`. Whatever was there ends up removed, or at `new` to be removed.
fn swap(new: &Path, destination: &Path) -> io::Result<()> {
    if !destination.exists() {
        return fs::rename(new, destination);
    }
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, new, CWD, destination, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    // Network file systems cannot exchange, so the earlier result steps aside until the new one is in.
    let earlier = new.with_extension("earlier");
    fs::rename(destination, &earlier)?;
    fs::rename(new, destination).inspect_err(|_| _ = fs::rename(&earlier, destination))?;
    fs::rename(&earlier, new)
}
