//! What each quantity costs: the [`Tariff`] trait, and the types that it takes and gives.

mod lines;
mod rates;

pub use lines::{Bill, Credits};
pub use rates::{MovedRate, RateUnit, Rates, UncertainRate};

use super::snowflake::tariff::SnowflakeTariff;
use super::usage::Usage;
use crate::plan::{Layout, Plan, Query};

/// A platform's rules for turning work into money.
///
/// Work is priced in *credits*, the platform's unit of compute, and [`Rates::credit`] turns those
/// into dollars. A platform that quotes its work in dollars has a credit of one dollar. Storage is
/// priced in dollars. A *rate* is a price or a speed that is only known to lie in a range.
///
/// A tariff prices the quantities that it is given, at the rates that it is given. It does not know
/// whether they are those of an hour or of a year, nor which layout is the cheapest.
///
/// For example, a service that charges $0.01 for each GB that it sorts lists that price in
/// [`uncertain_rates`](Self::uncertain_rates), and gives `usage.rewritten / 1e9` times the price as
/// the `clustering` line of [`work_credits`](Self::work_credits). An engine that is paid for by the
/// hour divides the same bytes by an assumed speed, and lists that speed as a rate too.
pub trait Tariff: Sync {
    /// Lists every rate that this tariff reads, with its range in this scenario.
    fn uncertain_rates(&self, plan: &Plan) -> Vec<UncertainRate>;

    /// Whether the scenario's table can be given this layout. One that cannot is still priced, for
    /// comparison, but is never recommended.
    fn can_buy(&self, plan: &Plan, layout: &Layout) -> bool;

    /// Prices the work of writing a table and keeping it in order. The `queries` line is zero.
    fn work_credits(&self, terms: Terms, layout: &Layout, usage: Usage) -> Credits;

    /// The most credits that clustering these bytes can cost, if the platform promises a limit.
    fn clustering_ceiling(&self, terms: Terms, layout: &Layout, billable_bytes: f64)
    -> Option<f64>;

    /// The time that one run of a query takes, if it reads this many stored bytes.
    fn query_seconds(&self, terms: Terms, query: &Query, bytes: f64) -> f64;

    /// Gives the credits a day of each demand, in order. They are priced together because queries
    /// that share a machine also share its idle time.
    fn daily_query_credits(&self, terms: Terms, demands: &[QueryDemand]) -> Vec<f64>;

    /// Whether a saving on queries leaves the bill. If not, it frees time on a machine that is
    /// paid for in any case.
    fn queries_cost_cash(&self, plan: &Plan) -> bool;

    /// The stored size of a search index of this many values.
    fn index_bytes(&self, terms: Terms, values: u64) -> f64;

    /// The storage that a layout takes so that its rebuilds of this many rows can be undone.
    fn backups(&self, plan: &Plan, layout: &Layout, rows: u64) -> Backups;

    /// The dollars for holding `byte_months` in storage, and for keeping what `usage` replaced
    /// until it expires. One byte that is held for one month is a byte-month.
    fn storage_dollars(&self, terms: Terms, usage: Usage, byte_months: f64) -> f64;
}

/// Gives the tariff of the scenario's table format. Snowflake's is the only one.
pub fn tariff_of(_plan: &Plan) -> &'static dyn Tariff {
    &SnowflakeTariff
}

/// What a price depends on besides the quantity: the scenario, and a value for each rate.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub plan: &'a Plan,
    pub rates: &'a Rates,
}

/// How often one query runs, and how much it reads.
#[derive(Clone, Copy)]
pub struct QueryDemand<'a> {
    pub query: &'a Query,
    pub runs_per_day: f64,
    /// The stored bytes that one run reads.
    pub bytes: f64,
}

/// The copies of a table that are kept from before its rebuilds.
#[derive(Clone, Copy, Default)]
pub struct Backups {
    /// The storage taken by a copy that is made once, and dropped after a while.
    pub one_off_byte_months: f64,
    /// The size of a copy that is always there, because each rebuild makes a new one.
    pub standing_bytes: f64,
}
