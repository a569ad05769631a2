//! Pruning and search optimization, against the rows that each partition really holds.

use std::collections::HashSet;

use super::*;
use crate::engine::reference::{Reference, evaluate_rows};
use crate::engine::{Piece, Rows};
use crate::expr::program::lanes::Routine;
use crate::expr::sql::{Compiler, Scope, parse};
use crate::plan::uniforms;
use crate::table::Scan;

/// The key that a table is sorted by, a filter, and whether bounds should be able to prune for it.
const FILTERS: &[(&str, &str, bool)] = &[
    (
        "narrow",
        "narrow = :narrow or narrow in (5, :narrow + 1)",
        true,
    ),
    ("narrow", "not (narrow / 7 between 1000 and :narrow)", true),
    ("narrow", "5 - narrow * -2 < :narrow and 1 = 1", true),
    ("narrow", "trunc(narrow, -4) = trunc(:narrow, -4)", true),
    ("narrow", "narrow in (:few) and skewed not in (:few)", true),
    ("narrow", "narrow % 1000 = 3", false),
    (
        "narrow",
        "narrow < 5 or hash(narrow) = hash(:narrow)",
        false,
    ),
    ("narrow", "narrow = skewed", false),
    ("skewed", "skewed <> 1", true),
    ("nullable", "nullable is null", true),
    ("nullable", "not (nullable >= :nullable)", true),
    (
        "nullable",
        "nullable is not null and not nullable in (1, null)",
        true,
    ),
    ("nullable", "coalesce(nullable, 0) = 0", false),
    ("tied", "tied like 'REG%' and tied > 'REG B'", true),
    ("tied", "tied not like 'R%'", true),
    ("tied", "upper(tied) = 'AIR' or tied ilike '%sea'", false),
    ("uuid", "uuid = :uuid", true),
    ("uuid", "uuid > :uuid and uuid <> :uuid", true),
    ("label", "left(label, 3) = 'C12' or label = :label", true),
    ("mixed", "mixed = :mixed or mixed between 'n' and 'o'", true),
    (
        "late",
        "late >= current_timestamp() - interval '3 day'",
        true,
    ),
    (
        "late",
        "datediff(day, late, current_date) < 9 and year(late) = 2027",
        true,
    ),
    (
        "late",
        "date_trunc(week, late) = date_trunc(week, :late)",
        true,
    ),
    ("late", "month(late) = 1", false),
];

/// A table with these partitions, whose bounds the reference engine has measured.
fn measured_table<'a>(plan: &'a Plan, partitions: &[Vec<Row>]) -> Table<'a> {
    let reference = Reference::new(setup(plan));
    let mut table = Table::keyless(plan, plan.storage);
    for rows in partitions {
        let piece = Piece {
            rows: Rows::fresh(0..rows.len() as u64),
            record: reference.record(rows, &table.measure, &[]),
        };
        table.add(piece, false);
    }
    table
}

/// The indexes of the partitions that hold a row that matches a filter.
fn holding_a_match(plan: &Plan, partitions: &[Vec<Row>], filter: &str) -> Vec<usize> {
    let columns = plan.columns.iter();
    let scope = Scope {
        columns: columns
            .map(|(name, column)| (name.clone(), column.value.clone()))
            .collect(),
        ..Scope::default()
    };
    let mut program = (*plan.program).clone();
    let value = Compiler::new(&mut program, &scope, None)
        .compile(&parse(filter).unwrap())
        .unwrap();

    let true_and_not_null = vec![1, 0];
    let holds_a_match = |&index: &usize| {
        let outputs = evaluate_rows(
            &program,
            &[value.word(), value.null],
            &partitions[index],
            &[],
        );
        outputs.contains(&true_and_not_null)
    };
    (0..partitions.len()).filter(holds_a_match).collect()
}

