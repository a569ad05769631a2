use super::*;
use crate::base::time::{MINUTE, SECOND};

#[test]
fn settled_partitions_are_invisible_and_small_constants_are_not() {
    let information = |rows: u64| {
        let text = format!(
            "end = '0'\ntable = {{ row_bytes = 1, partition_size = 100 }}\nexisting = {{ rows = {rows}, covers = '1 day', writers = 20 }}\npolicy.tick = '1 day'\nlayout = [{{ measure = 'same' }}]"
        );
        on_cpu(&text).0.histories.remove(0).quantities.timeline[0]
            .clustering
            .unwrap()
    };
    assert_eq!(information(20 * 10), (1.0, 0.0));
    assert_eq!(information(20 * 9), (20.0, 19.0));
}

#[test]
fn deep_partitions_round_up_in_the_histogram() {
    let summary = summary(
        "end = '0'\ntable = { row_bytes = 1, partition_size = 500 }\nexisting = { rows = 8500, covers = '1 day' }\nlayout = [{ measure = 'narrow' }]",
    );
    let information = summary.layouts[0].clustering_information.as_ref().unwrap();
    let buckets: Vec<(&str, u64)> = information
        .partition_depth_histogram
        .iter()
        .map(|(name, &count)| (name.as_str(), count))
        .collect();
    assert_eq!(
        (buckets.len(), buckets[0], buckets[16], buckets[17]),
        (18, ("00000", 0), ("00016", 0), ("00032", 17))
    );
    assert_eq!(
        (information.average_depth, information.average_overlaps),
        (17.0, 16.0)
    );
}

#[test]
fn small_partitions_are_packed_in_order_and_for_free() {
    let (simulation, contents) = on_cpu(
        "end = '7 hours'\ntable = { row_bytes = 1, partition_size = 100 }\nload = [{ every = '1 hour', rows = 90, writers = 3 }]\npolicy.tick = '2 hours'",
    );
    let sizes: Vec<usize> = contents.layouts[0].iter().map(Vec::len).collect();
    assert_eq!(sizes, [90, 90, 90, 90, 90, 90, 30, 30, 30]);
    assert_eq!(simulation.histories[0].quantities.rows_rewritten, 0);
}

#[test]
fn jobs_commit_at_the_rate_allowed_and_the_rest_is_owed() {
    // Four jobs of 1,000 rows, at a byte a row and a second.
    let text = |seconds: u32| {
        format!(
            "end = '{seconds} s'\ntable = {{ row_bytes = 1, partition_size = 100 }}\nexisting = {{ rows = 4000, covers = '1 day' }}\n\
         policy = {{ job_size = 10, max_rate = '1 B/s', delay = '0', leftovers = 0 }}\nlayout = [{{ cluster_by = 'narrow' }}]"
        )
    };
    let work = |seconds| {
        on_cpu(&text(seconds))
            .0
            .histories
            .iter()
            .map(|history| {
                (
                    history.quantities.rows_rewritten,
                    history.quantities.rows_owed,
                )
            })
            .next()
    };
    assert_eq!(
        [work(999), work(2000), work(4000)],
        [Some((0, 4000)), Some((2000, 2000)), Some((4000, 0))]
    );
}

#[test]
fn a_round_starts_on_the_first_tick_after_the_delay() {
    let (simulation, _) = on_cpu(
        "end = '1 hour'\ntable = { row_bytes = 1, partition_size = 100 }\nload = [{ at = '90 s', rows = 800, covers = '1 day' }]\n\
         policy = { max_rate = '80 B/s', delay = '100 s', leftovers = 0 }\nlayout = [{ cluster_by = 'narrow' }]",
    );
    let timeline = &simulation.histories[0].quantities.timeline;
    let seen: Vec<_> = timeline
        .iter()
        .map(|at| {
            (
                at.phase,
                at.time - timeline[0].time,
                at.clustering.unwrap().0,
            )
        })
        .collect();
    assert_eq!(
        seen[1..3],
        [
            (Phase::Before, 90 * SECOND, 8.0),
            (Phase::After, 5 * MINUTE, 1.0)
        ]
    );
}

#[test]
fn classic_sees_five_bytes_of_a_string_and_optima_all() {
    let summary = summary(
        "end = '1 hour'\ntable = { row_bytes = 1, partition_size = 100 }\nexisting = { rows = 3000, covers = '1 day' }\n\
         layout = [{ name = 'a', cluster_by = \"'order' || narrow\", service = 'classic' }, { cluster_by = \"'order' || narrow\" }]",
    );
    let seen = summary.layouts.iter().map(|layout| {
        (
            layout.rows_rewritten,
            layout
                .clustering_information
                .as_ref()
                .unwrap()
                .total_constant_partition_count,
        )
    });
    assert_eq!(seen.collect::<Vec<_>>(), [(0, 30), (2800, 0)]);
}

#[test]
fn draws_are_stratified_and_follow_the_datas_skew() {
    let (simulation, _) = on_cpu(
        "end = '1000 minutes'\ntable.row_bytes = 1\nexisting = { rows = 100000, covers = '1 day' }\n\
         query = [{ where = 'whale = :whale and nullable = :nullable', per_day = 1 }]",
    );
    let start = simulation.histories[0].quantities.timeline[0].time;
    assert!(
        simulation
            .draws
            .iter()
            .map(|draw| (draw.time - start) / MINUTE)
            .eq(0..1000)
    );
    assert!(
        simulation
            .draws
            .iter()
            .all(|draw| !draw.sql.contains("NULL"))
    );
    let whales = simulation
        .draws
        .iter()
        .filter(|draw| draw.sql.starts_with("whale = 7 "))
        .count();
    assert!((950..990).contains(&whales), "{whales}");
}

#[test]
fn the_timeline_samples_at_most_250_loads() {
    let (simulation, _) = on_cpu(
        "end = '1001 minutes'\ntable.row_bytes = 1\nload = [{ every = '1 minute', rows = 1 }]",
    );
    assert_eq!(
        simulation.histories[0].quantities.timeline.len(),
        2 + 2 * 250
    );
}
