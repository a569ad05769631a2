//! The result folder. It is built beside its destination, and swapped in whole.
//!
//! The building is done in a *workspace*: a hidden folder that one run at a time holds a lock on.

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
pub const ROW_LABELS: [&str; 3] = ["layout", "partition", "row_id"];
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

/// The workspace's lock file.
const LOCK: &str = "lock";
/// The workspace's folder for the result that is being written.
const NEW: &str = "new";
/// The workspace's folder for the result that is being replaced, on its way out.
const EARLIER: &str = "earlier";
/// The workspace's file for the checkpoint that is being written.
const DRAFT: &str = "checkpoint";

/// A result folder that is being written. Nothing shows at its destination until it is published.
///
/// Dropped unfinished, it leaves nothing behind but a checkpoint. What a killed run leaves is cleared
/// by the next.
pub struct Folder {
    destination: PathBuf,
    workspace: PathBuf,
    /// The locked file. It is `None` only while the folder is being dropped.
    lock: Option<File>,
}

impl Drop for Folder {
    fn drop(&mut self) {
        // The lock goes last, since another run may start as soon as it has.
        if self.clear().is_ok() {
            _ = fs::remove_file(self.workspace.join(LOCK));
        }

        // NFS keeps a file in its folder for as long as it is open.
        drop(self.lock.take());
        _ = fs::remove_dir(&self.workspace);
    }
}

impl Folder {
    /// Starts a result for `path`. It is refused if another run is writing there, or if anything but
    /// an earlier result is in the way.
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
        folder.clear().map_err(refuse)?;
        fs::create_dir(folder.workspace.join(NEW)).map_err(refuse)?;
        Ok(folder)
    }

    /// Empties the workspace of all but its lock.
    fn clear(&self) -> io::Result<()> {
        // A swap that was cut short has left the only whole result here, so that goes back.
        let earlier = self.workspace.join(EARLIER);
        if earlier.exists() && !self.destination.exists() {
            fs::rename(&earlier, &self.destination)?;
        }

        unless_missing(fs::remove_file(self.workspace.join(DRAFT)))?;
        unless_missing(fs::remove_dir_all(earlier))?;
        unless_missing(fs::remove_dir_all(self.workspace.join(NEW)))
    }

    /// The path that one of the result's files will have once it is published.
    pub fn path_of(&self, name: &str) -> PathBuf {
        self.destination.join(name)
    }

    /// The path of the run's checkpoint, which lies beside the result and not in it.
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
        if written.is_err() {
            _ = fs::remove_file(&draft);
            return written;
        }

        fs::rename(&draft, &path).map_err(Error::writing(&path))?;
        sync_folder(path.parent());
        Ok(())
    }

    /// Does as [`Self::create`], but the file has no name, and is gone once it is closed.
    pub fn scratch(&self, name: &str) -> Result<(File, PathBuf)> {
        let path = self.path_of(name);
        let file =
            tempfile::tempfile_in(self.workspace.join(NEW)).map_err(Error::writing(&path))?;
        Ok((file, path))
    }

    /// Makes one of the result's files. Gives it with the path to name if writing to it fails.
    pub fn create(&self, name: &str) -> Result<(File, PathBuf)> {
        let path = self.path_of(name);
        let file =
            File::create(self.workspace.join(NEW).join(name)).map_err(Error::writing(&path))?;
        Ok((file, path))
    }

    /// Writes one of the result's files as indented JSON.
    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let text =
            serde_json::to_string_pretty(value).map_err(Error::writing(&self.destination))?;
        self.write_text(name, &(text + "\n"))
    }

    /// Writes one of the result's files, and waits until it is on the disk.
    pub fn write_text(&self, name: &str, text: &str) -> Result<()> {
        let (mut file, path) = self.create(name)?;
        file.write_all(text.as_bytes())
            .and_then(|()| file.sync_all())
            .map_err(Error::writing(&path))
    }

    /// Puts the result at its destination, in place of any earlier one, and removes the checkpoint.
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

/// Whether this file is a checkpoint. Those of every release start with a frame that carries its own hash.
pub fn is_checkpoint(path: &Path) -> bool {
    path.is_file() && FrameReader::open(path).is_ok_and(|mut frames| frames.get().is_ok())
}

/// Gives the new result the owners and permissions of the earlier one, so that a result that was
/// private stays so when it is replaced.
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

/// Gives a path in the same folder, whose name is this one's between a prefix and a suffix.
fn beside(path: &Path, prefix: &str, suffix: &str) -> PathBuf {
    let name = [
        prefix.as_ref(),
        path.file_name().unwrap_or_default(),
        suffix.as_ref(),
    ];
    path.with_file_name(OsString::from_iter(name))
}

/// Counts a removal as done if there was nothing to remove.
pub fn unless_missing(removed: io::Result<()>) -> io::Result<()> {
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Makes the renames in a folder outlast a power cut, on the systems that can.
fn sync_folder(folder: Option<&Path>) {
    if let Some(folder) = folder
        && let Ok(opened) = File::open(folder)
    {
        _ = opened.sync_all();
    }
}

/// Makes the workspace and locks it, or fails if another run has it. The system frees a lock however
/// its process ends. Where there are no locks, none is taken.
fn lock(workspace: &Path) -> io::Result<File> {
    fs::create_dir_all(workspace)?;
    let path = workspace.join(LOCK);
    let file = File::options()
        .create(true)
        .write(true)
        .truncate(false)
        .open(&path)?;

    let is_held = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    // A run that has just ended removes its lock before it lets go of it.
    if is_held || !path.exists() {
        return Err(io::Error::other("another run is writing there"));
    }
    Ok(file)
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

/// Whether an entry of a result folder is one that a run may have left there.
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
