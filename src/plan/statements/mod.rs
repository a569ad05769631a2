//! Compiles statements, which are the scenario's scheduled updates and deletes.
//!
//! A row *matches* a statement if it passes the filter. The statement *hits* all the matching rows,
//! or a random share of them, and rewrites each partition in which it hits a row.
//!
//! There are three steps. [`parse`] reads the SQL. [`domains()`] finds what updated columns can
//! come to hold, which decides how rows are stored. Then [`Context::statement`] compiles each
//! statement.

mod bound;
mod domains;
mod parsed;

pub use domains::domains;
pub use parsed::{Parsed, parse};

use self::bound::{Assignment, Bound};
use self::parsed::{Verb, reloads};
use super::Context;
use super::params::{Params, TableScope, uniforms};
use super::row_state::RowState;
use super::schedule::Schedule;
use crate::expr::program::{Binary, Interval, Node, stream};
use crate::expr::sql::Value;
use crate::spec::sections;
use crate::spec::source::{Checked, Problem};

/// What a statement does to the rows that it hits.
#[derive(Clone, Debug)]
pub enum Effect {
    /// The rows are changed. The nodes give each lane of a stored row afterwards, whether or not it
    /// was hit. There are none if the update sets no column, and so only rewrites partitions.
    Update(Vec<Node>),
    Delete,
    /// The rows are deleted and come straight back as a load, through this many writers.
    Reload(u64),
}

/// How many of the matching rows a statement hits.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    /// Each is hit with this chance.
    Fraction(f64),
    /// The chance is set at each firing so that this many are expected to be hit.
    Rows(u64),
}

/// A compiled `[[update]]` or `[[delete]]`.
#[derive(Clone, Debug)]
pub struct Statement {
    pub name: String,
    pub effect: Effect,
    pub schedule: Schedule,
    pub params: Params,
    pub reach: Reach,
    /// How many of the partitions that it touches are rewritten together, which mixes their rows.
    pub mixing: u64,
    /// This is 1 for a row that passes its filter.
    pub matches: Node,
    /// This is 1 for a row that it hits.
    pub hit: Node,
    /// This is 1 for a partition whose bounds allow a matching row.
    pub may_match: Node,
    /// This is 1 for a partition that the statement pays to scan.
    pub scans: Node,
    /// The order in which it rewrites rows, which is random. A delete puts the rows that it hits
    /// last, so that they can be cut off.
    pub order: Vec<Node>,
}

impl Context<'_> {
    /// Compiles a statement on rows that are stored as `state` describes.
    pub fn statement(&mut self, parsed: &Parsed, state: &RowState) -> Checked<Statement> {
        let section = parsed.section;
        let reach = Reach::of(section)?;

        let table = TableScope {
            scope: &self.scope,
            id: self.id,
            clock: self.clock,
        };
        let bound = parsed.bind(self.program, table, self.seed)?;

        let matches = bound.filter.matches(self.program, &bound.scope)?;
        let may_match = self.prune(&bound.filter, &bound.scope)?;
        let owner = format!("statement `{}`", parsed.name);
        let scans = self.prune_and_warn(&bound.scan, &bound.scope, &owner)?;
        let hit = self.hit(&bound, matches, reach);

        let mix_stream = stream(bound.params.stream, "mix");
        let random_rank = self.program.hash32(mix_stream, bound.counter);
        let order = match parsed.verb {
            Verb::Update => vec![random_rank, self.id],
            Verb::Delete => vec![hit, random_rank, self.id],
        };
        let effect = match parsed.verb {
            Verb::Update => self.update_effect(bound.assignments, hit, state),
            Verb::Delete => delete_effect(section),
        };

        Ok(Statement {
            name: parsed.name.clone(),
            effect,
            schedule: parsed.schedule,
            params: bound.params,
            reach,
            mixing: section.mixing.0,
            matches,
            hit,
            may_match,
            scans,
            order,
        })
    }

    /// Returns a node that is 1 for a row that `matches` and is also chosen at random. A row is
    /// chosen if its hash is below a threshold, which the host sets for each firing.
    fn hit(&mut self, bound: &Bound, matches: Node, reach: Reach) -> Node {
        let program = &mut *self.program;
        let hash = program.hash64(stream(bound.params.stream, "hit"), bound.counter);
        let threshold = program.uniform(uniforms::THRESHOLD, Interval::FULL);
        let is_chosen = program.binary(Binary::Less, hash, threshold);

        match reach {
            Reach::Fraction(1.0) => matches,
            _ => program.and(matches, is_chosen),
        }
    }

    /// Compiles what an update does to a stored row: it makes these `assignments` where `hit` is 1.
    fn update_effect(
        &mut self,
        assignments: Vec<Assignment>,
        hit: Node,
        state: &RowState,
    ) -> Effect {
        if assignments.is_empty() {
            return Effect::Update(Vec::new());
        }

        let new_values: Vec<(String, Value)> = assignments
            .into_iter()
            .map(|assignment| (assignment.clause.column, assignment.new))
            .collect();
        Effect::Update(state.changed(self.program, hit, &new_values))
    }
}

fn delete_effect(section: &sections::Statement) -> Effect {
    if !reloads(section) {
        return Effect::Delete;
    }
    let writers = section.writers.as_ref();
    Effect::Reload(writers.map_or(1, |writers| writers.get_ref().0))
}

impl Reach {
    /// Reads a statement's `fraction` or `rows`. With neither, it hits every matching row.
    fn of(section: &sections::Statement) -> Checked<Self> {
        match (&section.fraction, &section.rows) {
            (Some(_), Some(rows)) => Err(Problem::at(
                rows,
                "a statement has `fraction` or `rows`, not both",
            )),
            (Some(fraction), None) => Ok(Self::Fraction(fraction.get_ref().0)),
            (None, Some(rows)) => Ok(Self::Rows(rows.get_ref().0)),
            (None, None) => Ok(Self::Fraction(1.0)),
        }
    }
}
