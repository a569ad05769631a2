//! From a user's files, through `init`, to the advice.

use std::fmt::Write;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{ALLOW_ALL, all_of, on_cpu, without_comments};
use crate::base::time;
use crate::pricing::Advice;
use crate::tools::advise::advise;
use crate::tools::init::Sources;
use crate::{Outcome, Plan};

const COLUMNS: &str = "PLACED_AT TIMESTAMP_NTZ(9), BUYER_ID NUMBER(38,0), RATING FLOAT";
const QUERIES_A_DAY: i64 = 200;

/// The exports of one table.
pub struct Exports {
    folder: TempDir,
    pub sources: Sources,
}

impl Exports {
    /// `query` is given the number of each query in two days of history.
    pub fn new(ddl: &str, query: impl Fn(i64) -> String) -> Self {
        let sources = Sources {
            rows: Some(40_000),
            bytes: Some(400e9 as u64),
            ..Sources::default()
        };
        let mut exports = Self {
            folder: tempfile::tempdir().unwrap(),
            sources,
        };
        exports.sources.ddl = exports.file("table.sql", ddl);

        let first = time::parse("2027-03-01").unwrap();
        let mut history = "START_TIME,QUERY_TEXT,WAREHOUSE_SIZE\n".to_owned();
        for number in 0..2 * QUERIES_A_DAY {
            let at = time::datetime(first + number * time::DAY / QUERIES_A_DAY);
            writeln!(
                history,
                "{at},\"{}\",Large",
                query(number).replace('"', "\"\"")
            )
            .unwrap();
        }
        exports.sources.queries = exports.file("queries.csv", &history);
        exports
    }

    fn file(&self, name: &str, text: &str) -> Option<PathBuf> {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        Some(path)
    }

