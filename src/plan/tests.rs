use super::*;
use crate::base::time::{self, DAY};
use crate::engine::reference::evaluate;

const BASE: &str = r#"start = 2027-01-31
end = "3 months"

[table]
row_bytes = 100

[columns]
at = "event_time"
region = "choice('a', 'b')"

[[load]]
name = "feed"
every = "1 month"
rows = 10

[[query]]
where = "region = :region"
per_day = 1

[[layout]]
cluster_by = "region"
"#;

fn with(overrides: &[&str]) -> Result<Plan> {
    Plan::parse(
        BASE,
        "base.toml",
        &overrides
            .iter()
            .map(|&text| text.to_owned())
            .collect::<Vec<_>>(),
    )
}

fn column(scenario: &Plan, name: &str, ids: &[i64]) -> Vec<i64> {
    evaluate(&scenario.program, &scenario.columns[name].value.words, ids).concat()
}

#[test]
fn a_mistake_shows_its_line_its_cause_and_a_suggestion() {
    let cases = [
        (
            "row_bytes",
            "row_byts",
            [
                "base.toml:5:1",
                "unknown field `row_byts`",
                "did you mean `row_bytes`?",
            ],
        ),
        (
            "by = \"region\"",
            "by = \"at, regoin\"",
            [
                "base.toml:21:19",
                "unknown column `regoin`",
                "did you mean `region`?",
            ],
        ),
        (
            "choice(",
            "chioce(",
            [
                "base.toml:9:11",
                "unknown function `chioce`",
                "did you mean `choice`?",
            ],
        ),
        (
            ":region",
            ":days",
            ["base.toml:17:20", "unknown parameter `days`", "params.days"],
        ),
        (
            "\"1 month\"",
            "\"1 monht\"",
            ["base.toml:13:9", "expected a span of time", "\"5 minutes\""],
        ),
        (
            "rows = 10",
            "rows = -10",
            ["base.toml:14:8", "expected a whole count", "900M"],
        ),
        (
            "rows = 10",
            "",
            ["base.toml:11:1", "has no rows", "total_rows"],
        ),
        (
            "\"event_time\"",
            "\"at\"",
            ["base.toml:8:6", "depends on itself", "at -> at"],
        ),
        (
            "\"3 months\"",
            "2026-01-01",
            ["base.toml:2:7", "before `start`", "90 days"],
        ),
        (
            "\"1 month\"",
            "\"1 ms\"",
            ["base.toml:13:9", "20 million", "less often"],
        ),
        (
            "rows = 10",
            "rows = \"4T\"",
            ["base.toml:11:1", "10^13 rows", ""],
        ),
        (
            "rows = 10",
            "rows = \"3T\"",
            ["base.toml", "50 million", "partition_size"],
        ),
        (
            "[[layout]]",
            "[[layout]",
            ["base.toml:20:", "expected `]`", ""],
        ),
    ];
    for (right, wrong, expected) in cases {
        let message = Plan::parse(&BASE.replace(right, wrong), "base.toml", &[])
            .unwrap_err()
            .to_string();
        assert!(
            expected.iter().all(|part| message.contains(part)),
            "{message}"
        );
    }
}

