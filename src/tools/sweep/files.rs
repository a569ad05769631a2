//! The files in a sweep's folder. The user may keep others there, so a sweep replaces or removes a
//! file only if both its name and its contents are a sweep's.

use std::fs::{self, DirEntry, File};
use std::io;
use std::path::Path;

use super::definition::{DEFINITION_FILE, Definition};
use super::{Axis, Sweep, THIS_RELEASE, plot};
use crate::base::files::{self, DRAFT_PREFIX, IfExists};
use crate::output::results::folder::unless_missing;
use crate::{Error, Result};

const PLOT_SUFFIX: &str = ".svg";
/// The most letters of a setting's path that go into the name of its plot.
const MAX_PATH_LETTERS: usize = 100;

impl Sweep {
    /// Makes the folder and puts the sweep's definition in it, unless it is in use for something
    /// else. If another release began the sweep that was there, it gives a note for the user.
    pub(super) fn save(&self) -> Result<Option<String>> {
        let saved = self.claim_folder().map_err(|cause| {
            Error::Refused(format!(
                "cannot write a sweep to {}: {cause}",
                self.folder.display()
            ))
        })?;
        if saved.as_ref() == Some(&self.definition) {
            return Ok(None);
        }

        // The plots of an earlier grid would pass for this one's, and only its definition names them.
        if let Some(saved) = &saved {
            let axes = &self.definition.axes;
            let is_dropped = |old: &&Axis| axes.iter().all(|new| new.path != old.path);
            self.remove_plots(saved.axes.iter().filter(is_dropped), &[])?;
        }
        self.write_text(DEFINITION_FILE, &self.definition.to_json())?;

        match saved {
            Some(Definition { version, .. }) if version != THIS_RELEASE => Ok(Some(format!(
                "note: clustersim {version} began this sweep, and results of two releases cannot \
                 share a table, so every simulation runs anew. The old ones stay in runs/"
            ))),
            _ => Ok(None),
        }
    }

    /// Makes the folder if need be, and gives the definition that it holds, or `None` if it is
    /// empty. Fails if it holds files but no definition.
    fn claim_folder(&self) -> io::Result<Option<Definition>> {
        fs::create_dir_all(&self.folder)?;

        // Another shard may be writing the definition, so the folder is listed before that is read.
        let is_empty = fs::read_dir(&self.folder)?.flatten().all(is_draft);
        let saved = Definition::read(&self.folder).ok();

        if saved.is_none() && !is_empty {
            return Err(io::Error::other(
                "it holds other files; choose another --out",
            ));
        }
        Ok(saved)
    }

    /// Fails if there is a file of this name that no sweep wrote.
    pub(super) fn check_replaceable(
        &self,
        name: &str,
        is_from_sweep: impl FnOnce(&Path) -> bool,
    ) -> Result<()> {
        let path = self.folder.join(name);
        if path.exists() && !is_from_sweep(&path) {
            return Err(Error::Refused(format!(
                "{} is in the way, and is not as a sweep writes it; move it, and try again",
                path.display()
            )));
        }
        Ok(())
    }

    /// Lets `fill` write a file, which replaces the old one only once it is whole. `fill` is also
    /// given the path to name in its errors.
    pub(super) fn write_with(
        &self,
        name: &str,
        fill: impl FnOnce(File, &Path) -> Result<()>,
    ) -> Result<()> {
        let path = self.folder.join(name);
        let draft = files::Draft::create(&path, IfExists::Replace)?;
        let file = draft.file().try_clone().map_err(Error::writing(&path))?;
        fill(file, &path)?;
        draft.commit()
    }

    /// Writes or replaces a text file, and makes the folder that it lies in.
    pub(super) fn write_text(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent).map_err(Error::writing(parent))?;
        }
        files::write_texts(&[(path, text)], IfExists::Replace)
    }

    /// Names the plot of an axis. It gets dashes until the name is neither `taken` nor the user's.
    pub(super) fn plot_name(&self, axis: &Axis, taken: &[String]) -> String {
        let mut stem = plot_stem(axis);
        loop {
            let name = format!("{stem}{PLOT_SUFFIX}");
            let path = self.folder.join(&name);
            let belongs_to_user = path.symlink_metadata().is_ok() && !is_plot(&path);
            if !belongs_to_user && !taken.contains(&name) {
                return name;
            }
            stem.push('-');
        }
    }

    /// Removes the plots that a sweep drew of these axes, but for those that are `kept`.
    pub(super) fn remove_plots<'a>(
        &self,
        axes: impl IntoIterator<Item = &'a Axis>,
        kept: &[String],
    ) -> Result<()> {
        let stems: Vec<String> = axes.into_iter().map(plot_stem).collect();
        let entries = fs::read_dir(&self.folder).map_err(Error::writing(&self.folder))?;

        for entry in entries.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = entry.path();
            let has_plot_name = stems.iter().any(|stem| is_plot_name(&name, stem));
            if has_plot_name && !kept.contains(&name) && !path.is_symlink() && is_plot(&path) {
                unless_missing(fs::remove_file(&path)).map_err(Error::writing(&path))?;
            }
        }
        Ok(())
    }
}

/// Whether a folder's entry is a file that is still being written.
fn is_draft(entry: DirEntry) -> bool {
    let name = entry.file_name();
    name.to_string_lossy().starts_with(DRAFT_PREFIX)
}

/// The name of an axis's plot, before any dashes and the suffix are added.
fn plot_stem(axis: &Axis) -> String {
    let is_unsafe = |letter: char| !letter.is_alphanumeric() && !"._".contains(letter);
    let safe_path = axis.path.replace(is_unsafe, "-");
    format!("by-{safe_path:.MAX_PATH_LETTERS$}")
}

/// Whether [`Sweep::plot_name`] could have made `name` from `stem`.
fn is_plot_name(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem)
        .is_some_and(|rest| rest.trim_start_matches('-') == PLOT_SUFFIX)
}

/// Whether a file holds a plot that a sweep drew.
fn is_plot(path: &Path) -> bool {
    path.is_file() && fs::read_to_string(path).is_ok_and(|svg| svg.contains(plot::CAPTION))
}
