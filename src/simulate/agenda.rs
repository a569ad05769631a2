//! Everything that is scheduled to happen to one layout, in order.
//!
//! The agenda holds only the next event of each schedule, and merges the schedules as it goes. Its
//! size does not depend on the length of the run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::{Deserialize, Serialize};

use super::commits::Commit;
use crate::Result;
use crate::checkpoint::{Archive, persist};
use crate::plan::{Cadence, Layout, Plan, Schedule};

/// Something that is done to a layout's table.
pub enum Action {
    /// `index` is into the layout's `rekeys`.
    Rekey {
        index: usize,
    },
    Suspend {
        will_resume: bool,
    },
    Resume,
    Load(Commit),
    /// `index` is into the plan's statements, and `occurrence` counts that one's firings from 1.
    Statement {
        index: usize,
        occurrence: u64,
    },
    Rebuild(Cadence),
    /// `index` is into the layout's `derived`.
    Derive {
        index: usize,
        cadence: Cadence,
    },
}

/// A series of events other than loads. At one instant, they take their turns in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Source {
    Rekeys,
    /// The start of each suspension, and then its end.
    Suspensions,
    Statement(usize),
    Rebuilds,
    Derived(usize),
}

/// The next event of a source. The earlier is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Event {
    time: i64,
    source: Source,
    /// How many of its source's events came before it.
    index: usize,
}

impl Event {
    /// Whether it takes its turn before a commit.
    fn precedes(self, commit: &Commit) -> bool {
        if self.time != commit.release.time {
            return self.time < commit.release.time;
        }
        match self.source {
            Source::Rekeys | Source::Suspensions => true,
            Source::Statement(_) => commit.release.follows_statements,
            Source::Rebuilds | Source::Derived(_) => false,
        }
    }
}

/// What is still to happen to one layout.
#[derive(Clone)]
pub struct Agenda<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    /// The next event of each source that has one, with the earliest on top.
    events: BinaryHeap<Reverse<Event>>,
    next_commit: Option<Commit>,
}

impl<'a> Agenda<'a> {
    /// The agenda at the start of the run.
    pub fn new(plan: &'a Plan, layout: &'a Layout) -> Self {
        let mut agenda = Self {
            plan,
            layout,
            events: BinaryHeap::new(),
            next_commit: Commit::first(plan, layout),
        };

        let statements = (0..plan.statements.len()).map(Source::Statement);
        let derived = (0..layout.derived.len()).map(Source::Derived);
        let others = [Source::Rekeys, Source::Suspensions, Source::Rebuilds];
        for source in statements.chain(derived).chain(others) {
            agenda.schedule(source, 0);
        }
        agenda
    }

    /// Saves or restores how far it has got.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            plan: _,
            layout: _,
            events,
            next_commit,
        } = self;
        persist!(archive, events, next_commit)
    }

    /// The time of the next action, if any is left.
    pub fn next_time(&self) -> Option<i64> {
        let event_time = self.next_event().map(|event| event.time);
        let commit_time = self.next_commit.as_ref().map(|commit| commit.release.time);
        event_time.into_iter().chain(commit_time).min()
    }

    /// The next time at which the table's rows may be read, or just past the end if there is none.
    /// A load reads no rows, so jobs can run ahead of it.
    pub fn horizon(&self) -> i64 {
        self.next_event()
            .map_or(self.plan.clock.end + 1, |event| event.time)
    }

    /// Takes the next action, if it is at `time`.
    pub fn take_at(&mut self, time: i64) -> Option<Action> {
        if self.next_time() != Some(time) {
            return None;
        }

        let event = self.next_event();
        let goes_first = |commit: &mut Commit| event.is_none_or(|event| !event.precedes(commit));
        if let Some(commit) = self.next_commit.take_if(goes_first) {
            self.next_commit = commit.following(self.plan, self.layout);
            return Some(Action::Load(commit));
        }

        let Reverse(event) = self.events.pop()?;
        self.schedule(event.source, event.index + 1);
        Some(self.action_of(event))
    }

    /// How many distinct times the actions that are left have. It walks through them all.
    pub fn count_instants(&self) -> usize {
        let mut rest = self.clone();
        let mut instants = 0;
        while let Some(time) = rest.next_time() {
            while rest.take_at(time).is_some() {}
            instants += 1;
        }
        instants
    }

    fn next_event(&self) -> Option<Event> {
        self.events.peek().map(|&Reverse(event)| event)
    }

    /// Adds a source's event of this index, if it has one within the run.
    fn schedule(&mut self, source: Source, index: usize) {
        if let Some(time) = self.time_of(source, index)
            && time <= self.plan.clock.end
        {
            self.events.push(Reverse(Event {
                time,
                source,
                index,
            }));
        }
    }

    /// The time of a source's event of this index, if it has so many.
    fn time_of(&self, source: Source, index: usize) -> Option<i64> {
        match source {
            Source::Rekeys => self.layout.rekeys.get(index).map(|rekey| rekey.time),
            Source::Suspensions => {
                let suspension = self.layout.suspensions.get(index / 2)?;
                if index.is_multiple_of(2) {
                    Some(suspension.from)
                } else {
                    suspension.until
                }
            }
            Source::Statement(_) | Source::Rebuilds | Source::Derived(_) => {
                let schedule = self.schedule_of(source)?;
                let occurrence = index as u64 + 1;
                (occurrence <= schedule.in_run).then(|| schedule.firing(occurrence))
            }
        }
    }

    /// The schedule that a source fires on, if it has one.
    fn schedule_of(&self, source: Source) -> Option<&'a Schedule> {
        match source {
            Source::Rekeys | Source::Suspensions => None,
            Source::Statement(index) => Some(&self.plan.statements[index].schedule),
            Source::Rebuilds => self.layout.rebuild.as_ref().map(|write| &write.schedule),
            Source::Derived(index) => Some(&self.layout.derived[index].write.schedule),
        }
    }

    /// What an event does.
    fn action_of(&self, event: Event) -> Action {
        let occurrence = event.index as u64 + 1;
        let cadence = || {
            let schedule = self.schedule_of(event.source);
            schedule.expect("it has fired").cadence(occurrence)
        };
        match event.source {
            Source::Rekeys => Action::Rekey { index: event.index },
            Source::Suspensions if event.index.is_multiple_of(2) => Action::Suspend {
                will_resume: self.time_of(event.source, event.index + 1).is_some(),
            },
            Source::Suspensions => Action::Resume,
            Source::Statement(index) => Action::Statement { index, occurrence },
            Source::Rebuilds => Action::Rebuild(cadence()),
            Source::Derived(index) => Action::Derive {
                index,
                cadence: cadence(),
            },
        }
    }
}
