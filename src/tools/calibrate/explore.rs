//! Searches for the service's settings that follow a history best.
//!
//! The *misfit* of some settings is how far a simulation with them lies from the history.

use rayon::prelude::*;

use super::hours::Hours;
use super::knobs::Knob;
use crate::base::time::HOUR;
use crate::simulate::Usage;
use crate::spec::ServiceSettings;
use crate::{Options, Plan, Result};

/// Without `--sample`, the wide search simulates about this many rows.
pub const SEARCH_ROWS: u64 = 2_000_000;
/// Without `--sample`, the leaders of the wide search are tried again on up to this many rows.
pub const FINAL_ROWS: u64 = 64_000_000;
/// How many of the wide search's settings are tried again.
const LEADERS: usize = 24;
/// A run of up to this many rows cannot keep the cores busy, so several run at once.
const SMALL_ROWS: u64 = 4 * SEARCH_ROWS;
/// The search ends at this misfit.
const EXACT: f64 = 1e-6;
/// The search ends after this many steps in a row that find nothing better.
const PATIENCE: usize = 6;
/// The wide search ends once it has tried this many settings.
const MOST_TRIED: usize = 500;
/// A setting goes back to the scenario's unless that makes the misfit this much worse.
const WORTH_CHANGING: f64 = 1.15;

/// Simulates settings on one sample of the table, and remembers how each did.
pub struct Explorer<'a> {
    /// The first layout alone, over the history's days and with no queries.
    plan: Plan,
    options: &'a Options,
    hours: &'a Hours,
    /// The simulated time of the history's first hour.
    from: i64,
    tried: Vec<Tried>,
}

/// Settings that have been simulated.
struct Tried {
    settings: ServiceSettings,
    /// What the service did in each hour of the history.
    usage: Vec<Usage>,
    misfit: f64,
    /// Whether each knob has been turned from here.
    is_explored: bool,
}

impl<'a> Explorer<'a> {
    /// Makes an explorer that lays the history over `plan`, starting at the simulated time `from`.
    pub fn new(plan: Plan, options: &'a Options, hours: &'a Hours, from: i64) -> Self {
        Self {
            plan,
            options,
            hours,
            from,
            tried: Vec::new(),
        }
    }

    /// Says how many settings it has simulated and on what sample, if it has simulated any.
    pub fn effort(&self) -> Option<String> {
        let count = self.tried.len();
        if count == 0 {
            return None;
        }
        Some(match self.plan.sample.asked() {
            None => format!("{count} on every row"),
            Some(one_in) => format!("{count} on one row in {one_in}"),
        })
    }

    /// Gives what the service did each hour, under settings that have been tried.
    pub fn usage(&self, settings: ServiceSettings) -> &[Usage] {
        &self.find(settings).expect("they were tried").usage
    }

    /// Gives the misfit of settings that have been tried.
    pub fn misfit(&self, settings: ServiceSettings) -> f64 {
        self.find(settings).expect("they were tried").misfit
    }

    fn find(&self, settings: ServiceSettings) -> Option<&Tried> {
        self.tried.iter().find(|tried| tried.settings == settings)
    }

    /// Simulates each of `candidates` that has not been tried.
    pub fn simulate(&mut self, candidates: &[ServiceSettings]) -> Result<()> {
        let mut new = Vec::new();
        for &settings in candidates {
            if self.find(settings).is_none() && !new.contains(&settings) {
                new.push(settings);
            }
        }

        let is_small = self.plan.rows_loaded() <= SMALL_ROWS;
        let runs = if is_small {
            rayon::current_num_threads()
        } else {
            1
        };
        let tried: Vec<Vec<Tried>> = new
            .par_chunks(new.len().div_ceil(runs).max(1))
            .map(|share| self.run_together(share))
            .collect::<Result<_>>()?;
        self.tried.extend(tried.into_iter().flatten());
        Ok(())
    }

