//! What a draft cannot stand for is listed under `missing`, and nothing else is.

use super::*;

#[test]
fn what_is_understood_leaves_nothing_missing() {
    let understood = [
        "select * from orders",
        "select count(*) from orders limit 1000",
        "select * from orders limit 10",
        "select note, sum(amount) from orders group by note order by 2 desc limit 5",
        "select sum(amount) from orders where loaded_at >= dateadd('day', -30, current_date)",
        "select 1 from orders where score = 1.5 and note = 'a@example.com'",
        "select 1 from orders where note ilike '%x%' and note like '%y' and amount > score",
        "select 1 from orders where month(loaded_at) = 3",
        "select 1 from orders o left join customers c on c.id = o.customer_id where o.amount > 1",
        "with recent as (select * from orders) select 1 from recent where amount > 1",
        "select a, count(*) as orders, extract(day from d), orders from orders_v2 group by a, orders",
        "with orders as (select 1) select * from orders",
        "copy into orders from @files",
        "insert into orders select * from raw",
        "alter table orders do something new",
        "create view v as select * from orders",
    ];
    for query in understood {
        assert_eq!(
            missing_in(&draft_of(PLAIN, &[query, BY_CUSTOMER])),
            [""; 0],
            "{query}"
        );
    }
}

#[test]
fn each_read_that_is_not_understood_is_counted() {
    let ddl = format!(
        "{PLAIN} create view V1 as select * from ORDERS; create secure view V2 as select * from V1;"
    );
    let misread = "was not understood";
    let cases = [
        ("select * from orders where ((", "could not be parsed"),
        (
            "select * from orders where note in ('cut sho",
            "could not be parsed",
        ),
        (
            "select (select count(*) from orders where amount = 1) as total",
            "not followed",
        ),
        (
            "select (select max(amount) from orders) from orders",
            "not followed",
        ),
        (
            "with o as (select * from orders) select (select 1 from o where amount = 1)",
            "not followed",
        ),
        ("select * from v2 where customer_id = 1", "through a view"),
        (
            "select 1 from orders o join customers c on o.customer_id = c.id where c.code = 'x'",
            misread,
        ),
        (
            "select 1 from orders join customers c on customer_id = c.id",
            misread,
        ),
        (
            "select 1 from calendar, orders where day_key = customer_id",
            misread,
        ),
        (
            "select 1 from orders join customers using (customer_id)",
            misread,
        ),
        (
            "select 1 from customers c left join orders o on o.customer_id = c.id",
            misread,
        ),
        (
            "select 1 from orders o left join customers c on o.customer_id = c.id where c.a = 1",
            misread,
        ),
        (
            "select 1 from orders where customer_id in (select c.id from customers c)",
            misread,
        ),
        (
            "select 1 from (select amount * 2 as b, customer_id from orders) where customer_id = 1",
            misread,
        ),
        ("select 1 from orders where udf(amount) = 1", misread),
        (
            "select 1 from orders where loaded_at > convert_timezone('UTC', current_timestamp())",
            misread,
        ),
        (
            "select * from orders order by loaded_at desc limit 100",
            "first rows of an ORDER BY",
        ),
        (
            "select top 5 amount * 2 from orders order by loaded_at",
            "first rows of an ORDER BY",
        ),
        (
            "delete from orders where customer_id = 1",
            "merge, update or delete",
        ),
    ];
    for (query, problem) in cases {
        let scenario = draft_of(&ddl, &[query, query, query, BY_CUSTOMER]);
        let [sentence] = missing_in(&scenario)[..] else {
            panic!("{query}: {scenario}")
        };
        assert!(
            sentence.starts_with("3 ") && sentence.contains(problem),
            "{query}: {sentence}"
        );
    }
}

#[test]
fn shapes_past_the_twentieth_are_missing() {
    let queries: Vec<String> = (1..=22)
        .map(|n| format!("select 1 from orders where amount + {n} > 5"))
        .collect();
    let scenario = draft_of(PLAIN, &Vec::from_iter(queries.iter().map(String::as_str)));
    assert!(missing_in(&scenario)[0].starts_with("2 queries a day have rarer shapes"));
}

#[test]
fn the_pruning_history_tells_of_queries_that_were_not_found() {
    let missing = |per_day: u32, queries: &[&str]| {
        let folder = tempdir().unwrap();
        let header = "INTERVAL_START_TIME,NUM_QUERIES,PARTITIONS_SCANNED,PARTITIONS_PRUNED";
        let rows = format!("{header}\n2026-08-10,{per_day},10,9000\n2026-08-11,{per_day},10,9000");
        let pruning = Some(save(&folder, "pruning.csv", rows));
        let (scenario, _) = drafted(Sources {
            pruning,
            ..sources(&folder, PLAIN, queries)
        });
        missing_in(&scenario).join(" ")
    };
    assert_eq!(missing(11, &[BY_CUSTOMER; 10]), "");
    assert!(
        missing(300, &[BY_CUSTOMER])
            .contains("counts 300 queries a day, and the query history shows 1.")
    );
    assert!(missing(300, &[]).starts_with("The filters of 300 queries a day are only a guess"));
}

#[test]
fn a_guessed_query_and_a_key_that_is_left_out_are_missing() {
    let scenario = draft_of(
        &PLAIN.replace("ORDERS", "ORDERS cluster by (udf(NOTE))"),
        &[],
    );
    let [key, guess] = missing_in(&scenario)[..] else {
        panic!("{scenario}")
    };
    assert!(key.starts_with("Today's key cannot be simulated") && guess.contains("only a guess"));
    assert_eq!(columns_of(&scenario), ["loaded_at"]);
}
