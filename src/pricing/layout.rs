//! What one layout costs: once, each month, and over twelve months.

use super::MONTHS_COMPARED;
use crate::base::time::{DAY, MONTH};
use crate::formats::tariff::{
    Backups, Bill, Credits, QueryDemand, Rates, Tariff, Terms, tariff_of,
};
use crate::formats::usage::Usage;
use crate::plan::{Layout, Plan, Query};
use crate::simulate::{Quantities, Scans};

/// One layout's quantities at one set of rates.
///
/// A *one-off* cost is paid once, such as that of the first sort. A *monthly* cost is paid for as
/// long as the layout is kept, and is measured after the table has settled.
#[derive(Clone, Copy)]
pub struct Pricing<'a> {
    pub plan: &'a Plan,
    pub layout: &'a Layout,
    /// What the simulation of the layout found.
    pub quantities: &'a Quantities,
    pub rates: Rates,
    tariff: &'static dyn Tariff,
    /// Every query runs this many times as often as the scenario says.
    query_factor: f64,
}

impl<'a> Pricing<'a> {
    /// Prices a layout at the middle rates.
    pub fn new(plan: &'a Plan, layout: &'a Layout, quantities: &'a Quantities) -> Self {
        Self {
            plan,
            layout,
            quantities,
            rates: Rates::middle(plan),
            tariff: tariff_of(plan),
            query_factor: 1.0,
        }
    }

    /// Prices the same quantities at other rates.
    pub fn at(self, rates: Rates) -> Self {
        Self { rates, ..self }
    }

    /// Prices other quantities of the same layout.
    pub fn with_quantities(self, quantities: &'a Quantities) -> Self {
        Self { quantities, ..self }
    }

    /// Prices the layout as if every query ran this many times as often as the scenario says.
    pub fn with_query_factor(self, query_factor: f64) -> Self {
        Self {
            query_factor,
            ..self
        }
    }

    fn terms(&self) -> Terms<'_> {
        Terms {
            plan: self.plan,
            rates: &self.rates,
        }
    }

    /// Whether the table can be given this layout.
    pub fn can_be_bought(self) -> bool {
        self.tariff.can_buy(self.plan, self.layout)
    }

    /// Prices some work on the table. Queries are no part of that, so their line is zero.
    pub fn credits(self, usage: Usage) -> Credits {
        self.tariff.work_credits(self.terms(), self.layout, usage)
    }

    /// The most credits that clustering could have cost in the run, if the tariff has a limit.
    pub fn clustering_ceiling(self) -> Option<f64> {
        let billable_bytes = self.plan.storage.bytes(self.quantities.rows_billable);
        self.tariff
            .clustering_ceiling(self.terms(), self.layout, billable_bytes)
    }

    /// The time that one run of a query takes, if it reads this many stored bytes.
    pub fn query_seconds(self, query: &Query, bytes: f64) -> f64 {
        self.tariff.query_seconds(self.terms(), query, bytes)
    }

    /// Pairs each of the scenario's queries with what it scanned under this layout.
    pub fn queries(self) -> impl Iterator<Item = (&'a Query, &'a Scans)> {
        self.plan.queries.iter().zip(&self.quantities.queries)
    }

    /// Gives the credits of each query on a day when only some are running. `bytes_read` chooses
    /// which measure of a query's scans to price.
    fn daily_query_credits(
        self,
        is_running: impl Fn(&Query) -> bool,
        bytes_read: fn(&Scans) -> f64,
    ) -> Vec<f64> {
        let mut demands = Vec::with_capacity(self.plan.queries.len());
        for (query, scans) in self.queries() {
            let runs_per_day = if is_running(query) {
                query.per_day * self.query_factor
            } else {
                0.0
            };
            demands.push(QueryDemand {
                query,
                runs_per_day,
                bytes: bytes_read(scans),
            });
        }
        self.tariff.daily_query_credits(self.terms(), &demands)
    }

    /// Gives the credits of each query over the whole run.
    pub fn query_credits(self) -> Vec<f64> {
        // What a query costs depends on the others that run beside it. So the run is cut wherever
        // one starts or stops, and each stretch is priced on its own.
        let queries = &self.plan.queries;
        let mut cuts: Vec<i64> = queries
            .iter()
            .flat_map(|query| [query.window.start, query.window.end])
            .collect();
        cuts.sort_unstable();
        cuts.dedup();

        let mut totals = vec![0.0; queries.len()];
        for &[start, end] in cuts.array_windows() {
            let is_running = |query: &Query| query.window.start <= start && end <= query.window.end;
            let daily = self.daily_query_credits(is_running, |scans| scans.mean.bytes);
            for (total, daily) in totals.iter_mut().zip(daily) {
                *total += daily * (end - start) as f64 / DAY as f64;
            }
        }
        totals
    }

    /// The stored size of the table at the end, with its derived tables and its search index.
    pub fn live_bytes(self) -> f64 {
        let values = self.quantities.values_indexed;
        self.quantities.live_bytes + self.tariff.index_bytes(self.terms(), values)
    }

    fn backups(self) -> Backups {
        self.tariff
            .backups(self.plan, self.layout, self.quantities.rows)
    }

    /// Puts the dollars for some work, some queries and some storage on one bill.
    fn bill(self, usage: Usage, query_credits: f64, byte_months: f64) -> Bill {
        let credits = Credits {
            queries: query_credits,
            ..self.credits(usage)
        };
        let storage = self
            .tariff
            .storage_dollars(self.terms(), usage, byte_months);
        Bill::new(credits, self.rates.credit, storage)
    }

    /// A query that stops before the run ends counts as a one-off cost.
    fn one_off_bill(self) -> Bill {
        let mut query_credits = 0.0;
        for (query, credits) in self.plan.queries.iter().zip(self.query_credits()) {
            if !query.recurs {
                query_credits += credits;
            }
        }
        let byte_months = self.backups().one_off_byte_months;
        self.bill(self.quantities.one_off, query_credits, byte_months)
    }

    /// The table is taken to stay at the size that it has at the end of the run.
    fn monthly_bill(self) -> Bill {
        let daily = self.daily_query_credits(|query| query.recurs, |scans| scans.settled.bytes);
        let query_credits = daily.iter().sum::<f64>() * MONTH / DAY as f64;
        let stored_bytes = self.live_bytes() + self.backups().standing_bytes;
        self.bill(self.quantities.monthly, query_credits, stored_bytes)
    }

    /// The one-off cost and twelve months, by cost line.
    pub fn twelve_month_bill(self) -> Bill {
        self.one_off_bill()
            .zip(self.monthly_bill(), over_twelve_months)
    }

    /// The dollars that are paid once.
    pub fn one_off(self) -> f64 {
        self.one_off_bill().total()
    }

    /// The dollars that are paid each month.
    pub fn monthly(self) -> f64 {
        self.monthly_bill().total()
    }

    /// The part of the monthly dollars that is *capacity*: time on a machine that is shared with
    /// other work, and may be billed whether these queries run or not.
    pub fn monthly_capacity(self) -> f64 {
        if self.tariff.queries_cost_cash(self.plan) {
            0.0
        } else {
            self.monthly_bill().queries
        }
    }

    /// The dollars of the one-off cost and twelve months.
    pub fn twelve_months(self) -> f64 {
        over_twelve_months(self.one_off(), self.monthly())
    }
}

fn over_twelve_months(one_off: f64, monthly: f64) -> f64 {
    one_off + MONTHS_COMPARED * monthly
}
