//! Warns of a clustering key that is unlikely to do what was meant.
//!
//! Two of the warnings depend on how often the key's values repeat. That is estimated by evaluating
//! the key on a sample of the rows.

use std::collections::HashMap;

use super::{Key, KeyPrefix, Term};
use crate::expr::program::lanes::{BATCH, Input, Routine};
use crate::expr::program::{Binary, Node, hash64};
use crate::plan::Plan;

/// A sample has this many times the square root of the table's rows. By the birthday paradox, that
/// shows some repeats even if each value occurs only twice.
const SAMPLE_FACTOR: i64 = 8;
const MIN_SAMPLE_ROWS: i64 = 4096;
const MAX_SAMPLE_ROWS: i64 = 1 << 19;
/// A key is nearly unique if, on average, fewer other rows than this share a row's value.
const NEARLY_UNIQUE: f64 = 1.0;

impl Plan {
    /// Lists what seems wrong with a clustering key, each as a warning that gives its remedy.
    pub(in crate::plan) fn doubts(&self, key: &Key) -> Vec<String> {
        let mut doubts = Vec::new();

        for term in &key.terms {
            if let Some(KeyPrefix { bytes, seen_by }) = term.prefix
                && self.is_cut_to_one_value(term)
            {
                doubts.push(format!(
                    "{seen_by} sees only the first {bytes} bytes of the key term {}, which all \
                     rows share, so that term orders nothing. Skip the shared start with substr, or \
                     cluster on the number inside it",
                    term.sql
                ));
            }
        }

        let has_several_partitions = self.rows_loaded() > self.storage.capacity;
        if self.others_alike(key) < NEARLY_UNIQUE && has_several_partitions {
            doubts.push(format!(
                "the key ({}) is nearly unique, so no partition ever settles. A coarser key, such \
                 as to_date of a timestamp, floor of a number or substr of a string, may prune as \
                 well for less",
                key.sql
            ));
        }

        let serves_a_filter = key.terms.iter().any(|term| self.serves_a_filter(term));
        if !self.queries.is_empty() && !serves_a_filter {
            doubts.push(format!(
                "the key ({}) serves no filter, unless through a column that follows it. Cluster on \
                 a column that queries compare with constants, in a form that keeps its order",
                key.sql
            ));
        }
        doubts
    }

    /// Whether a term's values differ, but only past the bytes that the clustering service sees.
    fn is_cut_to_one_value(&self, term: &Term) -> bool {
        term.seen != term.whole
            && self.value_counts(&term.seen).len() == 1
            && self.value_counts(&term.whole).len() > 1
    }

    /// Whether sorting by a term narrows the bounds of a column that some filter prunes by.
    fn serves_a_filter(&self, term: &Term) -> bool {
        let followed = term.follows.as_ref();
        followed.is_some_and(|column| self.pruned_by.contains(column))
    }

    /// Estimates how many other rows of the table share a typical row's value of a key.
    pub(in crate::plan) fn others_alike(&self, key: &Key) -> f64 {
        let counts = self.value_counts(key.seen_words());
        let sampled_rows = counts.iter().sum::<u64>() as f64;

        let equal_pairs = counts.iter().map(|count| count * (count - 1)).sum::<u64>() as f64;
        let all_pairs = sampled_rows * (sampled_rows - 1.0);
        equal_pairs / all_pairs * self.rows_loaded() as f64
    }

    /// Evaluates `words` on a sample of the rows, and returns how often each distinct value occurs,
    /// in no particular order.
    fn value_counts(&self, words: &[Node]) -> Vec<u64> {
        let ids = sample_ids(self.rows_loaded() as i64);
        let routine = Routine::new(&self.program, words);
        let mut evaluator = routine.evaluator(&[]);

        // A value is known by a hash of its words.
        let mut counts: HashMap<i64, u64> = HashMap::new();
        for batch in ids.chunks(BATCH) {
            evaluator.run(&[Input::Wide(batch)], batch.len());
            for row in 0..batch.len() {
                let mut hash = 0;
                for word in 0..words.len() {
                    hash = hash64(hash as u64, evaluator.output(word).get(row));
                }
                *counts.entry(hash).or_default() += 1;
            }
        }
        counts.into_values().collect()
    }
}

/// Picks distinct ids from a table of so many `rows`, in ascending order. A small table gives them
/// all.
fn sample_ids(rows: i64) -> Vec<i64> {
    let size = (SAMPLE_FACTOR * rows.isqrt()).clamp(MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS);
    if rows <= size {
        return (0..rows).collect();
    }

    let random_id = |draw| Binary::MulHigh64.apply(hash64(0, draw), rows);
    let mut ids: Vec<i64> = (0..size).map(random_id).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}
