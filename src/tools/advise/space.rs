//! Which layouts are worth trying: a first spread of them, and those one step from a good one.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::proposal::{Every, Key, Proposal, Rebuild, Window};
use super::terms::{Term, terms_of, terms_to_try};
use crate::Plan;
use crate::base::time::{DAY, HOUR, MINUTE, MONTH};
use crate::formats::snowflake::vetting;
use crate::plan::{DerivedTable, Layout, Lookup, Schedule};
use crate::spec::Period;

const MOST_TERMS: usize = 4;
/// The first spread has this many keys of two terms at most.
const MOST_PAIRS: usize = 48;
/// The schedules that a new job might rebuild the table on.
const REBUILDS: [Every; 3] = [
    Every {
        words: "month",
        period: Period {
            months: 1,
            micros: 0,
        },
    },
    Every::micros("week", 7 * DAY),
    Every::micros("day", DAY),
];
/// A new job must fire this many times in the run to be judged.
const LEAST_REBUILDS: f64 = 2.0;
/// The schedules that held loads might be committed on.
const BATCHES: [Every; 5] = [
    Every::micros("minute", MINUTE),
    Every::micros("5 minutes", 5 * MINUTE),
    Every::micros("15 minutes", 15 * MINUTE),
    Every::micros("hour", HOUR),
    Every::micros("day", DAY),
];
/// Held rows are not scanned, so a batch must be a small part of the run or it seems to save scans.
const LEAST_BATCHES: i64 = 100;
/// A batch must hold this many loads of the busiest feed.
const LEAST_LOADS_HELD: f64 = 2.0;

/// The proposals that can be made for one scenario.
pub struct Space<'a> {
    plan: &'a Plan,
    /// The terms that keys are made of.
    terms: Vec<Term>,
    /// The columns that some query looks up by equality.
    searchable: BTreeSet<String>,
    /// The times to which a change might be put off: when new queries begin, or a backfill ends.
    later_starts: BTreeSet<i64>,
    /// The time from the first load to the last of each feed that ends before the run does.
    backfills: Vec<Window>,
    /// The proposal with nothing but what today's pipeline needs: its job and its derived tables.
    bare: Proposal,
}

impl<'a> Space<'a> {
    /// Works out from a scenario what its proposals can be made of.
    pub fn new(plan: &'a Plan) -> Self {
        let terms = terms_to_try(plan);
        let looked_up = plan
            .queries
            .iter()
            .flat_map(|query| looked_up(&query.lookup));
        let searchable = looked_up.filter(|column| vetting::can_be_searched(plan, column));

        let mut backfills = Vec::new();
        for feed in &plan.feeds {
            if !feed.recurs && feed.in_run > 0 {
                backfills.push(Window {
                    from: feed.firing(1),
                    until: feed.firing(feed.in_run),
                });
            }
        }
        let query_starts = plan.queries.iter().map(|query| query.window.start);
        let later_starts = query_starts
            .chain(backfills.iter().map(|backfill| backfill.until))
            .filter(|&at| plan.clock.start < at && at < plan.clock.end);

        Self {
            plan,
            searchable: searchable.collect(),
            later_starts: later_starts.collect(),
            bare: bare_proposal(plan, &terms),
            backfills,
            terms,
        }
    }

    /// Gives the first spread of proposals: no key and today's, each with every extra; and each
    /// short or given key, kept by the service and kept by sorting.
    pub fn seeds(&self) -> Vec<Proposal> {
        let mut seeds = Vec::new();
        for start in [self.bare.clone(), self.todays()] {
            seeds.extend(self.other_extras(&start));
            seeds.push(start);
        }

        let singles = self.terms.iter().map(|term| vec![term.clone()]);
        let of_layouts = self.plan.layouts.iter().flat_map(Layout::keys);
        let given = of_layouts
            .chain(&self.plan.sorted_by)
            .map(|key| terms_of(self.plan, key, &self.terms));
        for key in singles.chain(self.pairs()).chain(given) {
            seeds.extend(self.first_means(key));
        }
        self.sensible(seeds)
    }

