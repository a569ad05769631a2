//! The table of a sweep, as Parquet and as CSV: a row for each point and layout.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::merge::Found;
use super::{Axis, Sweep};
use crate::output::results::csv::text;
use crate::output::results::parquet::{ParquetFile, starts_with_columns};
use crate::{Error, LayoutSummary, Result, Summary};

const PARQUET: &str = "sweep.parquet";
const CSV: &str = "sweep.csv";
const FIRST_COLUMN: &str = "point";

type Row = IndexMap<String, Value>;

/// Numbers if they all are; or else as they were typed.
fn typed(axis: &Axis) -> Vec<Value> {
    let number = |value: &String| value.parse().ok().map(Value::Number);
    let numbers: Option<Vec<Value>> = axis.values.iter().map(number).collect();
    numbers.unwrap_or_else(|| axis.values.iter().map(|value| json!(value)).collect())
}

/// The columns of `summary.csv`, and what it leaves to `summary.json`.
fn figures(summary: &Summary, layout: &LayoutSummary) -> Row {
    let value = |cell: &str| {
        cell.parse::<bool>()
            .map_or_else(|_| json!(cell.parse::<f64>().ok()), Value::from)
    };
    let mut row: Row = summary
        .cells(layout)
        .into_iter()
        .map(|(name, cell)| (name, value(&cell)))
        .collect();
    let texts = [
        ("layout", json!(layout.name)),
        (
            "cluster_by",
            json!(layout.cluster_by.as_deref().unwrap_or_default()),
        ),
        ("verdict", json!(summary.verdict.outcome)),
        ("digest", json!(layout.digest)),
        ("warnings", json!(summary.warnings.join("\n"))),
        ("over_budget", json!(summary.over_budget.join("\n"))),
    ];
    row.extend(texts.map(|(name, value)| (name.to_owned(), value)));
    row
}

fn rows(sweep: &Sweep, found: &[Found]) -> Vec<Row> {
    let (axes, mut rows) = (&sweep.plan.axes, Vec::new());
    let values: Vec<Vec<Value>> = axes.iter().map(typed).collect();
    for (number, (point, found)) in sweep.points.iter().zip(found).enumerate() {
        let (status, run, error) = match found {
            Ok((run, _)) => ("done", &run[..], ""),
            Err(Some(error)) => ("failed", "", &error[..]),
            Err(None) => ("missing", "", ""),
        };
        let mut shared = Row::from([(FIRST_COLUMN.to_owned(), json!(number))]);
        let settings = axes.iter().zip(&values).zip(point);
        shared
            .extend(settings.map(|((axis, values), &at)| (axis.path.clone(), values[at].clone())));
        let state = [("status", status), ("error", error), ("run", run)];
        shared.extend(state.map(|(name, value)| (name.to_owned(), json!(value))));
        match found {
            Ok((_, summary)) => rows.extend(summary.layouts.iter().map(|layout| {
                shared
                    .clone()
                    .into_iter()
                    .chain(figures(summary, layout))
                    .collect()
            })),
            Err(_) => rows.push(shared),
        }
    }
    rows
}

fn array(cells: &[&Value]) -> ArrayRef {
    let (each, given) = (cells.iter(), || cells.iter().filter(|cell| !cell.is_null()));
    match given().next() {
        Some(Value::Bool(_)) => Arc::new(BooleanArray::from_iter(each.map(|cell| cell.as_bool()))),
        Some(Value::String(_)) => Arc::new(StringArray::from_iter(each.map(|cell| cell.as_str()))),
        Some(_) if given().all(|cell| cell.is_i64()) => {
            Arc::new(Int64Array::from_iter(each.map(|cell| cell.as_i64())))
        }
        _ => Arc::new(Float64Array::from_iter(each.map(|cell| cell.as_f64()))),
    }
}

fn spelled(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(string) => text(string),
        other => other
            .as_f64()
            .filter(|_| other.is_f64())
            .map_or_else(|| other.to_string(), |real| real.to_string()),
    }
}

fn is_csv_table(path: &Path) -> bool {
    let expected = format!("{FIRST_COLUMN},");
    let mut start = vec![0; expected.len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == expected.as_bytes()
}

fn write_csv(file: File, names: &IndexSet<&String>, rows: &[Row]) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    writer.write_record(names.iter().map(|name| text(name)))?;
    for row in rows {
        writer.write_record(names.iter().map(|name| spelled(cell(row, name))))?;
    }
    writer.flush()
}

fn cell<'a>(row: &'a Row, name: &str) -> &'a Value {
    row.get(name).unwrap_or(&Value::Null)
}

/// Writes the table in both formats, and gives the names of the files.
pub fn write(sweep: &Sweep, found: &[Found]) -> Result<Vec<String>> {
    sweep.check_replaceable(PARQUET, |path| starts_with_columns(path, &[FIRST_COLUMN]))?;
    sweep.check_replaceable(CSV, is_csv_table)?;

    let rows = rows(sweep, found);
    let names: IndexSet<&String> = rows.iter().flat_map(Row::keys).collect();
    let column = |name: &&String| {
        let cells: Vec<&Value> = rows.iter().map(|row| cell(row, name)).collect();
        (name.to_string(), array(&cells))
    };

    sweep.write(PARQUET, |file, path| {
        let mut file = ParquetFile::new(file, path.into());
        file.write(names.iter().map(column).collect())?;
        file.close().map(drop)
    })?;
    sweep.write(CSV, |file, path| {
        write_csv(file, &names, &rows).map_err(Error::writing(path))
    })?;
    Ok(vec![PARQUET.into(), CSV.into()])
}
