//! A whole run: open a device, simulate, price, and write the result.

use std::path::PathBuf;
use std::time::Instant;

use crate::engine::{Device, Engine, Setup};
use crate::forecast::Machine;
use crate::results::folder::Folder;
use crate::results::sampling::SPARSER;
use crate::results::tables::{self, EndTables};
use crate::results::{Findings, Manifest, Outcome};
use crate::scenario::{Layout, Scenario};
use crate::simulate::{Observer, Simulation, simulate};
use crate::table::Table;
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
    /// Keep a clone of this to follow or cancel the run.
    pub progress: Progress,
}

/// Simulates `scenario` under each of its layouts.
pub fn run(scenario: &Scenario, options: &Options) -> Result<Outcome> {
    run_amended(scenario, options, &|_| {})
}

/// Lets `amend` add to what was found, before it is priced and written.
pub(crate) fn run_amended(scenario: &Scenario, options: &Options, amend: Amend) -> Result<Outcome> {
    // Work that starts inside the pool is handed to its threads without a sleep and a wake.
    let Some(threads) = options.threads else {
        return rayon::scope(|_| run_here(scenario, options, amend));
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|error| Error::Refused(format!("cannot start {threads} threads: {error}")))?
        .install(|| run_here(scenario, options, amend))
}

type Amend<'a> = &'a (dyn Fn(&mut Findings) + Sync);

fn run_here(scenario: &Scenario, options: &Options, amend: Amend) -> Result<Outcome> {
    let (started, progress) = (Instant::now(), &options.progress);
    let (device, rows_before) = (options.device.choose()?, progress.rows_done());
    let tiers = Machine::new(options, &device).tiers(scenario)?;
    let open = |scenario: &Scenario| {
        device.open(Setup {
            profile: options.profile,
            ..Setup::new(scenario, tiers.clone(), progress.clone())
        })
    };
    let folder = options.out.as_deref().map(Folder::stage).transpose()?;
    let end_tables = folder
        .as_ref()
        .map(|folder| EndTables::create(folder, scenario, options.dump_rows, progress));
    let mut end_tables = end_tables.transpose()?;
    // Trials go first, so that their memory is free again for the real run.
    let mut trial_seconds = 0.0;
    let mut try_out = |trial: &Scenario| {
        let mut engine = open(trial)?;
        let simulation = simulate(trial, &mut *engine, progress, &mut None::<EndTables>)?;
        trial_seconds += engine.report().seconds;
        Result::Ok(findings(trial, &simulation))
    };
    let sparser = scenario.trial(SPARSER)?.as_ref().map(&mut try_out).transpose()?;
    let rerun = |variant| {
        let varied = scenario.variant(variant)?;
        Result::Ok((
            variant,
            if varied.layouts.is_empty() { Vec::new() } else { try_out(&varied)?.layouts },
        ))
    };
    let variants =
        scenario.variants(options.bracket, options.seeds).map(rerun).collect::<Result<_>>()?;
    let mut engine = open(scenario)?;
    let simulation = simulate(scenario, &mut *engine, progress, &mut end_tables)?;
    let mut findings = findings(scenario, &simulation);
    findings.variants = variants;
    let doubts = sparser.map(|sparser| findings.doubts(&sparser, scenario.whole()));
    findings.warnings.extend(doubts.unwrap_or_default());
    amend(&mut findings);
    if let Some((folder, end_tables)) = folder.as_ref().zip(end_tables) {
        progress.set_stage("writing");
        end_tables.finish()?;
        tables::write_timeline(folder, scenario, &simulation)?;
        tables::write_queries(folder, scenario, &simulation)?;
    }
    let mut report = engine.report();
    report.seconds += trial_seconds;
    let manifest =
        Manifest::new(scenario, report, progress.rows_done() - rows_before, started.elapsed());
    let outcome = Outcome::new(scenario, findings, manifest);
    if let Some(folder) = folder {
        outcome.write(&folder)?;
        progress.check()?;
        folder.publish()?;
    }
    Ok(outcome)
}

fn findings(scenario: &Scenario, simulation: &Simulation) -> Findings {
    let layouts = simulation.histories.iter().map(|history| history.quantities.clone()).collect();
    Findings::new(scenario, simulation.warnings.clone(), layouts)
}

impl<T: Observer> Observer for Option<T> {
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        engine: &mut dyn Engine,
    ) -> Result<()> {
        self.as_mut().map_or(Ok(()), |observer| observer.table_at_end(layout, table, engine))
    }
}
