//! The result folder. It is built beside its destination, and swapped in whole.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Manifest;
use super::parquet::starts_with_columns;
use crate::base::files::copy_access;
use crate::checkpoint::FrameReader;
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
/// The columns that come before the scenario's in [`ROWS`].
const ROW_LABELS: [&str; 3] = ["layout", "partition", "row_id"];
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

/// In the workspace: its lock, the new result, an earlier one on its way out, and the next checkpoint.
const LOCK: &str = "lock";
const NEW: &str = "new";
const EARLIER: &str = "earlier";
const DRAFT: &str = "checkpoint";

/// Dropped unfinished, it leaves nothing behind but a checkpoint. What a killed run leaves is cleared
/// by the next.
pub struct Folder {
    destination: PathBuf,
    workspace: PathBuf,
    lock: Option<File>,
}

impl Drop for Folder {
    fn drop(&mut self) {
        // The lock goes last, since another run may start as soon as it has.
        _ = self
            .clear()
            .and_then(|()| fs::remove_file(self.workspace.join(LOCK)));
        // NFS keeps a file in its folder for as long as it is open.
        drop(self.lock.take());
        _ = fs::remove_dir(&self.workspace);
    }
}

impl Folder {
    pub fn stage(path: &Path) -> Result<Self> {
        let refuse = |cause: io::Error| {
            Error::Refused(format!(
                "cannot write results to {}: {cause}",
                path.display()
            ))
        };
        let destination = path
            .canonicalize()
            .or_else(|_| std::path::absolute(path))
            .map_err(refuse)?;
        check_replaceable(&destination).map_err(refuse)?;
        let workspace = beside(&destination, ".", ".clustersim");
        let folder = Self {
            lock: Some(lock(&workspace).map_err(refuse)?),
            workspace,
            destination,
        };
        folder
            .clear()
            .and_then(|()| fs::create_dir(folder.workspace.join(NEW)))
            .map_err(refuse)?;
        Ok(folder)
    }

    fn clear(&self) -> io::Result<()> {
        let earlier = self.workspace.join(EARLIER);
        if earlier.exists() && !self.destination.exists() {
            fs::rename(&earlier, &self.destination)?;
        }
        unless_missing(fs::remove_file(self.workspace.join(DRAFT)))?;
        [EARLIER, NEW]
            .into_iter()
            .try_for_each(|name| unless_missing(fs::remove_dir_all(self.workspace.join(name))))
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        self.destination.join(name)
    }

    /// It lies beside the result, and not in it.
    pub fn checkpoint(&self) -> PathBuf {
        beside(&self.destination, "", ".checkpoint")
    }

    /// The checkpoint is replaced only once `write` has made a whole new one.
    pub fn replace_checkpoint(&self, write: impl FnOnce(File) -> Result<()>) -> Result<()> {
        let path = self.checkpoint();
        // A file may have been put there during the run.
        if path.symlink_metadata().is_ok() && !is_checkpoint(&path) {
            return Err(Error::writing(&path)(io::Error::other(
                "another file has taken its name",
            )));
        }

        // The draft can take gigabytes, so it lies where the next run clears what a killed one left.
        let draft = self.workspace.join(DRAFT);
        let written = File::create(&draft)
            .map_err(Error::writing(&path))
            .and_then(write);
        written.inspect_err(|_| _ = fs::remove_file(&draft))?;
        fs::rename(&draft, &path).map_err(Error::writing(&path))?;
        sync_folder(path.parent());
        Ok(())
    }

    /// As [`Self::create`], but the file has no name, and is gone once it is closed.
    pub fn scratch(&self, name: &str) -> Result<(File, PathBuf)> {
        let (file, path) = (
            tempfile::tempfile_in(self.workspace.join(NEW)),
            self.path_of(name),
        );
        Ok((file.map_err(Error::writing(&path))?, path))
    }

