//! No command loses a user's file, leaves part of one, or misreads one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{
    ArrayRef, Date32Array, Int64Array, RecordBatch, TimestampMicrosecondArray,
    TimestampMillisecondArray, TimestampNanosecondArray,
};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::data_type::{Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::Value;
use tempfile::TempDir;
use twox_hash::XxHash64;

const BINARY: &str = env!("CARGO_BIN_EXE_clustersim");
const SCENARIO: &str = r#"
start = 2027-01-01
end = "2 days"
table = { row_bytes = 4e6, partition_size = 4e8 }
columns.id = "uniform(1, 5000)"
existing.rows = 1000
query = [{ where = "id = :id", per_day = 10, draws = 4 }]
layout = [{ name = "today" }, { cluster_by = "id" }]
"#;
const REPLAY: &str = r#"
start = 2027-01-01
end = "1 day"
table = { row_bytes = 4e6, partition_size = 4e8 }
existing.files = "rows"
layout = [{ cluster_by = "id" }]
"#;
const RUN: &str = "run s.toml --device cpu --out out";
const SWEEP: &str = "sweep s.toml --device cpu --out out";
const MINE: &str = "the user's own";

const MICROS_A_DAY: i64 = 86_400_000_000;
/// 0001-01-01 and 9999-12-31, in days since 1970.
const FIRST_DAY: i64 = -719_162;
const LAST_DAY: i64 = 2_932_896;

/// A user's working folder, with `s.toml` and `replay.toml` in it.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("s.toml", SCENARIO);
        desk.write("replay.toml", REPLAY);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Creates a file, and any folders that it needs.
    fn create(&self, name: &str) -> File {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        File::create(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.create(name);
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes a Parquet file whose one column is `id`.
    fn write_ids(&self, name: &str, ids: ArrayRef) {
        let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
        let mut writer = ArrowWriter::try_new(self.create(name), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    }

    fn write_rows(&self, name: &str) {
        self.write_ids(name, Arc::new(Int64Array::from_iter_values(0..300)));
    }

    /// Runs a command, checks its exit code, and gives all that it printed.
    fn finish(&self, command: &mut Command, code: i32) -> String {
        let output = command.current_dir(&self.0).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{command:?}: {printed}");
        printed
    }

    fn succeeds(&self, arguments: &str) -> String {
        self.finish(Command::new(BINARY).args(arguments.split_whitespace()), 0)
    }

    /// Checks that a command is refused for this cause, and that it changes no file.
    fn refuses(&self, arguments: &str, cause: &str) {
        let before = files_under(self.0.path());
        let printed = self.finish(Command::new(BINARY).args(arguments.split_whitespace()), 2);
        assert!(printed.contains(cause), "{arguments}: {printed}");
        assert!(files_under(self.0.path()) == before, "{arguments}");
    }

    /// Runs a script in which `$0` is the program.
    #[cfg(unix)]
    fn shell(&self, script: &str, code: i32) -> String {
        self.finish(Command::new("sh").args(["-c", script, BINARY]), code)
    }
}

fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.insert(path.clone(), fs::read(&path).unwrap_or_default());
        }
    }
    files
}

#[test]
fn a_sweep_removes_its_outdated_plots_and_no_other_file() {
    let desk = Desk::new();
    desk.succeeds(&format!(
        "{SWEEP} --vary prices.credit=2,3 --vary query.0.per_day=1,9"
    ));
    let copied_plot = desk.read("out/by-prices.credit.svg");
    desk.write("out/by-hand.svg", &copied_plot);
    desk.write("out/by-seed.svg", MINE);

    desk.succeeds("sweep out");
    assert!(desk.path("out/by-prices.credit.svg").exists());

    // One axis is dropped, one is left with a single value, and the new plot's name is taken.
    desk.succeeds(&format!("{SWEEP} --vary query.0.per_day=1 --seeds 2"));
    assert!(!desk.path("out/by-prices.credit.svg").exists());
    assert!(!desk.path("out/by-query.0.per_day.svg").exists());
    assert!(desk.read("out/by-seed-.svg").starts_with("<svg"));

    desk.succeeds(&format!("{SWEEP} --vary prices.credit=2,3"));
    assert!(!desk.path("out/by-seed-.svg").exists());
    assert_eq!(desk.read("out/by-hand.svg"), copied_plot);
    assert_eq!(desk.read("out/by-seed.svg"), MINE);
}

