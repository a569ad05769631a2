//! What a table's DDL puts in a draft.

use super::*;

#[test]
fn ddl_gives_the_key_and_the_retention_even_from_a_worksheet() {
    let folder = tempdir().unwrap();
    let (plain, _) = drafted(orders(&folder));
    assert_eq!(
        plain["layout"][0]["cluster_by"].as_str(),
        Some("to_date(ordered_at), \"Region\"")
    );
    assert_eq!(plain["table"]["time_travel"].as_str(), Some("3 days"));
    assert_eq!(plain["table"]["transient"].as_bool(), Some(true));

    let download = format!(
        "\"GET_DDL('SCHEMA', 'SALES')\"\r\n\"{}\"\r\n",
        DDL.replace('"', "\"\"")
    );
    let (downloaded, _) = drafted(Sources {
        ddl: Some(save(&folder, "result.csv", download)),
        ..orders(&folder)
    });
    assert_eq!(downloaded, plain);

    let error = refusal_of(Sources {
        table: None,
        ..orders(&folder)
    });
    assert!(
        error.ends_with("it covers customers, orders; choose one with --table"),
        "{error}"
    );
}

#[test]
fn each_kind_of_table_is_told_apart() {
    let iceberg = "ICEBERG TABLE ORDERS (CUSTOMER_ID LONG, S STRING) EXTERNAL_VOLUME = 'V'";
    let cases = [
        ("TABLE ORDERS (CUSTOMER_ID INT)", "-"),
        (
            "dynamic table ORDERS(DAY, CUSTOMER_ID) target_lag = '1 hour' as select * from raw",
            "dynamic",
        ),
        (
            "dynamic iceberg table ORDERS(CUSTOMER_ID) catalog = 'SNOWFLAKE' as select 1",
            "dynamic",
        ),
        (
            "dynamic table ORDERS target_lag = '1 hour' as select (a) from raw",
            "dynamic",
        ),
        (&format!("{iceberg} CATALOG = 'SNOWFLAKE'"), "iceberg"),
        (&format!("{iceberg} CATALOG = 'GLUE'"), "external"),
        ("ICEBERG TABLE ORDERS CATALOG_TABLE_NAME = 'o'", "external"),
        (
            "external table ORDERS partition by (DAY) location = @FILES",
            "external",
        ),
        (
            "HYBRID TABLE ORDERS (CUSTOMER_ID INT, primary key (CUSTOMER_ID), index I (CUSTOMER_ID))",
            "hybrid",
        ),
        ("event table ORDERS", "event"),
    ];
    for (definition, kind) in cases {
        let scenario = draft_of(&format!("create or replace {definition};"), &[BY_CUSTOMER]);
        assert_eq!(value_at(&scenario, "table.kind"), kind, "{definition}");
        assert_eq!(columns_of(&scenario), ["customer_id"], "{definition}");

        let key = if ["hybrid", "external"].contains(&kind) {
            "-"
        } else {
            "customer_id"
        };
        assert_eq!(
            value_at(&scenario, "layout.1.cluster_by"),
            key,
            "{definition}"
        );
    }
}

#[test]
fn any_policy_or_tag_counts_and_some_prove_the_edition() {
    let cases = [
        ("(A INT WITH MASKING POLICY G.P.M)", "true", "enterprise"),
        (
            "(A INT WITH MASKING POLICY #UNKNOWN_POLICY, B INT)",
            "true",
            "enterprise",
        ),
        (
            "(A INT) WITH ROW ACCESS POLICY G.P.R ON (A)",
            "true",
            "enterprise",
        ),
        ("(A INT WITH PROJECTION POLICY P)", "true", "-"),
        (
            "(A INT) WITH AGGREGATION POLICY P ENTITY KEY (A)",
            "true",
            "-",
        ),
        ("(A INT) WITH JOIN POLICY P", "true", "-"),
        (
            "(A INT) WITH STORAGE LIFECYCLE POLICY P ON (A)",
            "true",
            "-",
        ),
        (
            "(A INT WITH TAG (#UNKNOWN_TAG='#UNKNOWN_VALUE'))",
            "true",
            "-",
        ),
        (
            "(A INT); alter table T modify column A set masking policy M",
            "true",
            "enterprise",
        ),
        (
            "(A INT); alter table if exists S.T set tag OWNER = 'x'",
            "true",
            "-",
        ),
        (
            "(A INT); create schema S with tag (OWNER = 'x')",
            "true",
            "-",
        ),
        (
            "(A INT); alter table OTHER add row access policy R on (A)",
            "-",
            "-",
        ),
        (
            "(POLICY INT references POLICY(ID), TAG VARCHAR(9) COMMENT 'masking policy')",
            "-",
            "-",
        ),
        ("(A INT) DATA_RETENTION_TIME_IN_DAYS = 1", "-", "-"),
        ("(A INT) DATA_RETENTION_TIME_IN_DAYS = 2", "-", "enterprise"),
        (
            "(A INT); alter table T add search optimization on equality(A)",
            "-",
            "enterprise",
        ),
    ];
    for (definition, policies, edition) in cases {
        let scenario = draft_of(&format!("create table T {definition};"), &[]);
        let found = [
            value_at(&scenario, "table.policies"),
            value_at(&scenario, "advice.edition"),
        ];
        assert_eq!(found, [policies, edition], "{definition}");
    }
}

