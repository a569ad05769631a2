use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::engine::Setup;
use crate::engine::reference::{Reference, evaluate};
use crate::engine::tests::{COLUMNS, KEYS, both_engines, setup};
use crate::program::lanes::Plan;
use crate::results::Summary;
use crate::sql::{Compiler, Scope, parse};
use crate::time::{MINUTE, SECOND};
use crate::{Device, Options};

/// The ids in each partition of each layout.
#[derive(Default, PartialEq, Debug)]
struct Contents(Vec<Vec<Vec<i64>>>);

impl Observer for Contents {
    fn table_at_end(&mut self, _: &Layout, table: &Table, engine: &mut dyn Engine) -> Result<()> {
        let ids = |partition: &crate::table::Partition| {
            BTreeSet::from_iter(engine.row_ids(&partition.rows).unwrap()).into_iter().collect()
        };
        self.0.push(table.in_written_order().map(ids).collect());
        Ok(())
    }
}

fn scenario(text: &str) -> Scenario {
    Scenario::parse(&format!("start = 2027-01-31\n{text}\n{COLUMNS}"), "test", &[])
        .unwrap_or_else(|error| panic!("{error}"))
}

fn simulate_on(scenario: &Scenario, engine: &mut dyn Engine) -> (Simulation, Contents) {
    let mut contents = Contents::default();
    (simulate(scenario, engine, &Progress::default(), &mut contents).unwrap(), contents)
}

fn on_cpu(text: &str) -> (Simulation, Contents) {
    let scenario = scenario(text);
    simulate_on(&scenario, &mut *Device::Cpu.open(setup(&scenario)).unwrap())
}

fn summary(text: &str) -> Summary {
    crate::run(&scenario(text), &Options { device: Device::Cpu, ..Options::default() })
        .unwrap()
        .summary
}

prop_compose! {
    fn any_scenario()(
        keys in prop::collection::vec(prop::sample::select(KEYS), 3),
        (existing, sorted, writers) in (prop_oneof![Just(0), Just(1), 0..3000], any::<bool>(), 1..6),
        (rows, feed_writers) in (prop_oneof![Just(0), Just(1), 0..700], 1..12),
        (capacity, threshold, job_size) in (40..4800, 1..8, prop_oneof![Just(512), 3..20]),
        service in prop::sample::select(&["classic", "optima"][..]),
        rate in prop::sample::select(&["475 GB/h", "1 B/s"][..]),
    ) -> String {
        let sorted_by = if sorted { keys[0] } else { "" };
        format!(
            "end = '12 hours'\ntable = {{ row_bytes = 40, partition_size = {capacity}, service = '{service}' }}\n\
             existing = {{ rows = {existing}, covers = '1 month', sorted_by = '{sorted_by}', writers = {writers} }}\n\
             load = [{{ every = '1 hour', rows = {rows}, writers = {feed_writers}, arrival = 'shuffled' }}, {{ every = '150 minutes', total_rows = 3 }}]\n\
             policy = {{ depth_threshold = {threshold}, job_size = {job_size}, max_rate = '{rate}' }}\n\
             query = [{{ where = 'nullable < :nullable and tied = :tied', per_day = 1, draws = 20 }}]\n\
             layout = [{{ name = 'a', measure = '{}' }}, {{ name = 'b', cluster_by = '{}' }}, {{ name = 'c', cluster_by = '{}' }}]",
            keys[2], keys[0], keys[1],
        )
    }
}

