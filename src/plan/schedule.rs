//! When things happen: the span of the run, and the firings of a schedule.
//!
//! A schedule is the `at`, `every`, `from` and `until` of a load, a statement or a rebuild. A
//! firing is one occasion on which it acts. An instant is a count of microseconds since 1970.

use super::MAX_FIRINGS;
use crate::base::time::MONTH;
use crate::spec::Spec;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::{Period, Time};

/// A span of simulated time: the whole run, or a window of it. Both ends belong to it.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub start: i64,
    pub end: i64,
}

/// The error for a field that leads to a time which the calendar cannot hold.
pub fn outside_calendar<T>(place: &Spanned<T>) -> Problem {
    Problem::at(place, "this reaches outside the years 1 to 9999")
}

impl Clock {
    /// Reads the span of the run from the scenario's `start` and `end`.
    pub fn new(spec: &Spec) -> Checked<Self> {
        let Time::At(start) = *spec.start.get_ref() else {
            return Err(
                Problem::at(&spec.start, "`start` must be a date").help("write start = 2027-01-01")
            );
        };

        let end = resolve(&spec.end, start)?;
        if end < start {
            return Err(Problem::at(&spec.end, "`end` is before `start`")
                .help("write a later date, or a span such as \"90 days\""));
        }
        Ok(Self { start, end })
    }

    /// Turns a written time, which is a date or a span after the start, into an instant.
    pub fn instant(self, time: &Spanned<Time>) -> Checked<i64> {
        resolve(time, self.start)
    }

    /// Does the same as [`Self::instant`], but refuses a time before the start. A time after the
    /// end is allowed.
    pub fn within(self, time: &Spanned<Time>) -> Checked<i64> {
        let instant = self.instant(time)?;
        if instant < self.start {
            return Err(Problem::at(time, "this is before `start`")
                .help("what happened before then belongs in [existing]"));
        }
        Ok(instant)
    }

    /// Returns the span between `from` and `until`, which default to the ends of the run.
    /// It may reach past the end of the run.
    pub fn window(
        self,
        from: Option<&Spanned<Time>>,
        until: Option<&Spanned<Time>>,
    ) -> Checked<Self> {
        let start = match from {
            Some(from) => self.within(from)?,
            None => self.start,
        };
        let Some(until) = until else {
            let end = self.end.max(start);
            return Ok(Self { start, end });
        };

        let end = self.instant(until)?;
        if end < start {
            return Err(Problem::at(until, "`until` is before `from`"));
        }
        Ok(Self { start, end })
    }
}

/// Turns a written time into an instant, in a run that begins at `start`.
fn resolve(time: &Spanned<Time>, start: i64) -> Checked<i64> {
    match *time.get_ref() {
        Time::At(instant) => Ok(instant),
        Time::AfterStart(period) => period.after(start, 1).ok_or_else(|| outside_calendar(time)),
    }
}

/// The fields of a scenario's entry that make a schedule.
#[derive(Clone, Copy)]
pub struct When<'a> {
    /// The time of its only firing. It goes with none of the others.
    pub at: Option<&'a Spanned<Time>>,
    /// The period between its firings.
    pub every: Option<&'a Spanned<Period>>,
    /// The start of the window in which it repeats.
    pub from: Option<&'a Spanned<Time>>,
    /// The end of that window.
    pub until: Option<&'a Spanned<Time>>,
}

/// The instants at which something happens.
///
/// Firings are numbered from 1 to `count`, and number n is at `from + n * every`. A schedule that
/// fires once has an `every` of zero.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    from: i64,
    every: Period,
    /// The number of firings, including any that come after the end of the run.
    pub count: u64,
    /// The number of firings that fall in the run.
    pub in_run: u64,
    /// Whether it is still going when the run ends, and so is a running cost.
    pub recurs: bool,
}

/// How the cost of a firing counts in the verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cadence {
    /// The cost is paid once.
    Once,
    /// The cost recurs, and this firing stands for so many firings a month.
    Monthly(f64),
}

