//! Snowflake's defaults and limits, as compiling a scenario needs them.

use crate::base::time::{DAY, MINUTE, SECOND};
use crate::plan::{KeyPrefix, Rules};
use crate::spec::{Loader, Service, ServiceSettings, Table};

/// The Classic clustering service sees only this many bytes of each string.
pub const CLASSIC_BYTES: usize = 5;
/// For how many days the clone from before a one-off rebuild is kept.
pub const CLONE_DAYS: i64 = 7;
/// Each start of a warehouse is billed for at least this long.
pub const MINIMUM_SECONDS: f64 = 60.0;
/// For how many days a replaced partition is kept after Time Travel ends.
const FAIL_SAFE_DAYS: i64 = 7;

/// The [`Rules`] of a Snowflake table.
#[derive(Debug)]
pub struct SnowflakeRules;

impl Rules for SnowflakeRules {
    fn default_partition_bytes(&self) -> f64 {
        16.0 * 1024.0 * 1024.0
    }

    fn default_compression(&self) -> f64 {
        4.0
    }

    /// docs/validation.md says what each was fitted to.
    fn default_service(&self) -> ServiceSettings {
        ServiceSettings {
            tick: MINUTE,
            delay: 3 * MINUTE,
            depth_threshold: 6,
            min_gain: 1.8,
            leftovers: 2,
            job_size: 400,
            bytes_per_second: 475e9 / 3600.0,
        }
    }

    /// Both this and the lazy service are steps from the scenario's own settings, so that they
    /// bracket those too.
    fn eager_service(&self, settings: ServiceSettings) -> ServiceSettings {
        ServiceSettings {
            delay: settings.delay / 3,
            depth_threshold: settings.depth_threshold - settings.depth_threshold / 4,
            min_gain: 1.0 + (settings.min_gain - 1.0) * 0.75,
            leftovers: settings.leftovers / 2,
            ..settings
        }
    }

    fn lazy_service(&self, settings: ServiceSettings) -> ServiceSettings {
        ServiceSettings {
            delay: settings.delay.saturating_mul(2),
            depth_threshold: settings.depth_threshold.saturating_mul(2),
            min_gain: 1.0 + (settings.min_gain - 1.0) * 2.5,
            leftovers: settings.leftovers.saturating_mul(2),
            ..settings
        }
    }

    /// Time Travel comes first, and then Fail-safe, which a transient table does without.
    fn retention(&self, table: &Table) -> f64 {
        let fail_safe_days = if table.transient { 0 } else { FAIL_SAFE_DAYS };
        table.time_travel.length() + (fail_safe_days * DAY) as f64
    }

    fn key_prefix(&self, service: Service) -> Option<KeyPrefix> {
        match service {
            Service::Optima => None,
            Service::Classic => Some(KeyPrefix {
                bytes: CLASSIC_BYTES,
                seen_by: "Classic",
            }),
        }
    }

    /// Neither `COPY` nor Snowpipe can sort.
    fn needs_staging(&self, loader: Loader) -> bool {
        loader != Loader::Insert
    }

    /// A warehouse starts to move the staged rows. Loads that are held together share a start, and
    /// a warehouse that never stops has none.
    fn staging_seconds(&self, feed_period: f64, batch_period: Option<f64>) -> f64 {
        let between_loads = feed_period / SECOND as f64;
        if between_loads == 0.0 {
            return MINIMUM_SECONDS;
        }
        let between_batches = batch_period.unwrap_or(0.0) / SECOND as f64;
        let between_moves = between_loads.max(between_batches);
        MINIMUM_SECONDS.min(between_moves) * between_loads / between_moves
    }
}
