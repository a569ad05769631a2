//! What `SYSTEM$CLUSTERING_INFORMATION` would say of a table.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::engine::Overlap;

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
    /// `unsettled` is the sweep of all partitions but the settled ones.
    pub(crate) fn new(key: &str, partitions: u64, constants: u64, unsettled: &[Overlap]) -> Self {
        const EXACT_DEPTHS: u64 = 16;
        let settled = partitions - unsettled.len() as u64;
        let mut buckets: BTreeMap<u64, u64> = (0..=EXACT_DEPTHS).map(|depth| (depth, 0)).collect();
        buckets.insert(1, settled);
        let (mut overlaps, mut depths) = (0, settled);
        for found in unsettled {
            let depth = u64::from(found.depth);
            (overlaps, depths) = (overlaps + u64::from(found.overlaps), depths + depth);
            *buckets
                .entry(if depth > EXACT_DEPTHS { depth.next_power_of_two() } else { depth })
                .or_default() += 1;
        }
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
