//! Writes Parquet through arrow, from named columns or SQL values.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, RecordBatch,
    StringArray, TimestampMicrosecondArray,
};
use arrow_schema::DataType;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::folder::Folder;
use crate::expr::sql::{Datum, Type};
use crate::{Error, Result};

/// Rows that are built in memory at a time.
pub const BATCH_ROWS: usize = 1 << 16;

pub type Columns = Vec<(String, ArrayRef)>;

pub struct ParquetFile {
    file: File,
    path: PathBuf,
    /// Opened by the first batch, which gives the schema.
    writer: Option<ArrowWriter<File>>,
}

impl ParquetFile {
    pub fn create(folder: &Folder, name: &str) -> Result<Self> {
        folder
            .create(name)
            .map(|(file, path)| Self::new(file, path))
    }

    /// `path` is the one to name if a write fails.
    pub fn new(file: File, path: PathBuf) -> Self {
        Self {
            file,
            path,
            writer: None,
        }
    }

    /// Writes `items` in batches. With none, it still writes the schema.
    pub fn write_all<T>(&mut self, items: &[T], columns: impl Fn(&[T]) -> Columns) -> Result<()> {
        self.write(columns(&[]))?;
        items
            .chunks(BATCH_ROWS)
            .try_for_each(|chunk| self.write(columns(chunk)))
    }

    pub fn write(&mut self, columns: Columns) -> Result<()> {
        let write = || {
            let batch = RecordBatch::try_from_iter_with_nullable(
                columns.into_iter().map(|(name, array)| (name, array, true)),
            )?;
            let properties = || {
                // A small dictionary serves names and levels, and is soon given up on for bounds.
                let builder = WriterProperties::builder().set_dictionary_page_size_limit(1 << 14);
                builder.set_compression(Compression::SNAPPY).build()
            };
            let writer = match &mut self.writer {
                Some(writer) => writer,
                empty => empty.insert(ArrowWriter::try_new(
                    self.file.try_clone()?,
                    batch.schema(),
                    Some(properties()),
                )?),
            };
            writer.write(&batch)
        };
        write()
            .map_err(plain_cause)
            .map_err(Error::writing(&self.path))
    }

    pub fn finish(self) -> Result<()> {
        let path = self.path.clone();
        self.close()?.sync_all().map_err(Error::writing(&path))
    }

    /// Completes the file, but does not wait for the disk.
    pub fn close(self) -> Result<File> {
        let closed = self
            .writer
            .map(ArrowWriter::close)
            .transpose()
            .map_err(plain_cause);
        closed
            .map(|_| self.file)
            .map_err(Error::writing(&self.path))
    }

    /// Makes it of whole files with one schema. Their row groups are copied, and not decoded.
    pub fn join(self, parts: Vec<File>) -> Result<()> {
        let join = || {
            let mut writer = None;
            for part in parts {
                let footer = ParquetMetaDataReader::new().parse_and_finish(&part)?;
                let writer = match &mut writer {
                    Some(writer) => writer,
                    empty => {
                        let about = footer.file_metadata();
                        let properties = WriterProperties::builder()
                            .set_key_value_metadata(about.key_value_metadata().cloned());
                        let schema = about.schema_descr().root_schema_ptr();
                        empty.insert(SerializedFileWriter::new(
                            &self.file,
                            schema,
                            properties.build().into(),
                        )?)
                    }
                };
                for group in footer.row_groups() {
                    let mut copy = writer.next_row_group()?;
                    for column in group.columns() {
                        let chunk = ColumnCloseResult {
                            bytes_written: column.compressed_size() as u64,
                            rows_written: group.num_rows() as u64,
                            metadata: column.clone(),
                            bloom_filter: None,
                            column_index: None,
                            offset_index: None,
                        };
                        copy.append_column(&part, chunk)?;
                    }
                    copy.close()?;
                }
            }
            writer.map(SerializedFileWriter::close).transpose()
        };
        join()
            .map_err(plain_cause)
            .map_err(Error::writing(&self.path))?;
        self.finish()
    }
}

/// Whether this is a Parquet file whose first columns have these names.
pub fn starts_with_columns(path: &Path, names: &[&str]) -> bool {
    let Ok(file) = File::open(path) else {
        return false;
    };
    let Ok(footer) = ParquetMetaDataReader::new().parse_and_finish(&file) else {
        return false;
    };
    let columns = footer.file_metadata().schema_descr().columns();
    columns
        .iter()
        .take(names.len())
        .map(|column| column.name())
        .eq(names.iter().copied())
}

fn plain_cause(error: ParquetError) -> std::io::Error {
    match error {
        ParquetError::External(cause) => std::io::Error::other(cause),
        other => other.into(),
    }
}

pub fn texts<'a>(name: &str, values: impl IntoIterator<Item = &'a str>) -> (String, ArrayRef) {
    (
        name.to_owned(),
        Arc::new(StringArray::from_iter_values(values)),
    )
}

pub fn counts(name: &str, values: impl IntoIterator<Item = u64>) -> (String, ArrayRef) {
    (
        name.to_owned(),
        Arc::new(Int64Array::from_iter_values(
            values.into_iter().map(|count| count as i64),
        )),
    )
}

pub fn reals(name: &str, values: impl IntoIterator<Item = Option<f64>>) -> (String, ArrayRef) {
    (name.to_owned(), Arc::new(Float64Array::from_iter(values)))
}

pub fn instants(name: &str, values: impl IntoIterator<Item = i64>) -> (String, ArrayRef) {
    typed(
        name,
        &Type::Timestamp,
        values.into_iter().map(Datum::Timestamp),
    )
}

/// Timestamps have no zone, like `TIMESTAMP_NTZ`, and are in UTC.
pub fn typed(name: &str, ty: &Type, values: impl Iterator<Item = Datum>) -> (String, ArrayRef) {
    let array: ArrayRef = if ty.is_text() {
        Arc::new(StringArray::from_iter(values.map(|datum| {
            if let Datum::Text(text) = datum {
                Some(text)
            } else {
                None
            }
        })))
    } else {
        let words = values.map(|datum| datum.word());
        match *ty {
            Type::Boolean => Arc::new(BooleanArray::from_iter(
                words.map(|word| word.map(|word| word != 0)),
            )),
            Type::Date => Arc::new(Date32Array::from_iter(
                words.map(|word| word.map(|word| word as i32)),
            )),
            Type::Timestamp => Arc::new(TimestampMicrosecondArray::from_iter(words)),
            Type::Number(scale @ 1..) => {
                let digits = Decimal128Array::from_iter(words.map(|word| word.map(i128::from)));
                Arc::new(digits.with_data_type(DataType::Decimal128(19, scale as i8)))
            }
            _ => Arc::new(Int64Array::from_iter(words)),
        }
    };
    (name.to_owned(), array)
}
