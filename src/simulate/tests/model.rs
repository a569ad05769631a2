//! The rules of docs/model.md, each on a table small enough to follow by hand.

use super::*;
use crate::base::time::{MINUTE, SECOND};

/// A full partition has a hundred rows, of a byte each.
const TABLE: &str = "table = { row_bytes = 1, partition_size = 100 }";

#[test]
fn settled_partitions_are_invisible_and_small_constants_are_not() {
    let depth_and_overlaps = |rows: u64| {
        let found = quantities(&format!(
            "end = '0'\n{TABLE}\nexisting = {{ rows = {rows}, covers = '1 day', writers = 20 }}\n\
             policy.tick = '1 day'\nlayout = [{{ measure = 'same' }}]"
        ));
        let averages = found.timeline[0].clustering.unwrap();
        (averages.depth, averages.overlaps)
    };
    assert_eq!(depth_and_overlaps(20 * 10), (1.0, 0.0));
    assert_eq!(depth_and_overlaps(20 * 9), (20.0, 19.0));
}

#[test]
fn deep_partitions_round_up_in_the_histogram() {
    let summary = summary(
        "end = '0'\ntable = { row_bytes = 1, partition_size = 500 }\n\
         existing = { rows = 8500, covers = '1 day' }\nlayout = [{ measure = 'narrow' }]",
    );
    let information = summary.layouts[0].clustering_information.as_ref().unwrap();
    assert_eq!(information.average_depth, 17.0);
    assert_eq!(information.average_overlaps, 16.0);

    let histogram = information.partition_depth_histogram.iter();
    let buckets: Vec<(&str, u64)> = histogram
        .map(|(name, &count)| (name.as_str(), count))
        .collect();
    assert_eq!(buckets[0], ("00000", 0));
    assert_eq!(buckets[16..], [("00016", 0), ("00032", 17)]);
}

#[test]
fn small_partitions_are_packed_in_order_and_for_free() {
    let (simulation, contents) = on_cpu(&format!(
        "end = '7 hours'\n{TABLE}\nload = [{{ every = '1 hour', rows = 90, writers = 3 }}]\n\
         policy.tick = '2 hours'"
    ));
    let sizes: Vec<usize> = contents.layouts[0].iter().map(Vec::len).collect();
    assert_eq!(sizes, [90, 90, 90, 90, 90, 90, 30, 30, 30]);
    assert_eq!(simulation.histories[0].quantities.rows_rewritten, 0);
}

#[test]
fn jobs_commit_at_the_rate_allowed_and_the_rest_is_owed() {
    // Four jobs of 1,000 rows, at a byte a row and a second.
    let rewritten_and_owed = |seconds: u32| {
        let found = quantities(&format!(
            "end = '{seconds} s'\n{TABLE}\nexisting = {{ rows = 4000, covers = '1 day' }}\n\
             policy = {{ job_size = 10, max_rate = '1 B/s', delay = '0', leftovers = 0 }}\n\
             layout = [{{ cluster_by = 'narrow' }}]"
        ));
        (found.rows_rewritten, found.rows_owed)
    };
    assert_eq!(rewritten_and_owed(999), (0, 4000));
    assert_eq!(rewritten_and_owed(2000), (2000, 2000));
    assert_eq!(rewritten_and_owed(4000), (4000, 0));
}

#[test]
fn a_round_starts_on_the_first_tick_after_the_delay() {
    let found = quantities(&format!(
        "end = '1 hour'\n{TABLE}\nload = [{{ at = '90 s', rows = 800, covers = '1 day' }}]\n\
         policy = {{ max_rate = '80 B/s', delay = '100 s', leftovers = 0 }}\n\
         layout = [{{ cluster_by = 'narrow' }}]"
    ));
    let phase_time_and_depth = |index: usize| {
        let snapshot = &found.timeline[index];
        let depth = snapshot.clustering.unwrap().depth;
        (
            snapshot.phase,
            snapshot.time - found.timeline[0].time,
            depth,
        )
    };
    assert_eq!(phase_time_and_depth(1), (Phase::Before, 90 * SECOND, 8.0));
    assert_eq!(phase_time_and_depth(2), (Phase::After, 5 * MINUTE, 1.0));
}

#[test]
fn classic_sees_five_bytes_of_a_string_and_optima_all() {
    let key = "cluster_by = \"'order' || narrow\"";
    let summary = summary(&format!(
        "end = '1 hour'\n{TABLE}\nexisting = {{ rows = 3000, covers = '1 day' }}\n\
         layout = [{{ name = 'a', {key}, service = 'classic' }}, {{ {key} }}]"
    ));
    let rewritten_and_constant = |index: usize| {
        let layout = &summary.layouts[index];
        let information = layout.clustering_information.as_ref().unwrap();
        (
            layout.rows_rewritten,
            information.total_constant_partition_count,
        )
    };
    assert_eq!(rewritten_and_constant(0), (0, 30));
    assert_eq!(rewritten_and_constant(1), (2800, 0));
}

#[test]
fn draws_are_stratified_and_follow_the_datas_skew() {
    let (simulation, _) = on_cpu(
        "end = '1000 minutes'\ntable.row_bytes = 1\nexisting = { rows = 100000, covers = '1 day' }\n\
         query = [{ where = 'whale = :whale and nullable = :nullable', per_day = 1 }]",
    );
    let draws = &simulation.draws;
    let start = simulation.histories[0].quantities.timeline[0].time;
    assert!(
        draws
            .iter()
            .map(|draw| (draw.time - start) / MINUTE)
            .eq(0..1000)
    );
    assert!(draws.iter().all(|draw| !draw.sql.contains("NULL")));

    let is_whale = |draw: &&Draw| draw.sql.starts_with("whale = 7 ");
    let whales = draws.iter().filter(is_whale).count();
    assert!((950..990).contains(&whales), "{whales}");
}

#[test]
fn the_timeline_samples_at_most_250_loads() {
    let found = quantities(
        "end = '1001 minutes'\ntable.row_bytes = 1\nload = [{ every = '1 minute', rows = 1 }]",
    );
    assert_eq!(found.timeline.len(), 2 + 2 * 250);
}
