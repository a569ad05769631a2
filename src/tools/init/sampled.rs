//! Profiles a Parquet or CSV sample. It takes the figures that `profile.sql` does, and also relates
//! columns to each other.

use std::cmp::Reverse;
use std::path::Path;

use rayon::prelude::*;

use super::curve::spread;
use super::declared::Declared;
use super::generators::lag_unit;
use super::past::DAY_SECONDS;
use super::profile::{self, Frequent, Profile, Stats, StringEnd, fractions};
use super::sample_file::{self, Columns};
use crate::base::error::did_you_mean;
use crate::base::time::SECOND;
use crate::expr::program::hash32;
use crate::expr::sql::fold_name;
use crate::input::{Column, Kind, fault};
use crate::{Error, Result};

/// A time column that follows the rows' order at least this closely tells when they arrived.
const CLOCK_CORRELATION: f64 = 0.9;
/// A time column is held against at most this many others: the clock, and those before it.
const MOST_LEADERS: usize = 5;
/// A time column may lead others if at least this share of its rows are not NULL.
const LEADER_PRESENT_SHARE: f64 = 0.99;

/// A time column that tells when rows arrived.
struct Clock<'a> {
    name: &'a String,
    /// How closely it follows the rows' order. It is negative if the newest rows come first.
    correlation: f64,
}

/// A cell that is not NULL. Cells sort by value, and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cell {
    /// The integer that stands for its value, and sorts as that does.
    code: i64,
    /// How many of the column's cells arrived before it.
    arrival_rank: usize,
}

/// All the cells that have one value, in order of arrival.
type Run<'a> = &'a [Cell];

impl Profile {
    /// Profiles the sample at `path`. Its rows arrived in the order of the column `arrival`, or
    /// else of one that is named like a time of loading, or else in the order that they are in.
    pub fn of_sample(path: &Path, declared: &Declared, arrival: Option<&str>) -> Result<Self> {
        let (mut profile, columns) = sample_file::read(path, declared)?;
        let rows = columns.first().map_or(0, |(_, column)| column.len());
        if rows == 0 {
            return Err(fault(path, "it has no column of numbers, times or strings"));
        }
        profile.sampled = rows as f64;

        let load_time = profile::load_time(time_columns(&columns).map(String::as_str));
        let arrival = arrival.or(load_time).map(fold_name);
        let mut order = match &arrival {
            Some(name) => {
                let column = columns.get(name);
                rows_in_order_of(column.ok_or_else(|| unknown_arrival(path, name, &columns))?)
            }
            None => (0..rows).collect(),
        };

        let clock = find_clock(&columns, &order, arrival.as_ref());
        profile.order = arrival.unwrap_or("the order of the sample's rows".into());
        if let Some(clock) = clock {
            profile.clock = Some(clock.name.clone());
            if clock.correlation < 0.0 {
                order.reverse();
                profile.order += ", from the last to the first";
            }
        }

        let named_columns: Vec<(&String, &Column)> = columns.iter().collect();
        let measured: Vec<(String, Stats)> = named_columns
            .into_par_iter()
            .map(|(name, column)| (name.clone(), measure(column, &order)))
            .filter(|(_, stats)| stats.present > 0.0)
            .collect();
        profile.columns = measured.into_iter().collect();

        let leaders = profile.find_leaders(&columns);
        if profile.clock.is_none()
            && let Some(axis) = leaders.first()
        {
            profile.follow_lists_along(axis, &columns);
        }
        Ok(profile)
    }

    /// Gives each time column a leader: the clock or the earlier time column that it stays closest
    /// to. Returns the columns that were fit to lead.
    fn find_leaders(&mut self, columns: &Columns) -> Vec<String> {
        let mut leaders: Vec<String> = self.clock.iter().cloned().collect();
        for (name, stats) in &mut self.columns {
            if !stats.kind.is_temporal() || Some(name) == self.clock.as_ref() {
                continue;
            }

            let closest = leaders
                .iter()
                .take(MOST_LEADERS)
                .map(|leader| (leader, lag(&columns[name], &columns[leader])))
                .filter(|(_, lag)| !lag.is_empty())
                .min_by(|(_, a), (_, b)| spread(a).total_cmp(&spread(b)));
            if let Some((leader, lag)) = closest {
                stats.leader = Some(leader.clone());
                stats.lag = lag;
            }

            if stats.present >= LEADER_PRESENT_SHARE * self.sampled {
                leaders.push(name.clone());
            }
        }
        leaders
    }

