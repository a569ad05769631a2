//! The standings of a search: which candidates may run, what each cost on each model, and who leads.
//!
//! A search has rounds. Each prices some candidates on one scale model, which is larger than the last.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::bills::bills_on;
use super::layouts::trial_with;
use super::proposal::{Candidate, Proposal};
use crate::formats::snowflake::vetting::{Impossible, Need, Step};
use crate::plan::ScaleModel;
use crate::pricing::{Bill, NARROW, Round};
use crate::{Options, Plan, Result};

/// Each part of a proposal must save this share of the bill to earn its place.
const WORTH_A_PART: f64 = 0.002;
/// Two of a kind whose bills are this close count as one.
const TWINS: f64 = 0.001;
/// A simpler candidate stays in while it costs at most this many times the leader. That is the gap
/// which the rates can close, and as much again for the model's error.
const SIMPLER_WITHIN: f64 = 1.0 + 2.0 * NARROW;
/// Candidates are compiled this many at a time, as their schedules count towards a scenario's limits.
const VETTED_TOGETHER: usize = 24;
/// A bill is extrapolated from two models only if one shrinks the table this many times more.
const LEAST_SHRINK_RATIO: f64 = 2.0;

/// Whether the user can act on a candidate as the scenario stands. The two are ranked apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Eligibility {
    Allowed,
    RuledOut,
}

/// Which candidates to take from a ranking.
#[derive(Clone, Copy)]
pub struct Selection {
    /// It takes so many from the top, whatever their kind.
    pub first: usize,
    /// It also takes the best of each kind, if that costs at most this many times the leader.
    pub kinds_within: f64,
}

/// A place in a ranking.
#[derive(Clone, Copy)]
pub struct Ranked<'r> {
    pub candidate: &'r Candidate,
    /// Its estimate for twelve months.
    pub dollars: f64,
    /// How much work it is for the user to change to it.
    pub effort: u32,
}

impl Ranked<'_> {
    /// Whether this adds nothing to a `better` one: it is alike, costs the same and is no easier.
    fn repeats(&self, better: &Self) -> bool {
        let is_alike = better.candidate.kind() == self.candidate.kind()
            || better.candidate.proposal().is_none();
        let costs_the_same = (self.dollars - better.dollars).abs() <= TWINS * better.dollars;
        is_alike && costs_the_same && better.effort <= self.effort
    }
}

/// What it would take to change to a candidate.
struct Vetted {
    needs: Result<BTreeSet<Need>, Impossible>,
    effort: u32,
}

/// The model of one round, and the bill of each candidate that has run on it.
struct RoundBills<'a> {
    model: ScaleModel<'a>,
    bills: IndexMap<Candidate, Bill>,
}

/// All that a search has found out so far.
pub struct Standings<'a> {
    plan: &'a Plan,
    options: &'a Options,
    today: Candidate,
    vetted: HashMap<Candidate, Vetted>,
    rounds: Vec<RoundBills<'a>>,
}

impl<'a> Standings<'a> {
    /// Starts a search in which nothing has run.
    pub fn new(plan: &'a Plan, options: &'a Options) -> Self {
        let today = Candidate::Given(plan.layouts[0].name.clone());
        let no_change = Vetted {
            needs: Ok(BTreeSet::new()),
            effort: 0,
        };
        let vetted = HashMap::from([(today.clone(), no_change)]);
        Self {
            plan,
            options,
            today,
            vetted,
            rounds: Vec::new(),
        }
    }

    /// Gives the scenario's first layout, which is how the table is kept now.
    pub fn today(&self) -> &Candidate {
        &self.today
    }

    /// Starts a round. On a table so small that its model is the last round's, the bills carry over.
    pub fn open_round(&mut self, model: ScaleModel<'a>) {
        let bills = match self.rounds.last() {
            Some(last) if last.model.is_same_as(&model) => last.bills.clone(),
            _ => IndexMap::new(),
        };
        self.rounds.push(RoundBills { model, bills });
    }

    /// Gives the index of the latest round.
    pub fn last_round(&self) -> usize {
        self.rounds.len() - 1
    }

    /// Runs today's layout, and the candidates that are possible, in the latest round. They also
    /// run in the round before, which their estimates need.
    pub fn enter(&mut self, candidates: Vec<Candidate>) -> Result<()> {
        let mut candidates: IndexSet<Candidate> =
            [self.today.clone()].into_iter().chain(candidates).collect();
        self.vet(&candidates)?;
        candidates.retain(|candidate| self.vetted[candidate].needs.is_ok());

        for round in self.rounds.iter_mut().rev().take(2) {
            let new: Vec<&Candidate> = candidates
                .iter()
                .filter(|&candidate| !round.bills.contains_key(candidate))
                .collect();
            let bills = bills_on(&round.model, self.plan, &new, self.options)?;
            round.bills.extend(new.into_iter().cloned().zip(bills));

            // A model with the real partitions needs no second one to correct it.
            if round.model.shrink == 1 {
                break;
            }
        }
        Ok(())
    }

