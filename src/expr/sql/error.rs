//! The error that reading or compiling SQL can give.

use crate::base::error::did_you_mean;

/// A mistake in an expression.
#[derive(Clone, Debug, PartialEq)]
pub struct SqlError {
    /// What is wrong.
    pub cause: String,
    /// What the user could try instead.
    pub help: Option<String>,
    /// The word of the expression to point at.
    pub near: Option<String>,
}

pub type Result<T> = std::result::Result<T, SqlError>;

impl SqlError {
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            help: None,
            near: None,
        }
    }

    /// Sets the advice, replacing any that the error had.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Points the error at `word`, unless a part deeper in the expression has pointed it already.
    pub fn near(self, word: &str) -> Self {
        Self {
            near: self.near.or_else(|| Some(word.to_owned())),
            ..self
        }
    }

    /// Says that `name` is no `kind` of thing, such as a column, that exists. The advice is a
    /// similar name among those `known`, or else `otherwise`.
    pub fn unknown<'a>(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
        otherwise: &str,
    ) -> Self {
        let help = did_you_mean(name, known).unwrap_or_else(|| otherwise.to_owned());
        Self::new(format!("unknown {kind} `{name}`"))
            .help(help)
            .near(name)
    }
}

/// Fails with `rule` as the cause, unless the rule `holds`.
pub(super) fn require(holds: bool, rule: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(SqlError::new(rule))
    }
}
