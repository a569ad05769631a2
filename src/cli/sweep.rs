//! `clustersim sweep` runs a grid of settings: all of it here, one shard of it, or on Slurm.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::Args;
use clustersim::sweep::{self, Axis, Shard, Slurm, Submission, Tally, Workers};
use clustersim::{Device, Error, Result};

use super::running::{EngineArgs, as_count, default_folder};
use super::scenario::ScenarioArgs;
use super::signals;
use super::terminal::{print_json_or_text, show_note, with_progress_bar};

/// The heading in `--help` of the options for clusters.
const CLUSTERS: &str = "On a cluster";

#[derive(Args)]
#[command(mut_arg("scenario", |arg| arg.index(1).help("A scenario file, or the folder of a sweep to go on with")))]
pub struct Sweep {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// A setting and its values, as in prices.credit=2,3,4; may be repeated
    #[arg(long, value_name = "PATH=VALUES")]
    vary: Vec<Axis>,
    /// Run N seeds at each point
    #[arg(long, value_name = "N")]
    seeds: Option<NonZeroU16>,
    /// The sweep's folder [default: results/NAME-sweep]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// auto (every hardware GPU, else the CPU), gpu, cpu, or a list such as gpu:0,gpu:2
    #[arg(long, value_delimiter = ',', default_value = "auto")]
    device: Vec<Device>,
    /// Run N simulations, or with --slurm N tasks, at once [default: one for each device]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroU16>,
    #[command(flatten)]
    engine: EngineArgs,
    /// A sweep always resumes
    #[arg(long, hide = true)]
    resume: bool,
    /// Run only the Ith of N shares, counting from 1, and do not merge
    #[arg(long, value_name = "I/N", group = "part", help_heading = CLUSTERS)]
    shard: Option<Shard>,
    /// Only write the table and the plots, of what has been finished
    #[arg(long, group = "part", help_heading = CLUSTERS)]
    merge: bool,
    /// Submit a job array, and a merge that waits for it
    #[arg(long, group = "part", help_heading = CLUSTERS)]
    slurm: bool,
    /// The most tasks in the array [default: one for each simulation, up to 1000]
    #[arg(long, value_name = "N", requires = "slurm", help_heading = CLUSTERS)]
    tasks: Option<NonZeroU16>,
    /// Write the job scripts and print the sbatch commands, but submit nothing
    #[arg(long, requires = "slurm", help_heading = CLUSTERS)]
    dry_run: bool,
    /// In an array task, go back in the queue after SIGUSR1
    #[arg(long, requires = "shard", hide = true)]
    requeue: bool,
    /// Options for sbatch
    #[arg(
        last = true,
        index = 2,
        value_name = "SBATCH_OPTIONS",
        requires = "slurm"
    )]
    sbatch: Vec<String>,
}

impl Sweep {
    pub fn execute(self) -> Result<()> {
        let sweep = if self.scenario.scenario.is_dir() {
            self.open_folder()?
        } else {
            self.plan_from_file()?
        };

        if self.slurm {
            self.submit_to_slurm(&sweep)
        } else if let Some(shard) = self.shard {
            self.run_shard(&sweep, shard)
        } else if self.merge {
            self.merge_and_print(&sweep, None)
        } else {
            let tally = self.simulate(&sweep, Shard::ALL)?;
            self.merge_and_print(&sweep, Some(tally))
        }
    }

    /// Whether the arguments give the sweep any axis.
    fn has_grid(&self) -> bool {
        !self.vary.is_empty() || self.seeds.is_some()
    }

    /// Takes up the sweep in the folder that was named in place of a scenario file.
    fn open_folder(&self) -> Result<sweep::Sweep> {
        if self.has_grid() || self.scenario.adjusts_scenario() || self.out.is_some() {
            return Err(Error::Refused(
                "a sweep's folder has its own grid and settings; to change them, name the \
                 scenario file"
                    .into(),
            ));
        }
        sweep::Sweep::open(&self.scenario.scenario)
    }

