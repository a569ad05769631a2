//! Which layouts are worth trying: a first spread of them, and those one step from a good one.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::proposal::{Key, Proposal, Rebuild};
use super::terms::Term;
use crate::Plan;
use crate::base::time::{DAY, HOUR, MINUTE, MONTH};
use crate::plan::{Layout, Lookup};

const MOST_TERMS: usize = 4;
/// The first spread has this many keys of two terms at most.
const MOST_PAIRS: usize = 48;
const REBUILDS: [(&str, f64); 3] = [
    ("1 month", MONTH),
    ("1 week", (7 * DAY) as f64),
    ("1 day", DAY as f64),
];
const BATCHES: [(&str, i64); 5] = [
    ("1 minute", MINUTE),
    ("5 minutes", 5 * MINUTE),
    ("15 minutes", 15 * MINUTE),
    ("1 hour", HOUR),
    ("1 day", DAY),
];
/// Held rows are not scanned, so a batch must be a small part of the run or it seems to save scans.
const LEAST_BATCHES: i64 = 100;

pub struct Space<'a> {
    scenario: &'a Plan,
    terms: Vec<Term>,
    /// The columns that some query looks up by equality.
    searchable: BTreeSet<String>,
    /// When new queries begin, or a backfill ends.
    moments: BTreeSet<i64>,
    backfills: Vec<(i64, i64)>,
    /// With nothing but what today's pipeline needs.
    bare: Proposal,
}

fn looked_up(lookup: &Lookup) -> Vec<String> {
    match lookup {
        Lookup::Equal { column, .. } => vec![column.clone()],
        Lookup::All(terms) | Lookup::Any(terms) => terms.iter().flat_map(looked_up).collect(),
        Lookup::Other => Vec::new(),
    }
}

/// A column may come back only in a finer form, and after another column.
fn is_sound(key: &[Term]) -> bool {
    let follows = |(at, term): (usize, &Term)| {
        let before = &key[..at];
        before
            .last()
            .is_none_or(|last| !last.is_last && last.column != term.column)
            && before
                .iter()
                .all(|own| own.column != term.column || own.coarseness > term.coarseness)
    };
    key.len() <= MOST_TERMS && key.iter().enumerate().all(follows)
}

impl<'a> Space<'a> {
    pub fn new(scenario: &'a Plan) -> Self {
        let (terms, clock) = (scenario.terms(), scenario.clock);
        let backfills: Vec<(i64, i64)> = (scenario.feeds.iter())
            .filter(|feed| !feed.recurs && feed.in_run > 0)
            .map(|feed| (feed.firing(1), feed.firing(feed.in_run)))
            .collect();
        let starts = scenario.queries.iter().map(|query| query.window.start);
        let moments = starts.chain(backfills.iter().map(|&(_, until)| until));
        let order = |view: usize| {
            let (_, write) = scenario.layouts[0]
                .derived
                .iter()
                .find(|(own, _)| *own == view)?;
            Some(
                write
                    .order_by
                    .as_ref()
                    .map_or(Key::new(), |key| scenario.terms_of(key, &terms)),
            )
        };
        let lookups = scenario
            .queries
            .iter()
            .flat_map(|query| looked_up(&query.lookup));
        let has_job = scenario.layouts[0].job().is_some();
        Self {
            searchable: lookups
                .filter(|column| scenario.can_be_searched(column))
                .collect(),
            moments: moments
                .filter(|&at| clock.start < at && at < clock.end)
                .collect(),
            bare: Proposal {
                rebuild: if has_job {
                    Rebuild::TodaysUnsorted
                } else {
                    Rebuild::Never
                },
                derived: (0..scenario.views.len()).map(order).collect(),
                ..Proposal::default()
            },
            backfills,
            scenario,
            terms,
        }
    }

    /// No key, search on each column, and each short or given key, kept by the service and by sorting.
    pub fn seeds(&self) -> Vec<Proposal> {
        let singles = self.terms.iter().map(|term| vec![term.clone()]);
        let mut pairs: Vec<Key> = (self.terms.iter())
            .flat_map(|first| {
                self.terms
                    .iter()
                    .map(|second| vec![first.clone(), second.clone()])
            })
            .filter(|key| is_sound(key) && key[1].coarseness == 0)
            .collect();
        pairs.sort_by_key(|key| {
            key.iter()
                .map(|term| self.terms.iter().position(|own| own == term))
                .max()
        });
        pairs.truncate(MOST_PAIRS);
        let given = self
            .scenario
            .layouts
            .iter()
            .flat_map(Layout::keys)
            .chain(&self.scenario.sorted_by);
        let given = given.map(|key| self.scenario.terms_of(key, &self.terms));

        let mut seeds = Vec::new();
        for start in [self.bare.clone(), self.todays()] {
            seeds.extend(self.other_extras(&start));
            seeds.push(start);
        }
        for key in singles.chain(pairs).chain(given) {
            seeds.extend(self.first_means(key));
        }
        self.sensible(seeds.into_iter())
    }