    /// A listed column whose values do not change with the rows' order may yet change with time. So
    /// this measures each of those again, in the order of the time column `axis`.
    fn follow_lists_along(&mut self, axis: &str, columns: &Columns) {
        let order = rows_in_order_of(&columns[axis]);
        for (name, stats) in &mut self.columns {
            if stats.is_listed() && stats.turns().is_empty() {
                stats.frequent = measure(&columns[name], &order).frequent;
                stats.axis = Some(axis.to_owned());
            }
        }
    }
}

/// The names of the columns that hold dates or timestamps.
fn time_columns(columns: &Columns) -> impl Iterator<Item = &String> {
    let times = columns
        .iter()
        .filter(|(_, column)| column.kind.is_temporal());
    times.map(|(name, _)| name)
}

fn unknown_arrival(path: &Path, name: &str, columns: &Columns) -> Error {
    let mut cause = format!("it has no column `{name}` for --arrival");
    if let Some(help) = did_you_mean(name, columns.keys().map(String::as_str)) {
        cause += &format!("; {help}");
    }
    fault(path, cause)
}

/// The time column that follows `order` most closely, either way, if any is close enough. When the
/// `arrival` column is itself a time, no other is tried.
fn find_clock<'a>(
    columns: &'a Columns,
    order: &[usize],
    arrival: Option<&String>,
) -> Option<Clock<'a>> {
    let mut candidates: Vec<&String> = time_columns(columns).collect();
    if let Some(&named) = candidates.iter().find(|&&name| Some(name) == arrival) {
        candidates = vec![named];
    }

    let clocks = candidates.into_iter().map(|name| Clock {
        name,
        correlation: measure(&columns[name], order).correlation,
    });
    let closest = clocks.max_by(|a, b| a.correlation.abs().total_cmp(&b.correlation.abs()));
    closest.filter(|clock| clock.correlation.abs() >= CLOCK_CORRELATION)
}

/// The row numbers in order of a column's values, with NULLs last. Nothing says in which order rows
/// that tie arrived, so they are shuffled.
fn rows_in_order_of(column: &Column) -> Vec<usize> {
    let mut rows: Vec<usize> = (0..column.len()).collect();
    rows.par_sort_by_cached_key(|&row| {
        (column.code(row).unwrap_or(i64::MAX), hash32(0, row as i64))
    });
    rows
}

/// A value as a profile holds it: a number as it is, and a time in seconds since 1970.
fn amount(kind: Kind, code: i64) -> f64 {
    match kind {
        Kind::Number(scale) => code as f64 / 10f64.powi(scale as i32),
        Kind::Date => code as f64 * DAY_SECONDS,
        Kind::Timestamp => code as f64 / SECOND as f64,
        Kind::Boolean | Kind::Text => code as f64,
    }
}

/// The quantiles of some amounts at [`fractions`], or none if there are no amounts.
fn quantiles(mut amounts: Vec<f64>) -> Vec<f64> {
    if amounts.is_empty() {
        return Vec::new();
    }
    amounts.sort_unstable_by(f64::total_cmp);
    let last = (amounts.len() - 1) as f64;
    let quantile = |fraction: f64| amounts[(fraction * last) as usize];
    fractions().into_iter().map(quantile).collect()
}

/// The quantiles of how far one time column is after another: in days if it is a date, and else in
/// seconds.
fn lag(column: &Column, leader: &Column) -> Vec<f64> {
    let unit = lag_unit(column.kind);
    let time = |column: &Column, row| Some((amount(column.kind, column.code(row)?) / unit).floor());
    let lags = (0..column.len()).filter_map(|row| Some(time(column, row)? - time(leader, row)?));
    quantiles(lags.collect())
}

