//! From physical quantities to credits, dollars and a verdict. The simulation knows no prices.

mod advice;
mod bill;
mod choice;
mod rates;
mod search;
mod verdict;
mod warehouse;

use serde::Serialize;

pub use advice::{Advice, RuledOut, RunnerUp, StopLoss};
pub use bill::{Bill, Saving};
pub use choice::Finalists;
pub use rates::Rates;
pub use search::{Beaten, BestRuledOut, Round, Search};
pub use verdict::{
    Comparison, Flip, NARROW, NEGLIGIBLE, Recommendation, Rerun, Verdict, threshold,
};
pub use warehouse::nodes;

use self::warehouse::Demand;
use crate::base::time::{DAY, MONTH, SECOND};
use crate::plan::{CLONE_DAYS, Layout, Plan, Query};
use crate::simulate::{Quantities, Scans, Usage};
use crate::spec::Service;

const GB: f64 = 1e9;
const TB: f64 = 1e12;

/// Credits by cost line.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Credits {
    /// Automatic clustering.
    pub clustering: f64,
    /// Writing the loads.
    pub loading: f64,
    /// Rebuilds and derived tables.
    pub rebuilds: f64,
    /// The scans and writes of updates and deletes.
    pub changes: f64,
    /// Warehouse time for queries.
    pub queries: f64,
    /// Building and keeping up search optimization.
    pub search_optimization: f64,
}

impl Credits {
    /// Each line, with its name.
    pub fn lines(self) -> [(&'static str, f64); 6] {
        [
            ("clustering", self.clustering),
            ("loading", self.loading),
            ("rebuilds", self.rebuilds),
            ("changes", self.changes),
            ("queries", self.queries),
            ("search_optimization", self.search_optimization),
        ]
    }

    /// Of all lines.
    pub fn total(self) -> f64 {
        self.lines().iter().map(|(_, credits)| credits).sum()
    }
}

/// One layout's quantities at one set of rates.
#[derive(Clone, Copy)]
pub struct Pricing<'a> {
    pub scenario: &'a Plan,
    pub layout: &'a Layout,
    pub found: &'a Quantities,
    pub rates: Rates,
    /// Scales how often every query runs.
    pub query_factor: f64,
}

impl<'a> Pricing<'a> {
    pub fn new(scenario: &'a Plan, layout: &'a Layout, found: &'a Quantities) -> Self {
        Self {
            scenario,
            layout,
            found,
            rates: Rates::middle(scenario),
            query_factor: 1.0,
        }
    }

    pub fn at(self, rates: Rates) -> Self {
        Self { rates, ..self }
    }

    /// Every line but queries.
    pub fn credits(self, usage: Usage) -> Credits {
        let (rates, scenario) = (self.rates, self.scenario);
        let writing = |plain: f64, sorted: f64| {
            (plain * rates.plain_write_tb + sorted * rates.sorted_write_tb) / TB
        };
        let scan_seconds = usage.change_scanned / (rates.scan_rate * warehouse::nodes(scenario));
        Credits {
            clustering: match self.layout.service {
                Service::Classic => usage.rewritten / TB * rates.classic_tb,
                Service::Optima => self.optima(usage.billed),
            },
            loading: writing(usage.loaded_plain, usage.loaded_sorted)
                + self.piping_and_staging(usage),
            rebuilds: writing(usage.rebuilt_plain, usage.rebuilt_sorted),
            changes: writing(usage.change_written, 0.0)
                + scan_seconds * warehouse::credits_per_second(scenario),
            queries: 0.0,
            search_optimization: usage.indexed / 1e9 * rates.search_billion_values,
        }
    }

    /// Snowpipe bills by uncompressed size. Staged rows cost their sorted write, or the minimum
    /// time of an X-Small warehouse if that is more.
    fn piping_and_staging(self, usage: Usage) -> f64 {
        let fee = usage.piped * self.scenario.storage.compression / GB * self.rates.snowpipe_gb;
        let writing = usage.staged / TB * self.rates.sorted_write_tb;
        let minimum = usage.staging_seconds * warehouse::credits_per_node_second(self.scenario);
        fee + writing.max(minimum)
    }

    /// The bytes that a clone from before a rebuild holds, if the layout keeps one and its rebuild
    /// `recurs` or not.
    fn cloned_bytes(self, recurs: bool) -> f64 {
        let schedule = self.layout.rebuild.as_ref().map(|rebuild| rebuild.schedule);
        let is_kept = self.layout.keeps_clone && schedule.is_some_and(|when| when.recurs == recurs);
        if is_kept {
            self.scenario.storage.bytes(self.found.rows)
        } else {
            0.0
        }
    }

