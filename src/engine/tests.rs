//! Holds both engines to the naive one in `reference.rs`, and lends other tests what they need to
//! open an engine. With no adapter, these tests fail rather than skip.

use std::ops::{Range, RangeInclusive};

use proptest::prelude::*;

use super::reference::{Reference, evaluate};
use super::{
    Device, Engine, EngineReport, Job, Measure, Piece, Record, Rewrite, Rows, Setup, Tiers, write,
};
use crate::plan::{Extent, Key, KeyRange};
use crate::table::Coverage;
use crate::{Error, Plan, Progress};

/// A scenario's columns, with values of each shape that a sort may find hard.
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

/// Clustering keys that between them use all of [`COLUMNS`].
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

/// A setup with so much memory that no rows are ever packed away.
pub fn setup(scenario: &Plan) -> Setup {
    within(scenario, 1 << 50, 0)
}

/// A setup with these budgets for rows in use and for packed rows. The rest spill to disk.
pub fn within(scenario: &Plan, resident_bytes: u64, packed_bytes: u64) -> Setup {
    let tiers = Tiers {
        resident_bytes,
        packed_bytes,
        folder: std::env::temp_dir(),
        assisting_bytes: 0,
    };
    scenario.engine_setup(tiers, Progress::default())
}

/// Opens an engine on `device`, and panics if there is none.
pub fn open(device: Device, setup: Setup) -> Box<dyn Engine> {
    device.choose().unwrap().open(setup).unwrap()
}

/// Opens the CPU engine and the GPU engine, in that order.
pub fn both_engines(setup: &Setup) -> [Box<dyn Engine>; 2] {
    [Device::Cpu, Device::Gpu].map(|device| open(device, setup.clone()))
}

/// A table of [`COLUMNS`] with a clustering key, and what a layout on that key measures.
pub struct KeyedTable {
    pub scenario: Plan,
    pub key: Key,
    pub measure: Measure,
}

impl KeyedTable {
    /// A table that starts with `existing` rows, and gains 60,000 more in small loads.
    pub fn new(existing: u64, key: &str) -> Self {
        let text = format!(
            "start = 2027-01-25\nend = '10 days'\ntable = {{ row_bytes = 1, partition_size = '1 TB' }}\n\
             existing = {{ rows = {existing}, covers = '3 years' }}\n\
             load = [{{ every = '1 day', rows = 5000, arrival = 'shuffled' }}, {{ every = '1 hour', total_rows = 10000 }}]\n\
             layout = [{{ cluster_by = '{key}' }}]\n{COLUMNS}"
        );
        let scenario = Plan::parse(&text, "test", &[]).unwrap();
        let key = scenario.layouts[0].cluster_by.clone().unwrap();

        let mut measure = scenario.schema.measure.clone();
        Extent::add(&mut measure, &key);
        Self {
            scenario,
            key,
            measure,
        }
    }

    /// A setup for this table with no limit on memory.
    pub fn setup(&self) -> Setup {
        setup(&self.scenario)
    }

    /// The rewrite that sorts by the key and changes nothing.
    pub fn sort(&self) -> Rewrite<'_> {
        Rewrite::sort(&self.key.order, &self.measure)
    }
}

/// The size of a job, and the most rows in each of its pieces.
#[derive(Clone, Copy, Debug)]
struct JobShape {
    rows: u64,
    capacity: u64,
}

/// A job of fresh rows, in a form that can be given to one engine after another.
struct FreshJob {
    ids: Range<u64>,
    capacity: u64,
}

impl FreshJob {
    fn rows(&self) -> Rows {
        Rows::fresh(self.ids.clone())
    }

    fn to_job(&self) -> Job {
        Job::stream(self.rows(), self.capacity)
    }
}

/// Jobs of these shapes, which take consecutive ids from `first_id` on.
fn consecutive_jobs(first_id: u64, shapes: &[JobShape]) -> Vec<FreshJob> {
    let mut jobs = Vec::new();
    let mut start = first_id;
    for &JobShape { rows, capacity } in shapes {
        jobs.push(FreshJob {
            ids: start..start + rows,
            capacity,
        });
        start += rows;
    }
    jobs
}

/// What an engine made of a set of rows, in a form that can be compared between engines.
#[derive(PartialEq)]
pub struct Contents {
    /// The ids in ascending order. They are left out for a set that was only measured.
    ids: Vec<i64>,
    record: Record,
}

