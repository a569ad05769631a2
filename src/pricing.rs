//! From physical quantities to credits. It is a pure step: the simulation knows no prices.

use std::ops::{Add, Mul};

use crate::scenario::{Estimate, Query, Scenario, Service};
use crate::simulate::Work;
use crate::time::DAY;

const GB: f64 = 1e9;
const TB: f64 = 1e12;
/// What a second-generation warehouse costs over a first.
const GENERATION_2: f64 = 1.35;

impl Mul<f64> for Estimate {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self * Self { low: factor, mid: factor, high: factor }
    }
}

impl Mul for Estimate {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self { low: self.low * other.low, mid: self.mid * other.mid, high: self.high * other.high }
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, mid: self.mid + other.mid, high: self.high + other.high }
    }
}

pub struct Pricing<'a>(pub &'a Scenario);

impl Pricing<'_> {
    pub fn clustering(&self, service: Service, work: Work) -> Estimate {
        match service {
            Service::Classic => {
                self.0.file.prices.classic_tb * (self.0.storage.bytes(work.rows_rewritten) / TB)
            }
            Service::Optima => self.optima(work.rows_billed),
        }
    }

    /// Optima bills by uncompressed size.
    pub fn optima(&self, rows: u64) -> Estimate {
        self.0.file.prices.optima_gb
            * (self.0.storage.bytes(rows) * self.0.storage.compression / GB)
    }

    /// Of a table that has grown to `rows`. The existing table is free.
    pub fn loading(&self, rows: u64) -> Estimate {
        let existing =
            self.0.loads.first().filter(|load| load.feed.is_none()).map_or(0, |load| load.rows());
        self.0.file.prices.plain_write_tb * (self.0.storage.bytes(rows - existing) / TB)
    }

    fn nodes(&self) -> f64 {
        f64::from(1 << self.0.file.warehouse.size.0)
    }

    pub fn query_seconds(&self, query: &Query, rows_scanned: f64) -> f64 {
        query.fixed_seconds
            + rows_scanned * self.0.storage.row_bytes / (query.scan_rate * self.nodes())
    }

    /// How many times a query runs in its window.
    pub fn query_runs(&self, query: &Query) -> f64 {
        query.per_day * (query.window.end - query.window.start) as f64 / DAY as f64
    }

    pub fn warehouse_credits(&self, seconds: f64) -> f64 {
        let generation = if self.0.file.warehouse.generation.0 == 2 { GENERATION_2 } else { 1.0 };
        seconds / 3600.0 * self.nodes() * generation
    }

    pub fn dollars(&self, credits: Estimate) -> Estimate {
        credits * self.0.file.prices.credit
    }
}
