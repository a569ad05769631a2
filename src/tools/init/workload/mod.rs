//! `QUERY_HISTORY`: the filters that the table is read with, grouped by shape.

mod params;
mod scans;
mod statements;
mod terms;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use rayon::prelude::*;

pub use self::params::{Filter, Param};
use self::statements::{Read, Reading, Write};
pub use self::terms::{Role, Term, masked};
use super::declared::Declared;
use super::known::Known;
use crate::Result;
use crate::base::time::{DAY, HOUR};
use crate::expr::sql::ColumnName;
use crate::input::{Pruning, Sheet, TableName, fault};

/// The scenario has this many of the most frequent shapes of filter.
const MOST_SHAPES: usize = 20;
/// Statements that differ only in their literals are all counted, but only so many of each are parsed,
/// and only about so many in all.
const PARSED_OF_EACH: usize = 200;
const PARSED_IN_ALL: usize = 30_000;
/// The parser recurses once for each operator of a long expression.
const STACK_BYTES: usize = 256 << 20;

/// Its counts are of the whole history.
#[derive(Default)]
pub struct Workload {
    /// With whatever the queries add to its name.
    pub table: TableName,
    /// The most frequent first.
    pub shapes: Vec<Shape>,
    pub days: f64,
    pub last: i64,
    pub warehouse: Option<String>,
    /// Statements that name the table, and could not be parsed.
    pub unparsed: f64,
    /// Statements that read it in a place where reads are not looked for.
    pub unfound: f64,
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

#[derive(Default)]
pub struct Shape {
    pub count: f64,
    pub seen: Vec<Sighting>,
    /// Terms that were left out: those that cannot prune, and those that were not understood.
    pub unprunable: BTreeSet<String>,
    pub misread: BTreeSet<String>,
    /// How many of its queries had one that was not understood, and how many were top-k reads.
    pub misread_count: f64,
    pub top_k_count: f64,
    /// The pruning history knows its queries by these.
    pub hashes: BTreeSet<String>,
}

/// One query, which stands for `weight` of them.
pub struct Sighting {
    pub time: i64,
    pub weight: f64,
    pub terms: Vec<Term>,
}

/// Equal for statements that differ only in literals, comments, case and spacing; or `None` if it
/// holds none of `names`, which are in lower case. Parsing takes a hundred times as long.
fn fingerprint(sql: &str, names: &[String], kept: &mut String) -> Option<u64> {
    let mut rest = sql;
    let mut in_word = false;
    let mut in_quotes = false;
    kept.clear();

    while let Some(letter) = rest.chars().next() {
        let past = |opening: usize, closing: &str| {
            rest[opening..]
                .find(closing)
                .map_or(rest.len(), |at| opening + at + closing.len())
        };
        let length = match rest.as_bytes() {
            [b'\'', ..] if !in_quotes => string_length(rest),
            [b'-', b'-', ..] | [b'/', b'/', ..] if !in_quotes => past(2, "\n"),
            [b'/', b'*', ..] if !in_quotes => past(2, "*/"),
            [b'0'..=b'9', ..] if !in_word && !in_quotes => 1,
            _ => {
                in_quotes ^= letter == '"';
                in_word = letter.is_alphanumeric() || "_$".contains(letter);
                kept.extend((!letter.is_ascii_whitespace()).then(|| letter.to_ascii_lowercase()));
                letter.len_utf8()
            }
        };
        rest = &rest[length..];
    }

    let is_break = |letter: char| !letter.is_ascii_graphic() || letter == '"';
    names
        .iter()
        .find(|name| name.split(is_break).all(|part| kept.contains(part)))?;
    let mut hasher = DefaultHasher::new();
    hasher.write(kept.as_bytes());
    Some(hasher.finish())
}

/// Of the string literal that `sql` starts with, in bytes.
fn string_length(sql: &str) -> usize {
    let mut is_escaped = false;
    for (at, byte) in sql.bytes().enumerate().skip(1) {
        if byte == b'\'' && !is_escaped {
            return at + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    sql.len()
}

/// Rows to parse, each with how many it stands for.
fn choose(mut groups: Vec<Vec<usize>>) -> Vec<(usize, f64)> {
    groups.sort_by_key(|rows| (std::cmp::Reverse(rows.len()), rows[0]));
    let rare = groups
        .split_off(groups.len().min(PARSED_IN_ALL / 3))
        .concat();
    let all: usize = groups.iter().map(Vec::len).sum();
    let spread = |rows: &[usize], count: usize| {
        let count = count.min(rows.len());
        // A random one of each stretch, since schedules repeat.
        let pick = |at: usize| {
            let (first, end) = (at * rows.len() / count, (at + 1) * rows.len() / count);
            (
                rows[first + crate::expr::program::hash32(0, at as i64) as usize % (end - first)],
                rows.len() as f64 / count as f64,
            )
        };
        (0..count).map(pick).collect::<Vec<_>>()
    };
    let common = groups.iter().flat_map(|rows| {
        spread(
            rows,
            (rows.len() * PARSED_IN_ALL / 3 / all).clamp(1, PARSED_OF_EACH),
        )
    });
    common.chain(spread(&rare, PARSED_IN_ALL / 3)).collect()
}

/// A statement that was parsed, and that stands for `weight` of them.
struct Sampled {
    row: usize,
    weight: f64,
    reading: Reading,
}

/// Reads some of each group of statements that may name the table or one of its views.
fn sample(
    sheet: &Sheet,
    table: &TableName,
    views: &[TableName],
    known: &Known,
) -> Result<Vec<Sampled>> {
    let texts = sheet.cells("query_text")?;
    let sizes = sheet.cells("warehouse_size").ok();
    let statuses = sheet.cells("execution_status").ok();
    // A query that the result cache answered has no warehouse, and read nothing.
    let ran = |&row: &usize| {
        sizes.is_none_or(|sizes| !["", "NULL", "\\N"].contains(&&sizes[row]))
            && statuses.is_none_or(|statuses| statuses[row].eq_ignore_ascii_case("success"))
    };

    let names: Vec<String> = views
        .iter()
        .chain([table])
        .map(|name| name.last().to_ascii_lowercase())
        .collect();
    let prints = (0..sheet.rows())
        .into_par_iter()
        .filter(ran)
        .map_init(String::new, |kept, row| {
            Some((fingerprint(&texts[row], &names, kept)?, row))
        });
    let mut groups: HashMap<u64, Vec<usize>> = HashMap::new();
    for (print, row) in prints.flatten().collect::<Vec<_>>() {
        groups.entry(print).or_default().push(row);
    }

    let read = |(row, weight): (usize, f64)| Sampled {
        row,
        weight,
        reading: Reading::of(&texts[row], table, views, known),
    };
    let chosen = choose(groups.into_values().collect());
    let deep_stacks = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build();
    let deep_stacks = deep_stacks.map_err(|cause| fault(&sheet.path, cause))?;
    Ok(deep_stacks.install(|| chosen.into_par_iter().map(read).collect()))
}

/// Each read, with the weight of its statement.
fn reads(sampled: &[Sampled]) -> impl Iterator<Item = (&Read, f64)> {
    sampled
        .iter()
        .flat_map(|one| one.reading.reads.iter().map(|read| (read, one.weight)))
}

fn heaviest<T>(weights: BTreeMap<T, f64>) -> Option<T> {
    weights
        .into_iter()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(item, _)| item)
}

/// The table's name, spelled as the queries do unless the DDL spells it or some of them agree with
/// `table`, and with the schema and the database that all those that name one agree on.
fn name_in_queries(table: &TableName, has_ddl: bool, sampled: &[Sampled]) -> TableName {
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

    let mut in_queries: Vec<&TableName> = reads(sampled).map(|(read, _)| &read.table).collect();
    in_queries.retain(|spelled| spelled.last() == name.last());
    match in_queries
        .iter()
        .max_by_key(|spelled| spelled.parts().len())
    {
        Some(longest) if in_queries.iter().all(|other| other.may_be(longest)) => {
            name.completed_by(longest)
        }
        _ => name,
    }
}

/// Of columns or paths that differ only in case, the one that more queries name claims first.
fn claim_names(sampled: &[Sampled], known: &mut Known) {
    let mut weights = BTreeMap::<String, (&ColumnName, f64)>::new();
    for (read, weight) in reads(sampled) {
        for name in read.terms.iter().flat_map(|term| &term.names) {
            weights.entry(name.to_string()).or_insert((name, 0.0)).1 += weight;
        }
    }

    let mut names: Vec<(&ColumnName, f64)> = weights.into_values().collect();
    names.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (name, _) in names {
        known.spellings.claim(name);
    }
}

impl Workload {
    pub fn read(
        path: &Path,
        table: &TableName,
        declared: &Declared,
        known: &mut Known,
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
            statement
                .reading
                .reads
                .retain(|read| read.table.last() == table.last());
        }
        claim_names(&sampled, known);

        let last = times.iter().copied().max().unwrap_or(0);
        let mut workload = Self {
            table,
            days: days(&times),
            last,
            ..Self::default()
        };
        let sizes = sheet.cells("warehouse_size").ok();
        let hashes = sheet.cells(Pruning::HASH).ok();
        let mut shapes = BTreeMap::<Vec<String>, Shape>::new();
        let mut warehouses = BTreeMap::<String, f64>::new();

        for Sampled {
            row,
            weight,
            reading,
        } in sampled
        {
            workload.count(&reading, weight);
            for mut read in reading.reads {
                read.settle(known);
                let texts = read.terms.iter().map(|term| term.text.clone()).collect();
                let shape = shapes.entry(texts).or_default();
                shape
                    .hashes
                    .extend(hashes.map(|hashes| hashes[row].to_owned()));
                shape.add(read, times[row], weight);
                if let Some(sizes) = sizes {
                    *warehouses.entry(sizes[row].to_uppercase()).or_default() += weight;
                }
            }
        }

        if shapes.is_empty() && workload.unparsed + workload.unfound + workload.through_views == 0.0
        {
            let count = sheet.rows();
            let cause = format!(
                "none of its {count} queries read {} on a warehouse",
                workload.table
            );
            return Err(fault(path, cause));
        }
        workload.shapes = shapes.into_values().collect();
        workload.shapes.sort_by(|a, b| b.count.total_cmp(&a.count));
        workload.warehouse = heaviest(warehouses);
        Ok(workload)
    }

    fn count(&mut self, reading: &Reading, weight: f64) {
        let weight_if = |applies: bool| if applies { weight } else { 0.0 };
        self.unparsed += weight_if(reading.is_unparsed);
        self.unfound += weight_if(reading.has_unfound_read);
        self.through_views += weight_if(reading.reads_view);

        let Some((target, write)) = &reading.write else {
            return;
        };
        if target.last() != self.table.last() {
            return;
        }
        match write {
            Write::Copy => self.writes.copies += weight,
            Write::Insert { is_sorted } => {
                self.writes.inserts += weight;
                self.writes.sorted_inserts += weight_if(*is_sorted);
            }
            Write::Merge => self.writes.merges += weight,
            Write::Change => self.writes.changes += weight,
        }
    }

    /// Those that the scenario has.
    pub fn kept_shapes(&self) -> &[Shape] {
        &self.shapes[..self.shapes.len().min(MOST_SHAPES)]
    }

    pub fn rarer_shapes(&self) -> &[Shape] {
        &self.shapes[self.kept_shapes().len()..]
    }
}

impl Shape {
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
        self.seen.push(Sighting {
            time,
            weight,
            terms: read.terms,
        });
    }
}

/// From the start of the first hour to the end of the last, and at least one day.
pub fn days(times: &[i64]) -> f64 {
    let hours = times.iter().map(|time| time.div_euclid(HOUR));
    let span = hours
        .clone()
        .max()
        .zip(hours.min())
        .map_or(0, |(last, first)| last - first + 1);
    ((span * HOUR) as f64 / DAY as f64).max(1.0)
}
