//! Files that an earlier release wrote still open, whole.

use std::path::{Path, PathBuf};

use clustersim::{Device, Options, Outcome, Scenario};
use serde_json::{Value, json};

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1").join(name)
}

fn summary_in(folder: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(folder.join("summary.json")).unwrap()).unwrap()
}

/// Asserts that `now` has every value of `then`. It may have more fields.
fn assert_keeps(then: &Value, now: &Value, place: &str) {
    match then {
        Value::Object(fields) => {
            for (name, value) in fields {
                assert_keeps(value, &now[name], &format!("{place}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{place}");
            for (index, item) in items.iter().enumerate() {
                assert_keeps(item, &now[index], &format!("{place}.{index}"));
            }
        }
        _ => assert_eq!(then, now, "{place}"),
    }
}

#[test]
fn a_run_opens_with_every_figure_and_chart() {
    let outcome = Outcome::read(stored("run"), &[]).unwrap();
    assert_keeps(&summary_in(&stored("run")), &json!(outcome.summary), "summary");

    let page = std::fs::read_to_string(stored("run/report.html")).unwrap();
    assert_eq!(outcome.to_html().matches("<svg").count(), page.matches("<svg").count());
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
    let runs: Vec<_> = std::fs::read_dir(stored("sweep/runs")).unwrap().collect();
    assert_eq!(runs.len(), 2);
    for run in runs {
        let folder = run.unwrap().path();
        let outcome = Outcome::read(&folder, &[]).unwrap();
        assert_keeps(&summary_in(&folder), &json!(outcome.summary), "summary");
    }
}

#[test]
fn a_drafted_scenario_runs() {
    let scenario = Scenario::read(stored("drafted.toml"), &[]).unwrap();
    let options = Options { device: Device::Cpu, ..Options::default() };
    let summary = clustersim::run(&scenario, &options).unwrap().summary;

    let names: Vec<&str> = summary.layouts.iter().map(|layout| layout.name.as_str()).collect();
    assert_eq!(names, ["today", "no key", "most filtered"]);
    assert!(summary.layouts.iter().all(|layout| layout.rows == 216_440));
    assert_eq!(summary.verdict.best, "most filtered");
}
