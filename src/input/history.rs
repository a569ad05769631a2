//! An export of one of Snowflake's history views, cut down to one table.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Sheet, fault};
use crate::Result;
use crate::expr::sql::{Identifier, QualifiedName, fold_name};

const NAME_PARTS: [&str; 3] = ["database_name", "schema_name", "table_name"];

/// The most names that an error lists.
const MOST_LISTED: usize = 12;

/// A table's name, as far as it is known: `orders`, `sales.orders` or `shop.sales."Orders"`. It
/// prints as SQL, with unquoted parts in lower case.
#[derive(Clone, Debug, Default)]
pub struct TableName(Vec<Identifier>);

impl TableName {
    /// From SQL, in one piece or several.
    pub fn new<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Self {
        let pieces = pieces
            .into_iter()
            .map(str::trim)
            .filter(|piece| !piece.is_empty());
        Self::of(pieces.flat_map(|piece| QualifiedName::read(piece).parts().to_vec()))
    }

    pub fn of(parts: impl IntoIterator<Item = Identifier>) -> Self {
        Self(parts.into_iter().map(|part| part.lowered()).collect())
    }

    pub fn parts(&self) -> &[Identifier] {
        &self.0
    }

    /// The table's own name, as Snowflake stores it.
    pub fn last(&self) -> String {
        self.0.last().map(Identifier::stored).unwrap_or_default()
    }

    /// Each part, as Snowflake stores it.
    pub fn stored(&self) -> Vec<String> {
        self.0.iter().map(Identifier::stored).collect()
    }

    fn agrees(&self, other: &Self, form: fn(&Identifier) -> String) -> bool {
        let mut pairs = self.0.iter().rev().zip(other.0.iter().rev());
        pairs.all(|(first, second)| form(first) == form(second))
    }

    /// Whether they agree as far as both go.
    pub fn may_be(&self, other: &Self) -> bool {
        self.agrees(other, Identifier::stored)
    }

    /// The same, apart from case.
    pub fn resembles(&self, other: &Self) -> bool {
        self.agrees(other, Identifier::folded)
    }

    /// With the schema and the database of `other`, where it lacks its own.
    pub fn completed_by(mut self, other: &Self) -> Self {
        if self.resembles(other) {
            let lacking = other.0.len().saturating_sub(self.0.len());
            self.0.splice(..0, other.0[..lacking].iter().cloned());
        }
        self
    }

    /// The one of `found` that is `wanted`; with none wanted, the only one. A shell takes quotes
    /// off, so case counts only where it tells two names apart.
    pub fn choose<'a>(
        wanted: Option<&Self>,
        found: impl IntoIterator<Item = &'a Self>,
        path: &Path,
    ) -> Result<&'a Self> {
        let found: BTreeMap<_, _> = found
            .into_iter()
            .map(|name| (name.stored(), name))
            .collect();
        let found: Vec<&Self> = found.into_values().collect();

        let mut matches = found.clone();
        if let Some(wanted) = wanted {
            matches.retain(|name| name.resembles(wanted));
            if matches.iter().any(|name| name.may_be(wanted)) {
                matches.retain(|name| name.may_be(wanted));
            }
        }

        let list = |names: &[&Self]| {
            let shown: Vec<_> = names
                .iter()
                .take(MOST_LISTED)
                .map(ToString::to_string)
                .collect();
            shown.join(", ")
                + if names.len() > shown.len() {
                    ", ..."
                } else {
                    ""
                }
        };
        match (&matches[..], wanted) {
            ([only], _) => Ok(only),
            ([], Some(wanted)) if !found.is_empty() => Err(fault(
                path,
                format!("it has nothing on {wanted}, only on {}", list(&found)),
            )),
            ([], _) => Err(fault(path, "it names no table")),
            (many, _) => Err(fault(
                path,
                format!("it covers {}; choose one with --table", list(many)),
            )),
        }
    }

    /// From a history's cells, which hold each part as Snowflake stores it.
    fn of_cells(cells: &[&str]) -> Self {
        let filled: Vec<&str> = cells
            .iter()
            .copied()
            .filter(|cell| !cell.is_empty())
            .collect();
        // TABLE_NAME is sometimes the whole name already.
        let is_whole = match filled[..] {
            [.., schema, table] => fold_name(table).contains(&format!("{}.", fold_name(schema))),
            [table] => table.contains('.'),
            [] => false,
        };
        if is_whole {
            return Self::new(filled.last().copied());
        }
        Self::of(filled.into_iter().map(Identifier::exact))
    }
}