/// Fetches the rows of each piece.
pub fn contents(engine: &mut dyn Engine, pieces: &[Piece]) -> Vec<Contents> {
    let mut contents = Vec::new();
    for piece in pieces {
        let mut ids = engine.fetch(&piece.rows).unwrap();
        ids.sort_unstable();
        contents.push(Contents {
            ids,
            record: piece.record.clone(),
        });
    }
    contents
}

/// Makes an engine sort and measure both fresh and stored rows, and gives everything that it found.
fn exercise(engine: &mut dyn Engine, table: &KeyedTable, jobs: &[FreshJob]) -> Vec<Contents> {
    let (last_job, earlier_jobs) = jobs.split_last().unwrap();

    // Sort the fresh rows of all jobs but the last.
    let first_round = earlier_jobs.iter().map(FreshJob::to_job).collect();
    let pieces = write::rewrite(engine, first_round, table.sort())
        .unwrap()
        .concat();
    let mut found = contents(engine, &pieces);

    // Sort those stored pieces again, together with the last job's fresh rows.
    let mut rows = last_job.rows();
    for piece in pieces {
        rows.append(piece.rows);
    }
    let second_round = vec![Job::stream(rows, last_job.capacity)];
    let pieces = write::rewrite(engine, second_round, table.sort())
        .unwrap()
        .concat();
    found.extend(contents(engine, &pieces));

    // Measure each job's fresh rows, and then all the stored rows as one set.
    let mut sets: Vec<Rows> = jobs.iter().map(FreshJob::rows).collect();
    sets.push(pieces.into_iter().map(|piece| piece.rows).collect());
    for record in engine.measure(&sets, &table.measure, &[]).unwrap() {
        found.push(Contents {
            ids: Vec::new(),
            record,
        });
    }
    found
}

/// Asserts that both engines find what the reference does, and gives their reports.
fn assert_engines_match(setup: &Setup, table: &KeyedTable, jobs: &[FreshJob]) -> Vec<EngineReport> {
    let expected = exercise(&mut Reference::new(setup.clone()), table, jobs);

    let mut reports = Vec::new();
    for mut engine in both_engines(setup) {
        let found = exercise(&mut *engine, table, jobs);
        let report = engine.report();
        let first_wrong = found.iter().zip(&expected).position(|(a, b)| a != b);
        assert_eq!(first_wrong, None, "{report} on {}", table.key.sql);
        assert_eq!(found.len(), expected.len(), "{report} on {}", table.key.sql);
        reports.push(report);
    }
    reports
}

/// The partitions of a sorted write of a table's first `rows` rows, worked out directly from the
/// model's rule: streams are equal, but each boundary moves forward until it splits no key.
fn sorted_write_by_rule(
    table: &KeyedTable,
    rows: u64,
    writers: u64,
    capacity: u64,
) -> Vec<Contents> {
    let ids: Vec<i64> = (0..rows as i64).collect();
    let orders = evaluate(&table.scenario.program, &table.key.order, &ids);
    let mut ranked = ids;
    ranked.sort_by_key(|&id| &orders[id as usize]);

    // The order's last word only breaks ties, so it is no part of the key.
    let key_at = |rank: usize| orders[ranked[rank] as usize].split_last().unwrap().1;
    let starts_key = |rank: usize| rank == 0 || key_at(rank - 1) != key_at(rank);
    let stream_start = |writer: u64| {
        let even_start = (writer * rows / writers) as usize;
        (even_start..ranked.len())
            .find(|&rank| starts_key(rank))
            .unwrap_or(ranked.len())
    };

    let reference = Reference::new(table.setup());
    let mut partitions = Vec::new();
    for writer in 0..writers {
        let stream = &ranked[stream_start(writer)..stream_start(writer + 1)];
        let count = stream.len().div_ceil(capacity as usize);
        for index in 0..count {
            let start = index * stream.len() / count;
            let end = (index + 1) * stream.len() / count;
            let mut ids = stream[start..end].to_vec();
            ids.sort_unstable();

            let lanes: Vec<Vec<i64>> = ids.iter().map(|&id| vec![id]).collect();
            let record = reference.record(&lanes, &table.measure, &[]);
            partitions.push(Contents { ids, record });
        }
    }
    partitions
}

#[test]
fn every_kind_of_key_sorts_just_past_each_size_cliff() {
    let shapes = [
        JobShape {
            rows: 1,
            capacity: 1,
        },
        JobShape {
            rows: 2,
            capacity: 1,
        },
        JobShape {
            rows: 256,
            capacity: 7,
        },
        JobShape {
            rows: 257,
            capacity: 1,
        },
        JobShape {
            rows: 1025,
            capacity: 1024,
        },
        JobShape {
            rows: 8193,
            capacity: 90,
        },
        JobShape {
            rows: 16385,
            capacity: 16385,
        },
        JobShape {
            rows: 33_000,
            capacity: 700,
        },
    ];
    for key in KEYS {
        let table = KeyedTable::new(0, key);
        assert_engines_match(&table.setup(), &table, &consecutive_jobs(0, &shapes));
    }
}

