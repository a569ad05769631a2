//! The SQL that takes a table from one layout to another.

mod check;
mod dbt;
mod quoting;

use serde::Serialize;

use self::quoting::{Name, comment};
use crate::Scenario;
use crate::scenario::{Key, Layout, Schedule, Write};
use crate::sql;
use crate::time::{self, DAY, MINUTE, MONTH};

/// It marks a one-off rebuild, so that its cost can be found.
const TAG: &str = "clustersim rebuild";
/// A task's interval is at most this; past it, it takes a cron line.
const LONGEST_INTERVAL: f64 = (8 * DAY) as f64;

/// Snowflake SQL for a change of layout. It has not been run against Snowflake.
#[derive(Clone, Debug, Serialize)]
pub struct Scripts {
    /// Makes the change.
    pub apply: String,
    /// Puts today's settings back.
    pub undo: String,
    /// Reads the figures of the stop-loss, 30 days on.
    pub check: String,
    /// The same change, for the table's dbt model.
    pub dbt: String,
}

fn same(a: Option<&Key>, b: Option<&Key>) -> bool {
    a.zip(b).map_or(a.is_none() && b.is_none(), |(a, b)| a.is(b))
}

fn order_by(key: Option<&Key>) -> String {
    key.map_or(String::new(), |key| format!(" ORDER BY {}", key.sql))
}

fn span(micros: f64) -> String {
    let units = [
        ("month", MONTH),
        ("day", DAY as f64),
        ("hour", 60.0 * MINUTE as f64),
        ("minute", MINUTE as f64),
    ];
    let whole =
        units.into_iter().find(|(_, size)| (micros / size).fract() < 1e-9 && micros >= *size);
    match whole.unwrap_or(("second", 1e6)) {
        (unit, size) if micros == size => unit.to_owned(),
        (unit, size) => format!("{} {unit}s", micros / size),
    }
}

fn task_schedule(schedule: &Schedule) -> String {
    match schedule.period() {
        short @ ..=LONGEST_INTERVAL => format!("{} MINUTES", (short / MINUTE as f64).ceil()),
        long if long < MONTH => format!("USING CRON 0 0 */{} * * UTC", (long / DAY as f64).round()),
        long => format!("USING CRON 0 0 1 */{} * UTC", (long / MONTH).round()),
    }
}

fn on(time: i64) -> String {
    format!("-- On {} UTC:", time::datetime(time).strftime("%Y-%m-%d at %H:%M"))
}

struct Change<'a> {
    scenario: &'a Scenario,
    table: Name,
    from: &'a Layout,
    to: &'a Layout,
    /// Undoing restores settings, but does not repeat one-off events.
    is_undo: bool,
}