proptest! {
    #![proptest_config(crate::seeded(16))]

    #[test]
    fn both_engines_live_the_same_life_as_the_reference(text in any_scenario(), max_page_rows in 1000u64..20_000) {
        let scenario = scenario(&text);
        let outcome = |engine: &mut dyn Engine| {
            let (simulation, contents) = simulate_on(&scenario, engine);
            (format!("{:?}", simulation.histories), contents)
        };
        let expected = outcome(&mut Reference::new(setup(&scenario)));
        for mut engine in both_engines(&Setup { max_page_rows, ..setup(&scenario) }) {
            prop_assert!(outcome(&mut *engine) == expected, "{}", engine.report());
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn every_layout_holds_every_row_once_and_comes_to_rest(text in any_scenario()) {
        let ((simulation, contents), scenario) = (on_cpu(&text), scenario(&text));
        for (history, partitions) in simulation.histories.iter().zip(contents.0) {
            prop_assert!(partitions.iter().all(|ids| (1..=scenario.storage.capacity).contains(&(ids.len() as u64))));
            let mut ids = partitions.concat();
            ids.sort_unstable();
            prop_assert!(ids.into_iter().eq(0..scenario.rows() as i64));
            prop_assert!(!history.reached_level_cap);
            prop_assert!(history.work.rows_billed + history.owed.rows_billed <= history.billable_rows);
        }
    }
}

/// Each filter, and whether bounds should be able to prune for it.
const FILTERS: &[(&str, &str, bool)] = &[
    ("narrow", "narrow = :narrow or narrow in (5, :narrow + 1)", true),
    ("narrow", "not (narrow / 7 between 1000 and :narrow)", true),
    ("narrow", "5 - narrow * -2 < :narrow and 1 = 1", true),
    ("narrow", "trunc(narrow, -4) = trunc(:narrow, -4)", true),
    ("narrow", "narrow % 1000 = 3", false),
    ("narrow", "narrow < 5 or hash(narrow) = hash(:narrow)", false),
    ("narrow", "narrow = skewed", false),
    ("skewed", "skewed <> 1", true),
    ("nullable", "nullable is null", true),
    ("nullable", "not (nullable >= :nullable)", true),
    ("nullable", "nullable is not null and not nullable in (1, null)", true),
    ("nullable", "coalesce(nullable, 0) = 0", false),
    ("tied", "tied like 'REG%' and tied > 'REG B'", true),
    ("tied", "tied not like 'R%'", true),
    ("tied", "upper(tied) = 'AIR' or tied ilike '%sea'", false),
    ("uuid", "uuid = :uuid", true),
    ("uuid", "uuid > :uuid and uuid <> :uuid", true),
    ("label", "left(label, 3) = 'C12' or label = :label", true),
    ("late", "late >= current_timestamp() - interval '3 day'", true),
    ("late", "datediff(day, late, current_date) < 9 and year(late) = 2027", true),
    ("late", "date_trunc(week, late) = date_trunc(week, :late)", true),
    ("late", "month(late) = 1", false),
];

#[test]
fn no_partition_with_a_match_is_pruned() {
    for &(key, filter, prunes) in FILTERS {
        let text = format!(
            "end = '0'\ntable = {{ row_bytes = 1, partition_size = 50 }}\n\
             existing = {{ rows = 3000, covers = '2 months', sorted_by = '{key}' }}\n\
             query = [{{ where = \"{filter}\", per_day = 1, draws = 25 }}]"
        );
        let (scenario, (simulation, contents)) = (scenario(&text), on_cpu(&text));
        let partitions = &contents.0[0];
        let columns =
            scenario.columns.iter().map(|(name, column)| (name.clone(), column.value.clone()));
        let (scope, mut program) =
            (Scope { columns: columns.collect(), ..Scope::default() }, (*scenario.program).clone());
        let (reference, plan) =
            (Reference::new(setup(&scenario)), Plan::new(&program, &[scenario.queries[0].scans]));
        let mut pruned = 0;
        for (draw, (scan, _)) in simulation.draws.iter().zip(&simulation.histories[0].scans) {
            // The SQL that is shown for a draw must stand on its own.
            let value = Compiler::new(&mut program, &scope, None)
                .compile(&parse(&draw.sql).unwrap())
                .unwrap();
            let mut scanned = 0;
            for ids in partitions {
                let mut alone = Table::new(&scenario, &scenario.layouts[0]);
                let record = reference.record(ids, &alone.measure);
                alone.add(
                    crate::engine::Piece {
                        rows: crate::engine::Rows::fresh(0..ids.len() as u64),
                        record,
                    },
                    0,
                    0,
                );
                let kept = alone.scan(&mut plan.evaluator(), draw.inputs).partitions;
                assert!(
                    kept == 1
                        || !evaluate(&program, &[value.word(), value.null], ids)
                            .contains(&vec![1, 0]),
                    "{}",
                    draw.sql
                );
                scanned += kept;
            }
            assert_eq!(scan.partitions, scanned);
            pruned += partitions.len() as u64 - scanned;
        }
        let warned = simulation.warnings.iter().any(|warning| warning.contains("cannot prune"));
        assert_eq!((pruned > 0, warned), (prunes, !prunes), "{filter}");
    }
}

#[test]
fn settled_partitions_are_invisible_and_small_constants_are_not() {
    let information = |rows: u64| {
        let text = format!(
            "end = '0'\ntable = {{ row_bytes = 1, partition_size = 100 }}\nexisting = {{ rows = {rows}, covers = '1 day', writers = 20 }}\npolicy.tick = '1 day'\nlayout = [{{ measure = 'same' }}]"
        );
        on_cpu(&text).0.histories.remove(0).timeline[0].clustering.unwrap()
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
    assert_eq!((information.average_depth, information.average_overlaps), (17.0, 16.0));
}

#[test]
fn small_partitions_are_packed_in_order_and_for_free() {
    let (simulation, contents) = on_cpu(
        "end = '7 hours'\ntable = { row_bytes = 1, partition_size = 100 }\nload = [{ every = '1 hour', rows = 90, writers = 3 }]\npolicy.tick = '2 hours'",
    );
    let sizes: Vec<usize> = contents.0[0].iter().map(Vec::len).collect();
    assert_eq!(sizes, [90, 90, 90, 90, 90, 90, 30, 30, 30]);
    assert_eq!(simulation.histories[0].work.rows_rewritten, 0);
}

#[test]
fn jobs_commit_at_the_rate_allowed_and_the_rest_is_owed() {
    // Four jobs of 1,000 rows, at a byte a row and a second.
    let text = |seconds: u32| {
        format!(
            "end = '{seconds} s'\ntable = {{ row_bytes = 1, partition_size = 100 }}\nexisting = {{ rows = 4000, covers = '1 day' }}\n\
         policy = {{ job_size = 10, max_rate = '1 B/s' }}\nlayout = [{{ cluster_by = 'narrow' }}]"
        )
    };
    let work = |seconds| {
        on_cpu(&text(seconds))
            .0
            .histories
            .iter()
            .map(|history| (history.work.rows_rewritten, history.owed.rows_rewritten))
            .next()
    };
    assert_eq!(
        [work(999), work(2000), work(4000)],
        [Some((0, 4000)), Some((2000, 2000)), Some((4000, 0))]
    );
}

#[test]
fn a_round_starts_on_the_next_tick() {
    let (simulation, _) = on_cpu(
        "end = '1 hour'\ntable = { row_bytes = 1, partition_size = 100 }\nload = [{ at = '90 s', rows = 800, covers = '1 day' }]\n\
         policy.max_rate = '80 B/s'\nlayout = [{ cluster_by = 'narrow' }]",
    );
    let timeline = &simulation.histories[0].timeline;
    let seen: Vec<_> = timeline
        .iter()
        .map(|at| (at.phase, at.time - timeline[0].time, at.clustering.unwrap().0))
        .collect();
    assert_eq!(seen[1..3], [(Phase::Before, 90 * SECOND, 8.0), (Phase::After, 3 * MINUTE, 1.0)]);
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
            layout.clustering_information.as_ref().unwrap().total_constant_partition_count,
        )
    });
    assert_eq!(seen.collect::<Vec<_>>(), [(0, 30), (3000, 0)]);
}

