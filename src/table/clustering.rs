//! What `SYSTEM$CLUSTERING_INFORMATION` would say of a table.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::engine::{Ends, Overlap};

/// The histogram has a bucket for each depth up to this, and then one for each power of two.
const EXACT_DEPTHS: u64 = 16;
/// Averages are rounded to four decimal places, as Snowflake prints them.
const ROUNDING: u128 = 10_000;

/// A count of a table's partitions under one key, from before their overlaps have been worked out.
#[derive(Serialize, Deserialize)]
pub struct Census {
    /// The key, as SQL.
    pub key: String,
    pub partitions: u64,
    /// How many of the partitions hold only one value of the key.
    pub constants: u64,
    /// The key ranges of the partitions whose overlaps count. Any other is *settled*: it is taken to
    /// overlap nothing, and so has a depth of 1.
    pub unsettled: Vec<Ends>,
}

/// How well a table is clustered on a key, under Snowflake's field names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusteringInformation {
    /// The key, as Snowflake prints it.
    pub cluster_by_keys: String,
    /// All partitions.
    pub total_partition_count: u64,
    /// Partitions that hold one value of the key.
    pub total_constant_partition_count: u64,
    /// How many others a partition overlaps, on average.
    pub average_overlaps: f64,
    /// The most partitions that share a value with a partition, on average.
    pub average_depth: f64,
    /// Partitions by depth. Depths past 16 round up to a power of two.
    pub partition_depth_histogram: IndexMap<String, u64>,
}

impl ClusteringInformation {
    /// Sums up a census, given what a sweep found for each of its unsettled partitions.
    pub(crate) fn new(census: Census, unsettled: &[Overlap]) -> Self {
        let settled = census.partitions - unsettled.len() as u64;

        let mut total_overlaps = 0;
        let mut total_depth = settled;
        let mut histogram = DepthHistogram::new();
        histogram.add(1, settled);
        for partition in unsettled {
            total_overlaps += u64::from(partition.overlaps);
            total_depth += u64::from(partition.depth);
            histogram.add(partition.depth.into(), 1);
        }

        Self {
            cluster_by_keys: format!("LINEAR({})", census.key),
            total_partition_count: census.partitions,
            total_constant_partition_count: census.constants,
            average_overlaps: rounded_mean(total_overlaps, census.partitions),
            average_depth: rounded_mean(total_depth, census.partitions),
            partition_depth_histogram: histogram.labelled(),
        }
    }
}

/// Divides in integers, so that a half is always rounded up. The mean of nothing is zero.
fn rounded_mean(total: u64, count: u64) -> f64 {
    let count = u128::from(count.max(1));
    let rounded = (2 * ROUNDING * u128::from(total) + count) / (2 * count);
    rounded as f64 / ROUNDING as f64
}

/// Counts partitions by depth, in Snowflake's buckets.
struct DepthHistogram {
    buckets: Vec<Bucket>,
}

struct Bucket {
    greatest_depth: u64,
    partitions: u64,
}

impl DepthHistogram {
    fn new() -> Self {
        let powers_of_two = (EXACT_DEPTHS.ilog2() + 1..=u32::BITS).map(|power| 1 << power);
        let depths = (0..=EXACT_DEPTHS).chain(powers_of_two);
        let buckets = depths.map(|greatest_depth| Bucket {
            greatest_depth,
            partitions: 0,
        });
        Self {
            buckets: buckets.collect(),
        }
    }

    fn add(&mut self, depth: u64, partitions: u64) {
        let doublings = depth.div_ceil(EXACT_DEPTHS).next_power_of_two().ilog2();
        let index = depth.min(EXACT_DEPTHS) as usize + doublings as usize;
        self.buckets[index].partitions += partitions;
    }

    /// Names each bucket as Snowflake does. Past the exact depths, empty ones are left out.
    fn labelled(self) -> IndexMap<String, u64> {
        self.buckets
            .into_iter()
            .filter(|bucket| bucket.greatest_depth <= EXACT_DEPTHS || bucket.partitions > 0)
            .map(|bucket| (format!("{:05}", bucket.greatest_depth), bucket.partitions))
            .collect()
    }
}
