//! Real rows, on both engines.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray};
use tempfile::{TempDir, tempdir};

use crate::engine::reference::evaluate;
use crate::expr::sql::Datum;
use crate::input::tests::write_parquet;
use crate::{Device, Options, Outcome, Plan, Result};

const HEAD: &str = r#"
start = 2027-01-01
end = "5 hours"
table = { row_bytes = 100, partition_size = "5 kB" }
query = [{ where = "n between :n and :n + 900000000000 and word = :word", per_day = 9, draws = 20 }]
layout = [{ cluster_by = "word, n" }, { name = "sorted", sort_on_load = "n" }]
"#;

fn number(row: i64) -> Option<i64> {
    (row % 11 > 0).then(|| crate::expr::program::hash64(1, row) >> 20)
}

/// Three files of a thousand rows.
fn files() -> TempDir {
    let folder = tempdir().unwrap();
    std::fs::create_dir(folder.path().join("rows")).unwrap();
    for part in 0..3 {
        let rows = || 1000 * part..1000 * (part + 1);
        let columns: Vec<(&str, ArrayRef)> = vec![
            ("N", Arc::new(Int64Array::from_iter(rows().map(number)))),
            (
                "word",
                Arc::new(StringArray::from_iter_values(
                    rows().map(|row| format!("w{}", row % 13)),
                )),
            ),
            (
                "unreadable",
                Arc::new(arrow_array::Float64Array::from(vec![f64::NAN; 1000])),
            ),
        ];
        write_parquet(
            &folder.path().join(format!("rows/{part}.parquet")),
            300,
            columns,
        );
    }
    folder
}

fn scenario(folder: &TempDir, rest: &str) -> Result<Plan> {
    Plan::parse(
        &format!("{HEAD}{rest}"),
        &folder.path().join("real.toml").to_string_lossy(),
        &[],
    )
}

#[test]
fn loads_take_the_rows_of_their_files_in_order() {
    let folder = files();
    let generated = "columns = { n = '-1', word = \"'made up'\", unreadable = '0' }\n";
    let cases: [(&str, &[u64], _); 3] = [
        (
            "existing = { files = 'rows', rows = 1200 }\nload = [{ every = '1 hour', files = 'rows' }]",
            &[1200, 800, 1000],
            0..0,
        ),
        (
            "load = [{ every = '1 hour', files = 'rows', rows = 700 }]",
            &[700, 700, 700, 700, 200],
            0..0,
        ),
        (
            &format!(
                "{generated}existing = {{ files = 'rows', rows = 50 }}\nload = [{{ at = '1 hour', covers = '0', rows = 5 }}, {{ at = '2 hours', files = 'rows' }}]"
            ),
            &[50, 5, 950],
            50..55,
        ),
    ];
    for (rest, sizes, made_up) in cases {
        let scenario = scenario(&folder, rest).unwrap();
        assert!(
            scenario
                .loads
                .iter()
                .map(|load| load.rows())
                .eq(sizes.iter().copied())
        );
        let (value, ids) = (
            &scenario.columns["n"].value,
            Vec::from_iter(0..scenario.rows_loaded() as i64),
        );
        let found = evaluate(&scenario.program, &value.nodes().collect::<Vec<_>>(), &ids);
        let mut real = (0..).map(number);
        for (id, nodes) in ids.iter().zip(found) {
            let expected = if made_up.contains(id) {
                Some(-1)
            } else {
                real.next().unwrap()
            };
            assert_eq!(
                value.ty.decode_nullable(&nodes),
                expected.map_or(Datum::Null, |n| Datum::Number(n, 0))
            );
        }
        assert_eq!(
            scenario
                .warnings()
                .iter()
                .any(|warning| warning.contains("runs out of files")),
            sizes[0] == 1200
        );
    }
}

#[test]
fn both_engines_agree_and_the_result_opens_without_the_files() {
    let (folder, results) = (files(), tempdir().unwrap());
    let rest = "existing = { files = 'rows', rows = 1000 }\nload = [{ every = '1 hour', files = 'rows', rows = 400 }]\n\
                update = [{ every = '2 hours', where = \"word = 'w3'\", set = { word = \"'new'\" } }]";
    let (scenario, out) = (
        scenario(&folder, rest).unwrap(),
        results.path().join("real"),
    );
    let run = |device| {
        serde_json::json!(
            crate::run(
                &scenario,
                &Options {
                    device,
                    out: Some(out.clone()),
                    ..Options::default()
                }
            )
            .unwrap()
            .summary
        )
    };
    let summary = run(Device::Cpu);
    assert!(summary["layouts"][0]["rows_rewritten"].as_u64() > Some(2000));
    assert_eq!(run("gpu".parse().unwrap()), summary);
    drop(folder);
    assert_eq!(
        serde_json::json!(Outcome::read(&out, &[]).unwrap().summary),
        summary
    );
}

#[test]
fn a_mistake_about_files_is_named() {
    let folder = files();
    for (rest, cause) in [
        ("existing = { files = 'rowz' }", "rowz: No such file"),
        (
            "existing = { files = 'rows', rows = 3001 }",
            "the files hold only 3000 rows",
        ),
        (
            "existing = { files = 'rows', sorted_by = 'wrd' }",
            "did you mean `word`?",
        ),
        (
            "existing = { files = 'rows' }\nload = [{ every = '1 hour', rows = 1 }]",
            "only the files have `n`",
        ),
        (
            "existing = { files = 'rows', sorted_by = 'unreadable' }",
            "0.parquet: row group 0, column `unreadable`",
        ),
    ] {
        let error = scenario(&folder, rest).unwrap_err().to_string();
        assert!(
            error.contains(cause) && error.contains("real.toml:"),
            "{error}"
        );
    }
}
