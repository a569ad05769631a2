//! `summary.json`: each layout's quantities, and what they cost.

use serde::Serialize;

use crate::pricing::Pricing;
use crate::scenario::{Estimate, Layout, Query, Scenario, Service};
use crate::simulate::{History, Simulation};
use crate::table::{ClusteringInformation, Scan};

/// The version of the result folder's layout.
pub const FORMAT: u32 = 1;

/// What a run found.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The version of this format.
    pub format: u32,
    /// The scenario's name.
    pub scenario: String,
    /// Whether every row was simulated.
    pub exact: bool,
    /// What limits how far the result can be trusted.
    pub warnings: Vec<String>,
    /// In the scenario's order. The first is the baseline.
    pub layouts: Vec<LayoutSummary>,
}

/// One layout, from the start of the run to its end.
#[derive(Clone, Debug, Serialize)]
pub struct LayoutSummary {
    /// The layout's name.
    pub name: String,
    /// Its clustering key, if it has one.
    pub cluster_by: Option<String>,
    /// The service that keeps it.
    pub service: Service,
    /// Rows at the end.
    pub rows: u64,
    /// Partitions at the end.
    pub partitions: u64,
    /// By the service, up to the end.
    pub rows_rewritten: u64,
    /// The stored size of those rows.
    pub bytes_rewritten: u64,
    /// A hash of all partition metadata, equal on every device.
    pub digest: String,
    /// At the end; `None` with no key to measure.
    pub clustering_information: Option<ClusteringInformation>,
    /// Up to the end, at the middle rates.
    pub credits: Credits,
    /// Under Optima, the documented most that clustering could cost.
    pub optima_ceiling_credits: Option<f64>,
    /// What the service still has to do at the end.
    pub owed: Owed,
    /// The cost of the run, owed work included, at the low, middle and high rates.
    pub run_cost: RunCost,
    /// The table's size.
    pub storage: StorageSummary,
    /// In the scenario's order.
    pub queries: Vec<QuerySummary>,
}

/// Credits by cost line.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Credits {
    /// Automatic clustering.
    pub clustering: f64,
    /// Writing the loads.
    pub loading: f64,
    /// Warehouse time spent on queries.
    pub queries: f64,
}

/// Reclustering left over at the end.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Owed {
    /// Rows still to be rewritten, counted once for each rewrite.
    pub rows: u64,
    /// What that will cost.
    pub credits: f64,
}

/// What a layout cost over the simulated span.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RunCost {
    /// Clustering alone.
    pub clustering_credits: Estimate,
    /// Every line.
    pub credits: Estimate,
    /// Every line, in dollars.
    pub dollars: Estimate,
}

/// Stored bytes.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StorageSummary {
    /// Of the table at the end.
    pub live_bytes: u64,
}

/// One query under one layout. All but `credits` and the percentile are means over its draws.
#[derive(Clone, Debug, Serialize)]
pub struct QuerySummary {
    /// The query's name.
    pub name: String,
    /// Partitions that pruning left.
    pub partitions_scanned: f64,
    /// Partitions in the table.
    pub partitions_total: f64,
    /// The 95th percentile of partitions scanned.
    pub partitions_scanned_p95: u64,
    /// The stored size of the partitions scanned.
    pub bytes_scanned: f64,
    /// The time of one run.
    pub seconds: f64,
    /// Of all its runs.
    pub credits: f64,
}

impl Summary {
    pub(crate) fn new(scenario: &Scenario, simulation: &Simulation) -> Self {
        let layouts = scenario.layouts.iter().zip(&simulation.histories);
        Self {
            format: FORMAT,
            scenario: scenario.name().to_owned(),
            exact: true,
            warnings: simulation.warnings.clone(),
            layouts: layouts
                .map(|(layout, history)| LayoutSummary::new(scenario, simulation, layout, history))
                .collect(),
        }
    }
}

impl LayoutSummary {
    fn new(
        scenario: &Scenario,
        simulation: &Simulation,
        layout: &Layout,
        history: &History,
    ) -> Self {
        let pricing = Pricing(scenario);
        let mut scans = vec![Vec::new(); scenario.queries.len()];
        simulation
            .draws
            .iter()
            .zip(&history.scans)
            .for_each(|(draw, &scan)| scans[draw.query].push(scan));
        let queries: Vec<QuerySummary> = scenario
            .queries
            .iter()
            .zip(scans)
            .map(|(query, scans)| QuerySummary::new(&pricing, query, scans))
            .collect();

        let [clustering, owed] =
            [history.work, history.owed].map(|work| pricing.clustering(layout.service, work));
        let loading = pricing.loading(scenario.rows());
        let querying = queries.iter().fold(0.0, |sum, query| sum + query.credits);
        let credits =
            clustering + owed + loading + Estimate { low: querying, mid: querying, high: querying };
        let billable_rows = if layout.cluster_by.is_some() { history.billable_rows } else { 0 };
        let bytes = |rows| scenario.storage.bytes(rows).round() as u64;
        Self {
            name: layout.name.clone(),
            cluster_by: layout.cluster_by.as_ref().map(|key| key.sql.clone()),
            service: layout.service,
            rows: history.rows,
            partitions: history.partitions,
            rows_rewritten: history.work.rows_rewritten,
            bytes_rewritten: bytes(history.work.rows_rewritten),
            digest: history.digest.clone(),
            clustering_information: history.clustering_information.clone(),
            credits: Credits {
                clustering: clustering.mid,
                loading: loading.mid,
                queries: querying,
            },
            optima_ceiling_credits: (layout.service == Service::Optima)
                .then(|| pricing.optima(billable_rows).mid),
            owed: Owed { rows: history.owed.rows_rewritten, credits: owed.mid },
            run_cost: RunCost {
                clustering_credits: clustering + owed,
                credits,
                dollars: pricing.dollars(credits),
            },
            storage: StorageSummary { live_bytes: bytes(history.rows) },
            queries,
        }
    }
}

impl QuerySummary {
    fn new(pricing: &Pricing, query: &Query, mut scans: Vec<(Scan, u64)>) -> Self {
        scans.sort_by_key(|(scan, _)| scan.partitions);
        let mean = |value: fn(&(Scan, u64)) -> u64| {
            scans.iter().map(|scan| u128::from(value(scan))).sum::<u128>() as f64
                / scans.len() as f64
        };
        let rows = mean(|(scan, _)| scan.rows);
        let seconds = pricing.query_seconds(query, rows);
        Self {
            name: query.name.clone(),
            partitions_scanned: mean(|(scan, _)| scan.partitions),
            partitions_total: mean(|&(_, total)| total),
            partitions_scanned_p95: scans[(scans.len() * 95).div_ceil(100) - 1].0.partitions,
            bytes_scanned: rows * pricing.0.storage.row_bytes,
            seconds,
            credits: pricing.warehouse_credits(seconds * pricing.query_runs(query)),
        }
    }
}
