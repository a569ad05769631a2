//! Hands a sweep to Slurm: an array task for each shard, and a merge that waits for them all.

mod options;
mod shell;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use self::shell::{call, command_line, quoted};
use super::{Shard, Sweep};
use crate::{Error, Result};

const SCRIPT_START: &str = "#!/bin/sh\nexec ";
/// The highest index that an array may have on a cluster with the default `MaxArraySize`.
const DEFAULT_MAX_TASKS: usize = 1000;
/// A task is told to stop two minutes before its time is up, so that it can write its checkpoint.
const SIGNAL_BEFORE_TIME_LIMIT: &str = "--signal=B:USR1@120";

/// The files of one of a sweep's two jobs, within the sweep's folder.
struct JobFiles {
    script: &'static str,
    /// Slurm puts the array's id in the place of `%A`, and the task's number in that of `%a`.
    log: &'static str,
}

const ARRAY_JOB: JobFiles = JobFiles {
    script: "slurm/task.sh",
    log: "slurm/%A_%a.log",
};
const MERGE_JOB: JobFiles = JobFiles {
    script: "slurm/merge.sh",
    log: "slurm/merge.log",
};

/// How to submit a sweep.
#[derive(Clone, Debug, Default)]
pub struct Slurm {
    /// The `clustersim` command, where the nodes can see it.
    pub program: PathBuf,
    /// More arguments for each task's `clustersim sweep`, such as `--device=gpu`.
    pub task_arguments: Vec<String>,
    /// Options for `sbatch`, which override the sweep's own. The merge gets all but those that ask
    /// for GPUs.
    pub options: Vec<String>,
    /// Whether to ask for a GPU, if the options do not.
    pub needs_gpu: bool,
    /// The most tasks. By default there is one for each simulation, up to 1,000.
    pub tasks: Option<usize>,
    /// The most tasks that run at once.
    pub jobs: Option<usize>,
    /// Only write the scripts, and say how they would be submitted.
    pub dry_run: bool,
}

/// What was submitted.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Submission {
    /// How many tasks have work left.
    pub tasks: usize,
    /// The array's job id, unless nothing was left to simulate.
    pub array: Option<String>,
    /// The merge's job id.
    pub merge: Option<String>,
    /// The `sbatch` commands, as a shell would take them.
    pub commands: Vec<String>,
    /// Notes for the user: that the sweep starts anew, and which settings make no valid scenario and
    /// so get no task.
    pub warnings: Vec<String>,
}

impl Slurm {
    /// In an array task that has been stopped, puts that task back in the queue.
    pub fn requeue_this_task() -> Result<()> {
        // The first task's own job id would name the whole array.
        let array = std::env::var("SLURM_ARRAY_JOB_ID").unwrap_or_default();
        let task = std::env::var("SLURM_ARRAY_TASK_ID").unwrap_or_default();
        call("scontrol", &["requeue".into(), format!("{array}_{task}")])?;
        Ok(())
    }

    /// The options of an array that has these task numbers. The user's come last, and so prevail.
    fn array_options(&self, task_numbers: &BTreeSet<usize>) -> Vec<String> {
        let mut array = format!("--array={}", number_ranges(task_numbers));
        if let Some(jobs) = self.jobs {
            array += &format!("%{jobs}");
        }

        let mut all = vec![array, SIGNAL_BEFORE_TIME_LIMIT.into()];
        if self.needs_gpu && !options::asks_for_gpus(&self.options) {
            all.push("--gres=gpu:1".into());
        }
        all.extend(options::for_array(&self.options));
        all
    }

    /// Submits the array, if it has any tasks, and then the merge. `folder` is the sweep's.
    fn submit_jobs(&self, folder: &str, task_numbers: &BTreeSet<usize>) -> Result<Submission> {
        let mut submission = Submission {
            tasks: task_numbers.len(),
            ..Submission::default()
        };
        let mut merge_options = options::for_merge(&self.options);

        if !task_numbers.is_empty() {
            let arguments = ARRAY_JOB.sbatch_arguments(folder, self.array_options(task_numbers));
            submission.array = self.sbatch(&arguments, &mut submission.commands)?;

            // A task that fails must not keep the others' results from the table.
            let array_id = submission.array.as_deref().unwrap_or("ARRAY");
            merge_options.push(format!("--dependency=afterany:{array_id}"));
        }

        let arguments = MERGE_JOB.sbatch_arguments(folder, merge_options);
        submission.merge = self
            .sbatch(&arguments, &mut submission.commands)
            .map_err(|error| merge_refused(&error, submission.array.as_deref(), folder))?;
        Ok(submission)
    }

    /// Submits a job, adds its command to `commands`, and gives its id. A dry run gives no id.
    fn sbatch(&self, arguments: &[String], commands: &mut Vec<String>) -> Result<Option<String>> {
        commands.push(format!("sbatch {}", command_line(arguments)));
        if self.dry_run {
            return Ok(None);
        }

        let printed = call("sbatch", arguments)?;
        Ok(job_id(&printed).map(str::to_owned))
    }
}