#[test]
fn a_sweep_replaces_only_its_own_tables_and_scripts() {
    let desk = Desk::new();
    desk.succeeds(&format!("{SWEEP} --vary prices.credit=2,3"));
    desk.succeeds("sweep out --slurm --dry-run");

    for (name, command) in [
        ("out/sweep.csv", "sweep out"),
        ("out/sweep.parquet", "sweep out"),
        ("out/slurm/task.sh", "sweep out --slurm --dry-run"),
        ("out/slurm/merge.sh", "sweep out --slurm --dry-run"),
    ] {
        desk.succeeds(command);
        desk.write(name, MINE);
        desk.refuses(command, "is in the way");
        fs::remove_file(desk.path(name)).unwrap();
    }
}

#[test]
fn a_finished_sweep_opens_without_the_files_that_it_replayed() {
    let desk = Desk::new();
    desk.write_rows("rows/0.parquet");
    let grid = "--device cpu --out out --vary existing.rows=200,300";
    desk.succeeds(&format!("sweep replay.toml {grid}"));
    let table = desk.read("out/sweep.csv");

    fs::rename(desk.path("rows"), desk.path("moved")).unwrap();
    assert!(
        desk.succeeds("sweep out")
            .contains("Simulations: 2 finished earlier.")
    );
    assert_eq!(desk.read("out/sweep.csv"), table);

    let run = fs::read_dir(desk.path("out/runs"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    fs::remove_dir_all(run.path()).unwrap();
    desk.refuses("sweep out", "rows");
}

#[test]
fn a_run_keeps_files_that_only_have_the_names_of_its_own() {
    let desk = Desk::new();
    desk.write("out/report.html", MINE);
    desk.write("out/manifest.json", "{}");
    desk.refuses(RUN, "not part of a clustersim result");
    fs::remove_dir_all(desk.path("out")).unwrap();

    desk.succeeds(RUN);
    desk.write_rows("out/rows.parquet");
    desk.refuses(RUN, "it holds rows.parquet");
    fs::remove_file(desk.path("out/rows.parquet")).unwrap();

    // Spark writes a folder under such a name.
    fs::remove_file(desk.path("out/queries.parquet")).unwrap();
    desk.write_rows("out/queries.parquet/part-0.parquet");
    desk.refuses(RUN, "it holds queries.parquet");
    fs::remove_dir_all(desk.path("out")).unwrap();

    desk.write("out.checkpoint", MINE);
    desk.refuses(RUN, "is in the way");
    desk.refuses(&format!("{RUN} --resume"), "out.checkpoint");
}

#[test]
fn exports_replace_nothing_unasked() {
    let desk = Desk::new();
    desk.succeeds(RUN);
    desk.write("pages/report.md", MINE);
    desk.refuses("report out --out pages", "report.md exists");
    desk.write("history/pruning.csv", MINE);
    desk.refuses(
        "calibrate s.toml --device cpu --write-history history",
        "pruning.csv exists",
    );
    desk.refuses("init --schema --out s.toml", "s.toml exists");
}

#[test]
fn a_checkpoint_of_another_release_is_never_resumed() {
    // Its first frame, as 0.1.0 wrote it: a length, a hash, and the label.
    let label = postcard::to_vec(&("clustersim 0.1.0", "a hash", "false 1 false")).unwrap();
    let head = [label.len() as u64, XxHash64::oneshot(0, &label)].map(u64::to_le_bytes);
    let desk = Desk::new();
    desk.write("out.checkpoint", [head.as_flattened(), &label].concat());

    desk.refuses(&format!("{RUN} --resume"), "clustersim 0.1.0 wrote it");
    assert!(
        desk.succeeds(RUN)
            .contains("is discarded, since clustersim 0.1.0 wrote it")
    );
    let manifest: Value = serde_json::from_str(&desk.read("out/manifest.json")).unwrap();
    assert_eq!(manifest["resumes"], 0);
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_old_files_and_no_fragment() {
    let desk = Desk::new();
    desk.succeeds(RUN);
    desk.succeeds("sweep s.toml --device cpu --out swept --vary prices.credit=2,3");
    desk.write("k.toml", MINE);
    desk.write("pages/report.html", MINE);
    let before = files_under(desk.0.path());

    for (blocks, arguments) in [
        (20, "init --schema --out k.toml --force"),
        (20, "init --schema --out new.toml"),
        (2, "report out --out pages --force"),
        (2, "sweep swept --merge"),
        (2, RUN),
        (0, "calibrate s.toml --device cpu --write-history history"),
    ] {
        let printed = desk.shell(&format!("ulimit -f {blocks}; exec \"$0\" {arguments}"), 1);
        assert!(
            printed.contains("cannot write") && printed.contains("too large"),
            "{printed}"
        );
        assert!(files_under(desk.0.path()) == before, "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn what_is_replaced_keeps_its_permissions_and_its_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let desk = Desk::new();
    let mode = |name| desk.path(name).metadata().unwrap().permissions().mode() & 0o777;
    let schema = desk.succeeds("init --schema");

    desk.shell("umask 027; \"$0\" init --schema --out new.json", 0);
    assert_eq!(mode("new.json"), 0o640);

    desk.write("kept/real.json", MINE);
    desk.shell("chmod 604 kept/real.json", 0);
    symlink("real.json", desk.path("kept/link")).unwrap();
    symlink("missing.json", desk.path("kept/dangling")).unwrap();
    desk.refuses("init --schema --out kept/dangling", "exists");
    for (link, file) in [
        ("kept/link", "kept/real.json"),
        ("kept/dangling", "kept/missing.json"),
    ] {
        desk.succeeds(&format!("init --schema --out {link} --force"));
        assert!(desk.path(link).is_symlink() && desk.read(file) == schema);
    }
    assert_eq!(mode("kept/real.json"), 0o604);

    desk.succeeds(RUN);
    desk.shell("chmod 700 out; chmod 600 out/partitions.parquet", 0);
    desk.succeeds(RUN);
    assert_eq!(
        [mode("out"), mode("out/partitions.parquet")],
        [0o700, 0o600]
    );
}

#[cfg(unix)]
#[test]
fn a_stream_is_written_directly() {
    let desk = Desk::new();
    let schema = desk.succeeds("init --schema");
    assert_eq!(
        desk.succeeds("init --out /dev/stdout --force"),
        desk.succeeds("init --out -")
    );

    let through_pipe = "mkfifo pipe; \"$0\" init --schema --out pipe --force & cat pipe; wait $!";
    assert_eq!(desk.shell(through_pipe, 0), schema);

    desk.write("log", MINE);
    desk.shell("\"$0\" init --schema --out /dev/fd/3 3>>log", 0);
    assert_eq!(desk.read("log"), format!("{MINE}{schema}"));
}

#[cfg(target_os = "linux")]
#[test]
fn an_error_that_cannot_be_printed_still_gives_its_exit_code() {
    assert_eq!(
        Desk::new().shell("\"$0\" check missing.toml 2>/dev/full", 2),
        ""
    );
}

/// The three commands that read Parquet, each given this path.
fn readers(path: &str) -> [String; 3] {
    [
        format!("inspect {path} --key id"),
        format!("init --table t --sample {path} --out -"),
        format!("check replay.toml --set existing.files={path}"),
    ]
}

#[test]
fn a_table_that_may_hold_removed_files_is_refused() {
    for (mark, format) in [
        ("_delta_log/00000000000000000000.json", "a Delta Lake table"),
        ("metadata/v2.metadata.json", "an Iceberg table"),
        ("metadata/00001-5e1f.gz.metadata.json", "an Iceberg table"),
        (".hoodie/hoodie.properties", "a Hudi table"),
    ] {
        let desk = Desk::new();
        desk.write(&format!("lake/orders/{mark}"), "{}");
        desk.write_rows("lake/orders/data/day-1/0.parquet");

        let mut folders = vec![
            "lake",
            "lake/orders",
            "lake/orders/data",
            "lake/orders/data/day-1",
        ];
        #[cfg(unix)]
        {
            desk.shell("mkdir linked; ln -s ../lake/orders/data linked/data", 0);
            folders.push("linked");
        }
        for command in folders.into_iter().flat_map(readers) {
            desk.refuses(&command, format);
        }
        desk.refuses("inspect lake --key id", "Export the live rows");

        for command in readers("lake/orders/data/day-1/0.parquet") {
            desk.succeeds(&command);
        }
    }
}

#[test]
fn a_plain_folder_may_hold_one_called_metadata() {
    let desk = Desk::new();
    desk.write_rows("rows/0.parquet");
    desk.write_rows("rows/metadata/1.parquet");
    desk.write("rows/metadata/orders.metadata.json", "{}");

    let found = desk.succeeds("inspect rows --key id --json");
    assert_eq!(
        serde_json::from_str::<Value>(&found).unwrap()["total_partition_count"],
        2
    );
}

/// Writes midnight of each day as INT96, in a column `id`, with the least and greatest in the footer.
fn write_int96(file: File, days: &[i64], has_arrow_schema: bool) {
    const JULIAN_DAY_OF_1970: i64 = 2_440_588;

    let mut properties = WriterProperties::default();
    if has_arrow_schema {
        let field = Field::new("id", DataType::Timestamp(TimeUnit::Nanosecond, None), false);
        add_encoded_arrow_schema_to_metadata(&Schema::new(vec![field]), &mut properties);
    }
    let schema = parse_message_type("message rows { required int96 id; }").unwrap();
    let midnight = |day: &i64| Int96::from(vec![0, 0, (day + JULIAN_DAY_OF_1970) as u32]);
    let values: Vec<Int96> = days.iter().map(midnight).collect();

    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.into()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<Int96Type>()
        .write_batch(&values, None, None)
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
}

/// Replays `rows`, and gives the least and the greatest timestamp that the run saw.
fn replayed_extremes(desk: &Desk) -> [i64; 2] {
    desk.succeeds("run replay.toml --device cpu --out out --dump-rows");
    let file = File::open(desk.path("out/rows.parquet")).unwrap();
    let mut instants = Vec::<i64>::new();
    for batch in ParquetRecordBatchReaderBuilder::try_new(file)
        .unwrap()
        .build()
        .unwrap()
    {
        instants.extend(
            batch.unwrap()["id"]
                .as_primitive::<TimestampMicrosecondType>()
                .values(),
        );
    }
    instants.sort();
    [instants[0], instants[instants.len() - 1]]
}

#[test]
fn int96_timestamps_are_read_as_themselves_from_year_1_to_9999() {
    for has_arrow_schema in [false, true] {
        let desk = Desk::new();
        write_int96(
            desk.create("rows/0.parquet"),
            &[FIRST_DAY, 0].repeat(50),
            has_arrow_schema,
        );
        write_int96(
            desk.create("rows/1.parquet"),
            &[1, LAST_DAY].repeat(50),
            has_arrow_schema,
        );

        assert_eq!(
            replayed_extremes(&desk),
            [FIRST_DAY * MICROS_A_DAY, LAST_DAY * MICROS_A_DAY]
        );

        let draft = desk.succeeds("init --table t --sample rows --out -");
        assert!(
            draft.contains("'0001-01-01") && draft.contains("'9999-12-31"),
            "{draft}"
        );

        // Wrapped around, the two dates would be in 1754 and 1816, and the files would overlap.
        let found = desk.succeeds("inspect rows --key id --json");
        assert_eq!(
            serde_json::from_str::<Value>(&found).unwrap()["average_overlaps"],
            0.0
        );
    }
}

#[test]
fn other_timestamps_are_read_to_the_ends_of_their_ranges() {
    let micros = [FIRST_DAY * MICROS_A_DAY, LAST_DAY * MICROS_A_DAY];
    let millis = micros.map(|instant| instant / 1000);
    let nanos = [i64::MIN, i64::MAX];
    let cases: [(ArrayRef, [i64; 2]); 3] = [
        (
            Arc::new(TimestampMillisecondArray::from_iter_values(millis)),
            micros,
        ),
        (
            Arc::new(TimestampMicrosecondArray::from_iter_values(micros)),
            micros,
        ),
        (
            Arc::new(TimestampNanosecondArray::from_iter_values(nanos)),
            nanos.map(|instant| instant.div_euclid(1000)),
        ),
    ];

    for (instants, expected) in cases {
        let desk = Desk::new();
        desk.write_ids("rows/0.parquet", instants);
        assert_eq!(replayed_extremes(&desk), expected);
    }
}

#[test]
fn a_time_outside_the_calendar_is_refused_and_not_wrapped() {
    let desk = Desk::new();
    // In microseconds, this many milliseconds would wrap around to 1970.
    desk.write_ids(
        "millis.parquet",
        Arc::new(TimestampMillisecondArray::from(vec![1 << 61])),
    );
    desk.write_ids(
        "micros.parquet",
        Arc::new(TimestampMicrosecondArray::from(vec![i64::MAX])),
    );
    desk.write_ids("days.parquet", Arc::new(Date32Array::from(vec![i32::MAX])));
    write_int96(desk.create("int96.parquet"), &[LAST_DAY + 1], false);

    for name in [
        "millis.parquet",
        "micros.parquet",
        "days.parquet",
        "int96.parquet",
    ] {
        for command in readers(name) {
            desk.refuses(&command, "the years 1 to 9999");
        }
    }
}