    /// Today's layout, as nearly as a plan can say it.
    fn todays(&self) -> Proposal {
        let today = &self.scenario.layouts[0];
        let job_order = today.job().and_then(|job| job.order_by.as_ref());
        let order = today
            .cluster_by
            .as_ref()
            .or(job_order)
            .or(today.sort_on_load.as_ref());
        Proposal {
            key: order.map_or(Key::new(), |key| self.scenario.terms_of(key, &self.terms)),
            clusters: today.cluster_by.is_some(),
            sorts_loads: today.sort_on_load.is_some(),
            rebuild: if job_order.is_some() {
                Rebuild::Todays
            } else {
                self.bare.rebuild
            },
            searched: today.searched.iter().cloned().collect(),
            ..self.bare.clone()
        }
    }

    /// One key, kept by the service, and kept by sorting. A job that rebuilds the table would undo
    /// the service's work each time, so it sorts in both.
    fn first_means(&self, key: Key) -> [Proposal; 2] {
        let mut clustered = Proposal {
            key: key.clone(),
            clusters: true,
            ..self.bare.clone()
        };
        let mut sorted = Proposal {
            key,
            ..self.bare.clone()
        };
        if self.bare.rebuild == Rebuild::TodaysUnsorted {
            clustered.rebuild = Rebuild::Todays;
            sorted.rebuild = Rebuild::Todays;
        } else if self.scenario.existing().is_some() && self.scenario.why_not_overwrite().is_none()
        {
            sorted.rebuild = Rebuild::Once;
        } else {
            sorted.sorts_loads = true;
        }
        [clustered, sorted]
    }

    /// Those that differ from `plan` in one way. None spends over `ceiling` a year on rebuilds alone.
    pub fn neighbours(&self, plan: &Proposal, ceiling: f64) -> Vec<Proposal> {
        let keyed = self.other_keys(&plan.key).into_iter().map(|key| Proposal {
            key,
            ..plan.clone()
        });
        let means = self.other_means(plan, ceiling);
        self.sensible(keyed.chain(means).chain(self.other_extras(plan)))
    }

