//! The draft's loads, updates and deletes.

use super::Draft;
use crate::tools::init::Facts;
use crate::tools::init::changes::{Changes, Rate};
use crate::tools::init::declared::Build;
use crate::tools::init::draft_text::Basis::{self, Assumed, Measured};
use crate::tools::init::draft_text::toml_string;
use crate::tools::init::past::DAY_SECONDS;

/// Updates and deletes are assumed to change the rows of this many of the latest days.
const RECENT_DAYS: u32 = 7;
/// The same for a dbt model that has no DML history.
const DBT_RECENT_DAYS: u32 = 3;

impl Draft<'_> {
    /// Starts the section of a load, an update or a delete, with its pace. `basis` and `why` are
    /// those of its rows.
    fn schedule(&mut self, header: &str, rate: Rate, basis: Basis, why: &str) {
        self.body.section(header);
        let every = match rate.every_hours {
            1 => "1 hour".to_owned(),
            24 => "1 day".to_owned(),
            hours => format!("{hours} hours"),
        };
        let every = toml_string(&every);
        if self.facts.changes.is_none() {
            self.body
                .set("every", every, Assumed, "give --dml to measure it");
        } else if rate.every_hours == 1 {
            let doubt = "the history is hourly; write less if it is more often";
            self.body.set("every", every, Assumed, doubt);
        } else {
            self.body
                .set("every", every, Measured, "the usual gap in the DML history");
        }
        self.body.set("rows", rate.rows, basis, why);
    }

    /// Writes a load, and says whether it is a COPY or an INSERT if anything tells.
    fn load(&mut self, rate: Rate, basis: Basis, why: &str) {
        self.schedule("[[load]]", rate, basis, why);
        if self.facts.declared.build.is_some() {
            self.body
                .set("via", toml_string("insert"), Measured, "dbt writes it");
            return;
        }

        let Some(workload) = &self.facts.workload else {
            return;
        };
        let writes = &workload.writes;
        if writes.loads() > 0.0 {
            let via = if writes.copies >= writes.inserts + writes.merges {
                "copy"
            } else {
                "insert"
            };
            self.body.set(
                "via",
                toml_string(via),
                Measured,
                "what most often wrote it, in the query history",
            );
        }
    }

    /// Confines the update or the delete that is being written to the rows of the latest days.
    fn where_recent(&mut self, days: u32) {
        let Some(clock) = self.clock else {
            let why = "any rows, which is the dearest case; narrow it if you can";
            return self.body.set("where", toml_string("true"), Assumed, why);
        };
        let filter = format!("{} >= current_date - {days}", self.spelled(clock));
        let why = "recent rows; which ones decides much of the cost";
        self.body.set("where", toml_string(&filter), Assumed, why);
        self.used.insert(clock.to_owned());
    }

    /// Writes the loads, updates and deletes.
    pub(super) fn changes(&mut self) {
        // A table that dbt writes whole has every row in its history, on every run.
        let is_whole = self.facts.declared.build.is_some_and(Build::is_whole);
        match &self.facts.changes {
            Some(changes) if !is_whole => self.measured_changes(changes),
            _ => self.assumed_changes(),
        }
    }

    /// Writes a load that keeps up the table's growth, and the changes that dbt's strategy implies.
    fn assumed_changes(&mut self) {
        let Facts {
            profile, declared, ..
        } = self.facts;
        let every_hours = if declared.build.is_some() { 24 } else { 1 };
        let daily = profile
            .daily_share()
            .unwrap_or(DAY_SECONDS / self.past.length())
            * self.rows;
        let rows = (daily * every_hours as f64 / 24.0).round().max(1.0);
        let steady = Rate { every_hours, rows };

        if profile.daily_share().is_some() {
            self.load(steady, Measured, "the pace of the latest tenth of the rows");
        } else {
            self.load(steady, Assumed, "the table's mean pace");
        }

        match declared.build {
            Some(Build::Merge) => {
                let why = "dbt merges: as many updates as new rows";
                self.schedule("[[update]]", steady, Assumed, why);
            }
            Some(Build::DeleteInsert) => {
                let rate = Rate {
                    rows: f64::from(DBT_RECENT_DAYS) * steady.rows,
                    ..steady
                };
                self.schedule("[[delete]]", rate, Assumed, "dbt deletes and inserts");
            }
            _ => return,
        }
        self.where_recent(DBT_RECENT_DAYS);
        self.mark_reload();
    }

    /// Writes each kind of change at the pace that the DML history shows.
    fn measured_changes(&mut self, changes: &Changes) {
        // The rows that dbt deletes and inserts again are among those added, but are not new.
        let reloaded_an_hour = changes
            .removed
            .filter(|_| self.facts.declared.build == Some(Build::DeleteInsert))
            .map_or(0.0, |rate| rate.rows / rate.every_hours as f64);

        if let Some(rate) = changes.added {
            let rows = (rate.rows - reloaded_an_hour * rate.every_hours as f64)
                .round()
                .max(1.0);
            self.load(Rate { rows, ..rate }, Measured, "the mean of ROWS_ADDED");
        }
        if let Some(rate) = changes.updated {
            self.schedule("[[update]]", rate, Measured, "the mean of ROWS_UPDATED");
            self.where_recent(RECENT_DAYS);
        }
        if let Some(rate) = changes.removed {
            self.schedule("[[delete]]", rate, Measured, "the mean of ROWS_REMOVED");
            self.where_recent(RECENT_DAYS);
            self.mark_reload();
        }
    }

    /// Says that the delete that is being written loads its rows again, if dbt does that.
    fn mark_reload(&mut self) {
        if self.facts.declared.build == Some(Build::DeleteInsert) {
            self.body.set(
                "reload",
                true,
                Measured,
                "the model's strategy is delete+insert",
            );
        }
    }
}
