//! How many bytes a row takes, and so how many rows a partition holds.

use super::{MAX_ROWS, Rules, Sample};
use crate::spec::Spec;
use crate::spec::sections::{Existing, Table};
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::{Amount, Bytes};

/// A limit on the rows of a partition. It is more than any table has, and keeps sums from
/// overflowing.
const MAX_CAPACITY: u64 = MAX_ROWS * 16;
/// Decimal sizes that divide exactly can fall just short in binary, so a quotient is raised by this
/// factor before it is rounded down.
const ROUNDING_SLACK: f64 = 1.0 + 4.0 * f64::EPSILON;

/// The sizes of a table's rows and partitions. Bytes are as stored, and so compressed.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    /// The bytes of a row that a sort has written.
    pub row_bytes: f64,
    /// How many times as much a row takes if no sort wrote it.
    unsorted_factor: f64,
    /// The ratio of raw bytes to stored bytes.
    pub compression: f64,
    /// The number of rows in a full partition.
    pub capacity: u64,
    /// The bytes of a full partition.
    partition_bytes: f64,
    /// How long a replaced partition is kept, in microseconds.
    pub retention: f64,
}

impl Storage {
    /// Works out the sizes from `[table]` and `[existing]`, and writes the defaults that it used
    /// into `spec`.
    pub fn resolve(spec: &mut Spec, rules: &dyn Rules) -> Checked<Self> {
        let existing = spec.existing.as_ref().map(|entry| entry.get_ref());
        let row_bytes = resolve_row_bytes(&spec.table, existing)?;
        let partition = PartitionSize::resolve(&mut spec.table, existing, row_bytes, rules)?;

        let table = spec.table.get_mut();
        let compression = resolve_compression(table, rules)?;
        let unsorted_factor = match &table.unsorted_row_bytes {
            Some(unsorted_bytes) => unsorted_bytes.get_ref().0 / row_bytes,
            None => 1.0,
        };

        Ok(Self {
            row_bytes,
            unsorted_factor,
            compression,
            capacity: partition.rows,
            partition_bytes: partition.bytes,
            retention: rules.retention(table),
        })
    }

    /// Returns the sizes in a run that simulates only a sample of the rows. A partition then holds
    /// fewer rows, and each takes the bytes of all those that it stands for.
    pub fn thinned(self, sample: Sample) -> Self {
        Self {
            row_bytes: self.row_bytes * sample.weight(),
            capacity: sample.thin(self.capacity).max(1),
            ..self
        }
    }

    /// Returns the sizes of a copy of the table whose rows take `size`, as it has other columns.
    pub fn with_row_bytes(self, size: &Spanned<Bytes>) -> Checked<Self> {
        let row_bytes = size.get_ref().0;
        Ok(Self {
            row_bytes,
            capacity: rows_that_fit(self.partition_bytes, row_bytes, size)?,
            ..self
        })
    }

    /// Returns the bytes of so many sorted rows.
    pub fn bytes(self, rows: u64) -> f64 {
        rows as f64 * self.row_bytes
    }

    /// Returns the bytes of so many rows, of which `unsorted` were not written by a sort.
    pub fn mixed_bytes(self, rows: u64, unsorted: u64) -> f64 {
        self.bytes(rows) + self.bytes(unsorted) * (self.unsorted_factor - 1.0)
    }

    /// Returns the bytes of so many rows from one write, which sorted all of them or none.
    pub fn written_bytes(self, rows: u64, sorted: bool) -> f64 {
        let unsorted = if sorted { 0 } else { rows };
        self.mixed_bytes(rows, unsorted)
    }

    /// Whether sorting a row changes its size.
    pub fn has_two_widths(self) -> bool {
        self.unsorted_factor != 1.0
    }
}

