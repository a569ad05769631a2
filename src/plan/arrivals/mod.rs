//! Which rows arrive when: the existing table and every load, with their ids and time windows.
//!
//! A feed is one `[[load]]` of the scenario, and a load is what it writes at one firing of its
//! schedule. Rows are numbered in the order in which they arrive, so each load is a range of ids.

mod origin;
mod row_counts;

use std::ops::Range;

pub use origin::Origin;

use self::row_counts::row_counts;
use super::replay::Replay;
use super::schedule::{Cadence, Clock, Schedule, outside_calendar};
use super::{MAX_ROWS, too_many_rows};
use crate::engine::write::unsorted_count;
use crate::spec::settings::Arrival;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::Period;
use crate::spec::{Spec, sections};

/// One write of new rows: a firing of a feed, or the table that exists at the start.
#[derive(Clone, Debug)]
pub struct Load {
    /// The instant at which its rows enter the table.
    pub commit: i64,
    /// The ids of its rows.
    pub ids: Range<u64>,
    /// How many files or threads write at once. Each makes partitions of its own.
    pub writers: u64,
    /// The index of its `[[load]]`, or `None` for the existing table.
    pub feed: Option<usize>,
    /// How its cost counts in the verdict.
    pub cadence: Cadence,
    /// This is set if its rows are replayed from files. Added to a row's id, as that is before any
    /// sampling, it gives the row's position in the columns that were read from them.
    pub replays: Option<i64>,
    /// The span that the `event_time` of its rows lies in.
    window: Range<i64>,
    /// Whether `event_time` rises with the id, or is shuffled within the window.
    arrival: Arrival,
}

impl Load {
    pub fn rows(&self) -> u64 {
        self.ids.end - self.ids.start
    }

    /// Counts the partitions that it makes if it is written unsorted, with up to `capacity` rows in
    /// each.
    pub fn partitions(&self, capacity: u64) -> u64 {
        unsorted_count(self.rows(), self.writers, capacity)
    }
}

/// Lists the existing table and then the loads of the run, in commit order. Those with no rows are
/// left out. `schedules` has the schedule of each feed.
pub fn plan(
    spec: &Spec,
    clock: Clock,
    schedules: &[Schedule],
    replay: &mut Replay,
) -> Checked<Vec<Load>> {
    debug_assert_eq!(spec.load.len(), schedules.len());

    // Until the rows are numbered, the `ids` of every load start at 0, and only count its rows.
    let mut loads = Vec::new();
    if let Some(entry) = &spec.existing {
        loads.push(existing_table(entry, clock)?);
    }
    for (feed, (entry, schedule)) in spec.load.iter().zip(schedules).enumerate() {
        add_feed(&mut loads, feed, entry, schedule)?;
    }

    loads.retain(|load| load.commit <= clock.end);
    // The sort is stable, so loads that commit together stay in the order of the file.
    loads.sort_by_key(|load| load.commit);
    replay.assign_rows(spec, &mut loads);
    loads.retain(|load| load.rows() > 0);

    number_rows(spec, &mut loads)?;
    Ok(loads)
}

/// Describes `[existing]` as a load that commits when the run starts.
fn existing_table(entry: &Spanned<sections::Existing>, clock: Clock) -> Checked<Load> {
    let existing = entry.get_ref();
    let covers = match &existing.covers {
        Some(covers) => *covers.get_ref(),
        None => Period::default(),
    };

    Ok(Load {
        commit: clock.start,
        ids: 0..existing.rows(),
        writers: existing.writers.0,
        feed: None,
        cadence: Cadence::Once,
        replays: None,
        window: window_before(clock.start, covers).ok_or_else(|| outside_calendar(entry))?,
        arrival: existing.arrival,
    })
}

/// Adds a load for each firing of a feed, even those after the end of the run.
fn add_feed(
    loads: &mut Vec<Load>,
    feed: usize,
    entry: &Spanned<sections::Load>,
    schedule: &Schedule,
) -> Checked<()> {
    let section = entry.get_ref();
    let covers = time_covered(entry)?;

    for (firing, rows) in (1..).zip(row_counts(entry, schedule)?) {
        let commit = schedule.firing(firing);
        let window_end = section.lag.after(commit, -1);
        let window = window_end
            .and_then(|end| window_before(end, covers))
            .ok_or_else(|| outside_calendar(entry))?;

        loads.push(Load {
            commit,
            ids: 0..rows,
            writers: section.writers.0,
            feed: Some(feed),
            cadence: schedule.cadence(firing.min(schedule.in_run)),
            replays: None,
            window,
            arrival: section.arrival,
        });
    }
    Ok(())
}

/// Returns how much `event_time` each load of a feed spans. By default it is the time between
/// loads.
fn time_covered(entry: &Spanned<sections::Load>) -> Checked<Period> {
    let section = entry.get_ref();
    if let Some(covers) = section.covers.as_ref().or(section.every.as_ref()) {
        return Ok(*covers.get_ref());
    }
    // Replayed rows bring their own times.
    if section.files.is_some() {
        return Ok(Period::default());
    }
    Err(Problem::at(entry, "a load with `at` needs `covers`")
        .help("say how much time its rows span: covers = \"1 day\""))
}

/// Returns the span of this `length` that stops at `end`, unless it starts outside the calendar.
fn window_before(end: i64, length: Period) -> Option<Range<i64>> {
    let start = length.after(end, -1)?;
    Some(start..end)
}

/// Gives the loads consecutive ranges of ids, and refuses a scenario with too many rows.
fn number_rows(spec: &Spec, loads: &mut [Load]) -> Checked<()> {
    let mut next_id: u64 = 0;
    for load in loads {
        load.ids = next_id..next_id.saturating_add(load.rows());
        // So far this was the position of the load's first row. It becomes an offset from the id.
        if let Some(position) = &mut load.replays {
            *position -= next_id as i64;
        }

        next_id = load.ids.end;
        if next_id > MAX_ROWS {
            return Err(blame_for_too_many_rows(spec, load));
        }
    }
    Ok(())
}

/// Points at the part of the scenario that `load` came from.
fn blame_for_too_many_rows(spec: &Spec, load: &Load) -> Problem {
    if let Some(feed) = load.feed {
        return Problem::at(&spec.load[feed], too_many_rows());
    }
    let existing = spec.existing.as_ref();
    let rows = existing.and_then(|existing| existing.get_ref().rows.as_ref());
    Problem::at(rows.expect("the existing table has rows"), too_many_rows())
}
