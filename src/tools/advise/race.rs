//! The standings of a search: which candidates may run, what each cost on each model, and who leads.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::miniature::Miniature;
use super::proposal::{Candidate, Proposal};
use crate::formats::snowflake::vetting::{Impossible, Need, Step};
use crate::pricing::Round;
use crate::pricing::{Bill, NARROW};
use crate::{Options, Plan, Result};

/// Each part of a plan must save this share of the bill to earn its place.
const WORTH_A_PART: f64 = 0.002;
/// Two of a kind whose bills are this close count as one.
const TWINS: f64 = 0.001;
/// A simpler candidate stays in while it costs at most this many times the leader. That is the gap
/// which the rates can close, and as much again for the model's error.
const SIMPLER_WITHIN: f64 = 1.0 + 2.0 * NARROW;
/// Candidates are compiled this many at a time, as their schedules count towards a scenario's limits.
const VETTED_TOGETHER: usize = 24;

/// Whether the user can act on a candidate as the scenario stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Allowed,
    RuledOut,
}

/// A selection from a ranking.
#[derive(Clone, Copy)]
pub struct Cut {
    /// So many from the top, whatever their kind.
    pub first: usize,
    /// And the best of each kind, if it costs at most this many times the leader.
    pub kinds_within: f64,
}

/// A place in a ranking.
#[derive(Clone, Copy)]
pub struct Ranked<'r> {
    pub candidate: &'r Candidate,
    /// Its estimate for twelve months.
    pub dollars: f64,
    pub effort: u32,
}

/// What it would take to change to a candidate.
struct Vetted {
    needs: Result<BTreeSet<Need>, Impossible>,
    effort: u32,
}

/// The candidates that have run on one model.
struct Heat<'a> {
    model: Miniature<'a>,
    bills: IndexMap<Candidate, Bill>,
}

pub struct Race<'a> {
    scenario: &'a Plan,
    options: &'a Options,
    today: Candidate,
    vetted: HashMap<Candidate, Vetted>,
    heats: Vec<Heat<'a>>,
}

/// A proposal's chief means. Each of the user's own layouts is a kind by itself.
pub fn kind(candidate: &Candidate) -> &str {
    match candidate {
        Candidate::Given(name) => name,
        Candidate::Proposed(plan) => plan.kind(),
    }
}

impl<'a> Race<'a> {
    pub fn new(scenario: &'a Plan, options: &'a Options) -> Self {
        let today = Candidate::Given(scenario.layouts[0].name.clone());
        let no_change = Vetted {
            needs: Ok(BTreeSet::new()),
            effort: 0,
        };
        let vetted = HashMap::from([(today.clone(), no_change)]);
        Self {
            scenario,
            options,
            today,
            vetted,
            heats: Vec::new(),
        }
    }

    pub fn today(&self) -> &Candidate {
        &self.today
    }

    /// On a table so small that two models are the same, the bills carry over.
    pub fn open_heat(&mut self, model: Miniature<'a>) {
        let same = self.heats.last().filter(|heat| heat.model.is(&model));
        let bills = same.map(|heat| heat.bills.clone()).unwrap_or_default();
        self.heats.push(Heat { model, bills });
    }

    pub fn last_heat(&self) -> usize {
        self.heats.len() - 1
    }

    /// Runs today's layout, and the candidates that are possible, in the latest heat. They also run
    /// in the heat before, which their estimates need.
    pub fn enter(&mut self, candidates: Vec<Candidate>) -> Result<()> {
        let mut candidates: IndexSet<Candidate> =
            [self.today.clone()].into_iter().chain(candidates).collect();
        self.vet(&candidates)?;
        candidates.retain(|candidate| self.vetted[candidate].needs.is_ok());

        for heat in self.heats.iter_mut().rev().take(2) {
            let new: Vec<&Candidate> = candidates
                .iter()
                .filter(|&candidate| !heat.bills.contains_key(candidate))
                .collect();
            let bills = heat.model.bills(&new, self.options)?;
            heat.bills.extend(new.into_iter().cloned().zip(bills));
            if heat.model.shrink == 1 {
                break;
            }
        }
        Ok(())
    }

    fn vet(&mut self, candidates: &IndexSet<Candidate>) -> Result<()> {
        let new: Vec<&Candidate> = candidates
            .iter()
            .filter(|&candidate| !self.vetted.contains_key(candidate))
            .collect();
        for group in new.chunks(VETTED_TOGETHER) {
            // Keys can be compared only within one compilation, so today's layout is in each.
            let compiled = self
                .scenario
                .with(&[&[&self.today], group].concat(), Vec::new())?;
            let today = self.today.layout_in(&compiled, self.scenario);
            for &candidate in group {
                let to = candidate.layout_in(&compiled, self.scenario);
                let step = Step {
                    scenario: &compiled,
                    today,
                    to,
                };
                let vetted = Vetted {
                    needs: step.needs(),
                    effort: step.effort(),
                };
                self.vetted.insert(candidate.clone(), vetted);
            }
        }
        Ok(())
    }

    /// What the user would have to allow for a candidate that has run.
    pub fn needs(&self, candidate: &Candidate) -> Vec<Need> {
        self.vetted[candidate]
            .needs
            .iter()
            .flatten()
            .copied()
            .collect()
    }

