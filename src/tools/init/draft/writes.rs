//! The draft's loads, updates and deletes.

use super::Draft;
use crate::tools::init::Facts;
use crate::tools::init::changes::{Changes, Rate};
use crate::tools::init::columns::DAY_SECONDS;
use crate::tools::init::declared::Build;
use crate::tools::init::page::Basis::{self, Assumed, Measured};
use crate::tools::init::page::text;

impl Draft<'_> {
    fn schedule(&mut self, header: &str, rate: Rate, basis: Basis, why: &str) {
        self.page.section(header);
        let every = match rate.every_hours {
            1 => "1 hour".to_owned(),
            24 => "1 day".to_owned(),
            hours => format!("{hours} hours"),
        };
        match (self.facts.changes.is_some(), rate.every_hours) {
            (true, 1) => self.page.set(
                "every",
                text(&every),
                Assumed,
                "the history is hourly; write less if it is more often",
            ),
            (true, _) => self.page.set(
                "every",
                text(&every),
                Measured,
                "the usual gap in the DML history",
            ),
            (false, _) => self
                .page
                .set("every", text(&every), Assumed, "give --dml to measure it"),
        }
        self.page.set("rows", rate.rows, basis, why);
    }

    fn load(&mut self, rate: Rate, basis: Basis, why: &str) {
        self.schedule("[[load]]", rate, basis, why);
        if self.facts.declared.build.is_some() {
            self.page
                .set("via", text("insert"), Measured, "dbt writes it");
            return;
        }

        let Some(workload) = &self.facts.workload else {
            return;
        };
        let writes = &workload.writes;
        if writes.copies + writes.inserts + writes.merges > 0.0 {
            let via = if writes.copies >= writes.inserts + writes.merges {
                "copy"
            } else {
                "insert"
            };
            self.page.set(
                "via",
                text(via),
                Measured,
                "what most often wrote it, in the query history",
            );
        }
    }

    fn recent(&mut self, days: u32) {
        let Some(clock) = self.clock else {
            let why = "any rows, which is the dearest case; narrow it if you can";
            return self.page.set("where", text("true"), Assumed, why);
        };
        let filter = format!("{} >= current_date - {days}", self.spelled(clock));
        let why = "recent rows; which ones decides much of the cost";
        self.page.set("where", text(&filter), Assumed, why);
        self.used.insert(clock.to_owned());
    }

    pub(super) fn changes(&mut self) {
        // A table that dbt writes whole has every row in its history, on every run.
        let is_whole = self.facts.declared.build.is_some_and(Build::is_whole);
        match &self.facts.changes {
            Some(changes) if !is_whole => self.measured_changes(changes),
            _ => self.assumed_changes(),
        }
    }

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
                    rows: 3.0 * steady.rows,
                    ..steady
                };
                self.schedule("[[delete]]", rate, Assumed, "dbt deletes and inserts");
            }
            _ => return,
        }
        self.recent(3);
        self.reload();
    }

    fn measured_changes(&mut self, changes: &Changes) {
        let [added, updated, removed] = changes.rates;
        let reloaded_an_hour = removed
            .filter(|_| self.facts.declared.build == Some(Build::DeleteInsert))
            .map_or(0.0, |rate| rate.rows / rate.every_hours as f64);

        if let Some(rate) = added {
            let rows = (rate.rows - reloaded_an_hour * rate.every_hours as f64)
                .round()
                .max(1.0);
            self.load(Rate { rows, ..rate }, Measured, "the mean of ROWS_ADDED");
        }
        if let Some(rate) = updated {
            self.schedule("[[update]]", rate, Measured, "the mean of ROWS_UPDATED");
            self.recent(7);
        }
        if let Some(rate) = removed {
            self.schedule("[[delete]]", rate, Measured, "the mean of ROWS_REMOVED");
            self.recent(7);
            self.reload();
        }
    }

    fn reload(&mut self) {
        if self.facts.declared.build == Some(Build::DeleteInsert) {
            self.page.set(
                "reload",
                true,
                Measured,
                "the model's strategy is delete+insert",
            );
        }
    }
}
