//! `QUERY_HISTORY`: the filters that the table is read with, grouped by shape.

mod params;
mod scans;
mod terms;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use rayon::prelude::*;
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::parser::Parser;

pub use self::params::Filter;
pub use self::terms::{Role, Term};
use super::known::Known;
use crate::Result;
use crate::base::time::{DAY, HOUR};
use crate::input::{Pruning, Sheet, TableName, fault};

/// Statements that differ only in their literals are all counted, but only so many of each are parsed,
/// and only about so many in all.
const PARSED_OF_EACH: usize = 200;
const PARSED_IN_ALL: usize = 30_000;
/// A longer statement is passed over, as its tree could be too deep to drop.
const LONGEST: usize = 100_000;

pub struct Workload {
    /// The most frequent first.
    pub shapes: Vec<Shape>,
    pub days: f64,
    pub last: i64,
    pub warehouse: Option<String>,
    /// Statements that name the table, and could not be parsed.
    pub unread: f64,
}

#[derive(Default)]
pub struct Shape {
    pub count: f64,
    pub seen: Vec<Sighting>,
    pub unprunable: BTreeSet<String>,
    /// The pruning history knows its queries by these.
    pub hashes: BTreeSet<String>,
}

/// One query, which stands for `weight` of them.
pub struct Sighting {
    pub time: i64,
    pub weight: f64,
    pub terms: Vec<Term>,
}

/// Equal for statements that differ only in literals, comments, case and spacing; or `None` if it does not
/// hold `name`. Parsing takes a hundred times as long.
fn fingerprint(sql: &str, name: &str, kept: &mut String) -> Option<u64> {
    let (mut rest, mut in_word) = (sql, false);
    kept.clear();
    while let Some(letter) = rest.chars().next() {
        let past = |opening: usize, closing: &str| {
            rest[opening..]
                .find(closing)
                .map_or(rest.len(), |at| opening + at + closing.len())
        };
        let length = match rest.as_bytes() {
            [b'\'', ..] => past(1, "'"),
            [b'-', b'-', ..] | [b'/', b'/', ..] => past(2, "\n"),
            [b'/', b'*', ..] => past(2, "*/"),
            [b'0'..=b'9', ..] if !in_word => 1,
            _ => {
                in_word = letter.is_alphanumeric() || letter == '_';
                kept.extend((!letter.is_ascii_whitespace()).then(|| letter.to_ascii_lowercase()));
                letter.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(kept.as_bytes());
    name.split(|letter: char| !letter.is_ascii_graphic())
        .all(|part| kept.contains(part))
        .then(|| hasher.finish())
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

impl Workload {
    pub fn read(path: &Path, table: &TableName, known: &Known) -> Result<Self> {
        let optional = ["warehouse_size", "execution_status", Pruning::HASH];
        let sheet = Sheet::read(
            path,
            &[&["query_text", "start_time"][..], &optional].concat(),
        )?;
        let (texts, times) = (sheet.cells("query_text")?, sheet.times("start_time")?);
        let [sizes, statuses, hashes] = optional.map(|name| sheet.cells(name).ok());
        // A query that the result cache answered has no warehouse, and read nothing.
        let ran = |&row: &usize| {
            sizes.is_none_or(|sizes| !["", "NULL", "\\N"].contains(&&sizes[row]))
                && statuses.is_none_or(|statuses| statuses[row].eq_ignore_ascii_case("success"))
        };
        let prints = (0..sheet.rows()).into_par_iter().filter(ran);
        let prints = prints.map_init(String::new, |kept, row| {
            Some((fingerprint(&texts[row], table.last(), kept)?, row))
        });
        let mut groups: HashMap<u64, Vec<usize>> = HashMap::new();
        for (print, row) in prints.flatten().collect::<Vec<_>>() {
            groups.entry(print).or_default().push(row);
        }

        let filters = |&(row, _): &(usize, f64)| {
            let text = Some(&texts[row]).filter(|text| text.len() <= LONGEST)?;
            let statements = Parser::parse_sql(&SnowflakeDialect, text).ok()?;
            let read = |scan: &scans::Scan| {
                scan.iter()
                    .filter_map(|condition| terms::read(condition, known))
                    .collect()
            };
            Some(
                scans::scans(&statements, table)
                    .iter()
                    .map(read)
                    .collect::<Vec<Vec<Term>>>(),
            )
        };
        let chosen = choose(groups.into_values().collect());
        let deep_stacks = rayon::ThreadPoolBuilder::new()
            .stack_size(256 << 20)
            .build()
            .map_err(|cause| fault(path, cause))?;
        let parsed: Vec<_> = deep_stacks.install(|| chosen.par_iter().map(filters).collect());
        let (mut shapes, mut warehouses) = (
            BTreeMap::<Vec<String>, Shape>::new(),
            BTreeMap::<String, f64>::new(),
        );
        let mut unread = 0.0;
        for (&(row, weight), scans) in chosen.iter().zip(parsed) {
            unread += if scans.is_none() { weight } else { 0.0 };
            for mut terms in scans.into_iter().flatten() {
                let unprunable: Vec<String> = terms
                    .iter_mut()
                    .flat_map(|term| term.unprunable.drain(..))
                    .collect();
                terms.retain(|term| !term.text.is_empty());
                terms.sort_by(|a, b| order(a).cmp(&order(b)));
                let shape = shapes
                    .entry(terms.iter().map(|term| term.text.clone()).collect())
                    .or_default();
                shape.count += weight;
                shape.unprunable.extend(unprunable);
                shape
                    .hashes
                    .extend(hashes.map(|hashes| hashes[row].to_owned()));
                shape.seen.push(Sighting {
                    time: times[row],
                    weight,
                    terms,
                });
                sizes.iter().for_each(|sizes| {
                    *warehouses.entry(sizes[row].to_uppercase()).or_default() += weight
                });
            }
        }
        if shapes.is_empty() {
            let unread = if unread > 0.0 {
                format!(", and {unread:.0} that name it could not be parsed")
            } else {
                String::new()
            };
            return Err(fault(
                path,
                format!(
                    "none of its {} queries read {table} on a warehouse{unread}",
                    sheet.rows()
                ),
            ));
        }
        let mut shapes: Vec<Shape> = shapes.into_values().collect();
        shapes.sort_by(|a, b| b.count.total_cmp(&a.count));
        let warehouse = warehouses
            .into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(size, _)| size);
        Ok(Self {
            shapes,
            days: days(&times),
            last: times.iter().copied().max().unwrap_or(0),
            warehouse,
            unread,
        })
    }
}

/// By subject, and a lower bound before an upper one.
fn order(term: &Term) -> (Option<&String>, bool, &String) {
    (
        term.columns.first().map(|(name, _)| name),
        term.text.contains('<'),
        &term.text,
    )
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
