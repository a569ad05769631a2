//! Makes an engine of a backend: feeds it batches that fit its memory, and moves the rows that it is
//! not using to the spill store and back.
//!
//! Stored rows belong to leases. A lease is resident while it has a slot in one of the backend's
//! pages, and a backend can work only on resident rows. Before each batch, the pager evicts whole
//! pages until there is room, and then restores the leases that the batch needs.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::store::{Copies, Lease, Slot, Span, SpillStore, pack, unpack};
use super::{
    Backend, Ends, Engine, EngineReport, Job, Limits, Measure, Overlap, Piece, Record, Rewrite,
    RowFormat, Rows, Setup, batches,
};
use crate::{Error, Progress, Result};

/// The most spans that a backend measures in one call, which bounds the size of their records.
const MAX_BATCH_SPANS: u64 = 1 << 16;
/// The list of resident leases is cleared of dropped ones when it has doubled, and grown by this many
/// more.
const PRUNING_SLACK: usize = 1024;
/// In choosing a page to evict, a row that the next batch needs counts this many times as much as the
/// newest row does.
const WANTED_ROW_WEIGHT: f64 = 4.0;
/// After a refusal of memory, the pages shrink by one part in this many.
const PARTS_GIVEN_UP: u64 = 4;
/// A batch that has been refused memory this many times is given up.
const MAX_REFUSALS: usize = 8;

/// An [`Engine`] that runs any amount of work on a backend with limited memory.
pub struct Pager<B> {
    backend: B,
    limits: Limits,
    format: RowFormat,
    progress: Progress,
    spill_store: SpillStore,
    /// The resident leases, oldest first, among some that have since been dropped.
    resident: Vec<Weak<Lease>>,
    /// The length at which `resident` is next cleared of dropped leases.
    prune_at: usize,

    // These are totals for the report.
    rows_sorted: u64,
    spilled_rows: u64,
    busy: Duration,
}

impl<B: Backend> Pager<B> {
    pub fn new(backend: B, setup: &Setup) -> Self {
        Self {
            limits: backend.limits(),
            backend,
            format: setup.format,
            progress: setup.progress.clone(),
            spill_store: SpillStore::new(setup.tiers.clone()),
            resident: Vec::new(),
            prune_at: 0,
            rows_sorted: 0,
            spilled_rows: 0,
            busy: Duration::ZERO,
        }
    }

    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// Whether the rows of `lease` are this engine's, be they resident or spilled.
    pub fn holds(&self, lease: &Lease) -> bool {
        if lease.is_in(self.backend.arena()) {
            return true;
        }
        let spilled = &lease.copies().spilled;
        spilled
            .as_ref()
            .is_some_and(|spilled| self.spill_store.holds(spilled))
    }

    /// How many more rows could be resident beside those that are.
    pub fn spare_rows(&self) -> u64 {
        let lent_rows = self.backend.arena().lent_size();
        self.limits.resident_rows.saturating_sub(lent_rows)
    }

