//! Credits, dollars and verdicts, against sums done by hand.

use super::*;
use crate::{LayoutSummary, Recommendation, Variant};

#[test]
fn credits_follow_the_rates() {
    let summary = summary(
        "end = '2 days'\ntable = { row_bytes = '1 GB', partition_size = '10 GB' }\n\
         existing = { rows = 1000, covers = '1 day', sorted_by = 'narrow', clustered = true }\n\
         load = [{ at = 'start', rows = 500, covers = '1 day' }]\npolicy = { max_rate = '1 PB/s', job_size = 5, leftovers = 0 }\n\
         warehouse = { size = 'X-Small', generation = 2 }\nquery = [{ per_day = 9, scan_rate = '1.5 TB/s' }]\n\
         layout = [{ name = 'a', cluster_by = 'narrow', service = 'classic' }, { name = 'b', cluster_by = 'narrow' }, { cluster_by = 'wide' }]",
    );
    let [classic, same_key, new_key] = &summary.layouts[..] else {
        panic!()
    };
    assert!(classic.rows_rewritten > 500 && classic.optima_ceiling_credits.is_none());
    assert_close(
        classic.credits.clustering,
        20.0 * classic.rows_rewritten as f64 / 1000.0,
    );
    assert_close(classic.credits.loading, 3.4 * 0.5);
    assert_close(classic.credits.queries, 18.0 * (1.0 + 1.0) / 3600.0 * 1.35);
    assert_close(same_key.credits.clustering, 0.007 * 4.0 * 500.0);
    assert_close(
        same_key.optima_ceiling_credits.unwrap(),
        0.007 * 4.0 * 500.0,
    );
    assert_close(new_key.credits.clustering, 0.007 * 4.0 * 1500.0);
}

/// The days of an average month.
const MONTH_DAYS: f64 = 365.25 / 12.0;
/// A 1 TB table that is read by a column it is not in order of.
const TERABYTE: &str = "table = { row_bytes = '100 MB', partition_size = '10 GB', time_travel = '3 days' }\n\
    existing = { rows = 10000, covers = '1 year' }\npolicy = { max_rate = '1 PB/s', leftovers = 0 }";

#[test]
fn a_one_off_rebuild_pays_back_from_cheaper_queries() {
    let summary = summary(&format!(
        "end = '5 days'\n{TERABYTE}\nquery = [{{ where = 'narrow between :narrow and :narrow', per_day = 100 }}]\n\
         layout = [{{ name = 'today' }}, {{ rebuild = {{ at = 'start', order_by = 'narrow', writers = 1 }} }}]"
    ));
    let [today, sorted] = &summary.layouts[..] else {
        panic!()
    };
    let per_query = |layout: &LayoutSummary| 3.0 * 8.0 / 3600.0 * layout.queries[0].settled_seconds;
    let one_off = 3.0 * 5.7 + 23.0 * 10.0 / MONTH_DAYS;
    let saving = per_query(today) - per_query(sorted);

    assert_close(sorted.queries[0].settled_seconds, 1.0 + 10.0 / (8.0 * 6.4));
    assert_close(sorted.dollars.one_off.mid, one_off);
    assert_close(
        sorted.dollars.monthly.mid,
        23.0 + 100.0 * MONTH_DAYS * per_query(sorted),
    );
    assert_close(
        sorted.dollars.twelve_months.mid,
        one_off + 12.0 * sorted.dollars.monthly.mid,
    );
    assert_close(
        sorted.comparison.payback_days.unwrap(),
        one_off / (100.0 * saving),
    );
    let break_even = sorted.comparison.break_even_queries_per_day.unwrap();
    assert!((break_even * 365.25 * saving / one_off - 1.0).abs() < 1e-5);

    assert_eq!(sorted.storage.live_bytes, 1_000_000_000_000);
    assert_eq!(sorted.storage.retained_bytes, 1_000_000_000_000);
    assert_eq!(summary.verdict.outcome, Recommendation::Change);
    assert_eq!(today.comparison.payback_days, None);
}

#[test]
fn a_schedule_costs_its_firings_a_month_however_the_run_cuts_it() {
    for days in [7, 13, 20] {
        let summary = summary(&format!(
            "end = '{days} days'\n{TERABYTE}\nlayout = [{{ rebuild = {{ every = '7 days' }} }}]"
        ));
        assert_close(
            summary.layouts[0].dollars.monthly.mid,
            23.0 + MONTH_DAYS / 7.0 * 3.0 * 3.4 + 23.0 * 10.0 / 7.0,
        );
        assert_close(summary.layouts[0].dollars.one_off.mid, 0.0);
    }
}

#[test]
fn catching_up_is_one_off_and_keeping_up_is_monthly() {
    let summary = summary(&format!(
        "end = '20 days'\n{TERABYTE}\nload = [{{ every = '1 day', rows = 1000 }}]\nprices = {{ storage_tb_month = 0, plain_write_tb = 0 }}\n\
         layout = [{{ cluster_by = 'narrow' }}]"
    ));
    let dollars = summary.layouts[0].dollars;
    let a_row = 3.0 * 0.007 * 0.4;
    assert!((dollars.one_off.mid / (10_000.0 * a_row) - 1.0).abs() < 1e-3);
    assert!((dollars.monthly.mid / (1000.0 * MONTH_DAYS * a_row) - 1.0).abs() < 1e-3);
}