/// Takes the size of a row from `table.row_bytes`, or from the bytes of the existing table.
fn resolve_row_bytes(entry: &Spanned<Table>, existing: Option<&Existing>) -> Checked<f64> {
    let table = entry.get_ref();

    if let Some(existing) = existing
        && let Some(total) = &existing.bytes
    {
        let stand_in = StandIn {
            name: "bytes",
            place: total,
            rows: existing.rows(),
        };
        stand_in.check("row_bytes", table.row_bytes.is_some())?;
        // The bytes of an unsorted table are also its unsorted size.
        if existing.sorted_by.is_none() {
            stand_in.check("unsorted_row_bytes", table.unsorted_row_bytes.is_some())?;
        }
        return Ok(total.get_ref().0 / existing.rows() as f64);
    }

    match &table.row_bytes {
        Some(row_bytes) => Ok(row_bytes.get_ref().0),
        None => Err(Problem::at(entry, "[table] needs `row_bytes`")
            .help("divide BYTES by ROW_COUNT from SHOW TABLES, or give existing.bytes")),
    }
}

/// Reads `table.compression`, after filling in its default.
fn resolve_compression(table: &mut Table, rules: &dyn Rules) -> Checked<f64> {
    let default = Spanned::new(0..0, Amount(rules.default_compression()));
    let compression = table.compression.get_or_insert(default);
    if compression.get_ref().0 < 1.0 {
        return Err(Problem::at(compression, "`compression` must be at least 1")
            .help("it is raw bytes over stored bytes"));
    }
    Ok(compression.get_ref().0)
}

/// The size of a full partition.
struct PartitionSize {
    rows: u64,
    bytes: f64,
}

impl PartitionSize {
    /// Takes it from the existing table's count of partitions, or else from `table.partition_size`,
    /// whose default it fills in.
    fn resolve(
        entry: &mut Spanned<Table>,
        existing: Option<&Existing>,
        row_bytes: f64,
        rules: &dyn Rules,
    ) -> Checked<Self> {
        if let Some(existing) = existing
            && let Some(partitions) = &existing.partitions
        {
            let stand_in = StandIn {
                name: "partitions",
                place: partitions,
                rows: existing.rows(),
            };
            stand_in.check("partition_size", entry.get_ref().partition_size.is_some())?;

            let rows = existing.rows().div_ceil(partitions.get_ref().0);
            let bytes = rows as f64 * row_bytes;
            return Ok(Self { rows, bytes });
        }

        let default = Spanned::new(entry.span(), Bytes(rules.default_partition_bytes()));
        let size = entry.get_mut().partition_size.get_or_insert(default);
        let bytes = size.get_ref().0;
        let rows = rows_that_fit(bytes, row_bytes, size)?;
        Ok(Self { rows, bytes })
    }
}

/// A total under `[existing]` that is given in place of a size under `[table]`.
struct StandIn<'a, T> {
    name: &'static str,
    place: &'a Spanned<T>,
    /// The rows of the existing table, which turn the total into a size.
    rows: u64,
}

impl<T> StandIn<'_, T> {
    /// Refuses the total if the field that it replaces is given too, or if there are no rows to
    /// divide it among.
    fn check(&self, replaced: &str, is_also_given: bool) -> Checked<()> {
        let name = self.name;
        if is_also_given {
            let cause = format!("`{name}` stands in for `table.{replaced}`, which is also given");
            return Err(Problem::at(self.place, cause).help("keep one"));
        }
        if self.rows == 0 {
            let cause = format!("`{name}` says nothing of a table with no rows");
            return Err(Problem::at(self.place, cause).help(format!("give table.{replaced}")));
        }
        Ok(())
    }
}

/// Counts the whole rows that a partition holds, and blames `place` if there are none.
fn rows_that_fit(partition_bytes: f64, row_bytes: f64, place: &Spanned<Bytes>) -> Checked<u64> {
    let rows = (partition_bytes / row_bytes * ROUNDING_SLACK) as u64;
    if rows == 0 {
        return Err(Problem::at(place, "a partition must hold at least one row")
            .help("raise partition_size, or lower row_bytes"));
    }
    Ok(rows.min(MAX_CAPACITY))
}
