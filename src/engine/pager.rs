//! Makes an engine of a backend: feeds it batches that fit its memory, and moves the rows that it is
//! not using to the shelf and back.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::store::{Homes, Lease, Shelf, Slot, Span, pack, unpack};
use super::{
    Backend, Ends, Engine, EngineReport, Job, Limits, Measure, Overlap, Piece, Record, Rewrite,
    RowFormat, Rows, Setup,
};
use crate::{Progress, Result};

/// The most spans in one call, which bounds their records.
const BATCH_SPANS: usize = 1 << 16;

pub struct Pager<B> {
    backend: B,
    limits: Limits,
    format: RowFormat,
    progress: Progress,
    shelf: Shelf,
    /// The leases that have a slot, oldest first, among some that have been dropped.
    resident: Vec<Weak<Lease>>,
    sweep_at: usize,
    rows_sorted: u64,
    spilled_rows: u64,
    busy: Duration,
}

/// Consecutive items that weigh at most `limit` together. A heavier one goes alone.
pub fn batches<T>(
    items: impl IntoIterator<Item = T>,
    limit: u64,
    weight: impl Fn(&T) -> u64,
) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.into_iter().peekable();
    std::iter::from_fn(move || {
        let mut batch = vec![items.next()?];
        let mut total = weight(&batch[0]);
        while let Some(item) = items.next_if(|item| total + weight(item) <= limit) {
            total += weight(&item);
            batch.push(item);
        }
        Some(batch)
    })
}

impl<B: Backend> Pager<B> {
    pub fn new(backend: B, setup: &Setup) -> Self {
        Self {
            limits: backend.limits(),
            backend,
            format: setup.format,
            progress: setup.progress.clone(),
            shelf: Shelf::new(setup.tiers.clone()),
            resident: Vec::new(),
            sweep_at: 0,
            rows_sorted: 0,
            spilled_rows: 0,
            busy: Duration::ZERO,
        }
    }

