//! Checks the GPU engine against the CPU engine, and times both, on the *core job*: sort rows by a
//! key, cut them into partitions, and find each partition's bounds on three columns.
//!
//! Each time is that of one call to an engine, from the job to its records on the host. It is the
//! best of several, so it leaves out opening the device, compiling, and the first touch of memory.

use std::fmt::{self, Display, Formatter};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::base::text::{figure, grouped};
use crate::engine::{Chosen, Engine, Job, Record, Rewrite, Rows, Setup, write};
use crate::run::forecast::Machine;
use crate::{Device, EngineReport, Error, Options, Plan, Result};

/// The name and the generator of each shape of key.
const KEYS: [[&str; 2]; 6] = [
    ["narrow", "uniform(1, 1000000)"],
    ["wide", "random()"],
    ["skewed", "floor(1000000 / uniform(1, 1000000))"],
    ["tied", "uniform(1, 7)"],
    ["string", "'C' || lpad(uniform(1, 1000000), 7, '0')"],
    ["nearly-sorted", "uniform(1, 1000000) + seq8()"],
];
/// The rows of the core job, unless others are asked for.
pub const DEFAULT_ROWS: u64 = 40_000_000;
const PARTITION_ROWS: u64 = 100_000;
/// The rows of the smaller jobs, which show from what size a GPU is worth the trip.
const SMALL_ROWS: [u64; 3] = [10_000, 100_000, 1_000_000];
const SMALL_PARTITIONS: u64 = 16;
/// A job is run at least twice, and then until it has had this many runs or this much time.
const MOST_RUNS: usize = 50;
const MOST_TIME: Duration = Duration::from_secs(1);

/// What [`run`] found. It prints as a Markdown table.
#[derive(Debug, Serialize)]
pub struct Benchmark {
    /// The jobs that were timed.
    pub cases: Vec<Case>,
}

/// One job, and how each engine did on it.
#[derive(Debug, Serialize)]
pub struct Case {
    /// The name of the key's shape.
    pub key: &'static str,
    /// The SQL that generates the key.
    pub generator: &'static str,
    /// The rows that were sorted.
    pub rows: u64,
    /// The partitions that they were cut into.
    pub partitions: u64,
    /// The CPU engine's times.
    pub cpu: Times,
    /// The GPU engine's, unless only the CPU was asked for.
    pub gpu: Option<Times>,
}

/// One engine's best times for one job.
#[derive(Debug, Serialize)]
pub struct Times {
    /// The seconds if the rows are generated on the way, as they are for a sorted load.
    pub fresh_seconds: f64,
    /// The seconds if they are read from memory, as they are for reclustering.
    pub stored_seconds: f64,
    /// The engine, and all that it did for this case.
    pub engine: EngineReport,
}

/// Runs the core job with so many `rows` on each shape of key, and some smaller jobs. It fails if the
/// engines' answers differ. Of the options, it follows those for the device, memory and profile.
pub fn run(rows: u64, options: &Options) -> Result<Benchmark> {
    if rows == 0 {
        return Err(Error::Refused("a benchmark needs at least one row".into()));
    }
    let gpu = match options.device {
        Device::Cpu => None,
        Device::Auto => Some(Device::Gpu.choose()?),
        named => Some(named.choose()?),
    };

    let mut cases = Vec::new();
    let mut add = |[key, generator]: [&'static str; 2], rows: u64, capacity: u64| {
        options.progress.set_stage(key);
        let job = CoreJob::new(generator, rows, capacity)?;
        let (cpu, expected) = job.time_on(&Chosen::Cpu, options)?;
        let on_gpu = gpu.as_ref().map(|gpu| job.time_on(gpu, options));
        let gpu = match on_gpu.transpose()? {
            Some((_, found)) if found != expected => return Err(disagreement(key)),
            timed => timed.map(|(times, _)| times),
        };

        cases.push(Case {
            key,
            generator,
            rows,
            partitions: expected.len() as u64,
            cpu,
            gpu,
        });
        Ok(())
    };

    for key in KEYS {
        add(key, rows, PARTITION_ROWS)?;
    }
    for small_rows in SMALL_ROWS.into_iter().filter(|&small| small < rows) {
        add(KEYS[0], small_rows, small_rows / SMALL_PARTITIONS)?;
    }
    Ok(Benchmark { cases })
}

fn disagreement(key: &str) -> Error {
    Error::Device(format!(
        "its answers differ from the CPU's on the {key} key"
    ))
}

/// A table to sort, and the most rows in each of its partitions.
struct CoreJob {
    plan: Plan,
    capacity: u64,
}

