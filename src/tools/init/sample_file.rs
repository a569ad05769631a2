//! Reads a sample's columns, and finds their names: in its header, or by position in the DDL.

use std::path::Path;

use indexmap::IndexMap;

use super::declared::Declared;
use super::known::kind_by_name;
use super::profile::{Profile, SAMPLE_ROWS};
use super::spellings::{Spellings, whole_column};
use crate::Result;
use crate::expr::sql::{ColumnName, Identifier, fold_name};
use crate::input::{Column, Files, Kind, Sheet, fault, heading};

/// The years 1982 to 2064, as a spreadsheet counts days.
const SERIAL_DAYS: std::ops::Range<f64> = 30_000.0..60_000.0;
/// A cell with this many digits is an id or a time, and not a name.
const MANY_DIGITS: usize = 9;

/// A sample's columns, by their folded names.
pub type Columns = IndexMap<String, Column>;

/// Reads a sample's columns, and starts a profile that has all but their statistics.
pub fn read(path: &Path, declared: &Declared) -> Result<(Profile, Columns)> {
    let (mut profile, named) = if Files::is_parquet(path) {
        read_parquet(path, declared)?
    } else {
        read_csv(path, declared)?
    };

    let spellings = Spellings::new(declared);
    let mut columns = Columns::new();
    for (name, column) in named
        .into_iter()
        .filter(|(name, _)| spellings.rival_of(name).is_none())
    {
        if columns.insert(name.folded(), column).is_some() {
            return Err(fault(
                path,
                format!("two columns are named {name}, apart from case"),
            ));
        }
        profile.spellings.push(name);
    }
    Ok((profile, columns))
}

/// Reads the columns that can be simulated, thinned out to about [`SAMPLE_ROWS`] rows.
fn read_parquet(path: &Path, declared: &Declared) -> Result<(Profile, Vec<(ColumnName, Column)>)> {
    let files = Files::open(path)?;
    let titles: Vec<&str> = files.names().map(|(title, _)| title).collect();
    let names = if are_positions(&titles) {
        by_position(path, titles.len(), declared)?
    } else {
        titles
            .iter()
            .map(|title| name_of(title, declared))
            .collect()
    };

    let stretches = files.stretches(u64::MAX);
    let one_in = files.rows().div_ceil(SAMPLE_ROWS);
    let mut columns = Vec::new();
    for ((title, is_readable), name) in files.names().zip(names) {
        if is_readable {
            columns.push((name, Column::read(&stretches, &fold_name(title), one_in)?));
        }
    }

    let row_bytes = Some(files.bytes() as f64 / files.rows() as f64);
    Ok((
        Profile {
            rows_seen: files.rows(),
            row_bytes,
            ..Profile::default()
        },
        columns,
    ))
}

/// Reads each column as the kind that is declared for it, or else as the one that its cells
/// suggest.
fn read_csv(path: &Path, declared: &Declared) -> Result<(Profile, Vec<(ColumnName, Column)>)> {
    let (sheet, names) = open_csv(path, declared)?;
    let mut columns = Vec::new();
    for (title, name) in sheet.names().zip(names) {
        let defined = declared
            .column(&name.column)
            .filter(|_| name.path.is_empty());
        let kind = defined.and_then(|column| column.kind);
        let column = sheet.column(title, kind)?;
        if kind.is_none() && kind_by_name(&name.folded()).is_temporal() && is_serial_day(&column) {
            let cause = "looks like a spreadsheet's number for a date; format the column as dates, or declare its type with --ddl";
            return Err(sheet.fault(0, title, cause));
        }
        columns.push((name, column));
    }
    Ok((
        Profile {
            rows_seen: sheet.rows() as u64,
            ..Profile::default()
        },
        columns,
    ))
}

/// Whether a column starts with a number that a spreadsheet could mean as a date.
fn is_serial_day(column: &Column) -> bool {
    let (Kind::Number(scale), Some(code)) = (column.kind, column.code(0)) else {
        return false;
    };
    SERIAL_DAYS.contains(&(code as f64 / 10f64.powi(scale as i32)))
}

