//! Property tests on random SQL and on damaged scenarios.
//!
//! Whatever is typed, a scenario must compile or be refused, and never panic. What compiles must
//! keep within the ranges that were worked out for it. Set `CLUSTERSIM_FUZZ_CASES` for a longer
//! search.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{MAX_ROWS, Plan};
use crate::Options;
use crate::engine::reference::evaluate;
use crate::expr::program::Node;
use crate::expr::program::lanes::{Input, Routine};
use crate::expr::sql;
use crate::tools::init::EXAMPLES;

const DEFAULT_CASES: u32 = 300;

/// A scenario with a column of each type. It ends inside `[columns]`, so that a test can add one.
const TABLE: &str = r#"
start = 2027-01-01
end = "1 day"
table.row_bytes = 100
existing = { rows = 200, covers = "9 years" }
[columns]
n = "uniform(-5, 300)"
big = "random()"
x = "normal(0, 1000)"
ts = "event_time"
d = "ts::date"
s = "choice('', 'a', 'été', '12')"
u = "iff(chance(0.2), null, uuid_string())"
p = "'user' || uniform(0, 99999999)"
nothing = "nullif(n, n)"
flag = "chance(0.5)"
"#;
/// The number of rows in [`TABLE`].
const TABLE_ROWS: i64 = 200;

/// The leaves of a random expression: the columns of [`TABLE`], and awkward literals.
#[rustfmt::skip]
const ATOMS: &[&str] = &[
    "n", "big", "x", "d", "ts", "s", "u", "p", "nothing", "flag", "0", "1", "-1", "2", "7", "18", "19", "0.5", "1e-18",
    "65536", "4294967296", "9223372036854775807", "-9223372036854775807", "null", "true", "''", "'a'", "'é%'", "'0'",
    "'day'", "'month'", "'week'", "'year'", "'us'", "'0001-01-01'", "'9999-12-31 23:59:59'", "current_date",
    "[0, 1]", "[1, 2, 3]", "[]", "{'a': 1}", "interval '3 months'", "(select 1)", ":n",
];

/// The syntax other than calls that combines expressions. `A`, `B` and `C` stand for the operands.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "(A + B)", "(A - B)", "(A * B)", "(A / B)", "(A % B)", "(A || B)", "(A < B)", "(A = B)", "(A and B)", "(not A)",
    "(-A)", "(A in (B, C))", "(A between B and C)", "(A like B)", "(A ilike B)", "(A is null)", "A::int", "A::date",
    "A::timestamp", "A::varchar", "A::varchar(3)", "A::number(38, 18)", "A::float", "A::boolean",
    "case A when B then C end", "interpolate(A, [B, C], [C, B])", "interpolate(A, [0, B], [C, 9])", "choice([A, B], [C, 1])",
];
/// There are many more functions than forms, so each form is listed this many times among the
/// choices.
const FORM_WEIGHT: usize = 4;

/// Awkward TOML values, which a damaged scenario may have in any field.
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "-1", "1e308", "1e-308", "nan", "inf", "9223372036854775807", "\"\"", "\"0\"", "\"1 us\"", "\"9999 years\"", "\"10T\"",
    "\"1 B\"", "\"16 EiB\"", "\"1 B/h\"", "0001-01-01", "9999-12-31T23:59:59", "[]", "[[]]", "{}", "true", "\"\\u0000é\"",
    "\"start\"", "\"null\"", "\"()\"", "1",
];

fn cases() -> u32 {
    match std::env::var("CLUSTERSIM_FUZZ_CASES") {
        Ok(cases) => cases.parse().unwrap(),
        Err(_) => DEFAULT_CASES,
    }
}

/// Lists a call of every function with one, two and three arguments, and then the [`FORMS`].
fn all_forms() -> Vec<String> {
    let mut forms = Vec::new();
    for signature in sql::SIGNATURES {
        let name = signature.split('(').next().unwrap();
        for args in ["A", "A, B", "A, B, C"] {
            forms.push(format!("{name}({args})"));
        }
    }
    for _ in 0..FORM_WEIGHT {
        forms.extend(FORMS.iter().map(|&form| form.to_owned()));
    }
    forms
}

/// Replaces `A`, `B` and `C` in a form with the three operands.
fn fill_in(form: &str, operands: &[String; 3]) -> String {
    let mut filled = String::new();
    for letter in form.chars() {
        match "ABC".find(letter) {
            Some(index) => filled.push_str(&operands[index]),
            None => filled.push(letter),
        }
    }
    filled
}

