//! Measures how well real files are clustered: Parquet on a key, or a CSV of ranges.
//!
//! Either source gives the least and the greatest key of each partition. The depths and overlaps
//! then follow from those ranges, just as they do for a simulated table.

mod parquet;
mod ranges;

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use rayon::slice::ParallelSliceMut;

use crate::Result;
use crate::base::text::plain;
use crate::base::time::DAY;
use crate::expr::sql::{Datum, MAX_SCALE};
use crate::input::{Files, fault};
use crate::plan::KeyRange;
use crate::table::{Census, ClusteringInformation, Coverage, is_full_enough};

/// The letters that a bar of the histogram takes if it holds every partition.
const FULL_BAR_LETTERS: u64 = 40;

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
    /// The figures, as Snowflake would print them.
    pub information: ClusteringInformation,
    /// For Parquet, how many row groups were judged by their footers, and how many had to be read.
    pub row_groups: Option<[usize; 2]>,
}

/// The value of one term of a key, in a form that orders among those of other partitions. NULL comes
/// last.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum TermValue {
    /// Numbers are brought to one scale, and dates to the unit of timestamps.
    Number(i128),
    Text(String),
    Null,
}

impl From<Datum> for TermValue {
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

/// The key of one row: a value for each term.
type KeyValue = Vec<TermValue>;

/// The least and the greatest key of a partition, and how many rows it has.
struct PartitionRange {
    least: KeyValue,
    greatest: KeyValue,
    rows: u64,
}

impl PartitionRange {
    /// Takes in the rows of another part of the same partition.
    fn absorb(&mut self, part: Self) {
        if part.least < self.least {
            self.least = part.least;
        }
        if part.greatest > self.greatest {
            self.greatest = part.greatest;
        }
        self.rows += part.rows;
    }
}

/// Measures Parquet files on `key`, or a CSV with `min`, `max` and perhaps `rows` columns.
pub fn inspect(path: impl AsRef<Path>, key: Option<&str>, grain: Grain) -> Result<Inspection> {
    let path = path.as_ref();
    if !Files::is_parquet(path) {
        let partitions = ranges::read(path)?;
        return Ok(Inspection {
            information: clustering_information(key.unwrap_or("key"), &partitions),
            row_groups: None,
        });
    }

    let Some(key) = key else {
        let advice = "say what to measure it on, as in --key \"to_date(ts), region\"";
        return Err(fault(path, advice));
    };
    parquet::inspect(&Files::open(path)?, key, grain)
}

/// Works out the depths and overlaps of some partitions. The largest of them counts as full.
fn clustering_information(key: &str, partitions: &[PartitionRange]) -> ClusteringInformation {
    let ranks = rank_ends(partitions);
    let most_rows = partitions.iter().map(|partition| partition.rows).max();
    let capacity = most_rows.unwrap_or(0);

    // A constant partition has only one key. If it is also full, it is settled: no rewrite could
    // improve it, and it overlaps nothing.
    let mut constants = 0;
    let mut coverage = Coverage::default();
    for (id, (partition, ends)) in partitions.iter().zip(ranks.chunks(2)).enumerate() {
        let (least, greatest) = ends.split_at(1);
        let is_constant = least == greatest;
        if is_constant {
            constants += 1;
        }
        let is_settled = is_constant && is_full_enough(partition.rows, capacity);
        if !is_settled {
            coverage.add(id, partition.rows, KeyRange { least, greatest });
        }
    }

    let unsettled = coverage.ranked();
    let overlaps = crate::engine::sweep(&unsettled);
    let census = Census {
        key: key.to_owned(),
        partitions: partitions.len() as u64,
        constants,
        unsettled,
    };
    ClusteringInformation::new(census, &overlaps)
}

/// Replaces keys by integers that have the same order. It gives two for each partition: the rank of
/// its least key, and then that of its greatest. Equal keys get equal ranks.
fn rank_ends(partitions: &[PartitionRange]) -> Vec<i64> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct End<'a> {
        key: &'a KeyValue,
        /// Where its rank goes in the result.
        place: usize,
    }

    let mut ends: Vec<End> = partitions
        .iter()
        .flat_map(|partition| [&partition.least, &partition.greatest])
        .enumerate()
        .map(|(place, key)| End { key, place })
        .collect();
    ends.par_sort_unstable();

    let mut ranks = vec![0; ends.len()];
    for (rank, equal_ends) in ends.chunk_by(|a, b| a.key == b.key).enumerate() {
        for end in equal_ends {
            ranks[end.place] = rank as i64;
        }
    }
    ranks
}

impl Display for Inspection {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let information = &self.information;
        let key = plain(&information.cluster_by_keys);
        let total = information.total_partition_count;
        let constant = information.total_constant_partition_count;

        writeln!(out, "key               {key}")?;
        writeln!(
            out,
            "partitions        {total}, of which {constant} constant"
        )?;
        writeln!(out, "average overlaps  {}", information.average_overlaps)?;
        writeln!(out, "average depth     {}", information.average_depth)?;
        if let Some([from_footers, read]) = self.row_groups {
            writeln!(
                out,
                "row groups        {from_footers} judged by their footers, and {read} read"
            )?;
        }

        write!(out, "\n Depth  Partitions")?;
        for (padded_depth, &count) in &information.partition_depth_histogram {
            if count == 0 {
                continue;
            }
            let depth = padded_depth.trim_start_matches('0');
            let bar = "█".repeat((FULL_BAR_LETTERS * count).div_ceil(total) as usize);
            write!(out, "\n{depth:>6}  {count:>10}  {bar}")?;
        }
        Ok(())
    }
}
