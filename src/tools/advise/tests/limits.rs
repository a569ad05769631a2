//! What `[advice]` and the kind of table allow, and which of the allowed layouts is chosen.

use super::{ALLOW_ALL, advice, advised, first_step, on_cpu, scenario};
use crate::base::time::{DAY, MONTH};
use crate::formats::snowflake::Need;
use crate::formats::snowflake::vetting::{Impossible, Step};
use crate::tools::advise::advise;
use crate::{LayoutSummary, Outcome, Recommendation, Summary, run};

const SORT_ONCE: &str = "rebuild = { at = 'start', order_by = 'customer' }";
const SORT_DAILY: &str = "rebuild = { every = '1 day', order_by = 'customer' }";
const REBUILD_DAILY: &str = "rebuild = { every = '1 day' }";
const SEARCH: &str = "search_optimization = ['customer']";
const MISSING_QUERIES: &str = "advice.missing=['a view']";

/// Gives what the user must allow, to go from the layout with the fields `today` to that with `to`.
fn needs(today: &str, to: &str, overrides: &[&str]) -> Result<Vec<Need>, Impossible> {
    let layouts = format!("[[layout]]\nname = 'today'\n{today}\n[[layout]]\nname = 'then'\n{to}");
    let plan = scenario(&layouts, overrides);
    first_step(&plan).needs().map(Vec::from_iter)
}

/// Gives the overrides that allow every means, followed by `more`.
fn allowing_all(more: &[&'static str]) -> Vec<&'static str> {
    [&ALLOW_ALL[..], more].concat()
}

/// Runs the table of orders under the given layouts, with no search for others.
fn summary_of(layouts: &str, overrides: &[&str]) -> Summary {
    let plan = scenario(layouts, overrides);
    run(&plan, &on_cpu()).unwrap().summary
}

fn layout_named<'a>(summary: &'a Summary, name: &str) -> &'a LayoutSummary {
    let mut layouts = summary.layouts.iter();
    layouts.find(|layout| layout.name == name).unwrap()
}

/// Gives the dollars that today's layout costs over twelve months.
fn todays_cost(summary: &Summary) -> f64 {
    summary.layouts[0].dollars.twelve_months.mid
}

/// Gives the most dollars that any layout saves over twelve months.
fn greatest_saving(outcome: &Outcome) -> f64 {
    let layouts = outcome.summary.layouts.iter();
    let savings = layouts.map(|layout| layout.saving.twelve_months.mid);
    savings.fold(0.0, f64::max)
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    let is_close = (found / expected - 1.0).abs() < 1e-9;
    assert!(is_close, "{found} against {expected}");
}

#[test]
fn each_means_needs_its_own_setting() {
    let check = |layout: &str, need: Need, setting: &str| {
        let by_copy = "load.0.via=copy";
        assert_eq!(needs("", layout, &[by_copy]), Ok(vec![need]), "{layout}");
        assert_eq!(
            needs("", layout, &[by_copy, setting]),
            Ok(vec![]),
            "{layout}"
        );
    };
    let sort_loads = "sort_on_load = 'customer'";
    let hold_loads = "batch_loads = '2 days'";
    let two_days = Need::Delay(2 * 86_400);
    let key_that_copy_refuses = "cluster_by = 'date_trunc(month, ts)'";

    check(SORT_ONCE, Need::Overwrite, "advice.overwrite=true");
    check(SORT_DAILY, Need::Overwrite, "advice.overwrite=true");
    check(sort_loads, Need::SortLoads, "advice.sort_loads=true");
    check(hold_loads, two_days, "advice.max_delay=2 days");
    check(SEARCH, Need::Enterprise, "advice.edition=Business Critical");
    check(key_that_copy_refuses, Need::NoCopy, "load.0.via=insert");

    // A plain key needs nothing, and a delay that is nearly long enough will not do.
    assert_eq!(needs("", "cluster_by = 'customer'", &[]), Ok(vec![]));
    let too_short = ["advice.max_delay=47 hours"];
    assert_eq!(needs("", hold_loads, &too_short), Ok(vec![two_days]));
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
            assert!(needs("", layout, &allowing_all(&[fact])).is_err(), "{fact}");
        }
    }
}

#[test]
fn a_pipelines_jobs_and_models_stay() {
    let model = "derived = [{ name = 'mart', every = '1 day' }]";
    assert!(needs(REBUILD_DAILY, "", &ALLOW_ALL).is_err());
    assert!(needs(model, "", &ALLOW_ALL).is_err());
    assert!(needs(SORT_DAILY, "", &allowing_all(&["table.dbt=table"])).is_err());

    // A job that only sorts can go, with the user's leave.
    assert_eq!(needs(SORT_DAILY, "", &[]), Ok(vec![Need::StopSorting]));

    // A new model would be a copy of the table without its policies.
    assert!(needs("", model, &["table.policies=true"]).is_err());
}

