//! Fits scenarios to histories that were simulated with known settings.

use std::fs;
use std::path::Path;

use tempfile::tempdir;

use super::*;
use crate::Device;

const TABLE: &str = r#"
start = 2027-01-01
end = "8 days"
table = { name = "orders", row_bytes = 2000, partition_size = "200 kB", service = "classic" }
columns = { c = "uniform(1, 100000)", ts = "event_time" }
existing = { rows = 6000, covers = "100 days", sorted_by = "c", clustered = true }
load = [{ every = "2 hours", rows = 250 }]
query = [{ where = "c = :c", per_day = 500 }, { where = "ts >= current_date - 9", per_day = 500 }]
layout = [{ cluster_by = "c" }]
"#;

fn scenario(overrides: &[&str]) -> Plan {
    let overrides: Vec<String> = overrides.iter().map(ToString::to_string).collect();
    Plan::parse(TABLE, "orders", &overrides).unwrap()
}

fn on_cpu() -> Options {
    Options {
        device: Device::Cpu,
        ..Options::default()
    }
}

/// Writes into `folder` the histories that the table would have under these settings.
fn history(settings: &[&str], folder: &Path) -> Histories {
    let [clustering, pruning] = write_history(&scenario(settings), &on_cpu(), folder)
        .unwrap()
        .map(Some);
    Histories {
        clustering,
        pruning,
        ..Histories::default()
    }
}

/// Lists what was fitted, as overrides.
fn settings(found: &Calibration) -> Vec<String> {
    found
        .settings
        .iter()
        .map(|(path, value)| format!("{path}={value}"))
        .collect()
}

#[test]
fn the_settings_that_wrote_a_history_are_recovered_and_predict_its_last_days() {
    let folder = tempdir().unwrap();
    let truth = [
        "policy={depth_threshold=9,min_gain=2.5}",
        "prices.classic_tb=16",
        "query.0.scan_rate=2 MB/s",
        "query.1.scan_rate=2 MB/s",
        "query.0.fixed_time=400 ms",
        "query.1.fixed_time=400 ms",
    ];
    let found = history(&truth, folder.path())
        .calibrate(&scenario(&[]), &on_cpu())
        .unwrap();
    assert_eq!(
        settings(&found),
        [
            "policy.depth_threshold=9",
            "policy.min_gain=2.5",
            "prices.classic_tb={ low = 16.0, mid = 16.0, high = 16.0 }",
            "query.scan_rate=\"0.002 GB/s\"",
            "query.fixed_time=\"400 ms\"",
        ]
    );
    assert_eq!(found.tests.len(), 3);
    for test in &found.tests {
        assert_eq!(test.days, 2);
        assert!((test.fitted / test.actual - 1.0).abs() < 0.002, "{test:?}");
        assert!((test.before / test.actual - 1.0).abs() > 0.05, "{test:?}");
    }

    let pasted = found.to_string();
    let (sections, _) = pasted.split_once("# In each").unwrap();
    Plan::parse(&format!("{TABLE}{sections}"), "orders", &[]).unwrap();
}

#[test]
fn the_days_that_are_held_back_do_not_move_the_fit() {
    let folder = tempdir().unwrap();
    let histories = Histories {
        pruning: None,
        ..history(
            &["table.service=optima", "prices.optima_gb=0.02"],
            folder.path(),
        )
    };
    let path = histories.clustering.as_ref().unwrap();
    let mut dearer = String::new();
    for line in fs::read_to_string(path).unwrap().lines() {
        if line.starts_with("2027-01-08") {
            dearer += &line.replace(",0.0", ",9.0");
        } else {
            dearer += line;
        }
        dearer += "\n";
    }
    fs::write(path, dearer).unwrap();

    let found = histories.calibrate(&scenario(&[]), &on_cpu()).unwrap();
    assert_eq!(
        settings(&found),
        [
            "prices.optima_gb={ low = 0.02, mid = 0.02, high = 0.02 }",
            "table.service=\"optima\""
        ]
    );
    assert!(found.tests[1].actual > 100.0 * found.tests[1].fitted);
}

#[test]
fn a_history_that_cannot_be_fitted_says_why() {
    let folder = tempdir().unwrap();
    let header = "TABLE_NAME,START_TIME,CREDITS_USED,NUM_BYTES_RECLUSTERED\n";
    for (rows, layout, cause) in [
        ("ORDERS,2027-01-01 03:00,1,5", "c", "less than a day to fit"),
        (
            "ITEMS,2027-01-01 03:00,1,5",
            "c",
            "nothing on orders, only on items",
        ),
        (
            "ORDERS,2027-01-01 03:00,-1,5",
            "c",
            "line 2, column CREDITS_USED",
        ),
        (
            "ORDERS,2020-01-01 03:00,1,5\nORDERS,2027-01-01 03:00,1,5",
            "c",
            "more than 800 days",
        ),
        (
            "ORDERS,2027-01-01 03:00,1,5",
            "\"\"",
            "has no clustering key",
        ),
    ] {
        let path = folder.path().join("history.csv");
        fs::write(&path, format!("{header}{rows}")).unwrap();
        let histories = Histories {
            clustering: Some(path),
            ..Histories::default()
        };
        let error = histories
            .calibrate(
                &scenario(&[&format!("layout.0.cluster_by={layout}")]),
                &on_cpu(),
            )
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
