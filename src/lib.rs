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

mod advise;
pub mod calibrate;
mod data;
mod engine;
mod error;
mod forecast;
pub mod init;
mod inspect;
pub mod output;
mod pricing;
mod program;
mod progress;
mod report;
mod results;
mod run;
mod scenario;
mod simulate;
mod sql;
pub mod sweep;
mod table;
mod time;

pub use advise::{Advice, Need, Round, RuledOut, RunnerUp, Scripts, StopLoss, advise};
pub use engine::{Adapter, Device, EngineReport, Profile, adapters};
pub use error::{Error, Result};
pub use forecast::Forecast;
pub use inspect::{Grain, Inspection, inspect};
pub use pricing::{Bill, Comparison, Credits, Flip, Recommendation, Rerun, Saving, Verdict};
pub use progress::Progress;
pub use results::{
    Dollars, InputFile, LayoutSummary, Manifest, Outcome, Owed, QuerySummary, StorageSummary,
    Summary,
};
pub use run::{Options, run};
pub use scenario::{Estimate, Replayed, Scenario, Service, Variant};
pub use simulate::StatementSummary;
pub use table::ClusteringInformation;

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
