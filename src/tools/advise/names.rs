//! Names each candidate, as results show it: `sort loads + cluster by customer; load every hour`.

use super::proposal::{Candidate, Proposal, Rebuild, key_sql};
use crate::base::time;
use crate::expr::sql;
use crate::formats::snowflake::spelling;
use crate::{Plan, spec};

const NO_KEY: &str = "no key";

impl Candidate {
    /// Gives its name among the layouts of `plan`. No two candidates share one, and a proposal
    /// never has the name of one of the file's layouts.
    pub fn name(&self, plan: &Plan) -> String {
        let proposal = match self {
            Self::Given(name) => return name.clone(),
            Self::Proposed(proposal) => proposal,
        };
        let mut taken: Vec<String> = plan
            .spec
            .layout
            .iter()
            .map(|layout| given_name(layout))
            .collect();
        if taken.is_empty() {
            taken.push(NO_KEY.to_owned());
        }

        let mut name = describe(proposal, plan);
        while taken.contains(&name) {
            name += " (proposed)";
        }
        name
    }
}

/// Gives the name of one of the file's layouts, which by default is its clustering key.
pub fn given_name(layout: &spec::Layout) -> String {
    if let Some(name) = &layout.name {
        return name.0.clone();
    }
    let key = layout.cluster_by.as_ref().map_or("", |key| &key.0);
    let terms = sql::parse_key(key).unwrap_or_default();
    if terms.is_empty() {
        return NO_KEY.to_owned();
    }
    let terms: Vec<String> = terms.into_iter().map(|(sql, _)| sql).collect();
    terms.join(", ")
}

/// Says all that a proposal does, a clause for each thing.
fn describe(proposal: &Proposal, plan: &Plan) -> String {
    let mut clauses = Vec::from_iter(ordering_clause(proposal));
    if !proposal.searched.is_empty() {
        let columns = proposal.searched.iter();
        let columns: Vec<String> = columns
            .map(|column| spelling::spelled(plan, column).to_string())
            .collect();
        clauses.push(format!("search on {}", columns.join(", ")));
    }
    if clauses.is_empty() {
        clauses.push(NO_KEY.to_owned());
    }

    if let Some(job) = plan.layouts[0].job() {
        if !matches!(proposal.rebuild, Rebuild::Todays | Rebuild::TodaysUnsorted) {
            clauses.push("without today's rebuild".to_owned());
        } else if job.order_by.is_some() && !proposal.rebuild.sorts() {
            clauses.push("rebuilt unsorted".to_owned());
        }
    }
    if let Some(pause) = proposal.pause {
        clauses.push(format!(
            "suspended {} to {}",
            date(pause.from),
            date(pause.until)
        ));
    }
    if let Some(every) = proposal.batch {
        clauses.push(format!("load every {}", every.words));
    }

    clauses.extend(derived_clauses(proposal, plan));
    clauses.join("; ")
}

/// Says how a proposal keeps the table in order, and by what key, if it does.
fn ordering_clause(proposal: &Proposal) -> Option<String> {
    let mut means = Vec::new();
    match proposal.rebuild {
        Rebuild::Never | Rebuild::TodaysUnsorted => {}
        Rebuild::Once => means.push("sort once".to_owned()),
        Rebuild::Every(every) => means.push(format!("sort every {}", every.words)),
        Rebuild::Todays => means.push("sort each rebuild".to_owned()),
    }
    if proposal.sorts_loads {
        means.push("sort loads".to_owned());
    }
    if proposal.clusters {
        means.push("cluster".to_owned());
    }
    if means.is_empty() {
        return None;
    }

    let mut clause = format!("{} by {}", means.join(" + "), key_sql(&proposal.key));
    if let Some(at) = proposal.at {
        clause += &format!(" on {}", date(at));
    }
    Some(clause)
}

/// Says how each derived table is ordered, other than those that are unsorted today and stay so.
fn derived_clauses(proposal: &Proposal, plan: &Plan) -> Vec<String> {
    let mut clauses = Vec::new();
    for (index, (view, order)) in plan.views.iter().zip(&proposal.derived).enumerate() {
        let Some(order) = order else {
            continue;
        };
        let is_unsorted_today = plan.layouts[0]
            .derived
            .iter()
            .any(|derived| derived.view == index && derived.write.order_by.is_none());

        if !order.is_empty() {
            clauses.push(format!("{} by {}", view.name, key_sql(order)));
        } else if !is_unsorted_today {
            clauses.push(format!("{} unsorted", view.name));
        }
    }
    clauses
}

/// Writes an instant as a date, with its time unless that is midnight.
fn date(instant: i64) -> String {
    let written = time::datetime(instant).to_string();
    written.replace("T00:00:00", "").replace('T', " ")
}
