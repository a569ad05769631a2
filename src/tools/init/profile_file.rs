//! Reads a profile from the saved result of the profiling query, `profile.sql`.
//!
//! Each row of that result is one figure. Its `stat` says which, and its `column_name` of what.

use std::path::Path;

use super::profile::{Frequent, Profile, Stats, StringEnd, fractions};
use crate::expr::sql::{ColumnName, REAL_SCALE, fold_name};
use crate::input::{Kind, Sheet, TableName, fault};
use crate::{Error, Result};

const HEADINGS: [&str; 7] = [
    "column_name",
    "stat",
    "label",
    "fraction",
    "amount",
    "first_seen",
    "last_seen",
];

/// One row of the result. A number that is NULL there is zero here.
struct Figure<'a> {
    column_name: &'a str,
    stat: &'a str,
    label: &'a str,
    fraction: f64,
    amount: f64,
    first_seen: f64,
    last_seen: f64,
}

impl Profile {
    /// Reads the result from a CSV file, and checks that none of it is missing.
    pub fn read(path: &Path) -> Result<Self> {
        let sheet = Sheet::read(path, &HEADINGS)?;
        let figures = figures_in(&sheet)?;

        // The rows may be in any order, so the columns are found before their figures are read.
        let mut profile = Self::default();
        profile.add_columns(&figures, &sheet)?;
        profile.add_figures(&figures, &sheet)?;
        profile.finish(path)?;
        Ok(profile)
    }

    /// Adds a column for each `present` figure, whose label is the column's kind.
    fn add_columns(&mut self, figures: &[Figure], sheet: &Sheet) -> Result<()> {
        for (row, figure) in figures.iter().enumerate() {
            if !figure.stat.eq_ignore_ascii_case("present") {
                continue;
            }
            let Some(kind) = kind_named(figure.label) else {
                return Err(sheet.fault(row, "label", "is not a type"));
            };

            let name = fold_name(figure.column_name);
            if self.columns.contains_key(&name) {
                let cause = "is there twice, or differs from another column only in case";
                return Err(sheet.fault(row, "column_name", cause));
            }
            self.columns.insert(name, Stats::new(kind));
            self.spellings.push(ColumnName::read(figure.column_name));
        }
        Ok(())
    }

    /// Stores each figure in the profile, or in its column's statistics.
    fn add_figures(&mut self, figures: &[Figure], sheet: &Sheet) -> Result<()> {
        for (row, figure) in figures.iter().enumerate() {
            let amount = figure.amount;
            let column = self.columns.get_mut(&fold_name(figure.column_name));
            match (figure.stat.to_lowercase().as_str(), column) {
                ("rows", _) => {
                    self.rows = Some(amount as u64);
                    self.table = Some(TableName::new([figure.label]));
                }
                ("sampled", _) => {
                    self.sampled = amount;
                    self.order = fold_name(figure.label);
                }
                ("present", Some(stats)) => stats.present = amount,
                ("distinct", Some(stats)) => stats.distinct = amount,
                ("once", Some(stats)) => stats.once = amount,
                ("twice", Some(stats)) => stats.twice = amount,
                ("correlation", Some(stats)) => stats.correlation = amount,
                ("quantile", Some(stats)) => stats.quantiles.push(amount),
                ("displacement", Some(stats)) => stats.displacement.push(amount),
                ("lag", Some(stats)) => stats.lag.push(amount),
                ("least", Some(stats)) => stats.string_ends[0] = figure.string_end(),
                ("greatest", Some(stats)) => stats.string_ends[1] = figure.string_end(),
                ("frequent", Some(stats)) => stats.frequent.push(figure.frequent_value()),
                _ => {
                    let cause = "is not what the profiling query returns for this column";
                    return Err(sheet.fault(row, "stat", cause));
                }
            }
        }
        Ok(())
    }

    /// Checks that every figure came, puts the quantiles in order, and finds the clock.
    fn finish(&mut self, path: &Path) -> Result<()> {
        let has_order = self.sampled == 0.0 || self.columns.contains_key(&self.order);
        let Some(rows) = self.rows.filter(|_| has_order) else {
            return Err(cut_short(path, "the table's counts"));
        };
        self.rows_seen = rows;
        if self.sampled == 0.0 {
            return Err(fault(path, "the table that was profiled has no rows"));
        }

        if self.columns[&self.order].kind.is_temporal() {
            self.clock = Some(self.order.clone());
        }
        for (name, stats) in &mut self.columns {
            if !has_every_figure(stats) {
                return Err(cut_short(path, &format!("the figures of `{name}`")));
            }
            stats.quantiles.sort_by(f64::total_cmp);
            stats.displacement.sort_by(f64::total_cmp);
            stats.lag.sort_by(f64::total_cmp);
            if !stats.lag.is_empty() {
                stats.leader = self.clock.clone();
            }
        }
        Ok(())
    }
}

impl Figure<'_> {
    /// The string in its label. The query puts a colon before it, so that an empty string or the
    /// word NULL survives an export.
    fn string(&self) -> String {
        self.label.strip_prefix(':').unwrap_or_default().to_owned()
    }

    fn string_end(&self) -> StringEnd {
        StringEnd {
            start: self.string(),
            length: self.amount,
        }
    }

    fn frequent_value(&self) -> Frequent {
        Frequent {
            amount: self.amount,
            label: self.string(),
            share: self.fraction,
            span: self.first_seen..self.last_seen,
        }
    }
}

fn figures_in(sheet: &Sheet) -> Result<Vec<Figure<'_>>> {
    let column_names = sheet.cells("column_name")?;
    let stats = sheet.cells("stat")?;
    let labels = sheet.cells("label")?;
    let shares = sheet.numbers("fraction")?;
    let amounts = sheet.numbers("amount")?;
    let firsts = sheet.numbers("first_seen")?;
    let lasts = sheet.numbers("last_seen")?;

    let figure = |row: usize| Figure {
        column_name: &column_names[row],
        stat: &stats[row],
        label: &labels[row],
        fraction: shares[row].unwrap_or(0.0),
        amount: amounts[row].unwrap_or(0.0),
        first_seen: firsts[row].unwrap_or(0.0),
        last_seen: lasts[row].unwrap_or(0.0),
    };
    Ok((0..sheet.rows()).map(figure).collect())
}

fn kind_named(name: &str) -> Option<Kind> {
    let numbers = (0..=REAL_SCALE).map(Kind::Number);
    let others = [Kind::Boolean, Kind::Date, Kind::Timestamp, Kind::Text];
    let mut kinds = others.into_iter().chain(numbers);
    kinds.find(|kind| kind.name().eq_ignore_ascii_case(name))
}

/// Whether a column has its count of values, and all the quantiles that its kind should have.
fn has_every_figure(stats: &Stats) -> bool {
    let all = fractions().len();
    let value_quantiles = if stats.kind == Kind::Text { 0 } else { all };
    stats.distinct >= 1.0
        && stats.quantiles.len() == value_quantiles
        && stats.displacement.len() == all
        && (stats.lag.is_empty() || stats.lag.len() == all)
}

fn cut_short(path: &Path, part: &str) -> Error {
    let cause = format!("it lacks some of {part}; save every row of the profiling query's result");
    fault(path, cause)
}
