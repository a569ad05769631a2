//! Searches for the cheapest way to keep a table, and says how to get there.

mod advice;
mod miniature;
mod plan;
mod search;
mod space;
mod sql;
mod terms;

pub use advice::{Advice, RunnerUp, StopLoss};
pub use search::Round;
pub(crate) use search::Search;
pub use sql::Scripts;

use crate::run::run_amended;
use crate::{Error, Options, Outcome, Result, Scenario};

/// What a sample keeps of each partition when the finalists do not fit whole.
const ROWS_PER_PARTITION: u64 = 200;

/// Searches for the layout that costs least over twelve months, and runs the finalists beside the
/// scenario's first layout. The summary has the [`Advice`].
pub fn advise(scenario: &Scenario, options: &Options) -> Result<Outcome> {
    if scenario.queries.is_empty() && scenario.statements.is_empty() {
        return Err(Error::Refused(
            "no layout can pay with nothing to speed up; add a [[query]] with its `where` and `per_day`".into(),
        ));
    }
    // The search takes a while, so a folder that cannot be written is refused before it.
    options.out.as_deref().map(crate::results::folder::Folder::stage).transpose()?;
    let (finalists, search) = search::search(scenario.whole(), options)?;
    let (finalists, notice) = match scenario.sample.asked() {
        Some(one_in) => (finalists.sample(one_in)?, None),
        None => fitted(finalists, options)?,
    };
    run_amended(&finalists, options, &|findings| {
        findings.warnings.extend(notice.clone());
        findings.search = Some(search.clone());
    })
}

/// Whole if that fits the machine. Otherwise a sample, and a warning that says so.
fn fitted(whole: Scenario, options: &Options) -> Result<(Scenario, Option<String>)> {
    let fits = |scenario: &Scenario| scenario.forecast(options).refusal.is_none();
    let one_in = (whole.storage.capacity / ROWS_PER_PARTITION).min(whole.sparsest_sample());
    if fits(&whole) || one_in <= 1 {
        return Ok((whole, None));
    }
    let notice = format!(
        "the finalists do not fit this machine whole, so they ran with --sample {one_in}. Give another --sample to choose"
    );
    Ok((whole.sample(one_in)?, Some(notice)))
}

#[cfg(test)]
mod tests;
