//! A folder of Parquet files: its footers, and one column at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::basic::Type as PhysicalType;
use parquet::errors::ParquetError;
use rayon::prelude::*;

use super::arrays::{Writer, kind_of};
use super::column::Filler;
use super::listing::parquet_files;
use super::{Column, Kind, fault};
use crate::Result;
use crate::base::error::did_you_mean;
use crate::expr::program::hash32;
use crate::expr::sql::fold_name;

const BATCH_ROWS: usize = 1 << 14;

pub struct Files {
    pub path: PathBuf,
    /// By name, with numbers in names in their own order.
    pub each: Vec<ParquetFile>,
}

pub struct ParquetFile {
    pub path: PathBuf,
    pub rows: u64,
    pub bytes: u64,
    footer: ArrowReaderMetadata,
}

/// The first `rows` rows of a row group.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    pub file: &'a ParquetFile,
    group: usize,
    pub rows: u64,
}

impl Files {
    pub fn is_parquet(path: &Path) -> bool {
        let known = |end: &str| ["parquet", "parq", "pq"].contains(&end.to_lowercase().as_str());
        path.is_dir()
            || path
                .extension()
                .is_some_and(|end| known(&end.to_string_lossy()))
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

    /// The row groups that hold the first `rows` rows.
    pub fn stretches(&self, mut rows: u64) -> Vec<Stretch<'_>> {
        let mut all = Vec::new();
        for file in &self.each {
            for (group, found) in file.footer.metadata().row_groups().iter().enumerate() {
                let taken = rows.min(found.num_rows() as u64);
                all.extend((taken > 0).then_some(Stretch {
                    file,
                    group,
                    rows: taken,
                }));
                rows -= taken;
            }
        }
        all
    }

