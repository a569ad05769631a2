//! The engine of [`Device::Auto`](super::Device::Auto): the CPU, assisted by a card where that is
//! quicker.
//!
//! A card is far quicker on a large batch, but it is slow to open, a trip to it takes as long as the
//! CPU needs for a small batch, and rows take time to move. So a run starts on the CPU, and a card
//! is opened beside it only once enough large batches are in sight. From then on those go to the
//! card, and their pieces stay there. An [`Account`] stops that whenever it has not paid.

mod account;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use self::account::{Account, Work};
use super::gpu::Gpu;
use super::pager::Pager;
use super::{
    Ends, Engine, EngineReport, Job, Measure, Overlap, Piece, Record, Rewrite, Rows, Setup, Span,
    batches, cpu, write,
};
use crate::{Error, Result};

/// A call is divided into batches of about this many rows, each of which is placed anew.
const BATCH_ROWS: u64 = 1 << 28;
/// Rows move between the two sides about this many at a time.
const MOVE_ROWS: u64 = 1 << 22;
/// A card takes a batch only if it has room for this many times its rows: as they were, as they
/// will be, and twice as they are on the way.
const ROOM_PER_ROW: u64 = 4;

pub type CardEngine = Pager<Gpu>;
/// Finds a card and opens an engine on it. It gives `None` if there is no card.
pub type Opener = Box<dyn FnOnce() -> Result<Option<CardEngine>> + Send>;

/// How far the card has come.
enum Card {
    Unopened(Opener),
    Opening(JoinHandle<Result<Option<CardEngine>>>),
    Open(Box<CardEngine>),
    Absent,
}

/// An engine that holds each stored row either on the CPU or on a card.
pub struct Assisted {
    setup: Setup,
    cpu: Box<dyn Engine>,
    card: Card,
    /// A card that has failed gets no more work, but may still give back its rows.
    has_card_failed: bool,
    account: Account,
    /// The time spent in moving rows between the two.
    moving_seconds: f64,
}

impl Assisted {
    pub fn new(setup: Setup, opener: Opener) -> Self {
        Self {
            cpu: cpu::open(setup.clone()),
            setup,
            card: Card::Unopened(opener),
            has_card_failed: false,
            account: Account::new(rayon::current_num_threads()),
            moving_seconds: 0.0,
        }
    }

    /// Starts to open the card if that now looks worth it, and takes it on once it is open.
    fn tend_card(&mut self) {
        self.card = match std::mem::replace(&mut self.card, Card::Absent) {
            Card::Unopened(opener) if self.account.is_worth_opening(&self.setup.progress) => {
                Card::Opening(std::thread::spawn(opener))
            }
            Card::Opening(thread) if thread.is_finished() => match thread.join() {
                Ok(Ok(Some(engine))) => Card::Open(Box::new(engine)),
                Ok(Ok(None)) => Card::Absent,
                Ok(Err(error)) => {
                    self.give_up_card(&error);
                    Card::Absent
                }
                Err(panic) => std::panic::resume_unwind(panic),
            },
            unchanged => unchanged,
        };
    }

    fn give_up_card(&mut self, error: &Error) {
        let cause = match error {
            Error::Device(cause) | Error::Memory(cause) => cause.clone(),
            other => other.to_string(),
        };
        let note = format!("The CPU goes on alone, because the GPU failed: {cause}.");
        self.setup.progress.note(note);
        self.has_card_failed = true;
    }

    /// Whether to give the card so many rows of some work, if it is open and has room. `needs`
    /// is all that the work's kernels depend on.
    fn wants_card(&mut self, work: Work, needs: impl Hash, rows: u64) -> bool {
        let task = BuildHasherDefault::<DefaultHasher>::default().hash_one(needs);
        if !self.account.note_batch(work, task, rows) {
            return false;
        }
        self.tend_card();
        let Card::Open(card) = &self.card else {
            return false;
        };
        let has_room = work == Work::Measure || ROOM_PER_ROW * rows <= card.spare_rows();
        has_room && !self.has_card_failed && self.account.may_use_card(task)
    }

    fn is_on_card(&self, span: &Span) -> bool {
        match (&self.card, &span.lease) {
            (Card::Open(card), Some(lease)) => card.holds(lease),
            _ => false,
        }
    }