    /// Does `work`. Each time that the backend is refused memory, this lowers its limit to less than
    /// it holds, which spills rows, and tries again.
    fn within_memory<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        for _ in 1..MAX_REFUSALS {
            let result = work(self);
            let held_rows = self.backend.arena().total_size();
            let lower_limit = held_rows.min(self.limits.resident_rows);
            let is_refused = B::MAY_BE_REFUSED_MEMORY && matches!(result, Err(Error::Memory(_)));
            if !is_refused || lower_limit == 0 {
                return result;
            }

            self.limits.resident_rows = lower_limit - lower_limit.div_ceil(PARTS_GIVEN_UP);
            while !self.has_room_for(0) {
                self.evict_a_page(&[])?;
            }
        }
        work(self)
    }

    /// Does `work`, and adds its time to the time that the engine has been busy.
    fn timed<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let started = Instant::now();
        let result = work(self);
        self.busy += started.elapsed();
        result
    }

    /// Notes that the leases of `rows` have just become resident.
    fn register_all(&mut self, rows: &Rows) {
        for lease in rows.spans().iter().flat_map(|span| &span.lease) {
            self.register(lease);
        }
    }

    /// Notes that `lease` has just become resident.
    fn register(&mut self, lease: &Arc<Lease>) {
        debug_assert!(lease.is_in(self.backend.arena()));
        if self.resident.len() >= self.prune_at {
            self.resident.retain(|lease| lease.strong_count() > 0);
            self.prune_at = 2 * self.resident.len() + PRUNING_SLACK;
        }
        self.resident.push(Arc::downgrade(lease));
    }

    /// Whether the backend could open pages for `rows` more rows, and stay within its limit.
    fn has_room_for(&self, rows: u64) -> bool {
        self.backend.arena().total_size() + rows <= self.limits.resident_rows
    }

    /// Makes the stored rows of `spans` resident, with room for `extra_rows` rows beside them.
    fn make_resident<'a>(
        &mut self,
        spans: impl Iterator<Item = &'a Span>,
        extra_rows: u64,
    ) -> Result<()> {
        let mut wanted: Vec<&Arc<Lease>> = spans.flat_map(|span| &span.lease).collect();
        wanted.sort_unstable_by_key(|lease| Arc::as_ptr(lease));
        wanted.dedup_by_key(|lease| Arc::as_ptr(lease));

        // An eviction may take wanted rows too, so what is absent is found anew after each.
        loop {
            let absent: Vec<&Arc<Lease>> = wanted
                .iter()
                .copied()
                .filter(|lease| lease.page().is_none())
                .collect();
            let needed_rows = extra_rows + absent.iter().map(|lease| lease.rows).sum::<u64>();

            let nothing_to_evict = self.backend.arena().total_size() == 0;
            if needed_rows == 0 || nothing_to_evict || self.has_room_for(needed_rows) {
                return self.restore(absent);
            }
            self.evict_a_page(&wanted)?;
        }
    }

    /// Spills the rows of the page that will be missed least, and closes it. The `wanted` leases are
    /// those that the next batch needs.
    fn evict_a_page(&mut self, wanted: &[&Arc<Lease>]) -> Result<()> {
        let resident: Vec<Arc<Lease>> = self.resident.iter().filter_map(Weak::upgrade).collect();
        let page = least_missed_page(self.backend.arena().pages(), &resident, wanted);

        let (leaving, staying): (Vec<_>, Vec<_>) = resident
            .into_iter()
            .partition(|lease| lease.page() == Some(page));

        self.spill(&leaving)?;
        self.resident = staying.iter().map(Arc::downgrade).collect();
        for lease in &leaving {
            let mut copies = lease.copies();
            assert!(
                copies.spilled.is_some(),
                "rows keep a copy when they lose their slot"
            );
            copies.slot = None;
        }
        self.close_page(page);
        Ok(())
    }

    /// Gives each of these resident leases a copy in the spill store, unless it has one already.
    fn spill(&mut self, leases: &[Arc<Lease>]) -> Result<()> {
        let unspilled = leases
            .iter()
            .filter(|lease| lease.copies().spilled.is_none());
        for batch in batches(unspilled, self.limits.transfer_rows(), |lease| lease.rows) {
            self.progress.check()?;
            let spans: Vec<Span> = batch
                .iter()
                .map(|&lease| Span::whole(lease.clone()))
                .collect();
            let packed = self.pack_spans(&spans)?;

            for (lease, bytes) in batch.into_iter().zip(packed) {
                lease.copies().spilled = Some(self.spill_store.put(&bytes)?);
                self.spilled_rows += lease.rows;
            }
        }
        Ok(())
    }

    /// Makes `absent` leases resident, from their copies in the spill store. They keep those, so
    /// evicting them again costs nothing.
    fn restore(&mut self, absent: Vec<&Arc<Lease>>) -> Result<()> {
        for batch in batches(absent, self.limits.transfer_rows(), |lease| lease.rows) {
            self.progress.check()?;
            let mut packed = Vec::with_capacity(batch.len());
            for lease in &batch {
                packed.push(
                    self.read_spilled(lease)?
                        .expect("rows without a slot were spilled"),
                );
            }

            let sizes: Vec<u64> = batch.iter().map(|lease| lease.rows).collect();
            let slots = self.unpack_to_slots(&sizes, &packed)?;

            for (lease, slot) in batch.into_iter().zip(slots) {
                let mut copies = lease.copies();
                assert!(copies.slot.is_none(), "only an eviction takes a slot away");
                copies.slot = Some(slot);
                drop(copies);
                self.register(lease);
            }
        }
        Ok(())
    }

    /// The packed rows of `lease`, if it has a copy in the spill store.
    fn read_spilled(&mut self, lease: &Lease) -> Result<Option<Vec<u8>>> {
        match &lease.copies().spilled {
            Some(spilled) => self.spill_store.get(spilled).map(Some),
            None => Ok(None),
        }
    }

    /// Packs the rows of each span, which must be resident.
    fn pack_spans(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>> {
        if spans.is_empty() {
            return Ok(Vec::new());
        }

        let format = self.format;
        let mut packed = Vec::new();
        self.backend.read(spans, |bytes_by_span| {
            packed = bytes_by_span
                .par_iter()
                .map(|bytes| pack(bytes, format))
                .collect();
        })?;
        Ok(packed)
    }

    /// Unpacks each of `packed` into a new slot of the backend. `sizes` says how many rows each has.
    fn unpack_to_slots(&mut self, sizes: &[u64], packed: &[Vec<u8>]) -> Result<Vec<Slot>> {
        let format = self.format;
        self.backend.write(sizes, |spaces| {
            let work = spaces.into_par_iter().zip(packed);
            work.for_each(|(space, packed)| unpack(packed, format, space));
        })
    }

    /// Gives back the memory of a page that holds no rows.
    fn close_page(&mut self, page: usize) {
        self.backend.arena().close(page);
        self.backend.close(page);
    }

    /// Does the work of [`Engine::measure`]. A set's spans are measured apart, perhaps in different
    /// batches, and their records are merged.
    fn measure_in_batches(
        &mut self,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        let mut records = vec![measure.empty(); sets.len()];
        let parts = sets
            .iter()
            .enumerate()
            .flat_map(|(set, rows)| rows.spans().iter().map(move |span| SetPart { set, span }));

        // Counting a short span as longer than it is keeps a batch to its number of spans.
        let max_rows = self.limits.batch_rows;
        let min_weight = max_rows / MAX_BATCH_SPANS;
        for batch in batches(parts, max_rows, |part| part.span.len().max(min_weight)) {
            let spans: Vec<&Span> = batch.iter().map(|part| part.span).collect();
            let span_records = self.within_memory(|pager| {
                pager.make_resident(spans.iter().copied(), 0)?;
                pager.backend.measure(&spans, measure, uniforms)
            })?;
            for (part, record) in batch.iter().zip(span_records) {
                measure.merge(&mut records[part.set], &record);
            }
            self.progress
                .advance(spans.iter().map(|span| span.len()).sum())?;
        }
        Ok(records)
    }

    /// Does the work of [`Engine::rewrite`].
    fn rewrite_in_batches(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for mut batch in batches(jobs, self.limits.batch_rows, |job| job.rows.count()) {
            for page in self.backend.arena().empty_oversized_pages() {
                self.close_page(page);
            }

            // The pieces take as much room as the jobs, and so may the rows that are set aside.
            let rows: u64 = batch.iter().map(|job| job.rows.count()).sum();
            let written = self.within_memory(|pager| {
                pager.make_resident(batch.iter().flat_map(|job| job.rows.spans()), 2 * rows)?;

                // A backend that is given the only hold on the old rows can free them early.
                let jobs = if B::MAY_BE_REFUSED_MEMORY {
                    batch.clone()
                } else {
                    std::mem::take(&mut batch)
                };
                pager.backend.rewrite(jobs, how)
            })?;

            for piece in written {
                self.register_all(&piece.rows);
                pieces.push(piece);
            }
            self.rows_sorted += rows;
            self.progress.advance(rows)?;
        }
        Ok(pieces)
    }
}

