//! Reads a scenario file, checks it, and compiles its SQL.

mod arrivals;
mod columns;
mod compile;
#[cfg(test)]
mod fuzz;
mod keys;
mod layouts;
mod loading;
mod params;
mod queries;
mod record;
mod replay;
mod row_state;
mod sample;
mod schedule;
mod statements;
mod storage;
mod variants;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

pub(crate) use arrivals::Load;
pub(crate) use columns::Column;
pub(crate) use keys::Key;
pub(crate) use layouts::{CLONE_DAYS, Layout, Write};
pub(crate) use loading::{MINIMUM_SECONDS, staging_seconds};
pub(crate) use params::{Params, uniforms};
pub(crate) use queries::{Lookup, Query, View};
pub(crate) use record::{Extent, ROWS_INPUT, Schema, Tracked};
pub use replay::Replayed;
pub(crate) use sample::{Sample, TOLERANCE};
pub(crate) use schedule::{Cadence, Clock, Schedule};
pub(crate) use statements::{Effect, Reach, Statement};
pub(crate) use storage::Storage;
pub use variants::Variant;

use self::compile::Context;
use self::replay::Shelf;
use crate::Progress;
use crate::base::error::did_you_mean;
use crate::engine::write::unsorted_count;
use crate::engine::{RowFormat, Setup, Tiers};
use crate::expr::program::{Node, Program};
use crate::spec::Spec;
use crate::spec::source::Source;
use crate::{Error, Result};

const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_ROWS: u64 = 10_000_000_000_000;
const MAX_PARTITIONS: u64 = 50_000_000;
const MAX_EVENTS: u64 = 20_000_000;

fn too_many_rows() -> &'static str {
    "a scenario is limited to 10^13 rows"
}

fn too_many_events() -> &'static str {
    "a scenario is limited to 20 million scheduled events"
}

/// A checked and compiled scenario, ready to [`run`](crate::run).
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) source: Source,
    /// As read, with overrides and defaults filled in.
    pub(crate) spec: Spec,
    /// The Parquet files that it has read.
    shelf: Shelf,
    pub(crate) clock: Clock,
    pub(crate) storage: Storage,
    pub(crate) program: Arc<Program>,
    pub(crate) format: RowFormat,
    /// The bits of a stored row that are in use.
    pub(crate) row_bits: u64,
    /// Rows and capacities are those of this sample, and the bytes of a row make up for it.
    pub(crate) sample: Sample,
    /// What it is a sample of.
    whole: Option<Arc<Self>>,
    /// Whether it only checks another run, and so is never too sparse.
    pub(crate) is_trial: bool,
    /// The order of an unsorted write.
    by_id: Vec<Node>,
    pub(crate) columns: IndexMap<String, Column>,
    /// The files that it replays, if any.
    pub(crate) replayed: Option<Replayed>,
    pub(crate) schema: Schema,
    pub(crate) feeds: Vec<Schedule>,
    /// The existing table, if it has rows, and then every load.
    pub(crate) loads: Vec<Load>,
    /// The order of the existing table.
    pub(crate) sorted_by: Option<Key>,
    /// The key that the existing table is clustered by, and paid for.
    pub(crate) paid_key: Option<Key>,
    pub(crate) filtered_columns: BTreeSet<String>,
    /// Deletes, and then updates.
    pub(crate) statements: Vec<Statement>,
    pub(crate) views: Vec<View>,
    pub(crate) queries: Vec<Query>,
    pub(crate) layouts: Vec<Layout>,
    pruned_by: BTreeSet<String>,
    filter_warnings: Vec<String>,
}

