//! A CSV file as people save it: with any separator, a title above the header, and empty rows.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use csv::{ReaderBuilder, StringRecord};

use super::fault;
use crate::base::error::did_you_mean;
use crate::expr::sql::fold_name;
use crate::{Error, Result};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for among this many rows, within this many bytes.
const FIRST_ROWS: usize = 40;
const FIRST_BYTES: usize = 1 << 20;
/// An error quotes at most this many characters of the header, and of a cell.
const QUOTED_HEADER_CHARS: usize = 300;
const QUOTED_CELL_CHARS: usize = 60;

/// Reads a text file in UTF-8, or in UTF-16 with a byte order mark. If its lines end in carriage
/// returns alone, those become line feeds.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| fault(path, cause))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let is_sound = |line: &&str| !line.contains(char::REPLACEMENT_CHARACTER);
        let line = text.lines().take_while(is_sound).count() + 1;
        let cause = format!("line {line} is not UTF-8 text; save the file as UTF-8");
        return Err(fault(path, cause));
    }

    if text.contains('\n') {
        Ok(text.into_owned())
    } else {
        Ok(text.replace('\r', "\n"))
    }
}

/// The cells of a CSV file, as text and by column. It has at least one row when it is read.
pub struct Sheet {
    pub path: PathBuf,
    pub(super) separator: u8,
    /// The name of each column, as the file spells it.
    header: Vec<String>,
    /// The cells of each column, in one buffer; or `None` for a column that was not wanted.
    columns: Vec<Option<StringRecord>>,
    /// The line of the file that each row starts on.
    lines: Vec<u64>,
}

/// Gives the form in which the names of columns are compared. `Rows Added` and `ROWS_ADDED` both
/// become `rows_added`.
pub fn heading(cell: &str) -> String {
    fold_name(cell.trim()).replace(' ', "_")
}

/// Makes a reader that gives every record, whatever its length, and takes none for a header.
fn records(text: &[u8], separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

/// Counts a record's cells up to the last that is not blank.
fn width(record: &StringRecord) -> usize {
    let trailing_blanks = record.iter().rev().take_while(|cell| is_blank(cell));
    record.len() - trailing_blanks.count()
}

/// Gives the line of `text` on which a record that was read from it starts.
fn line_of(record: &StringRecord, text: &str) -> u64 {
    // A record's position is where the last one ended, before any empty lines.
    let position = record.position().expect("it came from a reader");
    let rest = text[position.byte() as usize..].bytes();
    let line_ends = rest.take_while(|byte| b"\r\n".contains(byte));
    position.line() + line_ends.filter(|&byte| byte == b'\n').count() as u64
}

/// How much a row looks like the header. The fields are compared in order, and more is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HeaderScore {
    expected_headings: usize,
    /// Whether the row has several cells, and some other row has as many.
    is_tabular: bool,
    rows_of_its_length: usize,
    filled_cells: usize,
}

impl HeaderScore {
    /// Scores one of a file's first `rows`.
    fn of(row: &StringRecord, rows: &[StringRecord], expected: &[&str]) -> Self {
        let is_expected = |cell: &&str| expected.contains(&heading(cell).as_str());
        let rows_of_its_length = rows.iter().filter(|other| other.len() == row.len()).count();
        Self {
            expected_headings: row.iter().filter(is_expected).count(),
            is_tabular: row.len() > 1 && rows_of_its_length > 1,
            rows_of_its_length,
            filled_cells: row.iter().filter(|cell| !is_blank(cell)).count(),
        }
    }
}

/// A row that may be the header, if the file has this separator.
struct Header {
    separator: u8,
    records_above: usize,
    score: HeaderScore,
}

/// Finds the separator and the header of `text`, which was read from `path`. The header is the row
/// that has most of the `expected` headings, or else the first that is as wide as most rows.
fn find_header(path: &Path, text: &str, expected: &[&str]) -> Result<Header> {
    let start = &text.as_bytes()[..text.len().min(FIRST_BYTES)];

    let mut candidates = Vec::new();
    for separator in SEPARATORS {
        let readable = records(start, separator)
            .into_records()
            .map_while(Result::ok);
        let rows: Vec<StringRecord> = readable.take(FIRST_ROWS).collect();
        for (records_above, row) in rows.iter().enumerate() {
            if width(row) > 0 {
                let score = HeaderScore::of(row, &rows, expected);
                candidates.push(Header {
                    separator,
                    records_above,
                    score,
                });
            }
        }
    }

    // Of those that tie, this takes the first, where `max_by_key` would take the last.
    let best = candidates
        .into_iter()
        .min_by_key(|header| Reverse(header.score));
    best.ok_or_else(|| fault(path, "it is empty"))
}

impl Sheet {
    /// Reads a file, and keeps the columns that are `wanted`; or with none, all of them.
    pub fn read(path: &Path, wanted: &[&str]) -> Result<Self> {
        Self::read_under_header(path, wanted, wanted)
    }

    /// Reads every column of a file, whose header is likely to hold some of the `expected`
    /// headings.
    pub fn read_expecting(path: &Path, expected: &[&str]) -> Result<Self> {
        Self::read_under_header(path, expected, &[])
    }

    fn read_under_header(path: &Path, expected: &[&str], wanted: &[&str]) -> Result<Self> {
        let text = read_text(path)?;
        let Header {
            separator,
            records_above,
            ..
        } = find_header(path, &text, expected)?;

        let mut reader = records(text.as_bytes(), separator);
        let mut titles = StringRecord::new();
        for _ in 0..=records_above {
            reader
                .read_record(&mut titles)
                .map_err(|cause| fault(path, cause))?;
        }

        let header = titles
            .iter()
            .take(width(&titles))
            .map(|cell| cell.trim().to_owned());
        let mut sheet = Self::empty(path, separator, header.collect(), wanted);
        sheet.fill(&text, reader, &titles, "the header")?;
        Ok(sheet)
    }