    /// With only their keys and means. A small model overrates whatever narrows a scan further.
    pub fn plain<'p>(&self, plans: impl Iterator<Item = &'p Proposal>) -> Vec<Proposal> {
        let Proposal {
            searched,
            derived,
            batch,
            ..
        } = &self.bare;
        let plain = |plan: &Proposal| Proposal {
            searched: searched.clone(),
            derived: derived.clone(),
            batch: *batch,
            ..plan.clone()
        };
        self.sensible(plans.map(plain))
    }

    /// `plan` with each term of its key in another form.
    pub fn reforms(&self, plan: &Proposal) -> Vec<Proposal> {
        let is_reform = |key: &Key| {
            key.iter()
                .map(|term| &term.column)
                .eq(plan.key.iter().map(|term| &term.column))
        };
        let keys = self.other_keys(&plan.key).into_iter().filter(is_reform);
        self.sensible(keys.map(|key| Proposal {
            key,
            ..plan.clone()
        }))
    }

    /// With a term added, replaced, dropped, or swapped with the next.
    fn other_keys(&self, key: &Key) -> Vec<Key> {
        let mut keys = Vec::new();
        for at in 0..=key.len() {
            let (before, rest) = key.split_at(at);
            let after = rest.get(1..).unwrap_or_default();
            for term in self.terms.iter().map(std::slice::from_ref) {
                let is_form = rest.first().is_some_and(|own| own.column == term[0].column);
                keys.push([before, term, if is_form { after } else { rest }].concat());
            }
            keys.push([before, after].concat());
            if let [first, second, after @ ..] = rest {
                keys.push([before, &[second.clone(), first.clone()], after].concat());
            }
        }
        keys.retain(|key| is_sound(key));
        keys
    }

    /// The same key, kept in each other way.
    fn other_means(&self, plan: &Proposal, ceiling: f64) -> Vec<Proposal> {
        let (scenario, prices) = (self.scenario, self.scenario.spec.prices);
        let terabytes = scenario.storage.bytes(scenario.rows_loaded()) / 1e12;
        // A table that grows from nothing is at least half its last size in the run's second half.
        let one_rebuild = terabytes / 2.0 * prices.sorted_write_tb.mid * prices.credit.mid;
        let writes = scenario
            .feeds
            .iter()
            .chain(scenario.statements.iter().map(|own| &own.schedule));
        let periods = writes.filter(|own| own.count > 1).map(|own| own.period());
        let shortest = periods.fold(f64::INFINITY, f64::min);
        let scheduled = REBUILDS.iter().filter(|&&(_, length)| {
            length >= shortest.min(MONTH)
                && 2.0 * length <= (scenario.clock.end - scenario.clock.start) as f64
                && one_rebuild * 12.0 * MONTH / length < ceiling
        });
        let scheduled = scheduled.map(|&(period, _)| Rebuild::Every(period));
        let rebuilds: Vec<Rebuild> = match scenario.layouts[0].job() {
            None => [Rebuild::Never, Rebuild::Once]
                .into_iter()
                .chain(scheduled)
                .collect(),
            Some(_) => [Rebuild::TodaysUnsorted, Rebuild::Todays, Rebuild::Never]
                .into_iter()
                .chain(scheduled)
                .collect(),
        };
        let switches = [(false, false), (false, true), (true, false), (true, true)];
        let means = rebuilds.into_iter().flat_map(|rebuild| {
            switches.map(|(clusters, sorts_loads)| Proposal {
                rebuild,
                clusters,
                sorts_loads,
                ..plan.clone()
            })
        });
        let moments = self.moments.iter().copied().map(Some).chain([None]);
        let pauses = self
            .backfills
            .iter()
            .copied()
            .filter(|(from, until)| from < until);
        // Each staged load starts a warehouse, so sorting small loads pays only with batches.
        let is_staged = scenario.loads_by_copy() && !plan.sorts_loads;
        let batched = self.batches().filter(|_| is_staged).map(|period| Proposal {
            sorts_loads: true,
            batch: Some(period),
            ..plan.clone()
        });
        means
            .chain(batched)
            .chain(moments.map(|at| Proposal { at, ..plan.clone() }))
            .chain(pauses.map(Some).chain([None]).map(|pause| Proposal {
                pause,
                ..plan.clone()
            }))
            .collect()
    }

    /// The periods that loads might be held for.
    fn batches(&self) -> impl Iterator<Item = &'static str> {
        let Plan { feeds, clock, .. } = self.scenario;
        let periods = feeds
            .iter()
            .filter(|feed| feed.count > 1)
            .map(|feed| feed.period());
        let shortest = periods.fold(f64::INFINITY, f64::min);
        let longest = (clock.end - clock.start) / LEAST_BATCHES;
        (BATCHES.into_iter())
            .filter(move |&(_, length)| length as f64 >= 2.0 * shortest && length <= longest)
            .map(|(period, _)| period)
    }

    /// With other batches, search on one column more or less, or a derived table in another order.
    fn other_extras(&self, plan: &Proposal) -> Vec<Proposal> {
        let batches = self.batches().map(Some).chain([None]);
        let mut plans: Vec<Proposal> = batches
            .map(|batch| Proposal {
                batch,
                ..plan.clone()
            })
            .collect();
        for column in self
            .searchable
            .iter()
            .map(|column| BTreeSet::from([column.clone()]))
        {
            plans.push(Proposal {
                searched: &plan.searched ^ &column,
                ..plan.clone()
            });
        }
        for (view, order) in plan.derived.iter().enumerate() {
            let orders = self
                .other_keys(&order.clone().unwrap_or_default())
                .into_iter()
                .map(Some);
            for order in orders.chain([self.bare.derived[view].clone()]) {
                let mut other = plan.clone();
                other.derived[view] = order;
                plans.push(other);
            }
        }
        plans
    }

    /// Without repeats, and without settings that would do nothing.
    fn sensible(&self, plans: impl Iterator<Item = Proposal>) -> Vec<Proposal> {
        let tidy = |mut plan: Proposal| {
            let is_once = plan.rebuild == Rebuild::Once;
            if plan.key.is_empty() || !(plan.clusters || plan.sorts_loads || plan.rebuild.sorts()) {
                let rebuild = match plan.rebuild {
                    Rebuild::Never => Rebuild::Never,
                    _ => self.bare.rebuild,
                };
                let Proposal {
                    batch,
                    searched,
                    derived,
                    ..
                } = plan;
                return Some(Proposal {
                    rebuild,
                    batch,
                    searched,
                    derived,
                    ..Proposal::default()
                });
            }
            plan.at = plan.at.filter(|_| plan.clusters || is_once);
            plan.pause = plan.pause.filter(|_| plan.clusters);
            let sorts_nothing = is_once && plan.at.is_none() && self.scenario.existing().is_none();
            let twice = plan.clusters && matches!(plan.rebuild, Rebuild::Every(_));
            let no_loads = plan.sorts_loads && self.scenario.feeds.is_empty();
            (!sorts_nothing && !twice && !no_loads).then_some(plan)
        };
        plans
            .filter_map(tidy)
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect()
    }
}