/// One span of a set of rows that is being measured.
struct SetPart<'a> {
    /// The index of the set.
    set: usize,
    span: &'a Span,
}

/// Chooses, of the open `pages`, one whose rows are few, old and not `wanted`. The `resident` leases
/// are given oldest first.
fn least_missed_page(pages: Vec<usize>, resident: &[Arc<Lease>], wanted: &[&Arc<Lease>]) -> usize {
    let mut worth: BTreeMap<usize, f64> = pages.into_iter().map(|page| (page, 0.0)).collect();
    let mut add_worth = |lease: &Lease, weight: f64| {
        if let Some(page) = lease.page() {
            *worth.get_mut(&page).expect("slots lie in open pages") += weight * lease.rows as f64;
        }
    };

    // A row of the oldest lease is worth 1, a row of the next 2, and so on.
    for (rank, lease) in (1..).zip(resident) {
        add_worth(lease, f64::from(rank));
    }
    for lease in wanted {
        add_worth(lease, WANTED_ROW_WEIGHT * resident.len() as f64);
    }

    let least = worth.into_iter().min_by(|(_, a), (_, b)| a.total_cmp(b));
    let (page, _) = least.expect("a page is open");
    page
}

impl<B: Backend> Engine for Pager<B> {
    fn measure(
        &mut self,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        self.timed(|pager| pager.measure_in_batches(sets, measure, uniforms))
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        self.timed(|pager| pager.rewrite_in_batches(jobs, how))
    }

