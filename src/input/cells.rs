//! Reads a sheet's columns as numbers, times or other values.
//!
//! A column is spelled one way throughout, so its cells explain each other: `13/02/2026` shows that
//! `01/02/2026` has the day first. If they leave two readings open, that is an error.

use rayon::prelude::*;

use super::spellings::{self, DAY_FIRST, MONTH_FIRST, is_null};
use super::{Column, Kind, Sheet};
use crate::Result;
use crate::base::time::DAY;
use crate::expr::sql::{Datum, Type};

/// A column is taken for numbers or times with slips in it if at most one cell in this many is neither.
const CELLS_PER_SLIP: usize = 10;

/// One way to read a cell. It gives `None` for a cell that is not written that way.
type Spelling<'a, T> = &'a (dyn Fn(&str) -> Option<T> + Sync);

/// A value for each row, with `None` for a NULL.
type Values<T> = Vec<Option<T>>;

/// The row that shows a column not to be of the kind that was tried. That is not yet an error, as
/// another kind may fit.
struct Misfit {
    row: usize,
}

/// What came of trying some spellings on a column.
enum Reading<T> {
    /// Some spellings fit every cell, and they all give these values.
    Agreed(Values<T>),
    /// No spelling fits every cell. The one that got furthest failed at this row.
    Invalid { row: usize },
    /// Two spellings fit every cell, and give different values at this row.
    Ambiguous { row: usize },
}

impl Sheet {
    /// Reads a column, in which an empty cell is `None`, as numbers.
    pub fn numbers(&self, name: &str) -> Result<Vec<Option<f64>>> {
        self.try_decimals(name, spellings::real)?
            .map_err(|Misfit { row }| self.fault(row, name, "is not a number"))
    }

    /// Reads a column of whole numbers that are not negative. An empty cell is zero.
    pub fn counts(&self, name: &str) -> Result<Vec<f64>> {
        self.numbers_or_zeros(name, spellings::count, "is not a count")
    }

    /// Reads a column of numbers that are not negative. An empty cell is zero.
    pub fn amounts(&self, name: &str) -> Result<Vec<f64>> {
        self.numbers_or_zeros(name, spellings::amount, "is not a number, or is negative")
    }

    /// Reads a column of times, as microseconds since 1970. No cell may be empty.
    pub fn times(&self, name: &str) -> Result<Vec<i64>> {
        let invalid = |row| self.fault(row, name, "is not a time such as 2027-01-31 14:30:00");
        let times = self
            .try_instants(name)?
            .map_err(|Misfit { row }| invalid(row))?;

        let by_row = times.into_iter().enumerate();
        by_row
            .map(|(row, time)| time.ok_or_else(|| invalid(row)))
            .collect()
    }

    /// Reads a column as the kind that is `declared`. With none, it takes the first that fits every
    /// cell: numbers, times, booleans, or else text.
    pub fn column(&self, name: &str, declared: Option<Kind>) -> Result<Column> {
        let Some(kind) = declared else {
            return self.infer_column(name);
        };

        let column = match kind {
            Kind::Number(_) => self.try_number_column(name)?,
            Kind::Date | Kind::Timestamp => self.try_time_column(name, declared)?,
            Kind::Boolean => self.try_boolean_column(name)?,
            Kind::Text => Ok(self.text_column(name)?),
        };
        column.map_err(|Misfit { row }| self.fault(row, name, &format!("is not a {}", kind.name())))
    }

    fn infer_column(&self, name: &str) -> Result<Column> {
        if let Ok(numbers) = self.try_number_column(name)? {
            return Ok(numbers);
        }
        if let Ok(times) = self.try_time_column(name, None)? {
            return Ok(times);
        }
        if let Ok(booleans) = self.try_boolean_column(name)? {
            return Ok(booleans);
        }

        self.check_for_slips(name)?;
        self.text_column(name)
    }

