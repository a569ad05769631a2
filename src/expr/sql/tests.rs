//! Compiles SQL, evaluates it row by row, and checks the values and the errors.

use proptest::prelude::*;

use super::*;
use crate::engine::reference::evaluate;
use crate::expr::program::Interval;
use crate::expr::program::lanes::{Input, Routine};

/// How many rows are drawn to measure a distribution.
const SAMPLE_ROWS: i64 = 200_000;

/// Evaluates `sql` for rows `0..rows`. It can read the `columns`, each a name and its SQL.
fn evaluate_sql(columns: &[(&str, &str)], sql: &str, rows: i64) -> Result<Vec<Datum>> {
    let mut program = Program::default();
    let mut scope = Scope::default();
    let counter = program.input(0, Interval::new(0, rows - 1));
    for (name, sql) in columns.iter().chain([&("result", sql)]) {
        let draws = Draws {
            stream: stream(0, name),
            counter,
            sequence: counter,
        };
        let value = Compiler::new(&mut program, &scope, Some(draws)).compile(&parse(sql)?)?;
        scope.columns.insert((*name).to_owned(), value);
    }

    let result = &scope.columns["result"];
    let nodes: Vec<Node> = result.nodes().collect();
    let row_numbers: Vec<i64> = (0..rows).collect();
    let outputs = evaluate(&program, &nodes, &row_numbers);

    // The engine's evaluator must agree with the reference one, which is checked on the last row.
    let plan = Routine::new(&program, &nodes);
    let last_row = plan.evaluator(&[]).single(&[Input::Uniform(rows - 1)]);
    assert_eq!(last_row, outputs[outputs.len() - 1]);

    Ok(outputs
        .iter()
        .map(|row| result.ty.decode_nullable(row))
        .collect())
}

/// Prints what [`evaluate_sql`] gives, and panics if that is an error.
fn printed(columns: &[(&str, &str)], sql: &str, rows: i64) -> Vec<String> {
    let data = evaluate_sql(columns, sql, rows).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    data.iter().map(Datum::to_string).collect()
}

/// Draws [`SAMPLE_ROWS`] numbers from `sql`, and sorts them.
fn sorted_sample(sql: &str) -> Vec<f64> {
    let texts = printed(&[], sql, SAMPLE_ROWS);
    let mut sample: Vec<f64> = texts.iter().map(|text| text.parse().unwrap()).collect();
    sample.sort_by(f64::total_cmp);
    sample
}

#[test]
fn scalars_mean_what_they_do_in_snowflake() {
    let columns = [
        ("n", "seq8() * 1000000 - 1234567"),
        (
            "ts",
            "dateadd(hour, seq8() * 1000, '2024-01-31 17:45:30.5'::timestamp)",
        ),
        ("d", "ts::date"),
        ("s", "iff(seq8() = 0, 'Snowflake', 'café')"),
        ("nothing", "nullif(seq8(), 0)"),
        ("v:obj.a-b", "n"),
    ];
    let cases = [
        ("n / 1000", "-1234.567000"),
        ("2 / 3", "0.666667"),
        ("n / (seq8() - 7)", "176366.714286"),
        ("1 / seq8()", "NULL"),
        ("floor(n / 1000)", "-1235"),
        ("ceil(n / 1000)", "-1234"),
        ("round(n, -3)", "-1235000"),
        ("trunc(n, -4)", "-1230000"),
        ("round(-2.5)", "-3"),
        ("round(1.005, 2)", "1.01"),
        ("mod(n, 1000)", "-567"),
        ("n % (seq8() - 10)", "-7"),
        ("1.5 * 0.25 + 1", "1.375"),
        ("abs(n)", "1234567"),
        ("1.5e3", "1500"),
        ("2.5::int", "3"),
        ("cast(1.239 as number(5, 2))", "1.24"),
        ("'12' + 1", "13"),
        ("least(n, 5, 0.5)", "-1234567.0"),
        ("greatest(n, nothing)", "NULL"),
        ("coalesce(nothing, null, 9)", "9"),
        ("nothing = 1 or n < 0", "true"),
        ("nothing = 1 and n < 0", "NULL"),
        ("not (nothing = 1)", "NULL"),
        ("n in (1, null)", "NULL"),
        ("n not between 1 and 2", "true"),
        ("nothing is not null", "false"),
        ("case when n > 0 then 'a' when n < 0 then 'b' end", "b"),
        ("case n when 1 then 2 end", "NULL"),
        ("date(ts)", "2024-01-31"),
        ("date_trunc(WEEK, ts)", "2024-01-29 00:00:00"),
        ("date_trunc('quarter', d + 70)", "2024-04-01"),
        ("trunc(ts, 'hour')", "2024-01-31 17:00:00"),
        ("time_slice(ts, 15, 'MINUTE')", "2024-01-31 17:45:00"),
        ("time_slice(d, 5, 'year')", "2020-01-01"),
        ("dateadd(month, 1, ts)", "2024-02-29 17:45:30.5"),
        ("dateadd(h, -12, d)", "2024-01-30 12:00:00"),
        ("ts - interval '1 year, 2 days'", "2023-01-29 17:45:30.5"),
        ("d + interval '7' day", "2024-02-07"),
        ("datediff(month, d, '2024-02-01')", "1"),
        ("datediff(week, '2024-01-28', d)", "1"),
        ("d - date '2023-12-31'", "31"),
        ("year(d) * 100 + month(t.ts)", "202401"),
        ("extract(minute from ts)", "45"),
        ("dayofweek(d)", "3"),
        ("to_date('1969-12-31 23:59:59')", "1969-12-31"),
        ("d < '2024-01-31 00:00:01'", "true"),
        ("to_timestamp(86400)", "1970-01-02 00:00:00"),
        ("v:obj.\"a-b\"::number", "-1234567"),
        ("\"N\"", "-1234567"),
        ("left(s, 4)", "Snow"),
        ("substring(s, 0, 2)", "Sn"),
        ("substring(s from 5 for 3)", "fla"),
        ("substr(s, -2)", "ke"),
        ("upper(s) || '-' || d", "SNOWFLAKE-2024-01-31"),
        ("lpad(seq8() + 42, 5, '0')", "00042"),
        ("lpad(s, 11, 'ab')", "abSnowflake"),
        ("s like 'S_ow%'", "true"),
        ("s ilike '%FLAKE'", "true"),
        ("s || null", "NULL"),
        ("s < 'a'", "true"),
    ];
    for (sql, expected) in cases {
        assert_eq!(printed(&columns, sql, 3)[0], expected, "{sql}");
    }
}

