//! Whatever is typed, a scenario compiles or is refused; and what compiles keeps within its ranges.
//!
//! Set `CLUSTERSIM_FUZZ_CASES` for a longer search.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::Plan;
use crate::Options;
use crate::engine::reference::evaluate;
use crate::expr::program::Node;
use crate::expr::program::lanes::{Input, Routine};
use crate::expr::sql;
use crate::tools::init::EXAMPLES;

#[rustfmt::skip]
const ATOMS: &[&str] = &[
    "n", "big", "x", "d", "ts", "s", "u", "p", "nothing", "flag", "0", "1", "-1", "2", "7", "18", "19", "0.5", "1e-18",
    "65536", "4294967296", "9223372036854775807", "-9223372036854775807", "null", "true", "''", "'a'", "'é%'", "'0'",
    "'day'", "'month'", "'week'", "'year'", "'us'", "'0001-01-01'", "'9999-12-31 23:59:59'", "current_date",
    "[0, 1]", "[1, 2, 3]", "[]", "{'a': 1}", "interval '3 months'", "(select 1)", ":n",
];
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "(A + B)", "(A - B)", "(A * B)", "(A / B)", "(A % B)", "(A || B)", "(A < B)", "(A = B)", "(A and B)", "(not A)",
    "(-A)", "(A in (B, C))", "(A between B and C)", "(A like B)", "(A ilike B)", "(A is null)", "A::int", "A::date",
    "A::timestamp", "A::varchar", "A::varchar(3)", "A::number(38, 18)", "A::float", "A::boolean",
    "case A when B then C end", "interpolate(A, [B, C], [C, B])", "interpolate(A, [0, B], [C, 9])", "choice([A, B], [C, 1])",
];
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "-1", "1e308", "1e-308", "nan", "inf", "9223372036854775807", "\"\"", "\"0\"", "\"1 us\"", "\"9999 years\"", "\"10T\"",
    "\"1 B\"", "\"16 EiB\"", "\"1 B/h\"", "0001-01-01", "9999-12-31T23:59:59", "[]", "[[]]", "{}", "true", "\"\\u0000é\"",
    "\"start\"", "\"null\"", "\"()\"", "1",
];

fn expression() -> impl Strategy<Value = String> {
    let names = sql::SIGNATURES
        .iter()
        .flat_map(|signature| signature.split('(').next());
    let calls =
        names.flat_map(|name| ["A", "A, B", "A, B, C"].map(|args| format!("{name}({args})")));
    let forms: Vec<String> = calls
        .chain(
            FORMS
                .iter()
                .cycle()
                .take(4 * FORMS.len())
                .map(|&form| form.into()),
        )
        .collect();
    select(ATOMS)
        .prop_map(String::from)
        .prop_recursive(3, 8, 3, move |inner| {
            (select(forms.clone()), [inner.clone(), inner.clone(), inner]).prop_map(
                |(form, args)| {
                    let fill = |letter: char| {
                        "ABC"
                            .find(letter)
                            .map_or(letter.to_string(), |at| args[at].clone())
                    };
                    form.chars().map(fill).collect()
                },
            )
        })
}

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

fn cases() -> u32 {
    std::env::var("CLUSTERSIM_FUZZ_CASES").map_or(300, |cases| cases.parse().unwrap())
}

proptest! {
    #![proptest_config(crate::seeded(cases()))]

    #[test]
    fn any_expression(sql in expression()) {
        let uses = [format!("[[layout]]\ncluster_by = {sql:?}\nservice = 'classic'"), format!("[[query]]\nper_day = 1\nwhere = {sql:?}")];
        uses.iter().for_each(|rest| _ = Plan::parse(&format!("{TABLE}{rest}"), "fuzz", &[]).map(|found| found.warnings()));
        let Ok(Plan { program, columns, .. }) = Plan::parse(&format!("{TABLE}made = {sql:?}"), "fuzz", &[]) else { return Ok(()) };
        let (value, ids) = (&columns["made"].value, Vec::from_iter(0..200));
        let nodes: Vec<Node> = value.nodes().collect();
        let plan = Routine::new(&program, &nodes);
        let mut evaluator = plan.evaluator(&[]);
        evaluator.run(&[Input::Wide(&ids)], ids.len());
        for (row, expected) in evaluate(&program, &nodes, &ids).into_iter().enumerate() {
            prop_assert!(nodes.iter().zip(&expected).all(|(&node, &word)| program.range(node).contains(word)));
            prop_assert_eq!(value.ty.decode_nullable(&evaluator.row(row)), value.ty.decode_nullable(&expected));
        }
    }

    #[test]
    fn any_edit((_, text) in select(EXAMPLES), edits in prop::collection::vec((any::<[Index; 2]>(), 0..6, select(VALUES)), 1..4)) {
        let mut lines: Vec<String> = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from).collect();
        for ([at, other], kind, value) in edits {
            let (at, line) = (at.index(lines.len()), other.get(&lines).clone());
            lines[at] = match kind {
                0 => line,
                1 => lines[at].chars().take(other.index(lines[at].len() + 1)).collect(),
                _ => format!("{} = {value}", lines[at].split(" = ").next().unwrap_or_default()),
            };
        }
        if let Ok(scenario) = Plan::parse(&lines.join("\n"), "fuzz", &[]) {
            prop_assert!(scenario.forecast(&Options::default()).rows <= super::MAX_ROWS);
        }
    }
}