impl Plan {
    /// Reads a file. Each override is `path=value`, as `--set` takes it.
    pub fn read(path: impl AsRef<Path>, overrides: &[String]) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::Scenario(format!("cannot read {}: {cause}", path.display()))
        };
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        if read.map_err(|error| refuse(&error))? > MAX_FILE_BYTES {
            return Err(refuse(&"a scenario is limited to 4 MiB"));
        }
        let text = String::from_utf8(bytes)
            .map_err(|error| refuse(&format!("{error}; save it as UTF-8")))?;
        Self::parse(&text, &path.display().to_string(), overrides)
    }

    /// Reads TOML text. Errors name it as `path`, whose stem is also the default name, and
    /// whose folder `files` are looked for in.
    pub fn parse(text: &str, path: &str, overrides: &[String]) -> Result<Self> {
        Self::remembered(text, path, overrides, None)
    }

    /// With what a stored result says of the files that it `replayed`, it can be priced but not run.
    pub(crate) fn remembered(
        text: &str,
        path: &str,
        overrides: &[String],
        replayed: Option<Replayed>,
    ) -> Result<Self> {
        let (path, text, overrides) = (path.to_owned(), text.to_owned(), overrides.to_vec());
        let shelf = replayed.map(Shelf::Remembered).unwrap_or_default();
        Self::from_source(
            Source {
                path,
                text,
                overrides,
            },
            shelf,
        )
    }

    /// Another text in this one's place, which shares whatever files it has read.
    pub(crate) fn rewritten(&self, text: String, overrides: Vec<String>) -> Result<Self> {
        Self::from_source(
            Source {
                text,
                overrides,
                ..self.source.clone()
            },
            self.shelf.clone(),
        )
    }

    fn from_source(source: Source, shelf: Shelf) -> Result<Self> {
        source
            .parse()
            .and_then(|file| compile::compile(source.clone(), file, shelf, Sample::ALL))
            .map_err(|problem| source.render(problem))
    }

    fn recompiled(&self, seed: i64, sample: Sample) -> Result<Self> {
        let source = &self.source;
        let compiled = source.parse().and_then(|file| {
            compile::compile(
                source.clone(),
                Spec { seed, ..file },
                self.shelf.clone(),
                sample,
            )
        });
        let names: Vec<String> = self
            .layouts
            .iter()
            .map(|layout| layout.name.clone())
            .collect();
        compiled
            .map_err(|problem| source.render(problem))?
            .only(&names)
    }

    /// The name that results carry.
    pub fn name(&self) -> &str {
        self.spec.name.as_ref().map_or("", |name| &name.0)
    }

    /// The existing rows and those of every load, before any are deleted; of a sample, those that it keeps.
    pub fn rows_loaded(&self) -> u64 {
        self.loads.last().map_or(0, |load| load.ids.end)
    }

    /// Keeps only the layouts with these names. That changes none of their results.
    pub fn only(mut self, names: &[String]) -> Result<Self> {
        let known: Vec<&str> = self
            .layouts
            .iter()
            .map(|layout| layout.name.as_str())
            .collect();
        if let Some(missing) = names.iter().find(|name| !known.contains(&name.as_str())) {
            let list = || format!("the layouts are `{}`", known.join("`, `"));
            let help = did_you_mean(missing, known.iter().copied()).unwrap_or_else(list);
            return Err(Error::Refused(format!(
                "no layout is named `{missing}`; {help}"
            )));
        }
        self.layouts.retain(|layout| names.contains(&layout.name));
        self.whole = self
            .whole
            .map(|whole| Arc::unwrap_or_clone(whole).only(names).map(Arc::new))
            .transpose()?;
        Ok(self)
    }

    /// What an engine is opened with to run it.
    pub(crate) fn engine_setup(&self, tiers: Tiers, progress: Progress) -> Setup {
        Setup::new(
            self.program.clone(),
            self.rows_loaded(),
            self.format,
            tiers,
            progress,
        )
    }

    /// The memory that replayed columns take.
    pub(crate) fn replayed_bytes(&self) -> u64 {
        let loads = self
            .whole()
            .loads
            .iter()
            .filter(|load| load.replays.is_some());
        let columns = self
            .replayed
            .as_ref()
            .map_or(0, |replayed| replayed.columns.len());
        8 * columns as u64 * loads.map(Load::rows).sum::<u64>()
    }

    /// The id of a stored row, which takes the low bits of its first lane.
    pub(crate) fn id_in(&self, lanes: &[i64]) -> u64 {
        lanes[0] as u64 & (self.rows_loaded().next_power_of_two() - 1)
    }

    pub(crate) fn existing(&self) -> Option<&Load> {
        self.loads.first().filter(|load| load.feed.is_none())
    }

    /// What a write is ordered by: its key if it has one, and the id if not.
    pub(crate) fn order<'a>(&'a self, key: Option<&'a Key>) -> (Option<&'a [Node]>, &'a [Node]) {
        (key.map(|key| &key.order[..]), &self.by_id)
    }

    /// The partitions that the loads write, before any are packed or reclustered.
    pub(crate) fn partitions_loaded(&self) -> u64 {
        self.loads
            .iter()
            .map(|load| load.partitions(self.storage.capacity))
            .sum()
    }

    /// The most partitions that any one table starts with.
    fn most_partitions(&self) -> u64 {
        let writes = self.layouts.iter().flat_map(Layout::writes);
        let whole = writes
            .map(|write| unsorted_count(self.rows_loaded(), write.writers, write.storage.capacity));
        whole.fold(self.partitions_loaded(), u64::max)
    }
}

#[cfg(test)]
mod tests;
