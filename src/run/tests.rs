//! Checkpoints and result folders, through whole runs.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::time::Instant;

use tempfile::tempdir;

use super::preamble::{Effort, Label};
use super::*;
use crate::checkpoint::{Archive, FrameReader, FrameWriter};
use crate::engine::Engine;
use crate::engine::tests::setup;
use crate::plan::Layout;
use crate::simulate::{Observer, RunState};
use crate::table::Table;

/// Two layouts of a sorted table of so many rows. A full partition is longer than the stretches
/// that a checkpoint stores rows in.
fn plan_of(rows: u64) -> Plan {
    let text = format!(
        "start = 2027-01-01\nend = '1 day'\ntable = {{ row_bytes = 1, partition_size = '1200 kB' }}\n\
         columns = {{ a = 'uniform(1, 1000000)', b = 'uniform(1, 50)' }}\n\
         existing = {{ rows = {rows}, sorted_by = 'b' }}\nload = [{{ every = '6 hours', rows = 100 }}]\n\
         layout = [{{ name = 'one' }}, {{ name = 'two', rebuild = {{ at = '9 hours', order_by = 'a' }} }}]"
    );
    Plan::parse(&text, "test", &[]).unwrap()
}

/// The options that write to `out`, and resume if they can.
fn resuming(out: &Path) -> Options {
    Options {
        device: Device::Cpu,
        out: Some(out.into()),
        resume: true,
        ..Options::default()
    }
}

/// The message of a run that fails.
fn refusal(plan: &Plan, options: &Options) -> String {
    run(plan, options).unwrap_err().to_string()
}

/// An observer that stops a run as its second layout begins.
struct Stopper<'a> {
    checkpointer: Checkpointer<'a>,
    progress: &'a Progress,
}

impl Observer for Stopper<'_> {
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        levels: &[u32],
        engine: &mut dyn Engine,
    ) -> Result<()> {
        self.checkpointer
            .table_at_end(layout, table, levels, engine)
    }

    fn between_steps(&mut self, state: &mut RunState) -> Result<()> {
        if state.layouts_finished() == 1 {
            self.progress.stop();
        }
        self.checkpointer.between_steps(state)
    }
}

/// Runs a plan's first layout, and leaves a checkpoint beside `out`.
fn stop_halfway(plan: &Plan, out: &Path) {
    let options = resuming(out);
    let policies = Policies::default();
    let folder = Folder::stage(out).unwrap();
    let mut stopper = Stopper {
        checkpointer: Checkpointer::new(plan, &options, &policies, Some(&folder)).unwrap(),
        progress: &options.progress,
    };

    let mut engine = Chosen::Cpu.open(setup(plan)).unwrap();
    assert!(
        simulate(
            plan,
            &policies,
            &mut *engine,
            &options.progress,
            &mut stopper
        )
        .is_err()
    );
}

#[test]
fn long_partitions_go_in_stretches_and_are_not_sorted_again() {
    let plan = plan_of(2_400_000);
    let folder = tempdir().unwrap();
    let resumed_out = folder.path().join("resumed");
    let unbroken_out = folder.path().join("unbroken");
    stop_halfway(&plan, &resumed_out);

    let resumed = run(&plan, &resuming(&resumed_out)).unwrap().manifest;
    let unbroken = run(&plan, &resuming(&unbroken_out)).unwrap().manifest;
    for name in ["quantities.json", "partitions.parquet", "timeline.parquet"] {
        let read = |out: &Path| fs::read(out.join(name)).unwrap();
        assert!(read(&resumed_out) == read(&unbroken_out), "{name}");
    }
    assert_eq!(resumed.resumes, 1);
    assert_eq!(resumed.device.rows_sorted, unbroken.device.rows_sorted);
}

