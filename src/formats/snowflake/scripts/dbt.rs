//! A change of layout, as the config of a dbt model.
//!
//! dbt applies `cluster_by` only when it creates a table. For a `table` model that is every run.
//! An incremental model would need a full refresh, which loses any history that its sources no
//! longer hold, so it gets an `ALTER` instead.

use super::Change;
use super::text::{example, inert, jinja_string, note};
use crate::formats::snowflake::spelling;
use crate::plan::{Layout, is_same_key};

impl Change<'_> {
    pub fn dbt(&self) -> String {
        let to = self.step.to;
        let mut lines = vec![self.dbt_config(to)];
        if self.step.is_dbt_table() {
            lines.extend(self.dbt_order());
        } else {
            lines.extend(self.steps_beside_dbt().iter().map(|step| inert(step)));
        }
        lines.join("\n")
    }

    pub fn dbt_config(&self, layout: &Layout) -> String {
        let mut settings = vec![match layout.last_key() {
            Some(key) => {
                let terms = spelling::printed_terms(self.step.plan, key);
                let terms: Vec<String> = terms.iter().map(|term| jinja_string(term)).collect();
                format!("cluster_by=[{}]", terms.join(", "))
            }
            None => "cluster_by=none".to_owned(),
        }];
        // dbt renders a hook a second time, so the names in it must be inert too.
        if let Some(clause) = self.search_clause("ADD", &layout.searched, &[]) {
            let hook = format!("ALTER {} {{{{ this }}}} {}", self.keyword(), inert(&clause));
            settings.push(format!("post_hook={}", jinja_string(&hook)));
        }
        format!("{{{{ config({}) }}}}", settings.join(", "))
    }

    /// With `cluster_by`, dbt sorts a `table` model itself. With none, the model's query must.
    fn dbt_order(&self) -> Vec<String> {
        let to = self.step.to;
        match (to.rebuild_order(), &to.cluster_by) {
            (Some(order), None) => vec![
                note("End the model's query with:"),
                inert(self.order_by(Some(order)).trim_start()),
            ],
            (None, _) if self.step.today.rebuild_order().is_some() => {
                vec![note("The model's query needs no ORDER BY.")]
            }
            _ => Vec::new(),
        }
    }

    /// What the config alone would not do to a table that dbt keeps from run to run.
    fn steps_beside_dbt(&self) -> Vec<String> {
        let step = self.step;
        let mut steps = Vec::new();
        if !is_same_key(step.today.last_key(), step.to.last_key()) {
            steps.push(example(
                "dbt leaves the key of an existing incremental table as it is, so also run this once:",
                &self.set_key(step.to.last_key()),
            ));
        }
        let unsearched = self.search_clause("DROP", &step.today.searched, &step.to.searched);
        let has_more = step.overwrites()
            || step.changes_load_order()
            || step.today.batch_period() != step.to.batch_period()
            || !is_same_key(step.today.rebuild_order(), step.to.rebuild_order())
            || !step.to.rekeys.is_empty()
            || !step.to.suspensions.is_empty()
            || unsearched.is_some();
        if has_more {
            steps.push(note(
                "The other steps of the script above have no setting in dbt.",
            ));
        }
        steps
    }
}
