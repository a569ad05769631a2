//! Searches for the cheapest way to keep a table, and says how to get there.

mod bills;
mod layouts;
mod names;
mod proposal;
mod rounds;
mod space;
mod standings;
mod terms;

use crate::output::results::folder::Folder;
use crate::run::run_amended;
use crate::spec::{Loader, Materialization, TableKind};
use crate::{Error, Options, Outcome, Plan, Result};

/// What a sample keeps of each partition when the finalists do not fit whole.
const ROWS_PER_PARTITION: u64 = 200;

/// Searches the layouts that `[advice]` allows for the one that costs least over twelve months, and
/// runs the finalists beside the scenario's first layout. The summary has the [`Advice`](crate::Advice).
pub fn advise(plan: &Plan, options: &Options) -> Result<Outcome> {
    if let Some(reason) = why_not_advise(plan) {
        return Err(Error::Refused(reason.to_owned()));
    }
    // The search takes a while, so a folder that cannot be written is refused before it.
    if let Some(out) = &options.out {
        Folder::stage(out)?;
    }

    let shortlist = rounds::search(&with_loaders(plan.whole())?, options)?;
    let mut finalists = shortlist.plan;
    let mut warnings = shortlist.warnings;
    if let Some(one_in) = plan.sample.asked() {
        finalists = finalists.sample(one_in)?;
    } else if let Some(sample) = sample_to_fit(&finalists, options) {
        let one_in = sample.sample.asked().expect("it is a sample");
        warnings.push(format!(
            "the finalists do not fit this machine whole, so they ran with --sample {one_in}"
        ));
        finalists = sample;
    }

    run_amended(&finalists, options, &|findings| {
        findings.warnings.extend_from_slice(&warnings);
        findings.search = Some(shortlist.search.clone());
    })
}

/// Says why no advice can be given for a scenario, if none can.
fn why_not_advise(plan: &Plan) -> Option<&'static str> {
    let table = &plan.spec.table;
    if plan.queries.is_empty() && plan.statements.is_empty() {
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
    } else if table.dbt == Some(Materialization::Table) && plan.layouts[0].job().is_none() {
        Some(
            "dbt rebuilds a `table` model on every run; say how often in the first [[layout]], as rebuild = { every = \"1 day\" }",
        )
    } else {
        None
    }
}

/// Says what writes each load that does not say so itself. COPY is the safe guess, as it rules out
/// some keys and makes sorting dearer. dbt does not use it, and nor do loads that are sorted today.
fn with_loaders(plan: &Plan) -> Result<Plan> {
    let inserts = plan.spec.table.dbt.is_some() || plan.layouts[0].sort_on_load.is_some();
    let loader = if inserts {
        Loader::Insert
    } else {
        Loader::Copy
    };

    let mut spec = plan.to_spec();
    for load in &mut spec.load {
        load.via.get_or_insert(loader);
    }
    plan.recompile(spec)?.only(&plan.layout_names())
}

/// Finds a sample that fits this machine, if `whole` does not fit and some sample does.
fn sample_to_fit(whole: &Plan, options: &Options) -> Option<Plan> {
    let fits = |plan: &Plan| plan.forecast(options).refusal.is_none();
    if fits(whole) {
        return None;
    }

    let mut one_in = (whole.storage.capacity / ROWS_PER_PARTITION).max(2);
    loop {
        let sample = whole.clone().sample(one_in).ok()?;
        if fits(&sample) {
            return Some(sample);
        }
        one_in = one_in.checked_mul(2)?;
    }
}

#[cfg(test)]
mod tests;
