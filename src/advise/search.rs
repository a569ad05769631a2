//! Successive halving: many candidates on a small model, then fewer on each larger one.

use std::collections::HashSet;
use std::time::Instant;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::miniature::{Miniature, Size};
use super::plan::{Candidate, Plan};
use super::space::Space;
use crate::pricing::Bill;
use crate::{Options, Result, Scenario};

/// The first few of a ranking, and the best of each kind that is within a factor of the first.
#[derive(Clone, Copy)]
struct Cut(usize, f64);

struct Rung {
    size: Size,
    /// Whose neighbours join in, and how many times. A small model misjudges some kinds, so at
    /// first each is improved on its own.
    leaders: Cut,
    steps: usize,
    /// Whether newcomers only change the form of a term, which the largest model judges best.
    only_reforms: bool,
    kept: Cut,
}

const RUNGS: [Rung; 3] = [
    Rung {
        size: Size { partitions: 768, rows_per_partition: 64 },
        leaders: Cut(3, 4.0),
        steps: 4,
        only_reforms: false,
        kept: Cut(20, f64::INFINITY),
    },
    Rung {
        size: Size { partitions: 4096, rows_per_partition: 256 },
        leaders: Cut(1, 1.03),
        steps: 2,
        only_reforms: false,
        kept: Cut(4, 1.2),
    },
    Rung {
        size: Size { partitions: 24_576, rows_per_partition: 768 },
        leaders: Cut(1, 1.0),
        steps: 1,
        only_reforms: true,
        kept: Cut(2, 1.2),
    },
];
/// Each part of a plan must save this share of the bill to earn its place.
const WORTH_A_PART: f64 = 0.002;
/// Two of a kind whose bills are this close count as one.
const TWINS: f64 = 0.001;
const FINALISTS: usize = 4;
/// On a table of more rows than this, the final has only the best two kinds.
const LARGE_ROWS: u64 = 400_000_000;

/// One round of screening.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    /// The layouts that ran.
    pub candidates: usize,
    /// The real partitions that one of its model stands for.
    pub shrink: u64,
}

/// What is kept of a search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// The layouts that it priced.
    pub candidates: usize,
    pub rounds: Vec<Round>,
    pub seconds: f64,
    /// The best of each kind that did not reach the final.
    pub beaten: Vec<Beaten>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Beaten {
    pub name: String,
    /// Counted from 1.
    pub round: usize,
    /// Its bill in that round, less the best finalist's.
    pub extra: Bill,
}

/// The candidates that have run on one model.
struct Heat<'a> {
    model: Miniature<'a>,
    bills: IndexMap<Candidate, Bill>,
}

struct Race<'a> {
    options: &'a Options,
    started: Instant,
    today: Candidate,
    heats: Vec<Heat<'a>>,
}

fn parts(candidate: &Candidate) -> usize {
    candidate.plan().map_or(0, Plan::parts)
}

fn kind(candidate: &Candidate) -> &str {
    match candidate {
        Candidate::Given(name) => name,
        Candidate::Proposed(plan) => plan.kind(),
    }
}