    fn try_number_column(&self, name: &str) -> Result<Result<Column, Misfit>> {
        let numbers = self.try_decimals(name, spellings::exact_number)?;
        Ok(numbers.and_then(|numbers| column_at_one_scale(&with_nulls(numbers))))
    }

    fn try_time_column(
        &self,
        name: &str,
        declared: Option<Kind>,
    ) -> Result<Result<Column, Misfit>> {
        let times = self.try_instants(name)?;
        Ok(times.map(|times| column_of_times(times, declared)))
    }

    fn try_boolean_column(&self, name: &str) -> Result<Result<Column, Misfit>> {
        let truth = |cell: &str| cell.to_lowercase().parse().ok().map(Datum::Boolean);
        Ok(match self.try_spellings(name, &[&truth])? {
            Reading::Agreed(truths) => Ok(Column::of(Kind::Boolean, &with_nulls(truths))),
            Reading::Invalid { row } | Reading::Ambiguous { row } => Err(Misfit { row }),
        })
    }

    fn text_column(&self, name: &str) -> Result<Column> {
        let text = |cell: &str| (!is_null(cell)).then(|| Datum::Text(cell.to_owned()));
        let texts = self.cells(name)?.iter().map(text);
        Ok(Column::of(Kind::Text, &with_nulls(texts)))
    }

    /// Refuses a column of numbers or times that has a few other cells, such as a total or a note.
    /// Those must not turn it into text unnoticed.
    fn check_for_slips(&self, name: &str) -> Result<()> {
        let cells = self.cells(name)?;
        let filled_rows = || (0..self.rows()).filter(|&row| !is_null(&cells[row]));

        let most_slips = filled_rows().count() / CELLS_PER_SLIP;
        let slips: Vec<usize> = filled_rows()
            .filter(|&row| !spellings::is_number_or_time(&cells[row]))
            .take(most_slips + 1)
            .collect();
        if slips.is_empty() || slips.len() > most_slips {
            return Ok(());
        }

        let cause = "is no number or time, unlike the rest; mend it, or declare the column's type with --ddl";
        Err(self.fault(slips[0], name, cause))
    }

