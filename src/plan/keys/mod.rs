//! Compiles keys: the lists of SQL expressions that a table is clustered, sorted or measured by.
//!
//! Each expression is a term. A term compiles to words, which are integers that, compared in turn,
//! order rows as the term's values do.

mod doubts;

use std::collections::BTreeSet;

use super::{Context, KeyPrefix};
use crate::expr::program::{Node, stream};
use crate::expr::sql::{self, Compiler, Expr};
use crate::spec::settings::Service;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::KeyText;

const MAX_KEY_WORDS: usize = 40;
/// The functions that keep none of their argument's order.
const SCRAMBLERS: [&str; 3] = ["hash", "md5", "mod"];

/// A compiled key.
#[derive(Clone, Debug)]
pub struct Key {
    /// Its terms as SQL, joined by commas.
    pub sql: String,
    /// The folded names of the columns that it uses.
    pub columns: BTreeSet<String>,
    /// What rows are sorted by: its words, and then a shuffle of the id that breaks their ties.
    pub order: Vec<Node>,
    /// Its words, packed into as few as hold them. A partition records its least and greatest
    /// tuple.
    pub tuple: Vec<Node>,
    terms: Vec<Term>,
}

/// One of the expressions of a key.
#[derive(Clone, Debug)]
struct Term {
    sql: String,
    /// The words of its whole value.
    whole: Vec<Node>,
    /// The words of as much of the value as the clustering service sees.
    seen: Vec<Node>,
    /// How much of a string the service sees, if not all of it.
    prefix: Option<KeyPrefix>,
    /// The column whose bounds narrow when rows are sorted by this term. It is `None` if the term
    /// scrambles that column's order.
    follows: Option<String>,
}

impl Key {
    /// Whether two keys mean the same, however they are spelled, and however much of their strings
    /// a service sees.
    pub fn is(&self, other: &Self) -> bool {
        self.whole_words().eq(other.whole_words())
    }

    fn whole_words(&self) -> impl Iterator<Item = &Node> {
        self.terms.iter().flat_map(|term| &term.whole)
    }

    /// Returns the words that rows are sorted by, without the one that breaks ties.
    fn seen_words(&self) -> &[Node] {
        &self.order[..self.order.len() - 1]
    }
}

/// Whether two keys, either of which may be none, order rows alike.
pub fn is_same_key(one: Option<&Key>, other: Option<&Key>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.is(other),
        _ => one.is_none() && other.is_none(),
    }
}

impl Context<'_> {
    /// Compiles a key as a clustering `service` sees it, or with whole values if there is no
    /// service. A key that is missing or blank gives `None`.
    pub fn key(
        &mut self,
        text: Option<&Spanned<KeyText>>,
        service: Option<Service>,
    ) -> Checked<Option<Key>> {
        let Some(text) = text.filter(|text| !text.get_ref().0.trim().is_empty()) else {
            return Ok(None);
        };

        let mut terms = Vec::new();
        let mut columns = BTreeSet::new();
        for (sql, expr) in sql::parse_key(&text.get_ref().0).map_err(Problem::in_sql(text))? {
            terms.push(self.term(text, sql, &expr, service)?);
            columns.extend(expr.columns().map(str::to_owned));
        }

        let words: Vec<Node> = terms.iter().flat_map(|term| term.seen.clone()).collect();
        if words.len() > MAX_KEY_WORDS {
            return Err(
                Problem::at(text, format!("a key is limited to {MAX_KEY_WORDS} words"))
                    .help("a term takes one, a UUID five, and NULLs one more"),
            );
        }
        let tuple = self.program.pack(&words);

        // SQL promises nothing about ties. In id order they would prune by time of arrival for
        // free.
        let mut order = words;
        order.push(self.program.shuffle(stream(self.seed, "ties"), self.id));

        let term_texts: Vec<&str> = terms.iter().map(|term| term.sql.as_str()).collect();
        Ok(Some(Key {
            sql: term_texts.join(", "),
            columns,
            order,
            tuple,
            terms,
        }))
    }

    /// Compiles `expr`, which is the term that is spelled `sql` in the key `text`.
    fn term(
        &mut self,
        text: &Spanned<KeyText>,
        sql: String,
        expr: &Expr,
        service: Option<Service>,
    ) -> Checked<Term> {
        let mut compiler = Compiler::new(self.program, &self.scope, None);
        let whole = compiler.compile(expr).map_err(Problem::in_sql(text))?;
        if expr.is_fixed() {
            return Err(Problem::at(text, "each term of a key must use a column")
                .help("a column's name takes no single quotes"));
        }

        let prefix = service.and_then(|service| self.rules.key_prefix(service));
        let seen = match prefix {
            Some(prefix) => compiler
                .order_by_bytes(&whole, prefix.bytes)
                .map_err(Problem::in_sql(text))?,
            None => whole.clone(),
        };

        Ok(Term {
            sql,
            whole: compiler.sort_words(&whole),
            seen: compiler.sort_words(&seen),
            prefix,
            follows: followed_column(expr),
        })
    }
}

/// Returns the first column in a term, unless the term calls a function that scrambles its order.
fn followed_column(term: &Expr) -> Option<String> {
    let scrambles =
        |part: &Expr| matches!(part, Expr::Call(name, _) if SCRAMBLERS.contains(&name.as_str()));
    if term.parts().any(scrambles) {
        return None;
    }
    term.columns().next().map(str::to_owned)
}
