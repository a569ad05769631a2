//! When things happen: the run's span, and the firings of a schedule.

use super::MAX_EVENTS;
use crate::base::time::MONTH;
use crate::spec::Spec;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::{Period, Time};

/// The simulated span. Both ends belong to it.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub start: i64,
    pub end: i64,
}

pub fn outside_calendar<T>(place: &Spanned<T>) -> Problem {
    Problem::at(place, "this reaches outside the years 1 to 9999")
}

impl Clock {
    pub fn new(file: &Spec) -> Checked<Self> {
        let Time::At(start) = *file.start.get_ref() else {
            return Err(
                Problem::at(&file.start, "`start` must be a date").help("write start = 2027-01-01")
            );
        };
        let end = Self { start, end: start }.instant(&file.end)?;
        if end < start {
            return Err(Problem::at(&file.end, "`end` is before `start`")
                .help("write a later date, or a span such as \"90 days\""));
        }
        Ok(Self { start, end })
    }

    pub fn instant(self, time: &Spanned<Time>) -> Checked<i64> {
        match *time.get_ref() {
            Time::At(instant) => Ok(instant),
            Time::AfterStart(period) => period
                .after(self.start, 1)
                .ok_or_else(|| outside_calendar(time)),
        }
    }

    /// A time that may not come before the start.
    pub fn within(self, time: &Spanned<Time>) -> Checked<i64> {
        let instant = self.instant(time)?;
        match instant < self.start {
            true => Err(Problem::at(time, "this is before `start`")
                .help("what happened before then belongs in [existing]")),
            false => Ok(instant),
        }
    }

    /// `from` and `until`, which default to the ends of the run.
    pub fn window(
        self,
        from: Option<&Spanned<Time>>,
        until: Option<&Spanned<Time>>,
    ) -> Checked<Self> {
        let start = from.map_or(Ok(self.start), |from| self.within(from))?;
        let end = until.map_or(Ok(self.end.max(start)), |until| self.instant(until))?;
        match until {
            Some(until) if end < start => Err(Problem::at(until, "`until` is before `from`")),
            _ => Ok(Self { start, end }),
        }
    }
}

/// The fields that make a schedule: `at`, `every`, `from` and `until`.
pub type When<'a> = (
    &'a Option<Spanned<Time>>,
    Option<&'a Spanned<Period>>,
    &'a Option<Spanned<Time>>,
    &'a Option<Spanned<Time>>,
);

/// Firing k, from 1 to `count`, is at `from + k * every`.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    from: i64,
    every: Period,
    pub count: u64,
    /// How many of those fall in the run.
    pub in_run: u64,
    /// Whether it is still going when the run ends, and so is a running cost.
    pub recurs: bool,
}

/// How a firing's cost counts in the verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cadence {
    Once,
    /// It stands for this many firings a month. Only a schedule's later half stands for any.
    Monthly(f64),
}

impl Schedule {
    pub fn new<T>(
        clock: Clock,
        entry: &Spanned<T>,
        (at, every, from, until): When,
    ) -> Checked<Self> {
        match (at, every) {
            (Some(at), None) if from.is_none() && until.is_none() => {
                let from = clock.within(at)?;
                Ok(Self {
                    from,
                    every: Period::default(),
                    count: 1,
                    in_run: (from <= clock.end).into(),
                    recurs: false,
                })
            }
            (Some(at), _) => Err(Problem::at(
                at,
                "`at` fires once, so it cannot go with `every`, `from` or `until`",
            )),
            (None, None) => Err(Problem::at(entry, "this has no schedule")
                .help("add every = \"1 hour\", or at = \"start\"")),
            (None, Some(period)) => {
                let (window, every) = (
                    clock.window(from.as_ref(), until.as_ref())?,
                    *period.get_ref(),
                );
                let count_until = |end: i64| {
                    let fires = |k: u64| {
                        every
                            .after(window.start, k as i64)
                            .is_some_and(|at| at <= end)
                    };
                    (0..=MAX_EVENTS.ilog2()).rev().fold(0, |k, bit| {
                        if fires(k | 1 << bit) { k | 1 << bit } else { k }
                    })
                };
                let (count, by_end) = (count_until(window.end), count_until(clock.end));
                if count > MAX_EVENTS {
                    return Err(
                        Problem::at(period, super::too_many_events()).help("fire less often")
                    );
                }
                Ok(Self {
                    from: window.start,
                    every,
                    count,
                    in_run: count.min(by_end),
                    recurs: count >= by_end,
                })
            }
        }
    }

    pub fn every<T>(clock: Clock, entry: &Spanned<T>, every: &Spanned<Period>) -> Checked<Self> {
        Self::new(clock, entry, (&None, Some(every), &None, &None))
    }

    pub fn firing(&self, k: u64) -> i64 {
        self.every
            .after(self.from, k as i64)
            .expect("firings up to `count` were checked")
    }

    pub fn cadence(&self, k: u64) -> Cadence {
        let early = self.in_run / 2;
        match self.recurs {
            false => Cadence::Once,
            true if k <= early => Cadence::Monthly(0.0),
            true => Cadence::Monthly(MONTH / self.period() / (self.in_run - early) as f64),
        }
    }

    /// The time and the cadence of each firing in the run.
    pub fn firings(&self) -> impl Iterator<Item = (i64, Cadence)> + '_ {
        (1..=self.in_run).map(|k| (self.firing(k), self.cadence(k)))
    }

    pub fn period(&self) -> f64 {
        self.every.length()
    }
}
