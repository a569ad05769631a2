use std::fs;
use std::path::Path;

use tempfile::tempdir;

use super::*;
use crate::checkpoint::{FrameReader, FrameWriter, Tape};
use crate::engine::Engine;
use crate::engine::tests::setup;
use crate::plan::Layout;
use crate::simulate::{Moment, Observer};
use crate::table::Table;

/// Its partitions are longer than the stretches of a checkpoint.
fn scenario(rows: &str) -> Plan {
    let text = "start = 2027-01-01\nend = '1 day'\ntable = { row_bytes = 1, partition_size = '1200 kB' }\n\
        columns = { a = 'uniform(1, 1000000)', b = 'uniform(1, 50)' }\nexisting = { rows = 0, sorted_by = 'b' }\n\
        load = [{ every = '6 hours', rows = 100 }]\nlayout = [{ name = 'one' }, { name = 'two', rebuild = { at = '9 hours', order_by = 'a' } }]";
    Plan::parse(text, "test", &[format!("existing.rows={rows}")]).unwrap()
}

fn options(out: &Path) -> Options {
    Options {
        device: Device::Cpu,
        out: Some(out.into()),
        resume: true,
        ..Options::default()
    }
}

/// Stops a run as its second layout begins.
struct Stopper<'k>(Keeper<'k>, &'k Progress);

impl Observer for Stopper<'_> {
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        engine: &mut dyn Engine,
    ) -> Result<()> {
        self.0.table_at_end(layout, table, engine)
    }

    fn between_steps(&mut self, moment: &mut Moment) -> Result<()> {
        if moment.layouts_finished() == 1 {
            self.1.stop();
        }
        self.0.between_steps(moment)
    }
}

fn stopped(scenario: &Plan, out: &Path) {
    let (options, folder) = (options(out), Folder::stage(out).unwrap());
    let mut stopper = Stopper(
        Keeper::new(scenario, &options, Some(&folder)).unwrap(),
        &options.progress,
    );
    let mut engine = Chosen::CPU.open(setup(scenario)).unwrap();
    assert!(simulate(scenario, &mut *engine, &options.progress, &mut stopper).is_err());
}

#[test]
fn long_partitions_go_in_stretches_and_are_not_sorted_again() {
    let (folder, scenario) = (tempdir().unwrap(), scenario("2400000"));
    let outs = ["resumed", "unbroken"].map(|name| folder.path().join(name));
    stopped(&scenario, &outs[0]);
    let [resumed, unbroken] = outs
        .each_ref()
        .map(|out| run(&scenario, &options(out)).unwrap().manifest);
    for name in ["quantities.json", "partitions.parquet", "timeline.parquet"] {
        assert!(fs::read(outs[0].join(name)).unwrap() == fs::read(outs[1].join(name)).unwrap());
    }
    assert!(resumed.resumes == 1 && resumed.device.rows_sorted == unbroken.device.rows_sorted);
}

#[test]
fn a_checkpoint_that_is_damaged_anywhere_is_refused() {
    let (folder, scenario) = (tempdir().unwrap(), scenario("500"));
    let (out, path) = (
        folder.path().join("out"),
        folder.path().join("out.checkpoint"),
    );
    stopped(&scenario, &out);
    let whole = fs::read(&path).unwrap();
    for at in (0..whole.len())
        .step_by(whole.len() / 150)
        .chain([whole.len() - 1])
    {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        for damaged in [&flipped[..], &whole[..at]] {
            fs::write(&path, damaged).unwrap();
            let error = run(&scenario, &options(&out)).unwrap_err();
            assert!(
                error.exit_code() == 2
                    && error
                        .to_string()
                        .contains("out.checkpoint is damaged near byte"),
                "{error}"
            );
            assert!(fs::read(&path).unwrap() == damaged && !out.exists());
        }
    }
}

#[test]
fn a_checkpoint_that_misses_its_deadline_leaves_the_last_one() {
    let (folder, scenario) = (tempdir().unwrap(), scenario("500"));
    let out = folder.path().join("out");
    stopped(&scenario, &out);
    let late = Folder::stage(&out).unwrap().replace_checkpoint(|file| {
        let past = std::time::Instant::now() - Duration::from_millis(1);
        FrameWriter::new(file, &out, Some(past)).put(b"too late")
    });
    assert!(
        matches!(late, Err(Error::Write { source, .. }) if source.kind() == std::io::ErrorKind::TimedOut)
    );
    assert_eq!(run(&scenario, &options(&out)).unwrap().manifest.resumes, 1);
}

#[test]
fn only_a_short_run_is_started_over_for_want_of_resume() {
    let (folder, scenario) = (tempdir().unwrap(), scenario("500"));
    let (out, path) = (
        folder.path().join("out"),
        folder.path().join("out.checkpoint"),
    );
    let afresh = Options {
        resume: false,
        ..options(&out)
    };
    stopped(&scenario, &out);
    let short = fs::read(&path).unwrap();

    let mut reading = Tape::reading(FrameReader::open(&path).unwrap());
    let label = reading.pass(checkpoints::Label::default()).unwrap();
    let mut writing = Tape::default().writing(FrameWriter::new(
        fs::File::create(&path).unwrap(),
        &path,
        None,
    ));
    writing.pass(label).unwrap();
    writing
        .pass(checkpoints::Effort {
            wall_seconds: 7200.0,
            ..Default::default()
        })
        .unwrap();
    writing.finish().unwrap();
    assert!(
        run(&scenario, &afresh)
            .unwrap_err()
            .to_string()
            .contains("holds 2 hours of this run")
    );

    fs::write(&path, "my notes").unwrap();
    assert!(
        run(&scenario, &afresh)
            .unwrap_err()
            .to_string()
            .contains("is in the way")
    );
    fs::write(&path, short).unwrap();
    assert!(run(&scenario, &afresh).unwrap().manifest.resumes == 0 && !path.exists());
}

#[test]
fn a_folder_has_one_writer_and_what_a_killed_one_left_is_put_right() {
    let (folder, scenario) = (tempdir().unwrap(), scenario("500"));
    let (out, workspace) = (
        folder.path().join("out"),
        folder.path().join(".out.clustersim"),
    );
    run(&scenario, &options(&out)).unwrap();
    // As if it had been killed between two renames, on a file system that cannot exchange.
    fs::create_dir_all(workspace.join("new/half")).unwrap();
    fs::rename(&out, workspace.join("earlier")).unwrap();
    let first = Folder::stage(&out).unwrap();
    assert!(Outcome::read(&out, &[]).is_ok() && !workspace.join("new/half").exists());
    assert!(
        run(&scenario, &options(&out))
            .unwrap_err()
            .to_string()
            .contains("another run")
    );
    drop(first);
    assert!(!workspace.exists());
}
