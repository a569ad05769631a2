//! The times and the spans of time that fields take.

use serde::Serialize;

use super::units::{reads, spelling, whole};
use crate::base::time::{self, DAY, Unit};

/// A span of time: calendar months, and then a fixed length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "String")]
pub struct Period {
    /// The calendar months.
    pub months: i64,
    /// The microseconds after those months.
    pub micros: i64,
}
reads!(
    Period,
    "a span of time",
    "\"5 minutes\" or \"1 month\"",
    |value| Self::parse(&spelling(value)?)
);

impl Period {
    /// Makes a span with no months in it.
    pub const fn micros(micros: i64) -> Self {
        Self { months: 0, micros }
    }

    /// Makes a span with no months in it, to the nearest microsecond.
    pub(crate) fn rounded(micros: f64) -> Self {
        Self::micros(micros.round_ties_even() as i64)
    }

    /// Gives the span in microseconds, with months at their average length.
    pub fn length(self) -> f64 {
        self.months as f64 * time::MONTH + self.micros as f64
    }

    /// Reads numbers with their units, such as `1 year, 2 months 1.5h`, and adds them up.
    fn parse(text: &str) -> Option<Self> {
        let mut rest = text.trim();
        if rest.is_empty() {
            return None;
        }

        let mut period = Self::default();
        while !matches!(rest, "" | "0") {
            let (number, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
            let after_unit = tail.trim_start_matches(char::is_alphabetic);
            let unit = &tail[..tail.len() - after_unit.len()];
            // A capital M may mean months or minutes.
            if unit == "M" {
                return None;
            }

            match Unit::named(unit)? {
                Unit::Months(months) => {
                    period.months = period.months.checked_add(whole(number, months)?)?;
                }
                Unit::Micros(micros) => {
                    period.micros = period.micros.checked_add(whole(number, micros)?)?;
                }
            }
            rest = after_unit.trim_start_matches([' ', ',']);
        }
        (period.months <= time::MONTHS.high).then_some(period)
    }

    /// Gives the instant that is `times` of this period after `instant`, with the day clamped to
    /// the month's end. It gives `None` outside the years 1 to 9999.
    pub(crate) fn after(self, instant: i64, times: i64) -> Option<i64> {
        let mut moved = instant;
        if self.months != 0 {
            let day = instant.div_euclid(DAY);
            let month = time::month_of(day).checked_add(self.months.checked_mul(times)?)?;
            if !time::MONTHS.contains(month) {
                return None;
            }
            let (first_day, days) = time::month_days(month);
            let day_of_month = days.min(time::civil(day).day().into());
            moved += (first_day + day_of_month - 1 - day) * DAY;
        }
        moved
            .checked_add(self.micros.checked_mul(times)?)
            .filter(|&moved| time::INSTANTS.contains(moved))
    }
}

impl From<Period> for String {
    fn from(Period { months, micros }: Period) -> Self {
        let units = [
            ("days", DAY),
            ("hours", time::HOUR),
            ("minutes", time::MINUTE),
            ("seconds", time::SECOND),
        ];
        let (name, size) = units
            .into_iter()
            .find(|(_, size)| micros % size == 0)
            .unwrap_or(("us", 1));
        match (months, micros) {
            (0, _) => format!("{} {name}", micros / size),
            (_, 0) => format!("{months} months"),
            _ => format!("{months} months {} {name}", micros / size),
        }
    }
}

/// A positive span with no months in it, in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "String")]
pub struct Interval(pub i64);
reads!(
    Interval,
    "a positive span of weeks or less",
    "\"1 minute\"",
    |value| {
        let period = Period::parse(value.as_str()?)?;
        (period.months == 0 && (1..=time::INSTANTS.high).contains(&period.micros))
            .then_some(Self(period.micros))
    }
);

impl From<Interval> for String {
    fn from(interval: Interval) -> Self {
        Period::micros(interval.0).into()
    }
}

/// When something happens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "String")]
pub enum Time {
    /// An instant, in microseconds since 1970 in UTC.
    At(i64),
    /// A span after the scenario's `start`.
    AfterStart(Period),
}
reads!(
    Time,
    "a time",
    "2027-01-31, 2027-01-31T14:30:00, or a span after the start such as \"90 days\"",
    |value| {
        let text = spelling(value)?;
        let span = if text.eq_ignore_ascii_case("start") {
            Some(Period::default())
        } else {
            Period::parse(&text)
        };
        span.map(Self::AfterStart)
            .or_else(|| time::parse(&text).map(Self::At))
    }
);

impl From<Time> for String {
    fn from(time: Time) -> Self {
        match time {
            // An edit can give any number. It is written so that reading it back refuses it.
            Time::At(instant) if !time::INSTANTS.contains(instant) => {
                "a time outside the years 1 to 9999".to_owned()
            }
            Time::At(instant) => time::datetime(instant).to_string(),
            Time::AfterStart(period) => period.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<T: serde::de::DeserializeOwned>(toml: &str) -> Option<T> {
        T::deserialize(toml.parse::<toml::Value>().unwrap()).ok()
    }

    #[test]
    fn a_rounded_span_is_the_one_that_its_printed_digits_read_as() {
        for micros in [0.4, 0.5, 1.5, 2.5, 2.6, time::MONTH / 7.0] {
            assert_eq!(
                format!("{micros:.0} us").parse(),
                Ok(Period::rounded(micros))
            );
        }
    }

    #[test]
    fn spans_add_up_and_read_back() {
        let span = read::<Period>("'1 year, 2 months 1.5h'").unwrap();
        assert_eq!(
            span,
            Period {
                months: 14,
                micros: 90 * time::MINUTE
            }
        );
        assert_eq!(Period::parse(&String::from(span)), Some(span));
        for spelling in [
            "5",
            "'1M'",
            "'0.5 months'",
            "'-1 day'",
            "''",
            "'1 fortnight'",
        ] {
            assert!(read::<Period>(spelling).is_none(), "{spelling}");
        }
    }

    #[test]
    fn months_clamp_from_the_first_day_not_the_last_firing() {
        let month = Period {
            months: 1,
            micros: 0,
        };
        let from = time::parse("2028-01-31 06:00").unwrap();
        assert_eq!(month.after(from, 1), time::parse("2028-02-29 06:00"));
        assert_eq!(month.after(from, 2), time::parse("2028-03-31 06:00"));
        assert_eq!(month.after(from, -2), time::parse("2027-11-30 06:00"));
    }

    #[test]
    fn times_are_utc_unless_they_have_an_offset() {
        let expected = time::parse("2026-08-11T11:18:57");
        for spelling in [
            "2026-08-11T04:18:57-07:00",
            "2026-08-11 11:18:57Z",
            "'2026-08-11 04:18:57 -0700'",
        ] {
            assert!(
                matches!(read(spelling), Some(Time::At(at)) if Some(at) == expected),
                "{spelling}"
            );
        }
        assert!(read::<Time>("'01/02/2027'").is_none() && read::<Time>("12:00:00").is_none());
    }
}
