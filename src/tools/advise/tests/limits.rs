//! What `[advice]` and the kind of table allow, and which of the allowed layouts is chosen.

use super::{ALLOW_ALL, advice, advised, first_step, on_cpu, scenario};
use crate::formats::snowflake::Need;
use crate::formats::snowflake::vetting::{Impossible, Step};
use crate::tools::advise::advise;
use crate::{Outcome, Recommendation, run};

const SORT_ONCE: &str = "rebuild = { at = 'start', order_by = 'customer' }";
const SORT_DAILY: &str = "rebuild = { every = '1 day', order_by = 'customer' }";
const REBUILD_DAILY: &str = "rebuild = { every = '1 day' }";
const SEARCH: &str = "search_optimization = ['customer']";
const MISSING: &str = "advice.missing=['a view']";

fn needs(today: &str, to: &str, overrides: &[&str]) -> Result<Vec<Need>, Impossible> {
    let layouts = format!("[[layout]]\nname = 'today'\n{today}\n[[layout]]\nname = 'then'\n{to}");
    first_step(&scenario(&layouts, overrides))
        .needs()
        .map(Vec::from_iter)
}

fn with_all(more: &[&'static str]) -> Vec<&'static str> {
    [&ALLOW_ALL[..], more].concat()
}

#[test]
fn each_means_needs_its_own_setting() {
    let cases = [
        (SORT_ONCE, Need::Overwrite, "advice.overwrite=true"),
        (SORT_DAILY, Need::Overwrite, "advice.overwrite=true"),
        (
            "sort_on_load = 'customer'",
            Need::SortLoads,
            "advice.sort_loads=true",
        ),
        (
            "batch_loads = '2 days'",
            Need::Delay(2 * 86_400),
            "advice.max_delay=2 days",
        ),
        (SEARCH, Need::Enterprise, "advice.edition=Business Critical"),
        (
            "cluster_by = 'date_trunc(month, ts)'",
            Need::NoCopy,
            "load.0.via=insert",
        ),
    ];
    for (layout, need, setting) in cases {
        assert_eq!(
            needs("", layout, &["load.0.via=copy"]),
            Ok(vec![need]),
            "{layout}"
        );
        assert_eq!(
            needs("", layout, &["load.0.via=copy", setting]),
            Ok(vec![]),
            "{layout}"
        );
    }
    assert_eq!(needs("", "cluster_by = 'customer'", &[]), Ok(vec![]));
    assert!(needs("", "batch_loads = '2 days'", &["advice.max_delay=47 hours"]) != Ok(vec![]));
}

#[test]
fn what_is_done_today_needs_no_setting() {
    let today = "sort_on_load = 'ts'\nbatch_loads = '2 days'\nsearch_optimization = ['ts']";
    let then = format!("sort_on_load = 'customer'\nbatch_loads = '2 days'\n{SEARCH}");
    assert_eq!(needs(today, &then, &[]), Ok(vec![]));
    assert_eq!(needs(REBUILD_DAILY, SORT_DAILY, &[]), Ok(vec![]));
}

#[test]
fn some_tables_are_never_overwritten() {
    let facts = [
        "table.policies=true",
        "table.virtual_columns=['net']",
        "table.kind=dynamic",
        "table.kind=iceberg",
        "table.kind=event",
    ];
    for fact in facts {
        for layout in [SORT_ONCE, SORT_DAILY] {
            assert!(needs("", layout, &with_all(&[fact])).is_err(), "{fact}");
        }
    }
}

#[test]
fn a_pipelines_jobs_and_models_stay() {
    let model = "derived = [{ name = 'mart', every = '1 day' }]";
    assert!(needs(REBUILD_DAILY, "", &ALLOW_ALL).is_err());
    assert!(needs(model, "", &ALLOW_ALL).is_err());
    assert!(needs(SORT_DAILY, "", &with_all(&["table.dbt=table"])).is_err());
    assert_eq!(needs(SORT_DAILY, "", &[]), Ok(vec![Need::StopSorting]));
    assert!(needs("", model, &["table.policies=true"]).is_err());
}

#[test]
fn missing_queries_keep_every_kind_of_order() {
    let keyed = "cluster_by = 'customer'";
    let keeps = |today: &str, to: &str| needs(today, to, &with_all(&[MISSING])).is_ok();
    assert!(!keeps(keyed, ""));
    assert!(!keeps(keyed, "cluster_by = 'ts, customer'"));
    assert!(!keeps(
        keyed,
        "cluster_by = 'customer'\nsort_on_load = 'ts'"
    ));
    assert!(!keeps(keyed, SORT_ONCE));
    assert!(!keeps("", keyed));
    assert!(!keeps(SORT_DAILY, REBUILD_DAILY));
    assert!(keeps(keyed, "cluster_by = 'customer, ts'"));
    assert!(keeps("", SEARCH));
}

#[test]
fn by_default_the_service_sorts_and_the_better_option_is_priced() {
    let lookups = [
        "query.0.where=customer = :customer",
        "table.service=classic",
    ];
    let outcome = advised("", &lookups);
    let plan = &outcome.plan;
    for to in &plan.layouts {
        let step = Step {
            plan,
            today: &plan.layouts[0],
            to,
        };
        assert!(step.needs().unwrap().is_empty(), "{}", to.name);
    }
    let advice = outcome.summary.advice.as_ref().unwrap();
    assert_eq!(
        advice.sql.as_ref().unwrap().apply,
        "ALTER TABLE orders CLUSTER BY (customer);"
    );

    // This table is its own scale model, so the estimate can be held to the real saving.
    let offer = advice.ruled_out.as_ref().unwrap();
    let freer = advised("", &with_all(&lookups));
    let cost = |outcome: &Outcome, name: &str| {
        let layout = outcome
            .summary
            .layouts
            .iter()
            .find(|layout| layout.name == name);
        layout.unwrap().dollars.twelve_months.mid
    };
    let real = cost(&outcome, &advice.layout) - cost(&freer, &offer.name);
    assert!(
        (offer.saves_more / real - 1.0).abs() < 0.01,
        "{offer:?} against {real}"
    );
    assert!(freer.summary.advice.unwrap().ruled_out.is_none());
    assert!(
        outcome.to_string().contains("If you can ") && outcome.to_html().contains("If you can ")
    );
}

#[test]
fn a_layout_of_the_users_that_is_not_allowed_is_left_out_with_the_reason() {
    let outcome = advised(
        &format!("[[layout]]\n[[layout]]\nname = 'mine'\n{SORT_ONCE}"),
        &[],
    );
    let summary = outcome.summary;
    assert!(summary.layouts.iter().all(|layout| layout.name != "mine"));
    let reason = "layout `mine` cannot be advised: it needs advice.overwrite = true";
    assert!(
        summary.warnings.iter().any(|warning| warning == reason),
        "{:?}",
        summary.warnings
    );
}

#[test]
fn a_small_saving_is_no_reason_to_change() {
    let saving = |outcome: &Outcome| {
        let savings = outcome
            .summary
            .layouts
            .iter()
            .map(|layout| layout.saving.twelve_months.mid);
        savings.fold(0.0, f64::max)
    };
    // Over 5%, but under $100.
    let few_dollars = advised("", &["query.0.per_day=40", "query.0.scan_rate=6.4 GB/s"]);
    let today = few_dollars.summary.layouts[0].dollars.twelve_months.mid;
    assert!(
        (0.05 * today..100.0).contains(&saving(&few_dollars)),
        "{few_dollars}"
    );
    // Over $100, but under 5%.
    let small_share = advised("", &["query.0.fixed_time=60 s"]);
    let today = small_share.summary.layouts[0].dollars.twelve_months.mid;
    assert!((100.0..0.05 * today).contains(&saving(&small_share)));

    for outcome in [few_dollars, small_share] {
        assert_eq!(outcome.summary.verdict.outcome, Recommendation::Keep);
        assert!(outcome.to_string().contains("Advice: Keep what you have"));
        assert!(outcome.summary.advice.unwrap().sql.is_none());
    }
    assert!(
        advice(
            "",
            &[
                "query.0.per_day=40",
                "query.0.scan_rate=6.4 GB/s",
                "advice.min_saving=5%"
            ]
        )
        .sql
        .is_some()
    );
    assert!(
        advice("", &["query.0.fixed_time=60 s", "advice.min_saving=$100"])
            .sql
            .is_some()
    );
}

#[test]
fn a_saving_that_one_rate_could_turn_into_a_larger_loss_is_not_advised() {
    let summary = advised("", &["query.0.per_day=30", "advice.min_saving=0"]).summary;

    let cheapest = summary
        .layouts
        .iter()
        .find(|layout| layout.name == summary.verdict.best);
    let saving = cheapest.unwrap().saving.twelve_months;
    assert!(
        saving.mid > 0.1 * summary.layouts[0].dollars.twelve_months.mid,
        "{saving:?}"
    );
    assert!(saving.low < -saving.mid, "{saving:?}");
    assert!(summary.advice.unwrap().sql.is_none());
}

#[test]
fn the_simplest_of_those_that_cannot_be_told_apart_is_advised() {
    let summary = advised(
        "",
        &with_all(&["load.0.via=insert", "query.0.per_day=3000"]),
    )
    .summary;
    let advice = summary.advice.unwrap();
    assert_eq!(advice.layout, "cluster by customer");
    assert_ne!(
        summary.verdict.best, advice.layout,
        "this needs a rival that is a little cheaper"
    );
}

#[test]
fn a_clear_saving_is_worth_an_overwrite_that_is_allowed() {
    let dear_service = ["advice.overwrite=true", "prices.optima_gb=5"];
    assert!(
        advice("", &dear_service)
            .sql
            .unwrap()
            .apply
            .contains("INSERT OVERWRITE")
    );
}

#[test]
fn tables_that_take_no_key_are_refused() {
    for (fact, cause) in [
        ("table.kind=hybrid", "primary key"),
        ("table.kind=external", "does not write"),
        ("table.dbt=table", "say how often"),
    ] {
        let error = advise(&scenario("", &[fact]), &on_cpu()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

/// The six loads of the test table write 14.4 GB in all.
#[test]
fn sorted_loads_pay_for_staging_the_fee_and_the_minimum() {
    let loading = |overrides: &[&str]| {
        let layouts = "layout = [{}, { name = 'sorted', sort_on_load = 'customer' }]";
        let summary = run(&scenario(layouts, overrides), &on_cpu())
            .unwrap()
            .summary;
        [0, 1].map(|index| summary.layouts[index].credits.loading)
    };
    let assert_close = |found: [f64; 2], expected: [f64; 2]| {
        let is_close = found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a / b - 1.0).abs() < 1e-9);
        assert!(is_close, "{found:?} against {expected:?}");
    };
    let plain = 0.0144 * 3.4;
    let sorted = 0.0144 * 5.7;
    let fee = 14.4 * 4.0 * 0.0037;
    let six_minutes = 6.0 / 60.0;
    assert_close(loading(&[]), [plain, sorted]);
    assert_close(loading(&["load.0.via=copy"]), [plain, plain + six_minutes]);
    assert_close(loading(&["load.0.via=snowpipe"]), [fee, fee + six_minutes]);

    let large = loading(&["load.0.via=copy", "load.0.rows=6000"]);
    assert_close(large, [10.0 * plain, 10.0 * (plain + sorted)]);
    // A warehouse that never stops is billed for the six days, however often it is used.
    let constant = loading(&[
        "load.0.via=copy",
        "load.0.rows=1",
        "load.0.every=30 seconds",
    ]);
    assert!(
        (constant[1] - constant[0] - 6.0 * 24.0).abs() < 1e-6,
        "{constant:?}"
    );
}

#[test]
fn a_clone_is_paid_for_while_it_is_kept() {
    let storage = |when: &str, clone: bool| {
        let layout = format!("[[layout]]\nrebuild = {{ {when}, clone = {clone} }}");
        let summary = run(&scenario(&layout, &[]), &on_cpu()).unwrap().summary;
        summary.layouts[0].twelve_months_by_line.storage
    };
    let months = |when: &str| (storage(when, true) - storage(when, false)) / (0.0944 * 23.0);
    assert!((months("at = 'start'") - 7.0 / 30.4375).abs() < 1e-9);
    assert!((months("every = '1 day'") - 12.0).abs() < 1e-9);
}

#[test]
fn a_minimum_saving_is_read_in_each_spelling() {
    let read = |value: &str| {
        let saving = scenario("", &[&format!("advice.min_saving={value}")])
            .spec
            .advice
            .min_saving;
        (saving.share, saving.dollars)
    };
    assert_eq!(read("10%"), (0.1, 0.0));
    assert_eq!(read("0.1"), (0.1, 0.0));
    assert_eq!(read("$1,500"), (0.0, 1500.0));
    assert_eq!(read("500"), (0.0, 500.0));
    assert_eq!(read("0"), (0.0, 0.0));
    assert_eq!(read("{ dollars = 20 }"), (0.05, 20.0));
}
