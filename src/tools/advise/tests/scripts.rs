//! The SQL that is printed for a given step.

use sqlparser::dialect::SnowflakeDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{ORDERS, all_of, first_step, scenario, without_comments};
use crate::{Plan, Scripts};

const SORT_ONCE: &str =
    r#"[{}, { name = "b", rebuild = { at = "start", order_by = "customer" } }]"#;
const SORT_WEEKLY: &str =
    r#"[{}, { name = "b", rebuild = { every = "1 week", order_by = "customer" } }]"#;
/// Gives the table a database and a schema.
const FULL_NAME: &str = "table.name=db.sales.orders";

/// Gives the scripts that go from the first of two `layouts`, written as a TOML list, to the second.
fn scripts(layouts: &str, overrides: &[&str]) -> Scripts {
    let plan = scenario(&format!("layout = {layouts}"), overrides);
    Scripts::new(first_step(&plan))
}

#[track_caller]
fn assert_has(script: &str, part: &str) {
    assert!(script.contains(part), "`{part}` is not in:\n{script}");
}

/// Lists, in lower case, the words of a script that are outside quotes and comments.
fn bare_words(script: &str) -> Vec<String> {
    let mut words = Vec::new();
    for token in Tokenizer::new(&SnowflakeDialect, script)
        .tokenize()
        .unwrap()
    {
        if let Token::Word(word) = token
            && word.quote_style.is_none()
        {
            words.push(word.value.to_lowercase());
        }
    }
    words
}

#[test]
fn a_key_and_search_are_applied_and_undone() {
    let layouts = r#"[{ cluster_by = "LINEAR(ts)" },
        { name = "b", cluster_by = "LINEAR(customer, to_date(ts))", search_optimization = ["customer"] }]"#;
    let sql = scripts(layouts, &[FULL_NAME]);

    let apply = "ALTER TABLE db.sales.orders CLUSTER BY (customer, to_date(ts));\n\
                 ALTER TABLE db.sales.orders ADD SEARCH OPTIMIZATION ON EQUALITY(customer);";
    assert_eq!(sql.apply, apply);

    let undo = "ALTER TABLE db.sales.orders DROP SEARCH OPTIMIZATION ON EQUALITY(customer);\n\
                ALTER TABLE db.sales.orders CLUSTER BY (ts);";
    assert_eq!(without_comments(&sql.undo), undo);
    assert_has(&sql.undo, "cannot restore the order");

    let config = r#"{{ config(cluster_by=["customer", "to_date(ts)"], post_hook="#;
    assert!(sql.dbt.starts_with(config), "{}", sql.dbt);
}

#[test]
fn an_overwrite_follows_its_checks_and_its_clone_in_one_block() {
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

    for layouts in [SORT_ONCE, SORT_WEEKLY] {
        let apply = scripts(layouts, &[FULL_NAME]).apply;
        assert_eq!(apply.matches("INSERT OVERWRITE").count(), 1);

        let parts: Vec<&str> = apply.split("$$").collect();
        let [_, block, _] = parts[..] else {
            panic!("there is not exactly one block in:\n{apply}")
        };
        let places = steps.map(|step| block.find(step).expect(step));
        assert!(places.is_sorted(), "{block}");
    }
}

#[test]
fn a_scheduled_sort_is_a_task_that_is_checked_and_dropped() {
    let sql = scripts(SORT_WEEKLY, &[FULL_NAME]);
    let task = "db.sales.orders_clustersim_sort";

    assert_has(&sql.apply, "SCHEDULE = '10080 MINUTES'");
    assert!(sql.apply.ends_with(&format!("ALTER TASK {task} RESUME;")));
    assert_eq!(without_comments(&sql.undo), format!("DROP TASK {task};"));

    let finds_task =
        "task_name = 'ORDERS_CLUSTERSIM_SORT' AND schema_name = 'SALES' AND database_name = 'DB'";
    assert_has(&sql.check, finds_task);
}

