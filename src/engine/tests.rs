//! Holds both engines to the reference. With no adapter, these fail rather than skip.

use std::ops::Range;

use proptest::prelude::*;

use super::reference::{Reference, evaluate};
use super::*;
use crate::Plan;
use crate::plan::Extent;
use crate::plan::Key;

pub const COLUMNS: &str = r#"
[columns]
narrow = "uniform(1, 1000000)"
wide = "random()"
skewed = "zipf(1.3, 100000)"
tied = "choice('AIR', 'RAIL', 'REG AIR', 'REG SEA')"
whale = "iff(chance(0.97), 7, random())"
few_wide = "choice(-9000000000000000000, 5, 6, 9000000000000000000)"
same = "42"
nullable = "iff(chance(0.3), null, normal(0, 50))"
never = "iff(chance(0), 1, null)"
uuid = "uuid_string()"
label = "'C' || uniform(1, 3000000) || '@x'"
mixed = "iff(chance(0.2), 'none', uuid)"
arrived = "event_time"
late = "dateadd(second, -exponential(3600), event_time)"
falling = "-seq8()"
ratio = "narrow / (skewed - 2)"
"#;

pub const KEYS: &[&str] = &[
    "narrow",
    "wide",
    "skewed",
    "tied",
    "whale",
    "few_wide, whale, wide",
    "same",
    "nullable, tied",
    "never, skewed",
    "uuid",
    "tied, label",
    "arrived",
    "tied, late",
    "month(late), falling",
    "ratio",
    "mixed",
];

pub fn setup(scenario: &Plan) -> Setup {
    within(scenario, 1 << 50, 0)
}

pub fn within(scenario: &Plan, resident_bytes: u64, packed_bytes: u64) -> Setup {
    let tiers = Tiers {
        resident_bytes,
        packed_bytes,
        folder: std::env::temp_dir(),
    };
    scenario.engine_setup(tiers, Progress::default())
}

pub fn open(device: Device, setup: Setup) -> Box<dyn Engine> {
    device.choose().unwrap().open(setup).unwrap()
}

pub fn both_engines(setup: &Setup) -> [Box<dyn Engine>; 2] {
    [Device::Cpu, Device::Gpu].map(|device| open(device, setup.clone()))
}

/// A table whose last 60,000 rows come in small loads, and the measure of a layout on `key`.
pub fn table(existing: u64, key: &str) -> (Plan, Key, Measure) {
    let text = format!(
        "start = 2027-01-25\nend = '10 days'\ntable = {{ row_bytes = 1, partition_size = '1 TB' }}\n\
         existing = {{ rows = {existing}, covers = '3 years' }}\n\
         load = [{{ every = '1 day', rows = 5000, arrival = 'shuffled' }}, {{ every = '1 hour', total_rows = 10000 }}]\n\
         layout = [{{ cluster_by = '{key}' }}]\n{COLUMNS}"
    );
    let scenario = Plan::parse(&text, "test", &[]).unwrap();
    let (key, mut measure) = (
        scenario.layouts[0].cluster_by.clone().unwrap(),
        scenario.schema.measure.clone(),
    );
    Extent::add(&mut measure, &key);
    (scenario, key, measure)
}

fn contents(engine: &mut dyn Engine, pieces: &[Piece]) -> Vec<(Vec<i64>, Record)> {
    let content = |piece: &Piece| {
        let mut ids = engine.fetch(&piece.rows).unwrap();
        ids.sort_unstable();
        (ids, piece.record.clone())
    };
    pieces.iter().map(content).collect()
}

/// Sorts fresh rows, then sorts those stored pieces again with more fresh rows.
fn two_rounds(
    engine: &mut dyn Engine,
    key: &Key,
    measure: &Measure,
    jobs: &[(Range<u64>, u64)],
) -> Vec<(Vec<i64>, Record)> {
    let ((last, first), how) = (
        jobs.split_last().unwrap(),
        Rewrite::sort(&key.order, measure),
    );
    let job =
        |(ids, capacity): &(Range<u64>, u64)| Job::stream(Rows::fresh(ids.clone()), *capacity);
    let pieces = write::rewrite(engine, first.iter().map(job).collect(), how)
        .unwrap()
        .concat();
    let mut found = contents(engine, &pieces);
    let mut rows = Rows::fresh(last.0.clone());
    pieces.into_iter().for_each(|piece| rows.append(piece.rows));
    let pieces = write::rewrite(engine, vec![Job::stream(rows, last.1)], how)
        .unwrap()
        .concat();
    found.extend(contents(engine, &pieces));
    let fresh = jobs.iter().map(|(ids, _)| Rows::fresh(ids.clone()));
    let sets: Vec<Rows> = fresh
        .chain([pieces.into_iter().map(|piece| piece.rows).collect()])
        .collect();
    found.extend(
        engine
            .measure(&sets, measure, &[])
            .unwrap()
            .into_iter()
            .map(|record| (vec![], record)),
    );
    found
}

