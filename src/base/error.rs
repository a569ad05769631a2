//! What can go wrong, and whose turn it is to act.

use std::path::{Path, PathBuf};

/// Why a scenario could not be read, run or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mistake in a scenario, with its line, its cause and a suggestion.
    #[error("{0}")]
    Scenario(String),
    /// The run was refused before it started.
    #[error("{0}")]
    Refused(String),
    /// The GPU failed or was lost.
    #[error("the GPU failed: {0}; run again with --resume, perhaps on --device cpu")]
    Device(String),
    /// The system gave less memory than the budget.
    #[error("out of memory: {0}; give a lower --memory, so that rows are spilled sooner")]
    Memory(String),
    /// Rows could not be moved to disk, or back.
    #[error("cannot spill rows to {}: {source}; choose another --spill-dir", folder.display())]
    Spill {
        /// Where the spill file is.
        folder: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// A result could not be written.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// The run finished, and a layout exceeds a budget.
    #[error("a budget was exceeded:\n  {}", .0.join("\n  "))]
    OverBudget(Vec<String>),
    /// The run was cancelled through its [`Progress`](crate::Progress).
    #[error("interrupted; no result was written")]
    Interrupted,
    /// The run or the sweep was stopped, and can be taken up again. This says how.
    #[error("{0}")]
    Stopped(String),
    /// Some points of a sweep have no result, or Slurm did not take its jobs.
    #[error("{0}")]
    Sweep(String),
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// 2 for bad input or a refused run, 3 for a budget, 75 for a stop, 1 for a failure while running.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Scenario(_) | Self::Refused(_) => 2,
            Self::OverBudget(_) => 3,
            Self::Stopped(_) => 75,
            _ => 1,
        }
    }

    pub(crate) fn writing<E: Into<std::io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |source| Self::Write {
            path: path.to_owned(),
            source: source.into(),
        }
    }
}

/// "did you mean …?" for the known name closest to a mistyped one, if any is close.
pub(crate) fn did_you_mean<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let typed: String = typed.to_lowercase().chars().take(64).collect();
    let closeness = |name: &str| {
        let one_slip = strsim::osa_distance(&typed, name) == 1 && name.len() > 2;
        strsim::jaro(&typed, name).max(if one_slip { 0.9 } else { 0.0 })
    };
    let scored = known
        .into_iter()
        .map(|name| (closeness(&name.to_lowercase()), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.75).then(|| format!("did you mean `{name}`?"))
}
