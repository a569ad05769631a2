//! When a layout's loads are committed: each as it arrives, or held and then written together.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::plan::{Bookmark, Layout, Load, Plan, Schedule};

/// When a commit happens. The earlier is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    pub time: i64,
    /// Loads follow the statements of their instant, unless a statement is what releases them.
    pub follows_statements: bool,
}

impl Release {
    /// The place of an ordinary load at `time`.
    fn at(time: i64) -> Self {
        Self {
            time,
            follows_statements: true,
        }
    }
}

/// Loads that are written together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    pub release: Release,
    /// Where its loads start among the plan's.
    start: Bookmark,
    /// Where the loads after it start, unless there can be none.
    rest: Option<Bookmark>,
    load_count: usize,
    /// The ids of their rows.
    pub ids: Range<u64>,
    pub writers: u64,
}

impl Commit {
    /// A layout's first commit after the existing table, if it has any.
    pub fn first(plan: &Plan, layout: &Layout) -> Option<Self> {
        Self::starting_at(plan.loads.after_existing().bookmark?, plan, layout)
    }

    /// The commit after this one, if there is one.
    pub fn following(&self, plan: &Plan, layout: &Layout) -> Option<Self> {
        Self::starting_at(self.rest?, plan, layout)
    }

    /// Its loads, in order.
    pub fn loads<'a>(&self, plan: &'a Plan) -> impl Iterator<Item = Load<'a>> + use<'a> {
        plan.loads.resume(self.start).take(self.load_count)
    }

    /// The commit that has the first load after a bookmark.
    fn starting_at(start: Bookmark, plan: &Plan, layout: &Layout) -> Option<Self> {
        // A trial that stops early still has the loads after its end.
        let mut loads = plan.loads.resume(start);
        let first = loads
            .next()
            .filter(|load| load.commit() <= plan.clock.end)?;
        debug_assert!(first.feed().is_some(), "the existing table is no commit");
        let mut commit = Self {
            release: Release::at(first.commit()),
            start,
            rest: loads.bookmark,
            load_count: 1,
            ids: first.ids.clone(),
            writers: first.writers(),
        };
        let Some(batches) = &layout.batches else {
            return Some(commit);
        };

        commit.release = release_of_held(first.commit(), batches, plan, layout);
        while let Some(load) = loads.next()
            && Release::at(load.commit()) <= commit.release
        {
            commit.rest = loads.bookmark;
            commit.load_count += 1;
            commit.ids.end = load.ids.end;
            commit.writers = commit.writers.max(load.writers());
        }
        Some(commit)
    }
}

/// When a load that is held from `arrival` commits: at the next of the `batches`, before any
/// statement or rebuild, and at the end at the latest.
fn release_of_held(arrival: i64, batches: &Schedule, plan: &Plan, layout: &Layout) -> Release {
    let mut release = Release::at(plan.clock.end);

    let rebuilds = layout.rebuild.iter().map(|rebuild| &rebuild.schedule);
    for schedule in rebuilds.chain([batches]) {
        if let Some(time) = first_firing_from(schedule, arrival) {
            release = release.min(Release::at(time));
        }
    }

    // A statement at the instant of the arrival has already run.
    for statement in &plan.statements {
        if let Some(time) = first_firing_from(&statement.schedule, arrival + 1) {
            release = release.min(Release {
                time,
                follows_statements: false,
            });
        }
    }
    release
}

/// The time of a schedule's first firing at or after `time`, if the run has one.
fn first_firing_from(schedule: &Schedule, time: i64) -> Option<i64> {
    let earlier = schedule.firings_by(time - 1);
    (earlier < schedule.in_run).then(|| schedule.firing(earlier + 1))
}
