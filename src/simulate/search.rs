//! Search optimization: a look-up scans no more partitions than it has matching rows.
//!
//! A *draw* is one run of a query, at some time and with some parameters. Its *epoch* is the number of
//! updates and deletes that ran before it. The rows that match each draw are counted exactly, for all
//! draws in one pass over the ids, once the ledger holds every statement and every draw.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use rayon::prelude::*;

use super::ledger::Ledger;
use crate::expr::program::lanes::{BATCH, Evaluator, Input, Lanes, Routine, with_lanes};
use crate::expr::sql::Value;
use crate::plan::{Column, Lookup, Plan};
use crate::table::Scan;
use crate::{Progress, Result};

/// The most ids that are looked at before it is asked again which counts are still wanted.
const MAX_STRETCH_IDS: u64 = 1 << 24;
/// The same, for a column that is updated. Then every id must be listed and replayed.
const MAX_UPDATED_STRETCH_IDS: u64 = 1 << 19;

/// A term `column = value` of a filter, on a column that has search optimization.
struct Equality<'a> {
    column: &'a str,
    value: &'a Value,
}

/// Lists the equalities of a filter on the `searched` columns, in the order written.
fn equalities<'a>(lookup: &'a Lookup, searched: &[String]) -> Vec<Equality<'a>> {
    match lookup {
        Lookup::Equal { column, value } if searched.contains(column) => {
            vec![Equality { column, value }]
        }
        Lookup::All(terms) | Lookup::Any(terms) => terms
            .iter()
            .flat_map(|term| equalities(term, searched))
            .collect(),
        _ => Vec::new(),
    }
}

/// Gives the most partitions that a filter reads, from the rows that match each of its
/// [`equalities`] in turn. An `and` reads as few as its best term, and an `or` the sum of them all.
fn partition_limit(
    lookup: &Lookup,
    searched: &[String],
    matches: &mut impl Iterator<Item = u64>,
) -> u64 {
    match lookup {
        Lookup::Equal { column, .. } if searched.contains(column) => {
            matches.next().expect("each equality has been counted")
        }
        Lookup::All(terms) => terms
            .iter()
            .map(|term| partition_limit(term, searched, matches))
            .fold(u64::MAX, u64::min),
        Lookup::Any(terms) => terms
            .iter()
            .map(|term| partition_limit(term, searched, matches))
            .fold(0, u64::saturating_add),
        _ => u64::MAX,
    }
}

/// The equalities of one query, and a routine that gives their values from a draw's parameters.
struct QueryTerms<'a> {
    equalities: Vec<Equality<'a>>,
    values: Routine,
}

impl<'a> QueryTerms<'a> {
    fn new(plan: &Plan, lookup: &'a Lookup, searched: &[String]) -> Self {
        let equalities = equalities(lookup, searched);
        let nodes: Vec<_> = equalities
            .iter()
            .flat_map(|term| term.value.nodes())
            .collect();
        let values = Routine::new(&plan.program, &nodes);
        Self { equalities, values }
    }
}

/// A count of the rows that have one value in one column, at the time of one draw.
struct Tally {
    /// The index of the draw in the ledger.
    draw: usize,
    /// The value, as the column encodes it.
    words: Vec<i64>,
    rows: u64,
}

/// Says where a tally is in [`Tallies`].
struct TallyId<'a> {
    column: &'a str,
    index: usize,
}

/// The tallies of all draws, by column.
#[derive(Default)]
struct Tallies<'a> {
    by_column: HashMap<&'a str, Vec<Tally>>,
}

impl<'a> Tallies<'a> {
    /// Starts a tally for each equality of the draw that has this index and these uniforms. A value
    /// that the draw repeats, or that its column cannot hold, gets none.
    fn start(
        &mut self,
        plan: &Plan,
        terms: &QueryTerms<'a>,
        draw: usize,
        uniforms: &[i64],
    ) -> Vec<Option<TallyId<'a>>> {
        let values = terms.values.evaluator(uniforms).single(&[]);
        let mut values_left = &values[..];
        let mut seen = HashSet::new();

        let start_tally = |&Equality { column, value }: &Equality<'a>| {
            // Each value is its words, and then a flag for NULL.
            let (nullable, rest) = values_left.split_at(value.words.len() + 1);
            values_left = rest;

