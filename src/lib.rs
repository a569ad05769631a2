//! Simulates Snowflake-style micro-partition clustering, row by row, on a GPU or the CPU.
//!
//! Read a [`Scenario`], [`run`] it, and look at the [`Summary`]:
//!
//! ```
//! use clustersim::{Device, Options, Scenario};
//!
//! let scenario = Scenario::parse(
//!     r#"
//!     start = 2027-01-01
//!     end = "1 day"
//!     table = { row_bytes = 2000, service = "classic" }
//!     columns.customer = "uniform(1, 50000)"
//!     existing.rows = "1M"
//!     query = [{ where = "customer = :customer", per_day = 100 }]
//!     layout = [{ name = "no key" }, { name = "by customer", cluster_by = "customer" }]
//!     "#,
//!     "example",
//!     &[],
//! )?;
//! let outcome = clustersim::run(&scenario, &Options { device: Device::Cpu, ..Options::default() })?;
//!
//! let [unkeyed, keyed] = &outcome.summary.layouts[..] else { unreachable!() };
//! assert!(keyed.rows_rewritten > 900_000);
//! assert!(keyed.queries[0].partitions_scanned < unkeyed.queries[0].partitions_scanned / 20.0);
//! println!("{outcome}");
//! # Ok::<(), clustersim::Error>(())
//! ```

#![warn(missing_docs)]

// The layers, from the bottom. Each imports only those before it, which tests/layers.rs enforces.
// The blank lines keep rustfmt from sorting them.
mod base;

mod expr;

mod engine;

mod checkpoint;

mod input;

pub mod spec;

mod plan;

mod table;

pub mod formats;

mod simulate;

mod pricing;

mod output;

mod run;

mod tools;

pub use base::error::{Error, Mistake, Place, Result};
pub use base::files;
pub use base::progress::Progress;
pub use engine::{Adapter, Device, EngineReport, Profile, adapters, missing_driver};
pub use formats::policy;
pub use formats::snowflake::{Need, Scripts};
pub use output::results::{
    Dollars, InputFile, LayoutSummary, Manifest, Outcome, Owed, QuerySummary, StorageSummary,
    Summary,
};
pub use plan::{Plan, Replayed, Variant};
pub use pricing::{
    Advice, Bill, Comparison, Credits, Flip, Recommendation, Rerun, Round, RuledOut, RunnerUp,
    Saving, StopLoss, Verdict,
};
pub use run::forecast::Forecast;
pub use run::{Options, run, run_with_policies};
pub use simulate::StatementSummary;
pub use spec::{Estimate, Service, Spec};
pub use table::ClusteringInformation;
pub use tools::advise::advise;
pub use tools::inspect::{Grain, Inspection, inspect};
pub use tools::{bench, calibrate, init, sweep};

/// A scenario that has been read and compiled, and so is ready to [`run`].
pub type Scenario = Plan;

/// Property tests take the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let seed = std::env::var("CLUSTERSIM_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_time: 60_000,
        ..Config::default()
    }
}
