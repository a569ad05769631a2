use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};

use super::*;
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
        assert_eq!(at(&scenario, "existing.rows"), "2", "{rows}");
    }
}

#[test]
fn a_row_of_data_never_becomes_names() {
    let folder = tempdir().unwrap();
    let refusal = |ddl: &str, rows: &str| {
        of_sample(&folder, ddl, save(&folder, "t.csv", rows))
            .draft()
            .unwrap_err()
            .to_string()
    };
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
    assert_eq!(at(&scenario, "columns.\"Score\""), "0.5");

    // A dynamic table's DDL has no types, so the sample's tell.
    let untyped = "create dynamic table T (ID, SCORE) as select 1, 2;";
    let (scenario, _) = drafted(of_sample(&folder, untyped, path.clone()));
    assert_eq!(at(&scenario, "table.float_columns"), r#"["score"]"#);

    assert!(
        of_sample(&folder, "", path)
            .draft()
            .unwrap_err()
            .to_string()
            .contains("give --ddl")
    );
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

proptest::proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn any_sample_gives_a_scenario_that_compiles(rows in 1usize..400, shapes in proptest::collection::vec((0..9, 1i64..2000, 0u64..40), 1..5)) {
        let cell = |row: usize, &(shape, size, seed): &(i32, i64, u64)| {
            let (random, rising) = (crate::expr::program::hash64(seed, row as i64), row as i64 * size / 100);
            match shape {
                _ if random.rem_euclid(40) < seed as i64 - 25 => String::new(),
                0 => (random % size).to_string(),
                1 => (random >> (size % 60)).max(-i64::MAX + 1).to_string(),
                2 => format!("{}.5", rising + random % 9),
                3 => sql::Datum::Date(19_000 + rising + random % 3).to_string(),
                4 => sql::Datum::Timestamp(rising * size * 1_000_003).to_string(),
                5 => sql::Datum::Date(if random % 50 == 0 { 2_932_896 } else { random % size }).to_string(),
                6 => format!("it's\\{:09}", rising),
                7 => format!("é#{}", random % size),
                _ => (random % size == 0).to_string(),
            }
        };
        let line = |row| shapes.iter().map(|shape| cell(row, shape) + ",").collect::<String>() + "1\n";
        let names = ["select", "Two Words", "event_time", "a-b"][..shapes.len()].join(",");
        let folder = tempdir().unwrap();
        let sample = Some(save(&folder, "rows.csv", format!("{names},one\n{}", (0..rows).map(line).collect::<String>())));
        let rows = Some(1 << (rows % 36)).filter(|_| rows % 3 > 0);
        drafted(Sources { sample, rows, ..Sources::default() });
    }
}