    /// The engine on one side. The card must be open if it is asked for.
    fn engine(&mut self, on_card: bool) -> &mut dyn Engine {
        match &mut self.card {
            Card::Open(card) if on_card => &mut **card,
            _ => {
                assert!(!on_card, "only an open card is given work");
                &mut *self.cpu
            }
        }
    }

    /// The time that the card has spent on compiling and testing kernels.
    fn preparing_time(&self) -> Duration {
        match &self.card {
            Card::Open(card) => card.backend().preparing_time,
            _ => Duration::ZERO,
        }
    }

    /// Does some work on one side, and enters its time in the account.
    fn timed<T>(
        &mut self,
        on_card: bool,
        work: Work,
        rows: u64,
        task: impl FnOnce(&mut dyn Engine) -> Result<T>,
    ) -> Result<T> {
        let prepared_before = self.preparing_time();
        let started = Instant::now();
        let result = task(self.engine(on_card));

        // Compiling is paid for once, and says nothing of the batches to come.
        let preparing_time = self.preparing_time() - prepared_before;
        let seconds = (started.elapsed() - preparing_time).as_secs_f64();
        if on_card {
            self.account.add_card_work(work, rows, seconds);
        } else {
            self.account.add_cpu_work(work, rows, seconds);
        }
        result
    }

    /// Gives the sets copies, on one side, of any stored rows that they have on the other.
    fn bring_rows(&mut self, mut sets: Vec<&mut Rows>, to_card: bool) -> Result<()> {
        if !matches!(self.card, Card::Open(_)) {
            return Ok(());
        }

        let started = Instant::now();
        let must_move = |span: &Span| span.lease.is_some() && self.is_on_card(span) != to_card;
        let mut owners = Vec::new();
        let mut moving = Vec::new();
        for (index, rows) in sets.iter_mut().enumerate() {
            if !rows.spans().iter().any(must_move) {
                continue;
            }
            for span in std::mem::take(*rows).spans() {
                if must_move(span) {
                    owners.push(index);
                    moving.push(span.clone());
                } else {
                    rows.append(span.clone().into());
                }
            }
        }
        if moving.is_empty() {
            return Ok(());
        }

        let mut owners = owners.into_iter();
        for spans in batches(moving, MOVE_ROWS, Span::len) {
            let sizes: Vec<u64> = spans.iter().map(Span::len).collect();
            let packed = self.engine(!to_card).export(&spans)?;
            let copies = self.engine(to_card).import(&sizes, packed)?;
            for (rows, owner) in copies.into_iter().zip(&mut owners) {
                sets[owner].append(rows);
            }
        }

        let seconds = started.elapsed().as_secs_f64();
        self.moving_seconds += seconds;
        self.account.add_moving(seconds);
        Ok(())
    }

    fn rewrite_on(
        &mut self,
        on_card: bool,
        mut jobs: Vec<Job>,
        how: Rewrite,
    ) -> Result<Vec<Piece>> {
        let rows = jobs.iter().map(|job| job.rows.count()).sum();
        let sets = jobs.iter_mut().map(|job| &mut job.rows).collect();
        self.bring_rows(sets, on_card)?;
        self.timed(on_card, Work::Rewrite, rows, |engine| {
            // A card may take smaller jobs than the CPU does.
            let pieces_by_job = write::rewrite(engine, jobs, how)?;
            Ok(pieces_by_job.into_iter().flatten().collect())
        })
    }

    /// Gives what the card made of some work, or `None` if it failed and the CPU must do that.
    fn unless_failed<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error @ (Error::Device(_) | Error::Memory(_) | Error::Refused(_))) => {
                self.give_up_card(&error);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn measure_on(
        &mut self,
        on_card: bool,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        let rows = sets.iter().map(Rows::count).sum();
        self.timed(on_card, Work::Measure, rows, |engine| {
            engine.measure(sets, measure, uniforms)
        })
    }
}