    /// Runs settings as the layouts of one scenario, so that they share its rows.
    fn run_together(&self, candidates: &[ServiceSettings]) -> Result<Vec<Tried>> {
        let outcome = crate::run(&self.plan.trial_of_settings(candidates), self.options)?;
        assert_eq!(outcome.findings.layouts.len(), candidates.len());

        let mut tried = Vec::new();
        for (&settings, found) in candidates.iter().zip(&outcome.findings.layouts) {
            let mut usage = vec![Usage::default(); self.hours.bytes.len()];
            for hour in found.hours.iter().filter(|hour| hour.start >= self.from) {
                if let Some(slot) = usage.get_mut(((hour.start - self.from) / HOUR) as usize) {
                    *slot = hour.usage();
                }
            }
            let misfit = self.hours.misfit(&usage);
            tried.push(Tried {
                settings,
                usage,
                misfit,
                is_explored: false,
            });
        }
        Ok(tried)
    }

    /// Finds the best settings, starting from those `given` in the scenario. If there is a `sparse`
    /// explorer, that searches widely, and this one only near its leaders.
    pub fn fit(
        &mut self,
        given: ServiceSettings,
        sparse: Option<&mut Self>,
    ) -> Result<ServiceSettings> {
        self.simulate(&[given])?;
        let grids = self.grids(given);
        let Some(sparse) = sparse.filter(|_| self.misfit(given) > EXACT) else {
            return self.explore(given, grids, MOST_TRIED);
        };

        sparse.explore(given, grids, MOST_TRIED)?;
        sparse.tried.sort_by(|a, b| a.misfit.total_cmp(&b.misfit));
        let leaders = sparse
            .tried
            .iter()
            .take(LEADERS)
            .map(|tried| tried.settings);
        self.explore(given, leaders.collect(), 2 * LEADERS)
    }

    /// Gives the settings that a wide search starts with. Knobs trade off against each other, which
    /// leaves many dips, so two pairs of them are tried as grids.
    fn grids(&self, given: ServiceSettings) -> Vec<ServiceSettings> {
        let rates = self.hours.peak_rates();
        let mut grids = Vec::new();
        for settings in Knob::DepthThreshold.each_turn(given, &rates) {
            grids.extend(
                Knob::MinGain
                    .each_turn(settings, &rates)
                    .into_iter()
                    .step_by(2),
            );
        }
        for settings in Knob::MaxRate.each_turn(given, &rates) {
            grids.extend(Knob::JobSize.each_turn(settings, &rates));
        }
        grids
    }

    /// Tries `next`, and then keeps turning one knob at a time from the best settings that it has
    /// not yet explored. It takes no further step once it has tried `most_tried` settings.
    fn explore(
        &mut self,
        given: ServiceSettings,
        mut next: Vec<ServiceSettings>,
        most_tried: usize,
    ) -> Result<ServiceSettings> {
        self.simulate(&[given])?;
        let rates = self.hours.peak_rates();
        let mut best = given;
        let mut steps_in_vain = 0;

        while self.misfit(best) > EXACT && steps_in_vain < PATIENCE && self.tried.len() < most_tried
        {
            self.simulate(&next)?;
            steps_in_vain += 1;
            for &settings in &next {
                if self.misfit(settings) < self.misfit(best) {
                    best = settings;
                    steps_in_vain = 0;
                }
            }

            let unexplored = self.tried.iter_mut().filter(|tried| !tried.is_explored);
            let Some(from) = unexplored.min_by(|a, b| a.misfit.total_cmp(&b.misfit)) else {
                break;
            };
            from.is_explored = true;
            next = Knob::ALL
                .map(|knob| knob.each_turn(from.settings, &rates))
                .concat();
        }
        self.without_needless_changes(best, given)
    }

    /// Turns each knob of `best` back to its `given` value, unless that fits clearly worse.
    fn without_needless_changes(
        &mut self,
        mut best: ServiceSettings,
        given: ServiceSettings,
    ) -> Result<ServiceSettings> {
        let mut least_misfit = self.misfit(best);
        // It goes round twice, since one change may only have made up for another.
        for _ in 0..2 {
            for knob in Knob::ALL.into_iter().rev() {
                let turned_back = knob.turned(best, knob.value_in(given));
                self.simulate(&[turned_back])?;

                let misfit = self.misfit(turned_back);
                least_misfit = least_misfit.min(misfit);
                if misfit <= WORTH_CHANGING * least_misfit + EXACT {
                    best = turned_back;
                }
            }
        }
        Ok(best)
    }
}
