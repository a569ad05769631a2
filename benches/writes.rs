//! Times each kind of write against a plain recluster job, for each row that it rewrites.
//!
//! `cargo bench --bench writes [-- gpu]`. Each write runs through the library on the same table. The
//! time of a run that stops just short of it is taken off.

use std::time::Instant;

use clustersim::{Device, Options, Result, Scenario};

const ROWS: u64 = 40_000_000;
const REPEATS: usize = 5;

/// A name, the share of the table that is written, and what makes that happen on the first day.
#[rustfmt::skip]
const WRITES: &[(&str, f64, &str)] = &[
    ("Recluster job", 1.0, "layout = [{ rekey = [{ at = 'WHEN', cluster_by = 'key' }], measure = 'key' }]"),
    ("Update, in place", 1.0, "update = [{ at = 'WHEN', fraction = 0.01, mixing = 1, set.flag = '1' }]"),
    ("Update, mixed", 1.0, "update = [{ at = 'WHEN', fraction = 0.01, set.flag = '1' }]"),
    ("Update of a key", 1.0, "update = [{ at = 'WHEN', fraction = 0.01, set.key = 'uniform(1, 1000000)' }]"),
    ("Delete", 0.99, "delete = [{ at = 'WHEN', fraction = 0.01 }]"),
    ("Delete and reload", 1.0, "delete = [{ at = 'WHEN', fraction = 0.1, reload = true }]"),
    ("Sorted load", 1.0, "load = [{ at = 'WHEN', rows = ROWS, covers = '0', writers = 8 }]\nlayout = [{ sort_on_load = 'key' }]"),
    ("Rebuild, sorted", 1.0, "layout = [{ rebuild = { at = 'WHEN', order_by = 'key' } }]"),
    ("Rebuild, unsorted", 1.0, "delete = [{ at = 'start', where = 'false' }]\nlayout = [{ rebuild = { at = 'WHEN' } }]"),
    ("Derived table, all rows", 1.0, "layout = [{ derived = [{ name = 'copy', every = 'WHEN', order_by = 'key' }] }]"),
    ("Derived table, a scattered half", 0.5, "layout = [{ derived = [{ name = 'copy', where = 'a <= 5000', every = 'WHEN', order_by = 'key' }] }]"),
];

fn seconds(write: &str, happens: bool, device: Device) -> Result<f64> {
    // A new key cannot be set after the end, so the run without it has none.
    let write = match (happens, write.contains("rekey")) {
        (false, true) => "layout = [{ measure = 'key' }]".to_owned(),
        _ => write
            .replace("WHEN", if happens { "1 day" } else { "9 days" })
            .replace("ROWS", &ROWS.to_string()),
    };
    let text = format!(
        "start = 2027-01-01\nend = '36 hours'\ntable.row_bytes = 100\n\
         columns = {{ key = 'uniform(1, 1000000)', a = 'uniform(1, 10000)', b = 'random()', flag = '0' }}\n\
         existing = {{ rows = {ROWS}, sorted_by = 'b' }}\n\
         query = [{{ where = 'key = 1 and a = 1', per_day = 1, draws = 1 }}]\n{write}"
    );
    let (scenario, options) = (
        Scenario::parse(&text, "writes", &[])?,
        Options {
            device,
            ..Options::default()
        },
    );
    (0..REPEATS).try_fold(f64::INFINITY, |best, _| {
        let started = Instant::now();
        clustersim::run(&scenario, &options)?;
        Ok(best.min(started.elapsed().as_secs_f64()))
    })
}

fn main() -> Result<()> {
    let device = std::env::args()
        .find_map(|arg| arg.parse().ok())
        .unwrap_or(Device::Cpu);
    println!(
        "| Write | Million rows a second | Time a row, against a recluster job |\n| --- | --- | --- |"
    );
    let mut recluster = None;
    for &(name, share, write) in WRITES {
        let each = (seconds(write, true, device)? - seconds(write, false, device)?)
            / (share * ROWS as f64);
        println!(
            "| {name} | {:.0} | {:.2}x |",
            1e-6 / each,
            each / *recluster.get_or_insert(each)
        );
    }
    Ok(())
}
