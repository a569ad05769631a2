//! Sorts a table with `INSERT OVERWRITE`, inside a block that stops by itself where that could do harm.
//!
//! The checks and the overwrite are one Snowflake Scripting block, so a client that goes on after
//! an error cannot run the overwrite without them.

use super::text::{block_literal, is_named, literal, note};
use super::{Change, TAG};
use crate::base::time::{DAY, MINUTE, MONTH};
use crate::expr::sql::{Identifier, QualifiedName};
use crate::formats::snowflake::rules::CLONE_DAYS;
use crate::plan::{Schedule, Write};

/// A task's interval is at most this; past it, it takes a cron line.
const LONGEST_INTERVAL: f64 = (8 * DAY) as f64;
/// The longest that a task may run: a day.
const TASK_TIMEOUT_MS: u64 = 86_400_000;

const DECLARATIONS: &str = "\
DECLARE
  hits INTEGER;
  sort_id VARCHAR;
  has_policy EXCEPTION (-20001, 'Not sorted: the table has a policy. An overwrite would store masked values and lose hidden rows.');
  has_stream EXCEPTION (-20002, 'Not sorted: a stream reads the table, and would emit every row again.');
  has_dependent EXCEPTION (-20003, 'Not sorted: a dynamic table, a stream or a materialized view depends on the table.');
  was_written EXCEPTION (-20004, 'Sorted, but rows were written meanwhile. Compare the table with its Time Travel from before the sort.');";

fn task_schedule(schedule: &Schedule) -> String {
    let period = schedule.period();
    if period <= LONGEST_INTERVAL {
        format!("{} MINUTES", (period / MINUTE as f64).ceil())
    } else if period < MONTH {
        format!("USING CRON 0 0 */{} * * UTC", (period / DAY as f64).round())
    } else {
        format!("USING CRON 0 0 1 */{} * UTC", (period / MONTH).round())
    }
}

/// Statements that raise `exception` if `source` has any row.
fn stop_if_any(source: &str, exception: &str) -> String {
    format!(
        "  SELECT COUNT(*) INTO :hits FROM {source};\n  IF (hits > 0) THEN RAISE {exception}; END IF;"
    )
}

