//! What can go wrong, and whose turn it is to act.

use std::fmt;
use std::path::{Path, PathBuf};

/// Why a scenario could not be read, run or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mistake in a scenario, with its place, its cause and a suggestion.
    #[error("{0}")]
    Scenario(Box<Mistake>),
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

/// A mistake in a scenario. It prints as a compiler's error does, with the line that is at fault.
///
/// ```
/// use clustersim::{Error, Place, Scenario};
///
/// let text = "start = 2027-01-01\nedn = '1 day'";
/// let Err(Error::Scenario(mistake)) = Scenario::parse(text, "orders.toml", &[]) else { panic!() };
///
/// assert_eq!(mistake.place, Place::Line { file: "orders.toml".into(), line: 2, column: 1 });
/// assert_eq!(mistake.cause, "unknown field `edn`");
/// assert_eq!(mistake.help.as_deref(), Some("did you mean `end`?"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// Where the mistake is.
    pub place: Place,
    /// What is wrong there.
    pub cause: String,
    /// What to write instead, if anything can be suggested.
    pub help: Option<String>,
    /// The whole message. It is made at once, as it quotes a text that the error outlives.
    pub(crate) message: String,
}

/// Where in a scenario a [`Mistake`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// The file with this path is at fault as a whole.
    File(String),
    /// The fault starts at one character of the file.
    Line {
        /// The file's path.
        file: String,
        /// The line, counted from 1.
        line: usize,
        /// The character in the line, counted from 1.
        column: usize,
    },
    /// The fault is in this override, which is given as it was typed: `path=value`.
    Override(String),
}

impl fmt::Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The status that the command exits with: 2 for bad input or a refused run, 3 for a budget,
    /// 75 for a stop, and 1 for a failure while running.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Scenario(_) | Self::Refused(_) => 2,
            Self::OverBudget(_) => 3,
            Self::Stopped(_) => 75,
            _ => 1,
        }
    }

    /// Makes a function, for `map_err`, that blames a failure on writing `path`.
    pub(crate) fn writing<E: Into<std::io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |source| Self::Write {
            path: path.to_owned(),
            source: source.into(),
        }
    }
}

/// A name is suggested only if its closeness to what was typed, from 0 to 1, is above this.
const CLOSE_ENOUGH: f64 = 0.75;
/// The least closeness of a name that is one wrong, missing, extra or swapped letter away.
const ONE_SLIP: f64 = 0.9;
/// Only this many characters of a mistyped name are compared, which bounds the time that it takes.
const LONGEST_COMPARED: usize = 64;

/// Gives "did you mean …?" for the known name closest to a mistyped one, if any is close.
pub(crate) fn did_you_mean<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let typed: String = typed
        .to_lowercase()
        .chars()
        .take(LONGEST_COMPARED)
        .collect();
    let closeness = |name: &str| {
        let is_one_slip = strsim::osa_distance(&typed, name) == 1 && name.len() > 2;
        strsim::jaro(&typed, name).max(if is_one_slip { ONE_SLIP } else { 0.0 })
    };

    let scored = known
        .into_iter()
        .map(|name| (closeness(&name.to_lowercase()), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > CLOSE_ENOUGH).then(|| format!("did you mean `{name}`?"))
}