    /// Gives the cells of the row that [`Self::read_expecting`] would take for the header.
    pub fn likely_header(path: &Path, expected: &[&str]) -> Result<Vec<String>> {
        let text = read_text(path)?;
        let header = find_header(path, &text, expected)?;

        let mut rows = records(text.as_bytes(), header.separator).into_records();
        let found = rows.nth(header.records_above).and_then(Result::ok);
        let row = found.ok_or_else(|| fault(path, "it is empty"))?;
        Ok(row.iter().map(|cell| cell.trim().to_owned()).collect())
    }

    /// Reads a file in which every row is data, and gives its columns these names.
    pub fn read_without_header(path: &Path, names: Vec<String>) -> Result<Self> {
        let text = read_text(path)?;
        let separator = find_header(path, &text, &[])?.separator;
        let reader = records(text.as_bytes(), separator);

        let titles = StringRecord::from(names.as_slice());
        let mut sheet = Self::empty(path, separator, names, &[]);
        sheet.fill(&text, reader, &titles, "the table")?;
        Ok(sheet)
    }

    /// Makes a sheet with no rows yet. It will keep the `wanted` columns; or with none, all that
    /// have a name.
    fn empty(path: &Path, separator: u8, header: Vec<String>, wanted: &[&str]) -> Self {
        let is_kept = |name: &String| {
            !name.is_empty() && (wanted.is_empty() || wanted.contains(&heading(name).as_str()))
        };
        let columns = header
            .iter()
            .map(|name| is_kept(name).then(StringRecord::new))
            .collect();
        Self {
            path: path.to_owned(),
            separator,
            header,
            columns,
            lines: Vec::new(),
        }
    }

    /// Takes the rest of the rows of `reader`, which reads `text`. Errors call the source of the
    /// titles `titled_by`.
    fn fill(
        &mut self,
        text: &str,
        mut reader: csv::Reader<&[u8]>,
        titles: &StringRecord,
        titled_by: &str,
    ) -> Result<()> {
        let mut record = StringRecord::new();
        while reader
            .read_record(&mut record)
            .map_err(|cause| fault(&self.path, cause))?
        {
            // Exports that were joined repeat their header.
            if width(&record) == 0 || record == *titles {
                continue;
            }

            let line = line_of(&record, text);
            let cells = width(&record).max(record.len().min(titles.len()));
            let expected = self.header.len();
            if width(&record) > titles.len() || cells < expected {
                let cause =
                    format!("line {line} has {cells} cells, and {titled_by} has {expected}");
                return Err(fault(&self.path, cause));
            }

            self.lines.push(line);
            for (column, cell) in self.columns.iter_mut().zip(&record) {
                if let Some(column) = column {
                    column.push_field(cell.trim());
                }
            }
        }
        if self.rows() == 0 {
            return Err(fault(&self.path, "it has a header and no rows"));
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// Lists the names of the columns, kept or not, as the file spells them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.header
            .iter()
            .map(String::as_str)
            .filter(|name| !name.is_empty())
    }

    /// Tells whether the header has this column, in any spelling.
    pub fn has(&self, name: &str) -> bool {
        self.names().any(|title| heading(title) == heading(name))
    }

    /// Gives the cells of the one kept column that has this name, in any spelling.
    pub fn cells(&self, name: &str) -> Result<&StringRecord> {
        let columns = self.header.iter().zip(&self.columns);
        let mut matching = columns
            .filter(|(title, _)| heading(title) == heading(name))
            .flat_map(|(_, cells)| cells);

        let cells = matching.next().ok_or_else(|| self.missing_column(name))?;
        if matching.next().is_some() {
            let cause = format!("two columns are named {}", name.to_uppercase());
            return Err(fault(&self.path, cause));
        }
        Ok(cells)
    }

    /// Makes the error for a column that the header lacks.
    fn missing_column(&self, name: &str) -> Error {
        let header: String = self
            .header
            .join(", ")
            .chars()
            .take(QUOTED_HEADER_CHARS)
            .collect();
        let mut cause = format!(
            "the header ({header}) has no column {}",
            name.to_uppercase()
        );

        // Only a column that was not recognised can be a misspelling of this one.
        let columns = self.header.iter().zip(&self.columns);
        let unrecognised = columns
            .filter(|(_, cells)| cells.is_none())
            .map(|(title, _)| title.as_str());
        if let Some(help) = did_you_mean(name, unrecognised) {
            cause += &format!("; {help}");
        }
        fault(&self.path, cause)
    }

    /// Makes an error that quotes one cell, with its line and column, and then gives `cause`.
    pub fn fault(&self, row: usize, name: &str, cause: &str) -> Error {
        let cell = self.cells(name).map_or("", |cells| &cells[row]);
        let quoted: String = cell.chars().take(QUOTED_CELL_CHARS).collect();
        let line = self.lines[row];
        let column = name.to_uppercase();
        fault(
            &self.path,
            format!("line {line}, column {column}: {quoted:?} {cause}"),
        )
    }

    /// Keeps these rows, in this order, and drops the others.
    pub fn keep(&mut self, rows: &[usize]) {
        for column in self.columns.iter_mut().flatten() {
            *column = rows.iter().map(|&row| &column[row]).collect();
        }
        self.lines = rows.iter().map(|&row| self.lines[row]).collect();
    }
}
