//! The terms that a key may be made of: each filtered column, whole and coarsened.

use std::collections::HashSet;

use crate::base::time::{DAY, HOUR};
use crate::expr::program::lanes::{BATCH, Input, Routine};
use crate::expr::program::{Binary, hash64};
use crate::expr::sql::{self, Compiler, Datum, Scope, Type};
use crate::formats::snowflake::rules::CLASSIC_BYTES;
use crate::formats::snowflake::{spelling, vetting};
use crate::plan::{Key, Plan};
use crate::spec::Service;

/// Only the columns that are filtered most often are tried.
const MOST_COLUMNS: usize = 8;
/// A column's values are judged by this many rows.
const ROWS: usize = 2048;
/// With fewer values than this, a column is coarse enough as it is.
const FEW_VALUES: usize = 100;
/// A term is nearly unique if more than this percentage of the rows judged have different values.
const UNIQUE_PERCENT: usize = 99;
/// A number is coarsened to at most this many of its leading digits.
const MOST_DIGITS: i64 = 4;

/// One expression of a key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub sql: String,
    /// The column that it is a form of.
    pub column: String,
    /// Its place among the forms of that column: 0 for the whole column, and more as they coarsen.
    pub coarseness: usize,
    /// Whether it leaves so few ties that no term after it could matter.
    pub is_last: bool,
}

/// Gives the forms of each filtered column, finest first, starting with the column most queried.
pub fn terms_to_try(plan: &Plan) -> Vec<Term> {
    let mut columns: Vec<(f64, &String)> = Vec::new();
    for column in &plan.filtered_columns {
        if plan.columns.contains_key(column) && !vetting::is_virtual(plan, column) {
            columns.push((queries_per_day(plan, column), column));
        }
    }
    columns.sort_by(|a, b| b.0.total_cmp(&a.0));
    columns.truncate(MOST_COLUMNS);

    columns
        .iter()
        .flat_map(|(_, column)| forms(plan, column))
        .collect()
}

/// Gives the terms of a key that the user wrote. Any that is among the `known` is given as that one.
pub fn terms_of(plan: &Plan, key: &Key, known: &[Term]) -> Vec<Term> {
    let mut terms = Vec::new();
    for (written, expr) in sql::parse_key(&key.sql).unwrap_or_default() {
        let same = known
            .iter()
            .find(|term| sql::parse(&term.sql).as_ref() == Ok(&expr));
        terms.push(same.cloned().unwrap_or_else(|| Term {
            sql: spelling::respelled(plan, &written),
            column: expr.columns().next().unwrap_or_default().to_owned(),
            coarseness: 0,
            is_last: false,
        }));
    }
    terms
}

/// Adds up how often the queries run whose filters name `column`.
fn queries_per_day(plan: &Plan, column: &str) -> f64 {
    let names_column = |filter: &str| {
        sql::parse(filter).is_ok_and(|expr| expr.columns().any(|name| name == column))
    };
    let queries = plan.spec.query.iter();
    queries
        .filter(|query| {
            query
                .filter
                .as_ref()
                .is_some_and(|sql| names_column(&sql.0))
        })
        .map(|query| query.per_day.0)
        .sum()
}

/// Gives a column whole, and then each coarser form of it that has more than one value.
fn forms(plan: &Plan, column: &str) -> Vec<Term> {
    let whole = spelling::whole_term(plan, column);
    let values = sample_values(plan, &whole).unwrap_or_default();
    let span = span_of(&values);
    let coarser = match &plan.columns[column].value.ty {
        Type::Text(_) => prefixes(&whole, &values, plan.spec.table.service),
        Type::Timestamp => periods(&whole, span, HOUR),
        Type::Date => periods(&whole, span * DAY as u64, 7 * DAY),
        Type::Number(scale) if distinct(&values) > FEW_VALUES => truncations(&whole, span, *scale),
        _ => Vec::new(),
    };

    let mut terms = Vec::new();
    for (coarseness, sql) in [whole].into_iter().chain(coarser).enumerate() {
        let Some(form_values) = sample_values(plan, &sql) else {
            continue;
        };
        let count = distinct(&form_values);
        if count > 1 || coarseness == 0 {
            terms.push(Term {
                sql,
                column: column.to_owned(),
                coarseness,
                is_last: count > FEW_VALUES && count * 100 > values.len() * UNIQUE_PERCENT,
            });
        }
    }
    terms
}