#[test]
fn mistakes_name_their_cause() {
    let deep = format!("{}1{}", "abs(".repeat(65), ")".repeat(65));
    let long = vec!["1"; 100_000].join("+");
    let cases = [
        ("unifrom(1, 2)", "did you mean `uniform`"),
        ("uniform(1)", "write uniform(low, high)"),
        ("uniform(5, 1)", "lower end"),
        ("uniform(1, seq8())", "constant"),
        ("random() * 2", "overflow"),
        ("lognormal(1e9, 9)", "overflow"),
        ("uniform(1, 1000)::number(2)", "overflow number(2, 0)"),
        (
            "dateadd(year, uniform(0, 9000), '2027-01-01')",
            "years 1 to 9999",
        ),
        ("dateadd(dya, 1, '2027-01-01')", "did you mean `day`"),
        ("'01/02/2027'::date", "2027-01-31"),
        ("1 / 0", "division by zero"),
        ("iff('a', 1, 2)", "expected a condition"),
        ("quantiles([0, 0.5], [1, 2])", "rise from 0 to 1"),
        ("1 2", "unexpected `2`"),
        ("(1", "invalid SQL"),
        ("1 & 2", "unknown function `&`"),
        (&deep, "64 levels"),
        (&long, "5000 names"),
    ];
    for (sql, expected) in cases {
        let error = evaluate_sql(&[], sql, 2).unwrap_err();
        assert!(
            format!("{} {:?}", error.cause, error.help).contains(expected),
            "{error:?}"
        );
    }
}

#[test]
fn generators_have_the_right_quantiles() {
    // Each case has the values below which 10%, 50% and 99% of draws lie, and then a tolerance.
    let cases: [(&str, [f64; 3], f64); 6] = [
        ("uniform(0.0, 10.0, random())", [1.0, 5.0, 9.9], 0.05),
        ("uniform(0, 10000000000)", [1e9, 5e9, 9.9e9], 5e7),
        ("normal(100, 15)", [80.777, 100.0, 134.895], 0.4),
        ("exponential(10)", [1.0536, 6.9315, 46.052], 0.6),
        ("lognormal(10, 0.5)", [5.2689, 10.0, 32.0], 0.4),
        (
            "quantiles([0, 0.5, 1], [0, 60, 100])",
            [12.0, 60.0, 99.2],
            0.4,
        ),
    ];
    for (sql, quantiles, tolerance) in cases {
        let sample = sorted_sample(sql);
        for (share, expected) in [0.1, 0.5, 0.99].into_iter().zip(quantiles) {
            let value = sample[(share * sample.len() as f64) as usize];
            assert!(
                (value - expected).abs() < tolerance,
                "{sql} at {share}: {value}"
            );
        }
    }
}

