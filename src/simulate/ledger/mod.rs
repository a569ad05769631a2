//! The logical table, which every layout holds: the statements that have run, and the query draws.
//!
//! Any row's values at any time follow from its id by replaying the statements. So parameters are
//! drawn without reading a layout, and come out the same in all of them. A run fills its ledger as it
//! goes, and one that is handed a full ledger only reads it.

mod cohort;
mod parameters;

use serde::{Deserialize, Serialize};

pub use self::cohort::Cohort;
use self::parameters::{Drawn, Occasion};
use crate::Result;
use crate::base::time::DAY;
use crate::checkpoint::{Archive, persist};
use crate::expr::program::lanes::Routine;
use crate::expr::program::{Binary, hash64, stream};
use crate::expr::sql::{Blank, Datum};
use crate::plan::{Effect, Plan, Query, Statement};

/// One run of an update or a delete.
#[derive(Serialize, Deserialize)]
pub struct Firing {
    /// An index into the plan's statements.
    pub statement: usize,
    /// How many rows had been loaded, which are those with lower ids than this.
    pub born: u64,
    /// The inputs of its program: the time, its parameters and so on.
    pub uniforms: Vec<i64>,
    /// The share of matching rows that it hits.
    pub fraction: f64,
}

/// One run of a query. Only its first three fields are set until a layout reaches it.
#[derive(Default, Serialize, Deserialize)]
pub struct Draw {
    /// An index into the plan's queries.
    pub query: usize,
    pub time: i64,
    /// Which of the query's draws this is, counting from 0.
    occurrence: i64,
    /// How many firings came before it.
    pub epoch: usize,
    /// How many rows had been loaded, which are those with lower ids than this.
    pub born: u64,
    /// The inputs of its program: the time, its parameters and so on.
    pub uniforms: Vec<i64>,
    /// The filter, with its values.
    pub sql: String,
    /// Whether no row could give its parameters.
    pub missed: bool,
}

/// The firings and the draws of a plan, as far as they have been worked out.
pub struct Ledger<'a> {
    plan: &'a Plan,
    /// For each statement: whether it hits a row, and then the row's new lanes.
    effects: Vec<Routine>,
    /// For each query: whether a row is unusable, and then the parameters that it gives.
    sources: Vec<Routine>,
    /// In time order.
    pub firings: Vec<Firing>,
    /// In time order.
    pub draws: Vec<Draw>,
}

impl<'a> Ledger<'a> {
    /// A ledger with no firings, in which every draw has its time but no parameters.
    pub fn new(plan: &'a Plan) -> Self {
        let mut ledger = Self::without_draws(plan);
        for (index, query) in plan.queries.iter().enumerate() {
            ledger
                .draws
                .extend((0..query.draws as i64).map(|occurrence| Draw {
                    query: index,
                    time: instant_of(query, occurrence),
                    occurrence,
                    ..Draw::default()
                }));
        }
        ledger.draws.sort_by_key(|draw| draw.time);
        ledger
    }

    /// A ledger that serves only for statements.
    pub fn without_draws(plan: &'a Plan) -> Self {
        let effect = |statement: &Statement| {
            let mut outputs = vec![statement.hit];
            if let Effect::Update(lanes) = &statement.effect {
                outputs.extend(lanes);
            }
            Routine::new(&plan.program, &outputs)
        };
        let source = |query: &Query| parameters::source(plan, &query.params);
        Self {
            plan,
            effects: plan.statements.iter().map(effect).collect(),
            sources: plan.queries.iter().map(source).collect(),
            firings: Vec::new(),
            draws: Vec::new(),
        }
    }

    /// Saves or restores the firings and the draws.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<()> {
        let Self {
            plan: _,
            effects: _,
            sources: _,
            firings,
            draws,
        } = self;
        persist!(archive, firings, draws)
    }

    /// The rows with these ids, with the values that they were loaded with.
    pub fn cohort(&self, ids: Vec<i64>) -> Cohort<'_> {
        Cohort::new(self, ids)
    }

    /// A statement's next firing, with its parameters but not yet its fraction.
    pub fn prepare(&self, statement: usize, time: i64, occurrence: u64) -> Firing {
        let params = &self.plan.statements[statement].params;
        let occasion = Occasion {
            time,
            occurrence: occurrence as i64,
            // A statement runs before the loads of its instant.
            born: self.plan.loads.rows_by(time - 1),
        };
        let source = parameters::source(self.plan, params);
        Firing {
            statement,
            born: occasion.born,
            uniforms: parameters::draw(self, params, &source, occasion).uniforms,
            fraction: 1.0,
        }
    }

    /// The draw of this index, with its parameters. Every earlier firing must have been recorded.
    pub fn draw(&mut self, index: usize) -> &Draw {
        let draw = &self.draws[index];
        if draw.uniforms.is_empty() {
            self.draws[index] = self.completed(draw);
        }
        &self.draws[index]
    }

    /// A draw that has only its time, with all the rest worked out.
    fn completed(&self, draw: &Draw) -> Draw {
        let query = &self.plan.queries[draw.query];
        let occasion = Occasion {
            time: draw.time,
            occurrence: draw.occurrence,
            born: self.plan.loads.rows_by(draw.time),
        };
        let drawn = parameters::draw(self, &query.params, &self.sources[draw.query], occasion);
        Draw {
            query: draw.query,
            time: draw.time,
            occurrence: draw.occurrence,
            epoch: self.firings.len(),
            born: occasion.born,
            sql: filter_sql(query, draw.time, &drawn),
            missed: occasion.born > 0 && !drawn.is_found,
            uniforms: drawn.uniforms,
        }
    }
}

/// The time of one of a query's draws. Each has a random instant in an equal stretch of the window.
fn instant_of(query: &Query, occurrence: i64) -> i64 {
    let span = query.window.end - query.window.start;
    let random = hash64(stream(query.params.stream, "instant"), occurrence);
    let within = Binary::MulHigh64.apply(random, span);

    let scaled = i128::from(span) * i128::from(occurrence) + i128::from(within);
    query.window.start + (scaled / i128::from(query.draws)) as i64
}

/// A query's filter as it runs at `time`, with the values that were drawn written out.
fn filter_sql(query: &Query, time: i64, drawn: &Drawn) -> String {
    query.template.fill(|blank| match blank {
        Blank::Now => Datum::Timestamp(time).to_sql(),
        Blank::Today => Datum::Date(time.div_euclid(DAY)).to_sql(),
        Blank::Param(name) => {
            let mut literals = Vec::new();
            for (param, values) in query.params.each.iter().zip(&drawn.values) {
                if param.name == *name {
                    let decoded = values
                        .iter()
                        .map(|value| param.source.ty.decode_nullable(value));
                    literals.extend(decoded.map(|datum| datum.to_sql()));
                }
            }
            literals.join(", ")
        }
    })
}
