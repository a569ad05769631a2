//! Takes a scenario from its fields to one program, a section at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::columns::Definitions;
use super::params::TableScope;
use super::replay::{FileCache, Replay};
use super::row_state::{Domain, RowState};
use super::schedule::When;
use super::{
    Clock, Column, Key, Layout, Loads, MAX_EVENTS, MAX_FIRINGS, MAX_PARTITIONS, Plan, Rules,
    Sample, Schedule, Schema, Storage, arrivals, statements,
};
use crate::engine::RowFormat;
use crate::engine::write::unsorted_count;
use crate::expr::program::{Node, Program};
use crate::expr::sql::Scope;
use crate::spec::mentions::Mention;
use crate::spec::source::{Checked, Problem};
use crate::spec::{Spec, Text};

/// What the sections of a scenario share while they are compiled.
pub struct Context<'a> {
    pub program: &'a mut Program,
    pub rules: &'static dyn Rules,
    pub clock: Clock,
    pub seed: u64,
    pub sample: Sample,
    /// The schedule of each `[[load]]`.
    pub feeds: &'a [Schedule],
    /// The columns as they are now, after any updates.
    pub scope: Scope,
    /// The node that gives a row's id.
    pub id: Node,
    pub schema: &'a Schema,
    /// The columns whose bounds some filter can use.
    pub pruned_by: BTreeSet<String>,
    pub warnings: Vec<String>,
}

/// Compiles a scenario, or the given sample of it. It stops at the first mistake, so the order of
/// the steps decides which mistake the user sees.
pub fn compile(
    written: &Arc<Spec>,
    rules: &'static dyn Rules,
    files: FileCache,
    sample: Sample,
) -> Checked<Plan> {
    // The defaults are filled in, some of them from the files that are replayed.
    let mut spec = Spec::clone(written);
    spec.name.get_or_insert(Text(written.source().stem()));
    spec.policy = rules.default_service().with(spec.policy).fields();
    let mut replay = Replay::open(&mut spec, &written.source().path, &files)?;
    let clock = Clock::new(&spec)?;
    let storage = Storage::resolve(&mut spec, rules)?;
    let seed = spec.seed as u64;

    let feeds = feed_schedules(&spec, clock)?;
    let parsed = statements::parse(&spec, clock, sample)?;
    let changes = parsed.iter().map(|statement| statement.schedule.count);
    let draws = spec.query.iter().map(|query| query.draws.0);
    let events = count_events(changes.chain(draws))?;

    let loads = Loads::compile(&spec, clock, &feeds, &mut replay)?;
    let definitions = Definitions::collect(&spec, &loads, &mut replay)?;
    let loads = loads.thinned(sample);

    // How a row is stored depends on what updates can do to its columns, so those compile twice.
    let mut rows = Rows::compile(&spec, &definitions, &loads, sample, IndexMap::new())?;
    let scope = rows.scope();
    let loaded = TableScope {
        scope: &scope,
        id: rows.state.id,
        clock,
    };
    let domains = statements::domains(&parsed, &rows.program, loaded, seed)?;
    if !domains.is_empty() {
        rows = Rows::compile(&spec, &definitions, &loads, sample, domains)?;
    }
    let id = rows.state.id;

    // Partitions keep bounds only for the columns that a key or a filter names.
    let filtered_columns = columns_of(&spec.filters());
    let mentioned = &columns_of(&spec.key_terms()) | &filtered_columns;
    let bounded = rows
        .columns
        .iter()
        .filter(|(name, _)| mentioned.contains(*name));
    let schema = Schema::new(&mut rows.program, id, bounded, !parsed.is_empty());

    let mut context = Context {
        scope: rows.scope(),
        program: &mut rows.program,
        rules,
        clock,
        seed,
        sample,
        feeds: &feeds,
        id,
        schema: &schema,
        pruned_by: BTreeSet::new(),
        warnings: Vec::new(),
    };
    let existing_order = ExistingOrder::compile(&mut context, &spec)?;
    let views = context.views(&spec)?;
    let layouts = context.layouts(&spec, storage, &views)?;
    let whole_writes = layouts.iter().flat_map(Layout::writes);
    let write_counts = whole_writes.map(|write| write.schedule.count);
    count_events(write_counts.chain([events]))?;
    let statements = parsed
        .iter()
        .map(|statement| context.statement(statement, &rows.state))
        .collect::<Checked<_>>()?;
    let queries = context.queries(&spec, &views)?;

    let storage = storage.thinned(sample);
    let partitions_loaded = count_partitions(&loads, storage, &layouts)?;

    Ok(Plan {
        pruned_by: context.pruned_by,
        filter_warnings: context.warnings,
        written: written.clone(),
        spec,
        rules,
        files,
        clock,
        storage,
        program: Arc::new(rows.program),
        format: rows.state.format,
        row_bits: rows.state.bits,
        sample,
        whole: None,
        is_trial: false,
        by_id: vec![id],
        columns: rows.columns,
        replayed: Some(replay.record).filter(|record| !record.folders.is_empty()),
        schema,
        feeds,
        loads,
        partitions_loaded,
        sorted_by: existing_order.sorted_by,
        paid_key: existing_order.paid_key,
        filtered_columns,
        statements,
        views,
        queries,
        layouts,
    })
}

