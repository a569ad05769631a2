//! What one statement of the history does with the table.

use sqlparser::ast::{Query, SetExpr, Statement};
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::scans::{Scan, scans};
use super::terms::{self, Term};
use crate::input::TableName;
use crate::tools::init::known::KnownColumns;
use crate::tools::init::tokens::{
    is_word, relations, starts_with, table_at_start, tokenize, visible,
};

/// A longer statement is not parsed, as its tree could be too deep to drop.
const LONGEST_PARSED: usize = 100_000;

/// How one statement reads and writes the table.
#[derive(Default)]
pub struct Reading {
    pub reads: Vec<Read>,
    /// How it writes the table, if it does.
    pub write: Option<WriteOpening>,
    /// Whether it seems to read the table, and could not be parsed.
    pub is_unparsed: bool,
    /// Whether it reads the table in more places than were found.
    pub has_unfound_read: bool,
    /// Whether it reads a view of the table.
    pub reads_view: bool,
}

/// The first words of a statement that writes a table, as in `insert into sales.orders`.
pub struct WriteOpening {
    /// The table's name as the statement spells it.
    pub target: TableName,
    pub kind: Write,
    /// How many tokens those words take.
    length: usize,
}

/// The kinds of statement that write a table.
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
    /// Whether it keeps only the first few rows in some order.
    pub is_top_k: bool,
    /// The tests that were left out of the terms because they cannot prune.
    pub unprunable: Vec<String>,
    /// What was left out because it was not understood.
    pub misread: Vec<String>,
}

impl Reading {
    /// Reads a statement. What cannot be parsed is still searched for the names of the table and
    /// its `views`.
    pub fn of(sql: &str, table: &TableName, views: &[TableName], known: &KnownColumns) -> Self {
        let whole = tokenize(sql).ok();
        let tokens = whole.as_deref().map(visible);
        let Some(tokens) = tokens.or_else(|| visible_if_closed(sql)) else {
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
        if let Some(opening) = write_at_start(&tokens) {
            read_from = &tokens[opening.length..];
            if opening.target.resembles(table) {
                reading.write = Some(opening);
            }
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
        let parsed = whole.filter(|_| sql.len() <= LONGEST_PARSED).map(parse);
        let Some(Ok(statements)) = parsed else {
            reading.is_unparsed = mentions > 0;
            return reading;
        };
        if let Some(opening) = &mut reading.write
            && let Write::Insert { is_sorted } = &mut opening.kind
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

/// The visible tokens of a statement that the history cut short inside a string or a comment.
fn visible_if_closed(sql: &str) -> Option<Vec<Token>> {
    let closed = |closing: &str| tokenize(&format!("{sql}{closing}")).ok();
    let tokens = ["'", "\"", "$$", "*/"].into_iter().find_map(closed)?;
    Some(visible(&tokens))
}

/// Whether these visible tokens create a view, which reads nothing until it is queried.
fn defines_view(tokens: &[Token]) -> bool {
    let mut opening = tokens.iter().take_while(|token| !is_word(token, "as"));
    starts_with(tokens, &["create"]) && opening.any(|token| is_word(token, "view"))
}

/// The opening of these visible tokens, if they write a table.
fn write_at_start(tokens: &[Token]) -> Option<WriteOpening> {
    let openings: [(&[&str], Write); 5] = [
        (&["copy", "into"], Write::Copy),
        (&["insert", "into"], Write::Insert { is_sorted: false }),
        (&["merge", "into"], Write::Merge),
        (&["update"], Write::Change),
        (&["delete", "from"], Write::Change),
    ];
    let (words, kind) = openings
        .into_iter()
        .find(|(words, _)| starts_with(tokens, words))?;
    let (target, length) = table_at_start(&tokens[words.len()..])?;
    Some(WriteOpening {
        target,
        kind,
        length: words.len() + length,
    })
}

/// Whether a query has an ORDER BY, inside any brackets around it.
fn has_order(query: &Query) -> bool {
    query.order_by.is_some() || matches!(&*query.body, SetExpr::Query(inner) if has_order(inner))
}

impl Read {
    /// Reads each condition of a scan as a term.
    fn of(scan: Scan, known: &KnownColumns) -> Self {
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
    pub fn settle(&mut self, known: &KnownColumns) {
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
        self.terms.sort_by(|a, b| sort_key(a).cmp(&sort_key(b)));
    }
}

/// Terms sort by their first column, and a lower bound comes before an upper one.
fn sort_key(term: &Term) -> (Option<&String>, bool, &String) {
    (
        term.columns.first().map(|column| &column.name),
        term.text.contains('<'),
        &term.text,
    )
}