    fn timed<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (started, result) = (Instant::now(), work(self));
        self.busy += started.elapsed();
        result
    }

    fn register_all(&mut self, rows: &Rows) {
        rows.spans()
            .iter()
            .flat_map(|span| &span.lease)
            .for_each(|lease| self.register(lease));
    }

    fn register(&mut self, lease: &Arc<Lease>) {
        if self.resident.len() >= self.sweep_at {
            self.resident.retain(|lease| lease.strong_count() > 0);
            self.sweep_at = 2 * self.resident.len() + 1024;
        }
        self.resident.push(Arc::downgrade(lease));
    }

    /// Gives every span a place in the backend, with room for `extra` rows beside them.
    fn admit<'a>(&mut self, spans: impl Iterator<Item = &'a Span>, extra: u64) -> Result<()> {
        let mut wanted: Vec<&Arc<Lease>> = spans.flat_map(|span| &span.lease).collect();
        wanted.sort_unstable_by_key(|lease| Arc::as_ptr(lease));
        wanted.dedup_by_key(|lease| Arc::as_ptr(lease));
        let absent = || {
            wanted
                .iter()
                .copied()
                .filter(|lease| lease.page().is_none())
        };
        loop {
            let needed = extra + absent().map(|lease| lease.rows).sum::<u64>();
            let held = self.backend.arena().size();
            if needed == 0 || held == 0 || held + needed <= self.limits.resident_rows {
                return self.restore(absent().collect());
            }
            self.evict(&wanted)?;
        }
    }

    /// Closes the page that will be missed least: one with few, old and unwanted rows.
    fn evict(&mut self, wanted: &[&Arc<Lease>]) -> Result<()> {
        let pages = self.backend.arena().pages().into_iter();
        let mut heat: BTreeMap<usize, f64> = pages.map(|page| (page, 0.0)).collect();
        let leases: Vec<Arc<Lease>> = self
            .resident
            .drain(..)
            .flat_map(|at| at.upgrade())
            .collect();
        let by_age = (1..).zip(&leases).map(|(at, lease)| (f64::from(at), lease));
        for (weight, lease) in
            by_age.chain(wanted.iter().map(|&at| (4.0 * leases.len() as f64, at)))
        {
            if let Some(page) = lease.page() {
                *heat.entry(page).or_default() += weight * lease.rows as f64;
            }
        }
        let (&page, _) = heat
            .iter()
            .min_by(|a, b| a.1.total_cmp(b.1))
            .expect("a page is open");
        let (leaving, staying): (Vec<_>, Vec<_>) = leases
            .into_iter()
            .partition(|lease| lease.page() == Some(page));
        self.resident = staying.iter().map(Arc::downgrade).collect();

        let unpacked = leaving
            .iter()
            .filter(|lease| lease.homes().parcel.is_none());
        for leases in batches(unpacked, self.limits.transfer_rows(), |lease| lease.rows) {
            self.progress.check()?;
            let spans: Vec<Span> = leases
                .iter()
                .map(|&lease| Span::whole(lease.clone()))
                .collect();
            for (lease, bytes) in leases.into_iter().zip(self.pack(&spans)?) {
                lease.homes().parcel = Some(self.shelf.put(&bytes)?);
                self.spilled_rows += lease.rows;
            }
        }
        leaving.iter().for_each(|lease| lease.homes().slot = None);
        self.close(page);
        Ok(())
    }

    fn pack(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>> {
        let (format, mut packed) = (self.format, Vec::new());
        self.backend.read(spans, |rows| {
            packed = rows.par_iter().map(|rows| pack(rows, format)).collect();
        })?;
        Ok(packed)
    }

    fn unpack(&mut self, sizes: &[u64], packed: Vec<Vec<u8>>) -> Result<Vec<Slot>> {
        let format = self.format;
        self.backend.write(sizes, |spaces| {
            let work = spaces.into_par_iter().zip(packed);
            work.for_each(|(space, packed)| unpack(&packed, format, space));
        })
    }

    fn close(&mut self, page: usize) {
        self.backend.arena().close(page);
        self.backend.close(page);
    }

    fn restore(&mut self, absent: Vec<&Arc<Lease>>) -> Result<()> {
        for leases in batches(absent, self.limits.transfer_rows(), |lease| lease.rows) {
            self.progress.check()?;
            let mut homes: Vec<_> = leases.iter().map(|lease| lease.homes()).collect();
            let parcels = homes.iter().flat_map(|homes| &homes.parcel);
            let packed: Vec<_> = parcels
                .map(|at| self.shelf.get(at))
                .collect::<Result<_>>()?;
            let sizes: Vec<u64> = leases.iter().map(|lease| lease.rows).collect();
            let slots = self.unpack(&sizes, packed)?;
            homes
                .iter_mut()
                .zip(slots)
                .for_each(|(homes, slot)| homes.slot = Some(slot));
            leases.into_iter().for_each(|lease| self.register(lease));
        }
        Ok(())
    }
}

impl<B: Backend> Engine for Pager<B> {
    fn measure(
        &mut self,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        self.timed(|pager| {
            let mut records = vec![measure.empty(); sets.len()];
            let owned = sets
                .iter()
                .enumerate()
                .flat_map(|(set, rows)| rows.spans().iter().map(move |span| (set, span)));
            let limit = pager.limits.batch_rows;
            for batch in batches(owned, limit, |(_, span)| {
                span.len().max(limit / BATCH_SPANS as u64)
            }) {
                let (owners, spans): (Vec<usize>, Vec<&Span>) = batch.into_iter().unzip();
                pager.admit(spans.iter().copied(), 0)?;
                let parts = pager.backend.measure(&spans, measure, uniforms)?;
                for (set, part) in owners.into_iter().zip(parts) {
                    measure.merge(&mut records[set], &part);
                }
                pager
                    .progress
                    .advance(spans.iter().map(|span| span.len()).sum())?;
            }
            Ok(records)
        })
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        self.timed(|pager| {
            let mut pieces = Vec::new();
            for batch in batches(jobs, pager.limits.batch_rows, |job| job.rows.count()) {
                let rows: u64 = batch.iter().map(|job| job.rows.count()).sum();
                pager
                    .backend
                    .arena()
                    .abandoned()
                    .into_iter()
                    .for_each(|page| pager.close(page));
                // The pieces take as much room as the jobs, and so may the rows that are set aside.
                pager.admit(batch.iter().flat_map(|job| job.rows.spans()), 2 * rows)?;
                for piece in pager.backend.rewrite(batch, how)? {
                    pager.register_all(&piece.rows);
                    pieces.push(piece);
                }
                pager.rows_sorted += rows;
                pager.progress.advance(rows)?;
            }
            Ok(pieces)
        })
    }

