//! How many bytes a row takes, and so how many rows a partition holds.

use super::Sample;
use crate::base::time::DAY;
use crate::spec::Spec;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::{Amount, Bytes};

const PARTITION_BYTES: f64 = 16.0 * 1024.0 * 1024.0;
const COMPRESSION: f64 = 4.0;
const FAIL_SAFE: f64 = 7.0 * DAY as f64;

#[derive(Clone, Copy, Debug)]
pub struct Storage {
    /// Stored, so compressed.
    pub row_bytes: f64,
    /// How many times as much a row takes if no sort wrote it.
    unsorted_factor: f64,
    pub compression: f64,
    /// The rows of a full partition.
    pub capacity: u64,
    partition_bytes: f64,
    /// How long a replaced partition is kept: Time Travel, and then Fail-safe.
    pub retention: f64,
}

impl Storage {
    /// Also writes the defaults that it used into `file`.
    pub fn resolve(file: &mut Spec) -> Checked<Self> {
        let (place, table) = (Spanned::new(file.table.span(), ()), file.table.get_mut());
        let existing = file.existing.as_ref().map(|existing| existing.get_ref());
        let rows = existing.map_or(0, |existing| existing.rows());
        let stands_in = |place: std::ops::Range<usize>, name: &str, other: &str, given: bool| {
            let place = Spanned::new(place, ());
            match (given, rows) {
                (true, _) => Err(Problem::at(
                    &place,
                    format!("`{name}` stands in for `table.{other}`, which is also given"),
                )
                .help("keep one")),
                (_, 0) => Err(Problem::at(
                    &place,
                    format!("`{name}` says nothing of a table with no rows"),
                )
                .help(format!("give table.{other}"))),
                _ => Ok(()),
            }
        };

        let row_bytes = match (
            existing.and_then(|existing| existing.bytes.as_ref()),
            &table.row_bytes,
        ) {
            (Some(total), given) => {
                stands_in(total.span(), "bytes", "row_bytes", given.is_some())?;
                let is_sorted = existing.is_some_and(|existing| existing.sorted_by.is_some());
                stands_in(
                    total.span(),
                    "bytes",
                    "unsorted_row_bytes",
                    !is_sorted && table.unsorted_row_bytes.is_some(),
                )?;
                total.get_ref().0 / rows as f64
            }
            (None, Some(given)) => given.get_ref().0,
            (None, None) => {
                return Err(Problem::at(&place, "[table] needs `row_bytes`")
                    .help("divide BYTES by ROW_COUNT from SHOW TABLES, or give existing.bytes"));
            }
        };
        let (capacity, partition_bytes) =
            match existing.and_then(|existing| existing.partitions.as_ref()) {
                Some(partitions) => {
                    stands_in(
                        partitions.span(),
                        "partitions",
                        "partition_size",
                        table.partition_size.is_some(),
                    )?;
                    let capacity = rows.div_ceil(partitions.get_ref().0);
                    (capacity, capacity as f64 * row_bytes)
                }
                None => {
                    let size = table
                        .partition_size
                        .get_or_insert(Spanned::new(place.span(), Bytes(PARTITION_BYTES)));
                    (
                        capacity(size.get_ref().0, row_bytes, size)?,
                        size.get_ref().0,
                    )
                }
            };
        let compression = table
            .compression
            .get_or_insert(Spanned::new(0..0, Amount(COMPRESSION)));
        if compression.get_ref().0 < 1.0 {
            return Err(Problem::at(compression, "`compression` must be at least 1")
                .help("it is raw bytes over stored bytes"));
        }
        let compression = compression.get_ref().0;
        let retention = table.time_travel.length() + if table.transient { 0.0 } else { FAIL_SAFE };
        let unsorted_factor = table
            .unsorted_row_bytes
            .as_ref()
            .map_or(1.0, |size| size.get_ref().0 / row_bytes);
        Ok(Self {
            row_bytes,
            unsorted_factor,
            compression,
            capacity,
            partition_bytes,
            retention,
        })
    }

    pub fn thinned(self, sample: Sample) -> Self {
        Self {
            row_bytes: self.row_bytes * sample.weight(),
            capacity: sample.thin(self.capacity).max(1),
            ..self
        }
    }

    /// Of a copy with other columns.
    pub fn with_row_bytes(self, size: &Spanned<Bytes>) -> Checked<Self> {
        let row_bytes = size.get_ref().0;
        Ok(Self {
            row_bytes,
            capacity: capacity(self.partition_bytes, row_bytes, size)?,
            ..self
        })
    }

    /// Of sorted rows.
    pub fn bytes(self, rows: u64) -> f64 {
        rows as f64 * self.row_bytes
    }

    /// Of `rows` in all, some of them `unsorted`.
    pub fn mixed_bytes(self, rows: u64, unsorted: u64) -> f64 {
        self.bytes(rows) + self.bytes(unsorted) * (self.unsorted_factor - 1.0)
    }

    pub fn written_bytes(self, rows: u64, sorted: bool) -> f64 {
        self.mixed_bytes(rows, if sorted { 0 } else { rows })
    }

    pub fn has_two_widths(self) -> bool {
        self.unsorted_factor != 1.0
    }
}

fn capacity(partition_bytes: f64, row_bytes: f64, place: &Spanned<Bytes>) -> Checked<u64> {
    // Decimal sizes that divide exactly can fall just short in binary.
    match (partition_bytes / row_bytes * (1.0 + 4.0 * f64::EPSILON)) as u64 {
        0 => Err(Problem::at(place, "a partition must hold at least one row")
            .help("raise partition_size, or lower row_bytes")),
        capacity => Ok(capacity.min(super::MAX_ROWS * 16)),
    }
}
