//! Takes a scenario from its fields to one program, a section at a time.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::columns::Definitions;
use super::replay::{Replay, Shelf};
use super::row_state::{Domain, RowState};
use super::schedule::Schedule;
use super::{
    Clock, Column, Layout, Load, MAX_EVENTS, MAX_PARTITIONS, Plan, Sample, Storage, arrivals,
    statements, too_many_events,
};
use crate::engine::RowFormat;
use crate::expr::program::{Node, Program};
use crate::expr::sql::Scope;
use crate::plan::Schema;
use crate::spec::mentions::Mention;
use crate::spec::source::{Checked, Problem, Source};
use crate::spec::spanned::Spanned;
use crate::spec::units::Text;
use crate::spec::{Policy, Spec};

/// What the sections of a scenario share while they are compiled.
pub struct Context<'a> {
    pub program: &'a mut Program,
    pub clock: Clock,
    pub seed: u64,
    pub sample: Sample,
    pub feeds: &'a [Schedule],
    /// The columns as they are now, after any updates.
    pub scope: Scope,
    pub id: Node,
    pub schema: &'a Schema,
    /// The columns whose bounds some filter can use.
    pub pruned_by: BTreeSet<String>,
    pub warnings: Vec<String>,
}

pub fn compile(source: Source, mut file: Spec, shelf: Shelf, sample: Sample) -> Checked<Plan> {
    let stem = Path::new(&source.path)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    file.name.get_or_insert(Text(stem.into_owned()));
    file.policy = Policy::DEFAULT.with(file.policy).fields();
    let mut replay = Replay::open(&mut file, &source.path, &shelf)?;
    let (clock, storage, seed) = (
        Clock::new(&file)?,
        Storage::resolve(&mut file)?,
        file.seed as u64,
    );
    let schedule = |entry: &Spanned<crate::spec::sections::Load>| {
        let load = entry.get_ref();
        Schedule::new(
            clock,
            entry,
            (&load.at, load.every.as_ref(), &load.from, &load.until),
        )
    };
    let feeds: Vec<Schedule> = file.load.iter().map(schedule).collect::<Checked<_>>()?;
    let parsed = statements::parse(&file, clock, sample)?;
    let draws = file.query.iter().map(|query| query.get_ref().draws.0);
    let schedules = feeds
        .iter()
        .chain(parsed.iter().map(|statement| &statement.schedule));
    let events = count_events(schedules.map(|schedule| schedule.count).chain(draws))?;
    let mut loads = arrivals::plan(&file, clock, &feeds, &mut replay)?;
    let definitions = Definitions::collect(&file, &loads, &mut replay)?;
    sample.thin_loads(&mut loads);

    // How a row is stored depends on what updates can do to its columns, so those compile twice.
    let (mut program, mut state, mut columns) =
        table((&file, &definitions), (&loads, sample), IndexMap::new())?;
    let domains = statements::domains(
        &parsed,
        &program,
        (&scope_of(&columns), state.id, clock),
        seed,
    )?;
    if !domains.is_empty() {
        (program, state, columns) = table((&file, &definitions), (&loads, sample), domains)?;
    }
    let filtered_columns = columns_of(&file.filters());
    let mentioned = &columns_of(&file.key_terms()) | &filtered_columns;
    let schema = Schema::new(
        &mut program,
        state.id,
        columns.iter().filter(|(name, _)| mentioned.contains(*name)),
        !parsed.is_empty(),
    );

    let (scope, id) = (scope_of(&columns), state.id);
    let mut context = Context {
        program: &mut program,
        clock,
        seed,
        sample,
        feeds: &feeds,
        scope,
        id,
        schema: &schema,
        pruned_by: BTreeSet::new(),
        warnings: Vec::new(),
    };
    let existing = file.existing.as_ref();
    let sorted_by = context.key(
        existing.and_then(|existing| existing.get_ref().sorted_by.as_ref()),
        None,
    )?;
    let clustered = existing.filter(|existing| existing.get_ref().clustered);
    if let (Some(existing), None) = (clustered, &sorted_by) {
        return Err(Problem::at(existing, "`clustered` needs `sorted_by`")
            .help("name the table's present key"));
    }
    let views = context.views(&file)?;
    let layouts = context.layouts(&file, storage, &views)?;
    let own_schedules = layouts.iter().flat_map(|layout| {
        layout
            .writes()
            .map(|write| &write.schedule)
            .chain(&layout.batches)
    });
    count_events(own_schedules.map(|schedule| schedule.count).chain([events]))?;
    let statements = parsed
        .iter()
        .map(|parsed| context.statement(parsed, &state))
        .collect::<Checked<_>>()?;
    let queries = context.queries(&file, &views)?;

    let Context {
        pruned_by,
        warnings,
        ..
    } = context;
    let scenario = Plan {
        paid_key: clustered.and(sorted_by.clone()),
        program: Arc::new(program),
        format: state.format,
        row_bits: state.bits,
        sample,
        whole: None,
        is_trial: false,
        by_id: vec![id],
        replayed: Some(replay.record).filter(|record| !record.folders.is_empty()),
        source,
        spec: file,
        shelf,
        clock,
        storage: storage.thinned(sample),
        columns,
        schema,
        feeds,
        loads,
        sorted_by,
        filtered_columns,
        pruned_by,
        statements,
        views,
        queries,
        layouts,
        filter_warnings: warnings,
    };
    match scenario.most_partitions() {
        0..=MAX_PARTITIONS => Ok(scenario),
        partitions => Err(Problem::new(format!(
            "this writes {partitions} partitions, and the limit is 50 million"
        ))
        .help("use fewer rows or writers, or a larger partition_size")),
    }
}

