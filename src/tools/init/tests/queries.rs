//! What a query history puts in a draft.

use super::*;

/// A drafted query as `where | params`.
fn filter_and_params(query: &Value) -> String {
    let filter = query.get("where").and_then(Value::as_str).unwrap_or("");
    let params = query.get("params").and_then(Value::as_table);
    let draws: Vec<String> = params
        .into_iter()
        .flat_map(Table::values)
        .map(Value::to_string)
        .collect();
    format!("{filter} | {}", draws.join(" "))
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
            "\"Region\" = :region | \"choice('EU', 'US')\"",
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
            "left(\"Region\", 1) = :region and v:a.b::number = :v_a_b | 'left(\"Region\", 1)' \"v:a.b::number\"",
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
        let cache_hit = "2026-08-11 12:00,select 1 from orders where amount = 1,\n";
        let text = history(&[queries, &ignored].concat()) + cache_hit;
        let (scenario, notes) = drafted(Sources {
            queries: Some(save(&folder, "queries.csv", text)),
            keep_strings: true,
            ..orders(&folder)
        });

        let [query] = &scenario["query"].as_array().unwrap()[..] else {
            panic!("{scenario}")
        };
        assert_eq!(filter_and_params(query), expected);
        assert_eq!(query["per_day"].as_integer(), Some(queries.len() as i64));

        for left_out in ["udf(amount) > ", "nope = ", "region ilike "] {
            if queries[0].contains(left_out) {
                let ending = format!("cannot prune: {left_out}?");
                assert!(
                    notes.iter().any(|note| note.ends_with(&ending)),
                    "{notes:?}"
                );
            }
        }
    }
}

#[test]
fn the_history_shows_what_loads_the_table() {
    let copy = "copy into sales.orders from @files/day=1 file_format = (type = csv)";
    let unsorted = "insert into orders select row_number() over (order by a) from raw";
    let sorted = "insert into orders (customer_id) (select a from raw order by a)";
    let merge = "merge into orders o using raw r on o.customer_id = r.a when matched then delete";
    let cases: [(&[&str], &str, &str); 6] = [
        (&["insert into \"orders\" select 1 order by 1"], "-", "-"),
        (&[copy], "copy", "-"),
        (&[copy, copy, sorted], "copy", "-"),
        (&[unsorted], "insert", "-"),
        (&[merge], "insert", "-"),
        (&[sorted], "insert", "true"),
    ];
    for (loads, via, sort_loads) in cases {
        let scenario = draft_of(PLAIN, &[loads, &[BY_CUSTOMER]].concat());
        assert_values(
            &scenario,
            &[("load.0.via", via), ("advice.sort_loads", sort_loads)],
        );
    }
}
