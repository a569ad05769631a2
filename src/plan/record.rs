//! What a partition records of its rows, and where each fact lies in its record.
//!
//! A record is a partition's metadata, as an array of 64-bit words. An engine fills it in by
//! applying a [`Measure`] to the partition's rows: a list of reducers, such as "the least value of
//! this column", each of which has a place in the record.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;

use super::{Column, Key};
use crate::engine::{Measure, Reducer, RowFormat};
use crate::expr::program::{Binary, Interval, Node, Program};
use crate::expr::sql::{ColumnBounds, Compiler, Scope, Value};

/// The input of the program that holds a partition's row count. Those before it hold a row.
pub const ROWS_INPUT: usize = RowFormat::MAX_LANES;
/// The first of the inputs that hold a partition's record, a word each.
const RECORD_INPUTS: usize = ROWS_INPUT + 1;
/// The bits of an id that go into the checksum. A reducer can sum values of no more than 16 bits.
const CHECKSUM_MASK: i64 = 0xffff;

/// The part of a record that all layouts share. Each layout adds an [`Extent`] for each of its
/// keys.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The reducers that fill in this part of the record.
    pub measure: Measure,
    /// The place of a sum over the ids, which makes a table's digest depend on exactly which rows
    /// each partition holds.
    pub checksum: usize,
    /// The place of the least row id. It is recorded only if the scenario has updates or deletes.
    pub least_id: Option<usize>,
    /// The columns that some key or filter mentions, by folded name.
    pub columns: IndexMap<String, Tracked>,
}

impl Schema {
    /// Lays out a record that tracks `columns`, for rows whose id is the node `id`.
    pub fn new<'a>(
        program: &mut Program,
        id: Node,
        columns: impl Iterator<Item = (&'a String, &'a Column)>,
        has_statements: bool,
    ) -> Self {
        let mut measure = Measure::default();
        let low_bits = program.with(Binary::And, id, CHECKSUM_MASK);
        let checksum = measure.add(Reducer::Sum(low_bits)).start;
        let least_id = if has_statements {
            Some(measure.add(Reducer::Least(vec![id])).start)
        } else {
            None
        };

        let mut tracked = IndexMap::new();
        for (name, column) in columns {
            tracked.insert(name.clone(), Tracked::add(program, &mut measure, column));
        }

        Self {
            measure,
            checksum,
            least_id,
            columns: tracked,
        }
    }

    /// Returns the bounds of each tracked column, as nodes that read a partition's record.
    /// Filters are compiled against these to decide which partitions they skip.
    pub fn bounds(&self, program: &mut Program) -> HashMap<String, ColumnBounds> {
        let mut bounds = HashMap::new();
        for (name, tracked) in &self.columns {
            bounds.insert(name.clone(), tracked.bounds(program));
        }
        bounds
    }
}

/// A column whose bounds every partition records, and their places in the record.
#[derive(Clone, Debug)]
pub struct Tracked {
    pub column: Column,
    /// The place of the words of the least value.
    pub least: Range<usize>,
    /// The place of the words of the greatest value.
    pub greatest: Range<usize>,
    /// The place of the count of NULLs, or `None` for a column that is never NULL.
    pub nulls: Option<usize>,
}

impl Tracked {
    /// Adds to `measure` the reducers that track `column`.
    fn add(program: &mut Program, measure: &mut Measure, column: &Column) -> Self {
        let value = &column.value;
        let is_nullable = program.as_constant(value.null) != Some(0);

        // A NULL is replaced by a value that cannot win: the highest for the least, and the
        // reverse.
        let scope = Scope::default();
        let mut compiler = Compiler::new(program, &scope, None);
        let nulls_last = compiler.words_or(value, |range| range.high);
        let nulls_first = compiler.words_or(value, |range| range.low);

        let least = measure.add(Reducer::Least(nulls_last));
        let greatest = measure.add(Reducer::Greatest(nulls_first));
        let nulls = if is_nullable {
            Some(measure.add(Reducer::Sum(value.null)).start)
        } else {
            None
        };
        Self {
            column: column.clone(),
            least,
            greatest,
            nulls,
        }
    }

    /// Reads from a partition's record how many of its rows are NULL in this column.
    pub fn null_count(&self, record: &[i64]) -> u64 {
        self.nulls.map_or(0, |place| record[place] as u64)
    }

    /// Returns nodes that read this column's bounds from a partition's record.
    fn bounds(&self, program: &mut Program) -> ColumnBounds {
        let null_count = match self.nulls {
            Some(place) => program.input(RECORD_INPUTS + place, Interval::new(0, i64::MAX)),
            None => program.constant(0),
        };
        let row_count = program.input(ROWS_INPUT, Interval::new(1, i64::MAX));
        let has_no_null = program.with(Binary::Equal, null_count, 0);
        let is_all_null = program.binary(Binary::Equal, null_count, row_count);
        let has_null = program.not(has_no_null);

        ColumnBounds {
            least: self.bound_at(program, self.least.clone(), is_all_null),
            greatest: self.bound_at(program, self.greatest.clone(), is_all_null),
            has_null,
        }
    }

    /// Returns the value whose words lie at `places` in the record. It is NULL if every row is.
    fn bound_at(&self, program: &mut Program, places: Range<usize>, is_all_null: Node) -> Value {
        let value = &self.column.value;
        let mut words = Vec::new();
        for (place, &word) in places.zip(&value.words) {
            words.push(program.input(RECORD_INPUTS + place, program.range(word)));
        }
        Value {
            ty: value.ty.clone(),
            words,
            null: is_all_null,
        }
    }
}

/// The least and the greatest key of a file. Each is a list of codes that compares as the key does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyRange<'a> {
    /// No row has a lesser key.
    pub least: &'a [i64],
    /// No row has a greater key.
    pub greatest: &'a [i64],
}

impl KeyRange<'_> {
    /// Whether all the rows have one key.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.least == self.greatest
    }
}

/// Where a partition's least and greatest value of a key lie in its record.
#[derive(Clone, Debug)]
pub struct Extent {
    least: Range<usize>,
    greatest: Range<usize>,
}

impl Extent {
    /// Makes `measure` record the least and greatest value of `key`, unless it already does.
    pub fn add(measure: &mut Measure, key: &Key) -> Self {
        let least = measure.add(Reducer::Least(key.tuple.clone()));
        let greatest = measure.add(Reducer::Greatest(key.tuple.clone()));
        Self { least, greatest }
    }

    /// Reads the least and the greatest value of the key from a partition's record.
    pub fn of<'a>(&self, record: &'a [i64]) -> KeyRange<'a> {
        // A key with only one possible value has no words, and callers expect at least one.
        if self.least.is_empty() {
            return KeyRange {
                least: &[0],
                greatest: &[0],
            };
        }
        KeyRange {
            least: &record[self.least.clone()],
            greatest: &record[self.greatest.clone()],
        }
    }
}
