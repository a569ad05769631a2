use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::Args;
use clustersim::sweep::{self, Axis, Shard, Slurm, Submission, Workers};
use clustersim::{Device, Error, Result};

use super::running::{EngineArgs, count, default_folder, tell, with_bar};
use super::{ScenarioArgs, print, signals};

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

const CLUSTERS: &str = "On a cluster";

impl Sweep {
    pub fn execute(self) -> Result<()> {
        let (sweep, folder) = self.plan()?;
        if self.slurm {
            return self.submit(&sweep, &folder);
        }
        let mut text = String::new();
        if !self.merge {
            let options = self.engine.options(&self.scenario)?;
            let workers = Workers {
                options,
                devices: self.device.clone(),
                jobs: count(self.jobs),
            };
            let ran = with_bar(&workers.options.progress, || {
                sweep.run(self.shard.unwrap_or(Shard::ALL), &workers)
            });
            if self.requeue && signals::was_warned() && matches!(ran, Err(Error::Stopped(_))) {
                Slurm::requeue_this_task()?;
            }
            let tally = ran?;
            if self.shard.is_some() {
                print(self.json, &tally, &tally)?;
                return if tally.failed == 0 {
                    Ok(())
                } else {
                    Err(Error::Sweep("not every simulation has a result".into()))
                };
            }
            text = format!("{tally}\n");
        }
        let merged = sweep.merge()?;
        let files = merged.files.join(", ");
        print(
            self.json,
            &merged,
            format_args!("{merged}\n\n{text}Wrote {}: {files}", folder.display()),
        )?;
        merged.check_complete()
    }

    fn plan(&self) -> Result<(sweep::Sweep, PathBuf)> {
        let ScenarioArgs {
            scenario: path,
            set,
            only,
            sample,
            ..
        } = &self.scenario;
        let has_grid = !self.vary.is_empty() || self.seeds.is_some();
        let has_more =
            !set.is_empty() || !only.is_empty() || sample.get() > 1 || self.out.is_some();
        match (path.is_dir(), has_grid) {
            (true, false) if !has_more => return Ok((sweep::Sweep::open(path)?, path.clone())),
            (true, _) => return Err(Error::Refused("a sweep's folder has its own grid and settings; to change them, name the scenario file".into())),
            (false, false) if path.exists() => return Err(Error::Refused("nothing varies; give --vary PATH=VALUES, or --seeds N".into())),
            _ => {}
        }
        let scenario = self.scenario.read()?;
        let seeds = self
            .seeds
            .map(|seeds| Axis::seeds(scenario.seed(), seeds.get()));
        let folder = self
            .out
            .clone()
            .unwrap_or_else(|| default_folder(&format!("{}-sweep", scenario.name())));
        Ok((
            sweep::Sweep::new(
                &scenario,
                self.vary.iter().cloned().chain(seeds).collect(),
                &folder,
            )?,
            folder,
        ))
    }

    fn submit(&self, sweep: &sweep::Sweep, folder: &Path) -> Result<()> {
        let devices: Vec<String> = self.device.iter().map(Device::to_string).collect();
        let passed = [
            ("device", Some(devices.join(","))),
            (
                "threads",
                self.engine.threads.map(|threads| threads.to_string()),
            ),
            (
                "checkpoint-every",
                self.engine
                    .checkpoint_every
                    .map(|every| every.as_secs_f64().to_string()),
            ),
            (
                "memory",
                self.scenario.memory.map(|size| size.as_u64().to_string()),
            ),
            (
                "spill-dir",
                self.scenario
                    .spill_dir
                    .as_ref()
                    .map(|folder| folder.display().to_string()),
            ),
        ];
        let slurm = Slurm {
            program: std::env::current_exe()
                .map_err(|cause| Error::Refused(format!("cannot find this program: {cause}")))?,
            task_arguments: passed
                .into_iter()
                .filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
                .collect(),
            options: self.sbatch.clone(),
            needs_gpu: self
                .device
                .iter()
                .any(|device| matches!(device, Device::Gpu | Device::GpuAt(_))),
            tasks: count(self.tasks),
            jobs: count(self.jobs),
            dry_run: self.dry_run,
        };
        let submission = sweep.submit(&slurm)?;
        let (
            Submission {
                tasks,
                array,
                merge,
                commands,
                warnings,
            },
            folder,
        ) = (&submission, folder.display());
        warnings.iter().for_each(|warning| tell(warning));
        let text = match (array, merge) {
            (Some(array), Some(merge)) => format!(
                "Submitted job {array}, an array of {tasks}, and job {merge} to merge it into {folder}"
            ),
            (None, Some(merge)) => {
                format!("Nothing is left to simulate. Submitted job {merge} to merge {folder}")
            }
            _ => commands.join("\n"),
        };
        print(self.json, &submission, text)
    }
}
