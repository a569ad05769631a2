//! The command, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const BINARY: &str = env!("CARGO_BIN_EXE_clustersim");
/// The same table and partitions as key-order.toml, in a thousandth of the rows.
const SMALL: &str = "--set load.0.total_rows=600038 --set table.row_bytes=27700";

fn command(folder: &TempDir, verb: &str, scenario: &str, options: &str) -> Command {
    let mut command = Command::new(BINARY);
    let scenario = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("scenarios/{scenario}.toml"));
    command
        .current_dir(folder)
        .arg(verb)
        .arg(scenario)
        .args(options.split_whitespace());
    command
}

fn succeeds(command: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    assert!(
        status.success() && stderr.is_empty(),
        "{}",
        String::from_utf8_lossy(&stderr)
    );
    String::from_utf8(stdout).unwrap()
}

fn fails(output: Output, code: i32, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(code) && message.contains(cause),
        "{}: {message}",
        output.status
    );
}

fn layouts(command: &mut Command) -> Vec<Value> {
    let summary: Value = serde_json::from_str(&succeeds(command.arg("--json"))).unwrap();
    summary["layouts"].as_array().unwrap().clone()
}

fn manifest(result: &Path) -> Value {
    serde_json::from_slice(&fs::read(result.join("manifest.json")).unwrap()).unwrap()
}

fn parquet(path: impl AsRef<Path>) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(fs::File::open(path).unwrap()).unwrap();
    reader
        .with_batch_size(1 << 22)
        .build()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
}

fn snapshot(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => [vec![(path.display().to_string(), vec![])], snapshot(&path)].concat(),
        false => vec![(path.display().to_string(), fs::read(&path).unwrap())],
    };
    let mut files: Vec<_> = entries.flat_map(read).collect();
    files.sort();
    files
}

#[test]
fn mode_first_costs_about_twice_date_first_and_depth_is_a_sawtooth() {
    let folder = tempdir().unwrap();
    let layouts = layouts(&mut command(&folder, "run", "key-order", "--device cpu"));
    let clustering = |layout: usize| layouts[layout]["credits"]["clustering"].as_f64().unwrap();
    assert!((1.6..2.6).contains(&(clustering(1) / clustering(2))));
    assert!(layouts.iter().all(|layout| layout["rows"] == 600_037_902));

    let result = folder.path().join("results/key-order");
    let timeline = parquet(result.join("timeline.parquet"));
    let (phases, depths) = (
        timeline["phase"].as_string::<i32>(),
        timeline["depth"].as_primitive::<Float64Type>(),
    );
    let teeth = (0..phases.iter().len()).filter(|&at| {
        phases.value(at) == "before"
            && depths.is_valid(at)
            && depths.value(at) > depths.value(at + 1)
    });
    assert_eq!(teeth.count(), 2 * 84);
    assert!(manifest(&result)["peak_memory_bytes"].as_u64().unwrap() < 4 << 30);
}

#[test]
fn a_table_sorted_once_is_left_alone() {
    let sorted = &layouts(&mut command(
        &tempdir().unwrap(),
        "run",
        "sorted-control",
        "--device cpu",
    ))[0];
    let fields = [
        "total_partition_count",
        "total_constant_partition_count",
        "average_overlaps",
        "average_depth",
    ];
    assert_eq!(
        fields.map(|field| sorted["clustering_information"][field].as_f64().unwrap()),
        [512.0, 0.0, 1.0, 2.0]
    );
    assert!(sorted["rows_rewritten"] == 0 && sorted["owed"]["rows"] == 0);
}

#[test]
fn devices_threads_and_other_layouts_change_no_result() {
    let folder = tempdir().unwrap();
    let run = |options: &str| command(&folder, "run", "key-order", &format!("{SMALL} {options}"));
    let expected = layouts(&mut run("--device cpu"));
    assert_eq!(layouts(&mut run("--device gpu")), expected);
    assert_eq!(layouts(&mut run("--device cpu --threads 5")), expected);
    let alone = &layouts(run("--only").arg("date first"))[0];
    assert!(
        ["digest", "credits", "queries"]
            .iter()
            .all(|field| alone[field] == expected[2][field])
    );
    assert_ne!(
        layouts(&mut run("--set seed=1"))[2]["digest"],
        expected[2]["digest"]
    );
}

