//! Reads `QUERY_HISTORY` for the filters that the table is read with.
//!
//! Filters that differ only in their literals have one *shape*, and each shape becomes one query of
//! the draft. [`sampling`] picks the statements to parse, [`statements`] and [`scans`] find where
//! each reads the table, [`terms`] takes the literals out, and [`params`] puts draws in their
//! place.

mod params;
mod sampling;
mod scans;
mod statements;
mod terms;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use self::params::Filter;
use self::sampling::{SampledStatement, sample};
use self::statements::{Read, Reading, Write};
pub use self::terms::{Literal, Role, Term};
pub use self::words::masked;
use super::declared::Declared;
use super::known::KnownColumns;
use super::literals::Weighted;
use crate::Result;
use crate::base::time::{DAY, HOUR};
use crate::expr::sql::ColumnName;
use crate::input::{Pruning, Sheet, TableName, fault};

/// The scenario has this many of the most frequent shapes of filter.
const MOST_SHAPES: usize = 20;

/// What a query history shows of one table. Its counts are of the whole history.
#[derive(Default)]
pub struct Workload {
    /// The table's name, with whatever the queries add to it.
    pub table: TableName,
    /// The shapes of filter that it is read with, the most frequent first.
    pub shapes: Vec<Shape>,
    /// How long the history is.
    pub days: f64,
    /// The instant at which its last statement started.
    pub last: i64,
    /// The size of warehouse that most of the reads ran on.
    pub warehouse: Option<String>,
    /// How many statements name the table, and could not be parsed.
    pub unparsed: f64,
    /// How many read it in a place where reads are not looked for.
    pub unfound: f64,
    /// How many read it through a view.
    pub through_views: f64,
    pub writes: Writes,
}

/// How many statements of each kind wrote the table.
#[derive(Default)]
pub struct Writes {
    pub copies: f64,
    pub inserts: f64,
    /// Those of the inserts that have an ORDER BY.
    pub sorted_inserts: f64,
    pub merges: f64,
    /// Updates and deletes.
    pub changes: f64,
}

/// The reads of the table whose filters differ only in their literals.
#[derive(Default)]
pub struct Shape {
    /// How many such reads the history has.
    pub count: f64,
    /// Those of them that were parsed. There is at least one.
    pub queries: Vec<SampledQuery>,
    /// The tests that were left out because they cannot prune.
    pub unprunable: BTreeSet<String>,
    /// The tests that were left out because they were not understood.
    pub misread: BTreeSet<String>,
    /// How many of its reads had a test that was not understood.
    pub misread_count: f64,
    /// How many of its reads keep only the first few rows in some order.
    pub top_k_count: f64,
    /// The hashes by which the pruning history knows its queries.
    pub hashes: BTreeSet<String>,
}

/// One read of the table that was parsed, and that stands for `weight` of them.
pub struct SampledQuery {
    /// The instant at which it started.
    pub time: i64,
    pub weight: f64,
    pub terms: Vec<Term>,
}

/// Each read of the table, with the weight of its statement.
fn reads(sampled: &[SampledStatement]) -> impl Iterator<Item = (&Read, f64)> {
    sampled.iter().flat_map(|statement| {
        let reads = statement.reading.reads.iter();
        reads.map(|read| (read, statement.weight))
    })
}

/// The item with the greatest weight, and of several such the last.
fn heaviest<T>(weights: BTreeMap<T, f64>) -> Option<T> {
    weights
        .into_iter()
        .max_by(|(_, a), (_, b)| a.total_cmp(b))
        .map(|(item, _)| item)
}

/// The table's name, spelled as the queries do unless the DDL spells it or some of them agree with
/// `table`, and with the schema and the database that all those that name one agree on.
fn name_in_queries(table: &TableName, has_ddl: bool, sampled: &[SampledStatement]) -> TableName {
    let mut name = table.clone();
    if !has_ddl && !reads(sampled).any(|(read, _)| read.table.last() == table.last()) {
        let mut weights = BTreeMap::<String, f64>::new();
        for (read, weight) in reads(sampled) {
            let last = TableName::of(read.table.parts().last().cloned());
            *weights.entry(last.to_string()).or_default() += weight;
        }
        if let Some(spelled) = heaviest(weights) {
            name = TableName::new([spelled.as_str()]).completed_by(table);
        }
    }

    let in_queries: Vec<&TableName> = reads(sampled)
        .map(|(read, _)| &read.table)
        .filter(|spelled| spelled.last() == name.last())
        .collect();
    let fullest = in_queries
        .iter()
        .max_by_key(|spelled| spelled.parts().len());
    if let Some(fullest) = fullest
        && in_queries.iter().all(|other| other.may_be(fullest))
    {
        name = name.completed_by(fullest);
    }
    name
}

/// Claims a spelling for each column or path that the queries name. Of two that differ only in
/// case, the one that more queries name wins.
fn claim_names(sampled: &[SampledStatement], known: &mut KnownColumns) {
    let mut by_spelling = BTreeMap::<String, Weighted<&ColumnName>>::new();
    for (read, weight) in reads(sampled) {
        for name in read.terms.iter().flat_map(|term| &term.names) {
            let unseen = Weighted {
                value: name,
                weight: 0.0,
            };
            by_spelling.entry(name.to_string()).or_insert(unseen).weight += weight;
        }
    }

    let mut names: Vec<Weighted<&ColumnName>> = by_spelling.into_values().collect();
    names.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    for name in names {
        known.spellings.claim(name.value);
    }
}

