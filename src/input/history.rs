//! An export of one of Snowflake's history views, cut down to one table.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Sheet, TableName, fault};
use crate::Result;

/// The columns in which a history names the table that a row is about.
const NAME_PARTS: [&str; 3] = ["database_name", "schema_name", "table_name"];

impl Sheet {
    /// Reads these `columns` of an export, keeps the rows about one table, and gives its name. With
    /// no `table` asked for, the export must be about only one. One that names no tables is taken
    /// whole.
    pub fn history(
        path: &Path,
        columns: &[&str],
        table: Option<&TableName>,
    ) -> Result<(Self, Option<TableName>)> {
        let mut sheet = Self::read(path, &[columns, &NAME_PARTS].concat())?;
        if !sheet.has("table_name") {
            return Ok((sheet, None));
        }

        let tables = sheet.rows_by_table()?;
        let chosen = TableName::choose(table, tables.iter().map(|table| &table.name), path)?;

        let of_chosen = tables.iter().filter(|table| table.name == *chosen);
        let mut rows: Vec<usize> = of_chosen.flat_map(|table| &table.rows).copied().collect();
        rows.sort_unstable();
        sheet.keep(&rows);
        Ok((sheet, Some(chosen.clone())))
    }

    /// Groups the rows by the cells that name their table. A table that is spelled in two ways has
    /// two groups.
    fn rows_by_table(&self) -> Result<Vec<TableRows>> {
        let present = NAME_PARTS.iter().filter(|part| self.has(part));
        let columns: Vec<_> = present
            .map(|part| self.cells(part))
            .collect::<Result<_>>()?;

        let mut rows_by_cells = BTreeMap::<Vec<&str>, Vec<usize>>::new();
        for row in 0..self.rows() {
            let cells: Vec<&str> = columns.iter().map(|column| &column[row]).collect();
            if cells.last() == Some(&"") {
                return Err(self.fault(row, "table_name", "is not a table's name"));
            }
            rows_by_cells.entry(cells).or_default().push(row);
        }

        let tables = rows_by_cells.into_iter().map(|(cells, rows)| TableRows {
            name: TableName::of_cells(&cells),
            rows,
        });
        Ok(tables.collect())
    }
}

/// The rows of an export that are about one table.
struct TableRows {
    name: TableName,
    rows: Vec<usize>,
}

/// An export of `TABLE_QUERY_PRUNING_HISTORY`, which has a row for each hour and form of query.
/// Each list here has an item for each row of the sheet.
pub struct Pruning {
    pub sheet: Sheet,
    /// The table that the rows are about, if the export names it.
    pub table: Option<TableName>,
    /// When the hour began.
    pub times: Vec<i64>,
    /// How many queries ran.
    pub queries: Vec<f64>,
    /// The partitions that those queries scanned between them.
    pub scanned: Vec<f64>,
    /// The partitions that they skipped.
    pub pruned: Vec<f64>,
}

impl Pruning {
    // The sheet keeps these columns too, if the export has them.
    pub const MILLISECONDS: &str = "aggregate_query_execution_time";
    pub const ROWS: &str = "rows_scanned";
    pub const HASH: &str = "query_parameterized_hash";

    /// Reads the rows about one table, which is chosen as [`Sheet::history`] does.
    pub fn read(path: &Path, table: Option<&TableName>) -> Result<Self> {
        let columns = [
            "num_queries",
            "partitions_scanned",
            "partitions_pruned",
            "interval_start_time",
            "start_time",
            Self::MILLISECONDS,
            Self::ROWS,
            Self::HASH,
        ];
        let (sheet, table) = Sheet::history(path, &columns, table)?;

        let queries = sheet.counts("num_queries")?;
        let scanned = sheet.counts("partitions_scanned")?;
        let pruned = sheet.counts("partitions_pruned")?;
        let time_column = if sheet.has("start_time") {
            "start_time"
        } else {
            "interval_start_time"
        };
        let times = sheet.times(time_column)?;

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
