//! What a result folder holds, when it is replaced, and how `report` reads it again.

use std::fs;
use std::process::Command;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use tempfile::tempdir;

use crate::support::{
    BINARY, REFUSED, command, fails, layouts, read_parquet, small_run, snapshot, succeeds,
};

#[test]
fn dumped_rows_agree_with_their_partitions() {
    let folder = tempdir().unwrap();
    succeeds(&mut small_run(&folder, "--dump-rows --out dump"));
    let rows = read_parquet(&folder.path().join("dump/rows.parquet"));
    let partitions = read_parquet(&folder.path().join("dump/partitions.parquet"));

    let row_counts = partitions["rows"].as_primitive::<Int64Type>().values();
    let least_modes = partitions["l_shipmode_min"].as_string::<i32>();
    let greatest_modes = partitions["l_shipmode_max"].as_string::<i32>();

    // The rows are dumped in the order of their partitions.
    let mut all_modes = rows["l_shipmode"].as_string::<i32>().iter().flatten();
    for (partition, &row_count) in row_counts.iter().enumerate() {
        let modes: Vec<&str> = all_modes.by_ref().take(row_count as usize).collect();
        assert_eq!(modes.iter().min(), Some(&least_modes.value(partition)));
        assert_eq!(modes.iter().max(), Some(&greatest_modes.value(partition)));
    }

    assert_eq!(all_modes.next(), None);
    assert_eq!(rows.num_rows(), 3 * 600_038);
}

#[test]
fn a_name_stays_text_in_the_spreadsheet() {
    let folder = tempdir().unwrap();
    succeeds(small_run(&folder, "--set").arg(r#"layout.0.name==1+"a", b"#));

    let csv = fs::read_to_string(folder.path().join("results/key-order/summary.csv")).unwrap();
    let first_row = csv.lines().nth(1).unwrap();
    assert!(first_row.starts_with(r#""'=1+""a"", b","#), "{csv}");
}

#[test]
fn only_an_earlier_result_is_replaced() {
    let folder = tempdir().unwrap();
    let run_into = |out: &str| small_run(&folder, &format!("--out {out}"));

    // An earlier result is replaced whole.
    succeeds(run_into("result").arg("--dump-rows"));
    succeeds(&mut run_into("result"));
    assert!(!folder.path().join("result/rows.parquet").exists());

    // A file of the user's is never touched, nor is the folder that holds it.
    fs::write(folder.path().join("result/notes.txt"), "mine").unwrap();
    let before = snapshot(folder.path());
    let refuses = |out: &str, cause: &str| fails(&mut run_into(out), REFUSED, cause);
    refuses("result", "notes.txt");
    refuses("result/notes.txt", "cannot write results");
    refuses(".", "not part of a clustersim result");
    assert_eq!(snapshot(folder.path()), before);

    // A scenario's name cannot lead out of `results`.
    succeeds(&mut small_run(&folder, "--set name=../up"));
    assert!(folder.path().join("results/..-up/summary.json").exists());
}

#[cfg(unix)]
#[test]
fn an_interrupt_or_a_failed_write_leaves_the_earlier_result() {
    use std::process::Stdio;
    use std::time::Duration;

    use crate::support::{FAILED, STOPPED, assert_failure};

    let folder = tempdir().unwrap();
    let results = folder.path().join("results");
    succeeds(&mut small_run(&folder, ""));
    let before = snapshot(folder.path());

    // Interrupt a full-size run once it has begun to write beside the earlier result.
    let mut long_run = command(&folder, "run", "key-order", "--device cpu");
    let running = long_run.stderr(Stdio::piped()).spawn().unwrap();
    while fs::read_dir(&results).unwrap().count() < 2 {
        std::thread::sleep(Duration::from_millis(5));
    }
    let interrupt = format!("kill -INT {}", running.id());
    succeeds(Command::new("sh").args(["-c", &interrupt]));

    let output = running.wait_with_output().unwrap();
    assert_failure(&output, STOPPED, "add --resume");
    fs::remove_file(results.join("key-order.checkpoint")).unwrap();
    assert_eq!(snapshot(folder.path()), before);

    // A limit on file size fails a write just as a full disk does.
    let limit_file_size = "trap '' XFSZ; ulimit -f 100; exec \"$@\"";
    let run = small_run(&folder, "--device cpu --dump-rows");
    let mut limited = Command::new("sh");
    limited
        .current_dir(&folder)
        .args(["-c", limit_file_size, "sh", BINARY])
        .args(run.get_args());

    fails(&mut limited, FAILED, "rows.parquet: File too large");
    assert_eq!(snapshot(folder.path()), before);
}

#[test]
fn a_result_is_priced_again_as_a_new_run_would_be() {
    let folder = tempdir().unwrap();
    let run = |options: &str| {
        let small = "--device cpu --set existing.rows=50k --set load.0.rows=3 \
                     --set table.row_bytes=24MB --set table.partition_size=5GB --bracket";
        command(&folder, "run", "churn", &format!("{small} {options}"))
    };
    let report = |options: &str| {
        let mut command = Command::new(BINARY);
        command
            .current_dir(&folder)
            .args(["report", "results/churn"])
            .args(options.split_whitespace());
        command
    };

    // With no settings, `report` says what the run said.
    let original = layouts(&mut run(""));
    let before = snapshot(folder.path());
    assert_eq!(layouts(&mut report("")), original);
    assert!(succeeds(&mut report("")).contains("an eager service"));
    let csv = fs::read_to_string(folder.path().join("results/churn/summary.csv")).unwrap();
    assert_eq!(succeeds(&mut report("--csv")), csv);

    // It refuses a setting that would change the simulation.
    let mut with_other_policy = report("--set policy.tick=1h");
    fails(&mut with_other_policy, REFUSED, "needs a new run");

    // It takes other prices, and leaves the result folder as it was.
    let prices = "--set prices.credit=2 --set query.0.per_day=9000 --set warehouse.dedicated=true";
    let repriced = layouts(&mut report(prices));
    assert_eq!(snapshot(folder.path()), before);
    assert_ne!(repriced, original);
    assert_eq!(repriced, layouts(&mut run(prices)));
}
