//! Tests of what a scenario compiles to, and of the errors and warnings that its mistakes get.

use super::layouts::Suspension;
use super::{Key, Plan};
use crate::Result;
use crate::base::time::{self, DAY, SECOND};
use crate::engine::RowFormat;
use crate::engine::reference::evaluate;

/// A valid scenario that each test varies. Some expected errors quote its line numbers.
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

/// Compiles [`BASE`] with overrides, each written as `--set` takes it.
fn base_with(overrides: &[&str]) -> Result<Plan> {
    let overrides: Vec<String> = overrides.iter().map(|&text| text.to_owned()).collect();
    Plan::parse(BASE, "base.toml", &overrides)
}

/// Evaluates a column of one word for the rows with these ids.
fn column_values(plan: &Plan, name: &str, ids: &[i64]) -> Vec<i64> {
    let words = &plan.columns[name].value.words;
    evaluate(&plan.program, words, ids).concat()
}

/// Asserts that [`BASE`], with `right` replaced by `wrong`, gets an error with all the `expected`
/// parts.
#[track_caller]
fn assert_edit_is_refused(right: &str, wrong: &str, expected: &[&str]) {
    let edited = BASE.replace(right, wrong);
    let error = Plan::parse(&edited, "base.toml", &[]).unwrap_err();

    let message = error.to_string();
    for part in expected {
        assert!(message.contains(part), "no `{part}` in: {message}");
    }
}

/// Asserts that [`BASE`] with one override gets an error that mentions `cause`, and returns the
/// error.
#[track_caller]
fn assert_override_is_refused(setting: &str, cause: &str) -> String {
    let message = base_with(&[setting]).unwrap_err().to_string();
    assert!(message.contains(cause), "no `{cause}` in: {message}");
    message
}

#[test]
fn a_mistake_shows_its_line_its_cause_and_a_suggestion() {
    // Names that are misspelled or unknown.
    assert_edit_is_refused(
        "row_bytes",
        "row_byts",
        &[
            "base.toml:5:1",
            "unknown field `row_byts`",
            "did you mean `row_bytes`?",
        ],
    );
    assert_edit_is_refused(
        "by = \"region\"",
        "by = \"at, regoin\"",
        &[
            "base.toml:21:19",
            "unknown column `regoin`",
            "did you mean `region`?",
        ],
    );
    assert_edit_is_refused(
        "choice(",
        "chioce(",
        &[
            "base.toml:9:11",
            "unknown function `chioce`",
            "did you mean `choice`?",
        ],
    );
    assert_edit_is_refused(
        ":region",
        ":days",
        &["base.toml:17:20", "unknown parameter `days`", "params.days"],
    );

    // Text that cannot be read.
    assert_edit_is_refused(
        "\"1 month\"",
        "\"1 monht\"",
        &["base.toml:13:9", "expected a span of time", "\"5 minutes\""],
    );
    assert_edit_is_refused(
        "rows = 10",
        "rows = -10",
        &["base.toml:14:8", "expected a whole count", "900M"],
    );
    assert_edit_is_refused(
        "[[layout]]",
        "[[layout]",
        &["base.toml:20:", "expected `]`"],
    );

    // Fields that can be read, but make no sense.
    assert_edit_is_refused(
        "rows = 10",
        "",
        &["base.toml:11:1", "has no rows", "total_rows"],
    );
    assert_edit_is_refused(
        "\"event_time\"",
        "\"at\"",
        &["base.toml:8:6", "depends on itself", "at -> at"],
    );
    assert_edit_is_refused(
        "\"3 months\"",
        "2026-01-01",
        &["base.toml:2:7", "before `start`", "90 days"],
    );

    // Scenarios that are too large.
    assert_edit_is_refused(
        "\"1 month\"",
        "\"1 ms\"",
        &["base.toml:13:9", "100 million", "less often"],
    );
    assert_edit_is_refused(
        "rows = 10",
        "rows = \"4T\"",
        &["base.toml:11:1", "10^13 rows"],
    );
    assert_edit_is_refused(
        "rows = 10",
        "rows = \"3T\"",
        &["base.toml", "50 million", "partition_size"],
    );
}

