//! The logical table, which every layout holds: the statements that have run, and the query draws.
//!
//! Any row's values at any time follow from its id by replaying the statements. The first layout to
//! reach a statement or a draw writes it here, and the others read it.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::base::time::DAY;
use crate::expr::program::lanes::{BATCH, Evaluator, Input, Routine};
use crate::expr::program::{Binary, Node, hash64, stream};
use crate::expr::sql::{Blank, Datum};
use crate::plan::{Effect, Params, Plan, Query, uniforms};

/// Batches of random rows to try, for one that is live and can give the parameters.
const MAX_BATCHES: usize = 256;
const FIRST_BATCH: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Firing {
    pub statement: usize,
    /// Rows with lower ids existed.
    pub born: u64,
    pub uniforms: Vec<i64>,
    /// The share of matching rows that it hits.
    pub fraction: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Draw {
    pub query: usize,
    pub time: i64,
    occurrence: i64,
    /// How many firings came before it.
    pub epoch: usize,
    pub born: u64,
    /// Empty until a layout reaches it.
    pub uniforms: Vec<i64>,
    /// The filter, with its values.
    pub sql: String,
    /// Whether no row could give its parameters.
    pub missed: bool,
}

pub struct Ledger<'a> {
    scenario: &'a Plan,
    /// For each statement: whether it hits a row, and then the row's new lanes.
    effects: Vec<Routine>,
    /// For each query: whether a row is unusable, and then the parameters that it gives.
    sources: Vec<Routine>,
    pub firings: Vec<Firing>,
    /// In time order.
    pub draws: Vec<Draw>,
}

/// Up to a batch of rows, as they stand after some firings.
pub struct Cohort<'a> {
    ledger: &'a Ledger<'a>,
    effects: Vec<Evaluator<'a>>,
    epoch: usize,
    pub ids: Vec<i64>,
    lanes: Vec<Vec<i64>>,
    pub alive: Vec<bool>,
}

impl Cohort<'_> {
    pub fn inputs(&self) -> Vec<Input<'_>> {
        self.lanes.iter().map(|lane| Input::Wide(lane)).collect()
    }

    pub fn advance(&mut self, epoch: usize) {
        let oldest = self.ids.iter().min().map_or(u64::MAX, |&id| id as u64);
        for firing in self.ledger.firings[self.epoch..epoch]
            .iter()
            .filter(|firing| oldest < firing.born)
        {
            let effect = &self.ledger.scenario.statements[firing.statement].effect;
            let lanes_changed = match effect {
                Effect::Delete => 0,
                Effect::Update(lanes) if !lanes.is_empty() => lanes.len(),
                _ => continue,
            };
            let inputs: Vec<Input> = self.lanes.iter().map(|lane| Input::Wide(lane)).collect();
            let evaluator = &mut self.effects[firing.statement];
            evaluator.uniforms = &firing.uniforms;
            evaluator.run(&inputs, self.ids.len());
            for (at, _) in
                self.ids.iter().enumerate().filter(|&(at, &id)| {
                    evaluator.output(0).get(at) == 1 && (id as u64) < firing.born
                })
            {
                self.alive[at] &= lanes_changed > 0;
                (0..lanes_changed)
                    .for_each(|lane| self.lanes[lane][at] = evaluator.output(1 + lane).get(at));
            }
        }
        self.epoch = epoch;
    }
}

fn sources(scenario: &Plan, params: &Params) -> Routine {
    let nodes = params.each.iter().flat_map(|param| param.source.nodes());
    Routine::new(
        &scenario.program,
        &std::iter::once(params.row_is_unusable)
            .chain(nodes)
            .collect::<Vec<Node>>(),
    )
}

/// For each parameter, its distinct values: words and NULL flag.
type Drawn = Vec<IndexSet<Vec<i64>>>;

impl<'a> Ledger<'a> {
    pub fn new(scenario: &'a Plan) -> Self {
        let instants = |(index, query): (usize, &'a Query)| {
            let (span, instants) = (
                query.window.end - query.window.start,
                stream(query.params.stream, "instant"),
            );
            (0..query.draws as i64).map(move |occurrence| {
                // One random instant in each equal stretch of the window.
                let within = Binary::MulHigh64.apply(hash64(instants, occurrence), span);
                let after = (i128::from(span) * i128::from(occurrence) + i128::from(within))
                    / i128::from(query.draws);
                Draw {
                    query: index,
                    time: query.window.start + after as i64,
                    occurrence,
                    ..Draw::default()
                }
            })
        };
        let mut draws: Vec<Draw> = scenario
            .queries
            .iter()
            .enumerate()
            .flat_map(instants)
            .collect();
        draws.sort_by_key(|draw| draw.time);
        Self {
            draws,
            ..Self::without_draws(scenario)
        }
    }

    pub fn without_draws(scenario: &'a Plan) -> Self {
        let effects = scenario.statements.iter().map(|statement| {
            let lanes = if let Effect::Update(lanes) = &statement.effect {
                &lanes[..]
            } else {
                &[]
            };
            Routine::new(&scenario.program, &[&[statement.hit], lanes].concat())
        });

        let sources = scenario
            .queries
            .iter()
            .map(|query| sources(scenario, &query.params))
            .collect();
        Self {
            scenario,
            effects: effects.collect(),
            sources,
            firings: Vec::new(),
            draws: Vec::new(),
        }
    }