impl CoreJob {
    fn new(generator: &str, rows: u64, capacity: u64) -> Result<Self> {
        // The query makes the plan keep bounds on `a` and `b`.
        let scenario = format!(
            r#"
            start = 2027-01-01
            end = 2027-01-01
            table = {{ row_bytes = 100, partition_size = "10 MB" }}
            columns = {{ key = "{generator}", a = "uniform(1, 1000000)", b = "uniform(1, 10000)" }}
            existing = {{ rows = {rows}, sorted_by = "key" }}
            query = [{{ where = "a = 1 and b = 1", per_day = 1, draws = 1 }}]
            "#
        );
        let plan = Plan::parse(&scenario, "bench", &[])?;
        Ok(Self { plan, capacity })
    }

    /// Times the job on a new engine, and gives the records of its partitions too.
    fn time_on(&self, device: &Chosen, options: &Options) -> Result<(Times, Vec<Record>)> {
        let plan = &self.plan;
        let tiers = Machine::new(options, device).tiers(plan)?;
        let engine = &mut *device.open(Setup {
            profile: options.profile,
            ..plan.engine_setup(tiers, options.progress.branch())
        })?;

        let fresh = Rows::fresh(0..plan.rows_loaded());
        let (fresh_seconds, records) = self.best_time(engine, &fresh)?;

        // The rows are stored in order of id, so that they are as unsorted as the fresh ones.
        let job = Job::stream(fresh, self.capacity);
        let by_id = Rewrite::sort(plan.order(None).by_id, &plan.schema.measure);
        let pieces = write::rewrite(engine, vec![job], by_id)?.remove(0);
        let stored = pieces.into_iter().map(|piece| piece.rows).collect();
        let (stored_seconds, stored_records) = self.best_time(engine, &stored)?;
        if stored_records != records {
            let cause = format!(
                "{} sorts stored rows and fresh ones differently",
                engine.report()
            );
            return Err(Error::Device(cause));
        }

        let times = Times {
            fresh_seconds,
            stored_seconds,
            engine: engine.report(),
        };
        Ok((times, records))
    }

    /// Sorts `rows` several times, and gives the best time in seconds and the last run's records.
    fn best_time(&self, engine: &mut dyn Engine, rows: &Rows) -> Result<(f64, Vec<Record>)> {
        let key = self.plan.sorted_by.as_ref().expect("the table has a key");
        let how = Rewrite::sort(&key.order, &self.plan.schema.measure);

        let mut times = Vec::new();
        loop {
            let job = Job::stream(rows.clone(), self.capacity);
            let started = Instant::now();
            let pieces = write::rewrite(engine, vec![job], how)?.remove(0);
            times.push(started.elapsed());

            // The first run is not held against the time, as it may wait long for a compiler.
            let warm_time: Duration = times[1..].iter().sum();
            if times.len() >= MOST_RUNS || warm_time >= MOST_TIME {
                let best = times.into_iter().min().expect("it has run");
                let records = pieces.into_iter().map(|piece| piece.record);
                return Ok((best.as_secs_f64(), records.collect()));
            }
        }
    }
}

impl Display for Times {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let fresh = figure(1e3 * self.fresh_seconds);
        let stored = figure(1e3 * self.stored_seconds);
        write!(f, "{fresh} ({stored})")
    }
}

impl Display for Benchmark {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(
            f,
            "Milliseconds to generate, sort, cut and measure rows, at best of up to {MOST_RUNS} runs.\n\
             In brackets: the same for rows that are stored already.\n\n\
             | Key | Rows | Partitions | CPU | GPU | CPU / GPU |\n\
             | --- | --- | --- | --- | --- | --- |"
        )?;
        for case in &self.cases {
            let rows = grouped(case.rows);
            let partitions = grouped(case.partitions);
            write!(
                f,
                "| {} | {rows} | {partitions} | {} | ",
                case.key, case.cpu
            )?;
            let Some(gpu) = &case.gpu else {
                writeln!(f, "| |")?;
                continue;
            };
            let fresh_ratio = figure(case.cpu.fresh_seconds / gpu.fresh_seconds);
            let stored_ratio = figure(case.cpu.stored_seconds / gpu.stored_seconds);
            writeln!(f, "{gpu} | {fresh_ratio}x ({stored_ratio}x) |")?;
        }

        let first = &self.cases[0];
        let version = env!("CARGO_PKG_VERSION");
        write!(f, "\nclustersim {version}, with {}", first.cpu.engine)?;
        let Some(Times { engine, .. }) = &first.gpu else {
            return write!(f, ".");
        };
        write!(f, " and {engine}. They gave the same answers.")?;
        if engine.software_adapter {
            write!(
                f,
                " That adapter runs on the CPU, so its times say nothing of a GPU."
            )?;
        }
        Ok(())
    }
}
