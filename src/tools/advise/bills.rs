//! Prices candidates on a scale model, with as many runs at once as there are threads.

use super::layouts::{layouts_with, names_of};
use super::proposal::Candidate;
use crate::plan::ScaleModel;
use crate::pricing::Bill;
use crate::{Device, Options, Plan, Result, run};

/// Up to this many rows, threads are better spent on a layout each than on one layout's sorts.
const SMALL_ROWS: u64 = 20_000_000;

/// Gives the twelve-month bill of each candidate on a `model` of `plan`.
pub fn bills_on(
    model: &ScaleModel,
    plan: &Plan,
    candidates: &[&Candidate],
    options: &Options,
) -> Result<Vec<Bill>> {
    // A trial writes nothing, and runs no variants.
    let mut trial_options = Options {
        device: options.device,
        threads: options.threads,
        memory: options.memory,
        spill_dir: options.spill_dir.clone(),
        progress: options.progress.clone(),
        ..Options::default()
    };
    let mut most_runs = 1;
    if model.rows() <= SMALL_ROWS {
        most_runs = options
            .threads
            .unwrap_or_else(rayon::current_num_threads)
            .max(1);
        trial_options.device = Device::Cpu;
        trial_options.threads = Some(1);
    }

    // The candidates are dealt to the runs in turn. Those of one run share their generated rows.
    let runs = most_runs.min(candidates.len());
    let price_run = |first: usize| {
        let dealt: Vec<&Candidate> = candidates[first..].iter().copied().step_by(runs).collect();
        run_together(model, plan, &dealt, &trial_options)
    };
    let bills_by_run: Vec<Vec<Bill>> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..runs)
            .map(|first| scope.spawn(move || price_run(first)))
            .collect();
        let joined = workers.into_iter().map(|worker| worker.join());
        joined
            .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect::<Result<_>>()
    })?;

    let bill_of = |index: usize| bills_by_run[index % runs][index / runs];
    Ok((0..candidates.len()).map(bill_of).collect())
}

/// Runs the candidates as the layouts of one trial, and gives their bills in the same order.
fn run_together(
    model: &ScaleModel,
    plan: &Plan,
    candidates: &[&Candidate],
    options: &Options,
) -> Result<Vec<Bill>> {
    let names = names_of(plan, candidates);
    let trial = model.plan(&layouts_with(plan, candidates), &names)?;
    let summaries = run(&trial, options)?.summary.layouts;

    let bill_of = |name: &String| {
        let summary = summaries.iter().find(|summary| summary.name == *name);
        summary.expect("it ran").twelve_months_by_line
    };
    Ok(names.iter().map(bill_of).collect())
}
