//! The ways to make a first [`Plan`]. They are here, above the plan's own layer, because they choose
//! the format whose rules it is compiled under.

use std::path::Path;

use super::snowflake::rules::SnowflakeRules;
use crate::Result;
use crate::plan::{Plan, Replayed};
use crate::spec::{Override, Spec};

impl Plan {
    /// Reads a file and compiles it. Each override is `path=value`, as `--set` takes it.
    pub fn read(path: impl AsRef<Path>, overrides: &[String]) -> Result<Self> {
        let spec = Spec::read(path, &Override::parse_all(overrides)?)?;
        Self::new(spec, &SnowflakeRules, None)
    }

    /// Reads TOML text and compiles it. Errors name it as `path`, whose stem is also the default
    /// name, and whose folder `files` are looked for in.
    pub fn parse(text: &str, path: &str, overrides: &[String]) -> Result<Self> {
        let spec = Spec::parse(text, path, &Override::parse_all(overrides)?)?;
        Self::new(spec, &SnowflakeRules, None)
    }

    /// Checks a spec and compiles it.
    ///
    /// Any edits since it was read become overrides of its file. An error in an edited field names
    /// that override, and a result records it. Edits that no override can say, such as removing
    /// `[existing]`, are recorded as a whole new file with `-edited` in its name.
    pub fn compile(spec: Spec) -> Result<Self> {
        Self::new(spec.recorded()?, &SnowflakeRules, None)
    }

    /// Compiles the text that a result has stored. With the result's record of the files that it
    /// `replayed`, the plan reads no file, and can be priced but not run.
    pub(crate) fn remembered(
        text: &str,
        path: &str,
        overrides: &[Override],
        replayed: Option<Replayed>,
    ) -> Result<Self> {
        let spec = Spec::parse(text, path, overrides)?;
        Self::new(spec, &SnowflakeRules, replayed)
    }
}
