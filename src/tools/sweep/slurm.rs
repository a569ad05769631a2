//! Hands a sweep to Slurm: an array task for each shard, and a merge that waits for them all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

use super::{Shard, Sweep};
use crate::{Error, Result};

const TASK: &str = "slurm/task.sh";
const MERGE: &str = "slurm/merge.sh";
const SCRIPT_START: &str = "#!/bin/sh\nexec ";
/// The highest index that an array may have on a cluster with the default `MaxArraySize`.
const MOST_TASKS: usize = 1000;
/// A task is told to stop this long before its time is up, so that it can write its checkpoint.
const WARNING: &str = "--signal=B:USR1@120";

/// How to submit a sweep.
#[derive(Clone, Debug, Default)]
pub struct Slurm {
    /// The `clustersim` command, where the nodes can see it.
    pub program: PathBuf,
    /// More arguments for each task's `clustersim sweep`, such as `--device=gpu`.
    pub task_arguments: Vec<String>,
    /// For `sbatch`. They override its defaults here. The merge gets all but those that ask for GPUs.
    pub options: Vec<String>,
    /// Whether to ask for a GPU, if the options do not.
    pub needs_gpu: bool,
    /// The most tasks. By default there is one for each simulation, up to 1,000.
    pub tasks: Option<usize>,
    /// The most that run at once.
    pub jobs: Option<usize>,
    /// Only write the scripts, and say how they would be submitted.
    pub dry_run: bool,
}

/// What was submitted.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Submission {
    /// The tasks that have work left.
    pub tasks: usize,
    /// The array's job id, unless nothing was left to simulate.
    pub array: Option<String>,
    /// The merge's job id.
    pub merge: Option<String>,
    /// As a shell would take them.
    pub commands: Vec<String>,
    /// Of the settings that make no valid scenario, and so get no task; and of a sweep that starts anew.
    pub warnings: Vec<String>,
}

fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_=/.,:%@".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