/// Checks the draws at `end` against the rows, and gives how many partitions they pruned.
pub fn assert_nothing_is_missed(plan: &Plan, simulation: &Simulation, contents: &Contents) -> u64 {
    let mut pruned = 0;
    for (index, layout) in plan.layouts.iter().enumerate() {
        let partitions = &contents.layouts[index];
        let table = measured_table(plan, partitions);
        let draws = simulation
            .draws
            .iter()
            .zip(&simulation.histories[index].scans);
        for (draw, scan) in draws.filter(|(draw, _)| draw.time == plan.clock.end) {
            // The SQL that is shown for a draw must stand on its own.
            let needed = holding_a_match(plan, partitions, &draw.sql);
            let test = Routine::new(&plan.program, &[plan.queries[draw.query].scans[1]]);
            let kept = table.select(&test, &draw.uniforms);
            assert!(needed.iter().all(|id| kept.contains(id)), "{}", draw.sql);

            // Only search optimization can do better than the bounds.
            let fewest = if layout.searched.is_empty() {
                kept.len()
            } else {
                needed.len()
            };
            let Scan {
                partitions: scanned,
                partitions_total,
                ..
            } = *scan;
            assert!(
                (fewest..=kept.len()).contains(&(scanned as usize)),
                "{}",
                draw.sql
            );
            pruned += partitions_total - scanned;
        }
    }
    pruned
}

#[test]
fn no_partition_with_a_match_is_pruned() {
    for &(key, filter, prunes) in FILTERS {
        let params = if filter.contains(":few") {
            "few = { draw = 'narrow', count = 9 }"
        } else {
            ""
        };
        let text = format!(
            "end = '0'\ntable = {{ row_bytes = 1, partition_size = 50 }}\n\
             existing = {{ rows = 3000, covers = '2 months', sorted_by = '{key}' }}\n\
             query = [{{ where = \"{filter}\", params = {{ {params} }}, per_day = 1, draws = 25 }}]"
        );
        let (simulation, contents) = on_cpu(&text);
        let pruned = assert_nothing_is_missed(&scenario(&text), &simulation, &contents);
        let warned = simulation
            .warnings
            .iter()
            .any(|warning| warning.contains("cannot prune"));
        assert_eq!((pruned > 0, warned), (prunes, !prunes), "{filter}");
    }
}

#[test]
fn a_list_holds_distinct_values_and_no_more_than_there_are() {
    let lengths = |column: &str| {
        let (simulation, _) = on_cpu(&format!(
            "end = '0'\ntable.row_bytes = 1\nexisting = {{ rows = 90000, covers = '1 day' }}\n\
             query = [{{ where = '{column} in (:items)', params.items = {{ draw = '{column}', count = 50 }}, per_day = 1, draws = 3 }}]"
        ));
        // The words before the list and the nothing after it are not values.
        let distinct = |draw: &Draw| {
            let parts: HashSet<&str> = draw.sql.split(['(', ',', ')']).map(str::trim).collect();
            parts.len() - 2
        };
        simulation.draws.iter().map(distinct).collect::<Vec<_>>()
    };
    assert_eq!(lengths("skewed"), [50; 3]);
    assert_eq!(lengths("tied"), [4; 3]);
}

#[test]
fn search_optimization_scans_as_many_partitions_as_rows_match() {
    let text = "end = '3 days'\ntable = { row_bytes = 1, partition_size = 50 }\nexisting = { rows = 20000, covers = '1 day' }\n\
         delete = [{ at = '1 day', fraction = 0.5 }]\nupdate = [{ at = '2 days', fraction = 0.5, set.skewed = 'uniform(50, 2000)' }]\n\
         query = [{ where = 'skewed in (:skewed, 77, 77.5)', per_day = 1, from = '3 days', draws = 40 }, { where = 'uuid = :uuid', per_day = 1 }]\n\
         layout = [{ name = 'plain' }, { search_optimization = ['skewed', 'uuid'] }]";
    let plan = scenario(text);
    let (simulation, contents) = on_cpu(text);
    let [plain, searched] = &simulation.histories[..] else {
        panic!()
    };
    let skewed = &plan.columns["skewed"].value.words;
    let values = evaluate_rows(&plan.program, skewed, &contents.layouts[1].concat(), &[]).concat();

    for (index, draw) in simulation.draws.iter().enumerate() {
        let is_by_uuid = draw.query == 1;
        let wanted = [draw.uniforms[uniforms::PARAMS], 77];
        let matches = if is_by_uuid {
            1
        } else {
            values.iter().filter(|value| wanted.contains(value)).count() as u64
        };
        let expected = plain.scans[index].partitions.min(matches);
        assert_eq!(searched.scans[index].partitions, expected, "{}", draw.sql);
    }
}
