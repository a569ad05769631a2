//! Search optimization: a look-up scans no more partitions than it has matching rows.
//!
//! Those are counted exactly, for all draws in one pass over the ids, once the ledger is complete.

use std::collections::{BTreeSet, HashMap, HashSet};

use rayon::prelude::*;

use super::ledger::Ledger;
use crate::expr::program::lanes::{BATCH, Input, Lanes, Routine, with_lanes};
use crate::expr::sql::Value;
use crate::plan::{Column, Lookup, Plan};
use crate::table::Scan;
use crate::{Progress, Result};

/// The rows that have one value of a column at one draw.
struct Probe {
    draw: usize,
    words: Vec<i64>,
    found: u64,
}

/// Each equality on a searched column, in order.
fn equalities<'a>(lookup: &'a Lookup, searched: &[String]) -> Vec<(&'a String, &'a Value)> {
    match lookup {
        Lookup::Equal { column, value } if searched.contains(column) => vec![(column, value)],
        Lookup::All(terms) | Lookup::Any(terms) => terms
            .iter()
            .flat_map(|term| equalities(term, searched))
            .collect(),
        _ => Vec::new(),
    }
}

/// The most partitions that a filter reads, given the matches of each of its [`equalities`].
fn limit(lookup: &Lookup, searched: &[String], matches: &mut impl Iterator<Item = u64>) -> u64 {
    match lookup {
        Lookup::Equal { column, .. } if searched.contains(column) => matches.next().unwrap_or(0),
        Lookup::All(terms) => terms
            .iter()
            .map(|term| limit(term, searched, matches))
            .fold(u64::MAX, u64::min),
        Lookup::Any(terms) => terms
            .iter()
            .map(|term| limit(term, searched, matches))
            .fold(0, u64::saturating_add),
        _ => u64::MAX,
    }
}

/// Lowers the `scans` of the draws that `applies` to.
pub fn narrow<'a>(
    (scenario, ledger, progress): (&'a Plan, &Ledger, &Progress),
    searched: &[String],
    scans: &mut [Scan],
    applies: impl Fn(usize) -> bool,
) -> Result<()> {
    let terms: Vec<_> = scenario
        .queries
        .iter()
        .map(|query| equalities(&query.lookup, searched))
        .collect();
    let plans = terms.iter().map(|terms| {
        Routine::new(
            &scenario.program,
            &terms
                .iter()
                .flat_map(|(_, value)| value.nodes())
                .collect::<Vec<_>>(),
        )
    });
    let plans: Vec<Routine> = plans.collect();
    let mut probes: HashMap<&String, Vec<Probe>> = HashMap::new();
    // For each draw and equality: its column and its probe. A repeated or impossible value has none.
    let mut asked: Vec<(usize, Vec<_>)> = Vec::new();
    for (index, draw) in ledger
        .draws
        .iter()
        .enumerate()
        .filter(|(_, draw)| applies(draw.query) && !terms[draw.query].is_empty())
    {
        let (values, mut seen) = (
            plans[draw.query].evaluator(&draw.uniforms).single(&[]),
            HashSet::new(),
        );
        let mut rest = &values[..];
        let probe = |&(column, value): &(&'a String, &Value)| {
            let datum = value
                .ty
                .decode_nullable(rest.split_off(..=value.words.len())?);
            let words = scenario.columns[column]
                .value
                .ty
                .encode(&datum)
                .filter(|words| seen.insert((column, words.clone())))?;
            let probes = probes.entry(column).or_default();
            probes.push(Probe {
                draw: index,
                words,
                found: 0,
            });
            Some((column, probes.len() - 1))
        };
        asked.push((index, terms[draw.query].iter().map(probe).collect()));
    }
    for (name, probes) in &mut probes {
        count(
            (scenario, ledger, progress),
            &scenario.columns[*name],
            probes,
            scans,
        )?;
    }
    // The value was most likely taken from a row of the sample, which stands for itself alone.
    let real = |found: u64| {
        found
            .checked_sub(1)
            .map_or(0, |others| 1 + scenario.sample.real(others))
    };
    for (index, own) in asked {
        let mut matches = own
            .into_iter()
            .map(|probe| probe.map_or(0, |(column, at)| real(probes[column][at].found)));
        let (scan, most) = (
            &mut scans[index],
            limit(
                &scenario.queries[ledger.draws[index].query].lookup,
                searched,
                &mut matches,
            ),
        );
        if most < scan.partitions {
            *scan = Scan {
                partitions: most,
                bytes: scan.bytes * most as f64 / scan.partitions as f64,
                ..*scan
            };
        }
    }
    Ok(())
}