    /// As they were born.
    pub fn cohort(&self, ids: Vec<i64>) -> Cohort<'_> {
        let mut lanes = vec![vec![0; ids.len()]; self.scenario.format.lanes()];
        lanes[0].clone_from(&ids);
        let effects = self
            .effects
            .iter()
            .map(|plan| plan.evaluator(&[]))
            .collect();
        Cohort {
            ledger: self,
            effects,
            epoch: 0,
            alive: vec![true; ids.len()],
            ids,
            lanes,
        }
    }

    /// The existing rows, and those of the loads up to and including `time`.
    fn born(&self, time: i64) -> u64 {
        let loads = &self.scenario.loads;
        loads[..loads.partition_point(|load| load.feed.is_none() || load.commit <= time)]
            .last()
            .map_or(0, |load| load.ids.end)
    }

    /// A statement's next firing, with its parameters but not yet its fraction.
    pub fn prepare(&self, statement: usize, time: i64, occurrence: u64) -> Firing {
        let (params, born) = (
            &self.scenario.statements[statement].params,
            self.born(time - 1),
        );
        let (uniforms, ..) = self.draw_params(
            params,
            &sources(self.scenario, params),
            [time, occurrence as i64],
            born,
        );
        Firing {
            statement,
            born,
            uniforms,
            fraction: 1.0,
        }
    }

    /// Every earlier firing must have been recorded.
    pub fn draw(&mut self, index: usize) -> &Draw {
        let Draw {
            query,
            time,
            occurrence,
            ..
        } = self.draws[index];
        if self.draws[index].uniforms.is_empty() {
            let (own, born) = (&self.scenario.queries[query], self.born(time));
            let (uniforms, drawn, found) =
                self.draw_params(&own.params, &self.sources[query], [time, occurrence], born);
            let sql = own.template.fill(|blank| match blank {
                Blank::Now => Datum::Timestamp(time).to_sql(),
                Blank::Today => Datum::Date(time.div_euclid(DAY)).to_sql(),
                Blank::Param(name) => {
                    let named = own
                        .params
                        .each
                        .iter()
                        .zip(&drawn)
                        .filter(|(param, _)| param.name == *name);
                    let values = named.flat_map(|(param, values)| {
                        values
                            .iter()
                            .map(|value| param.source.ty.decode_nullable(value).to_sql())
                    });
                    values.collect::<Vec<_>>().join(", ")
                }
            });
            let (epoch, missed) = (self.firings.len(), born > 0 && !found);
            self.draws[index] = Draw {
                query,
                time,
                occurrence,
                epoch,
                born,
                uniforms,
                sql,
                missed,
            };
        }
        &self.draws[index]
    }

    /// Takes parameters from random live rows: single ones from the first, and lists from as many as
    /// it takes. Gives the uniforms, the values, and whether any row served.
    fn draw_params(
        &self,
        params: &Params,
        sources: &Routine,
        [time, occurrence]: [i64; 2],
        born: u64,
    ) -> (Vec<i64>, Drawn, bool) {
        let mut given = vec![0; uniforms::PARAMS];
        (given[uniforms::NOW], given[uniforms::OCCURRENCE]) = (time, occurrence);
        let (mut evaluator, mut drawn) = (
            sources.evaluator(&given),
            vec![IndexSet::new(); params.each.len()],
        );
        let take = |drawn: &mut Drawn, row: Vec<i64>, even_null: bool| {
            let mut rest = &row[1..];
            for (param, values) in params.each.iter().zip(drawn) {
                let value = rest
                    .split_off(..=param.source.words.len())
                    .unwrap_or_default();
                let wanted = param.count.map_or(values.is_empty(), |count| {
                    values.len() < count && value.last() == Some(&0)
                });
                values.extend((wanted || (even_null && values.is_empty())).then(|| value.to_vec()));
            }
        };
        let is_full = |drawn: &Drawn| {
            params
                .each
                .iter()
                .zip(drawn)
                .all(|(param, values)| values.len() == param.count.unwrap_or(1))
        };
        let longest = params
            .each
            .iter()
            .filter_map(|param| param.count)
            .max()
            .unwrap_or(0);
        let (rows, mut served) = (hash64(stream(params.stream, "row"), occurrence) as u64, 0);
        for batch in 0..MAX_BATCHES.min(born as usize) {
            // A column may have fewer values than a list wants.
            if is_full(&drawn) || served > 32 * longest {
                break;
            }
            let attempts =
                batch * BATCH..batch * BATCH + if batch == 0 { FIRST_BATCH } else { BATCH };
            let mut cohort = self.cohort(
                attempts
                    .map(|attempt| {
                        Binary::MulHigh64.apply(hash64(rows, attempt as i64), born as i64)
                    })
                    .collect(),
            );
            cohort.advance(self.firings.len());
            evaluator.run(&cohort.inputs(), cohort.ids.len());
            for lane in (0..cohort.ids.len())
                .filter(|&lane| cohort.alive[lane] && evaluator.output(0).get(lane) == 0)
            {
                served += 1;
                take(&mut drawn, evaluator.row(lane), false);
                if is_full(&drawn) {
                    break;
                }
            }
        }
        // With no row to go by, the first that was ever loaded stands in.
        take(&mut drawn, evaluator.single(&[]), true);
        let padded = params
            .each
            .iter()
            .zip(&drawn)
            .flat_map(|(param, values)| values.iter().cycle().take(param.count.unwrap_or(1)));
        let uniforms = given.iter().chain(padded.flatten()).copied().collect();
        (uniforms, drawn, served > 0 || params.each.is_empty())
    }
}
