//! Files that an earlier release wrote still open, whole.

mod common;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clustersim::{Device, Options, Outcome, Scenario};
use common::assert_keeps;
use serde_json::{Value, json};
use tempfile::TempDir;

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/stored/format-1")
        .join(name)
}

fn summary_in(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("summary.json")).unwrap()).unwrap()
}

#[test]
fn a_run_opens_with_every_figure_and_chart() {
    let outcome = Outcome::read(stored("run"), &[]).unwrap();
    assert_keeps(
        &summary_in(&stored("run")),
        &json!(outcome.summary),
        "summary",
    );

    let page = fs::read_to_string(stored("run/report.html")).unwrap();
    assert_eq!(
        outcome.to_html().matches("<svg").count(),
        page.matches("<svg").count()
    );
}

#[test]
fn a_range_of_dollars_holds_its_middle_even_where_quicker_queries_cost_more() {
    let restless = [
        "warehouse={dedicated=true, auto_suspend='1 second'}",
        "query.0.per_day=90000",
    ];
    let overrides = restless.map(|setting| setting.parse().unwrap());
    let outcome = Outcome::read(stored("run"), &overrides).unwrap();
    for layout in outcome.summary.layouts {
        let range = layout.dollars.monthly;
        assert!(
            range.low <= range.mid && range.mid <= range.high,
            "{range:?}"
        );
    }
}

#[test]
fn advice_opens_with_its_choice_and_every_figure() {
    let outcome = Outcome::read(stored("advise"), &[]).unwrap();
    let mut then = summary_in(&stored("advise"));
    // The SQL and the warnings are written when a result is opened, by today's rules.
    then["advice"].as_object_mut().unwrap().remove("sql");
    then.as_object_mut().unwrap().remove("warnings");
    assert_keeps(&then, &json!(outcome.summary), "summary");
}

#[test]
fn each_run_of_a_sweep_opens() {
    let runs: Vec<_> = fs::read_dir(stored("sweep/runs")).unwrap().collect();
    assert_eq!(runs.len(), 2);
    for run in runs {
        let folder = run.unwrap().path();
        let outcome = Outcome::read(&folder, &[]).unwrap();
        assert_keeps(&summary_in(&folder), &json!(outcome.summary), "summary");
    }
}

/// Every file under a folder, by its path within it.
fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let inner = files_under(&entry.path());
            files.extend(
                inner
                    .into_iter()
                    .map(|(path, bytes)| (name.join(path), bytes)),
            );
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

/// A folder that holds a copy of the stored sweep, and not its scenario file.
fn copy_of_sweep() -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for (name, bytes) in files_under(&stored("sweep")) {
        let path = copy.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    copy
}

/// Runs `clustersim sweep` in a folder, checks its exit code, and gives all that it printed.
fn sweep(folder: &TempDir, arguments: &[&str], code: i32) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clustersim"));
    command
        .current_dir(folder)
        .args(["sweep", "--device=cpu"])
        .args(arguments);
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{printed}");
    printed
}

fn table_in(folder: &Path) -> Vec<BTreeMap<String, String>> {
    let mut reader = csv::Reader::from_path(folder.join("sweep.csv")).unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

#[test]
fn a_finished_sweep_gives_its_table_again_and_simulates_nothing() {
    let mut then = table_in(&stored("sweep"));
    // The warnings are written when a result is opened, by today's rules.
    for row in &mut then {
        row.remove("warnings");
    }

    let copy = copy_of_sweep();
    assert!(!sweep(&copy, &[".", "--slurm", "--dry-run"], 0).contains("--array"));
    for _ in 0..2 {
        fs::remove_file(copy.path().join("sweep.csv")).unwrap();
        let printed = sweep(&copy, &["."], 0);
        assert!(
            printed.contains("from 2 simulations by clustersim 0.1.0"),
            "{printed}"
        );
        assert!(
            printed.contains("Simulations: 2 finished earlier."),
            "{printed}"
        );
        assert!(
            printed.contains("by-query.0.per_day.svg, by-load.0.rows.svg"),
            "{printed}"
        );

        assert_keeps(&json!(then), &json!(table_in(copy.path())), "table");
        assert!(files_under(&copy.path().join("runs")) == files_under(&stored("sweep/runs")));
    }
}

#[test]
fn an_unfinished_sweep_runs_anew_and_keeps_its_old_runs() {
    let copy = copy_of_sweep();
    fs::remove_dir_all(copy.path().join("runs/9120f45eef0b72ac")).unwrap();
    assert!(sweep(&copy, &[".", "--merge"], 1).contains("no result for 2 of 4 points"));

    let printed = sweep(&copy, &["."], 0);
    assert!(printed.contains("every simulation runs anew"), "{printed}");
    assert!(printed.contains("Simulations: 2 run on cpu."), "{printed}");
    for row in table_in(copy.path()) {
        let outcome = Outcome::read(copy.path().join(&row["run"]), &[]).unwrap();
        assert_eq!(outcome.manifest.version, env!("CARGO_PKG_VERSION"));
    }

    let old_run = "runs/99245c6df83b2572";
    assert!(files_under(&copy.path().join(old_run)) == files_under(&stored("sweep").join(old_run)));
    assert!(sweep(&copy, &["."], 0).contains("Simulations: 2 finished earlier."));
}

#[test]
fn a_new_grid_takes_no_old_run_and_removes_only_the_old_plots() {
    let copy = copy_of_sweep();
    fs::copy(
        copy.path().join("by-load.0.rows.svg"),
        copy.path().join("by-hand.svg"),
    )
    .unwrap();

    let scenario = stored("orders.toml");
    let arguments = [
        scenario.to_str().unwrap(),
        "--vary=load.0.rows=100,200",
        "--out=.",
    ];
    assert!(sweep(&copy, &arguments, 0).contains("Simulations: 2 run on cpu."));

    let mut plots: Vec<PathBuf> = files_under(copy.path()).into_keys().collect();
    plots.retain(|path| path.extension() == Some("svg".as_ref()));
    assert_eq!(
        plots,
        ["by-hand.svg", "by-load.0.rows.svg"].map(PathBuf::from)
    );
    assert_eq!(fs::read_dir(copy.path().join("runs")).unwrap().count(), 4);
}

#[test]
fn a_drafted_scenario_runs() {
    let scenario = Scenario::read(stored("drafted.toml"), &[]).unwrap();
    let options = Options {
        device: Device::Cpu,
        ..Options::default()
    };
    let summary = clustersim::run(&scenario, &options).unwrap().summary;

    let names: Vec<&str> = summary
        .layouts
        .iter()
        .map(|layout| layout.name.as_str())
        .collect();
    assert_eq!(names, ["today", "no key", "most filtered"]);
    assert!(summary.layouts.iter().all(|layout| layout.rows == 216_440));
    assert_eq!(summary.verdict.best, "most filtered");
}
