//! Tests of whole simulations, and what they share.

mod agenda;
mod changes;
mod concurrency;
mod model;
mod money;
mod properties;
mod pruning;
mod resuming;
mod sampling;
mod ties;

use super::*;
use crate::engine::tests::{COLUMNS, open, setup};
use crate::output::results::Summary;
use crate::{Device, Options};

/// A row, as its lanes.
type Row = Vec<i64>;

/// An observer that keeps the rows that each layout ends with.
#[derive(PartialEq, Debug)]
struct Contents {
    lanes: usize,
    /// For each layout, and each of its partitions: the rows, sorted.
    layouts: Vec<Vec<Vec<Row>>>,
}

impl Contents {
    fn new(plan: &Plan) -> Self {
        Self {
            lanes: plan.format.lanes(),
            layouts: Vec::new(),
        }
    }
}

impl Observer for Contents {
    fn table_at_end(
        &mut self,
        _: &Layout,
        table: &Table,
        _: &[u32],
        engine: &mut dyn Engine,
    ) -> Result<()> {
        let mut partitions = Vec::new();
        for partition in table.in_written_order() {
            let words = engine.fetch(&partition.rows)?;
            let mut rows: Vec<Row> = words.chunks(self.lanes).map(<[_]>::to_vec).collect();
            rows.sort_unstable();
            partitions.push(rows);
        }
        self.layouts.push(partitions);
        Ok(())
    }
}

/// Compiles a scenario, after giving it a start and the columns that the engine's tests use.
fn scenario(text: &str) -> Plan {
    let text = format!("start = 2027-01-31\n{text}\n{COLUMNS}");
    Plan::parse(&text, "test", &[]).unwrap_or_else(|error| panic!("{error}"))
}

/// Simulates a plan under Snowflake's policy.
fn simulate_with(
    plan: &Plan,
    engine: &mut dyn Engine,
    observer: &mut dyn Observer,
) -> Result<Simulation> {
    simulate(
        plan,
        &Policies::default(),
        engine,
        &Progress::default(),
        observer,
    )
}

/// Simulates a plan, and also gives the rows that it ends with.
fn simulate_on(plan: &Plan, engine: &mut dyn Engine) -> (Simulation, Contents) {
    let mut contents = Contents::new(plan);
    let simulation = simulate_with(plan, engine, &mut contents).unwrap();
    (simulation, contents)
}

/// Simulates a [`scenario`] on the CPU.
fn on_cpu(text: &str) -> (Simulation, Contents) {
    let plan = scenario(text);
    simulate_on(&plan, &mut *open(Device::Cpu, setup(&plan)))
}

/// What the first layout of a [`scenario`] comes to.
fn quantities(text: &str) -> Quantities {
    let (mut simulation, _) = on_cpu(text);
    simulation.histories.remove(0).quantities
}

fn cpu_options() -> Options {
    Options {
        device: Device::Cpu,
        ..Options::default()
    }
}

/// Runs and prices a [`scenario`].
fn summary(text: &str) -> Summary {
    crate::run(&scenario(text), &cpu_options()).unwrap().summary
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= 1e-9 * expected.abs().max(1.0),
        "{found} is not {expected}"
    );
}
