//! The table of a sweep, as Parquet and as CSV: a row for each point and layout.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::merge::{NoResult, PointResult};
use super::{Axis, Sweep};
use crate::output::results::csv::text as csv_text;
use crate::output::results::parquet::{ParquetFile, starts_with_columns};
use crate::{Error, LayoutSummary, Result, Summary};

const PARQUET_FILE: &str = "sweep.parquet";
const CSV_FILE: &str = "sweep.csv";
/// It numbers the points. It also tells a sweep's tables from the user's files of the same names.
const FIRST_COLUMN: &str = "point";

/// The cells of a row, by the name of their column. A column that it lacks is NULL.
type Row = IndexMap<String, Value>;

/// Writes the table in both formats, and gives the names of the files. `results` has an entry for
/// each point.
pub fn write(sweep: &Sweep, results: &[PointResult]) -> Result<Vec<String>> {
    sweep.check_replaceable(PARQUET_FILE, is_parquet_table)?;
    sweep.check_replaceable(CSV_FILE, is_csv_table)?;

    let rows = rows(sweep, results);
    let columns: IndexSet<&String> = rows.iter().flat_map(Row::keys).collect();

    sweep.write_with(PARQUET_FILE, |file, path| {
        write_parquet(file, path, &columns, &rows)
    })?;
    sweep.write_with(CSV_FILE, |file, path| {
        write_csv(file, &columns, &rows).map_err(Error::writing(path))
    })?;
    Ok(vec![PARQUET_FILE.into(), CSV_FILE.into()])
}

/// Makes a row for each layout of each point, and a single row for a point that has no result.
fn rows(sweep: &Sweep, results: &[PointResult]) -> Vec<Row> {
    assert_eq!(sweep.points.len(), results.len());
    let axes = &sweep.definition.axes;
    let cells_by_axis: Vec<Vec<Value>> = axes.iter().map(axis_cells).collect();

    let mut rows = Vec::new();
    for (number, (point, result)) in sweep.points.iter().zip(results).enumerate() {
        let mut point_row = Row::new();
        point_row.insert(FIRST_COLUMN.into(), json!(number));
        for (axis_index, axis) in axes.iter().enumerate() {
            let cell = &cells_by_axis[axis_index][point[axis_index]];
            point_row.insert(axis.path.clone(), cell.clone());
        }
        add_status(&mut point_row, result);

        let Ok(priced) = result else {
            rows.push(point_row);
            continue;
        };
        for layout in &priced.summary.layouts {
            let mut row = point_row.clone();
            add_figures(&mut row, &priced.summary, layout);
            rows.push(row);
        }
    }
    rows
}

/// The cell for each value of an axis: numbers if they all are, or else the text that was typed.
fn axis_cells(axis: &Axis) -> Vec<Value> {
    let as_number = |value: &String| value.parse().ok().map(Value::Number);
    let numbers: Option<Vec<Value>> = axis.values.iter().map(as_number).collect();
    numbers.unwrap_or_else(|| axis.values.iter().map(|value| json!(value)).collect())
}

/// Adds the columns that say whether a point has a result, why not, and where its run is.
fn add_status(row: &mut Row, result: &PointResult) {
    let status = match result {
        Ok(_) => "done",
        Err(NoResult::Failed(_)) => "failed",
        Err(NoResult::Unfinished) => "missing",
    };
    let error = match result {
        Err(NoResult::Failed(message)) => message,
        _ => "",
    };
    let run_name = result.as_ref().map_or("", |priced| &priced.run_name);

    row.insert("status".into(), json!(status));
    row.insert("error".into(), json!(error));
    row.insert("run".into(), json!(run_name));
}

/// Adds one layout's columns of `summary.csv`, and the texts that it leaves to `summary.json`.
fn add_figures(row: &mut Row, summary: &Summary, layout: &LayoutSummary) {
    for (column, text) in summary.cells(layout) {
        row.insert(column, parse_figure(&text));
    }

    // Where `summary.csv` has one of these too, it keeps its place and gets its text back.
    let key = layout.cluster_by.as_deref().unwrap_or_default();
    row.insert("layout".into(), json!(layout.name));
    row.insert("cluster_by".into(), json!(key));
    row.insert("verdict".into(), json!(summary.verdict.outcome));
    row.insert("digest".into(), json!(layout.digest));
    row.insert("warnings".into(), json!(summary.warnings.join("\n")));
    row.insert("over_budget".into(), json!(summary.over_budget.join("\n")));
}

/// Reads a cell of `summary.csv` as a boolean or a number. Anything else is NULL.
fn parse_figure(text: &str) -> Value {
    match text.parse::<bool>() {
        Ok(truth) => json!(truth),
        Err(_) => json!(text.parse::<f64>().ok()),
    }
}

fn cell<'a>(row: &'a Row, column: &str) -> &'a Value {
    row.get(column).unwrap_or(&Value::Null)
}

fn write_parquet(file: File, path: &Path, columns: &IndexSet<&String>, rows: &[Row]) -> Result<()> {
    let mut arrays = Vec::new();
    for &column in columns {
        let cells: Vec<&Value> = rows.iter().map(|row| cell(row, column)).collect();
        arrays.push((column.clone(), arrow_array(&cells)));
    }

    let mut parquet = ParquetFile::new(file, path.into());
    parquet.write(arrays)?;
    parquet.close()?;
    Ok(())
}

/// Makes a column of the type of its first cell that is not NULL. Numbers are integers only if they
/// all are, and a column of nothing but NULLs is one of reals.
fn arrow_array(cells: &[&Value]) -> ArrayRef {
    let first_given = cells.iter().find(|cell| !cell.is_null());
    let has_only_integers = cells.iter().all(|cell| cell.is_null() || cell.is_i64());

    let cells = cells.iter().copied();
    match first_given {
        Some(Value::Bool(_)) => Arc::new(BooleanArray::from_iter(cells.map(Value::as_bool))),
        Some(Value::String(_)) => Arc::new(StringArray::from_iter(cells.map(Value::as_str))),
        Some(_) if has_only_integers => Arc::new(Int64Array::from_iter(cells.map(Value::as_i64))),
        _ => Arc::new(Float64Array::from_iter(cells.map(Value::as_f64))),
    }
}

fn write_csv(file: File, columns: &IndexSet<&String>, rows: &[Row]) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    writer.write_record(columns.iter().map(|column| csv_text(column)))?;
    for row in rows {
        writer.write_record(columns.iter().map(|column| csv_field(cell(row, column))))?;
    }
    writer.flush()
}

/// Spells a cell for the CSV. A real has no exponent and no trailing `.0`, as it might in JSON.
fn csv_field(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => csv_text(text),
        _ => match cell.as_f64() {
            Some(real) if cell.is_f64() => real.to_string(),
            _ => cell.to_string(),
        },
    }
}

/// Whether a Parquet file starts as a sweep's table does.
fn is_parquet_table(path: &Path) -> bool {
    starts_with_columns(path, &[FIRST_COLUMN])
}

/// Whether a CSV file starts as a sweep's table does.
fn is_csv_table(path: &Path) -> bool {
    let expected = format!("{FIRST_COLUMN},");
    let mut start = vec![0; expected.len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == expected.as_bytes()
}