#[test]
fn virtual_and_float_columns_are_listed_as_far_as_they_are_used() {
    let ddl = "create table ORDERS (CUSTOMER_ID INT GENERATED ALWAYS AS IDENTITY, SCORE FLOAT, RANK DOUBLE,
        SSN VARCHAR WITH MASKING POLICY #UNKNOWN_POLICY,
        GROSS NUMBER(12,2) AS (SCORE * 2), NET NUMBER(12,2) AS (SCORE * 0.8));";
    let unused = draft_of(ddl, &[BY_CUSTOMER]);
    assert_eq!(value_at(&unused, "table.virtual_columns"), r#"["gross"]"#);
    assert_eq!(value_at(&unused, "table.float_columns"), "-");

    let used = draft_of(ddl, &["select 1 from orders where net > 5 and score = 1.5"]);
    assert_eq!(value_at(&used, "table.virtual_columns"), r#"["net"]"#);
    assert_eq!(value_at(&used, "table.float_columns"), r#"["score"]"#);
    assert_eq!(value_at(&used, "layout.1.cluster_by"), "score");
}

#[test]
fn the_last_statement_says_what_the_key_is() {
    let create = "-- notes\ncreate table NOTES cluster by (ID)(\nID INT, DAY DATE,\n\"createdOn\" TIMESTAMP_NTZ(9)\n);";
    let cases = [
        ("", "id"),
        ("alter table NOTES cluster by (DAY);", "day"),
        ("alter table NOTES drop clustering key;", "-"),
        ("alter table \"notes\" cluster by (DAY);", "id"),
        (
            "alter table NOTES add column \"b\" date; alter table NOTES cluster by (\"b\");",
            "\"b\"",
        ),
    ];
    for (alter, key) in cases {
        let scenario = draft_of(&format!("{create}\n{alter}"), &[]);
        assert_eq!(value_at(&scenario, "layout.0.cluster_by"), key);
    }
}

#[test]
fn clustering_information_proves_no_key_and_an_old_key_is_on_classic() {
    let keyed = PLAIN.replace("ORDERS", "ORDERS cluster by (CUSTOMER_ID)");
    let classic = r#", "version": "CLASSIC""#;
    let histogram = r#", "partition_depth_histogram": {"00001": 0}"#;
    let cases = [
        (PLAIN, classic, "-", "optima"),
        ("", histogram, "-", "classic"),
        (&keyed, "", "customer_id", "classic"),
        (&keyed, histogram, "customer_id", "classic"),
        (&keyed, r#", "version": "OPTIMA""#, "customer_id", "optima"),
    ];
    for (ddl, more, key, service) in cases {
        let folder = tempdir().unwrap();
        let information = format!(
            r#"{{"cluster_by_keys": "LINEAR(CUSTOMER_ID)", "total_partition_count": 6000{more}}}"#
        );
        let information = Some(save(&folder, "information.json", information));
        let (scenario, _) = drafted(Sources {
            information,
            ..sources(&folder, ddl, &[])
        });

        let paths = [
            "layout.0.cluster_by",
            "existing.sorted_by",
            "table.service",
            "existing.partitions",
        ];
        assert_eq!(
            paths.map(|path| value_at(&scenario, path)),
            [key, key, service, "6000"],
            "{ddl} {more}"
        );
    }
}
