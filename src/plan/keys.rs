//! Compiles keys, and says when one is unlikely to do what was meant.

use std::collections::{BTreeSet, HashMap};

use super::{Context, Plan};
use crate::expr::program::lanes::{BATCH, Input, Routine};
use crate::expr::program::{Binary, Node, hash64, stream};
use crate::expr::sql::{self, Compiler};
use crate::spec::settings::Service;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::KeyText;

/// The Classic service sees this much of each string.
const CLASSIC_BYTES: usize = 5;
const MAX_KEY_WORDS: usize = 40;
/// Functions that keep none of their argument's order.
const SCRAMBLERS: [&str; 3] = ["hash", "md5", "mod"];

#[derive(Clone, Debug)]
pub struct Key {
    /// Its terms, as SQL.
    pub sql: String,
    pub columns: BTreeSet<String>,
    /// What rows are sorted by: its words, and then a shuffle of the id that breaks their ties.
    pub order: Vec<Node>,
    /// The same words, packed, for a partition's least and greatest tuple.
    pub tuple: Vec<Node>,
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
struct Term {
    sql: String,
    /// Its words, whole and as the service sees them.
    whole: Vec<Node>,
    seen: Vec<Node>,
    /// The column whose bounds it narrows, if it keeps some of that column's order.
    follows: Option<String>,
}

impl Key {
    /// Whether two keys mean the same, however they are spelled or cut.
    pub fn is(&self, other: &Self) -> bool {
        let words = |key: &Self| {
            key.terms
                .iter()
                .flat_map(|term| term.whole.clone())
                .collect::<Vec<_>>()
        };
        words(self) == words(other)
    }
}

impl Context<'_> {
    /// As `service` sees it, or with whole values. An empty key is no key.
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

        // SQL promises nothing about ties. In id order they would prune by time of arrival for free.
        let mut order = words;
        order.push(self.program.shuffle(stream(self.seed, "ties"), self.id));

        let sql = terms
            .iter()
            .map(|term| term.sql.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        Ok(Some(Key {
            sql,
            columns,
            order,
            tuple,
            terms,
        }))
    }

    /// One term of the key in `text`.
    fn term(
        &mut self,
        text: &Spanned<KeyText>,
        sql: String,
        expr: &sql::Expr,
        service: Option<Service>,
    ) -> Checked<Term> {
        let mut compiler = Compiler::new(self.program, &self.scope, None);
        let whole = compiler.compile(expr).map_err(Problem::in_sql(text))?;
        if expr.is_fixed() {
            return Err(Problem::at(text, "each term of a key must use a column")
                .help("a column's name takes no single quotes"));
        }

        let seen = match service {
            Some(Service::Classic) => compiler
                .order_by_bytes(&whole, CLASSIC_BYTES)
                .map_err(Problem::in_sql(text))?,
            _ => whole.clone(),
        };
        let whole = compiler.sort_words(&whole);
        let seen = compiler.sort_words(&seen);

        let scrambles = expr.parts().any(
            |part| matches!(part, sql::Expr::Call(name, _) if SCRAMBLERS.contains(&name.as_str())),
        );
        let follows = expr
            .columns()
            .next()
            .filter(|_| !scrambles)
            .map(str::to_owned);
        Ok(Term {
            sql,
            whole,
            seen,
            follows,
        })
    }
}

impl Plan {
    /// What is wrong with a clustering key, each with its remedy.
    pub(super) fn doubts(&self, key: &Key) -> Vec<String> {
        let mut doubts = Vec::new();
        for term in key.terms.iter().filter(|term| term.seen != term.whole) {
            if self.repeats(&term.seen).len() == 1 && self.repeats(&term.whole).len() > 1 {
                doubts.push(format!(
                    "Classic sees only the first {CLASSIC_BYTES} bytes of the key term {}, which all rows share, so that term orders nothing. \
                     Skip the shared start with substr, or cluster on the number inside it",
                    term.sql
                ));
            }
        }
        if self.others_alike(key) < 1.0 && self.rows_loaded() > self.storage.capacity {
            doubts.push(format!(
                "the key ({}) is nearly unique, so no partition ever settles. A coarser key, such as to_date of a timestamp, \
                 floor of a number or substr of a string, may prune as well for less",
                key.sql
            ));
        }
        let serves = |term: &Term| {
            term.follows
                .as_ref()
                .is_some_and(|column| self.pruned_by.contains(column))
        };
        if !self.queries.is_empty() && !key.terms.iter().any(serves) {
            doubts.push(format!(
                "the key ({}) serves no filter, unless through a column that follows it. Cluster on a column that queries \
                 compare with constants, in a form that keeps its order",
                key.sql
            ));
        }
        doubts
    }

    /// An estimate of how many other rows share a row's value of a key.
    pub(super) fn others_alike(&self, key: &Key) -> f64 {
        let counts = self.repeats(&key.order[..key.order.len() - 1]);
        let (sampled, pairs) = (
            counts.iter().sum::<u64>() as f64,
            counts.iter().map(|count| count * (count - 1)).sum::<u64>() as f64,
        );
        pairs / (sampled * (sampled - 1.0)) * self.rows_loaded() as f64
    }

    /// How often each value occurs among enough rows to expect some repeats.
    fn repeats(&self, words: &[Node]) -> Vec<u64> {
        let rows = self.rows_loaded() as i64;
        let size = (8 * rows.isqrt()).clamp(4096, 1 << 19);
        let mut ids: Vec<i64> = (0..size.min(rows))
            .map(|at| {
                if rows <= size {
                    at
                } else {
                    Binary::MulHigh64.apply(hash64(0, at), rows)
                }
            })
            .collect();
        ids.sort_unstable();
        ids.dedup();
        let (plan, mut counts) = (
            Routine::new(&self.program, words),
            HashMap::<i64, u64>::new(),
        );
        let mut evaluator = plan.evaluator(&[]);
        for batch in ids.chunks(BATCH) {
            evaluator.run(&[Input::Wide(batch)], batch.len());
            let value = |lane| {
                (0..words.len()).fold(0, |hash, word| {
                    hash64(hash as u64, evaluator.output(word).get(lane))
                })
            };
            (0..batch.len()).for_each(|lane| *counts.entry(value(lane)).or_default() += 1);
        }
        counts.into_values().collect()
    }
}
