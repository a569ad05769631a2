//! A scenario as it was compiled: a [`Plan`] is checked, has its SQL as one program, and never changes.
//!
//! A plan that differs from another is a new one. It is compiled from an edited [`Spec`], or made
//! here as a sample, a variant or a scale model.

mod arrivals;
mod columns;
mod compile;
#[cfg(test)]
mod fuzz;
mod keys;
mod layouts;
mod params;
mod queries;
mod record;
mod replay;
mod row_state;
mod rules;
mod sample;
mod scale_model;
mod schedule;
mod statements;
mod storage;
mod variants;
mod warnings;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

pub(crate) use arrivals::{Bookmark, Load, Loads};
pub(crate) use columns::Column;
pub(crate) use keys::{Key, is_same_key};
pub(crate) use layouts::{DerivedTable, Layout, Write};
pub(crate) use params::{Params, uniforms};
pub(crate) use queries::{Lookup, Query, View};
pub use record::KeyRange;
pub(crate) use record::{Extent, ROWS_INPUT, Schema, Tracked};
pub use replay::Replayed;
pub(crate) use rules::{KeyPrefix, Rules};
pub(crate) use sample::{Sample, TOLERANCE};
pub(crate) use scale_model::{ModelSize, ScaleModel};
pub(crate) use schedule::{Cadence, Clock, Schedule};
pub(crate) use statements::{Effect, Reach, Statement};
pub(crate) use storage::Storage;
pub use variants::Variant;

use self::compile::Context;
use self::replay::FileCache;
use crate::base::error::did_you_mean;
use crate::engine::write::Order;
use crate::engine::{RowFormat, Setup, Tiers};
use crate::expr::program::{Node, Program};
use crate::spec::source::Source;
use crate::spec::{Loader, Spec};
use crate::{Error, Progress, Result};

const MAX_ROWS: u64 = 10_000_000_000_000;
/// The most partitions that a table may need at once.
const MAX_PARTITIONS: u64 = 50_000_000;
/// The most firings of any one schedule, and of all the feeds together. It is three years of
/// seconds.
const MAX_FIRINGS: u64 = 100_000_000;
/// The most firings of statements and whole writes, and draws of queries, in all.
const MAX_EVENTS: u64 = 20_000_000;

fn too_many_rows() -> &'static str {
    "a scenario is limited to 10^13 rows"
}

/// A checked and compiled scenario, ready to [`run`](crate::run).
///
/// It never changes. To vary one, edit what [`to_spec`](Self::to_spec) gives, and
/// [`recompile`](Self::recompile) that. The [`spec`](crate::spec) module has an example.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The scenario as it was written, with its overrides and edits.
    written: Arc<Spec>,
    /// The same, with the defaults filled in that compiling works out.
    pub(crate) spec: Spec,
    /// The defaults and limits of the table's format.
    pub(crate) rules: &'static dyn Rules,
    /// The Parquet files that it has read.
    files: FileCache,
    pub(crate) clock: Clock,
    pub(crate) storage: Storage,
    /// The one program that computes every column, key and filter.
    pub(crate) program: Arc<Program>,
    pub(crate) format: RowFormat,
    /// The bits of a stored row that are in use.
    pub(crate) row_bits: u64,
    /// Rows and capacities are those of this sample, and the bytes of a row make up for it.
    pub(crate) sample: Sample,
    /// The plan that this is a sample of, if it is one.
    whole: Option<Arc<Self>>,
    /// Whether it is a trial: a run that only informs another, and so is never too sparse a sample.
    pub(crate) is_trial: bool,
    /// The order of an unsorted write.
    by_id: Vec<Node>,
    pub(crate) columns: IndexMap<String, Column>,
    /// The files that it replays, if any.
    pub(crate) replayed: Option<Replayed>,
    pub(crate) schema: Schema,
    /// The schedule of each `[[load]]`.
    pub(crate) feeds: Vec<Schedule>,
    /// The existing table and the loads, which are worked out as they are wanted.
    pub(crate) loads: Loads,
    /// The partitions that those write, before any are packed or reclustered.
    pub(crate) partitions_loaded: u64,
    /// The order of the existing table.
    pub(crate) sorted_by: Option<Key>,
    /// The key that the existing table is clustered by, and paid for.
    pub(crate) paid_key: Option<Key>,
    /// The columns that some filter names.
    pub(crate) filtered_columns: BTreeSet<String>,
    /// The deletes, and then the updates.
    pub(crate) statements: Vec<Statement>,
    /// The derived tables of all the layouts.
    pub(crate) views: Vec<View>,
    pub(crate) queries: Vec<Query>,
    pub(crate) layouts: Vec<Layout>,
    /// The columns whose bounds some filter can use.
    pruned_by: BTreeSet<String>,
    filter_warnings: Vec<String>,
}

impl Plan {
    /// Compiles a spec under a format's `rules`. Given a result's record of the files that it
    /// `replayed`, this reads no file.
    pub(crate) fn new(
        spec: Spec,
        rules: &'static dyn Rules,
        replayed: Option<Replayed>,
    ) -> Result<Self> {
        let files = replayed.map(FileCache::Remembered).unwrap_or_default();
        Self::build(spec, rules, files, Sample::ALL)
    }

