//! Writes a simulated run as the two exports that Snowflake would give of it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::base::files::{self, IfExists};
use crate::base::time::{DAY, HOUR};
use crate::expr::sql::Datum;
use crate::output::results::folder::QUERIES;
use crate::pricing::Pricing;
use crate::{Error, Options, Outcome, Plan, Result};

const CLUSTERING: &str =
    "START_TIME,END_TIME,CREDITS_USED,NUM_BYTES_RECLUSTERED,NUM_ROWS_RECLUSTERED,VERSION";
const PRUNING: &str = "INTERVAL_START_TIME,QUERY_PARAMETERIZED_HASH,NUM_QUERIES,AGGREGATE_QUERY_EXECUTION_TIME,PARTITIONS_SCANNED,PARTITIONS_PRUNED,ROWS_SCANNED";

/// Runs the first layout, and writes `clustering.csv` and `pruning.csv` into `folder`. It replaces neither.
pub fn write_history(scenario: &Plan, options: &Options, folder: &Path) -> Result<[PathBuf; 2]> {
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
    let today = scenario.clone().only(&[scenario.layouts[0].name.clone()])?;
    let outcome = crate::run(
        &today,
        &Options {
            out: Some(result.clone()),
            ..options.clone()
        },
    )?;

    let pruning =
        pruning(&outcome, &result.join(QUERIES)).map_err(Error::writing(&pruning_path))?;
    let exports = [
        (
            &clustering_path,
            format!("{CLUSTERING}\n{}", clustering(&outcome)),
        ),
        (&pruning_path, format!("{PRUNING}\n{pruning}")),
    ];
    files::write_texts(&exports, if_exists)?;
    Ok([clustering_path, pruning_path])
}

fn pricing(outcome: &Outcome) -> Pricing<'_> {
    Pricing::new(
        &outcome.scenario,
        &outcome.scenario.layouts[0],
        &outcome.findings.layouts[0],
    )
}

fn clustering(outcome: &Outcome) -> String {
    let pricing = pricing(outcome);
    let version = format!("{:?}", pricing.layout.service).to_uppercase();
    let lines = pricing
        .found
        .hours
        .iter()
        .rev()
        .filter(|hour| hour.start < outcome.scenario.clock.end)
        .map(|hour| {
            let ([start, end], credits) = (
                [0, HOUR].map(|after| Datum::Timestamp(hour.start + after)),
                pricing.credits(hour.usage()).clustering,
            );
            format!(
                "{start},{end},{credits:.9},{:.0},{},{version}\n",
                hour.rewritten, hour.rows
            )
        });
    lines.collect()
}

/// A row for each draw, which stands for its share of the queries.
fn pruning(outcome: &Outcome, draws: &Path) -> std::io::Result<String> {
    let (pricing, mut lines) = (pricing(outcome), String::new());
    for batch in ParquetRecordBatchReaderBuilder::try_new(File::open(draws)?)?.build()? {
        let batch = batch.map_err(std::io::Error::other)?;
        let count = |name: &str, row| batch[name].as_primitive::<Int64Type>().value(row) as f64;
        for row in 0..batch.num_rows() {
            let mut queries = outcome.scenario.queries.iter().enumerate();
            let Some((number, query)) =
                queries.find(|(_, own)| own.name == batch["query"].as_string::<i32>().value(row))
            else {
                continue;
            };
            let days = (query.window.end - query.window.start) as f64 / DAY as f64;
            let times = (query.per_day * days / query.draws as f64).round().max(1.0);
            let hour = batch["time"]
                .as_primitive::<TimestampMicrosecondType>()
                .value(row)
                .div_euclid(HOUR)
                * HOUR;
            let (bytes, scanned) = (
                batch["bytes_scanned"]
                    .as_primitive::<Float64Type>()
                    .value(row),
                count("partitions_scanned", row),
            );
            let totals = [
                1e3 * pricing.query_seconds(query, bytes),
                scanned,
                count("partitions_total", row) - scanned,
                bytes / outcome.scenario.storage.row_bytes,
            ];
            let totals = totals.map(|each| format!("{:.0}", times * each)).join(",");
            lines += &format!(
                "{},query{number},{times},{totals}\n",
                Datum::Timestamp(hour)
            );
        }
    }
    Ok(lines)
}
