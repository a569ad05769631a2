use super::*;
use crate::engine::reference::{Reference, evaluate_rows};
use crate::expr::program::lanes::Routine;
use crate::expr::sql::{Compiler, Scope, parse};

/// Each filter, and whether bounds should be able to prune for it.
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

/// Checks the draws at `end` against the rows, and gives how many partitions they pruned.
pub fn assert_nothing_is_missed(
    scenario: &Plan,
    simulation: &Simulation,
    contents: &Contents,
) -> u64 {
    let columns = scenario
        .columns
        .iter()
        .map(|(name, column)| (name.clone(), column.value.clone()));
    let (scope, mut program) = (
        Scope {
            columns: columns.collect(),
            ..Scope::default()
        },
        (*scenario.program).clone(),
    );
    let (reference, mut pruned) = (Reference::new(setup(scenario)), 0);
    for ((layout, history), partitions) in scenario
        .layouts
        .iter()
        .zip(&simulation.histories)
        .zip(&contents.layouts)
    {
        let mut table = Table::new(scenario, layout);
        for rows in partitions {
            let record = reference.record(rows, &table.measure, &[]);
            table.add(
                crate::engine::Piece {
                    rows: crate::engine::Rows::fresh(0..rows.len() as u64),
                    record,
                },
                (0, false),
                0,
            );
        }
        let at_end = simulation
            .draws
            .iter()
            .zip(&history.scans)
            .filter(|(draw, _)| draw.time == scenario.clock.end);
        for (draw, scan) in at_end {
            // The SQL that is shown for a draw must stand on its own.
            let value = Compiler::new(&mut program, &scope, None)
                .compile(&parse(&draw.sql).unwrap())
                .unwrap();
            let matches = |rows: &Vec<Vec<i64>>| {
                evaluate_rows(&program, &[value.word(), value.null], rows, &[])
                    .contains(&vec![1, 0])
            };
            let kept = table.select(
                &Routine::new(&program, &[scenario.queries[draw.query].scans[1]]),
                &draw.uniforms,
            );
            let needed: Vec<usize> = (0..partitions.len())
                .filter(|&at| matches(&partitions[at]))
                .collect();
            assert!(
                needed.iter().all(|partition| kept.contains(partition)),
                "{}",
                draw.sql
            );
            let fewest = if layout.searched.is_empty() {
                kept.len()
            } else {
                needed.len()
            };
            assert!(
                (fewest..=kept.len()).contains(&(scan.partitions as usize)),
                "{}",
                draw.sql
            );
            pruned += scan.partitions_total - scan.partitions;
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
        let distinct = |draw: &Draw| {
            draw.sql
                .split(['(', ',', ')'])
                .map(str::trim)
                .collect::<std::collections::HashSet<_>>()
                .len()
                - 2
        };
        simulation.draws.iter().map(distinct).collect::<Vec<_>>()
    };
    assert_eq!([lengths("skewed"), lengths("tied")], [[50; 3], [4; 3]]);
}

#[test]
fn search_optimization_scans_as_many_partitions_as_rows_match() {
    let text = "end = '3 days'\ntable = { row_bytes = 1, partition_size = 50 }\nexisting = { rows = 20000, covers = '1 day' }\n\
         delete = [{ at = '1 day', fraction = 0.5 }]\nupdate = [{ at = '2 days', fraction = 0.5, set.skewed = 'uniform(50, 2000)' }]\n\
         query = [{ where = 'skewed in (:skewed, 77, 77.5)', per_day = 1, from = '3 days', draws = 40 }, { where = 'uuid = :uuid', per_day = 1 }]\n\
         layout = [{ name = 'plain' }, { search_optimization = ['skewed', 'uuid'] }]";
    let (scenario, (simulation, contents)) = (scenario(text), on_cpu(text));
    let values = evaluate_rows(
        &scenario.program,
        &scenario.columns["skewed"].value.words,
        &contents.layouts[1].concat(),
        &[],
    )
    .concat();
    for (at, draw) in simulation.draws.iter().enumerate() {
        let wanted = [draw.uniforms[crate::plan::uniforms::PARAMS], 77];
        let matches = if draw.query == 1 {
            1
        } else {
            values.iter().filter(|value| wanted.contains(value)).count() as u64
        };
        assert_eq!(
            simulation.histories[1].scans[at].partitions,
            simulation.histories[0].scans[at].partitions.min(matches),
            "{}",
            draw.sql
        );
    }
}