/// A quick test of whether a row's first word could be one that is wanted.
struct Sieve(Vec<bool>);

impl Sieve {
    const BITS: u32 = 18;

    fn slot(word: impl Into<i64>) -> usize {
        ((word.into() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - Self::BITS))
            as usize
    }

    fn passing(&self, words: Lanes) -> Vec<usize> {
        with_lanes!(words, |words| (0..words.len())
            .filter(|&lane| self.0[Self::slot(words[lane])])
            .collect())
    }
}

/// Counting stops for a probe once it has as many rows as its draw scans partitions.
fn count(
    (scenario, ledger, progress): (&Plan, &Ledger, &Progress),
    column: &Column,
    probes: &mut [Probe],
    scans: &[Scan],
) -> Result<()> {
    let plan = Routine::new(&scenario.program, &column.value.nodes().collect::<Vec<_>>());
    let mut start = 0;
    loop {
        progress.check()?;
        let (mut open, mut sieve) = (
            HashMap::<(&[i64], usize), Vec<usize>>::new(),
            Sieve(vec![false; 1 << Sieve::BITS]),
        );
        for (at, Probe { draw, words, found }) in probes.iter().enumerate() {
            if *found < scans[*draw].partitions && start < ledger.draws[*draw].born {
                open.entry((words, ledger.draws[*draw].epoch))
                    .or_default()
                    .push(at);
                sieve.0[Sieve::slot(words[0])] = true;
            }
        }
        let epochs: BTreeSet<usize> = open.keys().map(|&(_, epoch)| epoch).collect();
        if epochs.is_empty() {
            return Ok(());
        }
        // Stretches double, so that common values are done with early.
        let end = (2 * start + BATCH as u64)
            .min(start + (1 << if column.is_updated { 19 } else { 24 }))
            .min(scenario.rows_loaded());
        let batches = (0..(end - start).div_ceil(BATCH as u64) as usize)
            .into_par_iter()
            .map(|batch| start + (batch * BATCH) as u64);
        let candidates = batches.map_init(
            || plan.evaluator(&[]),
            |evaluator, first| {
                let rows = BATCH.min((end - first) as usize);
                evaluator.run_first(1, &[Input::Counting(first as i64)], rows);
                let lanes = if column.is_updated {
                    (0..rows).collect()
                } else {
                    sieve.passing(evaluator.output(0))
                };
                lanes
                    .into_iter()
                    .map(move |lane| first as i64 + lane as i64)
            },
        );
        let candidates: Vec<i64> = candidates.flatten_iter().collect();
        let matches = candidates.par_chunks(BATCH).flat_map_iter(|ids| {
            let (mut cohort, mut evaluator, mut matches) =
                (ledger.cohort(ids.to_vec()), plan.evaluator(&[]), Vec::new());
            for &epoch in &epochs {
                cohort.advance(epoch);
                evaluator.run(&cohort.inputs(), ids.len());
                for lane in sieve
                    .passing(evaluator.output(0))
                    .into_iter()
                    .filter(|&lane| cohort.alive[lane])
                {
                    let row = evaluator.row(lane);
                    let wanting = row
                        .split_last()
                        .filter(|(null, _)| **null == 0)
                        .and_then(|(_, words)| open.get(&(words, epoch)).cloned());
                    matches.extend(
                        wanting
                            .into_iter()
                            .flatten()
                            .filter(|&at| (ids[lane] as u64) < ledger.draws[probes[at].draw].born),
                    );
                }
            }
            matches
        });
        matches
            .collect::<Vec<usize>>()
            .into_iter()
            .for_each(|at| probes[at].found += 1);
        start = end;
    }
}
