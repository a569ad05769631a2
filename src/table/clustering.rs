//! What `SYSTEM$CLUSTERING_INFORMATION` would say of a table.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::engine::{Ends, Overlap};

/// What is known of a table's key before a sweep.
#[derive(Serialize, Deserialize)]
pub struct Census {
    pub key: String,
    pub partitions: u64,
    pub constants: u64,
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
    pub(crate) fn new(census: Census, unsettled: &[Overlap]) -> Self {
        const EXACT_DEPTHS: u64 = 16;
        let Census {
            key,
            partitions,
            constants,
            ..
        } = census;
        let names =
            (0..=EXACT_DEPTHS).chain((EXACT_DEPTHS.ilog2() + 1..=32).map(|power| 1 << power));
        let mut buckets: Vec<(u64, u64)> = names.map(|depth| (depth, 0)).collect();
        let settled = partitions - unsettled.len() as u64;
        let (mut overlaps, mut depths) = (0, settled);
        buckets[1].1 = settled;
        for found in unsettled {
            let depth = u64::from(found.depth);
            (overlaps, depths) = (overlaps + u64::from(found.overlaps), depths + depth);
            let doublings = depth.div_ceil(EXACT_DEPTHS).next_power_of_two().ilog2();
            buckets[depth.min(EXACT_DEPTHS) as usize + doublings as usize].1 += 1;
        }
        buckets.retain(|&(depth, count)| depth <= EXACT_DEPTHS || count > 0);
        let count = u128::from(partitions.max(1));
        let mean = |total: u64| ((u128::from(total) * 20_000 + count) / (2 * count)) as f64 / 1e4;
        Self {
            cluster_by_keys: format!("LINEAR({key})"),
            total_partition_count: partitions,
            total_constant_partition_count: constants,
            average_overlaps: mean(overlaps),
            average_depth: mean(depths),
            partition_depth_histogram: buckets
                .into_iter()
                .map(|(depth, count)| (format!("{depth:05}"), count))
                .collect(),
        }
    }
}
