//! Reads a CSV that has a row for each partition: its `min`, its `max` and perhaps its `rows`.

use std::path::Path;

use super::{PartitionRange, TermValue};
use crate::Result;
use crate::input::{Column, Kind, Sheet};

const MIN: &str = "min";
const MAX: &str = "max";
const ROWS: &str = "rows";

/// A number larger than this is taken not to fit 64 bits.
const LARGEST_NUMBER: f64 = 9e18;

/// Reads the range of each partition. Without a `rows` column, they all count as equally full.
pub fn read(path: &Path) -> Result<Vec<PartitionRange>> {
    let sheet = Sheet::read(path, &[MIN, MAX, ROWS])?;

    let mins = sheet.column(MIN, None)?;
    let maxes = sheet.column(MAX, None)?;
    let mins = read_like_other_end(&sheet, MIN, mins, &maxes)?;
    let maxes = read_like_other_end(&sheet, MAX, maxes, &mins)?;
    check_no_oversized_number(&sheet, MIN, &mins)?;
    check_no_oversized_number(&sheet, MAX, &maxes)?;

    let row_counts = if sheet.has(ROWS) {
        sheet.counts(ROWS)?
    } else {
        vec![1.0; sheet.rows()]
    };

    let mut partitions = Vec::with_capacity(row_counts.len());
    for (row, row_count) in row_counts.into_iter().enumerate() {
        let least = TermValue::from(mins.get(row));
        let greatest = TermValue::from(maxes.get(row));
        if least > greatest {
            let cause = "comes after its MAX; an empty cell is NULL, which comes last";
            return Err(sheet.fault(row, MIN, cause));
        }
        let has_rows = row_count > 0.0;
        if !has_rows {
            return Err(sheet.fault(row, ROWS, "is not a count of at least 1"));
        }

        partitions.push(PartitionRange {
            least: vec![least],
            greatest: vec![greatest],
            rows: row_count as u64,
        });
    }
    Ok(partitions)
}

/// Gives back the column `name`, read again as the kind of the other end if the two do not compare.
///
/// A slip in one cell must not turn numbers into text, which has another order. Reading the column
/// again finds that cell, and fails there.
fn read_like_other_end(
    sheet: &Sheet,
    name: &str,
    column: Column,
    other_end: &Column,
) -> Result<Column> {
    let other_has_values = (0..sheet.rows()).any(|row| other_end.code(row).is_some());
    let other_decides = other_has_values && other_end.kind != Kind::Text;
    if other_decides && !are_comparable(column.kind, other_end.kind) {
        return sheet.column(name, Some(other_end.kind));
    }
    Ok(column)
}

/// Whether values of two kinds have one order. Dates compare with timestamps, and numbers of any
/// scale with each other.
fn are_comparable(first: Kind, second: Kind) -> bool {
    let are_numbers = matches!(first, Kind::Number(_)) && matches!(second, Kind::Number(_));
    let are_times = first.is_temporal() && second.is_temporal();
    first == second || are_numbers || are_times
}

/// Fails if a column was read as text only because one of its numbers is too large.
fn check_no_oversized_number(sheet: &Sheet, name: &str, column: &Column) -> Result<()> {
    if column.kind != Kind::Text {
        return Ok(());
    }
    // If its cells are not all numbers, it really is text.
    let Ok(numbers) = sheet.numbers(name) else {
        return Ok(());
    };

    let is_oversized = |cell: &Option<f64>| cell.is_some_and(|size| size.abs() > LARGEST_NUMBER);
    match numbers.iter().position(is_oversized) {
        Some(row) => Err(sheet.fault(row, name, "does not fit a 64-bit number")),
        None => Ok(()),
    }
}
