//! Searches for the cheapest way to keep a table, and says how to get there.

mod miniature;
mod proposal;
mod race;
mod search;
mod space;
mod terms;

use self::search::Shortlist;
use crate::run::run_amended;
use crate::spec::{Materialization, TableKind};
use crate::{Error, Options, Outcome, Plan, Result};

/// What a sample keeps of each partition when the finalists do not fit whole.
const ROWS_PER_PARTITION: u64 = 200;

/// Searches the layouts that `[advice]` allows for the one that costs least over twelve months, and
/// runs the finalists beside the scenario's first layout. The summary has the [`Advice`].
pub fn advise(scenario: &Plan, options: &Options) -> Result<Outcome> {
    if let Some(reason) = why_not_advise(scenario) {
        return Err(Error::Refused(reason.to_owned()));
    }
    // The search takes a while, so a folder that cannot be written is refused before it.
    options
        .out
        .as_deref()
        .map(crate::output::results::folder::Folder::stage)
        .transpose()?;

    let Shortlist {
        scenario: finalists,
        search,
        warnings,
    } = search::search(&with_loaders(scenario.whole())?, options)?;
    let (finalists, notice) = match scenario.sample.asked() {
        Some(one_in) => (finalists.sample(one_in)?, None),
        None => fitted(finalists, options),
    };
    run_amended(&finalists, options, &|findings| {
        findings
            .warnings
            .extend(warnings.iter().chain(&notice).cloned());
        findings.search = Some(search.clone());
    })
}

fn why_not_advise(scenario: &Plan) -> Option<&'static str> {
    let table = scenario.spec.table.get_ref();
    if scenario.queries.is_empty() && scenario.statements.is_empty() {
        Some(
            "no layout can pay with nothing to speed up; add a [[query]] with its `where` and `per_day`",
        )
    } else if table.kind == TableKind::Hybrid {
        Some(
            "a hybrid table is ordered by its primary key and takes no clustering key, so there is nothing to advise",
        )
    } else if table.kind == TableKind::External {
        Some(
            "Snowflake does not write this table's files (table.kind is \"external\"), so it cannot cluster them",
        )
    } else if table.dbt == Some(Materialization::Table) && scenario.layouts[0].job().is_none() {
        Some(
            "dbt rebuilds a `table` model on every run; say how often in the first [[layout]], as rebuild = { every = \"1 day\" }",
        )
    } else {
        None
    }
}

/// Says what writes each load that does not say so itself. COPY is the safe guess, as it rules out
/// some keys and makes sorting dearer. dbt does not use it, and nor do loads that are sorted today.
fn with_loaders(scenario: &Plan) -> Result<Plan> {
    let inserts =
        scenario.spec.table.get_ref().dbt.is_some() || scenario.layouts[0].sort_on_load.is_some();
    let loader = if inserts { "insert" } else { "copy" };

    let mut overrides = scenario.source.overrides.clone();
    for (index, load) in scenario.spec.load.iter().enumerate() {
        if load.get_ref().via.is_none() {
            overrides.push(format!("load.{index}.via={loader}"));
        }
    }
    let layouts: Vec<String> = scenario
        .layouts
        .iter()
        .map(|layout| layout.name.clone())
        .collect();
    scenario
        .rewritten(scenario.source.text.clone(), overrides)?
        .only(&layouts)
}

/// Whole if that fits the machine, or if no sample does. Otherwise a sample, and a warning that says so.
fn fitted(whole: Plan, options: &Options) -> (Plan, Option<String>) {
    let fits = |scenario: &Plan| scenario.forecast(options).refusal.is_none();
    let first = (whole.storage.capacity / ROWS_PER_PARTITION).max(2);
    let sparser = std::iter::successors(Some(first), |one_in| one_in.checked_mul(2));
    let mut samples =
        sparser.map_while(|one_in| Some((whole.clone().sample(one_in).ok()?, one_in)));
    match (!fits(&whole))
        .then(|| samples.find(|(sample, _)| fits(sample)))
        .flatten()
    {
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
