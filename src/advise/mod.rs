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
        None => fitted(finalists, options),
    };
    run_amended(&finalists, options, &|findings| {
        findings.warnings.extend(notice.clone());
        findings.search = Some(search.clone());
    })
}

/// Whole if that fits the machine, or if no sample does. Otherwise a sample, and a warning that says so.
fn fitted(whole: Scenario, options: &Options) -> (Scenario, Option<String>) {
    let fits = |scenario: &Scenario| scenario.forecast(options).refusal.is_none();
    let first = (whole.storage.capacity / ROWS_PER_PARTITION).max(2);
    let sparser = std::iter::successors(Some(first), |one_in| one_in.checked_mul(2));
    let mut samples =
        sparser.map_while(|one_in| Some((whole.clone().sample(one_in).ok()?, one_in)));
    match (!fits(&whole)).then(|| samples.find(|(sample, _)| fits(sample))).flatten() {
        None => (whole, None),
        Some((sample, one_in)) => {
            let notice = format!(
                "the finalists do not fit this machine whole, so they ran with --sample {one_in}"
            );
            (sample, Some(notice))
        }
    }
}

#[cfg(test)]
mod tests;
