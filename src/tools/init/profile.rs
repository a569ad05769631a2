//! What is known of a table's values: aggregates from the profiling query, or the same from a sample.
//!
//! Amounts are numbers as they are, and times in seconds since 1970.

use std::path::Path;

use indexmap::IndexMap;

use super::declared::Declared;
use super::spellings::{Spellings, whole_column};
use crate::expr::sql::{ColumnName, Datum, REAL_SCALE, fold_name};
use crate::input::{Kind, Sheet, TableName, fault};
use crate::{Error, Result};

/// The most rows that Snowflake samples by number.
pub const SAMPLE_ROWS: u64 = 1_000_000;
/// A value is listed if it is among the most frequent, and neither rare nor one person's.
pub const MOST_FREQUENT: usize = 100;
pub const LEAST_REPEATS: usize = 5;
pub const RAREST: usize = 1000;
/// Of the least and the greatest string, this many characters are kept.
pub const START_LENGTH: usize = 12;

/// Where quantiles are taken. A partition's bounds are its extremes, so the tails are taken finely.
pub fn fractions() -> Vec<f64> {
    let low = [0, 1, 10, 100, 300];
    let all = low
        .into_iter()
        .chain((1..100).map(|percent| 1000 * percent))
        .chain(low.into_iter().rev().map(|tail| 100_000 - tail));
    all.map(|parts| f64::from(parts) / 1e5).collect()
}

#[derive(Default)]
pub struct Profile {
    /// Of the table, if that is known; and of the file or the sample that was looked at.
    pub rows: Option<u64>,
    pub rows_seen: u64,
    pub sampled: f64,
    pub table: Option<TableName>,
    pub row_bytes: Option<f64>,
    /// What arrival order was taken from, and the column that tells the time of arrival.
    pub order: String,
    pub clock: Option<String>,
    /// By folded name.
    pub columns: IndexMap<String, Stats>,
    pub spellings: Vec<ColumnName>,
}

pub struct Stats {
    pub kind: Kind,
    /// Rows that are not NULL; their distinct values; and how many of those were seen once, and twice.
    pub present: f64,
    pub distinct: f64,
    pub once: f64,
    pub twice: f64,
    /// Between a row's rank by value and its rank by arrival.
    pub correlation: f64,
    /// Each of these three is at [`fractions`]. First, the values.
    pub quantiles: Vec<f64>,
    /// The difference of those two ranks, as a share of the table.
    pub displacement: Vec<f64>,
    /// How far it is after `leader`: in days if it is a date, and else in seconds.
    pub lag: Vec<f64>,
    pub leader: Option<String>,
    pub frequent: Vec<Frequent>,
    /// The column whose order the frequent values were seen in, if not that of arrival.
    pub axis: Option<String>,
    /// Of strings: the start of the least and of the greatest, and the least and the greatest length.
    pub ends: [(String, f64); 2],
}

pub struct Frequent {
    pub amount: f64,
    pub label: String,
    pub share: f64,
    /// Where it first and last occurs, as shares of the table.
    pub span: [f64; 2],
}

impl Stats {
    pub fn new(kind: Kind) -> Self {
        let ([present, distinct, once, twice, correlation], ends) = Default::default();
        let (quantiles, displacement, lag, leader, frequent, axis) = Default::default();
        Self {
            kind,
            present,
            distinct,
            once,
            twice,
            correlation,
            quantiles,
            displacement,
            lag,
            leader,
            frequent,
            axis,
            ends,
        }
    }
}

/// A column whose name says that it holds the time of loading.
pub fn load_time<'a>(mut temporal: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let signs = ["load_", "loaded", "insert", "ingest", "synced", "extracted"];
    let has_sign = |name: &str| {
        let name = format!("_{}", fold_name(name));
        signs.iter().any(|sign| name.contains(&format!("_{sign}")))
    };
    temporal.find(|name| has_sign(name))
}

