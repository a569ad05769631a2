//! What one statement of the history does with the table.

use sqlparser::ast::{Query, SetExpr, Statement};
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::scans::{Scan, scans};
use super::terms::{self, Term};
use crate::input::TableName;
use crate::tools::init::known::Known;
use crate::tools::init::tokens::{
    is_word, relations, starts_with, table_at_start, tokenize, visible,
};

/// A longer statement is not parsed, as its tree could be too deep to drop.
const LONGEST: usize = 100_000;

#[derive(Default)]
pub struct Reading {
    pub reads: Vec<Read>,
    /// With the table's name as the statement spells it.
    pub write: Option<(TableName, Write)>,
    /// Whether it seems to read the table, and could not be parsed.
    pub is_unparsed: bool,
    /// Whether it reads the table in more places than were found.
    pub has_unfound_read: bool,
    pub reads_view: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Write {
    Copy,
    Insert {
        is_sorted: bool,
    },
    Merge,
    /// An update or a delete.
    Change,
}

/// One scan of the table, with its filter.
pub struct Read {
    pub table: TableName,
    pub terms: Vec<Term>,
    pub is_top_k: bool,
    /// What was left out of the terms: what cannot prune, and what was not understood.
    pub unprunable: Vec<String>,
    pub misread: Vec<String>,
}

impl Reading {
    pub fn of(sql: &str, table: &TableName, views: &[TableName], known: &Known) -> Self {
        // The history cuts a long statement short, perhaps inside a string.
        let closed = |quote: &str| tokenize(&format!("{sql}{quote}")).ok();
        let whole = closed("");
        let mended = || ["'", "\"", "$$", "*/"].into_iter().find_map(closed);
        let Some(tokens) = whole
            .as_deref()
            .map(visible)
            .or_else(|| Some(visible(&mended()?)))
        else {
            return Self {
                is_unparsed: true,
                ..Self::default()
            };
        };
        if defines_view(&tokens) {
            return Self::default();
        }

        let mut reading = Self::default();
        let mut read_from = &tokens[..];
        if let Some((target, write, length)) = write_at_start(&tokens) {
            read_from = &tokens[length..];
            reading.write = target.resembles(table).then_some((target, write));
        }
        let relations = relations(read_from);
        let mentions = relations
            .iter()
            .filter(|name| name.resembles(table))
            .count();
        reading.reads_view = relations
            .iter()
            .any(|name| views.iter().any(|view| view.may_be(name)));

        // These tokens keep their escapes, so each part of the statement prints as it was written.
        let parse = |tokens| {
            Parser::new(&SnowflakeDialect)
                .with_tokens(tokens)
                .parse_statements()
        };
        let parsed = whole.filter(|_| sql.len() <= LONGEST).map(parse);
        let Some(Ok(statements)) = parsed else {
            reading.is_unparsed = mentions > 0;
            return reading;
        };
        if let Some((_, Write::Insert { is_sorted })) = &mut reading.write
            && let [Statement::Insert(insert), ..] = &statements[..]
        {
            *is_sorted = insert.source.as_deref().is_some_and(has_order);
        }

        let found = scans(&statements, table);
        reading.has_unfound_read =
            mentions > found.mentions || (found.reaches_table && found.scans.is_empty());
        reading.reads = found
            .scans
            .into_iter()
            .map(|scan| Read::of(scan, known))
            .collect();
        reading
    }
}

/// A view is read when it is queried, and not when it is created.
fn defines_view(tokens: &[Token]) -> bool {
    let mut opening = tokens.iter().take_while(|token| !is_word(token, "as"));
    starts_with(tokens, &["create"]) && opening.any(|token| is_word(token, "view"))
}

/// The table that these tokens write, how they do, and how many of them say so.
fn write_at_start(tokens: &[Token]) -> Option<(TableName, Write, usize)> {
    let openings: [(&[&str], Write); 5] = [
        (&["copy", "into"], Write::Copy),
        (&["insert", "into"], Write::Insert { is_sorted: false }),
        (&["merge", "into"], Write::Merge),
        (&["update"], Write::Change),
        (&["delete", "from"], Write::Change),
    ];
    let (words, write) = openings
        .into_iter()
        .find(|(words, _)| starts_with(tokens, words))?;
    let (target, length) = table_at_start(&tokens[words.len()..])?;
    Some((target, write, words.len() + length))
}

fn has_order(query: &Query) -> bool {
    query.order_by.is_some() || matches!(&*query.body, SetExpr::Query(inner) if has_order(inner))
}

impl Read {
    fn of(scan: Scan, known: &Known) -> Self {
        let mut read = Self {
            table: scan.table,
            terms: Vec::new(),
            is_top_k: scan.is_top_k,
            unprunable: Vec::new(),
            misread: Vec::new(),
        };

        let mut filters_others = false;
        for condition in &scan.conditions {
            let Some(mut term) = terms::read(condition, known) else {
                filters_others |= condition.is_joined;
                continue;
            };
            read.unprunable.append(&mut term.unprunable);
            read.misread.append(&mut term.misread);
            if !term.text.is_empty() {
                read.terms.push(term);
            }
        }

        if scan.has_hidden_filter || (scan.is_left_joined && filters_others) {
            read.misread
                .push("a join, or a filter outside a subquery".into());
        }
        read
    }

    /// Drops the terms on a column that another holds the name of, and puts the rest in order.
    pub fn settle(&mut self, known: &Known) {
        for term in std::mem::take(&mut self.terms) {
            let clash = term
                .names
                .iter()
                .find_map(|name| Some((name, known.spellings.rival_of(name)?)));
            if let Some((name, rival)) = clash {
                self.misread.push(format!(
                    "a filter on {name}, which differs from {rival} only in case"
                ));
            } else {
                self.terms.push(term);
            }
        }
        self.terms.sort_by(|a, b| order(a).cmp(&order(b)));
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
