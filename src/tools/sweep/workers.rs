//! Runs a sweep's simulations on this machine: a worker for each GPU takes the next one that is left.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, fs};

use indexmap::IndexMap;
use serde::Serialize;

use super::{Shard, Survey, Sweep};
use crate::base::memory::{HOST_SHARE, free_memory};
use crate::engine::Chosen;
use crate::run::forecast::CARD_SHARE;
use crate::run::run_on;
use crate::{Device, Error, Options, Result};

/// A GPU that fails this many times in a row leaves the rest to the others.
const MOST_FAULTS: usize = 2;

/// How to run a sweep on one machine.
#[derive(Clone, Debug, Default)]
pub struct Workers {
    /// The options of each run. Their `threads` and `memory` are shared out among the workers, and
    /// `out`, `resume`, `bracket` and `seeds` are not used.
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
        let each = self
            .simulated
            .iter()
            .map(|(device, count)| format!("{count} run on {device}"));
        let others = [(self.reused, "finished earlier"), (self.failed, "failed")];
        let others = others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"));
        let parts: Vec<String> = each.chain(others).collect();
        write!(
            f,
            "Simulations: {}.",
            if parts.is_empty() {
                "none".into()
            } else {
                parts.join(", ")
            }
        )
    }
}

/// A device, and its share of the machine.
struct Worker {
    name: Device,
    device: Chosen,
    options: Options,
    /// How many simulations in a row its device has failed.
    faults: usize,
}

impl Workers {
    fn hire(&self, simulations: usize) -> Result<Vec<Worker>> {
        let (options, mut devices) = (&self.options, IndexMap::new());
        for device in if self.devices.is_empty() {
            std::slice::from_ref(&options.device)
        } else {
            &self.devices
        } {
            devices.extend(device.choose_all()?);
        }
        let count = self.jobs.unwrap_or(devices.len()).min(simulations).max(1);
        let limits = [
            Some((free_memory() as f64 * HOST_SHARE) as u64),
            options.memory,
            options.ram,
        ];
        let ram = limits
            .into_iter()
            .flatten()
            .min()
            .map(|all| all / count as u64);
        let threads = options
            .threads
            .unwrap_or_else(rayon::current_num_threads)
            .div_ceil(count);
        let worker = |(&name, device): (&Device, &Chosen)| {
            let card = device
                .card_bytes()
                .map(|bytes| (bytes as f64 * CARD_SHARE) as u64);
            let memory = [card, options.memory].into_iter().flatten().min();
            let options = Options {
                // A limit on a card is one on RAM too, so a card's only worker gets none.
                memory: match count.div_ceil(devices.len()) as u64 {
                    1 => options.memory,
                    sharers => memory.map(|all| all / sharers),
                },
                threads: Some(threads),
                resume: true,
                bracket: false,
                seeds: 1,
                ram,
                ..options.clone()
            };
            Worker {
                name,
                device: device.clone(),
                options,
                faults: 0,
            }
        };
        Ok(devices.iter().cycle().take(count).map(worker).collect())
    }
}

impl Sweep {
    /// Runs the shard's simulations that have not been finished. One that fails is only counted, and
    /// [`Self::merge`] says why. The options' progress counts simulations.
    pub fn run(&self, shard: Shard, workers: &Workers) -> Result<Tally> {
        if let Some(stored) = self.complete_stored_runs() {
            return Ok(Tally {
                reused: stored.finished(shard),
                ..Tally::default()
            });
        }

        let progress = &workers.options.progress;
        let Survey {
            left,
            finished,
            invalid,
        } = self.survey(shard);
        let mut hired = workers.hire(left.len())?;
        if let Some(note) = self.save()? {
            progress.note(note);
        }
        for (index, error) in &invalid {
            progress.note(self.warning(*index, error));
        }
        progress.expect_more(left.len() as u64);
        let mut ends = self.share_out(&left, &mut hired);

        // What a GPU failed gets a second try, from its checkpoint, on one that is sound.
        let lost = ends
            .iter()
            .filter(|(_, end)| matches!(end, Err(Error::Device(_))));
        let lost: Vec<usize> = lost.map(|(&index, _)| index).collect();
        hired.retain(|worker| worker.faults == 0);
        ends.extend(self.share_out(&lost, &mut hired));

        let mut tally = Tally {
            reused: finished,
            failed: invalid.len(),
            ..Tally::default()
        };
        for end in ends.values() {
            match end {
                Ok(device) => *tally.simulated.entry(device.to_string()).or_default() += 1,
                Err(_) => tally.failed += 1,
            }
        }
        tally.simulated.sort_keys();
        match left.len() - ends.len() {
            0 => Ok(tally),
            count => Err(Error::Stopped(format!(
                "stopped with {count} of {} simulations left; the same command goes on from there",
                left.len() + finished + invalid.len()
            ))),
        }
    }

    /// Gives the device that finished each, or why it failed. Those that were stopped are left out.
    fn share_out(
        &self,
        simulations: &[usize],
        workers: &mut [Worker],
    ) -> IndexMap<usize, Result<Device>> {
        let (next, working) = (AtomicUsize::new(0), AtomicUsize::new(workers.len()));
        let work = |worker: &mut Worker| {
            let (progress, mut ends) = (&worker.options.progress, Vec::new());
            while !progress.is_stopping()
                && let Some(&index) = simulations.get(next.fetch_add(1, Relaxed))
            {
                progress.set_stage(&self.simulations.keys()[index].join(" "));
                let end = self.simulate(index, worker).map(|()| worker.name);
                match &end {
                    Err(Error::Stopped(_) | Error::Interrupted) => break,
                    Err(error) => progress.note(self.warning(index, error)),
                    Ok(_) => _ = progress.advance(1),
                }
                worker.faults = if matches!(end, Err(Error::Device(_))) {
                    worker.faults + 1
                } else {
                    0
                };
                ends.push((index, end));
                if worker.faults == MOST_FAULTS && working.fetch_sub(1, Relaxed) > 1 {
                    progress.note(format!(
                        "warning: {} keeps failing, and gets no more work",
                        worker.name
                    ));
                    break;
                }
            }
            ends
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = workers
                .iter_mut()
                .map(|own| scope.spawn(|| work(own)))
                .collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        })
    }

    fn simulate(&self, index: usize, worker: &Worker) -> Result<()> {
        let simulation = self.simulation(index)?;
        // Another process may have got to it since the survey.
        if simulation.is_finished() {
            return Ok(());
        }
        _ = fs::remove_file(self.folder.join(simulation.failure()));
        let (out, progress) = (
            Some(simulation.folder.clone()),
            worker.options.progress.branch(),
        );
        let options = Options {
            out,
            progress,
            ..worker.options.clone()
        };
        // A driver that loses its device can panic.
        let run = || run_on(&worker.device, &simulation.scenario, &options, &|_| {});
        match catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|_| Err(Error::Sweep("it crashed".into())))
        {
            Ok(_) => Ok(()),
            Err(stop @ (Error::Stopped(_) | Error::Interrupted)) => Err(stop),
            Err(error) => self
                .write_text(&simulation.failure(), &error.to_string())
                .and(Err(error)),
        }
    }
}
