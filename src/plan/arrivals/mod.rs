//! Which rows arrive when: the existing table and every load, with their ids and time windows.
//!
//! A feed is one `[[load]]` of the scenario, and a load is what it writes at one firing of its
//! schedule. Rows are numbered in the order in which they arrive, so each load is a range of ids.
//!
//! No load is stored. Each is worked out from the schedules of the feeds when it is wanted. Only
//! facts that follow no simple rule take a word a load: see [`RowCounts`] and [`Origin`].

mod feed;
mod in_order;
mod origin;
mod row_counts;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

pub use in_order::Bookmark;
pub use origin::Origin;

use self::feed::Feed;
use self::in_order::{Firing, InOrder};
use self::row_counts::RowCounts;
use super::replay::Replay;
use super::schedule::{Cadence, Clock, Schedule};
use super::{MAX_ROWS, Sample, too_many_rows};
use crate::engine::write::unsorted_count;
use crate::spec::Spec;
use crate::spec::source::{Checked, Problem};

/// One write of new rows: a firing of a feed, or the table that exists at the start.
#[derive(Clone, Debug)]
pub struct Load<'a> {
    /// The ids of its rows. There is at least one.
    pub ids: Range<u64>,
    firing: Firing,
    source: &'a Feed,
}

impl Load<'_> {
    /// Gives the instant at which its rows enter the table.
    pub fn commit(&self) -> i64 {
        self.firing.time
    }

    /// Gives the index of its `[[load]]`, or `None` for the existing table.
    pub fn feed(&self) -> Option<usize> {
        self.source.section
    }

    /// Says how its cost counts in the verdict.
    pub fn cadence(&self) -> Cadence {
        self.source.schedule.cadence(self.firing.number)
    }

    pub fn rows(&self) -> u64 {
        self.ids.end - self.ids.start
    }

    /// Gives how many files or threads write at once. Each makes partitions of its own.
    pub fn writers(&self) -> u64 {
        self.source.writers
    }

    /// Counts the partitions that it makes if it is written unsorted, with up to `capacity` rows in
    /// each.
    pub fn partitions(&self, capacity: u64) -> u64 {
        unsorted_count(self.rows(), self.writers(), capacity)
    }

    /// Gives the span that the `event_time` of its rows lies in.
    fn window(&self) -> Range<i64> {
        self.source.window(self.commit())
    }
}

/// Some loads that are all of one size.
#[derive(Clone, Copy)]
pub struct AlikeLoads {
    /// How many loads there are, which is at least one.
    pub count: u64,
    /// The rows of each, which are at least one.
    pub rows: u64,
    pub writers: u64,
}

impl AlikeLoads {
    /// Counts the partitions that one of them makes, as [`Load::partitions`] does.
    pub fn partitions_of_each(self, capacity: u64) -> u64 {
        unsorted_count(self.rows, self.writers, capacity)
    }

    /// Counts the partitions that all of them make.
    pub fn partitions(self, capacity: u64) -> u64 {
        self.count * self.partitions_of_each(capacity)
    }
}

/// The existing table, and then the loads of the run in commit order. Loads that commit together
/// are in the order of the file, and a firing that brings no rows is no load.
///
/// Ids and counts of rows are those of the sample, except where they are called *real*.
#[derive(Clone, Debug)]
pub struct Loads {
    /// The existing table, if there is one, and then each `[[load]]`.
    feeds: Arc<[Feed]>,
    clock: Clock,
    sample: Sample,
    /// The rows of all the loads.
    rows: u64,
}

impl Loads {
    /// Checks `[existing]` and each `[[load]]`, whose `schedules` are given, and has those with
    /// files take their rows from `replay`.
    pub fn compile(
        spec: &Spec,
        clock: Clock,
        schedules: &[Schedule],
        replay: &mut Replay,
    ) -> Checked<Self> {
        debug_assert_eq!(spec.load.len(), schedules.len());

        let mut feeds = Vec::new();
        if let Some(entry) = &spec.existing {
            feeds.push(Feed::existing_table(entry, clock, replay)?);
        }
        for (section, (entry, &schedule)) in spec.load.iter().zip(schedules).enumerate() {
            feeds.push(Feed::new(section, entry, schedule, replay)?);
        }
        take_replayed_rows(&mut feeds, replay);

        let mut loads = Self {
            feeds: feeds.into(),
            clock,
            sample: Sample::ALL,
            rows: 0,
        };
        loads.rows = loads.real_rows_by(clock.end);
        if loads.rows > MAX_ROWS {
            return Err(blame_for_too_many_rows(spec, &loads.holding(MAX_ROWS)));
        }
        Ok(loads)
    }

    /// Renumbers the rows as a sample's. That leaves out the loads that keep no row.
    pub fn thinned(self, sample: Sample) -> Self {
        debug_assert_eq!(self.sample, Sample::ALL);
        Self {
            sample,
            rows: sample.thin(self.rows),
            ..self
        }
    }

    /// Counts the rows of all the loads.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Counts the existing rows, and those of the loads up to and including `time`.
    pub fn rows_by(&self, time: i64) -> u64 {
        let existing_rows = self.existing().map_or(0, |load| load.rows());
        self.sample.thin(self.real_rows_by(time)).max(existing_rows)
    }

    /// Counts the real rows that commit at or before `time`.
    fn real_rows_by(&self, time: i64) -> u64 {
        let rows_of = |feed: &Feed| feed.rows.up_to(feed.firings_by(time));
        self.feeds.iter().map(rows_of).fold(0, u64::saturating_add)
    }