#[test]
fn fields_that_cannot_apply_are_refused_rather_than_ignored() {
    // In statements.
    assert_override_is_refused(
        "delete=[{at='start', set.region=\"'a'\"}]",
        "a delete has no `set`",
    );
    assert_override_is_refused("update=[{at='start', reload=true}]", "only a delete");
    assert_override_is_refused("delete=[{at='start', writers=4}]", "reload = true");
    assert_override_is_refused("update=[{at='start', rows=1, fraction=0.5}]", "not both");
    assert_override_is_refused(
        "update=[{at='start', set.regoin='1'}]",
        "did you mean `region`",
    );
    assert_override_is_refused("update=[{at='start', set.at='true'}]", "expected a date");
    assert_override_is_refused(
        "update=[{every='1 hour', set.region=\"region || 'x'\"}]",
        "no bound on them",
    );
    assert_override_is_refused("update=[{at='start', where='at > (select 1)'}]", "subquery");

    // In queries.
    assert_override_is_refused("query.0.params.days=1", "never used");
    assert_override_is_refused(
        "query.0.params.region={draw='region', count=2}",
        "is a list",
    );
    assert_override_is_refused("query.0.table=recent", "no layout derives");

    // In layouts.
    assert_override_is_refused(
        "layout=[{suspend=[{from='start'}]}]",
        "no clustering to suspend",
    );
    assert_override_is_refused(
        "layout.0.search_optimization=['regoin']",
        "did you mean `region`",
    );
    assert_override_is_refused("layout.0.rekey=[{at='1 year'}]", "after `end`");
    assert_override_is_refused(
        "layout=[{name=1, derived=[{name='a', every='1 day'}]}, \
         {derived=[{name='A', every='1 day', where='false'}]}]",
        "another `where`",
    );
}

#[test]
fn a_doubtful_key_gets_a_warning_with_its_remedy() {
    let warnings = |key: &str, service: &str| {
        let plan = base_with(&[
            &format!("layout.0.cluster_by={key}"),
            &format!("table.service={service}"),
            "load.0.rows=1M",
            "columns.id='ORDER-' || lpad(uniform(1, 999), 6, '0')",
        ]);
        plan.unwrap().warnings().join("\n")
    };

    let shared_start = "first 5 bytes of the key term id, which all rows share";
    assert!(warnings("region, id", "classic").contains(shared_start));
    assert!(warnings("region, at", "optima").contains("nearly unique"));
    assert!(warnings("hash(region), id", "optima").contains("serves no filter"));

    assert_eq!(warnings("region, id", "optima"), "");
    assert_eq!(warnings("region, substr(id, 10)", "classic"), "");
}

#[test]
fn a_row_grows_only_by_what_updates_can_store() {
    let row_format = |set: &str| {
        let update = format!("update=[{{every='1 day', {set}}}]");
        base_with(&["load.0.rows=80M", &update]).unwrap().format
    };

    assert_eq!(row_format("set.region=\"'c'\""), RowFormat::Narrow);
    assert_eq!(row_format("set.at='current_timestamp'"), RowFormat::Wide(2));
}

#[test]
fn overrides_reach_any_field_and_are_blamed_for_their_mistakes() {
    let plan = base_with(&[
        "load.feed.rows=2k",
        "existing.rows=1.5M",
        "existing.covers=1 year",
        "columns.REGION='x'",
    ])
    .unwrap();
    assert_eq!(plan.rows_loaded(), 1_506_000);
    assert_eq!(plan.columns.len(), 2);

    for (setting, cause) in [
        ("load.0.rowz=1", "did you mean `rows`"),
        ("load.3.rows=1", "there are 1"),
        ("seed", "path=value"),
    ] {
        let message = assert_override_is_refused(setting, cause);
        assert!(message.contains(&format!("--set {setting}")), "{message}");
    }
}

#[test]
fn a_schedule_clamps_to_the_months_end_and_spreads_rows_by_time() {
    let plan = base_with(&["load=[{every='1 month', total_rows=890}]"]).unwrap();

    let days = plan.loads.iter().map(|load| load.commit() / DAY);
    let dates: Vec<String> = days.map(|day| time::civil(day).to_string()).collect();
    assert_eq!(dates, ["2027-02-28", "2027-03-31", "2027-04-30"]);

    let rows: Vec<u64> = plan.loads.iter().map(|load| load.rows()).collect();
    assert_eq!(rows, [280, 310, 300]);
}

#[test]
fn growth_compounds_yearly() {
    let yearly_feed = "load=[{every='8766 hours', rows=1000, yearly_growth=0.3}]";
    let plan = base_with(&["end=3 years", yearly_feed]).unwrap();

    let rows: Vec<u64> = plan.loads.iter().map(|load| load.rows()).collect();
    assert_eq!(rows, [1000, 1300, 1690]);
}

