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
use super::draft_text::DraftText;
use super::past::{DAY_SECONDS, Past};
use super::stand_ins::StandIns;
use super::workload::{Filter, Shape, Workload};
use crate::base::time::{self, SECOND};
use crate::expr::sql::ARRIVAL;
use crate::input::Kind;
use crate::{Plan, Result};

/// How long the existing rows took to arrive, if nothing tells.
const ASSUMED_DAYS: f64 = 365.0;

/// A scenario that is being written. Columns go by their folded names in it.
pub struct Draft<'a> {
    facts: &'a Facts,
    past: Past,
    /// What replaces the user's strings, or `None` if the real ones are kept.
    stand_ins: Option<StandIns>,

    /// The text as far as the end of `[table]`.
    head: DraftText,
    /// Each column that may be used. Those that are make up `[columns]`, after the head.
    columns: IndexMap<&'a str, columns::Definition>,
    /// The text after `[columns]`.
    body: DraftText,

    /// How many rows the table starts with.
    rows: f64,
    /// The column that tells how recent a row is.
    clock: Option<&'a str>,
    /// Today's key, if it can be simulated.
    key: Option<String>,
    /// The columns that keys, filters and statements name.
    used: HashSet<String>,
    /// For each column, how many queries filter on it.
    demand: IndexMap<String, f64>,
    /// How many queries have a term that was not understood.
    misread: f64,
    /// What was left out, or matters most among the assumptions.
    notes: IndexSet<String>,
}

/// A scenario that compiles, and what its reader should know first.
pub struct Finished {
    pub scenario: DraftText,
    pub notes: Vec<String>,
}

impl<'a> Draft<'a> {
    /// Writes the whole scenario, and checks that it compiles.
    pub fn write(facts: &'a Facts) -> Result<Finished> {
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
        Ok(Finished {
            scenario: whole,
            notes: draft.notes.into_iter().collect(),
        })
    }

    fn new(facts: &'a Facts) -> Self {
        let mut draft = Self {
            facts,
            past: facts.past(),
            stand_ins: None,
            head: DraftText::default(),
            columns: IndexMap::new(),
            body: DraftText::default(),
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
            all.push(profile.generator(name, self.past).sql);
            all.push(profile.unordered_generator(name).sql);
        }
        for assumed in known.assumed.values() {
            all.push(assumed.generator(self.past.arrival_sql).sql);
        }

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
        let spellings = &self.facts.known.spellings;
        match &self.stand_ins {
            Some(stand_ins) => spellings.respell(&stand_ins.hide(expression)),
            None => spellings.respell(expression),
        }
    }

    /// The SQL for the column with this folded name.
    fn spelled(&self, column: &str) -> String {
        self.facts.known.spellings.of(column)
    }

    /// The scenario so far.
    fn whole(&self) -> DraftText {
        let mut whole = self.head.clone();
        whole.append(&self.columns_section());
        whole.append(&self.body);
        whole
    }

    /// Why the scenario so far would not compile with `more`.
    fn fault_with(&self, more: &str) -> Option<String> {
        let trial = format!("{}\n{more}", self.whole().text);
        let message = Plan::parse(&trial, "draft", &[]).err()?.to_string();
        Some(message.lines().next().unwrap_or_default().to_owned())
    }

    /// Tells the user something, both in a comment at this place and among the notes.
    fn note(&mut self, note: String) {
        self.body.comment(&note);
        self.notes.insert(note);
    }
}

impl Facts {
    /// When the existing rows arrived: as the profile shows, or else in the year up to the end of
    /// the histories.
    fn past(&self) -> Past {
        let last_query = self.workload.as_ref().map(|workload| workload.last);
        let last_change = self.changes.as_ref().map(|changes| changes.last);
        let now = || jiff::Timestamp::now().as_microsecond();
        let today = last_query.max(last_change).unwrap_or_else(now);
        let tomorrow = (today.div_euclid(time::DAY) + 1) as f64 * DAY_SECONDS;
        let assumed = tomorrow - ASSUMED_DAYS * DAY_SECONDS..tomorrow;
        let span = self.profile.past().unwrap_or(assumed);

        // A column of the table may have the usual name for the time of arrival.
        let is_taken = self.profile.columns.contains_key("event_time")
            || self.known.assumed.contains_key("event_time");
        Past {
            first: span.start,
            start: span.end,
            arrival_sql: if is_taken { ARRIVAL } else { "event_time" },
        }
    }

    /// The column that tells how recent a row is: the profile's clock, or else a time column that
    /// is assumed to rise with arrival.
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

    /// The kind of a column that is measured or assumed.
    fn kind(&self, name: &str) -> Kind {
        let measured = self.profile.columns.get(name);
        measured.map_or_else(|| self.known.assumed[name].kind, |stats| stats.kind)
    }
}
