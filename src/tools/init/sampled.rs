//! Profiles a Parquet or CSV sample. It is the twin of `profile.sql`, and can also relate columns to each other.

use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::curve::spread;
use super::declared::Declared;
use super::profile::{self, Frequent, Profile, Stats, fractions};
use super::sample_file;
use crate::Result;
use crate::base::error::did_you_mean;
use crate::base::time::{DAY, SECOND};
use crate::expr::program::hash32;
use crate::expr::sql::fold_name;
use crate::input::{Column, Kind, fault};

/// A time column that follows the rows' order at least this closely tells when they arrived.
const CLOCK_CORRELATION: f64 = 0.9;
/// A time column is held against the clock and this many of those before it.
const LEADERS: usize = 4;

impl Profile {
    pub fn of_sample(path: &Path, declared: &Declared, arrival: Option<&str>) -> Result<Self> {
        let (mut profile, columns) = sample_file::read(path, declared)?;
        let rows = columns.first().map_or(0, |(_, column)| column.len());
        if rows == 0 {
            return Err(fault(path, "it has no column of numbers, times or strings"));
        }
        let temporal = || {
            columns
                .iter()
                .filter(|(_, column)| column.kind.is_temporal())
        };
        let arrival = arrival
            .or(profile::load_time(
                temporal().map(|(name, _)| name.as_str()),
            ))
            .map(fold_name);
        let mut order: Vec<usize> = (0..rows).collect();
        if let Some(name) = &arrival {
            let column = columns.get(name).ok_or_else(|| {
                let help = did_you_mean(name, columns.keys().map(String::as_str))
                    .map(|help| format!("; {help}"));
                fault(
                    path,
                    format!(
                        "it has no column `{name}` for --arrival{}",
                        help.unwrap_or_default()
                    ),
                )
            })?;
            order = ordered_by(column, order);
        }
        let is_named = temporal().any(|(name, _)| Some(name) == arrival.as_ref());
        let clocks = temporal().filter(|(name, _)| !is_named || Some(*name) == arrival.as_ref());
        let correlations = clocks.map(|(name, column)| (stats(column, &order).correlation, name));
        let closest = correlations.max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
        let closest = closest.filter(|(correlation, _)| correlation.abs() >= CLOCK_CORRELATION);
        profile.order = arrival.unwrap_or("the order of the sample's rows".into());
        if closest.is_some_and(|(correlation, _)| correlation < 0.0) {
            order.reverse();
            profile.order += ", from the last to the first";
        }
        (profile.sampled, profile.clock) = (rows as f64, closest.map(|(_, name)| name.clone()));
        let each = columns.iter().collect::<Vec<_>>().into_par_iter();
        let each: Vec<_> = each
            .map(|(name, column)| (name.clone(), stats(column, &order)))
            .collect();
        profile.columns = each
            .into_iter()
            .filter(|(_, own)| own.present > 0.0)
            .collect();
        profile.relate(&columns);
        Ok(profile)
    }

    /// Finds the time column that each other one stays closest to, and the values that go with times.
    fn relate(&mut self, columns: &IndexMap<String, Column>) {
        let is_solid = |own: &Stats| own.kind.is_temporal() && own.present >= 0.99 * self.sampled;
        let mut leaders: Vec<String> = self.clock.iter().cloned().collect();
        for (name, own) in self
            .columns
            .iter_mut()
            .filter(|(name, _)| Some(*name) != self.clock.as_ref())
        {
            let candidates = leaders.iter().take(if own.kind.is_temporal() {
                1 + LEADERS
            } else {
                0
            });
            let lags = candidates.map(|leader| (lag(&columns[name], &columns[leader]), leader));
            let lags = lags.filter(|(lag, _)| !lag.is_empty());
            if let Some((lag, leader)) = lags.min_by(|a, b| spread(&a.0).total_cmp(&spread(&b.0))) {
                (own.lag, own.leader) = (lag, Some(leader.clone()));
            }
            leaders.extend(is_solid(own).then(|| name.clone()));
        }
        let Some(axis) = leaders.first().filter(|_| self.clock.is_none()) else {
            return;
        };
        let order = ordered_by(&columns[axis], (0..columns[axis].len()).collect());
        for (name, own) in &mut self.columns {
            if !own.kind.is_temporal() && own.is_listed() && own.turns().is_empty() {
                (own.frequent, own.axis) =
                    (stats(&columns[name], &order).frequent, Some(axis.clone()));
            }
        }
    }
}