impl Change<'_> {
    fn set_key(&self, key: Option<&Key>) -> String {
        match key {
            Some(key) => format!("ALTER TABLE {} CLUSTER BY ({});", self.table, key.sql),
            None => format!("ALTER TABLE {} DROP CLUSTERING KEY;", self.table),
        }
    }

    fn overwrite(&self, write: &Write) -> String {
        let (table, order) = (&self.table, order_by(write.order_by.as_ref()));
        format!("INSERT OVERWRITE INTO {table} SELECT * FROM {table}{order};")
    }

    fn searches(&self, verb: &str, only: &Layout, not: &Layout) -> Option<String> {
        let columns = only.searched.iter().filter(|column| !not.searched.contains(column));
        let columns: Vec<String> = columns.map(|column| self.scenario.spelled(column)).collect();
        (!columns.is_empty())
            .then(|| format!("{verb} SEARCH OPTIMIZATION ON EQUALITY({})", columns.join(", ")))
    }

    /// The rebuild that this advice puts in a task, as today's layout has no job for it.
    fn task<'l>(&self, layout: &'l Layout) -> Option<&'l Write> {
        let today = if self.is_undo { self.to } else { self.from };
        let has_job = today.rebuild.as_ref().is_some_and(|own| own.schedule.recurs);
        layout.rebuild.as_ref().filter(|own| own.schedule.recurs && !has_job)
    }

    fn rebuilds(&self) -> Vec<String> {
        let task = self.table.task();
        let [from, to] =
            [self.from, self.to].map(|own| own.rebuild.as_ref().filter(|own| own.schedule.recurs));
        match (from, to) {
            (None, Some(write)) if self.task(self.to).is_some() => vec![
                format!(
                    "CREATE TASK {task}\n  SCHEDULE = '{}' USER_TASK_TIMEOUT_MS = 86400000\n  AS {}",
                    task_schedule(&write.schedule),
                    self.overwrite(write)
                ),
                format!("ALTER TASK {task} RESUME;"),
            ],
            (Some(_), None) if self.task(self.from).is_some() => vec![format!("DROP TASK {task};")],
            (Some(_), None) => vec!["-- Stop the job that rebuilds the table.".to_owned()],
            (Some(from), Some(to)) if is_alike(from, to) => Vec::new(),
            (_, Some(write)) => vec![format!(
                "-- Every {}, have the job that rebuilds the table write it in this order:\n{}",
                span(write.schedule.period()),
                self.overwrite(write)
            )],
            (None, None) => Vec::new(),
        }
    }

    fn loads(&self) -> Vec<String> {
        let [from, to] = [self.from, self.to].map(|own| own.batches.map(|own| own.period()));
        let batches = (from != to).then(|| match to {
            Some(period) => {
                format!("-- Hold loads, and commit them together every {}.", span(period))
            }
            None => "-- Commit each load as it comes.".to_owned(),
        });
        let [from, to] = [self.from, self.to].map(|own| own.sort_on_load.as_ref());
        let order = (!same(from, to)).then(|| match to {
            Some(_) => {
                let form = format!("INSERT INTO {} SELECT ...{};", self.table, order_by(to));
                format!("-- Give each load this form, as COPY cannot sort:\n{}", comment(&form))
            }
            None => "-- Take the ORDER BY out of the loads.".to_owned(),
        });
        batches.into_iter().chain(order).collect()
    }

    fn derived(&self) -> Vec<String> {
        let name = |view: usize| Name::new(&self.scenario.views[view].name);
        let find = |layout: &Layout, view| layout.derived.iter().position(|(own, _)| *own == view);
        let dropped = self.from.derived.iter().filter(|(view, _)| find(self.to, *view).is_none());
        let changed = self.to.derived.iter().filter(|(view, write)| {
            find(self.from, *view).is_none_or(|at| !is_alike(&self.from.derived[at].1, write))
        });
        let build = |(view, write): &(usize, Write)| {
            let entries = self.scenario.file.layout.iter().flat_map(|own| &own.get_ref().derived);
            let mut entries = entries.map(|entry| entry.get_ref());
            let entry =
                entries.find(|own| sql::fold_name(&own.name.0) == self.scenario.views[*view].name);
            // On a line of its own, as it may end in a comment.
            let filter = entry
                .and_then(|own| own.filter.as_ref())
                .map(|own| format!("\n  WHERE {}\n ", own.get_ref().0));
            format!(
                "-- Every {}, build this copy, with the columns that its readers need:\n\
                 CREATE OR REPLACE TABLE {} AS SELECT * FROM {}{}{};",
                span(write.schedule.period()),
                name(*view),
                self.table,
                filter.unwrap_or_default(),
                order_by(write.order_by.as_ref())
            )
        };
        let drop = |(view, _): &(usize, Write)| {
            format!("-- Point its readers at the table first.\nDROP TABLE {};", name(*view))
        };
        dropped.map(drop).chain(changed.map(build)).collect()
    }

    /// What happens once, in time order. A sort comes before a key, which then has little to do.
    fn events(&self) -> Vec<(i64, String)> {
        let (start, table) = (self.scenario.clock.start, &self.table);
        let once = self.to.rebuild.iter().filter(|own| !own.schedule.recurs && !self.is_undo);
        let sort = |write: &Write| {
            let sql = self.overwrite(write);
            let sql = format!(
                "ALTER SESSION SET QUERY_TAG = '{TAG}';\n{sql}\nALTER SESSION UNSET QUERY_TAG;"
            );
            write.schedule.firings().map(|(at, _)| (at, sql.clone())).collect::<Vec<_>>()
        };
        let mut events: Vec<(i64, String)> = once.flat_map(sort).collect();
        let (old, new) = match self.is_undo {
            true => (self.from.last_key(), self.to.cluster_by.as_ref()),
            false => (self.from.cluster_by.as_ref(), self.to.cluster_by.as_ref()),
        };
        if !same(old, new) {
            events.insert(if new.is_some() { events.len() } else { 0 }, (start, self.set_key(new)));
        }
        if !self.is_undo {
            events.extend(self.to.rekeys.iter().map(|(at, key)| (*at, self.set_key(key.as_ref()))));
            for &(from, until) in &self.to.suspensions {
                events.push((from, format!("ALTER TABLE {table} SUSPEND RECLUSTER;")));
                events
                    .extend(until.map(|at| (at, format!("ALTER TABLE {table} RESUME RECLUSTER;"))));
            }
        } else if same(old, new) && new.is_some() && !self.from.suspensions.is_empty() {
            events.push((start, format!("ALTER TABLE {table} RESUME RECLUSTER;")));
        }
        events.sort_by_key(|&(at, _)| at);
        events
    }

    fn script(&self) -> String {
        let alter = |clause: String| format!("ALTER TABLE {} {clause};", self.table);
        let (now, later): (Vec<_>, Vec<_>) =
            self.events().into_iter().partition(|&(at, _)| at == self.scenario.clock.start);
        let steps: Vec<String> = (self.searches("DROP", self.from, self.to).map(alter).into_iter())
            .chain(now.into_iter().map(|(_, sql)| sql))
            .chain(self.searches("ADD", self.to, self.from).map(alter))
            .chain([self.rebuilds(), self.loads(), self.derived()].concat())
            .chain(later.into_iter().map(|(at, sql)| format!("{}\n{sql}", on(at))))
            .collect();
        match steps.is_empty() {
            true => {
                "-- Nothing to run: no setting differs, and a sort needs no undoing.".to_owned()
            }
            false => steps.join("\n"),
        }
    }
}

fn is_alike(a: &Write, b: &Write) -> bool {
    a.schedule.period() == b.schedule.period() && same(a.order_by.as_ref(), b.order_by.as_ref())
}

impl Scripts {
    pub(super) fn new(scenario: &Scenario, today: &Layout, advised: &Layout) -> Self {
        let name = scenario.file.table.get_ref().name.as_ref();
        let table = Name::new(name.map_or("my_table", |name| &name.0));
        let change =
            Change { scenario, table: table.clone(), from: today, to: advised, is_undo: false };
        let undo = Change { scenario, table, from: advised, to: today, is_undo: true };
        Self {
            apply: change.script(),
            undo: undo.script(),
            check: change.check(),
            dbt: change.dbt(),
        }
    }
}