#[test]
fn a_run_too_short_to_settle_says_so_and_counts_owed_work() {
    let summary = summary(&format!(
        "end = '1 hour'\n{}\nlayout = [{{ cluster_by = 'narrow' }}]",
        TERABYTE.replace("1 PB/s", "1 GB/h")
    ));
    assert!(summary.layouts[0].days_to_settle.is_none());
    assert!(
        summary
            .warnings
            .iter()
            .any(|warning| warning.contains("too short"))
    );
    assert_close(
        summary.layouts[0].dollars.one_off.mid,
        3.0 * 0.007 * 4000.0 + 23.0 * 10.0 / MONTH_DAYS,
    );
}

#[test]
fn the_verdict_keeps_doubts_or_changes_and_never_picks_another_service() {
    for (per_day, service, outcome, best, hangs_on_scan_rate) in [
        (0.1, "optima", Recommendation::Keep, "today", false),
        (2.2, "optima", Recommendation::TooClose, "key", true),
        (100.0, "optima", Recommendation::Change, "key", false),
        (100.0, "classic", Recommendation::Keep, "today", false),
    ] {
        let summary = summary(&format!(
            "end = '5 days'\n{TERABYTE}\nquery = [{{ where = 'narrow = :narrow', per_day = {per_day} }}]\n\
             layout = [{{ name = 'today' }}, {{ name = 'key', cluster_by = 'narrow', service = '{service}' }}]"
        ));
        let verdict = summary.verdict;
        assert_eq!(verdict.outcome, outcome, "{per_day} a day on {service}");
        assert_eq!(verdict.best, best);

        let flips = verdict
            .flips
            .iter()
            .any(|flip| flip.assumption == "scan_rate");
        assert_eq!(flips, hangs_on_scan_rate);
    }
}

#[test]
fn on_a_busy_dedicated_warehouse_a_faster_query_saves_nothing() {
    let summary = summary(&format!(
        "end = '5 days'\n{TERABYTE}\nwarehouse.dedicated = true\nquery = [{{ where = 'narrow = :narrow', per_day = 10000 }}]\n\
         layout = [{{ name = 'today' }}, {{ cluster_by = 'narrow' }}]"
    ));
    for layout in &summary.layouts {
        assert_close(layout.credits.queries, 5.0 * 24.0 * 8.0);
    }
    assert_eq!(summary.verdict.best, "today");
}

#[test]
fn search_optimization_pays_for_every_row_written() {
    let summary = summary(&format!(
        "end = '1 day'\n{TERABYTE}\nlayout = [{{ cluster_by = 'narrow', search_optimization = ['uuid', 'wide'] }}]"
    ));
    assert_close(
        summary.layouts[0].credits.search_optimization * 1e9,
        0.12 * 2.0 * 20_000.0,
    );
    assert_eq!(
        summary.layouts[0].storage.live_bytes,
        1_000_000_000_000 + 3 * 2 * 10_000
    );
}

#[test]
fn rows_take_their_unsorted_width_until_a_sort_writes_them() {
    let summary = summary(&format!(
        "end = '1 day'\n{}\nload = [{{ at = '1 day', rows = 1000, covers = '1 day' }}]\nquery = [{{ per_day = 1, from = '1 day' }}]\n\
         layout = [{{ name = 'a' }}, {{ cluster_by = 'narrow', service = 'classic' }}, {{ name = 'c', sort_on_load = 'narrow' }}]",
        TERABYTE.replace("'100 MB'", "'100 MB', unsorted_row_bytes = '150 MB'")
    ));
    let [plain, keyed, sorted] = &summary.layouts[..] else {
        panic!()
    };
    for (layout, terabytes) in [(plain, 1.65), (keyed, 1.15), (sorted, 1.6)] {
        assert_close(layout.storage.live_bytes as f64, terabytes * 1e12);
        assert_close(layout.queries[0].bytes_scanned, terabytes * 1e12);
    }
    assert_close(keyed.credits.clustering, 20.0 * 1.5);
    assert_close(keyed.owed.credits, 20.0 * 0.15);
    assert_close(plain.credits.loading, 3.4 * 0.15);
    assert_close(sorted.credits.loading, 5.7 * 0.1);
}

#[test]
fn variants_widen_the_ranges_and_say_when_the_winner_changes() {
    // Nine deep: past the default threshold, but not the lazy one.
    let text = |seed| {
        format!(
            "seed = {seed}\nend = '5 days'\ntable = {{ row_bytes = '1 GB', partition_size = '100 GB' }}\nexisting = {{ rows = 900, covers = '1 year' }}\n\
         query = [{{ where = 'narrow = :narrow', per_day = 100 }}]\nlayout = [{{ name = 'today' }}, {{ name = 'key', cluster_by = 'narrow' }}]"
        )
    };
    let options = Options {
        bracket: true,
        seeds: 2,
        ..cpu_options()
    };
    let alone = summary(&text(7));
    let outcome = crate::run(&scenario(&text(7)), &options).unwrap();

    let Summary {
        verdict, layouts, ..
    } = &outcome.summary;
    let winners: Vec<_> = verdict
        .variants
        .iter()
        .map(|rerun| (rerun.variant, &rerun.best[..]))
        .collect();
    assert_eq!(
        winners,
        [
            (Variant::Eager, "key"),
            (Variant::Lazy, "today"),
            (Variant::Seed(8), "key")
        ]
    );
    assert!(
        outcome
            .to_string()
            .contains("With a lazy service, the cheapest would be today.")
    );
    assert_eq!(
        verdict.variants[2].twelve_months[1],
        summary(&text(8)).layouts[1].dollars.twelve_months.mid
    );

    let narrow = alone.layouts[1].dollars.twelve_months;
    let wide = layouts[1].dollars.twelve_months;
    assert!(wide.low < narrow.low && wide.mid == narrow.mid && wide.high > narrow.high);
    assert!(alone.layouts[1].comparison.payback_days_range[1].is_some());
    assert!(layouts[1].comparison.payback_days_range[1].is_none());
}