#[test]
fn fields_that_cannot_apply_are_refused_rather_than_ignored() {
    let cases = [
        (
            "delete=[{at='start', set.region=\"'a'\"}]",
            "a delete has no `set`",
        ),
        ("update=[{at='start', reload=true}]", "only a delete"),
        ("delete=[{at='start', writers=4}]", "reload = true"),
        ("update=[{at='start', rows=1, fraction=0.5}]", "not both"),
        (
            "update=[{at='start', set.regoin='1'}]",
            "did you mean `region`",
        ),
        ("update=[{at='start', set.at='true'}]", "expected a date"),
        (
            "update=[{every='1 hour', set.region=\"region || 'x'\"}]",
            "no bound on them",
        ),
        ("update=[{at='start', where='at > (select 1)'}]", "subquery"),
        ("query.0.params.days=1", "never used"),
        (
            "query.0.params.region={draw='region', count=2}",
            "is a list",
        ),
        ("query.0.table=recent", "no layout derives"),
        (
            "layout=[{suspend=[{from='start'}]}]",
            "no clustering to suspend",
        ),
        (
            "layout.0.search_optimization=['regoin']",
            "did you mean `region`",
        ),
        ("layout.0.rekey=[{at='1 year'}]", "after `end`"),
        (
            "layout=[{name=1, derived=[{name='a', every='1 day'}]}, {derived=[{name='A', every='1 day', where='false'}]}]",
            "another `where`",
        ),
    ];
    for (setting, cause) in cases {
        let message = with(&[setting]).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_doubtful_key_gets_a_warning_with_its_remedy() {
    let warnings = |key: &str, service: &str| {
        let (key, service) = (
            format!("layout.0.cluster_by={key}"),
            format!("table.service={service}"),
        );
        with(&[
            &key,
            &service,
            "load.0.rows=1M",
            "columns.id='ORDER-' || lpad(uniform(1, 999), 6, '0')",
        ])
        .unwrap()
        .warnings()
        .join("\n")
    };
    assert!(
        warnings("region, id", "classic")
            .contains("first 5 bytes of the key term id, which all rows share")
    );
    assert!(warnings("region, at", "optima").contains("nearly unique"));
    assert!(warnings("hash(region), id", "optima").contains("serves no filter"));
    assert_eq!(
        warnings("region, id", "optima") + &warnings("region, substr(id, 10)", "classic"),
        ""
    );
}

#[test]
fn a_row_grows_only_by_what_updates_can_store() {
    let format = |set: &str| {
        with(&[
            "load.0.rows=80M",
            &format!("update=[{{every='1 day', {set}}}]"),
        ])
        .unwrap()
        .format
    };
    assert_eq!(format("set.region=\"'c'\""), RowFormat::Narrow);
    assert_eq!(format("set.at='current_timestamp'"), RowFormat::Wide(2));
}

#[test]
fn overrides_reach_any_field_and_are_blamed_for_their_mistakes() {
    let scenario = with(&[
        "load.feed.rows=2k",
        "existing.rows=1.5M",
        "existing.covers=1 year",
        "columns.REGION='x'",
    ])
    .unwrap();
    assert_eq!(
        (scenario.rows_loaded(), scenario.columns.len()),
        (1_506_000, 2)
    );
    for (setting, cause) in [
        ("load.0.rowz=1", "did you mean `rows`"),
        ("load.3.rows=1", "there are 1"),
        ("seed", "path=value"),
    ] {
        let message = with(&[setting]).unwrap_err().to_string();
        assert!(
            message.contains(&format!("--set {setting}")) && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn a_schedule_clamps_to_the_months_end_and_spreads_rows_by_time() {
    let scenario = with(&["load=[{every='1 month', total_rows=890}]"]).unwrap();
    let loads: Vec<(String, u64)> = scenario
        .loads
        .iter()
        .map(|load| (time::civil(load.commit / DAY).to_string(), load.rows()))
        .collect();
    assert_eq!(
        loads,
        [
            ("2027-02-28".into(), 280),
            ("2027-03-31".into(), 310),
            ("2027-04-30".into(), 300)
        ]
    );
}

#[test]
fn growth_compounds_yearly() {
    let scenario = with(&[
        "end=3 years",
        "load=[{every='8766 hours', rows=1000, yearly_growth=0.3}]",
    ])
    .unwrap();
    assert_eq!(
        scenario.loads.iter().map(Load::rows).collect::<Vec<_>>(),
        [1000, 1300, 1690]
    );
}

#[test]
fn ordered_rows_are_spread_exactly_over_their_window() {
    for rows in [7i64, 999_999_937, 4_294_967_311, 9_999_999_999_971] {
        let size = format!("existing={{rows={rows}, covers='3000 days'}}");
        let scenario = with(&[
            &size,
            "table.partition_size=1 TB",
            "load=[{at='1 day', rows=3, covers='3 s', lag='1 day'}]",
        ])
        .unwrap();
        let (start, width) = (scenario.clock.start, 3000 * DAY);
        let ids: Vec<i64> = (0..=2000)
            .map(|step| (rows - 1) / 2000 * step)
            .chain([rows / 2, rows - 1])
            .collect();
        let expected = |&id: &i64| {
            start - width + (i128::from(id) * i128::from(width) / i128::from(rows)) as i64
        };
        assert_eq!(
            column(&scenario, "at", &ids),
            ids.iter().map(expected).collect::<Vec<_>>()
        );
        assert_eq!(
            column(&scenario, "at", &[rows, rows + 2]),
            [start - 3_000_000, start - 1_000_000]
        );
    }
}

#[test]
fn values_depend_on_the_seed_and_name_but_not_on_other_columns() {
    let draw = |overrides: &[&str]| column(&with(overrides).unwrap(), "n", &[0, 1, 29]);
    let alone = draw(&["columns.n=random()"]);
    assert_eq!(
        alone,
        draw(&[
            "columns.m=random()",
            "columns.n=random()",
            "load.0.rows=10M"
        ])
    );
    assert_ne!(alone, draw(&["columns.n=random()", "seed=1"]));
    assert_ne!(alone, draw(&["columns.n=m", "columns.m=random()"]));
}

#[test]
fn a_feed_overrides_a_column_and_those_built_on_it() {
    let feeds =
        "load=[{at='start', rows=1, covers='0'}, {at='start', rows=1, covers='0', columns.a='5'}]";
    assert_eq!(
        column(
            &with(&["columns.b=a * 2", "columns.a=1", feeds]).unwrap(),
            "b",
            &[0, 1]
        ),
        [2, 10]
    );
}

#[test]
fn what_snowflake_shows_can_stand_in_for_sizes() {
    let scenario = with(&[
        "table={}",
        "existing={rows='1M', covers='1 day', bytes='2 GB', partitions=125}",
    ])
    .unwrap();
    assert_eq!(
        (scenario.storage.row_bytes, scenario.storage.capacity),
        (2000.0, 8000)
    );
}

#[test]
fn every_spelling_of_a_key_is_the_same_key() {
    let spellings = [
        "\"region, to_date(at)\"",
        "\"(REGION, at::date)\"",
        "\"LINEAR(region, -- day\\n date(at))\"",
        "['\"Region\"', 'cast(at as date)']",
    ];
    let layouts: Vec<String> = spellings
        .iter()
        .zip(0..)
        .map(|(key, name)| format!("{{name={name}, cluster_by={key}}}"))
        .collect();
    let scenario = with(&[&format!("layout=[{}]", layouts.join(","))]).unwrap();
    let keys: Vec<&Key> = scenario
        .layouts
        .iter()
        .flat_map(|layout| &layout.cluster_by)
        .collect();
    assert!(
        keys.len() == 4
            && keys
                .iter()
                .all(|key| key.is(keys[0]) && key.order.len() == 3)
    );
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let saved = format!("\u{feff}{}", BASE.replace('\n', "\r\n"));
    let resolved =
        |text| serde_json::to_value(Plan::parse(text, "base.toml", &[]).unwrap().spec).unwrap();
    assert_eq!(resolved(&saved), resolved(BASE));
}
