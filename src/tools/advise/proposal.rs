//! A candidate layout, and how it becomes a `[[layout]]` of the scenario.

use std::collections::BTreeSet;

use toml::{Table, Value};

use super::terms::Term;
use crate::base::time;
use crate::expr::sql::fold_name;
use crate::plan::Layout;
use crate::{Plan, Result};

pub type Key = Vec<Term>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rebuild {
    #[default]
    Never,
    Once,
    Every(&'static str),
    /// The job that rebuilds the table today, sorting by the plan's key.
    Todays,
    /// The same job, with no sort.
    TodaysUnsorted,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Proposal {
    /// What it clusters and sorts by.
    pub key: Key,
    pub clusters: bool,
    pub sorts_loads: bool,
    pub rebuild: Rebuild,
    /// When the key or the one-off rebuild comes, if not at the start.
    pub at: Option<i64>,
    /// When the service is suspended.
    pub pause: Option<(i64, i64)>,
    pub batch: Option<&'static str>,
    pub searched: BTreeSet<String>,
    /// For each view that it derives, the order.
    pub derived: Vec<Option<Key>>,
}

/// One of the scenario's own layouts, by name, or a proposal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Candidate {
    Given(String),
    Proposed(Proposal),
}

fn sql(key: &[Term]) -> String {
    key.iter()
        .map(|term| term.sql.as_str())
        .collect::<Vec<_>>()
        .join(", ")
}

fn instant(time: i64) -> Value {
    time::datetime(time).to_string().into()
}

/// With its time, unless that is midnight.
fn date(time: i64) -> String {
    time::datetime(time)
        .to_string()
        .replace("T00:00:00", "")
        .replace('T', " ")
}

fn table<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Table(
        fields
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
    )
}

impl Rebuild {
    pub fn sorts(self) -> bool {
        !matches!(self, Self::Never | Self::TodaysUnsorted)
    }
}

impl Proposal {
    /// How much there is to set up and to explain.
    pub fn parts(&self) -> usize {
        let keys = self.derived.iter().flatten().chain([&self.key]);
        let terms: usize = keys
            .flatten()
            .map(|term| 1 + usize::from(term.coarseness > 0))
            .sum();
        let timed = [self.at.is_some(), self.pause.is_some()];
        let means = [self.clusters, self.sorts_loads, self.rebuild.sorts()];
        // Held loads make data late, which dollars do not show.
        let late = if self.batch.is_some() { 3 } else { 0 };
        terms + late + self.searched.len() + timed.iter().chain(&means).filter(|&&on| on).count()
    }

    /// With no batches, or no search on one column.
    pub fn without_an_extra(&self) -> impl Iterator<Item = Self> {
        let unsearched = self.searched.iter().map(|column| {
            let mut plan = self.clone();
            plan.searched.remove(column);
            plan
        });
        unsearched.chain(self.batch.map(|_| Self {
            batch: None,
            ..self.clone()
        }))
    }