            let datum = value.ty.decode_nullable(nullable);
            let words = plan.columns[column].value.ty.encode(&datum)?;
            let is_new = seen.insert((column, words.clone()));
            if !is_new {
                return None;
            }

            let tallies = self.by_column.entry(column).or_default();
            let index = tallies.len();
            tallies.push(Tally {
                draw,
                words,
                rows: 0,
            });
            Some(TallyId { column, index })
        };
        terms.equalities.iter().map(start_tally).collect()
    }

    /// Gives the rows that a tally counted, scaled from the plan's sample to the real table.
    fn real_rows(&self, plan: &Plan, id: TallyId) -> u64 {
        match self.by_column[id.column][id.index].rows {
            0 => 0,
            // The value was most likely taken from a row of the sample, which stands for itself alone.
            rows => 1 + plan.sample.real(rows - 1),
        }
    }
}

/// Lowers each draw's scan to as many partitions as it has matching rows in the `searched` columns.
/// `scans` has one for each draw in the ledger. `applies` tells, from its index, whether a query reads
/// the table that has search optimization.
pub fn narrow(
    plan: &Plan,
    ledger: &Ledger,
    progress: &Progress,
    searched: &[String],
    scans: &mut [Scan],
    applies: impl Fn(usize) -> bool,
) -> Result<()> {
    let queries = plan.queries.iter();
    let terms_by_query: Vec<QueryTerms> = queries
        .map(|query| QueryTerms::new(plan, &query.lookup, searched))
        .collect();

    let mut tallies = Tallies::default();
    let mut tallies_by_draw = Vec::new();
    for (index, draw) in ledger.draws.iter().enumerate() {
        let terms = &terms_by_query[draw.query];
        if applies(draw.query) && !terms.equalities.is_empty() {
            let ids = tallies.start(plan, terms, index, &draw.uniforms);
            tallies_by_draw.push((index, ids));
        }
    }

    for (&name, of_column) in &mut tallies.by_column {
        let counter = Counter::new(plan, ledger, &plan.columns[name]);
        counter.count(of_column, scans, progress)?;
    }

    for (index, ids) in tallies_by_draw {
        let lookup = &plan.queries[ledger.draws[index].query].lookup;
        let mut matches = ids
            .into_iter()
            .map(|id| id.map_or(0, |id| tallies.real_rows(plan, id)));
        let limit = partition_limit(lookup, searched, &mut matches);

        let scan = &mut scans[index];
        if limit < scan.partitions {
            scan.bytes = scan.bytes * limit as f64 / scan.partitions as f64;
            scan.partitions = limit;
        }
    }
    Ok(())
}

/// A set of words that may say yes to others too. It is a quick test of a value's first word.
struct Sieve(Vec<bool>);

impl Sieve {
    const SLOT_BITS: u32 = 18;

    fn new() -> Self {
        Self(vec![false; 1 << Self::SLOT_BITS])
    }

    fn slot(word: impl Into<i64>) -> usize {
        let hash = (word.into() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (hash >> (u64::BITS - Self::SLOT_BITS)) as usize
    }

    fn insert(&mut self, word: i64) {
        self.0[Self::slot(word)] = true;
    }

    /// Lists the lanes whose words may be in the set.
    fn passing(&self, words: Lanes) -> Vec<usize> {
        with_lanes!(words, |words| (0..words.len())
            .filter(|&lane| self.0[Self::slot(words[lane])])
            .collect())
    }
}

/// The tallies of one column that are still being counted.
struct OpenTallies<'a> {
    /// Their indexes, by the value and the epoch that they count.
    by_value: HashMap<(&'a [i64], usize), Vec<usize>>,
    /// The first words of their values.
    sieve: Sieve,
    epochs: BTreeSet<usize>,
}

/// Counts the rows that have given values in one column.
struct Counter<'a> {
    plan: &'a Plan,
    ledger: &'a Ledger<'a>,
    is_updated: bool,
    /// Gives the words of a row's value in the column, and then a flag for NULL.
    value: Routine,
}

impl<'a> Counter<'a> {
    fn new(plan: &'a Plan, ledger: &'a Ledger<'a>, column: &Column) -> Self {
        let nodes: Vec<_> = column.value.nodes().collect();
        Self {
            plan,
            ledger,
            is_updated: column.is_updated,
            value: Routine::new(&plan.program, &nodes),
        }
    }