/// The read-only query whose result [`Profile::read`] takes.
pub fn query(table: &TableName, declared: &Declared, arrival: Option<&str>) -> Result<String> {
    let spellings = Spellings::new(declared);
    let spelled: Vec<(String, Kind)> = (declared.columns.iter())
        .filter(|column| spellings.rival_of(&whole_column(&column.name)).is_none())
        .filter_map(|column| Some((column.name.to_string(), column.kind?)))
        .collect();
    let columns: Vec<(&str, Kind)> = spelled
        .iter()
        .map(|(name, kind)| (name.as_str(), *kind))
        .collect();

    let temporal = columns
        .iter()
        .filter(|(_, kind)| kind.is_temporal())
        .map(|(name, _)| *name);
    let (chosen, only) = match arrival {
        Some(name) => (
            columns
                .iter()
                .map(|(own, _)| *own)
                .find(|own| fold_name(own) == fold_name(name)),
            None,
        ),
        None => (
            load_time(temporal.clone()),
            temporal
                .clone()
                .next()
                .filter(|_| temporal.clone().count() == 1),
        ),
    };
    let Some(arrival) = chosen.or(only) else {
        let rising = columns
            .iter()
            .filter(|(_, kind)| kind.is_temporal() || *kind == Kind::Number(0));
        return Err(Error::Refused(match rising.map(|(name, _)| *name).collect::<Vec<_>>()[..] {
            [] => "the profiling query needs the columns' types, and one that rises as rows arrive; give --ddl".into(),
            ref names => format!("say which column rises as rows arrive, with --arrival: one of {}", names.join(", ")),
        }));
    };
    let is_clock = temporal.clone().any(|name| name == arrival);
    let literal = |name: &str| Datum::Text(name.to_owned()).to_sql();
    // Aliases keep the table's names apart from the query's own.
    let alias = |name: &str| {
        format!(
            "c{}",
            columns
                .iter()
                .position(|(own, _)| *own == name)
                .unwrap_or(0)
        )
    };
    let cell = |&(name, kind): &(&str, Kind)| {
        let (own, clock, null) = (alias(name), alias(arrival), || "null".to_owned());
        let between = |unit, from: &str| {
            format!("datediff('{unit}', cast({from} as timestamp), cast({own} as timestamp))")
        };
        let amount = match kind {
            Kind::Text => null(),
            Kind::Boolean => format!("case when {own} then 1 when not {own} then 0 end"),
            Kind::Number(_) => own.clone(),
            Kind::Date | Kind::Timestamp => between("millisecond", "'1970-01-01'") + " / 1000.0",
        };
        let behind = match kind {
            Kind::Date if is_clock && name != arrival => between("day", &clock),
            Kind::Timestamp if is_clock && name != arrival => between("second", &clock),
            _ => null(),
        };
        let label = if kind == Kind::Text {
            own.clone()
        } else {
            null()
        };
        format!(
            "select {} as column_name, '{}' as kind, place, cast({amount} as double) as amount, cast({label} as varchar) as label, cast({behind} as double) as behind from arrived",
            literal(name),
            kind.name(),
        )
    };
    let list = |each: &dyn Fn(&str) -> String| {
        columns
            .iter()
            .map(|(name, _)| each(name))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let fill = |blank: &str| match blank {
        "selected" => list(&|name| format!("{name} as {}", alias(name))),
        "columns" => list(&alias),
        "table" => table.to_string(),
        "table_name" => literal(&table.to_string()),
        "arrival" => alias(arrival),
        "arrival_name" => literal(&fold_name(arrival)),
        "cells" => {
            format!(
                "    {}",
                columns
                    .iter()
                    .map(cell)
                    .collect::<Vec<_>>()
                    .join("\n    union all ")
            )
        }
        "fractions" => fractions()
            .iter()
            .map(|fraction| format!("({fraction})"))
            .collect::<Vec<_>>()
            .join(", "),
        "rows" => SAMPLE_ROWS.to_string(),
        "start_length" => START_LENGTH.to_string(),
        "most_frequent" => MOST_FREQUENT.to_string(),
        "least_repeats" => LEAST_REPEATS.to_string(),
        "rarest" => RAREST.to_string(),
        other => unreachable!("the query has no blank for {other}"),
    };
    let parts = include_str!("profile.sql").split(['{', '}']).enumerate();
    Ok(parts
        .map(|(at, part)| {
            if at % 2 == 1 {
                fill(part)
            } else {
                part.to_owned()
            }
        })
        .collect())
}

impl Profile {
    pub fn read(path: &Path) -> Result<Self> {
        let numeric = ["fraction", "amount", "first_seen", "last_seen"];
        let sheet = Sheet::read(
            path,
            &[&["column_name", "stat", "label"][..], &numeric].concat(),
        )?;
        let (names, stats, labels) = (
            sheet.cells("column_name")?,
            sheet.cells("stat")?,
            sheet.cells("label")?,
        );
        let [shares, amounts, firsts, lasts] = numeric.map(|name| sheet.numbers(name));
        let (shares, amounts, firsts, lasts) = (shares?, amounts?, firsts?, lasts?);
        let mut profile = Self::default();
        let kinds = [Kind::Boolean, Kind::Date, Kind::Timestamp, Kind::Text]
            .into_iter()
            .chain((0..=REAL_SCALE).map(Kind::Number));
        for row in (0..sheet.rows()).filter(|&row| stats[row].eq_ignore_ascii_case("present")) {
            let kind = kinds
                .clone()
                .find(|kind| kind.name().eq_ignore_ascii_case(&labels[row]));
            let kind = kind.ok_or_else(|| sheet.fault(row, "label", "is not a type"))?;
            if profile
                .columns
                .insert(fold_name(&names[row]), Stats::new(kind))
                .is_some()
            {
                let cause = "is there twice, or differs from another column only in case";
                return Err(sheet.fault(row, "column_name", cause));
            }
            profile.spellings.push(ColumnName::read(&names[row]));
        }
        for row in 0..sheet.rows() {
            let (amount, label) = (
                amounts[row].unwrap_or(0.0),
                labels[row].strip_prefix(':').unwrap_or_default().to_owned(),
            );
            match (
                &*stats[row].to_lowercase(),
                profile.columns.get_mut(&fold_name(&names[row])),
            ) {
                ("rows", _) => {
                    (profile.rows, profile.table) =
                        (Some(amount as u64), Some(TableName::new([&labels[row]])))
                }
                ("sampled", _) => {
                    (profile.sampled, profile.order) = (amount, fold_name(&labels[row]))
                }
                ("present", Some(own)) => own.present = amount,
                ("distinct", Some(own)) => own.distinct = amount,
                ("once", Some(own)) => own.once = amount,
                ("twice", Some(own)) => own.twice = amount,
                ("correlation", Some(own)) => own.correlation = amount,
                ("quantile", Some(own)) => own.quantiles.push(amount),
                ("displacement", Some(own)) => own.displacement.push(amount),
                ("lag", Some(own)) => own.lag.push(amount),
                ("least", Some(own)) => own.ends[0] = (label, amount),
                ("greatest", Some(own)) => own.ends[1] = (label, amount),
                ("frequent", Some(own)) => {
                    let [share, first, last] =
                        [&shares, &firsts, &lasts].map(|column| column[row].unwrap_or(0.0));
                    own.frequent.push(Frequent {
                        amount,
                        label,
                        share,
                        span: [first, last],
                    });
                }
                _ => {
                    return Err(sheet.fault(
                        row,
                        "stat",
                        "is not what the profiling query returns for this column",
                    ));
                }
            }
        }
        let cut_short = |part: &str| {
            fault(
                path,
                format!("it lacks some of {part}; save every row of the profiling query's result"),
            )
        };
        profile.rows_seen = profile
            .rows
            .filter(|_| profile.sampled == 0.0 || profile.columns.contains_key(&profile.order))
            .ok_or_else(|| cut_short("the table's counts"))?;
        if profile.sampled == 0.0 {
            return Err(fault(path, "the table that was profiled has no rows"));
        }
        let clock = profile
            .columns
            .get(&profile.order)
            .filter(|own| own.kind.is_temporal());
        profile.clock = clock.map(|_| profile.order.clone());
        for (name, own) in &mut profile.columns {
            let expected = [own.kind != Kind::Text, true, !own.lag.is_empty()];
            for (series, expected) in [&mut own.quantiles, &mut own.displacement, &mut own.lag]
                .into_iter()
                .zip(expected)
            {
                if series.len() != usize::from(expected) * fractions().len() || own.distinct < 1.0 {
                    return Err(cut_short(&format!("the figures of `{name}`")));
                }
                series.sort_by(f64::total_cmp);
            }
            own.leader = profile.clock.clone().filter(|_| !own.lag.is_empty());
        }
        Ok(profile)
    }
}
