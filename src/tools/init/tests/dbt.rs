//! What a dbt manifest puts in a draft.

use super::*;

const TABLE: &str = r#""materialized": "table", "cluster_by": ["amount"]"#;
const INCREMENTAL: &str =
    r#""materialized": "incremental", "unique_key": "id", "cluster_by": ["score"]"#;

/// This DDL, one query, and a manifest of one model with this `config`.
fn with_model(folder: &TempDir, ddl: &str, config: &str) -> Sources {
    let node = format!(
        r#"{{"resource_type": "model", "name": "orders", "database": "db", "schema": "s",
            "config": {{{config}}}, "columns": {{"score": {{"data_type": "float"}}}}}}"#
    );
    let dbt = save(
        folder,
        "manifest.json",
        format!(r#"{{"nodes": {{"model.p.orders": {node}}}}}"#),
    );
    Sources {
        dbt: Some(dbt),
        ..sources(folder, ddl, &[BY_CUSTOMER])
    }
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

    let (whole, _) = drafted(of("whole"));
    assert_eq!(
        whole["layout"][0]["rebuild"]["order_by"].as_str(),
        Some("order_date, customer_id")
    );

    let (again, _) = drafted(of("AGAIN"));
    assert_eq!(again["delete"][0]["reload"].as_bool(), Some(true));
    assert_eq!(again["columns"]["seen"].as_str(), Some("event_time"));

    assert!(refusal_of(of("thin")).contains("stores no rows"));
    assert!(refusal_of(of("whol")).contains("did you mean `whole`?"));
}

#[test]
fn a_table_model_is_rebuilt_in_every_layout() {
    let (scenario, _) = drafted(with_model(&tempdir().unwrap(), PLAIN, TABLE));
    assert_values(
        &scenario,
        &[
            ("table.name", "db.s.orders"),
            ("table.dbt", "table"),
            ("table.service", "optima"),
            ("load.0.via", "insert"),
        ],
    );

    for (layout, order) in ["amount", "-", "customer_id"].into_iter().enumerate() {
        assert_eq!(
            value_at(&scenario, &format!("layout.{layout}.rebuild.every")),
            "1 day"
        );
        assert_eq!(
            value_at(&scenario, &format!("layout.{layout}.rebuild.order_by")),
            order
        );
    }
}

#[test]
fn an_incremental_model_is_never_sorted_and_only_the_ddl_proves_its_key() {
    let folder = tempdir().unwrap();
    let keyed = PLAIN.replace("ORDERS", "ORDERS cluster by (AMOUNT)");
    for (ddl, key) in [(PLAIN, "-"), (&keyed, "amount"), ("", "score")] {
        let (scenario, _) = drafted(with_model(&folder, ddl, INCREMENTAL));
        assert_eq!(value_at(&scenario, "table.dbt"), "incremental");
        assert_eq!(value_at(&scenario, "layout.0.cluster_by"), key);
        assert!(!scenario.to_string().contains("sort_on_load"));
    }

    let alone = with_model(&folder, "", INCREMENTAL).draft().unwrap().text;
    assert!(
        alone
            .lines()
            .any(|line| line.starts_with("cluster_by = \"score\"") && line.contains("# assumed"))
    );
    assert!(
        alone.contains("service = \"classic\"") && alone.contains("float_columns = [\"score\"]")
    );
}

#[test]
fn an_insert_overwrite_model_is_written_whole_and_unsorted() {
    let config = format!(r#"{INCREMENTAL}, "incremental_strategy": "insert_overwrite""#);
    let (scenario, _) = drafted(with_model(&tempdir().unwrap(), "", &config));
    assert_values(
        &scenario,
        &[
            ("table.dbt", "incremental"),
            ("layout.0.rebuild.every", "1 day"),
            ("layout.0.rebuild.order_by", "-"),
        ],
    );
}

#[test]
fn the_table_that_the_user_names_comes_before_the_manifests() {
    let folder = tempdir().unwrap();
    for (ddl, table) in [
        (PLAIN, "prod.sales.orders"),
        ("", "prod.sales.orders"),
        ("", "sold"),
    ] {
        let model = with_model(&folder, ddl, TABLE);
        let named = Sources {
            table: Some(table.into()),
            model: Some("orders".into()),
            queries: None,
            ..model
        };
        assert_eq!(value_at(&drafted(named).0, "table.name"), table);
    }
}