fn assert_engines_match(
    setup: &Setup,
    key: &Key,
    measure: &Measure,
    jobs: &[(Range<u64>, u64)],
) -> [EngineReport; 2] {
    let expected = two_rounds(&mut Reference::new(setup.clone()), key, measure, jobs);
    both_engines(setup).map(|mut engine| {
        let found = two_rounds(&mut *engine, key, measure, jobs);
        let wrong = found
            .iter()
            .zip(&expected)
            .position(|(found, expected)| found != expected);
        assert_eq!(
            (wrong, found.len()),
            (None, expected.len()),
            "{} on {}",
            engine.report(),
            key.sql
        );
        engine.report()
    })
}

/// Consecutive jobs from `first` on, from their sizes and capacities.
fn jobs_from(mut first: u64, jobs: &[(u64, u64)]) -> Vec<(Range<u64>, u64)> {
    let place = |&(rows, capacity): &(u64, u64)| {
        first += rows;
        (first - rows..first, capacity)
    };
    jobs.iter().map(place).collect()
}

#[test]
fn every_kind_of_key_sorts_just_past_each_size_cliff() {
    let sizes = [
        (1, 1),
        (2, 1),
        (256, 7),
        (257, 1),
        (1025, 1024),
        (8193, 90),
        (16385, 16385),
        (33_000, 700),
    ];
    for key in KEYS {
        let (scenario, key, measure) = table(0, key);
        assert_engines_match(&setup(&scenario), &key, &measure, &jobs_from(0, &sizes));
    }
}

#[test]
fn ids_past_32_bits_sort_and_keep_their_values() {
    for (existing, key) in [
        ((1 << 32) - 60_000, "uuid"),
        ((1 << 32) - 5000, "tied, late"),
        ((1 << 32) - 5000, "tied"),
        (9_999_999_000_000, "skewed, arrived"),
        (9_999_999_000_000, "same"),
    ] {
        let (scenario, key, measure) = table(existing, key);
        let jobs = jobs_from(existing - 20_000, &[(300, 11), (40_000, 900), (9000, 2500)]);
        assert_engines_match(&setup(&scenario), &key, &measure, &jobs);
    }
}

#[test]
fn partitions_of_millions_of_rows_are_right() {
    let (scenario, key, measure) = table(4_500_000, "skewed");
    assert_engines_match(
        &setup(&scenario),
        &key,
        &measure,
        &[(0..4_400_000, 2_200_000)],
    );
}

#[test]
fn rows_are_the_same_from_ram_and_from_disk() {
    for (existing, packed_bytes, reaches_disk) in
        [(0, 1 << 30, false), (0, 20_000, true), (1 << 33, 0, true)]
    {
        let (scenario, key, measure) = table(existing, "tied, late");
        let (setup, jobs) = (
            within(&scenario, 100_000, packed_bytes),
            jobs_from(existing, &[(9000, 300); 5]),
        );
        for report in assert_engines_match(&setup, &key, &measure, &jobs) {
            assert!(
                report.spilled_rows > 0 && (report.disk_bytes > 0) == reaches_disk,
                "{report:?}"
            );
        }
    }
}

#[test]
fn a_spill_file_that_cannot_be_written_is_an_error() {
    let (scenario, key, measure) = table(0, "narrow");
    let mut setup = within(&scenario, 40_000, 0);
    setup.tiers.folder.push("no such folder");
    let jobs = (0..30).map(|job| Job::stream(Rows::fresh(job * 2000..(job + 1) * 2000), 100));
    let failed =
        open(Device::Cpu, setup).rewrite(jobs.collect(), Rewrite::sort(&key.order, &measure));
    assert!(matches!(failed, Err(crate::Error::Spill { .. })));
}

#[test]
fn more_cuts_than_bins_are_right() {
    let (scenario, key, measure) = table(200_000, "whale, narrow");
    assert_engines_match(&setup(&scenario), &key, &measure, &[(0..200_000, 2)]);
}

