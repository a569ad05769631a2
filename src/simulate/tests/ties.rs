//! Rows that tie on a key are in no order, so a filter on time prunes nothing among them.

use super::*;

/// 120 partitions of 1,000 rows, which arrive in order over 120 days.
const STORAGE: &str = "end = '2 days'\ntable = { row_bytes = 1, partition_size = 1000 }";
const EXISTING: &str = "existing = { rows = 120000, covers = '120 days' }";
const MIDDLE_DAYS: &str = "arrived between '2026-11-29' and '2026-12-05'";

/// The partitions of `table` that hold one value of `tied`, and those of them that a filter on time keeps.
fn scans(text: &str, table: &str) -> [u64; 2] {
    let query = |filter: &str| {
        format!("{{ where = \"{filter}\", {table} per_day = 1, from = '2 days', draws = 1 }}")
    };
    let one_value = query("tied = 'RAIL'");
    let with_time = query(&format!("tied = 'RAIL' and {MIDDLE_DAYS}"));
    let (simulation, _) = on_cpu(&format!(
        "{STORAGE}\nquery = [{one_value}, {with_time}]\n{text}"
    ));

    let mut scans = [0; 2];
    for (draw, scan) in simulation.draws.iter().zip(&simulation.histories[0].scans) {
        scans[draw.query] = scan.partitions;
    }
    scans
}

#[track_caller]
fn assert_time_prunes_nothing(text: &str, table: &str) {
    let [one_value, with_time] = scans(text, table);
    assert!(
        (30..50).contains(&one_value),
        "the key keeps {one_value} partitions: {text}"
    );
    assert_eq!(with_time, one_value, "{text}");
}

#[test]
fn no_sorted_write_keeps_arrival_order_inside_a_key_value() {
    let sorted = "existing = { rows = 120000, covers = '120 days', sorted_by = 'tied' }";
    let loaded = "load = [{ at = '1 day', rows = 120000, covers = '120 days', writers = 3 }]";
    for text in [
        sorted.to_owned(),
        format!("{loaded}\nlayout = [{{ sort_on_load = 'tied' }}]"),
        format!("{EXISTING}\nlayout = [{{ rebuild = {{ at = '1 day', order_by = 'tied' }} }}]"),
    ] {
        assert_time_prunes_nothing(&text, "");
    }

    let derived = |order: &str| {
        format!("layout = [{{ derived = [{{ name = 'copy', every = '1 day'{order} }}] }}]")
    };
    let with_its_order = format!("{EXISTING}\n{}", derived(", order_by = 'tied'"));
    assert_time_prunes_nothing(&with_its_order, "table = 'copy',");
    let inheriting = format!("{sorted}\n{}", derived(""));
    assert_time_prunes_nothing(&inheriting, "table = 'copy',");
}

#[test]
fn the_service_keeps_no_arrival_order_in_a_job_or_between_jobs() {
    for job_size in [120, 30] {
        let policy = format!("policy = {{ job_size = {job_size}, leftovers = 0 }}");
        let text = format!("{EXISTING}\n{policy}\nlayout = [{{ cluster_by = 'tied' }}]");
        assert_time_prunes_nothing(&text, "");
    }
}

#[test]
fn strings_that_classic_cannot_tell_apart_tie() {
    // Classic sees `tied` and none of what follows it, and Optima goes on to the time.
    let layout = |service: &str| {
        format!(
            "{EXISTING}\npolicy.leftovers = 0\n[[layout]]\nservice = '{service}'\n\
             cluster_by = \"tied, 'order' || lpad(-falling, 6, '0')\""
        )
    };
    assert_time_prunes_nothing(&layout("classic"), "");

    let [one_value, with_time] = scans(&layout("optima"), "");
    assert!(5 * with_time < one_value, "{with_time} of {one_value}");
}

#[test]
fn an_unsorted_write_keeps_arrival_order() {
    let text = format!("{EXISTING}\nlayout = [{{ rebuild = {{ at = '1 day', writers = 1 }} }}]");
    assert_eq!(scans(&text, ""), [120, 7]);
}
