//! Successive halving: many candidates on a small model, then fewer on each larger one.
//!
//! Two lanes race side by side. Only candidates that the user can act on reach the final. The rest
//! are followed to tell the user what the best of them would save.

use std::collections::HashSet;
use std::time::Instant;

use super::miniature::{Miniature, Size};
use super::proposal::Candidate;
use super::race::{Cut, Lane, Race, Ranked, kind};
use super::space::Space;
use crate::pricing::{Beaten, BestRuledOut, NEGLIGIBLE, Search};
use crate::{Options, Plan, Result};

/// The rules of one round.
struct Rung {
    size: Size,
    /// Whose neighbours join in, and how many times. A small model misjudges some kinds, so at
    /// first each is improved on its own.
    leaders: Cut,
    steps: usize,
    /// Whether newcomers only change the form of a term, which the largest model judges best.
    only_reforms: bool,
    /// Who goes on from each lane.
    allowed: Cut,
    ruled_out: Cut,
}

const RUNGS: [Rung; 3] = [
    Rung {
        size: Size {
            partitions: 768,
            rows_per_partition: 64,
        },
        leaders: Cut {
            first: 3,
            kinds_within: 4.0,
        },
        steps: 4,
        only_reforms: false,
        allowed: Cut {
            first: 20,
            kinds_within: f64::INFINITY,
        },
        ruled_out: Cut {
            first: 8,
            kinds_within: 4.0,
        },
    },
    Rung {
        size: Size {
            partitions: 4096,
            rows_per_partition: 256,
        },
        leaders: Cut {
            first: 1,
            kinds_within: 1.03,
        },
        steps: 2,
        only_reforms: false,
        allowed: Cut {
            first: 4,
            kinds_within: 1.2,
        },
        ruled_out: Cut {
            first: 1,
            kinds_within: 1.2,
        },
    },
    Rung {
        size: Size {
            partitions: 24_576,
            rows_per_partition: 768,
        },
        leaders: Cut {
            first: 1,
            kinds_within: 1.0,
        },
        steps: 1,
        only_reforms: true,
        allowed: Cut {
            first: 2,
            kinds_within: 1.2,
        },
        ruled_out: Cut {
            first: 1,
            kinds_within: 1.0,
        },
    },
];
const FINALISTS: usize = 4;
/// On a table of more rows than this, the final is smaller: the best of two kinds, and one simpler.
const LARGE_ROWS: u64 = 400_000_000;
const LARGE_FINALISTS: usize = 3;

/// The result of a search.
pub struct Shortlist {
    /// With today's layout and the finalists.
    pub scenario: Plan,
    pub search: Search,
    /// One for each of the user's own layouts that could not be advised.
    pub warnings: Vec<String>,
}

pub fn search(scenario: &Plan, options: &Options) -> Result<Shortlist> {
    let started = Instant::now();
    let space = Space::new(scenario);
    let given: Vec<Candidate> = (scenario.layouts.iter())
        .filter(|layout| scenario.can_buy(layout))
        .map(|layout| Candidate::Given(layout.name.clone()))
        .collect();
    let mut race = Race::new(scenario, options);
    let mut field = given.clone();
    field.extend(space.seeds().into_iter().map(Candidate::Proposed));
    for rung in &RUNGS {
        race.open_heat(Miniature::new(scenario, rung.size));
        field = run_round(&mut race, &space, rung, field)?;
    }

    let finalists = finalists(&race, scenario);
    let search = Search {
        candidates: race.priced(),
        rounds: race.rounds(),
        seconds: started.elapsed().as_secs_f64(),
        beaten: beaten(&race, scenario, &finalists),
        is_vetted: true,
        ruled_out: best_ruled_out(&race, scenario, &finalists),
    };
    let left_out = |candidate: &Candidate| {
        let reason = race.why_not(candidate)?;
        Some(format!(
            "layout `{}` cannot be advised: {reason}",
            candidate.name(scenario)
        ))
    };
    Ok(Shortlist {
        scenario: scenario.with(&finalists.iter().collect::<Vec<_>>(), Vec::new())?,
        search,
        warnings: given.iter().filter_map(left_out).collect(),
    })
}

