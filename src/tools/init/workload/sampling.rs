//! Chooses which statements of a query history to parse, and parses them.
//!
//! A history can hold millions of statements, most of which differ only in their literals. Those
//! are put in groups by a cheap fingerprint. All are counted, but only a few of each are parsed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

use rayon::prelude::*;

use super::statements::Reading;
use crate::Result;
use crate::expr::program::hash32;
use crate::input::{Sheet, TableName, fault};
use crate::tools::init::known::KnownColumns;
use crate::tools::init::literals::Weighted;

/// The most statements that are parsed of any one group.
const PARSED_OF_EACH: usize = 200;
/// About the most that are parsed in all. A third is for one statement of each of the largest
/// groups, a third for more of those by their size, and a third for the remaining groups.
const PARSED_IN_ALL: usize = 30_000;
const PARSED_THIRD: usize = PARSED_IN_ALL / 3;
/// The parser recurses once for each operator of a long expression.
const STACK_BYTES: usize = 256 << 20;
/// The ways in which an export writes NULL.
const NULL_CELLS: [&str; 3] = ["", "NULL", "\\N"];

/// A statement that was parsed.
pub struct SampledStatement {
    /// Its row in the history.
    pub row: usize,
    /// How many statements it stands for.
    pub weight: f64,
    pub reading: Reading,
}

/// Parses some of each group of statements that may name the table or one of its views.
pub fn sample(
    history: &Sheet,
    table: &TableName,
    views: &[TableName],
    known: &KnownColumns,
) -> Result<Vec<SampledStatement>> {
    let relations = views.iter().chain([table]);
    let names: Vec<String> = relations
        .map(|name| name.last().to_ascii_lowercase())
        .collect();
    let chosen = choose(group_rows(history, &names)?);

    let texts = history.cells("query_text")?;
    let parse = |row: Weighted<usize>| SampledStatement {
        row: row.value,
        weight: row.weight,
        reading: Reading::of(&texts[row.value], table, views, known),
    };
    let deep_stacks = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build()
        .map_err(|cause| fault(&history.path, cause))?;
    Ok(deep_stacks.install(|| chosen.into_par_iter().map(parse).collect()))
}

/// The rows of the statements that ran and hold one of `names`, in groups by their fingerprints.
fn group_rows(history: &Sheet, names: &[String]) -> Result<Vec<Vec<usize>>> {
    let texts = history.cells("query_text")?;
    let sizes = history.cells("warehouse_size").ok();
    let statuses = history.cells("execution_status").ok();
    let ran = |&row: &usize| {
        // A query that the result cache answered has no warehouse, and read nothing.
        let has_warehouse = sizes.is_none_or(|sizes| !NULL_CELLS.contains(&&sizes[row]));
        has_warehouse
            && statuses.is_none_or(|statuses| statuses[row].eq_ignore_ascii_case("success"))
    };

    let fingerprinted: Vec<(u64, usize)> = (0..history.rows())
        .into_par_iter()
        .filter(ran)
        .map_init(String::new, |skeleton, row| {
            write_skeleton(&texts[row], skeleton);
            Some((fingerprint(skeleton, names)?, row))
        })
        .flatten()
        .collect();

    let mut groups: HashMap<u64, Vec<usize>> = HashMap::new();
    for (fingerprint, row) in fingerprinted {
        groups.entry(fingerprint).or_default().push(row);
    }
    Ok(groups.into_values().collect())
}

/// Overwrites `skeleton` with a statement in lower case, less its literals, comments and spaces.
/// Parsing it would take a hundred times as long.
fn write_skeleton(sql: &str, skeleton: &mut String) {
    let mut rest = sql;
    let mut in_word = false;
    let mut in_quotes = false;
    skeleton.clear();

    while let Some(letter) = rest.chars().next() {
        let length = match rest.as_bytes() {
            [b'\'', ..] if !in_quotes => string_length(rest),
            [b'-', b'-', ..] | [b'/', b'/', ..] if !in_quotes => comment_length(rest, "\n"),
            [b'/', b'*', ..] if !in_quotes => comment_length(rest, "*/"),
            [b'0'..=b'9', ..] if !in_word && !in_quotes => 1,
            _ => {
                in_quotes ^= letter == '"';
                in_word = letter.is_alphanumeric() || "_$".contains(letter);
                if !letter.is_ascii_whitespace() {
                    skeleton.push(letter.to_ascii_lowercase());
                }
                letter.len_utf8()
            }
        };
        rest = &rest[length..];
    }
}

/// The length in bytes of the string literal that `sql` starts with.
fn string_length(sql: &str) -> usize {
    let mut is_escaped = false;
    for (index, byte) in sql.bytes().enumerate().skip(1) {
        if byte == b'\'' && !is_escaped {
            return index + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    sql.len()
}

/// The length in bytes of the comment that `sql` starts with, which ends with `closing`.
fn comment_length(sql: &str, closing: &str) -> usize {
    const OPENING_LENGTH: usize = 2;
    match sql[OPENING_LENGTH..].find(closing) {
        Some(inside) => OPENING_LENGTH + inside + closing.len(),
        None => sql.len(),
    }
}

/// The hash of a statement's skeleton, or `None` if that holds none of the lower-case `names`.
fn fingerprint(skeleton: &str, names: &[String]) -> Option<u64> {
    // A skeleton may write a name's spaces, quotes and other letters differently, so only the parts
    // between those are looked for.
    let is_break = |letter: char| !letter.is_ascii_graphic() || letter == '"';
    let is_held = |name: &String| name.split(is_break).all(|part| skeleton.contains(part));
    if !names.iter().any(is_held) {
        return None;
    }

    let mut hasher = DefaultHasher::new();
    hasher.write(skeleton.as_bytes());
    Some(hasher.finish())
}

/// Chooses the rows to parse, each with how many it stands for.
fn choose(mut groups: Vec<Vec<usize>>) -> Vec<Weighted<usize>> {
    groups.sort_by_key(|rows| (Reverse(rows.len()), rows[0]));
    let rare_rows = groups.split_off(groups.len().min(PARSED_THIRD)).concat();
    let common_rows: usize = groups.iter().map(Vec::len).sum();

    let mut chosen = Vec::new();
    for rows in &groups {
        let by_size = rows.len() * PARSED_THIRD / common_rows;
        chosen.extend(pick_evenly(rows, by_size.clamp(1, PARSED_OF_EACH)));
    }
    chosen.extend(pick_evenly(&rare_rows, PARSED_THIRD));
    chosen
}

/// Cuts `rows` into at most so many equal stretches, and picks a row of each. That row is a random
/// one, since schedules repeat.
fn pick_evenly(rows: &[usize], most: usize) -> impl Iterator<Item = Weighted<usize>> {
    let count = most.min(rows.len());
    (0..count).map(move |stretch| {
        let start = stretch * rows.len() / count;
        let end = (stretch + 1) * rows.len() / count;
        let offset = hash32(0, stretch as i64) as usize % (end - start);
        Weighted {
            value: rows[start + offset],
            weight: rows.len() as f64 / count as f64,
        }
    })
}
