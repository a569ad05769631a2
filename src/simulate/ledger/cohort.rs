//! Replays a ledger's statements on a few rows, to find their values at some time.

use super::{Firing, Ledger};
use crate::expr::program::lanes::{Evaluator, Input};
use crate::plan::Effect;

/// Up to a batch of rows, as they stand after some of a ledger's firings.
pub struct Cohort<'a> {
    ledger: &'a Ledger<'a>,
    /// An evaluator for each of the ledger's effects.
    effects: Vec<Evaluator<'a>>,
    /// How many firings have been applied.
    epoch: usize,
    pub ids: Vec<i64>,
    /// The rows as an engine would store them: for each lane, its word of every row.
    lanes: Vec<Vec<i64>>,
    /// For each row, whether it has escaped every delete.
    pub alive: Vec<bool>,
}

impl<'a> Cohort<'a> {
    /// The rows with these ids, before any firing.
    pub(super) fn new(ledger: &'a Ledger<'a>, ids: Vec<i64>) -> Self {
        let mut lanes = vec![vec![0; ids.len()]; ledger.plan.format.lanes()];
        lanes[0].clone_from(&ids);
        Self {
            ledger,
            effects: ledger
                .effects
                .iter()
                .map(|effect| effect.evaluator(&[]))
                .collect(),
            epoch: 0,
            alive: vec![true; ids.len()],
            ids,
            lanes,
        }
    }

    /// The rows, as the inputs of a program.
    pub fn inputs(&self) -> Vec<Input<'_>> {
        as_inputs(&self.lanes)
    }

    /// Applies firings until `epoch` of them have been.
    pub fn advance(&mut self, epoch: usize) {
        let oldest = self.ids.iter().min().map_or(u64::MAX, |&id| id as u64);
        let ledger = self.ledger;
        for firing in &ledger.firings[self.epoch..epoch] {
            if oldest < firing.born {
                self.apply(firing);
            }
        }
        self.epoch = epoch;
    }

    /// Updates or deletes the rows that a firing hits.
    fn apply(&mut self, firing: &'a Firing) {
        let lanes_changed = match &self.ledger.plan.statements[firing.statement].effect {
            Effect::Delete => 0,
            Effect::Update(lanes) if !lanes.is_empty() => lanes.len(),
            // These leave every row with the values that it had.
            Effect::Update(_) | Effect::Reload(_) => return,
        };
        let is_update = lanes_changed > 0;

        let evaluator = &mut self.effects[firing.statement];
        evaluator.uniforms = &firing.uniforms;
        evaluator.run(&as_inputs(&self.lanes), self.ids.len());
        for (row, &id) in self.ids.iter().enumerate() {
            let is_hit = evaluator.output(0).get(row) == 1 && (id as u64) < firing.born;
            if is_hit {
                self.alive[row] &= is_update;
                for (lane, values) in self.lanes[..lanes_changed].iter_mut().enumerate() {
                    values[row] = evaluator.output(1 + lane).get(row);
                }
            }
        }
    }
}

fn as_inputs(lanes: &[Vec<i64>]) -> Vec<Input<'_>> {
    lanes.iter().map(|lane| Input::Wide(lane)).collect()
}
