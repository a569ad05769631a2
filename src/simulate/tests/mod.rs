mod changes;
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

/// The rows in each partition of each layout, each as its lanes.
#[derive(PartialEq, Debug)]
struct Contents {
    lanes: usize,
    layouts: Vec<Vec<Vec<Vec<i64>>>>,
}

impl Contents {
    fn new(scenario: &Plan) -> Self {
        Self {
            lanes: scenario.format.lanes(),
            layouts: Vec::new(),
        }
    }
}

impl Observer for Contents {
    fn table_at_end(&mut self, _: &Layout, table: &Table, engine: &mut dyn Engine) -> Result<()> {
        let rows = |partition: &crate::table::Partition| {
            let mut rows: Vec<Vec<i64>> = engine
                .fetch(&partition.rows)
                .unwrap()
                .chunks(self.lanes)
                .map(<[_]>::to_vec)
                .collect();
            rows.sort_unstable();
            rows
        };
        self.layouts
            .push(table.in_written_order().map(rows).collect());
        Ok(())
    }
}

fn scenario(text: &str) -> Plan {
    Plan::parse(
        &format!("start = 2027-01-31\n{text}\n{COLUMNS}"),
        "test",
        &[],
    )
    .unwrap_or_else(|error| panic!("{error}"))
}

fn simulate_on(scenario: &Plan, engine: &mut dyn Engine) -> (Simulation, Contents) {
    let mut contents = Contents::new(scenario);
    (
        simulate(scenario, engine, &Progress::default(), &mut contents).unwrap(),
        contents,
    )
}

fn on_cpu(text: &str) -> (Simulation, Contents) {
    let scenario = scenario(text);
    simulate_on(&scenario, &mut *open(Device::Cpu, setup(&scenario)))
}

fn summary(text: &str) -> Summary {
    crate::run(
        &scenario(text),
        &Options {
            device: Device::Cpu,
            ..Options::default()
        },
    )
    .unwrap()
    .summary
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= 1e-9 * expected.abs().max(1.0),
        "{found} is not {expected}"
    );
}
