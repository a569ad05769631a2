//! The writes that are the same in many layouts, so that their rows are generated only once.

use crate::Result;
use crate::checkpoint::{Archive, persist};
use crate::engine::{Engine, Measure, Piece, Rows, batches, write};
use crate::formats::new_format;
use crate::plan::{Key, Layout, Plan};

/// The records of this many partitions of loads are always worth keeping for the later layouts.
const FEW_PARTITIONS: u64 = 1 << 23;
/// So are those of more, while they are at most this many times as many as would hold their rows.
/// The table takes more room than they do then.
const MOST_PER_FULL_PARTITION: u64 = 16;
/// The partitions of loads are measured this many at a time.
const PARTITIONS_PER_BATCH: u64 = 1 << 16;

/// Whether a layout's loads are the shared ones: it neither holds nor sorts them, and they are
/// [kept](keeps_load_records).
pub fn shares_loads(plan: &Plan, layout: &Layout) -> bool {
    layout.batches.is_none() && layout.sort_on_load.is_none() && keeps_load_records(plan)
}

/// Whether the loads are measured once for all layouts. The records of a great many small loads
/// would outweigh the table that they are packed into, so each layout measures those as it goes.
fn keeps_load_records(plan: &Plan) -> bool {
    let full_partitions = plan.rows_loaded() / plan.storage.capacity;
    plan.partitions_loaded <= FEW_PARTITIONS.max(MOST_PER_FULL_PARTITION * full_partitions)
}

/// Whether any of a plan's layouts [shares its loads](shares_loads).
pub fn has_shared_loads(plan: &Plan) -> bool {
    plan.layouts.iter().any(|layout| shares_loads(plan, layout))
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
    /// The record of each partition of each load, end to end, if any layout shares loads. Their
    /// rows are ranges of ids, so a run on any engine can use them.
    load_records: Vec<i64>,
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
            measure: _,
            file_rows: _,
            is_made,
            existing,
            load_records,
        } = self;
        persist!(archive, is_made, existing, load_records)?;
        archive.weigh(load_records.len() * size_of::<i64>());
        archive.rows(existing.iter_mut().map(|piece| &mut piece.rows))
    }

    /// Writes the existing table, and measures the loads.
    pub fn make(&mut self, plan: &Plan, engine: &mut dyn Engine) -> Result<()> {
        self.existing = self.write_existing(plan, engine)?;
        if has_shared_loads(plan) {
            self.load_records = self.measure_loads(plan, engine)?;
        }
        self.is_made = true;
        Ok(())
    }

    /// Gives the records of the partitions of the loads, end to end.
    fn measure_loads(&self, plan: &Plan, engine: &mut dyn Engine) -> Result<Vec<i64>> {
        let partitions = plan
            .loads
            .after_existing()
            .flat_map(|load| write::unsorted(load.ids.clone(), load.writers(), self.file_rows))
            .map(Rows::fresh);

        let mut words = Vec::new();
        for batch in batches(partitions, PARTITIONS_PER_BATCH, |_| 1) {
            for record in write::measure_all(engine, batch.into_iter(), &self.measure)? {
                words.extend_from_slice(&record);
            }
        }
        Ok(words)
    }

    /// The record of a partition of a load, by its place among those of all the loads.
    pub fn load_record(&self, index: usize) -> &[i64] {
        let width = self.record_width();
        &self.load_records[index * width..][..width]
    }

    /// Writes the existing table on an engine. A run on another engine than the one that made
    /// these needs this, if the table is sorted.
    pub fn write_existing(&self, plan: &Plan, engine: &mut dyn Engine) -> Result<Vec<Piece>> {
        let Some(existing) = plan.loads.existing() else {
            return Ok(Vec::new());
        };

        let writes = vec![write::Request {
            rows: Rows::fresh(existing.ids.clone()),
            writers: existing.writers(),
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
