//! Reads a scenario file, checks it, and compiles its SQL.

mod arrivals;
mod columns;
mod file;
mod layouts;
mod queries;
mod schedule;
mod source;
mod storage;
mod units;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

pub(crate) use arrivals::Load;
pub(crate) use columns::Column;
pub use file::Service;
pub(crate) use file::{File, Policy};
pub(crate) use layouts::{Key, Layout};
pub(crate) use queries::Query;
pub(crate) use schedule::Clock;
pub(crate) use storage::Storage;
pub use units::Estimate;

use self::layouts::KeyCompiler;
use self::queries::{Parsed, QueryCompiler};
use self::schedule::Schedule;
use self::source::{Checked, Problem, Source};
use crate::engine::write::unsorted_count;
use crate::error::did_you_mean;
use crate::program::{Interval, Program};
use crate::sql::Scope;
use crate::table::{Schema, inputs};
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
pub struct Scenario {
    pub(crate) source: Source,
    /// As read, with overrides and defaults filled in.
    pub(crate) file: File,
    pub(crate) clock: Clock,
    pub(crate) storage: Storage,
    pub(crate) program: Arc<Program>,
    pub(crate) columns: IndexMap<String, Column>,
    pub(crate) schema: Schema,
    /// The existing table, if it has rows, and then every load.
    pub(crate) loads: Vec<Load>,
    /// The order of the existing table.
    pub(crate) sorted_by: Option<Key>,
    /// The key that the existing table is clustered by, and paid for.
    pub(crate) paid_key: Option<Key>,
    pub(crate) filtered_columns: BTreeSet<String>,
    pub(crate) queries: Vec<Query>,
    pub(crate) layouts: Vec<Layout>,
    pub(crate) warnings: Vec<String>,
}

impl Scenario {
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

    /// Reads TOML text. Errors name it as `path`, whose stem is also the default name.
    pub fn parse(text: &str, path: &str, overrides: &[String]) -> Result<Self> {
        let source =
            Source { path: path.to_owned(), text: text.to_owned(), overrides: overrides.to_vec() };
        source
            .parse()
            .and_then(|file| Self::compile(source.clone(), file))
            .map_err(|problem| source.render(problem))
    }

    /// The name that results carry.
    pub fn name(&self) -> &str {
        self.file.name.as_ref().map_or("", |name| &name.0)
    }

    /// What is legal but probably not meant, or limits how far the result can be trusted.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The rows of the table at the end.
    pub fn rows(&self) -> u64 {
        self.loads.last().map_or(0, |load| load.ids.end)
    }

    /// Keeps only the layouts with these names. That changes none of their results.
    pub fn only(mut self, names: &[String]) -> Result<Self> {
        let known: Vec<&str> = self.layouts.iter().map(|layout| layout.name.as_str()).collect();
        if let Some(missing) = names.iter().find(|name| !known.contains(&name.as_str())) {
            let list = || format!("the layouts are `{}`", known.join("`, `"));
            let help = did_you_mean(missing, known.iter().copied()).unwrap_or_else(list);
            return Err(Error::Refused(format!("no layout is named `{missing}`; {help}")));
        }
        self.layouts.retain(|layout| names.contains(&layout.name));
        Ok(self)
    }

    /// The partitions that the loads write, before any are packed or reclustered.
    pub(crate) fn partitions_loaded(&self) -> u64 {
        self.loads
            .iter()
            .map(|load| unsorted_count(load.rows(), load.writers, self.storage.capacity))
            .sum()
    }

