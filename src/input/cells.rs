//! Numbers and times in a sheet's cells. A column is spelled one way throughout, so its cells explain
//! each other; if they leave two readings open, that is an error.

use jiff::civil::{Date, Time};
use rayon::prelude::*;

use super::{Column, Kind, Sheet};
use crate::Result;
use crate::base::time::{self, DAY};
use crate::expr::sql::{Datum, REAL_SCALE};

/// One way to read a cell.
type Spelling<'a, T> = &'a (dyn Fn(&str) -> Option<T> + Sync);

enum Misread {
    /// At this row no spelling is left.
    Invalid(usize),
    Ambiguous(usize),
}

fn is_null(cell: &str) -> bool {
    ["", "\\N", "NULL", "null"].contains(&cell)
}

/// `number` with a decimal point and no groups, if it is written with this `point`.
fn plain_number(cell: &str, point: char) -> Option<String> {
    let (whole, fraction) = cell.split_once(point).unwrap_or((cell, ""));
    let is_mark = |mark: char| mark != point && ",. '\u{a0}\u{202f}\u{2019}".contains(mark);
    let mut groups = whole.trim_start_matches(['-', '+']).split(is_mark);
    let first = groups.next()?;
    let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_numeric = |letter: char| letter.is_ascii_digit() || "+-.eE".contains(letter);
    let plain = match fraction {
        "" => whole.replace(is_mark, ""),
        _ => format!("{}.{fraction}", whole.replace(is_mark, "")),
    };
    (groups.all(|group| leads && group.len() == 3) && plain.chars().all(is_numeric))
        .then_some(plain)
}

fn real(cell: &str, point: char) -> Option<f64> {
    plain_number(cell, point)?
        .parse()
        .ok()
        .filter(|real: &f64| real.is_finite())
}

/// A date in one of these forms, and perhaps a time of day.
fn instant(cell: &str, forms: &[&str]) -> Option<i64> {
    let words: Vec<&str> = cell
        .split([' ', '\u{202f}'])
        .filter(|word| !word.is_empty())
        .collect();
    let timed = words
        .iter()
        .position(|word| word.contains(':'))
        .unwrap_or(words.len());
    let (day, clock) = (words[..timed].join(" "), words[timed..].join(" "));
    let day = forms.iter().find_map(|form| {
        Date::strptime(form, day.trim_end_matches(','))
            .ok()
            .filter(|day| day.year() >= 1000)
    })?;
    let clocks = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S%.f %p"];
    match clocks
        .iter()
        .find_map(|form| Time::strptime(form, &clock).ok())
    {
        Some(clock) => Some(time::instant(day.to_datetime(clock))),
        None => time::parse(&format!("{day} {clock}")),
    }
}

const YEAR_FIRST: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"];

impl Sheet {
    fn spelled<T: PartialEq + Send>(
        &self,
        name: &str,
        spellings: &[Spelling<T>],
    ) -> Result<Result<Vec<Option<T>>, Misread>> {
        let cells = self.cells(name)?;
        let (mut found, mut furthest) = (None::<Vec<Option<T>>>, 0);
        for spelling in spellings {
            let read = |row: usize| match &cells[row] {
                cell if is_null(cell) => Some(None),
                cell => spelling(cell).map(Some),
            };
            let rows = || (0..self.rows()).into_par_iter();
            let Some(values) = rows().map(read).collect::<Option<Vec<_>>>() else {
                furthest = furthest.max(rows().find_first(|&row| read(row).is_none()).unwrap_or(0));
                continue;
            };
            if let Some(row) = found
                .iter()
                .flatten()
                .zip(&values)
                .position(|(a, b)| a != b)
            {
                return Ok(Err(Misread::Ambiguous(row)));
            }
            found = Some(values);
        }
        Ok(found.ok_or(Misread::Invalid(furthest)))
    }

