//! Random scenarios, with every kind of statement and of layout.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::pruning::assert_nothing_is_missed;
use super::*;
use crate::engine::Setup;
use crate::engine::reference::Reference;
use crate::engine::tests::{KEYS, both_engines, within};

/// A scenario has some of these updates, and some of the deletes below.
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

/// The last layout has some of these fields. `A` and `B` stand for keys.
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
    /// The text of a scenario with three layouts, `a`, `b` and `c`, and three queries.
    pub fn any_scenario()(
        keys in prop::collection::vec(select(KEYS), 3),
        (existing, sorted, writers) in (prop_oneof![1 => 0..2, 3 => 0..3000], any::<bool>(), 1..6),
        (rows, feed_writers) in (prop_oneof![1 => 0..2, 2 => 0..500], 1..12),
        (size, threshold, job_size) in (40..4800, 1..8, prop_oneof![Just(512), 3..20]),
        (delay, gain, leftovers) in (0..100, select(&[1.25, 1.8, 3.0][..]), 0..4),
        (service, rate) in (select(&["classic", "optima"][..]), select(&["475 GB/h", "5 B/s"][..])),
        (updates, deletes, fields) in (subsequence(UPDATES, 0..=3), subsequence(DELETES, 0..=2), subsequence(FIELDS, 0..=4)),
    ) -> String {
        let sorted_by = if sorted { keys[0] } else { "" };
        let fields: String = fields.iter().map(|field| format!(", {field}")).collect();
        let fields = fields.replace("'A'", &format!("'{}'", keys[1]));
        let fields = fields.replace("'B'", &format!("'{}'", keys[2]));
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

/// Asserts that every layout ends with the same rows, each once, in partitions that fit. Gives how
/// many rows that is.
fn assert_one_table(plan: &Plan, contents: &Contents) -> usize {
    let in_id_order = |partitions: &[Vec<Row>]| {
        let mut rows = partitions.concat();
        rows.sort_by_key(|row| plan.id_in(row));
        rows
    };
    let first = in_id_order(&contents.layouts[0]);
    assert!(
        first
            .windows(2)
            .all(|pair| plan.id_in(&pair[0]) < plan.id_in(&pair[1]))
    );
    if plan.spec.delete.is_empty() {
        assert_eq!(first.len() as u64, plan.rows_loaded());
    }

    let fitting = 1..=plan.storage.capacity;
    for partitions in &contents.layouts {
        assert!(
            partitions
                .iter()
                .all(|rows| fitting.contains(&(rows.len() as u64)))
        );
        assert!(in_id_order(partitions) == first);
    }
    first.len()
}

/// Asserts that the service came to rest below its last level, and billed no more than it could.
fn assert_rests(plan: &Plan, history: &History) {
    assert_eq!(history.policy_warning, None);
    let found = &history.quantities;
    assert!(found.usage.billed + found.owed.billed <= plan.storage.bytes(found.rows_billable));
}

proptest! {
    #![proptest_config(crate::seeded(12))]

    #[test]
    fn both_engines_live_the_same_life_as_the_reference(
        text in any_scenario(),
        (max_page_rows, budget_rows, packed_bytes) in (500u64..9000, prop_oneof![Just(1 << 30), 8000u64..20_000], 0u64..5000),
    ) {
        let plan = scenario(&text);
        let outcome = |engine: &mut dyn Engine| {
            let (simulation, contents) = simulate_on(&plan, engine);
            (format!("{:?}", simulation.histories), contents)
        };
        let expected = outcome(&mut Reference::new(setup(&plan)));

        let setup = within(&plan, budget_rows * plan.format.bytes(), packed_bytes);
        for mut engine in both_engines(&Setup { max_page_rows, ..setup }) {
            prop_assert!(outcome(&mut *engine) == expected, "{}", engine.report());
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn layouts_hold_one_table_prune_safely_and_come_to_rest(text in any_scenario()) {
        let plan = scenario(&text);
        let (simulation, contents) = on_cpu(&text);
        let rows = assert_one_table(&plan, &contents);
        for history in &simulation.histories {
            assert_rests(&plan, history);
        }
        assert_nothing_is_missed(&plan, &simulation, &contents);

        // A parameter comes from a live row, so a search for it finds that row.
        let last = &simulation.histories[2];
        for (draw, scan) in simulation.draws.iter().zip(&last.scans) {
            if draw.query == 2 {
                prop_assert_eq!(scan.partitions > 0, rows > 0);
            }
        }

        // Neither the other layouts nor the memory budget makes any difference.
        let only_last = plan.clone().only(&["c".to_owned()]).unwrap();
        let (alone, _) = simulate_on(&only_last, &mut *open(Device::Cpu, setup(&only_last)));
        let is_same = format!("{:?}", alone.histories[0]) == format!("{last:?}");
        prop_assert!(is_same);

        let mut cramped = open(Device::Cpu, within(&plan, 2000 * plan.format.bytes(), 1000));
        let (_, cramped_contents) = simulate_on(&plan, &mut *cramped);
        prop_assert!(cramped_contents == contents);
    }
}