fn command_line(words: &[String]) -> String {
    words
        .iter()
        .map(|word| quoted(word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// As in `1-3,7`.
fn ranges(numbers: &BTreeSet<usize>) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    Vec::from_iter(numbers.iter().copied())
        .chunk_by(|a, b| a + 1 == *b)
        .map(range)
        .collect::<Vec<_>>()
        .join(",")
}

fn name(option: &str) -> &str {
    option.split('=').next().unwrap_or_default()
}

/// An option, with any value that follows it.
fn is_about_gpus(option: &[String]) -> bool {
    let (own, has_gpu) = (
        name(&option[0]),
        option.iter().any(|word| word.contains("gpu")),
    );
    own.starts_with("-G")
        || own.contains("gpu")
        || (has_gpu && matches!(own, "--gres" | "--tres-per-task"))
}

/// Leaves out some options, each with the value that may follow it.
fn without(options: &[String], unwanted: impl Fn(&[String]) -> bool) -> Vec<String> {
    let with_values = options.chunk_by(|_, next| !next.starts_with('-'));
    with_values
        .filter(|option| !unwanted(option))
        .flatten()
        .cloned()
        .collect()
}

/// Gives what it printed. What it says of a failure goes straight to the user.
fn call(program: &str, arguments: &[String]) -> Result<String> {
    let output = Command::new(program)
        .args(arguments)
        .stderr(Stdio::inherit())
        .output();
    match output {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        }
        Ok(_) => Err(Error::Sweep(format!(
            "this failed: {program} {}",
            command_line(arguments)
        ))),
        Err(cause) => Err(Error::Refused(format!(
            "cannot run {program}: {cause}. Without Slurm, use --shard I/N"
        ))),
    }
}

fn text(path: &Path) -> Result<String> {
    let absolute = std::path::absolute(path)
        .ok()
        .and_then(|path| path.to_str().map(str::to_owned));
    // Slurm drops a backslash from the name of a log.
    absolute.filter(|path| !path.contains('\\')).ok_or_else(|| {
        Error::Refused(format!(
            "Slurm needs a path in UTF-8 with no backslash, unlike {}",
            path.display()
        ))
    })
}

/// A script that was edited, as to load a module first, is the user's.
fn is_job_script(path: &Path) -> bool {
    let script = std::fs::read_to_string(path).unwrap_or_default();
    let is_task = script.contains(" --shard \"$SLURM_ARRAY_TASK_ID/");
    script.starts_with(SCRIPT_START) && (is_task || script.ends_with(" --merge\n"))
}

impl Slurm {
    /// In an array task that has been stopped, puts that task back in the queue.
    pub fn requeue_this_task() -> Result<()> {
        let [array, task] = ["SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"]
            .map(|name| std::env::var(name).unwrap_or_default());
        // The first task's own job id would name the whole array.
        call("scontrol", &["requeue".into(), format!("{array}_{task}")]).map(drop)
    }

    /// Gives the job's id.
    fn sbatch(
        &self,
        arguments: Vec<String>,
        submission: &mut Submission,
    ) -> Result<Option<String>> {
        submission
            .commands
            .push(format!("sbatch {}", command_line(&arguments)));
        let printed = (!self.dry_run)
            .then(|| call("sbatch", &arguments))
            .transpose()?;
        // The name of a cluster may follow it.
        Ok(printed.and_then(|printed| Some(printed.lines().last()?.split(';').next()?.to_owned())))
    }
}

impl Sweep {
    /// Submits the simulations that have not been finished, and a merge. The nodes must share the
    /// sweep's folder.
    pub fn submit(&self, slurm: &Slurm) -> Result<Submission> {
        if slurm
            .options
            .iter()
            .any(|option| name(option) == "--array" || option.starts_with("-a"))
        {
            return Err(Error::Refused(
                "the sweep makes its own --array; use --tasks and --jobs".into(),
            ));
        }
        let program = text(&slurm.program)?;
        let folder = text(&self.folder)?;
        self.check_replaceable(TASK, is_job_script)?;
        self.check_replaceable(MERGE, is_job_script)?;

        let shards = slurm
            .tasks
            .unwrap_or(MOST_TASKS)
            .clamp(1, self.simulations.len());
        let mut left = BTreeSet::new();
        let mut warnings = Vec::new();
        if self.complete_stored_runs().is_none() {
            let survey = self.survey(Shard::ALL);
            left.extend(
                survey
                    .left
                    .into_iter()
                    .map(|index| Shard::holding(index, shards)),
            );
            warnings.extend(self.save()?);
            warnings.extend(
                survey
                    .invalid
                    .iter()
                    .map(|(index, error)| self.warning(*index, error)),
            );
        }

        let script = |name: &str, arguments: &str| {
            let command = command_line(&[program.clone(), "sweep".into(), folder.clone()]);
            self.write_text(
                name,
                &format!("{SCRIPT_START}{command} {}\n", arguments.trim_end()),
            )
        };
        let arguments = command_line(&slurm.task_arguments);
        script(
            TASK,
            &format!("--shard \"$SLURM_ARRAY_TASK_ID/{shards}\" --requeue {arguments}"),
        )?;
        script(MERGE, "--merge")?;

        let job = |script: &str, log: &str, [before, after]: [Vec<String>; 2]| {
            let log = format!("--output={}/slurm/{log}.log", folder.replace('%', "%%"));
            let own = [
                "--parsable",
                "--job-name=clustersim",
                "--requeue",
                "--open-mode=append",
                &log,
            ];
            [
                own.map(String::from).to_vec(),
                before,
                after,
                vec![format!("{folder}/{script}")],
            ]
            .concat()
        };

        let mut submission = Submission {
            tasks: left.len(),
            warnings,
            ..Submission::default()
        };
        let mut merge_options = without(&slurm.options, |option| {
            is_about_gpus(option) || name(&option[0]) == "--exclusive"
        });
        if !left.is_empty() {
            let at_once = slurm.jobs.map_or(String::new(), |jobs| format!("%{jobs}"));
            let mut own = vec![
                format!("--array={}{at_once}", ranges(&left)),
                WARNING.into(),
            ];
            let asks_for_gpu = without(&slurm.options, is_about_gpus) != slurm.options;
            own.extend((slurm.needs_gpu && !asks_for_gpu).then(|| "--gres=gpu:1".into()));
            let theirs = without(&slurm.options, |option| {
                matches!(&option[0][..], "--wait" | "-W")
            });
            submission.array = slurm.sbatch(job(TASK, "%A_%a", [own, theirs]), &mut submission)?;
            // A task that fails must not keep the others' results from the table.
            merge_options.push(format!(
                "--dependency=afterany:{}",
                submission.array.as_deref().unwrap_or("ARRAY")
            ));
        }
        let merged = slurm.sbatch(
            job(MERGE, "merge", [Vec::new(), merge_options]),
            &mut submission,
        );
        submission.merge = merged.map_err(|error| {
            let array = submission
                .array
                .as_ref()
                .map_or(String::new(), |id| format!("Once job {id} has ended, "));
            Error::Sweep(format!(
                "{error}\n{array}`clustersim sweep {} --merge` does the merge here",
                quoted(&folder)
            ))
        })?;
        Ok(submission)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_merge_keeps_all_options_but_those_for_gpus() {
        let options: Vec<String> =
            "-p gpu --gres gpu:a100:1 --account=gpu -G1 --cpus-per-gpu=4 --gres=tmp:9G"
                .split(' ')
                .map(String::from)
                .collect();
        assert_eq!(
            without(&options, is_about_gpus).join(" "),
            "-p gpu --account=gpu --gres=tmp:9G"
        );
    }

    #[test]
    fn an_array_lists_only_the_tasks_that_are_left() {
        assert_eq!(ranges(&[1, 2, 3, 5, 8, 9].into()), "1-3,5,8-9");
    }

    #[cfg(unix)]
    #[test]
    fn a_shell_reads_quoted_words_as_they_were() {
        let words = [
            "",
            "a b",
            "it's",
            "$(exit 1)`x`",
            "\"\\",
            "*",
            "~",
            "a\n#SBATCH",
        ]
        .map(String::from);
        let printed = call(
            "sh",
            &[
                "-c".into(),
                format!("printf '[%s]' {}", command_line(&words)),
            ],
        );
        assert_eq!(
            printed.unwrap(),
            words.map(|word| format!("[{word}]")).concat()
        );
    }
}
