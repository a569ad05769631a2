//! Reads one column at a time from the row groups of Parquet files, or from their statistics.

use std::fmt::Display;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use arrow_array::{Array, ArrayRef};
use arrow_schema::Field;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::errors::ParquetError;
use rayon::prelude::*;

use super::arrays::Encoder;
use super::column::Segment;
use super::parquet::{ParquetFile, plain_cause};
use super::{Column, Kind, fault};
use crate::base::memory::check_room;
use crate::expr::program::hash32;
use crate::{Error, Result};

/// How many rows are decoded at a time.
const BATCH_ROWS: usize = 1 << 14;

/// The first `rows` rows of one row group of a file.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    pub file: &'a ParquetFile,
    /// The index of the row group in its file.
    pub(super) group: usize,
    pub rows: u64,
}

/// What a footer says of one column of a row group.
struct Statistics {
    /// The least and the greatest value, each as an array of one; or nothing, if all are NULL.
    bounds: Vec<ArrayRef>,
    has_nulls: bool,
}

impl Column {
    /// Reads the column `name` of these stretches, end to end. It takes a random one in `one_in` of
    /// their rows, and so with 1, all of them.
    pub fn read(stretches: &[Stretch], name: &str, one_in: u64) -> Result<Self> {
        let sizes: Vec<usize> = stretches
            .par_iter()
            .map(|stretch| stretch.sample_size(one_in))
            .collect();
        check_room(sizes.iter().sum::<usize>() as u64, name)?;

        let kind = common_kind(stretches, name)?;
        Self::build(kind, &sizes, |index, segment| {
            stretches[index].fill(name, one_in, segment)
        })
    }

    /// Makes a column of the least and the greatest value of a row group, and then a NULL if it has
    /// one, without reading its rows. Gives `None` if the footer does not tell these exactly.
    pub fn from_footer(stretch: Stretch, name: &str) -> Result<Option<Self>> {
        let kind = common_kind(&[stretch], name)?;
        let field = stretch.file.field(name)?;
        let Ok(Some(Statistics { bounds, has_nulls })) = stretch.exact_statistics(field) else {
            return Ok(None);
        };

        let rows = bounds.len() + usize::from(has_nulls);
        let column = Self::build(kind, &[rows], |_, segment| {
            segment.codes.fill(Segment::NULL);
            let mut encoder = Encoder::new(segment);
            for bound in &bounds {
                encoder
                    .push(bound)
                    .map_err(|cause| stretch.fault(name, cause))?;
            }
            Ok(())
        })?;
        Ok(Some(column))
    }
}

/// Gives the kind that the column `name` has in all these stretches, and fails if two files
/// disagree. A column that is always NULL agrees with any kind, and on its own counts as a number.
pub fn common_kind(stretches: &[Stretch], name: &str) -> Result<Kind> {
    let mut first: Option<(Kind, &Path)> = None;
    for Stretch { file, .. } in stretches {
        let Some(kind) = file.kind(name)? else {
            continue;
        };
        let (first_kind, first_path) = *first.get_or_insert((kind, &file.path));
        if kind != first_kind {
            let cause = format!(
                "column `{name}` is a {} here, and a {} in {}",
                kind.name(),
                first_kind.name(),
                first_path.display()
            );
            return Err(fault(&file.path, cause));
        }
    }
    Ok(first.map_or(Kind::Number(0), |(kind, _)| kind))
}

impl Stretch<'_> {
    /// Makes an error that names the file, the row group and the column.
    fn fault(&self, name: &str, cause: impl Display) -> Error {
        let cause = format!("row group {}, column `{name}`: {cause}", self.group);
        fault(&self.file.path, cause)
    }

    /// Reads a column's statistics from the footer. Gives `None` if they are missing or inexact.
    fn exact_statistics(&self, field: &Field) -> Result<Option<Statistics>, ParquetError> {
        let footer = &self.file.footer;
        let group = || std::iter::once(footer.metadata().row_group(self.group));
        let converter =
            StatisticsConverter::try_new(field.name(), footer.schema(), footer.parquet_schema())?
                .with_missing_null_counts_as_zero(false);

        let null_counts = converter.row_group_null_counts(group())?;
        let bounds = vec![
            converter.row_group_mins(group())?,
            converter.row_group_maxes(group())?,
        ];
        let exact_flags = [
            converter.row_group_is_min_value_exact(group())?,
            converter.row_group_is_max_value_exact(group())?,
        ];

        let Some(nulls) = null_counts.iter().next().flatten() else {
            return Ok(None);
        };
        if nulls == self.rows {
            return Ok(Some(Statistics {
                bounds: Vec::new(),
                has_nulls: true,
            }));
        }

        let is_exact = exact_flags.iter().all(|flags| flags.true_count() == 1)
            && bounds.iter().all(|bound| bound.logical_null_count() == 0)
            // Writers differ on what a NaN does to a float's bounds.
            && !field.data_type().is_floating();
        Ok(is_exact.then_some(Statistics {
            bounds,
            has_nulls: nulls > 0,
        }))
    }

    /// Lists the rows of a sample of one in `one_in`. Each is picked independently of the others,
    /// so that repeats are seen as often as estimates of distinct values expect.
    fn sampled_rows(&self, one_in: u64) -> impl Iterator<Item = usize> {
        let seed = self.file.bytes + self.group as u64;
        let threshold = u64::from(u32::MAX) / one_in;
        (0..self.rows as usize).filter(move |&row| u64::from(hash32(seed, row as i64)) < threshold)
    }

    fn sample_size(&self, one_in: u64) -> usize {
        if one_in > 1 {
            self.sampled_rows(one_in).count()
        } else {
            self.rows as usize
        }
    }

    /// Decodes the column `name` into a segment, which has room for exactly the sampled rows.
    fn fill(&self, name: &str, one_in: u64, segment: &mut Segment) -> Result<()> {
        let ParquetFile { path, footer, .. } = self.file;
        let column = self.file.column_index(name)?;
        let source = File::open(path).map_err(|cause| fault(path, cause))?;

        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(source, footer.clone())
                .with_projection(ProjectionMask::roots(footer.parquet_schema(), [column]))
                .with_row_groups(vec![self.group])
                .with_batch_size(BATCH_ROWS)
                .with_limit(segment.codes.len());
        if one_in > 1 {
            let ranges = self.sampled_rows(one_in).map(|row| row..row + 1);
            let selection = RowSelection::from_consecutive_ranges(ranges, self.rows as usize);
            builder = builder.with_row_selection(selection);
        }

        // The decoders trust some of what they read, and so a damaged file can make them panic.
        catch_unwind(AssertUnwindSafe(|| decode(builder, segment)))
            .unwrap_or_else(|_| Err("it is damaged".into()))
            .map_err(|cause| self.fault(name, cause))
    }
}

/// Fills a segment from a reader of one column. An error is a cause with no place.
fn decode(
    builder: ParquetRecordBatchReaderBuilder<File>,
    segment: &mut Segment,
) -> Result<(), String> {
    let mut encoder = Encoder::new(segment);
    for batch in builder.build().map_err(|cause| plain_cause(&cause))? {
        let batch = batch.map_err(|cause| plain_cause(&cause))?;
        encoder.push(batch.column(0))?;
    }

    if !encoder.is_full() {
        return Err("it has fewer rows than its footer says".to_owned());
    }
    Ok(())
}
