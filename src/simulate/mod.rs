//! The orchestrator: it steps each layout through the scenario, and leaves the rows to an engine.

mod draws;
mod forecast;
mod history;
mod level;
mod service;
mod upkeep;
mod written;

pub use draws::Draw;
pub use forecast::{Forecast, available_memory, refuse_over};
pub use history::{History, Phase, Snapshot};
pub use upkeep::Work;

use self::history::Stepper;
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
    // A first guess, for the progress bar: a key rewrites each row twice.
    let work_from = |first: usize| {
        let keyed = scenario.layouts[first..].iter().filter(|layout| layout.cluster_by.is_some());
        2 * scenario.rows() * keyed.count() as u64
    };
    progress.set_stage("loading");
    progress.expect_more(scenario.rows() + work_from(0));
    let mut warnings = scenario.warnings.clone();
    let draws = draws::draw_all(scenario, &mut warnings);
    let mut written = Written::new(scenario, engine)?;

    let mut histories = Vec::new();
    for (index, layout) in scenario.layouts.iter().enumerate() {
        progress.set_stage(&layout.name);
        progress.expect_more(work_from(index));
        let is_last = index + 1 == scenario.layouts.len();
        let history = Stepper { scenario, layout, draws: &draws, engine, progress }.run(
            &mut written,
            is_last,
            observer,
        )?;
        if history.owed.rows_rewritten > 0 {
            warnings.push(format!(
                "layout `{}`: the service has not caught up by `end`, so depth and scans are not yet at rest. \
                 What it has left is reported as owed; a later `end` lets it finish",
                layout.name
            ));
        }
        if history.reached_level_cap {
            warnings.push(format!("layout `{}`: some rows were rewritten {} times and then left alone; raise job_size", layout.name, service::MAX_LEVEL));
        }
        histories.push(history);
    }
    progress.expect_more(0);
    Ok(Simulation { draws, histories, warnings })
}

#[cfg(test)]
mod tests;
