//! Derived tables: copies of some of a table's rows, which are written whole on a schedule.

use super::maintenance::MaintainedTable;
use super::matching::Matcher;
use crate::Result;
use crate::checkpoint::Archive;
use crate::engine::{Engine, Job, Measure, Rewrite, Rows, write};
use crate::plan::{DerivedTable, Key, Layout, Plan, View, uniforms};
use crate::table::Table;

/// Partitions that must be filtered share a job until it has this many rows, to share its set-up.
const FILTER_JOB_ROWS: u64 = 1 << 20;
/// Only this many such jobs run at once, as the rows that do not match are stored until all are done.
const FILTER_JOBS_AT_ONCE: usize = 16;

/// The size of a table that has been written whole.
#[derive(Clone, Copy)]
pub struct WholeWrite {
    pub bytes: f64,
    /// The size of the copy that it replaced.
    pub replaced_bytes: f64,
    /// Whether it paid for a sort. An order that is only inherited costs none.
    pub is_sorted: bool,
}

/// The derived tables of one layout. Only their bounds are kept, and none of their rows.
pub struct DerivedTables<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    /// For each of the plan's views: its table, if this layout has written one.
    by_view: Vec<Option<Table<'a>>>,
}

impl<'a> DerivedTables<'a> {
    pub fn new(plan: &'a Plan, layout: &'a Layout) -> Self {
        Self {
            plan,
            layout,
            by_view: plan.views.iter().map(|_| None).collect(),
        }
    }

    /// Saves or restores the tables that have been written.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        for DerivedTable { view, write } in &self.layout.derived {
            let table = &mut self.by_view[*view];
            let is_written = archive.pass(table.is_some())?;
            if is_written {
                let empty = || Table::keyless(self.plan, write.storage);
                table.get_or_insert_with(empty).persist(archive)?;
            }
        }
        Ok(())
    }

    /// The derived table that one of the plan's queries reads, or `None` if it reads the main table.
    pub fn read_by(&self, query: usize) -> Option<&Table<'a>> {
        self.by_view[self.plan.queries[query].view?].as_ref()
    }

    /// The tables that have been written.
    pub fn tables(&self) -> impl Iterator<Item = &Table<'a>> {
        self.by_view.iter().flatten()
    }

    /// Writes the layout's derived table of this index again, from `source` as it is at `time`. If
    /// it has no order, it takes the `inherited` one.
    pub fn refresh(
        &mut self,
        index: usize,
        time: i64,
        source: &MaintainedTable,
        inherited: Option<&Key>,
        engine: &mut dyn Engine,
    ) -> Result<WholeWrite> {
        let DerivedTable {
            view,
            write: settings,
        } = &self.layout.derived[index];
        let matcher = Matcher {
            plan: self.plan,
            table: source.table(),
            engine,
        };
        let rows = rows_in(&self.plan.views[*view], time, matcher)?;

        let mut table = Table::keyless(self.plan, settings.storage);
        let key = settings.order_by.as_ref().or(inherited);
        let writes = vec![write::Request {
            rows,
            writers: settings.writers,
        }];
        let file_rows = source.format().file_rows(settings.storage);
        let order = self.plan.order(key);
        for piece in write::whole(engine, writes, file_rows, order, &table.measure)?.remove(0) {
            let id = table.add(piece, key.is_some());
            drop(table.take_rows(id));
        }

        let bytes = table.bytes();
        let replaced = self.by_view[*view].replace(table);
        Ok(WholeWrite {
            bytes,
            replaced_bytes: replaced.map_or(0.0, |old| old.bytes()),
            is_sorted: settings.order_by.is_some(),
        })
    }
}

/// Rows of which only some are in a view.
#[derive(Default)]
struct Mixed {
    rows: Rows,
    matches: u64,
}

impl Mixed {
    /// The job that parts them. A view's order puts the matching rows first.
    fn into_job(self) -> Job {
        Job {
            sizes: vec![self.matches, self.rows.count() - self.matches],
            rows: self.rows,
        }
    }
}

/// The rows of a table that are in a view at `time`.
fn rows_in(view: &View, time: i64, mut matcher: Matcher) -> Result<Rows> {
    let mut given = [0; uniforms::PARAMS];
    given[uniforms::NOW] = time;
    let candidates = matcher.select(view.may_match, &given);
    let counts = matcher.count(&candidates, view.matches, &given)?;

    // A partition that matches throughout is taken as it is.
    let mut rows = Rows::default();
    let mut mixed: Vec<Mixed> = Vec::new();
    for (id, matches) in candidates.into_iter().zip(counts) {
        let partition = matcher.table.get(id);
        if matches == partition.count {
            rows.append(partition.rows.clone());
        } else if matches > 0 {
            let with_room = mixed.pop_if(|last| last.rows.count() < FILTER_JOB_ROWS);
            let last = mixed.push_mut(with_room.unwrap_or_default());
            last.rows.append(partition.rows.clone());
            last.matches += matches;
        }
    }

    let how = Rewrite {
        order: &view.order,
        change: &[],
        measure: &Measure::default(),
        uniforms: &given,
    };
    while !mixed.is_empty() {
        let batch = mixed.drain(mixed.len().saturating_sub(FILTER_JOBS_AT_ONCE)..);
        let jobs = batch.map(Mixed::into_job).collect();
        for mut parts in write::rewrite(matcher.engine, jobs, how)? {
            rows.append(parts.swap_remove(0).rows);
        }
    }
    Ok(rows)
}