    /// Gives the load that stands for the table at the start, if that has any rows.
    pub fn existing(&self) -> Option<Load<'_>> {
        let source = self.feeds.first().filter(|feed| feed.section.is_none())?;
        let rows = self.sample.thin(source.rows.total());
        (rows > 0).then(|| Load {
            ids: 0..rows,
            firing: Firing::of(source, 0, 1),
            source,
        })
    }

    /// Lists the loads in order.
    pub fn iter(&self) -> InOrder<'_> {
        self.since(self.clock.start)
    }

    /// Lists the loads of the run in order, without the existing table.
    pub fn after_existing(&self) -> InOrder<'_> {
        let mut loads = self.iter();
        if self.existing().is_some() {
            loads.next();
        }
        loads
    }

    /// Finds the load that has the row with this id, which must be below [`Self::rows`].
    pub fn holding(&self, id: u64) -> Load<'_> {
        // This finds the first instant by which the row has arrived.
        let mut times = self.clock.start..self.clock.end;
        while !times.is_empty() {
            let middle = times.start + (times.end - times.start) / 2;
            if self.sample.thin(self.real_rows_by(middle)) > id {
                times.end = middle;
            } else {
                times.start = middle + 1;
            }
        }

        let found = self.since(times.start).find(|load| load.ids.end > id);
        found.expect("every row is in a load")
    }

    /// Lists the sizes of all the loads, in no order. A size may come more than once.
    pub fn sizes(&self) -> Box<dyn Iterator<Item = AlikeLoads> + '_> {
        if self.sample.keeps_all() {
            let of_feeds = self.feeds.iter();
            return Box::new(of_feeds.flat_map(|feed| feed.rows.sizes(feed.writers)));
        }

        // How a sample rounds the rows of a load depends on all the rows before them.
        Box::new(self.iter().map(|load| AlikeLoads {
            count: 1,
            rows: load.rows(),
            writers: load.writers(),
        }))
    }

    /// Counts the loads of the run. The existing table is not one of them.
    pub fn count_after_existing(&self) -> u64 {
        let all: u64 = self.sizes().map(|alike| alike.count).sum();
        all - u64::from(self.existing().is_some())
    }

    /// Gives the memory for the counts of rows that feeds have to list.
    pub fn listed_bytes(&self) -> u64 {
        self.feeds.iter().map(|feed| feed.rows.listed_bytes()).sum()
    }

    /// Counts the real rows that are replayed from files.
    pub fn real_rows_replayed(&self) -> u64 {
        let replayed = self.feeds.iter().filter(|feed| feed.files.is_some());
        replayed.map(|feed| feed.rows.total()).sum()
    }

    /// Whether some rows are generated, and not replayed from files.
    pub fn generates_rows(&self) -> bool {
        let mut generated = self.feeds.iter().filter(|feed| feed.files.is_none());
        generated.any(|feed| feed.rows.total() > 0)
    }

    /// Whether the `[[load]]` with this index brings real rows at its last firing in the run.
    pub fn lasts_to_the_end(&self, section: usize) -> bool {
        let feed = self.feeds.iter().find(|feed| feed.section == Some(section));
        let feed = feed.expect("every section has a feed");
        feed.rows.at(feed.schedule.in_run) > 0
    }

    /// If a load is replayed, gives what to add to a row's real id to get its position in the
    /// columns that were read from the files.
    fn replay_offset(&self, load: &Load) -> Option<i64> {
        let folder = load.source.files?.folder;

        // Columns have the rows of each folder in turn, and ids have them in the order of arrival.
        let mut position = 0;
        let mut first_id = 0;
        for (index, feed) in self.feeds.iter().enumerate() {
            let rows_before = feed.rows.up_to(load.firing.count_earlier(feed, index));
            first_id += rows_before;
            position += match feed.files {
                Some(files) if files.folder < folder => feed.rows.total(),
                Some(files) if files.folder == folder => rows_before,
                _ => 0,
            };
        }
        Some(position as i64 - first_id as i64)
    }
}

/// Gives each firing of a feed with files the next rows of its folder, in commit order. It gets as
/// many rows as it asks for, while they last.
fn take_replayed_rows(feeds: &mut [Feed], replay: &mut Replay) {
    let mut due = BinaryHeap::new();
    for (index, feed) in feeds.iter().enumerate() {
        if feed.files.is_some() {
            due.extend(Firing::after(feed, index, 0).map(Reverse));
        }
    }

    let mut taken = vec![Vec::new(); feeds.len()];
    while let Some(Reverse(firing)) = due.pop() {
        let feed = &feeds[firing.feed];
        let files = feed.files.expect("only feeds with files are due");
        let rows = if files.takes_a_file_at_a_time {
            replay.take_rest_of_file(files.folder)
        } else {
            replay.take_rows(files.folder, feed.rows.at(firing.number))
        };
        taken[firing.feed].push(rows);

        if replay.has_rows_left(files.folder) {
            due.extend(Firing::after(feed, firing.feed, firing.number).map(Reverse));
        }
    }

    for (feed, counts) in feeds.iter_mut().zip(taken) {
        if feed.files.is_some() {
            feed.rows = RowCounts::listed(counts);
        }
    }
}

/// Points at the part of the scenario that `load` came from.
fn blame_for_too_many_rows(spec: &Spec, load: &Load) -> Problem {
    if let Some(feed) = load.feed() {
        return Problem::at(&spec.load[feed], too_many_rows());
    }
    let existing = spec.existing.as_ref();
    let rows = existing.and_then(|existing| existing.get_ref().rows.as_ref());
    Problem::at(rows.expect("the existing table has rows"), too_many_rows())
}
