//! Reads what a change has cost and pruned, from `ACCOUNT_USAGE`.

use super::{Change, TAG};

impl Change<'_> {
    pub fn check(&self) -> String {
        let (table, to) = (&self.table, self.to);
        let usage = |figures: &str, view: &str, test: String, days: u8| {
            format!(
                "SELECT {figures}\n  FROM snowflake.account_usage.{view}\n  \
                 WHERE {test} AND start_time >= DATEADD(day, -{days}, CURRENT_TIMESTAMP())"
            )
        };
        let once = to.rebuild.as_ref().is_some_and(|own| !own.schedule.recurs);
        let bills = [
            (true, "credits_used", "automatic_clustering_history", table.test("table_name")),
            (
                !to.searched.is_empty(),
                "credits_used",
                "search_optimization_history",
                table.test("base_table_name"),
            ),
            (
                self.task(to).is_some(),
                "credits_used",
                "serverless_task_history",
                table.task().test("task_name"),
            ),
            (
                once,
                "credits_attributed_compute",
                "query_attribution_history",
                format!("query_tag = '{TAG}'"),
            ),
        ];
        let bills = bills.into_iter().filter(|(applies, ..)| *applies);
        let bills: Vec<String> = bills
            .map(|(_, column, view, test)| usage(&format!("{column} AS credits"), view, test, 30))
            .collect();
        let has_jobs =
            !to.derived.is_empty() || (to.rebuild.is_some() && !once && self.task(to).is_none());
        let jobs = if has_jobs {
            "-- Add the credits of your own jobs that rebuild tables.\n"
        } else {
            ""
        };
        let share = "100 * DIV0(SUM(partitions_scanned), SUM(partitions_scanned + partitions_pruned)) AS percent_scanned";
        format!(
            "{jobs}SELECT COALESCE(SUM(credits), 0) AS upkeep_credits FROM (\n  {}\n);\n{};",
            bills.join("\n  UNION ALL "),
            usage(share, "table_pruning_history", table.test("table_name"), 7)
        )
    }
}
