use sqlparser::ast::Statement;
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::parser::Parser;
use tempfile::tempdir;
use toml::Table;

use super::*;
use crate::Plan;
use crate::input::tests::save;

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

fn drafted(sources: Sources) -> (Table, Vec<String>) {
    let Drafted { text, notes, .. } = sources.draft().unwrap();
    let lines: Vec<&str> = text.lines().collect();
    let is_marked = |line: &str| line.contains("# measured: ") || line.contains("# assumed: ");
    for pair in lines
        .windows(2)
        .filter(|pair| pair[1].contains(" = ") && !pair[1].starts_with('#'))
    {
        assert!(
            pair[1].starts_with("name =")
                || is_marked(pair[1])
                || (pair[0].starts_with('#') && is_marked(pair[0])),
            "{}",
            pair[1]
        );
    }
    (text.parse().unwrap(), notes)
}

fn orders(folder: &tempfile::TempDir) -> Sources {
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
fn ddl_gives_the_key_and_the_retention_even_from_a_worksheet() {
    let folder = tempdir().unwrap();
    let (plain, _) = drafted(orders(&folder));
    assert_eq!(
        plain["layout"][0]["cluster_by"].as_str(),
        Some("to_date(ordered_at), region")
    );
    assert_eq!(plain["table"]["time_travel"].as_str(), Some("3 days"));
    assert_eq!(plain["table"]["transient"].as_bool(), Some(true));
    let download = format!(
        "\"GET_DDL('SCHEMA', 'SALES')\"\r\n\"{}\"\r\n",
        DDL.replace('"', "\"\"")
    );
    assert_eq!(
        drafted(Sources {
            ddl: Some(save(&folder, "result.csv", download)),
            ..orders(&folder)
        })
        .0,
        plain
    );
    let error = Sources {
        table: None,
        ..orders(&folder)
    }
    .draft()
    .unwrap_err()
    .to_string();
    assert!(
        error.ends_with("it covers customers, orders; choose one with --table"),
        "{error}"
    );
}

#[test]
fn the_profiling_query_is_one_snowflake_select() {
    let sql = orders(&tempdir().unwrap()).profile_query().unwrap();
    assert!(matches!(
        Parser::parse_sql(&SnowflakeDialect, &sql).unwrap()[..],
        [Statement::Query(_)]
    ));
    assert!(
        sql.contains("from sales.ORDERS tablesample") && sql.contains(r#""it's ""odd""" as c2"#)
    );
}

#[test]
fn a_dbt_model_is_written_as_dbt_builds_it() {
    let folder = tempdir().unwrap();
    let model = |name: &str, config: &str| {
        format!(
            r#""model.shop.{name}": {{"resource_type": "model", "name": "{name}", "config": {{{config}}}}}"#
        )
    };
    let nodes = [
        model(
            "whole",
            r#""materialized": "table", "cluster_by": "order_date, customer_id""#,
        ),
        model(
            "again",
            r#""materialized": "incremental", "incremental_strategy": "delete+insert", "unique_key": "id", "cluster_by": ["date_trunc('day', seen)"]"#,
        ),
        model("thin", r#""materialized": "view""#),
    ];
    let dbt = Some(save(
        &folder,
        "manifest.json",
        format!(r#"{{"nodes": {{{}}}}}"#, nodes.join(",")),
    ));
    let of = |model: &str| Sources {
        dbt: dbt.clone(),
        model: Some(model.into()),
        ..Sources::default()
    };
    let (whole, again) = (drafted(of("whole")).0, drafted(of("AGAIN")).0);
    assert_eq!(
        whole["layout"][0]["rebuild"]["order_by"].as_str(),
        Some("order_date, customer_id")
    );
    assert_eq!(again["delete"][0]["reload"].as_bool(), Some(true));
    assert_eq!(again["columns"]["seen"].as_str(), Some("event_time"));
    assert!(
        of("thin")
            .draft()
            .unwrap_err()
            .to_string()
            .contains("stores no rows")
    );
    assert!(
        of("whol")
            .draft()
            .unwrap_err()
            .to_string()
            .contains("did you mean `whole`?")
    );
}

#[test]
fn the_dml_history_gives_each_change_its_pace() {
    let folder = tempdir().unwrap();
    let hours = (0..96)
        .step_by(6)
        .rev()
        .flat_map(|hour| ["ORDERS", "ITEMS"].map(|name| (hour, name)));
    let row = |(hour, name): (u32, &str)| {
        format!(
            "2026-08-0{} {:02}:00:00,{name},{},0,{}\n",
            1 + hour / 24,
            hour % 24,
            name.len() * 100,
            u32::from(hour % 24 == 0) * 50
        )
    };
    let text = format!(
        "START_TIME,TABLE_NAME,ROWS_ADDED,ROWS_UPDATED,ROWS_REMOVED\n{}",
        hours.map(row).collect::<String>()
    );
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

#[test]
fn filters_are_grouped_by_shape_and_their_literals_become_parameters() {
    let folder = tempdir().unwrap();
    let cases: [(&[&str], &str); 8] = [
        (
            &[
                "select * from orders where id = 7",
                "-- mine\nSELECT 1 FROM shop.sales.ORDERS o WHERE (9 = o.ID) and 1=1",
            ],
            "id = :id | \"id\"",
        ),
        (
            &[
                "select 1 from orders o join customers c on c.id = o.id where c.name = 'x' and o.due < '2026-08-09' and o.due >= '2026-08-02'",
            ],
            "due >= dateadd(day, -:due_age, current_date) and due < dateadd(day, :due_width, dateadd(day, -:due_age, current_date)) | \"9\" \"7\"",
        ),
        (
            &[
                "with s as (select * from orders where \"Region\" = 'EU') select 1 from s where udf(amount) > 3",
                "select 1 from orders where region = 'US'",
            ],
            "region = :region | \"choice('EU', 'US')\"",
        ),
        (
            &[
                "select 1 from orders where ordered_at > sysdate() - interval '7 day' and id in (1, 8, 23)",
            ],
            "id in (:id_list) and ordered_at > sysdate() - interval '7 day' | { draw = \"id\", count = 3 }",
        ),
        (
            &["insert into t select * from orders where amount between 5 and 7.5"],
            "amount between :amount and :amount + :amount_width | \"5\" \"2.5\"",
        ),
        (
            &["select 1 from orders where due is null or nope = 1"],
            "(due is null or (select true)) | ",
        ),
        (
            &["select 1 from orders where v:a.b::number = ? and region like 'E%'"],
            "left(region, 1) = :region and v:a.b::number = :v_a_b | \"left(region, 1)\" \"v:a.b::number\"",
        ),
        (
            &[
                "select 1 from orders where due > (select max(due) from other) and region ilike '%x%'",
            ],
            " | ",
        ),
    ];
    for (queries, expected) in cases {
        let ignored = [
            "select 1 from orders_v2 where id = 1",
            "select 1 from other.orders where id = 1",
            "with orders as (select 1) select * from orders",
        ];
        let row = |sql: &&str| format!("2026-08-11 12:00,\"{}\",Small\n", sql.replace('"', "\"\""));
        let rows: String = queries.iter().chain(&ignored).map(row).collect();
        let text = format!(
            "START_TIME,QUERY_TEXT,WAREHOUSE_SIZE\n{rows}2026-08-11 12:00,select 1 from orders where amount = 1,\n"
        );
        let (scenario, notes) = drafted(Sources {
            queries: Some(save(&folder, "queries.csv", text)),
            ..orders(&folder)
        });
        let [query] = &scenario["query"].as_array().unwrap()[..] else {
            panic!("{scenario}")
        };
        let params = query
            .get("params")
            .and_then(|params| params.as_table())
            .into_iter()
            .flat_map(|params| params.values());
        let filter = query
            .get("where")
            .and_then(|filter| filter.as_str())
            .unwrap_or_default();
        assert_eq!(
            format!(
                "{filter} | {}",
                Vec::from_iter(params.map(ToString::to_string)).join(" ")
            ),
            expected
        );
        assert_eq!(query["per_day"].as_integer(), Some(queries.len() as i64));
        for unknown in ["udf(amount) > ", "nope = ", "region ilike "]
            .iter()
            .filter(|term| queries[0].contains(**term))
        {
            assert!(
                notes
                    .iter()
                    .any(|note| note.ends_with(&format!("cannot prune: {unknown}?"))),
                "{notes:?}"
            );
        }
    }
}

proptest::proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn any_sample_gives_a_scenario_that_compiles(rows in 1usize..400, shapes in proptest::collection::vec((0..9, 1i64..2000, 0u64..40), 1..5)) {
        let cell = |row: usize, &(shape, size, seed): &(i32, i64, u64)| {
            let (random, rising) = (crate::expr::program::hash64(seed, row as i64), row as i64 * size / 100);
            match shape {
                _ if random.rem_euclid(40) < seed as i64 - 25 => String::new(),
                0 => (random % size).to_string(),
                1 => (random >> (size % 60)).max(-i64::MAX + 1).to_string(),
                2 => format!("{}.5", rising + random % 9),
                3 => sql::Datum::Date(19_000 + rising + random % 3).to_string(),
                4 => sql::Datum::Timestamp(rising * size * 1_000_003).to_string(),
                5 => sql::Datum::Date(if random % 50 == 0 { 2_932_896 } else { random % size }).to_string(),
                6 => format!("it's\\{:09}", rising),
                7 => format!("é#{}", random % size),
                _ => (random % size == 0).to_string(),
            }
        };
        let line = |row| shapes.iter().map(|shape| cell(row, shape) + ",").collect::<String>() + "1\n";
        let names = ["select", "Two Words", "event_time", "a-b"][..shapes.len()].join(",");
        let folder = tempdir().unwrap();
        let sample = Some(save(&folder, "rows.csv", format!("{names},one\n{}", (0..rows).map(line).collect::<String>())));
        let rows = Some(1 << (rows % 36)).filter(|_| rows % 3 > 0);
        drafted(Sources { sample, rows, ..Sources::default() });
    }
}
