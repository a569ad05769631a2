//! Random scenarios, with every kind of statement and of layout.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::pruning::assert_nothing_is_missed;
use super::*;
use crate::engine::Setup;
use crate::engine::reference::Reference;
use crate::engine::tests::{KEYS, both_engines, within};

const UPDATES: &[&str] = &[
    r#"{ every = '5 hours', fraction = 0.2, set.tied = "'SHIP'" }"#,
    "{ every = '4 hours', rows = 40, mixing = 1, where = 'narrow < :narrow', set = { narrow = 'narrow + skewed', skewed = '1' } }",
    "{ at = '3 hours', where = 'nullable is null', mixing = 5, set = { late = 'current_timestamp', never = 'uniform(1, 5)' } }",
    "{ every = '6 hours', fraction = 0.5, scan = 'true', set = { wide = 'random()', nullable = 'null', uuid = \"'none'\" } }",
    "{ at = 'start', rows = 3 }",
];

const DELETES: &[&str] = &[
    "{ every = '3 hours', where = 'arrived < dateadd(day, -29, current_timestamp)' }",
    "{ every = '4 hours', fraction = 0.3, where = 'tied in (:some)', params.some = { draw = 'tied', count = 2 } }",
    "{ every = '6 hours', where = 'skewed > 2', reload = true, writers = 3 }",
];

/// `A` and `B` stand for keys.
const FIELDS: &[&str] = &[
    "suspend = [{ from = '2 hours', until = '7 hours' }]",
    "rekey = [{ at = '5 hours', cluster_by = 'B' }, { at = '9 hours' }, { at = '10 hours', cluster_by = 'A' }]",
    "sort_on_load = 'A'",
    "batch_loads = '5 hours'",
    "rebuild = { every = '5 hours', order_by = 'B', writers = 3 }",
    "search_optimization = ['tied', 'narrow']",
    "derived = [{ name = 'copy', where = 'skewed = 1', every = '4 hours', row_bytes = 20 }]",
];

prop_compose! {
    pub fn any_scenario()(
        keys in prop::collection::vec(select(KEYS), 3),
        (existing, sorted, writers) in (prop_oneof![1 => 0..2, 3 => 0..3000], any::<bool>(), 1..6),
        (rows, feed_writers) in (prop_oneof![1 => 0..2, 2 => 0..500], 1..12),
        (size, threshold, job_size) in (40..4800, 1..8, prop_oneof![Just(512), 3..20]),
        (delay, gain, leftovers) in (0..100, select(&[1.25, 1.8, 3.0][..]), 0..4),
        (service, rate) in (select(&["classic", "optima"][..]), select(&["475 GB/h", "5 B/s"][..])),
        (updates, deletes, fields) in (subsequence(UPDATES, 0..=3), subsequence(DELETES, 0..=2), subsequence(FIELDS, 0..=4)),
    ) -> String {
        let (sorted_by, fields) = (if sorted { keys[0] } else { "" }, fields.iter().map(|field| format!(", {field}")).collect::<String>());
        let fields = fields.replace("'A'", &format!("'{}'", keys[1])).replace("'B'", &format!("'{}'", keys[2]));
        format!(
            "end = '12 hours'\ntable = {{ row_bytes = 40, partition_size = {size}, service = '{service}' }}\n\
             existing = {{ rows = {existing}, covers = '1 month', sorted_by = '{sorted_by}', writers = {writers} }}\n\
             load = [{{ every = '1 hour', rows = {rows}, writers = {feed_writers}, arrival = 'shuffled' }}, {{ every = '150 minutes', total_rows = 3 }}]\n\
             update = [{}]\ndelete = [{}]\n\
             policy = {{ depth_threshold = {threshold}, job_size = {job_size}, max_rate = '{rate}', delay = '{delay} minutes', min_gain = {gain}, leftovers = {leftovers} }}\n\
             query = [{{ where = 'nullable < :nullable and tied = :tied', per_day = 1, draws = 20 }},\n\
                      {{ where = 'narrow = :narrow or late > :late and uuid <> :uuid', per_day = 1, from = '12 hours', draws = 3 }},\n\
                      {{ where = 'narrow = :narrow', per_day = 1, from = '12 hours', draws = 3 }}]\n\
             layout = [{{ name = 'a', rebuild = {{ at = '7 hours' }} }}, {{ name = 'b', cluster_by = '{}' }}, {{ name = 'c', cluster_by = '{}'{fields} }}]",
            updates.join(", "), deletes.join(", "), keys[0], keys[1],
        )
    }
}

proptest! {
    #![proptest_config(crate::seeded(12))]

    #[test]
    fn both_engines_live_the_same_life_as_the_reference(
        text in any_scenario(),
        (max_page_rows, budget_rows, packed_bytes) in (500u64..9000, prop_oneof![Just(1 << 30), 8000u64..20_000], 0u64..5000),
    ) {
        let scenario = scenario(&text);
        let outcome = |engine: &mut dyn Engine| {
            let (simulation, contents) = simulate_on(&scenario, engine);
            (format!("{:?}", simulation.histories), contents)
        };
        let expected = outcome(&mut Reference::new(setup(&scenario)));
        let setup = within(&scenario, budget_rows * scenario.format.bytes(), packed_bytes);
        for mut engine in both_engines(&Setup { max_page_rows, ..setup }) {
            prop_assert!(outcome(&mut *engine) == expected, "{}", engine.report());
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn layouts_hold_one_table_prune_safely_and_come_to_rest(text in any_scenario()) {
        let ((simulation, contents), scenario) = (on_cpu(&text), scenario(&text));
        let logical = |partitions: &Vec<Vec<Vec<i64>>>| {
            let mut rows = partitions.concat();
            rows.sort_by_key(|row| scenario.id_in(row));
            rows
        };
        let first = logical(&contents.layouts[0]);
        prop_assert!(first.windows(2).all(|pair| scenario.id_in(&pair[0]) < scenario.id_in(&pair[1])));
        prop_assert!(!scenario.spec.delete.is_empty() || first.len() as u64 == scenario.rows_loaded());
        for (history, partitions) in simulation.histories.iter().zip(&contents.layouts) {
            prop_assert!(partitions.iter().all(|rows| (1..=scenario.storage.capacity).contains(&(rows.len() as u64))));
            prop_assert!(logical(partitions) == first && !history.reached_level_cap);
            let found = &history.quantities;
            prop_assert!(found.usage.billed + found.owed.billed <= scenario.storage.bytes(found.rows_billable));
        }
        assert_nothing_is_missed(&scenario, &simulation, &contents);

        // A parameter comes from a live row, so a search for it finds that row.
        let draws = simulation.draws.iter().zip(&simulation.histories[2].scans);
        prop_assert!(draws.filter(|(draw, _)| draw.query == 2).all(|(_, scan)| (scan.partitions > 0) != first.is_empty()));

        let alone = scenario.clone().only(&["c".to_owned()]).unwrap();
        let (alone, _) = simulate_on(&alone, &mut *open(Device::Cpu, setup(&alone)));
        let [alone, among_others] = [&alone.histories[0], &simulation.histories[2]].map(|history| format!("{history:?}"));
        prop_assert!(alone == among_others);

        let mut cramped = open(Device::Cpu, within(&scenario, 2000 * scenario.format.bytes(), 1000));
        prop_assert!(simulate_on(&scenario, &mut *cramped).1 == contents);
    }
}
