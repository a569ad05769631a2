//! The SQL that takes a table from today's layout to another, and back.

mod check;
mod dbt;
mod overwrite;
mod pipeline;
mod text;

use serde::Serialize;

use self::text::{example, note};
use super::spelling;
use super::vetting::Step;
use crate::base::time;
use crate::expr::sql::QualifiedName;
use crate::plan::{Key, Layout, is_same_key};
use crate::spec::{Service, TableKind};

/// It marks a one-off sort, so that its cost can be found.
const TAG: &str = "clustersim rebuild";

/// Snowflake SQL for a change of layout. It has not been run against Snowflake.
#[derive(Clone, Debug, Serialize)]
pub struct Scripts {
    /// Makes the change.
    pub apply: String,
    /// Puts today's settings back, and says what that does not restore.
    pub undo: String,
    /// Reads the figures of the stop-loss, 30 days on.
    pub check: String,
    /// The same change, for the table's dbt model.
    pub dbt: String,
}

impl Scripts {
    pub(crate) fn new(step: Step) -> Self {
        let change = Change {
            step,
            table: spelling::table_name(step.plan),
        };
        Self {
            apply: change.apply(),
            undo: change.undo(),
            check: change.check(),
            dbt: change.dbt(),
        }
    }
}

/// Writes the statements of one step.
struct Change<'a> {
    step: Step<'a>,
    table: QualifiedName,
}

/// Part of a script, and the time at which to run it.
struct Dated {
    time: i64,
    sql: String,
}