#[test]
fn suspensions_that_overlap_or_touch_are_merged() {
    let plan = base_with(&["layout.0.suspend=[\
         {from='9 days'}, {from='8 days', until='10 days'}, {from='11 days', until='12 days'}, \
         {from='1 day', until='4 days'}, {from='2 days', until='3 days'}, \
         {from='4 days', until='5 days'}]"])
    .unwrap();

    let day = |number: i64| plan.clock.start + number * DAY;
    let expected = [
        Suspension {
            from: day(1),
            until: Some(day(5)),
        },
        Suspension {
            from: day(8),
            until: None,
        },
    ];
    assert_eq!(plan.layouts[0].suspensions, expected);
}

#[test]
fn ordered_rows_are_spread_exactly_over_their_window() {
    // The two largest are past 2^32 rows, where the division needs a correction.
    for rows in [7i64, 999_999_937, 4_294_967_311, 9_999_999_999_971] {
        let plan = base_with(&[
            &format!("existing={{rows={rows}, covers='3000 days'}}"),
            "table.partition_size=1 TB",
            "load=[{at='1 day', rows=3, covers='3 s', lag='1 day'}]",
        ])
        .unwrap();
        let start = plan.clock.start;
        let width = 3000 * DAY;

        let evenly_spaced = (0..=2000).map(|step| (rows - 1) / 2000 * step);
        let ids: Vec<i64> = evenly_spaced.chain([rows / 2, rows - 1]).collect();
        let exact_time = |&id: &i64| {
            let offset = i128::from(id) * i128::from(width) / i128::from(rows);
            start - width + offset as i64
        };
        let expected: Vec<i64> = ids.iter().map(exact_time).collect();
        assert_eq!(column_values(&plan, "at", &ids), expected);

        // The load's lag moves its window back to the three seconds before the start.
        let loaded_times = column_values(&plan, "at", &[rows, rows + 2]);
        assert_eq!(loaded_times, [start - 3 * SECOND, start - SECOND]);
    }
}

#[test]
fn values_depend_on_the_seed_and_name_but_not_on_other_columns() {
    let values_of_n = |overrides: &[&str]| {
        let plan = base_with(overrides).unwrap();
        column_values(&plan, "n", &[0, 1, 29])
    };
    let alone = values_of_n(&["columns.n=random()"]);

    let in_a_larger_table = [
        "columns.m=random()",
        "columns.n=random()",
        "load.0.rows=10M",
    ];
    assert_eq!(alone, values_of_n(&in_a_larger_table));
    assert_ne!(alone, values_of_n(&["columns.n=random()", "seed=1"]));
    assert_ne!(alone, values_of_n(&["columns.n=m", "columns.m=random()"]));
}

#[test]
fn a_feed_overrides_a_column_and_those_built_on_it() {
    let feeds =
        "load=[{at='start', rows=1, covers='0'}, {at='start', rows=1, covers='0', columns.a='5'}]";
    let plan = base_with(&["columns.b=a * 2", "columns.a=1", feeds]).unwrap();

    assert_eq!(column_values(&plan, "b", &[0, 1]), [2, 10]);
}

#[test]
fn what_snowflake_shows_can_stand_in_for_sizes() {
    let existing = "existing={rows='1M', covers='1 day', bytes='2 GB', partitions=125}";
    let plan = base_with(&["table={}", existing]).unwrap();

    assert_eq!(plan.storage.row_bytes, 2000.0);
    assert_eq!(plan.storage.capacity, 8000);
}

#[test]
fn every_spelling_of_a_key_is_the_same_key() {
    let spellings = [
        "\"region, to_date(at)\"",
        "\"(REGION, at::date)\"",
        "\"LINEAR(region, -- day\\n date(at))\"",
        "['\"Region\"', 'cast(at as date)']",
    ];
    let mut layouts = Vec::new();
    for (name, key) in spellings.iter().enumerate() {
        layouts.push(format!("{{name={name}, cluster_by={key}}}"));
    }
    let plan = base_with(&[&format!("layout=[{}]", layouts.join(","))]).unwrap();

    let keys: Vec<&Key> = plan
        .layouts
        .iter()
        .flat_map(|layout| &layout.cluster_by)
        .collect();
    assert_eq!(keys.len(), spellings.len());
    for key in &keys {
        assert!(key.is(keys[0]), "{}", key.sql);
        // There is a word for each term, and one that breaks ties.
        assert_eq!(key.order.len(), 3, "{}", key.sql);
    }
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let spec_as_json = |text: &str| {
        let plan = Plan::parse(text, "base.toml", &[]).unwrap();
        serde_json::to_value(plan.spec).unwrap()
    };

    let byte_order_mark = '\u{feff}';
    let from_windows = format!("{byte_order_mark}{}", BASE.replace('\n', "\r\n"));
    assert_eq!(spec_as_json(&from_windows), spec_as_json(BASE));
}