    fn compile(source: Source, mut file: File) -> Checked<Self> {
        let stem = Path::new(&source.path).file_stem().unwrap_or_default().to_string_lossy();
        file.name.get_or_insert(units::Text(stem.into_owned()));
        let policy = Policy::default().with(file.policy);
        file.policy = policy.fields();
        let (clock, storage) = (Clock::new(&file)?, Storage::resolve(&mut file)?);
        let mut warnings = Vec::new();
        let loads = arrivals::plan(&file, clock, &schedules(&file, clock, &mut warnings)?)?;

        let mut program = Program::default();
        let rows = loads.last().map_or(0, |load| load.ids.end);
        let id = program.input(inputs::ROW_ID, Interval::new(0, rows.max(1) as i64 - 1));
        let origin = arrivals::Origin::new(&mut program, &loads, id);
        let columns = columns::compile(&file, &mut program, &origin, id)?;
        let values = columns.iter().map(|(name, column)| (name.clone(), column.value.clone()));
        let scope = Scope { columns: values.collect(), ..Scope::default() };

        let mut keys = KeyCompiler { program: &mut program, scope: &scope, id };
        let existing = file.existing.as_ref();
        let sorted_by =
            keys.key(existing.and_then(|existing| existing.get_ref().sorted_by.as_ref()), None)?;
        let clustered = existing.filter(|existing| existing.get_ref().clustered);
        if let (Some(existing), None) = (clustered, &sorted_by) {
            return Err(Problem::at(existing, "`clustered` needs `sorted_by`")
                .help("name the table's present key"));
        }
        let service = file.table.as_ref().map(|table| table.get_ref().service).unwrap_or_default();
        let layouts = keys.layouts(&file, service, policy)?;

        let parsed: Vec<Parsed> = file.query.iter().map(Parsed::new).collect::<Checked<_>>()?;
        let filtered_columns: BTreeSet<String> =
            parsed.iter().flat_map(|query| query.filter.columns()).map(str::to_owned).collect();
        let all_keys: Vec<&Key> = layouts.iter().flat_map(Layout::keys).chain(&sorted_by).collect();
        let mentioned = |name: &String| {
            filtered_columns.contains(name) || all_keys.iter().any(|key| key.columns.contains(name))
        };
        let schema =
            Schema::new(&mut program, id, columns.iter().filter(|(name, _)| mentioned(name)));
        let seed = file.seed as u64;
        let queries = QueryCompiler {
            program: &mut program,
            columns: &scope,
            schema: &schema,
            clock,
            seed,
            warnings: &mut warnings,
        }
        .queries(&parsed)?;

        let scenario = Self {
            paid_key: clustered.and(sorted_by.clone()),
            program: Arc::new(program),
            source,
            file,
            clock,
            storage,
            columns,
            schema,
            loads,
            sorted_by,
            filtered_columns,
            queries,
            layouts,
            warnings,
        };
        match scenario.partitions_loaded() {
            0..=MAX_PARTITIONS => Ok(scenario),
            partitions => Err(Problem::new(format!(
                "this writes {partitions} partitions, and the limit is 50 million"
            ))
            .help("use fewer rows or writers, or a larger partition_size")),
        }
    }
}

fn schedules(file: &File, clock: Clock, warnings: &mut Vec<String>) -> Checked<Vec<Schedule>> {
    let schedules: Vec<Schedule> =
        file.load.iter().map(|load| Schedule::new(clock, load)).collect::<Checked<_>>()?;
    let draws = file.query.iter().map(|query| query.get_ref().draws.0);
    if schedules.iter().map(|schedule| schedule.count).chain(draws).fold(0, u64::saturating_add)
        > MAX_EVENTS
    {
        return Err(Problem::new(too_many_events())
            .help("loads and query draws count; make fewer of either"));
    }
    for (index, (load, schedule)) in file.load.iter().zip(&schedules).enumerate() {
        if schedule.count == 0 || schedule.firing(1) > clock.end {
            let name = load
                .get_ref()
                .name
                .as_ref()
                .map_or(index.to_string(), |name| format!("`{}`", name.0));
            warnings.push(format!("load {name} never fires before `end`; a schedule first fires one `every` after `from`"));
        }
    }
    Ok(schedules)
}

#[cfg(test)]
mod tests;