/// Generates an expression over [`TABLE`], with no regard for types.
fn expression() -> impl Strategy<Value = String> {
    const MAX_DEPTH: u32 = 3;
    const USUAL_SIZE: u32 = 8;
    const OPERANDS: u32 = 3;

    let forms = all_forms();
    let atom = select(ATOMS).prop_map(String::from);
    atom.prop_recursive(MAX_DEPTH, USUAL_SIZE, OPERANDS, move |operand| {
        let operands = [operand.clone(), operand.clone(), operand];
        (select(forms.clone()), operands).prop_map(|(form, operands)| fill_in(&form, &operands))
    })
}

/// Compiles [`TABLE`] followed by `rest`.
fn table_with(rest: &str) -> crate::Result<Plan> {
    Plan::parse(&format!("{TABLE}{rest}"), "fuzz", &[])
}

/// Compiles an expression as a key and as a filter. Either may be refused, but must not panic.
fn compile_as_key_and_filter(sql: &str) {
    let as_key = format!("[[layout]]\ncluster_by = {sql:?}\nservice = 'classic'");
    let as_filter = format!("[[query]]\nper_day = 1\nwhere = {sql:?}");
    for section in [as_key, as_filter] {
        if let Ok(plan) = table_with(&section) {
            // Finding the warnings evaluates the key.
            plan.warnings();
        }
    }
}

/// Checks that, in every row, a column's words lie in their ranges, and the vectorised evaluator
/// gives the same value as the naive one.
fn check_column(plan: &Plan, name: &str) -> Result<(), TestCaseError> {
    let program = &plan.program;
    let value = &plan.columns[name].value;
    let nodes: Vec<Node> = value.nodes().collect();
    let ids: Vec<i64> = (0..TABLE_ROWS).collect();

    let routine = Routine::new(program, &nodes);
    let mut evaluator = routine.evaluator(&[]);
    evaluator.run(&[Input::Wide(&ids)], ids.len());

    for (row, naive_words) in evaluate(program, &nodes, &ids).into_iter().enumerate() {
        for (&node, &word) in nodes.iter().zip(&naive_words) {
            prop_assert!(program.range(node).contains(word));
        }
        let vectorised = value.ty.decode_nullable(&evaluator.row(row));
        prop_assert_eq!(vectorised, value.ty.decode_nullable(&naive_words));
    }
    Ok(())
}

/// A change to one line of a scenario.
#[derive(Debug)]
struct Edit {
    line: Index,
    damage: Damage,
}

#[derive(Debug)]
enum Damage {
    /// The line is replaced by a copy of this other one.
    CopyOf(Index),
    /// The line is cut short at this point.
    CutAt(Index),
    /// The line's field gets this value.
    Value(&'static str),
}

/// Generates an edit. Two in three give a field another value.
fn edit() -> impl Strategy<Value = Edit> {
    let choices = (any::<[Index; 2]>(), 0..6, select(VALUES));
    choices.prop_map(|([line, index], kind, value)| {
        let damage = match kind {
            0 => Damage::CopyOf(index),
            1 => Damage::CutAt(index),
            _ => Damage::Value(value),
        };
        Edit { line, damage }
    })
}

/// Applies `edits` to a scenario, after dropping its comments and blank lines.
fn damaged(text: &str, edits: &[Edit]) -> String {
    let mut lines: Vec<String> = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(String::from)
        .collect();

    for edit in edits {
        let target = edit.line.index(lines.len());
        let line = &lines[target];
        lines[target] = match edit.damage {
            Damage::CopyOf(other) => other.get(&lines).clone(),
            Damage::CutAt(point) => line.chars().take(point.index(line.len() + 1)).collect(),
            Damage::Value(value) => {
                let field = line.split(" = ").next().unwrap();
                format!("{field} = {value}")
            }
        };
    }
    lines.join("\n")
}

proptest! {
    #![proptest_config(crate::seeded(cases()))]

    #[test]
    fn any_expression(sql in expression()) {
        compile_as_key_and_filter(&sql);
        if let Ok(plan) = table_with(&format!("made = {sql:?}")) {
            check_column(&plan, "made")?;
        }
    }

    #[test]
    fn any_edit((_, text) in select(EXAMPLES), edits in prop::collection::vec(edit(), 1..4)) {
        if let Ok(plan) = Plan::parse(&damaged(text, &edits), "fuzz", &[]) {
            prop_assert!(plan.forecast(&Options::default()).rows <= MAX_ROWS);
        }
    }
}