fn count_events(counts: impl Iterator<Item = u64>) -> Checked<u64> {
    match counts.fold(0, u64::saturating_add) {
        events @ 0..=MAX_EVENTS => Ok(events),
        _ => Err(Problem::new(too_many_events())
            .help("every firing of a schedule counts, and so does every draw of a query")),
    }
}

fn table(
    (file, definitions): (&Spec, &Definitions),
    (loads, sample): (&[Load], Sample),
    domains: IndexMap<String, Domain>,
) -> Checked<(Program, RowState, IndexMap<String, Column>)> {
    let (mut program, rows) = (
        Program::default(),
        loads.last().map_or(0, |load| load.ids.end),
    );
    let state = RowState::new(&mut program, rows, domains).ok_or_else(|| {
        Problem::new(format!(
            "the columns that updates set are limited to {} bytes in all",
            8 * RowFormat::MAX_LANES
        ))
        .help(
            "set only the columns that keys and filters use; an update needs no `set` to be priced",
        )
    })?;
    let origin = arrivals::Origin::new(&mut program, loads, state.id);
    let ids = (state.id, sample.real_id(&mut program, state.id));
    let mut columns = definitions.compile(file, &mut program, &origin, ids)?;
    for (name, column) in &mut columns {
        column.value = state
            .current(&mut program, name, column.value.clone())
            .map_err(Problem::in_sql(definitions.place(name)))?;
        column.is_updated = state.is_updated(name);
    }
    Ok((program, state, columns))
}

fn scope_of(columns: &IndexMap<String, Column>) -> Scope {
    let values = columns
        .iter()
        .map(|(name, column)| (name.clone(), column.value.clone()));
    Scope {
        columns: values.collect(),
        ..Scope::default()
    }
}

fn columns_of(mentions: &[Mention]) -> BTreeSet<String> {
    mentions
        .iter()
        .flat_map(|(expr, _)| expr.columns())
        .map(str::to_owned)
        .collect()
}

impl Plan {
    /// What is legal but probably not meant, or limits how far the result can be trusted.
    pub fn warnings(&self) -> Vec<String> {
        if let Some(whole) = &self.whole {
            let keys = whole.layouts.iter().flat_map(Layout::keys);
            let ties: IndexSet<String> = keys
                .filter_map(|key| whole.hidden_ties(key, self.sample))
                .collect();
            return whole.warnings().into_iter().chain(ties).collect();
        }
        let feed_name = |(index, load): (usize, &Spanned<crate::spec::sections::Load>)| {
            load.get_ref()
                .name
                .as_ref()
                .map_or(format!("load {index}"), |name| format!("load `{}`", name.0))
        };
        let feeds = self
            .spec
            .load
            .iter()
            .enumerate()
            .map(feed_name)
            .zip(&self.feeds);
        let statements = self.statements.iter().map(|statement| {
            (
                format!("statement `{}`", statement.name),
                &statement.schedule,
            )
        });
        let writes = self.layouts.iter().flat_map(|layout| {
            layout.writes().map(|write| {
                (
                    format!("a rebuild in layout `{}`", layout.name),
                    &write.schedule,
                )
            })
        });
        let idle = feeds.chain(statements).chain(writes).filter(|(_, schedule)| schedule.in_run == 0).map(|(name, _)| {
            format!("{name} never fires before `end`, so its cost is left out. A schedule first fires one `every` after `from`")
        });
        // Layouts that share a key share its warnings.
        let doubts: IndexSet<String> = self
            .layouts
            .iter()
            .flat_map(Layout::clustering_keys)
            .flat_map(|key| self.doubts(key))
            .collect();
        let exhausted = self.spec.load.iter().enumerate().zip(&self.feeds).filter(
            |((feed, load), schedule)| {
                let last = self
                    .loads
                    .iter()
                    .rfind(|load| load.feed == Some(*feed))
                    .map(|load| load.commit);
                load.get_ref().files.is_some()
                    && schedule.in_run > 0
                    && last < Some(schedule.firing(schedule.in_run))
            },
        );
        let exhausted = exhausted.map(|(load, _)| {
            format!("{} runs out of files before `end`, so its monthly cost reads too low. Give an earlier `end`, or fire less often", feed_name(load))
        });
        idle.chain(exhausted)
            .chain(self.filter_warnings.iter().cloned())
            .chain(doubts)
            .collect()
    }
}
