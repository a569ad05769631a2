//! Searches for the service's settings that follow a history best.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::hours::Hours;
use crate::base::time::HOUR;
use crate::plan::{Layout, Plan};
use crate::simulate::Usage;
use crate::spec::Policy;
use crate::{Options, Result};

/// Without `--sample`, the wide search simulates about this many rows, and its leaders up to this many.
pub const SEARCH_ROWS: u64 = 2_000_000;
pub const FINAL_ROWS: u64 = 64_000_000;
const LEADERS: usize = 24;
/// The search ends at this misfit, after this many steps in vain, or once it has tried this many settings.
const EXACT: f64 = 1e-6;
const PATIENCE: usize = 6;
const MOST_TRIED: usize = 500;
/// A setting goes back to the scenario's unless that makes the misfit this much worse.
const WORTH_CHANGING: f64 = 1.15;

/// A setting: its name, the values to try, and where it is in a policy.
pub struct Knob {
    pub name: &'static str,
    values: Vec<f64>,
    pub get: fn(&Policy) -> f64,
    set: fn(&mut Policy, f64),
}

impl Knob {
    pub fn all(peak_rates: Vec<f64>) -> [Self; 5] {
        let knob = |name, values: &[f64], get, set| Self {
            name,
            values: values.to_vec(),
            get,
            set,
        };
        let depths = [
            2., 3., 4., 5., 6., 7., 8., 9., 10., 12., 14., 16., 20., 24., 32.,
        ];
        [
            knob(
                "max_rate",
                &peak_rates,
                |own| own.bytes_per_second,
                |own, to| own.bytes_per_second = to,
            ),
            knob(
                "depth_threshold",
                &depths,
                |own| own.depth_threshold as f64,
                |own, to| own.depth_threshold = to as u64,
            ),
            knob(
                "min_gain",
                &[1.25, 1.5, 1.8, 2., 2.5, 3., 4.],
                |own| own.min_gain,
                |own, to| own.min_gain = to,
            ),
            knob(
                "leftovers",
                &[0., 1., 2., 3., 4., 8.],
                |own| own.leftovers as f64,
                |own, to| own.leftovers = to as u64,
            ),
            knob(
                "job_size",
                &[25., 50., 100., 200., 400., 800., 1600.],
                |own| own.job_size as f64,
                |own, to| own.job_size = to as u64,
            ),
        ]
    }

    fn along(&self, from: Policy) -> Vec<Policy> {
        self.values
            .iter()
            .map(|&value| self.with(from, value))
            .collect()
    }

    fn with(&self, mut policy: Policy, value: f64) -> Policy {
        (self.set)(&mut policy, value);
        policy
    }
}

pub struct Search<'a> {
    /// The first layout alone, over the history's days and with no queries.
    pub scenario: Plan,
    pub options: &'a Options,
    pub hours: &'a Hours,
    /// The simulated time of the history's first hour.
    pub from: i64,
    pub tried: IndexMap<String, Tried>,
}

pub struct Tried {
    policy: Policy,
    /// For each hour of the history.
    usage: Vec<Usage>,
    misfit: f64,
}

