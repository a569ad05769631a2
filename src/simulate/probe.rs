//! Judges, from a few rows, what share of a table will be rewritten or copied.

use super::ledger::Ledger;
use crate::expr::program::Node;
use crate::expr::program::lanes::{BATCH, Input, Routine};
use crate::plan::{Effect, Key, Layout, Plan, Reach, Statement, View, uniforms};

/// Places in the table that are looked at, and rows of the partition at each.
const PLACES: u64 = 64;
const ROWS: u64 = BATCH as u64 / PLACES;
/// Of each statement.
const FIRINGS: u64 = 128;

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1);
    values.sum::<f64>() / count as f64
}

impl Plan {
    /// The first id of each place, and the size of the partitions that its load writes.
    fn places(&self) -> impl ExactSizeIterator<Item = (u64, u64)> + Clone {
        (0..if self.loads.is_empty() {
            0
        } else {
            PLACES as u32
        })
            .map(|place| {
                let id = (2 * u64::from(place) + 1) * self.rows_loaded() / (2 * PLACES);
                let load = &self.loads[self.loads.partition_point(|load| load.ids.end <= id)];
                let size = load.rows() / load.partitions(self.storage.capacity);
                (id - (id - load.ids.start) % size, size)
            })
    }

    /// Evenly spaced over `size` ids, from the first to the last.
    fn ids_from(&self, first: u64, size: u64) -> impl Iterator<Item = i64> {
        let last = self.rows_loaded() - 1;
        (0..ROWS).map(move |at| (first + at * (size - 1) / (ROWS - 1)).min(last) as i64)
    }

    /// For each place, the share of its rows that are born and pass a test.
    fn passing(&self, test: Node, uniforms: &[i64], born: u64) -> Vec<f64> {
        let ids: Vec<i64> = self
            .places()
            .flat_map(|(first, size)| self.ids_from(first, size))
            .collect();
        if ids.is_empty() {
            return Vec::new();
        }
        let plan = Routine::new(&self.program, &[test]);
        let mut evaluator = plan.evaluator(uniforms);
        evaluator.run(&[Input::Wide(&ids)], ids.len());
        let passes =
            |at: usize| f64::from((ids[at] as u64) < born && evaluator.output(0).get(at) == 1);
        (0..ids.len())
            .step_by(ROWS as usize)
            .map(|first| mean((first..first + ROWS as usize).map(passes)))
            .collect()
    }

    /// At the end, of the rows as they were born.
    pub(super) fn share_in(&self, view: &View) -> f64 {
        let mut given = [0; uniforms::PARAMS];
        given[uniforms::NOW] = self.clock.end;
        mean(self.passing(view.matches, &given, u64::MAX).into_iter())
    }

    /// For each place, the chance that a statement rewrites it while it lies as it was loaded.
    pub(super) fn chances_changed(&self) -> Vec<f64> {
        let (ledger, mut hits) = (Ledger::without_draws(self), vec![0.0; self.places().len()]);
        for (
            index,
            Statement {
                schedule,
                matches,
                reach,
                effect,
                ..
            },
        ) in self.statements.iter().enumerate()
        {
            let looked_at = schedule.in_run.min(FIRINGS);
            for k in (1..=looked_at).map(|at| at * schedule.in_run / looked_at) {
                let firing = ledger.prepare(index, schedule.firing(k), k);
                let shares = self.passing(*matches, &firing.uniforms, firing.born);
                let fraction = match *reach {
                    Reach::Fraction(fraction) => fraction,
                    Reach::Rows(rows) => {
                        let matching = mean(shares.iter().copied())
                            * self.sample.real(self.rows_loaded()) as f64;
                        (rows as f64 / matching.max(1.0)).min(1.0)
                    }
                };
                let rows = self.sample.real(self.storage.capacity) as f64
                    * (schedule.in_run / looked_at) as f64;
                for (hits, share) in hits.iter_mut().zip(shares) {
                    // A partition that is emptied is not written.
                    let emptied = matches!(effect, Effect::Delete) && share * fraction == 1.0;
                    *hits += if emptied {
                        0.0
                    } else {
                        share * fraction * rows
                    };
                }
            }
        }
        hits.into_iter().map(|hits| -libm::expm1(-hits)).collect()
    }

    /// For each place, whether enough partitions overlap it for the service to rewrite it.
    fn piled(&self, key: &Key, layout: &Layout) -> Vec<bool> {
        let (plan, depth) = (
            Routine::new(&self.program, &key.tuple),
            layout.policy.depth_threshold,
        );
        let mut evaluator = plan.evaluator(&[]);
        let mut extent = |first: u64, size: u64| {
            evaluator.run(
                &[Input::Wide(&self.ids_from(first, size).collect::<Vec<_>>())],
                ROWS as usize,
            );
            let keys = (0..ROWS as usize).map(|lane| evaluator.row(lane));
            (keys.clone().min(), keys.max())
        };
        let extents: Vec<_> = self
            .places()
            .map(|(first, size)| (first, extent(first, size)))
            .collect();
        let (reach, existing) = (
            depth.min(PLACES),
            self.existing().map_or(0, |load| load.ids.end),
        );
        let far_weight = self.partitions_loaded() / PLACES;
        let piled = |((first, size), (_, own)): ((u64, u64), &(u64, (_, _)))| {
            if let Some(order) = self.sorted_by.as_ref().filter(|_| first < existing) {
                return !order.is(key);
            }
            let meets = |other: &(_, _)| other.0 != other.1 && other.0 <= own.1 && own.0 <= other.1;
            let near =
                (0..=2 * reach).filter_map(|at| (first + at * size).checked_sub(reach * size));
            let near = near
                .filter(|&first| first < self.rows_loaded() && meets(&extent(first, size)))
                .count();
            let far = extents
                .iter()
                .filter(|(other, extent)| other.abs_diff(first) > reach * size && meets(extent));
            own.0 != own.1 && near as u64 + far.count() as u64 * far_weight > depth
        };
        self.places().zip(&extents).map(piled).collect()
    }

    /// The rows that have been rewritten by the end, given [`Self::chances_changed`].
    pub(super) fn rows_rewritten(&self, layout: &Layout, changed: &[f64]) -> u64 {
        let piles: Vec<Vec<bool>> = layout
            .clustering_keys()
            .map(|key| self.piled(key, layout))
            .collect();
        let existing = self.existing().map_or(0, |load| load.ids.end);
        // Sorting scatters the rows that a statement hits over every partition.
        let scattered = if changed.iter().any(|&chance| chance > 0.5) {
            1.0
        } else {
            0.0
        };
        let chance = |(place, (first, _)): (usize, (u64, u64))| match first < existing {
            _ if piles.iter().any(|piled| piled[place]) => 1.0,
            true if self.sorted_by.is_some() => changed[place].max(scattered),
            false if layout.sort_on_load.is_some() => 1.0,
            _ => changed[place],
        };
        (mean(self.places().enumerate().map(chance)) * self.rows_loaded() as f64) as u64
    }
}
