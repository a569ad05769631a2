//! The SQL that is printed for a given step.

use sqlparser::dialect::SnowflakeDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{all_of, first_step, scenario, without_comments};
use crate::Scripts;

const SORT_ONCE: &str =
    r#"[{}, { name = "b", rebuild = { at = "start", order_by = "customer" } }]"#;
const SORT_WEEKLY: &str =
    r#"[{}, { name = "b", rebuild = { every = "1 week", order_by = "customer" } }]"#;

fn scripts(layouts: &str, overrides: &[&str]) -> Scripts {
    Scripts::new(first_step(&scenario(
        &format!("layout = {layouts}"),
        overrides,
    )))
}

#[test]
fn a_key_and_search_are_applied_and_undone() {
    let sql = scripts(
        r#"[{ cluster_by = "LINEAR(ts)" },
            { name = "b", cluster_by = "LINEAR(customer, to_date(ts))", search_optimization = ["customer"] }]"#,
        &["table.name=db.sales.orders"],
    );
    let apply = "ALTER TABLE db.sales.orders CLUSTER BY (customer, to_date(ts));
ALTER TABLE db.sales.orders ADD SEARCH OPTIMIZATION ON EQUALITY(customer);";
    let undo = "ALTER TABLE db.sales.orders DROP SEARCH OPTIMIZATION ON EQUALITY(customer);
ALTER TABLE db.sales.orders CLUSTER BY (ts);";
    assert_eq!(sql.apply, apply);
    assert_eq!(without_comments(&sql.undo), undo);
    assert!(
        sql.undo.contains("cannot restore the order"),
        "{}",
        sql.undo
    );
    assert!(
        sql.dbt
            .starts_with(r#"{{ config(cluster_by=["customer", "to_date(ts)"], post_hook="#)
    );
}

#[test]
fn an_overwrite_follows_its_checks_and_its_clone_in_one_block() {
    for layouts in [SORT_ONCE, SORT_WEEKLY] {
        let apply = scripts(layouts, &["table.name=db.sales.orders"]).apply;
        let [_, block, _] = apply.split("$$").collect::<Vec<_>>()[..] else {
            panic!("{apply}")
        };
        let steps = [
            "db.information_schema.policy_references",
            "RAISE has_policy",
            "SHOW STREAMS",
            "RAISE has_stream",
            "dynamic_table_graph_history",
            "RAISE has_dependent",
            "db.sales.orders_clustersim_backup CLONE db.sales.orders",
            "INSERT OVERWRITE INTO db.sales.orders SELECT * FROM db.sales.orders ORDER BY customer;",
        ];
        let places = steps.map(|step| block.find(step).unwrap_or_else(|| panic!("{step}")));
        assert!(places.is_sorted(), "{block}");
        assert_eq!(apply.matches("INSERT OVERWRITE").count(), 1);
    }
}

#[test]
fn a_scheduled_sort_is_a_task_that_is_checked_and_dropped() {
    let sql = scripts(SORT_WEEKLY, &["table.name=db.sales.orders"]);
    assert!(sql.apply.contains("SCHEDULE = '10080 MINUTES'"));
    assert!(
        sql.apply
            .ends_with("ALTER TASK db.sales.orders_clustersim_sort RESUME;")
    );
    assert_eq!(
        without_comments(&sql.undo),
        "DROP TASK db.sales.orders_clustersim_sort;"
    );
    assert!(sql.check.contains(
        "task_name = 'ORDERS_CLUSTERSIM_SORT' AND schema_name = 'SALES' AND database_name = 'DB'"
    ));
}

#[test]
fn a_job_or_a_model_that_exists_is_never_replaced() {
    let sql = scripts(
        r#"[{ rebuild = { every = "1 day" }, derived = [{ name = "mart", every = "1 day" }] },
            { name = "b", rebuild = { every = "1 day", order_by = "ts" },
              derived = [{ name = "mart", every = "1 day", order_by = "customer" }] }]"#,
        &[],
    );
    assert_eq!(without_comments(&sql.apply), "");
    assert_eq!(without_comments(&sql.undo), "");
    assert!(sql.apply.contains("ORDER BY ts") && sql.apply.contains("ORDER BY customer"));
}

