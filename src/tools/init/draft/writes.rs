//! The draft's loads, updates and deletes.

use super::Draft;
use crate::tools::init::Facts;
use crate::tools::init::changes::Rate;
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

    fn recent(&mut self, days: u32) {
        match &self.clock {
            Some(clock) => self.page.set(
                "where",
                text(&format!("{clock} >= current_date - {days}")),
                Assumed,
                "recent rows; which ones decides much of the cost",
            ),
            None => self.page.set(
                "where",
                text("true"),
                Assumed,
                "any rows, which is the dearest case; narrow it if you can",
            ),
        }
    }

    pub(super) fn changes(&mut self) {
        let Facts {
            changes,
            profile,
            declared,
            ..
        } = self.facts;
        let every_hours = if declared.build.is_some() { 24 } else { 1 };
        let daily = profile
            .daily_share()
            .unwrap_or(DAY_SECONDS / self.past.length())
            * self.rows;
        let steady = Rate {
            every_hours,
            rows: (daily * every_hours as f64 / 24.0).round().max(1.0),
        };
        // A table that dbt rebuilds whole has every row in its history, on every run.
        let Some([added, updated, removed]) = changes
            .as_ref()
            .map(|own| own.rates)
            .filter(|_| declared.build != Some(Build::Whole))
        else {
            match profile.daily_share() {
                Some(_) => self.schedule(
                    "[[load]]",
                    steady,
                    Measured,
                    "the pace of the latest tenth of the rows",
                ),
                None => self.schedule("[[load]]", steady, Assumed, "the table's mean pace"),
            }
            match declared.build {
                Some(Build::Merge) => self.schedule(
                    "[[update]]",
                    steady,
                    Assumed,
                    "dbt merges: as many updates as new rows",
                ),
                Some(Build::DeleteInsert) => self.schedule(
                    "[[delete]]",
                    Rate {
                        rows: 3.0 * steady.rows,
                        ..steady
                    },
                    Assumed,
                    "dbt deletes and inserts",
                ),
                _ => return,
            }
            self.recent(3);
            return self.reload();
        };
        let again = removed
            .filter(|_| declared.build == Some(Build::DeleteInsert))
            .map_or(0.0, |rate| rate.rows / rate.every_hours as f64);
        if let Some(rate) = added {
            let rows = (rate.rows - again * rate.every_hours as f64)
                .round()
                .max(1.0);
            self.schedule(
                "[[load]]",
                Rate { rows, ..rate },
                Measured,
                "the mean of ROWS_ADDED",
            );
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
