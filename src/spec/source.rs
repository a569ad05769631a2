//! Reads a [`Spec`] from its source: a file's text, and the overrides that apply to it.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use toml::de::{DeTable, Deserializer};

pub use super::problem::{Checked, Problem};
use super::{Override, Spanned, Spec};
use crate::{Error, Mistake, Place, Result};

const MAX_FILE_BYTES: usize = 4 << 20;

/// All that a scenario is read from.
#[derive(Clone, Debug)]
pub struct Source {
    /// The name that errors give the file. Its stem is the scenario's default name, and `files`
    /// are looked for in its folder.
    pub path: String,
    pub text: String,
    /// They apply in order, so a later one wins.
    pub overrides: Vec<Override>,
}

/// The source that a [`Spec`] was read from. It takes no part in comparing two specs.
#[derive(Clone, Debug)]
pub(super) struct Origin(Arc<Source>);

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A spec that the caller deserialised by other means has no file.
impl Default for Origin {
    fn default() -> Self {
        Self(Arc::new(Source {
            path: "scenario.toml".to_owned(),
            text: String::new(),
            overrides: Vec::new(),
        }))
    }
}

impl Spec {
    /// Reads a scenario file, and applies `overrides` to it in order.
    pub fn read(path: impl AsRef<Path>, overrides: &[Override]) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let text = read_text(path).map_err(|cause| {
            Error::Scenario(Box::new(Mistake {
                message: format!("cannot read {name}: {cause}"),
                place: Place::File(name.clone()),
                cause,
                help: None,
            }))
        })?;
        Self::parse(&text, &name, overrides)
    }

    /// Reads TOML text, and applies `overrides` to it in order. Errors name the text as `path`,
    /// whose stem is also the default name, and whose folder `files` are looked for in.
    ///
    /// It checks each field alone. [`Plan::compile`](crate::Plan::compile) checks the rest.
    pub fn parse(text: &str, path: &str, overrides: &[Override]) -> Result<Self> {
        let source = Source {
            path: path.to_owned(),
            text: text.to_owned(),
            overrides: overrides.to_vec(),
        };
        source.into_spec()
    }

    /// Gives this spec with more overrides, which apply after its earlier ones and after any edits.
    /// [`Override`] has an example.
    pub fn with_overrides(&self, overrides: &[Override]) -> Result<Self> {
        let mut source = self.recorded()?.source().clone();
        source.overrides.extend_from_slice(overrides);
        source.into_spec()
    }

    /// Gives what it was read from, which says nothing of any edits since.
    pub(crate) fn source(&self) -> &Source {
        &self.origin.0
    }
}

impl Source {
    /// Reads the spec that this source describes.
    pub fn into_spec(self) -> Result<Spec> {
        let spec = self.deserialize().map_err(|problem| self.locate(problem))?;
        Ok(Spec {
            origin: Origin(Arc::new(self)),
            ..spec
        })
    }

    /// Overrides apply to the TOML tree, so they may supply or mend what the file alone gets wrong.
    fn deserialize(&self) -> Checked<Spec> {
        let mut root = DeTable::parse(&self.text)?;
        for (index, setting) in self.overrides.iter().enumerate() {
            let span = self.span_of_override(index);
            let blame = |cause| Problem::at(&Spanned::new(span.clone(), ()), cause);
            setting.apply(root.get_mut(), &span).map_err(blame)?;
        }
        Ok(Spec::deserialize(Deserializer::from(root))?)
    }

    /// Spans past the end of the text stand for the overrides, one byte each.
    fn span_of_override(&self, index: usize) -> Range<usize> {
        let start = self.text.len() + 1 + index;
        start..start + 1
    }

    /// Gives the override that `span` stands for, unless the span is in the text.
    pub(super) fn override_at(&self, span: &Range<usize>) -> Option<&Override> {
        let index = span.start.checked_sub(self.span_of_override(0).start)?;
        Some(&self.overrides[index])
    }

    /// Turns a problem in a spec that was read from here into an error that shows its place.
    pub fn locate(&self, problem: Problem) -> Error {
        problem.locate_in(self)
    }

    /// Gives the file's name without its folder or its extension.
    pub fn stem(&self) -> String {
        let stem = Path::new(&self.path).file_stem().unwrap_or_default();
        stem.to_string_lossy().into_owned()
    }
}

/// Reads a file that is small enough to be a scenario, or says why it cannot.
fn read_text(path: &Path) -> Result<String, String> {
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;

    if bytes.len() > MAX_FILE_BYTES {
        return Err("a scenario is limited to 4 MiB".to_owned());
    }
    String::from_utf8(bytes).map_err(|error| format!("{error}; save it as UTF-8"))
}
