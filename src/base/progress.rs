//! The link between a run and whoever watches it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Follows a run from another thread, and can stop it. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    control: Arc<Control>,
    counts: Arc<Counts>,
}

/// The state that a run shares with all its branches.
#[derive(Debug, Default)]
struct Control {
    /// Whether the run must end without a checkpoint. If so, `stopping` is set too.
    cancelled: AtomicBool,
    stopping: AtomicBool,
    /// The messages for the user that have not yet been taken.
    notes: Mutex<Vec<String>>,
}

/// The state that each branch has to itself.
#[derive(Debug, Default)]
struct Counts {
    /// Whether the run answers a stop with a checkpoint.
    resumable: AtomicBool,
    rows_done: AtomicU64,
    rows_expected: AtomicU64,
    stage: Mutex<String>,
}

/// Locks some text. A panic on another thread cannot have left it unfit to show.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Progress {
    /// Makes a run that has an `out` folder write a checkpoint, and end with [`Error::Stopped`].
    /// Any other is cancelled.
    pub fn stop(&self) {
        self.control.stopping.store(true, Relaxed);
    }

    /// Tells whether the run has been stopped or cancelled.
    pub fn is_stopping(&self) -> bool {
        self.control.stopping.load(Relaxed)
    }

    /// Makes the run end soon, without waiting for a checkpoint.
    pub fn cancel(&self) {
        self.control.cancelled.store(true, Relaxed);
        self.stop();
    }

    /// Counts the rows that have been generated or sorted so far.
    pub fn rows_done(&self) -> u64 {
        self.counts.rows_done.load(Relaxed)
    }

    /// Estimates the rows that the whole run takes. The estimate is revised as it goes.
    pub fn rows_expected(&self) -> u64 {
        self.counts
            .rows_expected
            .load(Relaxed)
            .max(self.rows_done())
    }

    /// Names what the run is working on.
    pub fn stage(&self) -> String {
        lock(&self.counts.stage).clone()
    }

    /// Takes what the run has had to tell its user since the last call.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.control.notes))
    }

    /// Leaves a message for [`Self::take_notes`].
    pub(crate) fn note(&self, text: String) {
        lock(&self.control.notes).push(text);
    }

    /// Makes the link for one of several runs, which counts its rows apart but stops with the rest.
    pub(crate) fn branch(&self) -> Self {
        Self {
            control: self.control.clone(),
            counts: Arc::default(),
        }
    }

    /// Says whether the run answers a stop with a checkpoint, and so must not be interrupted by
    /// one.
    pub(crate) fn set_resumable(&self, resumable: bool) {
        self.counts.resumable.store(resumable, Relaxed);
    }

    pub(crate) fn set_stage(&self, stage: &str) {
        stage.clone_into(&mut lock(&self.counts.stage));
    }

    /// Revises the estimate, to say that this many rows are still to do.
    pub(crate) fn expect_more(&self, rows: u64) {
        self.counts
            .rows_expected
            .store(self.rows_done() + rows, Relaxed);
    }

    /// Counts rows as done, and then fails if the run must end now.
    pub(crate) fn advance(&self, rows: u64) -> Result<()> {
        self.counts.rows_done.fetch_add(rows, Relaxed);
        self.check()
    }

    /// Fails with [`Error::Interrupted`] if the run must end now. A resumable run that has only been
    /// stopped goes on until it can write its checkpoint.
    pub(crate) fn check(&self) -> Result<()> {
        let must_end = if self.counts.resumable.load(Relaxed) {
            self.control.cancelled.load(Relaxed)
        } else {
            self.is_stopping()
        };

        if must_end {
            return Err(Error::Interrupted);
        }
        Ok(())
    }
}