#[test]
fn a_new_copy_replaces_nothing_and_is_not_dropped_unseen() {
    let sql = scripts(
        r#"[{}, { name = "b", derived = [{ name = '"Hot"', every = "1 day", order_by = "customer",
                                          where = "ts > current_date - 9 -- recent" }] }]"#,
        &[],
    );
    assert_eq!(
        without_comments(&sql.apply),
        "CREATE TABLE \"Hot\" AS SELECT * FROM orders WHERE ts > current_date - 9   ORDER BY customer;"
    );
    assert_eq!(without_comments(&sql.undo), "");
}

#[test]
fn dbt_is_never_told_to_refresh_in_full() {
    for layouts in [SORT_ONCE, SORT_WEEKLY] {
        let printed = all_of(&scripts(layouts, &[])).to_lowercase();
        assert!(!printed.contains("refresh"), "{printed}");
    }
}

#[test]
fn a_key_that_copy_refuses_comes_with_a_note() {
    let has_note = |key: &str| {
        let layouts = format!("[{{}}, {{ cluster_by = \"{key}\" }}]");
        scripts(&layouts, &[]).apply.contains("COPY INTO may fail")
    };
    assert!(has_note("date_trunc('month', ts)") && has_note("trunc(customer, -2)"));
    assert!(!has_note("to_date(ts), floor(customer, -2)"));
}

#[test]
fn dropping_a_classic_key_says_that_it_may_be_for_good() {
    let sql = scripts(
        "[{ cluster_by = 'customer' }, {}]",
        &["table.service=classic"],
    );
    assert!(sql.apply.contains("Classic for good") && sql.undo.contains("Optima"));
}

#[test]
fn a_key_is_printed_in_its_columns_own_spelling() {
    let mut text = super::ORDERS.replace(
        "customer = ",
        r#""v:accountId" = "1", '"Region"' = "2", order = "3", customer = "#,
    );
    text += "layout = [{}, { cluster_by = 'region, V:ACCOUNTID::number, \"order\"' }]";
    let scenario = crate::Plan::parse(&text, "orders.toml", &[]).unwrap();
    assert_eq!(
        Scripts::new(first_step(&scenario)).apply,
        "ALTER TABLE orders CLUSTER BY (\"Region\", v:accountId::number, \"order\");"
    );
}

#[test]
fn a_string_in_a_key_keeps_its_escapes() {
    let layouts = r#"[{}, { cluster_by = """iff(customer > 5, '\\\\', 'it''s')""" }]"#;
    let apply = without_comments(&scripts(layouts, &[]).apply);
    assert_eq!(
        apply,
        r"ALTER TABLE orders CLUSTER BY (iff(customer > 5, '\\', 'it''s'));"
    );
}

#[test]
fn names_stay_names_in_sql() {
    let layouts = r#"[{}, { name = "b", cluster_by = '"evil; {{ x }}"', sort_on_load = "\"evil\nb\"",
        search_optimization = ["evil; {{ x }}"] }]"#;
    for name in [
        "evil\"; evil",
        "evil'); evil --",
        "evil\nevil",
        "evil\\",
        "=evil",
        "a.b.c.evil",
        "evil /*",
    ] {
        let table = format!("table.name={}", toml::Value::from(name));
        let sql = scripts(
            layouts,
            &[
                &table,
                "columns.evil; {{ x }}=uniform(1, 9)",
                "columns.evil\nb=1 + customer",
            ],
        );
        for script in [sql.apply, sql.undo, sql.check] {
            let tokens = Tokenizer::new(&SnowflakeDialect, &script)
                .tokenize()
                .unwrap();
            let is_loose = |token: &Token| matches!(token, Token::Word(word) if word.quote_style.is_none() && ["evil", "b"].contains(&&*word.value.to_lowercase()));
            assert!(
                script.to_lowercase().contains("evil") && !tokens.iter().any(is_loose),
                "{script}"
            );
        }
        // dbt renders a hook twice.
        assert!(
            sql.dbt
                .contains(r#"EQUALITY(\"evil; {{ '{' }}{{ '{' }} x }}\")"#),
            "{}",
            sql.dbt
        );
    }
}