    /// Why a candidate that was entered cannot be advised, if it cannot.
    pub fn why_not(&self, candidate: &Candidate) -> Option<String> {
        match &self.vetted[candidate].needs {
            Err(reason) => Some((*reason).to_owned()),
            Ok(needs) if needs.is_empty() => None,
            Ok(needs) => {
                let settings: Vec<String> = needs.iter().map(|need| need.setting()).collect();
                Some(format!("it needs {}", settings.join(" and ")))
            }
        }
    }

    fn lane(&self, candidate: &Candidate) -> Lane {
        if self.needs(candidate).is_empty() {
            Lane::Allowed
        } else {
            Lane::RuledOut
        }
    }

    /// The bill that a candidate would have on the real table, going by one heat. Larger partitions
    /// make a narrow query read more, in proportion, and a second, coarser model tells how much.
    pub fn estimate(&self, heat: usize, candidate: &Candidate) -> Option<Bill> {
        let bill = *self.heats[heat].bills.get(candidate)?;
        let shrink = self.heats[heat].model.shrink as f64;
        let Some(before) = self.heats[..heat].last() else {
            return Some(bill);
        };
        let coarser_shrink = before.model.shrink as f64;
        let coarser = before
            .bills
            .get(candidate)
            .filter(|_| coarser_shrink >= 2.0 * shrink);
        let Some(&coarser) = coarser else {
            return Some(bill);
        };

        let reach = (shrink - 1.0) / (coarser_shrink - shrink);
        Some(bill.zip(coarser, |fine, coarse| {
            (fine - (coarse - fine) * reach).max(fine / shrink)
        }))
    }

    /// Its dollars, with a little added for each part. `None` if it has not run in this heat.
    fn score(&self, heat: usize, candidate: &Candidate) -> Option<f64> {
        let parts = candidate.plan().map_or(0, Proposal::parts);
        Some(self.estimate(heat, candidate)?.total() * (1.0 + WORTH_A_PART * parts as f64))
    }

    fn earns_its_extras(&self, heat: usize, candidate: &Candidate) -> bool {
        let simpler = candidate
            .plan()
            .into_iter()
            .flat_map(Proposal::without_an_extra);
        simpler
            .filter_map(|plan| self.score(heat, &Candidate::Proposed(plan)))
            .all(|simpler| self.score(heat, candidate) < Some(simpler))
    }

    /// One lane of a heat, the best first, without any that adds nothing to one before it.
    pub fn ranking(&self, heat: usize, lane: Lane) -> Vec<Ranked<'_>> {
        let mut scored: Vec<(&Candidate, f64)> = (self.heats[heat].bills.keys())
            .filter(|candidate| self.lane(candidate) == lane)
            .filter(|candidate| self.earns_its_extras(heat, candidate))
            .filter_map(|candidate| Some((candidate, self.score(heat, candidate)?)))
            .collect();
        scored.sort_by(|a, b| a.1.total_cmp(&b.1));

        let mut ranking: Vec<Ranked> = Vec::new();
        for (candidate, _) in scored {
            let dollars = self
                .estimate(heat, candidate)
                .expect("it has a score")
                .total();
            let effort = self.vetted[candidate].effort;
            let is_twin = |other: &Ranked| {
                let is_alike =
                    kind(other.candidate) == kind(candidate) || other.candidate.plan().is_none();
                is_alike
                    && other.effort <= effort
                    && (dollars - other.dollars).abs() <= TWINS * other.dollars
            };
            if *candidate == self.today || !ranking.iter().any(is_twin) {
                ranking.push(Ranked {
                    candidate,
                    dollars,
                    effort,
                });
            }
        }
        ranking
    }

    /// The latest heat's ranking without today's layout, which goes on whatever its place.
    fn challengers(&self, lane: Lane) -> Vec<Ranked<'_>> {
        let mut ranking = self.ranking(self.last_heat(), lane);
        ranking.retain(|entry| *entry.candidate != self.today);
        ranking
    }

    pub fn best(&self, lane: Lane, cut: Cut) -> Vec<Ranked<'_>> {
        let ranking = self.challengers(lane);
        let mut kinds = HashSet::new();
        let mut chosen = Vec::new();
        for (place, entry) in ranking.iter().enumerate() {
            let leads_its_kind = kinds.insert(kind(entry.candidate));
            let is_close = entry.dollars <= cut.kinds_within * ranking[0].dollars;
            if place < cut.first || (leads_its_kind && is_close) {
                chosen.push(*entry);
            }
        }
        chosen
    }

    /// The allowed candidates near the leader that are less effort than every cheaper one. The
    /// simplest comes first.
    pub fn simpler_rivals(&self) -> Vec<Ranked<'_>> {
        let ranking = self.challengers(Lane::Allowed);
        let Some(leader) = ranking.first() else {
            return Vec::new();
        };
        let mut least_effort = leader.effort;
        let mut rivals = Vec::new();
        for entry in &ranking {
            if entry.effort < least_effort && entry.dollars <= SIMPLER_WITHIN * leader.dollars {
                least_effort = entry.effort;
                rivals.insert(0, *entry);
            }
        }
        rivals
    }

    /// How many different candidates have run.
    pub fn priced(&self) -> usize {
        self.heats
            .iter()
            .flat_map(|heat| heat.bills.keys())
            .collect::<HashSet<_>>()
            .len()
    }

    pub fn rounds(&self) -> Vec<Round> {
        let round = |heat: &Heat| Round {
            candidates: heat.bills.len(),
            shrink: heat.model.shrink,
        };
        self.heats.iter().map(round).collect()
    }
}
