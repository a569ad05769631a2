//! Loads that are worked out as they are wanted, against a list that is made whole and then sorted.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::base::time::SECOND;
use crate::expr::program::lanes::{Input, Routine};
use crate::plan::Plan;

/// What the tests compare of a load.
#[derive(Clone, Debug, PartialEq)]
struct Listed {
    commit: i64,
    feed: Option<usize>,
    ids: Range<u64>,
}

impl From<Load<'_>> for Listed {
    fn from(load: Load) -> Self {
        Self {
            commit: load.commit(),
            feed: load.feed(),
            ids: load.ids,
        }
    }
}

/// Lists every firing of every feed, sorts them, and numbers their rows.
fn list_and_sort(loads: &Loads) -> Vec<Listed> {
    let mut firings = Vec::new();
    for feed in loads.feeds.iter() {
        for number in 1..=feed.schedule.in_run {
            firings.push((feed.schedule.firing(number), feed, feed.rows.at(number)));
        }
    }
    firings.sort_by_key(|&(commit, ..)| commit);

    let mut listed = Vec::new();
    let mut real_rows = 0;
    for (commit, feed, rows) in firings {
        let ids = loads.sample.thin(real_rows)..loads.sample.thin(real_rows + rows);
        real_rows += rows;
        if !ids.is_empty() {
            let feed = feed.section;
            listed.push(Listed { commit, feed, ids });
        }
    }
    listed
}

/// Compiles a scenario of so many existing rows and these feeds. Its columns tell where rows are from.
fn plan_of(end: &str, existing_rows: u64, feeds: &[String]) -> Plan {
    let text = format!(
        "start = 2027-01-31\nend = '{end}'\ntable = {{ row_bytes = 1, partition_size = 1000 }}\n\
         columns = {{ loaded = 'current_timestamp()', happened = 'event_time' }}\n\
         existing = {{ rows = {existing_rows}, covers = '1 year' }}\nload = [{}]",
        feeds.join(", ")
    );
    Plan::parse(&text, "loads", &[]).unwrap()
}

/// Gives a column's value in the row with this id.
fn value_of(plan: &Plan, column: &str, id: u64) -> i64 {
    let routine = Routine::new(&plan.program, &plan.columns[column].value.words);
    routine.evaluator(&[]).single(&[Input::Uniform(id as i64)])[0]
}

/// A `[[load]]`, as an inline table. Its firings often fall together with those of another.
fn any_feed() -> impl Strategy<Value = String> {
    let when = select(vec![
        "every = '1 day'",
        "every = '3 days', lag = '1 hour'",
        "every = '5 days', lag = '1 month'",
        "every = '1 month'",
        "every = '2 days', from = '9 days', until = '1 year'",
        "at = 'start', covers = '1 day'",
        "at = '6 days', covers = '1 month'",
        "at = '1 year', covers = '1 day'",
    ]);
    let rows_field = select(vec!["rows", "rows", "total_rows"]);
    let growth = select(vec![0, 0, 0, 3]);
    (when, rows_field, 0..300, growth, 1..4).prop_map(|(when, field, rows, growth, writers)| {
        format!("{{ {when}, {field} = {rows}, yearly_growth = {growth}, writers = {writers} }}")
    })
}

/// A plan of a few feeds, or a sample of it where it takes one.
fn any_plan() -> impl Strategy<Value = Plan> {
    let feeds = prop::collection::vec(any_feed(), 0..4);
    let existing_rows = select(vec![0, 1, 777]);
    let one_in = select(vec![1, 1, 7]);
    (existing_rows, feeds, one_in).prop_map(|(existing_rows, feeds, one_in)| {
        let plan = plan_of("100 days", existing_rows, &feeds);
        plan.clone().sample(one_in).unwrap_or(plan)
    })
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn merging_and_searching_give_the_loads_of_a_sorted_list(plan in any_plan()) {
        let loads = &plan.loads;
        let expected = list_and_sort(loads);
        prop_assert_eq!(&loads.iter().map(Listed::from).collect::<Vec<_>>(), &expected);

        let fed = expected.iter().filter(|load| load.feed.is_some());
        prop_assert_eq!(loads.count_after_existing(), fed.count() as u64);
        let partitions = loads.iter().map(|load| load.partitions(plan.storage.capacity));
        prop_assert_eq!(plan.partitions_loaded, partitions.sum::<u64>());

        for together in expected.chunk_by(|one, next| one.commit == next.commit) {
            let last = together.last().unwrap();
            prop_assert_eq!(loads.rows_by(last.commit), last.ids.end);
        }
        for load in &expected {
            prop_assert_eq!(&Listed::from(loads.holding(load.ids.start)), load);
            prop_assert_eq!(&Listed::from(loads.holding(load.ids.end - 1)), load);
        }
    }

    #[test]
    fn a_row_knows_the_commit_and_the_window_of_its_load(plan in any_plan()) {
        for load in plan.loads.iter() {
            let window = load.window();
            for rank in [0, load.rows() - 1] {
                let id = load.ids.start + rank;
                let offset = rank as i64 * (window.end - window.start) / load.rows() as i64;
                prop_assert_eq!(value_of(&plan, "loaded", id), load.commit());
                prop_assert_eq!(value_of(&plan, "happened", id), window.start + offset);
            }
        }
    }
}

#[test]
fn a_year_of_loads_every_second_takes_no_table() {
    let feed = "{ every = '1 s', rows = 10, writers = 2 }".to_owned();
    let plan = plan_of("365 days", 777, &[feed]);
    let seconds = 365 * 24 * 3600;

    assert_eq!(plan.loads.count_after_existing(), seconds);
    assert_eq!(plan.partitions_loaded, 1 + 2 * seconds);
    assert_eq!(plan.program.tables().count(), 0);

    let last_id = plan.rows_loaded() - 1;
    assert_eq!(value_of(&plan, "loaded", last_id), plan.clock.end);
    assert_eq!(
        value_of(&plan, "happened", last_id),
        plan.clock.end - SECOND / 10
    );
}

#[test]
fn only_uneven_loads_take_memory_in_the_plan() {
    let bytes_of = |feed: &str| plan_of("1000 hours", 0, &[feed.to_owned()]).listed_bytes();
    let hourly = bytes_of("{ every = '1 hour', rows = 5000 }");
    assert_eq!(bytes_of("{ every = '1 second', rows = 5000 }"), hourly);

    // Each load has at least its count of rows and its first id listed.
    let growing = "{ every = '1 hour', rows = 5000, yearly_growth = 1 }";
    assert!(bytes_of(growing) >= 1000 * 2 * 8);
}