    /// Does what [`compile`](Self::compile) does, but does not read again the Parquet files that
    /// this plan has read. It takes nothing else from this plan, so the new one has every layout of
    /// `spec` and every row. [`Override`] has an example.
    pub fn recompile(&self, spec: Spec) -> Result<Self> {
        Self::build(
            spec.recorded()?,
            self.rules,
            self.files.clone(),
            Sample::ALL,
        )
    }

    /// Does what [`recompile`](Self::recompile) does for a spec that is just as it was read, and so
    /// has no edits to record.
    pub(crate) fn recompile_unedited(&self, spec: Spec) -> Result<Self> {
        Self::build(spec, self.rules, self.files.clone(), Sample::ALL)
    }

    /// Compiles a spec that a tool has edited, as a trial whose result is never stored. Unlike
    /// [`recompile`](Self::recompile) it makes no text, so it neither checks nor records the edits.
    pub(crate) fn compile_trial(&self, spec: Spec) -> Result<Self> {
        Ok(Self::build(spec, self.rules, self.files.clone(), Sample::ALL)?.into_trial())
    }

    /// Gives the scenario as it was written, for editing. It has its overrides and earlier edits,
    /// but knows nothing of [`only`](Self::only) or [`sample`](Self::sample).
    pub fn to_spec(&self) -> Spec {
        Spec::clone(&self.written)
    }

    /// Compiles a spec as it stands, and shows any mistake in the source that it was read from.
    fn build(
        spec: Spec,
        rules: &'static dyn Rules,
        files: FileCache,
        sample: Sample,
    ) -> Result<Self> {
        let written = Arc::new(spec);
        compile::compile(&written, rules, files, sample)
            .map_err(|problem| written.source().locate(problem))
    }

    /// Compiles the same scenario and layouts with another seed or another sample.
    fn redrawn(&self, seed: i64, sample: Sample) -> Result<Self> {
        let mut spec = self.to_spec();
        spec.seed = seed;
        Self::build(spec, self.rules, self.files.clone(), sample)?.only(&self.layout_names())
    }

    /// Gives the text and the overrides that it was compiled from, as a result records them.
    pub(crate) fn source(&self) -> &Source {
        self.written.source()
    }

    /// Gives the name that results carry.
    pub fn name(&self) -> &str {
        &self.spec.name.as_ref().expect("compiling names it").0
    }

    /// Counts the existing rows and those of every load, before any are deleted. A sample counts
    /// only the rows that it keeps.
    pub fn rows_loaded(&self) -> u64 {
        self.loads.rows()
    }

    /// Gives the name of each layout that will run, in order.
    pub fn layout_names(&self) -> Vec<String> {
        let layouts = self.layouts.iter();
        layouts.map(|layout| layout.name.clone()).collect()
    }

    /// Keeps only the layouts with these names. That changes none of their results.
    pub fn only(mut self, names: &[String]) -> Result<Self> {
        let known = self.layout_names();
        if let Some(missing) = names.iter().find(|name| !known.contains(name)) {
            let list = || format!("the layouts are `{}`", known.join("`, `"));
            let help = did_you_mean(missing, known.iter().map(String::as_str)).unwrap_or_else(list);
            return Err(Error::Refused(format!(
                "no layout is named `{missing}`; {help}"
            )));
        }

        self.layouts.retain(|layout| names.contains(&layout.name));
        if let Some(whole) = self.whole.take() {
            self.whole = Some(Arc::new(Arc::unwrap_or_clone(whole).only(names)?));
        }
        Ok(self)
    }

    /// Gives what an engine is opened with, to run this plan.
    pub(crate) fn engine_setup(&self, tiers: Tiers, progress: Progress) -> Setup {
        Setup::new(
            self.program.clone(),
            self.rows_loaded(),
            self.format,
            tiers,
            progress,
        )
    }

    /// Gives the memory of its own lists: the program's tables, and the rows of uneven loads. A
    /// sample also holds those of the plan that it was taken from.
    pub(crate) fn listed_bytes(&self) -> u64 {
        let of_whole = self.whole.as_deref().map_or(0, Self::listed_bytes);
        self.program.own_table_bytes() + self.loads.listed_bytes() + of_whole
    }

    /// Gives the memory that replayed columns take, at a word a value. A sample holds them whole.
    pub(crate) fn replayed_bytes(&self) -> u64 {
        let Some(replayed) = &self.replayed else {
            return 0;
        };
        (size_of::<i64>() * replayed.columns.len()) as u64 * self.loads.real_rows_replayed()
    }

    /// Gives the id of a stored row, which takes the low bits of its first lane.
    pub(crate) fn id_in(&self, lanes: &[i64]) -> u64 {
        lanes[0] as u64 & (self.rows_loaded().next_power_of_two() - 1)
    }

    /// Gives what writes a feed's rows. If the scenario does not say, they are written as its layout
    /// says.
    pub(crate) fn loader(&self, feed: usize) -> Loader {
        self.spec.load[feed].via.unwrap_or(Loader::Insert)
    }

    /// Gives what a write is ordered by: its key if it has one, and the id if not.
    pub(crate) fn order<'a>(&'a self, key: Option<&'a Key>) -> Order<'a> {
        Order {
            by_key: key.map(|key| &key.order[..]),
            by_id: &self.by_id,
        }
    }
}

#[cfg(test)]
mod tests;