#[test]
fn missing_queries_keep_every_kind_of_order() {
    let overrides = allowing_all(&[MISSING_QUERIES]);
    let is_allowed = |today: &str, to: &str| needs(today, to, &overrides).is_ok();
    let keyed = "cluster_by = 'customer'";
    let keyed_but_loaded_by_time = "cluster_by = 'customer'\nsort_on_load = 'ts'";

    assert!(!is_allowed(keyed, ""));
    assert!(!is_allowed(keyed, "cluster_by = 'ts, customer'"));
    assert!(!is_allowed(keyed, keyed_but_loaded_by_time));
    assert!(!is_allowed(keyed, SORT_ONCE));
    assert!(!is_allowed("", keyed));
    assert!(!is_allowed(SORT_DAILY, REBUILD_DAILY));

    assert!(is_allowed(keyed, "cluster_by = 'customer, ts'"));
    assert!(is_allowed("", SEARCH));
}

#[test]
fn by_default_the_service_sorts_and_the_better_option_is_priced() {
    let lookups = [
        "query.0.where=customer = :customer",
        "table.service=classic",
    ];
    let outcome = advised("", &lookups);
    let plan = &outcome.plan;
    let today = &plan.layouts[0];
    for to in &plan.layouts {
        let step = Step { plan, today, to };
        assert!(step.needs().unwrap().is_empty(), "{}", to.name);
    }

    let advice = outcome.summary.advice.as_ref().unwrap();
    let apply = &advice.sql.as_ref().unwrap().apply;
    assert_eq!(apply, "ALTER TABLE orders CLUSTER BY (customer);");
    assert!(outcome.to_string().contains("If you can "));
    assert!(outcome.to_html().contains("If you can "));

    // This table is its own scale model, so the estimate can be held to the real saving.
    let offer = advice.ruled_out.as_ref().unwrap();
    let unlimited = advised("", &allowing_all(&lookups)).summary;
    let advised_cost = layout_named(&outcome.summary, &advice.layout)
        .dollars
        .twelve_months;
    let offered_cost = layout_named(&unlimited, &offer.name).dollars.twelve_months;
    let real_saving = advised_cost.mid - offered_cost.mid;
    let error = (offer.saves_more / real_saving - 1.0).abs();
    assert!(error < 0.01, "{offer:?} against {real_saving}");
    assert!(unlimited.advice.unwrap().ruled_out.is_none());
}

#[test]
fn a_layout_of_the_users_that_is_not_allowed_is_left_out_with_the_reason() {
    let layouts = format!("[[layout]]\n[[layout]]\nname = 'mine'\n{SORT_ONCE}");
    let summary = advised(&layouts, &[]).summary;
    assert!(summary.layouts.iter().all(|layout| layout.name != "mine"));

    let reason = "layout `mine` cannot be advised: it needs advice.overwrite = true";
    let warnings = summary.warnings;
    assert!(warnings.contains(&reason.to_owned()), "{warnings:?}");
}

/// Checks that the advice is to change nothing, until `min_saving` is lowered as given.
fn assert_kept_unless(outcome: Outcome, workload: &[&str], min_saving: &str) {
    assert_eq!(outcome.summary.verdict.outcome, Recommendation::Keep);
    assert!(outcome.to_string().contains("Advice: Keep what you have"));
    assert!(outcome.summary.advice.unwrap().sql.is_none());

    let less_demanding = [workload, &[min_saving]].concat();
    assert!(advice("", &less_demanding).sql.is_some());
}

#[test]
fn a_saving_of_few_dollars_is_no_reason_to_change() {
    let workload = ["query.0.per_day=40", "query.0.scan_rate=6.4 GB/s"];
    let outcome = advised("", &workload);

    let over_5_percent_under_100_dollars = 0.05 * todays_cost(&outcome.summary)..100.0;
    let saving = greatest_saving(&outcome);
    assert!(
        over_5_percent_under_100_dollars.contains(&saving),
        "{outcome}"
    );
    assert_kept_unless(outcome, &workload, "advice.min_saving=5%");
}

#[test]
fn a_saving_of_a_small_share_is_no_reason_to_change() {
    let workload = ["query.0.fixed_time=60 s"];
    let outcome = advised("", &workload);

    let over_100_dollars_under_5_percent = 100.0..0.05 * todays_cost(&outcome.summary);
    let saving = greatest_saving(&outcome);
    assert!(
        over_100_dollars_under_5_percent.contains(&saving),
        "{outcome}"
    );
    assert_kept_unless(outcome, &workload, "advice.min_saving=$100");
}

