//! Builds and runs `clustersim` commands, and reads the files that they write.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use arrow_array::RecordBatch;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_clustersim");
/// The folder of the shipped scenarios.
pub const SCENARIOS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios");

/// The exit code of a command that failed while it worked.
#[cfg(unix)]
pub const FAILED: i32 = 1;
/// The exit code of a command that refused its input.
pub const REFUSED: i32 = 2;
/// The exit code of a run in which a layout exceeded its budget.
pub const OVER_BUDGET: i32 = 3;
/// The exit code of a run that a signal stopped, and that can be resumed.
#[cfg(unix)]
pub const STOPPED: i32 = 75;

/// Builds `clustersim VERB SCENARIO OPTIONS` for a shipped scenario, to run in `folder`.
///
/// The options are split at white space.
pub fn command(folder: &TempDir, verb: &str, scenario: &str, options: &str) -> Command {
    let mut command = Command::new(BINARY);
    command
        .current_dir(folder)
        .arg(verb)
        .arg(Path::new(SCENARIOS).join(format!("{scenario}.toml")))
        .args(options.split_whitespace());
    command
}

/// Builds a run of key-order.toml with the same table and partitions, in a thousandth of the rows.
pub fn small_run(folder: &TempDir, options: &str) -> Command {
    let options = format!("--set load.0.total_rows=600038 --set table.row_bytes=27700 {options}");
    command(folder, "run", "key-order", &options)
}

/// Runs a command that must succeed with nothing on standard error, and returns what it printed.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}: {message}", output.status);
    assert!(message.is_empty(), "{message}");
    String::from_utf8(output.stdout).unwrap()
}

/// Runs a command that must exit with `code`, and name `cause` on standard error.
#[track_caller]
pub fn fails(command: &mut Command, code: i32, cause: &str) {
    assert_failure(&command.output().unwrap(), code, cause);
}

/// Asserts that a finished command exited with `code`, and named `cause` on standard error.
#[track_caller]
pub fn assert_failure(output: &Output, code: i32, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{message}");
    assert!(message.contains(cause), "{message}");
}

/// Runs a command with `--json`, and parses what it printed.
#[track_caller]
pub fn printed_json(command: &mut Command) -> Value {
    let printed = succeeds(command.arg("--json"));
    serde_json::from_str(&printed).unwrap()
}

/// Runs a command that prints a summary, and returns the summary of each layout.
#[track_caller]
pub fn layouts(command: &mut Command) -> Vec<Value> {
    let summary = printed_json(command);
    summary["layouts"].as_array().unwrap().clone()
}

/// Unwraps a JSON value that must be a number.
#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Reads a result folder's manifest, which says how the run went.
pub fn read_manifest(result: &Path) -> Value {
    let bytes = fs::read(result.join("manifest.json")).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

/// Reads a Parquet file as one batch.
pub fn read_parquet(path: &Path) -> RecordBatch {
    /// No file that these tests read has more rows.
    const MOST_ROWS: usize = 1 << 22;

    let file = File::open(path).unwrap();
    let builder = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    let mut batches = builder.with_batch_size(MOST_ROWS).build().unwrap();
    batches.next().unwrap().unwrap()
}

/// A file with its contents, or a folder, which has no bytes.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    path: PathBuf,
    bytes: Vec<u8>,
}

/// Reads everything under `folder`, so that a test can show that none of it changed.
pub fn snapshot(folder: &Path) -> Vec<Entry> {
    let mut entries = Vec::new();
    for child in fs::read_dir(folder).unwrap() {
        let path = child.unwrap().path();
        let bytes = if path.is_dir() {
            entries.extend(snapshot(&path));
            Vec::new()
        } else {
            fs::read(&path).unwrap()
        };
        entries.push(Entry { path, bytes });
    }

    entries.sort();
    entries
}
