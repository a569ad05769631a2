//! A CSV with a row for each partition: its `min`, its `max` and perhaps its `rows`.

use std::path::Path;

use super::{Range, Term};
use crate::Result;
use crate::input::{Kind, Sheet};

pub fn read(path: &Path) -> Result<Vec<Range>> {
    let (sheet, names) = (Sheet::read(path, &["min", "max", "rows"])?, ["min", "max"]);
    let mut ends = [sheet.column("min", None)?, sheet.column("max", None)?];
    for (own, other) in [(0, 1), (1, 0)] {
        let family = |kind: Kind| {
            (
                kind.is_temporal(),
                kind == Kind::Text,
                kind == Kind::Boolean,
            )
        };
        let has_values = (0..sheet.rows()).any(|row| ends[other].code(row).is_some());
        // A slip in one cell must not turn numbers into text, which has another order.
        if has_values
            && ends[other].kind != Kind::Text
            && family(ends[own].kind) != family(ends[other].kind)
        {
            ends[own] = sheet.column(names[own], Some(ends[other].kind))?;
        }
    }
    for (name, _) in names
        .iter()
        .zip(&ends)
        .filter(|(_, end)| end.kind == Kind::Text)
    {
        let numbers = sheet.numbers(name).unwrap_or_default();
        if let Some(row) = numbers
            .iter()
            .position(|number| number.is_some_and(|size| size.abs() > 9e18))
        {
            return Err(sheet.fault(row, name, "does not fit a 64-bit number"));
        }
    }
    let rows = if sheet.has("rows") {
        sheet.counts("rows")?
    } else {
        vec![1.0; sheet.rows()]
    };
    let range = |(row, rows): (usize, f64)| {
        let ends = ends.each_ref().map(|end| vec![Term::from(end.get(row))]);
        match ends[0] <= ends[1] {
            true if rows > 0.0 => Ok(Range {
                ends,
                rows: rows as u64,
            }),
            true => Err(sheet.fault(row, "rows", "is not a count of at least 1")),
            false => Err(sheet.fault(
                row,
                "min",
                "comes after its MAX; an empty cell is NULL, which comes last",
            )),
        }
    };
    rows.into_iter().enumerate().map(range).collect()
}
