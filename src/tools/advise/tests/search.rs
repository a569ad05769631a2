//! The space of layouts, the scale models, and the search over them.

use super::{advised, on_cpu, scenario, without_comments};
use crate::plan::{ModelSize, ScaleModel};
use crate::tools::advise::advise;
use crate::tools::advise::bills::bills_on;
use crate::tools::advise::layouts::plan_with;
use crate::tools::advise::proposal::Candidate;
use crate::tools::advise::space::Space;
use crate::tools::advise::terms::terms_to_try;
use crate::{Options, Outcome, Recommendation, run};

const SMALL: ModelSize = ModelSize {
    partitions: 600,
    rows_per_partition: 50,
};

/// Gives the terms that are tried for a column with this definition, under this service.
fn terms(column: &str, service: &str) -> Vec<String> {
    let overrides = [
        format!("columns.c={column}"),
        format!("table.service={service}"),
    ];
    let plan = scenario("", &[&overrides[0], &overrides[1], "query.0.where=c = :c"]);
    terms_to_try(&plan)
        .into_iter()
        .map(|term| term.sql)
        .collect()
}

#[test]
fn a_column_is_coarsened_as_suits_its_values() {
    let periods = [
        "date_trunc('hour', c)",
        "to_date(c)",
        "date_trunc('week', c)",
        "date_trunc('month', c)",
    ];
    assert_eq!(terms("event_time", "optima")[1..], periods);
    assert_eq!(
        terms("uniform(1, 1000)", "optima"),
        ["c", "floor(c, -1)", "floor(c, -2)"]
    );
    assert_eq!(terms("uniform(1, 12)", "optima"), ["c"]);
    let prefixed = "'CUSTOMER-' || uuid_string()";
    assert_eq!(
        terms(prefixed, "optima")[1..3],
        ["substr(c, 1, 13)", "substr(c, 1, 12)"]
    );
    assert_eq!(
        terms(prefixed, "classic")[1..3],
        ["substr(c, 10, 5)", "substr(c, 10, 4)"]
    );
}

#[test]
fn every_order_of_four_columns_is_in_reach() {
    let columns = ["a", "b", "c", "d"].map(|name| format!("columns.{name}=uniform(1, 5)"));
    let filter = "query.0.where=a > :a and b > :b and c > :c and d > :d";
    let plan = scenario(
        "",
        &[&columns[0], &columns[1], &columns[2], &columns[3], filter],
    );
    let space = Space::new(&plan);
    let mut proposals = space.seeds();
    for terms in [3, 4] {
        let longer = proposals
            .iter()
            .flat_map(|proposal| space.neighbours(proposal, 0.0));
        proposals = longer
            .filter(|proposal| proposal.clusters && proposal.key.len() == terms)
            .collect();
    }
    let keys: std::collections::HashSet<_> =
        proposals.iter().map(|proposal| &proposal.key).collect();
    assert_eq!(keys.len(), 24);
}

#[test]
fn every_neighbour_compiles_under_a_name_of_its_own() {
    let layouts = r#"layout = [{ cluster_by = "ts" },
        { derived = [{ name = "hot", where = "ts > current_date - 9", every = "1 day" }] }]"#;
    let loads = r#"load=[{ every = "1 minute", rows = 1 }, { every = "1 hour", rows = 9, until = "3 hours" },
        { every = "1 hour", rows = 9, until = "5 hours" }]"#;
    let plan = scenario(layouts, &[loads, "query.0.where=customer = :customer"]);
    let space = Space::new(&plan);
    let mut proposals: indexmap::IndexSet<_> = space.seeds().into_iter().collect();
    let keyed = proposals
        .iter()
        .find(|proposal| proposal.clusters)
        .unwrap()
        .clone();
    proposals.extend(space.neighbours(&keyed, f64::INFINITY));
    assert!(
        proposals.iter().any(|proposal| proposal.pause.is_some())
            && proposals.iter().any(|proposal| proposal.batch.is_some())
    );
    let all: Vec<Candidate> = proposals.into_iter().map(Candidate::Proposed).collect();
    let compiled = plan_with(&plan, &all).unwrap();
    assert_eq!(compiled.layouts.len(), all.len());
}

#[test]
fn threads_change_no_advice() {
    let [one, three] = [1, 3].map(|threads| {
        let options = Options {
            threads: Some(threads),
            ..on_cpu()
        };
        serde_json::json!(advise(&scenario("", &[]), &options).unwrap().summary)
    });
    assert_eq!(one, three);
}