    /// Gives keys of two terms that end in a whole column, those of the most used columns first.
    fn pairs(&self) -> Vec<Key> {
        let mut pairs = Vec::new();
        for first in &self.terms {
            for second in &self.terms {
                let key = vec![first.clone(), second.clone()];
                if is_sound(&key) && second.coarseness == 0 {
                    pairs.push(key);
                }
            }
        }

        let rank = |term: &Term| self.terms.iter().position(|known| known == term);
        pairs.sort_by_key(|key| key.iter().map(rank).max());
        pairs.truncate(MOST_PAIRS);
        pairs
    }

    /// Gives today's layout, as nearly as a proposal can say it.
    fn todays(&self) -> Proposal {
        let today = &self.plan.layouts[0];
        let job_order = today.job().and_then(|job| job.order_by.as_ref());
        let order = today
            .cluster_by
            .as_ref()
            .or(job_order)
            .or(today.sort_on_load.as_ref());
        Proposal {
            key: order.map_or(Key::new(), |key| terms_of(self.plan, key, &self.terms)),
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

    /// Gives one key kept by the service, and the same kept by sorting. A job that rebuilds the
    /// table would undo the service's work each time, so it sorts in both.
    fn first_means(&self, key: Key) -> [Proposal; 2] {
        let mut sorted = self.bare.changed(|proposal| proposal.key = key);
        let mut clustered = sorted.changed(|proposal| proposal.clusters = true);

        if self.bare.rebuild == Rebuild::TodaysUnsorted {
            clustered.rebuild = Rebuild::Todays;
            sorted.rebuild = Rebuild::Todays;
        } else if self.plan.loads.existing().is_some()
            && vetting::why_not_overwrite(self.plan).is_none()
        {
            sorted.rebuild = Rebuild::Once;
        } else {
            sorted.sorts_loads = true;
        }
        [clustered, sorted]
    }

    /// Gives the proposals that differ from this one in one way. None spends over `ceiling`
    /// dollars a year on rebuilds alone.
    pub fn neighbours(&self, proposal: &Proposal, ceiling: f64) -> Vec<Proposal> {
        let mut neighbours = Vec::new();
        for key in self.other_keys(&proposal.key) {
            neighbours.push(proposal.changed(|other| other.key = key));
        }
        neighbours.extend(self.other_means(proposal, ceiling));
        neighbours.extend(self.other_times(proposal));
        neighbours.extend(self.other_extras(proposal));
        self.sensible(neighbours)
    }

    /// Gives these proposals with only their keys and their means. A small model overrates whatever
    /// narrows a scan further, so the plain ones get another chance on the next.
    pub fn without_extras<'p>(
        &self,
        proposals: impl Iterator<Item = &'p Proposal>,
    ) -> Vec<Proposal> {
        self.sensible(proposals.map(|proposal| Proposal {
            searched: self.bare.searched.clone(),
            derived: self.bare.derived.clone(),
            batch: self.bare.batch,
            ..proposal.clone()
        }))
    }

    /// Gives the proposal with one term of its key in another form of the same column, in each way.
    pub fn reforms(&self, proposal: &Proposal) -> Vec<Proposal> {
        let has_same_columns = |key: &Key| {
            let columns = key.iter().map(|term| &term.column);
            columns.eq(proposal.key.iter().map(|term| &term.column))
        };
        let keys = self
            .other_keys(&proposal.key)
            .into_iter()
            .filter(has_same_columns);
        self.sensible(keys.map(|key| proposal.changed(|other| other.key = key)))
    }

    /// Gives the key with a term added, changed in form, dropped, or swapped with the next.
    fn other_keys(&self, key: &Key) -> Vec<Key> {
        let mut keys = Vec::new();
        for at in 0..=key.len() {
            let (before, rest) = key.split_at(at);
            let after = rest.get(1..).unwrap_or_default();

            for term in &self.terms {
                let replaces = rest.first().is_some_and(|here| here.column == term.column);
                let kept = if replaces { after } else { rest };
                keys.push([before, std::slice::from_ref(term), kept].concat());
            }
            keys.push([before, after].concat());
            if let [first, second, after @ ..] = rest {
                keys.push([before, &[second.clone(), first.clone()], after].concat());
            }
        }
        keys.retain(|key| is_sound(key));
        keys
    }

    /// Gives the same key, kept by each combination of means.
    fn other_means(&self, proposal: &Proposal, ceiling: f64) -> Vec<Proposal> {
        let mut others = Vec::new();
        for rebuild in self.rebuilds(ceiling) {
            for clusters in [false, true] {
                for sorts_loads in [false, true] {
                    others.push(Proposal {
                        rebuild,
                        clusters,
                        sorts_loads,
                        ..proposal.clone()
                    });
                }
            }
        }

        // Each staged load starts a warehouse, so sorting small loads pays only with batches.
        if vetting::loads_by_copy(self.plan) && !proposal.sorts_loads {
            for every in self.batches() {
                others.push(Proposal {
                    sorts_loads: true,
                    batch: Some(every),
                    ..proposal.clone()
                });
            }
        }
        others
    }

    /// Gives the proposal with each time at which it might start, and each pause of the service.
    fn other_times(&self, proposal: &Proposal) -> Vec<Proposal> {
        let mut others = Vec::new();
        for at in self.later_starts.iter().copied().map(Some).chain([None]) {
            others.push(proposal.changed(|other| other.at = at));
        }

        let pauses = self
            .backfills
            .iter()
            .filter(|window| window.from < window.until);
        for pause in pauses.copied().map(Some).chain([None]) {
            others.push(proposal.changed(|other| other.pause = pause));
        }
        others
    }

    /// Gives the proposal with other batches, with search on one column more or less, or with a
    /// derived table in another order.
    fn other_extras(&self, proposal: &Proposal) -> Vec<Proposal> {
        let mut others = Vec::new();
        for batch in self.batches().map(Some).chain([None]) {
            others.push(proposal.changed(|other| other.batch = batch));
        }

        for column in &self.searchable {
            let mut other = proposal.clone();
            if !other.searched.remove(column) {
                other.searched.insert(column.clone());
            }
            others.push(other);
        }

        for (view, order) in proposal.derived.iter().enumerate() {
            let keys = self.other_keys(&order.clone().unwrap_or_default());
            let as_today = self.bare.derived[view].clone();
            for order in keys.into_iter().map(Some).chain([as_today]) {
                others.push(proposal.changed(|other| other.derived[view] = order));
            }
        }
        others
    }

    /// Gives the ways to rebuild the table. A new job must cost under `ceiling` dollars a year, and
    /// must not fire more often than the table is written, unless it is monthly.
    fn rebuilds(&self, ceiling: f64) -> Vec<Rebuild> {
        let plan = self.plan;
        let mut rebuilds = match plan.layouts[0].job() {
            None => vec![Rebuild::Never, Rebuild::Once],
            Some(_) => vec![Rebuild::TodaysUnsorted, Rebuild::Todays, Rebuild::Never],
        };

        // A table that grows from nothing is at least half its last size in the run's second half.
        let prices = plan.spec.prices;
        let terabytes = plan.storage.bytes(plan.rows_loaded()) / 1e12;
        let dollars_each = terabytes / 2.0 * prices.sorted_write_tb.mid * prices.credit.mid;
        let changes = plan.statements.iter().map(|statement| &statement.schedule);
        let between_writes = shortest_period(plan.feeds.iter().chain(changes));
        let run_length = (plan.clock.end - plan.clock.start) as f64;

        for every in REBUILDS {
            let period = every.period.length();
            if period >= between_writes.min(MONTH)
                && LEAST_REBUILDS * period <= run_length
                && dollars_each * 12.0 * MONTH / period < ceiling
            {
                rebuilds.push(Rebuild::Every(every));
            }
        }
        rebuilds
    }

    /// Gives the periods that loads might be held for.
    fn batches(&self) -> impl Iterator<Item = Every> {
        let shortest = LEAST_LOADS_HELD * shortest_period(self.plan.feeds.iter());
        let longest = (self.plan.clock.end - self.plan.clock.start) / LEAST_BATCHES;
        BATCHES.into_iter().filter(move |every| {
            every.period.length() >= shortest && every.period.micros <= longest
        })
    }

    /// Tidies each proposal, and drops repeats and those that make no sense.
    fn sensible(&self, proposals: impl IntoIterator<Item = Proposal>) -> Vec<Proposal> {
        let tidied = proposals
            .into_iter()
            .filter_map(|proposal| self.tidied(proposal));
        tidied.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Clears the settings of a proposal that would do nothing. Gives `None` if it makes no sense.
    fn tidied(&self, mut proposal: Proposal) -> Option<Proposal> {
        let has_means = proposal.clusters || proposal.sorts_loads || proposal.rebuild.sorts();
        if proposal.key.is_empty() || !has_means {
            let rebuild = match proposal.rebuild {
                Rebuild::Never => Rebuild::Never,
                _ => self.bare.rebuild,
            };
            return Some(Proposal {
                rebuild,
                batch: proposal.batch,
                searched: proposal.searched,
                derived: proposal.derived,
                ..Proposal::default()
            });
        }

        let sorts_once = proposal.rebuild == Rebuild::Once;
        if !proposal.clusters {
            proposal.pause = None;
            proposal.at = proposal.at.filter(|_| sorts_once);
        }

        let sorts_no_rows =
            sorts_once && proposal.at.is_none() && self.plan.loads.existing().is_none();
        let sorts_no_loads = proposal.sorts_loads && self.plan.feeds.is_empty();
        let sorts_twice = proposal.clusters && matches!(proposal.rebuild, Rebuild::Every(_));
        (!sorts_no_rows && !sorts_no_loads && !sorts_twice).then_some(proposal)
    }
}

/// Gives the proposal that keeps only today's job, unsorted, and today's derived tables as they are.
fn bare_proposal(plan: &Plan, terms: &[Term]) -> Proposal {
    let today = &plan.layouts[0];
    let mut derived = vec![None; plan.views.len()];
    for DerivedTable { view, write } in &today.derived {
        let order = write.order_by.as_ref();
        derived[*view] = Some(order.map_or(Key::new(), |key| terms_of(plan, key, terms)));
    }

    Proposal {
        rebuild: today
            .job()
            .map_or(Rebuild::Never, |_| Rebuild::TodaysUnsorted),
        derived,
        ..Proposal::default()
    }
}

/// Gives the columns that a filter compares for equality.
fn looked_up(lookup: &Lookup) -> Vec<String> {
    match lookup {
        Lookup::Equal { column, .. } => vec![column.clone()],
        Lookup::All(terms) | Lookup::Any(terms) => terms.iter().flat_map(looked_up).collect(),
        Lookup::Other => Vec::new(),
    }
}

/// Gives the shortest period of the schedules that fire more than once, or infinity if none does.
fn shortest_period<'s>(schedules: impl Iterator<Item = &'s Schedule>) -> f64 {
    let repeating = schedules.filter(|schedule| schedule.count > 1);
    repeating
        .map(Schedule::period)
        .fold(f64::INFINITY, f64::min)
}

/// Whether a key is short enough, and each of its terms could matter. A column may come back only
/// in a finer form, and after another column.
fn is_sound(key: &[Term]) -> bool {
    let may_follow = |before: &[Term], term: &Term| {
        let has_ties_to_break = |last: &Term| !last.is_last && last.column != term.column;
        let mut same_column = before
            .iter()
            .filter(|earlier| earlier.column == term.column);
        before.last().is_none_or(has_ties_to_break)
            && same_column.all(|earlier| earlier.coarseness > term.coarseness)
    };
    key.len() <= MOST_TERMS && (0..key.len()).all(|at| may_follow(&key[..at], &key[at]))
}