impl Schedule {
    /// Checks and compiles the schedule fields of `entry`, which is blamed if it has none.
    pub fn new<T>(clock: Clock, entry: &Spanned<T>, when: When) -> Checked<Self> {
        let When {
            at,
            every,
            from,
            until,
        } = when;

        if let Some(at) = at {
            if every.is_some() || from.is_some() || until.is_some() {
                return Err(Problem::at(
                    at,
                    "`at` fires once, so it cannot go with `every`, `from` or `until`",
                ));
            }
            return Ok(Self::once(clock, clock.within(at)?));
        }

        let Some(every) = every else {
            return Err(Problem::at(entry, "this has no schedule")
                .help("add every = \"1 hour\", or at = \"start\""));
        };
        let window = clock.window(from, until)?;
        Self::repeating(clock, window, every)
    }

    /// Compiles a schedule that repeats from the start of the run to its end.
    pub fn every(clock: Clock, every: &Spanned<Period>) -> Checked<Self> {
        Self::repeating(clock, clock, every)
    }

    /// Makes the schedule that fires only at `instant`, which is not before the run starts.
    pub fn once(clock: Clock, instant: i64) -> Self {
        Self {
            from: instant,
            every: Period::default(),
            count: 1,
            in_run: u64::from(instant <= clock.end),
            recurs: false,
        }
    }

    /// Compiles a schedule that repeats throughout `window`, in a run that spans `clock`.
    fn repeating(clock: Clock, window: Clock, every: &Spanned<Period>) -> Checked<Self> {
        let period = *every.get_ref();
        let count = count_periods(window.start, period, window.end, MAX_FIRINGS + 1);
        if count > MAX_FIRINGS {
            let cause = "a schedule is limited to 100 million firings";
            return Err(Problem::at(every, cause).help("fire less often, or end it sooner"));
        }

        let room_in_run = count_periods(window.start, period, clock.end, count + 1);
        Ok(Self {
            from: window.start,
            every: period,
            count,
            in_run: count.min(room_in_run),
            recurs: count >= room_in_run,
        })
    }

    /// Returns the instant of the firing with this number. Number 0 gives the schedule's `from`.
    pub fn firing(&self, number: u64) -> i64 {
        self.every
            .after(self.from, number as i64)
            .expect("firings up to `count` were checked")
    }

    /// Counts the firings in the run that come at or before `time`.
    pub fn firings_by(&self, time: i64) -> u64 {
        count_periods(self.from, self.every, time, self.in_run)
    }

    /// Whether its period has calendar months, so that its firings are not evenly spaced.
    pub fn has_months(&self) -> bool {
        self.every.months != 0
    }

    /// Says how the cost of the firing with this number counts.
    ///
    /// The monthly cost of a schedule that recurs is the average of the later half of its firings.
    /// The earlier half stand for none, as the table may not have settled by then.
    pub fn cadence(&self, number: u64) -> Cadence {
        if !self.recurs {
            return Cadence::Once;
        }

        let early_firings = self.in_run / 2;
        if number <= early_firings {
            return Cadence::Monthly(0.0);
        }

        let late_firings = self.in_run - early_firings;
        let firings_a_month = MONTH / self.period();
        Cadence::Monthly(firings_a_month / late_firings as f64)
    }

    /// Lists the instant and the cadence of each firing in the run.
    pub fn firings(&self) -> impl Iterator<Item = (i64, Cadence)> + '_ {
        (1..=self.in_run).map(|number| (self.firing(number), self.cadence(number)))
    }

    /// Returns the microseconds between firings, with months at their average length.
    /// It is 0 for a schedule that fires once.
    pub fn period(&self) -> f64 {
        self.every.length()
    }
}

/// Counts the whole periods between `start` and `end`, up to `most`. Any number of periods of no
/// length fit.
fn count_periods(start: i64, every: Period, end: i64, most: u64) -> u64 {
    if end < start {
        return 0;
    }
    if every.months == 0 {
        let periods = (end - start).checked_div(every.micros);
        return periods.map_or(most, |periods| most.min(periods as u64));
    }

    // Months differ in length, so a division only gives a count to correct.
    let fits = |count: u64| {
        let instant = every.after(start, count as i64);
        instant.is_some_and(|instant| instant <= end)
    };
    let mut count = most.min(((end - start) as f64 / every.length()) as u64);
    while count > 0 && !fits(count) {
        count -= 1;
    }
    while count < most && fits(count + 1) {
        count += 1;
    }
    count
}