impl Change<'_> {
    pub fn task_name(&self) -> QualifiedName {
        self.table.with_suffix("_clustersim_sort")
    }

    pub fn clone_name(&self) -> QualifiedName {
        self.table.with_suffix("_clustersim_backup")
    }

    /// Sorts the table once. It fails if the clone exists, and so never replaces an earlier one.
    pub fn sort_once(&self, write: &Write) -> String {
        let clone = self.clone_name();
        let keep_clone = format!("CREATE TRANSIENT TABLE {clone} CLONE {};", self.table);
        [
            note(&format!(
                "Pause whatever writes to the table first. This block stops if the table has a policy, \
                 a stream or a dependent dynamic table, or if your role cannot read ACCOUNT_USAGE. \
                 It keeps the old rows in {clone}; the price assumes that you drop that after {CLONE_DAYS} days."
            )),
            format!("ALTER SESSION SET QUERY_TAG = '{TAG}';"),
            self.guarded_overwrite(write, &keep_clone),
            "ALTER SESSION UNSET QUERY_TAG;".to_owned(),
        ]
        .join("\n")
    }

    /// A task that sorts the table on a schedule, and makes the same checks each time.
    pub fn sort_in_task(&self, write: &Write) -> String {
        let task = self.task_name();
        let clone = self.clone_name();
        let keep_clone = format!(
            "CREATE OR REPLACE TRANSIENT TABLE {clone} CLONE {} COPY GRANTS;",
            self.table
        );
        [
            note(&format!(
                "Choose a time at which nothing writes to the table. The task runs as its owner, who needs \
                 EXECUTE MANAGED TASK and ACCOUNT_USAGE. Each run stops if the table has a policy, a stream \
                 or a dependent dynamic table, and keeps the rows from before it in {clone}."
            )),
            format!("CREATE TASK {task}"),
            format!(
                "  SCHEDULE = '{}' USER_TASK_TIMEOUT_MS = {TASK_TIMEOUT_MS}",
                task_schedule(&write.schedule)
            ),
            format!("  AS {}", self.guarded_overwrite(write, &keep_clone)),
            format!("ALTER TASK {task} RESUME;"),
        ]
        .join("\n")
    }

    fn guarded_overwrite(&self, write: &Write, keep_clone: &str) -> String {
        let table = &self.table;
        let order = self.order_by(write.order_by.as_ref());
        let mut lines = vec![DECLARATIONS.to_owned(), "BEGIN".to_owned()];
        lines.extend(self.policy_checks());
        lines.extend(self.reader_checks());
        lines.push(format!("  {keep_clone}"));
        lines.push(format!(
            "  INSERT OVERWRITE INTO {table} SELECT * FROM {table}{order};"
        ));
        lines.extend(self.check_of_concurrent_writes());
        lines.push("END;".to_owned());
        format!("EXECUTE IMMEDIATE {};", block_literal(&lines.join("\n")))
    }

    /// The information schema is current, but shows only the policies that the role has rights on.
    /// `ACCOUNT_USAGE` shows all, hours late. The DDL shows all that no tag attached, at once.
    fn policy_checks(&self) -> [String; 3] {
        let name = literal(&self.table.to_string());
        let current = format!(
            "TABLE({}.policy_references(\n    ref_entity_name => {name}, ref_entity_domain => 'table'))",
            self.information_schema()
        );
        let complete = format!(
            "snowflake.account_usage.policy_references\n    WHERE {}",
            is_named(
                &self.table,
                ["ref_entity_name", "ref_schema_name", "ref_database_name"]
            )
        );
        let declared = format!(
            "(SELECT GET_DDL('table', {name}) AS ddl)\n    \
             WHERE REGEXP_INSTR(UPPER(ddl), '(MASKING|ACCESS|PROJECTION|AGGREGATION|JOIN|PRIVACY) POLICY ') > 0"
        );
        [current, complete, declared].map(|source| stop_if_any(&source, "has_policy"))
    }

    /// As for policies, two checks are current and one is complete.
    fn reader_checks(&self) -> [String; 4] {
        // These sources give lists of whole names, with quotes where those are needed. A name counts
        // if it ends as the table's does, so a doubt stops the sort.
        let stored: Vec<String> = self.table.parts().iter().map(Identifier::stored).collect();
        let dot = if stored.len() < 3 { "." } else { "" };
        let ending = literal(&format!("{dot}{},", stored.join(".").replace('"', "")));
        let lists_table =
            |names: &str| format!("CONTAINS(REPLACE({names}, '\"', '') || ',', {ending})");
        let streams = format!(
            "TABLE(RESULT_SCAN(LAST_QUERY_ID()))\n    WHERE {}\n       OR {}",
            lists_table("\"table_name\""),
            lists_table("\"base_tables\"")
        );
        let dynamic_tables = format!(
            "TABLE({}.dynamic_table_graph_history()), LATERAL FLATTEN(input => inputs) AS source\n    WHERE {}",
            self.information_schema(),
            lists_table("source.value:name::varchar")
        );
        let dependents = format!(
            "snowflake.account_usage.object_dependencies\n    WHERE {}\n      \
             AND referencing_object_domain IN ('STREAM', 'DYNAMIC TABLE', 'MATERIALIZED VIEW')",
            is_named(
                &self.table,
                [
                    "referenced_object_name",
                    "referenced_schema",
                    "referenced_database"
                ]
            )
        );
        [
            "  SHOW STREAMS IN ACCOUNT;".to_owned(),
            stop_if_any(&streams, "has_stream"),
            stop_if_any(&dynamic_tables, "has_dependent"),
            stop_if_any(&dependents, "has_dependent"),
        ]
    }

    /// Snowflake does not say what becomes of a load that commits during an overwrite. Time Travel
    /// tells whether the overwrite replaced as many rows as it wrote.
    fn check_of_concurrent_writes(&self) -> Option<String> {
        let table = &self.table;
        let has_time_travel = self.step.plan.spec.table.get_ref().time_travel.length() > 0.0;
        has_time_travel.then(|| {
            format!(
                "  sort_id := SQLID;\n  \
                 SELECT (SELECT COUNT(*) FROM {table} BEFORE(STATEMENT => :sort_id))\n    \
                 - (SELECT COUNT(*) FROM {table} AT(STATEMENT => :sort_id)) INTO :hits;\n  \
                 IF (hits <> 0) THEN RAISE was_written; END IF;"
            )
        })
    }

    /// That of the table's database, or of the session's if the scenario does not name one.
    fn information_schema(&self) -> String {
        match self.table.parts() {
            [database, _, _] => format!("{database}.information_schema"),
            _ => "information_schema".to_owned(),
        }
    }
}
