//! Runs a sweep's simulations on this machine: a worker for each GPU takes the next one that is left.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, fs};

use indexmap::IndexMap;
use serde::Serialize;

use super::simulation::Simulation;
use super::{Shard, Sweep};
use crate::base::memory::{HOST_SHARE, free_memory};
use crate::engine::Chosen;
use crate::run::run_on;
use crate::{Device, Error, Options, Result};

/// A GPU that fails this many times in a row leaves the rest to the others.
const MAX_FAULTS_IN_A_ROW: usize = 2;

/// How to run a sweep on one machine.
#[derive(Clone, Debug, Default)]
pub struct Workers {
    /// The options of each run. Their `threads` and `memory` are shared out among the workers, and
    /// `out`, `resume`, `bracket` and `seeds` are not used.
    pub options: Options,
    /// The devices to use; if there are none, that of the options. `Auto` and `Gpu` stand for every
    /// GPU that is like the best.
    pub devices: Vec<Device>,
    /// How many simulations run at once. By default, one for each device.
    pub jobs: Option<usize>,
}

/// What one process did of a sweep.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    /// How many simulations each device finished.
    pub simulated: IndexMap<String, usize>,
    /// How many had been finished before.
    pub reused: usize,
    /// How many failed, or had settings that make no valid scenario.
    pub failed: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = Vec::new();
        for (device, count) in &self.simulated {
            parts.push(format!("{count} run on {device}"));
        }
        if self.reused > 0 {
            parts.push(format!("{} finished earlier", self.reused));
        }
        if self.failed > 0 {
            parts.push(format!("{} failed", self.failed));
        }

        if parts.is_empty() {
            write!(out, "Simulations: none.")
        } else {
            write!(out, "Simulations: {}.", parts.join(", "))
        }
    }
}

/// A thread's device, and its share of the machine. It runs one simulation at a time.
struct Worker {
    /// The device as the user would name it, such as `gpu:1`.
    device_name: Device,
    device: Chosen,
    options: Options,
    /// How many simulations in a row its device has failed.
    faults_in_a_row: usize,
}

/// The simulations that workers take one by one.
struct Queue<'a> {
    /// The indexes of the simulations, in the order that they are taken.
    simulations: &'a [usize],
    /// The place in `simulations` of the next to take.
    next: AtomicUsize,
    /// How many workers have not reached [`MAX_FAULTS_IN_A_ROW`].
    sound_workers: AtomicUsize,
}

impl Queue<'_> {
    fn take(&self) -> Option<usize> {
        let place = self.next.fetch_add(1, Relaxed);
        self.simulations.get(place).copied()
    }

    /// Counts a worker as failing, and says whether it may leave. The last one has to stay.
    fn retire_worker(&self) -> bool {
        self.sound_workers.fetch_sub(1, Relaxed) > 1
    }
}

/// By the index of each simulation that was tried: the device that finished it, or why it failed.
type Attempts = IndexMap<usize, Result<Device>>;

impl Workers {
    /// Makes the workers for so many simulations, and shares the machine out among them.
    fn prepare(&self, simulation_count: usize) -> Result<Vec<Worker>> {
        let devices = self.choose_devices()?;
        let jobs = self.jobs.unwrap_or(devices.len());
        let worker_count = jobs.min(simulation_count).max(1);
        let workers_per_device = worker_count.div_ceil(devices.len());

        let all_threads = self.options.threads;
        let all_threads = all_threads.unwrap_or_else(rayon::current_num_threads);
        let shared_options = Options {
            threads: Some(all_threads.div_ceil(worker_count)),
            ram: Some(self.ram_for_all() / worker_count as u64),
            resume: true,
            bracket: false,
            seeds: 1,
            ..self.options.clone()
        };

        let mut workers = Vec::new();
        for (&device_name, device) in devices.iter().cycle().take(worker_count) {
            workers.push(Worker {
                device_name,
                device: device.clone(),
                options: Options {
                    memory: self.memory_for_one(device, workers_per_device),
                    ..shared_options.clone()
                },
                faults_in_a_row: 0,
            });
        }
        Ok(workers)
    }

    /// Finds each device that was asked for, once, under its exact name.
    fn choose_devices(&self) -> Result<IndexMap<Device, Chosen>> {
        let asked_for = if self.devices.is_empty() {
            std::slice::from_ref(&self.options.device)
        } else {
            &self.devices
        };

        let mut devices = IndexMap::new();
        for device in asked_for {
            devices.extend(device.choose_all()?);
        }
        Ok(devices)
    }

    /// The bytes of RAM that the workers may take together.
    fn ram_for_all(&self) -> u64 {
        let available = (free_memory() as f64 * HOST_SHARE) as u64;
        let limits = [self.options.memory, self.options.ram];
        limits.into_iter().flatten().fold(available, u64::min)
    }

    /// The limit on the memory of each of the `sharers` of a device.
    fn memory_for_one(&self, device: &Chosen, sharers: usize) -> Option<u64> {
        // A limit on a card is one on RAM too, so a card's only worker gets none but the user's.
        if sharers == 1 {
            return self.options.memory;
        }

        let limits = [device.card_budget(), self.options.memory];
        let tightest = limits.into_iter().flatten().min()?;
        Some(tightest / sharers as u64)
    }
}

