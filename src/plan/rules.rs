//! What compiling a scenario needs to know of the format that its table is kept in.

use std::fmt::Debug;

use crate::spec::{Loader, Service, ServiceSettings, Table};

/// The defaults and limits of a table format. A plan is compiled before any of the format's other
/// seams sees it, so it is handed these, and keeps them for the plans that are made from it.
///
/// Lengths of time are in microseconds, unless a name says otherwise.
pub trait Rules: Debug + Sync {
    /// The bytes of a full partition, in a scenario that does not give them.
    fn default_partition_bytes(&self) -> f64;

    /// The ratio of raw bytes to stored bytes, in a scenario that does not give it.
    fn default_compression(&self) -> f64;

    /// The settings of the clustering service, in a scenario that gives none.
    fn default_service(&self) -> ServiceSettings;

    /// The settings of a service that starts sooner and rewrites more than the given one.
    fn eager_service(&self, settings: ServiceSettings) -> ServiceSettings;

    /// The settings of a service that starts later and rewrites less than the given one.
    fn lazy_service(&self, settings: ServiceSettings) -> ServiceSettings;

    /// How long a replaced partition of this table is still stored.
    fn retention(&self, table: &Table) -> f64;

    /// How much of each string in a key a service sees, if not all of it.
    fn key_prefix(&self, service: Service) -> Option<KeyPrefix>;

    /// Whether a loader's rows must pass through a staging table to be sorted.
    fn needs_staging(&self, loader: Loader) -> bool;

    /// The least seconds of compute that are billed to stage one load of a feed. A feed that fires
    /// once has a period of zero. `batch_period` is given if loads are held and moved together.
    fn staging_seconds(&self, feed_period: f64, batch_period: Option<f64>) -> f64;
}

/// The start of a string, which is all that some clustering service sees of it.
#[derive(Clone, Copy, Debug)]
pub struct KeyPrefix {
    pub bytes: usize,
    /// The name of the service, for a warning to use.
    pub seen_by: &'static str,
}
