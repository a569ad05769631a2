//! Writes the scenario, a section at a time, from whichever facts there are.
//!
//! Every expression that a user's values went into passes through [`Draft::sql`], which spells its
//! names and hides its strings.

mod advice;
mod columns;
mod layouts;
mod queries;
mod table;
mod writes;

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::Facts;
use super::columns::{DAY_SECONDS, Past};
use super::page::Page;
use super::stand_ins::StandIns;
use super::workload::{Filter, Shape, Workload};
use crate::base::time::{self, SECOND};
use crate::expr::sql::ARRIVAL;
use crate::input::Kind;
use crate::{Plan, Result};

const ASSUMED_DAYS: f64 = 365.0;

pub struct Draft<'a> {
    facts: &'a Facts,
    past: Past,
    /// `None` if the real strings are kept.
    stand_ins: Option<StandIns>,

    /// The text as far as `[table]`; each column that may be used; and what follows them.
    head: Page,
    columns: IndexMap<&'a str, columns::Definition>,
    page: Page,

    rows: f64,
    /// The column that tells how recent a row is.
    clock: Option<&'a str>,
    /// Today's key, if it can be simulated.
    key: Option<String>,
    /// The columns that keys, filters and statements name.
    used: HashSet<String>,
    /// For each column, the queries that filter on it.
    demand: IndexMap<String, f64>,
    /// Queries with a term that was not understood.
    misread: f64,
    notes: IndexSet<String>,
}

impl<'a> Draft<'a> {
    /// The scenario, and what its reader should know first.
    pub fn write(facts: &'a Facts) -> Result<(Page, Vec<String>)> {
        let mut draft = Self::new(facts);
        draft.table();
        draft.define_columns();
        draft.existing();
        draft.changes();
        match (&facts.workload, &facts.pruning) {
            (Some(workload), _) if !workload.shapes.is_empty() => draft.queries(workload),
            (_, Some(pruning)) => draft.query_by_share(pruning),
            _ => draft.assumed_query(),
        }
        draft.layouts();
        draft.advice();

        draft.drop_unused_columns();
        draft.special_columns();
        let whole = draft.whole();
        Plan::parse(&whole.text, "the scenario that was drafted", &[])?;
        Ok((whole, draft.notes.into_iter().collect()))
    }

    fn new(facts: &'a Facts) -> Self {
        let mut draft = Self {
            facts,
            past: facts.past(),
            stand_ins: None,
            head: Page::default(),
            columns: IndexMap::new(),
            page: Page::default(),
            rows: 0.0,
            clock: facts.clock(),
            key: None,
            used: HashSet::new(),
            demand: IndexMap::new(),
            misread: 0.0,
            notes: IndexSet::new(),
        };
        if !facts.sources.keep_strings {
            // The key is printed in the advice, so its own strings have to stay.
            let key = facts.key.as_deref().unwrap_or_default();
            draft.stand_ins = Some(StandIns::new(&draft.private_expressions(), key));
        }
        draft
    }

    /// Every expression that may be written with a user's strings in it.
    fn private_expressions(&self) -> Vec<String> {
        let Facts {
            profile,
            known,
            workload,
            ..
        } = self.facts;
        let mut all = Vec::new();
        for name in profile.columns.keys() {
            all.push(profile.generator(name, self.past).0);
            all.push(profile.unordered(name).0);
        }
        all.extend(
            known
                .assumed
                .values()
                .map(|assumed| assumed.generator(self.past.clock).0),
        );

        let shapes = workload.iter().flat_map(Workload::kept_shapes);
        for filter in shapes.flat_map(|shape| self.filters_of(shape)) {
            all.push(filter.sql);
            all.extend(filter.params.into_iter().map(|param| param.draw));
        }
        all
    }

    fn filters_of(&self, shape: &Shape) -> Vec<Filter> {
        shape.filters(&self.facts.known, self.past.start as i64 * SECOND)
    }

    /// An expression as the draft may print it.
    fn sql(&self, expression: &str) -> String {
        let hidden = self
            .stand_ins
            .as_ref()
            .map(|stand_ins| stand_ins.hide(expression));
        self.facts
            .known
            .spellings
            .respell(hidden.as_deref().unwrap_or(expression))
    }

    fn spelled(&self, column: &str) -> String {
        self.facts.known.spellings.of(column)
    }

    /// The scenario so far.
    fn whole(&self) -> Page {
        let mut whole = self.head.clone();
        whole.append(&self.columns_section());
        whole.append(&self.page);
        whole
    }

    /// Why the scenario so far would not compile with `more`.
    fn fault_with(&self, more: &str) -> Option<String> {
        let error = Plan::parse(&format!("{}\n{more}", self.whole().text), "draft", &[]).err()?;
        Some(
            error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
        )
    }

    fn note(&mut self, note: String) {
        self.page.comment(&note);
        self.notes.insert(note);
    }
}

impl Facts {
    fn past(&self) -> Past {
        let last_query = self.workload.as_ref().map(|workload| workload.last);
        let last_change = self.changes.as_ref().map(|changes| changes.last);
        let now = || jiff::Timestamp::now().as_microsecond();
        let today = last_query.max(last_change).unwrap_or_else(now);
        let tomorrow = (today.div_euclid(time::DAY) + 1) as f64 * DAY_SECONDS;
        let assumed = [tomorrow - ASSUMED_DAYS * DAY_SECONDS, tomorrow];
        let [first, start] = self.profile.past().unwrap_or(assumed);

        let is_taken = self.profile.columns.contains_key("event_time")
            || self.known.assumed.contains_key("event_time");
        Past {
            first,
            start,
            clock: if is_taken { ARRIVAL } else { "event_time" },
        }
    }

    /// The profile's, or else a time column that is assumed to rise with arrival.
    fn clock(&self) -> Option<&str> {
        let assumed = &self.known.assumed;
        let of_key = self.key_terms.iter().flat_map(|term| term.columns());
        let mut candidates = of_key.chain(assumed.keys().map(String::as_str));
        let is_time = |name: &&str| {
            assumed
                .get(*name)
                .is_some_and(|column| column.kind.is_temporal())
        };
        self.profile
            .clock
            .as_deref()
            .or_else(|| candidates.find(is_time))
    }

    fn kind(&self, name: &str) -> Kind {
        let measured = self.profile.columns.get(name);
        measured.map_or_else(|| self.known.assumed[name].kind, |stats| stats.kind)
    }
}
