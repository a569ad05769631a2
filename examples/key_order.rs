//! Compares the two key orders of `scenarios/key-order.toml` at several load sizes.
//!
//! Run it with `cargo run --release --example key_order`.

use clustersim::{Options, Result, Scenario};

fn main() -> Result<()> {
    for every in ["1 month", "1 week", "1 day"] {
        // A hundredth of the rows, each a hundred times as wide, make the same table in the same
        // partitions.
        let overrides = [
            format!("load.0.every={every}"),
            "load.0.total_rows=6M".into(),
            "table.row_bytes=2770".into(),
        ];
        let scenario = Scenario::read("scenarios/key-order.toml", &overrides)?;
        let outcome = clustersim::run(&scenario, &Options::default())?;

        for layout in &outcome.summary.layouts {
            if layout.cluster_by.is_some() {
                let credits = layout.credits.clustering;
                println!("loads every {every}, {}: {credits:.3} credits", layout.name);
            }
        }
    }
    Ok(())
}