    /// The columns of the first file, as it spells them, and whether each can be read.
    pub fn names(&self) -> impl Iterator<Item = (&str, bool)> {
        let fields = self.each[0].footer.schema().fields().iter();
        fields.map(|field| (field.name().as_str(), kind_of(field.data_type()).is_ok()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.each.iter().any(|file| file.place(name).is_ok())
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

/// The file's rows, if its row groups add up to them and lie within its bytes.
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

    let stated: u64 = footer
        .metadata()
        .file_metadata()
        .num_rows()
        .try_into()
        .ok()?;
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

    fn place(&self, name: &str) -> Result<usize> {
        let names = || {
            self.footer
                .schema()
                .fields()
                .iter()
                .map(|field| field.name().as_str())
        };
        let mut found = names()
            .enumerate()
            .filter(|(_, own)| fold_name(own) == name);
        match (found.next(), found.next()) {
            (Some((at, _)), None) => Ok(at),
            (Some(_), Some(_)) => Err(fault(&self.path, format!("two columns are named `{name}`"))),
            _ => {
                let list = || format!("it has {}", names().collect::<Vec<_>>().join(", "));
                let help = did_you_mean(name, names()).unwrap_or_else(list);
                Err(fault(
                    &self.path,
                    format!("it has no column `{name}`; {help}"),
                ))
            }
        }
    }

    /// `None` for a column of nothing but NULLs.
    fn kind(&self, name: &str) -> Result<Option<Kind>> {
        let ty = self.footer.schema().field(self.place(name)?).data_type();
        kind_of(ty).map_err(|()| {
            fault(
                &self.path,
                format!("column `{name}` is of type {ty}, which cannot be read"),
            )
        })
    }
}

fn plain_cause(error: &dyn std::fmt::Display) -> String {
    let prefixes = [
        "Parquet argument error: ",
        "Parquet error: ",
        "External: ",
        "EOF: ",
    ];
    prefixes
        .iter()
        .fold(error.to_string(), |cause, prefix| cause.replace(prefix, ""))
}

impl Column {
    /// The column `name` of these stretches, end to end: all rows, or a random one in `one_in`.
    pub fn read(stretches: &[Stretch], name: &str, one_in: u64) -> Result<Self> {
        let sizes: Vec<usize> = stretches
            .par_iter()
            .map(|stretch| {
                if one_in > 1 {
                    stretch.picks(one_in).count()
                } else {
                    stretch.rows as usize
                }
            })
            .collect();
        crate::base::memory::check_room(sizes.iter().sum::<usize>() as u64, name)?;
        let kind = common_kind(stretches, name)?;
        Self::build(kind, &sizes, |at, filler| {
            stretches[at].fill(name, one_in, filler)
        })
    }

    /// Rows with the least and the greatest value of a row group, and a NULL if it has one; or `None`
    /// if its footer does not tell these exactly.
    pub fn from_footer(stretch: Stretch, name: &str) -> Result<Option<Self>> {
        let (Stretch { file, group, rows }, kind) = (stretch, common_kind(&[stretch], name)?);
        let (footer, field) = (&file.footer, file.footer.schema().field(file.place(name)?));
        let group = || [footer.metadata().row_group(group)].into_iter();
        let told = || -> Result<Option<(Vec<ArrayRef>, usize)>, ParquetError> {
            let from = StatisticsConverter::try_new(
                field.name(),
                footer.schema(),
                footer.parquet_schema(),
            )?
            .with_missing_null_counts_as_zero(false);
            let nulls = from.row_group_null_counts(group())?.iter().next().flatten();
            let ends = vec![
                from.row_group_mins(group())?,
                from.row_group_maxes(group())?,
            ];
            let exact = [
                from.row_group_is_min_value_exact(group())?,
                from.row_group_is_max_value_exact(group())?,
            ];
            let is_exact = exact.iter().all(|flags| flags.true_count() == 1)
                && ends.iter().all(|end| end.logical_null_count() == 0)
                // Writers differ on what a NaN does to a float's bounds.
                && !field.data_type().is_floating();
            Ok(match nulls {
                Some(nulls) if nulls == rows => Some((Vec::new(), 1)),
                Some(nulls) if is_exact => Some((ends, 2 + usize::from(nulls > 0))),
                _ => None,
            })
        };
        let Ok(Some((ends, size))) = told() else {
            return Ok(None);
        };
        let built = Self::build(kind, &[size], |_, filler| {
            filler.codes.fill(Filler::NULL);
            let mut writer = Writer::new(filler);
            ends.iter()
                .try_for_each(|end| writer.push(end))
                .map_err(|cause| stretch.fault(name, cause))
        });
        built.map(Some)
    }
}

pub fn common_kind(stretches: &[Stretch], name: &str) -> Result<Kind> {
    let mut first: Option<(Kind, &Path)> = None;
    for Stretch { file, .. } in stretches {
        match (file.kind(name)?, first) {
            (Some(own), Some((kind, other))) if own != kind => {
                let (own, kind, other) = (own.name(), kind.name(), other.display());
                let cause = format!("column `{name}` is a {own} here, and a {kind} in {other}");
                return Err(fault(&file.path, cause));
            }
            (own, _) => first = first.or(own.map(|own| (own, &*file.path))),
        }
    }
    Ok(first.map_or(Kind::Number(0), |(kind, _)| kind))
}

impl Stretch<'_> {
    fn fault(&self, name: &str, cause: impl std::fmt::Display) -> crate::Error {
        fault(
            &self.file.path,
            format!("row group {}, column `{name}`: {cause}", self.group),
        )
    }

    /// Each row by chance alone, so that repeats are seen as often as estimates of distinct values expect.
    fn picks(&self, one_in: u64) -> impl Iterator<Item = usize> {
        let (own, below) = (
            self.file.bytes + self.group as u64,
            u64::from(u32::MAX) / one_in,
        );
        (0..self.rows as usize).filter(move |&row| u64::from(hash32(own, row as i64)) < below)
    }

    fn fill(&self, name: &str, one_in: u64, filler: &mut Filler) -> Result<()> {
        let (Self { file, group, rows }, place) = (*self, self.file.place(name)?);
        let source = File::open(&file.path).map_err(|cause| fault(&file.path, cause))?;
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(source, file.footer.clone())
                .with_projection(ProjectionMask::roots(file.footer.parquet_schema(), [place]))
                .with_row_groups(vec![group])
                .with_batch_size(BATCH_ROWS)
                .with_limit(filler.codes.len());
        if one_in > 1 {
            let picks = self.picks(one_in).map(|row| row..row + 1);
            let selection = RowSelection::from_consecutive_ranges(picks, rows as usize);
            builder = builder.with_row_selection(selection);
        }
        let mut writer = Writer::new(filler);
        let read = || {
            for batch in builder.build().map_err(|cause| plain_cause(&cause))? {
                writer.push(batch.map_err(|cause| plain_cause(&cause))?.column(0))?;
            }
            match writer.is_full() {
                true => Ok(()),
                false => Err("it has fewer rows than its footer says".to_owned()),
            }
        };
        // The decoders trust some of what they read.
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(read))
            .unwrap_or_else(|_| Err("it is damaged".into()))
            .map_err(|cause| self.fault(name, cause))
    }
}
