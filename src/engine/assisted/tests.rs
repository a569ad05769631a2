//! Holds an engine whose rows are split between the CPU and a card to the CPU alone.

use proptest::prelude::*;

use super::*;
use crate::engine::device::allotted_adapters;
use crate::engine::tests::{KeyedTable, contents, within};

const JOB_ROWS: u64 = 5000;
const CAPACITY: u64 = 700;

fn open_card(setup: &Setup) -> CardEngine {
    let gpu = Gpu::new(&allotted_adapters()[0], setup.clone()).unwrap();
    Pager::new(gpu, setup)
}

fn with_card(setup: Setup, card: CardEngine) -> Assisted {
    let mut engine = Assisted::new(setup, Box::new(|| Ok(None)));
    engine.card = Card::Open(Box::new(card));
    engine
}

/// The rows of a round: some fresh ones, and every other piece that has been written so far.
fn rows_for(round: usize, pieces: &mut Vec<Piece>) -> Rows {
    let first_id = round as u64 * JOB_ROWS;
    let mut rows = Rows::fresh(first_id..first_id + JOB_ROWS);
    for (index, piece) in std::mem::take(pieces).into_iter().enumerate() {
        if index % 2 == 0 {
            rows.append(piece.rows);
        } else {
            pieces.push(piece);
        }
    }
    rows
}

proptest! {
    #![proptest_config(crate::seeded(8))]

    #[test]
    fn where_each_round_runs_changes_nothing(
        sides in prop::collection::vec(any::<bool>(), 2..8),
        card_bytes in prop::sample::select(&[60_000, 1 << 30][..]),
    ) {
        let table = KeyedTable::new(0, "tied, late");
        let mut cpu = cpu::open(table.setup());
        let card = open_card(&within(&table.scenario, card_bytes, 0));
        let mut both = with_card(table.setup(), card);

        let mut expected = Vec::new();
        let mut found = Vec::new();
        for (round, on_card) in sides.into_iter().enumerate() {
            let job = Job::stream(rows_for(round, &mut expected), CAPACITY);
            expected.extend(cpu.rewrite(vec![job], table.sort()).unwrap());
            let job = Job::stream(rows_for(round, &mut found), CAPACITY);
            found.extend(both.rewrite_on(on_card, vec![job], table.sort()).unwrap());
        }
        let expected_contents = contents(&mut *cpu, &expected);
        prop_assert!(contents(&mut both, &found) == expected_contents);

        // One set of all the rows lies on both sides.
        let all = |pieces: &[Piece]| pieces.iter().map(|piece| piece.rows.clone()).collect();
        let found_rows: Rows = all(&found);
        prop_assert_eq!(
            both.measure(std::slice::from_ref(&found_rows), &table.measure, &[]).unwrap(),
            cpu.measure(&[all(&expected)], &table.measure, &[]).unwrap()
        );

        // A checkpoint of them can be taken up by the CPU alone.
        let packed = both.export(found_rows.spans()).unwrap();
        let sizes: Vec<u64> = found_rows.spans().iter().map(Span::len).collect();
        let restored = cpu.import(&sizes, packed).unwrap();
        let mut ids = cpu.fetch(&restored.into_iter().collect()).unwrap();
        ids.sort_unstable();
        prop_assert!(ids.into_iter().eq(0..found_rows.count() as i64));
    }
}

/// An engine whose CPU seems so slow that any batch is large.
fn eager_for_card(mut engine: Assisted) -> Assisted {
    engine.account.add_cpu_work(Work::Rewrite, 1 << 30, 1e9);
    engine
}

#[test]
fn a_large_batch_goes_to_the_card_and_a_small_one_does_not() {
    let table = KeyedTable::new(0, "narrow");
    let job = || vec![Job::stream(Rows::fresh(0..JOB_ROWS), CAPACITY)];
    let mut engine = with_card(table.setup(), open_card(&table.setup()));
    engine.rewrite(job(), table.sort()).unwrap();
    assert_eq!(engine.report().engine, "cpu");

    let mut engine = eager_for_card(engine);
    engine.rewrite(job(), table.sort()).unwrap();
    let report = engine.report();
    assert_eq!(report.engine, "gpu");
    assert_eq!(report.rows_sorted, 2 * JOB_ROWS);
    assert_eq!(report.share_left_to_cpu, 0.5);
}

#[test]
fn the_cpu_takes_over_from_a_card_that_fails() {
    let table = KeyedTable::new(0, "narrow");
    let job = || vec![Job::stream(Rows::fresh(0..JOB_ROWS), CAPACITY)];
    let mut cpu = cpu::open(table.setup());
    let expected = cpu.rewrite(job(), table.sort()).unwrap();

    let setup = table.setup();
    let gpu = Gpu::new(&allotted_adapters()[0], setup.clone()).unwrap();
    gpu.device().destroy();
    let mut engine = eager_for_card(with_card(setup.clone(), Pager::new(gpu, &setup)));
    let found = engine.rewrite(job(), table.sort()).unwrap();

    assert!(contents(&mut engine, &found) == contents(&mut *cpu, &expected));
    let notes = setup.progress.take_notes();
    assert_eq!(
        notes,
        ["The CPU goes on alone, because the GPU failed: the device was lost."]
    );
}

#[test]
fn a_card_that_fails_but_is_not_lost_gives_back_its_rows() {
    let table = KeyedTable::new(0, "narrow");
    let setup = table.setup();
    let card = open_card(&setup);
    let device = card.backend().device();
    let mut engine = eager_for_card(with_card(setup.clone(), card));
    let job = Job::stream(Rows::fresh(0..JOB_ROWS), CAPACITY);
    let on_card = engine.rewrite(vec![job], table.sort()).unwrap();
    let expected = contents(&mut engine, &on_card);

    // A shader that does not compile is an error that leaves the device alive.
    _ = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl("nonsense".into()),
    });
    let rows = on_card.into_iter().map(|piece| piece.rows).collect();
    let on_cpu = engine
        .rewrite(vec![Job::stream(rows, CAPACITY)], table.sort())
        .unwrap();

    assert!(contents(&mut engine, &on_cpu) == expected);
    assert_eq!(engine.report().share_left_to_cpu, 0.5);
    assert_eq!(setup.progress.take_notes().len(), 1);
}