#[test]
fn a_job_or_a_model_that_exists_is_never_replaced() {
    let layouts = r#"[{ rebuild = { every = "1 day" }, derived = [{ name = "mart", every = "1 day" }] },
        { name = "b", rebuild = { every = "1 day", order_by = "ts" },
          derived = [{ name = "mart", every = "1 day", order_by = "customer" }] }]"#;
    let sql = scripts(layouts, &[]);

    // The new orders are only told of, in comments.
    assert_eq!(without_comments(&sql.apply), "");
    assert_eq!(without_comments(&sql.undo), "");
    assert_has(&sql.apply, "ORDER BY ts");
    assert_has(&sql.apply, "ORDER BY customer");
}

#[test]
fn a_new_copy_replaces_nothing_and_is_not_dropped_unseen() {
    let layouts = r#"[{}, { name = "b", derived = [
        { name = '"Hot"', every = "1 day", order_by = "customer", where = "ts > current_date - 9 -- recent" },
    ] }]"#;
    let sql = scripts(layouts, &[]);

    let create = "CREATE TABLE \"Hot\" AS SELECT * FROM orders WHERE ts > current_date - 9   ORDER BY customer;";
    assert_eq!(without_comments(&sql.apply), create);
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
    assert!(has_note("date_trunc('month', ts)"));
    assert!(has_note("trunc(customer, -2)"));
    assert!(!has_note("to_date(ts), floor(customer, -2)"));
}

#[test]
fn dropping_a_classic_key_says_that_it_may_be_for_good() {
    let layouts = "[{ cluster_by = 'customer' }, {}]";
    let sql = scripts(layouts, &["table.service=classic"]);
    assert_has(&sql.apply, "Classic for good");
    assert_has(&sql.undo, "Optima");
}

#[test]
fn a_key_is_printed_in_its_columns_own_spelling() {
    // These are a path, a name that keeps its case, and a reserved word.
    let more_columns = r#""v:accountId" = "1", '"Region"' = "2", order = "3""#;
    let mut text = ORDERS.replace("customer = ", &format!("{more_columns}, customer = "));
    text += r#"layout = [{}, { cluster_by = 'region, V:ACCOUNTID::number, "order"' }]"#;
    let plan = Plan::parse(&text, "orders.toml", &[]).unwrap();

    let expected = r#"ALTER TABLE orders CLUSTER BY ("Region", v:accountId::number, "order");"#;
    assert_eq!(Scripts::new(first_step(&plan)).apply, expected);
}

#[test]
fn a_string_in_a_key_keeps_its_escapes() {
    let layouts = r#"[{}, { cluster_by = """iff(customer > 5, '\\\\', 'it''s')""" }]"#;
    let apply = without_comments(&scripts(layouts, &[]).apply);

    let expected = r"ALTER TABLE orders CLUSTER BY (iff(customer > 5, '\\', 'it''s'));";
    assert_eq!(apply, expected);
}

#[test]
fn names_stay_names_in_sql() {
    // Each name would put the word `evil` or `b` into the SQL itself, if it were quoted wrongly.
    let table_names = [
        "evil\"; evil",
        "evil'); evil --",
        "evil\nevil",
        "evil\\",
        "=evil",
        "a.b.c.evil",
        "evil /*",
    ];
    let templated_column = "columns.evil; {{ x }}=uniform(1, 9)";
    let two_line_column = "columns.evil\nb=1 + customer";
    let layouts = r#"[{}, { name = "b", cluster_by = '"evil; {{ x }}"', sort_on_load = "\"evil\nb\"",
        search_optimization = ["evil; {{ x }}"] }]"#;

    for name in table_names {
        let table = format!("table.name={}", toml::Value::from(name));
        let sql = scripts(layouts, &[&table, templated_column, two_line_column]);

        for script in [sql.apply, sql.undo, sql.check] {
            assert_has(&script.to_lowercase(), "evil");
            for word in bare_words(&script) {
                assert!(word != "evil" && word != "b", "{script}");
            }
        }
        // dbt renders a hook twice, so the braces must survive one rendering.
        assert_has(&sql.dbt, r#"EQUALITY(\"evil; {{ '{' }}{{ '{' }} x }}\")"#);
    }
}
