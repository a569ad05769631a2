//! Tables and columns keep their spelling, in any case and with any quotes.

use sqlparser::ast::Statement;
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::parser::Parser;

use super::*;

#[test]
fn the_profiling_query_is_one_snowflake_select() {
    let sql = orders(&tempdir().unwrap()).profile_query().unwrap();
    assert!(matches!(
        Parser::parse_sql(&SnowflakeDialect, &sql).unwrap()[..],
        [Statement::Query(_)]
    ));
    assert!(
        sql.contains("from sales.orders tablesample") && sql.contains(r#""it's ""odd""" as c2"#)
    );
    assert!(sql.contains(r#"select '"Region"' as column_name"#));
}

#[test]
fn a_column_keeps_its_spelling_in_every_place() {
    let ddl = r#"create table "orders" ("customerId" INT, "ORDER" INT, "a.b ""c""" INT, PLAIN INT, PAYLOAD VARIANT);"#;
    let cases = [
        (r#""customerId""#, r#""customerId""#),
        (r#"o."ORDER""#, r#""ORDER""#),
        (r#""a.b ""c""""#, r#""a.b ""c""""#),
        ("O.Plain", "plain"),
        ("PAYLOAD:accountId", "payload:accountId"),
        ("o.payload:items[0].SKU", "payload:items[0].SKU"),
        (r#"payload:"Net Total""#, r#"payload:"Net Total""#),
    ];
    for (written, spelled) in cases {
        let scenario = draft_of(
            ddl,
            &[&format!(r#"select 1 from "orders" o where {written} > 5"#)],
        );
        assert_eq!(value_at(&scenario, "table.name"), "\"orders\"");
        assert_eq!(columns_of(&scenario), [spelled]);
        assert_eq!(value_at(&scenario, "layout.1.cluster_by"), spelled);
        assert!(
            value_at(&scenario, "query.0.where").starts_with(&format!("{spelled} > :")),
            "{scenario}"
        );
    }
}

#[test]
fn a_date_part_is_not_taken_for_a_column() {
    let ddl = r#"create table T cluster by (date_trunc(day, "day")) ("day" TIMESTAMP);"#;
    assert_eq!(
        value_at(&draft_of(ddl, &[]), "layout.0.cluster_by"),
        r#"date_trunc(day, "day")"#
    );
}

#[test]
fn the_ddl_spells_a_column_before_the_queries_and_they_before_the_sample() {
    let folder = tempdir().unwrap();
    let sample = Some(save(&folder, "t.csv", "USERID,Net Total\n1,2\n3,4\n"));
    let query = r#"select 1 from t where "userId" = 1"#;
    let cases: [(&str, &[&str], &[&str]); 3] = [
        (
            r#"create table T ("UserID" INT);"#,
            &[query],
            &["\"UserID\""],
        ),
        ("", &[query], &["\"userId\""]),
        ("", &[], &["userid", "\"Net Total\""]),
    ];
    for (ddl, queries, spelled) in cases {
        let (scenario, _) = drafted(Sources {
            sample: sample.clone(),
            ..sources(&folder, ddl, queries)
        });
        assert_eq!(columns_of(&scenario), spelled);
    }
}

#[test]
fn names_that_differ_only_in_case_are_not_merged() {
    let ddl = r#"create table T (ID INT, "id" INT, V VARIANT);"#;
    for (usual, other) in [("id", "\"id\""), ("v:userId", "v:userid")] {
        let usual_query = format!("select 1 from t where {usual} = 1");
        let other_query = format!("select 1 from t where {other} = 1");
        let scenario = draft_of(ddl, &[&other_query, &usual_query, &usual_query]);

        assert_eq!(columns_of(&scenario), [usual]);
        assert_values(
            &scenario,
            &[("query.0.per_day", "2"), ("query.1.where", "-")],
        );
        assert!(missing_in(&scenario)[0].starts_with("1 queries a day"));
    }
}

#[test]
fn a_table_is_named_in_full_and_told_from_one_in_another_case() {
    let both = r#"create table ORDERS (A INT); create table "orders" (A INT);"#;
    let queries = [
        "select 1 from orders",
        r#"select 1 from "orders""#,
        r#"select 2 from "orders""#,
    ];
    let cases: [(&str, &str, &[&str], &str, &str); 8] = [
        (both, "orders", &queries, "orders", "1"),
        (both, "\"orders\"", &queries, "\"orders\"", "2"),
        ("", "orders", &queries, "orders", "1"),
        ("", "orders", &queries[1..], "\"orders\"", "2"),
        (
            r#"create table DB.S."My t.1" (A INT);"#,
            "\"My t.1\"",
            &[r#"select 1 from "My t.1""#],
            "db.s.\"My t.1\"",
            "1",
        ),
        (
            PLAIN,
            "Sales.Orders",
            &["select 1 from SHOP.sales.orders"],
            "shop.sales.orders",
            "1",
        ),
        (
            PLAIN,
            "orders",
            &["select 1 from a.orders", "select 1 from b.orders"],
            "orders",
            "2",
        ),
        (
            "",
            "\"2027 it's\"",
            &["select 1 from \"2027 it's\""],
            "\"2027 it's\"",
            "1",
        ),
    ];
    for (ddl, table, queries, name, per_day) in cases {
        let folder = tempdir().unwrap();
        let (scenario, _) = drafted(Sources {
            table: Some(table.into()),
            ..sources(&folder, ddl, queries)
        });
        assert_values(
            &scenario,
            &[("table.name", name), ("query.0.per_day", per_day)],
        );
    }
}

#[test]
fn a_history_gives_the_schema_as_snowflake_stores_it() {
    let folder = tempdir().unwrap();
    let dml = "START_TIME,DATABASE_NAME,SCHEMA_NAME,TABLE_NAME,ROWS_ADDED,ROWS_UPDATED,ROWS_REMOVED
        2026-08-01,SHOP,Sales.EU,ORDERS,5,0,0\n2026-08-01,SHOP,Sales.EU,orders,7,0,0";
    let dml = Some(save(&folder, "dml.csv", dml));
    let (scenario, _) = drafted(Sources {
        dml,
        ..sources(&folder, PLAIN, &[])
    });
    assert_values(
        &scenario,
        &[
            ("table.name", "shop.\"Sales.EU\".orders"),
            ("load.0.rows", "5"),
        ],
    );
}