/// Evaluates a term on random rows, as they are before any update, and leaves out the NULLs. Gives
/// `None` if the term does not compile.
fn sample_values(plan: &Plan, term: &str) -> Option<Vec<Datum>> {
    let columns = plan.columns.iter();
    let scope = Scope {
        columns: columns
            .map(|(name, column)| (name.clone(), column.value.clone()))
            .collect(),
        ..Scope::default()
    };
    let expr = sql::parse(term).ok()?;
    let mut program = (*plan.program).clone();
    let value = Compiler::new(&mut program, &scope, None)
        .compile(&expr)
        .ok()?;
    let routine = Routine::new(&program, &value.nodes().collect::<Vec<_>>());

    let rows = plan.rows_loaded() as i64;
    let ids: Vec<i64> = (0..rows.min(ROWS as i64))
        .map(|draw| Binary::MulHigh64.apply(hash64(0, draw), rows))
        .collect();

    let mut evaluator = routine.evaluator(&[]);
    let mut values = Vec::new();
    for batch in ids.chunks(BATCH) {
        evaluator.run(&[Input::Wide(batch)], batch.len());
        values.extend((0..batch.len()).map(|row| value.ty.decode_nullable(&evaluator.row(row))));
    }
    values.retain(|value| *value != Datum::Null);
    Some(values)
}

/// Counts the different values.
fn distinct(values: &[Datum]) -> usize {
    let texts: HashSet<String> = values.iter().map(Datum::to_string).collect();
    texts.len()
}

/// Gives the distance from the least value to the greatest, in the unit that they are stored in.
fn span_of(values: &[Datum]) -> u64 {
    let words = || values.iter().filter_map(Datum::word);
    let ends = words().min().zip(words().max());
    ends.map_or(0, |(least, greatest)| greatest.abs_diff(least))
}

/// Truncates a time to each unit, from `finest` up, that fits at least twice in `span`. Both are in
/// microseconds.
fn periods(column: &str, span: u64, finest: i64) -> Vec<String> {
    let units = [
        ("hour", HOUR),
        ("day", DAY),
        ("week", 7 * DAY),
        ("month", 30 * DAY),
        ("year", 365 * DAY),
    ];
    units
        .into_iter()
        .filter(|&(_, length)| length >= finest && span / length as u64 >= 2)
        .map(|(unit, _)| match unit {
            "day" => format!("to_date({column})"),
            _ => format!("date_trunc('{unit}', {column})"),
        })
        .collect()
}

/// Rounds a number down into about ten thousand, a thousand, a hundred and ten buckets. COPY allows
/// `floor`, but not `trunc`.
fn truncations(column: &str, span: u64, scale: u32) -> Vec<String> {
    let digits = (span.max(1) as f64).log10().round() as i64;
    let fewest_dropped = (digits - MOST_DIGITS).max(1);
    (fewest_dropped..digits)
        .map(|dropped| format!("floor({column}, {})", i64::from(scale) - dropped))
        .collect()
}

/// Cuts a string a few characters past the start that all its values share. COPY allows `substr`,
/// but not `left`.
fn prefixes(column: &str, values: &[Datum], service: Service) -> Vec<String> {
    let texts: Vec<String> = values.iter().map(Datum::to_string).collect();
    let Some((least, greatest)) = texts.iter().min().zip(texts.iter().max()) else {
        return Vec::new();
    };
    let letters = least.chars().zip(greatest.chars());
    let shared = letters.take_while(|(a, b)| a == b).count();

    // Classic would spend its few bytes on the shared start, so it is not shown that.
    let skips_shared = service == Service::Classic && shared > 0;
    let mut lengths = Vec::new();
    if skips_shared {
        lengths.push(CLASSIC_BYTES);
    }
    if distinct(values) > FEW_VALUES {
        lengths.extend((1..CLASSIC_BYTES).rev());
    }

    let prefix = |length: usize| {
        if skips_shared {
            format!("substr({column}, {}, {length})", shared + 1)
        } else {
            format!("substr({column}, 1, {})", shared + length)
        }
    };
    lengths.into_iter().map(prefix).collect()
}
