//! Times each kind of write against a plain recluster job, for each row that it rewrites.
//!
//! Run it with `cargo bench --bench writes [-- gpu]`. Each write runs through the library on the
//! same table. The time of a run that stops just short of the write is taken off.

use std::time::Instant;

use clustersim::{Device, Options, Result, Scenario};

/// The rows of the table that every write starts from.
const ROWS: u64 = 40_000_000;
/// Each time is the best of this many runs.
const REPEATS: usize = 5;

/// A kind of write to time.
struct Write {
    name: &'static str,
    /// The rows that it writes, as a share of the table's.
    share: f64,
    /// The scenario's lines that cause it. `WHEN` stands for its time, and `ROWS` for [`ROWS`].
    template: &'static str,
}

/// The writes to time. The first is the one that all are compared with.
const WRITES: &[Write] = &[
    Write {
        name: "Recluster job",
        share: 1.0,
        template: "layout = [{ rekey = [{ at = 'WHEN', cluster_by = 'key' }], measure = 'key' }]",
    },
    Write {
        name: "Update, in place",
        share: 1.0,
        template: "update = [{ at = 'WHEN', fraction = 0.01, mixing = 1, set.flag = '1' }]",
    },
    Write {
        name: "Update, mixed",
        share: 1.0,
        template: "update = [{ at = 'WHEN', fraction = 0.01, set.flag = '1' }]",
    },
    Write {
        name: "Update of a key",
        share: 1.0,
        template: "update = [{ at = 'WHEN', fraction = 0.01, set.key = 'uniform(1, 1000000)' }]",
    },
    Write {
        name: "Delete",
        share: 0.99,
        template: "delete = [{ at = 'WHEN', fraction = 0.01 }]",
    },
    Write {
        name: "Delete and reload",
        share: 1.0,
        template: "delete = [{ at = 'WHEN', fraction = 0.1, reload = true }]",
    },
    Write {
        name: "Sorted load",
        share: 1.0,
        template: "load = [{ at = 'WHEN', rows = ROWS, covers = '0', writers = 8 }]\n\
                   layout = [{ sort_on_load = 'key' }]",
    },
    Write {
        name: "Rebuild, sorted",
        share: 1.0,
        template: "layout = [{ rebuild = { at = 'WHEN', order_by = 'key' } }]",
    },
    Write {
        name: "Rebuild, unsorted",
        share: 1.0,
        template: "delete = [{ at = 'start', where = 'false' }]\n\
                   layout = [{ rebuild = { at = 'WHEN' } }]",
    },
    Write {
        name: "Derived table, all rows",
        share: 1.0,
        template: "layout = [{ derived = [{ name = 'copy', every = 'WHEN', order_by = 'key' }] }]",
    },
    Write {
        name: "Derived table, a scattered half",
        share: 0.5,
        template: "layout = [{ derived = [{ name = 'copy', where = 'a <= 5000', every = 'WHEN', order_by = 'key' }] }]",
    },
];

impl Write {
    /// Returns the scenario's lines that make the write happen after one day.
    fn during_the_run(&self) -> String {
        self.at("1 day")
    }

    /// Returns the lines of a scenario that is the same, but ends before the write.
    fn after_the_run(&self) -> String {
        // A new key cannot be set after the end, so the run without it has none.
        if self.template.contains("rekey") {
            return "layout = [{ measure = 'key' }]".to_owned();
        }
        self.at("9 days")
    }

    fn at(&self, time: &str) -> String {
        self.template
            .replace("WHEN", time)
            .replace("ROWS", &ROWS.to_string())
    }

    /// Measures the seconds that the write adds to a run, for each row that it writes.
    fn seconds_a_row(&self, device: Device) -> Result<f64> {
        let with_write = best_seconds(&self.during_the_run(), device)?;
        let without_write = best_seconds(&self.after_the_run(), device)?;
        Ok((with_write - without_write) / (self.share * ROWS as f64))
    }
}

/// Times the fastest of several runs of the common table, with `lines` added to its scenario.
fn best_seconds(lines: &str, device: Device) -> Result<f64> {
    let text = format!(
        "start = 2027-01-01\n\
         end = '36 hours'\n\
         table.row_bytes = 100\n\
         columns = {{ key = 'uniform(1, 1000000)', a = 'uniform(1, 10000)', \
                      b = 'random()', flag = '0' }}\n\
         existing = {{ rows = {ROWS}, sorted_by = 'b' }}\n\
         query = [{{ where = 'key = 1 and a = 1', per_day = 1, draws = 1 }}]\n\
         {lines}"
    );
    let scenario = Scenario::parse(&text, "writes", &[])?;
    let options = Options {
        device,
        ..Options::default()
    };

    let mut best = f64::INFINITY;
    for _ in 0..REPEATS {
        let started = Instant::now();
        clustersim::run(&scenario, &options)?;
        best = best.min(started.elapsed().as_secs_f64());
    }
    Ok(best)
}

fn main() -> Result<()> {
    // Cargo passes arguments too, so the device is the first argument that names one.
    let device = std::env::args()
        .find_map(|argument| argument.parse().ok())
        .unwrap_or(Device::Cpu);

    println!("| Write | Million rows a second | Time a row, against a recluster job |");
    println!("| --- | --- | --- |");

    let mut recluster_seconds = None;
    for write in WRITES {
        let seconds = write.seconds_a_row(device)?;
        let baseline = *recluster_seconds.get_or_insert(seconds);

        let million_rows_a_second = 1e-6 / seconds;
        let ratio = seconds / baseline;
        let name = write.name;
        println!("| {name} | {million_rows_a_second:.0} | {ratio:.2}x |");
    }
    Ok(())
}
