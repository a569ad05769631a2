//! Writes a file whole or not at all.
//!
//! The new contents go to a hidden draft beside the file, which takes the file's name once it is
//! complete. So a reader sees all of the old file or all of the new one, and a failure leaves nothing.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// Starts the name of a file that is still being written.
pub(crate) const DRAFT_PREFIX: &str = ".clustersim-";
/// The longest chain of symbolic links that Linux follows.
const MOST_LINKS: usize = 40;
/// The folders in which the system lists a process's open files, as it does for `/dev/stdout`.
const DESCRIPTOR_FOLDERS: [&str; 2] = ["/proc", "/dev/fd"];

/// What to do if there is a file at the path already.
#[derive(Clone, Copy, Debug)]
pub enum IfExists {
    /// Replace it, and keep its permissions.
    Replace,
    /// Leave it, and fail.
    Refuse {
        /// Tells the user what to do about it.
        advice: &'static str,
    },
}

impl IfExists {
    /// Fails if something at `path` is in the way.
    pub(crate) fn check(self, path: &Path) -> Result<()> {
        match self {
            Self::Refuse { advice } if path.symlink_metadata().is_ok() => Err(Error::Refused(
                format!("{} exists; {advice}", path.display()),
            )),
            _ => Ok(()),
        }
    }
}

/// Writes each text to its path. No file is touched until all of them have been written in full.
pub fn write_texts(
    texts: &[(impl AsRef<Path>, impl AsRef<str>)],
    if_exists: IfExists,
) -> Result<()> {
    let mut drafts = Vec::new();
    for (path, text) in texts {
        let path = path.as_ref();
        let draft = Draft::create(path, if_exists)?;
        draft
            .file()
            .write_all(text.as_ref().as_bytes())
            .map_err(Error::writing(path))?;
        drafts.push(draft);
    }
    drafts.into_iter().try_for_each(Draft::commit)
}

/// A file that is being written. If it is dropped before it is committed, it is removed.
pub(crate) struct Draft {
    file: File,
    /// The path as the user gave it, for messages.
    path: PathBuf,
    /// A stream has none, as it is written directly.
    rename: Option<Rename>,
}

/// The step that puts a draft in its place.
struct Rename {
    draft: TempPath,
    target: PathBuf,
    if_exists: IfExists,
}

impl Draft {
    /// Starts the file that `path` names, or that it links to.
    pub fn create(path: &Path, if_exists: IfExists) -> Result<Self> {
        let target = follow_links(path).map_err(Error::writing(path))?;
        if is_stream(&target) {
            let file = File::options()
                .append(true)
                .open(path)
                .map_err(Error::writing(path))?;
            return Ok(Self {
                file,
                path: path.to_owned(),
                rename: None,
            });
        }

        if_exists.check(path)?;
        let (file, draft) = draft_beside(&target).map_err(Error::writing(path))?;
        Ok(Self {
            file,
            path: path.to_owned(),
            rename: Some(Rename {
                draft,
                target,
                if_exists,
            }),
        })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Gives the draft the file's name.
    pub fn commit(self) -> Result<()> {
        let Some(Rename {
            draft,
            target,
            if_exists,
        }) = self.rename
        else {
            return Ok(());
        };
        self.file.sync_all().map_err(Error::writing(&self.path))?;
        drop(self.file);

        let renamed = match if_exists {
            IfExists::Replace => draft.persist(target),
            IfExists::Refuse { .. } => draft.persist_noclobber(target),
        };
        if renamed.is_err() {
            // A file may have appeared while the draft was being written.
            if_exists.check(&self.path)?;
        }
        renamed.map_err(Error::writing(&self.path))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Finds where a chain of symbolic links ends, even if there is no file there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut target = path.to_owned();
    for _ in 0..=MOST_LINKS {
        if !target.is_symlink() || is_descriptor(&target) {
            return Ok(target);
        }
        target = folder_of(&target).join(fs::read_link(&target)?);
    }
    Err(io::Error::other("its symbolic links go round in a circle"))
}

fn is_descriptor(path: &Path) -> bool {
    let Ok(folder) = folder_of(path).canonicalize() else {
        return false;
    };
    DESCRIPTOR_FOLDERS
        .iter()
        .any(|listing| folder.starts_with(listing))
}

/// A pipe, a terminal or a file that the shell has opened. Adding to one loses nothing, and renaming
/// over it would cut off its reader.
fn is_stream(path: &Path) -> bool {
    #[cfg(unix)]
    if let Ok(metadata) = path.metadata() {
        use std::os::unix::fs::FileTypeExt;
        if metadata.file_type().is_fifo() || metadata.file_type().is_char_device() {
            return true;
        }
    }
    is_descriptor(path)
}

fn draft_beside(target: &Path) -> io::Result<(File, TempPath)> {
    let old = match target.metadata() {
        Ok(metadata) => Some(metadata),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    if let Some(old) = &old {
        if !old.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        // A rename would get round the file's write protection.
        File::options().write(true).open(target)?;
    }

    // The library's own files are private, and a new file should follow the user's umask.
    let draft = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .make_in(folder_of(target), |path| File::create_new(path))?;
    if let Some(old) = &old {
        copy_access(old, draft.path())?;
    }
    Ok(draft.into_parts())
}

/// Lets the same people read and write `new` as could the file or folder that it will replace.
pub(crate) fn copy_access(old: &Metadata, new: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, chown};
        // Only a member may set the group, and only root the owner.
        _ = chown(new, None, Some(old.gid()));
        _ = chown(new, Some(old.uid()), None);
    }

    // Some file systems give every file the same permissions, and refuse to be asked for any.
    if new.metadata()?.permissions() == old.permissions() {
        return Ok(());
    }
    fs::set_permissions(new, old.permissions())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_appears_while_the_draft_is_written_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("late.txt");
        let draft = Draft::create(&path, IfExists::Refuse { advice: "move it" }).unwrap();
        fs::write(&path, "mine").unwrap();

        assert!(
            draft
                .commit()
                .unwrap_err()
                .to_string()
                .ends_with("late.txt exists; move it")
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