    /// Plans a sweep of the scenario file, along `--vary` and `--seeds`.
    fn plan_from_file(&self) -> Result<sweep::Sweep> {
        // If the path is wrong, that is the more useful thing to say, and reading it says so.
        if !self.has_grid() && self.scenario.scenario.exists() {
            return Err(Error::Refused(
                "nothing varies; give --vary PATH=VALUES, or --seeds N".into(),
            ));
        }
        let plan = self.scenario.compile()?;

        let mut axes = self.vary.clone();
        if let Some(seeds) = self.seeds {
            axes.push(Axis::seeds(&plan, seeds.get()));
        }
        let folder = match &self.out {
            Some(out) => out.clone(),
            None => default_folder(&format!("{}-sweep", plan.name())),
        };
        sweep::Sweep::new(&plan, axes, folder)
    }

    /// Runs a shard's unfinished simulations on this machine.
    fn simulate(&self, sweep: &sweep::Sweep, shard: Shard) -> Result<Tally> {
        let workers = Workers {
            options: self.engine.stoppable_options(&self.scenario)?,
            devices: self.device.clone(),
            jobs: as_count(self.jobs),
        };
        with_progress_bar(&workers.options.progress, || sweep.run(shard, &workers))
    }

    /// Runs one shard, and leaves the merge to another process.
    fn run_shard(&self, sweep: &sweep::Sweep, shard: Shard) -> Result<()> {
        let result = self.simulate(sweep, shard);
        let ran_out_of_time =
            matches!(result, Err(Error::Stopped(_))) && signals::was_warned_of_time_limit();
        if self.requeue && ran_out_of_time {
            Slurm::requeue_this_task()?;
        }

        let tally = result?;
        print_json_or_text(self.json, &tally, &tally)?;
        if tally.failed > 0 {
            return Err(Error::Sweep("not every simulation has a result".into()));
        }
        Ok(())
    }

    /// Writes the table and the plots, and prints what the sweep found, with the `tally` of what this
    /// process simulated. Fails after that if any point has no result.
    fn merge_and_print(&self, sweep: &sweep::Sweep, tally: Option<Tally>) -> Result<()> {
        let merged = sweep.merge()?;

        let mut text = format!("{merged}\n\n");
        if let Some(tally) = tally {
            text += &format!("{tally}\n");
        }
        let files = merged.files.join(", ");
        text += &format!("Wrote {}: {files}", sweep.folder().display());

        print_json_or_text(self.json, &merged, text)?;
        merged.check_complete()
    }

    fn submit_to_slurm(&self, sweep: &sweep::Sweep) -> Result<()> {
        let program = std::env::current_exe()
            .map_err(|cause| Error::Refused(format!("cannot find this program: {cause}")))?;
        let is_gpu = |device: &Device| matches!(device, Device::Gpu | Device::GpuAt(_));
        let slurm = Slurm {
            program,
            task_arguments: self.task_arguments(),
            options: self.sbatch.clone(),
            needs_gpu: self.device.iter().any(is_gpu),
            tasks: as_count(self.tasks),
            jobs: as_count(self.jobs),
            dry_run: self.dry_run,
        };

        let submission = sweep.submit(&slurm)?;

        for warning in &submission.warnings {
            show_note(warning);
        }
        let text = describe_submission(&submission, sweep.folder());
        print_json_or_text(self.json, &submission, text)
    }

    /// The arguments that each Slurm task is given again, since the sweep's folder does not hold them.
    fn task_arguments(&self) -> Vec<String> {
        let devices: Vec<String> = self.device.iter().map(Device::to_string).collect();
        let mut arguments = vec![format!("--device={}", devices.join(","))];

        if let Some(threads) = self.engine.threads {
            arguments.push(format!("--threads={threads}"));
        }
        if let Some(period) = self.engine.checkpoint_every {
            arguments.push(format!("--checkpoint-every={}", period.as_secs_f64()));
        }
        if let Some(size) = self.scenario.memory {
            arguments.push(format!("--memory={}", size.as_u64()));
        }
        if let Some(folder) = &self.scenario.spill_dir {
            arguments.push(format!("--spill-dir={}", folder.display()));
        }
        arguments
    }
}

/// Says which jobs were submitted for the sweep in `folder`, or after a dry run, how they would be.
fn describe_submission(submission: &Submission, folder: &Path) -> String {
    let Some(merge) = &submission.merge else {
        return submission.commands.join("\n");
    };

    let folder = folder.display();
    match &submission.array {
        Some(array) => format!(
            "Submitted job {array}, an array of {}, and job {merge} to merge it into {folder}",
            submission.tasks
        ),
        None => format!("Nothing is left to simulate. Submitted job {merge} to merge {folder}"),
    }
}