/// Prices `field` on the latest model, improves on its leaders, and gives those that go on.
fn run_round(
    race: &mut Race,
    space: &Space,
    rung: &Rung,
    mut field: Vec<Candidate>,
) -> Result<Vec<Candidate>> {
    if !rung.only_reforms {
        let plain = space.plain(field.iter().filter_map(Candidate::plan));
        field.extend(plain.into_iter().map(Candidate::Proposed));
    }
    race.enter(field)?;

    for _ in 0..rung.steps {
        let mut newcomers = Vec::new();
        for lane in [Lane::Allowed, Lane::RuledOut] {
            let leaders = race.best(lane, rung.leaders);
            for plan in leaders.iter().filter_map(|leader| leader.candidate.plan()) {
                if !rung.only_reforms {
                    newcomers.extend(space.neighbours(plan, leaders[0].dollars));
                } else if lane == Lane::Allowed {
                    newcomers.extend(space.reforms(plan));
                }
            }
        }
        race.enter(newcomers.into_iter().map(Candidate::Proposed).collect())?;
    }

    let survivors = [
        race.best(Lane::Allowed, rung.allowed),
        race.simpler_rivals(),
        race.best(Lane::RuledOut, rung.ruled_out),
    ];
    Ok(candidates(survivors.concat()))
}

fn candidates(ranked: Vec<Ranked>) -> Vec<Candidate> {
    ranked
        .into_iter()
        .map(|entry| entry.candidate.clone())
        .collect()
}

/// Today's layout, the cheapest, the simpler ones that are close to it, and then the next best.
fn finalists(race: &Race, scenario: &Plan) -> Vec<Candidate> {
    let last = &RUNGS[RUNGS.len() - 1];
    let is_large = scenario.rows_loaded() > LARGE_ROWS;
    let mut best;
    if is_large {
        best = race.best(
            Lane::Allowed,
            Cut {
                first: 1,
                ..last.allowed
            },
        );
        best.truncate(2);
    } else {
        best = race.best(Lane::Allowed, last.allowed);
    }
    let next_best = best.split_off(best.len().min(1));

    let mut finalists = vec![race.today().clone()];
    for candidate in candidates([best, race.simpler_rivals(), next_best].concat()) {
        if !finalists.contains(&candidate) {
            finalists.push(candidate);
        }
    }
    finalists.truncate(1 + if is_large { LARGE_FINALISTS } else { FINALISTS });
    finalists
}

/// The best of each kind but those of the finalists, as it stood in its last heat.
fn beaten(race: &Race, scenario: &Plan, finalists: &[Candidate]) -> Vec<Beaten> {
    let mut kinds: HashSet<&str> = finalists.iter().map(kind).collect();
    let mut beaten = Vec::new();
    for heat in (0..=race.last_heat()).rev() {
        let bills = finalists
            .iter()
            .filter_map(|finalist| race.estimate(heat, finalist));
        let Some(best) = bills.min_by(|a, b| a.total().total_cmp(&b.total())) else {
            continue;
        };
        for Ranked { candidate, .. } in race.ranking(heat, Lane::Allowed) {
            if kinds.insert(kind(candidate)) {
                let bill = race
                    .estimate(heat, candidate)
                    .expect("it is ranked in this heat");
                let name = candidate.name(scenario);
                beaten.push(Beaten {
                    name,
                    round: heat + 1,
                    extra: bill.less(best),
                });
            }
        }
    }
    beaten
}

/// Of those that cost about the same, it takes the one that asks least of the user.
fn best_ruled_out(race: &Race, scenario: &Plan, finalists: &[Candidate]) -> Option<BestRuledOut> {
    let ranking = race.ranking(race.last_heat(), Lane::RuledOut);
    let limit = ranking.first()?.dollars * (1.0 + NEGLIGIBLE);
    let as_cheap = ranking.iter().filter(|entry| entry.dollars <= limit);
    let best = as_cheap.min_by_key(|entry| entry.effort)?;

    let saving = |finalist: &Candidate| {
        let bill = race
            .estimate(race.last_heat(), finalist)
            .expect("finalists ran in the last heat");
        (finalist.name(scenario), bill.total() - best.dollars)
    };
    Some(BestRuledOut {
        name: best.candidate.name(scenario),
        needs: race.needs(best.candidate),
        savings: finalists.iter().map(saving).collect(),
    })
}
