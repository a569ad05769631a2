//! Reads files as users save them, and as they damage them.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use ::parquet::file::properties::WriterProperties;
use arrow_array::{ArrayRef, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
use tempfile::{TempDir, tempdir};

use super::*;
use crate::base::time;
use crate::expr::sql::Datum;

/// Writes a file into a folder, and gives its path.
pub fn save(folder: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

/// Writes these named columns, in row groups of `group_rows` rows.
pub fn write_parquet(path: &Path, group_rows: usize, columns: Vec<(&str, ArrayRef)>) {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .build();

    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

/// The columns of a small export of a table's loads.
#[derive(Debug, PartialEq)]
struct Export {
    times: Vec<i64>,
    rows_added: Vec<f64>,
    credits: Vec<f64>,
}

/// Saves `text` as a file, and reads it back as an export.
fn export(text: impl AsRef<[u8]>) -> crate::Result<Export> {
    let folder = tempdir().unwrap();
    let path = save(&folder, "export.csv", text);

    let sheet = Sheet::read(&path, &["start_time", "rows_added", "credits"])?;
    Ok(Export {
        times: sheet.times("start_time")?,
        rows_added: sheet.counts("rows_added")?,
        credits: sheet.amounts("credits")?,
    })
}

#[test]
fn an_export_reads_the_same_however_it_was_saved() {
    let clean =
        "START_TIME,ROWS_ADDED,CREDITS\n2026-08-11 16:00:00,1000,0.25\n2026-08-13 04:00:00,7,1.5\n";
    let times = ["2026-08-11 16:00", "2026-08-13 04:00"];
    let expected = Export {
        times: times.map(|text| time::parse(text).unwrap()).into(),
        rows_added: vec![1000.0, 7.0],
        credits: vec![0.25, 1.5],
    };

    let utf16: Vec<u8> = format!("\u{feff}{}", clean.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(export(utf16).unwrap(), expected);

    for text in [
        clean,
        &format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        &clean.replace('\n', "\r"),
        &format!(
            "Loads, by hour\n\n{},,\n{}",
            clean.to_lowercase(),
            clean.lines().next().unwrap().to_lowercase()
        ),
        "sep=;\nStart Time;Rows Added;Credits\n11.08.2026 16:00;1.000;0,25\n;;\n13.08.2026 04:00;7;1,5",
        "CREDITS,note,START_TIME,ROWS_ADDED,\n.25,\"a,\nb\",8/11/2026 4:00 PM,\"1,000\",\n1.5,,8/13/26 4:00 AM,7,",
        "START_TIME|ROWS_ADDED|CREDITS\n2026-08-11 09:00:00.000 -0700|1E+03|0.25\n2026-08-13T04:00:00Z| 7 |1.50",
    ] {
        assert_eq!(export(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn an_export_that_is_wrong_or_ambiguous_names_the_place() {
    let header = "START_TIME,ROWS_ADDED,CREDITS\n";
    for (text, cause) in [
        ("\n \n", "export.csv: it is empty"),
        (header, "a header and no rows"),
        (
            "START_TIME,ROWS_ADED\n2026-08-11,1",
            "no column ROWS_ADDED; did you mean `ROWS_ADED`?",
        ),
        (
            &format!("{header}01/02/2026,1,1"),
            "line 2, column START_TIME: \"01/02/2026\" may have the day or the month first",
        ),
        (
            &format!("{header}2026-08-11,1,1\n\n\n46245.5,1,1").replace('\n', "\r\n"),
            "line 5, column START_TIME",
        ),
        (
            &format!("{header}2026-08-11,1,1\n2026-08-11,many,1"),
            "line 3, column ROWS_ADDED: \"many\" is not a count",
        ),
        (
            &format!("{header}2026-08-11,1,000,1"),
            "line 2 has 4 cells, and the header has 3",
        ),
        (&format!("{header}2026-08-11,1"), "line 2 has 2 cells"),
        (
            "START_TIME;ROWS_ADDED;CREDITS\n2026-08-11;1;1.234",
            "decimal sign or a thousands separator",
        ),
    ] {
        let error = export(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }

    let error = export(b"START_TIME\nZ\xfcrich").unwrap_err().to_string();
    assert!(error.contains("line 2 is not UTF-8"), "{error}");
}

#[test]
fn a_sample_column_takes_the_first_kind_that_fits() {
    let folder = tempdir().unwrap();
    let text = "n,price,zip,day,at,flag,word\n-3,1.50,00123,2026-01-02,2026-01-02,TRUE,b\n\\N,2,99999,,2026-01-02 03:00,false,1\n";
    let sheet = Sheet::read(&save(&folder, "sample.csv", text), &[]).unwrap();

    let show = |name| {
        let column = sheet.column(name, None).unwrap();
        format!("{} {} {}", column.kind.name(), column.get(0), column.get(1))
    };
    assert_eq!(
        Vec::from_iter(sheet.names().map(show)),
        [
            "number -3 NULL",
            "number(1) 1.5 2.0",
            "text 00123 99999",
            "date 2026-01-02 NULL",
            "timestamp 2026-01-02 00:00:00 2026-01-02 03:00:00",
            "boolean true false",
            "text b 1",
        ]
    );
}

#[test]
fn a_folder_is_read_in_the_order_of_its_numbers() {
    let folder = tempdir().unwrap();
    let words = |part: i32| {
        (0..40_000).map(move |row| (row % 7 > 0).then(|| format!("{part}-{}", row % 5000)))
    };
    for part in [10, 9] {
        let numbers: ArrayRef = match part {
            9 => Arc::new(Int32Array::from_iter_values(0..40_000)),
            _ => Arc::new(Int64Array::from_iter_values(40_000..80_000)),
        };
        let columns = vec![
            ("N", numbers),
            ("word", Arc::new(StringArray::from_iter(words(part))) as _),
        ];
        let path = folder.path().join(format!("part-{part}.parquet"));
        write_parquet(&path, 17_000, columns);
    }
    save(&folder, "_SUCCESS.parquet", "");
    let files = Files::open(folder.path()).unwrap();
    let codes = |column: &Column| Vec::from_iter((0..column.len()).map(|row| column.code(row)));

    let numbers = Column::read(&files.stretches(70_000), "n", 1).unwrap();
    assert!(codes(&numbers).into_iter().eq((0..70_000).map(Some)));

    let strings = Column::read(&files.stretches(70_000), "word", 1).unwrap();
    let expected = words(9)
        .chain(words(10))
        .take(70_000)
        .map(|word| word.map_or(Datum::Null, Datum::Text));
    assert!((0..strings.len()).map(|row| strings.get(row)).eq(expected));

    let sample = Column::read(&files.stretches(u64::MAX), "n", 10).unwrap();
    assert!((7700..8300).contains(&sample.len()));
    assert!(codes(&sample).is_sorted());
}

#[test]
fn a_parquet_file_that_cannot_be_read_names_the_place() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("rows.parquet");
    let numbers = Int64Array::from_iter_values(0..60);
    let words = StringArray::from_iter_values((0..60).map(|row| format!("{}", row % 9)));
    let reals =
        Float64Array::from_iter_values((0..60).map(|row| if row == 45 { f64::NAN } else { 0.5 }));
    write_parquet(
        &path,
        30,
        vec![
            ("number", Arc::new(numbers)),
            ("word", Arc::new(words)),
            ("real", Arc::new(reals)),
        ],
    );
    let read = |name| {
        Column::read(&Files::open(&path)?.stretches(u64::MAX), name, 1).map(|column| column.len())
    };

    let error = read("numbr").unwrap_err().to_string();
    assert!(error.ends_with("rows.parquet: it has no column `numbr`; did you mean `number`?"));
    let error = read("real").unwrap_err().to_string();
    assert!(error.contains("rows.parquet: row group 1, column `real`: NaN"));

    // Damage each byte in turn, and now and then cut the file short there instead.
    let whole = fs::read(&path).unwrap();
    let mut refused = 0;
    for offset in 0..whole.len() {
        let mut damaged = whole.clone();
        if offset % 50 == 0 {
            damaged.truncate(offset);
        } else {
            damaged[offset] ^= 1 << (offset % 8) | 1;
        }
        fs::write(&path, damaged).unwrap();

        for error in ["number", "word"]
            .into_iter()
            .filter_map(|name| read(name).err())
        {
            assert!(error.to_string().contains("rows.parquet"), "{error}");
            refused += 1;
        }
    }
    assert!(refused > whole.len() / 10);
}