    /// Works out what it would take to change to each candidate that is new.
    fn vet(&mut self, candidates: &IndexSet<Candidate>) -> Result<()> {
        let new: Vec<&Candidate> = candidates
            .iter()
            .filter(|&candidate| !self.vetted.contains_key(candidate))
            .collect();
        for group in new.chunks(VETTED_TOGETHER) {
            // Keys can be compared only within one compilation, so today's layout is in each.
            let compiled = trial_with(self.plan, &[&[&self.today], group].concat())?;
            let layout_of = |candidate: &Candidate| {
                let name = candidate.name(self.plan);
                let layout = compiled.layouts.iter().find(|layout| layout.name == name);
                layout.expect("it was compiled")
            };

            let today = layout_of(&self.today);
            for &candidate in group {
                let step = Step {
                    plan: &compiled,
                    today,
                    to: layout_of(candidate),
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

    /// Gives what the user would have to allow for a candidate that has run.
    pub fn needs(&self, candidate: &Candidate) -> Vec<Need> {
        let needs = self.vetted[candidate].needs.as_ref();
        let needs = needs.expect("only what is possible runs");
        needs.iter().copied().collect()
    }

    /// Says why a candidate that was entered cannot be advised, if it cannot.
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

    fn eligibility(&self, candidate: &Candidate) -> Eligibility {
        if self.needs(candidate).is_empty() {
            Eligibility::Allowed
        } else {
            Eligibility::RuledOut
        }
    }

    /// Gives the bill that a candidate would have on the real table, if it ran in this round.
    ///
    /// Larger partitions make a narrow query read more, in proportion. The coarser model of the
    /// round before tells how much, so each line is extrapolated to a shrink of 1.
    pub fn estimate(&self, round: usize, candidate: &Candidate) -> Option<Bill> {
        let bill = *self.rounds[round].bills.get(candidate)?;
        let shrink = self.rounds[round].model.shrink as f64;
        let Some(before) = self.rounds[..round].last() else {
            return Some(bill);
        };
        let coarser_shrink = before.model.shrink as f64;
        if coarser_shrink < LEAST_SHRINK_RATIO * shrink {
            return Some(bill);
        }
        let Some(&coarser) = before.bills.get(candidate) else {
            return Some(bill);
        };

        let reach = (shrink - 1.0) / (coarser_shrink - shrink);
        Some(bill.zip(coarser, |fine, coarse| {
            (fine - (coarse - fine) * reach).max(fine / shrink)
        }))
    }

    /// Gives a candidate's dollars with a little added for each part, if it ran in this round.
    fn score(&self, round: usize, candidate: &Candidate) -> Option<f64> {
        let parts = candidate.proposal().map_or(0, Proposal::parts);
        Some(self.estimate(round, candidate)?.total() * (1.0 + WORTH_A_PART * parts as f64))
    }

    /// Whether a candidate beats each version of itself that ran without its batches or a search.
    fn earns_its_extras(&self, round: usize, candidate: &Candidate) -> bool {
        let Some(proposal) = candidate.proposal() else {
            return true;
        };
        let simpler = proposal.without_an_extra().into_iter();
        simpler
            .filter_map(|simpler| self.score(round, &Candidate::Proposed(simpler)))
            .all(|simpler| self.score(round, candidate) < Some(simpler))
    }

    /// Ranks the candidates of a round, the best first, without any that adds nothing to a better one.
    pub fn ranking(&self, round: usize, eligibility: Eligibility) -> Vec<Ranked<'_>> {
        let candidates = self.rounds[round].bills.keys();
        let mut scored: Vec<(&Candidate, f64)> = candidates
            .filter(|candidate| self.eligibility(candidate) == eligibility)
            .filter(|candidate| self.earns_its_extras(round, candidate))
            .filter_map(|candidate| Some((candidate, self.score(round, candidate)?)))
            .collect();
        scored.sort_by(|a, b| a.1.total_cmp(&b.1));

        let mut ranking: Vec<Ranked> = Vec::new();
        for (candidate, _) in scored {
            let bill = self.estimate(round, candidate).expect("it has a score");
            let entry = Ranked {
                candidate,
                dollars: bill.total(),
                effort: self.vetted[candidate].effort,
            };
            if *candidate == self.today || !ranking.iter().any(|better| entry.repeats(better)) {
                ranking.push(entry);
            }
        }
        ranking
    }

    /// Gives the latest round's ranking without today's layout, which goes on whatever its place.
    fn challengers(&self, eligibility: Eligibility) -> Vec<Ranked<'_>> {
        let mut ranking = self.ranking(self.last_round(), eligibility);
        ranking.retain(|entry| *entry.candidate != self.today);
        ranking
    }

    /// Selects from the challengers of the latest round, the best first.
    pub fn best(&self, eligibility: Eligibility, selection: Selection) -> Vec<Ranked<'_>> {
        let ranking = self.challengers(eligibility);
        let mut kinds = HashSet::new();
        let mut chosen = Vec::new();
        for (place, entry) in ranking.iter().enumerate() {
            let leads_its_kind = kinds.insert(entry.candidate.kind());
            let is_close = entry.dollars <= selection.kinds_within * ranking[0].dollars;
            if place < selection.first || (leads_its_kind && is_close) {
                chosen.push(*entry);
            }
        }
        chosen
    }

    /// Gives the allowed candidates near the leader that are less effort than every cheaper one.
    /// The simplest comes first.
    pub fn simpler_rivals(&self) -> Vec<Ranked<'_>> {
        let ranking = self.challengers(Eligibility::Allowed);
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

    /// Counts the different candidates that have run.
    pub fn priced(&self) -> usize {
        let candidates = self.rounds.iter().flat_map(|round| round.bills.keys());
        candidates.collect::<HashSet<_>>().len()
    }

    /// Describes each round, for the summary.
    pub fn rounds(&self) -> Vec<Round> {
        let describe = |round: &RoundBills| Round {
            candidates: round.bills.len(),
            shrink: round.model.shrink,
        };
        self.rounds.iter().map(describe).collect()
    }
}