#[test]
fn a_budget_is_kept_as_predicted_and_changes_no_result() {
    let folder = tempdir().unwrap();
    let run = |verb, budget: &str| {
        let size = "--set load.0.total_rows=60M --set table.row_bytes=277 --spill-dir .";
        command(&folder, verb, "key-order", &format!("{size} {budget}"))
    };
    let mut results = Vec::new();
    for (budget, most) in [("", f64::INFINITY), ("--memory 120MB", 120e6)] {
        results.push(layouts(run("run", budget).args([
            "--device",
            "cpu",
            "--threads",
            "2",
        ])));
        let forecast: Value =
            serde_json::from_str(&succeeds(run("check", budget).arg("--json"))).unwrap();
        let manifest = manifest(&folder.path().join("results/key-order"));
        let [peak, predicted, disk, most_disk] = [
            &manifest["peak_memory_bytes"],
            &forecast["memory_bytes"],
            &manifest["device"]["disk_bytes"],
            &forecast["disk_bytes"],
        ]
        .map(|figure| figure.as_f64().unwrap());
        assert!(
            peak <= most && (predicted / peak - 1.0).abs() < 0.25,
            "{peak} for {predicted}"
        );
        assert!(
            disk <= most_disk && (disk > 0.0) == most.is_finite(),
            "{disk} for {most_disk}"
        );
    }
    assert_eq!(results[0], results[1]);
    assert_eq!(
        fs::read_dir(&folder).unwrap().count(),
        1,
        "the spill file is gone"
    );
}

#[test]
fn the_comparison_names_the_engine_and_the_cheaper_key() {
    let printed = succeeds(&mut command(
        &tempdir().unwrap(),
        "run",
        "key-order",
        &format!("{SMALL} --device cpu"),
    ));
    for part in [
        "the CPU engine",
        "Cheapest key to keep: date first",
        "one mode, one week",
        "█",
    ] {
        assert!(printed.contains(part), "{printed}");
    }
}

#[test]
fn dumped_rows_agree_with_their_partitions() {
    let folder = tempdir().unwrap();
    succeeds(&mut command(
        &folder,
        "run",
        "key-order",
        &format!("{SMALL} --dump-rows --out dump"),
    ));
    let (rows, partitions) = (
        parquet(folder.path().join("dump/rows.parquet")),
        parquet(folder.path().join("dump/partitions.parquet")),
    );
    let mut modes = rows["l_shipmode"].as_string::<i32>().iter().flatten();
    for (at, &count) in partitions["rows"]
        .as_primitive::<Int64Type>()
        .values()
        .iter()
        .enumerate()
    {
        let own: Vec<&str> = modes.by_ref().take(count as usize).collect();
        let bound = |name: &str| partitions[name].as_string::<i32>().value(at);
        assert_eq!(
            (own.iter().min(), own.iter().max()),
            (
                Some(&bound("l_shipmode_min")),
                Some(&bound("l_shipmode_max"))
            )
        );
    }
    assert_eq!((rows.num_rows(), modes.next()), (3 * 600_038, None));
}

#[test]
fn bad_input_is_refused_with_exit_code_2_and_writes_nothing() {
    let folder = tempdir().unwrap();
    let run = |verb, options| {
        command(&folder, verb, "key-order", options)
            .output()
            .unwrap()
    };
    fails(
        run("run", "--set table.row_byts=1"),
        2,
        "did you mean `row_bytes`",
    );
    fails(run("run", "--only nokey"), 2, "did you mean `no key`");
    fails(run("run", "--device gpu:99"), 2, "no usable gpu:99");
    fails(
        run(
            "run",
            "--set load.0.total_rows=5T --set table.row_bytes=1 --memory 2GiB",
        ),
        2,
        "It would fit with --sample",
    );
    fails(run("check", "--memory 1MB"), 2, "No --sample would fit");
    fails(
        run("check", "--memory 500MB --spill-dir missing"),
        2,
        "missing has none",
    );
    fails(run("run", "--sample 1000000"), 2, "takes up to --sample");
    fails(
        command(&folder, "check", "missing", "").output().unwrap(),
        2,
        "missing.toml",
    );
    assert_eq!(snapshot(folder.path()), []);
}