impl JobFiles {
    /// All the arguments of `sbatch` for this job of the sweep in `folder`.
    fn sbatch_arguments(&self, folder: &str, options: Vec<String>) -> Vec<String> {
        let escaped_folder = folder.replace('%', "%%");
        let mut arguments = vec![
            "--parsable".into(),
            "--job-name=clustersim".into(),
            "--requeue".into(),
            "--open-mode=append".into(),
            format!("--output={escaped_folder}/{}", self.log),
        ];
        arguments.extend(options);
        arguments.push(format!("{folder}/{}", self.script));
        arguments
    }
}

impl Sweep {
    /// Submits the simulations that have not been finished, and a merge. The nodes must share the
    /// sweep's folder.
    pub fn submit(&self, slurm: &Slurm) -> Result<Submission> {
        if options::sets_array(&slurm.options) {
            return Err(Error::Refused(
                "the sweep makes its own --array; use --tasks and --jobs".into(),
            ));
        }
        let program = path_for_slurm(&slurm.program)?;
        let folder = path_for_slurm(&self.folder)?;
        self.check_replaceable(ARRAY_JOB.script, is_job_script)?;
        self.check_replaceable(MERGE_JOB.script, is_job_script)?;

        // Each task runs the shard of its own number, and only shards with work left get a task.
        let max_tasks = slurm.tasks.unwrap_or(DEFAULT_MAX_TASKS);
        let shard_count = max_tasks.clamp(1, self.simulations.len());
        let mut task_numbers = BTreeSet::new();
        let mut warnings = Vec::new();
        if self.complete_stored_runs().is_none() {
            let survey = self.survey(Shard::ALL);
            for index in survey.pending {
                task_numbers.insert(Shard::number_holding(index, shard_count));
            }
            if let Some(note) = self.save()? {
                warnings.push(note);
            }
            warnings.extend(survey.invalid);
        }

        let sweep_command = command_line(&[program, "sweep".into(), folder.clone()]);
        self.write_scripts(&sweep_command, shard_count, &slurm.task_arguments)?;

        let submission = slurm.submit_jobs(&folder, &task_numbers)?;
        Ok(Submission {
            warnings,
            ..submission
        })
    }

    /// Writes the script of each job. Both run `sweep_command`, with more arguments after it.
    fn write_scripts(
        &self,
        sweep_command: &str,
        shard_count: usize,
        task_arguments: &[String],
    ) -> Result<()> {
        let start = format!("{SCRIPT_START}{sweep_command}");

        let mut task = format!("{start} --shard \"$SLURM_ARRAY_TASK_ID/{shard_count}\" --requeue");
        if !task_arguments.is_empty() {
            task += &format!(" {}", command_line(task_arguments));
        }
        self.write_text(ARRAY_JOB.script, &format!("{task}\n"))?;
        self.write_text(MERGE_JOB.script, &format!("{start} --merge\n"))
    }
}

/// Whether a file is a script as a sweep writes it. One that was edited, as to load a module first,
/// is the user's.
fn is_job_script(path: &Path) -> bool {
    let Ok(script) = std::fs::read_to_string(path) else {
        return false;
    };
    let is_task = script.contains(" --shard \"$SLURM_ARRAY_TASK_ID/");
    let is_merge = script.ends_with(" --merge\n");
    script.starts_with(SCRIPT_START) && (is_task || is_merge)
}

/// Spells a path in full, or fails if Slurm would not take it as it is.
fn path_for_slurm(path: &Path) -> Result<String> {
    // Slurm drops a backslash from the name of a log.
    if let Ok(absolute) = std::path::absolute(path)
        && let Some(text) = absolute.to_str()
        && !text.contains('\\')
    {
        return Ok(text.to_owned());
    }
    Err(Error::Refused(format!(
        "Slurm needs a path in UTF-8 with no backslash, unlike {}",
        path.display()
    )))
}

/// Lists numbers as `--array` takes them, as in `1-3,7`.
fn number_ranges(numbers: &BTreeSet<usize>) -> String {
    let numbers: Vec<usize> = numbers.iter().copied().collect();
    let ranges: Vec<String> = numbers
        .chunk_by(|a, b| a + 1 == *b)
        .map(|consecutive| match consecutive {
            [first, .., last] => format!("{first}-{last}"),
            _ => consecutive[0].to_string(),
        })
        .collect();
    ranges.join(",")
}

/// Finds the id in what `sbatch --parsable` printed. The name of a cluster may follow it, after a `;`.
fn job_id(printed: &str) -> Option<&str> {
    let last_line = printed.lines().last()?;
    last_line.split(';').next()
}

/// Adds to the error of a merge that could not be submitted how to merge without Slurm.
fn merge_refused(error: &Error, array_id: Option<&str>, folder: &str) -> Error {
    let when = array_id.map_or(String::new(), |id| format!("Once job {id} has ended, "));
    Error::Sweep(format!(
        "{error}\n{when}`clustersim sweep {} --merge` does the merge here",
        quoted(folder)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_lists_only_the_tasks_that_are_left() {
        assert_eq!(number_ranges(&[1, 2, 3, 5, 8, 9].into()), "1-3,5,8-9");
    }
}
