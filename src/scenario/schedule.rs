//! When things happen: the run's span, and the firings of a schedule.

use toml::Spanned;

use super::source::{Checked, Problem};
use super::units::{Period, Time};
use super::{MAX_EVENTS, file};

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
    pub fn new(file: &file::File) -> Checked<Self> {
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
            Time::AfterStart(period) => {
                period.after(self.start, 1).ok_or_else(|| outside_calendar(time))
            }
        }
    }

    /// `from` and `until`, which default to the ends of the run.
    pub fn window(
        self,
        from: Option<&Spanned<Time>>,
        until: Option<&Spanned<Time>>,
    ) -> Checked<Self> {
        let start = from.map_or(Ok(self.start), |from| self.instant(from))?;
        let end = until.map_or(Ok(self.end.max(start)), |until| self.instant(until))?;
        match (from, until) {
            (Some(from), _) if start < self.start => {
                Err(Problem::at(from, "`from` is before `start`"))
            }
            (_, Some(until)) if end < start => Err(Problem::at(until, "`until` is before `from`")),
            _ => Ok(Self { start, end }),
        }
    }
}

/// Firing k, from 1 to `count`, is at `from + k * every`.
pub struct Schedule {
    from: i64,
    every: Period,
    pub count: u64,
}

impl Schedule {
    pub fn new(clock: Clock, entry: &Spanned<file::Load>) -> Checked<Self> {
        let file::Load { at, every, from, until, .. } = entry.get_ref();
        match (at, every) {
            (Some(at), None) if from.is_none() && until.is_none() => match clock.instant(at)? {
                early if early < clock.start => Err(Problem::at(at, "`at` is before `start`")
                    .help("rows from before the start belong in [existing]")),
                from => Ok(Self { from, every: Period::default(), count: 1 }),
            },
            (Some(at), _) => Err(Problem::at(
                at,
                "`at` fires once, so it cannot go with `every`, `from` or `until`",
            )),
            (None, None) => Err(Problem::at(entry, "this has no schedule")
                .help("add every = \"1 hour\", or at = \"start\"")),
            (None, Some(period)) => {
                let (window, every) =
                    (clock.window(from.as_ref(), until.as_ref())?, *period.get_ref());
                let fires =
                    |k: u64| every.after(window.start, k as i64).is_some_and(|at| at <= window.end);
                if fires(MAX_EVENTS + 1) {
                    return Err(Problem::at(period, super::too_many_events())
                        .help("fire less often, with more rows each time"));
                }
                let count = (0..=MAX_EVENTS.ilog2())
                    .rev()
                    .fold(0, |k, bit| if fires(k | 1 << bit) { k | 1 << bit } else { k });
                Ok(Self { from: window.start, every, count })
            }
        }
    }

    pub fn firing(&self, k: u64) -> i64 {
        self.every.after(self.from, k as i64).expect("firings up to `count` were checked")
    }
}