impl PartialEq for TableName {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.may_be(other)
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let parts: Vec<String> = self.0.iter().map(Identifier::to_string).collect();
        out.write_str(&parts.join("."))
    }
}

impl Sheet {
    /// The rows of one table, and its name. An export that names no tables is taken whole.
    pub fn history(
        path: &Path,
        columns: &[&str],
        table: Option<&TableName>,
    ) -> Result<(Self, Option<TableName>)> {
        let mut sheet = Self::read(path, &[columns, &NAME_PARTS].concat())?;
        if !sheet.has("table_name") {
            return Ok((sheet, None));
        }
        let parts = NAME_PARTS
            .iter()
            .filter(|part| sheet.has(part))
            .map(|part| sheet.cells(part));
        let parts: Vec<_> = parts.collect::<Result<_>>()?;

        let mut rows_by_cells = BTreeMap::<Vec<&str>, Vec<usize>>::new();
        for row in 0..sheet.rows() {
            let cells: Vec<&str> = parts.iter().map(|column| &column[row]).collect();
            if cells.last() == Some(&"") {
                return Err(sheet.fault(row, "table_name", "is not a table's name"));
            }
            rows_by_cells.entry(cells).or_default().push(row);
        }
        let tables: Vec<(TableName, Vec<usize>)> = rows_by_cells
            .into_iter()
            .map(|(cells, rows)| (TableName::of_cells(&cells), rows))
            .collect();

        let chosen = TableName::choose(table, tables.iter().map(|(name, _)| name), path)?;
        let of_chosen = tables.iter().filter(|(name, _)| name == chosen);
        let mut rows: Vec<usize> = of_chosen.flat_map(|(_, rows)| rows).copied().collect();
        rows.sort_unstable();
        sheet.keep(&rows);
        Ok((sheet, Some(chosen.clone())))
    }
}

/// `TABLE_QUERY_PRUNING_HISTORY`, which has a row for each hour and query.
pub struct Pruning {
    pub sheet: Sheet,
    pub table: Option<TableName>,
    pub times: Vec<i64>,
    pub queries: Vec<f64>,
    pub scanned: Vec<f64>,
    pub pruned: Vec<f64>,
}

impl Pruning {
    pub const MILLISECONDS: &str = "aggregate_query_execution_time";
    pub const ROWS: &str = "rows_scanned";
    pub const HASH: &str = "query_parameterized_hash";

    pub fn read(path: &Path, table: Option<&TableName>) -> Result<Self> {
        let counts = ["num_queries", "partitions_scanned", "partitions_pruned"];
        let others = [
            "interval_start_time",
            "start_time",
            Self::MILLISECONDS,
            Self::ROWS,
            Self::HASH,
        ];
        let (sheet, table) = Sheet::history(path, &[&counts[..], &others].concat(), table)?;
        let [queries, scanned, pruned] = counts.map(|name| sheet.counts(name));
        let (queries, scanned, pruned) = (queries?, scanned?, pruned?);
        let times = sheet.times(others[usize::from(sheet.has("start_time"))])?;
        if queries.iter().all(|&count| count == 0.0) {
            return Err(fault(path, "NUM_QUERIES is 0 in every row"));
        }
        Ok(Self {
            sheet,
            table,
            times,
            queries,
            scanned,
            pruned,
        })
    }
}
