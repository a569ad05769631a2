//! Snowflake's prices. docs/model.md gives the source of each.

mod rates;
mod warehouse;

pub use warehouse::nodes;

use self::warehouse::Demand;
use crate::base::time::{DAY, MONTH, SECOND};
use crate::formats::snowflake::rules::CLONE_DAYS;
use crate::formats::tariff::{Backups, Credits, QueryDemand, Rates, Tariff, Terms, UncertainRate};
use crate::formats::usage::Usage;
use crate::plan::{Layout, Plan, Query};
use crate::spec::Service;

const GB: f64 = 1e9;
const TB: f64 = 1e12;
const BILLION: f64 = 1e9;

/// Snowflake bills clustering, Snowpipe and search optimization by their volume, and scans by the
/// time of a warehouse. Writes take warehouse time too, which is assumed to grow with their size.
pub struct SnowflakeTariff;

impl Tariff for SnowflakeTariff {
    fn uncertain_rates(&self, plan: &Plan) -> Vec<UncertainRate> {
        rates::uncertain_rates(plan)
    }

    /// Snowflake has no way to move a table from one clustering service to the other.
    fn can_buy(&self, plan: &Plan, layout: &Layout) -> bool {
        let is_ever_clustered = layout.clustering_keys().next().is_some();
        !is_ever_clustered || layout.service == plan.spec.table.get_ref().service
    }

    fn work_credits(&self, terms: Terms, layout: &Layout, usage: Usage) -> Credits {
        let rates = terms.rates;
        let clustering = match layout.service {
            Service::Classic => usage.rewritten / TB * rates.classic_tb,
            Service::Optima => optima_credits(terms, usage.billed),
        };
        Credits {
            clustering,
            loading: loading_credits(terms, usage),
            rebuilds: write_credits(rates, usage.rebuilt_plain, usage.rebuilt_sorted),
            changes: change_credits(terms, usage),
            queries: 0.0,
            search_optimization: usage.indexed / BILLION * rates.search_billion_values,
        }
    }

    /// Optima bills a row at most once. Classic bills every rewrite, without limit.
    fn clustering_ceiling(
        &self,
        terms: Terms,
        layout: &Layout,
        billable_bytes: f64,
    ) -> Option<f64> {
        match layout.service {
            Service::Classic => None,
            Service::Optima => Some(optima_credits(terms, billable_bytes)),
        }
    }

    fn query_seconds(&self, terms: Terms, query: &Query, bytes: f64) -> f64 {
        let node_speed = query.scan_rate.unwrap_or(terms.rates.scan_rate);
        query.fixed_time / SECOND as f64 + warehouse::scan_seconds(terms.plan, bytes, node_speed)
    }

    fn daily_query_credits(&self, terms: Terms, demands: &[QueryDemand]) -> Vec<f64> {
        let timed = demands.iter().map(|demand| Demand {
            runs_per_day: demand.runs_per_day,
            seconds_a_run: self.query_seconds(terms, demand.query, demand.bytes),
        });
        warehouse::daily_credits(terms.plan, &timed.collect::<Vec<_>>())
    }

    /// A warehouse that is shared with other work may stay awake whether these queries run or not.
    fn queries_cost_cash(&self, plan: &Plan) -> bool {
        plan.spec.warehouse.dedicated
    }

    fn index_bytes(&self, terms: Terms, values: u64) -> f64 {
        values as f64 * terms.rates.search_bytes_value
    }

    /// The backup is a clone. It costs nothing when it is made, but once the table has been rebuilt
    /// it alone holds the old partitions.
    fn backups(&self, plan: &Plan, layout: &Layout, rows: u64) -> Backups {
        let mut backups = Backups::default();
        if let Some(rebuild) = &layout.rebuild
            && layout.keeps_clone
        {
            let clone_bytes = plan.storage.bytes(rows);
            if rebuild.schedule.recurs {
                backups.standing_bytes = clone_bytes;
            } else {
                let months_kept = (CLONE_DAYS * DAY) as f64 / MONTH;
                backups.one_off_byte_months = clone_bytes * months_kept;
            }
        }
        backups
    }

    /// A replaced partition is billed while it is in Time Travel, and then in Fail-safe.
    fn storage_dollars(&self, terms: Terms, usage: Usage, byte_months: f64) -> f64 {
        let retained_byte_months = usage.replaced * terms.plan.storage.retention / MONTH;
        (retained_byte_months + byte_months) / TB * terms.rates.storage_tb_month
    }
}

/// Optima and Snowpipe bill by the size of rows before they are compressed.
fn uncompressed_gb(plan: &Plan, stored_bytes: f64) -> f64 {
    stored_bytes * plan.storage.compression / GB
}

fn optima_credits(terms: Terms, stored_bytes: f64) -> f64 {
    uncompressed_gb(terms.plan, stored_bytes) * terms.rates.optima_gb
}

/// Prices a warehouse's writes, of which some are sorted first.
fn write_credits(rates: &Rates, plain_bytes: f64, sorted_bytes: f64) -> f64 {
    (plain_bytes * rates.plain_write_tb + sorted_bytes * rates.sorted_write_tb) / TB
}

/// Prices loads, however they arrive: written by a warehouse, landed by Snowpipe, or landed in a
/// staging table and sorted from there.
fn loading_credits(terms: Terms, usage: Usage) -> f64 {
    let writes = write_credits(terms.rates, usage.loaded_plain, usage.loaded_sorted);
    let snowpipe = uncompressed_gb(terms.plan, usage.piped) * terms.rates.snowpipe_gb;
    writes + (snowpipe + staging_credits(terms, usage))
}

/// Staged rows cost their sorted write, or the minimum time of an X-Small warehouse if that is more.
fn staging_credits(terms: Terms, usage: Usage) -> f64 {
    let sorted_write = usage.staged / TB * terms.rates.sorted_write_tb;
    let minimum = usage.staging_seconds * warehouse::credits_per_node_second(terms.plan);
    sorted_write.max(minimum)
}

/// Prices updates and deletes, which scan for their rows and then write new partitions unsorted.
fn change_credits(terms: Terms, usage: Usage) -> f64 {
    let Terms { plan, rates } = terms;
    let writes = write_credits(rates, usage.change_written, 0.0);
    let scan_seconds = warehouse::scan_seconds(plan, usage.change_scanned, rates.scan_rate);
    writes + scan_seconds * warehouse::credits_per_second(plan)
}
