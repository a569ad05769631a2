//! Writes TPC-H's lineitem as Parquet, to try `init`, `inspect` and replaying on.
//!
//!     cargo run --release --example lineitem -- FOLDER [SCALE]
//!
//! It writes the same rows in two orders of arrival: FOLDER/by-order and FOLDER/by-shipment.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Decimal128Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tpchgen::dates::TPCHDate;
use tpchgen::generators::{LineItem, LineItemGenerator};

/// How many files the rows are divided among, in each order of arrival.
const FILES: usize = 20;
/// How many row groups each file has.
const ROW_GROUPS: usize = 5;

/// Converts rows into Arrow's columns.
fn to_batch(rows: &[LineItem]) -> Result<RecordBatch, Box<dyn Error>> {
    // Each of these makes a column of one type, from a function that reads its field of a row.
    let number = |field: fn(&LineItem) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(rows.iter().map(field)))
    };
    let date = |field: fn(&LineItem) -> TPCHDate| -> ArrayRef {
        let days = rows.iter().map(|row| field(row).to_unix_epoch());
        Arc::new(Date32Array::from_iter_values(days))
    };
    let text = |field: for<'a> fn(&'a LineItem) -> &'a str| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(rows.iter().map(field)))
    };
    let money = |field: fn(&LineItem) -> i64| -> Result<ArrayRef, Box<dyn Error>> {
        let cents = rows.iter().map(|row| field(row).into());
        let amounts = Decimal128Array::from_iter_values(cents).with_precision_and_scale(15, 2)?;
        Ok(Arc::new(amounts))
    };

    Ok(RecordBatch::try_from_iter([
        ("l_orderkey", number(|row| row.l_orderkey)),
        ("l_partkey", number(|row| row.l_partkey)),
        ("l_suppkey", number(|row| row.l_suppkey)),
        ("l_linenumber", number(|row| row.l_linenumber.into())),
        ("l_quantity", number(|row| row.l_quantity)),
        ("l_extendedprice", money(|row| row.l_extendedprice.0)?),
        ("l_discount", money(|row| row.l_discount.0)?),
        ("l_tax", money(|row| row.l_tax.0)?),
        ("l_returnflag", text(|row| row.l_returnflag)),
        ("l_linestatus", text(|row| row.l_linestatus)),
        ("l_shipdate", date(|row| row.l_shipdate)),
        ("l_commitdate", date(|row| row.l_commitdate)),
        ("l_receiptdate", date(|row| row.l_receiptdate)),
        ("l_shipinstruct", text(|row| row.l_shipinstruct)),
        ("l_shipmode", text(|row| row.l_shipmode)),
        ("l_comment", text(|row| row.l_comment)),
    ])?)
}

/// Writes `rows` to a new Parquet file, in row groups of equal size.
fn write_file(path: &Path, rows: &[LineItem]) -> Result<(), Box<dyn Error>> {
    let file = File::create_new(path)?;
    let schema = to_batch(&[])?.schema();
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let mut writer = ArrowWriter::try_new(file, schema, Some(properties))?;

    for group in rows.chunks(rows.len().div_ceil(ROW_GROUPS)) {
        writer.write(&to_batch(group)?)?;
        // Flushing ends the row group.
        writer.flush()?;
    }

    writer.close()?;
    Ok(())
}

/// Writes `rows` in their order to the numbered files of `folder`.
fn write_folder(folder: &Path, rows: &[LineItem]) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(folder)?;

    let rows_a_file = rows.len().div_ceil(FILES);
    for (number, file_rows) in rows.chunks(rows_a_file).enumerate() {
        write_file(&folder.join(format!("part-{number}.parquet")), file_rows)?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let folder = arguments
        .next()
        .ok_or("give a folder, and perhaps a scale factor")?;
    let folder = Path::new(&folder);
    let scale = match arguments.next() {
        Some(scale) => scale.parse()?,
        None => 1.0,
    };

    // The generator makes the rows in the order of their order keys.
    let mut rows: Vec<LineItem> = LineItemGenerator::new(scale, 1, 1).iter().collect();
    write_folder(&folder.join("by-order"), &rows)?;

    rows.sort_by_key(|row| row.l_shipdate.to_unix_epoch());
    write_folder(&folder.join("by-shipment"), &rows)
}
