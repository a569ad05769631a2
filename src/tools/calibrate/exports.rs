//! Writes a simulated run as the two exports that Snowflake would give of it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::hours::hour_of;
use crate::base::files::{self, IfExists};
use crate::base::time::{DAY, HOUR};
use crate::expr::sql::Datum;
use crate::output::results::folder::QUERIES;
use crate::pricing::Pricing;
use crate::{Error, Options, Outcome, Plan, Result};

/// The header of `AUTOMATIC_CLUSTERING_HISTORY`.
const CLUSTERING: &str =
    "START_TIME,END_TIME,CREDITS_USED,NUM_BYTES_RECLUSTERED,NUM_ROWS_RECLUSTERED,VERSION";
/// The header of `TABLE_QUERY_PRUNING_HISTORY`.
const PRUNING: &str = "INTERVAL_START_TIME,QUERY_PARAMETERIZED_HASH,NUM_QUERIES,AGGREGATE_QUERY_EXECUTION_TIME,PARTITIONS_SCANNED,PARTITIONS_PRUNED,ROWS_SCANNED";

/// Runs the first layout, and writes `clustering.csv` and `pruning.csv` into `folder`. It replaces neither.
pub fn write_history(plan: &Plan, options: &Options, folder: &Path) -> Result<[PathBuf; 2]> {
    let clustering_path = folder.join("clustering.csv");
    let pruning_path = folder.join("pruning.csv");
    // A file that is in the way is reported before the run, which may be long.
    let if_exists = IfExists::Refuse {
        advice: "move it, or choose another folder",
    };
    if_exists.check(&clustering_path)?;
    if_exists.check(&pruning_path)?;

    fs::create_dir_all(folder).map_err(Error::writing(folder))?;
    let scratch = tempfile::tempdir_in(folder).map_err(Error::writing(folder))?;
    let result = scratch.path().join("result");
    let today = plan.clone().only(&plan.layout_names()[..1])?;
    let options = Options {
        out: Some(result.clone()),
        ..options.clone()
    };
    let outcome = crate::run(&today, &options)?;

    let pruning =
        pruning_rows(&outcome, &result.join(QUERIES)).map_err(Error::writing(&pruning_path))?;
    let exports = [
        (
            &clustering_path,
            format!("{CLUSTERING}\n{}", clustering_rows(&outcome)),
        ),
        (&pruning_path, format!("{PRUNING}\n{pruning}")),
    ];
    files::write_texts(&exports, if_exists)?;
    Ok([clustering_path, pruning_path])
}

/// Prices the one layout that ran.
fn pricing(outcome: &Outcome) -> Pricing<'_> {
    Pricing::new(
        &outcome.plan,
        &outcome.plan.layouts[0],
        &outcome.findings.layouts[0],
    )
}

/// Writes a row for each hour in which the service worked, the latest first.
fn clustering_rows(outcome: &Outcome) -> String {
    let pricing = pricing(outcome);
    let version = format!("{:?}", pricing.layout.service).to_uppercase();
    let hours = pricing.quantities.hours.iter().rev();

    let mut lines = String::new();
    for hour in hours.filter(|hour| hour.start < outcome.plan.clock.end) {
        let start = Datum::Timestamp(hour.start);
        let end = Datum::Timestamp(hour.start + HOUR);
        let credits = pricing.credits(hour.usage()).clustering;
        lines += &format!(
            "{start},{end},{credits:.9},{:.0},{},{version}\n",
            hour.rewritten, hour.rows
        );
    }
    lines
}

/// Writes a row for each draw in the result's table of `draws`. A draw is one simulated run of a
/// query, and stands for its share of the real ones.
fn pruning_rows(outcome: &Outcome, draws: &Path) -> std::io::Result<String> {
    let plan = &outcome.plan;
    let pricing = pricing(outcome);

    let mut lines = String::new();
    for batch in ParquetRecordBatchReaderBuilder::try_new(File::open(draws)?)?.build()? {
        let batch = batch.map_err(std::io::Error::other)?;
        let names = batch["query"].as_string::<i32>();
        let times = batch["time"].as_primitive::<TimestampMicrosecondType>();
        let bytes_scanned = batch["bytes_scanned"].as_primitive::<Float64Type>();
        let partitions_scanned = batch["partitions_scanned"].as_primitive::<Int64Type>();
        let partitions_total = batch["partitions_total"].as_primitive::<Int64Type>();

        for row in 0..batch.num_rows() {
            let Some(number) = plan
                .queries
                .iter()
                .position(|query| query.name == names.value(row))
            else {
                continue;
            };
            let query = &plan.queries[number];
            let days = (query.window.end - query.window.start) as f64 / DAY as f64;
            let runs = (query.per_day * days / query.draws as f64).round().max(1.0);

            let bytes = bytes_scanned.value(row);
            let milliseconds = 1e3 * pricing.query_seconds(query, bytes);
            let scanned = partitions_scanned.value(row) as f64;
            let pruned = partitions_total.value(row) as f64 - scanned;
            let rows = bytes / plan.storage.row_bytes;

            let hour = Datum::Timestamp(hour_of(times.value(row)));
            let totals =
                [milliseconds, scanned, pruned, rows].map(|each| format!("{:.0}", runs * each));
            lines += &format!("{hour},query{number},{runs},{}\n", totals.join(","));
        }
    }
    Ok(lines)
}