    /// A file with commas between its cells comes from where a point is the decimal sign.
    fn decimal<T: PartialEq + Send>(
        &self,
        name: &str,
        read: impl Fn(&str, char) -> Option<T> + Sync,
    ) -> Result<Result<Vec<Option<T>>, usize>> {
        let spellings: [Spelling<T>; 2] = [&|cell| read(cell, '.'), &|cell| read(cell, ',')];
        let usual = (self.separator == b',').then(|| self.spelled(name, &spellings[..1]));
        let found = match usual.transpose()? {
            Some(Ok(values)) => Ok(values),
            _ => self.spelled(name, &spellings)?,
        };
        match found {
            Ok(values) => Ok(Ok(values)),
            Err(Misread::Invalid(row)) => Ok(Err(row)),
            Err(Misread::Ambiguous(row)) => Err(self.fault(
                row,
                name,
                "may have a decimal sign or a thousands separator; export the file with commas between its cells",
            )),
        }
    }

    fn instants(&self, name: &str) -> Result<Result<Vec<Option<i64>>, usize>> {
        // It takes 20240131 for a date, which a number of eight digits is not.
        let iso = |cell: &str| time::parse(cell).filter(|_| cell.contains('-'));
        let spellings: [Spelling<i64>; 3] = [
            &|cell| iso(cell).or_else(|| instant(cell.trim_end_matches(" UTC"), YEAR_FIRST)),
            &|cell| instant(cell, DAY_FIRST),
            &|cell| instant(cell, MONTH_FIRST),
        ];
        match self.spelled(name, &spellings)? {
            Ok(values) => Ok(Ok(values)),
            Err(Misread::Invalid(row)) => Ok(Err(row)),
            Err(Misread::Ambiguous(row)) => Err(self.fault(
                row,
                name,
                "may have the day or the month first; write dates as 2027-01-31",
            )),
        }
    }

    pub fn numbers(&self, name: &str) -> Result<Vec<Option<f64>>> {
        self.decimal(name, real)?
            .map_err(|row| self.fault(row, name, "is not a number"))
    }

    /// Numbers that are not negative, and `whole` if so asked. An empty cell is zero.
    fn sizes(&self, name: &str, whole: bool, cause: &str) -> Result<Vec<f64>> {
        let fits = |size: &f64| (0.0..1e19).contains(size) && (!whole || size.fract() == 0.0);
        // No one writes a count with three decimals, so 1.000 is a thousand.
        let has_decimals = |cell: &str, point| {
            cell.split_once(point)
                .is_some_and(|(_, rest): (_, &str)| rest.len() == 3 && cell.len() < 8)
        };
        let read = |cell: &str, point| {
            real(cell, point)
                .filter(fits)
                .filter(|&size| size == 0.0 || !(whole && has_decimals(cell, point)))
        };
        let sizes = self
            .decimal(name, read)?
            .map_err(|row| self.fault(row, name, cause))?;
        Ok(sizes.into_iter().map(Option::unwrap_or_default).collect())
    }

    pub fn counts(&self, name: &str) -> Result<Vec<f64>> {
        self.sizes(name, true, "is not a count")
    }

    pub fn amounts(&self, name: &str) -> Result<Vec<f64>> {
        self.sizes(name, false, "is not a number, or is negative")
    }

    pub fn times(&self, name: &str) -> Result<Vec<i64>> {
        let invalid = |row| self.fault(row, name, "is not a time such as 2027-01-31 14:30:00");
        let times = self
            .instants(name)?
            .map_err(invalid)?
            .into_iter()
            .enumerate();
        times
            .map(|(row, time)| time.ok_or_else(|| invalid(row)))
            .collect()
    }

    /// A total or a note among numbers or times must not turn them into text.
    fn check_for_slips(&self, name: &str) -> Result<()> {
        let fits = |cell: &str| {
            let is_time = [YEAR_FIRST, DAY_FIRST, MONTH_FIRST]
                .iter()
                .any(|forms| instant(cell, forms).is_some());
            is_time
                || time::parse(cell).is_some()
                || ['.', ','].iter().any(|&point| real(cell, point).is_some())
        };
        let filled = || {
            self.cells(name)
                .into_iter()
                .flatten()
                .enumerate()
                .filter(|(_, cell)| !is_null(cell))
        };
        let few = filled().count() / 10;
        let slips: Vec<usize> = filled()
            .filter(|(_, cell)| !fits(cell))
            .map(|(row, _)| row)
            .take(few + 1)
            .collect();
        match slips[..] {
            [row, ..] if slips.len() <= few => Err(self.fault(row, name, "is no number or time, unlike the rest; mend it, or declare the column's type with --ddl")),
            _ => Ok(()),
        }
    }