#[cfg(target_os = "linux")]
#[test]
fn gpu_never_falls_back_but_auto_does() {
    let folder = tempdir().unwrap();
    let without_driver = |device: &str| {
        let mut command = command(
            &folder,
            "run",
            "key-order",
            &format!("{SMALL} --device {device}"),
        );
        command.envs(
            ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"]
                .map(|name| (name, folder.path().join("none.json"))),
        );
        command
    };
    fails(without_driver("gpu").output().unwrap(), 2, "no GPU adapter");
    assert!(succeeds(&mut without_driver("auto")).contains("the CPU engine"));
}

#[test]
fn only_an_earlier_result_is_replaced() {
    let folder = tempdir().unwrap();
    let run = |out: &str| command(&folder, "run", "key-order", &format!("{SMALL} --out {out}"));
    succeeds(run("result").arg("--dump-rows"));
    succeeds(&mut run("result"));
    assert!(!folder.path().join("result/rows.parquet").exists());

    fs::write(folder.path().join("result/notes.txt"), "mine").unwrap();
    let before = snapshot(folder.path());
    fails(run("result").output().unwrap(), 2, "notes.txt");
    fails(
        run("result/notes.txt").output().unwrap(),
        2,
        "cannot write results",
    );
    fails(
        run(".").output().unwrap(),
        2,
        "not part of a clustersim result",
    );
    assert_eq!(snapshot(folder.path()), before);

    succeeds(&mut command(
        &folder,
        "run",
        "key-order",
        &format!("{SMALL} --set name=../up"),
    ));
    assert!(folder.path().join("results/..-up/summary.json").exists());
}

#[cfg(unix)]
#[test]
fn an_interrupt_or_a_failed_write_leaves_the_earlier_result() {
    let folder = tempdir().unwrap();
    succeeds(&mut command(&folder, "run", "key-order", SMALL));
    let before = snapshot(folder.path());

    let running = command(&folder, "run", "key-order", "--device cpu")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    while fs::read_dir(folder.path().join("results")).unwrap().count() < 2 {
        std::thread::sleep(Duration::from_millis(5));
    }
    succeeds(Command::new("sh").args(["-c", &format!("kill -INT {}", running.id())]));
    fails(running.wait_with_output().unwrap(), 75, "add --resume");
    fs::remove_file(folder.path().join("results/key-order.checkpoint")).unwrap();
    assert_eq!(snapshot(folder.path()), before);

    // A limit on file size fails a write just as a full disk does.
    let run = command(
        &folder,
        "run",
        "key-order",
        &format!("{SMALL} --device cpu --dump-rows"),
    );
    let mut limited = Command::new("sh");
    limited
        .args([
            "-c",
            "trap '' XFSZ; ulimit -f 100; exec \"$@\"",
            "sh",
            BINARY,
        ])
        .args(run.get_args());
    fails(
        limited.current_dir(&folder).output().unwrap(),
        1,
        "rows.parquet: File too large",
    );
    assert_eq!(snapshot(folder.path()), before);
}

#[test]
fn check_and_devices_say_what_a_run_will_take() {
    let printed = succeeds(&mut command(&tempdir().unwrap(), "check", "key-order", ""));
    assert!(
        ["600,037,902", "1,344", "GiB"]
            .iter()
            .all(|part| printed.contains(part)),
        "{printed}"
    );
    assert!(succeeds(Command::new(BINARY).arg("devices")).contains("gpu:0"));
}