/// Takes the statistics of one column. `order` lists the row numbers as the rows arrived.
fn measure(column: &Column, order: &[usize]) -> Stats {
    let mut cells: Vec<Cell> = order
        .iter()
        .filter_map(|&row| column.code(row))
        .enumerate()
        .map(|(arrival_rank, code)| Cell { code, arrival_rank })
        .collect();
    cells.sort_unstable();
    let present = cells.len() as f64;
    let runs: Vec<Run> = cells.chunk_by(|a, b| a.code == b.code).collect();

    let values_seen = |times: usize| runs.iter().filter(|run| run.len() == times).count() as f64;
    let displacements = cells
        .iter()
        .enumerate()
        .map(|(value_rank, cell)| (value_rank as f64 - cell.arrival_rank as f64) / present);
    let mut stats = Stats {
        present,
        distinct: runs.len() as f64,
        once: values_seen(1),
        twice: values_seen(2),
        correlation: correlation(&runs, present),
        displacement: quantiles(displacements.collect()),
        ..Stats::new(column.kind)
    };

    if column.kind == Kind::Text {
        stats.string_ends = string_ends(column, &runs);
    } else {
        let amounts = cells.iter().map(|cell| amount(column.kind, cell.code));
        stats.quantiles = quantiles(amounts.collect());
    }
    stats.frequent = frequent_values(column, runs, cells.len());
    stats
}

/// The low and the high extreme of a column of strings, whose `runs` are in order of value.
fn string_ends(column: &Column, runs: &[Run]) -> [StringEnd; 2] {
    let (Some(least), Some(greatest)) = (runs.first(), runs.last()) else {
        return Default::default();
    };
    let string = |run: Run| column.decode(run[0].code).to_string();

    let mut shortest = usize::MAX;
    let mut longest = 0;
    for run in runs {
        let length = string(run).chars().count();
        shortest = shortest.min(length);
        longest = longest.max(length);
    }

    let end = |run: Run, length: usize| StringEnd {
        start: string(run).chars().take(profile::START_LENGTH).collect(),
        length: length as f64,
    };
    [end(least, shortest), end(greatest, longest)]
}

/// The values that a profile lists, the most frequent first. The `runs` hold `present` cells.
fn frequent_values(column: &Column, mut runs: Vec<Run>, present: usize) -> Vec<Frequent> {
    runs.retain(|run| {
        run.len() >= profile::LEAST_REPEATS && run.len() * profile::RAREST >= present
    });
    runs.sort_by_key(|run| Reverse(run.len()));
    runs.truncate(profile::MOST_FREQUENT);

    let share = |cells: usize| cells as f64 / present as f64;
    let describe = |run: Run| {
        let first = run[0];
        let last = run[run.len() - 1];
        let mut value = Frequent {
            amount: 0.0,
            label: String::new(),
            share: share(run.len()),
            span: share(first.arrival_rank)..share(last.arrival_rank + 1),
        };
        if column.kind == Kind::Text {
            value.label = column.decode(first.code).to_string();
        } else {
            value.amount = amount(column.kind, first.code);
        }
        value
    };
    runs.into_iter().map(describe).collect()
}

/// Pearson's correlation between each cell's rank by arrival and the first rank of its value. The
/// `runs` are in order of value, and hold `cells` in all.
fn correlation(runs: &[Run], cells: f64) -> f64 {
    let mean_arrival = (cells - 1.0) / 2.0;
    let mut rank = 0.0;
    let mut sum = 0.0;
    let mut squares = 0.0;
    let mut products = 0.0;
    for run in runs {
        let count = run.len() as f64;
        let arrivals: f64 = run
            .iter()
            .map(|cell| cell.arrival_rank as f64 - mean_arrival)
            .sum();
        sum += count * rank;
        squares += count * rank * rank;
        products += rank * arrivals;
        rank += count;
    }

    // The ranks by arrival are 0 to n - 1, whose squared deviations sum to n (n² - 1) / 12.
    let deviations = (squares - sum * sum / cells) * cells * (cells * cells - 1.0) / 12.0;
    if deviations > 0.0 {
        products / deviations.sqrt()
    } else {
        0.0
    }
}
