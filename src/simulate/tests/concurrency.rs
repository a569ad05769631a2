//! Layouts that run at once, against the same layouts in turn.

use std::sync::Barrier;

use super::*;
use crate::engine::Setup;

/// Both layouts have a sorted start, statements and queries, and between them shared and sorted
/// loads, a new key, a rebuild and a derived table.
const TWO_LAYOUTS: &str = "end = '12 hours'\ntable = { row_bytes = 1, partition_size = 100 }\n\
    existing = { rows = 2000, covers = '1 month', sorted_by = 'tied' }\n\
    load = [{ every = '1 hour', rows = 350, writers = 5 }]\n\
    update = [{ every = '4 hours', rows = 40, where = 'narrow < :narrow', set.skewed = '1' }]\n\
    delete = [{ every = '5 hours', fraction = 0.1 }]\n\
    query = [{ where = 'narrow = :narrow', per_day = 1, draws = 20 }]\n\
    [[layout]]\nname = 'a'\ncluster_by = 'narrow'\nrekey = [{ at = '6 hours', cluster_by = 'wide' }]\n\
    [[layout]]\nname = 'b'\ncluster_by = 'wide'\nsort_on_load = 'narrow'\n\
    rebuild = { at = '7 hours', order_by = 'wide' }\nderived = [{ name = 'copy', every = '4 hours' }]";

/// Takes a run to its end, on an engine that it has to itself. It waits at `under_way` once it has
/// started, so that no run finishes before all have begun.
fn complete(
    mut run: LayoutRun,
    setup: Setup,
    shared: &SharedWrites,
    under_way: &Barrier,
) -> History {
    let engine = &mut *open(Device::Cpu, setup);
    let existing = shared.write_existing(run.plan, engine);
    let started = existing.and_then(|existing| run.start(engine, shared, existing));
    under_way.wait();
    started.unwrap();

    let mut contents = Contents::new(run.plan);
    while !run.is_over() {
        run.step(engine, shared, &mut contents).unwrap();
    }
    run.finish().unwrap()
}

#[test]
fn two_layouts_on_two_threads_give_what_they_give_in_turn() {
    let plan = scenario(TWO_LAYOUTS);
    let mut engine = open(Device::Cpu, setup(&plan));
    let (in_turn, _) = simulate_on(&plan, &mut *engine);

    let mut shared = SharedWrites::new(&plan);
    shared.make(&plan, &mut *engine).unwrap();
    let progress = Progress::default();
    let under_way = Barrier::new(plan.layouts.len());
    let at_once: Vec<History> = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for layout in &plan.layouts {
            let policy = Policies::default().for_layout(layout);
            let run = LayoutRun::new(&plan, layout, policy, Ledger::new(&plan), &progress);
            threads.push(scope.spawn(|| complete(run, setup(&plan), &shared, &under_way)));
        }
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });

    for (at_once, in_turn) in at_once.iter().zip(&in_turn.histories) {
        assert!(in_turn.quantities.rows_rewritten > 0);
        assert_eq!(at_once.quantities.digest, in_turn.quantities.digest);
        assert!(format!("{at_once:?}") == format!("{in_turn:?}"));
    }
    assert_ne!(at_once[0].quantities.digest, at_once[1].quantities.digest);
}
