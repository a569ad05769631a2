//! The link between a run and whoever watches it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Error, Result};

/// Follows a run from another thread, and can stop it. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    control: Arc<Control>,
    counts: Arc<Counts>,
}

#[derive(Debug, Default)]
struct Control {
    cancelled: AtomicBool,
    stopping: AtomicBool,
    notes: Mutex<Vec<String>>,
}

#[derive(Debug, Default)]
struct Counts {
    /// Whether the run answers a stop with a checkpoint.
    resumable: AtomicBool,
    done: AtomicU64,
    expected: AtomicU64,
    stage: Mutex<String>,
}

impl Progress {
    /// Makes a run that has an `out` folder write a checkpoint, and end with [`Error::Stopped`].
    /// Any other is cancelled.
    pub fn stop(&self) {
        self.control.stopping.store(true, Relaxed);
    }

    /// Whether it has been stopped or cancelled.
    pub fn is_stopping(&self) -> bool {
        self.control.stopping.load(Relaxed)
    }

    /// Makes the run end soon, without waiting for a checkpoint.
    pub fn cancel(&self) {
        self.control.cancelled.store(true, Relaxed);
        self.stop();
    }

    /// Rows generated or sorted so far.
    pub fn rows_done(&self) -> u64 {
        self.counts.done.load(Relaxed)
    }

    /// An estimate of the rows that the whole run takes, revised as it goes.
    pub fn rows_expected(&self) -> u64 {
        self.counts.expected.load(Relaxed).max(self.rows_done())
    }

    /// What the run is working on.
    pub fn stage(&self) -> String {
        self.counts
            .stage
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// What the run has had to tell its user since the last call.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(
            &mut self
                .control
                .notes
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }

    pub(crate) fn note(&self, text: String) {
        self.control
            .notes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(text);
    }

    /// For one of several runs, which has its own counts but is stopped with the rest.
    pub(crate) fn branch(&self) -> Self {
        Self {
            control: self.control.clone(),
            counts: Arc::default(),
        }
    }

    pub(crate) fn set_resumable(&self, resumable: bool) {
        self.counts.resumable.store(resumable, Relaxed);
    }

    pub(crate) fn set_stage(&self, stage: &str) {
        stage.clone_into(
            &mut self
                .counts
                .stage
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        );
    }

    pub(crate) fn expect_more(&self, rows: u64) {
        self.counts.expected.store(self.rows_done() + rows, Relaxed);
    }

    pub(crate) fn advance(&self, rows: u64) -> Result<()> {
        self.counts.done.fetch_add(rows, Relaxed);
        self.check()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let ends = if self.counts.resumable.load(Relaxed) {
            &self.control.cancelled
        } else {
            &self.control.stopping
        };
        if ends.load(Relaxed) {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }
}