#[test]
fn a_saving_that_one_rate_could_turn_into_a_larger_loss_is_not_advised() {
    let summary = advised("", &["query.0.per_day=30", "advice.min_saving=0"]).summary;

    let cheapest = layout_named(&summary, &summary.verdict.best);
    let saving = cheapest.saving.twelve_months;
    assert!(saving.mid > 0.1 * todays_cost(&summary), "{saving:?}");
    assert!(saving.low < -saving.mid, "{saving:?}");
    assert!(summary.advice.unwrap().sql.is_none());
}

#[test]
fn the_simplest_of_those_that_cannot_be_told_apart_is_advised() {
    let overrides = allowing_all(&["load.0.via=insert", "query.0.per_day=3000"]);
    let summary = advised("", &overrides).summary;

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
    let sql = advice("", &dear_service).sql.unwrap();
    assert!(sql.apply.contains("INSERT OVERWRITE"));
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

/// The credits that loading takes, without a sort and with one.
struct LoadingCredits {
    unsorted: f64,
    sorted: f64,
}

fn loading_credits(overrides: &[&str]) -> LoadingCredits {
    let layouts = "layout = [{}, { name = 'sorted', sort_on_load = 'customer' }]";
    let summary = summary_of(layouts, overrides);
    LoadingCredits {
        unsorted: summary.layouts[0].credits.loading,
        sorted: summary.layouts[1].credits.loading,
    }
}

#[test]
fn sorted_loads_pay_for_staging_the_fee_and_the_minimum() {
    // The table's six loads, at the default prices and compression.
    let gigabytes = 14.4;
    let plain_write = gigabytes / 1000.0 * 3.4;
    let sorted_write = gigabytes / 1000.0 * 5.7;
    let snowpipe_fee = gigabytes * 4.0 * 0.0037;
    let six_minutes = 6.0 / 60.0;

    let inserted = loading_credits(&[]);
    assert_close(inserted.unsorted, plain_write);
    assert_close(inserted.sorted, sorted_write);

    // Each small load that is staged wakes a warehouse, which is billed for a minute.
    let copied = loading_credits(&["load.0.via=copy"]);
    assert_close(copied.unsorted, plain_write);
    assert_close(copied.sorted, plain_write + six_minutes);

    let piped = loading_credits(&["load.0.via=snowpipe"]);
    assert_close(piped.unsorted, snowpipe_fee);
    assert_close(piped.sorted, snowpipe_fee + six_minutes);

    // Loads ten times as large take more than that minute to sort.
    let large = loading_credits(&["load.0.via=copy", "load.0.rows=6000"]);
    assert_close(large.unsorted, 10.0 * plain_write);
    assert_close(large.sorted, 10.0 * (plain_write + sorted_write));

    // A warehouse that never stops is billed for the six days, however often it is used.
    let constant = loading_credits(&[
        "load.0.via=copy",
        "load.0.rows=1",
        "load.0.every=30 seconds",
    ]);
    assert_close(constant.sorted - constant.unsorted, 6.0 * 24.0);
}

#[test]
fn a_clone_is_paid_for_while_it_is_kept() {
    let storage_dollars = |when: &str, clone: bool| {
        let layout = format!("[[layout]]\nrebuild = {{ {when}, clone = {clone} }}");
        let summary = summary_of(&layout, &[]);
        summary.layouts[0].twelve_months_by_line.storage
    };

    // The table ends with 0.0944 TB, and a TB costs $23 a month.
    let dollars_a_month = 0.0944 * 23.0;
    let months_kept = |when: &str| {
        let for_clone = storage_dollars(when, true) - storage_dollars(when, false);
        for_clone / dollars_a_month
    };
    assert_close(months_kept("at = 'start'"), (7 * DAY) as f64 / MONTH);
    assert_close(months_kept("every = '1 day'"), 12.0);
}

#[test]
fn a_minimum_saving_is_read_in_each_spelling() {
    let share_and_dollars = |value: &str| {
        let plan = scenario("", &[&format!("advice.min_saving={value}")]);
        let saving = plan.spec.advice.min_saving;
        (saving.share, saving.dollars)
    };
    assert_eq!(share_and_dollars("10%"), (0.1, 0.0));
    assert_eq!(share_and_dollars("0.1"), (0.1, 0.0));
    assert_eq!(share_and_dollars("$1,500"), (0.0, 1500.0));
    assert_eq!(share_and_dollars("500"), (0.0, 500.0));
    assert_eq!(share_and_dollars("0"), (0.0, 0.0));
    assert_eq!(share_and_dollars("{ dollars = 20 }"), (0.05, 20.0));
}
