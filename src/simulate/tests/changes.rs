//! Statements, and the fields of a layout, on tables small enough to follow by hand.

use super::*;

/// Ten partitions of a hundred rows. The column `falling` is minus a row's id.
const TABLE: &str = "table = { row_bytes = 1, partition_size = 100 }\n\
    existing = { rows = 1000, covers = '1000 days' }\npolicy.leftovers = 0";

/// What ten days do to [`TABLE`].
struct Ended {
    quantities: Quantities,
    /// The ids in each partition.
    partitions: Vec<Vec<i64>>,
}

impl Ended {
    /// The rows in each partition.
    fn sizes(&self) -> Vec<usize> {
        self.partitions.iter().map(Vec::len).collect()
    }
}

/// Runs [`TABLE`] for ten days, with more of a scenario.
fn run(text: &str) -> Ended {
    let (mut simulation, contents) = on_cpu(&format!("end = '10 days'\n{TABLE}\n{text}"));
    Ended {
        quantities: simulation.histories.remove(0).quantities,
        partitions: contents.layouts[0]
            .iter()
            .map(|rows| rows.concat())
            .collect(),
    }
}

#[test]
fn a_delete_drops_what_it_empties_and_rewrites_what_it_only_touches() {
    let ended = run("delete = [{ at = '1 day', where = 'falling > -230' }]");
    assert_eq!(ended.sizes(), [100, 100, 100, 100, 100, 100, 100, 70]);

    let totals = &ended.quantities.statements[0];
    assert_eq!(totals.rows_hit, 230);
    assert_eq!(totals.partitions_scanned, 3);
    assert_eq!(totals.partitions_written, 1);

    let usage = ended.quantities.usage;
    assert_eq!(usage.change_scanned, 300.0);
    assert_eq!(usage.change_written, 70.0);
    assert_eq!(usage.replaced, 300.0);
}

#[test]
fn mixing_spreads_touched_partitions_over_each_other() {
    for mixing in [1, 2, 5] {
        let ended = run(&format!(
            "update = [{{ at = '1 day', where = 'falling % 100 = 0', mixing = {mixing} }}]"
        ));
        assert_eq!(ended.quantities.statements[0].rows_hit, 10);
        assert_eq!(ended.sizes(), [100; 10]);

        // Each hundred of ids was one partition before.
        let sources = |ids: &Vec<i64>| ids.chunk_by(|a, b| a / 100 == b / 100).count();
        assert_eq!(ended.partitions.iter().map(sources).max(), Some(mixing));
    }
}

#[test]
fn rows_is_an_expected_count_of_fresh_picks() {
    let ended = run(
        "update = [{ every = '1 hour', where = 'falling > -500', rows = 50 }]\n\
         delete = [{ every = '5 days', fraction = 0.5, where = 'falling <= -500' }]",
    );
    let [delete, update] = &ended.quantities.statements[..] else {
        panic!()
    };
    assert!((11_600..12_400).contains(&update.rows_hit));
    assert!((345..405).contains(&delete.rows_hit));
}

#[test]
fn a_reload_brings_rows_back_as_a_load() {
    let ended =
        run("delete = [{ at = '1 day', where = 'falling <= -850', reload = true, writers = 3 }]");
    assert_eq!(
        ended.partitions[8..],
        [800..850, 850..900, 900..950, 950..1000].map(Vec::from_iter)
    );
    assert_eq!(ended.quantities.usage.loaded_plain, 150.0);
    assert_eq!(ended.quantities.usage.change_written, 50.0);
}

#[test]
fn at_one_instant_a_delete_misses_the_load() {
    let ended =
        run("delete = [{ at = '1 day' }]\nload = [{ at = '1 day', rows = 7, covers = '1 day' }]");
    assert_eq!(ended.quantities.rows, 7);
}

#[test]
fn held_loads_commit_together_and_before_any_statement() {
    let ended = run(
        "load = [{ every = '1 day', rows = 30 }, { at = '9 days', rows = 60, covers = '0', writers = 2 }]\n\
         delete = [{ at = '7 days', where = 'false' }]\nlayout = [{ batch_loads = '4 days' }]",
    );
    assert_eq!(ended.sizes()[10..], [60, 60, 60, 60, 60, 60]);
}

