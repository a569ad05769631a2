//! Tests of scenarios that replay real rows from Parquet files.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray};
use tempfile::{TempDir, tempdir};

use crate::engine::reference::evaluate;
use crate::expr::program::{Node, hash64};
use crate::expr::sql::Datum;
use crate::input::tests::write_parquet;
use crate::{Device, Options, Outcome, Plan, Result};

const FILES: i64 = 3;
const ROWS_IN_A_FILE: i64 = 1000;
const ROWS_IN_A_GROUP: usize = 300;

/// The part of the scenario that all tests share. Each adds the sections that bring rows.
const HEAD: &str = r#"
start = 2027-01-01
end = "5 hours"
table = { row_bytes = 100, partition_size = "5 kB" }
query = [{ where = "n between :n and :n + 900000000000 and word = :word", per_day = 9, draws = 20 }]
layout = [{ cluster_by = "word, n" }, { name = "sorted", sort_on_load = "n" }]
"#;

/// Returns what the files hold in column `n` of a row: a large random number, or in every eleventh
/// row a NULL.
fn n_in_row(row: i64) -> Option<i64> {
    (row % 11 > 0).then(|| hash64(1, row) >> 20)
}

/// Makes a temporary folder, whose subfolder `rows` has three files of a thousand rows.
fn write_files() -> TempDir {
    let folder = tempdir().unwrap();
    std::fs::create_dir(folder.path().join("rows")).unwrap();

    for file in 0..FILES {
        let rows = ROWS_IN_A_FILE * file..ROWS_IN_A_FILE * (file + 1);
        let numbers = Int64Array::from_iter(rows.clone().map(n_in_row));
        let words = StringArray::from_iter_values(rows.map(|row| format!("w{}", row % 13)));
        // Reading this column fails, which shows that those that nothing needs are left unread.
        let unreadable = Float64Array::from(vec![f64::NAN; ROWS_IN_A_FILE as usize]);

        let columns: Vec<(&str, ArrayRef)> = vec![
            ("N", Arc::new(numbers)),
            ("word", Arc::new(words)),
            ("unreadable", Arc::new(unreadable)),
        ];
        let path = folder.path().join(format!("rows/{file}.parquet"));
        write_parquet(&path, ROWS_IN_A_GROUP, columns);
    }
    folder
}

/// Compiles [`HEAD`] followed by `sections`, as if it were the file `real.toml` in `folder`.
fn compile_in(folder: &TempDir, sections: &str) -> Result<Plan> {
    let path = folder.path().join("real.toml");
    Plan::parse(&format!("{HEAD}{sections}"), &path.to_string_lossy(), &[])
}

/// Asserts that column `n` follows the files, row by row, apart from the rows with `generated_ids`.
/// Those must be -1.
fn assert_follows_the_files(plan: &Plan, generated_ids: Range<i64>) {
    let value = &plan.columns["n"].value;
    let nodes: Vec<Node> = value.nodes().collect();
    let ids: Vec<i64> = (0..plan.rows_loaded() as i64).collect();
    let rows = evaluate(&plan.program, &nodes, &ids);

    let mut in_files = (0..).map(n_in_row);
    for (id, words) in ids.iter().zip(rows) {
        let number = if generated_ids.contains(id) {
            Some(-1)
        } else {
            in_files.next().unwrap()
        };
        let expected = number.map_or(Datum::Null, |number| Datum::Number(number, 0));
        assert_eq!(value.ty.decode_nullable(&words), expected, "row {id}");
    }
}

#[test]
fn loads_take_the_rows_of_their_files_in_order() {
    struct Case {
        sections: &'static str,
        load_sizes: &'static [u64],
        generated_ids: Range<i64>,
        runs_out_of_files: bool,
    }
    let cases = [
        // A feed with no `rows` takes the rest of one file at each firing.
        Case {
            sections: "existing = { files = 'rows', rows = 1200 }\n\
                       load = [{ every = '1 hour', files = 'rows' }]",
            load_sizes: &[1200, 800, 1000],
            generated_ids: 0..0,
            runs_out_of_files: true,
        },
        // A feed with `rows` pays no heed to where files end.
        Case {
            sections: "load = [{ every = '1 hour', files = 'rows', rows = 700 }]",
            load_sizes: &[700, 700, 700, 700, 200],
            generated_ids: 0..0,
            runs_out_of_files: false,
        },
        // Generated rows take ids, but none of the files' rows.
        Case {
            sections: "columns = { n = '-1', word = \"'made up'\", unreadable = '0' }\n\
                       existing = { files = 'rows', rows = 50 }\n\
                       load = [{ at = '1 hour', covers = '0', rows = 5 }, \
                               { at = '2 hours', files = 'rows' }]",
            load_sizes: &[50, 5, 950],
            generated_ids: 50..55,
            runs_out_of_files: false,
        },
    ];

    let folder = write_files();
    for case in cases {
        let plan = compile_in(&folder, case.sections).unwrap();

        let load_sizes: Vec<u64> = plan.loads.iter().map(|load| load.rows()).collect();
        assert_eq!(load_sizes, case.load_sizes);
        assert_follows_the_files(&plan, case.generated_ids);

        let warnings = plan.warnings().join("\n");
        assert_eq!(
            warnings.contains("runs out of files"),
            case.runs_out_of_files
        );
    }
}

#[test]
fn both_engines_agree_and_the_result_opens_without_the_files() {
    let folder = write_files();
    let sections = r#"
        existing = { files = 'rows', rows = 1000 }
        load = [{ every = '1 hour', files = 'rows', rows = 400 }]
        update = [{ every = '2 hours', where = "word = 'w3'", set = { word = "'new'" } }]
    "#;
    let plan = compile_in(&folder, sections).unwrap();

    let results = tempdir().unwrap();
    let out = results.path().join("real");
    let summary_on = |device| {
        let options = Options {
            device,
            out: Some(out.clone()),
            ..Options::default()
        };
        serde_json::json!(crate::run(&plan, &options).unwrap().summary)
    };

    let summary = summary_on(Device::Cpu);
    assert!(summary["layouts"][0]["rows_rewritten"].as_u64() > Some(2000));
    assert_eq!(summary_on("gpu".parse().unwrap()), summary);

    // This deletes the Parquet files.
    drop(folder);
    let reopened = Outcome::read(&out, &[]).unwrap();
    assert_eq!(serde_json::json!(reopened.summary), summary);
}

#[test]
fn a_mistake_about_files_is_named() {
    let folder = write_files();
    let assert_refused = |sections: &str, cause: &str| {
        let message = compile_in(&folder, sections).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        assert!(message.contains("real.toml:"), "{message}");
    };

    assert_refused("existing = { files = 'rowz' }", "rowz: No such file");
    assert_refused(
        "existing = { files = 'rows', rows = 3001 }",
        "the files hold only 3000 rows",
    );
    assert_refused(
        "existing = { files = 'rows', sorted_by = 'wrd' }",
        "did you mean `word`?",
    );
    assert_refused(
        "existing = { files = 'rows' }\nload = [{ every = '1 hour', rows = 1 }]",
        "only the files have `n`",
    );
    assert_refused(
        "existing = { files = 'rows', sorted_by = 'unreadable' }",
        "0.parquet: row group 0, column `unreadable`",
    );
}
