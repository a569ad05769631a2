//! Changes to the user's own loads and jobs. We cannot see those, so each change is a comment.

use super::Change;
use super::text::{example, note};
use crate::base::time::describe_period;
use crate::expr::sql::{QualifiedName, fold_name};
use crate::formats::snowflake::{spelling, vetting};
use crate::plan::{DerivedTable, Layout, Write};

impl Change<'_> {
    /// What becomes of the job that rebuilds the table, when it has one under either layout.
    pub fn job_steps(&self, from: &Layout, to: &Layout) -> Option<String> {
        match (from.job(), to.job()) {
            (None, None) => None,
            (Some(old), Some(new)) if old.is_like(new) => None,
            (Some(_), None) => Some(note(
                "Stop the job that sorts the table, once you are sure that it does nothing else.",
            )),
            (_, Some(new)) => Some(self.reorder("the table", new)),
        }
    }

    /// A job that exists keeps its own statement, and with it its columns, its logic and its grants.
    fn reorder(&self, what: &str, write: &Write) -> String {
        let period = describe_period(write.schedule.period());
        let job = format!("Keep the job that builds {what}, run it every {period}, and");
        match &write.order_by {
            Some(key) => example(
                &format!("{job} end its query with:"),
                self.order_by(Some(key)).trim_start(),
            ),
            None => note(&format!("{job} take the ORDER BY out of its query.")),
        }
    }

    pub fn load_steps(&self, from: &Layout, to: &Layout) -> Vec<String> {
        let mut steps = Vec::new();
        if from.batch_period() != to.batch_period() {
            steps.push(note(&match to.batch_period().map(describe_period) {
                Some(period) => format!(
                    "Hold loads, and commit them together every {period}. Rows then arrive up to that much later."
                ),
                None => "Commit each load as it comes.".to_owned(),
            }));
        }
        if !self.step.changes_load_order() {
            return steps;
        }

        let table = &self.table;
        let order = self.order_by(to.sort_on_load.as_ref());
        steps.push(if to.sort_on_load.is_none() {
            note("Load the table directly, with no ORDER BY.")
        } else if vetting::loads_by_copy(self.step.plan) {
            example(
                "COPY and Snowpipe cannot sort. Load a staging table instead, and move its new rows \
                 after each load, on an X-Small warehouse. The price includes both writes:",
                &format!("INSERT INTO {table} SELECT ... FROM <the new rows>{order};"),
            )
        } else {
            example("Give each load this form:", &format!("INSERT INTO {table} SELECT ...{order};"))
        });
        steps
    }

    pub fn derived_steps(&self, from: &Layout, to: &Layout) -> Vec<String> {
        let mut steps = Vec::new();
        let is_dropped = |derived: &&DerivedTable| to.derived_table(derived.view).is_none();
        for dropped in from.derived.iter().filter(is_dropped) {
            let (name, _) = self.derived_definition(dropped.view);
            steps.push(note(&format!(
                "Point the readers of {name} at the table again, and stop refreshing it. Then you can drop it."
            )));
        }
        for DerivedTable { view, write } in &to.derived {
            let (name, filter) = self.derived_definition(*view);
            match from.derived_table(*view) {
                Some(old) if old.is_like(write) => {}
                Some(_) => steps.push(self.reorder(&name.to_string(), write)),
                None => steps.push(self.create_copy(&name, &filter, write)),
            }
        }
        steps
    }

    /// It fails if the name is taken, so it cannot replace a table that someone else builds.
    fn create_copy(&self, name: &QualifiedName, filter: &str, write: &Write) -> String {
        let order = self.order_by(write.order_by.as_ref());
        let introduction = note(&format!(
            "Create this copy with the columns that its readers need, grant it to them, and refill it \
             every {} from the same query:",
            describe_period(write.schedule.period())
        ));
        format!(
            "{introduction}\nCREATE TABLE {name} AS SELECT * FROM {}{filter}{order};",
            self.table
        )
    }

    /// A derived table's name as the scenario spells it, and its `WHERE` clause if it has one.
    fn derived_definition(&self, view: usize) -> (QualifiedName, String) {
        let plan = self.step.plan;
        let definition = (plan.spec.layout.iter())
            .flat_map(|layout| &layout.get_ref().derived)
            .map(|entry| entry.get_ref())
            .find(|entry| fold_name(&entry.name.0) == plan.views[view].name)
            .expect("views are made from these");
        let filter = (definition.filter.as_ref())
            .map(|filter| format!(" WHERE {}", spelling::respelled(plan, &filter.get_ref().0)));
        (
            QualifiedName::read(&definition.name.0),
            filter.unwrap_or_default(),
        )
    }
}
