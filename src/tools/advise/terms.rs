//! The terms that a key may be made of: each filtered column, whole and coarsened.

use std::collections::HashSet;

use crate::base::time::{DAY, HOUR};
use crate::expr::program::lanes::{BATCH, Input, Routine};
use crate::expr::program::{Binary, hash64};
use crate::expr::sql::{self, Compiler, Datum, Expr, Scope, Type};
use crate::plan::{Key, Plan};
use crate::spec::Service;

/// Only the columns that are filtered most often are tried.
const MOST_COLUMNS: usize = 8;
/// A column's values are judged by this many rows.
const ROWS: usize = 2048;
/// With fewer values than this, a column is coarse enough as it is.
const FEW_VALUES: usize = 100;
const CLASSIC_BYTES: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub sql: String,
    pub column: String,
    /// 0 for the whole column.
    pub coarseness: usize,
    /// Whether it leaves so few ties that no term after it could matter.
    pub is_last: bool,
}

impl Plan {
    /// The forms of each column, finest first.
    pub(super) fn terms(&self) -> Vec<Term> {
        let uses = |column: &str| -> f64 {
            let mentions = |text: &str| {
                sql::parse(text).is_ok_and(|own| own.columns().any(|own| own == column))
            };
            let filters = self.spec.query.iter().map(|query| query.get_ref());
            filters
                .filter(|query| {
                    query
                        .filter
                        .as_ref()
                        .is_some_and(|text| mentions(&text.get_ref().0))
                })
                .map(|query| query.per_day.0)
                .sum()
        };
        let mut columns: Vec<(f64, &String)> = (self.filtered_columns.iter())
            .filter(|&column| self.columns.contains_key(column) && !self.is_virtual(column))
            .map(|column| (uses(column), column))
            .collect();
        columns.sort_by(|a, b| b.0.total_cmp(&a.0));
        columns
            .iter()
            .take(MOST_COLUMNS)
            .flat_map(|(_, column)| self.forms(column))
            .collect()
    }

    /// Those of a key that the user wrote, as `known` has them if it does.
    pub(super) fn terms_of(&self, key: &Key, known: &[Term]) -> Vec<Term> {
        let term = |(sql, expr): (String, Expr)| {
            let sql = self.respelled(&sql);
            let same = known
                .iter()
                .find(|term| sql::parse(&term.sql).as_ref() == Ok(&expr));
            let column = expr.columns().next().unwrap_or_default().to_owned();
            same.cloned().unwrap_or(Term {
                sql,
                column,
                coarseness: 0,
                is_last: false,
            })
        };
        sql::parse_key(&key.sql)
            .unwrap_or_default()
            .into_iter()
            .map(term)
            .collect()
    }

    fn forms(&self, column: &str) -> Vec<Term> {
        let whole = self.whole_term(column);
        let ty = &self.columns[column].value.ty;
        let values = self.values_of(&whole).unwrap_or_default();
        let (words, count) = (values.iter().filter_map(Datum::word), distinct(&values));
        let span = words
            .clone()
            .max()
            .zip(words.min())
            .map_or(0, |(high, low)| high.abs_diff(low));
        let coarser = match ty {
            Type::Text(_) => prefixes(&whole, &values, self.spec.table.get_ref().service),
            Type::Timestamp => periods(&whole, span, HOUR),
            Type::Date => periods(&whole, span * DAY as u64, 7 * DAY),
            Type::Number(scale) if count > FEW_VALUES => truncations(&whole, span, *scale),
            _ => Vec::new(),
        };
        let term = |(coarseness, sql): (usize, String)| {
            let own = distinct(&self.values_of(&sql)?);
            let is_last = own > FEW_VALUES && own * 100 > values.len() * 99;
            (own > 1 || coarseness == 0).then(|| Term {
                sql,
                column: column.to_owned(),
                coarseness,
                is_last,
            })
        };
        [whole]
            .into_iter()
            .chain(coarser)
            .enumerate()
            .filter_map(term)
            .collect()
    }

    /// In random rows, as they were born, without NULLs. `None` if it does not compile.
    fn values_of(&self, term: &str) -> Option<Vec<Datum>> {
        let columns = self
            .columns
            .iter()
            .map(|(name, own)| (name.clone(), own.value.clone()));
        let scope = Scope {
            columns: columns.collect(),
            ..Scope::default()
        };
        let mut program = (*self.program).clone();
        let value = Compiler::new(&mut program, &scope, None)
            .compile(&sql::parse(term).ok()?)
            .ok()?;
        let plan = Routine::new(&program, &value.nodes().collect::<Vec<_>>());
        let rows = self.rows_loaded() as i64;
        let ids: Vec<i64> = (0..rows.min(ROWS as i64))
            .map(|at| Binary::MulHigh64.apply(hash64(0, at), rows))
            .collect();
        let (mut evaluator, mut values) = (plan.evaluator(&[]), Vec::new());
        for batch in ids.chunks(BATCH) {
            evaluator.run(&[Input::Wide(batch)], batch.len());
            values.extend((0..batch.len()).map(|at| value.ty.decode_nullable(&evaluator.row(at))));
        }
        values.retain(|value| *value != Datum::Null);
        Some(values)
    }
}

fn distinct(values: &[Datum]) -> usize {
    values
        .iter()
        .map(Datum::to_string)
        .collect::<HashSet<_>>()
        .len()
}

/// Those from `finest` up that split `span` microseconds a few ways.
fn periods(column: &str, span: u64, finest: i64) -> Vec<String> {
    [
        ("hour", HOUR),
        ("day", DAY),
        ("week", 7 * DAY),
        ("month", 30 * DAY),
        ("year", 365 * DAY),
    ]
    .into_iter()
    .filter(|&(_, length)| length >= finest && span / length as u64 >= 2)
    .map(|(unit, _)| match unit {
        "day" => format!("to_date({column})"),
        _ => format!("date_trunc('{unit}', {column})"),
    })
    .collect()
}

/// Into about ten thousand, a thousand, a hundred and ten buckets. COPY allows `floor`, not `trunc`.
fn truncations(column: &str, span: u64, scale: u32) -> Vec<String> {
    let digits = (span.max(1) as f64).log10().round() as i64;
    let dropped = (digits - 4..digits).filter(|&dropped| dropped > 0);
    dropped
        .map(|dropped| format!("floor({column}, {})", i64::from(scale) - dropped))
        .collect()
}

/// A few characters past the start that all values share, which Classic must not be shown.
/// COPY allows `substr`, not `left`.
fn prefixes(column: &str, values: &[Datum], service: Service) -> Vec<String> {
    let texts: Vec<String> = values.iter().map(Datum::to_string).collect();
    let Some((least, greatest)) = texts.iter().min().zip(texts.iter().max()) else {
        return Vec::new();
    };
    let shared = least
        .chars()
        .zip(greatest.chars())
        .take_while(|(a, b)| a == b)
        .count();
    let skips = service == Service::Classic && shared > 0;
    let lengths = match distinct(values) > FEW_VALUES {
        true => &[CLASSIC_BYTES, 4, 3, 2, 1][usize::from(!skips)..],
        false => &[CLASSIC_BYTES][usize::from(!skips)..],
    };
    let prefix = |length: &usize| match skips {
        true => format!("substr({column}, {}, {length})", shared + 1),
        false => format!("substr({column}, 1, {})", shared + length),
    };
    lengths.iter().map(prefix).collect()
}