    /// The file to write, and the path to name if that fails.
    pub fn create(&self, name: &str) -> Result<(File, PathBuf)> {
        let (file, path) = (
            File::create(self.workspace.join(NEW).join(name)),
            self.path_of(name),
        );
        Ok((file.map_err(Error::writing(&path))?, path))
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
        let new = self.workspace.join(NEW);
        sync_folder(Some(&new));
        // Files may have been put there during the run.
        check_replaceable(&self.destination)
            .and_then(|()| keep_access(&self.destination, &new))
            .and_then(|()| swap(&new, &self.destination))
            .map_err(Error::writing(&self.destination))?;
        sync_folder(self.destination.parent());

        let checkpoint = self.checkpoint();
        if is_checkpoint(&checkpoint) {
            unless_missing(fs::remove_file(&checkpoint)).map_err(Error::writing(&checkpoint))?;
        }
        Ok(())
    }
}

/// The checkpoints of every release start with a frame that carries its own hash.
pub fn is_checkpoint(path: &Path) -> bool {
    path.is_file() && FrameReader::open(path).is_ok_and(|mut frames| frames.get().is_ok())
}

/// A result that was private stays so when it is replaced.
fn keep_access(earlier: &Path, new: &Path) -> io::Result<()> {
    let Ok(folder) = earlier.metadata() else {
        return Ok(());
    };
    for entry in fs::read_dir(new)? {
        let entry = entry?;
        if let Ok(file) = earlier.join(entry.file_name()).metadata() {
            copy_access(&file, &entry.path())?;
        }
    }

    // Neither a write-protected folder nor its replacement could be moved or cleared.
    if folder.permissions().readonly() {
        return Err(ErrorKind::PermissionDenied.into());
    }
    copy_access(&folder, new)
}

fn beside(path: &Path, prefix: &str, suffix: &str) -> PathBuf {
    let name = [
        prefix.as_ref(),
        path.file_name().unwrap_or_default(),
        suffix.as_ref(),
    ];
    path.with_file_name(OsString::from_iter(name))
}

pub fn unless_missing(removed: io::Result<()>) -> io::Result<()> {
    removed.or_else(|error| {
        if error.kind() == ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}

/// Makes renames outlast a power cut, on the systems that can.
fn sync_folder(folder: Option<&Path>) {
    _ = folder.map(|folder| File::open(folder).and_then(|folder| folder.sync_all()));
}

/// The system frees a lock however its process ends. Where there are no locks, none is taken.
fn lock(workspace: &Path) -> io::Result<File> {
    fs::create_dir_all(workspace)?;
    let path = workspace.join(LOCK);
    let file = File::options()
        .create(true)
        .write(true)
        .truncate(false)
        .open(&path)?;
    // A run that has just ended removes its lock before it lets go of it.
    match matches!(file.try_lock(), Err(TryLockError::WouldBlock)) || !path.exists() {
        true => Err(io::Error::other("another run is writing there")),
        false => Ok(file),
    }
}

/// Fails unless the folder is missing, is empty, or holds a result and nothing else.
fn check_replaceable(folder: &Path) -> io::Result<()> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    let is_result = fs::read(folder.join(MANIFEST))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<serde_json::Value>(&bytes).ok())
        .is_some_and(|manifest| manifest["generator"] == Manifest::GENERATOR);

    for entry in entries {
        let entry = entry?;
        if !is_result || !is_result_file(&entry)? {
            return Err(io::Error::other(format!(
                "it holds {}, which is not part of a clustersim result; move that, or choose another --out",
                entry.file_name().display()
            )));
        }
    }
    Ok(())
}

fn is_result_file(entry: &fs::DirEntry) -> io::Result<bool> {
    let name = entry.file_name();
    if !entry.file_type()?.is_file() {
        return Ok(false);
    }
    // Most results have no file of this name, so one that is there may well be the user's.
    if name == ROWS {
        return Ok(starts_with_columns(&entry.path(), &ROW_LABELS));
    }
    Ok(FILES.iter().any(|known| name == *known))
}

/// Puts `new` at `destination`. Whatever was there ends up in the workspace, to be cleared.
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
    let earlier = new.with_file_name(EARLIER);
    fs::rename(destination, earlier)?;
    fs::rename(new, destination)
}
