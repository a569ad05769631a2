//! The orchestrator: it steps each layout through the scenario, and leaves the rows to an engine.

mod agenda;
mod changes;
mod ending;
mod history;
mod ledger;
mod needs;
mod probe;
mod quantities;
mod rebuilds;
mod search;
mod timeline;
mod upkeep;
mod usage;
mod written;

pub use history::History;
pub use ledger::Draw;
pub use needs::Needs;
pub use quantities::{Quantities, Scans, StatementSummary};
pub use timeline::{Phase, Picture, Snapshot};
pub use usage::Usage;

use self::history::Life;
use self::ledger::Ledger;
use self::written::Written;
use crate::checkpoint::Tape;
use crate::engine::Engine;
use crate::formats::snowflake::service;
use crate::plan::{Layout, Plan};
use crate::table::Table;
use crate::{Error, Progress, Result};

/// Follows a simulation, and can save it or take it up again.
pub trait Observer {
    /// Sees each layout's table while its rows still exist.
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        engine: &mut dyn Engine,
    ) -> Result<()>;

    /// Asked once, for a tape that is about to give a [`Moment`].
    fn resumed(&mut self) -> Option<Tape> {
        None
    }

    fn between_steps(&mut self, _: &mut Moment) -> Result<()> {
        Ok(())
    }

    /// A step has failed, and this is what is left: the layouts that had finished.
    fn salvage(&mut self, _: &mut Moment) {}
}

/// All that a simulation knows between two steps.
pub struct Moment<'m, 'a, 'l> {
    histories: &'m mut Vec<History>,
    written: &'m mut Written,
    life: &'m mut Life<'a, 'l>,
}

impl Moment<'_, '_, '_> {
    pub fn scenario(&self) -> &Plan {
        self.life.scenario
    }

    pub fn engine(&self) -> &dyn Engine {
        self.life.engine
    }

    pub fn layouts_finished(&self) -> usize {
        self.histories.len()
    }

    pub fn persist(&mut self, tape: &mut Tape) -> Result<()> {
        tape.value(self.histories)?;
        self.persist_layout(tape)
    }

    /// A tape must give the histories first, since they say which layout this is.
    fn persist_layout(&mut self, tape: &mut Tape) -> Result<()> {
        let progress = self.life.progress;
        progress.expect_more(tape.pass(progress.rows_expected() - progress.rows_done())?);
        tape.stored_rows(self.life.engine)?;
        self.written.persist(tape)?;
        self.life.persist(tape)
    }

    /// Takes all of the layout's steps, from the start or from where `tape` left off.
    fn live(mut self, tape: Option<Tape>, observer: &mut dyn Observer) -> Result<()> {
        tape.into_iter()
            .try_for_each(|mut tape| self.persist_layout(&mut tape))?;
        loop {
            observer.between_steps(&mut self)?;
            if !self.life.step(self.written, observer)? {
                return Ok(());
            }
        }
    }
}

pub struct Simulation {
    pub draws: Vec<Draw>,
    /// One for each layout.
    pub histories: Vec<History>,
    pub warnings: Vec<String>,
}

/// Layouts run one after another, so only one holds rows at a time.
pub fn simulate(
    scenario: &Plan,
    engine: &mut dyn Engine,
    progress: &Progress,
    observer: &mut dyn Observer,
) -> Result<Simulation> {
    let (mut ledger, mut written) = (Ledger::new(scenario), Written::new(scenario));
    let (mut histories, mut tape) = (Vec::new(), observer.resumed());
    tape.iter_mut()
        .try_for_each(|tape| tape.value(&mut histories))?;
    while let Some(layout) = scenario.layouts.get(histories.len()) {
        progress.set_stage(&layout.name);
        progress.expect_more(rows_left(scenario, histories.len()));
        let mut life = Life::new(scenario, layout, engine, &mut ledger, progress);
        let moment = Moment {
            histories: &mut histories,
            written: &mut written,
            life: &mut life,
        };
        let ended = moment.live(tape.take(), observer);
        match ended.and_then(move |()| life.finish()) {
            Ok(history) => histories.push(history),
            Err(error @ (Error::Device(_) | Error::Interrupted)) => {
                let life = &mut Life::new(scenario, layout, engine, &mut ledger, progress);
                let written = &mut Written::new(scenario);
                observer.salvage(&mut Moment {
                    histories: &mut histories,
                    written,
                    life,
                });
                return Err(error);
            }
            Err(error) => return Err(error),
        }
    }
    progress.expect_more(0);
    let warnings = warnings(scenario, &histories, &ledger.draws);
    Ok(Simulation {
        draws: ledger.draws,
        histories,
        warnings,
    })
}

/// A first guess, for the progress bar: a key rewrites each row twice, and a rebuild once.
fn rows_left(scenario: &Plan, layouts_finished: usize) -> u64 {
    let passes = |layout: &Layout| {
        2 * layout.clustering_keys().count() as u64
            + layout
                .writes()
                .map(|write| write.schedule.in_run)
                .sum::<u64>()
    };
    let passes: u64 = scenario.layouts[layouts_finished..]
        .iter()
        .map(passes)
        .sum();
    (passes + u64::from(layouts_finished == 0))
        .saturating_mul(scenario.rows_loaded())
        .min(1 << 62)
}

fn warnings(scenario: &Plan, histories: &[History], draws: &[Draw]) -> Vec<String> {
    let mut warnings = scenario.warnings();
    for (layout, history) in scenario.layouts.iter().zip(histories) {
        let mut warn = |text: &str| warnings.push(format!("layout `{}`: {text}", layout.name));
        if history.quantities.days_to_settle.is_none() {
            warn(
                "the run is too short for it to settle, or the service never catches up, so its monthly cost is rough. Try a later `end`",
            );
        }
        if history.is_starved {
            warn(
                "the service never gets a free tick, so depth and scans will keep growing past `end`. Load less often, as with batch_loads",
            );
        }
        if history.reached_level_cap {
            warn(&format!(
                "some rows were rewritten {} times and then left alone; raise job_size",
                service::MAX_LEVEL
            ));
        }
    }
    for (index, query) in scenario.queries.iter().enumerate() {
        let missed = draws
            .iter()
            .filter(|draw| draw.query == index && draw.missed)
            .count();
        warnings.extend((missed > 0).then(|| {
            format!("query `{}`: {missed} draws found no live row to take their parameters from. Give those under `params`", query.name)
        }));
    }
    warnings
}

#[cfg(test)]
mod tests;
