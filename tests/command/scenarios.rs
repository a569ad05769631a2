//! The shipped scenarios are valid, and show what they were written to show.

use std::fs;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, RecordBatch};
use serde_json::Value;
use tempfile::tempdir;

use crate::support::{SCENARIOS, command, layouts, number, read_manifest, read_parquet};

fn clustering_credits(layout: &Value) -> f64 {
    number(&layout["credits"]["clustering"])
}

/// Counts the teeth of the sawtooth: the "before" rows whose depth has fallen by the next row.
fn count_teeth(timeline: &RecordBatch) -> usize {
    let phases = timeline["phase"].as_string::<i32>();
    let depths = timeline["depth"].as_primitive::<Float64Type>();

    (0..timeline.num_rows())
        .filter(|&row| phases.value(row) == "before" && depths.is_valid(row))
        .filter(|&row| depths.value(row) > depths.value(row + 1))
        .count()
}

#[test]
fn every_shipped_scenario_is_valid() {
    for entry in fs::read_dir(SCENARIOS).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            let scenario = clustersim::Scenario::read(path, &[]).unwrap();
            assert!(scenario.rows_loaded() > 0);
        }
    }
}

#[test]
fn mode_first_costs_about_twice_date_first_and_depth_is_a_sawtooth() {
    let folder = tempdir().unwrap();
    let layouts = layouts(&mut command(&folder, "run", "key-order", "--device cpu"));

    let mode_first = clustering_credits(&layouts[1]);
    let date_first = clustering_credits(&layouts[2]);
    assert!((1.6..2.6).contains(&(mode_first / date_first)));
    assert!(layouts.iter().all(|layout| layout["rows"] == 600_037_902));

    // Each of the two keyed layouts has a tooth for each of the 84 loads.
    let result = folder.path().join("results/key-order");
    let timeline = read_parquet(&result.join("timeline.parquet"));
    assert_eq!(count_teeth(&timeline), 2 * 84);

    let manifest = read_manifest(&result);
    assert!(manifest["peak_memory_bytes"].as_u64().unwrap() < 4 << 30);
}

#[test]
fn a_table_sorted_once_is_left_alone() {
    let folder = tempdir().unwrap();
    let mut run = command(&folder, "run", "sorted-control", "--device cpu");
    let sorted = &layouts(&mut run)[0];

    let information = &sorted["clustering_information"];
    assert_eq!(number(&information["total_partition_count"]), 512.0);
    assert_eq!(number(&information["total_constant_partition_count"]), 0.0);
    assert_eq!(number(&information["average_overlaps"]), 1.0);
    assert_eq!(number(&information["average_depth"]), 2.0);

    assert_eq!(sorted["rows_rewritten"], 0);
    assert_eq!(sorted["owed"]["rows"], 0);
}

#[test]
fn late_orders_pays_back_and_classic_dislikes_small_loads() {
    // This runs a fiftieth of the rows and a third of the time, in the same partitions.
    let options = "--device cpu --set existing.rows=18M --set load.0.rows=57 \
                   --set table.row_bytes=222200 --set end=30days";
    let folder = tempdir().unwrap();
    let layouts = layouts(&mut command(&folder, "run", "late-orders", options));

    let share_scanned = |layout: &Value| number(&layout["queries"][0]["settled_share_scanned"]);
    let share_today = share_scanned(&layouts[0]);
    let share_with_key = share_scanned(&layouts[1]);
    assert!((0.45..0.6).contains(&share_today), "{share_today}");
    assert!(share_with_key < 0.08, "{share_with_key}");

    assert!(number(&layouts[1]["payback_days"]) > 0.0);
    assert!(clustering_credits(&layouts[3]) > clustering_credits(&layouts[4]));
}
