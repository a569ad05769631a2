//! `summary.json`: each layout's quantities, and what they cost.

use serde::{Deserialize, Serialize};

use crate::plan::{Key, Layout, Plan, Variant};
use crate::pricing::{Advice, Finalists, Search};
use crate::pricing::{Bill, Comparison, Credits, Pricing, Recommendation, Saving, Verdict};
use crate::simulate::{Quantities, StatementSummary};
use crate::spec::{Estimate, Service};
use crate::table::ClusteringInformation;

/// The version of the result folder's layout.
pub const FORMAT: u32 = 1;

const REAL_VALUES: &str = "rows were replayed, so this result's Parquet files and its manifest hold real \
    values, such as the bounds of partitions. Share those only as you would share the rows";

/// `quantities.json`: what a run found, before any price.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    pub sample: Option<u64>,
    pub warnings: Vec<String>,
    pub layouts: Vec<Quantities>,
    /// Each with the layouts that it bears on.
    pub variants: Vec<(Variant, Vec<Quantities>)>,
    /// How `advise` came to these layouts.
    pub search: Option<Search>,
}

impl Findings {
    pub fn new(scenario: &Plan, warnings: Vec<String>, layouts: Vec<Quantities>) -> Self {
        Self {
            sample: scenario.sample.asked(),
            warnings,
            layouts,
            variants: Vec::new(),
            search: None,
        }
    }
}

/// What a run found.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The version of this format.
    pub format: u32,
    /// The scenario's name.
    pub scenario: String,
    /// Whether every row was simulated.
    pub exact: bool,
    /// If not, one row in how many was.
    pub sample: Option<u64>,
    /// What limits how far the result can be trusted.
    pub warnings: Vec<String>,
    /// In the scenario's order. The first is the baseline.
    pub layouts: Vec<LayoutSummary>,
    /// Which to choose.
    pub verdict: Verdict,
    /// Each budget that a layout exceeds.
    pub over_budget: Vec<String>,
    /// Only from [`advise`](crate::advise).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<Advice>,
}

/// One layout, from the start of the run to its end.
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
    /// At the end.
    pub storage: StorageSummary,
    /// When the service last caught up; `None` if that left too little of the run to measure.
    pub days_to_settle: Option<f64>,
    /// What it costs, owed work included.
    pub dollars: Dollars,
    /// The twelve months, by cost line.
    pub twelve_months_by_line: Bill,
    /// Over the first layout.
    pub saving: Saving,
    /// Against the first layout.
    #[serde(flatten)]
    pub comparison: Comparison,
    /// In the scenario's order.
    pub queries: Vec<QuerySummary>,
    /// Deletes, and then updates.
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

/// Each with every rate low, in the middle, and high. The ends cover any variants.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Dollars {
    /// Getting there, and whatever else happens only once.
    pub one_off: Estimate,
    /// Once settled.
    pub monthly: Estimate,
    /// The one-off cost and twelve months.
    pub twelve_months: Estimate,
}

/// Stored bytes.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StorageSummary {
    /// Of the table, its derived tables and its search index.
    pub live_bytes: u64,
    /// Of replaced partitions, in Time Travel and Fail-safe.
    pub retained_bytes: u64,
}

/// One query under one layout. Unless they say otherwise, these are means over the run.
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
    /// The share of partitions scanned once the layout has settled.
    pub settled_share_scanned: f64,
    /// The time of one run then.
    pub settled_seconds: f64,
}

impl Layout {
    /// Its clustering key at the end.
    pub(crate) fn last_key(&self) -> Option<&Key> {
        self.rekeys
            .last()
            .map_or(&self.cluster_by, |(_, key)| key)
            .as_ref()
    }
}

impl QuerySummary {
    /// By more than the draws' noise, once settled.
    pub(crate) fn is_slower_than(&self, other: &Self) -> bool {
        self.settled_seconds > 1.01 * other.settled_seconds
    }
}

