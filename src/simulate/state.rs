//! A simulation between two steps, which is where a checkpoint can be taken.

use super::layout_run::LayoutRun;
use super::shared_writes::SharedWrites;
use super::{History, Observer};
use crate::Result;
use crate::checkpoint::Archive;
use crate::engine::Engine;
use crate::plan::Plan;

/// All that a simulation knows between two steps: the layouts that have finished, and the one that
/// is running. It borrows them for `'state`.
pub struct RunState<'state, 'plan> {
    /// The results of the layouts that have finished, in the plan's order.
    histories: &'state mut Vec<History>,
    /// The existing table and the loads, which are written once for all layouts.
    shared: &'state mut SharedWrites,
    run: &'state mut LayoutRun<'plan>,
    /// The engine that holds the rows of `shared` and of `run`.
    engine: &'state mut dyn Engine,
}

impl<'state, 'plan> RunState<'state, 'plan> {
    /// `run` must be of the first layout that has no history yet.
    pub(super) fn new(
        histories: &'state mut Vec<History>,
        shared: &'state mut SharedWrites,
        run: &'state mut LayoutRun<'plan>,
        engine: &'state mut dyn Engine,
    ) -> Self {
        Self {
            histories,
            shared,
            run,
            engine,
        }
    }

    pub fn plan(&self) -> &Plan {
        self.run.plan
    }

    pub fn engine(&self) -> &dyn Engine {
        self.engine
    }

    pub fn layouts_finished(&self) -> usize {
        self.histories.len()
    }

    /// Saves the whole state to a checkpoint. An archive that only surveys it finds its rows, and
    /// writes nothing.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        archive.value(self.histories)?;
        self.persist_layout(archive)
    }

    /// Saves or restores all but the histories. Those are read first, as they tell which layout's
    /// run the rest belongs to.
    fn persist_layout(&mut self, archive: &mut Archive) -> Result<()> {
        // A resumed run's progress counts only the rows that were left when it was saved.
        let progress = self.run.progress;
        let rows_left = progress.rows_expected() - progress.rows_done();
        let rows_left = archive.pass(rows_left)?;
        progress.expect_more(rows_left);

        archive.stored_rows(self.engine)?;
        self.shared.persist(archive)?;
        self.run.persist(archive)
    }

    /// Takes all of the layout's steps, from its start or from where `checkpoint` left off.
    pub(super) fn complete_layout(
        mut self,
        checkpoint: Option<Archive>,
        observer: &mut dyn Observer,
    ) -> Result<History> {
        // The archive is dropped at once, since it keeps alive every row that it has restored.
        if let Some(mut archive) = checkpoint {
            self.persist_layout(&mut archive)?;
        }

        while !self.run.is_over() {
            observer.between_steps(&mut self)?;
            self.run.progress.check()?;
            self.step(observer)?;
        }
        self.run.finish()
    }

    /// Takes the next step. Before a layout's own steps, one makes the shared writes if no earlier
    /// layout has, and one gives the layout its existing table.
    fn step(&mut self, observer: &mut dyn Observer) -> Result<()> {
        let plan = self.run.plan;
        if self.run.has_started() {
            return self.run.step(self.engine, self.shared, observer);
        }
        if !self.shared.is_made() {
            return self.shared.make(plan, self.engine);
        }

        // The last layout takes the existing rows, so that they are freed as it rewrites them.
        let is_last = self.histories.len() + 1 == plan.layouts.len();
        let existing = if is_last {
            std::mem::take(&mut self.shared.existing)
        } else {
            self.shared.existing.clone()
        };
        self.run.start(self.engine, self.shared, existing)
    }
}