    fn max_job_rows(&self) -> u64 {
        self.limits.job_rows
    }

    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>> {
        self.timed(|pager| pager.within_memory(|pager| pager.backend.sweep(tables)))
    }

    fn fetch(&mut self, rows: &Rows) -> Result<Vec<i64>> {
        let format = self.format;
        let mut lanes = Vec::new();

        for span in rows.spans() {
            if span.lease.is_none() {
                let ids = span.place().range;
                lanes.extend(ids.flat_map(|id| format.fresh(id)));
                continue;
            }

            self.within_memory(|pager| pager.make_resident(std::iter::once(span), 0))?;
            self.backend
                .read(std::slice::from_ref(span), |bytes_by_span| {
                    append_lanes(&mut lanes, bytes_by_span[0], format);
                })?;
        }
        Ok(lanes)
    }

    fn export(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>> {
        self.progress.check()?;

        // A span that is the whole of a spilled lease is packed already.
        let mut exported = vec![Vec::new(); spans.len()];
        let mut indices_to_pack = Vec::new();
        for (index, span) in spans.iter().enumerate() {
            if let Some(lease) = &span.lease
                && lease.rows == span.len()
                && let Some(bytes) = self.read_spilled(lease)?
            {
                exported[index] = bytes;
            } else {
                indices_to_pack.push(index);
            }
        }

        let spans_to_pack: Vec<Span> = indices_to_pack
            .iter()
            .map(|&index| spans[index].clone())
            .collect();
        self.within_memory(|pager| pager.make_resident(spans_to_pack.iter(), 0))?;
        let packed = self.pack_spans(&spans_to_pack)?;
        for (index, bytes) in indices_to_pack.into_iter().zip(packed) {
            exported[index] = bytes;
        }
        Ok(exported)
    }

    fn import(&mut self, sizes: &[u64], packed: Vec<Vec<u8>>) -> Result<Vec<Rows>> {
        self.progress.check()?;
        let mut sets = Vec::with_capacity(sizes.len());

        if self.has_room_for(sizes.iter().sum()) {
            for slot in self.within_memory(|pager| pager.unpack_to_slots(sizes, &packed))? {
                let rows = Rows::from(slot);
                self.register_all(&rows);
                sets.push(rows);
            }
        } else {
            // The rows are packed already, so spilling them is cheaper than evicting others.
            for (&size, bytes) in sizes.iter().zip(packed) {
                self.spilled_rows += size;
                let spilled = self.spill_store.put(&bytes)?;
                sets.push(Rows::stored(
                    size,
                    Copies {
                        slot: None,
                        spilled: Some(spilled),
                    },
                ));
            }
        }
        Ok(sets)
    }

    fn report(&self) -> EngineReport {
        EngineReport {
            seconds: self.busy.as_secs_f64(),
            rows_sorted: self.rows_sorted,
            spilled_rows: self.spilled_rows,
            disk_bytes: self.spill_store.disk_bytes,
            ..self.backend.report()
        }
    }
}

/// Appends the lanes of stored rows to `lanes`, each widened to 64 bits.
fn append_lanes(lanes: &mut Vec<i64>, stored: &[u8], format: RowFormat) {
    match format {
        RowFormat::Narrow => {
            let ids: &[u32] = bytemuck::cast_slice(stored);
            lanes.extend(ids.iter().copied().map(i64::from));
        }
        RowFormat::Wide(_) => lanes.extend_from_slice(bytemuck::cast_slice(stored)),
    }
}
