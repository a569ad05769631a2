//! A whole run: open a device, simulate, price, and write the result.

mod checkpoints;
pub(crate) mod forecast;
mod pace;

use std::path::PathBuf;
use std::time::Duration;

use self::checkpoints::Keeper;
use crate::engine::{Chosen, Device, Setup};
use crate::output::results::folder::Folder;
use crate::output::results::sampling::SPARSER;
use crate::output::results::tables;
use crate::output::results::{Findings, Outcome};
use crate::plan::Plan;
use crate::run::forecast::Machine;
use crate::simulate::simulate;
use crate::{Error, Progress, Result};

/// How to run a scenario. Only `bracket` and `seeds` change the result, by widening its ranges.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where to run.
    pub device: Device,
    /// The CPU engine's threads; by default, one for each core.
    pub threads: Option<usize>,
    /// The most bytes to take of RAM, and of a card's memory. By default, most of what is free.
    pub memory: Option<u64>,
    /// A further limit on RAM alone, for a run that shares its machine.
    pub ram: Option<u64>,
    /// Where rows that do not fit are kept. By default `TMPDIR`, or else `/var/tmp`.
    pub spill_dir: Option<PathBuf>,
    /// Also run an eager and a lazy service.
    pub bracket: bool,
    /// Run this many seeds in all, counting up from the scenario's.
    pub seeds: u16,
    /// On a GPU, time each kernel.
    pub profile: bool,
    /// The result folder to write, if any. Only an earlier result is ever replaced.
    pub out: Option<PathBuf>,
    /// Also write every row, to `rows.parquet` in `out`.
    pub dump_rows: bool,
    /// Go on from the checkpoint beside `out`, if there is one.
    pub resume: bool,
    /// Take checkpoints this often, whatever they cost. By default, they are paced by their cost.
    pub checkpoint_every: Option<Duration>,
    /// Keep a clone of this to follow, stop or cancel the run.
    pub progress: Progress,
}

/// Simulates `scenario` under each of its layouts.
pub fn run(scenario: &Plan, options: &Options) -> Result<Outcome> {
    run_amended(scenario, options, &|_| {})
}

/// Lets `amend` add to what was found, before it is priced and written.
pub(crate) fn run_amended(scenario: &Plan, options: &Options, amend: Amend) -> Result<Outcome> {
    run_on(&options.device.choose()?, scenario, options, amend)
}

/// On a device that has been chosen already.
pub(crate) fn run_on(
    device: &Chosen,
    scenario: &Plan,
    options: &Options,
    amend: Amend,
) -> Result<Outcome> {
    let run = || run_here(device, scenario, options, amend);
    // Work that starts inside the pool is handed to its threads without a sleep and a wake.
    let Some(threads) = options.threads else {
        return rayon::scope(|_| run());
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|error| Error::Refused(format!("cannot start {threads} threads: {error}")))?
        .install(run)
}

type Amend<'a> = &'a (dyn Fn(&mut Findings) + Sync);

fn run_here(device: &Chosen, scenario: &Plan, options: &Options, amend: Amend) -> Result<Outcome> {
    let tiers = Machine::new(options, device).tiers(scenario)?;
    let folder = options.out.as_deref().map(Folder::stage).transpose()?;
    let (progress, mut keeper) = (
        &options.progress,
        Keeper::new(scenario, options, folder.as_ref())?,
    );
    let simulate = |scenario: &Plan, keeper: &mut Keeper| {
        let setup = scenario.engine_setup(tiers.clone(), progress.clone());
        let mut engine = device.open(Setup {
            profile: options.profile,
            ..setup
        })?;
        let simulation = simulate(scenario, &mut *engine, progress, keeper)
            .map_err(|error| keeper.explain(error))?;
        let layouts = simulation
            .histories
            .iter()
            .map(|history| history.quantities.clone());
        let findings = Findings::new(scenario, simulation.warnings.clone(), layouts.collect());
        Result::Ok((simulation, findings, engine.report()))
    };
    // Trials go first, so that their memory is free again for the real run.
    let mut try_out = |trial: &Plan| {
        keeper.trial(|keeper| {
            simulate(trial, keeper).map(|(_, findings, report)| (findings.layouts, report))
        })
    };
    let trial = scenario.trial(SPARSER)?;
    let sparser = trial
        .map(|trial| try_out(&trial).map(|found| Findings::new(&trial, Vec::new(), found)))
        .transpose()?;
    let rerun = |variant| {
        let varied = scenario.variant(variant)?;
        Result::Ok((
            variant,
            if varied.layouts.is_empty() {
                Vec::new()
            } else {
                try_out(&varied)?
            },
        ))
    };
    let variants = scenario
        .variants(options.bracket, options.seeds)
        .map(rerun)
        .collect::<Result<_>>()?;
    let (simulation, mut findings, report) = simulate(scenario, &mut keeper)?;
    findings.variants = variants;
    let doubts = sparser.map(|sparser| findings.doubts(&sparser, scenario.whole()));
    findings.warnings.extend(doubts.unwrap_or_default());
    amend(&mut findings);
    if let Some(folder) = &folder {
        progress.set_stage("writing");
        tables::write_timeline(folder, scenario, &simulation)?;
        tables::write_queries(folder, scenario, &simulation)?;
    }
    let outcome = Outcome::new(scenario, findings, keeper.finish(report)?);
    if let Some(folder) = folder {
        outcome.write(&folder)?;
        folder.publish()?;
    }
    Ok(outcome)
}

#[cfg(test)]
mod tests;