impl Engine for Assisted {
    fn measure(
        &mut self,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        // Stored rows are measured where they lie. Only fresh ones can go either way.
        let spans = || sets.iter().flat_map(Rows::spans);
        let fresh_spans = spans().filter(|span| span.lease.is_none());
        let fresh_to_card =
            self.wants_card(Work::Measure, measure, fresh_spans.map(Span::len).sum());
        let is_for_card = |span: &Span| match span.lease {
            Some(_) => self.is_on_card(span),
            None => fresh_to_card,
        };
        if !spans().any(is_for_card) {
            return self.measure_on(false, sets, measure, uniforms);
        }

        let share_of = |on_card: bool| -> Vec<Rows> {
            let part_of = |rows: &Rows| {
                let spans = rows.spans().iter();
                let wanted = spans.filter(|span| is_for_card(span) == on_card);
                wanted.cloned().map(Rows::from).collect()
            };
            sets.iter().map(part_of).collect()
        };
        let card_sets = share_of(true);
        let cpu_sets = share_of(false);

        let mut from_card = None;
        if !self.has_card_failed {
            let result = self.measure_on(true, &card_sets, measure, uniforms);
            from_card = self.unless_failed(result)?;
        }
        let Some(mut records) = from_card else {
            let mut sets = sets.to_vec();
            self.bring_rows(sets.iter_mut().collect(), false)?;
            return self.measure_on(false, &sets, measure, uniforms);
        };

        let from_cpu = self.measure_on(false, &cpu_sets, measure, uniforms)?;
        for (record, other) in records.iter_mut().zip(from_cpu) {
            measure.merge(record, &other);
        }
        Ok(records)
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for batch in batches(jobs, BATCH_ROWS, |job| job.rows.count()) {
            let rows = batch.iter().map(|job| job.rows.count()).sum();
            if self.wants_card(Work::Rewrite, (how.order, how.change, how.measure), rows) {
                let result = self.rewrite_on(true, batch.clone(), how);
                if let Some(written) = self.unless_failed(result)? {
                    pieces.extend(written);
                    continue;
                }
            }
            pieces.extend(self.rewrite_on(false, batch, how)?);
        }
        Ok(pieces)
    }

    fn max_job_rows(&self) -> u64 {
        self.cpu.max_job_rows()
    }

    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>> {
        self.cpu.sweep(tables)
    }

    fn fetch(&mut self, rows: &Rows) -> Result<Vec<i64>> {
        let mut lanes = Vec::new();
        for span in rows.spans() {
            let holder = self.engine(self.is_on_card(span));
            lanes.extend(holder.fetch(&span.clone().into())?);
        }
        Ok(lanes)
    }

    fn export(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>> {
        let sides: Vec<bool> = spans.iter().map(|span| self.is_on_card(span)).collect();
        let mut exported = vec![Vec::new(); spans.len()];
        for on_card in [false, true] {
            let indices = (0..spans.len()).filter(|&index| sides[index] == on_card);
            let held: Vec<Span> = indices.clone().map(|index| spans[index].clone()).collect();
            if !held.is_empty() {
                for (index, bytes) in indices.zip(self.engine(on_card).export(&held)?) {
                    exported[index] = bytes;
                }
            }
        }
        Ok(exported)
    }

    fn import(&mut self, sizes: &[u64], packed: Vec<Vec<u8>>) -> Result<Vec<Rows>> {
        self.cpu.import(sizes, packed)
    }

    fn report(&self) -> EngineReport {
        let cpu = self.cpu.report();
        let Card::Open(card) = &self.card else {
            return cpu;
        };
        let card = card.report();
        if card.dispatches == 0 {
            return cpu;
        }

        let rows_sorted = card.rows_sorted + cpu.rows_sorted;
        EngineReport {
            seconds: card.seconds + cpu.seconds + self.moving_seconds,
            rows_sorted,
            share_left_to_cpu: cpu.rows_sorted as f64 / rows_sorted.max(1) as f64,
            spilled_rows: card.spilled_rows + cpu.spilled_rows,
            disk_bytes: card.disk_bytes + cpu.disk_bytes,
            ..card
        }
    }
}

impl Drop for Assisted {
    /// A driver may crash if the process ends while it is starting.
    fn drop(&mut self) {
        if let Card::Opening(thread) = std::mem::replace(&mut self.card, Card::Absent) {
            _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests;
