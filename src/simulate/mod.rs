//! The orchestrator: it steps each layout through the scenario, and leaves the rows to an engine.

mod agenda;
mod changes;

mod history;
mod ledger;

mod needs;
mod probe;
mod quantities;
mod rebuilds;
mod search;
mod service;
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
use crate::engine::Engine;
use crate::scenario::{Layout, Scenario};
use crate::table::Table;
use crate::{Progress, Result};

/// Sees each layout's table while its rows still exist.
pub trait Observer {
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        engine: &mut dyn Engine,
    ) -> Result<()>;
}

pub struct Simulation {
    pub draws: Vec<Draw>,
    /// One for each layout.
    pub histories: Vec<History>,
    pub warnings: Vec<String>,
}

/// Layouts run one after another, so only one holds rows at a time.
pub fn simulate(
    scenario: &Scenario,
    engine: &mut dyn Engine,
    progress: &Progress,
    observer: &mut dyn Observer,
) -> Result<Simulation> {
    // A first guess, for the progress bar: a key rewrites each row twice, and a rebuild once.
    let passes = |layout: &Layout| {
        2 * layout.clustering_keys().count() as u64
            + layout.writes().map(|write| write.schedule.in_run).sum::<u64>()
    };
    let work_from = |first: usize| {
        scenario.layouts[first..]
            .iter()
            .map(passes)
            .sum::<u64>()
            .saturating_mul(scenario.rows_loaded())
            .min(1 << 62)
    };
    progress.set_stage("loading");
    progress.expect_more(scenario.rows_loaded() + work_from(0));
    let (mut ledger, mut written) = (Ledger::new(scenario), Written::new(scenario, engine)?);

    let (mut histories, mut warnings) = (Vec::new(), scenario.warnings());
    for (index, layout) in scenario.layouts.iter().enumerate() {
        progress.set_stage(&layout.name);
        progress.expect_more(work_from(index));
        let is_last = index + 1 == scenario.layouts.len();
        let history = Life::new(scenario, layout, engine, &mut ledger, progress).run(
            &mut written,
            is_last,
            observer,
        )?;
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
        histories.push(history);
    }
    for (index, query) in scenario.queries.iter().enumerate() {
        let missed = ledger.draws.iter().filter(|draw| draw.query == index && draw.missed).count();
        warnings.extend((missed > 0).then(|| {
            format!("query `{}`: {missed} draws found no live row to take their parameters from. Give those under `params`", query.name)
        }));
    }
    progress.expect_more(0);
    Ok(Simulation { draws: ledger.draws, histories, warnings })
}

#[cfg(test)]
mod tests;