/// The size of warehouse that most reads of the table ran on, if the history says.
fn usual_warehouse(history: &Sheet, sampled: &[SampledStatement]) -> Option<String> {
    let sizes = history.cells("warehouse_size").ok()?;
    let mut weights = BTreeMap::<String, f64>::new();
    for statement in sampled {
        for _ in &statement.reading.reads {
            let size = sizes[statement.row].to_uppercase();
            *weights.entry(size).or_default() += statement.weight;
        }
    }
    heaviest(weights)
}

/// Groups the statements' reads by shape, the most frequent first. `times` has the start of each
/// row of the history.
fn group_by_shape(
    sampled: Vec<SampledStatement>,
    history: &Sheet,
    times: &[i64],
    known: &KnownColumns,
) -> Vec<Shape> {
    let hashes = history.cells(Pruning::HASH).ok();
    let mut by_texts = BTreeMap::<Vec<String>, Shape>::new();
    for statement in sampled {
        for mut read in statement.reading.reads {
            read.settle(known);
            let texts = read.terms.iter().map(|term| term.text.clone()).collect();
            let shape = by_texts.entry(texts).or_default();
            shape.add(read, times[statement.row], statement.weight);
            if let Some(hashes) = hashes {
                shape.hashes.insert(hashes[statement.row].to_owned());
            }
        }
    }

    let mut shapes: Vec<Shape> = by_texts.into_values().collect();
    shapes.sort_by(|a, b| b.count.total_cmp(&a.count));
    shapes
}

impl Writes {
    /// How many statements added rows.
    pub fn loads(&self) -> f64 {
        self.copies + self.inserts + self.merges
    }
}

impl Workload {
    /// Reads a CSV export of the history, and adds the queries' spellings of columns to `known`.
    pub fn read(
        path: &Path,
        table: &TableName,
        declared: &Declared,
        known: &mut KnownColumns,
    ) -> Result<Self> {
        let columns = [
            "query_text",
            "start_time",
            "warehouse_size",
            "execution_status",
            Pruning::HASH,
        ];
        let sheet = Sheet::read(path, &columns)?;
        let mut sampled = sample(&sheet, table, &declared.views, known)?;
        let times = sheet.times("start_time")?;

        let table = name_in_queries(table, declared.has_ddl, &sampled);
        for statement in &mut sampled {
            let reads = &mut statement.reading.reads;
            reads.retain(|read| read.table.last() == table.last());
        }
        claim_names(&sampled, known);

        let mut workload = Self {
            table,
            days: days_spanned(&times),
            last: times.iter().copied().max().unwrap_or(0),
            ..Self::default()
        };
        for statement in &sampled {
            workload.count(&statement.reading, statement.weight);
        }
        workload.warehouse = usual_warehouse(&sheet, &sampled);
        workload.shapes = group_by_shape(sampled, &sheet, &times, known);

        let not_followed = workload.unparsed + workload.unfound + workload.through_views;
        if workload.shapes.is_empty() && not_followed == 0.0 {
            let count = sheet.rows();
            let table = &workload.table;
            let cause = format!("none of its {count} queries read {table} on a warehouse");
            return Err(fault(path, cause));
        }
        Ok(workload)
    }

    /// Counts a statement, `weight` times over, among the writes and the reads that were not
    /// followed.
    fn count(&mut self, reading: &Reading, weight: f64) {
        if reading.is_unparsed {
            self.unparsed += weight;
        }
        if reading.has_unfound_read {
            self.unfound += weight;
        }
        if reading.reads_view {
            self.through_views += weight;
        }

        let Some(write) = &reading.write else {
            return;
        };
        if write.target.last() != self.table.last() {
            return;
        }
        match write.kind {
            Write::Copy => self.writes.copies += weight,
            Write::Insert { is_sorted } => {
                self.writes.inserts += weight;
                if is_sorted {
                    self.writes.sorted_inserts += weight;
                }
            }
            Write::Merge => self.writes.merges += weight,
            Write::Change => self.writes.changes += weight,
        }
    }

    /// The most frequent shapes, which become the scenario's queries.
    pub fn kept_shapes(&self) -> &[Shape] {
        &self.shapes[..self.shapes.len().min(MOST_SHAPES)]
    }

    /// The shapes that the scenario leaves out.
    pub fn rarer_shapes(&self) -> &[Shape] {
        &self.shapes[self.kept_shapes().len()..]
    }
}

impl Shape {
    /// The terms of its first query. Those of the others differ only in their literals.
    pub fn terms(&self) -> &[Term] {
        &self.queries[0].terms
    }

    /// Adds a read that started at `time`, and stands for `weight` of them.
    fn add(&mut self, read: Read, time: i64, weight: f64) {
        self.count += weight;
        if !read.misread.is_empty() {
            self.misread_count += weight;
        }
        if read.is_top_k {
            self.top_k_count += weight;
        }
        self.unprunable.extend(read.unprunable);
        self.misread.extend(read.misread);
        self.queries.push(SampledQuery {
            time,
            weight,
            terms: read.terms,
        });
    }
}

/// The days from the start of the first time's hour to the end of the last's, and at least one.
pub fn days_spanned(times: &[i64]) -> f64 {
    let (Some(first), Some(last)) = (times.iter().min(), times.iter().max()) else {
        return 1.0;
    };
    let hours = last.div_euclid(HOUR) - first.div_euclid(HOUR) + 1;
    ((hours * HOUR) as f64 / DAY as f64).max(1.0)
}
