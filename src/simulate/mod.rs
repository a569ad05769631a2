//! Steps each layout through a plan, and leaves the rows to an engine.
//!
//! A [`LayoutRun`] is one layout's run. It owns these parts, and passes events among them:
//!
//! | Part | Job |
//! | --- | --- |
//! | `agenda`, `commits` | What is scheduled next |
//! | `maintenance`, `jobs` | The table, with its format and its policy, and the policy's jobs |
//! | `loads`, `changes`, `derived` | Writing loads, updates and deletes, and derived tables |
//! | `ledger` | The parameters of statements and queries, which are the same in every layout |
//! | `queries`, `timeline`, `accounts` | Recording scans, snapshots and usage |

mod accounts;
mod agenda;
mod changes;
mod commits;
mod derived;
mod history;
mod jobs;
mod keys;
mod layout_run;
mod ledger;
mod loads;
mod maintenance;
mod matching;
mod needs;
mod probe;
mod quantities;
mod queries;
mod search;
mod shared_writes;
mod state;
mod timeline;
mod usage;

pub use history::History;
pub use ledger::Draw;
pub use needs::{Needs, estimate_needs};
pub use quantities::{Quantities, Scans, StatementSummary};
pub use state::RunState;
pub use timeline::{Phase, Picture, Snapshot};
pub use usage::Usage;

use self::layout_run::LayoutRun;
use self::ledger::Ledger;
use self::shared_writes::SharedWrites;
use crate::checkpoint::Archive;
use crate::engine::Engine;
use crate::formats::policy::Policies;
use crate::plan::{Layout, Plan};
use crate::table::Table;
use crate::{Error, Progress, Result};

/// An estimate of the rows left is held to this, so that adding to it cannot overflow.
const MOST_ROWS_EXPECTED: u64 = 1 << 62;

/// Follows a simulation, and can save it or take it up again.
pub trait Observer {
    /// Sees each layout's last table while its rows still exist. `levels` has the level of each
    /// partition, in the order written.
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        levels: &[u32],
        engine: &mut dyn Engine,
    ) -> Result<()>;

    /// Gives the checkpoint to go on from, if any, read up to its [`RunState`]. It is asked once.
    fn resumed(&mut self) -> Option<Archive> {
        None
    }

    /// Is called before each step, when the state can be saved. An error ends the simulation.
    fn between_steps(&mut self, _state: &mut RunState) -> Result<()> {
        Ok(())
    }

    /// Is called when a step has been cut short, with what is left: the layouts that had finished.
    fn salvage(&mut self, _state: &mut RunState) {}
}

/// What happened under every layout of a plan.
pub struct Simulation {
    /// The queries that were run, in time order.
    pub draws: Vec<Draw>,
    /// One for each layout.
    pub histories: Vec<History>,
    pub warnings: Vec<String>,
}

/// Runs a plan's layouts one after another, so that only one holds rows at a time.
pub fn simulate(
    plan: &Plan,
    policies: &Policies,
    engine: &mut dyn Engine,
    progress: &Progress,
    observer: &mut dyn Observer,
) -> Result<Simulation> {
    let mut shared = SharedWrites::new(plan);
    // Each run hands its ledger on to the next, so that parameters are drawn only once.
    let mut ledger = Ledger::new(plan);

    // A checkpoint gives the histories first, since they say which layout it stopped in.
    let mut histories = Vec::new();
    let mut checkpoint = observer.resumed();
    if let Some(archive) = &mut checkpoint {
        archive.value(&mut histories)?;
    }

    while let Some(layout) = plan.layouts.get(histories.len()) {
        progress.set_stage(&layout.name);
        progress.expect_more(rows_left(plan, histories.len()));

        let begin =
            |ledger| LayoutRun::new(plan, layout, policies.for_layout(layout), ledger, progress);
        let mut run = begin(ledger);
        let state = RunState::new(&mut histories, &mut shared, &mut run, engine);
        let ended = state.complete_layout(checkpoint.take(), observer);
        ledger = run.into_ledger();

        match ended {
            Ok(history) => histories.push(history),
            Err(error @ (Error::Device(_) | Error::Interrupted)) => {
                // The engine's rows can no longer be trusted, so this layout will start again.
                let mut run = begin(ledger);
                let mut shared = SharedWrites::new(plan);
                observer.salvage(&mut RunState::new(
                    &mut histories,
                    &mut shared,
                    &mut run,
                    engine,
                ));
                return Err(error);
            }
            Err(error) => return Err(error),
        }
    }
    progress.expect_more(0);

    let mut warnings = plan.warnings();
    for (layout, history) in plan.layouts.iter().zip(&histories) {
        for warning in layout_warnings(history, policies.covers(layout)) {
            warnings.push(format!("layout `{}`: {warning}", layout.name));
        }
    }
    warnings.extend(query_warnings(plan, &ledger.draws));
    Ok(Simulation {
        draws: ledger.draws,
        histories,
        warnings,
    })
}

/// A first guess, for the progress bar: a key rewrites each row twice, and a rebuild once.
fn rows_left(plan: &Plan, layouts_finished: usize) -> u64 {
    // The first layout also generates the rows.
    let mut passes = u64::from(layouts_finished == 0);
    for layout in &plan.layouts[layouts_finished..] {
        passes += 2 * layout.clustering_keys().count() as u64;
        passes += layout
            .writes()
            .map(|write| write.schedule.in_run)
            .sum::<u64>();
    }
    passes
        .saturating_mul(plan.rows_loaded())
        .min(MOST_ROWS_EXPECTED)
}

/// What the user should know before trusting one layout's figures.
fn layout_warnings(history: &History, has_given_policy: bool) -> Vec<&str> {
    let mut warnings = Vec::new();
    if has_given_policy {
        warnings.push(
            "it ran under a policy that the scenario does not describe, so the scenario alone will not repeat it",
        );
    }
    if history.quantities.days_to_settle.is_none() {
        warnings.push(
            "the run is too short for it to settle, or the service never catches up, so its monthly cost is rough. Try a later `end`",
        );
    }
    if history.is_starved {
        warnings.push(
            "the service never gets a free tick, so depth and scans will keep growing past `end`. Load less often, as with batch_loads",
        );
    }
    if let Some(warning) = &history.policy_warning {
        warnings.push(warning);
    }
    warnings
}

/// A warning for each query that some draws could find no parameters for.
fn query_warnings(plan: &Plan, draws: &[Draw]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (index, query) in plan.queries.iter().enumerate() {
        let is_missed = |draw: &&Draw| draw.query == index && draw.missed;
        let missed = draws.iter().filter(is_missed).count();
        if missed > 0 {
            warnings.push(format!(
                "query `{}`: {missed} draws found no live row to take their parameters from. Give those under `params`",
                query.name
            ));
        }
    }
    warnings
}

#[cfg(test)]
mod tests;