#[test]
fn discrete_generators_have_the_right_shares() {
    let harmonic = |count: u32| (1..=count).map(|rank| 1.0 / f64::from(rank)).sum::<f64>();
    let cases = [
        ("uniform(1, 4) = 4", 0.25),
        ("chance(0.03)", 0.03),
        ("choice('a', 'b', null) is null", 1.0 / 3.0),
        ("choice({'z': 5, 'a': 80, 'never': 0, 'm': 15}) = 'z'", 0.05),
        (
            "choice({'z': 5, 'a': 80, 'never': 0, 'm': 15}) = 'never'",
            0.0,
        ),
        ("zipf(1, 50000) = 1", 1.0 / harmonic(50_000)),
        ("zipf(1, 50000) <= 1000", harmonic(1000) / harmonic(50_000)),
        ("uniform(1, 2) = uniform(1, 2)", 0.5),
        ("uuid_string() < '4'", 0.25),
        ("hash(seq8()) < 0", 0.5),
    ];
    for (sql, share) in cases {
        let truths = printed(&[], sql, SAMPLE_ROWS);
        let rows = SAMPLE_ROWS as f64;
        let found = truths.iter().filter(|&truth| truth == "true").count() as f64 / rows;
        let standard_error = (share * (1.0 - share) / rows).sqrt();
        assert!(
            (found - share).abs() <= 4.0 * standard_error,
            "{sql}: {found}"
        );
    }
}

#[test]
fn snowflakes_trailing_argument_changes_nothing() {
    let without = printed(&[], "uniform(1, 99) + zipf(1, 9)", 50);
    let with = printed(&[], "UNIFORM(1, 99, RANDOM()) + ZIPF(1, 9, random(7))", 50);
    assert_eq!(without, with);
}

#[test]
fn interpolate_is_the_broken_line_rounded_down() {
    let points = [
        (-40i128, 7i128),
        (3, 7),
        (4, -9_000_000_000),
        (700, 11),
        (900, 5),
    ];
    let sql = "interpolate(seq8() - 50, [-40, 3, 4, 700, 900], [7, 7, -9000000000, 11, 5])";
    let expected = (-50..1450).map(|x: i128| {
        let segment = points[..4]
            .iter()
            .rposition(|&(start, _)| start <= x)
            .unwrap_or(0);
        let (x0, y0) = points[segment];
        let (x1, y1) = points[segment + 1];
        (y0 + ((x.max(-40) - x0) * (y1 - y0)).div_euclid(x1 - x0)).to_string()
    });
    assert_eq!(printed(&[], sql, 1500), expected.collect::<Vec<_>>());

    let days = "interpolate(seq8(), [0, 2], ['2027-01-30', '2027-02-03'])";
    assert_eq!(
        printed(&[], days, 3),
        ["2027-01-30", "2027-02-01", "2027-02-03"]
    );
    assert!(
        evaluate_sql(
            &[],
            "interpolate(seq8(), [0, 1], [0, 9000000000000000000])",
            3
        )
        .is_err()
    );
}

#[test]
fn a_uuid_is_version_4() {
    for uuid in printed(&[], "uuid_string()", 200) {
        let groups: Vec<&str> = uuid.split('-').collect();
        assert_eq!(
            groups.iter().map(|group| group.len()).collect::<Vec<_>>(),
            [8, 4, 4, 4, 12]
        );
        assert!(
            groups[2].starts_with('4') && groups[3].starts_with(['8', '9', 'a', 'b']),
            "{uuid}"
        );
    }
}

/// Expressions that between them give strings of every shape.
const STRINGS: &[&str] = &[
    "uuid_string()",
    "'ID-' || upper(md5(seq8() % 40)) || 'é'",
    "'né' || lpad(uniform(0, 99999999), 9, '0')",
    "zipf(1, 9000000)::varchar",
    "'C' || zipf(1, 9000000) || '-x'",
    "concat('user', zipf(1, 9000000), '@example.com')",
    "coalesce(iff(chance(0.5), null, uuid_string()), 'x')",
    "iff(chance(0.5), choice('', 'C1', 'C1@', 'D'), 'C' || zipf(1, 9000000) || '@')",
    "upper(iff(chance(0.3), 'k', iff(chance(0.5), 'k005', 'k' || lpad(uniform(0, 999999), 6, '0')))) || '.'",
    "choice('', 'a', 'ab', 'é', 'è') || uniform(8, 11)",
];

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn coded_strings_behave_as_their_text(
        sql in prop::sample::select(STRINGS),
        length in 0usize..40,
        row in 0usize..200,
        kept in 0usize..40,
        tail in "[09a@-]{0,2}",
    ) {
        let columns = [("s", sql), ("cut", &format!("left(s, {length})"))];
        let whole = printed(&columns, "s", 200);
        let cut: Vec<String> =
            whole.iter().map(|text| text.chars().take(length).collect()).collect();
        prop_assert_eq!(&printed(&columns, "cut", 200), &cut);

        // A string that starts as one of the rows does is the hardest to compare them to.
        let other: String = whole[row].chars().take(kept).chain(tail.chars()).collect();
        for (name, texts) in [("s", &whole), ("cut", &cut)] {
            let sql = format!(
                "case when {name} < '{other}' then 'Less' \
                 when '{other}' = {name} then 'Equal' else 'Greater' end"
            );
            let expected: Vec<String> =
                texts.iter().map(|text| format!("{:?}", text.cmp(&other))).collect();
            prop_assert_eq!(printed(&columns, &sql, 200), expected, "{}", sql);
        }
    }
}