impl Change<'_> {
    fn apply(&self) -> String {
        let Step { plan, today, to } = self.step;
        if self.step.is_dbt_table() {
            let mut parts = vec![note(
                "dbt creates this table again on every run, so an ALTER would not last. Change its model instead.",
            )];
            parts.extend(self.caution_about_copy());
            parts.extend(self.derived_steps(today, to));
            return parts.join("\n");
        }

        let (now, later): (Vec<Dated>, Vec<Dated>) = self
            .dated_steps()
            .into_iter()
            .partition(|step| step.time == plan.clock.start);
        let mut parts = Vec::new();
        parts.extend(self.caution_about_classic());
        parts.extend(self.caution_about_copy());
        parts.extend(self.alter_search("DROP", today, to));
        parts.extend(now.into_iter().map(|step| step.sql));
        parts.extend(self.alter_search("ADD", to, today));
        match to.job() {
            Some(job) if self.step.overwrites() => parts.push(self.sort_in_task(job)),
            _ => parts.extend(self.job_steps(today, to)),
        }
        parts.extend(self.load_steps(today, to));
        parts.extend(self.derived_steps(today, to));
        for Dated { time, sql } in later {
            let date = time::datetime(time).strftime("%Y-%m-%d at %H:%M");
            parts.push(format!("-- On {date} UTC:\n{sql}"));
        }
        if parts.is_empty() {
            parts.push(note(
                "Nothing to run: no setting that SQL can change differs.",
            ));
        }
        parts.join("\n")
    }

    /// What happens once, in time order. An old key goes before a sort, and a new key comes after
    /// it, when the service has little left to do.
    fn dated_steps(&self) -> Vec<Dated> {
        let Step { plan, today, to } = self.step;
        let mut steps = Vec::new();
        let mut add = |time: i64, sql: String| steps.push(Dated { time, sql });

        let new_key = to.cluster_by.as_ref();
        let changes_key = !is_same_key(today.cluster_by.as_ref(), new_key);
        if changes_key && new_key.is_none() {
            add(plan.clock.start, self.set_key(None));
        }
        if let Some(sort) = to
            .rebuild
            .as_ref()
            .filter(|_| self.step.overwrites() && to.job().is_none())
        {
            for (time, _) in sort.schedule.firings() {
                add(time, self.sort_once(sort));
            }
        }
        if changes_key && new_key.is_some() {
            add(plan.clock.start, self.set_key(new_key));
        }
        for rekey in &to.rekeys {
            add(rekey.time, self.set_key(rekey.key.as_ref()));
        }
        for suspension in &to.suspensions {
            add(suspension.from, self.alter("SUSPEND RECLUSTER"));
            if let Some(until) = suspension.until {
                add(until, self.alter("RESUME RECLUSTER"));
            }
        }
        steps.sort_by_key(|step| step.time);
        steps
    }

    fn undo(&self) -> String {
        let Step { today, to, .. } = self.step;
        let mut parts = Vec::new();
        if self.step.is_dbt_table() {
            parts.push(example(
                "Give the model its old query and config:",
                &self.dbt_config(today),
            ));
            parts.extend(self.derived_steps(to, today));
            parts.push(note(
                "Its next run restores the old order. The credits stay spent.",
            ));
            return parts.join("\n");
        }

        parts.extend(self.alter_search("DROP", to, today));
        if !is_same_key(to.last_key(), today.cluster_by.as_ref()) {
            parts.push(self.set_key(today.cluster_by.as_ref()));
        } else if today.cluster_by.is_some() && !to.suspensions.is_empty() {
            parts.push(self.alter("RESUME RECLUSTER"));
        }
        parts.extend(self.alter_search("ADD", today, to));
        if self.step.overwrites() && to.job().is_some() {
            parts.push(format!("DROP TASK {};", self.task_name()));
        } else {
            parts.extend(self.job_steps(to, today));
        }
        parts.extend(self.load_steps(to, today));
        parts.extend(self.derived_steps(to, today));
        parts.push(note(&self.what_stays().join(" ")));
        parts.join("\n")
    }

    /// Sentences on what the undo cannot restore.
    fn what_stays(&self) -> Vec<String> {
        let Step { today, to, .. } = self.step;
        let changes_key = !is_same_key(today.cluster_by.as_ref(), to.last_key());
        let reorders = changes_key
            || self.step.changes_load_order()
            || !is_same_key(today.rebuild_order(), to.rebuild_order());
        if !reorders {
            return vec!["This cannot restore the credits that were spent.".to_owned()];
        }

        let mut sentences = vec![
            "This cannot restore the order that the rows had before, or the credits that were spent."
                .to_owned(),
        ];
        if changes_key && today.cluster_by.is_some() {
            sentences.push("The old key is billed as a new one.".to_owned());
        }
        if self.may_leave_classic() {
            sentences.push("It may come back on Optima, not on Classic.".to_owned());
        }
        if self.step.overwrites() {
            sentences.push(format!(
                "Until you drop it, {} has the rows from before the sort, but none written since.",
                self.clone_name()
            ));
        }
        sentences
    }

    fn may_leave_classic(&self) -> bool {
        let Step { today, to, .. } = self.step;
        today.service == Service::Classic && today.cluster_by.is_some() && to.last_key().is_none()
    }

    fn caution_about_classic(&self) -> Option<String> {
        self.may_leave_classic().then(|| {
            note(
                "A key that is set again later may be on Optima, so this may end Classic for good.",
            )
        })
    }

    fn caution_about_copy(&self) -> Option<String> {
        self.step.sets_key_that_copy_refuses().then(|| {
            note(
                "COPY INTO may fail (error 002300) on a table with this key, as it allows few functions. \
                 Use the key only if nothing loads the table with COPY or Snowpipe.",
            )
        })
    }

    /// What follows `ALTER` for this kind of table.
    fn keyword(&self) -> &'static str {
        match self.step.plan.spec.table.get_ref().kind {
            TableKind::Dynamic => "DYNAMIC TABLE",
            TableKind::Iceberg => "ICEBERG TABLE",
            _ => "TABLE",
        }
    }

    fn alter(&self, clause: &str) -> String {
        format!("ALTER {} {} {clause};", self.keyword(), self.table)
    }

    fn terms(&self, key: &Key) -> String {
        spelling::printed_terms(self.step.plan, key).join(", ")
    }

    fn set_key(&self, key: Option<&Key>) -> String {
        match key {
            Some(key) => self.alter(&format!("CLUSTER BY ({})", self.terms(key))),
            None => self.alter("DROP CLUSTERING KEY"),
        }
    }

    /// With a space before it, or empty if there is no key.
    fn order_by(&self, key: Option<&Key>) -> String {
        key.map_or(String::new(), |key| {
            format!(" ORDER BY {}", self.terms(key))
        })
    }

    /// Adds or drops search optimization on the columns that `has` searches and `lacks` does not.
    fn alter_search(&self, verb: &str, has: &Layout, lacks: &Layout) -> Option<String> {
        self.search_clause(verb, &has.searched, &lacks.searched)
            .map(|clause| self.alter(&clause))
    }

    fn search_clause(&self, verb: &str, columns: &[String], but: &[String]) -> Option<String> {
        let columns: Vec<String> = (columns.iter())
            .filter(|column| !but.contains(column))
            .map(|column| spelling::spelled(self.step.plan, column).to_string())
            .collect();
        (!columns.is_empty()).then(|| {
            format!(
                "{verb} SEARCH OPTIMIZATION ON EQUALITY({})",
                columns.join(", ")
            )
        })
    }
}