    /// As the first kind that fits every cell, or as `declared`.
    pub fn column(&self, name: &str, declared: Option<Kind>) -> Result<Column> {
        let may_be = |test: fn(Kind) -> bool| declared.is_none_or(test);
        let filled = |values: Vec<Option<Datum>>| -> Vec<Datum> {
            values
                .into_iter()
                .map(|value| value.unwrap_or(Datum::Null))
                .collect()
        };
        let mut misfit = 0;
        if may_be(|kind| matches!(kind, Kind::Number(_))) {
            match self
                .decimal(name, exact_number)?
                .map(filled)
                .and_then(at_one_scale)
            {
                Ok((scale, values)) => return Ok(Column::of(Kind::Number(scale), &values)),
                Err(row) => misfit = row,
            }
        }
        if may_be(Kind::is_temporal) {
            match self.instants(name)? {
                Ok(times) => {
                    let whole_days = times.iter().flatten().all(|time| time % DAY == 0);
                    let kind = if whole_days {
                        Kind::Date
                    } else {
                        Kind::Timestamp
                    };
                    let kind = declared.unwrap_or(kind);
                    let unit = if kind == Kind::Date { DAY } else { 1 };
                    let code = |time: Option<i64>| Some(Datum::Number(time?.div_euclid(unit), 0));
                    return Ok(Column::of(
                        kind,
                        &filled(times.into_iter().map(code).collect()),
                    ));
                }
                Err(row) => misfit = row,
            }
        }
        if may_be(|kind| kind == Kind::Boolean) {
            let truth = |cell: &str| cell.to_lowercase().parse().ok().map(Datum::Boolean);
            match self.spelled(name, &[&truth])? {
                Ok(values) => return Ok(Column::of(Kind::Boolean, &filled(values))),
                Err(Misread::Invalid(row) | Misread::Ambiguous(row)) => misfit = row,
            }
        }
        if let Some(kind) = declared.filter(|&kind| kind != Kind::Text) {
            return Err(self.fault(misfit, name, &format!("is not a {}", kind.name())));
        }
        if declared.is_none() {
            self.check_for_slips(name)?;
        }
        let text = |cell: &str| (!is_null(cell)).then(|| Datum::Text(cell.to_owned()));
        Ok(Column::of(
            Kind::Text,
            &filled(self.cells(name)?.iter().map(text).collect()),
        ))
    }
}

/// A code such as 00123 is text. A float's long fraction is rounded.
fn exact_number(cell: &str, point: char) -> Option<Datum> {
    let is_code = matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]);
    match Datum::number(&plain_number(cell, point).filter(|_| !is_code)?) {
        Some(exact @ Datum::Number(_, ..=REAL_SCALE)) => Some(exact),
        _ => Datum::number(&format!("{:.*}", REAL_SCALE as usize, real(cell, point)?)),
    }
}

/// The fewest decimals that hold every number. An error is a row that then overflows.
fn at_one_scale(values: Vec<Datum>) -> Result<(u32, Vec<Datum>), usize> {
    let needed = |value: &Datum| match *value {
        Datum::Number(digits, scale) => (0..scale)
            .find(|&fewer| digits % 10i64.pow(scale - fewer) == 0)
            .unwrap_or(scale),
        _ => 0,
    };
    let common = values.iter().map(needed).max().unwrap_or(0);
    let rescale = |(row, value): (usize, &Datum)| match value {
        Datum::Null => Ok(Datum::Null),
        number => match crate::expr::sql::Type::Number(common)
            .encode(number)
            .as_deref()
        {
            Some(&[digits]) if digits.unsigned_abs() < i64::MAX as u64 => {
                Ok(Datum::Number(digits, common))
            }
            _ => Err(row),
        },
    };
    Ok((
        common,
        values
            .iter()
            .enumerate()
            .map(rescale)
            .collect::<Result<_, _>>()?,
    ))
}