impl Sweep {
    /// Runs the shard's simulations that have not been finished. One that fails is only counted, and
    /// [`Self::merge`] says why. The options' progress counts simulations.
    pub fn run(&self, shard: Shard, workers: &Workers) -> Result<Tally> {
        if let Some(stored) = self.complete_stored_runs() {
            return Ok(Tally {
                reused: stored.count_finished(shard),
                ..Tally::default()
            });
        }

        let progress = &workers.options.progress;
        let survey = self.survey(shard);
        let prepared = workers.prepare(survey.pending.len())?;
        if let Some(note) = self.save()? {
            progress.note(note);
        }
        for warning in &survey.invalid {
            progress.note(warning.clone());
        }

        progress.expect_more(survey.pending.len() as u64);
        let attempts = self.attempt_with_retry(&survey.pending, prepared);
        let unattempted = survey.pending.len() - attempts.len();
        if unattempted > 0 {
            return Err(Error::Stopped(format!(
                "stopped with {unattempted} of {} simulations left; the same command goes on \
                 from there",
                survey.total()
            )));
        }

        let mut tally = Tally {
            simulated: IndexMap::new(),
            reused: survey.finished,
            failed: survey.invalid.len(),
        };
        for attempt in attempts.values() {
            match attempt {
                Ok(device) => *tally.simulated.entry(device.to_string()).or_default() += 1,
                Err(_) => tally.failed += 1,
            }
        }
        tally.simulated.sort_keys();
        Ok(tally)
    }

    /// Tries each simulation. What a GPU failed gets a second try, from its checkpoint, on a device
    /// that is sound.
    fn attempt_with_retry(&self, simulations: &[usize], mut workers: Vec<Worker>) -> Attempts {
        let mut attempts = self.attempt_all(simulations, &mut workers);

        let failed_by_device: Vec<usize> = attempts
            .iter()
            .filter(|(_, attempt)| matches!(attempt, Err(Error::Device(_))))
            .map(|(&index, _)| index)
            .collect();
        workers.retain(|worker| worker.faults_in_a_row == 0);
        attempts.extend(self.attempt_all(&failed_by_device, &mut workers));
        attempts
    }

    /// Tries each simulation once, with a thread for each worker. Those that were stopped, or never
    /// started, are left out of the result.
    fn attempt_all(&self, simulations: &[usize], workers: &mut [Worker]) -> Attempts {
        let queue = Queue {
            simulations,
            next: AtomicUsize::new(0),
            sound_workers: AtomicUsize::new(workers.len()),
        };

        std::thread::scope(|scope| {
            let threads: Vec<_> = workers
                .iter_mut()
                .map(|worker| scope.spawn(|| self.work_through(&queue, worker)))
                .collect();

            let mut attempts = Attempts::new();
            for thread in threads {
                attempts.extend(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            attempts
        })
    }

    /// Takes simulations until none is left, the sweep is stopped, or the worker's GPU keeps failing.
    fn work_through(&self, queue: &Queue, worker: &mut Worker) -> Attempts {
        let progress = &worker.options.progress;
        let mut attempts = Attempts::new();

        while !progress.is_stopping()
            && let Some(index) = queue.take()
        {
            let simulation = &self.simulations[index];
            progress.set_stage(&simulation.label());
            let result = self.simulate(simulation, worker);
            match &result {
                Ok(()) => _ = progress.advance(1),
                Err(error) if is_stop(error) => break,
                Err(error) => progress.note(simulation.warning(error)),
            }

            if matches!(result, Err(Error::Device(_))) {
                worker.faults_in_a_row += 1;
            } else {
                worker.faults_in_a_row = 0;
            }
            attempts.insert(index, result.map(|()| worker.device_name));

            if worker.faults_in_a_row == MAX_FAULTS_IN_A_ROW && queue.retire_worker() {
                progress.note(format!(
                    "warning: {} keeps failing, and gets no more work",
                    worker.device_name
                ));
                break;
            }
        }
        attempts
    }

    /// Runs one simulation into its folder. If it fails, a file beside that folder says why.
    fn simulate(&self, simulation: &Simulation, worker: &Worker) -> Result<()> {
        let plan = self.compile(&simulation.overrides)?;
        let run = self.run_folder(&plan);
        // Another process may have got to it since the survey.
        if run.is_finished() {
            return Ok(());
        }
        _ = fs::remove_file(self.folder.join(run.failure_file()));

        let options = Options {
            out: Some(run.path.clone()),
            progress: worker.options.progress.branch(),
            ..worker.options.clone()
        };
        // A driver that loses its device can panic.
        let run_plan = AssertUnwindSafe(|| run_on(&worker.device, &plan, &options, &|_| {}));
        let result =
            catch_unwind(run_plan).unwrap_or_else(|_| Err(Error::Sweep("it crashed".into())));

        if let Err(error) = &result
            && !is_stop(error)
        {
            self.write_text(&run.failure_file(), &error.to_string())?;
        }
        result.map(drop)
    }
}

/// Whether a run ended because it was asked to, which is no failure.
fn is_stop(error: &Error) -> bool {
    matches!(error, Error::Stopped(_) | Error::Interrupted)
}