impl Race<'_> {
    /// Runs the new ones in the latest heat, and in the one before, which its estimate needs.
    fn enter(&mut self, candidates: impl IntoIterator<Item = Candidate>) -> Result<()> {
        let candidates: IndexSet<Candidate> = candidates.into_iter().collect();
        for heat in self.heats.iter_mut().rev().take(2) {
            let new: Vec<&Candidate> =
                candidates.iter().filter(|&own| !heat.bills.contains_key(own)).collect();
            let bills = heat.model.bills(&new, self.options)?;
            heat.bills.extend(new.into_iter().cloned().zip(bills));
            if heat.model.shrink == 1 {
                break;
            }
        }
        Ok(())
    }

    /// Larger partitions make a narrow query read more, in proportion. Two sizes tell how much.
    fn estimate(&self, heat: usize, candidate: &Candidate) -> Option<Bill> {
        let own = *self.heats[heat].bills.get(candidate)?;
        let shrink = |heat: usize| self.heats[heat].model.shrink as f64;
        let before = heat.checked_sub(1).filter(|&before| shrink(before) >= 2.0 * shrink(heat));
        let coarser =
            before.and_then(|before| Some((before, self.heats[before].bills.get(candidate)?)));
        Some(coarser.map_or(own, |(before, &coarser)| {
            let reach = (shrink(heat) - 1.0) / (shrink(before) - shrink(heat));
            own.zip(coarser, |own, coarser| (own - (coarser - own) * reach).max(own / shrink(heat)))
        }))
    }

    /// Those of a heat, the best first, without any that adds nothing to a simpler one.
    fn ranking(&self, heat: usize) -> Vec<(&Candidate, f64)> {
        let total = |own: &Candidate| Some(self.estimate(heat, own)?.total());
        let score = |own: &Candidate| Some(total(own)? * (1.0 + WORTH_A_PART * parts(own) as f64));
        let earns_its_extras = |own: &&Candidate| {
            let simpler = own.plan().into_iter().flat_map(Plan::without_an_extra);
            simpler
                .filter_map(|plan| score(&Candidate::Proposed(plan)))
                .all(|other| score(own) < Some(other))
        };
        let mut ranked: Vec<(&Candidate, f64, f64)> = (self.heats[heat].bills.keys())
            .filter(earns_its_extras)
            .filter_map(|own| Some((own, total(own)?, score(own)?)))
            .collect();
        ranked.sort_by(|a, b| a.2.total_cmp(&b.2));
        let mut kept: Vec<(&Candidate, f64)> = Vec::new();
        for (own, total, _) in ranked {
            let is_twin = |&(other, others): &(&Candidate, f64)| {
                let is_alike = kind(other) == kind(own) || other.plan().is_none();
                is_alike && (total - others).abs() <= TWINS * others
            };
            if *own == self.today || !kept.iter().any(is_twin) {
                kept.push((own, total));
            }
        }
        kept
    }

    /// Of the latest heat, but for today's layout, which runs in all.
    fn best(&self, Cut(count, factor): Cut) -> Vec<(Candidate, f64)> {
        let (mut ranking, mut kinds) = (self.ranking(self.heats.len() - 1), HashSet::new());
        ranking.retain(|&(own, _)| *own != self.today);
        let chosen = ranking.iter().enumerate().filter(|&(place, &(own, total))| {
            (kinds.insert(kind(own)) && total <= factor * ranking[0].1) || place < count
        });
        chosen.map(|(_, &(own, total))| (own.clone(), total)).collect()
    }

    fn record(&self, scenario: &Scenario, finalists: &[Candidate]) -> Search {
        let round = |heat: &Heat| Round { candidates: heat.bills.len(), shrink: heat.model.shrink };
        let priced: HashSet<&Candidate> =
            self.heats.iter().flat_map(|heat| heat.bills.keys()).collect();
        Search {
            candidates: priced.len(),
            rounds: self.heats.iter().map(round).collect(),
            seconds: self.started.elapsed().as_secs_f64(),
            beaten: self.beaten(scenario, finalists),
        }
    }

    /// The best of each kind but those of the finalists, as it stood in its last heat.
    fn beaten(&self, scenario: &Scenario, finalists: &[Candidate]) -> Vec<Beaten> {
        let mut kinds: HashSet<&str> = finalists.iter().map(kind).collect();
        let mut beaten = Vec::new();
        for heat in (0..self.heats.len()).rev() {
            let ranking = self.ranking(heat);
            let bills = finalists.iter().filter_map(|own| self.estimate(heat, own));
            let Some(best) = bills.min_by(|a, b| a.total().total_cmp(&b.total())) else { continue };
            for (own, _) in ranking.into_iter().filter(|(own, _)| kinds.insert(kind(own))) {
                let extra = self.estimate(heat, own).unwrap_or(best).less(best);
                beaten.push(Beaten { name: own.name(scenario), round: heat + 1, extra });
            }
        }
        beaten
    }
}

/// The scenario with today's layout and the finalists.
pub fn search(scenario: &Scenario, options: &Options) -> Result<(Scenario, Search)> {
    let space = Space::new(scenario);
    let today = Candidate::Given(scenario.layouts[0].name.clone());
    let given = scenario.layouts.iter().filter(|layout| scenario.can_buy(layout));
    let given = given.map(|layout| Candidate::Given(layout.name.clone()));
    let mut field: Vec<Candidate> =
        given.chain(space.seeds().into_iter().map(Candidate::Proposed)).collect();
    let mut race =
        Race { options, started: Instant::now(), today: today.clone(), heats: Vec::new() };
    for rung in &RUNGS {
        let model = Miniature::new(scenario, rung.size);
        let same = race.heats.last().filter(|heat| heat.model.is(&model));
        let bills = same.map(|heat| heat.bills.clone()).unwrap_or_default();
        race.heats.push(Heat { model, bills });
        let plain =
            space.plain(field.iter().filter_map(Candidate::plan).filter(|_| !rung.only_reforms));
        race.enter(
            [today.clone()]
                .into_iter()
                .chain(field)
                .chain(plain.into_iter().map(Candidate::Proposed)),
        )?;
        for _ in 0..rung.steps {
            let leaders = race.best(rung.leaders);
            let plans = leaders.iter().filter_map(|(own, _)| own.plan());
            let next = plans.flat_map(|plan| match rung.only_reforms {
                true => space.reforms(plan),
                false => space.neighbours(plan, leaders[0].1),
            });
            race.enter(next.map(Candidate::Proposed))?;
        }
        field = race.best(rung.kept).into_iter().map(|(own, _)| own).collect();
    }
    if scenario.rows_loaded() > LARGE_ROWS {
        field = race.best(Cut(1, 1.2)).into_iter().map(|(own, _)| own).take(2).collect();
    }
    let finalists: Vec<Candidate> =
        [today].into_iter().chain(field.into_iter().take(FINALISTS)).collect();
    let with_finalists = scenario.with(&finalists.iter().collect::<Vec<_>>(), Vec::new())?;
    Ok((with_finalists, race.record(scenario, &finalists)))
}