    /// Reads a column with `read`, and takes an empty cell for zero. `cause` is what an error says
    /// of a cell that cannot be read.
    fn numbers_or_zeros(
        &self,
        name: &str,
        read: fn(&str, char) -> Option<f64>,
        cause: &str,
    ) -> Result<Vec<f64>> {
        let numbers = self
            .try_decimals(name, read)?
            .map_err(|Misfit { row }| self.fault(row, name, cause))?;
        Ok(numbers.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// Tries `read` on a column with a point for the decimal sign, and with a comma.
    fn try_decimals<T: PartialEq + Send>(
        &self,
        name: &str,
        read: impl Fn(&str, char) -> Option<T> + Sync,
    ) -> Result<Result<Values<T>, Misfit>> {
        let with_point = |cell: &str| read(cell, '.');
        let with_comma = |cell: &str| read(cell, ',');

        // A file with commas between its cells comes from where a point is the decimal sign.
        if self.separator == b','
            && let Reading::Agreed(values) = self.try_spellings(name, &[&with_point])?
        {
            return Ok(Ok(values));
        }

        let ambiguity = "may have a decimal sign or a thousands separator; export the file with commas between its cells";
        self.try_unambiguous(name, &[&with_point, &with_comma], ambiguity)
    }

    /// Tries to read a column as times, with each order of day and month.
    fn try_instants(&self, name: &str) -> Result<Result<Values<i64>, Misfit>> {
        let orders: [Spelling<i64>; 3] = [
            &spellings::unambiguous_instant,
            &|cell| spellings::instant(cell, DAY_FIRST),
            &|cell| spellings::instant(cell, MONTH_FIRST),
        ];
        let ambiguity = "may have the day or the month first; write dates as 2027-01-31";
        self.try_unambiguous(name, &orders, ambiguity)
    }

    /// Tries some spellings on a column. If two fit and disagree, the error says `ambiguity`.
    fn try_unambiguous<T: PartialEq + Send>(
        &self,
        name: &str,
        spellings: &[Spelling<T>],
        ambiguity: &str,
    ) -> Result<Result<Values<T>, Misfit>> {
        match self.try_spellings(name, spellings)? {
            Reading::Agreed(values) => Ok(Ok(values)),
            Reading::Invalid { row } => Ok(Err(Misfit { row })),
            Reading::Ambiguous { row } => Err(self.fault(row, name, ambiguity)),
        }
    }

    /// Reads a whole column with each spelling in turn, and compares those that fit.
    fn try_spellings<T: PartialEq + Send>(
        &self,
        name: &str,
        spellings: &[Spelling<T>],
    ) -> Result<Reading<T>> {
        let cells = self.cells(name)?;
        let rows = || (0..self.rows()).into_par_iter();

        let mut agreed: Option<Values<T>> = None;
        let mut furthest_failure = 0;
        for spelling in spellings {
            let read = |row: usize| {
                let cell = &cells[row];
                if is_null(cell) {
                    Some(None)
                } else {
                    spelling(cell).map(Some)
                }
            };
            let Some(values) = rows().map(read).collect::<Option<Values<T>>>() else {
                let failure = rows().find_first(|&row| read(row).is_none());
                furthest_failure = furthest_failure.max(failure.expect("some row failed"));
                continue;
            };

            if let Some(earlier) = &agreed
                && let Some(row) = earlier.iter().zip(&values).position(|(a, b)| a != b)
            {
                return Ok(Reading::Ambiguous { row });
            }
            agreed = Some(values);
        }

        Ok(match agreed {
            Some(values) => Reading::Agreed(values),
            None => Reading::Invalid {
                row: furthest_failure,
            },
        })
    }
}

fn with_nulls(values: impl IntoIterator<Item = Option<Datum>>) -> Vec<Datum> {
    values
        .into_iter()
        .map(|value| value.unwrap_or(Datum::Null))
        .collect()
}

/// Makes a column of dates or timestamps. With neither `declared`, it is of dates if every time is
/// a midnight.
fn column_of_times(times: Values<i64>, declared: Option<Kind>) -> Column {
    let are_midnights = times.iter().flatten().all(|time| time % DAY == 0);
    let inferred = if are_midnights {
        Kind::Date
    } else {
        Kind::Timestamp
    };
    let kind = declared.unwrap_or(inferred);

    let unit = if kind == Kind::Date { DAY } else { 1 };
    let code = |time: i64| Datum::Number(time.div_euclid(unit), 0);
    let codes = times.into_iter().map(|time| time.map(code));
    Column::of(kind, &with_nulls(codes))
}

/// Makes a column with the fewest decimal places that hold every number. A number that then
/// overflows is a misfit.
fn column_at_one_scale(numbers: &[Datum]) -> Result<Column, Misfit> {
    let scale = numbers.iter().map(decimals_needed).max().unwrap_or(0);

    let mut rescaled = Vec::with_capacity(numbers.len());
    for (row, number) in numbers.iter().enumerate() {
        if matches!(number, Datum::Null) {
            rescaled.push(Datum::Null);
            continue;
        }
        match Type::Number(scale).encode(number).as_deref() {
            Some(&[digits]) if digits.unsigned_abs() < i64::MAX as u64 => {
                rescaled.push(Datum::Number(digits, scale));
            }
            _ => return Err(Misfit { row }),
        }
    }
    Ok(Column::of(Kind::Number(scale), &rescaled))
}

/// Counts a number's decimal places, less any zeros at their end.
fn decimals_needed(value: &Datum) -> u32 {
    let Datum::Number(digits, scale) = *value else {
        return 0;
    };
    (0..scale)
        .find(|&fewer| digits % 10i64.pow(scale - fewer) == 0)
        .unwrap_or(scale)
}
