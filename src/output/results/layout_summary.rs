//! One layout's part of `summary.json`.

use serde::Serialize;

use crate::plan::Layout;
use crate::pricing::{Bill, Comparison, Credits, Dollars, PricedRun, Pricing, Saving};
use crate::simulate::StatementSummary;
use crate::spec::Service;
use crate::table::ClusteringInformation;

/// A query is slower only if it takes over this many times as long. Less may be the draws' noise.
const SLOWER_FACTOR: f64 = 1.01;

/// One layout, from the start of the run to its end. The *service* is the automatic clustering that
/// keeps its table in order.
#[derive(Clone, Debug, Serialize)]
pub struct LayoutSummary {
    /// The layout's name.
    pub name: String,
    /// Its clustering key at the end, if it has one.
    pub cluster_by: Option<String>,
    /// The service that keeps it.
    pub service: Service,
    /// False if it needs another service than the table has.
    pub can_be_bought: bool,
    /// The table's rows at the end.
    pub rows: u64,
    /// The table's partitions at the end.
    pub partitions: u64,
    /// The rows that the service rewrote, up to the end.
    pub rows_rewritten: u64,
    /// The stored size of those rows.
    pub bytes_rewritten: u64,
    /// A hash of all partition metadata, equal on every device.
    pub digest: String,
    /// How well the table is ordered at the end; `None` with no key to measure.
    pub clustering_information: Option<ClusteringInformation>,
    /// The credits spent up to the end, at the middle rates.
    pub credits: Credits,
    /// Under Optima, the documented most that clustering could cost.
    pub optima_ceiling_credits: Option<f64>,
    /// What the service still has to do at the end.
    pub owed: Owed,
    /// The bytes that are stored at the end.
    pub storage: StorageSummary,
    /// When the service last caught up; `None` if that left too little of the run to measure.
    pub days_to_settle: Option<f64>,
    /// What it costs, owed work included.
    pub dollars: Dollars,
    /// The dollars of the twelve months, by cost line.
    pub twelve_months_by_line: Bill,
    /// What it saves over the first layout.
    pub saving: Saving,
    /// When it starts to beat the first layout.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// The queries, in the scenario's order.
    pub queries: Vec<QuerySummary>,
    /// The deletes, and then the updates.
    pub statements: Vec<StatementSummary>,
}

/// Reclustering left over at the end.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Owed {
    /// Rows still to be rewritten, counted once for each rewrite.
    pub rows: u64,
    /// What that will cost.
    pub credits: f64,
}

/// The bytes that a layout has in storage.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StorageSummary {
    /// The bytes of the table, its derived tables and its search index.
    pub live_bytes: u64,
    /// The bytes of replaced partitions, which are in Time Travel and Fail-safe.
    pub retained_bytes: u64,
}

/// One query under one layout. Unless they say otherwise, these are means over the run.
#[derive(Clone, Debug, Serialize)]
pub struct QuerySummary {
    /// The query's name.
    pub name: String,
    /// The partitions that pruning left.
    pub partitions_scanned: f64,
    /// The partitions in the table.
    pub partitions_total: f64,
    /// The 95th percentile of partitions scanned.
    pub partitions_scanned_p95: u64,
    /// The stored size of the partitions scanned.
    pub bytes_scanned: f64,
    /// The time of one run of the query.
    pub seconds: f64,
    /// The credits of all its runs together.
    pub credits: f64,
    /// The share of partitions scanned once the layout has settled.
    pub settled_share_scanned: f64,
    /// The time of one run once the layout has settled.
    pub settled_seconds: f64,
}

impl QuerySummary {
    /// Summarises each of the scenario's queries under one layout.
    fn all_of(pricing: Pricing) -> Vec<Self> {
        let mut summaries = Vec::new();
        for ((query, scans), credits) in pricing.queries().zip(pricing.query_credits()) {
            summaries.push(Self {
                name: query.name.clone(),
                partitions_scanned: scans.mean.partitions,
                partitions_total: scans.mean.partitions_total,
                partitions_scanned_p95: scans.partitions_p95,
                bytes_scanned: scans.mean.bytes,
                seconds: pricing.query_seconds(query, scans.mean.bytes),
                credits,
                settled_share_scanned: scans.settled.share(),
                settled_seconds: pricing.query_seconds(query, scans.settled.bytes),
            });
        }
        summaries
    }

    /// Whether this takes longer than `other` once both have settled, by more than noise.
    pub(crate) fn is_slower_than(&self, other: &Self) -> bool {
        self.settled_seconds > SLOWER_FACTOR * other.settled_seconds
    }
}

impl LayoutSummary {
    /// Summarises the run's layout of this index.
    pub(super) fn new(run: &PricedRun, index: usize) -> Self {
        let pricing = run.layouts[index];
        let Pricing {
            layout, quantities, ..
        } = pricing;
        let queries = QuerySummary::all_of(pricing);
        let credits = Credits {
            queries: queries.iter().fold(0.0, |sum, query| sum + query.credits),
            ..pricing.credits(quantities.usage)
        };

        Self {
            name: layout.name.clone(),
            cluster_by: layout.last_key().map(|key| key.sql.clone()),
            service: layout.service,
            can_be_bought: pricing.can_be_bought(),
            rows: quantities.rows,
            partitions: quantities.partitions,
            rows_rewritten: quantities.rows_rewritten,
            bytes_rewritten: quantities.usage.rewritten.round() as u64,
            digest: quantities.digest.clone(),
            clustering_information: quantities.clustering_information.clone(),
            credits,
            optima_ceiling_credits: pricing.clustering_ceiling(),
            owed: Owed {
                rows: quantities.rows_owed,
                credits: pricing.credits(quantities.owed).total(),
            },
            storage: StorageSummary {
                live_bytes: pricing.live_bytes().round() as u64,
                retained_bytes: quantities.retained_bytes.round() as u64,
            },
            days_to_settle: quantities.days_to_settle,
            dollars: Dollars::new(run, index),
            twelve_months_by_line: pricing.twelve_month_bill(),
            saving: Saving::new(run, index),
            comparison: Comparison::new(run, index),
            queries,
            statements: quantities.statements.clone(),
        }
    }

    /// The table's average depth at the end, if it has a key to measure.
    pub(in crate::output) fn average_depth(&self) -> Option<f64> {
        let clustering = self.clustering_information.as_ref()?;
        Some(clustering.average_depth)
    }

    /// The credits for all of the service's work: what it did in the run, and what it still owes.
    pub(in crate::output) fn upkeep_credits(&self) -> f64 {
        self.credits.clustering + self.owed.credits
    }

    /// Gives a message for each limit of the layout's budget that this summary of it exceeds.
    pub(super) fn exceeded_budgets(&self, layout: &Layout) -> Vec<String> {
        let mut messages = Vec::new();
        let mut check = |what: &str, value: f64, limit: f64| {
            if value > limit {
                messages.push(format!(
                    "layout `{}`: {what} is {value:.4}, over its budget of {limit}",
                    self.name
                ));
            }
        };

        if let Some(limit) = layout.budget.monthly_dollars {
            check("monthly_dollars", self.dollars.monthly.mid, limit.0);
        }
        if let Some(limit) = layout.budget.depth {
            check("depth", self.average_depth().unwrap_or(0.0), limit.0);
        }
        if let Some(limit) = layout.budget.share_scanned {
            for query in &self.queries {
                let what = format!("share_scanned of `{}`", query.name);
                check(&what, query.settled_share_scanned, limit.0);
            }
        }
        messages
    }
}
