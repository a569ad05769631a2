//! The ways in which people and spreadsheets write a number or a time in one cell.
//!
//! Where a function takes a `point`, that is the decimal sign: a point or a comma.

use jiff::civil::{Date, Time};

use crate::base::time;
use crate::expr::sql::{Datum, REAL_SCALE};

/// The marks that may stand between groups of three digits.
const GROUP_MARKS: &str = ",. '\u{a0}\u{202f}\u{2019}";
/// `%Y` also reads the `26` of `8/13/26`, which must be left to a form with `%y`.
const EARLIEST_YEAR: i16 = 1000;

const CLOCK_FORMS: [&str; 4] = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S%.f %p"];
/// The forms of a date that cannot be misread, as the year comes first or the month is a word.
const UNAMBIGUOUS: &[&str] = &[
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
pub const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"];
pub const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"];

pub fn is_null(cell: &str) -> bool {
    ["", "\\N", "NULL", "null"].contains(&cell)
}

/// Rewrites a number with a decimal point and no marks between groups, so that `1.234,5` becomes
/// `1234.5`. Gives `None` if its groups are not of three digits, or it has other letters.
fn plain_number(cell: &str, point: char) -> Option<String> {
    let (whole, fraction) = cell.split_once(point).unwrap_or((cell, ""));
    let is_mark = |mark: char| mark != point && GROUP_MARKS.contains(mark);

    let mut groups = whole.trim_start_matches(['-', '+']).split(is_mark);
    let first = groups.next()?;
    let may_lead_groups = (1..=3).contains(&first.len()) && !first.starts_with('0');
    if !groups.all(|group| may_lead_groups && group.len() == 3) {
        return None;
    }

    let mut plain = whole.replace(is_mark, "");
    if !fraction.is_empty() {
        plain.push('.');
        plain.push_str(fraction);
    }
    let is_numeric = |letter: char| letter.is_ascii_digit() || "+-.eE".contains(letter);
    plain.chars().all(is_numeric).then_some(plain)
}

/// Reads a finite number.
pub fn real(cell: &str, point: char) -> Option<f64> {
    let value: f64 = plain_number(cell, point)?.parse().ok()?;
    value.is_finite().then_some(value)
}

/// Reads a number that is not negative, and is about small enough for 64 bits.
pub fn amount(cell: &str, point: char) -> Option<f64> {
    const LIMIT: f64 = 1e19;
    real(cell, point).filter(|value| (0.0..LIMIT).contains(value))
}

/// Reads an [`amount`] that is whole.
pub fn count(cell: &str, point: char) -> Option<f64> {
    let value = amount(cell, point).filter(|value| value.fract() == 0.0)?;

    // No one writes a count with three decimals, so 1.000 is a thousand, and not one.
    let has_three_decimals = cell
        .split_once(point)
        .is_some_and(|(_, rest)| rest.len() == 3);
    let looks_grouped = has_three_decimals && cell.len() <= "999.000".len();
    (value == 0.0 || !looks_grouped).then_some(value)
}

/// Reads a number with all its digits, except that a float's long fraction is rounded. A code such
/// as 00123 is no number.
pub fn exact_number(cell: &str, point: char) -> Option<Datum> {
    let is_code = matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]);
    if is_code {
        return None;
    }

    match Datum::number(&plain_number(cell, point)?) {
        Some(exact @ Datum::Number(_, ..=REAL_SCALE)) => Some(exact),
        _ => Datum::number(&format!("{:.*}", REAL_SCALE as usize, real(cell, point)?)),
    }
}

/// Reads a date in one of these forms, and perhaps a time of day, as microseconds since 1970.
pub fn instant(cell: &str, date_forms: &[&str]) -> Option<i64> {
    let words: Vec<&str> = cell
        .split([' ', '\u{202f}'])
        .filter(|word| !word.is_empty())
        .collect();
    let clock_start = words.iter().position(|word| word.contains(':'));
    let (date_words, clock_words) = words.split_at(clock_start.unwrap_or(words.len()));

    let date_text = date_words.join(" ");
    let date = date_forms.iter().find_map(|form| {
        let date = Date::strptime(form, date_text.trim_end_matches(',')).ok()?;
        (date.year() >= EARLIEST_YEAR).then_some(date)
    })?;

    let clock_text = clock_words.join(" ");
    let clock = CLOCK_FORMS
        .iter()
        .find_map(|form| Time::strptime(form, &clock_text).ok());
    match clock {
        Some(clock) => Some(time::instant(date.to_datetime(clock))),
        // There is no time of day, or it has an offset.
        None => time::parse(&format!("{date} {clock_text}")),
    }
}

/// Reads a time in ISO's form, or with a date in one of the [`UNAMBIGUOUS`] forms.
pub fn unambiguous_instant(cell: &str) -> Option<i64> {
    // ISO allows 20240131 for a date, but here eight digits are a number.
    let iso = time::parse(cell).filter(|_| cell.contains('-'));
    iso.or_else(|| instant(cell.trim_end_matches(" UTC"), UNAMBIGUOUS))
}

/// Tells whether a cell is a number or a time in any spelling at all.
pub fn is_number_or_time(cell: &str) -> bool {
    let date_forms = [UNAMBIGUOUS, DAY_FIRST, MONTH_FIRST];
    date_forms
        .iter()
        .any(|forms| instant(cell, forms).is_some())
        || time::parse(cell).is_some()
        || ['.', ','].iter().any(|&point| real(cell, point).is_some())
}