#[test]
fn a_result_is_priced_again_as_a_new_run_would_be() {
    let folder = tempdir().unwrap();
    let prices = "--set prices.credit=2 --set query.0.per_day=9000 --set warehouse.dedicated=true";
    let report = |options: &str| {
        let mut command = Command::new(BINARY);
        command
            .current_dir(&folder)
            .args(["report", "results/churn"])
            .args(options.split_whitespace());
        command
    };
    let small = "--device cpu --set existing.rows=50k --set load.0.rows=3 --set table.row_bytes=24MB --set table.partition_size=5GB --bracket";
    let first = layouts(&mut command(&folder, "run", "churn", small));
    let before = snapshot(folder.path());
    assert_eq!(layouts(&mut report("")), first);
    assert!(succeeds(&mut report("")).contains("an eager service"));
    assert_eq!(
        succeeds(&mut report("--csv")),
        fs::read_to_string(folder.path().join("results/churn/summary.csv")).unwrap()
    );
    fails(
        report("--set policy.tick=1h").output().unwrap(),
        2,
        "needs a new run",
    );
    let repriced = layouts(&mut report(prices));
    assert_eq!(snapshot(folder.path()), before);
    assert!(
        repriced != first
            && repriced
                == layouts(&mut command(
                    &folder,
                    "run",
                    "churn",
                    &format!("{small} {prices}")
                ))
    );
}

#[test]
fn an_exceeded_budget_exits_with_3_and_still_writes_the_result() {
    let folder = tempdir().unwrap();
    let run = |budget: &str| {
        command(
            &folder,
            "run",
            "key-order",
            &format!("{SMALL} --set {budget}"),
        )
    };
    fails(
        run("budget.depth=3").output().unwrap(),
        3,
        "layout `mode first`: depth is",
    );
    assert!(
        folder
            .path()
            .join("results/key-order/summary.json")
            .exists()
    );
    fails(
        run("budget.share_scanned=0.01").output().unwrap(),
        3,
        "layout `no key`: share_scanned",
    );
    fails(
        run("layout.2.budget.monthly_dollars=1").output().unwrap(),
        3,
        "layout `date first`: monthly_dollars",
    );
    succeeds(&mut run(
        "layout.2.budget={depth=5,share_scanned=0.01,monthly_dollars=500}",
    ));
}

#[test]
fn a_name_stays_text_in_the_spreadsheet() {
    let folder = tempdir().unwrap();
    succeeds(
        command(&folder, "run", "key-order", SMALL).args(["--set", "layout.0.name==1+\"a\", b"]),
    );
    let csv = fs::read_to_string(folder.path().join("results/key-order/summary.csv")).unwrap();
    assert!(
        csv.lines()
            .nth(1)
            .unwrap()
            .starts_with("\"'=1+\"\"a\"\", b\","),
        "{csv}"
    );
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_and_their_options() {
    let script = succeeds(Command::new(BINARY).args(["completions", "bash"]));
    let complete = |words: &str| {
        let ask = format!(
            "{script}\nCOMP_WORDS=(clustersim {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _clustersim clustersim ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[*]}}"
        );
        succeeds(Command::new("bash").args(["-c", &ask]))
    };
    assert_eq!(
        [complete("sw"), complete("run --res")],
        ["sweep\n", "--resume\n"]
    );
}

#[test]
fn every_shipped_scenario_is_valid() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    for path in entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
    {
        assert!(clustersim::Scenario::read(path, &[]).unwrap().rows_loaded() > 0);
    }
}

#[test]
fn late_orders_pays_back_and_classic_dislikes_small_loads() {
    // A fiftieth of the rows and a third of the time, in the same partitions.
    let small = "--device cpu --set existing.rows=18M --set load.0.rows=57 --set table.row_bytes=222200 --set end=30days";
    let layouts = layouts(&mut command(
        &tempdir().unwrap(),
        "run",
        "late-orders",
        small,
    ));
    let share = |layout: usize| {
        layouts[layout]["queries"][0]["settled_share_scanned"]
            .as_f64()
            .unwrap()
    };
    let clustering = |layout: usize| layouts[layout]["credits"]["clustering"].as_f64().unwrap();
    assert!(
        (0.45..0.6).contains(&share(0)) && share(1) < 0.08,
        "{} and {}",
        share(0),
        share(1)
    );
    assert!(layouts[1]["payback_days"].as_f64().unwrap() > 0.0 && clustering(3) > clustering(4));
}
