//! An export of one of Snowflake's history views, cut down to one table.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Sheet, fault};
use crate::Result;
use crate::expr::sql::fold_name;

const NAME_PARTS: [&str; 3] = ["database_name", "schema_name", "table_name"];

/// A table's name, as far as it is known: `orders`, `sales.orders` or `shop.sales.orders`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableName(Vec<String>);

impl TableName {
    pub fn new<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let parts = parts.into_iter().flat_map(|part| part.split('.'));
        Self(
            parts
                .map(|part| fold_name(part.trim()))
                .filter(|part| !part.is_empty())
                .collect(),
        )
    }

    pub fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// Whether they agree as far as both go.
    pub fn may_be(&self, other: &Self) -> bool {
        self.0
            .iter()
            .rev()
            .zip(other.0.iter().rev())
            .all(|(own, other)| own == other)
    }

    /// The one of `found` that is `wanted`; with none wanted, the only one.
    pub fn choose<'a>(
        wanted: Option<&Self>,
        found: impl IntoIterator<Item = &'a Self>,
        path: &Path,
    ) -> Result<&'a Self> {
        let found: BTreeSet<&Self> = found.into_iter().collect();
        let matches = found
            .iter()
            .filter(|own| wanted.is_none_or(|wanted| wanted.may_be(own)));
        let list = |names: &[&Self]| {
            let shown: Vec<String> = names.iter().take(12).map(ToString::to_string).collect();
            shown.join(", ")
                + if names.len() > shown.len() {
                    ", ..."
                } else {
                    ""
                }
        };
        match (&matches.copied().collect::<Vec<_>>()[..], wanted) {
            ([only], _) => Ok(only),
            ([], Some(wanted)) if !found.is_empty() => Err(fault(
                path,
                format!(
                    "it has nothing on {wanted}, only on {}",
                    list(&Vec::from_iter(found))
                ),
            )),
            ([], _) => Err(fault(path, "it names no table")),
            (many, _) => Err(fault(
                path,
                format!("it covers {}; choose one with --table", list(many)),
            )),
        }
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0.join("."))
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
        // TABLE_NAME is sometimes the whole name already.
        let name = |row: usize| match &parts[parts.len() - 1][row] {
            "" => Err(sheet.fault(row, "table_name", "is not a table's name")),
            whole if whole.contains('.') => Ok(TableName::new([whole])),
            _ => Ok(TableName::new(parts.iter().map(|cells| &cells[row]))),
        };
        let names: Vec<TableName> = (0..sheet.rows()).map(name).collect::<Result<_>>()?;
        let chosen = TableName::choose(table, &names, path)?;
        sheet.keep(
            &(0..names.len())
                .filter(|&row| names[row] == *chosen)
                .collect::<Vec<_>>(),
        );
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