impl Summary {
    pub(crate) fn new<'a>(scenario: &'a Plan, findings: &'a Findings) -> Self {
        let priced: Vec<Pricing> = scenario
            .layouts
            .iter()
            .zip(&findings.layouts)
            .map(|(layout, found)| Pricing::new(scenario, layout, found))
            .collect();
        let variants = findings.variants.iter().map(|(variant, varied)| {
            let own = |usual: &Pricing<'a>| {
                let found = varied.iter().find(|found| found.name == usual.found.name);
                Pricing {
                    found: found.unwrap_or(usual.found),
                    ..*usual
                }
            };
            (*variant, priced.iter().map(own).collect())
        });
        let variants: Vec<(Variant, Vec<Pricing>)> = variants.collect();
        let layout = |at: usize| {
            let others: Vec<_> = variants
                .iter()
                .map(|(_, priced)| [priced[at], priced[0]])
                .collect();
            LayoutSummary::new([priced[at], priced[0]], &others)
        };
        let layouts: Vec<LayoutSummary> = (0..priced.len()).map(layout).collect();
        let mut verdict = Verdict::new(&priced, &variants);
        let reruns = variants.iter().map(|(_, priced)| &priced[..]).collect();
        let finalists = Finalists {
            layouts: &priced,
            variants: reruns,
        };
        let advice = findings
            .search
            .as_ref()
            .map(|search| Advice::new(search, &finalists));
        // A search always finds something that comes close, and the advice has weighed that already.
        if advice
            .as_ref()
            .is_some_and(|advice| advice.layout == layouts[0].name)
        {
            verdict.outcome = Recommendation::Keep;
        }

        let mut warnings = Vec::from_iter(findings.search.as_ref().and_then(Search::warning));
        warnings.extend(advice.as_ref().and_then(|advice| advice.warning(scenario)));
        warnings.extend(findings.warnings.clone());
        if scenario.replayed.is_some() {
            warnings.push(REAL_VALUES.to_owned());
        }
        Self {
            advice,
            format: FORMAT,
            scenario: scenario.name().to_owned(),
            exact: findings.sample.is_none(),
            sample: findings.sample,
            warnings,
            verdict,
            over_budget: priced
                .iter()
                .zip(&layouts)
                .flat_map(|(pricing, layout)| layout.over_budget(pricing))
                .collect(),
            layouts,
        }
    }
}

impl LayoutSummary {
    /// Each pair is this layout and the first: in the run, and in each variant of it.
    fn new([pricing, first]: [Pricing; 2], variants: &[[Pricing; 2]]) -> Self {
        let Pricing {
            scenario,
            layout,
            found,
            ..
        } = pricing;
        let queries = scenario
            .queries
            .iter()
            .zip(&found.queries)
            .zip(pricing.query_credits())
            .map(|((query, scans), credits)| QuerySummary {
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
        let queries: Vec<QuerySummary> = queries.collect();
        let range = |figure: fn(Pricing) -> f64| {
            let over_rates = |pricing: Pricing| {
                Estimate::over_rates(scenario, |rates| figure(pricing.at(rates)))
            };
            variants
                .iter()
                .map(|pair| over_rates(pair[0]))
                .fold(over_rates(pricing), Estimate::widened)
        };

        Self {
            name: layout.name.clone(),
            cluster_by: layout.last_key().map(|key| key.sql.clone()),
            service: layout.service,
            can_be_bought: pricing.can_be_bought(),
            rows: found.rows,
            partitions: found.partitions,
            rows_rewritten: found.rows_rewritten,
            bytes_rewritten: found.usage.rewritten.round() as u64,
            digest: found.digest.clone(),
            clustering_information: found.clustering_information.clone(),
            credits: Credits {
                queries: queries.iter().fold(0.0, |sum, query| sum + query.credits),
                ..pricing.credits(found.usage)
            },
            optima_ceiling_credits: (layout.service == Service::Optima)
                .then(|| pricing.optima(scenario.storage.bytes(found.rows_billable))),
            owed: Owed {
                rows: found.rows_owed,
                credits: pricing.credits(found.owed).total(),
            },
            storage: StorageSummary {
                live_bytes: pricing.live_bytes().round() as u64,
                retained_bytes: found.retained_bytes.round() as u64,
            },
            days_to_settle: found.days_to_settle,
            dollars: Dollars {
                one_off: range(|at| at.one_off()),
                monthly: range(|at| at.monthly()),
                twelve_months: range(|at| at.twelve_months()),
            },
            twelve_months_by_line: pricing.twelve_month_bill(),
            saving: Saving::new([pricing, first], variants),
            comparison: Comparison::new([pricing, first], variants),
            queries,
            statements: found.statements.clone(),
        }
    }

    fn over_budget(&self, pricing: &Pricing) -> Vec<String> {
        let budget = pricing.layout.budget;
        let depth = self
            .clustering_information
            .as_ref()
            .map_or(0.0, |found| found.average_depth);
        let own = [
            (
                "monthly_dollars".to_owned(),
                self.dollars.monthly.mid,
                budget.monthly_dollars.map(|limit| limit.0),
            ),
            ("depth".to_owned(), depth, budget.depth.map(|limit| limit.0)),
        ];
        let shares = self.queries.iter().map(|query| {
            (
                format!("share_scanned of `{}`", query.name),
                query.settled_share_scanned,
                budget.share_scanned.map(|limit| limit.0),
            )
        });
        let exceeded = |(name, value, limit): (String, f64, Option<f64>)| {
            limit.filter(|&limit| value > limit).map(|limit| {
                format!(
                    "layout `{}`: {name} is {value:.4}, over its budget of {limit}",
                    self.name
                )
            })
        };
        own.into_iter().chain(shares).filter_map(exceeded).collect()
    }
}
