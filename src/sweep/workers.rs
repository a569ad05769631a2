//! Runs a sweep's simulations on this machine: a worker for each GPU takes the next one that is left.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::{fmt, fs};

use indexmap::IndexMap;
use serde::Serialize;

use super::{Shard, Sweep};
use crate::engine::Chosen;
use crate::forecast::{CARD_SHARE, HOST_SHARE, free_memory};
use crate::run::run_on;
use crate::{Device, Error, Options, Result};

/// A GPU that fails this many times in a row leaves the rest to the others.
const MOST_FAULTS: usize = 2;

/// How to run a sweep on one machine.
#[derive(Clone, Debug, Default)]
pub struct Workers {
    /// The options of each run. Their `threads` and `memory` are shared out among the workers.
    pub options: Options,
    /// With none, that of the options. `Auto` and `Gpu` stand for every GPU that is like the best.
    pub devices: Vec<Device>,
    /// How many simulations run at once. By default, one for each device.
    pub jobs: Option<usize>,
}

/// What one process did of a sweep.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    /// The simulations that each device finished.
    pub simulated: IndexMap<String, usize>,
    /// Those that had been finished before.
    pub reused: usize,
    /// Those that failed.
    pub failed: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let each = self.simulated.iter().map(|(device, count)| format!("{count} run on {device}"));
        let others = [(self.reused, "finished earlier"), (self.failed, "failed")];
        let others = others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"));
        let parts: Vec<String> = each.chain(others).collect();
        write!(
            f,
            "Simulations: {}.",
            if parts.is_empty() { "none".into() } else { parts.join(", ") }
        )
    }
}

impl Workers {
    /// Each with its device's name, and its share of the machine.
    fn hire(&self, simulations: usize) -> Result<Vec<(String, Chosen, Options)>> {
        let (options, mut devices) = (&self.options, IndexMap::new());
        for device in if self.devices.is_empty() {
            std::slice::from_ref(&options.device)
        } else {
            &self.devices
        } {
            devices.extend(
                device.choose_all()?.into_iter().map(|(name, own)| (name.to_string(), own)),
            );
        }
        let count = self.jobs.unwrap_or(devices.len()).min(simulations).max(1);
        let limits =
            [Some((free_memory() as f64 * HOST_SHARE) as u64), options.memory, options.ram];
        let ram =
            limits.into_iter().flatten().min().filter(|_| count > 1).map(|all| all / count as u64);
        let threads = options.threads.unwrap_or_else(rayon::current_num_threads).div_ceil(count);
        let worker = |(name, device): (&String, &Chosen)| {
            let card = device.card_bytes().map(|bytes| (bytes as f64 * CARD_SHARE) as u64);
            let memory = [card, options.memory].into_iter().flatten().min();
            let memory = memory.map(|all| all / count.div_ceil(devices.len()) as u64);
            let own = Options {
                memory,
                ram: ram.or(options.ram),
                threads: Some(threads),
                resume: true,
                ..options.clone()
            };
            (name.clone(), device.clone(), own)
        };
        Ok(devices.iter().cycle().take(count).map(worker).collect())
    }
}

impl Sweep {
    /// Runs the shard's simulations that have not been finished. One that fails is only counted, and
    /// [`Self::merge`] says why. The options' progress counts simulations.
    pub fn run(&self, shard: Shard, workers: &Workers) -> Result<Tally> {
        let own: Vec<usize> = (0..self.simulations.len()).filter(|&at| shard.holds(at)).collect();
        let (hired, progress) = (workers.hire(own.len())?, &workers.options.progress);
        self.save()?;
        progress.expect_more(own.len() as u64);
        let (next, working) = (AtomicUsize::new(0), AtomicUsize::new(hired.len()));
        let tally = Mutex::new(Tally::default());
        let work = |(name, device, options): &(String, Chosen, Options)| {
            let mut faults = 0;
            while !progress.is_stopping()
                && let Some(&index) = own.get(next.fetch_add(1, Relaxed))
            {
                progress.set_stage(&format!(
                    "simulation {} of {}",
                    next.load(Relaxed).min(own.len()),
                    own.len()
                ));
                let ran = self.simulate(index, device, options);
                let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
                match &ran {
                    Ok(true) => *tally.simulated.entry(name.clone()).or_default() += 1,
                    Ok(false) => tally.reused += 1,
                    Err(Error::Stopped(_) | Error::Interrupted) => return,
                    Err(error) => {
                        tally.failed += 1;
                        let settings = self.simulations.keys()[index].join(" ");
                        progress.note(format!("warning: {settings} failed: {error}"));
                    }
                }
                _ = progress.advance(1);
                faults = if matches!(ran, Err(Error::Device(_))) { faults + 1 } else { 0 };
                if faults == MOST_FAULTS && working.fetch_sub(1, Relaxed) > 1 {
                    return progress
                        .note(format!("warning: {name} keeps failing, and gets no more work"));
                }
            }
        };
        std::thread::scope(|scope| {
            hired.iter().for_each(|worker| _ = scope.spawn(|| work(worker)))
        });
        let mut tally = tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        tally.simulated.sort_keys();
        match own.len() - tally.simulated.values().sum::<usize>() - tally.reused - tally.failed {
            0 => Ok(tally),
            left => Err(Error::Stopped(format!(
                "stopped with {left} of {} simulations left; the same command goes on from there",
                own.len()
            ))),
        }
    }

    /// Says whether it had to be run.
    fn simulate(&self, index: usize, device: &Chosen, options: &Options) -> Result<bool> {
        let simulation = self.simulation(index)?;
        if simulation.is_finished() {
            return Ok(false);
        }
        _ = fs::remove_file(self.folder.join(simulation.failure()));
        let (out, progress) = (Some(simulation.folder.clone()), options.progress.branch());
        let options = Options { out, progress, ..options.clone() };
        // A driver that loses its device can panic.
        let ran = catch_unwind(AssertUnwindSafe(|| {
            run_on(device, &simulation.scenario, &options, &|_| {})
        }));
        match ran.unwrap_or_else(|_| Err(Error::Sweep("the simulation crashed".into()))) {
            Ok(_) => Ok(true),
            Err(stop @ (Error::Stopped(_) | Error::Interrupted)) => Err(stop),
            Err(error) => {
                self.write_text(&simulation.failure(), &error.to_string()).and(Err(error))
            }
        }
    }
}
