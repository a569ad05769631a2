//! The command refuses bad input, keeps to its memory, and reports a layout that is over budget.

use std::fs;

use tempfile::tempdir;

use crate::support::{
    OVER_BUDGET, REFUSED, command, fails, layouts, number, printed_json, read_manifest, small_run,
    snapshot, succeeds,
};

/// How far `check` may be from a run's peak memory, as a share of that peak.
const FORECAST_TOLERANCE: f64 = 0.25;

#[test]
fn bad_input_is_refused_with_exit_code_2_and_writes_nothing() {
    let folder = tempdir().unwrap();
    let refuses = |verb: &str, options: &str, cause: &str| {
        let mut command = command(&folder, verb, "key-order", options);
        fails(&mut command, REFUSED, cause);
    };

    refuses("run", "--set table.row_byts=1", "did you mean `row_bytes`");
    refuses("run", "--only nokey", "did you mean `no key`");
    refuses("run", "--device gpu:99", "no usable gpu:99");

    let too_large = "--set load.0.total_rows=5T --set table.row_bytes=1 --memory 2GiB";
    refuses("run", too_large, "It would fit with --sample");
    refuses("check", "--memory 1MB", "No --sample would fit");
    let nowhere_to_spill = "--memory 500MB --spill-dir missing";
    refuses("check", nowhere_to_spill, "missing has none");
    refuses("run", "--sample 1000000", "takes up to --sample");

    let mut no_scenario = command(&folder, "check", "missing", "");
    fails(&mut no_scenario, REFUSED, "missing.toml");

    assert_eq!(snapshot(folder.path()), []);
}

#[test]
fn a_budget_is_kept_as_predicted_and_changes_no_result() {
    let folder = tempdir().unwrap();
    let size = "--set load.0.total_rows=60M --set table.row_bytes=277 --spill-dir .";

    // Runs within a memory limit, holds the run against its forecast, and returns its layouts.
    let run_within = |memory_option: &str, most_memory: f64| {
        let options = format!("{size} {memory_option}");
        let mut run = command(&folder, "run", "key-order", &options);
        let layouts = layouts(run.args(["--device", "cpu", "--threads", "2"]));
        let forecast = printed_json(&mut command(&folder, "check", "key-order", &options));
        let manifest = read_manifest(&folder.path().join("results/key-order"));

        let peak = number(&manifest["peak_memory_bytes"]);
        let predicted = number(&forecast["memory_bytes"]);
        let error = predicted / peak - 1.0;
        assert!(peak <= most_memory, "{peak} for {most_memory}");
        assert!(error.abs() < FORECAST_TOLERANCE, "{peak} for {predicted}");

        // Only the run with a limit spills to disk.
        let disk = number(&manifest["device"]["disk_bytes"]);
        let most_disk = number(&forecast["disk_bytes"]);
        assert!(disk <= most_disk, "{disk} for {most_disk}");
        assert_eq!(disk > 0.0, most_memory.is_finite(), "{disk}");

        layouts
    };

    let unlimited = run_within("", f64::INFINITY);
    let limited = run_within("--memory 120MB", 120e6);
    assert_eq!(unlimited, limited);

    let entries_left = fs::read_dir(&folder).unwrap().count();
    assert_eq!(entries_left, 1, "the spill file is gone");
}

#[test]
fn a_year_of_loads_every_second_is_not_refused_for_their_number() {
    let folder = tempdir().unwrap();
    let options = "--set end=1992-12-31 --set load=[{every='1s',rows=2}] --memory 2GiB";

    let forecast = printed_json(&mut command(&folder, "check", "key-order", options));

    assert_eq!(forecast["loads"], 365 * 24 * 3600);
    assert!(forecast["refusal"].is_null());
}

#[test]
fn an_exceeded_budget_exits_with_3_and_still_writes_the_result() {
    let folder = tempdir().unwrap();
    let run = |budget: &str| small_run(&folder, &format!("--set {budget}"));
    let exceeds = |budget: &str, cause: &str| fails(&mut run(budget), OVER_BUDGET, cause);

    exceeds("budget.depth=3", "layout `mode first`: depth is");
    let summary = folder.path().join("results/key-order/summary.json");
    assert!(summary.exists());

    exceeds(
        "budget.share_scanned=0.01",
        "layout `no key`: share_scanned",
    );
    exceeds(
        "layout.2.budget.monthly_dollars=1",
        "layout `date first`: monthly_dollars",
    );

    let ample = "layout.2.budget={depth=5,share_scanned=0.01,monthly_dollars=500}";
    succeeds(&mut run(ample));
}