#[test]
fn a_scale_model_prices_like_the_whole() {
    let layouts = r#"
        update = [{ every = "1 day", rows = 400 }]
        layout = [{ name = "none" }, { name = "keyed", cluster_by = "customer", batch_loads = "1 hour" },
                  { name = "daily", rebuild = { every = "1 day", order_by = "customer" } }]"#;
    let larger = [
        "existing.rows=400000",
        "load.0.every=10 minutes",
        "load.0.rows=50",
    ];
    let wide = "query.0.where=customer between :customer and :customer + 1000";
    let whole = scenario(layouts, &[&larger[..], &[wide]].concat());
    let model = ScaleModel::new(&whole, SMALL);
    assert_eq!(model.shrink, 8);
    let given = ["none", "keyed", "daily"].map(|name| Candidate::Given(name.into()));
    let bills = bills_on(&model, &whole, &given.each_ref(), &on_cpu()).unwrap();
    for (bill, exact) in bills
        .iter()
        .zip(run(&whole, &on_cpu()).unwrap().summary.layouts)
    {
        let ratio = bill.total() / exact.dollars.twelve_months.mid;
        assert!((0.93..1.07).contains(&ratio), "{}: {ratio}", exact.name);
    }
}

#[test]
fn a_table_that_is_hardly_read_keeps_no_key_or_drops_its_own() {
    let summary = advised("", &["query.0.per_day=0.01"]).summary;
    assert_eq!(summary.verdict.outcome, Recommendation::Keep);
    assert!(
        summary
            .advice
            .is_some_and(|advice| advice.layout == "no key" && advice.sql.is_none())
    );

    let keyed = [
        "query.0.per_day=0.01",
        "existing.sorted_by=customer",
        "existing.clustered=true",
        "advice.min_saving=0",
    ];
    let advice = advised("layout = [{ cluster_by = 'customer' }]", &keyed)
        .summary
        .advice
        .unwrap();
    let sql = advice.sql.unwrap();
    assert_eq!(sql.apply, "ALTER TABLE orders DROP CLUSTERING KEY;");
    assert_eq!(
        without_comments(&sql.undo),
        "ALTER TABLE orders CLUSTER BY (customer);"
    );
}

#[test]
fn the_stop_loss_is_where_the_saving_ends() {
    let outcome = advised("", &[]);
    let layouts = &outcome.summary.layouts;
    let advice = outcome.summary.advice.as_ref().unwrap();
    let at = layouts
        .iter()
        .position(|layout| layout.name == advice.layout)
        .unwrap();
    let limit = advice.stop_loss.unwrap();
    let saving = layouts[at].saving.twelve_months.mid;
    assert!(saving > 100.0);
    assert!(((limit.credits - limit.expected_credits) * 3.0 * 12.0 / saving - 1.0).abs() < 1e-9);

    let mut findings = outcome.findings.clone();
    findings.layouts[at].queries[0].settled.bytes *=
        limit.share_scanned.unwrap() / limit.expected_share_scanned;
    let worse = Outcome::new(&outcome.plan, findings, outcome.manifest.clone());
    assert!(worse.summary.layouts[at].saving.twelve_months.mid.abs() < 1e-4 * saving);
}

#[test]
fn finalists_that_do_not_fit_are_sampled_and_say_so() {
    let huge = scenario(
        "",
        &[
            "existing.rows=100B",
            "table.row_bytes=10",
            "table.partition_size=10GB",
            "load.0.rows=1B",
        ],
    );
    let nowhere = tempfile::tempdir().unwrap().path().join("gone");
    let options = Options {
        memory: Some(300 << 20),
        spill_dir: Some(nowhere),
        ..on_cpu()
    };
    let summary = advise(&huge, &options).unwrap().summary;
    assert_eq!(summary.sample, Some(5_000_000));
    assert!(
        summary
            .warnings
            .iter()
            .any(|warning| warning.contains("ran with --sample 5000000"))
    );
}

#[test]
fn a_pipeline_keeps_its_refresh() {
    let outcome = advised("layout = [{ rebuild = { every = '1 day' } }]", &[]);
    assert!(outcome.plan.layouts.len() > 1);
    assert!(
        outcome
            .plan
            .layouts
            .iter()
            .all(|layout| layout.rebuild.as_ref().unwrap().schedule.in_run == 6)
    );
}

#[test]
fn a_scale_model_bills_every_start_of_the_staging_warehouse() {
    let layouts = r#"layout = [{ name = "each", sort_on_load = "customer" },
        { name = "held", sort_on_load = "customer", batch_loads = "1 hour" }]"#;
    let larger = [
        "existing.rows=400000",
        "load.0.every=10 minutes",
        "load.0.rows=50",
        "load.0.via=copy",
    ];
    let whole = scenario(layouts, &larger);
    let model = ScaleModel::new(&whole, SMALL);
    let given = ["each", "held"].map(|name| Candidate::Given(name.into()));
    let bills = bills_on(&model, &whole, &given.each_ref(), &on_cpu()).unwrap();
    for (bill, exact) in bills
        .iter()
        .zip(run(&whole, &on_cpu()).unwrap().summary.layouts)
    {
        let ratio = bill.loading / exact.twelve_months_by_line.loading;
        assert!((0.98..1.02).contains(&ratio), "{}: {ratio}", exact.name);
    }
}