/// Reads a CSV file and names its columns: by its first row if that is a header, and else by
/// position.
fn open_csv(path: &Path, declared: &Declared) -> Result<(Sheet, Vec<ColumnName>)> {
    let expected: Vec<_> = declared
        .columns
        .iter()
        .map(|column| heading(&column.name.folded()))
        .collect();
    let expected: Vec<&str> = expected.iter().map(String::as_str).collect();
    let first_row = Sheet::likely_header(path, &expected)?;
    let cells: Vec<&str> = first_row
        .iter()
        .map(String::as_str)
        .filter(|cell| !cell.is_empty())
        .collect();

    if are_positions(&cells) {
        return Ok((
            Sheet::read_expecting(path, &[])?,
            by_position(path, cells.len(), declared)?,
        ));
    }

    let is_declared = |cell: &str| declared.column(&name_of(cell, declared).column).is_some();
    let declared_cells = cells.iter().filter(|cell| is_declared(cell)).count();
    let is_surely_header = 2 * declared_cells > cells.len();
    let is_surely_data = cells
        .iter()
        .any(|cell| !is_declared(cell) && is_value(cell))
        || (declared.is_complete && declared_cells == 0);
    if is_surely_header || !is_surely_data {
        let sheet = Sheet::read_expecting(path, &expected)?;
        if is_surely_header || !sheet.names().any(|title| recurs(title, &sheet)) {
            let names = sheet
                .names()
                .map(|title| name_of(title, declared))
                .collect();
            return Ok((sheet, names));
        }
    }

    let mut names = by_position(path, first_row.len(), declared);
    // An empty last cell is a NULL, or else each row ends in a separator.
    if first_row.last().is_some_and(String::is_empty) {
        names = names.or_else(|_| by_position(path, first_row.len() - 1, declared));
    }
    let names = names?;

    // Columns that differ only in case need their place to tell them apart.
    let title = |(at, name): (usize, &ColumnName)| format!("{} ({name})", at + 1);
    let titles = names.iter().enumerate().map(title).collect();
    Ok((Sheet::read_without_header(path, titles)?, names))
}

/// Whether a cell is a number, a time, an address or the like, which no one names a column.
fn is_value(cell: &str) -> bool {
    !cell.contains(char::is_alphabetic)
        || cell.chars().filter(char::is_ascii_digit).count() >= MANY_DIGITS
        || cell.contains('@')
        || cell.contains("://")
        || cell.starts_with(['{', '[', '\\'])
        || ["true", "false", "null"].contains(&cell.to_lowercase().as_str())
}

/// Whether a column holds its own title, apart from digits, as it would if that were a value.
fn recurs(title: &str, sheet: &Sheet) -> bool {
    let shape = |cell: &str| cell.replace(|letter: char| letter.is_ascii_digit(), "");
    let has_digits = |cell: &str| cell.contains(|letter: char| letter.is_ascii_digit());
    let title_shape = shape(title);
    let is_alike = |cell: &str| {
        cell == title || (has_digits(title) && has_digits(cell) && shape(cell) == title_shape)
    };
    sheet
        .cells(title)
        .is_ok_and(|cells| cells.iter().any(is_alike))
}

/// Whether these are the names that Snowflake makes up when it unloads, or reads a stage.
fn are_positions(titles: &[&str]) -> bool {
    let is_position = |(at, title): (usize, &&str)| {
        title.eq_ignore_ascii_case(&format!("_COL_{at}")) || *title == format!("${}", at + 1)
    };
    titles.iter().enumerate().all(is_position)
}

/// The column that a title stands for. A spreadsheet's `Net Amount` is the table's NET_AMOUNT, if
/// it has one.
fn name_of(title: &str, declared: &Declared) -> ColumnName {
    let forms = [Identifier::exact(title), Identifier::loose(&heading(title))];
    match forms.iter().find_map(|name| declared.column(name)) {
        Some(column) => whole_column(&column.name),
        None => ColumnName::read(title),
    }
}

/// The DDL's names for a file of `count` columns. An unload of `select *` has the virtual columns,
/// and a file that was loaded does not.
fn by_position(path: &Path, count: usize, declared: &Declared) -> Result<Vec<ColumnName>> {
    let unnamed = "it has no header that names the table's columns";
    if !declared.is_complete {
        let help = "give --ddl to name them by position, or unload it with HEADER = TRUE";
        return Err(fault(path, format!("{unnamed}; {help}")));
    }

    let names = |with_virtual: bool| -> Vec<ColumnName> {
        let columns = declared
            .columns
            .iter()
            .filter(|column| with_virtual || !column.is_virtual);
        columns.map(|column| whole_column(&column.name)).collect()
    };
    [names(true), names(false)]
        .into_iter()
        .find(|names| names.len() == count)
        .ok_or_else(|| {
            let counts = format!(
                "it has {count} columns where the DDL has {}",
                declared.columns.len()
            );
            fault(
                path,
                format!("{unnamed}, and {counts}; unload it with HEADER = TRUE"),
            )
        })
}
