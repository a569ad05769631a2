//! What a sample of rows puts in a draft.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use proptest::strategy::Strategy;

use super::*;
use crate::expr::program::hash64;
use crate::input::tests::write_parquet;

const WITH_VIRTUAL: &str = "create table T (ID INT, TWICE INT AS (ID * 2), \"Score\" FLOAT);";

fn of_sample(folder: &TempDir, ddl: &str, sample: PathBuf) -> Sources {
    Sources {
        sample: Some(sample),
        ..sources(folder, ddl, &[])
    }
}

#[test]
fn a_csv_with_no_header_takes_the_names_of_the_ddl() {
    let folder = tempdir().unwrap();
    let cases: [(&str, &[&str]); 5] = [
        ("1,2,0.5,\n2,4,0.7,\n", &["id", "twice", "\"Score\""]),
        ("1,2,0.5\n2,4,0.7\n", &["id", "twice", "\"Score\""]),
        ("1,0.5\n2,0.7\n", &["id", "\"Score\""]),
        ("1,\n2,0.7\n", &["id", "\"Score\""]),
        ("$1,$2\n1,0.5\n2,0.7\n", &["id", "\"Score\""]),
    ];
    for (rows, names) in cases {
        let (scenario, _) = drafted(of_sample(
            &folder,
            WITH_VIRTUAL,
            save(&folder, "t.csv", rows),
        ));
        assert_eq!(columns_of(&scenario), names, "{rows}");
        assert_eq!(value_at(&scenario, "existing.rows"), "2", "{rows}");
    }
}

#[test]
fn a_row_of_data_never_becomes_names() {
    let folder = tempdir().unwrap();
    let refusal =
        |ddl: &str, rows: &str| refusal_of(of_sample(&folder, ddl, save(&folder, "t.csv", rows)));
    let files = [
        "2026-12-25 00:00:00,6468\n2026-12-26 00:00:00,7\n",
        "Ann,ann@example.com\nBob,bob@example.com\n",
        "Ann,open\nBob,done\nCy,open\n",
        "Ann,order-17\nBob,order-18\n",
    ];
    for rows in files {
        assert!(refusal("", rows).contains("no header that names the table's columns; give --ddl"));
        assert!(refusal(PLAIN, rows).contains("it has 2 columns where the DDL has 5"));
    }
}

#[test]
fn unloaded_parquet_takes_the_names_of_the_ddl() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..50));
    let scores: ArrayRef = Arc::new(Float64Array::from(vec![0.5; 50]));
    write_parquet(&path, 50, vec![("_COL_0", ids), ("_COL_1", scores)]);

    let (scenario, _) = drafted(of_sample(&folder, WITH_VIRTUAL, path.clone()));
    assert_eq!(columns_of(&scenario), ["id", "\"Score\""]);
    assert_eq!(value_at(&scenario, "columns.\"Score\""), "0.5");

    // A dynamic table's DDL has no types, so the sample's tell.
    let untyped = "create dynamic table T (ID, SCORE) as select 1, 2;";
    let (scenario, _) = drafted(of_sample(&folder, untyped, path.clone()));
    assert_eq!(value_at(&scenario, "table.float_columns"), r#"["score"]"#);

    assert!(refusal_of(of_sample(&folder, "", path)).contains("give --ddl"));
}

#[test]
fn only_used_columns_stay_with_those_that_they_are_built_on() {
    let folder = tempdir().unwrap();
    let row = |n: i64| {
        format!(
            "{},{},{n}\n",
            sql::Datum::Date(20_000 + n),
            sql::Datum::Date(20_030 + n)
        )
    };
    let rows = format!(
        "loaded_on,due,id\n{}",
        (0..200).map(row).collect::<String>()
    );
    let sample = Some(save(&folder, "t.csv", rows));

    let queries = ["select 1 from t where due > current_date and udf(id) = 1"];
    let (scenario, _) = drafted(Sources {
        sample,
        ..sources(&folder, "", &queries)
    });
    assert_eq!(columns_of(&scenario), ["loaded_on", "due"]);
}

/// A recipe for the cells of one column of a sample.
#[derive(Debug)]
struct RandomColumn {
    /// Which of nine sorts of value it holds.
    sort: i32,
    /// The range of its random values, or the pace of its rising ones.
    size: i64,
    /// Above 25, it also makes more and more of the cells NULL.
    seed: u64,
}

impl RandomColumn {
    fn any() -> impl Strategy<Value = Self> {
        (0..9, 1i64..2000, 0u64..40).prop_map(|(sort, size, seed)| Self { sort, size, seed })
    }

    fn cell(&self, row: usize) -> String {
        const LAST_DAY_OF_9999: i64 = 2_932_896;
        let Self { sort, size, seed } = *self;
        let random = hash64(seed, row as i64);
        let rising = row as i64 * size / 100;
        if random.rem_euclid(40) < seed as i64 - 25 {
            return String::new();
        }

        match sort {
            0 => (random % size).to_string(),
            1 => (random >> (size % 60)).max(-i64::MAX + 1).to_string(),
            2 => format!("{}.5", rising + random % 9),
            3 => sql::Datum::Date(19_000 + rising + random % 3).to_string(),
            4 => sql::Datum::Timestamp(rising * size * 1_000_003).to_string(),
            5 if random % 50 == 0 => sql::Datum::Date(LAST_DAY_OF_9999).to_string(),
            5 => sql::Datum::Date(random % size).to_string(),
            6 => format!("it's\\{rising:09}"),
            7 => format!("é#{}", random % size),
            _ => (random % size == 0).to_string(),
        }
    }
}

/// A CSV file of these columns under awkward names, and of one more that is never NULL.
fn random_sample(rows: usize, columns: &[RandomColumn]) -> String {
    let names = ["select", "Two Words", "event_time", "a-b"][..columns.len()].join(",");
    let mut text = format!("{names},one\n");
    for row in 0..rows {
        for column in columns {
            text += &column.cell(row);
            text += ",";
        }
        text += "1\n";
    }
    text
}

proptest::proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn any_sample_gives_a_scenario_that_compiles(
        rows in 1usize..400,
        columns in proptest::collection::vec(RandomColumn::any(), 1..5),
    ) {
        let folder = tempdir().unwrap();
        let sample = Some(save(&folder, "rows.csv", random_sample(rows, &columns)));
        let table_rows = (rows % 3 > 0).then_some(1 << (rows % 36));
        drafted(Sources { sample, rows: table_rows, ..Sources::default() });
    }
}
