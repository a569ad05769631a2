//! Thins a scenario: a partition keeps a share of its rows, and each stands for many.

use std::sync::Arc;

use super::{Key, Layout, Load, Plan};
use crate::expr::program::{Binary, Interval, Node, Program, stream};
use crate::{Error, Result};

/// With fewer rows than this, a partition's bounds say little.
const LEAST_CAPACITY: u64 = 8;
/// The error in a figure that a sampled run must own up to.
pub const TOLERANCE: f64 = 0.05;

/// Keeps `kept` rows `of` every so many. Those are a full partition's, so that it stays one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    one_in: u64,
    kept: u64,
    of: u64,
}

impl Sample {
    pub const ALL: Self = Self {
        one_in: 1,
        kept: 1,
        of: 1,
    };

    fn new(one_in: u64, capacity: u64) -> Self {
        Self {
            one_in,
            kept: (capacity.saturating_add(one_in / 2) / one_in)
                .max(2)
                .min(capacity),
            of: capacity,
        }
    }

    pub fn asked(self) -> Option<u64> {
        (self.one_in > 1).then_some(self.one_in)
    }

    /// The real rows that a simulated one stands for.
    pub fn weight(self) -> f64 {
        self.of as f64 / self.kept as f64
    }

    pub fn thin(self, rows: u64) -> u64 {
        (u128::from(rows) * u128::from(self.kept) / u128::from(self.of)) as u64
    }

    pub fn real(self, rows: u64) -> u64 {
        (u128::from(rows) * u128::from(self.of)).div_ceil(self.kept.into()) as u64
    }

    /// Loads that keep no row are left out.
    pub fn thin_loads(self, loads: &mut Vec<Load>) {
        loads
            .iter_mut()
            .for_each(|load| load.ids = self.thin(load.ids.start)..self.thin(load.ids.end));
        loads.retain(|load| load.rows() > 0);
    }

    /// The id of a random one of the real rows that row `id` stands for.
    pub fn real_id(self, program: &mut Program, id: Node) -> Node {
        if self.kept == self.of {
            return id;
        }
        let (whole, rest) = (
            (self.of / self.kept) as i64,
            u128::from(self.of % self.kept),
        );
        let (stride, most) = (
            program.constant(whole),
            self.real(program.range(id).high as u64 + 1),
        );
        let parts = [
            program.with(Binary::Mul, id, whole),
            program.with(
                Binary::MulHigh64,
                id,
                ((rest << 64) / u128::from(self.kept)) as i64,
            ),
            program.draw_below(stream(0, "sample"), id, stride),
        ];
        let sum = parts[1..].iter().fold(parts[0], |sum, &part| {
            program.binary(Binary::Add, sum, part)
        });
        program.assume(sum, Interval::new(0, most as i64 - 1))
    }

    /// The chance that a statement which hits `fraction` of the rows hits one that a row stands for.
    pub fn any_hit(self, fraction: f64) -> f64 {
        -libm::expm1(self.weight() * libm::log1p(-fraction.min(1.0)))
    }
}

impl Plan {
    /// Simulates one row in `one_in`, in as many partitions as before, and scales the results back.
    pub fn sample(self, one_in: u64) -> Result<Self> {
        if one_in <= 1 {
            return Ok(self.whole.clone().map_or(self, Arc::unwrap_or_clone));
        }
        let whole = self.whole();
        match whole.sparsest_sample() {
            most if one_in <= most => whole.thinned(one_in),
            most => Err(Error::Refused(format!(
                "--sample {one_in} leaves too few rows in a partition or a load; this scenario takes up to --sample {most}"
            ))),
        }
    }

    /// The scenario with all its rows.
    pub(crate) fn whole(&self) -> &Self {
        self.whole.as_deref().unwrap_or(self)
    }

    /// A sparser sample, to judge this one by.
    pub(crate) fn trial(&self, sparser: u64) -> Result<Option<Self>> {
        let asked = self.sample.asked().filter(|_| !self.is_trial);
        let thinned = asked.map(|one_in| self.whole().thinned(one_in * sparser));
        Ok(thinned.transpose()?.map(|thinned| Self {
            is_trial: true,
            ..thinned
        }))
    }

    fn thinned(&self, one_in: u64) -> Result<Self> {
        let thinned =
            self.recompiled(self.spec.seed, Sample::new(one_in, self.storage.capacity))?;
        Ok(Self {
            whole: Some(Arc::new(self.clone())),
            ..thinned
        })
    }

    /// The largest sample in which nearly every partition that is loaded keeps a row.
    pub(crate) fn sparsest_sample(&self) -> u64 {
        let mut sizes: Vec<(u64, u64)> = (self.loads.iter())
            .map(|load| {
                (
                    load.rows().div_ceil(load.writers),
                    load.partitions(self.storage.capacity),
                )
            })
            .collect();
        sizes.sort_unstable();
        let mut spare = (TOLERANCE * self.partitions_loaded() as f64) as u64;
        let needed = sizes.into_iter().find(|&(_, partitions)| {
            spare
                .checked_sub(partitions)
                .map(|left| spare = left)
                .is_none()
        });
        let capacities = self
            .layouts
            .iter()
            .flat_map(Layout::writes)
            .map(|write| write.storage.capacity);
        let capacity = capacities.fold(self.storage.capacity, u64::min);
        needed
            .map_or(u64::MAX, |(rows, _)| rows)
            .min(capacity / LEAST_CAPACITY)
            .max(1)
    }

    /// Neighbouring partitions overlap when they share a key value, and a sample may hide that.
    pub(super) fn hidden_ties(&self, key: &Key, sample: Sample) -> Option<String> {
        let shared = |others_alike: f64| 1.0 - 1.0 / ((1.0 + others_alike) * (1.0 + others_alike));
        let others_alike = self.others_alike(key);
        (shared(others_alike) - shared(others_alike / sample.weight()) > TOLERANCE).then(|| {
            format!(
                "values of the key ({}) repeat too rarely for this sample to see neighbours share one, so depth may read \
                 up to 1 too low. Use a smaller --sample",
                key.sql
            )
        })
    }
}
