//! A folder of Parquet files, and what their footers say of them. `stretch.rs` reads their rows.

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as PhysicalType;
use parquet::errors::ParquetError;
use rayon::prelude::*;

use super::arrays::{UnreadableType, kind_of};
use super::listing::parquet_files;
use super::{Kind, Stretch, fault};
use crate::Result;
use crate::base::error::did_you_mean;
use crate::expr::sql::fold_name;

const EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];

/// The Parquet files that hold one table. Between them they have at least one row.
pub struct Files {
    /// The file or folder that the user named.
    pub path: PathBuf,
    /// The files in order of name, where `part-2` comes before `part-10`.
    pub each: Vec<ParquetFile>,
}

/// A Parquet file whose footer has been read and checked.
pub struct ParquetFile {
    pub path: PathBuf,
    pub rows: u64,
    pub bytes: u64,
    pub(super) footer: ArrowReaderMetadata,
}

impl Files {
    /// Tells whether a path is a folder, or is named like a Parquet file.
    pub fn is_parquet(path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        path.is_dir() || EXTENSIONS.contains(&extension.to_lowercase().as_str())
    }

    /// Opens one file, or all those under a folder.
    pub fn open(path: &Path) -> Result<Self> {
        let opened: Vec<_> = parquet_files(path)?
            .into_par_iter()
            .map(ParquetFile::open)
            .collect();
        let each = opened.into_iter().collect::<Result<_>>()?;
        let files = Self {
            path: path.to_owned(),
            each,
        };

        if files.each.is_empty() {
            return Err(fault(path, "it holds no file that ends in .parquet"));
        }
        if files.rows() == 0 {
            return Err(fault(path, "it holds no rows"));
        }
        Ok(files)
    }

    pub fn rows(&self) -> u64 {
        self.each
            .iter()
            .fold(0, |rows, file| rows.saturating_add(file.rows))
    }

    pub fn bytes(&self) -> u64 {
        self.each.iter().map(|file| file.bytes).sum()
    }

    /// Lists the row groups that hold the first `rows` rows. The last may be taken only in part.
    pub fn stretches(&self, rows: u64) -> Vec<Stretch<'_>> {
        let mut stretches = Vec::new();
        let mut rows_left = rows;
        for file in &self.each {
            for (group, metadata) in file.footer.metadata().row_groups().iter().enumerate() {
                let rows = rows_left.min(metadata.num_rows() as u64);
                if rows > 0 {
                    stretches.push(Stretch { file, group, rows });
                }
                rows_left -= rows;
            }
        }
        stretches
    }

    /// Lists the columns of the first file, as it spells them, and whether each can be read.
    pub fn names(&self) -> impl Iterator<Item = (&str, bool)> {
        let fields = self.each[0].footer.schema().fields().iter();
        fields.map(|field| (field.name().as_str(), kind_of(field.data_type()).is_ok()))
    }

    /// Tells whether any file has exactly one column of this name, which is in lower case.
    pub fn has(&self, name: &str) -> bool {
        self.each.iter().any(|file| file.column_index(name).is_ok())
    }
}

/// Reads a footer, and chooses the type that each column is decoded to. An Arrow schema that the
/// writer stored has no say in that.
fn read_footer(file: &File) -> Result<ArrowReaderMetadata, ParquetError> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(file, options.clone())?;
    let stored_columns = plain.parquet_schema().root_schema().get_fields();

    let mut fields = Vec::new();
    for (place, field) in plain.schema().fields().iter().enumerate() {
        let is_int96 = stored_columns.get(place).is_some_and(|column| {
            column.is_primitive() && column.get_physical_type() == PhysicalType::INT96
        });
        let decoded = match field.data_type() {
            // Strings stay in the dictionaries that the file keeps them in.
            DataType::Utf8 => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
            // By default it becomes nanoseconds, which wrap around outside the years 1677 to 2262.
            DataType::Timestamp(..) if is_int96 => DataType::Timestamp(TimeUnit::Microsecond, None),
            other => other.clone(),
        };
        fields.push(Field::clone(field).with_data_type(decoded));
    }

    let options = options.with_schema(Schema::new(fields).into());
    ArrowReaderMetadata::try_new(plain.metadata().clone(), options)
}

/// Gives the file's rows, if its row groups add up to them and lie within its bytes.
fn checked_rows(footer: &ArrowReaderMetadata, bytes: u64) -> Option<u64> {
    let is_in_file = |place: i64| (0..=bytes as i64).contains(&place);
    let mut rows = 0u64;
    for group in footer.metadata().row_groups() {
        rows = rows.checked_add(group.num_rows().try_into().ok()?)?;
        for chunk in group.columns() {
            let is_sound = is_in_file(chunk.data_page_offset())
                && is_in_file(chunk.compressed_size())
                && chunk.dictionary_page_offset().is_none_or(is_in_file);
            if !is_sound {
                return None;
            }
        }
    }

    let stated = u64::try_from(footer.metadata().file_metadata().num_rows()).ok()?;
    (rows == stated).then_some(rows)
}

impl ParquetFile {
    fn open(path: PathBuf) -> Result<Self> {
        let file = File::open(&path).map_err(|cause| fault(&path, cause))?;
        let bytes = file.metadata().map_err(|cause| fault(&path, cause))?.len();

        let damaged = |cause: &str| fault(&path, format!("cannot read its footer: {cause}"));
        let footer = read_footer(&file).map_err(|cause| damaged(&plain_cause(&cause)))?;
        let rows =
            checked_rows(&footer, bytes).ok_or_else(|| damaged("its counts do not add up"))?;
        Ok(Self {
            path,
            rows,
            bytes,
            footer,
        })
    }

    /// Finds the one column that has this name, which is in lower case.
    pub(super) fn column_index(&self, name: &str) -> Result<usize> {
        let fields = self.footer.schema().fields();
        let mut matching =
            (0..fields.len()).filter(|&index| fold_name(fields[index].name()) == name);

        let Some(index) = matching.next() else {
            let names: Vec<&str> = fields.iter().map(|field| field.name().as_str()).collect();
            let help = did_you_mean(name, names.iter().copied())
                .unwrap_or_else(|| format!("it has {}", names.join(", ")));
            return Err(fault(
                &self.path,
                format!("it has no column `{name}`; {help}"),
            ));
        };
        if matching.next().is_some() {
            return Err(fault(&self.path, format!("two columns are named `{name}`")));
        }
        Ok(index)
    }

    /// Gives the name and type of a column, as it is decoded.
    pub(super) fn field(&self, name: &str) -> Result<&Field> {
        Ok(self.footer.schema().field(self.column_index(name)?))
    }

    /// Gives the kind of a column, or `None` if its type is the one that is always NULL.
    pub(super) fn kind(&self, name: &str) -> Result<Option<Kind>> {
        let ty = self.field(name)?.data_type();
        kind_of(ty).map_err(|UnreadableType| {
            let cause = format!("column `{name}` is of type {ty}, which cannot be read");
            fault(&self.path, cause)
        })
    }
}

/// Words an error of the Parquet library without the labels that it puts before the cause.
pub(super) fn plain_cause(error: &dyn Display) -> String {
    const LABELS: [&str; 4] = [
        "Parquet argument error: ",
        "Parquet error: ",
        "External: ",
        "EOF: ",
    ];

    let mut cause = error.to_string();
    for label in LABELS {
        cause = cause.replace(label, "");
    }
    cause
}
