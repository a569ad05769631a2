//! The tests of `advise`, most of them on one small table of orders.

mod drafts;
mod limits;
mod random_ddl;
mod scripts;
mod search;

use super::advise;
use crate::formats::snowflake::Scripts;
use crate::formats::snowflake::vetting::Step;
use crate::pricing::Advice;
use crate::{Device, Options, Outcome, Plan};

const ORDERS: &str = r#"
    start = 2027-01-01
    end = "6 days"
    table = { name = "orders", row_bytes = 4e6, partition_size = 4e8 }
    columns = { ts = "event_time", customer = "uniform(1, 5000)" }
    existing = { rows = 20_000, covers = "1 year" }
    load = [{ every = "1 day", rows = 600 }]
    query = [{ where = "customer between :customer and :customer + 3", per_day = 300, draws = 100 }]
"#;

/// Compiles the table of orders, with `more` lines of TOML.
fn scenario(more: &str, overrides: &[&str]) -> Plan {
    let overrides: Vec<String> = overrides.iter().map(ToString::to_string).collect();
    Plan::parse(&format!("{ORDERS}\n{more}"), "orders.toml", &overrides).unwrap()
}

fn on_cpu() -> Options {
    Options {
        device: Device::Cpu,
        ..Options::default()
    }
}

fn advised(more: &str, overrides: &[&str]) -> Outcome {
    advise(&scenario(more, overrides), &on_cpu()).unwrap()
}

fn advice(more: &str, overrides: &[&str]) -> Advice {
    advised(more, overrides).summary.advice.unwrap()
}

/// Gives the step from the scenario's first layout to its second.
fn first_step(plan: &Plan) -> Step<'_> {
    Step {
        plan,
        today: &plan.layouts[0],
        to: &plan.layouts[1],
    }
}

fn all_of(scripts: &Scripts) -> String {
    [&scripts.apply, &scripts.dbt, &scripts.check, &scripts.undo]
        .map(String::as_str)
        .join("\n")
}

/// Keeps the lines that Snowflake would run.
fn without_comments(script: &str) -> String {
    script
        .lines()
        .filter(|line| !line.starts_with("--"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Overrides that allow whatever `[advice]` can.
const ALLOW_ALL: [&str; 4] = [
    "advice.overwrite=true",
    "advice.sort_loads=true",
    "advice.max_delay=1 day",
    "advice.edition=enterprise",
];
