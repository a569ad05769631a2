//! A CSV file as people save it: with any separator, a title above the header, and empty rows.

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

/// UTF-8, or UTF-16 with a byte order mark. Its lines end in line feeds.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| fault(path, cause))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\n') => Ok(text.replace('\r', "\n")),
        (text, _, false) => Ok(text.into_owned()),
        (text, ..) => {
            let line = text
                .lines()
                .take_while(|line| !line.contains('\u{fffd}'))
                .count()
                + 1;
            Err(fault(
                path,
                format!("line {line} is not UTF-8 text; save the file as UTF-8"),
            ))
        }
    }
}

pub struct Sheet {
    pub path: PathBuf,
    pub(super) separator: u8,
    /// As the file spells them.
    header: Vec<String>,
    /// The cells of each column that was wanted, in one buffer.
    columns: Vec<Option<StringRecord>>,
    /// Of each row.
    lines: Vec<u64>,
}

/// `Rows Added` is `ROWS_ADDED`.
pub fn heading(cell: &str) -> String {
    fold_name(cell.trim()).replace(' ', "_")
}

fn records(text: &[u8], separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

fn width(record: &StringRecord) -> usize {
    record.len()
        - record
            .iter()
            .rev()
            .take_while(|cell| cell.trim().is_empty())
            .count()
}

/// The separator, and which record is the header: the one that names most of `known`, or else the first
/// that is as wide as most rows.
fn find_header(text: &[u8], known: &[&str]) -> Option<(u8, usize)> {
    let judge = |separator: u8| {
        let first = records(&text[..text.len().min(FIRST_BYTES)], separator).into_records();
        let rows: Vec<StringRecord> = first.map_while(Result::ok).take(FIRST_ROWS).collect();
        let filled = |row: &StringRecord| row.iter().filter(|cell| !cell.trim().is_empty()).count();
        let alike =
            |row: &StringRecord| rows.iter().filter(|other| other.len() == row.len()).count();
        let score = |(at, row): (usize, &StringRecord)| {
            let named = row
                .iter()
                .filter(|cell| known.contains(&heading(cell).as_str()))
                .count();
            (
                (
                    named,
                    row.len() > 1 && alike(row) > 1,
                    alike(row),
                    filled(row),
                ),
                separator,
                at,
            )
        };
        rows.iter()
            .enumerate()
            .filter(|(_, row)| width(row) > 0)
            .map(score)
            .collect::<Vec<_>>()
    };
    let candidates = SEPARATORS.into_iter().flat_map(judge);
    candidates
        .min_by_key(|&(score, ..)| std::cmp::Reverse(score))
        .map(|(_, by, at)| (by, at))
}

impl Sheet {
    /// Keeps the columns that are `wanted`, or with none, all of them.
    pub fn read(path: &Path, wanted: &[&str]) -> Result<Self> {
        Self::read_under_header(path, wanted, wanted)
    }

    /// Keeps every column. The header is likely to hold some of the `expected` headings.
    pub fn read_expecting(path: &Path, expected: &[&str]) -> Result<Self> {
        Self::read_under_header(path, expected, &[])
    }

    fn read_under_header(path: &Path, expected: &[&str], wanted: &[&str]) -> Result<Self> {
        let text = read_text(path)?;
        let (separator, above) =
            find_header(text.as_bytes(), expected).ok_or_else(|| fault(path, "it is empty"))?;
        let mut reader = records(text.as_bytes(), separator);
        let mut titles = StringRecord::new();
        for _ in 0..=above {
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

    /// The cells of the row that would be taken for the header.
    pub fn likely_header(path: &Path, expected: &[&str]) -> Result<Vec<String>> {
        let text = read_text(path)?;
        let found = find_header(text.as_bytes(), expected).and_then(|(separator, above)| {
            records(text.as_bytes(), separator)
                .into_records()
                .nth(above)?
                .ok()
        });
        let row = found.ok_or_else(|| fault(path, "it is empty"))?;
        Ok(row.iter().map(|cell| cell.trim().to_owned()).collect())
    }

    /// A file in which every row is data, and whose columns have these names.
    pub fn read_without_header(path: &Path, names: Vec<String>) -> Result<Self> {
        let text = read_text(path)?;
        let (separator, _) =
            find_header(text.as_bytes(), &[]).ok_or_else(|| fault(path, "it is empty"))?;
        let titles = StringRecord::from(names.as_slice());
        let mut sheet = Self::empty(path, separator, names, &[]);
        sheet.fill(
            &text,
            records(text.as_bytes(), separator),
            &titles,
            "the table",
        )?;
        Ok(sheet)
    }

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

            // A record's place is where the last one ended, before any empty lines.
            let place = record.position().expect("it was just read");
            let skipped = text[place.byte() as usize..]
                .bytes()
                .take_while(|at| b"\r\n".contains(at));
            let line = place.line() + skipped.filter(|&byte| byte == b'\n').count() as u64;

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

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.header
            .iter()
            .map(String::as_str)
            .filter(|name| !name.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|own| heading(own) == heading(name))
    }

    pub fn cells(&self, name: &str) -> Result<&StringRecord> {
        let named = self
            .header
            .iter()
            .zip(&self.columns)
            .filter(|(own, _)| heading(own) == heading(name));
        let (shown, mut found) = (name.to_uppercase(), named.flat_map(|(_, cells)| cells));
        match (found.next(), found.next()) {
            (Some(cells), None) => Ok(cells),
            (Some(_), Some(_)) => Err(fault(&self.path, format!("two columns are named {shown}"))),
            _ => {
                let unknown = self
                    .header
                    .iter()
                    .zip(&self.columns)
                    .filter(|(_, own)| own.is_none());
                let header: String = self.header.join(", ").chars().take(300).collect();
                let help = did_you_mean(name, unknown.map(|(name, _)| name.as_str()));
                let help = help.map(|help| format!("; {help}")).unwrap_or_default();
                Err(fault(
                    &self.path,
                    format!("the header ({header}) has no column {shown}{help}"),
                ))
            }
        }
    }

    /// A complaint about one cell.
    pub fn fault(&self, row: usize, name: &str, cause: &str) -> Error {
        let cell = self.cells(name).map_or("", |cells| &cells[row]);
        let (line, cell) = (self.lines[row], cell.chars().take(60).collect::<String>());
        fault(
            &self.path,
            format!(
                "line {line}, column {}: {cell:?} {cause}",
                name.to_uppercase()
            ),
        )
    }

    /// Drops the other rows.
    pub fn keep(&mut self, rows: &[usize]) {
        for column in self.columns.iter_mut().flatten() {
            *column = rows.iter().map(|&row| &column[row]).collect();
        }
        self.lines = rows.iter().map(|&row| self.lines[row]).collect();
    }
}