    fn with_model(mut self, config: &str) -> Self {
        let model = format!(r#"{{"resource_type": "model", "name": "sales", "config": {config}}}"#);
        self.sources.dbt = self.file(
            "manifest.json",
            &format!(r#"{{"nodes": {{"m": {model}}}}}"#),
        );
        self
    }

    /// The draft, in few enough partitions to search quickly.
    pub fn scenario(&self, overrides: &[&str]) -> Plan {
        let text = self.sources.draft().unwrap().text;
        let mut settings = vec!["end=6 days".to_owned()];
        if !text.contains("\npartitions =") {
            settings.push("table.partition_size=2GB".to_owned());
        }
        settings.extend(overrides.iter().map(ToString::to_string));
        Plan::parse(&text, "draft.toml", &settings).unwrap_or_else(|error| panic!("{error}"))
    }

    fn advised(&self, overrides: &[&str]) -> Outcome {
        advise(&self.scenario(overrides), &on_cpu()).unwrap()
    }

    fn advice(&self, overrides: &[&str]) -> Advice {
        self.advised(overrides).summary.advice.unwrap()
    }

    fn apply(&self, overrides: &[&str]) -> String {
        without_comments(&self.advice(overrides).sql.unwrap().apply)
    }
}

fn plain_table() -> String {
    format!("create or replace TABLE SALES ({COLUMNS});")
}

/// A query for a narrow range of `column`, somewhere among a million values.
pub fn range_of(table: &str, column: &str, number: i64) -> String {
    let low = number * 7919 % 1_000_000;
    format!(
        "select count(*) from {table} where {column} between {low} and {}",
        low + 300
    )
}

fn buyers(number: i64) -> String {
    range_of("sales", "buyer_id", number)
}

/// Even with everything allowed, and a service so dear that sorting would win.
#[test]
fn a_table_with_policies_gets_a_key_and_no_overwrite() {
    let ddl = format!(
        "create or replace TABLE SALES ({COLUMNS}, PHONE VARCHAR(20) WITH MASKING POLICY P.Q.HIDE)
         WITH ROW ACCESS POLICY P.Q.MINE ON (BUYER_ID);"
    );
    let exports = Exports::new(&ddl, buyers);
    assert!(
        exports
            .apply(&[])
            .starts_with("ALTER TABLE sales CLUSTER BY (")
    );

    let outcome = exports.advised(&[&ALLOW_ALL[..], &["prices.optima_gb=1"]].concat());
    assert!(
        outcome
            .plan
            .layouts
            .iter()
            .all(|layout| layout.rebuild.is_none())
    );
    assert!(!outcome.to_markdown(false).contains("INSERT OVERWRITE"));
}

#[test]
fn dynamic_and_iceberg_tables_get_their_own_statements() {
    let dynamic = "create or replace dynamic table SALES(PLACED_AT, BUYER_ID)
        target_lag = '2 hours' warehouse = W as select * from raw.sales;";
    let iceberg =
        "create or replace ICEBERG TABLE SALES (PLACED_AT TIMESTAMP_NTZ(6), BUYER_ID LONG)
        EXTERNAL_VOLUME = 'LAKE' CATALOG = 'SNOWFLAKE' BASE_LOCATION = 'sales/';";
    for (ddl, keyword) in [(dynamic, "DYNAMIC"), (iceberg, "ICEBERG")] {
        let sql = Exports::new(ddl, buyers)
            .advice(&["advice.overwrite=true"])
            .sql
            .unwrap();
        assert!(
            sql.apply
                .starts_with(&format!("ALTER {keyword} TABLE sales CLUSTER BY ("))
        );
        assert!(
            sql.undo
                .starts_with(&format!("ALTER {keyword} TABLE sales DROP CLUSTERING KEY;"))
        );
        assert!(!all_of(&sql).contains("ALTER TABLE") && !all_of(&sql).contains("OVERWRITE"));
    }
}

#[test]
fn a_table_that_may_be_an_incremental_model_is_altered_and_not_refreshed() {
    let sql = Exports::new(&plain_table(), buyers)
        .advice(&[])
        .sql
        .unwrap();
    assert!(sql.dbt.contains("ALTER TABLE sales CLUSTER BY (") && !sql.dbt.contains("refresh"));
}

#[test]
fn a_table_model_keeps_its_rebuild_in_every_candidate() {
    let exports = Exports::new(&plain_table(), buyers)
        .with_model(r#"{"materialized": "table", "cluster_by": ["buyer_id"]}"#);
    for overrides in [&[][..], &ALLOW_ALL] {
        let outcome = exports.advised(overrides);
        assert!(
            outcome
                .plan
                .layouts
                .iter()
                .all(|layout| layout.job().is_some())
        );
        let printed = outcome.to_string();
        assert!(!printed.contains("Stop the job") && !printed.contains("without today's rebuild"));
    }
}

#[test]
fn an_incremental_model_has_unsorted_loads_and_its_key_is_altered() {
    let config = r#"{"materialized": "incremental", "unique_key": "id", "cluster_by": ["rating"]}"#;
    let outcome = Exports::new(&plain_table(), buyers)
        .with_model(config)
        .advised(&[]);
    assert!(
        outcome
            .plan
            .layouts
            .iter()
            .all(|layout| layout.sort_on_load.is_none())
    );

    let sql = outcome.summary.advice.unwrap().sql.unwrap();
    assert!(
        sql.dbt.contains("ALTER TABLE sales CLUSTER BY ("),
        "{}",
        sql.dbt
    );
    assert_eq!(
        sql.apply.contains("date_trunc"),
        sql.apply.contains("COPY INTO may fail")
    );
}

#[test]
fn a_path_keeps_its_case() {
    let ddl = "create or replace TABLE VISITS (SEEN_AT TIMESTAMP_NTZ(9), BODY VARIANT);";
    let exports = Exports::new(ddl, |number| {
        range_of("visits", "body:tenantId::number", number)
    });
    let apply = exports.apply(&[]);
    assert!(apply.contains("body:tenantId::number"), "{apply}");
}

#[test]
fn quoted_names_stay_quoted() {
    let ddl =
        r#"create or replace TABLE "sales" ("placedAt" TIMESTAMP_NTZ(9), "buyerId" NUMBER(38,0));"#;
    let exports = Exports::new(ddl, |number| range_of("\"sales\"", "\"buyerId\"", number));
    let sql = exports.advice(&[]).sql.unwrap();
    assert!(
        sql.apply.starts_with("ALTER TABLE \"sales\" CLUSTER BY ("),
        "{}",
        sql.apply
    );
    assert!(sql.apply.contains("\"buyerId\"") && sql.check.contains("table_name = 'sales'"));
}

#[test]
fn an_order_that_serves_recent_rows_names_their_time() {
    let mostly_recent = |number: i64| match number % 10 {
        0 => buyers(number),
        _ => "select sum(rating) from sales where placed_at >= current_date - 30".to_owned(),
    };
    let exports = Exports::new(&plain_table(), mostly_recent);
    for overrides in [&[][..], &ALLOW_ALL] {
        let outcome = exports.advised(&[overrides, &["advice.min_saving=0"]].concat());
        let choice = outcome.summary.advice.unwrap().layout;
        let chosen = outcome
            .plan
            .layouts
            .iter()
            .find(|layout| layout.name == choice)
            .unwrap();
        let mut whole_table_orders = chosen.clustering_keys().chain(chosen.rebuild_order());
        assert!(
            whole_table_orders.all(|key| key.columns.contains("placed_at")),
            "{choice}"
        );
    }
}

#[test]
fn a_float_is_not_searched() {
    let by_rating = |number| format!("select * from sales where rating = {number}.25");
    let outcome = Exports::new(&plain_table(), by_rating).advised(&ALLOW_ALL);
    assert!(!outcome.to_string().contains("search on"), "{outcome}");

    let by_buyer = |number| format!("select * from sales where buyer_id = {number}");
    let outcome = Exports::new(&plain_table(), by_buyer).advised(&ALLOW_ALL);
    assert!(
        outcome.to_string().contains("search on buyer_id"),
        "{outcome}"
    );
}

#[test]
fn clustering_information_on_a_candidate_key_hides_no_saving() {
    let mut exports = Exports::new(&plain_table(), buyers);
    let information = r#"{"cluster_by_keys": "LINEAR(BUYER_ID)", "version": "CLASSIC",
        "total_partition_count": 200, "average_overlaps": 199.0, "average_depth": 200.0}"#;
    exports.sources.information = exports.file("information.json", information);
    assert!(exports.apply(&[]).contains("CLUSTER BY ("));
}

#[test]
fn a_pipe_is_neither_sorted_nor_delayed() {
    let text = r#"
        start = 2027-01-01
        end = "3 days"
        table = { name = "raw.taps", row_bytes = 3e6, partition_size = 3e8 }
        columns = { at = "event_time", site = "uniform(1, 3000)" }
        existing = { rows = 20_000, covers = "7 days", sorted_by = "to_date(at), site", clustered = true }
        load = [{ every = "10 minutes", rows = 20 }]
        query = [{ where = "site = :site and at >= current_date - 2", per_day = 200, draws = 50 }]
        layout = [{ name = "today", cluster_by = "to_date(at), site" }]
    "#;
    let outcome = advise(&Plan::parse(text, "taps.toml", &[]).unwrap(), &on_cpu()).unwrap();
    for layout in &outcome.plan.layouts {
        let asks_more = layout.sort_on_load.is_some()
            || layout.batches.is_some()
            || layout.rebuild.is_some()
            || !layout.searched.is_empty();
        assert!(!asks_more, "{}", layout.name);
    }
}

#[test]
fn a_key_is_not_dropped_while_its_queries_are_not_understood() {
    let ddl = format!("create or replace TABLE SALES cluster by (BUYER_ID)({COLUMNS});");
    let joined = |number| {
        format!(
            "select 1 from sales s join buyers b on s.buyer_id = b.id where b.nick = 'n{number}'"
        )
    };
    let outcome = Exports::new(&ddl, joined).advised(&["advice.min_saving=0"]);
    assert!(
        outcome
            .plan
            .layouts
            .iter()
            .all(|layout| layout.cluster_by.is_some())
    );

    let advice = outcome.summary.advice.as_ref().unwrap();
    assert!(advice.sql.is_none() && advice.ruled_out.is_none());
    assert!(outcome.to_string().contains(&advice.missing[0]));
}

#[test]
fn a_key_is_not_dropped_while_the_pruning_history_counts_more_queries() {
    let ddl = format!("create or replace TABLE SALES cluster by (BUYER_ID)({COLUMNS});");
    let mostly_elsewhere = |number| {
        range_of(
            if number % 200 == 0 {
                "sales"
            } else {
                "sales_view"
            },
            "buyer_id",
            number,
        )
    };
    let mut exports = Exports::new(&ddl, mostly_elsewhere);
    let pruning = "INTERVAL_START_TIME,TABLE_NAME,NUM_QUERIES,PARTITIONS_SCANNED,PARTITIONS_PRUNED
2027-03-01,SALES,200,400,39600
2027-03-02,SALES,200,400,39600";
    exports.sources.pruning = exports.file("pruning.csv", pruning);

    let advice = exports.advice(&["advice.min_saving=0"]);
    assert!(
        advice.sql.is_none() && !advice.missing.is_empty(),
        "{advice:?}"
    );
}
