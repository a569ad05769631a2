//! The shipped scenarios, cut down, give the digests and summaries that are pinned in tests/pinned.
//!
//! A change to the model moves them on purpose. Then run this with `CLUSTERSIM_WRITE_PINS=1`, read
//! the difference, and say in the commit why it is right.

mod common;

use std::path::Path;

use clustersim::{Device, Options, Scenario};
use serde_json::{Value, json};

fn check(name: &str, one_in: u64, overrides: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let overrides: Vec<String> = overrides.split_whitespace().map(str::to_owned).collect();
    let scenario = Scenario::read(root.join(format!("scenarios/{name}.toml")), &overrides);
    let scenario = scenario.unwrap().sample(one_in).unwrap();
    let options = Options {
        device: Device::Cpu,
        ..Options::default()
    };
    let summary = json!(clustersim::run(&scenario, &options).unwrap().summary);

    let pin = root.join(format!("tests/pinned/{name}.json"));
    if std::env::var_os("CLUSTERSIM_WRITE_PINS").is_some() {
        std::fs::write(&pin, format!("{summary:#}\n")).unwrap();
    }
    let pinned: Value = serde_json::from_slice(&std::fs::read(pin).unwrap()).unwrap();
    common::assert_keeps(&pinned, &summary, name);
}

/// Declares a test for each scenario, with its sample and its overrides.
macro_rules! pinned {
    ($($test:ident: $one_in:literal, $overrides:literal;)*) => {
        $(#[test]
        fn $test() {
            check(&stringify!($test).replace('_', "-"), $one_in, $overrides);
        })*

        #[test]
        fn every_shipped_scenario_is_pinned() {
            let pinned = [$(stringify!($test).replace('_', "-")),*];
            for (name, _) in clustersim::init::EXAMPLES {
                assert!(pinned.contains(&name.to_string()), "{name}");
            }
        }
    };
}

pinned! {
    backfill: 1, "existing.rows=50k load.0.rows=137 load.1.total_rows=50k table.row_bytes=100kB";
    churn: 1, "existing.rows=50k load.0.rows=3 update.1.rows=10 table.row_bytes=100kB";
    dbt_pipeline: 1, "existing.rows=50k load.0.rows=270 table.row_bytes=100kB";
    hot_table: 1, "existing.rows=50k load.0.rows=55 table.row_bytes=100kB";
    hundred_terabytes: 100, "existing.rows=10M load.0.rows=1000 end=10days";
    key_order: 1, "load.0.total_rows=120000 table.row_bytes=138500";
    late_orders: 1, "existing.rows=50k load.0.rows=3 end=5days table.row_bytes=100kB";
    many_loads: 1, "load.0.rows=100 end=10days table.row_bytes=800kB";
    query_drift: 1, "existing.rows=50k load.0.rows=68 table.row_bytes=100kB";
    small_table: 1, "existing.rows=20k load.0.rows=3 update.0.rows=2 table.row_bytes=100kB";
    snowpipe: 1, "load.0.rows=20 end=1hour table.row_bytes=100kB";
    sort_on_load: 1, "load.0.rows=250 table.row_bytes=400kB";
    sorted_control: 1, "existing.rows=120000 table.row_bytes=138500";
    ten_billion: 1000, "existing.rows=50M load.0.rows=20k end=3days";
    timestamp_key: 1, "existing.rows=50k load.0.rows=11 table.row_bytes=100kB";
    uuid_key: 1, "existing.rows=20k load.0.rows=20 table.row_bytes=100kB";
}
