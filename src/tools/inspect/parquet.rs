//! The key ranges of Parquet files, a row group at a time, so that memory follows the largest of those.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::{Grain, Inspection, Range, Term, information};
use crate::expr::program::lanes::{BATCH, Input, Routine, extremes, with_lanes};
use crate::expr::program::{Interval, Node, Program};
use crate::expr::sql::{self, Compiler, Expr, Pruner, Scope, SqlError, Value};
use crate::input::{Column, Files, Stretch, common_kind};
use crate::{Error, Result};

fn bad_key(SqlError { cause, help, .. }: SqlError) -> Error {
    Error::Refused(format!(
        "--key: {cause}{}",
        help.map(|help| format!("; {help}")).unwrap_or_default()
    ))
}

pub fn inspect(files: &Files, key: &str, grain: Grain) -> Result<Inspection> {
    let (spellings, terms): (Vec<String>, Vec<Expr>) =
        sql::parse_key(key).map_err(bad_key)?.into_iter().unzip();
    if terms.iter().any(Expr::is_fixed) {
        return Err(bad_key(SqlError::new(
            "each term of a key must use a column",
        )));
    }
    let names: BTreeSet<&str> = terms.iter().flat_map(Expr::columns).collect();
    let stretches = files.stretches(u64::MAX);
    names
        .iter()
        .try_for_each(|name| common_kind(&stretches, name).map(drop))?;
    let measure = |&stretch: &Stretch| {
        let told = from_footer(stretch, &terms, &names)?;
        let (is_told, read) = (told.is_some(), |name| Column::read(&[stretch], name, 1));
        let columns = told.map_or_else(|| names.iter().copied().map(read).collect(), Ok)?;
        let ends = ends(&terms, names.iter().copied().zip(&columns)).map_err(bad_key)?;
        Ok((
            Range {
                ends,
                rows: stretch.rows,
            },
            is_told,
        ))
    };
    let measured: Vec<Result<(Range, bool)>> = stretches.par_iter().map(measure).collect();

    let (mut ranges, mut told, mut last) = (Vec::<Range>::new(), 0, None);
    for (stretch, found) in stretches.iter().zip(measured) {
        let (mut range, is_told) = found?;
        let in_same_file = last.replace(&stretch.file.path) == Some(&stretch.file.path);
        if let Some(Range {
            ends: [least, greatest],
            rows,
        }) = ranges.pop_if(|_| grain == Grain::File && in_same_file)
        {
            let [own_least, own_greatest] = range.ends;
            range = Range {
                ends: [least.min(own_least), greatest.max(own_greatest)],
                rows: rows + range.rows,
            };
        }
        told += usize::from(is_told);
        ranges.push(range);
    }
    let information = information(&spellings.join(", "), &ranges);
    Ok(Inspection {
        information,
        row_groups: Some([told, stretches.len() - told]),
    })
}

fn scope<'a>(
    program: &mut Program,
    columns: impl Iterator<Item = (&'a str, &'a Column)>,
) -> (Scope, usize) {
    let (row, mut rows) = (program.input(0, Interval::new(0, i64::MAX)), 0);
    let value = |(name, column): (&str, &Column)| {
        rows = rows.max(column.len());
        (name.to_owned(), column.at(program, row))
    };
    (
        Scope {
            columns: columns.map(value).collect(),
            ..Scope::default()
        },
        rows,
    )
}

/// A few rows that have the row group's least and greatest key, if its footer is enough to make them:
/// when only one column varies, and every term of that one keeps its order or every term reverses it.
fn from_footer(
    stretch: Stretch,
    terms: &[Expr],
    names: &BTreeSet<&str>,
) -> Result<Option<Vec<Column>>> {
    let told = names.iter().map(|name| Column::from_footer(stretch, name));
    let Some(columns) = told.collect::<Result<Option<Vec<Column>>>>()? else {
        return Ok(None);
    };
    let named = || names.iter().copied().zip(&columns);
    let varies = |column: &Column| (0..column.len()).any(|row| column.code(row) != column.code(0));
    let varying: Vec<&str> = named()
        .filter(|(_, column)| varies(column))
        .map(|(name, _)| name)
        .collect();
    let mut program = Program::default();
    let (scope, _) = scope(&mut program, named());
    let mut pruner = Pruner::new(&mut program, &scope, HashMap::new());
    let moving = terms
        .iter()
        .filter(|term| term.columns().any(|name| varying.contains(&name)));
    let trends: BTreeSet<Option<bool>> = moving
        .map(|term| pruner.trend(term).ok().flatten())
        .collect();
    Ok((varying.len() < 2 && trends.len() < 2 && !trends.contains(&None)).then_some(columns))
}

fn ends<'a>(
    terms: &[Expr],
    columns: impl Iterator<Item = (&'a str, &'a Column)>,
) -> sql::Result<[Vec<Term>; 2]> {
    let mut program = Program::default();
    let (scope, rows) = scope(&mut program, columns);
    let mut compiler = Compiler::new(&mut program, &scope, None);
    let values: Vec<Value> = terms
        .iter()
        .map(|term| compiler.compile(term))
        .collect::<sql::Result<_>>()?;
    let words: Vec<Node> = values
        .iter()
        .flat_map(|value| compiler.sort_words(value))
        .collect();
    let words = program.pack(&words);
    let key_of = |value: &Value, row: usize| {
        let plan = Routine::new(&program, &value.nodes().collect::<Vec<_>>());
        let nodes = plan.evaluator(&[]).single(&[Input::Uniform(row as i64)]);
        Term::from(value.ty.decode_nullable(&nodes))
    };
    let rows = extreme_rows(&Routine::new(&program, &words), rows);
    Ok(rows.map(|row| values.iter().map(|value| key_of(value, row)).collect()))
}

/// A row with the least outputs, and one with the greatest.
fn extreme_rows(plan: &Routine, rows: usize) -> [usize; 2] {
    let (mut evaluator, words) = (plan.evaluator(&[]), plan.outputs());
    let mut best = [(vec![i64::MAX; words], 0), (vec![i64::MIN; words], 0)];
    for first in (0..if words > 0 { rows } else { 0 }).step_by(BATCH) {
        let count = BATCH.min(rows - first);
        evaluator.run(&[Input::Counting(first as i64)], count);
        let (low, high) = with_lanes!(evaluator.output(0), |leading| extremes(leading));
        let sides = best.iter_mut().zip([
            (low, std::cmp::Ordering::Less),
            (high, std::cmp::Ordering::Greater),
        ]);
        for ((key, row), (leading, better)) in sides {
            // Few batches hold a new record, and only their rows with this first word can.
            let lanes = if key[0].cmp(&leading) == better {
                0
            } else {
                count
            };
            for lane in (0..lanes).filter(|&lane| evaluator.output(0).get(lane) == leading) {
                let own = (0..words).map(|word| evaluator.output(word).get(lane));
                if own.cmp(key.iter().copied()) == better {
                    (*key, *row) = (evaluator.row(lane), first + lane);
                }
            }
        }
    }
    best.map(|(_, row)| row)
}