#[test]
fn optima_bills_a_hit_row_again_but_not_its_neighbours() {
    let ended = run(
        "update = [{ at = '1 day', where = 'falling % 10 = 0', mixing = 10 }]\n\
         layout = [{ cluster_by = 'narrow' }]",
    );
    assert_eq!(ended.quantities.usage.rewritten, 2000.0);
    assert_eq!(ended.quantities.usage.billed, 1100.0);
    assert_eq!(ended.quantities.rows_billable, 1100);
}

#[test]
fn a_suspended_service_catches_up_when_resumed_and_owes_nothing_if_never() {
    let rewritten_and_owed = |until: &str| {
        let ended = run(&format!(
            "layout = [{{ cluster_by = 'narrow', suspend = [{{ from = 'start'{until} }}] }}]"
        ));
        (ended.quantities.rows_rewritten, ended.quantities.rows_owed)
    };
    assert_eq!(rewritten_and_owed(", until = '9 days'"), (1000, 0));
    assert_eq!(rewritten_and_owed(""), (0, 0));
}

#[test]
fn a_new_key_starts_over_but_the_same_key_does_not() {
    let billed = |key: &str| {
        let ended = run(&format!(
            "layout = [{{ cluster_by = 'narrow', rekey = [{{ at = '2 days', cluster_by = '{key}' }}] }}]"
        ));
        ended.quantities.usage.billed
    };
    assert_eq!(billed("wide"), 2000.0);
    assert_eq!(billed("(NARROW)"), 1000.0);
    assert_eq!(billed(""), 1000.0);
}

#[test]
fn a_job_whose_input_is_replaced_is_dropped() {
    let ended = run(
        "update = [{ at = '500 s', where = 'falling = 0' }]\npolicy.max_rate = '1 B/s'\n\
         layout = [{ cluster_by = 'narrow' }]",
    );
    assert_eq!(ended.quantities.rows_rewritten, 1000);
    assert!(ended.quantities.days_to_settle.unwrap() * 86_400.0 > 2000.0);
}

#[test]
fn a_sorted_write_on_the_layouts_key_lands_above_level_0() {
    let rewritten = |key: &str| {
        let ended = run(&format!(
            "[[layout]]\ncluster_by = 'narrow'\nsuspend = [{{ from = 'start', until = '2 days' }}]\n\
             rebuild = {{ at = '1 day', order_by = '{key}' }}"
        ));
        ended.quantities.rows_rewritten
    };
    assert_eq!(rewritten("narrow"), 0);
    assert_eq!(rewritten("wide"), 1000);
}

#[test]
fn a_derived_table_inherits_its_order_or_takes_its_own_or_is_a_filter() {
    let half = "name = 'half', where = 'falling > -500', every = '1 day', writers = 1";
    let summary = summary(&format!(
        "end = '2 days'\n{TABLE}\n\
         query = [{{ table = 'half', where = 'narrow = :narrow', per_day = 1, from = '1 day' }}]\n\
         layout = [{{ name = 'none' }},\n\
         {{ name = 'ordered', derived = [{{ {half}, order_by = 'narrow', row_bytes = 2 }}] }},\n\
         {{ name = 'inherited', rebuild = {{ at = 'start', order_by = 'narrow' }}, derived = [{{ {half} }}] }}]"
    ));
    let [none, ordered, inherited] = &summary.layouts[..] else {
        panic!()
    };

    for (layout, scanned, total, bytes) in [
        (none, 5.0, 10.0, 1000),
        (ordered, 1.0, 10.0, 2000),
        (inherited, 1.0, 5.0, 1500),
    ] {
        assert_eq!(layout.queries[0].partitions_scanned.round(), scanned);
        assert_eq!(layout.queries[0].partitions_total, total);
        assert_eq!(layout.storage.live_bytes, bytes);
    }
    assert_close(ordered.credits.rebuilds * 1e12, 2.0 * 1000.0 * 5.7);
    assert_close(
        inherited.credits.rebuilds * 1e12,
        1000.0 * 5.7 + 2.0 * 500.0 * 3.4,
    );
}
