//! A whole run: open a device, simulate, price, and write the result.
//!
//! Besides the simulation that was asked for, a run may hold *trials*: a sparser sample, to check
//! the one in use, and the variants that widen the result's ranges.

mod checkpoints;
pub(crate) mod forecast;
mod pace;
mod preamble;

use std::path::PathBuf;
use std::time::Duration;

use self::checkpoints::Checkpointer;
use self::forecast::Machine;
pub(crate) use self::preamble::plan_identity;
use crate::engine::{Chosen, Device, EngineReport, Setup, Tiers};
use crate::formats::policy::Policies;
use crate::output::results::folder::Folder;
use crate::output::results::sampling::SPARSER;
use crate::output::results::tables;
use crate::output::results::{Findings, Outcome};
use crate::plan::Plan;
use crate::simulate::{Quantities, Simulation, simulate};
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

impl Options {
    /// Settles where to run. A profile is of a GPU, so for that a card does all the work.
    fn choose_device(&self) -> Result<Chosen> {
        if self.profile {
            return self.device.choose_whole();
        }
        self.device.choose()
    }
}

/// Adds to what a run has found, before it is priced and written.
type Amend<'a> = &'a (dyn Fn(&mut Findings) + Sync);

/// Simulates `scenario` under each of its layouts.
pub fn run(scenario: &Plan, options: &Options) -> Result<Outcome> {
    run_amended(scenario, options, &|_| {})
}

/// Like [`run`], but some layouts are maintained by a [`Policy`](crate::policy::Policy) of your own.
///
/// A run that was stopped can be resumed only with the same policies. The forecast of memory knows
/// nothing of them, so rows may be spilled that it did not expect to be.
pub fn run_with_policies(
    scenario: &Plan,
    options: &Options,
    policies: &Policies,
) -> Result<Outcome> {
    policies.check(scenario)?;
    let request = Request {
        plan: scenario,
        options,
        policies,
        device: &options.choose_device()?,
        amend: &|_| {},
    };
    request.run_in_pool()
}

/// Like [`run`], but `amend` may add to what was found.
pub(crate) fn run_amended(plan: &Plan, options: &Options, amend: Amend) -> Result<Outcome> {
    run_on(&options.choose_device()?, plan, options, amend)
}

/// Like [`run_amended`], on a device that has been chosen already.
pub(crate) fn run_on(
    device: &Chosen,
    plan: &Plan,
    options: &Options,
    amend: Amend,
) -> Result<Outcome> {
    let request = Request {
        plan,
        options,
        policies: &Policies::default(),
        device,
        amend,
    };
    request.run_in_pool()
}

/// All that a caller has asked for.
struct Request<'a> {
    plan: &'a Plan,
    options: &'a Options,
    policies: &'a Policies,
    device: &'a Chosen,
    amend: Amend<'a>,
}

impl Request<'_> {
    /// Runs on a thread of the pool that will do the work. From there, work is handed to the other
    /// threads without a sleep and a wake.
    fn run_in_pool(&self) -> Result<Outcome> {
        let Some(threads) = self.options.threads else {
            return rayon::scope(|_| self.run());
        };

        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .map_err(|error| Error::Refused(format!("cannot start {threads} threads: {error}")))?;
        pool.install(|| self.run())
    }

    /// Simulates the trials and then the plan itself, and writes the result if one is wanted.
    fn run(&self) -> Result<Outcome> {
        let plan = self.plan;
        let options = self.options;
        let tiers = Machine::new(options, self.device).tiers(plan)?;
        let folder = options.out.as_deref().map(Folder::stage).transpose()?;
        let mut checkpointer = Checkpointer::new(plan, options, self.policies, folder.as_ref())?;

        // Trials go first, so that their memory is free again for the real run.
        let mut sparser = None;
        if let Some(trial) = plan.trial(SPARSER)? {
            let layouts = self.try_out(&trial, &tiers, &mut checkpointer)?;
            sparser = Some(Findings::new(&trial, Vec::new(), layouts));
        }
        let mut variants = Vec::new();
        for variant in plan.variants(options.bracket, options.seeds) {
            let layouts = self.try_out(&plan.variant(variant)?, &tiers, &mut checkpointer)?;
            variants.push((variant, layouts));
        }

        let (simulation, report) = self.simulate(plan, &tiers, &mut checkpointer)?;
        let mut findings = findings_of(plan, &simulation);
        findings.variants = variants;
        if let Some(sparser) = sparser {
            let doubts = findings.doubts(&sparser, plan.whole());
            findings.warnings.extend(doubts);
        }
        (self.amend)(&mut findings);

        if let Some(folder) = &folder {
            options.progress.set_stage("writing");
            tables::write_timeline(folder, plan, &simulation)?;
            tables::write_queries(folder, plan, &simulation)?;
        }
        let outcome = Outcome::new(plan, findings, checkpointer.finish(report)?);
        if let Some(folder) = folder {
            outcome.write(&folder)?;
            folder.publish()?;
        }
        Ok(outcome)
    }

    /// What each layout of a trial comes to. A checkpoint may have that already.
    fn try_out(
        &self,
        trial: &Plan,
        tiers: &Tiers,
        checkpointer: &mut Checkpointer,
    ) -> Result<Vec<Quantities>> {
        // A variant of the service leaves out the layouts that have no key, which may be all.
        if trial.layouts.is_empty() {
            return Ok(Vec::new());
        }

        checkpointer.trial(|checkpointer| {
            let (simulation, report) = self.simulate(trial, tiers, checkpointer)?;
            Ok((findings_of(trial, &simulation).layouts, report))
        })
    }

    /// Simulates a plan on an engine that is opened for it, and gives that engine's report too.
    fn simulate(
        &self,
        plan: &Plan,
        tiers: &Tiers,
        checkpointer: &mut Checkpointer,
    ) -> Result<(Simulation, EngineReport)> {
        let progress = &self.options.progress;
        let mut engine = self.device.open(Setup {
            profile: self.options.profile,
            ..plan.engine_setup(tiers.clone(), progress.clone())
        })?;

        let simulation = simulate(plan, self.policies, &mut *engine, progress, checkpointer)
            .map_err(|error| checkpointer.explain(error))?;
        Ok((simulation, engine.report()))
    }
}

/// The part of a simulation that is priced and stored.
fn findings_of(plan: &Plan, simulation: &Simulation) -> Findings {
    let histories = simulation.histories.iter();
    let layouts = histories
        .map(|history| history.quantities.clone())
        .collect();
    Findings::new(plan, simulation.warnings.clone(), layouts)
}

#[cfg(test)]
mod tests;
