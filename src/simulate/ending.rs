//! The end of a layout's run: its last table, the work that it still owes, and its costs.

use super::history::{History, Life};
use super::quantities::Scans;
use super::timeline::Phase;
use super::usage::Meter;
use super::{Observer, search};
use crate::Result;
use crate::base::time::DAY;
use crate::formats::snowflake::service;
use crate::plan::Schedule;
use crate::table::Table;

impl Life<'_, '_> {
    /// Records the table at the end.
    pub fn end(&mut self, observer: &mut dyn Observer) -> Result<()> {
        self.check_sightings(0)?;
        self.snapshot(self.scenario.clock.end, Phase::End)?;
        let (table, layout, found) = (
            &self.upkeep.table,
            self.layout,
            &mut self.history.quantities,
        );
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| found.digest = table.digest(layout));
            observer.table_at_end(layout, table, self.engine)
        })?;
        (found.rows, found.partitions) = (table.rows(), table.partition_count());
        let derived = self.derived.iter().flatten().map(Table::bytes);
        found.live_bytes = derived.fold(table.bytes(), |sum, bytes| sum + bytes);
        std::mem::take(&mut self.timeline).finish(found, self.engine)
    }

    /// Lets a running service take a step past the end, and says whether it had one to take.
    pub fn drain(&mut self) -> Result<bool> {
        if self.upkeep.next_event().is_none() {
            return Ok(false);
        }
        let work = self.upkeep.step(self.engine, i128::MAX)?;
        let usage = self.usage_of(work);
        self.history.quantities.rows_owed += work.rows_rewritten;
        self.history.quantities.owed += usage;
        Ok(true)
    }

    /// After the last step, splits the costs.
    pub fn finish(mut self) -> Result<History> {
        let (scenario, layout) = (self.scenario, self.layout);
        let mut found = std::mem::take(&mut self.history.quantities);
        for rows in [
            &mut found.rows,
            &mut found.rows_rewritten,
            &mut found.rows_owed,
            &mut found.rows_billable,
        ] {
            *rows = scenario.sample.real(*rows);
        }
        found.values_indexed = found.rows * layout.searched.len() as u64;
        self.history.reached_level_cap = self
            .upkeep
            .table
            .in_written_order()
            .any(|partition| partition.level >= service::MAX_LEVEL);

        let (clock, writes) = (
            scenario.clock,
            layout
                .writes()
                .map(|write| &write.schedule)
                .filter(|schedule| schedule.recurs),
        );
        let shared = scenario.feeds.iter().chain(
            scenario
                .statements
                .iter()
                .map(|statement| &statement.schedule),
        );
        let writes: Vec<&Schedule> = writes.collect();
        let cycle = shared
            .chain(&layout.batches)
            .filter(|schedule| schedule.recurs)
            .chain(writes.iter().copied())
            .map(Schedule::period);
        let settled = self
            .meter
            .settle(clock.end, found.owed, cycle.fold(0.0, f64::max));
        found.days_to_settle = settled.map(|time| (time - clock.start) as f64 / DAY as f64);
        let owes_much = found.rows_owed > found.rows_rewritten / 10;
        self.history.is_starved =
            settled.is_some() && owes_much && self.last_rest < clock.start.midpoint(clock.end);
        let Meter {
            total,
            one_off,
            monthly,
            retained,
            ..
        } = self.meter;
        (
            found.usage,
            found.one_off,
            found.monthly,
            found.retained_bytes,
        ) = (total, one_off, monthly, retained);

        let on_own_table = |query: usize| {
            scenario.queries[query]
                .view
                .is_none_or(|view| self.derived[view].is_none())
        };
        search::narrow(
            (scenario, self.ledger, self.progress),
            &layout.searched,
            &mut self.history.scans,
            on_own_table,
        )?;
        let first_writes = writes
            .iter()
            .filter_map(|schedule| schedule.firings().next())
            .map(|(time, _)| time);
        let settled_from = first_writes.fold(
            settled
                .unwrap_or(clock.end)
                .max(clock.start.midpoint(clock.end)),
            i64::max,
        );
        let mut scans = vec![Vec::new(); scenario.queries.len()];
        self.ledger
            .draws
            .iter()
            .zip(&self.history.scans)
            .for_each(|(draw, &scan)| scans[draw.query].push((draw.time, scan)));
        found.queries = scans
            .into_iter()
            .map(|scans| Scans::new(scans, settled_from))
            .collect();
        Ok(History {
            quantities: found,
            ..self.history
        })
    }
}