/// Nothing says in which order rows that tie arrived, so they are shuffled.
fn ordered_by(column: &Column, mut rows: Vec<usize>) -> Vec<usize> {
    rows.par_sort_by_cached_key(|&row| {
        (column.code(row).unwrap_or(i64::MAX), hash32(0, row as i64))
    });
    rows
}

fn amount(kind: Kind, code: i64) -> f64 {
    match kind {
        Kind::Number(scale) => code as f64 / 10f64.powi(scale as i32),
        Kind::Date => code as f64 * (DAY / SECOND) as f64,
        Kind::Timestamp => code as f64 / SECOND as f64,
        Kind::Boolean | Kind::Text => code as f64,
    }
}

fn quantiles(mut amounts: Vec<f64>) -> Vec<f64> {
    amounts.sort_unstable_by(f64::total_cmp);
    let last = amounts.len().saturating_sub(1) as f64;
    fractions()
        .into_iter()
        .flat_map(|fraction| amounts.get((fraction * last) as usize).copied())
        .collect()
}

fn lag(column: &Column, leader: &Column) -> Vec<f64> {
    let unit = if column.kind == Kind::Date {
        (DAY / SECOND) as f64
    } else {
        1.0
    };
    let time = |column: &Column, row| Some((amount(column.kind, column.code(row)?) / unit).floor());
    quantiles(
        (0..column.len())
            .filter_map(|row| Some(time(column, row)? - time(leader, row)?))
            .collect(),
    )
}

/// `order` lists the rows as they arrived.
fn stats(column: &Column, order: &[usize]) -> Stats {
    // Each value with its rank by arrival, in order of value.
    let mut ranked: Vec<(i64, usize)> = order
        .iter()
        .filter_map(|&row| column.code(row))
        .zip(0..)
        .collect();
    ranked.sort_unstable();
    let (kind, present) = (column.kind, ranked.len() as f64);
    let mut runs: Vec<&[(i64, usize)]> = ranked.chunk_by(|a, b| a.0 == b.0).collect();
    let seen = |times: usize| runs.iter().filter(|run| run.len() == times).count() as f64;
    let moved = ranked
        .iter()
        .enumerate()
        .map(|(rank, &(_, arrival))| (rank as f64 - arrival as f64) / present);
    let mut own = Stats {
        present,
        distinct: runs.len() as f64,
        once: seen(1),
        twice: seen(2),
        correlation: correlation(&runs, present),
        displacement: quantiles(moved.collect()),
        ..Stats::new(kind)
    };
    let label = |run: &[(i64, usize)]| {
        if kind == Kind::Text {
            column.decode(run[0].0).to_string()
        } else {
            String::new()
        }
    };
    if kind != Kind::Text {
        own.quantiles = quantiles(ranked.iter().map(|&(code, _)| amount(kind, code)).collect());
    } else if let (Some(least), Some(greatest)) = (runs.first(), runs.last()) {
        let lengths = runs.iter().map(|run| label(run).chars().count() as f64);
        let (shortest, longest) = lengths.fold((f64::MAX, 0.0f64), |ends, own| {
            (ends.0.min(own), ends.1.max(own))
        });
        let start = |run| label(run).chars().take(profile::START_LENGTH).collect();
        own.ends = [(start(least), shortest), (start(greatest), longest)];
    }
    runs.retain(|run| {
        run.len() >= profile::LEAST_REPEATS && run.len() * profile::RAREST >= ranked.len()
    });
    runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
    let frequent = |run: &&[(i64, usize)]| Frequent {
        amount: if kind == Kind::Text {
            0.0
        } else {
            amount(kind, run[0].0)
        },
        label: label(run),
        share: run.len() as f64 / present,
        span: [run[0].1, run[run.len() - 1].1 + 1].map(|rank| rank as f64 / present),
    };
    own.frequent = runs
        .iter()
        .take(profile::MOST_FREQUENT)
        .map(frequent)
        .collect();
    own
}

/// Pearson's, between each row's rank by arrival and the first rank of its value.
fn correlation(runs: &[&[(i64, usize)]], rows: f64) -> f64 {
    let (mut rank, mut sum, mut squares, mut products) = (0.0, 0.0, 0.0, 0.0);
    for run in runs {
        let arrivals: f64 = run
            .iter()
            .map(|&(_, arrival)| arrival as f64 - (rows - 1.0) / 2.0)
            .sum();
        let count = run.len() as f64;
        (sum, squares, products) = (
            sum + count * rank,
            squares + count * rank * rank,
            products + rank * arrivals,
        );
        rank += count;
    }
    let deviations = (squares - sum * sum / rows) * rows * (rows * rows - 1.0) / 12.0;
    if deviations > 0.0 {
        products / deviations.sqrt()
    } else {
        0.0
    }
}