    fn max_job_rows(&self) -> u64 {
        self.limits.job_rows
    }

    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>> {
        self.timed(|pager| pager.backend.sweep(tables))
    }

    fn fetch(&mut self, rows: &Rows) -> Result<Vec<i64>> {
        let (format, mut lanes) = (self.format, Vec::new());
        for span in rows.spans() {
            if span.lease.is_none() {
                lanes.extend(span.place().range.flat_map(|id| format.fresh(id)));
                continue;
            }
            self.admit(std::iter::once(span), 0)?;
            self.backend
                .read(std::slice::from_ref(span), |rows| match format {
                    RowFormat::Narrow => {
                        lanes.extend(
                            bytemuck::cast_slice(rows[0])
                                .iter()
                                .map(|&id: &u32| i64::from(id)),
                        );
                    }
                    RowFormat::Wide(_) => lanes.extend_from_slice(bytemuck::cast_slice(rows[0])),
                })?;
        }
        Ok(lanes)
    }

    fn export(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>> {
        self.progress.check()?;
        let from_shelf = |span: &Span| {
            let whole = span
                .lease
                .as_ref()
                .filter(|lease| lease.rows == span.len())?;
            whole
                .homes()
                .parcel
                .as_ref()
                .map(|parcel| self.shelf.get(parcel))
        };
        let shelved: Vec<Option<Result<_>>> = spans.iter().map(from_shelf).collect();
        let loose = spans
            .iter()
            .zip(&shelved)
            .filter(|(_, shelved)| shelved.is_none());
        let loose: Vec<Span> = loose.map(|(span, _)| span.clone()).collect();
        self.admit(loose.iter(), 0)?;
        let mut packed = self.pack(&loose)?.into_iter().map(Ok);
        shelved
            .into_iter()
            .filter_map(|shelved| shelved.or_else(|| packed.next()))
            .collect()
    }

    fn import(&mut self, sizes: &[u64], packed: Vec<Vec<u8>>) -> Result<Vec<Rows>> {
        self.progress.check()?;
        if self.backend.arena().size() + sizes.iter().sum::<u64>() <= self.limits.resident_rows {
            let sets: Vec<Rows> = self
                .unpack(sizes, packed)?
                .into_iter()
                .map(Rows::from)
                .collect();
            sets.iter().for_each(|rows| self.register_all(rows));
            return Ok(sets);
        }
        let shelve = |(&rows, bytes): (&u64, Vec<u8>)| {
            self.spilled_rows += rows;
            Ok(Rows::stored(
                rows,
                Homes {
                    slot: None,
                    parcel: Some(self.shelf.put(&bytes)?),
                },
            ))
        };
        sizes.iter().zip(packed).map(shelve).collect()
    }

    fn report(&self) -> EngineReport {
        EngineReport {
            seconds: self.busy.as_secs_f64(),
            rows_sorted: self.rows_sorted,
            spilled_rows: self.spilled_rows,
            disk_bytes: self.shelf.disk_bytes,
            ..self.backend.report()
        }
    }
}
