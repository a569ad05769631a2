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

const FILES: usize = 20;
const ROW_GROUPS: usize = 5;

fn batch(rows: &[LineItem]) -> Result<RecordBatch, Box<dyn Error>> {
    let number = |of: fn(&LineItem) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(rows.iter().map(of)))
    };
    let date = |of: fn(&LineItem) -> TPCHDate| -> ArrayRef {
        Arc::new(Date32Array::from_iter_values(
            rows.iter().map(|row| of(row).to_unix_epoch()),
        ))
    };
    let text = |of: for<'a> fn(&'a LineItem) -> &'a str| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(rows.iter().map(of)))
    };
    let money = |of: fn(&LineItem) -> i64| {
        let cents = Decimal128Array::from_iter_values(rows.iter().map(|row| of(row).into()));
        cents
            .with_precision_and_scale(15, 2)
            .map(|cents| Arc::new(cents) as ArrayRef)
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

fn write(folder: &Path, rows: &[LineItem]) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(folder)?;
    for (number, rows) in rows.chunks(rows.len().div_ceil(FILES)).enumerate() {
        let file = File::create_new(folder.join(format!("part-{number}.parquet")))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();
        let mut writer = ArrowWriter::try_new(file, batch(&[])?.schema(), Some(properties))?;
        for group in rows.chunks(rows.len().div_ceil(ROW_GROUPS)) {
            writer.write(&batch(group)?)?;
            writer.flush()?;
        }
        writer.close()?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args()
        .nth(1)
        .ok_or("give a folder, and perhaps a scale factor")?;
    let scale = std::env::args()
        .nth(2)
        .map_or(Ok(1.0), |scale| scale.parse())?;
    let mut rows: Vec<LineItem> = LineItemGenerator::new(scale, 1, 1).iter().collect();
    write(&Path::new(&folder).join("by-order"), &rows)?;
    rows.sort_by_key(|row| row.l_shipdate.to_unix_epoch());
    write(&Path::new(&folder).join("by-shipment"), &rows)
}
