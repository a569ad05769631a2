//! Finds the key ranges of Parquet files. It takes a row group at a time, so that memory follows the
//! largest of those, and reads a group's rows only if its footer does not settle its range.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::{Grain, Inspection, KeyValue, PartitionRange, TermValue, clustering_information};
use crate::expr::program::lanes::{BATCH, Evaluator, Input, Routine, extremes, with_lanes};
use crate::expr::program::{Interval, Node, Program};
use crate::expr::sql::{self, Compiler, Expr, Pruner, Scope, SqlError, Value};
use crate::input::{Column, Files, Stretch, common_kind};
use crate::{Error, Result};

/// The key that the files are measured on.
struct MeasuredKey<'a> {
    /// The expressions that the key lists.
    terms: &'a [Expr],
    /// The columns that any term uses. Their values are always held in this order.
    column_names: BTreeSet<&'a str>,
}

/// The range of one row group, and how it was found.
struct MeasuredGroup {
    range: PartitionRange,
    is_from_footer: bool,
}

/// Measures Parquet files on a key, which is SQL as `CLUSTER BY` takes it.
pub fn inspect(files: &Files, key_text: &str, grain: Grain) -> Result<Inspection> {
    let parsed = sql::parse_key(key_text).map_err(bad_key)?;
    let (spellings, terms): (Vec<String>, Vec<Expr>) = parsed.into_iter().unzip();
    let key = MeasuredKey::new(&terms)?;

    // Ranges compare only if each column has one type in all the files.
    let groups = files.stretches(u64::MAX);
    for name in &key.column_names {
        common_kind(&groups, name)?;
    }

    // Every result is kept, so that an error is that of the first group to have one.
    let measured: Vec<Result<MeasuredGroup>> =
        groups.par_iter().map(|&group| key.measure(group)).collect();

    let mut partitions = Vec::<PartitionRange>::new();
    let mut from_footers = 0;
    let mut previous_file = None;
    for (group, measured) in groups.iter().zip(measured) {
        let measured = measured?;
        if measured.is_from_footer {
            from_footers += 1;
        }

        let file = Some(&group.file.path);
        let continues_partition = grain == Grain::File && file == previous_file;
        match partitions.last_mut() {
            Some(partition) if continues_partition => partition.absorb(measured.range),
            _ => partitions.push(measured.range),
        }
        previous_file = file;
    }

    Ok(Inspection {
        information: clustering_information(&spellings.join(", "), &partitions),
        row_groups: Some([from_footers, groups.len() - from_footers]),
    })
}

/// Words a mistake in the key's SQL as one in the option `--key`.
fn bad_key(error: SqlError) -> Error {
    let mut message = format!("--key: {}", error.cause);
    if let Some(help) = error.help {
        message += &format!("; {help}");
    }
    Error::Refused(message)
}

impl<'a> MeasuredKey<'a> {
    fn new(terms: &'a [Expr]) -> Result<Self> {
        if terms.iter().any(Expr::is_fixed) {
            let error = SqlError::new("each term of a key must use a column");
            return Err(bad_key(error));
        }
        Ok(Self {
            terms,
            column_names: terms.iter().flat_map(Expr::columns).collect(),
        })
    }

    /// Finds the range of one row group, from its footer if it can, and else from all its rows.
    fn measure(&self, group: Stretch) -> Result<MeasuredGroup> {
        let from_footer = self.columns_from_footer(group)?;
        let is_from_footer = from_footer.is_some();
        let columns = match from_footer {
            Some(columns) => columns,
            None => self.read_columns(group)?,
        };

        let range = self.range_of(&columns, group.rows).map_err(bad_key)?;
        Ok(MeasuredGroup {
            range,
            is_from_footer,
        })
    }

    /// Reads every row of the key's columns in one row group.
    fn read_columns(&self, group: Stretch) -> Result<Vec<Column>> {
        let read = |name: &&str| Column::read(&[group], name, 1);
        self.column_names.iter().map(read).collect()
    }

    /// Makes a few rows that have the row group's least and greatest key, if its footer is enough for
    /// that. The footer gives each column's least and greatest value, and whether it has a NULL.
    fn columns_from_footer(&self, group: Stretch) -> Result<Option<Vec<Column>>> {
        let mut columns = Vec::new();
        for name in &self.column_names {
            let Some(column) = Column::from_footer(group, name)? else {
                return Ok(None);
            };
            columns.push(column);
        }
        Ok(self.follows_column_order(&columns).then_some(columns))
    }

    /// Whether the key's extremes lie at those of the columns. They do when at most one column varies,
    /// and every term of that column keeps its order or every term reverses it.
    fn follows_column_order(&self, columns: &[Column]) -> bool {
        let mut varying_names = Vec::new();
        for (&name, column) in self.column_names.iter().zip(columns) {
            if (0..column.len()).any(|row| column.code(row) != column.code(0)) {
                varying_names.push(name);
            }
        }

        let mut program = Program::default();
        let scope = self.scope(&mut program, columns);
        let mut pruner = Pruner::new(&mut program, &scope, HashMap::new());

        // A trend is whether a term rises with its column, or `None` if it may both rise and fall.
        let trends: BTreeSet<Option<bool>> = self
            .terms
            .iter()
            .filter(|term| term.columns().any(|name| varying_names.contains(&name)))
            .map(|term| pruner.trend(term).ok().flatten())
            .collect();

        varying_names.len() <= 1 && trends.len() <= 1 && !trends.contains(&None)
    }

