//! Tables that are written whole: the table itself, and those derived from it.

use super::history::Life;
use super::usage::Usage;
use crate::Result;
use crate::engine::{Job, Measure, Rewrite, Rows, write};
use crate::plan::{Cadence, View, Write, uniforms};
use crate::table::Table;

impl Write {
    /// An order that is only inherited costs no sort.
    fn usage(&self, bytes: f64, replaced: f64) -> Usage {
        let (rebuilt_sorted, rebuilt_plain) = if self.order_by.is_some() {
            (bytes, 0.0)
        } else {
            (0.0, bytes)
        };
        Usage {
            rebuilt_sorted,
            rebuilt_plain,
            replaced,
            ..Usage::default()
        }
    }
}

impl Life<'_, '_> {
    pub fn rebuild(&mut self, time: i64, cadence: Cadence) -> Result<()> {
        let own = self.layout.rebuild.as_ref().expect("it is on the agenda");
        let (mut rows, mut unbilled, replaced) = (Rows::default(), 0, self.upkeep.table.bytes());
        for partition in self
            .upkeep
            .table
            .ids()
            .into_iter()
            .map(|id| self.upkeep.remove(id))
        {
            rows.append(partition.rows);
            unbilled += partition.unbilled;
        }
        let count = rows.count();
        if self.firings == 0 {
            // Nothing has been changed or deleted, so the old copy's memory can go first.
            rows = Rows::fresh(0..count);
        }
        self.last_sort = own.order_by.as_ref();
        let (order, measure) = (
            self.scenario.order(self.last_sort),
            &self.upkeep.table.measure,
        );
        let pieces = write::whole(
            self.engine,
            vec![(rows, own.writers)],
            own.storage.capacity,
            order,
            measure,
        )?
        .remove(0);
        self.upkeep.write(time, pieces, self.last_sort, unbilled);
        self.meter.charge(
            time,
            cadence,
            own.usage(self.upkeep.table.bytes(), replaced) + self.indexing(count),
        );
        self.meter.disturb(time, cadence, count);
        Ok(())
    }

    /// Only the bounds of a derived table are kept.
    pub fn derive(&mut self, time: i64, index: usize) -> Result<Usage> {
        let (view, own) = &self.layout.derived[index];
        let (rows, mut table) = (
            self.rows_in(&self.scenario.views[*view], time)?,
            Table::keyless(self.scenario, own.storage),
        );
        let order = self
            .scenario
            .order(own.order_by.as_ref().or(self.last_sort));
        for piece in write::whole(
            self.engine,
            vec![(rows, own.writers)],
            own.storage.capacity,
            order,
            &table.measure,
        )?
        .remove(0)
        {
            let id = table.add(piece, (0, order.0.is_some()), 0);
            table.take_rows(id);
        }
        Ok(own.usage(
            table.bytes(),
            self.derived[*view]
                .replace(table)
                .map_or(0.0, |old| old.bytes()),
        ))
    }

    fn rows_in(&mut self, view: &View, time: i64) -> Result<Rows> {
        let mut given = [0; uniforms::PARAMS];
        given[uniforms::NOW] = time;
        let candidates = self.select(view.may_match, &given);
        let (counts, mut rows, mut mixed) = (
            self.count(&candidates, view.matches, &given)?,
            Rows::default(),
            Vec::<Job>::new(),
        );
        for (partition, matches) in candidates
            .into_iter()
            .map(|id| self.upkeep.table.get(id))
            .zip(counts)
        {
            if matches == partition.count {
                rows.append(partition.rows.clone());
            } else if matches > 0 {
                // Many partitions make one job, so that its set-up is shared.
                let job = mixed.pop_if(|job| job.rows.count() < 1 << 20);
                let job = mixed.push_mut(job.unwrap_or(Job {
                    rows: Rows::default(),
                    sizes: vec![0, 0],
                }));
                job.rows.append(partition.rows.clone());
                job.sizes = vec![
                    job.sizes[0] + matches,
                    job.sizes[1] + partition.count - matches,
                ];
            }
        }
        let how = Rewrite {
            order: &view.order,
            change: &[],
            measure: &Measure::default(),
            uniforms: &given,
        };
        // A few at a time, since the rows that do not match are stored until their batch is done.
        while !mixed.is_empty() {
            let batch = mixed.split_off(mixed.len().saturating_sub(16));
            write::rewrite(self.engine, batch, how)?
                .into_iter()
                .for_each(|mut halves| rows.append(halves.swap_remove(0).rows));
        }
        Ok(rows)
    }
}
