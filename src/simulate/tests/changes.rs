//! Statements, and the fields of a layout, on tables small enough to follow by hand.

use super::*;

/// Ten partitions of a hundred rows.
const TABLE: &str = "table = { row_bytes = 1, partition_size = 100 }\nexisting = { rows = 1000, covers = '1000 days' }\npolicy.leftovers = 0";

fn run(text: &str) -> (Quantities, Vec<Vec<i64>>) {
    let (mut simulation, mut contents) = on_cpu(&format!("end = '10 days'\n{TABLE}\n{text}"));
    (
        simulation.histories.remove(0).quantities,
        contents
            .layouts
            .remove(0)
            .iter()
            .map(|rows| rows.concat())
            .collect(),
    )
}

fn sizes(partitions: &[Vec<i64>]) -> Vec<usize> {
    partitions.iter().map(Vec::len).collect()
}

#[test]
fn a_delete_drops_what_it_empties_and_rewrites_what_it_only_touches() {
    let (found, partitions) = run("delete = [{ at = '1 day', where = 'falling > -230' }]");
    assert_eq!(sizes(&partitions), [100, 100, 100, 100, 100, 100, 100, 70]);
    let totals = &found.statements[0];
    assert_eq!(
        (
            totals.rows_hit,
            totals.partitions_scanned,
            totals.partitions_written
        ),
        (230, 3, 1)
    );
    assert_eq!(
        (
            found.usage.change_scanned,
            found.usage.change_written,
            found.usage.replaced
        ),
        (300.0, 70.0, 300.0)
    );
}

#[test]
fn mixing_spreads_touched_partitions_over_each_other() {
    let hundreds = |mixing: u32| {
        let (found, partitions) = run(&format!(
            "update = [{{ at = '1 day', where = 'falling % 100 = 0', mixing = {mixing} }}]"
        ));
        assert_eq!(
            (found.statements[0].rows_hit, sizes(&partitions)),
            (10, vec![100; 10])
        );
        partitions
            .iter()
            .map(|ids| ids.chunk_by(|a, b| a / 100 == b / 100).count())
            .max()
    };
    assert_eq!(
        [hundreds(1), hundreds(2), hundreds(5)],
        [Some(1), Some(2), Some(5)]
    );
}

#[test]
fn rows_is_an_expected_count_of_fresh_picks() {
    let (found, _) = run(
        "update = [{ every = '1 hour', where = 'falling > -500', rows = 50 }]\ndelete = [{ every = '5 days', fraction = 0.5, where = 'falling <= -500' }]",
    );
    assert!((11_600..12_400).contains(&found.statements[1].rows_hit));
    assert!((345..405).contains(&found.statements[0].rows_hit));
}

#[test]
fn a_reload_brings_rows_back_as_a_load() {
    let (found, partitions) =
        run("delete = [{ at = '1 day', where = 'falling <= -850', reload = true, writers = 3 }]");
    assert_eq!(
        partitions[8..],
        [800..850, 850..900, 900..950, 950..1000].map(Vec::from_iter)
    );
    assert_eq!(
        (found.usage.loaded_plain, found.usage.change_written),
        (150.0, 50.0)
    );
}

#[test]
fn at_one_instant_a_delete_misses_the_load() {
    let (found, _) =
        run("delete = [{ at = '1 day' }]\nload = [{ at = '1 day', rows = 7, covers = '1 day' }]");
    assert_eq!(found.rows, 7);
}

#[test]
fn held_loads_commit_together_and_before_any_statement() {
    let (_, partitions) = run(
        "load = [{ every = '1 day', rows = 30 }, { at = '9 days', rows = 60, covers = '0', writers = 2 }]\n\
         delete = [{ at = '7 days', where = 'false' }]\nlayout = [{ batch_loads = '4 days' }]",
    );
    assert_eq!(sizes(&partitions[10..]), [60, 60, 60, 60, 60, 60]);
}

#[test]
fn optima_bills_a_hit_row_again_but_not_its_neighbours() {
    let (found, _) = run(
        "update = [{ at = '1 day', where = 'falling % 10 = 0', mixing = 10 }]\nlayout = [{ cluster_by = 'narrow' }]",
    );
    assert_eq!(
        (
            found.usage.rewritten,
            found.usage.billed,
            found.rows_billable
        ),
        (2000.0, 1100.0, 1100)
    );
}

#[test]
fn a_suspended_service_catches_up_when_resumed_and_owes_nothing_if_never() {
    let work = |until: &str| {
        let (found, _) = run(&format!(
            "layout = [{{ cluster_by = 'narrow', suspend = [{{ from = 'start'{until} }}] }}]"
        ));
        (found.rows_rewritten, found.rows_owed)
    };
    assert_eq!([work(", until = '9 days'"), work("")], [(1000, 0), (0, 0)]);
}

#[test]
fn a_new_key_starts_over_but_the_same_key_does_not() {
    let billed = |key: &str| {
        run(&format!("layout = [{{ cluster_by = 'narrow', rekey = [{{ at = '2 days', cluster_by = '{key}' }}] }}]")).0.usage.billed
    };
    assert_eq!(
        [billed("wide"), billed("(NARROW)"), billed("")],
        [2000.0, 1000.0, 1000.0]
    );
}

#[test]
fn a_job_whose_input_is_replaced_is_dropped() {
    let (found, _) = run(
        "update = [{ at = '500 s', where = 'falling = 0' }]\npolicy.max_rate = '1 B/s'\nlayout = [{ cluster_by = 'narrow' }]",
    );
    assert_eq!(found.rows_rewritten, 1000);
    assert!(found.days_to_settle.unwrap() * 86_400.0 > 2000.0);
}

#[test]
fn a_sorted_write_on_the_layouts_key_lands_above_level_0() {
    let rewritten = |key: &str| {
        run(&format!("layout = [{{ cluster_by = 'narrow', suspend = [{{ from = 'start', until = '2 days' }}], rebuild = {{ at = '1 day', order_by = '{key}' }} }}]")).0.rows_rewritten
    };
    assert_eq!([rewritten("narrow"), rewritten("wide")], [0, 1000]);
}

#[test]
fn a_derived_table_inherits_its_order_or_takes_its_own_or_is_a_filter() {
    let summary = summary(&format!(
        "end = '2 days'\n{TABLE}\nquery = [{{ table = 'half', where = 'narrow = :narrow', per_day = 1, from = '1 day' }}]\n\
         layout = [{{ name = 'none' }},\n\
         {{ name = 'own', derived = [{{ name = 'half', where = 'falling > -500', every = '1 day', order_by = 'narrow', writers = 1, row_bytes = 2 }}] }},\n\
         {{ name = 'inherited', rebuild = {{ at = 'start', order_by = 'narrow' }}, derived = [{{ name = 'half', where = 'falling > -500', every = '1 day', writers = 1 }}] }}]"
    ));
    let seen = summary.layouts.iter().map(|layout| {
        (
            layout.queries[0].partitions_scanned.round(),
            layout.queries[0].partitions_total,
            layout.storage.live_bytes,
        )
    });
    assert_eq!(
        seen.collect::<Vec<_>>(),
        [(5.0, 10.0, 1000), (1.0, 10.0, 2000), (1.0, 5.0, 1500)]
    );
    assert_close(
        summary.layouts[1].credits.rebuilds * 1e12,
        2.0 * 1000.0 * 5.7,
    );
    assert_close(
        summary.layouts[2].credits.rebuilds * 1e12,
        1000.0 * 5.7 + 2.0 * 500.0 * 3.4,
    );
}