    /// Lets SQL name the columns. Each stands for its value in the row that the program's one input
    /// numbers.
    fn scope(&self, program: &mut Program, columns: &[Column]) -> Scope {
        debug_assert_eq!(self.column_names.len(), columns.len());

        let row = program.input(0, Interval::new(0, i64::MAX));
        let named_columns = self.column_names.iter().zip(columns);
        Scope {
            columns: named_columns
                .map(|(&name, column)| (name.to_owned(), column.at(program, row)))
                .collect(),
            ..Scope::default()
        }
    }

    /// Finds the least and the greatest key in `columns`, which stand for a group of `group_rows`.
    fn range_of(&self, columns: &[Column], group_rows: u64) -> sql::Result<PartitionRange> {
        let mut program = Program::default();
        let scope = self.scope(&mut program, columns);
        let mut compiler = Compiler::new(&mut program, &scope, None);
        let terms: Vec<Value> = self
            .terms
            .iter()
            .map(|term| compiler.compile(term))
            .collect::<sql::Result<_>>()?;

        // Rows are compared by integers that sort as their keys do, and only two keys are decoded.
        let sort_words: Vec<Node> = terms
            .iter()
            .flat_map(|term| compiler.sort_words(term))
            .collect();
        let packed_words = program.pack(&sort_words);
        let row_count = columns.iter().map(Column::len).max();
        let row_count = row_count.expect("a key uses a column");
        let rows = extreme_rows(&Routine::new(&program, &packed_words), row_count);

        Ok(PartitionRange {
            least: key_in_row(&program, &terms, rows.least),
            greatest: key_in_row(&program, &terms, rows.greatest),
            rows: group_rows,
        })
    }
}

/// Evaluates the compiled terms of a key for one row.
fn key_in_row(program: &Program, terms: &[Value], row: usize) -> KeyValue {
    let evaluate = |term: &Value| {
        let nodes: Vec<Node> = term.nodes().collect();
        let routine = Routine::new(program, &nodes);
        let words = routine.evaluator(&[]).single(&[Input::Uniform(row as i64)]);
        TermValue::from(term.ty.decode_nullable(&words))
    };
    terms.iter().map(evaluate).collect()
}

/// The numbers of a row with the least key, and of one with the greatest.
struct ExtremeRows {
    least: usize,
    greatest: usize,
}

/// Searches `row_count` rows, by the words that `sort_words` outputs for each row's number.
fn extreme_rows(sort_words: &Routine, row_count: usize) -> ExtremeRows {
    let word_count = sort_words.outputs();
    // A key that can have only one value has no words, and any row will do.
    let searched_rows = if word_count > 0 { row_count } else { 0 };

    let mut evaluator = sort_words.evaluator(&[]);
    let mut least = BestRow::new(Ordering::Less, vec![i64::MAX; word_count]);
    let mut greatest = BestRow::new(Ordering::Greater, vec![i64::MIN; word_count]);
    for first_row in (0..searched_rows).step_by(BATCH) {
        let count = BATCH.min(row_count - first_row);
        evaluator.run(&[Input::Counting(first_row as i64)], count);

        let (low, high) = with_lanes!(evaluator.output(0), |leading| extremes(leading));
        least.search_batch(&evaluator, first_row, count, low);
        greatest.search_batch(&evaluator, first_row, count, high);
    }

    ExtremeRows {
        least: least.row,
        greatest: greatest.row,
    }
}

/// The row with the least words, or with the greatest, among those searched so far.
struct BestRow {
    /// How a better row compares with a worse one.
    better: Ordering,
    words: Vec<i64>,
    row: usize,
}

impl BestRow {
    /// Starts from `worst_words`, which no row is worse than.
    fn new(better: Ordering, worst_words: Vec<i64>) -> Self {
        Self {
            better,
            words: worst_words,
            row: 0,
        }
    }

    /// Looks for a better row among the `count` that were just evaluated, from `first_row` on.
    /// `leading` is the best first word of any of them.
    fn search_batch(&mut self, batch: &Evaluator, first_row: usize, count: usize, leading: i64) {
        // Few batches hold a better row, and only their rows with this first word can be one.
        if self.words[0].cmp(&leading) == self.better {
            return;
        }
        for lane in (0..count).filter(|&lane| batch.output(0).get(lane) == leading) {
            let words = (0..self.words.len()).map(|word| batch.output(word).get(lane));
            if words.cmp(self.words.iter().copied()) == self.better {
                self.words = batch.row(lane);
                self.row = first_row + lane;
            }
        }
    }
}
