//! The writes that are the same in many layouts, so that their rows are generated only once.

use crate::Result;
use crate::checkpoint::{Archive, persist};
use crate::engine::{Engine, Measure, Piece, Record, Rows, write};
use crate::formats::new_format;
use crate::plan::{Key, Layout, Plan};

/// Whether a layout's loads are the shared ones: it neither holds nor sorts them.
pub fn takes_loads_as_they_come(layout: &Layout) -> bool {
    layout.batches.is_none() && layout.sort_on_load.is_none()
}

/// The partitions of the existing table, and of the loads as they arrive.
///
/// Once they are made, runs only read them.
pub struct SharedWrites {
    /// What their records hold: the schema, and the keys of every layout.
    measure: Measure,
    /// The rows of a full partition.
    file_rows: u64,
    is_made: bool,
    /// The existing table. If it is sorted, its rows are stored in the engine that made it.
    pub existing: Vec<Piece>,
    /// The record of each partition of each load, if any layout takes loads as they come. Their
    /// rows are ranges of ids, so a run on any engine can use them.
    pub load_records: Vec<Record>,
}

impl SharedWrites {
    /// They are empty until they are [made](Self::make).
    pub fn new(plan: &Plan) -> Self {
        let format = new_format();
        let keys: Vec<&Key> = plan.layouts.iter().flat_map(Layout::keys).collect();
        Self {
            measure: format.statistics(plan, &keys),
            file_rows: format.file_rows(plan.storage),
            is_made: false,
            existing: Vec::new(),
            load_records: Vec::new(),
        }
    }

    pub fn is_made(&self) -> bool {
        self.is_made
    }

    /// Saves or restores the partitions, with their rows.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            measure,
            file_rows: _,
            is_made,
            existing,
            load_records,
        } = self;
        persist!(archive, is_made, existing, load_records)?;
        archive.weigh(load_records.len() * size_of::<i64>() * measure.width());
        archive.rows(existing.iter_mut().map(|piece| &mut piece.rows))
    }

    /// Writes the existing table, and measures the loads.
    pub fn make(&mut self, plan: &Plan, engine: &mut dyn Engine) -> Result<()> {
        self.existing = self.write_existing(plan, engine)?;

        if plan.layouts.iter().any(takes_loads_as_they_come) {
            let loads = plan.loads.iter().filter(|load| load.feed.is_some());
            let partitions = loads
                .flat_map(|load| write::unsorted(load.ids.clone(), load.writers, self.file_rows))
                .map(Rows::fresh);
            self.load_records = write::measure_all(engine, partitions, &self.measure)?;
        }
        self.is_made = true;
        Ok(())
    }

    /// Writes the existing table on an engine. A run on another engine than the one that made
    /// these needs this, if the table is sorted.
    pub fn write_existing(&self, plan: &Plan, engine: &mut dyn Engine) -> Result<Vec<Piece>> {
        let Some(existing) = plan.existing() else {
            return Ok(Vec::new());
        };

        let writes = vec![write::Request {
            rows: Rows::fresh(existing.ids.clone()),
            writers: existing.writers,
        }];
        let order = plan.order(plan.sorted_by.as_ref());
        Ok(write::whole(engine, writes, self.file_rows, order, &self.measure)?.remove(0))
    }

    /// Where each word of a layout's records lies in the shared ones.
    pub fn places_of(&self, measure: &Measure) -> Vec<usize> {
        let mut places = Vec::new();
        for (reducer, _) in measure.reducers() {
            let place = self.measure.place(reducer);
            places.extend(place.expect("every layout's keys were measured"));
        }
        places
    }

    /// How many words a shared record has.
    pub fn record_width(&self) -> usize {
        self.measure.width()
    }
}