    /// Optima bills by uncompressed size.
    pub fn optima(self, stored_bytes: f64) -> f64 {
        stored_bytes * self.scenario.storage.compression / GB * self.rates.optima_gb
    }

    pub fn query_seconds(self, query: &Query, bytes: f64) -> f64 {
        query.fixed_time / SECOND as f64
            + bytes
                / (query.scan_rate.unwrap_or(self.rates.scan_rate)
                    * warehouse::nodes(self.scenario))
    }

    /// The credits a day of each query, while those that `run` do.
    fn daily_credits(self, run: impl Fn(&Query) -> bool, bytes: fn(&Scans) -> f64) -> Vec<f64> {
        let demand = |(query, scans): (&Query, &Scans)| Demand {
            per_day: if run(query) {
                query.per_day * self.query_factor
            } else {
                0.0
            },
            seconds: self.query_seconds(query, bytes(scans)),
        };
        warehouse::daily_credits(
            self.scenario,
            &self
                .scenario
                .queries
                .iter()
                .zip(&self.found.queries)
                .map(demand)
                .collect::<Vec<_>>(),
        )
    }

    /// Of each query, over the run.
    pub fn query_credits(self) -> Vec<f64> {
        let queries = &self.scenario.queries;
        let mut turns: Vec<i64> = queries
            .iter()
            .flat_map(|query| [query.window.start, query.window.end])
            .collect();
        turns.sort_unstable();
        turns.dedup();
        let mut totals = vec![0.0; queries.len()];
        for turn in turns.windows(2) {
            let daily = self.daily_credits(
                |query| query.window.start <= turn[0] && turn[1] <= query.window.end,
                |scans| scans.mean.bytes,
            );
            totals.iter_mut().zip(daily).for_each(|(total, daily)| {
                *total += daily * (turn[1] - turn[0]) as f64 / DAY as f64
            });
        }
        totals
    }

    /// With the storage of what it replaces, for as long as that is kept.
    fn bill(self, usage: Usage, query_credits: f64, live_bytes: f64) -> Bill {
        let retained = usage.replaced * self.scenario.storage.retention / MONTH;
        let (credits, price) = (self.credits(usage), self.rates.credit);
        Bill {
            clustering: credits.clustering * price,
            loading: credits.loading * price,
            rebuilds: credits.rebuilds * price,
            changes: credits.changes * price,
            queries: query_credits * price,
            search_optimization: credits.search_optimization * price,
            storage: (retained + live_bytes) / TB * self.rates.storage_tb_month,
        }
    }

    fn one_off_bill(self) -> Bill {
        let ended = self
            .scenario
            .queries
            .iter()
            .zip(self.query_credits())
            .filter(|(query, _)| !query.recurs);
        let query_credits = ended.fold(0.0, |sum, (_, credits)| sum + credits);
        let clone_months = (CLONE_DAYS * DAY) as f64 / MONTH;
        self.bill(
            self.found.one_off,
            query_credits,
            self.cloned_bytes(false) * clone_months,
        )
    }

    fn monthly_bill(self) -> Bill {
        let daily: f64 = self
            .daily_credits(|query| query.recurs, |scans| scans.settled.bytes)
            .iter()
            .sum();
        let stored = self.live_bytes() + self.cloned_bytes(true);
        self.bill(self.found.monthly, daily * MONTH / DAY as f64, stored)
    }

    pub fn twelve_month_bill(self) -> Bill {
        self.one_off_bill()
            .zip(self.monthly_bill(), |once, monthly| once + 12.0 * monthly)
    }

    pub fn one_off(self) -> f64 {
        self.one_off_bill().total()
    }

    pub fn monthly(self) -> f64 {
        self.monthly_bill().total()
    }

    /// Queries on a shared warehouse take its time, but it may be billed whether they run or not.
    fn monthly_capacity(self) -> f64 {
        if self.scenario.spec.warehouse.dedicated {
            0.0
        } else {
            self.monthly_bill().queries
        }
    }

    pub fn twelve_months(self) -> f64 {
        self.one_off() + 12.0 * self.monthly()
    }

    /// With derived tables and the search index.
    pub fn live_bytes(self) -> f64 {
        self.found.live_bytes + self.found.values_indexed as f64 * self.rates.search_bytes_value
    }

    pub fn can_be_bought(self) -> bool {
        self.scenario.can_buy(self.layout)
    }
}

impl Plan {
    /// Snowflake has no way to move a table from one service to the other.
    pub(crate) fn can_buy(&self, layout: &Layout) -> bool {
        layout.service == self.spec.table.get_ref().service
            || layout.clustering_keys().next().is_none()
    }
}
