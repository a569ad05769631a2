//! Tests of `init`. This file holds the helpers that draft from made-up files and look into a
//! draft.

mod dbt;
mod ddl;
mod leaks;
mod missing;
mod names;
mod queries;
mod samples;

use tempfile::{TempDir, tempdir};
use toml::{Table, Value};

use super::*;
use crate::Plan;
use crate::input::tests::save;

/// A whole schema as `GET_DDL` prints it, with much that is awkward to read.
const DDL: &str = r#"create or replace schema SALES;
create or replace TRANSIENT TABLE ORDERS cluster by LINEAR(to_date(ordered_at), -- the day
  region)(
	ID NUMBER(38,0) NOT NULL autoincrement start 1 increment 1 noorder,
	"Region" VARCHAR(16777216) COMMENT 'a, b; c',
	"it's ""odd""" VARCHAR(20) WITH MASKING POLICY X.Y.Z,
	AMOUNT NUMBER(12,2), V VARIANT, ORDERED_AT TIMESTAMP_NTZ(9), DUE DATE, LOADED_AT TIMESTAMP_LTZ(9),
	constraint PK primary key (ID)
)COMMENT='orders' DATA_RETENTION_TIME_IN_DAYS = 3;
create or replace TABLE CUSTOMERS ( ID NUMBER(38,0), NAME VARCHAR(100) );
CREATE PROCEDURE "P"() RETURNS VARCHAR LANGUAGE JAVASCRIPT AS ' create table x (a int); return ''a''; ';"#;

/// A table with no key.
const PLAIN: &str = "create or replace TABLE ORDERS (
	LOADED_AT TIMESTAMP_NTZ(9), CUSTOMER_ID NUMBER(38,0), SCORE FLOAT, AMOUNT NUMBER(12,2), NOTE VARCHAR
);";
const BY_CUSTOMER: &str = "select count(*) from orders where customer_id between 5 and 505";

/// A query history of one day.
fn history(queries: &[&str]) -> String {
    let row = |sql: &&str| format!("2026-08-11 12:00,\"{}\",Small\n", sql.replace('"', "\"\""));
    format!(
        "START_TIME,QUERY_TEXT,WAREHOUSE_SIZE\n{}",
        queries.iter().map(row).collect::<String>()
    )
}

/// Files of this DDL and these queries. Either may be empty.
fn sources(folder: &TempDir, ddl: &str, queries: &[&str]) -> Sources {
    Sources {
        ddl: (!ddl.is_empty()).then(|| save(folder, "table.sql", ddl)),
        queries: (!queries.is_empty()).then(|| save(folder, "queries.csv", history(queries))),
        ..Sources::default()
    }
}

/// The draft of this DDL and these queries.
fn draft_of(ddl: &str, queries: &[&str]) -> Table {
    drafted(sources(&tempdir().unwrap(), ddl, queries)).0
}

/// The value at a path such as `layout.0.cluster_by`, without a string's quotes; or `-`.
fn value_at(scenario: &Table, path: &str) -> String {
    let root = Value::Table(scenario.clone());
    let found = path
        .split('.')
        .try_fold(&root, |value, step| match step.parse::<usize>() {
            Ok(index) => value.get(index),
            Err(_) => value.get(step),
        });
    found.map_or("-".into(), |value| {
        value.as_str().map_or(value.to_string(), str::to_owned)
    })
}

fn columns_of(scenario: &Table) -> Vec<&str> {
    scenario["columns"]
        .as_table()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect()
}

/// The sentences of a draft's `advice.missing`.
fn missing_in(scenario: &Table) -> Vec<&str> {
    let sentences = scenario["advice"].get("missing").and_then(Value::as_array);
    sentences
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}

/// The draft and its notes, after checking that each value says where it came from.
fn drafted(sources: Sources) -> (Table, Vec<String>) {
    let Drafted { text, notes, .. } = sources.draft().unwrap();
    let lines: Vec<&str> = text.lines().collect();
    let is_marked = |line: &str| line.contains("# measured: ") || line.contains("# assumed: ");

    for (above, line) in lines.iter().zip(&lines[1..]) {
        let is_setting = line.contains(" = ") && !line.starts_with('#');
        if is_setting && !line.starts_with("name =") {
            let is_marked_above = above.starts_with('#') && is_marked(above);
            assert!(is_marked(line) || is_marked_above, "{line}");
        }
    }
    (text.parse().unwrap(), notes)
}

/// The message with which drafting fails.
fn refusal_of(sources: Sources) -> String {
    sources.draft().unwrap_err().to_string()
}

/// Checks the values at some paths of a draft.
#[track_caller]
fn assert_values(scenario: &Table, expected: &[(&str, &str)]) {
    for (path, value) in expected {
        assert_eq!(value_at(scenario, path), *value, "{path} in {scenario}");
    }
}

/// The table ORDERS, out of the DDL of a whole schema.
fn orders(folder: &TempDir) -> Sources {
    Sources {
        ddl: Some(save(folder, "schema.sql", DDL)),
        table: Some("sales.orders".into()),
        ..Sources::default()
    }
}

#[test]
fn the_starter_and_every_shipped_scenario_are_built_in() {
    Plan::parse(&Sources::default().draft().unwrap().text, "starter", &[]).unwrap();

    let shipped = std::fs::read_dir("scenarios")
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut shipped: Vec<String> = shipped
        .filter_map(|name| Some(name.strip_suffix(".toml")?.to_owned()))
        .collect();
    shipped.sort();
    assert!(shipped.iter().eq(EXAMPLES.iter().map(|(name, _)| name)));
}

#[test]
fn the_dml_history_gives_each_change_its_pace() {
    let folder = tempdir().unwrap();
    let mut text = "START_TIME,TABLE_NAME,ROWS_ADDED,ROWS_UPDATED,ROWS_REMOVED\n".to_owned();
    // Four days of two tables, the latest first: a load every six hours, and a delete at midnight.
    for hour in (0..96).step_by(6).rev() {
        let time = format!("2026-08-0{} {:02}:00:00", 1 + hour / 24, hour % 24);
        let removed = if hour % 24 == 0 { 50 } else { 0 };
        text += &format!("{time},ORDERS,600,0,{removed}\n");
        text += &format!("{time},ITEMS,500,0,{removed}\n");
    }

    let (scenario, _) = drafted(Sources {
        dml: Some(save(&folder, "dml.csv", text)),
        ..orders(&folder)
    });
    let pace = |section: &str| {
        format!(
            "{} {}",
            scenario[section][0]["every"], scenario[section][0]["rows"]
        )
    };
    assert_eq!(
        [pace("load"), pace("delete")],
        ["\"6 hours\" 600", "\"1 day\" 50"]
    );
    assert!(!scenario.contains_key("update"));
}