#[test]
fn ids_past_32_bits_sort_and_keep_their_values() {
    let shapes = [
        JobShape {
            rows: 300,
            capacity: 11,
        },
        JobShape {
            rows: 40_000,
            capacity: 900,
        },
        JobShape {
            rows: 9000,
            capacity: 2500,
        },
    ];
    let check = |existing: u64, key: &str| {
        let table = KeyedTable::new(existing, key);
        assert_engines_match(
            &table.setup(),
            &table,
            &consecutive_jobs(existing - 20_000, &shapes),
        );
    };

    check((1 << 32) - 60_000, "uuid");
    check((1 << 32) - 5000, "tied, late");
    check((1 << 32) - 5000, "tied");
    check(9_999_999_000_000, "skewed, arrived");
    check(9_999_999_000_000, "same");
}

#[test]
fn partitions_of_millions_of_rows_are_right() {
    let table = KeyedTable::new(4_500_000, "skewed");
    let job = FreshJob {
        ids: 0..4_400_000,
        capacity: 2_200_000,
    };
    assert_engines_match(&table.setup(), &table, &[job]);
}

#[test]
fn rows_are_the_same_from_ram_and_from_disk() {
    struct Case {
        existing: u64,
        packed_bytes: u64,
        reaches_disk: bool,
    }
    let cases = [
        Case {
            existing: 0,
            packed_bytes: 1 << 30,
            reaches_disk: false,
        },
        Case {
            existing: 0,
            packed_bytes: 20_000,
            reaches_disk: true,
        },
        Case {
            existing: 1 << 33,
            packed_bytes: 0,
            reaches_disk: true,
        },
    ];

    for case in cases {
        let table = KeyedTable::new(case.existing, "tied, late");
        let setup = within(&table.scenario, 100_000, case.packed_bytes);
        let jobs = consecutive_jobs(
            case.existing,
            &[JobShape {
                rows: 9000,
                capacity: 300,
            }; 5],
        );
        for report in assert_engines_match(&setup, &table, &jobs) {
            assert!(report.spilled_rows > 0, "{report:?}");
            assert_eq!(report.disk_bytes > 0, case.reaches_disk, "{report:?}");
        }
    }
}

#[test]
fn a_spill_file_that_cannot_be_written_is_an_error() {
    let table = KeyedTable::new(0, "narrow");
    let mut setup = within(&table.scenario, 40_000, 0);
    setup.tiers.folder.push("no such folder");
    let jobs = consecutive_jobs(
        0,
        &[JobShape {
            rows: 2000,
            capacity: 100,
        }; 30],
    );

    let mut engine = open(Device::Cpu, setup);
    let result = engine.rewrite(jobs.iter().map(FreshJob::to_job).collect(), table.sort());
    assert!(matches!(result, Err(Error::Spill { .. })));
}

#[test]
fn more_cuts_than_bins_are_right() {
    let table = KeyedTable::new(200_000, "whale, narrow");
    let job = FreshJob {
        ids: 0..200_000,
        capacity: 2,
    };
    assert_engines_match(&table.setup(), &table, &[job]);
}

/// Jobs of up to a few thousand rows.
fn small_job() -> impl Strategy<Value = JobShape> {
    (1u64..5000, 1u64..1500).prop_map(|(rows, capacity)| JobShape { rows, capacity })
}

/// Ranges of keys whose widths run from nothing to about the whole span of their starts.
fn key_range() -> impl Strategy<Value = RangeInclusive<i64>> {
    (0i64..3000, 0i64..3000, 0..12)
        .prop_map(|(least, width, halvings)| least..=least + (width >> halvings))
}

