//! Successive halving: many candidates on a small model, then fewer on each larger one.
//!
//! Only candidates that the user can act on reach the final. Those that are ruled out are followed
//! beside them, to tell the user what the best of them would save.

use std::collections::HashSet;
use std::time::Instant;

use super::layouts::plan_with;
use super::proposal::Candidate;
use super::space::Space;
use super::standings::{Eligibility, Ranked, Selection, Standings};
use crate::formats::tariff::tariff_of;
use crate::plan::{ModelSize, ScaleModel};
use crate::pricing::{Beaten, BestRuledOut, NEGLIGIBLE, Search};
use crate::{Options, Plan, Result};

/// The rules of one round.
struct Rules {
    size: ModelSize,
    /// The candidates whose neighbours join in. A small model misjudges some kinds, so at first
    /// each kind is improved on its own.
    leaders: Selection,
    /// How many times the leaders' neighbours join in.
    steps: usize,
    /// Whether newcomers only change the form of a term, which the largest model judges best.
    only_reforms: bool,
    /// The allowed candidates that go on to the next round.
    allowed: Selection,
    /// The candidates that are ruled out, and go on all the same.
    ruled_out: Selection,
}

const ROUNDS: [Rules; 3] = [
    Rules {
        size: ModelSize {
            partitions: 768,
            rows_per_partition: 64,
        },
        leaders: Selection {
            first: 3,
            kinds_within: 4.0,
        },
        steps: 4,
        only_reforms: false,
        allowed: Selection {
            first: 20,
            kinds_within: f64::INFINITY,
        },
        ruled_out: Selection {
            first: 8,
            kinds_within: 4.0,
        },
    },
    Rules {
        size: ModelSize {
            partitions: 4096,
            rows_per_partition: 256,
        },
        leaders: Selection {
            first: 1,
            kinds_within: 1.03,
        },
        steps: 2,
        only_reforms: false,
        allowed: Selection {
            first: 4,
            kinds_within: 1.2,
        },
        ruled_out: Selection {
            first: 1,
            kinds_within: 1.2,
        },
    },
    Rules {
        size: ModelSize {
            partitions: 24_576,
            rows_per_partition: 768,
        },
        leaders: Selection {
            first: 1,
            kinds_within: 1.0,
        },
        steps: 1,
        only_reforms: true,
        allowed: Selection {
            first: 2,
            kinds_within: 1.2,
        },
        ruled_out: Selection {
            first: 1,
            kinds_within: 1.0,
        },
    },
];
/// The most candidates that run on the real table, besides today's layout.
const FINALISTS: usize = 4;
/// On a table of more rows than this, the final is smaller: the best of two kinds, and one simpler.
const LARGE_ROWS: u64 = 400_000_000;
const LARGE_KINDS: usize = 2;
const LARGE_FINALISTS: usize = 3;

/// The result of a search.
pub struct Shortlist {
    /// The scenario, with today's layout and the finalists for its layouts.
    pub plan: Plan,
    pub search: Search,
    /// There is a warning for each of the user's own layouts that could not be advised.
    pub warnings: Vec<String>,
}

/// Runs every round, starting from the user's own layouts and a spread of proposals.
pub fn search(plan: &Plan, options: &Options) -> Result<Shortlist> {
    let started = Instant::now();
    let space = Space::new(plan);
    let buyable = plan
        .layouts
        .iter()
        .filter(|layout| tariff_of(plan).can_buy(plan, layout));
    let given: Vec<Candidate> = buyable
        .map(|layout| Candidate::Given(layout.name.clone()))
        .collect();

    let mut standings = Standings::new(plan, options);
    let mut entrants = given.clone();
    entrants.extend(space.seeds().into_iter().map(Candidate::Proposed));
    for rules in &ROUNDS {
        standings.open_round(ScaleModel::new(plan, rules.size));
        entrants = run_round(&mut standings, &space, rules, entrants)?;
    }

    let finalists = finalists(&standings, plan);
    let search = Search {
        candidates: standings.priced(),
        rounds: standings.rounds(),
        seconds: started.elapsed().as_secs_f64(),
        beaten: beaten(&standings, plan, &finalists),
        is_vetted: true,
        ruled_out: best_ruled_out(&standings, plan, &finalists),
    };
    let left_out = |candidate: &Candidate| {
        let reason = standings.why_not(candidate)?;
        let name = candidate.name(plan);
        Some(format!("layout `{name}` cannot be advised: {reason}"))
    };
    Ok(Shortlist {
        plan: plan_with(plan, &finalists)?,
        search,
        warnings: given.iter().filter_map(left_out).collect(),
    })
}

