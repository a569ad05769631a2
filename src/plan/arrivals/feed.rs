//! Compiles a feed: one `[[load]]`, or the existing table, which is a feed that fires once.

use std::ops::Range;

use super::row_counts::RowCounts;
use crate::base::time::INSTANTS;
use crate::plan::replay::Replay;
use crate::plan::schedule::{Clock, Schedule, outside_calendar};
use crate::spec::sections;
use crate::spec::settings::Arrival;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::Period;

/// All that is needed to work out the load of any one firing.
#[derive(Debug)]
pub struct Feed {
    /// The index of its `[[load]]`, or `None` for the existing table.
    pub section: Option<usize>,
    pub schedule: Schedule,
    /// The real rows of each firing in the run.
    pub rows: RowCounts,
    /// How many files or threads write at once.
    pub writers: u64,
    /// Whether `event_time` rises with the id, or is shuffled within a load's window.
    pub arrival: Arrival,
    /// Where its rows come from, if they are replayed.
    pub files: Option<ReplayedFiles>,
    /// How long before its commit a load's window ends.
    lag: Period,
    /// The length of that window.
    covers: Period,
}

/// The files that a feed replays.
#[derive(Clone, Copy, Debug)]
pub struct ReplayedFiles {
    /// The index of their folder in the [`Replay`].
    pub folder: usize,
    /// Whether the feed gives no number of rows, and so takes the rest of a file at each firing.
    pub takes_a_file_at_a_time: bool,
}

impl Feed {
    /// Describes `[existing]` as a feed that fires when the run starts.
    pub fn existing_table(
        entry: &Spanned<sections::Existing>,
        clock: Clock,
        replay: &Replay,
    ) -> Checked<Self> {
        let existing = entry.get_ref();
        let files = existing.files.as_ref().map(|path| ReplayedFiles {
            folder: replay.folder_index(path),
            takes_a_file_at_a_time: false,
        });
        let covers = match &existing.covers {
            Some(covers) => *covers.get_ref(),
            None => Period::default(),
        };

        let feed = Self {
            section: None,
            schedule: Schedule::once(clock, clock.start),
            rows: RowCounts::listed([existing.rows()]),
            writers: existing.writers.0,
            arrival: existing.arrival,
            files,
            lag: Period::default(),
            covers,
        };
        feed.check_first_window(entry)?;
        Ok(feed)
    }

    /// Compiles the `[[load]]` with the index `section`. If it has files, its `rows` are so far
    /// only those that it asks for.
    pub fn new(
        section: usize,
        entry: &Spanned<sections::Load>,
        schedule: Schedule,
        replay: &Replay,
    ) -> Checked<Self> {
        let load = entry.get_ref();
        let covers = time_covered(entry)?;
        let files = load.files.as_ref().map(|path| ReplayedFiles {
            folder: replay.folder_index(path),
            takes_a_file_at_a_time: load.rows.is_none() && load.total_rows.is_none(),
        });

        let feed = Self {
            section: Some(section),
            schedule,
            rows: RowCounts::asked_for(entry, &schedule)?,
            writers: load.writers.0,
            arrival: load.arrival,
            files,
            lag: load.lag,
            covers,
        };
        feed.check_first_window(entry)?;
        Ok(feed)
    }

    /// Refuses a feed whose earliest rows would lie before the calendar starts.
    fn check_first_window<T>(&self, entry: &Spanned<T>) -> Checked<()> {
        if self.schedule.count > 0 && self.try_window(self.schedule.firing(1)).is_none() {
            return Err(outside_calendar(entry));
        }
        Ok(())
    }

    /// Gives the span that `event_time` lies in, for the load that commits at `commit`.
    pub fn window(&self, commit: i64) -> Range<i64> {
        // Days are clamped to a month's end, so a window can start hours before the first one does.
        // If the calendar starts in those hours, so does the window.
        let earliest = INSTANTS.low..INSTANTS.low;
        self.try_window(commit).unwrap_or(earliest)
    }

    /// Does what [`Self::window`] does, but gives `None` for a span that is outside the calendar.
    fn try_window(&self, commit: i64) -> Option<Range<i64>> {
        let end = self.lag.after(commit, -1)?;
        let start = self.covers.after(end, -1)?;
        Some(start..end)
    }

    /// Counts its firings at or before `time`, without those after its rows have run out.
    pub fn firings_by(&self, time: i64) -> u64 {
        self.schedule.firings_by(time).min(self.rows.firings())
    }

    /// Whether its loads differ only by a fixed step in their times and in their ids.
    pub fn is_regular(&self) -> bool {
        let has_months = self.schedule.has_months() || self.lag.months + self.covers.months != 0;
        self.rows.are_all_alike() && !has_months
    }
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
