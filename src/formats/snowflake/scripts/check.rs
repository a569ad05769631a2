//! Reads what a change has cost and pruned, from `ACCOUNT_USAGE`.

use super::text::{is_named, note};
use super::{Change, TAG};
use crate::expr::sql::QualifiedName;

/// Credits are read for the month that the stop-loss is about.
const BILLED_DAYS: u8 = 30;
/// Scans are read for its last week, by when the table should have settled.
const SCANNED_DAYS: u8 = 7;

fn usage(figures: &str, view: &str, test: &str, days: u8) -> String {
    format!(
        "SELECT {figures}\n  FROM snowflake.account_usage.{view}\n  \
         WHERE {test} AND start_time >= DATEADD(day, -{days}, CURRENT_TIMESTAMP())"
    )
}

fn is_in(column: &str, name: &QualifiedName) -> String {
    is_named(name, [column, "schema_name", "database_name"])
}

impl Change<'_> {
    pub fn check(&self) -> String {
        let to = self.step.to;
        let is_table = is_in("table_name", &self.table);
        let bill = |column: &str, view: &str, test: &str| {
            usage(&format!("{column} AS credits"), view, test, BILLED_DAYS)
        };

        let mut bills = vec![bill(
            "credits_used",
            "automatic_clustering_history",
            &is_table,
        )];
        if !to.searched.is_empty() {
            let is_base = is_in("base_table_name", &self.table);
            bills.push(bill(
                "credits_used",
                "search_optimization_history",
                &is_base,
            ));
        }
        if self.step.overwrites() && to.job().is_some() {
            let is_task = is_in("task_name", &self.task_name());
            bills.push(bill("credits_used", "serverless_task_history", &is_task));
        } else if self.step.overwrites() {
            let is_tagged = format!("query_tag = '{TAG}'");
            bills.push(bill(
                "credits_attributed_compute",
                "query_attribution_history",
                &is_tagged,
            ));
        }

        let mut lines = Vec::new();
        if !to.derived.is_empty() || (to.job().is_some() && !self.step.overwrites()) {
            lines.push(note(
                "Add the credits of your own jobs that rebuild tables.",
            ));
        }
        lines.push(format!(
            "SELECT COALESCE(SUM(credits), 0) AS upkeep_credits FROM (\n  {}\n);",
            bills.join("\n  UNION ALL ")
        ));
        let share = "100 * DIV0(SUM(partitions_scanned), SUM(partitions_scanned + partitions_pruned)) AS percent_scanned";
        lines.push(usage(share, "table_pruning_history", &is_table, SCANNED_DAYS) + ";");
        lines.join("\n")
    }
}