#[test]
fn a_checkpoint_that_is_damaged_anywhere_is_refused() {
    let plan = plan_of(500);
    let folder = tempdir().unwrap();
    let out = folder.path().join("out");
    let checkpoint = folder.path().join("out.checkpoint");
    stop_halfway(&plan, &out);

    let whole = fs::read(&checkpoint).unwrap();
    let places = (0..whole.len()).step_by(whole.len() / 150);
    for place in places.chain([whole.len() - 1]) {
        let mut flipped = whole.clone();
        flipped[place] ^= 1 << (place % 8);
        let cut_short = &whole[..place];

        for damaged in [&flipped[..], cut_short] {
            fs::write(&checkpoint, damaged).unwrap();
            let error = run(&plan, &resuming(&out)).unwrap_err();
            assert_eq!(error.exit_code(), 2, "{error}");
            let message = error.to_string();
            assert!(
                message.contains("out.checkpoint is damaged near byte"),
                "{message}"
            );
            assert!(fs::read(&checkpoint).unwrap() == damaged && !out.exists());
        }
    }
}

#[test]
fn a_checkpoint_that_misses_its_deadline_leaves_the_last_one() {
    let plan = plan_of(500);
    let folder = tempdir().unwrap();
    let out = folder.path().join("out");
    stop_halfway(&plan, &out);

    let late = Folder::stage(&out).unwrap().replace_checkpoint(|file| {
        let past = Instant::now() - Duration::from_millis(1);
        FrameWriter::new(file, &out, Some(past)).put(b"too late")
    });
    assert!(
        matches!(late, Err(Error::Write { source, .. }) if source.kind() == ErrorKind::TimedOut)
    );
    assert_eq!(run(&plan, &resuming(&out)).unwrap().manifest.resumes, 1);
}

/// Replaces a checkpoint with the start of one that has the same label, and has taken this long.
fn claim_effort(checkpoint: &Path, wall_seconds: f64) {
    let mut reading = Archive::reading(FrameReader::open(checkpoint).unwrap());
    let label = reading.pass(Label::default()).unwrap();
    let effort = Effort {
        wall_seconds,
        ..Effort::default()
    };

    let frames = FrameWriter::new(File::create(checkpoint).unwrap(), checkpoint, None);
    let mut writing = Archive::default().writing(frames);
    writing.pass(label).unwrap();
    writing.pass(effort).unwrap();
    writing.finish().unwrap();
}

#[test]
fn only_a_short_run_is_started_over_for_want_of_resume() {
    let plan = plan_of(500);
    let folder = tempdir().unwrap();
    let out = folder.path().join("out");
    let checkpoint = folder.path().join("out.checkpoint");
    let afresh = Options {
        resume: false,
        ..resuming(&out)
    };
    stop_halfway(&plan, &out);
    let short = fs::read(&checkpoint).unwrap();

    claim_effort(&checkpoint, 7200.0);
    assert!(refusal(&plan, &afresh).contains("holds 2 hours of this run"));

    fs::write(&checkpoint, "my notes").unwrap();
    assert!(refusal(&plan, &afresh).contains("is in the way"));

    fs::write(&checkpoint, short).unwrap();
    assert_eq!(run(&plan, &afresh).unwrap().manifest.resumes, 0);
    assert!(!checkpoint.exists());
}

#[test]
fn a_folder_has_one_writer_and_what_a_killed_one_left_is_put_right() {
    let plan = plan_of(500);
    let folder = tempdir().unwrap();
    let out = folder.path().join("out");
    let workspace = folder.path().join(".out.clustersim");
    run(&plan, &resuming(&out)).unwrap();

    // As if it had been killed between two renames, on a file system that cannot exchange.
    fs::create_dir_all(workspace.join("new/half")).unwrap();
    fs::rename(&out, workspace.join("earlier")).unwrap();
    let first = Folder::stage(&out).unwrap();
    assert!(Outcome::read(&out, &[]).is_ok());
    assert!(!workspace.join("new/half").exists());

    assert!(refusal(&plan, &resuming(&out)).contains("another run"));
    drop(first);
    assert!(!workspace.exists());
}
