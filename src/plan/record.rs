//! What a partition records of its rows, and where each fact lies in its record.

use std::collections::HashMap;
use std::ops::Range;

use crate::engine::{Measure, Reducer, RowFormat};
use crate::expr::program::{Binary, Interval, Node, Program};
use crate::expr::sql::{ColumnBounds, Compiler, Scope, Value};
use crate::plan::{Column, Key};

/// The program's inputs for a partition, past those for a row: its row count, and then its record.
pub const ROWS_INPUT: usize = RowFormat::MAX_LANES;
const RECORD_INPUTS: usize = ROWS_INPUT + 1;

/// The part of a record that all layouts share.
#[derive(Clone, Debug)]
pub struct Schema {
    pub measure: Measure,
    /// A sum over the ids, which makes the digest depend on exactly which rows a partition holds.
    pub checksum: usize,
    /// Only statements need it.
    pub least_id: Option<usize>,
    /// The columns that some key or filter mentions, by folded name.
    pub columns: Vec<(String, Tracked)>,
}

#[derive(Clone, Debug)]
pub struct Tracked {
    pub column: Column,
    pub least: Range<usize>,
    pub greatest: Range<usize>,
    /// `None` for a column that is never NULL.
    pub nulls: Option<usize>,
}

/// Where a partition's least and greatest tuple of a key lie in its record.
#[derive(Clone, Debug)]
pub struct Extent {
    least: Range<usize>,
    greatest: Range<usize>,
}

impl Extent {
    pub fn add(measure: &mut Measure, key: &Key) -> Self {
        let least = measure.add(Reducer::Least(key.tuple.clone()));
        Self {
            least,
            greatest: measure.add(Reducer::Greatest(key.tuple.clone())),
        }
    }

    pub fn of<'a>(&self, record: &'a [i64]) -> (&'a [i64], &'a [i64]) {
        match self.least.is_empty() {
            // A key with only one value has no words.
            true => (&[0], &[0]),
            false => (&record[self.least.clone()], &record[self.greatest.clone()]),
        }
    }
}

impl Tracked {
    pub fn null_count(&self, record: &[i64]) -> u64 {
        self.nulls.map_or(0, |at| record[at] as u64)
    }
}

impl Schema {
    pub fn new<'a>(
        program: &mut Program,
        id: Node,
        columns: impl Iterator<Item = (&'a String, &'a Column)>,
        has_statements: bool,
    ) -> Self {
        let mut measure = Measure::default();
        let checksum = measure
            .add(Reducer::Sum(program.with(Binary::And, id, 0xffff)))
            .start;
        let least_id = has_statements.then(|| measure.add(Reducer::Least(vec![id])).start);
        let scope = Scope::default();
        let track = |(name, column): (&String, &Column)| {
            let value = &column.value;
            let nullable = program.as_constant(value.null) != Some(0);
            // A NULL stands in as a value that cannot win.
            let mut compiler = Compiler::new(program, &scope, None);
            let least = measure.add(Reducer::Least(compiler.words_or(value, |range| range.high)));
            let greatest = measure.add(Reducer::Greatest(
                compiler.words_or(value, |range| range.low),
            ));
            let nulls = nullable.then(|| measure.add(Reducer::Sum(value.null)).start);
            (
                name.clone(),
                Tracked {
                    column: column.clone(),
                    least,
                    greatest,
                    nulls,
                },
            )
        };
        let columns = columns.map(track).collect();
        Self {
            measure,
            checksum,
            least_id,
            columns,
        }
    }

    /// Each column's bounds, as inputs of the program.
    pub fn bounds(&self, program: &mut Program) -> HashMap<String, ColumnBounds> {
        let counts = Interval::new(0, i64::MAX);
        let bounds = |(name, tracked): &(String, Tracked)| {
            let nulls = match tracked.nulls {
                Some(at) => program.input(RECORD_INPUTS + at, counts),
                None => program.constant(0),
            };
            let (rows, none) = (
                program.input(ROWS_INPUT, Interval::new(1, i64::MAX)),
                program.with(Binary::Equal, nulls, 0),
            );
            let (null, has_null) = (
                program.binary(Binary::Equal, nulls, rows),
                program.not(none),
            );
            let value = &tracked.column.value;
            let mut end = |place: &Range<usize>| {
                let words = place
                    .clone()
                    .zip(&value.words)
                    .map(|(at, &word)| program.input(RECORD_INPUTS + at, program.range(word)));
                Value {
                    ty: value.ty.clone(),
                    words: words.collect(),
                    null,
                }
            };
            (
                name.clone(),
                ColumnBounds {
                    least: end(&tracked.least),
                    greatest: end(&tracked.greatest),
                    has_null,
                },
            )
        };
        self.columns.iter().map(bounds).collect()
    }
}