    /// Its chief means.
    pub fn kind(&self) -> &'static str {
        match self.rebuild {
            _ if !self.searched.is_empty() => "search optimization",
            _ if self.clusters => "a clustering key",
            Rebuild::Every(_) | Rebuild::Todays => "a scheduled rebuild",
            Rebuild::Once => "a one-off rebuild",
            _ if self.sorts_loads => "sorting on load",
            _ => "no key",
        }
    }

    /// No two plans share one.
    fn name(&self, scenario: &Plan) -> String {
        let rebuild = match self.rebuild {
            Rebuild::Never | Rebuild::TodaysUnsorted => None,
            Rebuild::Once => Some("sort once".to_owned()),
            Rebuild::Every(period) => Some(format!("sort every {}", period.replace("1 ", ""))),
            Rebuild::Todays => Some("sort each rebuild".to_owned()),
        };
        let others = [(self.sorts_loads, "sort loads"), (self.clusters, "cluster")];
        let others = others
            .iter()
            .filter(|(on, _)| *on)
            .map(|(_, verb)| verb.to_string());
        let verbs: Vec<String> = rebuild.into_iter().chain(others).collect();
        let mut parts = Vec::new();
        if !verbs.is_empty() {
            let from = self.at.map(|at| format!(" on {}", date(at)));
            let (verbs, key) = (verbs.join(" + "), sql(&self.key));
            parts.push(format!("{verbs} by {key}{}", from.unwrap_or_default()));
        }
        let searched: Vec<String> = self
            .searched
            .iter()
            .map(|column| scenario.spelled(column).to_string())
            .collect();
        parts.extend((!searched.is_empty()).then(|| format!("search on {}", searched.join(", "))));
        if parts.is_empty() {
            parts.push("no key".to_owned());
        }
        let has_job = matches!(self.rebuild, Rebuild::Todays | Rebuild::TodaysUnsorted);
        match scenario.layouts[0].job() {
            Some(_) if !has_job => parts.push("without today's rebuild".to_owned()),
            Some(job) if job.order_by.is_some() && !self.rebuild.sorts() => {
                parts.push("rebuilt unsorted".to_owned());
            }
            _ => {}
        }
        parts.extend(
            self.pause
                .map(|(from, until)| format!("suspended {} to {}", date(from), date(until))),
        );
        parts.extend(
            self.batch
                .map(|period| format!("load every {}", period.replace("1 ", ""))),
        );
        let today = &scenario.layouts[0].derived;
        for (at, (view, order)) in scenario.views.iter().zip(&self.derived).enumerate() {
            let is_unsorted_today = today
                .iter()
                .any(|(own, write)| *own == at && write.order_by.is_none());
            parts.extend(match order.as_deref() {
                None => None,
                Some([]) => (!is_unsorted_today).then(|| format!("{} unsorted", view.name)),
                Some(order) => Some(format!("{} by {}", view.name, sql(order))),
            });
        }
        parts.join("; ")
    }

    /// `given` are the file's layouts, and `today` the first that runs.
    fn layout(&self, scenario: &Plan, given: &[Table], today: &Table) -> Table {
        let (key, mut layout) = (Value::from(sql(&self.key)), Table::new());
        let mut set = |name: &str, value: Option<Value>| {
            layout.extend(value.map(|value| (name.to_owned(), value)));
        };
        set("policy", today.get("policy").cloned());
        match self.at {
            _ if !self.clusters => {}
            None => set("cluster_by", Some(key.clone())),
            Some(at) => {
                set("cluster_by", today.get("cluster_by").cloned());
                set(
                    "rekey",
                    Some(vec![table([("at", instant(at)), ("cluster_by", key.clone())])].into()),
                );
            }
        }
        let pause =
            |(from, until)| vec![table([("from", instant(from)), ("until", instant(until))])];
        set("suspend", self.pause.map(|window| pause(window).into()));
        set("sort_on_load", self.sorts_loads.then(|| key.clone()));
        set(
            "batch_loads",
            self.batch
                .map(Value::from)
                .or(today.get("batch_loads").cloned()),
        );
        let rebuild = match self.rebuild {
            Rebuild::Never => None,
            Rebuild::Once => Some(table([("at", self.at.map_or("start".into(), instant))])),
            Rebuild::Every(period) => Some(table([("every", period.into())])),
            Rebuild::Todays | Rebuild::TodaysUnsorted => today.get("rebuild").cloned(),
        };
        let order = if self.rebuild.sorts() {
            &self.key[..]
        } else {
            &[]
        };
        set("rebuild", rebuild.map(|rebuild| ordered(rebuild, order)));
        let searched: Vec<String> = self.searched.iter().cloned().collect();
        set("search_optimization", Some(searched.into()));

        let known = [today]
            .into_iter()
            .chain(given)
            .filter_map(|own| own.get("derived")?.as_array());
        let derived = scenario
            .views
            .iter()
            .zip(&self.derived)
            .filter_map(|(view, order)| {
                let is_view =
                    |own: &&Value| own["name"].as_str().map(fold_name) == Some(view.name.clone());
                Some(ordered(
                    known.clone().flatten().find(is_view)?.clone(),
                    order.as_ref()?,
                ))
            });
        set("derived", Some(derived.collect::<Vec<_>>().into()));
        layout
    }
}

