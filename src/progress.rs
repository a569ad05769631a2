//! The link between a run and whoever watches it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Error, Result};

/// Follows a run from another thread, and can cancel it. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<State>);

#[derive(Debug, Default)]
struct State {
    cancelled: AtomicBool,
    done: AtomicU64,
    expected: AtomicU64,
    stage: Mutex<String>,
}

impl Progress {
    /// Makes the run stop soon with [`Error::Interrupted`].
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    /// Rows generated or sorted so far.
    pub fn rows_done(&self) -> u64 {
        self.0.done.load(Relaxed)
    }

    /// An estimate of the rows that the whole run takes, revised as it goes.
    pub fn rows_expected(&self) -> u64 {
        self.0.expected.load(Relaxed).max(self.rows_done())
    }

    /// What the run is working on.
    pub fn stage(&self) -> String {
        self.0.stage.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn set_stage(&self, stage: &str) {
        stage.clone_into(&mut self.0.stage.lock().unwrap_or_else(PoisonError::into_inner));
    }

    pub(crate) fn expect_more(&self, rows: u64) {
        self.0.expected.store(self.rows_done() + rows, Relaxed);
    }

    pub(crate) fn advance(&self, rows: u64) -> Result<()> {
        self.0.done.fetch_add(rows, Relaxed);
        self.check()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.cancelled.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}
