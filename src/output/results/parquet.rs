//! Writes Parquet through arrow, from named columns or SQL values.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array,
    RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::folder::Folder;
use crate::expr::sql::{Datum, Type};
use crate::{Error, Result};

/// How many rows are built in memory at a time.
pub const BATCH_ROWS: usize = 1 << 16;
/// A small dictionary serves names and levels, and is soon given up on for bounds.
const DICTIONARY_BYTES: usize = 1 << 14;
/// The decimal digits that a 64-bit integer can need.
const DECIMAL_DIGITS: u8 = 19;

/// A column's name and its values.
pub type Column = (String, ArrayRef);
/// The columns of one batch of rows.
pub type Columns = Vec<Column>;

/// A Parquet file that is being written. It is not valid until it is finished or closed.
pub struct ParquetFile {
    file: File,
    /// The path to name if a write fails.
    path: PathBuf,
    /// It is opened by the first batch, which gives the schema.
    writer: Option<ArrowWriter<File>>,
}

impl ParquetFile {
    /// Starts one of a result's files.
    pub fn create(folder: &Folder, name: &str) -> Result<Self> {
        let (file, path) = folder.create(name)?;
        Ok(Self::new(file, path))
    }

    /// Starts to write to an empty file. `path` is the one to name if a write fails.
    pub fn new(file: File, path: PathBuf) -> Self {
        Self {
            file,
            path,
            writer: None,
        }
    }

    /// Writes `items` in batches, each of which `columns` turns into rows. With no items, it still
    /// writes the schema.
    pub fn write_all<T>(&mut self, items: &[T], columns: impl Fn(&[T]) -> Columns) -> Result<()> {
        self.write(columns(&[]))?;
        for batch in items.chunks(BATCH_ROWS) {
            self.write(columns(batch))?;
        }
        Ok(())
    }

    /// Writes one batch of rows. Every batch must have the same columns.
    pub fn write(&mut self, columns: Columns) -> Result<()> {
        let written = self.write_batch(columns);
        written.map_err(write_error(&self.path))
    }

    fn write_batch(&mut self, columns: Columns) -> Result<(), ParquetError> {
        let nullable = columns.into_iter().map(|(name, array)| (name, array, true));
        let batch = RecordBatch::try_from_iter_with_nullable(nullable)?;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            unopened => unopened.insert(open_writer(&self.file, batch.schema())?),
        };
        writer.write(&batch)
    }

    /// Completes the file, and waits until it is on the disk.
    pub fn finish(self) -> Result<()> {
        let path = self.path.clone();
        self.close()?.sync_all().map_err(Error::writing(&path))
    }

    /// Completes the file, but does not wait for the disk.
    pub fn close(self) -> Result<File> {
        if let Some(writer) = self.writer {
            writer.close().map_err(write_error(&self.path))?;
        }
        Ok(self.file)
    }

    /// Fills the file with the rows of whole Parquet files that share one schema, and finishes it.
    pub fn join(self, parts: Vec<File>) -> Result<()> {
        concatenate(parts, &self.file).map_err(write_error(&self.path))?;
        self.finish()
    }
}

fn open_writer(file: &File, schema: SchemaRef) -> Result<ArrowWriter<File>, ParquetError> {
    let properties = WriterProperties::builder()
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_compression(Compression::SNAPPY)
        .build();
    ArrowWriter::try_new(file.try_clone()?, schema, Some(properties))
}

/// Copies the row groups of each part to `destination`, without decoding them.
fn concatenate(parts: Vec<File>, destination: &File) -> Result<(), ParquetError> {
    let mut writer = None;
    for part in parts {
        let footer = ParquetMetaDataReader::new().parse_and_finish(&part)?;
        let writer = match &mut writer {
            Some(writer) => writer,
            unopened => unopened.insert(open_writer_like(footer.file_metadata(), destination)?),
        };
        for group in footer.row_groups() {
            copy_row_group(&part, group, writer)?;
        }
    }

    if let Some(writer) = writer {
        writer.close()?;
    }
    Ok(())
}

/// Opens a writer with the schema and the metadata of another file.
fn open_writer_like<'a>(
    model: &FileMetaData,
    destination: &'a File,
) -> Result<SerializedFileWriter<&'a File>, ParquetError> {
    let schema = model.schema_descr().root_schema_ptr();
    let properties = WriterProperties::builder()
        .set_key_value_metadata(model.key_value_metadata().cloned())
        .build();
    SerializedFileWriter::new(destination, schema, properties.into())
}

fn copy_row_group(
    source: &File,
    group: &RowGroupMetaData,
    writer: &mut SerializedFileWriter<&File>,
) -> Result<(), ParquetError> {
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
        copy.append_column(source, chunk)?;
    }
    copy.close()?;
    Ok(())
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

/// Reports a failure to write `path`. If the system caused it, only the system's words are kept.
fn write_error(path: &Path) -> impl Fn(ParquetError) -> Error {
    move |error| {
        let cause = match error {
            ParquetError::External(cause) => std::io::Error::other(cause),
            other => other.into(),
        };
        Error::writing(path)(cause)
    }
}

fn column(name: &str, values: impl Array + 'static) -> Column {
    (name.to_owned(), Arc::new(values))
}

/// Makes a column of strings.
pub fn texts<'a>(name: &str, values: impl IntoIterator<Item = &'a str>) -> Column {
    column(name, StringArray::from_iter_values(values))
}

/// Makes a column of counts, which are stored as signed integers.
pub fn counts(name: &str, values: impl IntoIterator<Item = u64>) -> Column {
    let signed = values.into_iter().map(|count| count as i64);
    column(name, Int64Array::from_iter_values(signed))
}

/// Makes a column of doubles, any of which may be null.
pub fn reals(name: &str, values: impl IntoIterator<Item = Option<f64>>) -> Column {
    column(name, Float64Array::from_iter(values))
}

/// Makes a column of timestamps from microseconds since 1970.
pub fn instants(name: &str, values: impl IntoIterator<Item = i64>) -> Column {
    typed(
        name,
        &Type::Timestamp,
        values.into_iter().map(Datum::Timestamp),
    )
}

/// Makes a column of SQL values of one type. Timestamps have no zone, like `TIMESTAMP_NTZ`, and are
/// in UTC.
pub fn typed(name: &str, ty: &Type, values: impl Iterator<Item = Datum>) -> Column {
    if ty.is_text() {
        let texts = values.map(|datum| match datum {
            Datum::Text(text) => Some(text),
            _ => None,
        });
        return column(name, StringArray::from_iter(texts));
    }

    // A value of any other type is one 64-bit word, or null.
    let words = values.map(|datum| datum.word());
    match *ty {
        Type::Boolean => {
            let flags = words.map(|word| word.map(|word| word != 0));
            column(name, BooleanArray::from_iter(flags))
        }
        Type::Date => {
            let days = words.map(|word| word.map(|word| word as i32));
            column(name, Date32Array::from_iter(days))
        }
        Type::Timestamp => column(name, TimestampMicrosecondArray::from_iter(words)),
        Type::Number(scale @ 1..) => {
            let digits = Decimal128Array::from_iter(words.map(|word| word.map(i128::from)));
            let decimal = DataType::Decimal128(DECIMAL_DIGITS, scale as i8);
            column(name, digits.with_data_type(decimal))
        }
        _ => column(name, Int64Array::from_iter(words)),
    }
}