/// Prices `entrants` on the latest model, improves on the leaders, and gives those that go on.
fn run_round(
    standings: &mut Standings,
    space: &Space,
    rules: &Rules,
    mut entrants: Vec<Candidate>,
) -> Result<Vec<Candidate>> {
    if !rules.only_reforms {
        let plain = space.without_extras(entrants.iter().filter_map(Candidate::proposal));
        entrants.extend(plain.into_iter().map(Candidate::Proposed));
    }
    standings.enter(entrants)?;

    for _ in 0..rules.steps {
        let mut newcomers = Vec::new();
        for eligibility in [Eligibility::Allowed, Eligibility::RuledOut] {
            let leaders = standings.best(eligibility, rules.leaders);
            for proposal in leaders
                .iter()
                .filter_map(|leader| leader.candidate.proposal())
            {
                if !rules.only_reforms {
                    newcomers.extend(space.neighbours(proposal, leaders[0].dollars));
                } else if eligibility == Eligibility::Allowed {
                    newcomers.extend(space.reforms(proposal));
                }
            }
        }
        standings.enter(newcomers.into_iter().map(Candidate::Proposed).collect())?;
    }

    let survivors = [
        standings.best(Eligibility::Allowed, rules.allowed),
        standings.simpler_rivals(),
        standings.best(Eligibility::RuledOut, rules.ruled_out),
    ];
    Ok(candidates(survivors.concat()))
}

fn candidates(ranked: Vec<Ranked>) -> Vec<Candidate> {
    ranked
        .into_iter()
        .map(|entry| entry.candidate.clone())
        .collect()
}

/// Picks today's layout, the cheapest, the simpler ones that are close to it, and then the next best.
fn finalists(standings: &Standings, plan: &Plan) -> Vec<Candidate> {
    let is_large = plan.rows_loaded() > LARGE_ROWS;
    let mut selection = ROUNDS[ROUNDS.len() - 1].allowed;
    if is_large {
        selection.first = 1;
    }
    let mut best = standings.best(Eligibility::Allowed, selection);
    if is_large {
        best.truncate(LARGE_KINDS);
    }
    let next_best = best.split_off(best.len().min(1));

    let mut finalists = vec![standings.today().clone()];
    for candidate in candidates([best, standings.simpler_rivals(), next_best].concat()) {
        if !finalists.contains(&candidate) {
            finalists.push(candidate);
        }
    }
    finalists.truncate(1 + if is_large { LARGE_FINALISTS } else { FINALISTS });
    finalists
}

/// Gives the best of each kind that no finalist has, as it stood in the last round that it ran in.
fn beaten(standings: &Standings, plan: &Plan, finalists: &[Candidate]) -> Vec<Beaten> {
    let mut kinds: HashSet<&str> = finalists.iter().map(Candidate::kind).collect();
    let mut beaten = Vec::new();
    for round in (0..=standings.last_round()).rev() {
        let bills = finalists
            .iter()
            .filter_map(|finalist| standings.estimate(round, finalist));
        let Some(best) = bills.min_by(|a, b| a.total().total_cmp(&b.total())) else {
            continue;
        };

        for Ranked { candidate, .. } in standings.ranking(round, Eligibility::Allowed) {
            if kinds.insert(candidate.kind()) {
                let bill = standings.estimate(round, candidate);
                beaten.push(Beaten {
                    name: candidate.name(plan),
                    round: round + 1,
                    extra: bill.expect("it is ranked in this round").less(best),
                });
            }
        }
    }
    beaten
}

/// Gives the cheapest candidate that is ruled out, and what it would save over each finalist. Of
/// those that cost about the same, it takes the one that asks least of the user.
fn best_ruled_out(
    standings: &Standings,
    plan: &Plan,
    finalists: &[Candidate],
) -> Option<BestRuledOut> {
    let round = standings.last_round();
    let ranking = standings.ranking(round, Eligibility::RuledOut);
    let limit = ranking.first()?.dollars * (1.0 + NEGLIGIBLE);
    let as_cheap = ranking.iter().filter(|entry| entry.dollars <= limit);
    let best = as_cheap.min_by_key(|entry| entry.effort)?;

    let saving = |finalist: &Candidate| {
        let bill = standings.estimate(round, finalist);
        let dollars = bill.expect("finalists ran in the last round").total();
        (finalist.name(plan), dollars - best.dollars)
    };
    Some(BestRuledOut {
        name: best.candidate.name(plan),
        needs: standings.needs(best.candidate),
        savings: finalists.iter().map(saving).collect(),
    })
}