    /// Goes through the ids a stretch at a time, and adds each row to the tallies that it matches.
    fn count(&self, tallies: &mut [Tally], scans: &[Scan], progress: &Progress) -> Result<()> {
        let longest_stretch = if self.is_updated {
            MAX_UPDATED_STRETCH_IDS
        } else {
            MAX_STRETCH_IDS
        };

        let mut start = 0;
        loop {
            progress.check()?;
            let open = self.open_tallies(tallies, scans, start);
            if open.epochs.is_empty() {
                return Ok(());
            }

            // Stretches double, so that common values are done with early.
            let length = (start + BATCH as u64).min(longest_stretch);
            let end = (start + length).min(self.plan.rows_loaded());

            let candidates = self.candidates(start..end, &open.sieve);
            let matched: Vec<usize> = candidates
                .par_chunks(BATCH)
                .flat_map_iter(|ids| self.tallies_matched(ids, &open, tallies))
                .collect();
            for index in matched {
                tallies[index].rows += 1;
            }
            start = end;
        }
    }

    /// Finds the tallies to which the ids from `start` on still matter. One is closed once it has as
    /// many rows as its draw scans partitions, or has seen every row that was loaded before its draw.
    fn open_tallies<'t>(
        &self,
        tallies: &'t [Tally],
        scans: &[Scan],
        start: u64,
    ) -> OpenTallies<'t> {
        let mut by_value: HashMap<(&[i64], usize), Vec<usize>> = HashMap::new();
        let mut sieve = Sieve::new();
        for (index, tally) in tallies.iter().enumerate() {
            let draw = &self.ledger.draws[tally.draw];
            if tally.rows < scans[tally.draw].partitions && start < draw.born {
                by_value
                    .entry((&tally.words, draw.epoch))
                    .or_default()
                    .push(index);
                sieve.insert(tally.words[0]);
            }
        }

        let epochs = by_value.keys().map(|&(_, epoch)| epoch).collect();
        OpenTallies {
            by_value,
            sieve,
            epochs,
        }
    }

    /// Lists those of `ids` whose value as loaded passes the sieve. If the column is updated, a row
    /// may come to have any value, and so all are listed.
    fn candidates(&self, ids: Range<u64>, sieve: &Sieve) -> Vec<i64> {
        let of_batch = |evaluator: &mut Evaluator, batch: usize| {
            let first = ids.start + (batch * BATCH) as u64;
            let rows = BATCH.min((ids.end - first) as usize);
            evaluator.run_first(1, &[Input::Counting(first as i64)], rows);

            let lanes = if self.is_updated {
                (0..rows).collect()
            } else {
                sieve.passing(evaluator.output(0))
            };
            lanes
                .into_iter()
                .map(move |lane| first as i64 + lane as i64)
        };

        let batches = (ids.end - ids.start).div_ceil(BATCH as u64) as usize;
        (0..batches)
            .into_par_iter()
            .map_init(|| self.value.evaluator(&[]), of_batch)
            .flatten_iter()
            .collect()
    }

    /// Replays the statements on up to a batch of rows, epoch by epoch. Lists the index of an open
    /// tally once for each of the rows that it should count.
    fn tallies_matched(&self, ids: &[i64], open: &OpenTallies, tallies: &[Tally]) -> Vec<usize> {
        let mut cohort = self.ledger.cohort(ids.to_vec());
        let mut evaluator = self.value.evaluator(&[]);
        let mut matched = Vec::new();

        for &epoch in &open.epochs {
            cohort.advance(epoch);
            evaluator.run(&cohort.inputs(), ids.len());

            let passing = open.sieve.passing(evaluator.output(0));
            for lane in passing.into_iter().filter(|&lane| cohort.alive[lane]) {
                let row = evaluator.row(lane);
                let (&null_flag, words) = row.split_last().expect("a value ends in its flag");
                if null_flag != 0 {
                    continue;
                }

                for &index in open.by_value.get(&(words, epoch)).into_iter().flatten() {
                    let loaded_by_then = self.ledger.draws[tallies[index].draw].born;
                    if (ids[lane] as u64) < loaded_by_then {
                        matched.push(index);
                    }
                }
            }
        }
        matched
    }
}