#[test]
fn credits_follow_the_rates() {
    let summary = summary(
        "end = '2 days'\ntable = { row_bytes = '1 GB', partition_size = '10 GB' }\n\
         existing = { rows = 1000, covers = '1 day', sorted_by = 'narrow', clustered = true }\n\
         load = [{ at = 'start', rows = 500, covers = '1 day' }]\npolicy = { max_rate = '1 PB/s', job_size = 5 }\n\
         warehouse = { size = 'X-Small', generation = 2 }\nquery = [{ per_day = 9, scan_rate = '1.5 TB/s' }]\n\
         layout = [{ name = 'a', cluster_by = 'narrow', service = 'classic' }, { name = 'b', cluster_by = 'narrow' }, { cluster_by = 'wide' }]",
    );
    let [classic, same_key, new_key] = &summary.layouts[..] else { panic!() };
    let close = |found: f64, expected: f64| {
        assert!((found - expected).abs() < 1e-9, "{found} is not {expected}")
    };
    assert!(classic.rows_rewritten > 500 && classic.optima_ceiling_credits.is_none());
    close(classic.credits.clustering, 20.0 * classic.rows_rewritten as f64 / 1000.0);
    close(classic.credits.loading, 3.4 * 0.5);
    close(classic.credits.queries, 18.0 * (1.0 + 1.0) / 3600.0 * 1.35);
    close(same_key.credits.clustering, 0.007 * 4.0 * 500.0);
    close(same_key.optima_ceiling_credits.unwrap(), 0.007 * 4.0 * 500.0);
    close(new_key.credits.clustering, 0.007 * 4.0 * 1500.0);
}

#[test]
fn draws_are_stratified_and_follow_the_datas_skew() {
    let (simulation, _) = on_cpu(
        "end = '1000 minutes'\ntable.row_bytes = 1\nexisting = { rows = 100000, covers = '1 day' }\n\
         query = [{ where = 'whale = :whale and nullable = :nullable', per_day = 1 }]",
    );
    let start = simulation.histories[0].timeline[0].time;
    assert!(simulation.draws.iter().map(|draw| (draw.time() - start) / MINUTE).eq(0..1000));
    assert!(simulation.draws.iter().all(|draw| !draw.sql.contains("NULL")));
    let whales = simulation.draws.iter().filter(|draw| draw.sql.starts_with("whale = 7 ")).count();
    assert!((950..990).contains(&whales), "{whales}");
}

#[test]
fn the_timeline_samples_at_most_250_loads() {
    let (simulation, _) = on_cpu(
        "end = '1001 minutes'\ntable.row_bytes = 1\nload = [{ every = '1 minute', rows = 1 }]",
    );
    assert_eq!(simulation.histories[0].timeline.len(), 2 + 2 * 250);
}