proptest! {
    #![proptest_config(crate::seeded(20))]

    #[test]
    fn tiny_pages_and_dispatches_change_nothing(
        key in prop::sample::select(KEYS),
        jobs in prop::collection::vec((1u64..5000, 1u64..1500), 1..5),
        max_page_rows in 200u64..3000,
        max_workgroups in 2u32..9,
    ) {
        let (scenario, key, measure) = table(3000, key);
        let setup = Setup { max_page_rows, max_workgroups, ..setup(&scenario) };
        assert_engines_match(&setup, &key, &measure, &jobs_from(0, &jobs));
    }

    #[test]
    fn the_sweep_matches_counting(
        ranges in prop::collection::vec((0i64..3000, 0i64..3000, 0..12), 0..2500),
        max_page_rows in 500u64..5000,
    ) {
        let mut coverage = crate::table::Coverage::default();
        for (owner, &(least, width, shift)) in ranges.iter().enumerate() {
            coverage.add((owner, 1), (&[least], &[least + (width >> shift)]));
        }
        let intervals = coverage.ranked();
let tables = [&[[0, 2], [1, 3]], &intervals[..], &[], &intervals[..]];
        let setup = Setup { max_page_rows, max_workgroups: 5, ..setup(&table(0, "same").0) };
        let expected = Reference::new(setup.clone()).sweep(&tables).unwrap();
        for mut engine in both_engines(&setup) {
            prop_assert_eq!(&engine.sweep(&tables).unwrap(), &expected);
        }
    }

    #[test]
    fn a_sorted_write_follows_the_model(
        key in prop::sample::select(KEYS),
        (rows, writers, capacity) in (1u64..4000, 1u64..40, 1u64..600),
    ) {
        let (scenario, key, measure) = table(rows, key);
        let ids: Vec<i64> = (0..rows as i64).collect();
        let mut ordered: Vec<_> = evaluate(&scenario.program, &key.order, &ids).into_iter().zip(ids).collect();
        ordered.sort();
        let ids: Vec<i64> = ordered.iter().map(|&(_, id)| id).collect();
        let keys: Vec<&[i64]> = ordered.iter().map(|(order, _)| &order[..order.len() - 1]).collect();
        let boundary = |writer: u64| {
            let rank = (writer * rows / writers) as usize;
            (rank..keys.len()).find(|&at| at == 0 || keys[at - 1] != keys[at]).unwrap_or(keys.len())
        };
        let (reference, mut expected) = (Reference::new(setup(&scenario)), Vec::new());
        for stream in (0..writers).map(|writer| &ids[boundary(writer)..boundary(writer + 1)]) {
            let count = stream.len().div_ceil(capacity as usize);
            for at in 0..count {
                let mut ids = stream[at * stream.len() / count..(at + 1) * stream.len() / count].to_vec();
                ids.sort_unstable();
                expected.push((ids.clone(), reference.record(&ids.iter().map(|&id| vec![id]).collect::<Vec<_>>(), &measure, &[])));
            }
        }
        for mut engine in both_engines(&Setup { max_page_rows: 2500, ..setup(&scenario) }) {
            let pieces = write::sorted(&mut *engine, vec![(Rows::fresh(0..rows), writers)], capacity, Rewrite::sort(&key.order, &measure));
            prop_assert!(contents(&mut *engine, &pieces.unwrap().concat()) == expected, "{}", engine.report());
        }
    }

    #[test]
    fn an_unsorted_write_is_counted_right((rows, writers, capacity) in (0u64..500, 1u64..40, 1u64..60)) {
        let partitions: Vec<Range<u64>> = write::unsorted(7..7 + rows, writers, capacity).collect();
        prop_assert_eq!(partitions.len() as u64, write::unsorted_count(rows, writers, capacity));
        prop_assert!(partitions.iter().all(|ids| (1..=capacity).contains(&(ids.end - ids.start))));
        prop_assert!(partitions.into_iter().flatten().eq(7..7 + rows));
    }
}

#[test]
fn a_round_of_several_batches_is_one_read_back() {
    let (scenario, key, measure) = table(2_000_000, "tied, late");
    let mut gpu = open(
        Device::Gpu,
        Setup {
            max_page_rows: 1_000_000,
            ..setup(&scenario)
        },
    );
    let jobs =
        (0..20).map(|job| Job::stream(Rows::fresh(job * 100_000..(job + 1) * 100_000), 2000));
    gpu.rewrite(jobs.collect(), Rewrite::sort(&key.order, &measure))
        .unwrap();
    // For each of two batches: a gather, five levels of four stages, and a measure.
    assert_eq!(
        (gpu.report().read_backs, gpu.report().dispatches),
        (1, 2 * 22)
    );
}

#[test]
fn the_largest_recluster_job_keeps_to_its_bytes_a_row() {
    // Two keys miss the budget of 32. A power law's commonest values get too few bins for so many cuts,
    // and numbers written without padding crowd into a few stretches of their codes.
    for (key, most) in [
        ("narrow", 32.0),
        ("tied", 32.0),
        ("arrived", 32.0),
        ("skewed", 35.0),
        ("label", 36.0),
    ] {
        let (scenario, key, measure) = table(2_048_000, key);
        let (mut gpu, how) = (
            open(Device::Gpu, setup(&scenario)),
            Rewrite::sort(&key.order, &measure),
        );
        let job = |rows| vec![Job::stream(rows, 4000)];
        let stored = gpu
            .rewrite(vec![Job::stream(Rows::fresh(0..2_048_000), u64::MAX)], how)
            .unwrap();
        let before = gpu.report().bytes_moved;
        gpu.rewrite(job(stored[0].rows.clone()), how).unwrap();
        let each = (gpu.report().bytes_moved - before) as f64 / 2_048_000.0;
        assert!((28.0..=most).contains(&each), "{each} for {}", key.sql);
    }
}
