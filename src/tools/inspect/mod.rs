//! Clustering information of real files: Parquet on a key, or a CSV of ranges.

mod parquet;
mod ranges;

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use crate::Result;
use crate::base::time::DAY;
use crate::expr::sql::{Datum, MAX_SCALE};
use crate::input::{Files, fault};
use crate::table::{Census, ClusteringInformation, Coverage, is_full_enough};

/// What counts as a partition in a folder of Parquet files.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Grain {
    /// Each file
    #[default]
    File,
    /// Each row group
    RowGroup,
}

/// How well some real partitions are clustered.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// As Snowflake would print it.
    pub information: ClusteringInformation,
    /// How many row groups were judged by their footers, and how many had to be read.
    pub row_groups: Option<[usize; 2]>,
}

/// A term of a key, which orders among those of other partitions. NULL comes last.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Term {
    Number(i128),
    Text(String),
    Null,
}

impl From<Datum> for Term {
    fn from(datum: Datum) -> Self {
        match datum {
            Datum::Null => Self::Null,
            Datum::Text(text) => Self::Text(text),
            Datum::Boolean(truth) => Self::Number(truth.into()),
            Datum::Number(digits, scale) => {
                Self::Number(i128::from(digits) * 10i128.pow(MAX_SCALE - scale))
            }
            Datum::Date(day) => Self::Number((day * DAY).into()),
            Datum::Timestamp(instant) => Self::Number(instant.into()),
        }
    }
}

/// The least and the greatest key of a partition.
struct Range {
    ends: [Vec<Term>; 2],
    rows: u64,
}

/// Measures Parquet files on `key`, or a CSV with `min`, `max` and perhaps `rows` columns.
pub fn inspect(path: impl AsRef<Path>, key: Option<&str>, grain: Grain) -> Result<Inspection> {
    let path = path.as_ref();
    match (Files::is_parquet(path), key) {
        (true, Some(key)) => parquet::inspect(&Files::open(path)?, key, grain),
        (true, None) => Err(fault(
            path,
            "say what to measure it on, as in --key \"to_date(ts), region\"",
        )),
        (false, key) => {
            let information = information(key.unwrap_or("key"), &ranges::read(path)?);
            Ok(Inspection {
                information,
                row_groups: None,
            })
        }
    }
}

/// The largest partition counts as full.
fn information(key: &str, ranges: &[Range]) -> ClusteringInformation {
    let mut ends: Vec<(&Vec<Term>, usize)> = ranges
        .iter()
        .flat_map(|range| &range.ends)
        .zip(0..)
        .collect();
    rayon::slice::ParallelSliceMut::par_sort_unstable(&mut ends[..]);
    let mut ranks = vec![0; ends.len()];
    for (rank, alike) in (0..).zip(ends.chunk_by(|a, b| a.0 == b.0)) {
        alike.iter().for_each(|&(_, at)| ranks[at] = rank);
    }
    let capacity = ranges.iter().map(|range| range.rows).max().unwrap_or(0);
    let (mut unsettled, mut constants) = (Coverage::default(), 0);
    for (id, (range, ends)) in ranges.iter().zip(ranks.chunks(2)).enumerate() {
        constants += u64::from(ends[0] == ends[1]);
        if ends[0] != ends[1] || !is_full_enough(range.rows, capacity) {
            unsettled.add((id, range.rows), ends.split_at(1));
        }
    }
    let (key, partitions, unsettled) = (key.to_owned(), ranges.len() as u64, unsettled.ranked());
    let overlaps = crate::engine::sweep(&unsettled);
    ClusteringInformation::new(
        Census {
            key,
            partitions,
            constants,
            unsettled,
        },
        &overlaps,
    )
}

impl Display for Inspection {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        const BAR: u64 = 40;
        let found = &self.information;
        writeln!(
            out,
            "key               {}",
            found.cluster_by_keys.replace(char::is_control, " ")
        )?;
        let (all, constant) = (
            found.total_partition_count,
            found.total_constant_partition_count,
        );
        writeln!(out, "partitions        {all}, of which {constant} constant")?;
        writeln!(out, "average overlaps  {}", found.average_overlaps)?;
        writeln!(out, "average depth     {}", found.average_depth)?;
        if let Some([footers, read]) = self.row_groups {
            writeln!(
                out,
                "row groups        {footers} judged by their footers, and {read} read"
            )?;
        }
        write!(out, "\n Depth  Partitions")?;
        let buckets = found
            .partition_depth_histogram
            .iter()
            .filter(|(_, count)| **count > 0);
        for (depth, count) in buckets {
            let bar = "█".repeat((BAR * count).div_ceil(all) as usize);
            write!(
                out,
                "\n{:>6}  {count:>10}  {bar}",
                depth.trim_start_matches('0')
            )?;
        }
        Ok(())
    }
}