/// Compiles the schedule of each `[[load]]`, and refuses more loads than a scenario may have.
fn feed_schedules(spec: &Spec, clock: Clock) -> Checked<Vec<Schedule>> {
    let mut feeds = Vec::new();
    for load in &spec.load {
        let when = When {
            at: load.at.as_ref(),
            every: load.every.as_ref(),
            from: load.from.as_ref(),
            until: load.until.as_ref(),
        };
        feeds.push(Schedule::new(clock, load, when)?);
    }

    if feeds.iter().map(|feed| feed.count).sum::<u64>() > MAX_FIRINGS {
        return Err(Problem::new("a scenario is limited to 100 million loads")
            .help("every firing of a [[load]] counts; fire less often"));
    }
    Ok(feeds)
}

/// Adds up counts of events, and refuses more than a scenario may have.
fn count_events(counts: impl Iterator<Item = u64>) -> Checked<u64> {
    let events = counts.fold(0, u64::saturating_add);
    if events > MAX_EVENTS {
        return Err(Problem::new("a scenario is limited to 20 million statements and draws")
            .help("every firing of an update, a delete, a rebuild or a derived table counts, and so does every draw of a query"));
    }
    Ok(events)
}

/// Counts the partitions that the loads write, and refuses a table that needs too many at once.
fn count_partitions(loads: &Loads, storage: Storage, layouts: &[Layout]) -> Checked<u64> {
    let mut loaded = 0;
    let mut of_largest_write = 0;
    for alike in loads.sizes() {
        loaded += alike.partitions(storage.capacity);
        of_largest_write = of_largest_write.max(alike.partitions_of_each(storage.capacity));
    }
    for write in layouts.iter().flat_map(Layout::writes) {
        let partitions = unsorted_count(loads.rows(), write.writers, write.storage.capacity);
        of_largest_write = of_largest_write.max(partitions);
    }

    // The partitions of small loads are soon packed, so they count only for the rows that they hold.
    let needed = of_largest_write.max(loads.rows().div_ceil(storage.capacity));
    if needed > MAX_PARTITIONS {
        let cause = format!("this needs {needed} partitions at once, and the limit is 50 million");
        return Err(
            Problem::new(cause).help("use fewer rows or writers, or a larger partition_size")
        );
    }
    Ok(loaded)
}

/// The table's rows, compiled: what is stored of each, and the program that gives its columns.
struct Rows {
    program: Program,
    state: RowState,
    columns: IndexMap<String, Column>,
}

impl Rows {
    /// Compiles the columns. `domains` has the values that updates can give each column they set.
    fn compile(
        spec: &Spec,
        definitions: &Definitions,
        loads: &Loads,
        sample: Sample,
        domains: IndexMap<String, Domain>,
    ) -> Checked<Self> {
        let mut program = Program::default();
        let state = RowState::new(&mut program, loads.rows(), domains).ok_or_else(too_wide)?;

        let origin = arrivals::Origin::new(loads, state.id);
        let real_id = sample.real_id(&mut program, state.id);
        let mut columns = definitions.compile(spec, &mut program, &origin, state.id, real_id)?;

        // So far each column has the value that it was loaded with, which an update may replace.
        for (name, column) in &mut columns {
            column.value = state
                .current(&mut program, name, column.value.clone())
                .map_err(Problem::in_sql(definitions.place(name)))?;
            column.is_updated = state.is_updated(name);
        }
        Ok(Self {
            program,
            state,
            columns,
        })
    }

    /// Gives the names that SQL may use: every column, at its current value.
    fn scope(&self) -> Scope {
        let columns = self.columns.iter();
        let values = columns.map(|(name, column)| (name.clone(), column.value.clone()));
        Scope {
            columns: values.collect(),
            ..Scope::default()
        }
    }
}

/// The problem of a row that cannot store all the columns which updates set.
fn too_wide() -> Problem {
    let most_bytes = 8 * RowFormat::MAX_LANES;
    Problem::new(format!(
        "the columns that updates set are limited to {most_bytes} bytes in all"
    ))
    .help("set only the columns that keys and filters use; an update needs no `set` to be priced")
}

/// The order that the table is in when the run starts.
#[derive(Default)]
struct ExistingOrder {
    sorted_by: Option<Key>,
    /// The same key, if the service has clustered the table by it, so that it is paid for.
    paid_key: Option<Key>,
}

impl ExistingOrder {
    fn compile(context: &mut Context, spec: &Spec) -> Checked<Self> {
        let Some(existing) = &spec.existing else {
            return Ok(Self::default());
        };
        let sorted_by = context.key(existing.sorted_by.as_ref(), None)?;
        if existing.clustered && sorted_by.is_none() {
            return Err(Problem::at(existing, "`clustered` needs `sorted_by`")
                .help("name the table's present key"));
        }

        let paid_key = sorted_by.clone().filter(|_| existing.clustered);
        Ok(Self {
            sorted_by,
            paid_key,
        })
    }
}

/// Gives the name of each column that any of `mentions` uses.
fn columns_of(mentions: &[Mention]) -> BTreeSet<String> {
    mentions
        .iter()
        .flat_map(|(expr, _)| expr.columns())
        .map(str::to_owned)
        .collect()
}