impl Search<'_> {
    pub fn usage(&self, policy: Policy) -> &[Usage] {
        &self.tried[&format!("{policy:?}")].usage
    }

    pub fn misfit(&self, policy: Policy) -> f64 {
        self.tried[&format!("{policy:?}")].misfit
    }

    /// The first of the best. They run as the layouts of one scenario, so they share its rows.
    pub fn best(&mut self, policies: Vec<Policy>) -> Result<Policy> {
        let named = policies
            .iter()
            .map(|&policy| (format!("{policy:?}"), policy));
        let new: IndexMap<String, Policy> = named
            .filter(|(name, _)| !self.tried.contains_key(name))
            .collect();
        let layouts: Vec<Layout> = new
            .iter()
            .map(|(name, &policy)| Layout {
                name: name.clone(),
                policy,
                ..self.scenario.layouts[0].clone()
            })
            .collect();
        // One small run cannot keep the cores busy.
        let lanes = if self.scenario.rows_loaded() <= 4 * SEARCH_ROWS {
            rayon::current_num_threads()
        } else {
            1
        };
        let run = |layouts: &[Layout]| {
            let mut trial = self.scenario.clone();
            trial.layouts = layouts.to_vec();
            Ok(crate::run(&trial, self.options)?.findings.layouts)
        };
        let runs = layouts
            .par_chunks(layouts.len().div_ceil(lanes).max(1))
            .map(run);
        for found in runs.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let mut usage = vec![Usage::default(); self.hours.bytes.len()];
            for hour in found.hours.iter().filter(|hour| hour.start >= self.from) {
                usage
                    .get_mut(((hour.start - self.from) / HOUR) as usize)
                    .into_iter()
                    .for_each(|own| *own = hour.usage());
            }
            let (policy, misfit) = (new[&found.name], self.hours.misfit(&usage));
            self.tried.insert(
                found.name,
                Tried {
                    policy,
                    usage,
                    misfit,
                },
            );
        }
        Ok(policies
            .into_iter()
            .min_by(|&a, &b| self.misfit(a).total_cmp(&self.misfit(b)))
            .expect("there are some"))
    }

    /// It searches widely on a `sparse` sample, if there is one, and then near that one's leaders.
    pub fn fit(
        &mut self,
        given: Policy,
        knobs: &[Knob; 5],
        sparse: Option<&mut Self>,
    ) -> Result<Policy> {
        self.best(vec![given])?;
        // Settings trade off against each other, which leaves many dips, so two pairs start as grids.
        let depths = knobs[1]
            .along(given)
            .into_iter()
            .flat_map(|from| knobs[2].along(from).into_iter().step_by(2));
        let paces = knobs[0]
            .along(given)
            .into_iter()
            .flat_map(|from| knobs[4].along(from));
        let grids = depths.chain(paces).collect();
        let Some(sparse) = sparse.filter(|_| self.misfit(given) > EXACT) else {
            return self.explore(given, knobs, grids, MOST_TRIED);
        };
        sparse.explore(given, knobs, grids, MOST_TRIED)?;
        sparse
            .tried
            .sort_by(|_, a, _, b| a.misfit.total_cmp(&b.misfit));
        let leaders = sparse
            .tried
            .values()
            .take(LEADERS)
            .map(|own| own.policy)
            .collect();
        self.explore(given, knobs, leaders, 2 * LEADERS)
    }

    /// Tries `next`, and then keeps varying one setting at a time of the best that it has not yet varied.
    fn explore(
        &mut self,
        given: Policy,
        knobs: &[Knob; 5],
        mut next: Vec<Policy>,
        most: usize,
    ) -> Result<Policy> {
        let (mut best, mut varied, mut in_vain) = (self.best(vec![given])?, Vec::new(), 0);
        while self.misfit(best) > EXACT && in_vain < PATIENCE && self.tried.len() < most {
            let found = self.best([vec![best], next].concat())?;
            in_vain = if self.misfit(found) < self.misfit(best) {
                0
            } else {
                in_vain + 1
            };
            best = found;
            let open = self
                .tried
                .iter()
                .filter(|(name, _)| !varied.contains(*name));
            let Some((name, from)) = open.min_by(|a, b| a.1.misfit.total_cmp(&b.1.misfit)) else {
                break;
            };
            varied.push(name.clone());
            next = knobs
                .iter()
                .flat_map(|knob| knob.along(from.policy))
                .collect();
        }
        let mut least = self.misfit(best);
        // Twice, since one setting may only have made up for another.
        for knob in knobs.iter().rev().chain(knobs.iter().rev()) {
            let as_given = self.best(vec![knob.with(best, (knob.get)(&given))])?;
            least = least.min(self.misfit(as_given));
            best = if self.misfit(as_given) <= WORTH_CHANGING * least + EXACT {
                as_given
            } else {
                best
            };
        }
        Ok(best)
    }
}