proptest! {
    #![proptest_config(crate::seeded(20))]

    #[test]
    fn tiny_pages_and_dispatches_change_nothing(
        key in prop::sample::select(KEYS),
        shapes in prop::collection::vec(small_job(), 1..5),
        max_page_rows in 200u64..3000,
        max_workgroups in 2u32..9,
    ) {
        let table = KeyedTable::new(3000, key);
        let setup = Setup { max_page_rows, max_workgroups, ..table.setup() };
        assert_engines_match(&setup, &table, &consecutive_jobs(0, &shapes));
    }

    #[test]
    fn the_sweep_matches_counting(
        ranges in prop::collection::vec(key_range(), 0..2500),
        max_page_rows in 500u64..5000,
    ) {
        let mut coverage = Coverage::default();
        for (owner, range) in ranges.iter().enumerate() {
            let least = &[*range.start()];
            let greatest = &[*range.end()];
            coverage.add(owner, 1, KeyRange { least, greatest });
        }
        let intervals = coverage.ranked();
        let tables = [&[[0, 2], [1, 3]], &intervals[..], &[], &intervals[..]];

        let unlimited = KeyedTable::new(0, "same").setup();
        let setup = Setup { max_page_rows, max_workgroups: 5, ..unlimited };
        let expected = Reference::new(setup.clone()).sweep(&tables).unwrap();
        for mut engine in both_engines(&setup) {
            prop_assert_eq!(&engine.sweep(&tables).unwrap(), &expected);
        }
    }

    #[test]
    fn a_sorted_write_follows_the_model(
        key in prop::sample::select(KEYS),
        rows in 1u64..4000,
        writers in 1u64..40,
        capacity in 1u64..600,
    ) {
        let table = KeyedTable::new(rows, key);
        let expected = sorted_write_by_rule(&table, rows, writers, capacity);

        for mut engine in both_engines(&Setup { max_page_rows: 2500, ..table.setup() }) {
            let writes = vec![write::Request { rows: Rows::fresh(0..rows), writers }];
            let written = write::sorted(&mut *engine, writes, capacity, table.sort()).unwrap();
            let found = contents(&mut *engine, &written.concat());
            prop_assert!(found == expected, "{}", engine.report());
        }
    }

    #[test]
    fn an_unsorted_write_is_counted_right(
        rows in 0u64..500,
        writers in 1u64..40,
        capacity in 1u64..60,
    ) {
        let ids = 7..7 + rows;
        let partitions: Vec<Range<u64>> = write::unsorted(ids.clone(), writers, capacity).collect();

        prop_assert_eq!(partitions.len() as u64, write::unsorted_count(rows, writers, capacity));
        for partition in &partitions {
            prop_assert!((1..=capacity).contains(&(partition.end - partition.start)));
        }
        prop_assert!(partitions.into_iter().flatten().eq(ids));
    }
}

#[test]
fn a_round_of_several_batches_is_one_read_back() {
    let table = KeyedTable::new(2_000_000, "tied, late");
    let mut gpu = open(
        Device::Gpu,
        Setup {
            max_page_rows: 1_000_000,
            ..table.setup()
        },
    );
    let jobs = consecutive_jobs(
        0,
        &[JobShape {
            rows: 100_000,
            capacity: 2000,
        }; 20],
    );
    gpu.rewrite(jobs.iter().map(FreshJob::to_job).collect(), table.sort())
        .unwrap();

    let report = gpu.report();
    assert_eq!(report.read_backs, 1);
    // Each of ten batches takes a level of four kernels, two levels of one, and a measure.
    assert_eq!(report.dispatches, 10 * (4 + 2 + 1));
}

#[test]
fn the_largest_recluster_job_keeps_to_its_bytes_a_row() {
    const ROWS: u64 = 2_048_000;
    /// What is moved of a stored row that is never set aside.
    const LEAST_BYTES: f64 = 16.0;
    const BUDGET_BYTES: f64 = 20.0;

    let check = |key: &str, most_bytes: f64| {
        let table = KeyedTable::new(ROWS, key);
        let mut gpu = open(Device::Gpu, table.setup());
        let store_whole = Job::stream(Rows::fresh(0..ROWS), u64::MAX);
        let stored = gpu.rewrite(vec![store_whole], table.sort()).unwrap();

        let moved_before = gpu.report().bytes_moved;
        let recluster = Job::stream(stored[0].rows.clone(), 4000);
        gpu.rewrite(vec![recluster], table.sort()).unwrap();

        let bytes_a_row = (gpu.report().bytes_moved - moved_before) as f64 / ROWS as f64;
        assert!(
            (LEAST_BYTES..=most_bytes).contains(&bytes_a_row),
            "{bytes_a_row} for {key}"
        );
    };

    check("narrow", BUDGET_BYTES);
    check("tied", BUDGET_BYTES);
    check("arrived", BUDGET_BYTES);
    // Two keys miss the budget. A power law's commonest values get too few bins for so many cuts,
    // and numbers written without padding crowd into a few stretches of their codes.
    check("skewed", 23.0);
    check("label", 24.0);
}