fn ordered(mut write: Value, order: &[Term]) -> Value {
    if let Some(fields) = write.as_table_mut() {
        fields.remove("order_by");
        fields.extend((!order.is_empty()).then(|| ("order_by".to_owned(), sql(order).into())));
    }
    write
}

impl Candidate {
    pub fn plan(&self) -> Option<&Proposal> {
        if let Self::Proposed(plan) = self {
            Some(plan)
        } else {
            None
        }
    }

    /// Its layout in `compiled`, which [`Plan::with`] made from `scenario`.
    pub fn layout_in<'c>(&self, compiled: &'c Plan, scenario: &Plan) -> &'c Layout {
        let name = self.name(scenario);
        compiled
            .layouts
            .iter()
            .find(|layout| layout.name == name)
            .expect("it was compiled")
    }

    /// Never that of another of the file's layouts.
    pub fn name(&self, scenario: &Plan) -> String {
        match self {
            Self::Given(name) => name.clone(),
            Self::Proposed(plan) => {
                let (mut name, given) = (plan.name(scenario), scenario.given_layouts());
                while given
                    .iter()
                    .any(|layout| layout["name"].as_str() == Some(&name))
                {
                    name += " (proposed)";
                }
                name
            }
        }
    }
}

impl Plan {
    /// Each with its name. Those that `--only` left out are among them, as they may define a view.
    fn given_layouts(&self) -> Vec<Table> {
        let tables = self
            .spec
            .layout
            .iter()
            .map(|layout| Table::try_from(layout.get_ref()));
        let mut tables: Vec<Table> = tables
            .map(|own| own.expect("it was read from TOML"))
            .collect();
        tables.resize(tables.len().max(1), Table::new());
        for table in tables
            .iter_mut()
            .filter(|table| !table.contains_key("name"))
        {
            let key = table
                .get("cluster_by")
                .and_then(Value::as_str)
                .unwrap_or_default();
            let terms = crate::expr::sql::parse_key(key).unwrap_or_default();
            let terms: Vec<String> = terms.into_iter().map(|(sql, _)| sql).collect();
            let name = if terms.is_empty() {
                "no key".to_owned()
            } else {
                terms.join(", ")
            };
            table.insert("name".to_owned(), name.into());
        }
        tables
    }

    /// This scenario with `candidates` for its layouts, after some more `overrides`. The layouts are
    /// one last override, so the result still names the user's own file.
    pub(super) fn with(&self, candidates: &[&Candidate], overrides: Vec<String>) -> Result<Self> {
        let given = self.given_layouts();
        let is_today = |layout: &&Table| layout["name"].as_str() == Some(&self.layouts[0].name);
        let today = given.iter().find(is_today).unwrap_or(&given[0]);
        let names: Vec<String> = candidates.iter().map(|own| own.name(self)).collect();
        let proposed = candidates
            .iter()
            .zip(&names)
            .filter_map(|(candidate, name)| {
                let mut layout = candidate.plan()?.layout(self, &given, today);
                layout.insert("name".to_owned(), name.as_str().into());
                Some(layout)
            });
        let mut layouts: Vec<Table> = given.iter().cloned().chain(proposed).collect();
        // Unless the table has a job already, a rebuild is our overwrite, whose script keeps a clone.
        if self.layouts[0].job().is_none() {
            for layout in layouts
                .iter_mut()
                .filter(|layout| layout.get("rebuild") != today.get("rebuild"))
            {
                if let Some(Value::Table(rebuild)) = layout.get_mut("rebuild") {
                    rebuild.insert("clone".to_owned(), true.into());
                }
            }
        }
        let layouts = vec![format!("layout={}", Value::from(layouts))];
        let overrides = [self.source.overrides.clone(), overrides, layouts].concat();
        self.rewritten(self.source.text.clone(), overrides)?
            .only(&names)
    }
}
