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
        let text = read_text(path)?;
        let (separator, above) =
            find_header(text.as_bytes(), wanted).ok_or_else(|| fault(path, "it is empty"))?;
        let (mut reader, mut record) = (records(text.as_bytes(), separator), StringRecord::new());
        let mut next = |record: &mut _| {
            reader
                .read_record(record)
                .map_err(|cause| fault(path, cause))
        };
        (0..=above).try_for_each(|_| next(&mut record).map(drop))?;
        let (titles, header) = (record.clone(), record.iter().take(width(&record)));
        let header: Vec<String> = header.map(|cell| cell.trim().to_owned()).collect();
        let is_kept = |name: &String| {
            !name.is_empty() && (wanted.is_empty() || wanted.contains(&heading(name).as_str()))
        };
        let columns = header
            .iter()
            .map(|name| is_kept(name).then(StringRecord::new))
            .collect();
        let mut sheet = Self {
            path: path.to_owned(),
            separator,
            header,
            columns,
            lines: Vec::new(),
        };
        while next(&mut record)? {
            // Exports that were joined repeat their header.
            if width(&record) == 0 || record == titles {
                continue;
            }
            // A record's place is where the last one ended, before any empty lines.
            let place = record.position().expect("it was just read");
            let skipped = text[place.byte() as usize..]
                .bytes()
                .take_while(|at| b"\r\n".contains(at));
            let line = place.line() + skipped.filter(|&byte| byte == b'\n').count() as u64;
            let (cells, expected) = (
                width(&record).max(record.len().min(titles.len())),
                sheet.header.len(),
            );
            if width(&record) > titles.len() || cells < expected {
                let cause = format!("line {line} has {cells} cells, and the header has {expected}");
                return Err(fault(path, cause));
            }
            sheet.lines.push(line);
            for (column, cell) in sheet.columns.iter_mut().zip(&record) {
                column
                    .iter_mut()
                    .for_each(|column| column.push_field(cell.trim()));
            }
        }
        match sheet.rows() {
            0 => Err(fault(path, "it has a header and no rows")),
            _ => Ok(sheet),
        }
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
