//! The files in a sweep's folder. The user may keep others there, so a sweep replaces or removes a
//! file only if both its name and its contents are a sweep's.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::{Axis, PLAN, Sweep, SweepPlan, VERSION, plot};
use crate::base::files::{self, DRAFT_PREFIX, IfExists};
use crate::output::results::folder::unless_missing;
use crate::{Error, Result};

const PLOT_SUFFIX: &str = ".svg";

impl Sweep {
    /// Makes the folder and puts the plan in it, unless it is in use for something else. If another
    /// release planned the sweep that was there, it gives a note for the user.
    pub(super) fn save(&self) -> Result<Option<String>> {
        let saved = self.claim_folder().map_err(|cause| {
            Error::Refused(format!(
                "cannot write a sweep to {}: {cause}",
                self.folder.display()
            ))
        })?;
        if saved.as_ref() == Some(&self.plan) {
            return Ok(None);
        }

        // The plots of an earlier grid would pass for this one's, and only its plan names them.
        if let Some(saved) = &saved {
            let is_dropped = |old: &&Axis| self.plan.axes.iter().all(|new| new.path != old.path);
            self.remove_plots(saved.axes.iter().filter(is_dropped), &[])?;
        }
        self.write_text(PLAN, &format!("{:#}\n", serde_json::json!(self.plan)))?;

        let other_release = saved
            .map(|saved| saved.version)
            .filter(|version| version != VERSION);
        Ok(other_release.map(|version| {
            format!(
                "note: clustersim {version} began this sweep, and results of two releases cannot \
                 share a table, so every simulation runs anew. The old ones stay in runs/"
            )
        }))
    }

    /// Gives the plan that the folder holds, unless it is new or empty.
    fn claim_folder(&self) -> io::Result<Option<SweepPlan>> {
        fs::create_dir_all(&self.folder)?;
        // Another shard may be writing the plan, so the folder is listed before the plan is read.
        let is_empty = fs::read_dir(&self.folder)?.flatten().all(|entry| {
            entry
                .file_name()
                .to_string_lossy()
                .starts_with(DRAFT_PREFIX)
        });

        let saved = SweepPlan::read(&self.folder).ok();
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

    /// Lets `fill` write a file. It is also given the path to name if that fails.
    pub(super) fn write(
        &self,
        name: &str,
        fill: impl FnOnce(File, &Path) -> Result<()>,
    ) -> Result<()> {
        let path = self.folder.join(name);
        let draft = files::Draft::create(&path, IfExists::Replace)?;
        fill(
            draft.file().try_clone().map_err(Error::writing(&path))?,
            &path,
        )?;
        draft.commit()
    }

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
            let is_users = path.symlink_metadata().is_ok() && !is_plot(&path);
            if !is_users && !taken.contains(&name) {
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
        for entry in fs::read_dir(&self.folder)
            .map_err(Error::writing(&self.folder))?
            .flatten()
        {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = entry.path();
            let has_plot_name = stems.iter().any(|stem| is_named_after(&name, stem));
            if has_plot_name && !kept.contains(&name) && !path.is_symlink() && is_plot(&path) {
                unless_missing(fs::remove_file(&path)).map_err(Error::writing(&path))?;
            }
        }
        Ok(())
    }
}

fn plot_stem(axis: &Axis) -> String {
    let is_unsafe = |letter: char| !letter.is_alphanumeric() && !"._".contains(letter);
    format!("by-{:.100}", axis.path.replace(is_unsafe, "-"))
}

fn is_named_after(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem)
        .is_some_and(|rest| rest.trim_start_matches('-') == PLOT_SUFFIX)
}

fn is_plot(path: &Path) -> bool {
    path.is_file() && fs::read_to_string(path).is_ok_and(|svg| svg.contains(plot::CAPTION))
}
